use super::{Rule, Subject};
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

fn check(subject: &Subject<'_>) -> Option<Finding> {
    let files = subject.files_that_are(|state| state == SourceState::Changed)?;
    let message = format!("source changed since it was compiled: {files}");
    // A kernel that also has a missing file is listed under that finding.
    let finding = subject
        .about_kernels(&RULE, |judged| judged.kernel.source == SourceState::Changed, |_, _| message.clone())
        .unwrap_or_else(|| RULE.error(message));
    Some(finding.error_if(subject.options.require_source))
}
