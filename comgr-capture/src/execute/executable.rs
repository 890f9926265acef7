//! A built program, and launches of it in a worker.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use regex_lite::Regex;
use tempfile::TempDir;

use crate::build::cache::{Contents, Entry};
use crate::build::clang::with_text;
use crate::build::compile::{Compilation, Delivery, compile};
use crate::capture::manifest::{Build, Status};
use crate::device::Device;
use crate::error::problem::Problem;
use crate::error::refusal::Refusal;
use crate::error::{IoContext, Result};
use crate::job::scratch::Scratch;
use crate::job::{Environment, Job, Signatures, Variables};
use crate::launch::failure::LaunchFailure;
use crate::launch::file::Launch;
use crate::source::options::join;
use crate::types::signature::Signature;
use crate::worker::client::{Failure, Worker};
use crate::worker::protocol::{Binary, Execute, ListExtensions, Load, PROBES_FILE, Probes, ProgramId, TIME_FILE};

/// A program that is built for one device, and runs any number of launches of its kernels.
///
/// The worker keeps it between launches. It is built or loaded again only if the worker has lost it, as after a crash,
/// or if it may have program-scope variables, with which every launch starts afresh.
#[derive(Debug)]
pub struct Executable {
    id: ProgramId,
    device: Device,
    code: Code,
    kernels: Vec<String>,
    signatures: Vec<Signature>,
    /// The files that it was built from.
    pub(crate) files: Vec<PathBuf>,
    /// Where its build departed from what was asked.
    pub(crate) notes: Vec<String>,
}

/// What a worker gets it from, and the temp folder that must last as long.
#[derive(Debug)]
enum Code {
    Source { job: Box<Job>, cache_variables: Variables, _folder: Option<Arc<TempDir>> },
    Binary { binary: Binary, _folder: Arc<Scratch> },
}

/// A launch that has run to its end. Its memories are in the folder for outputs.
pub(crate) struct Completed {
    pub signature: Signature,
    pub printed: String,
    /// By the device's own profiling, if that tells.
    pub time: Option<Duration>,
}

/// What a run with probes has beside its launch, and how their buffer starts.
pub(crate) type Probing = (Probes, Vec<u8>);

impl Executable {
    /// Builds a job, whose sources may lie in `folder`, unless `entry` has it. The inner error says why it does not build.
    pub(crate) fn build(
        worker: &mut Worker,
        mut job: Job,
        folder: Option<Arc<TempDir>>,
        entry: Option<&Entry>,
    ) -> Result<Result<Self, String>> {
        if job.device.offline {
            return Err(Refusal::Offline { device: job.device.to_string() }.into());
        }
        let (id, device, files) = (ProgramId::unique(), job.device.clone(), job.program.files.iter());
        let files = files.map(|file| file.name.clone()).collect();
        let cache_variables = entry.map(|entry| entry.variables(&job.device)).unwrap_or_default();
        let entry = entry.filter(|_| cache_variables.is_empty());
        job.environment.added.extend(cache_variables.clone());
        if let Some((code, Contents { kernels, signatures, .. })) =
            entry.and_then(|entry| load(worker, &job, id, entry))
        {
            return Ok(Ok(Self { id, device, code, kernels, signatures, files, notes: Vec::new() }));
        }
        let delivery = if entry.is_some() { Delivery::Both(id) } else { Delivery::InWorker(id) };
        Ok(build_in_worker(worker, &job, delivery)?.map(|Compilation { kernels, signatures, binary, .. }| {
            // A cache that is full or read-only only costs time.
            _ = entry
                .filter(|_| !binary.is_empty())
                .map(|entry| entry.write(&binary, kernels.clone(), signatures.clone()));
            let code = Code::Source { job: job.into(), cache_variables, _folder: folder };
            Self { id, device, code, kernels, signatures, files, notes: Vec::new() }
        }))
    }

    /// One that is loaded from the `binary` of a build, which lies in `folder`.
    pub(super) fn of_binary(build: &Build, binary: Binary, folder: Arc<Scratch>) -> Self {
        Self {
            id: ProgramId::unique(),
            device: build.device.clone(),
            code: Code::Binary { binary, _folder: folder },
            kernels: build.kernels.clone(),
            signatures: build.signatures.clone(),
            files: build.originals().collect(),
            notes: Vec::new(),
        }
    }

    /// The device that it is for.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The signature of one of its kernels, unless the runtime cannot make that kernel.
    pub fn signature(&self, kernel: &str) -> Result<Option<&Signature>> {
        if !self.kernels.iter().any(|name| name == kernel) {
            return Err(Refusal::NoSuchKernel { name: kernel.into(), kernels: self.kernels.clone() }.into());
        }
        Ok(self.signatures.iter().find(|signature| signature.kernel == kernel))
    }

    /// Makes a kernel with probes look as it was written, without its last parameter.
    pub(crate) fn hide_probe_parameter(&mut self, kernel: &str) {
        self.signatures.retain_mut(|signature| signature.kernel == kernel && signature.parameters.pop().is_some());
    }

