//! One side's program with probes, and single runs of it.

use std::cell::RefCell;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use kernel_trace::{Code, Finding, Options, Orders, Table, Trace, Watch};

use super::sources::Sources;
use super::{Question, Side, outputs};
use crate::data::error::{IoContext, Result};
use crate::data::job::{Job, Program, Signatures, Source};
use crate::data::launch::file::{Launch, Value};
use crate::data::level::DebugLevel;
use crate::data::problem::Problem;
use crate::data::protocol::PROBES_FILE;
use crate::data::signature::Signature;
use crate::drivers::prepare::Plan;
use crate::drivers::replay::{Replay, Replayer};
use crate::pipeline::execute::{self, Ending};
use crate::pipeline::{probes, standard};
use crate::worker::client::Worker;

/// An element of a buffer, or a pixel of an image.
#[derive(Clone, Debug)]
pub(super) struct Element {
    pub name: String,
    pub index: usize,
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.name, self.index)
    }
}

pub(super) struct Run {
    pub trace: Trace,
    pub replay: Replay,
}

pub(super) struct Subject<'a> {
    side: &'a Side,
    plain: Job,
    probed: Job,
    pub table: Table,
    pub sources: Sources,
    /// The kernel's own, once it is known.
    signature: Option<Signature>,
}

