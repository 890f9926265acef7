//! What a runtime's module does, where data will not serve.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use dwarf_check::inspect::{ElfKind, elf_kind};

pub(crate) use super::llvm::Derivation;
use super::llvm::{self, Derived};
use super::observation::{LoadedLibrary, Observation};
use crate::capture::stage::{FileFormat, Stage};
use crate::device::Device;
use crate::error::Result;
use crate::job::scratch::Scratch;

/// Loads a library in a process of its own. `None` if it cannot be loaded.
pub(crate) type Load<'a> = &'a dyn Fn(&OsStr) -> Result<Option<LoadedLibrary>>;

pub(crate) trait Behaviour: Sync {
    /// The stages that a build left behind, finished or not.
    fn harvest(&self, _output: &BuildOutput<'_>) -> Vec<Harvested> {
        Vec::new()
    }

    /// The same for the stages that only this runtime has.
    fn harvest_others(&self, _output: &BuildOutput<'_>) -> Vec<OtherFile> {
        Vec::new()
    }

    /// The stages and the program binary of every build in `scratch`, when nobody was there to tell them apart.
    fn harvest_all(&self, _scratch: &Scratch) -> Vec<(Vec<Harvested>, Vec<u8>)> {
        Vec::new()
    }

    /// Makes text from bitcode. It loads a compiler, so it runs in the worker.
    fn derive(&self, what: Derivation, bitcode: &[u8], _device: &Device) -> Result<Derived, String> {
        llvm::derive(what, bitcode)
    }

    /// Those of our variables that the release which this worker has loaded is better without.
    fn unfit_variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// Where its makers install a clang, which is seldom on the `PATH`.
    fn clangs(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Looks at what the runtime depends on. `library` is its own, if it is registered.
    fn diagnose(&self, _library: Option<&LoadedLibrary>, _load: Load<'_>) -> Result<Vec<Observation>> {
        Ok(Vec::new())
    }
}

/// A runtime of which only the program binary is kept.
pub(super) struct Standard;

impl Behaviour for Standard {}

/// Where a build may have left its stages.
#[derive(Clone, Copy)]
pub(crate) struct BuildOutput<'a> {
    /// The build's `TMPDIR`.
    pub temp: &'a Path,
    /// See [`Scratch::dumps`].
    pub dumps: &'a Path,
    /// What the process printed during the build.
    pub printed: &'a [u8],
    /// The program binary; empty if there is none.
    pub binary: &'a [u8],
    pub kernels: &'a [String],
}

/// A stage file, as the runtime wrote it.
#[derive(Clone, Debug)]
pub(crate) struct Harvested {
    pub stage: Stage,
    pub format: FileFormat,
    pub tool: &'static str,
    pub kernel: Option<String>,
    pub bytes: Vec<u8>,
}

impl Harvested {
    pub fn new(stage: Stage, tool: &'static str, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stage, format: stage.format(), tool, kernel: None, bytes: bytes.into() }
    }
}

/// A file of a stage that [`Stage`] has no name for.
pub(crate) struct OtherFile {
    pub stage: &'static str,
    pub extension: &'static str,
    pub tool: &'static str,
    pub kernel: Option<String>,
    pub bytes: Vec<u8>,
}

/// What a file is, by its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Content {
    Bitcode,
    Relocatable,
    Linked,
    Text,
    Other,
}

impl Content {
    pub fn of(bytes: &[u8]) -> Self {
        match elf_kind(bytes) {
            Some(ElfKind::Relocatable) => Self::Relocatable,
            Some(ElfKind::Linked) => Self::Linked,
            // Bare bitcode, and bitcode in LLVM's wrapper.
            _ if bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b") => Self::Bitcode,
            _ if !bytes.is_empty() && !bytes.iter().take(1024).any(|&byte| byte == 0) => Self::Text,
            _ => Self::Other,
        }
    }
}
