//! Moves a finished capture into a folder that exists, so that a kill at any moment leaves a whole capture there.
//!
//! The folder itself stays, with its mode, its owner and the user's files. One rename switches it to a manifest whose
//! paths lead into the hidden folder that holds the new capture. Then the old files go, the new ones are linked into
//! their places, and a second rename brings the final manifest. Whoever writes there next completes what was cut short.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use walkdir::WalkDir;

use super::capture::{Capture, GENERATED, MANIFEST, SESSION};
use super::document;
use super::error::{Error, IoContext, Result};
use super::folder::{self, RelPath};
use super::manifest::{Build, Manifest, Moving};
use super::problem::Problem;
use super::scratch::children;
use super::staging::{self, has_prefix};

/// A staging folder gets this name once it holds a whole capture. It is then no longer debris.
const READY: &str = ".ocldbg-ready-";
const RESCUED: &str = "ocldbg-rescued-";

/// Whether an entry of a folder is a capture or a file on its way.
pub(super) fn is_transient(path: &Path) -> bool {
    has_prefix(path, staging::PREFIX) || has_prefix(path, READY)
}

/// The name of one of our hidden folders, with another prefix.
fn renamed(dir: &Path, prefix: &str) -> String {
    format!("{prefix}{}", dir.to_string_lossy().rsplit('-').next().unwrap_or_default())
}

/// What a capture consists of: the files that its manifest names, and two whole folders.
pub(super) fn parts(capture: &Capture) -> BTreeSet<RelPath> {
    let of_build = |build: &Build| {
        let is_own = |path: &RelPath| path.as_str().split_once('/').is_some_and(|(top, _)| top == build.program);
        build.paths().into_iter().filter(is_own).collect::<Vec<_>>()
    };
    capture.builds().iter().flat_map(of_build).chain([GENERATED, SESSION].map(RelPath::confine)).collect()
}

/// Gives a capture that cannot reach its destination a name that the user can see and that we never clear.
pub(super) fn rescue(dir: &Path, cause: &Error) -> Error {
    let visible = dir.with_file_name(renamed(dir, RESCUED));
    let path = if fs::rename(dir, &visible).is_ok() { visible } else { dir.into() };
    Problem::CaptureElsewhere { cause: cause.with_cause(), path }.into()
}

/// Runs that hand over to one folder take turns. The wait is bounded, as the lock may be somebody else's.
fn take_turn(destination: &Path) -> Option<File> {
    let lock = File::open(destination).ok()?;
    for _ in 0..1000 {
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            _ => break,
        }
    }
    Some(lock)
}

/// Puts the capture in `staged`, which the caller has locked, into `destination`. After an error it is still whole.
pub(super) fn hand_over(staged: &Path, destination: &Path) -> Result<()> {
    let (_turn, ready) = (take_turn(destination), destination.join(renamed(staged, READY)));
    let moved =
        complete_abandoned(destination).and_then(|()| fs::rename(staged, &ready).context("write in", destination));
    moved.map_err(|error| rescue(staged, &error))?;
    install(&ready, destination)
}

/// Completes the hand-over of a run that was killed.
pub(super) fn settle(destination: &Path) -> Result<()> {
    let _turn = (!staging::named(destination, READY).is_empty()).then(|| take_turn(destination));
    complete_abandoned(destination)
}

fn complete_abandoned(destination: &Path) -> Result<()> {
    for (ready, lock) in staging::named(destination, READY) {
        if !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
            install(&ready, destination)?;
        }
    }
    Ok(())
}

fn install(ready: &Path, destination: &Path) -> Result<()> {
    let from = RelPath::confine(ready.file_name().unwrap_or_default());
    let current = document::read::<Manifest>(destination, &RelPath::confine(MANIFEST)).ok();
    let moving = match current.and_then(|manifest| manifest.moving).filter(|moving| moving.from == from) {
        Some(moving) => moving,
        None => switch(ready, destination, from).map_err(|error| rescue(ready, &error))?,
    };
    let stuck = |error: Error| Problem::CaptureElsewhere { cause: error.with_cause(), path: ready.into() };
    move_files(ready, destination, &moving).map_err(stuck)?;
    // Half of it must never pass for a capture that is ready.
    let debris = ready.with_file_name(renamed(ready, staging::PREFIX));
    _ = fs::rename(ready, &debris).and_then(|()| fs::remove_dir_all(debris));
    Ok(())
}

