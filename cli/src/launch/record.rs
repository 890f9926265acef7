//! Runs a program for the sake of one of its launches.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use comgr_capture::{Event, RecordSpec, Run, RunPlan};

use crate::findings::Format;
use crate::launch::Flags;
use crate::output::{self, shell_word};
use crate::{child, kept};

/// Runs the program, and gives the file of its launch. The recording stays, for the next question.
pub(super) fn record(
    command: &[OsString],
    launch: &RecordSpec,
    flags: &Flags<'_>,
    format: Format,
) -> anyhow::Result<PathBuf> {
    let mut plan = RunPlan::default();
    (plan.command, plan.record, plan.keep_opt) = (command.into(), vec![launch.clone()], flags.capture.keep_opt);
    plan.inputs = flags.inputs.clone();
    let run = Run::start(&plan, &flags.capture.dir_of_program()?, &flags.capture.wait_limit()?, |event| {
        if let Event::Warning(text) = event {
            output::warning(text);
        }
    })?;
    let mut command = run.inferior().command();
    if format != Format::Text {
        command.stdout(std::io::stderr());
    }
    let (status, _) = child::run(&mut command)?;
    let finished = run.finish()?;
    finished.warnings.iter().for_each(output::warning);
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
    note!("The launch is recorded, so the next question needs no run: ocldbg trace {}", word(file));
    Ok(file.clone())
}

fn word(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}
