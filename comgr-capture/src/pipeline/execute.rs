//! Runs a launch in a worker.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use regex_lite::Regex;

use super::compile::{Delivery, compile};
use super::executable::Executable;
use crate::data::error::{Error, IoContext, Result};
use crate::data::job::Job;
use crate::data::launch::file::Launch;
use crate::data::manifest::Status;
use crate::data::problem::Problem;
use crate::data::protocol::{Code, Execute, ListExtensions, PROBES_FILE, TIME_FILE};
use crate::data::refusal::Refusal;
use crate::data::signature::Signature;
use crate::worker::client::{Failure, Worker};

/// How a launch ended.
pub(crate) enum Ending {
    /// Its memories are in the folder for outputs.
    Ran { signature: Signature, printed: String },
    /// The program did not build, or the kernel crashed or did not end.
    Failed(String),
}

/// Loads an executable, and runs `launch` once.
pub(crate) fn load_and_run(
    worker: &mut Worker,
    executable: &Executable,
    launch: &Launch,
    outputs: &Path,
) -> Result<Ending> {
    run(worker, executable.request(launch)?, outputs)
}

/// Builds a job, and runs `launch` once from the very program that the worker then holds.
pub(crate) fn build_and_run(worker: &mut Worker, job: &Job, launch: &Launch, outputs: &Path) -> Result<Ending> {
    let request = match build(worker, job, launch)? {
        Ok(request) => request,
        Err(failure) => return blame_extensions(worker, job, &failure).map(|()| Ending::Failed(failure)),
    };
    if request.signature.is_none() {
        // An interpreter finds out only as it makes the kernel that a function has no definition.
        blame_extensions(worker, job, "the kernel cannot be made: it calls a function that is not declared")?;
    }
    run(worker, request, outputs)
}

/// The same for a job with probes. `prepare` makes its kernel's signature that of the launch, and gives the start and the
/// size of the probes' buffer. The inner error is that of a failed build.
pub(crate) fn build_and_probe(
    worker: &mut Worker,
    job: &Job,
    launch: &Launch,
    outputs: &Path,
    prepare: impl Fn(&mut Signature) -> Result<(Vec<u8>, usize)>,
) -> Result<Result<Ending, String>> {
    let mut request = match build(worker, job, launch)? {
        Ok(request) => request,
        Err(failure) => return Ok(Err(failure)),
    };
    let Some(signature) = &mut request.signature else { return Ok(Err("the kernel cannot be made".into())) };
    let ((start, size), path) = (prepare(signature)?, outputs.join(PROBES_FILE));
    let write = |mut file: File| file.write_all(&start).and_then(|()| file.set_len(size as u64));
    File::create(&path).and_then(write).context("write", &path)?;
    run(worker, Execute { has_probes: true, ..request }, outputs).map(Ok)
}

/// The request that runs `launch` from the program that the worker now holds, or why that did not build.
fn build(worker: &mut Worker, job: &Job, launch: &Launch) -> Result<Result<Execute, String>> {
    if job.device.offline {
        return Err(Refusal::Offline { device: job.device.to_string() }.into());
    }
    let built = compile(worker, None, job, Delivery::InWorker)?;
    match built.status {
        Status::Built => Ok(Ok(launch.request(&job.device, Code::LastCompiled, &built.kernels, &built.signatures)?)),
        Status::TimedOut => Err(Error::Runtime(built.log)),
        _ => {
            Ok(Err(Problem::DoesNotBuild { device: job.device.to_string(), log: job.device.tidy_log(&built.log) }
                .to_string()))
        }
    }
}

fn run(worker: &mut Worker, request: Execute, outputs: &Path) -> Result<Ending> {
    let (answer, printed) = worker.ask_and_listen(Execute { outputs: Some(outputs.into()), ..request });
    // A kernel may have written anywhere, and nothing of its launch is released.
    worker.stop();
    match answer {
        Ok(signature) => Ok(Ending::Ran { signature, printed: String::from_utf8_lossy(&printed).into_owned() }),
        Err(Failure::Died(how)) => Ok(Ending::Failed(format!("the launch crashed with {how}"))),
        Err(Failure::TimedOut(limit)) if outputs.join(TIME_FILE).metadata().is_ok_and(|file| file.len() == 0) => {
            Ok(Ending::Failed(Problem::Endless(limit).worded()))
        }
        Err(failure) => Err(failure.into()),
    }
}

/// Blames a failed build on the extensions that the device lacks, if the compiler complains of any.
fn blame_extensions(worker: &mut Worker, job: &Job, log: &str) -> Result<()> {
    let regex = |pattern| Regex::new(pattern).expect("the pattern is valid");
    let (named, enabled) =
        (regex(r"\b(cl_(?:khr|ext|amd|intel|nv|arm)_\w+)"), regex(r"EXTENSION\s+(cl_\w+)\s*:\s*enable"));
    let mut wanted: BTreeSet<_> = named.captures_iter(log).map(|found| found[1].to_owned()).collect();
    // Some compilers pass over the pragma in silence, and then miss the extension's functions.
    if wanted.is_empty() && log.contains("declar") && !log.contains("undeclared identifier") {
        for file in &job.program.files {
            wanted.extend(enabled.captures_iter(&String::from_utf8_lossy(&file.text)).map(|found| found[1].to_owned()));
        }
    }
    let present = worker.ask(ListExtensions(job.device.clone()))?;
    let extensions: Vec<_> = wanted.into_iter().filter(|name| !present.contains(name)).collect();
    if extensions.is_empty() {
        return Ok(());
    }
    Err(Refusal::MissingExtensions { device: job.device.to_string(), extensions, log: log.into() }.into())
}
