//! Keeps the IR after each pass of the compiler. That takes a build of its own, in a process of its own: the options
//! that make LLVM print stay in force there, and would print again for each stage that is kept.

use std::collections::BTreeSet;
use std::path::Path;

use kernel_listing::passes::{Archive, likely_functions};

use super::compile::{Delivery, compile};
use crate::capture::manifest::{Build, Status};
use crate::capture::stage::{FileFormat, PASSES, Stage};
use crate::error::Result;
use crate::files::folder;
use crate::job::level::DebugLevel;
use crate::job::{Environment, Job, Program, ProgramUnit, Signatures, Source};
use crate::runtime::behaviour::OtherFile;
use crate::worker::client::{WaitLimit, Worker};

/// The archive, or why there is none.
pub(crate) type Passes = Result<OtherFile, String>;

/// Those of every function. LLVM goes through the whole module each time that it prints one, so the time grows with the
/// square of the program.
pub(crate) fn of_all(job: &Job, wait_limit: &WaitLimit) -> Result<Passes> {
    record(job, None, wait_limit)
}

/// Those of some kernels of `build`, which is in `dir`. `None` if it has none of them.
pub(crate) fn of_kernels(
    job: &Job,
    kernels: &[String],
    dir: &Path,
    build: &Build,
    wait_limit: &WaitLimit,
) -> Result<Option<Passes>> {
    // A build that failed lists no kernels.
    if build.status.is_success() && !kernels.iter().any(|kernel| build.kernels.contains(kernel)) {
        return Ok(None);
    }
    let texts = build.files(Stage::Preprocessed, FileFormat::I).flat_map(|file| &file.path);
    let texts = texts.map(|path| folder::read(dir, path)).collect::<Result<Vec<_>>>()?;
    let mut functions = likely_functions(texts.concat(), kernels);
    // The dumps of the whole module show what has been missed.
    loop {
        let file = match record(job, Some(&functions), wait_limit)? {
            Ok(file) => file,
            none => return Ok(Some(none)),
        };
        match Archive::open(&file.bytes).and_then(|archive| archive.of_kernels(kernels)) {
            Ok((used, _)) if used.is_empty() => return Ok(None),
            Ok((used, bytes)) if used.is_subset(&functions) => return Ok(Some(Ok(OtherFile { bytes, ..file }))),
            Ok((used, _)) => functions.extend(used),
            Err(error) => return Ok(Some(Err(error.to_string()))),
        }
    }
}

fn record(job: &Job, functions: Option<&BTreeSet<String>>, wait_limit: &WaitLimit) -> Result<Passes> {
    let choices = match job.device.facts().stages.passes {
        Ok(choices) => choices,
        Err(why) => return Ok(Err(why.into())),
    };
    let environment = Environment { keeps_stages: false, ..job.environment.clone() };
    let mut worker = Worker::new(&environment, wait_limit)?;
    let mut job = Job { signatures: Signatures::None, environment, ..job.clone() };
    for (number, &options) in choices.iter().enumerate() {
        job.pass_options = options.into();
        if number + 1 == choices.len() || is_accepted(&job, &mut worker)? {
            break;
        }
    }
    // A symbol that an option cannot hold has all printed.
    let is_plain = |name: &String| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
    if let Some(functions) = functions.filter(|functions| functions.iter().all(is_plain)) {
        let option = job.device.facts().stages.passes_of;
        job.pass_options.extend(
            ["*"].into_iter().chain(functions.iter().map(|name| &**name)).map(|name| format!(" {option}{name}")),
        );
    }
    let built = compile(&mut worker, None, &job, Delivery::Nowhere)?;
    let found = built.other_stages.into_iter().find(|file| file.stage == PASSES);
    // What a compiler printed before it crashed is of most use.
    Ok(found.filter(|_| built.status != Status::TimedOut).ok_or_else(|| match built.status {
        Status::Built => "the compiler printed none".into(),
        status => format!("with the options that print them: {status}"),
    }))
}

/// Whether the compiler knows the job's options for passes.
fn is_accepted(job: &Job, worker: &mut Worker) -> Result<bool> {
    let unit = ProgramUnit {
        source: Source::Text(b"kernel void probe() {}".into()),
        options: Default::default(),
        headers: Vec::new(),
    };
    let probe =
        Job { program: Program { units: vec![unit], ..Program::default() }, level: DebugLevel::Plain, ..job.clone() };
    let is_built = compile(worker, None, &probe, Delivery::Nowhere)?.status == Status::Built;
    // LLVM prints the module that it starts from, and may keep its options, once in a process.
    worker.stop();
    Ok(is_built)
}
