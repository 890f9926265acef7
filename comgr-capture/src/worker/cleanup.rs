//! A process that removes our folders if we are killed, as SIGKILL leaves no time for that.

use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::role;
use crate::error::refusal::{Refusal, system};
use crate::error::{IoContext, Result};
use crate::job::scratch;

/// Dropping it ends the process, and leaves the folders alone.
pub(crate) struct CleanupProcess(Child);

impl CleanupProcess {
    /// `folders` must have been made by us, under names that nobody else has.
    pub fn start(folders: &[&Path]) -> Result<Self> {
        let executable = role::executable()?;
        let mut command = Command::new(&executable);
        command.args([role::CLEAR, &folders.len().to_string()]).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let cleanup = Self(command.spawn().context("start", &executable)?);
        let list: Vec<u8> = folders.iter().flat_map(|folder| [folder.as_os_str().as_bytes(), b"\0"].concat()).collect();
        cleanup.0.stdin.as_ref().expect("it is piped").write_all(&list).context("start", &executable)?;
        Ok(cleanup)
    }
}

impl Drop for CleanupProcess {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// The list ends when its writer has died. A name without its NUL was cut short, and could be that of another folder.
pub(super) fn clear_after_parent() -> Result<(), Refusal> {
    let mut list = Vec::new();
    std::io::stdin().read_to_end(&mut list).map_err(system)?;
    for name in list.split_inclusive(|&byte| byte == 0).filter_map(|name| name.strip_suffix(b"\0")) {
        scratch::remove_abandoned(std::ffi::OsStr::from_bytes(name).as_ref());
    }
    Ok(())
}