    /// Runs a launch, and leaves its memories in `outputs`. A worker that has lost the program gets `environment`.
    pub(crate) fn run(
        &self,
        worker: &mut Worker,
        environment: &Environment,
        (launch, probes): (&Launch, Option<&Probing>),
        outputs: &Path,
    ) -> Result<Result<Completed, LaunchFailure>> {
        let signature = self.signature(launch.kernel())?.cloned();
        if let (None, Code::Source { job, .. }) = (&signature, &self.code) {
            // An interpreter finds out only as it makes the kernel that a function has no definition.
            blame_extensions(worker, job, "the kernel cannot be made: it calls a function that is not declared")?;
        }
        let request = Execute {
            outputs: Some(outputs.into()),
            probes: probes.map(|(probes, _)| probes.clone()),
            ..launch.request(self.id, signature)?
        };
        let once = |worker: &mut Worker| {
            _ = fs::remove_file(outputs.join(TIME_FILE));
            if let Some((_, start)) = probes {
                let path = outputs.join(PROBES_FILE);
                fs::write(&path, start).context("write", &path)?;
            }
            self.execute(worker, environment, &request, outputs)
        };
        // On a CPU, an earlier kernel may have written anywhere in the process. So a crash counts only in a fresh one.
        let was_used = worker.has_run_kernels();
        match once(worker)? {
            Err(LaunchFailure::Crashed(_)) if was_used => once(worker),
            result => Ok(result),
        }
    }

    fn execute(
        &self,
        worker: &mut Worker,
        environment: &Environment,
        request: &Execute,
        outputs: &Path,
    ) -> Result<Result<Completed, LaunchFailure>> {
        let is_lost = |response: &Result<_, _>| matches!(response, Err(Failure::Refused(Refusal::ProgramNotKept)));
        let first = worker.is_running().then(|| worker.execute(request)).filter(|(response, _)| !is_lost(response));
        let (response, printed) = match (first, &self.code) {
            (Some(first), _) => first,
            (None, Code::Source { job, cache_variables, .. }) => {
                let mut job =
                    Job { signatures: Signatures::Declared, environment: environment.clone(), ..*job.clone() };
                job.environment.added.extend(cache_variables.clone());
                if let Err(log) = build_in_worker(worker, &job, Delivery::InWorker(self.id))? {
                    return Ok(Err(LaunchFailure::DoesNotBuild(log)));
                }
                worker.execute(request)
            }
            (None, Code::Binary { binary, .. }) => {
                worker.enter(environment);
                match worker.ask(Load { id: self.id, device: self.device.clone(), binary: binary.clone() }) {
                    Ok(()) => worker.execute(request),
                    Err(failure) => (Err(failure), Vec::new()),
                }
            }
        };
        let clock = fs::read_to_string(outputs.join(TIME_FILE)).ok();
        Ok(match response {
            Ok(signature) => {
                let time = clock.and_then(|text| text.parse().ok()).filter(|&time| time > 0).map(Duration::from_nanos);
                Ok(Completed { signature, printed: String::from_utf8_lossy(&printed).into_owned(), time })
            }
            Err(Failure::Died(how)) => Err(LaunchFailure::Crashed(how)),
            Err(Failure::Refused(Refusal::KernelStopped { name, code })) => {
                // A driver refuses all further work in a context that has faulted.
                worker.stop();
                Err(LaunchFailure::Faulted(format!("{name} ({code})")))
            }
            Err(Failure::TimedOut(limit)) if clock.as_deref() == Some("") => Err(LaunchFailure::Endless(limit)),
            Err(failure) => return Err(failure.into()),
        })
    }
}

/// Has the worker keep the binary of `entry` under `id`, if there is one that the runtime takes.
fn load(worker: &mut Worker, job: &Job, id: ProgramId, entry: &Entry) -> Option<(Code, Contents)> {
    let ((bytes, contents), folder) = (entry.read()?, Scratch::new().ok()?);
    // Another trace may delete the entry.
    let file = folder.path().join("binary");
    fs::write(&file, bytes).ok()?;
    let options = job.program.units.first().filter(|_| job.program.link_options.is_none());
    let options = options.map(|unit| with_text(unit, String::new()).options.to_string()).unwrap_or_default();
    let options = join([&options, job.device.facts().uniformity_options(&options)]);
    let binary = Binary { file: file.as_path().into(), options };
    worker.enter(&job.environment);
    worker.ask(Load { id, device: job.device.clone(), binary: binary.clone() }).ok()?;
    Some((Code::Binary { binary, _folder: folder.into() }, contents))
}

/// Has the worker keep a job's program. The inner error says why it does not build.
fn build_in_worker(worker: &mut Worker, job: &Job, delivery: Delivery) -> Result<Result<Compilation, String>> {
    let was_used = worker.has_run_kernels();
    let built = compile(worker, None, job, delivery)?;
    match built.status {
        Status::Built => Ok(Ok(built)),
        Status::Crashed if was_used => build_in_worker(worker, job, delivery),
        Status::TimedOut => Err(Problem::BuildTimedOut(built.log).into()),
        _ => {
            let (device, log) = (job.device.to_string(), job.device.tidy_log(&built.log));
            Ok(Err(Problem::DoesNotBuild { device, log }.to_string()))
        }
    }
}

/// Blames a failed build on the extensions that the device lacks, if the compiler complains of any.
pub(crate) fn blame_extensions(worker: &mut Worker, job: &Job, log: &str) -> Result<()> {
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
