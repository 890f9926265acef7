use super::rule::{Context, Rule};
use crate::{Finding, Level};

pub static RULE: Rule = Rule {
    code: "no-variables",
    summary: "The debug information does not describe variables",
    cause: "The kernel has a subprogram entry, but its unit lists no types, parameters or locals. Options that ask \
        only for line tables (-gline-tables-only, -g1) write such entries so that backtraces can show inlined \
        calls.",
    cure: "compile with -g instead of an option that gives only line tables",
    ignorable: true,
    check,
};

fn check(context: &Context<'_>) -> Option<Finding> {
    if !context.has_all_entries() {
        return None;
    }
    let finding = context.about_kernels(
        &RULE,
        |judged| judged.kernel.level == Level::Lines && judged.kernel.subprogram && !judged.lists_variables,
        |kernels, _| format!("lines, but no variables, for {kernels}"),
    )?;
    Some(finding.help(context.toolchain.for_variables).error_if(context.requires(Level::Variables)))
}
