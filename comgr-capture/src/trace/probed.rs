//! One side's program with probes. It is built once, and launched as often as the trace needs.

use std::path::Path;

use kernel_trace::probe::Conclusions;
use kernel_trace::{Options, Orders, Refill, Table};

use super::orders::{self, memory};
use super::outputs::{Element, Run};
use super::request::{Side, TraceRequest};
use super::sources::Sources;
use crate::build::cache::Entry;
use crate::build::probes;
use crate::build::standard;
use crate::error::problem::Problem;
use crate::error::{IoContext, Result};
use crate::execute::executable::Executable;
use crate::job::level::DebugLevel;
use crate::job::{Job, Program, Signatures, Source};
use crate::launch::failure::LaunchFailure;
use crate::launch::file;
use crate::prepare::Plan;
use crate::replay::Replayer;
use crate::types::signature::Signature;
use crate::worker::client::Worker;
use crate::worker::protocol::{PROBES_FILE, Probes};

pub(super) struct ProbedProgram {
    /// Another launch of the same kernel may take its place, if it needs no other probes.
    pub side: Side,
    /// Whether its runs are only for what the probes tell.
    pub omits_outputs: bool,
    pub plain: Job,
    pub probed: Job,
    pub entry: Option<Entry>,
    pub executable: Executable,
    pub table: Table,
    pub sources: Sources,
    /// Those of the first run, once it has been followed up.
    pub conclusions: Conclusions,
}

/// As [`probes::build`], at the nearest version of the language that the device takes. The job is the one without probes.
fn build<T>(
    replayer: &mut Replayer,
    job: Job,
    options: &Options,
    notes: &mut Vec<String>,
    mut build: impl FnMut(&mut Worker, Job, &Table) -> Result<Result<T, String>>,
) -> Result<Result<(Job, T, Table), String>> {
    let attempt = |program: &Program| {
        let plain = Job { program: program.clone(), ..job.clone() };
        let built = probes::build(&mut replayer.builder.worker, &plain, options, &mut build)?;
        Ok(built.map(|(built, table)| (plain, built, table)))
    };
    let (result, lowered) = standard::with_nearest(job.program.clone(), attempt, |result| result.as_ref().err())?;
    notes.extend(lowered.map(|lowered| standard::note(&job.device, lowered)));
    Ok(result)
}

/// The text of each unit of a plan's first program, with probes for its first device.
pub(super) fn instrumented(
    replayer: &mut Replayer,
    plan: &Plan,
    options: Options,
) -> Result<Result<Vec<String>, String>> {
    let (program, device) = plan.first_program()?;
    let job = Job::new(program, device, DebugLevel::Plain, &replayer.builder.environment);
    let text = |source| if let Source::Text(text) = source { String::from_utf8(text).ok() } else { None };
    let instrumented = build(replayer, job, &options, &mut Vec::new(), |_, probed, _| Ok(Ok(probed)))?;
    Ok(instrumented
        .map(|(_, probed, _)| probed.program.units.into_iter().filter_map(|unit| text(unit.source)).collect()))
}

impl ProbedProgram {
    /// The inner error is the log of a program that does not build.
    pub fn new(
        replayer: &mut Replayer,
        side: &Side,
        options: Options,
        notes: &mut Vec<String>,
    ) -> Result<Result<Self, LaunchFailure>> {
        let Side { launch, device, text } = side;
        let job = Job::new(launch.program(device, *text)?, device, DebugLevel::Plain, &replayer.builder.environment);
        let memory = |argument: &file::Argument| memory(launch, &argument.value, None);
        let arguments =
            options.arguments.clone().or_else(|| Some(launch.description.arguments.iter().map(memory).collect()));
        let has_unset_buffers = options.has_unset_buffers || launch.has_unset_buffers();
        let options = Options { kernel: Some(launch.kernel().into()), arguments, has_unset_buffers, ..options };
        let toolchain = replayer.builder.toolchain.clone();
        let built = build(replayer, job, &options, notes, |worker, probed, table| {
            require_lines(table, &options.lines, launch.kernel())?;
            let probed = Job { signatures: Signatures::Resolved, ..probed };
            let entry = toolchain.as_ref().and_then(|toolchain| Entry::of(toolchain, &probed));
            Ok(match Executable::build(worker, probed.clone(), launch.temp_sources().cloned(), entry.as_ref())? {
                Ok(executable) if executable.signature(launch.kernel())?.is_none() => {
                    Err("the kernel cannot be made".into())
                }
                built => built.map(|executable| (executable, probed, entry)),
            })
        })?;
        let (plain, (mut executable, probed, entry), mut table) = match built {
            Ok(built) => built,
            Err(log) => return Ok(Err(LaunchFailure::DoesNotBuild(launch.with_own_names(&log)))),
        };
        executable.hide_probe_parameter(launch.kernel());
        let sources = Sources::naming(&mut table, launch, &plain.program);
        Ok(Ok(Self {
            side: side.clone(),
            omits_outputs: false,
            plain,
            probed,
            entry,
            executable,
            table,
            sources,
            conclusions: Conclusions::default(),
        }))
    }

