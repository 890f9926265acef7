//! Holds a run with probes to the kernel without them.
//!
//! A difference is a finding only once each harmless cause has been ruled out, the cheapest first.

use std::time::Duration;

use kernel_trace::codes;
use kernel_trace::finding::{Facts, Finding};

use super::outputs::{self, Run, Worst};
use super::probed::ProbedProgram;
use super::request::TraceRequest;
use crate::build::probes::without_fusing;
use crate::error::Result;
use crate::job::{Job, Signatures};
use crate::launch::failure::LaunchFailure;
use crate::replay::output::Output;
use crate::replay::{Replay, Replayer};

/// How often the kernel runs again without probes, to see whether it differs from itself.
const REPEATS: usize = 2;

/// How the run without probes differs.
#[derive(Debug, serde::Serialize)]
#[serde(untagged)]
enum Change {
    Ending { failure: LaunchFailure },
    Output { element: String, with_probes: String, without_probes: String },
}

impl Facts for Change {
    fn message(&self) -> String {
        let change = match self {
            Self::Ending { failure } => format!("the kernel ends with probes, and without them {failure}"),
            Self::Output { element, with_probes, without_probes } => {
                format!("{element} is {with_probes} with probes and {without_probes} without")
            }
        };
        format!("{change}; that points at a race, undefined behaviour or a miscompile")
    }
}

/// The names of the outputs that differ from those of `reference`, which becomes theirs.
fn differing(outputs: &mut [Output], reference: &Replay, request: &TraceRequest) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for output in outputs {
        output.expect_same_as(&reference.outputs);
        let comparison = output.compare_within(request.tolerance)?;
        names.extend(comparison.filter(|it| it.differing > 0).map(|_| output.name().to_owned()));
    }
    Ok(names)
}

impl ProbedProgram {
    /// Runs the kernel without probes if that is safe, and adds a finding if its outputs differ. Gives its time.
    pub fn check_against_plain(
        &self,
        replayer: &mut Replayer,
        run: &mut Run,
        request: &TraceRequest,
        notes: &mut Vec<String>,
    ) -> Result<Option<Duration>> {
        let device = &self.side.device.id;
        if request.ignored.contains(&&codes::RESULT_CHANGED) {
            return Ok(None);
        } else if let Some(code) = run.trace.findings.iter().map(|finding| finding.code).find(|code| code.is_unsafe) {
            notes.push(format!("the kernel did not also run without probes on {device}, as {code} makes that unsafe"));
            return Ok(None);
        }
        let plain = self.run_plain(replayer, false)?;
        if let Some(failure) = plain.failure {
            run.trace.findings.push(Finding::new(&codes::RESULT_CHANGED, Change::Ending { failure }));
            return Ok(None);
        }
        let mut names = differing(&mut run.replay.outputs, &plain, request)?;
        let mut excuse = |names: &mut Vec<String>, is_excused: &dyn Fn(&String) -> bool, why: &str| {
            let excused: Vec<_> = names.extract_if(.., |name| is_excused(name)).collect();
            let note =
                || format!("the kernel gives other values in {} without probes on {device}: {why}", excused.join(", "));
            notes.extend((!excused.is_empty()).then(note));
        };
        if let Some((file, line)) = self.table.free_order() {
            excuse(
                &mut names,
                &|_| true,
                &format!("work-items may come to the atomic function at {file}:{line} in any order"),
            );
        }
        for _ in 0..REPEATS {
            if !names.is_empty() {
                let varying = differing(&mut self.run_plain(replayer, false)?.outputs, &plain, request)?;
                let why = "they also differ from run to run, which points at a race or at a value that was never set";
                excuse(&mut names, &|name| varying.contains(name), why);
            }
        }
        if !names.is_empty()
            && let Some(varying) = self.differing_unfused(replayer, request)?
        {
            let why = "the compiler fuses or reorders other operations on floats, as it may";
            excuse(&mut names, &|name| !varying.contains(name), why);
        }
        let unexplained = run.replay.outputs.iter().filter(|output| names.iter().any(|name| name == output.name()));
        if let Some(Worst { name, values: [without_probes, with_probes], .. }) =
            outputs::furthest(unexplained, request)?
        {
            let change = Change::Output { element: name, with_probes, without_probes };
            run.trace.findings.push(Finding::new(&codes::RESULT_CHANGED, change));
        }
        Ok(plain.time)
    }

    fn run_plain(&self, replayer: &mut Replayer, is_unfused: bool) -> Result<Replay> {
        let (launch, limit) = (&self.side.launch, replayer.builder.worker.wait_limit.clone());
        let job = Job { signatures: Signatures::Declared, ..self.plain.clone() };
        let job = if is_unfused { without_fusing(&job)? } else { job };
        let entry = self.entry.as_ref().and_then(|entry| entry.beside(&job));
        let run = || replayer.run_alone(launch, |replayer| replayer.build_job(launch, job, entry.as_ref()));
        limit.phase("Building and running the kernel without probes", run)
    }

    /// The outputs that still differ when neither build may fuse or reorder, if both then run.
    fn differing_unfused(&self, replayer: &mut Replayer, request: &TraceRequest) -> Result<Option<Vec<String>>> {
        let (launch, limit) = (&self.side.launch, replayer.builder.worker.wait_limit.clone());
        let job = without_fusing(&self.probed)?;
        let entry = self.entry.as_ref().and_then(|entry| entry.beside(&job));
        let build = || replayer.build_job(launch, job, entry.as_ref());
        let Ok(mut executable) = limit.phase("Building the kernel without fused operations", build)? else {
            return Ok(None);
        };
        executable.hide_probe_parameter(launch.kernel());
        let Ok(mut run) = self.launch(&executable, replayer, &self.orders(None, None, request)?)? else {
            return Ok(None);
        };
        let plain = self.run_plain(replayer, true)?;
        plain.failure.is_none().then(|| differing(&mut run.replay.outputs, &plain, request)).transpose()
    }
}
