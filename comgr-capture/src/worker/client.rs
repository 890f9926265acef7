//! Our end of a worker.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::delegate::Delegate;
use super::protocol::{Compile, CompilerAnswer, Execute, Greeting, Query, Request};
use super::role;
use crate::device::Device;
use crate::error::problem::Problem;
use crate::error::refusal::{Refusal, system};
use crate::error::{Error, Result};
use crate::job::scratch::Scratch;
use crate::job::{Environment, Variables};
use crate::runtime::facts::RuntimeFacts;
use crate::runtime::variables;
use crate::types::signature::Signature;

/// How much of a dead worker's output is taken for its last words.
const LAST_WORDS: u64 = 4000;

/// Why a request got no answer.
#[derive(Debug)]
pub(crate) enum Failure {
    /// The worker lives, and says why it could not.
    Refused(Refusal),
    /// How the process ended, and its last words.
    Died(String),
    TimedOut(Duration),
    Interrupted,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(refusal) => refusal.into(),
            Failure::Died(how) => Problem::Crashed(how).into(),
            Failure::TimedOut(limit) => Problem::TimedOut(limit).into(),
            Failure::Interrupted => Self::Interrupted,
        }
    }
}

/// When to stop waiting for a runtime.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WaitLimit {
    /// The time allowed for one build or launch.
    pub timeout: Duration,
    /// Raise it, from a signal handler say, to end the work with [`Error::Interrupted`].
    pub stop: Arc<AtomicBool>,
    /// It is told what a phase of a trace does, once that has taken a second.
    pub on_slow_phase: fn(&str),
}

impl Default for WaitLimit {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(600), stop: Arc::default(), on_slow_phase: |_| {} }
    }
}

impl WaitLimit {
    pub(crate) fn stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// Does the `work` of a phase, and tells [`Self::on_slow_phase`] if that is slow.
    pub fn phase<T>(&self, doing: &str, work: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                if ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                    (self.on_slow_phase)(doing);
                }
            });
            work()
        })
    }

    /// For work in our own process that starts now.
    pub(crate) fn deadline(&self) -> kernel_trace::Stop {
        let (limit, start) = (self.clone(), Instant::now());
        kernel_trace::Stop::when(move || limit.stopped() || start.elapsed() > limit.timeout)
    }

    /// Why such work has been stopped.
    pub(crate) fn exceeded(&self) -> Error {
        if self.stopped() { Error::Interrupted } else { Problem::ReadingTimedOut(self.timeout).into() }
    }
}

/// A worker. Its process starts when it is first needed, and again after it has died or its environment has changed.
pub(crate) struct Worker {
    process: Option<Process>,
    pub scratch: Scratch,
    pub wait_limit: WaitLimit,
    /// Who builds if the device is taken.
    pub delegate: Option<Delegate>,
    executable: PathBuf,
    environment: Environment,
    /// Those of our variables that its runtimes have turned down.
    unfit_variables: Vec<String>,
}

struct Process {
    child: Child,
    socket: BufReader<UnixStream>,
    devices: Result<Vec<Device>, Refusal>,
    has_run_kernels: bool,
    /// The map of its memory once it had listed the devices.
    first_maps: Option<Vec<u8>>,
}

