//! Runs a launch on any device, and reads what came of it.

pub mod compare;
pub mod output;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use kernel_trace::finding::{Finding, NotChecked};
use output::Output;

use crate::build::cache::Entry;
use crate::build::standard;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::execute::executable::{Completed, Executable, Probing, blame_extensions};
use crate::job::level::DebugLevel;
use crate::job::recipe::Text;
use crate::job::scratch::Scratch;
use crate::job::{Environment, Job, Program, Signatures};
use crate::launch::failure::LaunchFailure;
use crate::launch::file::Launch;
use crate::prepare::Builder;
use crate::runtime::oclgrind::{self, sanitizer};
use crate::worker::client::{WaitLimit, Worker};

/// What came of a launch. The outputs are its own, whatever is run later.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Replay {
    /// Why the kernel did not run to its end. There are then no outputs.
    pub failure: Option<LaunchFailure>,
    /// Each buffer and image afterwards.
    pub outputs: Vec<Output>,
    /// What the sanitiser found.
    pub findings: Vec<Finding>,
    /// What it could not look for.
    pub not_checked: Vec<NotChecked>,
    /// How long the kernel ran, by the device's own profiling. The sanitiser has none.
    pub time: Option<Duration>,
    /// What the kernel printed.
    pub printed: String,
    /// Where the replay departed from the launch.
    pub notes: Vec<String>,
}

/// The OpenCL runtimes of this machine, hosted in a child process that is set up to run launches.
///
/// ```
/// use std::process::ExitCode;
///
/// use comgr_capture::{Device, Launch, WaitLimit, Replayer, Text};
///
/// fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
///     if let Some(status) = comgr_capture::serve_if_worker() {
///         return Ok(status);
///     }
///     let dir = tempfile::tempdir()?;
///     let file = dir.path().join("set.launch.json");
///     std::fs::write(&file, r#"{
///         "format": 1, "kernel": "set", "global": [1],
///         "arguments": [{"name": "out", "kind": "buffer", "memory": "out"}], "memory": {"out": {"size": 4}},
///         "program": {"units": [{"sources": ["set.cl"], "options": ""}], "root": "."}
///     }"#)?;
///
///     let mut replayer = Replayer::start(&WaitLimit::default())?;
///     let device = Device::preferred(replayer.devices(), |device| !device.offline)?.clone();
///     let mut replays = Vec::new();
///     for value in [1, 2] {
///         std::fs::write(dir.path().join("set.cl"), format!("kernel void set(global int *out) {{ *out = {value}; }}"))?;
///         replays.push(replayer.run(&Launch::open(&file)?, &device, Text::Copies)?);
///     }
///     assert_eq!([replays[0].outputs[0].head(1)?, replays[1].outputs[0].head(1)?], [["1"], ["2"]]);
///     Ok(ExitCode::SUCCESS)
/// }
/// ```
pub struct Replayer {
    pub(super) builder: Builder,
    /// The first level for a launch that has no capture.
    level: DebugLevel,
    sanitizing: bool,
}

impl Replayer {
    /// Launches are built with their own options and no others.
    pub fn start(wait_limit: &WaitLimit) -> Result<Self> {
        Self::start_in(&Environment::default(), wait_limit)
    }

    pub(crate) fn start_in(environment: &Environment, wait_limit: &WaitLimit) -> Result<Self> {
        let mut builder = Builder::with(Worker::new(environment, wait_limit)?, DebugLevel::OwnOptimisation, false)?;
        builder.settles_standard = false;
        Ok(Self { builder, level: DebugLevel::Plain, sanitizing: false })
    }

    /// Launches run on Oclgrind, the only device. Unless `keep_opt`, they are built without optimisation, which could
    /// remove a faulty access.
    pub fn sanitizing(keep_opt: bool, wait_limit: &WaitLimit) -> Result<Self> {
        let (mut worker, level) = (Worker::new(&Environment::default(), wait_limit)?, DebugLevel::asked_for(keep_opt));
        worker.enter(&Environment { added: sanitizer::variables(&worker.scratch)?, ..Environment::default() });
        let mut builder = Builder::with(worker, level, keep_opt)?;
        builder.devices = vec![Device::select(&builder.devices, oclgrind::FACTS.id)?.clone()];
        builder.settles_standard = false;
        Ok(Self { builder, level, sanitizing: true })
    }

    /// The devices, best first.
    pub fn devices(&self) -> &[Device] {
        self.builder.devices()
    }

    /// What makes launches for it. Its captures have the code that [`Self::run`] would build, with debug information.
    pub fn builder(&mut self) -> &mut Builder {
        &mut self.builder
    }

    /// Builds the launch's program for `device`, at the nearest version of OpenCL C that the device takes.
    pub fn build(&mut self, launch: &Launch, device: &Device, text: Text) -> Result<Result<Executable, LaunchFailure>> {
        let attempt = |program: &Program| {
            let job = Job::new(program.clone(), device, self.level, &self.builder.environment);
            self.build_job(launch, Job { signatures: Signatures::Resolved, ..job }, None)
        };
        let (built, lowered) =
            standard::with_nearest(launch.program(device, text)?, attempt, |built| built.as_ref().err()?.build_log())?;
        Ok(built.map(|mut executable| {
            executable.notes.extend(lowered.map(|lowered| standard::note(device, lowered)));
            executable
        }))
    }

