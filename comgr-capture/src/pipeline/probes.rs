//! Makes of a job the job of the same program with probes.

use std::path::PathBuf;

use kernel_trace::{Clang, Instrumented, Options, Table, Unit};

use super::compile::{Delivery, compile};
use super::request;
use crate::data::error::{Error, Result};
use crate::data::job::{Environment, Job, Program, ProgramUnit, Signatures, Source};
use crate::data::level::DebugLevel;
use crate::data::manifest::Status;
use crate::data::problem::Problem;
use crate::data::source::options::{self, Item};
use crate::runtime::registry;
use crate::worker::client::Worker;

/// The clang whose parser reads programs.
pub fn find_clang() -> Result<PathBuf> {
    Ok(clang()?.path().into())
}

fn clang() -> Result<Clang> {
    let others: Vec<_> = registry::ALL.iter().flat_map(|runtime| runtime.behaviour.clangs()).collect();
    Clang::find(&others).map_err(|_| Problem::NoClang.into())
}

enum Failure {
    Reading(kernel_trace::Error),
    Other(Error),
}

impl From<kernel_trace::Error> for Failure {
    fn from(error: kernel_trace::Error) -> Self {
        Self::Reading(error)
    }
}

/// Gives the job with probes, and the table of their sites. The inner error is the log of a program that does not build
/// without probes either.
pub(crate) fn instrument(worker: &mut Worker, job: &Job, options: &Options) -> Result<Result<(Job, Table), String>> {
    let (clang, options) = (clang()?, &Options { never_inlines: job.device.facts().interprets, ..options.clone() });
    let mut parse = |unit: &ProgramUnit| {
        let read = readable(job, unit).map_err(Failure::Other)?;
        clang.parse(&read, |question| ask_device(worker, job, unit, question).map_err(Failure::Other))
    };
    let parsed = job.program.units.iter().map(&mut parse).collect::<Result<Vec<_>, _>>();
    match parsed.and_then(|parsed| Ok(kernel_trace::instrument(&parsed, options)?)) {
        Ok(Instrumented { units, table }) => {
            let units = job.program.units.iter().zip(units).map(|(unit, text)| with_text(unit, text)).collect();
            Ok(Ok((Job { program: Program { units, ..job.program.clone() }, ..job.clone() }, table)))
        }
        Err(Failure::Other(error)) => Err(error),
        Err(_) if worker.patience.stopped() => Err(Error::Interrupted),
        Err(Failure::Reading(error)) => blame(worker, job, error.to_string()).map(Err),
    }
}

/// After a failure with probes: the log of the job without them if that fails too, and else the error that it is ours.
pub(crate) fn blame(worker: &mut Worker, job: &Job, why: String) -> Result<String> {
    let plain = compile(worker, None, &plainly(job, job.program.clone()), Delivery::InWorker)?;
    if plain.status == Status::Built {
        return Err(Problem::Untraceable(why).into());
    }
    Ok(Problem::DoesNotBuild { device: job.device.to_string(), log: job.device.tidy_log(&plain.log) }.to_string())
}

fn plainly(job: &Job, program: Program) -> Job {
    let environment = Environment { keeps_stages: false, ..job.environment.clone() };
    Job { program, level: DebugLevel::Plain, signatures: Signatures::None, environment, ..job.clone() }
}

/// The log of a question, built with a unit's options.
fn ask_device(worker: &mut Worker, job: &Job, unit: &ProgramUnit, question: &str) -> Result<String> {
    let program = Program { units: vec![with_text(unit, question.into())], ..Program::default() };
    Ok(compile(worker, None, &plainly(job, program), Delivery::InWorker)?.log)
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
fn with_text(unit: &ProgramUnit, text: String) -> ProgramUnit {
    let (mut options, mut is_operand) = (items(unit), false);
    options.0.retain(|item| {
        let Item::Other(word) = item else { return false };
        let was_operand = std::mem::replace(&mut is_operand, word == "-include");
        !was_operand && !is_operand && word != "-Werror"
    });
    ProgramUnit { source: Source::Text(text.into()), options, headers: Vec::new() }
}
