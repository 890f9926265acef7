use super::rule::{Context, Rule};
use crate::{Finding, Level};

pub static RULE: Rule = Rule {
    code: "variables-dropped",
    summary: "The runtime optimised a kernel that was compiled without optimisation",
    cause: "PoCL 7 inlines and optimises a kernel even under -cl-opt-disable. A compiler keeps the entry of an \
        optimised-away variable only if it was told to optimise, so here such a variable vanishes from the debug \
        information. The binary does not show how many have vanished, so the kernel does not count as having variables.",
    cure: "inspect variables on another runtime, such as Intel's CPU runtime or PoCL 3.1",
    ignorable: true,
    check,
};

fn check(context: &Context<'_>) -> Option<Finding> {
    if !context.has_all_entries() {
        return None;
    }
    let finding = context.about_kernels(
        &RULE,
        |judged| judged.kernel.level == Level::Lines && judged.lists_variables && judged.list_is_partial,
        |kernels, _| format!("the runtime has optimised {kernels}, and variables may be gone without a trace"),
    )?;
    Some(finding.error_if(context.requires(Level::Variables)))
}
