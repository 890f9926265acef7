//! Runs a launch on any device, and reads what came of it.

mod output;

use std::fs;
use std::path::Path;

pub use output::{Comparison, Difference, Output};
use serde::Serialize;

use crate::device::Device;
use crate::environment::Wanted;
use crate::error::{Error, IoContext, Result};
use crate::launch::{Launch, Signature};
use crate::runtime::oclgrind;
use crate::source::Text;
use crate::worker::{Execution, Failure, Patience, Request, Worker};

/// What is wrong, in the sanitiser's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FaultKind {
    /// A read or write outside any buffer or array.
    OutOfBounds,
    /// Two work-items touch one address with no barrier between them, and one of them writes.
    DataRace,
    /// Only some of a work-group reach a barrier.
    BarrierDivergence,
    /// Anything else that Oclgrind reports.
    Other,
}

/// A place in the source, and the work-item that was there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Site {
    /// The file and the line, where the sanitiser knows them.
    pub location: Option<dwarf_check::Location>,
    /// The global id.
    pub work_item: Option<[usize; 3]>,
    /// The id of the work-group.
    pub group: Option<[usize; 3]>,
}

/// A fault that the sanitiser found, with its repeats at the same place folded into it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// Its kind.
    pub kind: FaultKind,
    /// What happened.
    pub message: String,
    /// Where it first happened.
    #[serde(flatten)]
    pub site: Site,
    /// The other side of a race.
    pub other: Option<Site>,
    /// How often it happened.
    pub count: usize,
}

/// What came of a launch. The outputs live in the [`Replayer`]'s temp folder.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Replay {
    /// Why the kernel did not run to its end: a build error, or a crash. There are then no outputs.
    pub failure: Option<String>,
    /// Each buffer and image afterwards.
    pub outputs: Vec<Output>,
    /// What the sanitiser found.
    pub faults: Vec<Fault>,
    /// What the kernel printed.
    pub printed: String,
}

/// The OpenCL runtimes of this machine, hosted in a child process that is set up to run launches.
pub struct Replayer {
    worker: Worker,
    devices: Vec<Device>,
    sanitizing: bool,
}

impl Replayer {
    /// Launches are built with their own options and no others.
    pub fn start(patience: &Patience) -> Result<Self> {
        let mut worker = Worker::new(Wanted::NOTHING, patience)?;
        Ok(Self { devices: worker.devices()?, worker, sanitizing: false })
    }

    /// Launches run on Oclgrind, the only device. Unless `keep_opt`, they are built without optimisation, which could
    /// remove a faulty access.
    pub fn sanitizing(keep_opt: bool, patience: &Patience) -> Result<Self> {
        let mut worker = Worker::new(Wanted { debug_options: true, keep_opt, stages: false }, patience)?;
        worker.extra = oclgrind::sanitizer::variables(&worker.scratch)?;
        let devices = vec![Device::select(&worker.devices()?, oclgrind::ID)?.clone()];
        Ok(Self { devices, worker, sanitizing: true })
    }

    /// The devices, best first.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// Builds the launch's program for `device`, and runs the launch once.
    pub fn run(&mut self, launch: &Launch, device: &Device, text: Text) -> Result<Replay> {
        let job = launch.job(device, text, self.worker.wanted, &self.worker.scratch)?;
        let files: Vec<_> = job.program.files().into_iter().map(|file| file.name).collect();
        let outputs = self.worker.scratch.dumps();
        let execution = Execution { job, file: launch.path().into(), outputs: Some(outputs.clone()) };
        let mut replay = Replay::default();
        match self.worker.call::<Result<Signature, String>>(&Request::Execute(execution)) {
            Ok(Ok(signature)) => replay.outputs = output::all(launch, &signature, &outputs)?,
            Ok(Err(log)) => replay.failure = Some(log),
            Err(Failure::Died(how)) => replay.failure = Some(format!("the launch crashed with {how}")),
            Err(failure) => return Err(Error::from(failure)),
        }
        if replay.failure.is_none() {
            let path = self.worker.output_file();
            replay.printed = String::from_utf8_lossy(&fs::read(&path).context("read", &path)?).into_owned();
        }
        if self.sanitizing {
            // The compiler may have cut off the part of a path that it shares with its working directory.
            let whole = |name: &Path| files.iter().find(|file| file.ends_with(name)).cloned().unwrap_or(name.into());
            replay.faults = oclgrind::sanitizer::faults(&self.worker.scratch, whole);
        }
        Ok(replay)
    }
}
