//! Runs a launch on any device, and reads what came of it.

pub mod compare;
pub mod output;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use output::Output;

use super::prepare::{Builder, Plan};
use crate::data::device::Device;
use crate::data::error::{Error, Result};
use crate::data::fault::Fault;
use crate::data::job::{Environment, Job, Program, Signatures};
use crate::data::launch::file::Launch;
use crate::data::launch::variation::Variation;
use crate::data::level::DebugLevel;
use crate::data::protocol::TIME_FILE;
use crate::data::recipe::Text;
use crate::data::scratch::Scratch;
use crate::data::signature::Signature;
use crate::data::writer::StagedCapture;
use crate::pipeline::executable::Executable;
use crate::pipeline::execute::{self, Ending};
use crate::pipeline::standard;
use crate::runtime::oclgrind::{self, sanitizer};
use crate::worker::client::{Patience, Worker};

/// What came of a launch. The outputs are its own, whatever is run later.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Replay {
    /// Why the kernel did not run to its end: a build error, a crash, or the time limit. There are then no outputs.
    pub failure: Option<String>,
    /// Each buffer and image afterwards.
    pub outputs: Vec<Output>,
    /// What the sanitiser found.
    pub faults: Vec<Fault>,
    /// How long the kernel ran, by the device's own profiling. The sanitiser has none.
    pub time: Option<Duration>,
    /// What the kernel printed.
    pub printed: String,
    /// Where the replay departed from the launch, and what the sanitiser could not look for.
    pub notes: Vec<String>,
}

