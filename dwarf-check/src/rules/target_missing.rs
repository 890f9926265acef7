use super::rule::{Rule, raised_elsewhere};

pub static RULE: Rule = Rule {
    code: "target-missing",
    summary: "No kernel was built for a required target",
    cause: "No input has kernels that would be loaded on a target named with --require-target. Code for a generic \
        target serves each processor of its family. Code that leaves a feature open, such as gfx90a, serves both \
        gfx90a:xnack+ and gfx90a:xnack-. A target that is named without features is met by code with any.",
    cure: "add the target to the build, for example with --offload-arch=gfx942 or `ocldbg prepare -d gfx942`",
    ignorable: false,
    check: raised_elsewhere,
};
