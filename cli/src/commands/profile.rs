//! `ocldbg profile`

mod lines;
mod target;
mod timeline;
mod times;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use comgr_capture::trace::Side;
use comgr_capture::{Inputs, RecordSpec, Replayer, RunPlan, write_whole};
use target::Target;
use times::Times;

use crate::args::{CaptureArgs, Format, LaunchArgs, SourceArgs, choose_device};
use crate::destination::{check_output, check_page};
use crate::launch::{self, Flags, Input};
use crate::outcome::Outcome;
use crate::output::{self, BAD, clean, shell_word};
use crate::profiled::Shown;
use crate::traced::launch_id;
use crate::{advice, kept, report};

/// Time a program's kernels, or count what each line of one would cost a GPU
#[derive(clap::Args)]
#[command(after_help = "\
This executes the kernel. A profile by line needs clang, whose parser reads the source.

Examples:
  ocldbg profile -- ./app                                 which kernel takes the time?
  ocldbg profile --launch blur:3 --for mi300x -- ./app    which of its lines will be slow?
  ocldbg profile blur.cl --global 512,512 --local 16,16 --html blur.html")]
#[command(group = clap::ArgGroup::new("by_line").args(["input", "record"]))]
pub struct Args {
    /// A kernel to launch with the flags below, a launch file, or a folder that holds one
    #[arg(value_name = "KERNEL.cl|NAME.launch.json", required_unless_present = "command", conflicts_with = "command")]
    input: Option<PathBuf>,
    /// Run PROGRAM, and profile its Nth launch of KERNEL by line (the first by default)
    #[arg(long = "launch", value_name = "KERNEL[:N]", requires = "command")]
    record: Option<RecordSpec>,
    /// The device that counts
    #[arg(short, long, value_name = "DEVICE")]
    device: Option<String>,
    /// The GPU to model: an AMD target or product, or the lanes of a wave [default: 64]
    #[arg(long = "for", value_name = "TARGET")]
    target: Option<Target>,
    /// Also write the source as a heat map, in a page that needs no network
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Where to write a program's timeline, for Perfetto [default: ocldbg-timeline.json]
    #[arg(long, value_name = "FILE", conflicts_with = "by_line")]
    timeline: Option<PathBuf>,
    /// How to print the profile
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    capture: CaptureArgs,
    /// The program and its arguments
    #[arg(last = true, value_name = "PROGRAM", help_heading = None::<&str>)]
    command: Vec<OsString>,
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let mut inputs = args.launch.inputs();
    inputs.extend(args.input.as_deref().into_iter().chain(Inputs::of_command(&args.command).iter()));
    let (launch, source, capture) = (&args.launch, &args.source, &args.capture);
    let flags = Flags { launch, source, capture, inputs, work_item: None, always_captures: false };
    if args.input.is_some() || args.record.is_some() { by_line(args, &flags) } else { time_program(args, &flags) }
}

fn time_program(args: &Args, flags: &Flags<'_>) -> anyhow::Result<Outcome> {
    let LaunchArgs { kernel, sources, .. } = &args.launch;
    let is_varied = args.launch.describes_launch() || !sources.is_empty() || args.source != SourceArgs::default();
    ensure!(
        !is_varied && kernel.is_none() && args.device.is_none() && args.html.is_none(),
        "a program is timed as it is, and these flags are for a profile by line; name its launch with --launch KERNEL:N"
    );
    let default =
        crate::ranks::rank().map_or("ocldbg-timeline.json".into(), |rank| format!("ocldbg-timeline.{rank}.json"));
    let file = args.timeline.as_deref().unwrap_or(default.as_ref());
    check_output(&flags.inputs, "--timeline", file, timeline::START)?;
    require_folder("--timeline", file)?;
    let mut plan = RunPlan::default();
    (plan.command, plan.lists_launches) = (args.command.clone(), true);
    let (finished, status) = launch::run_program(plan, flags, args.format == Format::Text)?;
    let report = || {
        kept::tell(&finished.capture.context("nothing was timed")?);
        let times = Times::new(&finished.times, finished.results.launches);
        match args.format {
            Format::Text => output::print(&times.text())?,
            Format::Json => output::json(&times)?,
        }
        write_whole(file, |out| timeline::write(&finished.times, out))?;
        note!("Wrote {}. Open it in Perfetto.", shell_word(&file.to_string_lossy()));
        let slowest = times.kernels.first().context("no launch was timed")?;
        let target =
            args.target.as_ref().map(|target| format!(" --for {}", shell_word(&target.name))).unwrap_or_default();
        let program = Vec::from_iter(args.command.iter().map(|word| shell_word(&word.to_string_lossy()))).join(" ");
        let launch = format!("{}:{}", shell_word(&slowest.kernel), slowest.typical_launch);
        note!("Next: ocldbg profile --launch {launch}{target} -- {program}");
        Ok(Outcome::Success)
    };
    match report() {
        outcome if status.success() => outcome,
        outcome => {
            outcome.err().iter().for_each(|error: &anyhow::Error| output::error(advice::describe(error.as_ref())));
            Ok(Outcome::Program(status))
        }
    }
}

