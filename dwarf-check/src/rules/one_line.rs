use super::rule::{Context, Rule};
use crate::Finding;

pub static RULE: Rule = Rule {
    code: "one-line",
    summary: "All of a kernel's code is on one source line",
    cause: "The line table is valid but of little use: a debugger cannot step from one statement to the next, or \
        stop at a chosen one. The source was written on one line, was joined from string literals without \
        newlines, or comes from one macro. This is always a warning.",
    cure: "put each statement on a line of its own. In a host program, end each string literal of the source with \
        \\n, or use a raw string",
    ignorable: true,
    check,
};

fn check(context: &Context<'_>) -> Option<Finding> {
    let finding = context.about_kernels(
        &RULE,
        |judged| judged.on_one_line,
        |kernels, _| format!("all the code of {kernels} is on one line"),
    )?;
    Some(finding.error_if(false))
}
