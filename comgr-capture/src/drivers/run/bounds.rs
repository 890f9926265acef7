//! Builds of a program with the tracer's bounds checks, which it runs in place of its own under that search.

use std::sync::OnceLock;

use kernel_trace::{Code, Finding, Gap, Options, Orders, Table};

use super::protocol::{self, Layout};
use crate::data::error::Result;
use crate::data::job::{Environment, Job, Signatures};
use crate::data::level::DebugLevel;
use crate::data::manifest::Status;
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
        let (start, size) = self.table.buffer(&Orders::default());
        Layout { start: start.into(), size, sizes: self.table.sizes_offset(), count: self.table.report_count_offset() }
    }

    pub fn twin(&self) -> protocol::Twin {
        protocol::Twin { binary: self.binary.clone().into(), options: String::new(), layout: Some(self.layout()) }
    }

    pub fn gap(&self) -> Option<&Gap> {
        self.gap.get()
    }

    /// The first access out of bounds that a launch's buffer tells of.
    pub fn read(&self, buffer: &[u8]) -> Option<Finding> {
        let trace = self.table.read(buffer);
        trace.gaps.into_iter().for_each(|gap| _ = self.gap.set(gap));
        trace.findings.into_iter().find(|finding| finding.code == Code::OutOfBounds)
    }
}
