use super::rule::{Context, Rule};
use crate::{Finding, Level};

pub static RULE: Rule = Rule {
    code: "no-line-rows",
    summary: "The object has line tables, but none for a kernel",
    cause: "No row that names a line begins in the kernel's code. Its source file was compiled without -g and linked \
        with others that had it, or the kernel is marked nodebug. PoCL also loses the rows when it inlines an \
        optimised kernel into its launcher. A breakpoint on one of the kernel's lines will never be hit.",
    cure: "compile the file that defines the kernel with -g, and remove any nodebug attribute from it",
    ignorable: true,
    check,
};

const INLINED: &str = "PoCL has inlined the kernel into a launcher that has no lines. Build with -cl-opt-disable, or use \
    `ocldbg prepare` without --keep-opt";

fn check(context: &Context<'_>) -> Option<Finding> {
    if !context.is_sound() || !context.evidence.any_rows {
        return None;
    }
    let finding = context.about_kernels(
        &RULE,
        |judged| judged.kernel.level == Level::None,
        |kernels, _| format!("no line rows for {kernels}"),
    )?;
    let is_inlined = context.kernels.iter().any(|judged| judged.optimised_by_runtime);
    let finding = if is_inlined { finding.help(INLINED) } else { finding };
    Some(finding.error_if(context.requires(Level::Lines)))
}
