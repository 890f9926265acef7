//! Assembles a capture out of sight, and puts it in its place only when it is whole.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use tempfile::TempDir;

use super::capture::{Capture, GENERATED, MANIFEST, SESSION};
use super::document;
use super::error::{IoContext, Result};
use super::folder::{self, RelPath};
use super::launch::file::Launch;
use super::manifest::{Build, Manifest};
use super::names::{self, Namer};
use super::problem::Problem;
use super::scratch::children;
use super::{handover, staging};

/// A capture in the making. Dropping it leaves the destination as it was.
pub(crate) struct Writer {
    /// The destination as the user gave it, and its absolute path.
    given: PathBuf,
    destination: PathBuf,
    staging: TempDir,
    /// Held while we live, so that another run can tell our staging folder from one left by a killed run.
    _lock: File,
    /// The capture that is there now, and its parts. All else in the destination is the user's, and stays.
    earlier: Option<Box<Capture>>,
    replaced: BTreeSet<RelPath>,
    names: Namer,
}

impl Writer {
    pub fn create(given: &Path) -> Result<Self> {
        let destination = resolve(given)?;
        let (earlier, home) = (earlier_capture(given)?, destination.ancestors().find(|path| path.exists()));
        // A killed run may have staged in any folder on the way, if the rest did not exist then.
        given.ancestors().for_each(|dir| staging::clear_debris(&Path::new(".").join(dir)));
        // Inside the destination, files are on its mount, get its group and are as private as it is.
        let home = home.unwrap_or(&destination);
        let (staging, lock) = staging::folder(home).context("write in", home)?;

        let programs: BTreeSet<_> = earlier.iter().flat_map(Capture::builds).map(|build| &build.program).collect();
        let entries =
            children(&destination).into_iter().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
        let kept = entries.filter(|name| !programs.contains(name));
        let names = kept.chain([GENERATED, SESSION, MANIFEST].map(Into::into)).collect();
        let replaced = earlier.as_ref().map(handover::parts).unwrap_or_default();
        let earlier = earlier.map(Box::new);
        Ok(Self { given: given.to_owned(), names, destination, staging, _lock: lock, earlier, replaced })
    }

    /// The capture that this one will replace.
    pub fn earlier(&self) -> Option<&Capture> {
        self.earlier.as_deref()
    }

    /// Where files go until [`Self::finish`].
    pub fn staging(&self) -> &Path {
        self.staging.path()
    }

    /// Where the capture will be.
    pub fn destination(&self) -> &Path {
        &self.destination
    }

    /// Whether finishing would delete the file at this absolute path.
    pub fn would_delete(&self, file: &Path) -> bool {
        let real = file.canonicalize().unwrap_or(file.into());
        let is_replaced =
            |inside: &Path| inside.ancestors().any(|path| self.replaced.contains(&RelPath::confine(path)));
        [file, &real].iter().any(|file| file.strip_prefix(&self.destination).is_ok_and(is_replaced))
    }

    /// Reserves a program name that is close to `wanted`, safe in a path, and not yet taken.
    pub fn reserve(&mut self, wanted: &str) -> String {
        self.names.unique(&names::safe(wanted))
    }

    /// Writes the manifest, and puts the capture in its place.
    pub fn finish(self, builds: Vec<Build>) -> Result<Capture> {
        self.complete(builds)?.commit()
    }

    /// Writes the manifest, and leaves the destination as it is for now.
    pub fn complete(self, builds: Vec<Build>) -> Result<StagedCapture> {
        let manifest = Manifest::new(builds);
        let dir = self.staging().to_owned();
        // A program that `run` watches may have emptied the folder.
        let whole = |_| {
            manifest.builds.iter().flat_map(Build::paths).try_for_each(|path| folder::locate(&dir, &path).map(drop))
        };
        match document::write(&dir, &RelPath::confine(MANIFEST), &manifest).and_then(whole) {
            Ok(()) => Ok(StagedCapture { writer: self, capture: Capture { dir, manifest, binary: None } }),
            Err(error) => Err(handover::rescue(&self.staging.keep(), &error)),
        }
    }
}

/// A whole capture that has not yet replaced the earlier one, so that a command can still be refused. Dropping it leaves
/// the destination as it was.
pub struct StagedCapture {
    writer: Writer,
    capture: Capture,
}

impl StagedCapture {
    /// The capture, in a hidden folder.
    pub fn capture(&self) -> &Capture {
        &self.capture
    }

    /// Puts the capture in its place. If that cannot take it, the error says where it is.
    pub fn commit(self) -> Result<Capture> {
        let Writer { given, destination, staging, _lock, .. } = self.writer;
        let staged = staging.keep();
        let create = || {
            fs::create_dir_all(destination.parent().unwrap_or(&destination))?;
            renameat_with(CWD, &staged, CWD, &destination, RenameFlags::NOREPLACE)
                // Not every file system has that flag, and the user may have made the folder meanwhile.
                .or_else(|_| fs::create_dir_all(&destination))
        };
        if !destination.is_dir() {
            create().context("create", &destination).map_err(|error| handover::rescue(&staged, &error))?;
        }
        if staged.exists() {
            handover::hand_over(&staged, &destination)?;
        }
        Ok(Capture { dir: given, ..self.capture })
    }

    /// As [`Self::commit`], and points a launch that was saved in [`Self::capture`] at its new place.
    pub fn commit_with(self, launch: &mut Launch) -> Result<Capture> {
        let inside = launch.path().strip_prefix(self.writer.staging());
        let moved = inside.map_or(launch.path().into(), |inside| self.writer.destination.join(inside));
        let capture = self.commit()?;
        *launch = Launch::read(&moved)?;
        Ok(capture)
    }
}

/// The absolute path of a folder that need not exist yet, with links resolved.
fn resolve(given: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(given).context("resolve", given)?;
    let existing = absolute.ancestors().find(|path| path.exists()).unwrap_or(&absolute);
    let mut resolved = existing.canonicalize().context("resolve", given)?;
    resolved.extend(absolute.strip_prefix(existing).iter().flat_map(|rest| rest.components()));
    Ok(resolved)
}

/// The capture in `dir`. A folder that is neither empty nor a capture is refused.
fn earlier_capture(dir: &Path) -> Result<Option<Capture>> {
    let is_empty = || dir.is_dir() && children(dir).iter().all(|path| handover::is_transient(path));
    if dir.symlink_metadata().is_ok() && !is_empty() && !Capture::is_capture(dir) {
        return Err(Problem::OutputInUse { path: dir.to_owned() }.into());
    }
    handover::settle(dir)?;
    Capture::is_capture(dir).then(|| Capture::open(dir)).transpose()
}
