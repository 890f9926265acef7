//! `ocldbg run`

mod against;
mod baseline;
mod find;
mod progress;
mod recorded;
mod report;
mod searched;

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::time::Duration;

use against::AgainstArgs;
use anyhow::{Context, bail};
use baseline::Baseline;
use comgr_capture::{Event, Finished, Inputs, RecordSpec, Replacement, Run, RunPlan, Search, WaitLimit};
use find::FindArgs;
use kernel_trace::finding::Verdict;
use progress::Progress;
use report::Report;
use signal_hook::consts::SIGKILL;

use crate::args::CaptureArgs;
use crate::findings::launches::text::launches;
use crate::outcome::Outcome;
use crate::output::{self, clean};
use crate::settings::{self, Settings};
use crate::summary::Summary;
use crate::{child, output::GOOD};

/// Run a program unchanged, and capture a debug build of every kernel that it builds
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg run -- ./app input.png
  ocldbg run --source-dir kernels --only 'blur_*' -- python3 app.py
  ocldbg run --record blur_x:3 -- ./app        save the third launch of blur_x, for `ocldbg replay`
  ocldbg run --find all -- ./app               find each fault, and save the first launch that has it
  ocldbg run --find all --findings ocldbg.xml -- pytest
  ocldbg run --find differs -d pocl -- ./app   find the launch that gives other results on PoCL
  ocldbg run --replace blur.cl=mended.cl -- ./app")]
pub struct Args {
    #[command(flatten)]
    find: FindArgs,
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
    against: AgainstArgs,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    capture: CaptureArgs,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", help_heading = None::<&str>)]
    command: Vec<OsString>,
}

/// The seconds that a launch may take under `--find hang`, and with the checks.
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
    let (mut find, mut capture) = (args.find.clone(), args.capture.clone());
    let mut plan = args.run.plan(&args.command, &capture);
    if let Some(settings) = find.is_given().then(|| Settings::find(find.config.as_deref())).transpose()?.flatten() {
        find.fill(&mut plan.only, &mut capture, &settings)?;
    }
    (plan.debuggable, plan.release) = (args.debuggable, args.release);
    if args.debuggable && !args.release && !plan.keep_opt {
        plan.prelude = comgr_capture::cpu_marker();
    }
    (plan.lists_launches, plan.replacements) = (args.launches, args.replace.clone());
    (plan.searches, plan.ignored, plan.samples, plan.lockstep) =
        (find.searches(), find.ignored(), find.sample, find.lockstep);
    plan.time_limit = Duration::from_secs(capture.timeout.unwrap_or(HANG));
    if let Some(search) = plan.searches.iter().find(|search| args.debuggable && search.needs_checks()) {
        bail!("--find {} and --debuggable each give the program other kernels, so choose one", search.name);
    }
    let mut wait_limit = capture.wait_limit()?;
    if plan.searches.iter().any(|search| search.limits_time()) {
        // What is long for a launch is short for a build.
        wait_limit.timeout = wait_limit.timeout.max(WaitLimit::default().timeout);
    }
    plan.against = args.against.resolve(&plan.searches, &wait_limit)?;
    let baseline = find.baseline.as_deref().map(Baseline::read).transpose()?.unwrap_or_default();
    plan.inputs.extend(
        find.baseline.iter().chain(&find.config).map(PathBuf::as_path).chain([settings::DEFAULT_FILE.as_ref()]),
    );
    let mut inputs = plan.inputs.clone();
    inputs.extend(Inputs::of_command(&args.command).iter());
    inputs.extend(args.replace.iter().flat_map(Replacement::files));
    let report = Report::of(&find, &inputs)?;

    let (known, progress) = (baseline.clone(), Progress::start());
    let mut run = Run::start(&plan, &capture.dir_of_program()?, &wait_limit, move |event| match event {
        Event::Warning(text) => output::warning(text),
        Event::Found(finding) if !known.may_have(finding) => searched::announce(finding),
        Event::Progress { launches, kernels, findings } => progress.show(launches, kernels, findings),
        _ => {}
    })?;
    let (status, process) = child::run(&mut run.inferior().command())?;
    if status.code().is_some() {
        run.note_exit(process);
    }
    let mut was_killed = false;
    let outcome = run.finish().map_err(Into::into).and_then(|mut finished| {
        let mut searches = finished.results.findings.iter().filter_map(Search::of);
        was_killed = status.signal() == Some(SIGKILL) && searches.any(Search::limits_time);
        baseline.excuse(&mut finished.results.findings);
        let mut results = finished.results.clone();
        let outcome = conclude(&plan, &args.against, finished, status.signal());
        searched::note_why_it_has_not_passed(&mut results, status, outcome.as_ref().err());
        report.iter().try_for_each(|report| report.write(args.command[0].as_ref(), &results)).and(outcome)
    });
    if status.success() || was_killed {
        return outcome;
    }
    if let Err(error) = outcome {
        output::error(crate::advice::describe(&*error));
    }
    Ok(Outcome::Program(status))
}

/// Prints the verdict, and then what the searches have found.
fn conclude(
    plan: &RunPlan,
    against: &AgainstArgs,
    mut finished: Finished,
    signal: Option<i32>,
) -> anyhow::Result<Outcome> {
    let (results, coverage) = (std::mem::take(&mut finished.results), std::mem::take(&mut finished.coverage));
    let (replaced, not_replaced) = (std::mem::take(&mut finished.replaced), std::mem::take(&mut finished.not_replaced));
    let (last, has_recordings) = (finished.last_launch.take(), finished.recorded.iter().any(|it| it.file.is_some()));
    let dir = finished.capture.as_ref().ok().map(|capture| output::shell_word(&capture.dir().to_string_lossy()));
    let verdict = report_on(finished, plan.searches.is_empty() && plan.replacements.is_empty() && !plan.lists_launches);
    if let Some(dir) = dir.as_ref().filter(|_| plan.lists_launches) {
        note!("{GOOD}Listed{GOOD:#} {}. Next: ocldbg launches {dir}", launches(results.launches));
    }
    replaced.iter().for_each(|program| note!("{GOOD}Replaced{GOOD:#} the kernels of {}.", clean(program)));
    if !has_recordings && results.findings.iter().any(|finding| finding.recording.is_some()) {
        recorded::print_notice();
    }
    searched::print(&results, |finding| against.sides(&plan.against, finding));
    if results.verdict() == Verdict::Failed {
        searched::sum_up(&results, &coverage);
        verdict.err().iter().for_each(|error| output::error(crate::advice::describe(error.as_ref())));
        return Ok(Outcome::Failure);
    }
    let searched = match signal {
        Some(signal) => {
            searched::explain_death(signal, plan, last);
            Ok(())
        }
        None if plan.searches.is_empty() || verdict.is_err() => Ok(()),
        None => searched::conclude(plan, &results, &coverage),
    };
    if not_replaced.is_empty() { searched.and(verdict) } else { bail!("{}", not_replaced.join("\n")) }
}

/// Prints the verdict on a run. It goes to stderr, as stdout is the program's.
pub fn report(finished: Finished) -> anyhow::Result<Outcome> {
    report_on(finished, true)
}

/// Unless the run `is_about_builds`, only those that failed are spoken of.
fn report_on(finished: Finished, is_about_builds: bool) -> anyhow::Result<Outcome> {
    finished.warnings.iter().for_each(output::warning);
    let capture = finished.capture.context("nothing was captured")?;
    crate::kept::tell(&capture);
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
        recorded::print_notice();
    }
    recorded::print(&finished.recorded).map(|()| Outcome::Success)
}
