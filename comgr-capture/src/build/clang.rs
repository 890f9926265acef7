//! Has an installed clang read a job's program, with the macros of the job's device.

use std::path::PathBuf;

use kernel_trace::{Clang, Ir, Parsed, Unit};

use super::request::{self, Attempt};
use crate::error::problem::Problem;
use crate::error::{Error, Result};
use crate::job::{Environment, Job, Program, ProgramUnit, Signatures, Source};
use crate::runtime::registry;
use crate::source::options::{self, Item};
use crate::worker::client::{Failure, Worker};
use crate::worker::protocol::CompilerAnswer;

/// The clang whose parser reads programs.
pub fn find_clang() -> Result<PathBuf> {
    Ok(installed().ok_or(Problem::NoClang)?.path().into())
}

pub(super) fn installed() -> Option<Clang> {
    let others: Vec<_> = registry::ALL.iter().flat_map(|runtime| runtime.behaviour.clangs()).collect();
    Clang::find(&others).ok()
}

/// The syntax tree of each unit. The inner error is why clang could not give them.
pub(super) fn parse(clang: &Clang, worker: &mut Worker, job: &Job) -> Result<Result<Vec<Parsed>, kernel_trace::Error>> {
    let clang = clang.clone().until(worker.wait_limit.deadline());
    each_unit(worker, job, |unit, build| clang.parse(unit, build))
}

/// The same for the IR.
pub(super) fn compile(clang: &Clang, worker: &mut Worker, job: &Job) -> Result<Result<Vec<Ir>, kernel_trace::Error>> {
    let clang = clang.clone().until(worker.wait_limit.deadline());
    each_unit(worker, job, |unit, build| clang.compile(unit, build))
}

/// The text of each unit after the preprocessor. The inner error is why clang could not give them.
pub(crate) fn preprocess(worker: &mut Worker, job: &Job) -> Result<Result<Vec<String>, kernel_trace::Error>> {
    let Some(clang) = installed() else { return Ok(Err(kernel_trace::Error::NoClang)) };
    let clang = clang.until(worker.wait_limit.deadline());
    each_unit(worker, job, |unit, build| clang.expand(unit, build))
}

/// A job's optimised IR, if a clang can give it.
pub(crate) fn optimised(worker: &mut Worker, job: &Job) -> Option<Vec<Ir>> {
    let clang = installed()?.until(worker.wait_limit.deadline());
    each_unit(worker, job, |unit, build| clang.optimise(unit, build)).ok()?.ok()
}

enum Failed {
    Clang(kernel_trace::Error),
    Other(Error),
}

impl From<kernel_trace::Error> for Failed {
    fn from(error: kernel_trace::Error) -> Self {
        Self::Clang(error)
    }
}

fn each_unit<T>(
    worker: &mut Worker,
    job: &Job,
    read: impl Fn(&Unit, &mut dyn FnMut(&str) -> Result<String, Failed>) -> Result<T, Failed>,
) -> Result<Result<Vec<T>, kernel_trace::Error>> {
    let one = |unit: &ProgramUnit| {
        let readable = readable(job, unit).map_err(Failed::Other)?;
        read(&readable, &mut |text| device_log(worker, job, unit, text).map_err(Failed::Other))
    };
    match job.program.units.iter().map(one).collect() {
        Ok(all) => Ok(Ok(all)),
        Err(Failed::Other(error)) => Err(error),
        Err(_) if worker.wait_limit.stopped() => Err(Error::Interrupted),
        Err(Failed::Clang(kernel_trace::Error::Stopped)) => Err(worker.wait_limit.exceeded()),
        Err(Failed::Clang(error)) => Ok(Err(error)),
    }
}

/// The log of `text`, built on the device with a unit's options.
fn device_log(worker: &mut Worker, job: &Job, unit: &ProgramUnit, text: &str) -> Result<String> {
    let job = Job {
        program: Program { units: vec![with_text(unit, text.into())], ..Program::default() },
        signatures: Signatures::None,
        environment: Environment { keeps_stages: false, ..job.environment.clone() },
        ..job.clone()
    };
    match worker.compile(&Attempt::PLAIN.request(&job, "", &worker.scratch, None)?).0 {
        Ok(CompilerAnswer::Built { log, .. } | CompilerAnswer::Failed { log }) => Ok(log),
        Err(Failure::Interrupted) => Err(Error::Interrupted),
        Err(failure) => Ok(Error::from(failure).to_string()),
    }
}

fn items(unit: &ProgramUnit) -> options::Options {
    let spelled = |item: &Item| match item {
        Item::Verbatim(text) => options::Options::parse(text).0,
        other => vec![other.clone()],
    };
    options::Options(unit.options.0.iter().flat_map(spelled).collect())
}

fn readable(job: &Job, unit: &ProgramUnit) -> Result<Unit> {
    let mut options = items(unit);
    job.directory.iter().for_each(|dir| options.anchor(dir));
    let cwd = job.directory.clone().filter(|_| job.device.facts().twins.searches_cwd);
    let word = |item: &Item| if let Item::Other(word) = item { Some(word.clone()) } else { None };
    Ok(Unit {
        text: request::text(&unit.source)?,
        includes: cwd.into_iter().chain(options.includes().map(Into::into)).collect(),
        defines: options.defines().map(|(name, value)| (name.into(), value.into())).collect(),
        headers: unit
            .headers
            .iter()
            .map(|(name, text)| Ok((name.clone(), request::text(text)?)))
            .collect::<Result<_>>()?,
        options: options.0.iter().filter_map(word).collect(),
    })
}

/// A unit whose text is preprocessed. It keeps the options that choose the language and the optimisation.
pub(crate) fn with_text(unit: &ProgramUnit, text: String) -> ProgramUnit {
    let (mut options, mut is_operand) = (items(unit), false);
    options.0.retain(|item| {
        let Item::Other(word) = item else { return false };
        let was_operand = std::mem::replace(&mut is_operand, word == "-include");
        !was_operand && !is_operand && word != "-Werror"
    });
    ProgramUnit { source: Source::Text(text.into()), options, headers: Vec::new() }
}
