use super::rule::{Rule, raised_elsewhere};

pub static RULE: Rule = Rule {
    code: "budget-exceeded",
    summary: "A figure of a kernel is outside its budget",
    cause: "The kernel's registers, spills, memory or code size are above what --max allows, or below what --min asks \
        for. A kernel whose stack can grow is above every budget for scratch, as its figure is only a lower bound.",
    cure: "change the kernel or the budget; `ocldbg diff` shows which source lines changed between two captures",
    ignorable: true,
    check: raised_elsewhere,
};
