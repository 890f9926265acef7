use super::rule::{Rule, raised_elsewhere};

pub static RULE: Rule = Rule {
    code: "unsupported-container",
    summary: "Kernels are in a form that cannot be opened",
    cause: "The file is in a format that can hold kernels, but that is not read. It may be code that is not machine code \
        yet, such as LLVM bitcode. It may be machine code in a cubin, an NVIDIA fat binary or a kpack archive. Or it \
        may be an archive of a kind that is not opened, such as a thin archive or 7-Zip. Any kernels in it have not \
        been checked, so it cannot pass.",
    cure: "check the linked program or the extracted code objects instead (PTX for NVIDIA), and excuse this file \
        with --exclude GLOB",
    ignorable: true,
    check: raised_elsewhere,
};
