//! Runs a launch with probes, as often as it takes to answer a question about it.
//!
//! This module serves the `ocldbg` command, and its API may change in any release.

mod checker;
mod orders;
mod outputs;
mod plain;
mod probed;
mod profile;
mod report;
mod request;
mod sources;
mod verdicts;

use std::collections::BTreeSet;

pub(crate) use checker::{CheckRequest, Checked, Checker};
use kernel_trace::finding::Code;
pub use kernel_trace::probe::History;
pub use kernel_trace::{BufferUse, Elements, Event, Kind, MAX_EVENT_BYTES, Row, Value, Writer, fold};
use kernel_trace::{Inlining, Options, checks, codes, diverge};
use outputs::{Element, Run};
use probed::ProbedProgram;
pub use profile::Profiled;
pub use report::{Divergence, TraceReport, Traced};
pub use request::{Side, TraceRequest, WorkItemChoice};
pub use sources::Sources;

pub use crate::build::clang::find_clang;
use crate::error::Result;
use crate::error::problem::Problem;
use crate::launch::failure::LaunchFailure;
use crate::launch::file::Launch;
use crate::replay::Replayer;

impl TraceRequest {
    fn options(&self, sides: usize) -> Options {
        let mut codes = checks::by_default(&self.ignored);
        codes.extend((self.choice == WorkItemChoice::NotFinite).then_some(&codes::NOT_FINITE));
        codes.extend(self.max_steps.map(|_| &codes::STEP_LIMIT));
        // A difference may come from the very optimisations that calls would prevent.
        let compares = sides > 1 || !self.expected.is_empty();
        Options {
            codes,
            inlining: if compares { Inlining::Always } else { Inlining::WhereItPays },
            sums_up_buffers: true,
            records_events: true,
            lines: self.lines.clone(),
            finds_writers: matches!(self.choice, WorkItemChoice::Writer(..)) || compares,
            ..Options::default()
        }
    }
}

/// The id of the work-item that was asked for, or of the first.
fn starting_item(launch: &Launch, choice: &WorkItemChoice) -> Result<[u64; 3]> {
    let first = |axis: usize| launch.offset().and_then(|offset| offset.get(axis).copied()).unwrap_or(0);
    let WorkItemChoice::WorkItem(id) = choice else { return Ok([0, 1, 2].map(|axis| first(axis) as u64)) };
    let whole = [0, 1, 2].map(|axis| id.get(axis).copied().unwrap_or(first(axis)));
    let range = |axis: usize| first(axis)..first(axis).saturating_add(*launch.global().get(axis).unwrap_or(&1));
    if (0..3).all(|axis| range(axis).contains(&whole[axis])) {
        return Ok(whole.map(|coordinate| coordinate as u64));
    }
    let list = |ids: Vec<usize>| ids.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
    let end =
        |pick: fn(std::ops::Range<usize>) -> usize| list((0..launch.global().len()).map(range).map(pick).collect());
    let (id, from, to) = (list(id.clone()), end(|range| range.start), end(|range| range.end - 1));
    Err(Problem::InvalidLaunch(format!("there is no work-item {id}: the launch has those from {from} to {to}")).into())
}

impl Replayer {
    /// Answers a question about one side, or about two that are to be compared.
    pub fn trace(&mut self, sides: &[Side], request: &TraceRequest) -> Result<TraceReport> {
        let mut report = TraceReport::default();
        report.failure = self.fill_in(sides, request, &mut report)?.err();
        Ok(report)
    }

