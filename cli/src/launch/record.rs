//! Runs a program for the sake of its launches.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::{Context, bail, ensure};
use comgr_capture::{Event, Finished, RecordSpec, Run, RunPlan};

use super::flags::Flags;
use crate::output::{self, shell_word};
use crate::{child, kept};

/// Runs the program of a plan. Unless it `has_stdout`, what it prints goes to stderr.
pub fn run_program(mut plan: RunPlan, flags: &Flags<'_>, has_stdout: bool) -> anyhow::Result<(Finished, ExitStatus)> {
    (plan.inputs, plan.keep_opt) = (flags.inputs.clone(), flags.capture.keep_opt);
    let run = Run::start(&plan, &flags.capture.dir_of_program()?, &flags.capture.wait_limit()?, |event| {
        if let Event::Warning(text) = event {
            output::warning(text);
        }
    })?;
    let mut command = run.inferior().command();
    if !has_stdout {
        command.stdout(std::io::stderr());
    }
    let (status, _) = child::run(&mut command)?;
    let finished = run.finish()?;
    finished.warnings.iter().for_each(output::warning);
    Ok((finished, status))
}

/// Runs the program, and gives the file of its launch. The recording stays, for the next question to our `command`.
pub fn record(
    command: &str,
    (program, launch): (&[OsString], &RecordSpec),
    flags: &Flags<'_>,
    has_stdout: bool,
) -> anyhow::Result<PathBuf> {
    let mut plan = RunPlan::default();
    (plan.command, plan.record) = (program.into(), vec![launch.clone()]);
    let (finished, status) = run_program(plan, flags, has_stdout)?;
    if !status.success() {
        output::warning(format_args!("the program ended with {status}"));
    }
    kept::tell(&finished.capture.context("nothing was captured")?);
    ensure!(finished.recorded.len() == 1, "--launch names one launch, such as blur:3");
    let recorded = &finished.recorded[0];
    let Some(file) = &recorded.file else {
        bail!("{} is not recorded: {}", recorded.kernel, recorded.problems.join("; "))
    };
    recorded.problems.iter().for_each(output::warning);
    note!("The launch is recorded, so the next question needs no run: ocldbg {command} {}", word(file));
    Ok(file.clone())
}

fn word(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}
