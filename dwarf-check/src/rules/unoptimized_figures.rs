use super::rule::{Rule, raised_elsewhere};

pub static RULE: Rule = Rule {
    code: "unoptimized-figures",
    summary: "A budget was applied to an unoptimised build",
    cause: "Without optimisation a kernel keeps its variables in memory and inlines nothing, so its registers, spills \
        and code size say little about the release build. The budget is still applied. This is always a warning.",
    cure: "apply budgets to an optimised build, such as one from `ocldbg prepare --release`",
    ignorable: true,
    check: raised_elsewhere,
};