/// Before a program is run for nothing.
fn require_folder(flag: &str, file: &Path) -> anyhow::Result<()> {
    let is_in_folder = std::path::absolute(file)?.parent().is_some_and(Path::is_dir) && !file.is_dir();
    ensure!(is_in_folder, "{} is no file in a folder that exists; choose another name with {flag}", file.display());
    Ok(())
}

fn by_line(args: &Args, flags: &Flags<'_>) -> anyhow::Result<Outcome> {
    let mut inputs = flags.inputs.clone();
    inputs.extend(args.source.plan(args.input.as_slice(), Vec::new()).sources());
    let check = |inputs: &Inputs| {
        args.html.iter().try_for_each(|file| check_page(inputs, file).and(require_folder("--html", file)))
    };
    check(&inputs)?;
    comgr_capture::trace::find_clang()?;
    let input = match (&args.record, &args.input) {
        (Some(launch), _) => Input::open(
            &launch::record("profile", (&args.command, launch), flags, args.format == Format::Text)?,
            flags,
        )?,
        (None, path) => {
            let input = Input::open(path.as_deref().expect("it is given one of the two"), flags)?;
            input.refuse_output(flags, "profiling").map(|()| input)?
        }
    };
    inputs.extend(input.file().into_iter().flat_map(|file| file.launch.files()));
    check(&inputs)?;

    let wait_limit = args.capture.wait_limit()?;
    let mut replayer = Replayer::start(&wait_limit)?;
    let recorded = input.file().and_then(|file| file.recorded_device(replayer.devices()));
    let spec = args.device.as_ref().or(recorded.map(|device| &device.id)).map(String::as_str);
    let device = choose_device(replayer.devices(), spec, |device| !device.offline)?;
    ensure!(
        !device.offline,
        "{0} cannot run kernels here; to model it on another device, give --for {0} in place of -d",
        device.id
    );
    let make = || launch::make(&input, flags, replayer.builder(), &device, launch::if_built);
    let made = wait_limit.phase("Making the launch", make)?;
    let Some(launch) = made.launch else { return Ok(Outcome::Failure) };
    made.notes.iter().for_each(|text| note!("note: {}", clean(text)));

    let target = args.target.clone().unwrap_or_default();
    let resources = wait_limit
        .phase("Building the kernel for its target", || target.resources(&launch, replayer.devices(), &wait_limit))?;
    let lanes = resources.as_ref().and_then(|it| it.figures.get("wave_size").copied()).unwrap_or(target.lanes);
    let side = Side { launch, device, text: made.text };
    let mut profiled = match replayer.profile(&side, lanes)? {
        Ok(profiled) => profiled,
        Err(failure) => {
            let why = output::lines(&advice::of_failure(&failure));
            note!("{BAD}{} failed:{BAD:#} {}\nTo find out why, trace it.", clean(side.launch.kernel()), why.trim_end());
            return Ok(Outcome::Failure);
        }
    };
    profiled.notes.iter().for_each(|text| note!("note: {}", clean(text)));
    let id = launch_id(side.launch.kernel(), side.launch.global().len(), &side.device.id);
    profiled.findings.iter_mut().for_each(|finding| finding.launch = Some(id.clone()));
    let shown = Shown { side: &side, target: target.processor(), lanes, resources, profiled: &profiled };
    match args.format {
        Format::Text => output::print(&lines::text(&shown))?,
        Format::Json => output::json(&lines::json(&shown))?,
    }
    if let Some(file) = &args.html {
        let page = report::profile::page(&shown)?;
        write_whole(file, |out| out.write_all(page.as_bytes()))?;
        note!("Wrote {}. Open it in a browser.", shell_word(&file.to_string_lossy()));
    }
    made.capture.filter(|_| args.capture.output.is_some()).map(|new| new.commit(None)).transpose()?;
    Ok(Outcome::passed_if(profiled.findings.is_empty()))
}
