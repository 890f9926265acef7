//! The flags of `debug`, and what each kind of session makes of them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use comgr_capture::{Capture, Device};

use crate::args::{CaptureArgs, Dimensions, LaunchArgs, Selection, SourceArgs};
use crate::commands::run::RunArgs;
use crate::debugger::remote::Address;
use crate::debugger::{self, BuildInfo, Controls, Debugger, Location, Profile, Session};
use crate::output::{self, clean, shell_word};

/// Stop inside a kernel in gdb or ROCgdb. This executes the kernel
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg debug vecadd.cl --global 64 --arg a=iota --arg b=fill:100
  ocldbg debug barrier.cl --local 8 -b barrier.cl:9 --work-item 37 --batch --ex 'ocl locals'
  ocldbg debug ocldbg-out
  ocldbg debug -b vecadd.cl:6 -- python3 app.py
  ocldbg debug --launch blur:5000 -- ./app
  ocldbg debug --pid 4242

In the session, `ocl help` lists the commands for work-items.")]
pub struct Args {
    /// An OpenCL C file, a capture folder or a launch file [default: ocldbg-out]
    #[arg(value_name = "KERNEL.cl|DIR|NAME.launch.json")]
    pub(super) input: Option<PathBuf>,
    /// A program whose kernels are to be debugged, and its arguments
    #[arg(last = true, value_name = "PROGRAM", conflicts_with_all = ["input", "connect"])]
    pub(super) command: Vec<OsString>,
    /// Stop at FILE:LINE or in a function; may be repeated [default: the kernel's first line]
    #[arg(short, long = "break", value_name = "LOCATION")]
    pub(super) breakpoints: Vec<Location>,
    /// Stop for the work-item with this global id alone
    #[arg(long, value_name = "X[,Y,Z]")]
    pub(super) work_item: Option<Dimensions>,
    /// Stop in the Nth launch of a program's KERNEL alone (the first by default)
    #[arg(long = "launch", value_name = "KERNEL[:N]", value_parser = numbered_launch, requires = "command")]
    #[arg(conflicts_with_all = ["listen", "variables_only"])]
    pub(super) stop_launch: Option<(String, u64)>,
    /// Attach to a program that is under `ocldbg run --debuggable`
    #[arg(long, value_name = "PID", conflicts_with_all = ["command", "listen", "connect", "vscode", "core"])]
    pub(super) pid: Option<u32>,
    /// Open the core of a program that crashed under `ocldbg run --debuggable`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["command", "listen", "connect", "vscode"])]
    #[arg(conflicts_with_all = ["breakpoints", "work_item"])]
    pub(super) core: Option<PathBuf>,
    /// Compile nothing of ours into the kernel; `ocl where` then knows less
    #[arg(long, conflicts_with = "work_item")]
    pub(super) no_marker: bool,
    /// Run under gdbserver, for a debugger elsewhere; with no HOST, on loopback and for your own user alone
    #[arg(long, value_name = "[HOST:]PORT", conflicts_with_all = ["connect", "vscode", "commands", "batch", "tui"])]
    pub(super) listen: Option<Address>,
    /// Attach to `debug --listen`, with the sources of KERNEL.cl or DIR
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "vscode")]
    pub(super) connect: Option<Address>,
    /// Add this session to .vscode/launch.json instead of starting it
    #[arg(long, conflicts_with_all = ["commands", "batch", "tui"])]
    pub(super) vscode: bool,
    #[command(flatten)]
    pub(super) selection: Selection,
    #[command(flatten)]
    pub(super) launch: LaunchArgs,
    #[command(flatten)]
    pub(super) controls: Controls,
    #[command(flatten)]
    pub(super) run: RunArgs,
    #[command(flatten)]
    pub(super) source: SourceArgs,
    #[command(flatten)]
    pub(super) capture: CaptureArgs,
}

pub(super) fn numbered_launch(text: &str) -> Result<(String, u64), &'static str> {
    let (kernel, number) = text.split_once(':').unwrap_or((text, "1"));
    let is_name = !kernel.is_empty() && kernel.chars().all(|c| c.is_alphanumeric() || c == '_');
    let number = number.parse().ok().filter(|&number| number > 0 && is_name);
    Ok((kernel.into(), number.ok_or("expected KERNEL or KERNEL:N, where N counts from 1")?))
}

impl Args {
    pub(super) fn named_debugger(&self) -> Option<&Path> {
        self.controls.debugger.as_deref()
    }

    /// Whether a device may be chosen by default.
    pub(super) fn can_debug(&self, device: &Device) -> bool {
        Profile::of_device(device).is_some_and(|profile| match self.listen {
            Some(_) => !profile.gpu,
            None => self.named_debugger().is_some() || profile.installed().is_some(),
        })
    }