/// Instruments a program, at the nearest version of the language that the device takes.
fn instrument(
    replayer: &mut Replayer,
    job: Job,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Result<(Job, Job, Table), String>> {
    let attempt = |program: &Program| {
        let plain = Job { program: program.clone(), ..job.clone() };
        Ok(probes::instrument(&mut replayer.builder.worker, &plain, options)?
            .map(|(probed, table)| (plain, probed, table)))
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
    let instrumented = instrument(replayer, job, &options, &mut Vec::new())?;
    Ok(instrumented
        .map(|(_, probed, _)| probed.program.units.into_iter().filter_map(|unit| text(unit.source)).collect()))
}

impl<'a> Subject<'a> {
    /// The inner error is the log of a program that does not build.
    pub fn new(
        replayer: &mut Replayer,
        side: &'a Side,
        options: Options,
        notes: &mut Vec<String>,
    ) -> Result<Result<Self, String>> {
        let Side { launch, device, text } = side;
        let job = Job::new(launch.program(device, *text)?, device, DebugLevel::Plain, &replayer.builder.environment);
        let options = Options { kernel: Some(launch.kernel().into()), ..options };
        let (plain, probed, mut table) = match instrument(replayer, job, &options, notes)? {
            Ok(instrumented) => instrumented,
            Err(log) => return Ok(Err(launch.with_own_names(&log))),
        };
        let has_probe =
            |(name, line): &&(String, usize)| table.lines().any(|at| at.1 == *line && Path::new(at.0).ends_with(name));
        if let Some((file, line)) = options.lines.iter().find(|line| !has_probe(line)) {
            let kernel = launch.kernel();
            return Err(Problem::InvalidLaunch(format!("{kernel} has nothing to record at {file}:{line}")).into());
        }
        let sources = Sources::naming(&mut table, launch, &plain.program);
        Ok(Ok(Self { side, plain, probed, table, sources, signature: None }))
    }

    /// Runs the launch once. The inner error is why it did not run to its end.
    pub fn run(
        &mut self,
        replayer: &mut Replayer,
        work_item: [u64; 3],
        watched: Option<&Element>,
        question: &Question,
    ) -> Result<Result<Run, String>> {
        let (launch, recorded) = (&self.side.launch, RefCell::new(None));
        // To learn what a struct holds costs another build, so that is done once.
        let signatures = if self.signature.is_some() { Signatures::Declared } else { Signatures::Resolved };
        let job = Job { signatures, ..self.probed.clone() };
        let prepare = |signature: &mut Signature| {
            signature.parameters.pop();
            self.signature.iter().for_each(|known| signature.clone_from(known));
            let watch = watched.map(|element| watch(launch, signature, element)).transpose()?;
            let sizes = sizes(launch, signature)?;
            Ok(self.table.buffer(&Orders { work_item: Some(work_item), sizes, max_steps: question.max_steps, watch }))
        };
        let mut replay = replayer.replay(launch, &[], |worker: &mut Worker, outputs: &Path| {
            let ending = match execute::build_and_probe(worker, &job, launch, outputs, prepare)? {
                Ok(ending) => ending,
                Err(log) => Ending::Failed(probes::blame(worker, &self.plain, format!("with probes, {log}"))?),
            };
            if let Ending::Ran { signature, .. } = &ending {
                let file = outputs.join(PROBES_FILE);
                recorded
                    .replace(Some((self.table.read(&std::fs::read(&file).context("read", &file)?), signature.clone())));
            }
            Ok(ending)
        })?;
        let Some((trace, signature)) = recorded.into_inner() else {
            return Ok(Err(replay.failure.take().unwrap_or_default()));
        };
        self.signature = Some(signature);
        Ok(Ok(Run { trace, replay }))
    }

    /// Runs the kernel without probes if that is safe, and adds a finding if its outputs differ. Gives its time.
    pub fn check_against_plain(
        &self,
        replayer: &mut Replayer,
        run: &mut Run,
        question: &Question,
        notes: &mut Vec<String>,
    ) -> Result<Option<Duration>> {
        let Side { launch, device, .. } = self.side;
        if question.ignored.contains(&Code::ResultChanged) {
            return Ok(None);
        } else if let Some(finding) = run.trace.findings.iter().find(|finding| finding.code.is_unsafe()) {
            let code = finding.code.name();
            notes.push(format!(
                "the kernel did not also run without probes on {}, as {code} makes that unsafe",
                device.id
            ));
            return Ok(None);
        }
        let job = Job { signatures: Signatures::Declared, ..self.plain.clone() };
        let plain = replayer.replay(launch, &[], |worker: &mut Worker, outputs: &Path| {
            execute::build_and_run(worker, &job, launch, outputs)
        })?;
        let change = match &plain.failure {
            Some(failure) => Some(format!("the kernel ends with probes, and without them {failure}")),
            None => {
                run.replay.outputs.iter_mut().for_each(|output| output.expect_same_as(&plain.outputs));
                let worst = outputs::furthest(run.replay.outputs.iter(), question)?;
                worst.map(|worst| {
                    format!("{} is {} with probes and {} without", worst.name, worst.values[1], worst.values[0])
                })
            }
        };
        let message = |change| format!("{change}; that points at a race, undefined behaviour or a miscompile");
        run.trace.findings.extend(change.map(|change| Finding::new(Code::ResultChanged, message(change))));
        Ok(plain.time)
    }
}

/// For each parameter, the bytes that it points to.
fn sizes(launch: &Launch, signature: &Signature) -> Result<Vec<Option<u64>>> {
    let description = &launch.description;
    let size = |value: &Value| match value {
        Value::Buffer { region: Some(region), .. } => Some(region.size),
        Value::Local { size } => Some(*size),
        Value::Null => Some(0),
        _ => Some(value.memory(&description.memory)?.size),
    };
    Ok(description
        .paired(signature)?
        .iter()
        .map(|(_, argument)| size(&argument.value).map(|size| size as u64))
        .collect())
}

fn watch(launch: &Launch, signature: &Signature, element: &Element) -> Result<Watch> {
    let (pairs, name) = (launch.description.paired(signature)?, &element.name);
    let memory = |value: &Value| value.memory(&launch.description.memory);
    let is_named = |place: &usize| pairs[*place].0.name == *name || pairs[*place].1.name == *name;
    let found = (0..pairs.len()).filter(is_named).find_map(|place| Some((place, memory(&pairs[place].1.value)?)));
    let Some((parameter, found)) = found else {
        let names = pairs
            .iter()
            .filter(|(_, argument)| memory(&argument.value).is_some())
            .map(|(parameter, _)| &*parameter.name);
        let names = names.collect::<Vec<_>>().join(", ");
        return Err(Problem::InvalidLaunch(format!("the launch has no buffer or image {name}; it has: {names}")).into());
    };
    let stride = found.image.as_ref().map_or(pairs[parameter].0.size.unwrap_or(1).max(1), |image| image.pixel().size());
    let length = sizes(launch, signature)?[parameter].unwrap_or(0) as usize / stride;
    if element.index >= length {
        return Err(Problem::InvalidLaunch(format!("there is no {element}: {name} has {length} elements")).into());
    }
    let size = if found.image.is_some() { 1 } else { stride as u64 };
    Ok(Watch { parameter, offset: element.index as u64 * size, size })
}
