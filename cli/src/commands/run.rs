//! `ocldbg run`

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::bail;
use comgr_capture::{Event, Finished, RecordSpec, Run, RunPlan};

use crate::args::CaptureArgs;
use crate::outcome::Outcome;
use crate::output::{self, clean, shell_word};
use crate::summary::Summary;
use crate::{child, output::GOOD};

/// Run a program unchanged, and capture a debug build of every kernel that it builds
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg run -- ./app input.png
  ocldbg run --source-dir kernels --only 'blur_*' -- python3 app.py
  ocldbg run --record blur_x:3 -- ./app        save the third launch of blur_x, for `ocldbg replay`")]
pub struct Args {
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

/// What to capture of a program.
#[derive(clap::Args, Debug, Default, PartialEq)]
#[command(next_help_heading = "Programs")]
pub struct RunArgs {
    /// Look for the kernels' source files under DIR; may be repeated [default: the working directory]
    #[arg(long = "source-dir", value_name = "DIR")]
    pub source_dirs: Vec<PathBuf>,
    /// Capture only the programs with this kernel, in whose name * stands for anything; may be repeated
    #[arg(long, value_name = "KERNEL", value_delimiter = ',')]
    pub only: Vec<String>,
    /// Save the Nth launch of KERNEL (the first by default) with its data; may be repeated
    #[arg(long, value_name = "KERNEL[:N]")]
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
    let run = Run::start(&plan, &args.capture.dir_of_program()?, &args.capture.patience()?, |event| {
        if let Event::Warning(text) = event {
            output::warning(text);
        }
    })?;
    let status = child::run(&mut run.inferior().command())?;
    let outcome = run.finish().map_err(Into::into).and_then(report);
    if status.success() {
        return outcome;
    }
    if let Err(error) = outcome {
        output::error(format_args!("{error:#}"));
    }
    Ok(Outcome::Program(status))
}

/// Prints the verdict on a run. It goes to stderr, as stdout is the program's.
pub fn report(finished: Finished) -> anyhow::Result<Outcome> {
    finished.warnings.iter().for_each(output::warning);
    let capture = match finished.capture {
        Ok(capture) => capture,
        Err(reason) => bail!("nothing was captured: {reason}"),
    };
    let summary = Summary::of(&capture)?;
    summary.print_failures();
    summary.print_step_downs();
    note!("{}", summary.text().trim_end());
    if finished.recorded.is_empty() {
        return Ok(Outcome::passed_if(summary.passed));
    }

    let mut missing = Vec::new();
    for recorded in finished.recorded {
        let Some(file) = recorded.file else {
            missing.push(format!("{} is not recorded: {}", recorded.kernel, recorded.problems.join("; ")));
            continue;
        };
        recorded.problems.iter().for_each(output::warning);
        let file = shell_word(&file.to_string_lossy());
        note!("{GOOD}Recorded{GOOD:#} {}. Next: ocldbg replay {file}", clean(&recorded.kernel));
    }
    if missing.is_empty() { Ok(Outcome::Success) } else { bail!("{}", missing.join("\n")) }
}
