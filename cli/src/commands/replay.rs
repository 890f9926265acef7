//! `ocldbg replay`

mod results;
mod text;

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use comgr_capture::{DebugBuild, Inputs, Output, Replayer, Text};
use kernel_trace::finding::{LaunchId, Verdict};
use results::{Compared, Reference, Results};

use crate::args::{CaptureArgs, CompareArgs, LaunchArgs, SourceArgs, choose_device};
use crate::findings::{self, Format, launches};
use crate::launch::{self, Flags, Input, LaunchFile, NewCapture};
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

impl Args {
    fn flags(&self) -> Flags<'_> {
        let (launch, source, capture, mut inputs) = (&self.launch, &self.source, &self.capture, self.launch.inputs());
        inputs.extend(self.compare.files());
        Flags { launch, source, capture, inputs, work_item: None, always_captures: true }
    }
}

/// How many elements are shown of an output that has no recording.
const SHOWN: usize = 8;
const SHOWN_STRUCTS: usize = 2;

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    ensure!(args.device.len() <= 2, "replay takes one -d, or two to compare them");
    ensure!(
        args.device.len() < 2 || args.compare.expect.is_empty(),
        "two -d are compared with each other, and take no --expect"
    );
    let wait_limit = args.capture.wait_limit()?;
    let flags = args.flags();
    let input = Input::open(&args.input, &flags)?;
    input.refuse_output(&flags, "replaying")?;
    let mut replayer = match args.sanitize {
        true => Replayer::sanitizing(args.capture.keep_opt, &wait_limit)?,
        false => Replayer::start(&wait_limit)?,
    };
    let choose = |spec: Option<&String>| choose_device(replayer.devices(), spec.map(String::as_str), |_| true);
    let (mut device, second) =
        (choose(args.device.first())?, args.device.get(1).map(|spec| choose(Some(spec))).transpose()?);
    let made = launch::make(&input, &flags, replayer.builder(), &device, |capture, build, _| {
        Summary::of(capture)?.print_logs();
        Ok(build.status.is_success())
    })?;
    let Some(mut launch) = made.launch else {
        made.capture.map(|new| new.commit(None)).transpose()?;
        return Ok(Outcome::Failure);
    };
    let mut replay = match made.capture.as_ref().map(NewCapture::capture) {
        Some(capture) => {
            let executable = DebugBuild::captured(capture, &capture.builds()[0])?.executable()?;
            replayer.launch(&executable, &launch)?
        }
        None => replayer.run(&launch, &device, made.text)?,
    };
    replay.notes.splice(..0, made.notes);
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
    let mut inputs = flags.inputs;
    inputs.extend(input.file().map_or(&launch, |file| &file.launch).files());
    let saved = args.save.as_deref().map(|dir| save_paths(&inputs, &replay.outputs, dir)).transpose()?;
    // Until now the launch could be refused.
    made.capture.map(|new| new.commit(Some(&mut launch))).transpose()?;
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
            head: output.head(if output.has_fields() { SHOWN_STRUCTS } else { SHOWN })?,
            comparison,
            reference,
        })
    };
    let outputs = replay.outputs.iter().map(compare).collect::<Result<Vec<_>, _>>()?;
    let (kernel, dimensions) = (launch.kernel(), launch.global().len());
    let id = LaunchId { kernel: kernel.into(), number: None, dimensions, device: Some(device.id.clone()) };
    replay.findings.iter_mut().for_each(|finding| finding.launch = Some(id.clone()));
    replay.not_checked.iter_mut().for_each(|entry| entry.kernel = Some(kernel.into()));
    replay.notes.extend(replay.not_checked.iter().map(|entry| entry.reason.clone()));
    let cwd = std::env::current_dir()?;
    let mut results = Results {
        format: 1,
        passed: false,
        kernel,
        device: &device.id,
        launch: launch.path().strip_prefix(&cwd).unwrap_or(launch.path()),
        flags: input.file().map(LaunchFile::flags).unwrap_or_default(),
        seconds: replay.time.map(|time| time.as_secs_f64()),
        ulps: tolerance.ulps,
        rtol: tolerance.relative,
        atol: tolerance.absolute,
        notes: replay.notes,
        findings: Some(replay.findings)
            .filter(|found| args.sanitize && (replay.failure.is_none() || !found.is_empty())),
        not_checked: replay.not_checked,
        failure: replay.failure,
        printed: replay.printed,
        outputs,
    };
    let checked = results.checked(&id);
    results.passed = checked.verdict() == Verdict::Passed;
    results.notes.iter().for_each(|text| note!("note: {}", output::clean(text)));
    match args.format {
        Format::Json => output::json(&results)?,
        Format::Text => {
            replay
                .time
                .iter()
                .for_each(|time| note!("{} took {time:.3?} on {}", output::clean(results.kernel), device.id));
            output::print(&text::render(&results, dimensions))?;
        }
        format => {
            findings::print(&launches::Shown { command: "replay", input: &args.input, results: &checked }, format)?
        }
    }
    Ok(checked.verdict().into())
}

/// The file for each output.
fn save_paths(inputs: &Inputs, outputs: &[Output], dir: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let path = |output: &Output| {
        // The name is from a launch file, which anybody may have written.
        let path = dir.join(format!("{}.npy", output.name().replace(|c: char| !c.is_alphanumeric(), "_")));
        inputs.check_output(&path).map_err(|error| anyhow!("{error}; choose another folder with --save")).map(|()| path)
    };
    outputs.iter().map(path).collect()
}