    /// Runs the launch for the first time, and then as often as its checks need. The inner error is why it did not run to its end.
    pub fn examine(
        &mut self,
        replayer: &mut Replayer,
        work_item: Option<[u64; 3]>,
        watched: Option<&Element>,
        request: &TraceRequest,
    ) -> Result<Result<Run, LaunchFailure>> {
        let orders = Orders { questions: None, ..self.orders(work_item, watched, request)? };
        let mut run = match self.launch(&self.executable, replayer, &orders)? {
            Ok(run) => run,
            failed => return Ok(failed),
        };
        let (limit, mut error) = (replayer.builder.worker.wait_limit.clone(), None);
        // Its one phase is announced, and not each run.
        replayer.builder.worker.wait_limit.on_slow_phase = |_| {};
        let mut again = |orders: &Orders| match self.launch(&self.executable, replayer, orders) {
            Ok(run) => run.ok().map(|run| run.trace),
            Err(cause) => error.replace(cause).and(None),
        };
        let follow_up = || self.table.follow_up(&orders, &mut run.trace, &mut again);
        self.conclusions = limit.phase("Looking for races and unset values", follow_up);
        replayer.builder.worker.wait_limit = limit;
        run.trace.findings.splice(..0, self.conclusions.findings.clone());
        error.map_or(Ok(Ok(run)), Err)
    }

    /// Runs the launch once more. The inner error is why it did not run to its end.
    pub fn run(
        &self,
        replayer: &mut Replayer,
        work_item: [u64; 3],
        watched: Option<&Element>,
        request: &TraceRequest,
    ) -> Result<Result<Run, LaunchFailure>> {
        let mut run = self.launch(&self.executable, replayer, &self.orders(Some(work_item), watched, request)?)?;
        run.iter_mut().for_each(|run| _ = run.trace.findings.splice(..0, self.conclusions.findings.clone()));
        Ok(run)
    }

    /// Those for a run after the first.
    pub fn orders(
        &self,
        work_item: Option<[u64; 3]>,
        watched: Option<&Element>,
        request: &TraceRequest,
    ) -> Result<Orders> {
        let (launch, signature) = (&self.side.launch, self.signature()?);
        Ok(Orders {
            work_item,
            max_steps: request.max_steps,
            watch: watched.map(|element| orders::watch(launch, signature, element)).transpose()?,
            lockstep: request.lockstep,
            questions: Some(self.conclusions.questions.clone()),
            ..orders::of(launch, signature)?
        })
    }

    pub fn signature(&self) -> Result<&Signature> {
        Ok(self.executable.signature(self.side.launch.kernel())?.expect("it was there when it was built"))
    }

    /// Runs the launch once, with any build of [`Self::probed`].
    pub fn launch(
        &self,
        executable: &Executable,
        replayer: &mut Replayer,
        orders: &Orders,
    ) -> Result<Result<Run, LaunchFailure>> {
        let (launch, limit) = (&self.side.launch, replayer.builder.worker.wait_limit.clone());
        let pairs = launch.description.paired(self.signature()?)?;
        let patches =
            orders.question::<Refill>().map(|refill| orders::patches(launch, &pairs, refill)).unwrap_or_default();
        let (start, size) = self.table.buffer(orders);
        let probing =
            (Probes { size, tail: self.table.tail(orders), patches, omits_outputs: self.omits_outputs }, start);
        let run = || replayer.launch_with_probes(executable, launch, Some(&probing));
        let (mut replay, folder) = limit.phase("Running the kernel with probes", run)?;
        if let Some(failure) = replay.failure.take() {
            return Ok(Err(failure));
        }
        let file = folder.dumps().join(PROBES_FILE);
        let mut trace = self.table.read(&std::fs::read(&file).context("read", &file)?);
        trace.buffers.retain(|buffer| buffer.parameter < pairs.len());
        trace.buffers.iter_mut().for_each(|buffer| buffer.name.clone_from(&pairs[buffer.parameter].0.name));
        Ok(Ok(Run { trace, replay }))
    }
}

/// Refuses a chosen line that has no probe.
fn require_lines(table: &Table, lines: &[(String, usize)], kernel: &str) -> Result<()> {
    let has_probe =
        |(name, line): &&(String, usize)| table.lines().any(|at| at.1 == *line && Path::new(at.0).ends_with(name));
    match lines.iter().find(|line| !has_probe(line)) {
        Some((file, line)) => {
            Err(Problem::InvalidLaunch(format!("{kernel} has nothing to record at {file}:{line}")).into())
        }
        None => Ok(()),
    }
}
