use super::rule::{Rule, raised_elsewhere};

pub static RULE: Rule = Rule {
    code: "limit-exceeded",
    summary: "The input asks for more time or memory than its size justifies",
    cause: "Containers may be nested 8 deep. The compressed parts of a file may unpack to 64 MiB plus 256 times the \
        file's size, and any one part to 4 GiB. The same ratio holds for each compressed stream while it is being \
        read. A file is also refused if its names or its DWARF refer to the same bytes far more often than a \
        compiler's output does, as reading it could take hours. Past a limit, the rest of the part is not read.",
    cure: "if the file is to be trusted, raise the size limit with --max-unpacked, or extract its code objects and \
        check those",
    ignorable: false,
    check: raised_elsewhere,
};
