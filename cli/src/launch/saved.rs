//! The launch that an earlier session has left in a capture.

use std::path::PathBuf;

use comgr_capture::{Build, Capture, Launch};

use crate::output::{clean, shell_word};

/// The latest of this build's, and of `kernel` if one is named.
pub(super) fn latest(capture: &Capture, build: &Build, kernel: Option<&str>) -> anyhow::Result<Option<Launch>> {
    let kernels: Vec<_> = build.kernels.iter().filter(|name| kernel.is_none_or(|kernel| kernel == *name)).collect();
    // A name that was taken has a number after the kernel's.
    let is_named = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        kernels.iter().any(|kernel| name.strip_prefix(*kernel).is_some_and(|rest| rest.starts_with(['.', '-'])))
    };
    let Some(path) = capture.session_launches().into_iter().find(is_named) else { return Ok(None) };
    // Another program of the capture may have a kernel of the same name.
    let launch = Launch::open(&path)?;
    if !launch.is_of(build) && capture.builds().iter().any(|build| launch.is_of(build)) {
        return Ok(None);
    }
    if launch.is_outdated_by(capture, build) {
        let name = shell_word(&path.to_string_lossy());
        note!("note: {name} has the source of an earlier capture, so it is not used; to run it: ocldbg debug {name}");
        return Ok(None);
    }
    note!("launch: {}", clean(&path.to_string_lossy()));
    Ok(Some(launch))
}
