//! `ocldbg export`

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail, ensure};
use comgr_capture::export::{Ending, Reduced, Reference, Report, Size};
use comgr_capture::{Against, Build, Capture, Device, Replayer, Status, WaitLimit};

use crate::args::{CompareArgs, LaunchArgs, ROUNDING, SourceArgs, choose_device};
use crate::findings::launches::text::{self, Style};
use crate::interrupt;
use crate::launch::LaunchFile;
use crate::outcome::Outcome;
use crate::output::{self, GOOD, clean, count, shell_word};

/// Write a bug report that needs no ocldbg: the kernel, its data, and a host in C that shows the fault
#[derive(clap::Args)]
#[command(mut_arg("ulps", |arg| arg.help(ROUNDING)), after_help = "\
This executes the kernel. The fault is a crash, or else that the outputs differ from those of a second run or of --expect.
By default the second run is not optimised.

Examples:
  ocldbg export ocldbg-out/twice-1.launch.json -o report --reduce     wrong only when it is optimised
  ocldbg export blur-3.launch.json -d gfx1100 -d pocl -o report       wrong on the first device
  ocldbg export ocldbg-out --program basic -o report --reduce         its build crashed the compiler")]
pub struct Args {
    /// A launch file, a folder that holds one, or a capture in which a build crashed the compiler
    #[arg(value_name = "NAME.launch.json|CAPTURE")]
    input: PathBuf,
    /// The folder to make
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// First shrink the launch, and with C-Vise the source, for as long as the same fault shows
    #[arg(long)]
    reduce: bool,
    /// The device that has the fault [default: that of the recording]; a second gives the right values
    #[arg(short, long, value_name = "DEVICE")]
    device: Vec<String>,
    /// Take the right values from a run with these options added [default: -cl-opt-disable]
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    against: Option<String>,
    /// The program of the capture whose build crashed, if several did
    #[arg(long, value_name = "NAME")]
    program: Option<String>,
    /// Give up on a build, and end a reduction, after this long [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    timeout: Option<u64>,
    #[command(flatten)]
    compare: CompareArgs,
}

/// The least time between two lines of progress.
const PAUSE: Duration = Duration::from_secs(3);

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let references = args.device.len().saturating_sub(1) + usize::from(args.against.is_some());
    ensure!(
        references + usize::from(!args.compare.expect.is_empty()) <= 1,
        "the right values come from one place: give a second -d, or --against, or --expect"
    );
    Report::check_folder(&args.output)
        .map_err(|error| anyhow!("{}; choose another folder with -o", crate::advice::describe(&error)))?;
    let wait_limit = interrupt::wait_limit(args.timeout.map_or(WaitLimit::default().timeout, Duration::from_secs))?;
    let capture = args.input.is_dir().then(|| Capture::open(&args.input).ok()).flatten();
    let crashed =
        capture.as_ref().filter(|_| references == 0 && args.compare.expect.is_empty()).map(|it| crashed(args, it));
    let mut report = match (&capture, crashed.transpose()?.flatten()) {
        (Some(capture), Some(build)) => {
            let device = Device::select(Replayer::start(&wait_limit)?.devices(), &build.device.id)?.clone();
            wait_limit.phase("Building the program", || Report::of_build(capture, build, &device, &wait_limit))?
        }
        _ => of_launch(args, &wait_limit)?,
    };
    note!("The fault shows: {}.", clean(&report.summary()));
    if !report.findings().is_empty() {
        output::warning("the kernel has faults of its own, which may be the cause");
        report.findings().iter().for_each(|finding| note!("{}", text::finding(finding, &Style::default())));
    }

    let (hindrance, mut ending) = (report.hindrance().filter(|_| args.reduce), None);
    if args.reduce && hindrance.is_none() {
        let (start, last) = (Instant::now(), Mutex::new(Instant::now()));
        let show = |size| {
            let mut last = last.lock().expect("no holder panics");
            if last.elapsed() >= PAUSE {
                *last = Instant::now();
                note!("  after {} s: {}", start.elapsed().as_secs(), described(size));
            }
        };
        note!("Reducing it for up to {} s. Ctrl-C keeps the best so far.", wait_limit.timeout.as_secs());
        let (smaller, Reduced { sizes: [before, after], ending: why, .. }) = report.reduce(&wait_limit, &show)?;
        note!("Reduced {} to {}. That is {}.", described(before), described(after), count(after.lines, "line"));
        (report, ending) = (smaller, Some(why));
    }
    report.write(&args.output)?;
    let dir = shell_word(&args.output.to_string_lossy());
    note!("{GOOD}Wrote{GOOD:#} {dir}. It holds your kernel's source and data, so mind whom you send it to.");
    note!("Next: cd {dir} && cc *.c -lOpenCL -lm && ./a.out");
    // Its temp folders go before a signal ends us.
    drop(report);
    interrupt::resume();
    match (hindrance, ending) {
        (Some(why), _) => bail!("it is not reduced, as {}", clean(&why)),
        (_, Some(Ending::ReducerFailed(words))) => bail!("C-Vise gave up on the source: {}", clean(&words)),
        (_, Some(Ending::NoReducer)) => {
            output::warning("to shrink the source too, install C-Vise, which is the package cvise")
        }
        (_, Some(Ending::Stopped)) => note!("The time was up. With a longer --timeout it may get smaller."),
        _ => {}
    }
    Ok(Outcome::Success)
}

