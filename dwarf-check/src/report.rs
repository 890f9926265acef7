//! What a check gives back.

use std::fmt;
use std::ops::AddAssign;
use std::path::PathBuf;

use serde::{Serialize, Serializer};

/// The result of checking one input.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Every code object in the input, in file order, and every part that could not be opened.
    pub objects: Vec<Object>,
    /// The input, or those files inside it, in which nothing was checked, in the order of their paths.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skipped>,
}

/// A file in which nothing was checked.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// As for [`Object::path`].
    pub path: String,
    /// Why not.
    pub reason: SkipReason,
}

/// Why nothing was checked in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SkipReason {
    /// [`Options::files`](crate::Options::files) left it out.
    Excluded,
    /// It could not be opened, and [`Options::ignore`](crate::Options::ignore) left that finding out.
    Ignored,
    /// It is a link, a device or the like.
    NotAFile,
    /// It is in no format that holds kernels, and no device code is embedded in it.
    UnknownFormat,
    /// It was opened, and has no kernels, or none that the options choose.
    NoKernels,
}

impl Report {
    /// The kernels of all objects.
    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.objects.iter().flat_map(|object| &object.kernels)
    }

    /// The findings of all objects.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.objects.iter().flat_map(|object| &object.findings)
    }

    /// Whether at least one kernel was checked and no finding is an error.
    pub fn passed(&self) -> bool {
        self.kernels().next().is_some() && !self.objects.iter().any(Object::failed)
    }
}

/// One code object: the kernels that were compiled together for one target.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Object {
    /// The input's name, then the way down to the object, each step in parentheses: `lib.a(fft.o)(gfx942)`.
    pub path: String,
    /// What the code runs on: `gfx90a:xnack-`, `sm_80`, `intel-cpu`, `intel-gpu`, `pocl`, `rusticl`, `spirv`, `host`,
    /// or `unknown`.
    pub target: String,
    /// Its kernels, in address order.
    pub kernels: Vec<Kernel>,
    /// What stands in a debugger's way.
    pub findings: Vec<Finding>,
    /// Every source file that its line tables name. Empty without [`Options::list_files`](crate::Options::list_files).
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "lossy_paths")]
    pub files: Vec<PathBuf>,
}

impl Object {
    /// An object that could not be examined, for the reason that `finding` gives.
    pub fn unchecked(path: impl Into<String>, target: impl Into<String>, finding: Finding) -> Self {
        Self {
            path: path.into(),
            target: target.into(),
            kernels: Vec::new(),
            findings: vec![finding],
            files: Vec::new(),
        }
    }

    /// Whether any of its findings is an error.
    pub fn failed(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Error)
    }
}

/// What a debugger has to go on for one kernel.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Kernel {
    /// The name as the binary spells it, so mangled for C++.
    pub name: String,
    /// How far it can be debugged.
    pub level: Level,
    /// The first statement of the body, after the prologue: where a debugger should stop.
    pub first_line: Option<Location>,
    /// How many line-table rows begin in its code and name a line.
    pub rows: u64,
    /// How many bytes of its code those rows cover. For PTX and SPIR-V, how many instructions.
    pub code: Share,
    /// Whether the debug information has a subprogram entry for it.
    pub subprogram: bool,
    /// How many parameters and locals have a location, counting the user's functions that it calls or inlines.
    pub variables: Share,
    /// The worst state among the user's source files that its rows name.
    pub source: SourceState,
    /// Its figures, by the keys in [`FIGURES`](crate::inspect::FIGURES). Those that its target lacks are left out.
    /// Empty without [`Options::resources`](crate::Options::resources).
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "as_map")]
    pub resources: Vec<(&'static str, u64)>,
    /// Whether its stack can outgrow the figure for `scratch`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dynamic_stack: bool,
    /// Whether its debug information and its figures show that it was compiled without optimisation.
    #[serde(skip)]
    pub unoptimized: bool,
}

impl Kernel {
    /// One of its [`resources`](Self::resources).
    pub fn figure(&self, key: &str) -> Option<u64> {
        self.resources.iter().find(|(own, _)| *own == key).map(|&(_, value)| value)
    }
}

/// How far a kernel can be debugged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Only as machine code.
    None,
    /// Line by line.
    Lines,
    /// Line by line, and at least 90% of its parameters and locals have a location.
    Variables,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Lines => "lines",
            Self::Variables => "variables",
        })
    }
}

/// So many out of so many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Share {
    /// How many the debug information accounts for.
    pub covered: u64,
    /// How many there are.
    pub total: u64,
}

impl Share {
    /// Whether the share is `percent` or more. Nothing out of nothing is.
    pub fn at_least(self, percent: u8) -> bool {
        u128::from(self.covered) * 100 >= u128::from(self.total) * u128::from(percent)
    }

    /// The share in percent, rounded down, unless there is nothing to count.
    pub fn percent(self) -> Option<u8> {
        (u128::from(self.covered) * 100).checked_div(self.total.into()).map(|percent| percent.min(100) as u8)
    }
}

impl AddAssign for Share {
    fn add_assign(&mut self, other: Self) {
        self.covered = self.covered.saturating_add(other.covered);
        self.total = self.total.saturating_add(other.total);
    }
}

/// Whether a debugger could show source text. Better states sort higher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SourceState {
    /// The file is not there.
    Missing,
    /// The file is there, and is not the one that was compiled.
    Changed,
    /// Nothing was looked up: there are no line rows, or no [`Sources`](crate::Sources) were given.
    Unchecked,
    /// The file is there. The binary records no checksum to compare it with.
    Found,
    /// The file is there and matches the recorded checksum.
    Verified,
    /// The text is inside the binary.
    Embedded,
}

impl fmt::Display for SourceState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Missing => "missing",
            Self::Changed => "changed",
            Self::Unchecked => "unchecked",
            Self::Found => "found",
            Self::Verified => "verified",
            Self::Embedded => "embedded",
        })
    }
}

/// A line of source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Location {
    /// The path as the debug information names it, joined with the compilation directory.
    #[serde(serialize_with = "lossy_path")]
    pub file: PathBuf,
    /// Counted from 1.
    pub line: u64,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

/// One thing that stands in a debugger's way.
///
/// Its text can quote names from the binary, unescaped. Escape it for wherever it is shown.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The stable code of its [`Rule`](crate::Rule).
    pub code: &'static str,
    /// How much it matters under the options given.
    pub severity: Severity,
    /// What was found.
    pub message: String,
    /// What to do about it.
    pub help: String,
    /// The kernels that it is about. Empty when it is about the object as a whole.
    pub kernels: Vec<String>,
    /// Where the first of those kernels begins, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
}

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing.
    Note,
    /// Debugging will be harder, but the requirements are met.
    Warning,
    /// The check fails.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

fn as_map<S: Serializer>(pairs: &[(&str, u64)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().copied())
}

// serde refuses a path that is not UTF-8, and a binary may name any bytes.
fn lossy_path<S: Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

fn lossy_paths<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
}
