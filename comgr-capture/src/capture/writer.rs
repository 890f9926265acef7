//! Assembles a capture out of sight, and puts it in its place only when it is whole.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use tempfile::TempDir;

use super::Capture;
use super::checksums::{self, Checksum, Checksums, Entry, LaunchId};
use super::commit::{self, Installed};
use super::manifest::{Build, Manifest};
use super::ownership::{Inputs, Ownership};
use super::paths::{self, GENERATED, LAUNCH_DATA, LAUNCH_FILE, MANIFEST, SESSION};
use crate::error::problem::Problem;
use crate::error::{IoContext, Result};
use crate::files::document;
use crate::files::folder::children;
use crate::files::folder::{self, RelPath};
use crate::files::names::{self, Namer};
use crate::files::staging;

/// A capture in the making. Dropping it leaves the destination as it was.
pub(crate) struct Writer {
    /// The destination as the user gave it, and its absolute path.
    given: PathBuf,
    destination: PathBuf,
    staging: TempDir,
    /// Held while we live, so that another run can tell our staging folder from one left by a killed run.
    _lock: File,
    /// The capture that is there now, and a look at its folder. The hand-over looks again.
    earlier: Option<Box<Capture>>,
    there: Box<Ownership>,
    inputs: Inputs,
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

        let names = [GENERATED, SESSION, MANIFEST].map(Into::into).into_iter().collect();
        let (earlier, there) = (earlier.map(Box::new), Ownership::of(&destination, BTreeSet::new()).into());
        let inputs = Inputs::default();
        Ok(Self { given: given.to_owned(), names, destination, staging, _lock: lock, earlier, there, inputs })
    }

    /// Makes sure that these files outlast the earlier capture.
    pub fn spare(&mut self, inputs: &Inputs) {
        self.there.add_inputs(inputs);
        self.inputs.extend(inputs.iter());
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

    /// Whether the file at this absolute path is part of the earlier capture, and would go with it.
    pub fn would_delete(&mut self, file: &Path) -> bool {
        let real = file.canonicalize().unwrap_or(file.into());
        let Ok(path) = real.strip_prefix(&self.destination).map(RelPath::confine) else { return false };
        let is_output = self.there.checksums.of(&path).iter().any(|entry| entry.output);
        !is_output && !paths::is_recorded(&path) && self.there.may_remove(&path)
    }

    /// Whether `path` will be free for a file with these bytes, whose name cannot be changed later.
    pub fn has_room_for(&mut self, path: &RelPath, bytes: &[u8]) -> bool {
        !self.there.exists(path)
            || self.would_delete(&self.destination.join(path.as_path()))
            || self.there.contents(path) == Some(Checksum::of(bytes))
    }

    /// Reserves a program name that is close to `wanted`, safe in a path, and not yet taken.
    pub fn reserve(&mut self, wanted: &str) -> String {
        // Its folder must not pass for a recording.
        self.names.unique(&names::safe(wanted).replace(LAUNCH_DATA, "_launch"))
    }

    /// Writes the manifest, and leaves the destination as it is for now.
    pub fn complete(mut self, builds: Vec<Build>) -> Result<StagedCapture> {
        self.inputs.extend(builds.iter().flat_map(Build::originals));
        let manifest = Manifest::new(builds);
        let dir = self.staging().to_owned();
        // A program that `run` watches may have emptied the folder.
        let whole = |_| {
            manifest.builds.iter().flat_map(Build::paths).try_for_each(|path| folder::locate(&dir, &path).map(drop))
        };
        match document::write(&dir, &RelPath::confine(MANIFEST), &manifest).and_then(whole) {
            Ok(()) => Ok(StagedCapture { writer: self, capture: Capture::new(dir, manifest) }),
            Err(error) => Err(commit::rescue(&self.staging.keep(), &error)),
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

    /// Makes sure that the command's other inputs outlast the earlier capture, as its sources do.
    pub fn spare(&mut self, inputs: &Inputs) {
        self.writer.spare(inputs);
    }

    /// Puts the capture in its place. If that cannot take it, the error says where it is.
    pub fn commit(self) -> Result<Capture> {
        self.commit_recordings(Vec::new())
    }

    /// The path that a file in [`Self::capture`] is to have.
    pub(crate) fn final_path(&self, staged: &Path) -> Option<PathBuf> {
        Some(self.writer.given.join(staged.strip_prefix(self.writer.staging()).ok()?))
    }

    /// As [`Self::commit`]. Each of the `files` is the path that a launch file was to have, and is changed to the one that
    /// it gets. It comes with the launch's number, unless its name has that.
    pub(crate) fn commit_recordings(self, files: Vec<(&mut PathBuf, Option<usize>)>) -> Result<Capture> {
        let Writer { given, destination, staging, _lock, inputs, .. } = self.writer;
        let staged = staging.keep();
        let inside = |file: &Path| file.strip_prefix(&given).ok().map(RelPath::confine);
        let numbers = files.iter().filter_map(|(file, number)| inside(file).zip(*number)).collect();
        enter_all(&staged, &numbers).map_err(|error| commit::rescue(&staged, &error))?;
        let create = || {
            fs::create_dir_all(destination.parent().unwrap_or(&destination))?;
            renameat_with(CWD, &staged, CWD, &destination, RenameFlags::NOREPLACE)
                // Not every file system has that flag, and the user may have made the folder meanwhile.
                .or_else(|_| fs::create_dir_all(&destination))
        };
        if !destination.is_dir() {
            create().context("create", &destination).map_err(|error| commit::rescue(&staged, &error))?;
        }
        let Installed { renames, kept } = match staged.exists() {
            true => commit::move_into(&staged, &destination, &inputs.inside(&destination))?,
            false => Installed::default(),
        };
        for (file, _) in files {
            *file = inside(file).map_or(file.clone(), |path| given.join(renames.apply(&path).as_path()));
        }
        let mut manifest = self.capture.manifest;
        renames.apply_to(&mut manifest.builds);
        let renamed = renames.0.iter().filter(|(old, _)| paths::data_folder(old).is_none());
        let renamed = renamed.map(|(old, new)| (old.as_path().into(), new.as_path().into())).collect();
        Ok(Capture { kept, renamed, ..Capture::new(given, manifest) })
    }
}

/// Enters each file of a staged capture in its checksums, unless that was done as it was written.
fn enter_all(staged: &Path, numbers: &BTreeMap<RelPath, usize>) -> Result<()> {
    let (known, mut entries) = (Checksums::read(staged), Vec::new());
    let all = walkdir::WalkDir::new(staged).min_depth(1).into_iter();
    for file in all.filter_entry(|entry| entry.depth() > 1 || !commit::is_hidden(entry.path())) {
        let file = file.context("read", staged)?;
        let path = RelPath::confine(file.path().strip_prefix(staged).unwrap_or(file.path()));
        if file.file_type().is_file() && known.of(&path).is_empty() {
            let stem = path.as_str().strip_suffix(LAUNCH_FILE).filter(|stem| !stem.contains('/'));
            let identify = |stem: &str| {
                let launch: serde_json::Value = serde_json::from_slice(&fs::read(file.path()).ok()?).ok()?;
                let kernel = launch["kernel"].as_str()?.to_owned();
                let name =
                    numbers.get(&path).map_or(stem.into(), |number| format!("{}-{number}", names::safe(&kernel)));
                Some(LaunchId { kernel, name })
            };
            entries.push(Entry { launch: stem.and_then(identify), ..Entry::of_file(staged, path.clone())? });
        }
    }
    checksums::append(staged, &entries)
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
    let is_empty = || dir.is_dir() && children(dir).iter().all(|path| commit::is_hidden(path));
    if dir.symlink_metadata().is_ok() && !is_empty() && !Capture::is_capture(dir) {
        return Err(Problem::OutputInUse { path: dir.to_owned() }.into());
    }
    commit::settle(dir)?;
    Capture::is_capture(dir).then(|| Capture::open(dir)).transpose()
}
