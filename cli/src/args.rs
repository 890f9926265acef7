//! Flags that several commands share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueEnum};
use comgr_capture::{Build, Capture, Device, Patience, Plan};

use crate::interrupt;
use crate::output::clean;

pub const DEFAULT_CAPTURE: &str = "ocldbg-out";

/// How a `.cl` file is compiled.
#[derive(Args, Debug, Default, PartialEq)]
#[command(next_help_heading = "Building")]
pub struct SourceArgs {
    /// Search DIR for headers
    #[arg(short = 'I', value_name = "DIR")]
    pub includes: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
    /// Further options, as your program passes them to clBuildProgram
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub options: Vec<String>,
}

impl SourceArgs {
    pub fn plan(&self, files: &[PathBuf], devices: Vec<Device>) -> Plan {
        let mut plan = Plan::default();
        (plan.files, plan.devices) = (files.to_vec(), devices);
        (plan.includes, plan.defines) = (self.includes.clone(), self.defines.clone());
        plan.options = self.options.join(" ");
        plan
    }
}

/// For every command that writes a capture.
#[derive(Args, Debug)]
#[command(next_help_heading = "Building")]
pub struct CaptureArgs {
    /// Add debug information, but leave optimisation alone
    #[arg(long)]
    pub keep_opt: bool,
    /// The capture folder to write [default: ocldbg-out]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// Give up on a build or a replay of ours after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = clap::value_parser!(u64).range(1..))]
    pub timeout: u64,
}

impl CaptureArgs {
    pub fn dir(&self) -> &Path {
        self.output.as_deref().unwrap_or(DEFAULT_CAPTURE.as_ref())
    }

    /// Also puts signals off until the work has ended in order.
    pub fn patience(&self) -> std::io::Result<Patience> {
        interrupt::patience(Duration::from_secs(self.timeout))
    }
}

/// Chooses within a capture.
#[derive(Args, Debug, Default)]
pub struct Selection {
    /// Only this program of the capture
    #[arg(long, value_name = "NAME")]
    pub program: Option<String>,
    /// Only this device of the capture
    #[arg(short, long, value_name = "DEVICE")]
    pub device: Option<String>,
}

impl Selection {
    pub fn all<'a>(&self, capture: &'a Capture) -> comgr_capture::Result<Vec<&'a Build>> {
        capture.select(self.program.as_deref(), self.device.as_deref())
    }

    pub fn one<'a>(&self, capture: &'a Capture, kernel: Option<&str>) -> comgr_capture::Result<&'a Build> {
        capture.select_one(self.program.as_deref(), self.device.as_deref(), kernel)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// The device that `-d` names or, without it, the best that is `usable`. A choice of ours is printed.
pub fn choose_device(
    devices: &[Device],
    spec: Option<&str>,
    usable: impl Fn(&Device) -> bool,
) -> anyhow::Result<Device> {
    let device = match spec {
        Some(spec) => Device::select(devices, spec)?,
        None => Device::preferred(devices, usable)?,
    };
    if spec != Some(&device.id) {
        note!("device: {}", clean(&device.to_string()));
    }
    Ok(device.clone())
}
