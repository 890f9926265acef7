use super::{Rule, raised_elsewhere};

pub static RULE: Rule = Rule {
    code: "unsupported-container",
    summary: "Kernels are in a form that cannot be opened",
    cause: "The file holds device code that is not machine code yet (LLVM bitcode, as -fgpu-rdc leaves it \
        in an object), or that is in a format which is not read (a cubin, an NVIDIA fat binary, a thin archive). \
        Its kernels have not been checked, so they cannot pass.",
    cure: "check the linked program or the extracted code objects instead (PTX for NVIDIA), or accept the gap with \
        --ignore unsupported-container",
    ignorable: true,
    check: raised_elsewhere,
};