fn described(Size { characters, work_items, bytes, .. }: Size) -> String {
    let source = format!("{} of source", count(characters, "character"));
    match work_items {
        0 => source,
        _ => format!("{source}, {} and {} of data", count(work_items, "work-item"), count(bytes, "byte")),
    }
}

/// The one build of a capture that the flags choose, if any has crashed its compiler.
fn crashed<'a>(args: &Args, capture: &'a Capture) -> anyhow::Result<Option<&'a Build>> {
    let mut builds =
        capture.select(args.program.as_deref(), args.device.first().map(String::as_str)).or_else(|error| {
            // The device may be meant for a launch in the folder.
            if args.program.is_some() { Err(error) } else { Ok(Vec::new()) }
        })?;
    // One that is named may have crashed only with our options.
    builds.retain(|build| build.status == Status::Crashed || args.program.is_some());
    match builds[..] {
        [] => Ok(None),
        [build] => Ok(Some(build)),
        _ => {
            let choice =
                |it: &&Build| format!("\n  --program {} -d {}", shell_word(&it.program), shell_word(&it.device.id));
            bail!(
                "{} holds several such builds; choose one:{}",
                args.input.display(),
                builds.iter().map(choice).collect::<String>()
            )
        }
    }
}

fn of_launch(args: &Args, wait_limit: &WaitLimit) -> anyhow::Result<Report> {
    ensure!(args.program.is_none(), "--program is for a capture in which a build crashed the compiler");
    let file = LaunchFile::open(&args.input, &LaunchArgs::default(), &SourceArgs::default())?;
    let mut replayer = Replayer::start(wait_limit)?;
    let choose =
        |spec: Option<&String>| choose_device(replayer.devices(), spec.map(String::as_str), |device| !device.offline);
    let device = choose(args.device.first().or(file.recorded_device(replayer.devices()).map(|device| &device.id)))?;
    let mut against = Against::default();
    against.device = args.device.get(1).map(|spec| choose(Some(spec))).transpose()?;
    (against.options, against.tolerance) = (args.against.clone(), args.compare.within.given());
    let (launch, notes) = file.varied(replayer.builder(), &device)?;
    notes.iter().for_each(|text| note!("note: {}", clean(text)));
    drop(replayer);

    let files = Reference::Files(args.compare.expect.clone(), against.tolerance);
    let references = match () {
        () if !args.compare.expect.is_empty() => vec![files],
        () if against.device.is_some() || against.options.is_some() => vec![Reference::Run(against)],
        () => vec![Reference::Run(against), files],
    };
    Ok(wait_limit.phase("Running the launch", || Report::of_launch(&launch, &device, &references, wait_limit))?)
}
