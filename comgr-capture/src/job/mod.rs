//! A job: all that one build depends on.

pub mod level;
pub mod recipe;
pub mod scratch;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use crate::device::Device;
use crate::job::level::DebugLevel;
use crate::source::SourceFile;
use crate::source::layout::Tree;
use crate::source::options::Options;

/// Environment variables, by name.
pub type Variables = BTreeMap<String, String>;

/// A program to build for one device. Any worker can take it.
#[derive(Clone, Debug)]
pub(crate) struct Job {
    pub device: Device,
    pub program: Program,
    /// The first level to try.
    pub level: DebugLevel,
    /// OpenCL C that goes before each unit's text. It does not move the user's line numbers.
    pub prelude: String,
    pub environment: Environment,
    /// The compiler's working directory. By default a private one.
    pub directory: Option<PathBuf>,
    pub signatures: Signatures,
    /// Whether it is to learn if the program has program-scope variables.
    pub finds_variables: bool,
    /// The options that make the compiler print its passes, if it is to.
    pub pass_options: String,
}

impl Job {
    pub fn new(program: Program, device: &Device, level: DebugLevel, environment: &Environment) -> Self {
        Self {
            device: device.clone(),
            program,
            level,
            prelude: String::new(),
            environment: environment.clone(),
            directory: None,
            signatures: Signatures::None,
            finds_variables: false,
            pass_options: String::new(),
        }
    }
}

/// How much a job learns of its kernels' parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signatures {
    None,
    /// Their names, kinds and types' names.
    Declared,
    /// Also what each typedef and struct stands for, which can cost more builds.
    Resolved,
}

/// What a worker's process starts with. Runtimes read it once, so a job with another gets a new process.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Environment {
    /// Every variable. By default, those of our own process.
    pub inherited: Option<BTreeMap<OsString, OsString>>,
    /// Where relative paths in them start. By default, our own working directory.
    pub directory: Option<PathBuf>,
    /// The OpenCL loader. By default, the system's.
    pub loader: Option<PathBuf>,
    /// Variables on top of those, and of the runtimes' own.
    pub added: Variables,
    /// Whether runtimes are to leave their stages behind.
    pub keeps_stages: bool,
}

impl Environment {
    /// Ours, for builds that are captured.
    pub fn for_capture() -> Self {
        Self { keeps_stages: true, ..Self::default() }
    }

    /// The value that the user gave a variable.
    pub fn inherits(&self, name: &str) -> Option<String> {
        let value = match &self.inherited {
            Some(variables) => variables.get(std::ffi::OsStr::new(name)).cloned(),
            None => std::env::var_os(name),
        };
        value.filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
    }
}

/// A program as this machine has it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    pub units: Vec<ProgramUnit>,
    pub link_options: Option<String>,
    /// Every file that the compiler is known to read.
    pub files: Vec<SourceFile>,
    /// The temp folder that holds them, if one does.
    pub tree: Option<Arc<Tree>>,
}

#[derive(Clone, Debug)]
pub(crate) struct ProgramUnit {
    pub source: Source,
    pub options: Options,
    /// The headers that are passed in memory, by the names under which they are included.
    pub headers: Vec<(String, Source)>,
}

#[derive(Clone, Debug)]
pub(crate) enum Source {
    /// The files that, joined, are the text.
    Files(Vec<PathBuf>),
    /// Text that the runtime is given as it is.
    Text(Vec<u8>),
}
