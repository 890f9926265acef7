//! The stages of a build, and their entries in a manifest.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::files::folder::RelPath;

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

    /// The number in its files' names. It is fixed for good, whatever is added between two stages.
    pub(crate) fn number(self) -> u8 {
        match self {
            Self::Source => 1,
            Self::Preprocessed => 2,
            Self::IrFrontend => 3,
            Self::Ir => 4,
            Self::Asm => 5,
            Self::Object => 6,
            Self::Binary => 7,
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

/// The name of the [`OtherStage`] that is SPIR-V.
pub(crate) const SPIRV: &str = "spirv";

/// The name of the [`OtherStage`] that has the IR after each pass.
pub(crate) const PASSES: &str = "passes";

/// An entry that is no [`StageFile`]: a stage that only one runtime has, or one that a later release wrote.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OtherStage {
    /// The stage's name.
    pub stage: String,
    /// The file, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<RelPath>,
    /// The entry's other keys, as they were written.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}
