use super::{Rule, Subject};
use crate::evidence::Presence;
use crate::{Finding, Level};

pub static RULE: Rule = Rule {
    code: "no-dwarf",
    summary: "The object has no debug information",
    cause: "The device code was compiled without -g, or `strip --strip-debug` has been run on it. DWARF in the host \
        code around it does not help: a debugger reads each code object by itself. AMD's OpenCL runtime deletes \
        -g from the options that a program passes to clBuildProgram, so there the flag must come from the \
        environment.",
    cure: "compile the device code with -g. For OpenCL on AMD, set AMD_OCL_BUILD_OPTIONS_APPEND=\"-g -O0\" or build \
        with `ocldbg prepare`",
    ignorable: true,
    check,
};

fn check(subject: &Subject<'_>) -> Option<Finding> {
    if subject.evidence.presence != Presence::Absent {
        return None;
    }
    let finding = subject.about_kernels(&RULE, |_| true, |kernels, _| format!("no debug information for {kernels}"))?;
    Some(finding.help(subject.toolchain.for_lines).error_if(subject.requires(Level::Lines)))
}
