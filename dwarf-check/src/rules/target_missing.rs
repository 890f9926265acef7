use super::{Rule, raised_elsewhere};

pub static RULE: Rule = Rule {
    code: "target-missing",
    summary: "No kernel was built for a required target",
    cause: "A target named with --require-target has no kernels in any of the inputs. A target without features, \
        such as gfx90a, is met by any variant of it. One with features, such as gfx90a:xnack+, is met only by \
        code built with those features.",
    cure: "add the target to the build, for example with --offload-arch=gfx942 or `ocldbg prepare -d gfx942`",
    ignorable: false,
    check: raised_elsewhere,
};
