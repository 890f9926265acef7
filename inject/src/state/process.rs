//! The process's surroundings: those that a worker needs to build the same program, and the test that is running.

use std::ffi::OsString;
use std::sync::OnceLock;
use std::{env, fs};

use crate::abi::dispatch::LOADER;
use crate::abi::system::{file_of, guard};
use crate::protocol::Process;

/// The variables, and the working directory.
type Surroundings = (Vec<(OsString, OsString)>, OsString);

/// Loaders and runtimes read most of their variables once, as they start.
static AT_START: OnceLock<Surroundings> = OnceLock::new();

fn now() -> Surroundings {
    (env::vars_os().collect(), env::current_dir().unwrap_or_default().into())
}

/// Notes that the process has begun to use OpenCL.
pub fn opencl_starts() {
    guard(|| AT_START.get_or_init(now));
}

pub fn uses_opencl() -> bool {
    AT_START.get().is_some()
}

pub fn describe() -> Process {
    let ((first_variables, first_directory), (variables, directory)) = (AT_START.get_or_init(now).clone(), now());
    let loader = LOADER.get().and_then(|loader| file_of(loader.0[slot!(clGetPlatformIDs)])).map(|(file, _)| file);
    Process { first_variables, first_directory, variables, directory, loader, tracer: tracer() }
}

/// The name of the program's test that is running.
pub fn test() -> Option<String> {
    let name = ["OCLDBG_CURRENT_TEST", "PYTEST_CURRENT_TEST", "NEXTEST_TEST_NAME"].into_iter().find_map(env::var_os)?;
    let name = name.to_string_lossy();
    Some(
        [" (call)", " (setup)", " (teardown)"]
            .into_iter()
            .find_map(|phase| name.strip_suffix(phase))
            .unwrap_or(&name)
            .into(),
    )
}

fn tracer() -> Option<String> {
    let status = fs::read("/proc/self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    let id = status.lines().find_map(|line| line.strip_prefix("TracerPid:"))?.trim();
    fs::read_to_string(format!("/proc/{id}/comm")).ok()
}
