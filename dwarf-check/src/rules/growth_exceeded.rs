use super::rule::{Rule, raised_elsewhere};

pub static RULE: Rule = Rule {
    code: "growth-exceeded",
    summary: "A figure of a kernel has grown too much since the baseline",
    cause: "The figure is more than --max-growth allows above the one that the baseline has for the same kernel and \
        target. Any growth from zero is too much. A new compiler can cause this as well as a change to the source.",
    cure: "see what changed with `ocldbg diff`, or accept it by writing the baseline again with --format json",
    ignorable: true,
    check: raised_elsewhere,
};
