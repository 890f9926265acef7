//! The capture folder: the only hand-over between building and everything after it.

pub mod checksums;
pub mod commit;
pub mod kept;
pub mod manifest;
pub mod outputs;
pub mod ownership;
pub mod paths;
pub mod placement;
pub mod session;
pub mod stage;
pub mod writer;

use std::path::{Path, PathBuf};

use crate::capture::checksums::CHECKSUMS;
use crate::capture::kept::Kept;
use crate::capture::manifest::{Build, Manifest, Moving, SOURCES};
use crate::capture::paths::{MANIFEST, SET_ASIDE};
use crate::error::Result;
use crate::error::problem::Problem;
use crate::files::document;
use crate::files::folder::{self, RelPath};

/// A capture folder, open for reading. Nothing here runs its contents or follows a path out of it.
#[derive(Debug)]
pub struct Capture {
    pub(super) dir: PathBuf,
    pub(super) manifest: Manifest,
    /// The binary that it was unpacked from.
    pub(super) binary: Option<PathBuf>,
    pub(super) kept: Vec<Kept>,
    pub(super) renamed: Vec<(PathBuf, PathBuf)>,
}

impl Capture {
    /// Reads the manifest of the capture in `dir`.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        let dir = dir.as_ref();
        if dir.join(MANIFEST).symlink_metadata().is_err() {
            return Err(Problem::NotACapture { path: dir.to_owned(), exists: dir.exists() }.into());
        }
        let manifest: Manifest = document::read(dir, &RelPath::confine(MANIFEST))?;
        Ok(match &manifest.moving {
            Some(Moving { from, .. }) => {
                Self::new(dir.join(from.as_path()), document::read(dir, &from.join(MANIFEST))?)
            }
            None => Self::new(dir.to_owned(), manifest),
        })
    }

    pub(super) fn new(dir: PathBuf, manifest: Manifest) -> Self {
        Self { dir, manifest, binary: None, kept: Vec::new(), renamed: Vec::new() }
    }

    /// The builds of a binary, whose files have been unpacked into `dir`. It has no manifest there.
    pub(crate) fn of_binary(binary: &Path, dir: PathBuf, builds: Vec<Build>) -> Self {
        Self { binary: Some(binary.into()), ..Self::new(dir, Manifest::new(builds)) }
    }

    /// Of a capture that was written just now: what its folder still holds from before.
    pub fn kept(&self) -> &[Kept] {
        &self.kept
    }

    /// Of a capture that was written just now: the names in its folder that were taken, each with the one used instead.
    pub fn renamed(&self) -> &[(PathBuf, PathBuf)] {
        &self.renamed
    }

    /// The binary that it was unpacked from, if it is no folder of the user's.
    pub fn binary(&self) -> Option<&Path> {
        self.binary.as_deref()
    }

    /// Whether `dir` has a manifest written by any release of ocldbg, even one that is damaged further on.
    pub fn is_capture(dir: impl AsRef<Path>) -> bool {
        use std::io::Read;
        let Ok(path) = folder::locate(dir.as_ref(), &RelPath::confine(MANIFEST)) else { return false };
        let mut start = Vec::new();
        _ = std::fs::File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start));
        start.retain(|byte| !byte.is_ascii_whitespace());
        memchr::memmem::find(&start, br#""tool":"ocldbg"#).is_some() || Self::open(dir).is_ok()
    }

    /// Whether an entry at the top of a capture folder is no part of any build: the record of what was written there, or
    /// what was set aside of an earlier capture.
    pub fn is_housekeeping(name: &std::ffi::OsStr) -> bool {
        name.to_str().is_some_and(|name| name == CHECKSUMS || name.starts_with(SET_ASIDE))
    }

    /// The folder, as it was given.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Every build, in the order in which they were asked for.
    pub fn builds(&self) -> &[Build] {
        &self.manifest.builds
    }

    /// The full path of a file of the capture, once it is known to be a regular file inside it.
    pub fn locate(&self, path: &RelPath) -> Result<PathBuf> {
        folder::locate(&self.dir, path)
    }

    /// The contents of a file of the capture.
    pub fn read(&self, path: &RelPath) -> Result<Vec<u8>> {
        folder::read(&self.dir, path)
    }

    /// The source copies of a build, as a place where [`dwarf_check`] can look text up.
    pub fn sources<'a>(&'a self, build: &'a Build) -> SourceCopies<'a> {
        SourceCopies { dir: &self.dir, build }
    }

    /// Judges a build's program binary against the capture's own source copies. `None` if it has no binary.
    pub fn check(&self, build: &Build) -> Result<Option<dwarf_check::Report>> {
        self.sources(build).check()
    }
}

/// The copies of one build's sources, found by the names that DWARF gives the originals.
#[derive(Clone, Copy, Debug)]
pub struct SourceCopies<'a> {
    pub(crate) dir: &'a Path,
    pub(crate) build: &'a Build,
}

impl<'a> SourceCopies<'a> {
    /// The copy of the file that DWARF or a compiler message calls `name`: the one whose path shares the longest end.
    pub fn find(&self, name: &Path) -> Option<&'a RelPath> {
        let tail = |copy: &'a RelPath| {
            let mut parts = copy.as_path().iter();
            if parts.nth(1).is_some_and(|part| part == SOURCES) { parts.as_path() } else { copy.as_path() }
        };
        if let Some(layout) = self.build.recipe.as_ref().map(|recipe| &recipe.layout).filter(|it| !it.is_empty()) {
            let real = layout.resolve(name);
            if let Some(copy) = self.build.sources.iter().find(|copy| layout.resolve(tail(copy)) == real) {
                return Some(copy);
            }
        }
        let (is_relative, name) = (name.is_relative(), RelPath::confine(name));
        let fitting = self.build.sources.iter().filter(|copy| name.as_path().ends_with(tail(copy)));
        fitting.max_by_key(|copy| tail(copy).as_os_str().len()).or_else(|| {
            // Assembly names a file under the compiler's working directory by the rest of its path.
            let mut longer = self.build.sources.iter().filter(|copy| copy.as_path().ends_with(name.as_path()));
            longer.next().filter(|_| is_relative && longer.next().is_none())
        })
    }

    pub(crate) fn check(&self) -> Result<Option<dwarf_check::Report>> {
        let options = dwarf_check::Options::default().sources(self).list_files(true);
        let mut report = None::<dwarf_check::Report>;
        for path in self.build.code_files() {
            let part = dwarf_check::check(path.as_str(), &folder::read(self.dir, path)?, &options);
            report.get_or_insert_default().objects.extend(part.objects);
        }
        Ok(report)
    }
}

impl dwarf_check::Sources for SourceCopies<'_> {
    fn read(&self, path: &Path) -> Option<Vec<u8>> {
        folder::read(self.dir, self.find(path)?).ok()
    }
}
