//! `ocldbg run`

mod results;

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::bail;
use comgr_capture::{Event, Finished, Patience, RecordSpec, Replacement, Run, RunPlan, Search};
use signal_hook::consts::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV};

use crate::args::CaptureArgs;
use crate::outcome::Outcome;
use crate::output::{self, clean};
use crate::summary::Summary;
use crate::{child, output::GOOD};

/// Run a program unchanged, and capture a debug build of every kernel that it builds
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg run -- ./app input.png
  ocldbg run --source-dir kernels --only 'blur_*' -- python3 app.py
  ocldbg run --record blur_x:3 -- ./app        save the third launch of blur_x, for `ocldbg replay`
  ocldbg run --find nan -- ./app               find the first launch that writes a NaN, and save it
  ocldbg run --replace blur.cl=mended.cl -- ./app")]
pub struct Args {
    /// Look for the first launch or call that goes wrong in this way, and record it; may be repeated
    #[arg(
        long,
        value_enum,
        value_name = "WHAT",
        value_delimiter = ',',
        conflicts_with = "variables_only",
        help_heading = "Programs"
    )]
    find: Vec<Find>,
    /// List every launch in the capture, for `ocldbg launches`
    #[arg(long, conflicts_with = "variables_only", help_heading = "Programs")]
    launches: bool,
    /// Run the text of the file NEW in place of OLD, a file or a program of the earlier capture; may be repeated
    #[arg(long, value_name = "OLD=NEW", conflicts_with = "variables_only", help_heading = "Programs")]
    replace: Vec<Replacement>,
    /// Give the program the debug builds in place of its own kernels, for a debugger that attaches later
    #[arg(long, help_heading = "Programs")]
    debuggable: bool,
    /// Capture the code that ships: add line tables alone, and compare the instructions with a plain build's
    #[arg(long, conflicts_with_all = ["keep_opt", "variables_only"], help_heading = "Building")]
    release: bool,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    capture: CaptureArgs,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", help_heading = None::<&str>)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Find {
    /// A launch that writes a NaN or an infinity
    Nan,
    /// A launch that goes outside a buffer or an array; the access is not made
    Bounds,
    /// An OpenCL call that fails
    Error,
    /// The launch that is running when the program dies
    Crash,
    /// A launch that outlasts --timeout, by default 60 s; the program is then killed
    Hang,
}

/// The seconds that a launch may take under `--find hang`.
const HANG: u64 = 60;

/// What to capture of a program.
#[derive(clap::Args, Debug, Default, PartialEq)]
#[command(next_help_heading = "Programs")]
pub struct RunArgs {
    /// Look for the kernels' source files under DIR; may be repeated [default: the working directory]
    #[arg(long = "source-dir", value_name = "DIR")]
    pub source_dirs: Vec<PathBuf>,
    /// Capture and search only this kernel and its program, in whose name * stands for anything; may be repeated
    #[arg(long, value_name = "KERNEL", value_delimiter = ',')]
    pub only: Vec<String>,
    /// Save the Nth launch of KERNEL (the first by default), or the Nth to the Mth, with its data; may be repeated
    #[arg(long, value_name = "KERNEL[:N[-M]]")]
    pub record: Vec<RecordSpec>,
    /// Load nothing into the program, and change its own builds through AMD's and PoCL's variables
    #[arg(long, conflicts_with_all = ["source_dirs", "only", "record"])]
    pub variables_only: bool,
}

impl RunArgs {
    pub fn plan(&self, command: &[OsString], capture: &CaptureArgs) -> RunPlan {
        let mut plan = RunPlan::default();
        (plan.command, plan.keep_opt) = (command.to_vec(), capture.keep_opt);
        (plan.source_dirs, plan.only, plan.record) = (self.source_dirs.clone(), self.only.clone(), self.record.clone());
        plan.variables_only = self.variables_only;
        plan
    }
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let mut plan = args.run.plan(&args.command, &args.capture);
    (plan.debuggable, plan.release) = (args.debuggable, args.release);
    if args.debuggable && !args.release && !plan.keep_opt {
        plan.prelude = comgr_capture::cpu_marker();
    }
    (plan.lists_launches, plan.replacements) = (args.launches, args.replace.clone());
    let search = |find: &Find| match find {
        Find::Nan => Search::NotFinite,
        Find::Bounds => Search::Bounds,
        Find::Error => Search::Error,
        Find::Crash => Search::Crash,
        Find::Hang => Search::Hang(Duration::from_secs(args.capture.timeout.unwrap_or(HANG))),
    };
    plan.searches = args.find.iter().map(search).collect();
    if args.debuggable && args.find.contains(&Find::Bounds) {
        bail!("--find bounds and --debuggable each give the program other kernels, so choose one");
    }
    let mut patience = args.capture.patience()?;
    if args.find.contains(&Find::Hang) {
        // What is long for a launch is short for a build.
        patience.timeout = patience.timeout.max(Patience::default().timeout);
    }
    let run = Run::start(&plan, &args.capture.dir_of_program()?, &patience, |event| match event {
        Event::Warning(text) => output::warning(text),
        // The others come when the program has ended, or is about to.
        Event::Found(finding) if !matches!(finding.search, Search::Crash | Search::Hang(_)) => {
            note!("{}", results::headline(finding));
            if finding.search == Search::Bounds {
                note!("  No such access is made, so the program's results may differ from here on.");
            }
        }
        _ => {}
    })?;
    let status = child::run(&mut run.inferior().command())?;
    let mut was_killed = false;
    let outcome = run.finish().map_err(Into::into).and_then(|finished| {
        let is_hang = |finding: &comgr_capture::Finding| matches!(finding.search, Search::Hang(_));
        was_killed = status.signal() == Some(SIGKILL) && finished.findings.iter().any(is_hang);
        conclude(args, finished, status.signal())
    });
    if status.success() || was_killed {
        return outcome;
    }
    if let Err(error) = outcome {
        output::error(format_args!("{error:#}"));
    }
    Ok(Outcome::Program(status))
}

