use super::rule::{Context, Rule};
use crate::{Finding, Level};

pub static RULE: Rule = Rule {
    code: "no-subprogram",
    summary: "A kernel has lines, but no entry that describes it as a function",
    cause: "No DW_TAG_subprogram covers the kernel's code, neither under its own name nor as \
        __clang_ocl_kern_imp_NAME. Options that ask only for line tables (-gline-tables-only, -g1, -lineinfo) \
        leave it out. Stepping works, but a debugger knows no parameters or locals.",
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
        |judged| judged.kernel.level == Level::Lines && !judged.kernel.subprogram,
        |kernels, _| format!("lines, but no subprogram entry and so no variables, for {kernels}"),
    )?;
    Some(finding.help(context.toolchain.for_variables).error_if(context.requires(Level::Variables)))
}
