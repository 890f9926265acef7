//! What to check, and what to demand of it.

use std::path::PathBuf;

use crate::{Level, Object, SourceState, Sources};

type Filter<'a> = &'a (dyn Fn(&str) -> bool + Sync);
type Visitor<'a> = &'a (dyn Fn(Visit<'_>) + Sync);

/// A code object, as it is met inside the input.
#[non_exhaustive]
pub struct Visit<'a> {
    /// The verdict on it.
    pub object: &'a Object,
    /// The object itself, out of its containers. For Intel's CPU runtime, the program binary around it.
    pub bytes: &'a [u8],
    /// The user's source files that it names, and whether they are at hand.
    pub sources: Vec<(PathBuf, SourceState)>,
}

/// What [`check`](crate::check) looks at and what it demands. The default demands line rows of every kernel.
#[derive(Clone)]
#[must_use]
pub struct Options<'a> {
    pub(crate) sources: Option<&'a dyn Sources>,
    pub(crate) level: Level,
    pub(crate) require_source: bool,
    pub(crate) min_coverage: u8,
    pub(crate) host: bool,
    pub(crate) list_files: bool,
    pub(crate) max_unpacked: Option<u64>,
    pub(crate) resources: bool,
    pub(crate) visitor: Option<Visitor<'a>>,
    files: Option<Filter<'a>>,
    kernels: Option<Filter<'a>>,
    targets: Option<Filter<'a>>,
    pub(crate) ignored: Vec<&'static str>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            sources: None,
            level: Level::Lines,
            require_source: false,
            min_coverage: 0,
            host: false,
            list_files: false,
            max_unpacked: None,
            resources: false,
            visitor: None,
            files: None,
            kernels: None,
            targets: None,
            ignored: Vec::new(),
        }
    }
}

impl<'a> Options<'a> {
    /// Where source text and separate debug files are looked up. Without this, neither is.
    pub fn sources(self, sources: &'a dyn Sources) -> Self {
        Self { sources: Some(sources), ..self }
    }

    /// The level that every kernel must reach. Falling short of it is an error, and of a higher one a warning.
    pub fn require(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// Makes missing or changed source an error.
    pub fn require_source(self, require_source: bool) -> Self {
        Self { require_source, ..self }
    }

    /// The least share of each kernel's code, in percent, that must map to a source line.
    pub fn min_coverage(self, percent: u8) -> Self {
        Self { min_coverage: percent, ..self }
    }

    /// Also judges the code of ordinary ELF files, each as one kernel named `(host code)` on the target `host`.
    pub fn host(self, host: bool) -> Self {
        Self { host, ..self }
    }

    /// Fills in [`Object::files`](crate::Object::files).
    pub fn list_files(self, list_files: bool) -> Self {
        Self { list_files, ..self }
    }

    /// Fills in [`Kernel::resources`](crate::Kernel::resources).
    pub fn resources(self, resources: bool) -> Self {
        Self { resources, ..self }
    }

    /// Calls `visitor` with each code object that is checked, in no particular order.
    pub fn visit(self, visitor: Visitor<'a>) -> Self {
        Self { visitor: Some(visitor), ..self }
    }

    /// Checks only the files whose [path](crate::Object::path) `wanted` accepts: the input, and members of archives.
    pub fn files(self, wanted: Filter<'a>) -> Self {
        Self { files: Some(wanted), ..self }
    }

    /// How many bytes the compressed parts of the input may unpack to, in all.
    ///
    /// The default is 64 MiB plus 256 times the input's size, and 4 GiB for any one part.
    pub fn max_unpacked(self, bytes: u64) -> Self {
        Self { max_unpacked: Some(bytes), ..self }
    }

    /// Checks only the kernels whose [name](crate::Kernel::name) `wanted` accepts.
    pub fn kernels(self, wanted: Filter<'a>) -> Self {
        Self { kernels: Some(wanted), ..self }
    }

    /// Checks only the objects whose [target](crate::Object::target) `wanted` accepts. What is too damaged to have
    /// a target is still reported.
    pub fn targets(self, wanted: Filter<'a>) -> Self {
        Self { targets: Some(wanted), ..self }
    }

    pub(crate) fn wants_file(&self, path: &str) -> bool {
        self.files.is_none_or(|wanted| wanted(path))
    }

    pub(crate) fn wants_kernel(&self, name: &str) -> bool {
        self.kernels.is_none_or(|wanted| wanted(name))
    }

    pub(crate) fn wants_target(&self, target: &str) -> bool {
        self.targets.is_none_or(|wanted| wanted(target))
    }

    pub(crate) fn ignores(&self, code: &str) -> bool {
        self.ignored.contains(&code)
    }
}
