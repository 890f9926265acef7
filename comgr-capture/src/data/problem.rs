//! Requests that cannot be met, as types. Each says what happened, and the caller may add what to do about it.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use super::device::Device;
use super::error::Error;
use super::refusal::Refusal;
use super::signature::Signature;

/// Why a request cannot be met. It reaches the caller as an [`Error`], in the words that [`set_wording`] chooses.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Problem {
    #[error("{}", if *exists { "is not a capture folder: it has no manifest.json" } else { "does not exist" })]
    NotACapture { path: PathBuf, exists: bool },
    #[error("is part of the capture that this run would replace")]
    InputInOutput { path: PathBuf },
    #[error("is not OpenCL C in UTF-8: it holds NUL bytes")]
    SourceIsBinary { path: PathBuf },

    #[error("{} is neither an empty folder nor a capture, so it was left alone", path.display())]
    OutputInUse { path: PathBuf },
    #[error("{} is no part of a capture, so it was left alone", path.display())]
    NameInUse { path: PathBuf },
    #[error("{cause}\nwhat was captured is kept in {}", path.display())]
    CaptureElsewhere { cause: String, path: PathBuf },
    #[error("{} is {}, so it was left alone", path.display(), if *is_link { "a symbolic link" } else { "not a file" })]
    OutputIsNoFile { path: PathBuf, is_link: bool },
    #[error("{}: there is no such folder", path.display())]
    NoIncludeFolder { path: PathBuf },
    /// Each choice is a program and a device.
    #[error("{} holds no {}", dir.display(), if choices.is_empty() { "builds" } else { "such build" })]
    NoSuchBuild { dir: PathBuf, choices: Vec<(String, String)> },
    #[error("{} holds several builds", dir.display())]
    SeveralBuilds { dir: PathBuf, choices: Vec<(String, String)> },
    #[error("{program} was captured without source to build it from")]
    NoSource { program: String },
    #[error("it is not clear which of the launch's files {} stands for", path.display())]
    NoSuchSource { path: PathBuf, choices: Vec<PathBuf> },
    #[error("the program has no kernels")]
    NoKernels,
    #[error("the program has several kernels: {}", kernels.join(", "))]
    SeveralKernels { kernels: Vec<String> },
    #[error("the program has no kernel {name:?}; it has: {}", kernels.join(", "))]
    NoSuchKernel { name: String, kernels: Vec<String> },
    #[error("argument {name}: {problem}\nthe kernel is {signature}")]
    Argument { name: String, problem: ArgumentProblem, signature: Box<Signature> },
    #[error("{name}: the launch has no such buffer; it has: {}", names.join(", "))]
    NoSuchOutput { name: String, names: Vec<String> },
    #[error("{0}")]
    InvalidLaunch(String),
    #[error("the program built no OpenCL program where ocldbg can see")]
    NoBuildSeen,
    #[error("no program that was built names one of the chosen kernels")]
    NothingChosen,
    #[error("no build of the program's came as far as a whole program")]
    NothingCompleted,
    #[error("{} is {}", name.display(), if *is_linked { "linked from several texts; name the file of one" } else { "no file, and no program with source in the earlier capture" })]
    NothingToReplace { name: PathBuf, is_linked: bool, programs: Vec<String> },
    #[error("{} is empty or has the text of {}; leave it as the program has it, and mend a copy", old.display(), new.display())]
    SameText { old: PathBuf, new: PathBuf },
    #[error("no program was named")]
    NoCommand,
    #[error("no worker can be started, as this program did not call comgr_capture::serve_if_worker() first in main")]
    NoWorkerEntry,

    /// `absent` says which runtime the name implies, if that is not installed.
    #[error("no device {spec:?}{}", absent.map(|runtime| format!(": {runtime}")).unwrap_or_default())]
    NoSuchDevice { spec: String, absent: Option<&'static str> },
    #[error("{spec:?} fits several devices")]
    SeveralDevices { spec: String, devices: Vec<Device> },
    #[error("no device here can run a kernel, though {example} can be built for")]
    OnlyOfflineDevices { example: String },
    #[error("no usable OpenCL device was found")]
    NoDevice,

    #[error("an OpenCL runtime crashed as it was loaded: {0}")]
    CrashedAtLoad(String),
    #[error("the OpenCL runtime crashed: {0}")]
    Crashed(String),
    #[error("the OpenCL runtime gave no answer in {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("the kernel was still running after {} s, and may never end", .0.as_secs())]
    Endless(Duration),
    #[error("the temp folder {} is full; make room there, or name another in TMPDIR", path.display())]
    TempFolderFull { path: PathBuf },
    #[error("the program does not build on {device}:\n{log}")]
    DoesNotBuild { device: String, log: String },
    #[error("clang was not found on the PATH or beside ROCm, and its parser is needed to put probes in a kernel")]
    NoClang,
    #[error("the kernel cannot be traced: {0}")]
    Untraceable(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// Why a value does not suit a kernel's parameter.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ArgumentProblem {
    #[error("there is no such parameter")]
    NoSuchParameter,
    #[error("local memory needs a size")]
    NeedsLocalSize,
    #[error("it needs a value")]
    NeedsValue,
    #[error("it needs its bytes from a file")]
    NeedsFile,
    #[error("an {0} comes only from a recorded launch")]
    NeedsRecording(String),
    #[error("a kernel with a pipe runs only in its program")]
    Pipe,
    /// The value is of the wrong kind, size or range.
    #[error("{0}")]
    Unfit(String),
}

impl From<String> for ArgumentProblem {
    fn from(why: String) -> Self {
        Self::Unfit(why)
    }
}

static WORDING: OnceLock<fn(&Problem) -> String> = OnceLock::new();

/// Chooses the words of every later [`Problem`], so that a program can name its own flags as the next step.
///
/// Only the first call counts. Make it before [`serve_if_worker`](crate::serve_if_worker), as workers word errors too.
pub fn set_wording(wording: fn(&Problem) -> String) {
    _ = WORDING.set(wording);
}

impl Problem {
    pub(crate) fn worded(&self) -> String {
        WORDING.get().map_or_else(|| self.to_string(), |wording| wording(self))
    }
}

/// Callers match on the variants of [`Error`], so a problem stays in the one that it was released in.
impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        use Problem as P;
        let text = problem.worded();
        match problem {
            P::NotACapture { path, .. } | P::InputInOutput { path } | P::SourceIsBinary { path } => {
                Self::Format { path, problem: text }
            }
            P::OutputInUse { .. }
            | P::NameInUse { .. }
            | P::CaptureElsewhere { .. }
            | P::OutputIsNoFile { .. }
            | P::NoIncludeFolder { .. }
            | P::NoSuchBuild { .. }
            | P::SeveralBuilds { .. }
            | P::NoSource { .. }
            | P::NoSuchSource { .. }
            | P::NoKernels
            | P::SeveralKernels { .. }
            | P::NoSuchKernel { .. }
            | P::Argument { .. }
            | P::NoSuchOutput { .. }
            | P::InvalidLaunch(_)
            | P::NoBuildSeen
            | P::NothingChosen
            | P::NothingCompleted
            | P::NothingToReplace { .. }
            | P::SameText { .. }
            | P::NoCommand
            | P::NoWorkerEntry => Self::Usage(text),
            P::NoSuchDevice { .. }
            | P::SeveralDevices { .. }
            | P::OnlyOfflineDevices { .. }
            | P::NoDevice
            | P::Refused(Refusal::NoLoader) => Self::Device(text),
            P::CrashedAtLoad(_)
            | P::Crashed(_)
            | P::TimedOut(_)
            | P::Endless(_)
            | P::TempFolderFull { .. }
            | P::DoesNotBuild { .. }
            | P::NoClang
            | P::Untraceable(_)
            | P::Refused(_) => Self::Runtime(text),
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Problem::Refused(refusal).into()
    }
}
