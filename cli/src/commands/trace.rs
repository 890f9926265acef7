//! `ocldbg trace`

mod buffers;
mod json;
mod rows;
mod text;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use anyhow::ensure;
use comgr_capture::trace::{Side, TraceRequest, WorkItemChoice};
use comgr_capture::{Inputs, Plan, PlannedProgram, RecordSpec, Replayer, Text, Variation, write_whole};
use kernel_trace::codes;
use kernel_trace::finding::Code;

use crate::args::{CaptureArgs, CompareArgs, Dimensions, LaunchArgs, SourceArgs, choose_device};
use crate::destination::{check_output, check_page};
use crate::findings::{self, Format, launches};
use crate::launch::{self, Flags, Input};
use crate::outcome::Outcome;
use crate::output::{self, clean, shell_word};
use crate::traced::{Shown, launch_id};

/// Show every value of one work-item on any device, and check all of them, with no debugger
#[derive(clap::Args)]
#[command(after_help = "\
This executes the kernel. It needs clang, whose parser reads the source.

Examples:
  ocldbg trace blur.cl --global 64,64 --arg in=@in.npy --work-item 5,3
  ocldbg trace ocldbg-out --wrote 'out[37]'                  who wrote this element?
  ocldbg trace --nan --launch step:1500 -- ./app             where is the first NaN made?
  ocldbg trace ocldbg-out --against=-cl-fast-relaxed-math    what does this option change?")]
pub struct Args {
    /// A kernel to launch with the flags below, a launch file, or a folder that holds one
    #[arg(value_name = "KERNEL.cl|NAME.launch.json", required_unless_present = "record", conflicts_with = "record")]
    input: Option<PathBuf>,
    /// Run PROGRAM, and trace its Nth launch of KERNEL (the first by default)
    #[arg(long = "launch", value_name = "KERNEL[:N]", requires = "command")]
    record: Option<RecordSpec>,
    /// The device to run on; with two, find where they first disagree
    #[arg(short, long, value_name = "DEVICE")]
    device: Vec<String>,
    /// The work-item to trace [default: the one with the first finding, else the first]
    #[arg(long, value_name = "X[,Y,Z]", group = "choice")]
    work_item: Option<Dimensions>,
    /// List the work-items that write this element, and trace the first
    #[arg(long, value_name = "NAME[INDEX]", group = "choice", value_parser = element)]
    wrote: Option<(String, usize)>,
    /// Find the operations that make a NaN or an infinity out of finite values, and trace the first
    #[arg(long, group = "choice")]
    nan: bool,
    /// Keep only the events of this line, and of what it calls; may be repeated
    #[arg(long, value_name = "FILE:N", value_parser = line)]
    line: Vec<(String, usize)>,
    /// Also run with these options added, and find where the two first disagree
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    against: Option<String>,
    /// Report a loop that has not ended after N iterations, and leave it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_steps: Option<u64>,
    /// Accept a race that does no harm where N neighbouring work-items run in step, as in a wave of that size
    #[arg(long, value_name = "N", value_parser = crate::args::wave_size)]
    lockstep: Option<u64>,
    /// Leave out the findings with this code; may be repeated
    #[arg(long, value_name = "CODE", value_parser = code, value_delimiter = ',')]
    ignore: Vec<&'static Code>,
    /// Also write a page that steps through the trace, and needs no network
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the instrumented program, and run nothing
    #[arg(long, value_name = "FILE", conflicts_with_all = ["html", "against"])]
    emit: Option<PathBuf>,
    /// How to print the trace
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
    /// The program and its arguments
    #[arg(last = true, value_name = "PROGRAM", requires = "record", help_heading = None::<&str>)]
    command: Vec<OsString>,
}

fn element(text: &str) -> Result<(String, usize), &'static str> {
    let parts = text.strip_suffix(']').and_then(|rest| rest.split_once('['));
    parts.and_then(|(name, index)| Some((name.into(), index.trim().parse().ok()?))).ok_or("write it as out[37]")
}

