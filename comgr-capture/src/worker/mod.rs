//! The child process that hosts OpenCL. Runtimes read their variables once, abort and hang, so none is loaded in ours.
//!
//! A worker is the caller's own executable with a first argument that [`serve_if_worker`] knows. It greets with its
//! devices, then answers one line of JSON with another, over a socket that is its standard input.

mod compile;
pub(crate) mod crew;
mod execute;
mod limits;
mod opencl;
mod serve;
mod signature;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use compile::Job;
pub(crate) use execute::Execution;
pub use serve::serve_if_worker;

use crate::device::Device;
use crate::environment::{self, Wanted};
use crate::error::{Error, IoContext, Result};
use crate::runtime::{self, Derivation};
use crate::scratch::Scratch;

/// The first argument of a worker that answers requests.
const SERVE: &str = "--internal-worker";
/// The first argument of a worker that runs one launch and ends, as a debugger's inferior does.
const EXECUTE: &str = "--internal-launch";

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Answered with [`Built`]. The program binary goes to the file.
    Build(Job, PathBuf),
    /// Answered with the kernels' signatures.
    Describe(Job),
    /// Answered with how it was done.
    Derive { device: Device, what: Derivation, from: PathBuf, to: PathBuf },
    /// Answered with the kernel's signature.
    Execute(Execution),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Built {
    pub success: bool,
    pub log: String,
    pub kernels: Vec<String>,
}

/// Why a request got no answer.
#[derive(Debug)]
pub(crate) enum Failure {
    /// The worker lives, and says why it could not.
    Refused(String),
    /// How the process ended, and its last words.
    Died(String),
    TimedOut(Duration),
    Interrupted,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(message) => Self::Runtime(message),
            Failure::Died(how) => Self::Runtime(format!("the OpenCL runtime crashed: {how}")),
            Failure::TimedOut(limit) => Self::Runtime(format!(
                "the OpenCL runtime gave no answer in {} s; allow more with --timeout",
                limit.as_secs()
            )),
            Failure::Interrupted => Self::Interrupted,
        }
    }
}

/// When to stop waiting for a runtime.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Patience {
    /// The time allowed for one build or launch.
    pub timeout: Duration,
    /// Raise it, from a signal handler say, to end the work with [`Error::Interrupted`].
    pub stop: Arc<AtomicBool>,
}

impl Default for Patience {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(600), stop: Arc::default() }
    }
}

impl Patience {
    pub(crate) fn stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}

pub(crate) fn executable() -> Result<PathBuf> {
    std::env::current_exe().context("find", "our own executable".as_ref())
}

/// The arguments that make our executable run one launch and end.
pub(crate) fn execute_arguments(execution: &Execution) -> Result<[String; 2]> {
    let json = serde_json::to_string(execution).context("describe", &execution.file)?;
    Ok([EXECUTE.into(), json])
}

/// Our end of a worker. The process starts when it is first needed, and again after it has died.
pub(crate) struct Worker {
    process: Option<Process>,
    pub scratch: Scratch,
    pub wanted: Wanted,
    patience: Patience,
    /// Variables on top of the runtimes' own.
    pub extra: Vec<(String, String)>,
}

struct Process {
    child: Child,
    socket: BufReader<UnixStream>,
    devices: Result<Vec<Device>, String>,
}

impl Drop for Process {
    fn drop(&mut self) {
        // It holds nothing that needs an orderly end, and runtimes are slow to unload.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Worker {
    pub fn new(wanted: Wanted, patience: &Patience) -> Result<Self> {
        Ok(Self { process: None, scratch: Scratch::new()?, wanted, patience: patience.clone(), extra: Vec::new() })
    }

    pub fn devices(&mut self) -> Result<Vec<Device>> {
        let greeting = self.started().map_err(|failure| match failure {
            Failure::Died(how) => Failure::Refused(format!(
                "an OpenCL runtime crashed as it was loaded: {how}\n`ocldbg doctor` says which one"
            )),
            other => other,
        });
        greeting?.devices.clone().map_err(Error::Device)
    }

    pub fn call<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T, Failure> {
        let line = serde_json::to_string(request).map_err(|error| Failure::Refused(error.to_string()))?;
        // If it has died, the read says how.
        _ = self.started()?.socket.get_mut().write_all(format!("{line}\n").as_bytes());
        self.receive::<Result<T, String>>()?.map_err(Failure::Refused)
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    /// The file that takes the process's standard output and error.
    pub fn output_file(&self) -> PathBuf {
        self.scratch.path().join("output")
    }

    fn started(&mut self) -> Result<&mut Process, Failure> {
        if self.process.is_none() {
            self.process =
                Some(self.spawn().map_err(|error| Failure::Refused(format!("cannot start a worker: {error}")))?);
            let devices = self.receive()?;
            self.process.as_mut().expect("it has just answered").devices = devices;
        }
        Ok(self.process.as_mut().expect("it was started above"))
    }

    fn spawn(&self) -> std::io::Result<Process> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(Duration::from_millis(50)))?;
        let output = File::create(self.output_file())?;
        let mut command = Command::new(std::env::current_exe()?);
        command.envs(environment::of_all_runtimes(&self.scratch, self.wanted));
        for name in runtime::harmful_variables() {
            command.env_remove(name);
        }
        command.envs(self.extra.iter().cloned()).env("TMPDIR", self.scratch.temp());
        command.arg(SERVE).arg(self.scratch.path());
        command.stdin(OwnedFd::from(theirs)).stdout(output.try_clone()?).stderr(output);
        Ok(Process { child: command.spawn()?, socket: BufReader::new(ours), devices: Ok(Vec::new()) })
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Failure> {
        let mut process = self.process.take().expect("a request was sent to it");
        let (start, mut line) = (Instant::now(), Vec::new());
        loop {
            let read = process.socket.read_until(b'\n', &mut line);
            // Ctrl-C reaches the worker too, and must not look like a crash.
            if self.patience.stopped() {
                return Err(Failure::Interrupted);
            }
            match read {
                Err(error) if error.kind() == ErrorKind::WouldBlock && start.elapsed() < self.patience.timeout => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    return Err(Failure::TimedOut(self.patience.timeout));
                }
                _ => break,
            }
        }
        if let Ok(answer) = serde_json::from_slice(&line) {
            self.process = Some(process);
            return Ok(answer);
        }
        let status = process.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        let output = fs::read(self.output_file()).unwrap_or_default();
        let last_words = String::from_utf8_lossy(&output[output.len().saturating_sub(4000)..]);
        Err(Failure::Died(format!("{status}\n{}", last_words.trim()).trim().to_owned()))
    }
}
