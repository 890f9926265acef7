//! What `manifest.json` holds. `docs/formats.md` describes the same keys for readers without Rust.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::device::Device;
use crate::folder::RelPath;
use crate::source::Recipe;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub format: u32,
    /// `ocldbg` and its version.
    pub tool: String,
    pub builds: Vec<Build>,
}

/// One program, built for one device.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Build {
    /// The program's name, unique in the capture but for other devices.
    pub program: String,
    /// What it was built for, and by which runtime.
    pub device: Device,
    /// The compiler, as it names itself in its output.
    pub compiler: Option<String>,
    /// The user's options.
    pub options: String,
    /// The options that were put after the user's.
    pub added_options: String,
    /// The environment variables that were set. `<scratch>` stands for the private temp folder.
    pub variables: BTreeMap<String, String>,
    /// Whether optimisation was left as the user's options have it.
    pub keep_opt: bool,
    /// How the build ended.
    pub status: Status,
    /// The runtime's build log and, after a crash, the compiler's last words.
    pub log: String,
    /// The kernels' names.
    pub kernels: Vec<String>,
    /// Every stage in pipeline order: an entry for each file, or for its absence.
    pub stages: Vec<StageFile>,
    /// The copies of the source and its headers.
    pub sources: Vec<RelPath>,
    /// How to build the program again from those copies.
    pub recipe: Option<Recipe>,
    /// The runtime's own binary, as `clCreateProgramWithBinary` takes it.
    pub program_binary: Option<RelPath>,
    /// The SPIR-V that the application gave the runtime.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spirv: Option<RelPath>,
}

impl Build {
    /// The files of one stage that have the given format.
    pub fn files(&self, stage: Stage, format: FileFormat) -> impl Iterator<Item = &StageFile> {
        self.stages.iter().filter(move |file| file.stage == stage && file.format == format && file.path.is_some())
    }

    /// The files that hold the finished code: the program binary or, where there is none, the `binary` stage.
    pub fn code_files(&self) -> Vec<&RelPath> {
        let linked = || self.files(Stage::Binary, FileFormat::So).filter_map(|file| file.path.as_ref()).collect();
        self.program_binary.as_ref().map_or_else(linked, |binary| vec![binary])
    }

    /// The log without the runtime's progress messages, and with a cure where the installation is at fault.
    pub fn diagnostics(&self) -> String {
        let runtime = self.device.runtime_module();
        let lines = self.log.trim_end().lines().filter(|line| !runtime.is_chatter(line));
        let lines: Vec<_> = lines.chain(runtime.advice(&self.log)).collect();
        // conda pads the paths inside a relocated compiler with NULs.
        lines.join("\n").replace('\0', "").trim().to_owned()
    }
}

/// How a build ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// The runtime built it from source.
    Built,
    /// The runtime refused it; the log says why.
    Failed,
    /// The process died during the build.
    Crashed,
    /// The build was stopped at the time limit.
    TimedOut,
    /// The application loaded it as a binary or as SPIR-V, so it is kept as it came.
    NotRebuilt,
}

impl Status {
    /// Whether the build gave a program.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Built | Self::NotRebuilt)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Built => "built",
            Self::Failed => "build failed",
            Self::Crashed => "compiler crashed",
            Self::TimedOut => "build timed out",
            Self::NotRebuilt => "not rebuilt",
        })
    }
}

/// A step of the pipeline. The order is the pipeline's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Stage {
    /// The OpenCL C text.
    Source,
    /// The text after includes and macros.
    Preprocessed,
    /// LLVM IR before the device libraries are linked in.
    IrFrontend,
    /// LLVM IR after linking, as the code generator gets it.
    Ir,
    /// Assembly.
    Asm,
    /// The relocatable object.
    Object,
    /// The linked code object.
    Binary,
}

impl Stage {
    /// Every stage, in pipeline order.
    pub const ALL: &[Self] =
        &[Self::Source, Self::Preprocessed, Self::IrFrontend, Self::Ir, Self::Asm, Self::Object, Self::Binary];

    /// The name used on the command line, in file names and in the manifest.
    pub fn name(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Preprocessed => "preprocessed",
            Self::IrFrontend => "ir-frontend",
            Self::Ir => "ir",
            Self::Asm => "asm",
            Self::Object => "object",
            Self::Binary => "binary",
        }
    }

    /// The format in which a compiler leaves this stage.
    pub(crate) fn format(self) -> FileFormat {
        match self {
            Self::Source => FileFormat::Cl,
            Self::Preprocessed => FileFormat::I,
            Self::IrFrontend | Self::Ir => FileFormat::Bc,
            Self::Asm => FileFormat::S,
            Self::Object => FileFormat::O,
            Self::Binary => FileFormat::So,
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The format of a stage file, named after its extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FileFormat {
    /// OpenCL C.
    Cl,
    /// Preprocessed OpenCL C.
    I,
    /// LLVM bitcode.
    Bc,
    /// LLVM IR as text.
    Ll,
    /// Assembly.
    S,
    /// A relocatable ELF object.
    O,
    /// A linked ELF object.
    So,
}

impl FileFormat {
    /// The extension, without its dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Cl => "cl",
            Self::I => "i",
            Self::Bc => "bc",
            Self::Ll => "ll",
            Self::S => "s",
            Self::O => "o",
            Self::So => "so",
        }
    }
}

/// One file of a stage, or the reason why there is none.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StageFile {
    /// The stage.
    pub stage: Stage,
    /// What the file holds.
    pub format: FileFormat,
    /// The one kernel that the file is for, on runtimes that compile each kernel apart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    /// The file, unless it is unavailable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<RelPath>,
    /// Where the file came from.
    #[serde(flatten)]
    pub origin: Origin,
}

/// Where a stage file came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "origin", rename_all = "lowercase")]
pub enum Origin {
    /// The runtime wrote it during the build.
    Captured {
        /// The step that wrote it.
        tool: String,
    },
    /// It was made afterwards from a captured file.
    Derived {
        /// With what, and from what.
        how: String,
    },
    /// There is no such file.
    Unavailable {
        /// The reason.
        why: String,
    },
}