/// A file is known by the end of its path, as a recording has it under another folder.
fn line(text: &str) -> Result<(String, usize), &'static str> {
    let parts = text.rsplit_once(':').and_then(|(file, number)| Some((file, number.parse().ok()?)));
    let (file, number) = parts.ok_or("write it as blur.cl:12")?;
    let names = Path::new(file).components().filter(|part| matches!(part, Component::Normal(_)));
    Ok((names.collect::<PathBuf>().to_string_lossy().into(), number))
}

fn code(text: &str) -> Result<&'static Code, String> {
    let found = codes::of_tracer().find(|code| code.name == text);
    found
        .ok_or_else(|| format!("the codes are {}", Vec::from_iter(codes::of_tracer().map(|code| code.name)).join(", ")))
}

impl Args {
    fn request(&self) -> TraceRequest {
        let choice = match (&self.work_item, &self.wrote) {
            (Some(id), _) => WorkItemChoice::WorkItem(id.0.clone()),
            (_, Some((name, index))) => WorkItemChoice::Writer(name.clone(), *index),
            _ if self.nan => WorkItemChoice::NotFinite,
            _ => WorkItemChoice::Any,
        };
        TraceRequest {
            choice,
            lines: self.line.clone(),
            max_steps: self.max_steps,
            lockstep: self.lockstep,
            ignored: self.ignore.clone(),
            expected: self.compare.expect.clone(),
            tolerance: self.compare.tolerance(),
        }
    }

    fn flags(&self) -> Flags<'_> {
        let mut inputs = self.launch.inputs();
        inputs
            .extend(self.compare.files().chain(self.input.as_deref()).chain(Inputs::of_command(&self.command).iter()));
        let (launch, source, capture) = (&self.launch, &self.source, &self.capture);
        Flags { launch, source, capture, inputs, work_item: None, always_captures: false }
    }

    fn check_outputs(&self, inputs: &Inputs) -> anyhow::Result<()> {
        self.html.iter().try_for_each(|file| check_page(inputs, file))?;
        self.emit.iter().try_for_each(|file| check_output(inputs, "--emit", file, EMITTED_START))
    }
}