    /// Builds a job that is of the program of `launch`.
    pub(super) fn build_job(
        &mut self,
        launch: &Launch,
        job: Job,
        entry: Option<&Entry>,
    ) -> Result<Result<Executable, LaunchFailure>> {
        let worker = &mut self.builder.worker;
        Ok(match Executable::build(worker, job.clone(), launch.temp_sources().cloned(), entry)? {
            Ok(executable) => Ok(executable),
            Err(log) => {
                blame_extensions(worker, &job, &log)?;
                Err(LaunchFailure::DoesNotBuild(launch.with_own_names(&log)))
            }
        })
    }

    /// Runs a launch once, with the code of `executable` in place of its own program.
    ///
    /// One worker serves launch after launch, of any executables. On a CPU, a kernel that writes out of bounds can damage
    /// it: a crash is then tried again in a fresh one, and [`Self::restart`] is for what may go unnoticed.
    pub fn launch(&mut self, executable: &Executable, launch: &Launch) -> Result<Replay> {
        self.launch_with_probes(executable, launch, None).map(|(replay, _)| replay)
    }

    /// Makes the next launch run in a process in which no kernel has run yet.
    pub fn restart(&mut self) {
        self.builder.worker.stop();
    }

    /// Builds the launch's program for `device`, and runs the launch once, in a process that runs no other.
    pub fn run(&mut self, launch: &Launch, device: &Device, text: Text) -> Result<Replay> {
        self.run_alone(launch, |replayer| replayer.build(launch, device, text))
    }

    pub(super) fn run_alone(
        &mut self,
        launch: &Launch,
        build: impl FnOnce(&mut Self) -> Result<Result<Executable, LaunchFailure>>,
    ) -> Result<Replay> {
        if self.builder.worker.has_run_kernels() {
            self.restart();
        }
        let replay = match build(self)? {
            Ok(executable) => self.launch(&executable, launch),
            Err(failure) => Ok(Replay { failure: Some(failure), ..Replay::default() }),
        };
        self.restart();
        replay
    }

    /// As [`Self::launch`]. The folder that comes with it has the probes' buffer in its dumps.
    pub(super) fn launch_with_probes(
        &mut self,
        executable: &Executable,
        launch: &Launch,
        probes: Option<&Probing>,
    ) -> Result<(Replay, Arc<Scratch>)> {
        let (worker, environment, sanitizing) = (&mut self.builder.worker, &self.builder.environment, self.sanitizing);
        let mut once = |environment: &Environment| {
            let (folder, mut replay) = (Arc::new(Scratch::new()?), Replay::default());
            match executable.run(worker, environment, (launch, probes), &folder.dumps())? {
                Ok(Completed { signature, printed, time }) => {
                    if probes.is_none_or(|(probes, _)| !probes.omits_outputs) {
                        replay.outputs = output::all(launch, &signature, &folder)?;
                    }
                    (replay.printed, replay.time) = (printed, time.filter(|_| !sanitizing));
                }
                Err(why) => replay.failure = Some(why.map_text(|text| launch.with_own_names(text))),
            }
            let is_cut_short = matches!(replay.failure, Some(LaunchFailure::Endless(_)));
            replay.notes.clone_from(&executable.notes);
            if sanitizing {
                read_sanitizer(worker, &executable.files, launch, &mut replay);
            }
            Ok::<_, Error>((replay, folder, is_cut_short))
        };
        let (first, folder, is_cut_short) = once(environment)?;
        let Some(why) = first.failure.as_ref().filter(|_| sanitizing && !is_cut_short) else {
            return Ok((first, folder));
        };
        // Following uninitialised values is what Oclgrind can do least of.
        let (mut second, folder, _) = once(&sanitizer::without_uninitialised(environment))?;
        if second.failure.is_none() {
            let reason = format!("uninitialised values were not looked for, as that failed: {why}");
            second.not_checked.push(NotChecked::part(reason));
        }
        Ok((second, folder))
    }
}

/// Adds what the sanitiser has logged of a program that was built from `files`. A log lasts as long as its process, so
/// each launch has its own.
fn read_sanitizer(worker: &mut Worker, files: &[PathBuf], launch: &Launch, replay: &mut Replay) {
    worker.stop();
    // The compiler may have cut off the part of a path that it shares with its working directory.
    let whole = |name: &Path| {
        let file = files.iter().find(|file| file.ends_with(name)).map_or(name, PathBuf::as_path);
        launch.with_own_names(&file.to_string_lossy()).into()
    };
    let log = sanitizer::read(&worker.scratch, whole);
    sanitizer::forget(&worker.scratch);
    (replay.findings, replay.not_checked) = (log.findings, log.not_checked.into_iter().collect());
    if let Some(why) = log.gave_up {
        (replay.failure, replay.outputs) = (Some(LaunchFailure::Unsupported(why)), Vec::new());
    }
}
