//! `ocldbg trace`

mod input;
mod json;
mod text;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use anyhow::{bail, ensure};
use comgr_capture::trace::{Aim, Answer, Code, Question, Side};
use comgr_capture::{RecordSpec, Replayer, Text, Variation, write_whole};
use input::Input;
pub use text::{describe, difference};

use crate::args::{CaptureArgs, CompareArgs, Dimensions, Format, LaunchArgs, SourceArgs, choose_device};
use crate::outcome::Outcome;
use crate::output::{self, clean, shell_word};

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
    #[arg(long, value_name = "X[,Y,Z]", group = "aim")]
    work_item: Option<Dimensions>,
    /// List the work-items that write this element, and trace the first
    #[arg(long, value_name = "NAME[INDEX]", group = "aim", value_parser = element)]
    wrote: Option<(String, usize)>,
    /// Find the operations that make a NaN or an infinity out of finite values, and trace the first
    #[arg(long, group = "aim")]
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
    /// Leave out the findings with this code; may be repeated
    #[arg(long, value_name = "CODE", value_parser = code, value_delimiter = ',')]
    ignore: Vec<Code>,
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

fn code(text: &str) -> Result<Code, String> {
    let found = Code::ALL.into_iter().find(|code| code.name() == text);
    found.ok_or_else(|| format!("the codes are {}", Code::ALL.map(Code::name).join(", ")))
}

impl Args {
    fn question(&self) -> Question {
        let aim = match (&self.work_item, &self.wrote) {
            (Some(id), _) => Aim::WorkItem(id.0.clone()),
            (_, Some((name, index))) => Aim::Writer(name.clone(), *index),
            _ if self.nan => Aim::NotFinite,
            _ => Aim::Any,
        };
        Question {
            aim,
            lines: self.line.clone(),
            max_steps: self.max_steps,
            ignored: self.ignore.clone(),
            expected: self.compare.expect.clone(),
            tolerance: self.compare.tolerance(),
        }
    }

    /// Refuses an output that would take the place of an input.
    fn check_output(&self, file: &Path) -> anyhow::Result<()> {
        let data = self.launch.arguments.iter().filter_map(|spec| spec.file());
        let named =
            self.input.iter().chain(&self.launch.sources).chain(self.compare.expect.iter().map(|(_, file)| file));
        let inputs: Vec<_> =
            named.map(PathBuf::as_path).chain(data).filter_map(|file| file.canonicalize().ok()).collect();
        let is_input = file.canonicalize().is_ok_and(|real| inputs.contains(&real));
        ensure!(!is_input, "{} is an input of this trace, so it was left alone; choose another name", file.display());
        Ok(())
    }
}

/// A trace, with what it takes to show it.
pub struct Shown<'a> {
    pub kernel: &'a str,
    /// What tells each side from the other.
    pub labels: Vec<String>,
    pub dimensions: usize,
    pub question: &'a Question,
    pub answer: &'a Answer,
}

impl Shown<'_> {
    pub fn passed(&self) -> bool {
        let Answer { failure, divergence, traces, .. } = self.answer;
        failure.is_none() && divergence.is_none() && traces.iter().all(|trace| trace.findings.is_empty())
    }

    pub fn id(&self, work_item: [u64; 3]) -> String {
        work_item.iter().take(self.dimensions).map(u64::to_string).collect::<Vec<_>>().join(",")
    }
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let sides = args.device.len().max(1) + usize::from(args.against.is_some());
    ensure!(sides <= 2, "trace compares two sides: give two -d, or one -d and --against");
    ensure!(
        sides == 1 || args.compare.expect.is_empty(),
        "two sides are compared with each other, and take no --expect"
    );
    args.html.iter().chain(&args.emit).try_for_each(|file| args.check_output(file))?;
    // Before a program is run for nothing.
    comgr_capture::trace::find_clang()?;
    let input = Input::open(args)?;
    let mut replayer = Replayer::start(&args.capture.patience()?)?;
    let choose =
        |spec: Option<&str>| choose_device(replayer.devices(), spec, |device| args.emit.is_some() || !device.offline);
    let first = args.device.first().map(String::as_str).or(input.recorded_device(replayer.devices()));
    let (device, second) = (choose(first)?, args.device.get(1).map(|spec| choose(Some(spec))).transpose()?);
    let question = args.question();
    if let Some(file) = &args.emit {
        return emit(args, &input, &mut replayer, device, file);
    }

    let Some(mut launched) = input.launch(args, &mut replayer, &device)? else { return Ok(Outcome::Failure) };
    let first = Side { launch: launched.launch.clone(), device: device.clone(), text: launched.text };
    let mut sides = vec![(first.clone(), device.id.clone())];
    sides.extend(second.map(|device| (Side { device: device.clone(), ..first.clone() }, device.id)));
    if let Some(options) = &args.against {
        let mut variation = Variation::default();
        variation.options.clone_from(options);
        let (launch, _) = replayer.vary(&first.launch, &variation, &device)?;
        sides.push((
            Side { launch, device: device.clone(), text: Text::Copies },
            format!("{} with {options}", device.id),
        ));
    }
    let (sides, labels): (Vec<_>, _) = sides.into_iter().unzip();
    let mut answer = replayer.trace(&sides, &question)?;
    answer.notes.splice(..0, std::mem::take(&mut launched.notes));
    launched.keep()?;

    let shown = Shown {
        kernel: first.launch.kernel(),
        labels,
        dimensions: first.launch.global().len(),
        question: &question,
        answer: &answer,
    };
    answer.notes.iter().for_each(|text| note!("note: {}", clean(text)));
    match args.format {
        Format::Json => output::json(&json::of(&shown))?,
        Format::Text => output::print(&text::render(&shown))?,
    }
    if let Some(file) = args.html.as_ref().filter(|_| answer.failure.is_none()) {
        let page = crate::report::trace::page(&shown)?;
        write_whole(file, |out| out.write_all(page.as_bytes()))?;
        note!("Wrote {}. Open it in a browser.", shell_word(&file.to_string_lossy()));
    }
    Ok(Outcome::passed_if(shown.passed()))
}

/// A program of several units gives `NAME.cl`, `NAME.2.cl` and so on.
fn emit(
    args: &Args,
    input: &Input,
    replayer: &mut Replayer,
    device: comgr_capture::Device,
    file: &Path,
) -> anyhow::Result<Outcome> {
    let (plan, _varied) = input.plan(args, replayer, device)?;
    let units = match replayer.instrumented(&plan, &args.question(), args.launch.kernel.as_deref())? {
        Ok(units) => units,
        Err(log) => {
            output::error(log);
            return Ok(Outcome::Failure);
        }
    };
    let extension = file.extension().unwrap_or_default().to_string_lossy();
    let name =
        |index: usize| if index == 0 { file.into() } else { file.with_extension(format!("{}.{extension}", index + 1)) };
    if let Some(taken) = (1..units.len()).map(name).find(|other| other.exists() && !is_ours(other)) {
        bail!("{} exists, and another unit would go there; choose another name with --emit", taken.display());
    }
    for (index, text) in units.iter().enumerate() {
        write_whole(&name(index), |out| out.write_all(text.as_bytes()))?;
        note!("Wrote {}", shell_word(&name(index).to_string_lossy()));
    }
    Ok(Outcome::Success)
}

fn is_ours(file: &Path) -> bool {
    std::fs::read(file).is_ok_and(|text| text.starts_with(b"#define __OCLDBG_"))
}