    /// The device that `-d` names, else the best that has a debugger.
    pub(super) fn choose_device(&self, devices: &[Device]) -> anyhow::Result<Device> {
        let spec = self.selection.device.as_deref();
        // Where none has, the best one's debugger is the one to ask for.
        let any = devices.iter().any(|device| !device.offline && self.can_debug(device));
        crate::args::choose_device(devices, spec, |device| self.can_debug(device) || !any)
    }

    pub(super) fn profile(&self, device: &Device) -> anyhow::Result<&'static Profile> {
        Profile::of_device(device).with_context(|| {
            format!(
                "no debugger can stop in a kernel on {}; use {}, and `ocldbg run --record` to take a program's \
                 launch there",
                clean(&device.id),
                debugger::cpu_choices()
            )
        })
    }

    /// The debugger for a process. With `--listen` there is none on this machine.
    pub(super) fn live_debugger(&self, profile: &'static Profile) -> anyhow::Result<Option<Debugger>> {
        if self.listen.is_some() {
            let named = self.named_debugger().map(|path| Debugger::find(Some(path), profile)).transpose()?;
            debugger::remote::require_server(named.map_or(profile, |debugger| debugger.profile))?;
            return Ok(None);
        }
        let debugger = Debugger::find(self.named_debugger(), profile)?;
        if !debugger.has_python {
            let lack = format!("{} has no Python 3.8 or later", debugger.path.display());
            ensure!(self.work_item.is_none(), "{lack}, which --work-item needs; name another with --debugger");
            output::warning(format_args!("{lack}, so there are no `ocl` commands"));
        }
        Ok(Some(debugger))
    }

    /// The OpenCL C that goes before the user's. GPUs and optimised builds get it only when it is needed.
    pub(super) fn prelude(&self, profile: &Profile) -> String {
        let wanted = self.work_item.as_ref().map(|id| std::array::from_fn(|axis| *id.0.get(axis).unwrap_or(&0) as u64));
        let optional = profile.gpu || self.capture.keep_opt || self.no_marker;
        if wanted.is_some() || !optional { comgr_capture::work_item_marker(wanted) } else { String::new() }
    }

    /// Gives a session the user's breakpoints and work-item. A kernel's name stands for the first line of its body.
    pub(super) fn choice(&self, session: &mut Session, builds: Vec<BuildInfo>) {
        let resolve = |place: Location| {
            builds.iter().find_map(|build| build.first_line(place.as_str())).cloned().unwrap_or(place)
        };
        session.breakpoints = self.breakpoints.iter().map(|location| location.moved(resolve)).collect();
        (session.settings.stop_launch, session.settings.keep_opt) = (self.stop_launch.clone(), self.capture.keep_opt);
        session.settings.work_item = self.work_item.clone().map(|id| id.0);
        session.settings.builds = builds;
    }

    /// Whether to stop at a kernel's first line. An editor has its own breakpoints.
    pub(super) fn wants_first_line(&self) -> bool {
        self.breakpoints.is_empty() && !self.controls.in_editor
    }

    /// The flags that the other end of `--listen` should give.
    pub(super) fn connect_flags(&self, first_line: Option<&Location>) -> String {
        let places = self.breakpoints.iter().chain(first_line.filter(|_| self.wants_first_line()));
        let flags = places.map(|location| format!(" -b {}", shell_word(location.as_str())));
        flags.chain(self.work_item.iter().map(|id| format!(" --work-item {id}"))).collect()
    }
}

/// Says how the values that a session shows can be wrong.
pub(super) fn warn_of_runtime(device: &Device, keep_opt: bool) {
    if keep_opt {
        output::warning(
            "the kernel is optimised, so variables may be missing or stale; leave out --keep-opt to see them",
        );
    }
    if let Some(caveat) = debugger::caveat(device) {
        output::warning(caveat);
    }
}

/// Saves the script of a session. A capture that is read-only can still be debugged.
pub(super) fn save_session(args: &Args, capture: &Capture, script: impl FnOnce(&Path) -> anyhow::Result<Vec<u8>>) {
    let mut inputs = args.launch.inputs();
    inputs.extend(&args.input);
    match capture.save_session(&inputs, script) {
        Ok(path) if path.ends_with("session.gdb") => {}
        Ok(path) => note!(
            "note: session.gdb or its files are not as ocldbg wrote them, so they are kept until you delete them; this \
             session is saved as {}",
            crate::output::shell_word(&path.to_string_lossy())
        ),
        Err(error) => crate::output::warning(format_args!("the session's script was not saved: {error:#}")),
    }
}
