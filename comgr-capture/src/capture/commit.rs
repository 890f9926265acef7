//! Moves a finished capture into a folder that exists, so that a kill at any moment leaves a whole capture there.
//!
//! The folder itself stays, with its mode, its owner and the user's files. One rename switches it to a manifest whose
//! paths lead into the hidden folder that holds the new capture. Then the old files go, the new ones are linked into
//! their places, and a second rename brings the final manifest. Whoever writes there next completes what was cut short.
//! Which files go, and which places are free, is the matter of [`Placement`].

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use super::checksums::{self, CHECKSUMS, Checksums};
use super::kept::{self, Kept, KeptReason};
use super::manifest::{Build, Manifest, Moving};
use super::ownership::Ownership;
use super::paths::MANIFEST;
use super::placement::{Placement, Renames};
use crate::error::problem::Problem;
use crate::error::{Error, IoContext, Result};
use crate::files::document;
use crate::files::folder::{self, RelPath};
use crate::files::staging::{self, has_prefix};

/// A staging folder gets this name once it holds a whole capture. It is then no longer debris.
const READY: &str = ".ocldbg-ready-";
const RESCUED: &str = "ocldbg-rescued-";
/// The command's inputs in the destination, so that whoever completes the hand-over spares them too.
const INPUTS: &str = "inputs.json";

/// Whether an entry of a folder is a capture or a file on its way, or our record: one that the user does not see.
pub(super) fn is_hidden(path: &Path) -> bool {
    has_prefix(path, staging::PREFIX) || has_prefix(path, READY) || path.ends_with(CHECKSUMS)
}

/// What came of a hand-over.
#[derive(Default)]
pub(super) struct Installed {
    pub renames: Renames,
    pub kept: Vec<Kept>,
}

/// The name of one of our hidden folders, with another prefix.
fn renamed(dir: &Path, prefix: &str) -> String {
    format!("{prefix}{}", dir.to_string_lossy().rsplit('-').next().unwrap_or_default())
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
pub(super) fn move_into(staged: &Path, destination: &Path, inputs: &BTreeSet<RelPath>) -> Result<Installed> {
    let (_turn, ready) = (take_turn(destination), destination.join(renamed(staged, READY)));
    let get_ready = || {
        complete_abandoned(destination)?;
        document::write(staged, &temporary(INPUTS), inputs)?;
        fs::rename(staged, &ready).context("write in", destination)
    };
    get_ready().map_err(|error| rescue(staged, &error))?;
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

/// It may be repeated. It looks at the folder afresh each time, as the user may have been at work since a kill.
fn install(ready: &Path, destination: &Path) -> Result<Installed> {
    let from = RelPath::confine(ready.file_name().unwrap_or_default());
    let current = document::read::<Manifest>(destination, &RelPath::confine(MANIFEST)).ok();
    let unfinished = current.and_then(|manifest| manifest.moving).filter(|moving| moving.from == from);
    let unfinished = unfinished.map(|moving| moving.replaces);
    let stuck = |error: Error| Problem::CaptureElsewhere { cause: error.with_cause(), path: ready.into() }.into();

    let inputs = folder::read(ready, &temporary(INPUTS)).ok().and_then(|text| serde_json::from_slice(&text).ok());
    let mut folder = Ownership::of(destination, inputs.unwrap_or_default());
    let switched = Placement::of(ready, &mut folder, unfinished.as_deref())
        .and_then(|plan| switch(ready, destination, from, &plan).map(|()| plan));
    let plan = switched.map_err(|error| if unfinished.is_some() { stuck(error) } else { rescue(ready, &error) })?;
    folder.remove(&plan.going);
    place(ready, destination, &plan).map_err(stuck)?;
    // Half of it must never pass for a capture that is ready.
    let debris = ready.with_file_name(renamed(ready, staging::PREFIX));
    _ = fs::rename(ready, &debris).and_then(|()| fs::remove_dir_all(debris));

    let placed: BTreeSet<_> = plan.files.iter().map(|file| file.entry.path.clone()).collect();
    folder.checksums = Checksums::read(destination);
    _ = checksums::replace(destination, folder.checksums.latest().filter(|entry| folder.exists(&entry.path)));
    let mut kept = kept::list(&mut folder, &placed);
    let set_aside = plan.set_aside.map(|(_, home)| home.as_path().into());
    kept.splice(..0, set_aside.map(|path| Kept { path, reason: KeptReason::SetAside, data: Vec::new() }));
    Ok(Installed { renames: plan.renames, kept })
}

/// Makes the capture in `ready` the destination's, with its files where they are.
fn switch(ready: &Path, destination: &Path, from: RelPath, plan: &Placement) -> Result<()> {
    if let Some((files, home)) = &plan.set_aside {
        files
            .iter()
            .try_for_each(|path| link(&folder::locate(destination, path)?, destination, &home.join(path.as_path())))?;
    }
    let new = plan.files.iter().map(|file| &file.entry);
    checksums::append(destination, plan.proven.iter().chain(new.clone()))?;
    let mut manifest: Manifest = document::read(ready, &RelPath::confine(MANIFEST))?;
    for path in manifest.builds.iter_mut().flat_map(Build::paths_mut) {
        *path = from.join(path.as_path());
    }
    let replaces = plan.going.iter().chain(new.map(|entry| &entry.path)).collect::<BTreeSet<_>>();
    manifest.moving = Some(Moving { from, replaces: replaces.into_iter().cloned().collect() });
    let written = document::write(ready, &temporary(MANIFEST), &manifest)?;
    fs::rename(written, destination.join(MANIFEST)).context("write in", destination)
}

fn temporary(name: &str) -> RelPath {
    RelPath::confine(format!("{}{name}", staging::PREFIX))
}

fn place(ready: &Path, destination: &Path, plan: &Placement) -> Result<()> {
    for file in &plan.files {
        let from = match &file.rewritten {
            Some(bytes) => folder::write(ready, &temporary("rewritten"), bytes)?,
            None => folder::locate(ready, &file.staged)?,
        };
        if file.staged.as_str() == MANIFEST {
            let last = folder::link(&from, ready, &temporary(MANIFEST))?;
            fs::rename(last, destination.join(MANIFEST)).context("write in", destination)?;
        } else {
            link(&from, destination, &file.entry.path)?;
        }
    }
    Ok(())
}

/// Gives a file a new name in `destination`. It never takes the place of another.
fn link(from: &Path, destination: &Path, path: &RelPath) -> Result<()> {
    let full = folder::walk(destination, path)?;
    let missing: Vec<_> = full.ancestors().skip(1).take_while(|dir| !dir.exists()).collect();
    let create = |dir: &Path| {
        fs::create_dir(dir)?;
        // In a team's folder, the next member has to be able to replace what we leave.
        let team = destination.metadata()?.permissions().mode() & 0o020;
        _ = fs::set_permissions(dir, fs::Permissions::from_mode(dir.metadata()?.permissions().mode() | team));
        std::io::Result::Ok(())
    };
    missing.into_iter().rev().try_for_each(|dir| create(dir).context("create", dir))?;
    folder::link_new(from, &full)
}