/// The OpenCL runtimes of this machine, hosted in a child process that is set up to run launches.
///
/// ```
/// use std::process::ExitCode;
///
/// use comgr_capture::{Device, Launch, Patience, Replayer, Text};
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
///     let mut replayer = Replayer::start(&Patience::default())?;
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
    pub fn start(patience: &Patience) -> Result<Self> {
        let builder =
            Builder::with(Worker::new(&Environment::default(), patience)?, DebugLevel::OwnOptimisation, false)?;
        Ok(Self { builder, level: DebugLevel::Plain, sanitizing: false })
    }

    /// Launches run on Oclgrind, the only device. Unless `keep_opt`, they are built without optimisation, which could
    /// remove a faulty access.
    pub fn sanitizing(keep_opt: bool, patience: &Patience) -> Result<Self> {
        let (mut worker, level) = (Worker::new(&Environment::default(), patience)?, DebugLevel::asked_for(keep_opt));
        worker.enter(&Environment { added: sanitizer::variables(&worker.scratch)?, ..Environment::default() });
        let mut builder = Builder::with(worker, level, keep_opt)?;
        builder.devices = vec![Device::select(&builder.devices, oclgrind::FACTS.id)?.clone()];
        Ok(Self { builder, level, sanitizing: true })
    }

    /// The devices, best first.
    pub fn devices(&self) -> &[Device] {
        self.builder.devices()
    }

    /// Builds a plan into a capture of the code that will run: with debug information, and optimised as [`Self::run`]
    /// would have it. Gives the kernels' signatures with it, if the first build succeeded.
    pub fn prepare(&mut self, plan: &Plan, dir: &Path) -> Result<(StagedCapture, Vec<Signature>)> {
        self.builder.environment.keeps_stages = true;
        let prepared = self.stage(plan, dir);
        self.builder.environment.keeps_stages = false;
        prepared
    }

    /// As [`Self::prepare`], but sooner: the capture has only the sources, which is enough to make a launch.
    pub fn describe(&mut self, plan: &Plan, dir: &Path) -> Result<(StagedCapture, Vec<Signature>)> {
        let level = std::mem::replace(&mut self.builder.level, DebugLevel::Plain);
        let described = self.stage(plan, dir);
        self.builder.level = level;
        described
    }

    fn stage(&mut self, plan: &Plan, dir: &Path) -> Result<(StagedCapture, Vec<Signature>)> {
        let capture = self.builder.stage(&Plan { for_launch: true, ..plan.clone() }, dir, |_| {})?;
        let signatures = capture.capture().builds().first().map(|build| build.signatures.clone()).unwrap_or_default();
        Ok((capture, signatures))
    }

    /// Builds the launch's program for `device`, and runs the launch once.
    pub fn run(&mut self, launch: &Launch, device: &Device, text: Text) -> Result<Replay> {
        let program = launch.program(device, text)?;
        let files: Vec<_> = program.files.iter().map(|file| file.name.clone()).collect();
        let attempt = |program: &Program| {
            let job = Job::new(program.clone(), device, self.level, &self.builder.environment);
            self.replay(launch, &files, |worker, outputs| {
                let job =
                    Job { environment: worker.environment().clone(), signatures: Signatures::Resolved, ..job.clone() };
                execute::build_and_run(worker, &job, launch, outputs)
            })
        };
        let (mut replay, lowered) = standard::with_nearest(program, attempt, |replay| replay.failure.as_ref())?;
        replay.notes.extend(lowered.map(|lowered| standard::note(device, lowered)));
        Ok(replay)
    }

    /// As [`Builder::vary`]. The version of OpenCL C may be left for [`Self::run`] to settle.
    pub fn vary(&mut self, launch: &Launch, variation: &Variation, device: &Device) -> Result<(Launch, Vec<String>)> {
        self.builder.vary_and_try(launch, variation, device, false)
    }

    /// Loads the binary of a build from [`Self::prepare`], and runs the launch once.
    pub fn run_executable(&mut self, launch: &Launch, executable: &Executable) -> Result<Replay> {
        let program = launch.program(&executable.build().device, Text::Originals)?;
        let files: Vec<_> = program.files.into_iter().map(|file| file.name).collect();
        self.replay(launch, &files, |worker, outputs| execute::load_and_run(worker, executable, launch, outputs))
    }

    /// `files` are those that the program was built from.
    pub(super) fn replay(
        &mut self,
        launch: &Launch,
        files: &[PathBuf],
        run: impl Fn(&mut Worker, &Path) -> Result<Ending>,
    ) -> Result<Replay> {
        let (worker, environment) = (&mut self.builder.worker, &self.builder.environment);
        let sanitizing = self.sanitizing;
        let once = |worker: &mut Worker, environment: &Environment| {
            let (folder, start) = (Arc::new(Scratch::new()?), Instant::now());
            worker.enter(environment);
            sanitizer::forget(&worker.scratch);
            let mut replay = match run(worker, &folder.dumps())? {
                Ending::Ran { signature, printed } => {
                    Replay { outputs: output::all(launch, &signature, &folder)?, printed, ..Replay::default() }
                }
                Ending::Failed(why) => Replay { failure: Some(launch.with_own_names(&why)), ..Replay::default() },
            };
            let clock = std::fs::read_to_string(folder.dumps().join(TIME_FILE)).ok();
            let is_cut_short = clock.as_deref() == Some("") && start.elapsed() >= worker.patience.timeout;
            replay.time = clock
                .and_then(|text| text.parse().ok())
                .filter(|&time| time > 0 && !sanitizing)
                .map(Duration::from_nanos);
            // The compiler may have cut off the part of a path that it shares with its working directory.
            let whole = |name: &Path| {
                let file = files.iter().find(|file| file.ends_with(name)).map_or(name, PathBuf::as_path);
                launch.with_own_names(&file.to_string_lossy()).into()
            };
            let log = sanitizer::read(&worker.scratch, whole);
            (replay.faults, replay.notes) = (log.faults, log.note.into_iter().collect());
            if let Some(why) = log.gave_up {
                (replay.failure, replay.outputs) = (Some(why), Vec::new());
            }
            Ok::<_, Error>((replay, is_cut_short))
        };
        let (first, is_cut_short) = once(worker, environment)?;
        let Some(why) = first.failure.as_ref().filter(|_| sanitizing && !is_cut_short) else { return Ok(first) };
        // Following uninitialised values is what Oclgrind can do least of.
        let (mut second, _) = once(worker, &sanitizer::without_uninitialised(environment))?;
        if second.failure.is_none() {
            second.notes.push(format!("uninitialised values were not looked for, as that failed: {why}"));
        }
        Ok(second)
    }
}
