use super::rule::{Rule, raised_elsewhere};

pub static RULE: Rule = Rule {
    code: "damaged",
    summary: "A file or a part of it contradicts its own format",
    cause: "The file starts like a format that holds kernels, but a size, an offset or a checksum in it is wrong. \
        Most often it was cut short by an interrupted copy or a full disk. An empty file counts too if \
        its name is that of a library, a code object or a package. Nothing can be said about the kernels in the \
        damaged part. The other parts are still checked.",
    cure: "copy or build the file again, and compare its size with the original's. If it is meant to be \
        so, excuse it with --exclude GLOB",
    ignorable: false,
    check: raised_elsewhere,
};
