use super::rule::{Context, Rule};
use crate::evidence::Presence;
use crate::{Finding, Level};

pub static RULE: Rule = Rule {
    code: "no-dwarf",
    summary: "The object has no debug information",
    cause: "The device code was compiled without -g, or `strip --strip-debug` has been run on it. With -gcodeview, \
        -g gives no DWARF either. DWARF in the host code around it does not help: a debugger reads each code object by itself. AMD's OpenCL runtime deletes \
        -g from the options that a program passes to clBuildProgram, so there the flag must come from the \
        environment.",
    cure: "compile the device code with -g. For OpenCL on AMD, set AMD_OCL_BUILD_OPTIONS_APPEND=\"-g -O0\" or build \
        with `ocldbg prepare`",
    ignorable: true,
    check,
};

const CODEVIEW: &str = "it has .debug_frame alone, which is what -g leaves when -gcodeview comes with it. If so, add \
    -gdwarf, or drop -gcodeview for the device code";

fn check(context: &Context<'_>) -> Option<Finding> {
    let help = match context.evidence.presence {
        Presence::Absent => context.toolchain.for_lines.into(),
        Presence::OnlyFrames => format!("{CODEVIEW}. Otherwise, {}", context.toolchain.for_lines),
        _ => return None,
    };
    let finding = context.about_kernels(&RULE, |_| true, |kernels, _| format!("no debug information for {kernels}"))?;
    Some(finding.help(&help).error_if(context.requires(Level::Lines)))
}