    /// The inner error is why there is no trace.
    fn fill_in(
        &mut self,
        sides: &[Side],
        request: &TraceRequest,
        report: &mut TraceReport,
    ) -> Result<Result<(), LaunchFailure>> {
        /// Gives up with the failure of a build or a run.
        macro_rules! or_failure {
            ($result:expr) => {
                match $result? {
                    Ok(value) => value,
                    Err(failure) => return Ok(Err(failure)),
                }
            };
        }
        let first_item = starting_item(&sides[0].launch, &request.choice)?;
        let mut element = match &request.choice {
            WorkItemChoice::Writer(name, index) => Some(Element { name: name.clone(), index: *index }),
            _ => None,
        };
        let (mut programs, mut runs) = (Vec::new(), Vec::new());
        for side in sides {
            let mut options = request.options(sides.len());
            let (program, run) = loop {
                let mut program = or_failure!(ProbedProgram::new(self, side, options.clone(), &mut report.notes));
                let run = or_failure!(program.examine(self, Some(first_item), element.as_ref(), request));
                program.conclusions.not_checked.retain(|entry| !report.not_checked.contains(entry));
                report.not_checked.append(&mut program.conclusions.not_checked);
                match program.conclusions.withdrawn {
                    Some(code) => options.codes.retain(|wanted| *wanted != code),
                    None => break (program, run),
                }
            };
            programs.push(program);
            runs.push(run);
        }
        // The first run is the one with all checks at work.
        let times: Vec<_> = runs.iter().map(|run| run.replay.time).collect();

        let worst = outputs::worst(&mut runs, request)?;
        if let Some(worst) = worst.as_ref().filter(|_| element.is_none()) {
            element = Some(worst.element.clone());
            runs[0] = or_failure!(programs[0].run(self, first_item, element.as_ref(), request));
        }
        (report.writers, report.more_writers) = (runs[0].trace.writers.clone(), runs[0].trace.more_writers);
        report.element = element.as_ref().map(Element::to_string);
        report.work_item = choose(request, &runs, &report.writers).unwrap_or(first_item);
        for (program, run) in programs.iter().zip(&mut runs) {
            if report.work_item != first_item || !program.conclusions.questions.is_empty() {
                *run = or_failure!(program.run(self, report.work_item, None, request));
            }
        }
        // The runs without probes come last, as each needs a fresh worker.
        let mut gaps = BTreeSet::new();
        for ((program, run), time) in programs.iter_mut().zip(&mut runs).zip(times) {
            let plain_time = program.check_against_plain(self, run, request, &mut report.notes)?;
            gaps.extend(program.table.gaps().chain(&run.trace.gaps).cloned());
            let is_wanted = |code: Option<&Code>| code.is_none_or(|code| !request.ignored.contains(&code));
            let trace = std::mem::take(&mut run.trace);
            report.traces.push(Traced {
                events: trace.events.into_iter().filter(|event| is_wanted(event.code)).collect(),
                truncated: trace.truncated,
                variables: trace.variables,
                increments: trace.increments,
                buffers: trace.buffers,
                findings: trace.findings.into_iter().filter(|finding| is_wanted(Some(finding.code))).collect(),
                histories: std::mem::take(&mut program.conclusions.histories),
                sources: std::mem::take(&mut program.sources),
                printed: std::mem::take(&mut run.replay.printed),
                times: [time, plain_time],
            });
        }
        report.not_checked.extend(gaps.into_iter().map(Into::into));

        let is_close = |a, b, size| request.tolerance.lets_floats(a, b, size);
        let in_traces = match &report.traces[..] {
            [first, second] => diverge([&first.events, &second.events], &is_close),
            _ => None,
        };
        report.divergence = in_traces.map(Into::into).or(worst.map(|worst| worst.divergence(report)));
        Ok(Ok(()))
    }

    /// The text of each unit of a side's program, with the probes that a question needs, for all its kernels or for one.
    /// The inner error is the log of a program that does not build.
    pub fn instrumented(
        &mut self,
        program: &crate::Plan,
        request: &TraceRequest,
        kernel: Option<&str>,
    ) -> Result<Result<Vec<String>, String>> {
        probed::instrumented(self, program, Options { kernel: kernel.map(Into::into), ..request.options(1) })
    }
}

/// The work-item to trace, unless that is the one which was traced from the start.
fn choose(request: &TraceRequest, runs: &[Run], writers: &[Writer]) -> Option<[u64; 3]> {
    let findings =
        || runs.iter().flat_map(|run| &run.trace.findings).filter(|found| !request.ignored.contains(&found.code));
    let not_finite = findings().find(|finding| finding.code == &codes::NOT_FINITE);
    let writer = writers.first().map(|writer| writer.work_item);
    let chosen =
        not_finite.and_then(|finding| finding.site.work_item).or(writer).or_else(|| findings().next()?.site.work_item);
    chosen.filter(|_| !matches!(request.choice, WorkItemChoice::WorkItem(_)))
}