/// Prints the verdict, and then what the searches have found.
fn conclude(args: &Args, mut finished: Finished, signal: Option<i32>) -> anyhow::Result<Outcome> {
    let (mut findings, launches, last) =
        (std::mem::take(&mut finished.findings), finished.launches, finished.last_launch.take());
    let (replaced, not_replaced) = (std::mem::take(&mut finished.replaced), std::mem::take(&mut finished.not_replaced));
    let (is_partial, has_recordings) =
        (!finished.unsearched.is_empty(), finished.recorded.iter().any(|it| it.file.is_some()));
    let dir = finished.capture.as_ref().ok().map(|capture| output::shell_word(&capture.dir().to_string_lossy()));
    let verdict = report_on(finished, args.find.is_empty() && args.replace.is_empty() && !args.launches);
    let launches = format!("{launches} launch{}", if launches == 1 { "" } else { "es" });
    if let Some(dir) = dir.as_ref().filter(|_| args.launches) {
        note!("{GOOD}Listed{GOOD:#} {launches}. Next: ocldbg launches {dir}");
    }
    replaced.iter().for_each(|program| note!("{GOOD}Replaced{GOOD:#} the kernels of {}.", clean(program)));
    findings.iter_mut().filter(|_| dir.is_none()).for_each(|finding| finding.file = None);
    if !has_recordings && findings.iter().any(|finding| finding.file.is_some()) {
        results::print_notice();
    }
    findings.iter().for_each(results::print_finding);
    if !findings.is_empty() {
        verdict.err().iter().for_each(|error| output::error(format_args!("{error:#}")));
        return Ok(Outcome::Failure);
    }
    if signal.is_some() && args.find.contains(&Find::Crash) {
        let last = last.map(|launch| format!(" The last to end was {}.", clean(&launch))).unwrap_or_default();
        let is_fault = signal.is_some_and(|signal| [SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE].contains(&signal));
        let is_suspect = is_fault && !last.is_empty();
        let advice = if is_suspect { " A launch may have damaged its memory: try --find bounds." } else { "" };
        note!("No launch was running when the program died.{last}{advice}");
    } else if !args.find.is_empty() && verdict.is_ok() {
        note!(
            "Found nothing in {launches}{}.",
            if is_partial { ", but not all of them could be searched" } else { "" }
        );
    }
    if not_replaced.is_empty() { verdict } else { bail!("{}", not_replaced.join("\n")) }
}

/// Prints the verdict on a run. It goes to stderr, as stdout is the program's.
pub fn report(finished: Finished) -> anyhow::Result<Outcome> {
    report_on(finished, true)
}

/// Unless the run `is_about_builds`, only those that failed are spoken of.
fn report_on(finished: Finished, is_about_builds: bool) -> anyhow::Result<Outcome> {
    finished.warnings.iter().for_each(output::warning);
    let capture = match finished.capture {
        Ok(capture) => capture,
        Err(reason) => bail!("nothing was captured: {reason}"),
    };
    let summary = Summary::of(&capture)?;
    summary.print_failures();
    if is_about_builds {
        summary.print_step_downs();
        note!("{}", summary.text().trim_end());
    }
    if finished.recorded.is_empty() {
        return Ok(Outcome::passed_if(summary.passed || !is_about_builds));
    }

    if finished.recorded.iter().any(|recorded| recorded.file.is_some()) {
        results::print_notice();
    }
    results::print_recorded(&finished.recorded).map(|()| Outcome::Success)
}
