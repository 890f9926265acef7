//! Runs a launch with probes, as often as it takes to answer a question about it.
//!
//! This module serves the `ocldbg` command, and its API may change in any release.

mod outputs;
mod sources;
mod subject;

use std::time::Duration;

pub use kernel_trace::{Code, Event, Finding, Gap, Kind, MAX_EVENT_BYTES, Row, Value, Writer, fold};
use kernel_trace::{Options, diverge};
pub use outputs::Divergence;
pub use sources::Sources;
use subject::{Element, Run, Subject};

use super::replay::Replayer;
use super::replay::compare::Tolerance;
use crate::data::device::Device;
use crate::data::error::Result;
use crate::data::launch::file::Launch;
use crate::data::problem::Problem;
use crate::data::recipe::Text;
pub use crate::pipeline::probes::find_clang;

/// Which work-item is to be traced.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Aim {
    /// The writer of the output that differs most, else the one with the first finding, else the first.
    #[default]
    Any,
    /// This one, by its global id.
    WorkItem(Vec<usize>),
    /// The first that writes this element of this argument.
    Writer(String, usize),
    /// The first that makes a NaN or an infinity out of finite values.
    NotFinite,
}

/// What is asked of a launch.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// The work-item.
    pub aim: Aim,
    /// If there are any, only the events of these files' lines are recorded, and of what they call.
    pub lines: Vec<(String, usize)>,
    /// The iterations after which a loop is left.
    pub max_steps: Option<u64>,
    /// The findings that are not wanted.
    pub ignored: Vec<Code>,
    /// Data files with the right values of outputs, by the outputs' names.
    pub expected: Vec<(String, std::path::PathBuf)>,
    /// How far floats may differ.
    pub tolerance: Tolerance,
}

/// One way to run a launch.
#[derive(Clone, Debug)]
pub struct Side {
    /// The launch, with its options.
    pub launch: Launch,
    /// The device.
    pub device: Device,
    /// Which text of its program is built.
    pub text: Text,
}

/// What the traced work-item did on one side.
#[derive(Debug, Default)]
pub struct Traced {
    /// In order.
    pub events: Vec<Event>,
    /// Whether it did more than [`MAX_EVENT_BYTES`] hold.
    pub truncated: bool,
    /// The faults of all work-items.
    pub findings: Vec<Finding>,
    /// The text of the files that events and findings name.
    pub sources: Sources,
    /// What the kernel printed.
    pub printed: String,
    /// How long the kernel took with probes, and without if it ran so.
    pub times: [Option<Duration>; 2],
}

/// The answer to a [`Question`].
#[derive(Debug, Default)]
pub struct Answer {
    /// Why there is no trace: the program does not build, or the kernel crashed or did not end.
    pub failure: Option<String>,
    /// The traced work-item.
    pub work_item: [u64; 3],
    /// One for each side.
    pub traces: Vec<Traced>,
    /// The element that was asked about or that differs most, if there is one.
    pub element: Option<String>,
    /// The stores to it on the first side, lowest work-item first.
    pub writers: Vec<Writer>,
    /// Whether there were more than are listed.
    pub more_writers: bool,
    /// Where the two sides first disagree, or where an output is furthest from what was expected.
    pub divergence: Option<Divergence>,
    /// What was not followed or not checked.
    pub gaps: Vec<Gap>,
    /// Where the trace departed from the launch, and what it left undone.
    pub notes: Vec<String>,
}

impl Question {
    fn options(&self, sides: usize) -> Options {
        Options {
            lines: self.lines.clone(),
            allows_overflow: self.ignored.contains(&Code::IntegerOverflow),
            finds_not_finite: self.aim == Aim::NotFinite,
            finds_writers: matches!(self.aim, Aim::Writer(..)) || sides > 1 || !self.expected.is_empty(),
            limits_steps: self.max_steps.is_some(),
            ..Options::default()
        }
    }
}

