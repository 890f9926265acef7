use super::rule::{Rule, raised_elsewhere};

pub static RULE: Rule = Rule {
    code: "build-failed",
    summary: "A build in a capture folder left no binary to check",
    cause: "The capture records a build that failed, crashed or ran out of time, or whose program binary is no \
        longer in the folder. There is no code, so there is nothing to debug.",
    cure: "read the build log with `ocldbg stages`, mend the cause, and capture again",
    ignorable: false,
    check: raised_elsewhere,
};
