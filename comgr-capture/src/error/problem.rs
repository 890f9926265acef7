//! Requests that cannot be met, as types. Each says what happened, and the caller may add what to do about it.

use std::path::PathBuf;
use std::time::Duration;

use super::refusal::Refusal;
use crate::device::Device;
use crate::types::signature::Signature;

/// Why a request cannot be met.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Problem {
    #[error("{}: {}", path.display(), if *exists { "is not a capture folder: it has no manifest.json" } else { "does not exist" })]
    NotACapture { path: PathBuf, exists: bool },
    #[error("{}: is part of the capture that this run would replace", path.display())]
    InputInOutput { path: PathBuf },
    #[error("{}: is not OpenCL C in UTF-8: it holds NUL bytes", path.display())]
    SourceIsBinary { path: PathBuf },

    #[error("{} is neither an empty folder nor a capture, so it was left alone", path.display())]
    OutputInUse { path: PathBuf },
    #[error("{} exists, so it was left alone", path.display())]
    FolderExists { path: PathBuf },
    #[error("{} is no part of a capture or has been edited, so it was left alone", path.display())]
    NameInUse { path: PathBuf },
    #[error("{cause}\nwhat was captured is kept in {}", path.display())]
    CaptureElsewhere { cause: String, path: PathBuf },
    #[error("{} is {}, so it was left alone", path.display(), if *is_link { "a symbolic link" } else { "not a file" })]
    OutputIsNoFile { path: PathBuf, is_link: bool },
    #[error("{} is {why}, so it was left alone", path.display())]
    OutputProtected { path: PathBuf, why: Protected },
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
    #[error("the program had not been read after {} s", .0.as_secs())]
    ReadingTimedOut(Duration),
    /// The text is the log of the build.
    #[error("{0}")]
    BuildTimedOut(String),
    #[error("the temp folder {} is full; make room there, or name another in TMPDIR", path.display())]
    TempFolderFull { path: PathBuf },
    #[error("the program does not build on {device}:\n{log}")]
    DoesNotBuild { device: String, log: String },
    #[error("clang was not found on the PATH or beside ROCm, and its parser is needed to put probes in a kernel")]
    NoClang,
    #[error("the kernel cannot be traced: {0}")]
    Untraceable(String),
    #[error("there is nothing to export: {0}")]
    CannotExport(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// Why a file cannot be an output.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Protected {
    #[error("an input of this command")]
    Input,
    #[error("part of a launch")]
    Recording,
    #[error("in a capture folder, where only an unchanged output is replaced")]
    InCapture,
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