/// The id of the work-item that was asked for, or of the first.
fn starting_item(launch: &Launch, aim: &Aim) -> Result<[u64; 3]> {
    let first = |axis: usize| launch.offset().and_then(|offset| offset.get(axis).copied()).unwrap_or(0);
    let Aim::WorkItem(id) = aim else { return Ok([0, 1, 2].map(|axis| first(axis) as u64)) };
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
    pub fn trace(&mut self, sides: &[Side], question: &Question) -> Result<Answer> {
        let mut answer = Answer::default();
        answer.failure = self.answer(sides, question, &mut answer)?.err();
        Ok(answer)
    }

    fn answer(&mut self, sides: &[Side], question: &Question, answer: &mut Answer) -> Result<Result<(), String>> {
        /// Gives up with the failure of a build or a run.
        macro_rules! or_failure {
            ($result:expr) => {
                match $result? {
                    Ok(value) => value,
                    Err(failure) => return Ok(Err(failure)),
                }
            };
        }
        let first_item = starting_item(&sides[0].launch, &question.aim)?;
        let mut element = match &question.aim {
            Aim::Writer(name, index) => Some(Element { name: name.clone(), index: *index }),
            _ => None,
        };
        let (mut subjects, mut runs) = (Vec::new(), Vec::<Run>::new());
        for side in sides {
            let mut subject = or_failure!(Subject::new(self, side, question.options(sides.len()), &mut answer.notes));
            runs.push(or_failure!(subject.run(self, first_item, element.as_ref(), question)));
            subjects.push(subject);
        }

        let worst = outputs::worst(&mut runs, question)?;
        if let Some(worst) = worst.as_ref().filter(|_| element.is_none()) {
            element = Some(worst.element.clone());
            runs[0] = or_failure!(subjects[0].run(self, first_item, element.as_ref(), question));
        }
        (answer.writers, answer.more_writers) = (runs[0].trace.writers.clone(), runs[0].trace.more_writers);
        answer.element = element.as_ref().map(Element::to_string);
        answer.work_item = choose(question, &runs, &answer.writers).unwrap_or(first_item);
        for (subject, run) in subjects.iter_mut().zip(&mut runs) {
            if answer.work_item != first_item {
                *run = or_failure!(subject.run(self, answer.work_item, None, question));
            }
            let plain_time = subject.check_against_plain(self, run, question, &mut answer.notes)?;
            answer.gaps.extend(subject.table.gaps().iter().chain(&run.trace.gaps).cloned());
            let is_wanted = |code: Option<Code>| code.is_none_or(|code| !question.ignored.contains(&code));
            let trace = std::mem::take(&mut run.trace);
            answer.traces.push(Traced {
                events: trace.events.into_iter().filter(|event| is_wanted(event.code)).collect(),
                truncated: trace.truncated,
                findings: trace.findings.into_iter().filter(|finding| is_wanted(Some(finding.code))).collect(),
                sources: std::mem::take(&mut subject.sources),
                printed: std::mem::take(&mut run.replay.printed),
                times: [run.replay.time, plain_time],
            });
        }
        answer.gaps.sort();
        answer.gaps.dedup();

        let is_close = |a, b, size| question.tolerance.lets_floats(a, b, size);
        let in_traces = match &answer.traces[..] {
            [first, second] => diverge([&first.events, &second.events], &is_close),
            _ => None,
        };
        answer.divergence = in_traces.map(Into::into).or(worst.map(|worst| worst.divergence(answer)));
        Ok(Ok(()))
    }

    /// The text of each unit of a side's program, with the probes that a question needs, for all its kernels or for one.
    /// The inner error is the log of a program that does not build.
    pub fn instrumented(
        &mut self,
        program: &crate::Plan,
        question: &Question,
        kernel: Option<&str>,
    ) -> Result<Result<Vec<String>, String>> {
        subject::instrumented(self, program, Options { kernel: kernel.map(Into::into), ..question.options(1) })
    }
}

/// The work-item to trace, unless that is the one which was traced from the start.
fn choose(question: &Question, runs: &[Run], writers: &[Writer]) -> Option<[u64; 3]> {
    let findings =
        || runs.iter().flat_map(|run| &run.trace.findings).filter(|found| !question.ignored.contains(&found.code));
    let not_finite = findings().find(|finding| finding.code == Code::NotFinite);
    let writer = writers.first().map(|writer| writer.work_item);
    let chosen = not_finite.and_then(|finding| finding.work_item).or(writer).or_else(|| findings().next()?.work_item);
    chosen.filter(|_| !matches!(question.aim, Aim::WorkItem(_)))
}
