use super::rule::{Context, Rule};
use crate::toolchain::TRITON;
use crate::{Finding, Level, SourceState};

pub static RULE: Rule = Rule {
    code: "source-missing",
    summary: "A source file that a kernel's rows name cannot be found",
    cause: "The file is not at the recorded path, not embedded in the binary and, for a capture, not among its \
        copies. A debugger will show line numbers without text. OpenCL runtimes compile from a temporary file \
        that they delete. Headers of the compiler and the system are not looked for.",
    cure: "point to the sources with --source-map FROM=TO, embed them with -gembed-source, or \
        build with `ocldbg prepare`",
    ignorable: true,
    check,
};

fn check(context: &Context<'_>) -> Option<Finding> {
    let required = context.options.require_source;
    // What was never looked up is no evidence that the source is there.
    let is_missing = |state| state == SourceState::Missing || (required && state == SourceState::Unchecked);
    let files = context.files_that_are(is_missing).unwrap_or_else(|| "its rows name no file of its own".into());
    let finding = context.about_kernels(
        &RULE,
        |judged| judged.kernel.level > Level::None && is_missing(judged.kernel.source),
        |kernels, _| format!("source not found for {kernels}: {files}"),
    )?;
    let takes_no_options = std::ptr::eq(context.toolchain, &TRITON);
    let finding =
        if takes_no_options { finding.help("point to the sources with --source-map FROM=TO") } else { finding };
    Some(finding.error_if(required))
}