/// Makes the capture in `ready` the destination's, with its files where they are.
fn switch(ready: &Path, destination: &Path, from: RelPath) -> Result<Moving> {
    let earlier = Capture::is_capture(destination).then(|| Capture::open(destination)).transpose()?;
    let mut replaces = earlier.as_ref().map(parts).unwrap_or_default();
    let programs = earlier.iter().flat_map(Capture::builds).map(|build| build.program.as_str());
    let ours: BTreeSet<_> = programs.chain(earlier.iter().flat_map(|_| [GENERATED, SESSION, MANIFEST])).collect();
    for entry in children(ready).iter().filter(|entry| !is_transient(entry)) {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        let there = destination.join(&*name);
        if name.trim_end_matches(".json").ends_with(".launch") {
            // A recording takes the place of the one of its name.
            replaces.insert(RelPath::confine(&*name));
        } else if there.symlink_metadata().is_ok() && !ours.contains(&*name) {
            return Err(Problem::NameInUse { path: there }.into());
        }
        if there.is_dir() {
            rustix::fs::access(&there, rustix::fs::Access::WRITE_OK).context("write in", &there)?;
        }
    }
    let mut manifest: Manifest = document::read(ready, &RelPath::confine(MANIFEST))?;
    for path in manifest.builds.iter_mut().flat_map(Build::paths_mut) {
        *path = from.join(path.as_path());
    }
    // A launch file goes before its data.
    let moving = Moving { from, replaces: replaces.into_iter().rev().collect() };
    manifest.moving = Some(moving.clone());
    let written = document::write(ready, &temporary_manifest(), &manifest)?;
    fs::rename(written, destination.join(MANIFEST)).context("write in", destination)?;
    Ok(moving)
}

fn temporary_manifest() -> RelPath {
    RelPath::confine(format!("{}{MANIFEST}", staging::PREFIX))
}

/// It may be repeated.
fn move_files(ready: &Path, destination: &Path, moving: &Moving) -> Result<()> {
    let old = moving.replaces.iter().filter(|path| path.as_path().file_name().is_some());
    let old: Vec<_> = old.filter(|path| !path.as_str().starts_with('.')).collect();
    old.iter().for_each(|path| folder::remove(destination, path));
    for top in old.iter().filter_map(|path| path.as_path().iter().next()).collect::<BTreeSet<_>>() {
        let all = WalkDir::new(destination.join(top)).follow_root_links(false).contents_first(true);
        let folders = all.into_iter().flatten().filter(|entry| entry.file_type().is_dir());
        folders.for_each(|entry| _ = fs::remove_dir(entry.path()));
    }

    // In a team's folder, the next member has to be able to replace what we leave.
    let team = destination.metadata().context("read", destination)?.permissions().mode() & 0o020;
    let entries = WalkDir::new(ready).min_depth(1).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| entry.depth() > 1 || !is_transient(entry.path())) {
        let entry = entry.context("read", ready)?;
        let path = RelPath::confine(entry.path().strip_prefix(ready).unwrap_or(entry.path()));
        if entry.file_type().is_dir() {
            let made = folder::vacate(destination, &path)?;
            if fs::create_dir(&made).is_ok() && team != 0 {
                _ = made.metadata().and_then(|data| {
                    fs::set_permissions(&made, fs::Permissions::from_mode(data.permissions().mode() | team))
                });
            }
        } else if entry.file_type().is_file() && path.as_str() != MANIFEST {
            folder::link(entry.path(), destination, &path)?;
        }
    }
    let last = folder::link(&folder::locate(ready, &RelPath::confine(MANIFEST))?, ready, &temporary_manifest())?;
    fs::rename(last, destination.join(MANIFEST)).context("write in", destination)
}
