//! A launch may ask for a newer OpenCL C than the device that it has moved to knows.

use crate::device::Device;
use crate::error::Result;
use crate::job::Program;

/// How a runtime refuses a version of the language. The last is clang's, for one whose features are set up wrongly.
const REFUSALS: [&str; 3] = ["-cl-std", "CL_INVALID_BUILD_OPTIONS", "error: options "];

/// The version below the one that a program asks for.
pub(crate) fn next_lower(program: &Program) -> Option<&'static str> {
    let asked = program.units.iter().filter_map(|unit| unit.options.standard()).max()?;
    ["CL3.0", "CL2.0", "CL1.2"].into_iter().find(|known| *known < asked && !asked.starts_with("CLC++"))
}

/// Makes an attempt, and again with each lower version for as long as its `failure` is a refusal of the version. Gives
/// the last result, and the version if it was lowered.
pub(crate) fn with_nearest<T>(
    mut program: Program,
    mut attempt: impl FnMut(&Program) -> Result<T>,
    failure: impl Fn(&T) -> Option<&String>,
) -> Result<(T, Option<&'static str>)> {
    let mut lowered = None;
    loop {
        let result = attempt(&program)?;
        let is_refused = failure(&result).is_some_and(|log| REFUSALS.iter().any(|words| log.contains(words)));
        let Some(lower) = next_lower(&program).filter(|_| is_refused) else { return Ok((result, lowered)) };
        program.units.iter_mut().for_each(|unit| unit.options.set_standard(lower));
        lowered = Some(lower);
    }
}

pub(crate) fn note(device: &Device, lowered: &str) -> String {
    format!("{} refuses the recorded -cl-std, so it is built as {lowered}", device.id)
}
