use super::rule::{Context, Rule};
use crate::{Finding, SourceState};

pub static RULE: Rule = Rule {
    code: "source-changed",
    summary: "A source file is not the one that was compiled",
    cause: "The file is there, but its MD5 differs from the one in the line table, so a debugger would show the \
        wrong text for a line. Only DWARF 5 records checksums. With earlier versions a change goes unnoticed.",
    cure: "build again, or check out the revision that the binary was built from",
    ignorable: true,
    check,
};

fn check(context: &Context<'_>) -> Option<Finding> {
    let files = context.files_that_are(|state| state == SourceState::Changed)?;
    let message = format!("source changed since it was compiled: {files}");
    // A kernel that also has a missing file is listed under that finding.
    let finding = context
        .about_kernels(&RULE, |judged| judged.kernel.source == SourceState::Changed, |_, _| message.clone())
        .unwrap_or_else(|| RULE.error(message));
    Some(finding.error_if(context.options.require_source))
}
