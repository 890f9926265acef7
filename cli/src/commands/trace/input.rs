//! Where the launch to trace comes from: flags, a file, or a program that is run for it.

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use comgr_capture::{
    Device, Event, Launch, Plan, PlannedProgram, RecordSpec, Replayer, Run, RunPlan, StagedCapture, Text,
};
use tempfile::TempDir;

use super::Args;
use crate::child;
use crate::launch_file::LaunchFile;
use crate::output::{self, shell_word};
use crate::summary::Summary;

pub(super) enum Input {
    Kernel(PathBuf),
    File(Box<LaunchFile>),
}

/// A launch that is ready to run.
pub(super) struct Launched {
    pub launch: Launch,
    pub text: Text,
    pub notes: Vec<String>,
    /// The capture that holds it, and the temp folder that holds that unless `-o` names another.
    staged: Option<(StagedCapture, Option<TempDir>)>,
}

impl Input {
    pub fn open(args: &Args) -> anyhow::Result<Self> {
        let path = match (&args.record, &args.input) {
            (Some(launch), _) => record(args, launch)?,
            (None, Some(file)) if Launch::is_launch_file(file) || file.is_dir() => {
                ensure!(
                    args.capture.output.is_none(),
                    "-o names a capture to write, and tracing a launch file makes none"
                );
                file.clone()
            }
            (None, file) => {
                args.launch.refuse_sources()?;
                return Ok(Self::Kernel(file.clone().unwrap_or_default()));
            }
        };
        Ok(Self::File(LaunchFile::open(&path, &args.launch, &args.source)?.into()))
    }

    /// The device that a launch was recorded on, if it is here. The fault may show on no other.
    pub fn recorded_device<'a>(&self, devices: &'a [Device]) -> Option<&'a str> {
        let Self::File(file) = self else { return None };
        devices.iter().find(|device| !device.offline && file.launch.was_recorded_on(device)).map(|device| &*device.id)
    }

    /// The program alone. The launch that comes with it holds its files.
    pub fn plan(&self, args: &Args, replayer: &mut Replayer, device: Device) -> anyhow::Result<(Plan, Option<Launch>)> {
        let file = match self {
            Self::Kernel(file) => return Ok((args.source.plan(std::slice::from_ref(file), vec![device]), None)),
            Self::File(file) => file,
        };
        let (launch, mut plan) =
            (file.varied(|launch, changes| replayer.vary(launch, changes, &device))?, Plan::default());
        (plan.programs, plan.devices) = (vec![PlannedProgram::of_launch(&launch)], vec![device]);
        Ok((plan, Some(launch)))
    }

    /// `None` if a kernel's file does not build.
    pub fn launch(&self, args: &Args, replayer: &mut Replayer, device: &Device) -> anyhow::Result<Option<Launched>> {
        let file = match self {
            Self::Kernel(file) => file,
            Self::File(file) => {
                let (launch, notes) =
                    file.varied_with_notes(|launch, changes| replayer.vary(launch, changes, device))?;
                return Ok(Some(Launched { launch, text: Text::Copies, notes, staged: None }));
            }
        };
        let temp =
            args.capture.output.is_none().then(|| tempfile::Builder::new().prefix("ocldbg-").tempdir()).transpose()?;
        let dir = temp.as_ref().map_or(args.capture.dir().into(), |temp| temp.path().join("capture"));
        let plan = args.source.plan(std::slice::from_ref(file), vec![device.clone()]);
        let (staged, signatures) =
            if temp.is_some() { replayer.describe(&plan, &dir)? } else { replayer.prepare(&plan, &dir)? };
        let capture = staged.capture();
        let build = capture.select_one(None, None, None)?;
        if !build.status.is_success() {
            Summary::of(capture)?.print_logs();
            return Ok(None);
        }
        let launch = args.launch.request().save(capture, build, &signatures)?;
        Ok(Some(Launched { launch, text: Text::Originals, notes: Vec::new(), staged: Some((staged, temp)) }))
    }
}

impl Launched {
    /// Puts the capture in its place, if one was asked for.
    pub fn keep(mut self) -> anyhow::Result<()> {
        if let Some((staged, None)) = self.staged {
            staged.commit_with(&mut self.launch)?;
        }
        Ok(())
    }
}

/// Runs the program, and gives the file of its launch. The recording stays, for the next question.
fn record(args: &Args, launch: &RecordSpec) -> anyhow::Result<PathBuf> {
    let mut plan = RunPlan::default();
    (plan.command, plan.record, plan.keep_opt) = (args.command.clone(), vec![launch.clone()], args.capture.keep_opt);
    let run = Run::start(&plan, &args.capture.dir_of_program()?, &args.capture.patience()?, |event| {
        if let Event::Warning(text) = event {
            output::warning(text);
        }
    })?;
    let mut command = run.inferior().command();
    if args.format == crate::args::Format::Json {
        command.stdout(std::io::stderr());
    }
    let status = child::run(&mut command)?;
    let finished = run.finish()?;
    finished.warnings.iter().for_each(output::warning);
    if !status.success() {
        output::warning(format_args!("the program ended with {status}"));
    }
    if let Err(reason) = finished.capture {
        bail!("nothing was captured: {reason}");
    }
    ensure!(finished.recorded.len() == 1, "--launch names one launch, such as blur:3");
    let recorded = &finished.recorded[0];
    let Some(file) = &recorded.file else {
        bail!("{} is not recorded: {}", recorded.kernel, recorded.problems.join("; "))
    };
    recorded.problems.iter().for_each(output::warning);
    note!("The launch is recorded, so the next question needs no run: ocldbg trace {}", word(file));
    Ok(file.clone())
}

fn word(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}
