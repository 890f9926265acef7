//! The capture folder: the only hand-over between building and everything after it.

mod manifest;
mod writer;

use std::path::{Path, PathBuf};

pub(crate) use manifest::Manifest;
pub use manifest::{Build, FileFormat, Origin, Stage, StageFile, Status};
pub(crate) use writer::Writer;

use crate::error::{Error, IoContext, Result};
use crate::folder::{self, RelPath};

const MANIFEST: &str = "manifest.json";
/// In each program's folder: the copies of its sources, each under its full path.
pub(crate) const SOURCES: &str = "sources";
/// At the top: sources that an application made in memory.
pub(crate) const GENERATED: &str = "generated";
/// At the top: scripts and launches of debugging sessions.
pub(crate) const SESSION: &str = "debug";

/// A capture folder, open for reading. Nothing here runs its contents or follows a path out of it.
#[derive(Debug)]
pub struct Capture {
    dir: PathBuf,
    manifest: Manifest,
}

impl Capture {
    /// Reads the manifest of the capture in `dir`.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        let dir = dir.as_ref();
        if dir.join(MANIFEST).symlink_metadata().is_err() {
            let problem =
                if dir.exists() { "is not a capture folder: it has no manifest.json" } else { "does not exist" };
            let problem =
                format!("{problem}; make a capture with `ocldbg prepare KERNEL.cl` or `ocldbg run -- PROGRAM`");
            return Err(Error::Format { path: dir.to_owned(), problem });
        }
        Ok(Self { dir: dir.to_owned(), manifest: folder::read_document(dir, &RelPath::confine(MANIFEST))? })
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

    /// The folder, as it was given.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Every build, in the order in which they were asked for.
    pub fn builds(&self) -> &[Build] {
        &self.manifest.builds
    }

    /// The builds of one program, for one device, or both. Choosing nothing is an error that lists the choices.
    pub fn select(&self, program: Option<&str>, device: Option<&str>) -> Result<Vec<&Build>> {
        let mut chosen: Vec<_> =
            self.builds().iter().filter(|build| program.is_none_or(|name| build.program == name)).collect();
        if let Some(spec) = device {
            let best = chosen.iter().filter_map(|build| build.device.fit(spec)).min();
            chosen.retain(|build| best.is_some() && build.device.fit(spec) == best);
        }
        if chosen.is_empty() {
            let dir = self.dir.display();
            return Err(Error::Usage(match self.builds() {
                [] => format!("{dir} holds no builds"),
                builds => format!("{dir} holds no such build; choose one of:{}", choices(builds)),
            }));
        }
        Ok(chosen)
    }

    /// As [`Self::select`], further narrowed to the builds that hold `kernel`; exactly one must be left.
    pub fn select_one(&self, program: Option<&str>, device: Option<&str>, kernel: Option<&str>) -> Result<&Build> {
        let mut chosen = self.select(program, device)?;
        let holds = |build: &&Build| build.kernels.iter().any(|name| Some(name.as_str()) == kernel);
        if chosen.iter().any(holds) {
            chosen.retain(holds);
        }
        match chosen[..] {
            [build] => Ok(build),
            _ => Err(Error::Usage(format!(
                "{} holds several builds; choose one:{}",
                self.dir.display(),
                choices(chosen)
            ))),
        }
    }

    /// The full path of a file of the capture, once it is known to be a regular file inside it.
    pub fn locate(&self, path: &RelPath) -> Result<PathBuf> {
        folder::locate(&self.dir, path)
    }

    /// The contents of a file of the capture.
    pub fn read(&self, path: &RelPath) -> Result<Vec<u8>> {
        folder::read(&self.dir, path)
    }

    /// Writes a file of a debugging session into the capture's `debug` folder, and gives its absolute path.
    pub fn write_session_file(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = folder::write(&self.dir, &RelPath::confine(SESSION).join(name), bytes)?;
        std::path::absolute(&path).context("resolve", &path)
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

fn choices<'a>(builds: impl IntoIterator<Item = &'a Build>) -> String {
    builds.into_iter().map(|build| format!("\n  --program {} -d {}", build.program, build.device.id)).collect()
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
        let name = RelPath::confine(name);
        let mirror = Path::new(&self.build.program).join(SOURCES);
        let tail = |copy: &'a RelPath| copy.as_path().strip_prefix(&mirror).unwrap_or(copy.as_path());
        let fitting = self.build.sources.iter().filter(|copy| name.as_path().ends_with(tail(copy)));
        fitting.max_by_key(|copy| tail(copy).as_os_str().len())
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
