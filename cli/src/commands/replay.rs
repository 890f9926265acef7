//! `ocldbg replay`

mod text;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use comgr_capture::{Comparison, Device, Executable, Fault, Launch, Output, Replayer, StagedCapture, Text};
use serde::Serialize;

use crate::args::{CaptureArgs, CompareArgs, Format, LaunchArgs, SourceArgs, choose_device};
use crate::launch_file::LaunchFile;
use crate::outcome::Outcome;
use crate::output;
use crate::summary::Summary;

/// Run a recorded launch on any device, and compare its outputs with the recording or a reference
#[derive(clap::Args)]
#[command(after_help = "\
This executes the kernel.

Examples:
  ocldbg replay ocldbg-out/blur_x.launch.json -d intel-cpu --save outputs
  ocldbg replay ocldbg-out --expect out=@right.npy --rtol 1e-5
  ocldbg replay ocldbg-out --source blur.cl --arg radius=2
  ocldbg replay shift.cl --global 64 --arg in=iota --sanitize")]
pub struct Args {
    /// A launch file, a folder that holds one, or a kernel to launch with the flags below
    #[arg(value_name = "NAME.launch.json|KERNEL.cl")]
    input: PathBuf,
    /// The device to run on; with two, the second is compared with the first
    #[arg(short, long, value_name = "DEVICE")]
    device: Vec<String>,
    /// Run on Oclgrind, and report out-of-bounds access, data races, uninitialised values and more
    #[arg(long, conflicts_with = "device")]
    sanitize: bool,
    /// Save each buffer and image as DIR/NAME.npy
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    compare: CompareArgs,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    capture: CaptureArgs,
}

/// How many elements are shown of an output that has no recording.
const SHOWN: usize = 8;
const SHOWN_STRUCTS: usize = 2;

#[derive(Serialize)]
struct Results<'a> {
    format: u32,
    passed: bool,
    kernel: &'a str,
    device: &'a str,
    /// The launch file, to give to `debug`.
    launch: &'a Path,
    /// What `debug` needs beside it.
    #[serde(skip)]
    flags: String,
    /// The kernel's time, by the device's own profiling.
    seconds: Option<f64>,
    ulps: u64,
    rtol: f64,
    atol: f64,
    notes: Vec<String>,
    failure: Option<String>,
    printed: String,
    outputs: Vec<Compared>,
    /// `None` unless the sanitiser found something, or ran to the end.
    findings: Option<Vec<Fault>>,
}

#[derive(Serialize)]
struct Compared {
    name: String,
    #[serde(rename = "type")]
    element: String,
    elements: usize,
    head: Vec<String>,
    /// `None` where there is nothing to compare with.
    comparison: Option<Comparison>,
    reference: Option<Reference>,
}

