//! The process's surroundings, which ocldbg gives its worker so that it builds the same program.

use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;
use std::{env, fs};

use crate::client::guard;
use crate::protocol::{Named, Process};
use crate::wire::Bytes;

/// Loaders and runtimes read most of their variables once, as they start.
static AT_START: OnceLock<(Vec<Named>, Bytes)> = OnceLock::new();

fn now() -> (Vec<Named>, Bytes) {
    let variables =
        env::vars_os().map(|(name, value)| Named { name: name.into_vec().into(), value: value.into_vec().into() });
    (variables.collect(), env::current_dir().unwrap_or_default().into_os_string().into_vec().into())
}

/// Notes that the process has begun to use OpenCL.
pub fn opencl_starts() {
    guard(|| Some(AT_START.get_or_init(now)));
}

pub fn uses_opencl() -> bool {
    AT_START.get().is_some()
}

pub fn describe() -> Process {
    let ((first_variables, first_directory), (variables, directory)) = (AT_START.get_or_init(now).clone(), now());
    Process { first_variables, first_directory, variables, directory, loader: crate::loader::path(), tracer: tracer() }
}

fn tracer() -> Option<String> {
    let status = fs::read("/proc/self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    let id = status.lines().find_map(|line| line.strip_prefix("TracerPid:"))?.trim();
    fs::read_to_string(format!("/proc/{id}/comm")).ok()
}
