//! Everything about gdb and its relatives: finding one, the script that sets it up, and running it.

pub mod editor;
mod extension;
mod peer;
mod process;
mod profile;
pub mod remote;
mod script;
mod session;
mod which;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Context;
use comgr_capture::Device;
pub use extension::{BuildInfo, LaunchInfo};
pub use process::Process;
pub use profile::{Profile, caveat, cpu_choices};
pub use script::Location;
pub use session::{Controls, Session, Target};
pub use which::which;

/// An installed debugger.
#[derive(Clone, Debug)]
pub struct Debugger {
    pub path: PathBuf,
    pub profile: &'static Profile,
    /// Whether it can load our extension.
    pub has_python: bool,
}

impl Debugger {
    /// The debugger that the user names, else that of the profile. One that is named after a profile brings it along.
    pub fn find(named: Option<&Path>, profile: &'static Profile) -> anyhow::Result<Self> {
        let path = match named {
            Some(name) => which(name).with_context(|| format!("--debugger {}: no such program", name.display()))?,
            None => profile
                .installed()
                .with_context(|| format!("{} is not installed; try: {}", profile.name, profile.install))?,
        };
        Ok(Self { profile: Profile::of_program(&path).unwrap_or(profile), has_python: has_python(&path), path })
    }

    /// A debugger that is only to read a code object, which any gdb can.
    pub fn find_reader(named: Option<&Path>, device: &Device) -> anyhow::Result<Self> {
        let profile = Profile::of_device(device).unwrap_or(Profile::PLAIN);
        let plain = Profile::PLAIN.installed().filter(|_| profile.installed().is_none());
        Self::find(named.or(plain.as_deref()), profile)
    }

    /// The first line of `--version`.
    pub fn version(&self) -> Option<String> {
        ask(&self.path, &["--version"])?.lines().next().map(Into::into)
    }

    /// What stands in the way of debugging a process, found by trying.
    pub fn trace_problem(&self) -> Option<String> {
        let mut command = Command::new(&self.path);
        command.args(["-nx", "-batch", "-ex", "starti", "/bin/true"]).env("SHELL", "/bin/sh").stdin(Stdio::null());
        match command.output() {
            Ok(output) if output.status.success() => None,
            Ok(output) => Some(String::from_utf8_lossy(&output.stderr).trim().into()),
            Err(error) => Some(error.to_string()),
        }
    }
}

fn ask(debugger: &Path, arguments: &[&str]) -> Option<String> {
    let output = Command::new(debugger).args(arguments).stdin(Stdio::null()).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).into())
}

fn has_python(debugger: &Path) -> bool {
    let question = "python import sys; print('usable' * (sys.version_info >= (3, 8)))";
    ask(debugger, &["-nx", "-batch", "-ex", question]).is_some_and(|answer| answer.trim() == "usable")
}
