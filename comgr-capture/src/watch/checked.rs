//! Builds of a program with the tracer's bounds checks, which it runs in place of its own under that search.

use kernel_trace::{Gap, Options, Orders, Table, Trace, codes};
use ocldbg_inject::protocol::Layout;

use crate::build::cache::Entry;
use crate::build::compile::{Delivery, compile};
use crate::build::probes;
use crate::build::reuse::Toolchain;
use crate::capture::manifest::Status;
use crate::error::problem::Problem;
use crate::error::{Error, Result};
use crate::job::level::DebugLevel;
use crate::job::{Environment, Job, Signatures};
use crate::worker::client::Worker;

pub(super) struct Checked {
    pub binary: Vec<u8>,
    table: Table,
}

impl Checked {
    /// Builds a twin's job as the program would, but for the checks. The inner error is why that cannot be done.
    pub fn build(worker: &mut Worker, twin: &Job) -> Result<Result<Self, String>> {
        let job = Job {
            level: DebugLevel::Plain,
            prelude: String::new(),
            signatures: Signatures::None,
            finds_variables: false,
            environment: Environment { keeps_stages: false, ..twin.environment.clone() },
            ..twin.clone()
        };
        let options = Options { codes: vec![&codes::OUT_OF_BOUNDS], omits_details: true, ..Options::default() };
        let build = |worker: &mut Worker, job: Job, _: &Table| {
            let entry = Toolchain::of(worker).and_then(|toolchain| Entry::of(&toolchain, &job));
            if let Some((binary, _)) = entry.as_ref().and_then(Entry::read) {
                return Ok(Ok(binary));
            }
            let built = compile(worker, None, &job, Delivery::Binary)?;
            if built.status != Status::Built || built.binary.is_empty() {
                return Ok(Err(job.device.tidy_log(&built.log)));
            }
            // A cache that is full or read-only only costs time.
            _ = entry.map(|entry| entry.write(&built.binary, built.kernels, built.signatures));
            Ok(Ok(built.binary))
        };
        // The program's own output is not to be mixed with word of our phases.
        worker.wait_limit.on_slow_phase = |_| {};
        Ok(match probes::build(worker, &job, &options, build) {
            Err(Error::Problem(problem)) if matches!(*problem, Problem::Untraceable(_)) => {
                let log = problem.to_string();
                let error = log.lines().find(|line| line.contains("error")).or(log.lines().next());
                Err(format!("it does not build with the checks: {}", error.unwrap_or("there is no binary")))
            }
            built => built?.map(|(binary, table)| Self { binary, table }),
        })
    }

    pub fn layout(&self) -> Layout {
        let (start, size) = self.table.buffer(&Orders::default());
        Layout { start: start.into(), size }
    }

    /// The places that this kernel can reach, and that are known not to be checked.
    pub fn gaps_of(&self, kernel: &str) -> impl Iterator<Item = &Gap> {
        self.table.gaps_of(kernel)
    }

    /// What a launch's report tells of.
    pub fn read(&self, report: &[u8]) -> Trace {
        self.table.read(&[&self.table.buffer(&Orders::default()).0, report].concat())
    }
}
