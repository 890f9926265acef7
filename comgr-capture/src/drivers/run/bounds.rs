//! Builds of a program with the tracer's bounds checks, which it runs in place of its own under that search.
//! They are made to be fast, and tell only of a line. The tracer then finds the work-item in the recording.

use std::sync::OnceLock;

use dwarf_check::Location;
use kernel_trace::{Code, Gap, Options, Orders, Table};

use super::protocol::{self, Layout};
use super::searches::Finding;
use crate::data::error::Result;
use crate::data::job::{Environment, Job, Signatures};
use crate::data::launch::file::Launch;
use crate::data::level::DebugLevel;
use crate::data::manifest::Status;
use crate::data::recipe::Text;
use crate::drivers::replay::Replayer;
use crate::drivers::trace::{Question, Side};
use crate::pipeline::compile::{Delivery, compile};
use crate::pipeline::probes;
use crate::worker::client::Patience;
use crate::worker::pool::Pool;

pub(super) struct Checked {
    binary: Vec<u8>,
    table: Table,
    /// The first place that is known not to be checked.
    gap: OnceLock<Gap>,
}

impl Checked {
    /// Builds a twin's job as the program would, but for the checks. The inner error is why that cannot be done.
    pub fn build(pool: &Pool, twin: &Job, patience: &Patience) -> Result<Result<Self, String>> {
        let job = Job {
            level: DebugLevel::Plain,
            prelude: String::new(),
            signatures: Signatures::None,
            environment: Environment { keeps_stages: false, ..twin.environment.clone() },
            ..twin.clone()
        };
        let mut worker = pool.take(&job.environment, patience)?;
        let options = Options { checks_only: true, allows_overflow: true, ..Options::default() };
        let (job, table) = match probes::instrument(&mut worker, &job, &options)? {
            Ok(instrumented) => instrumented,
            Err(log) => return Ok(Err(log)),
        };
        let built = compile(&mut worker, None, &job, Delivery::Binary)?;
        if built.status != Status::Built || built.binary.is_empty() {
            let log = job.device.tidy_log(&built.log);
            let error = log.lines().find(|line| line.contains("error")).or(log.lines().next());
            return Ok(Err(format!("it does not build with the checks: {}", error.unwrap_or("there is no binary"))));
        }
        let gap = table.gaps().first().cloned().map_or_else(OnceLock::new, OnceLock::from);
        Ok(Ok(Self { binary: built.binary, table, gap }))
    }

    pub fn layout(&self) -> Layout {
        let ((start, _), flags) = (self.table.buffer(&Orders::default()), self.table.flags());
        Layout { start: start.into(), size: flags.end, sizes: self.table.sizes_offset(), flags: flags.start }
    }

    pub fn twin(&self) -> protocol::Twin {
        protocol::Twin { binary: self.binary.clone().into(), options: String::new(), layout: Some(self.layout()) }
    }

    pub fn gap(&self) -> Option<&Gap> {
        self.gap.get()
    }

    /// An access out of bounds that a launch's flags tell of.
    pub fn read(&self, flags: &[u8]) -> Option<kernel_trace::Finding> {
        let trace = self.table.read_flags(flags);
        trace.gaps.into_iter().for_each(|gap| _ = self.gap.set(gap));
        trace.findings.into_iter().next()
    }
}

/// Adds the work-item and the index to a finding, if its recording has the same fault on the same device.
pub(super) fn pin_down(finding: &mut Finding, patience: &Patience) -> Option<()> {
    let (launch, mut replayer) = (Launch::open(finding.file.as_ref()?).ok()?, Replayer::start(patience).ok()?);
    let device = replayer.devices().iter().find(|device| !device.offline && launch.was_recorded_on(device))?.clone();
    let dimensions = launch.global().len();
    let question = Question { ignored: vec![Code::ResultChanged, Code::IntegerOverflow], ..Question::default() };
    let answer = replayer.trace(&[Side { launch, device, text: Text::Copies }], &question).ok()?;
    let outside = || answer.traces.iter().flat_map(|trace| &trace.findings).filter(|it| it.code == Code::OutOfBounds);
    let line = finding.location.as_ref()?.line as usize;
    let first = outside().next().filter(|_| outside().any(|found| found.line == Some(line)))?;
    let file = std::path::absolute(first.file.as_ref()?).ok()?;
    finding.work_item = Some(first.work_item?.iter().take(dimensions).map(|&at| at as usize).collect());
    if first.line != Some(line) || file.file_name() != finding.location.as_ref()?.file.file_name() {
        finding.location = Some(Location { file, line: first.line? as u64 });
    }
    finding.message = format!("{}: {}", finding.message.split_once(": ")?.0, first.message);
    Some(())
}