/// What an output is compared with.
#[derive(Clone, Serialize)]
#[serde(rename_all = "lowercase")]
enum Reference {
    Recorded,
    Expected,
    Device(String),
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    ensure!(args.device.len() <= 2, "replay takes one -d, or two to compare them");
    ensure!(
        args.device.len() < 2 || args.compare.expect.is_empty(),
        "two -d are compared with each other, and take no --expect"
    );
    let patience = args.capture.patience()?;
    let from_file = if Launch::is_launch_file(&args.input) || args.input.is_dir() {
        ensure!(args.capture.output.is_none(), "-o names a capture to write, and replaying a launch file makes none");
        Some(LaunchFile::open(&args.input, &args.launch, &args.source)?)
    } else {
        args.launch.refuse_sources()?;
        None
    };
    let mut replayer = match args.sanitize {
        true => Replayer::sanitizing(args.capture.keep_opt, &patience)?,
        false => Replayer::start(&patience)?,
    };
    let choose = |spec: Option<&String>| choose_device(replayer.devices(), spec.map(String::as_str), |_| true);
    let (mut device, second) =
        (choose(args.device.first())?, args.device.get(1).map(|spec| choose(Some(spec))).transpose()?);
    let (mut replay, mut launch, staged) = match &from_file {
        Some(file) => {
            let (launch, notes) = file.varied_with_notes(|launch, changes| replayer.vary(launch, changes, &device))?;
            let mut replay = replayer.run(&launch, &device, Text::Copies)?;
            replay.notes.splice(..0, notes);
            (replay, launch, None)
        }
        None => match prepare(args, &mut replayer, &device)? {
            Some((launch, executable, staged)) => {
                (replayer.run_executable(&launch, &executable)?, launch, Some(staged))
            }
            None => return Ok(Outcome::Failure),
        },
    };
    let mut reference = Reference::Recorded;
    if let Some(second) = second.filter(|_| replay.failure.is_none()) {
        let first = std::mem::replace(&mut replay, replayer.run(&launch, &second, Text::Copies)?);
        replay.outputs.iter_mut().for_each(|output| output.expect_same_as(&first.outputs));
        replay.notes.extend(first.notes);
        reference = Reference::Device(std::mem::replace(&mut device, second).id);
    }
    if replay.failure.is_none() {
        Output::expect_all(&mut replay.outputs, &args.compare.expect)?;
    }
    let saved = args.save.as_deref().map(|dir| save_paths(args, &replay.outputs, dir)).transpose()?;
    // Until now the launch could be refused.
    if let Some(staged) = staged {
        staged.commit_with(&mut launch)?;
    }
    if let Some(dir) = &args.save {
        std::fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        replay.outputs.iter().zip(saved.iter().flatten()).try_for_each(|(output, path)| output.save_npy(path))?;
    }
    let tolerance = args.compare.tolerance();
    let compare = |output: &Output| {
        let (name, element, elements) = (output.name().into(), output.type_name(), output.length());
        let comparison = output.compare_within(tolerance)?;
        let is_expected = args.compare.expect.iter().any(|(name, _)| name == output.name());
        let reference = comparison.as_ref().map(|_| if is_expected { Reference::Expected } else { reference.clone() });
        anyhow::Ok(Compared {
            name,
            element,
            elements,
            head: output.head(if output.length() == output.elements() { SHOWN } else { SHOWN_STRUCTS })?,
            comparison,
            reference,
        })
    };
    let outputs = replay.outputs.iter().map(compare).collect::<Result<Vec<_>, _>>()?;
    let same =
        outputs.iter().filter_map(|output| output.comparison.as_ref()).all(|comparison| comparison.differing == 0);
    let cwd = std::env::current_dir()?;
    let results = Results {
        format: 1,
        passed: same && replay.failure.is_none() && replay.faults.is_empty(),
        kernel: launch.kernel(),
        device: &device.id,
        launch: launch.path().strip_prefix(&cwd).unwrap_or(launch.path()),
        flags: from_file.as_ref().map(LaunchFile::flags).unwrap_or_default(),
        seconds: replay.time.map(|time| time.as_secs_f64()),
        ulps: tolerance.ulps,
        rtol: tolerance.relative,
        atol: tolerance.absolute,
        notes: replay.notes,
        findings: Some(replay.faults)
            .filter(|faults| args.sanitize && (replay.failure.is_none() || !faults.is_empty())),
        failure: replay.failure,
        printed: replay.printed,
        outputs,
    };
    results.notes.iter().for_each(|text| note!("note: {}", output::clean(text)));
    match args.format {
        Format::Json => output::json(&results)?,
        Format::Text => {
            replay
                .time
                .iter()
                .for_each(|time| note!("{} took {time:.3?} on {}", output::clean(results.kernel), device.id));
            output::print(&text::render(&results, launch.global().len(), &cwd))?;
        }
    }
    Ok(Outcome::passed_if(results.passed))
}

/// Builds a `.cl` file into a capture, and makes its launch there. `None` if the file does not build.
fn prepare(
    args: &Args,
    replayer: &mut Replayer,
    device: &Device,
) -> anyhow::Result<Option<(Launch, Executable, StagedCapture)>> {
    let plan = args.source.plan(std::slice::from_ref(&args.input), vec![device.clone()]);
    let (staged, signatures) = replayer.prepare(&plan, args.capture.dir())?;
    let capture = staged.capture();
    Summary::of(capture)?.print_logs();
    let build = capture.select_one(None, None, None)?;
    if !build.status.is_success() {
        staged.commit()?;
        return Ok(None);
    }
    Ok(Some((args.launch.request().save(capture, build, &signatures)?, Executable::captured(capture, build)?, staged)))
}

/// The file for each output.
fn save_paths(args: &Args, outputs: &[Output], dir: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let files = args
        .launch
        .arguments
        .iter()
        .filter_map(|spec| spec.file())
        .chain(args.compare.expect.iter().map(|(_, file)| &**file));
    let inputs: Vec<_> = files.filter_map(|file| file.canonicalize().ok()).collect();
    let path = |output: &Output| {
        // The name is from a launch file, which anybody may have written.
        let path = dir.join(format!("{}.npy", output.name().replace(|c: char| !c.is_alphanumeric(), "_")));
        if path.canonicalize().is_ok_and(|real| inputs.contains(&real)) {
            bail!(
                "{} is an input of this launch, so it was left alone; choose another folder with --save",
                path.display()
            );
        }
        Ok(path)
    };
    outputs.iter().map(path).collect()
}