impl Drop for Process {
    fn drop(&mut self) {
        // It holds nothing that needs an orderly end, and runtimes are slow to unload.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Worker {
    pub fn new(environment: &Environment, wait_limit: &WaitLimit) -> Result<Self> {
        Ok(Self {
            process: None,
            executable: role::executable()?,
            scratch: Scratch::new()?,
            wait_limit: wait_limit.clone(),
            delegate: None,
            environment: environment.clone(),
            unfit_variables: Vec::new(),
        })
    }

    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// Makes the next request run in this environment.
    pub fn enter(&mut self, environment: &Environment) {
        if self.environment != *environment {
            self.environment.clone_from(environment);
            self.unfit_variables.clear();
            self.stop();
        }
    }

    /// The variables that we set for one runtime, for a manifest.
    pub fn variables(&self, runtime: &RuntimeFacts) -> Variables {
        let mut variables = runtime.private_variables(Some(&self.scratch), self.environment.keeps_stages);
        variables.retain(|name, _| !self.unfit_variables.contains(name));
        variables.extend(self.environment.added.clone());
        self.scratch.redact_all(variables)
    }

    pub fn devices(&mut self) -> Result<Vec<Device>> {
        match self.started() {
            Ok(process) => Ok(process.devices.clone()?),
            Err(Failure::Died(how)) => Err(Problem::CrashedAtLoad(how).into()),
            Err(failure) => Err(failure.into()),
        }
    }

    /// The place of a device in the process's list, if the process lives.
    pub fn index_of(&self, device: &Device) -> Option<usize> {
        self.process.as_ref()?.devices.as_ref().ok()?.iter().position(|other| other.is_like(device))
    }

    /// The executable and the libraries that the process started with, if it lives.
    pub fn code_files(&self) -> Option<BTreeSet<PathBuf>> {
        let maps = String::from_utf8_lossy(self.process.as_ref()?.first_maps.as_ref()?);
        let code = maps.lines().filter(|line| line.contains(" r-xp "));
        Some(code.filter_map(|line| Some(line[line.find('/')?..].into())).collect())
    }

    pub fn ask<Q: Query>(&mut self, question: Q) -> Result<Q::Response, Failure> {
        let request: Request = question.into();
        let line = serde_json::to_string(&request).expect("requests are strings and numbers") + "\n";
        // If it has died, the read says how.
        _ = self.started()?.socket.get_mut().write_all(line.as_bytes());
        self.receive::<Result<Q::Response, Refusal>>()?.map_err(Failure::Refused)
    }

    /// As [`Self::ask`], with what the process printed meanwhile.
    fn ask_and_listen<Q: Query>(&mut self, question: Q) -> (Result<Q::Response, Failure>, Vec<u8>) {
        if let Err(failure) = self.started() {
            return (Err(failure), Vec::new());
        }
        let before = self.output_length();
        (self.ask(question), self.output_from(before))
    }

    /// Builds a program. It comes with what the process printed meanwhile.
    pub fn compile(&mut self, request: &Compile) -> (Result<CompilerAnswer, Failure>, Vec<u8>) {
        match (self.ask_and_listen(request.clone()), &self.delegate) {
            ((Err(Failure::Refused(Refusal::DeviceTaken { .. })), printed), Some(delegate)) => {
                (delegate.compile(request).map_err(Failure::Refused), printed)
            }
            (answer, _) => answer,
        }
    }

    /// Runs a launch. It comes with what the process printed meanwhile.
    pub fn execute(&mut self, request: &Execute) -> (Result<Signature, Failure>, Vec<u8>) {
        let (response, printed) = self.ask_and_listen(request.clone());
        self.process.iter_mut().for_each(|process| process.has_run_kernels |= response.is_ok());
        (response, printed)
    }

    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    /// Whether a user's kernel has run in the process that it has now.
    pub fn has_run_kernels(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.has_run_kernels)
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    /// The file that takes the process's standard output and error.
    fn output_file(&self) -> PathBuf {
        self.scratch.path().join("output")
    }

    fn output_length(&self) -> u64 {
        fs::metadata(self.output_file()).map_or(0, |metadata| metadata.len())
    }

    fn output_from(&self, start: u64) -> Vec<u8> {
        let mut output = Vec::new();
        _ = File::open(self.output_file())
            .and_then(|mut file| file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut output)));
        output
    }

    fn started(&mut self) -> Result<&mut Process, Failure> {
        while self.process.is_none() {
            let cannot_start = |error| Refusal::System(format!("cannot start a worker: {}", system(error)));
            self.process = Some(self.spawn().map_err(cannot_start).map_err(Failure::Refused)?);
            match self.receive::<Result<Greeting, Refusal>>()? {
                Ok(greeting) if self.unfit_variables.is_empty() && !greeting.unfit_variables.is_empty() => {
                    self.unfit_variables = greeting.unfit_variables;
                    self.stop();
                }
                greeting => {
                    let process = self.process.as_mut().expect("it has just answered");
                    process.devices = greeting.map(|hello| hello.devices);
                    process.first_maps = fs::read(format!("/proc/{}/maps", process.child.id())).ok();
                }
            }
        }
        Ok(self.process.as_mut().expect("it was started above"))
    }

    fn spawn(&self) -> std::io::Result<Process> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(Duration::from_millis(50)))?;
        let (environment, output) = (&self.environment, File::create(self.output_file())?);
        let mut command = Command::new(&self.executable);
        if let Some(variables) = &environment.inherited {
            command.env_clear().envs(variables);
        }
        if let Some(dir) = environment.directory.as_ref().filter(|dir| dir.is_dir()) {
            command.current_dir(dir);
        }
        // It is where the `cl3` crate looks first.
        command.envs(environment.loader.iter().map(|loader| ("OPENCL_DYLIB_PATH", loader)));
        command.envs(variables::of_all_runtimes(&self.scratch, environment.keeps_stages)).envs(&environment.added);
        for name in variables::harmful().map(String::from).chain(self.unfit_variables.iter().cloned()) {
            command.env_remove(name);
        }
        // Ctrl-C may be meant for the user's program or debugger, so it must not reach the worker.
        command.process_group(0).arg(role::SERVE).arg(self.scratch.path());
        command.stdin(OwnedFd::from(theirs)).stdout(output.try_clone()?).stderr(output);
        Ok(Process {
            child: command.spawn()?,
            socket: BufReader::new(ours),
            devices: Ok(Vec::new()),
            has_run_kernels: false,
            first_maps: None,
        })
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Failure> {
        let mut process = self.process.take().expect("a request was sent to it");
        let (start, mut line) = (Instant::now(), Vec::new());
        loop {
            let read = process.socket.read_until(b'\n', &mut line);
            if self.wait_limit.stopped() {
                return Err(Failure::Interrupted);
            }
            match read {
                Err(error) if error.kind() == ErrorKind::WouldBlock && start.elapsed() < self.wait_limit.timeout => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    return Err(Failure::TimedOut(self.wait_limit.timeout));
                }
                _ => break,
            }
        }
        if let Ok(answer) = serde_json::from_slice(&line) {
            self.process = Some(process);
            return Ok(answer);
        }
        let status = process.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        let last_words = self.output_from(self.output_length().saturating_sub(LAST_WORDS));
        Err(Failure::Died(format!("{status}\n{}", String::from_utf8_lossy(&last_words).trim()).trim().to_owned()))
    }
}