/// How an instrumented program starts.
const EMITTED_START: &str = "#define __OCLDBG_";

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let sides = args.device.len().max(1) + usize::from(args.against.is_some());
    ensure!(sides <= 2, "trace compares two sides: give two -d, or one -d and --against");
    ensure!(
        sides == 1 || args.compare.expect.is_empty(),
        "two sides are compared with each other, and take no --expect"
    );
    let flags = args.flags();
    let mut inputs = flags.inputs.clone();
    inputs.extend(args.source.plan(args.input.as_slice(), Vec::new()).sources());
    args.check_outputs(&inputs)?;
    // Before a program is run for nothing.
    comgr_capture::trace::find_clang()?;
    let input = match &args.record {
        Some(launch) => Input::open(
            &launch::record("trace", (&args.command, launch), &flags, args.format == Format::Text)?,
            &flags,
        )?,
        None => {
            let input = Input::open(args.input.as_deref().expect("clap requires one of the two"), &flags)?;
            input.refuse_output(&flags, "tracing").map(|()| input)?
        }
    };
    if let Some(file) = input.file() {
        inputs.extend(file.launch.files());
        args.check_outputs(&inputs)?;
    }
    let wait_limit = args.capture.wait_limit()?;
    let mut replayer = Replayer::start(&wait_limit)?;
    let choose =
        |spec: Option<&str>| choose_device(replayer.devices(), spec, |device| args.emit.is_some() || !device.offline);
    // The fault may show on no other device than that of the recording.
    let recorded = input.file().and_then(|file| file.recorded_device(replayer.devices()));
    let first = args.device.first().or(recorded.map(|device| &device.id)).map(String::as_str);
    let (device, second) = (choose(first)?, args.device.get(1).map(|spec| choose(Some(spec))).transpose()?);
    let request = args.request();
    if let Some(file) = &args.emit {
        return emit(args, &input, &inputs, &mut replayer, device, file);
    }

    let made = wait_limit
        .phase("Making the launch", || launch::make(&input, &flags, replayer.builder(), &device, launch::if_built))?;
    let Some(launch) = made.launch else { return Ok(Outcome::Failure) };
    let first = Side { launch, device: device.clone(), text: made.text };
    let mut sides = vec![(first.clone(), device.id.clone())];
    sides.extend(second.map(|device| (Side { device: device.clone(), ..first.clone() }, device.id)));
    if let Some(options) = &args.against {
        let mut variation = Variation::default();
        variation.options.clone_from(options);
        let (launch, _) = replayer.builder().vary(&first.launch, &variation, &device)?;
        sides.push((
            Side { launch, device: device.clone(), text: Text::Copies },
            format!("{} with {options}", device.id),
        ));
    }
    let (sides, labels): (Vec<_>, Vec<_>) = sides.into_iter().unzip();
    let mut report = replayer.trace(&sides, &request)?;
    report.notes.splice(..0, made.notes);
    made.capture.filter(|_| args.capture.output.is_some()).map(|new| new.commit(None)).transpose()?;
    let (kernel, dimensions) = (first.launch.kernel(), first.launch.global().len());
    for (label, trace) in labels.iter().zip(&mut report.traces) {
        trace.findings.iter_mut().for_each(|finding| finding.launch = Some(launch_id(kernel, dimensions, label)));
    }
    report.not_checked.iter_mut().for_each(|entry| entry.kernel = Some(kernel.into()));

    let shown = Shown { kernel, labels, dimensions, request: &request, report: &report };
    report.notes.iter().for_each(|text| note!("note: {}", clean(text)));
    let results = shown.results();
    match args.format {
        Format::Json => output::json(&json::of(&shown))?,
        Format::Text => output::print(&text::render(&shown))?,
        format => {
            let input = args.input.as_deref().unwrap_or(first.launch.path());
            findings::print(&launches::Shown { command: "trace", input, results: &results }, format)?;
        }
    }
    if let Some(file) = args.html.as_ref().filter(|_| report.failure.is_none()) {
        let page = crate::report::trace::page(&shown, &text::summary(&shown))?;
        write_whole(file, |out| out.write_all(page.as_bytes()))?;
        note!("Wrote {}. Open it in a browser.", shell_word(&file.to_string_lossy()));
    }
    Ok(results.verdict().into())
}

/// A program of several units gives `NAME.cl`, `NAME.2.cl` and so on.
fn emit(
    args: &Args,
    input: &Input<'_>,
    inputs: &Inputs,
    replayer: &mut Replayer,
    device: comgr_capture::Device,
    file: &Path,
) -> anyhow::Result<Outcome> {
    let varied = input.file().map(|file| file.varied(replayer.builder(), &device)).transpose()?;
    let plan = match &varied {
        Some((launch, notes)) => {
            notes.iter().for_each(|text| note!("note: {}", clean(text)));
            let mut plan = Plan::default();
            (plan.programs, plan.devices) = (vec![PlannedProgram::of_launch(launch)], vec![device]);
            plan
        }
        None => args.source.plan(args.input.as_slice(), vec![device]),
    };
    let units = match replayer.instrumented(&plan, &args.request(), args.launch.kernel.as_deref())? {
        Ok(units) => units,
        Err(log) => {
            output::error(log);
            return Ok(Outcome::Failure);
        }
    };
    let extension = file.extension().unwrap_or_default().to_string_lossy();
    let name =
        |index: usize| if index == 0 { file.into() } else { file.with_extension(format!("{}.{extension}", index + 1)) };
    (1..units.len()).try_for_each(|index| check_output(inputs, "--emit", &name(index), EMITTED_START))?;
    for (index, text) in units.iter().enumerate() {
        write_whole(&name(index), |out| out.write_all(text.as_bytes()))?;
        note!("Wrote {}", shell_word(&name(index).to_string_lossy()));
    }
    Ok(Outcome::Success)
}
