//! Assembles a capture beside its destination, and puts it there in one step.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use tempfile::TempDir;

use super::capture::{Capture, GENERATED, MANIFEST, SESSION};
use super::document::{self, Document};
use super::error::{IoContext, Result};
use super::folder::RelPath;
use super::manifest::{Build, Manifest};
use super::names::{self, Namer};
use super::problem::Problem;

const STAGING_PREFIX: &str = ".ocldbg-staging-";

/// A capture in the making. Dropping it leaves the destination as it was.
pub(crate) struct Writer {
    /// The destination as the user gave it, and its absolute path.
    given: PathBuf,
    destination: PathBuf,
    staging: TempDir,
    /// Held while we live, so that another run can tell our staging folder from one left by a killed run.
    _lock: File,
    /// The entries of the destination that the new capture replaces. All others are the user's, and stay.
    replaced: BTreeSet<OsString>,
    names: Namer,
}

impl Writer {
    pub fn create(given: &Path) -> Result<Self> {
        let destination = resolve(given)?;
        let replaced = replaced_entries(given)?;
        let home = staging_home(&destination);
        remove_abandoned(home);
        let staging = tempfile::Builder::new()
            .prefix(STAGING_PREFIX)
            .permissions(fs::Permissions::from_mode(0o777))
            .tempdir_in(home)
            .context("write in", home)?;
        let lock = File::open(staging.path()).context("open", staging.path())?;
        // A file system without locks only loses the clean-up after a killed run.
        _ = lock.try_lock();

        let kept = entries(&destination).into_iter().filter(|name| !replaced.contains(name));
        let names =
            kept.filter_map(|name| name.into_string().ok()).chain([GENERATED, SESSION, MANIFEST].map(Into::into));
        Ok(Self { given: given.to_owned(), names: names.collect(), destination, staging, _lock: lock, replaced })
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
        self.replaced.iter().any(|name| file.starts_with(self.destination.join(name)))
    }

    /// Reserves a program name that is close to `wanted`, safe in a path, and not yet taken.
    pub fn reserve(&mut self, wanted: &str) -> String {
        self.names.unique(&names::safe(wanted))
    }

    pub fn finish(self, builds: Vec<Build>) -> Result<Capture> {
        let tool = concat!("ocldbg ", env!("CARGO_PKG_VERSION")).to_owned();
        let manifest = Manifest { format: Manifest::VERSION, tool, builds };
        let (staging, destination) = (self.staging.path(), &self.destination);
        document::write(staging, &RelPath::confine(MANIFEST), &manifest)?;

        if let Some(parent) = destination.parent() {
            fs::create_dir_all(parent).context("create", parent)?;
        }
        if !destination.exists() {
            fs::rename(staging, destination).context("create", destination)?;
        } else {
            // Another run, or the user, may have written there while we built.
            let mut replaced = replaced_entries(&self.given)?;
            replaced.extend(entries(staging));
            self.replace(&replaced).context("replace", destination)?;
        }
        Ok(Capture { dir: self.given, manifest })
    }

    fn replace(&self, replaced: &BTreeSet<OsString>) -> std::io::Result<()> {
        let (staging, destination) = (self.staging.path(), &self.destination);
        let only_ours = entries(destination).iter().all(|name| replaced.contains(name));
        if only_ours
            && !staging.starts_with(destination)
            && renameat_with(CWD, staging, CWD, destination, RenameFlags::EXCHANGE).is_ok()
        {
            return Ok(());
        }
        // The folder itself must stay, so its entries are moved, the manifest last. The old ones go with the staging.
        let mut fresh = entries(staging);
        fresh.sort_by_key(|name| name == MANIFEST);
        let old = staging.join(STAGING_PREFIX);
        fs::create_dir(&old)?;
        for name in entries(destination).iter().filter(|name| replaced.contains(*name) && *name != MANIFEST) {
            fs::rename(destination.join(name), old.join(name))?;
        }
        fresh.iter().try_for_each(|name| fs::rename(staging.join(name), destination.join(name)))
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

/// Where to assemble: beside the destination, unless that is a mount point, our own working directory, or in a folder
/// that we may not write to.
fn staging_home(destination: &Path) -> &Path {
    let parent = destination.ancestors().skip(1).find(|path| path.exists()).unwrap_or(destination);
    let device = |path: &Path| path.metadata().map(|metadata| metadata.dev()).ok();
    let must_stay = device(destination) != device(parent)
        || std::env::current_dir().is_ok_and(|cwd| cwd == destination)
        || rustix::fs::access(parent, rustix::fs::Access::WRITE_OK).is_err();
    if destination.exists() && must_stay { destination } else { parent }
}

fn is_staging(name: &OsString) -> bool {
    name.as_encoded_bytes().starts_with(STAGING_PREFIX.as_bytes())
}

fn all_entries(dir: &Path) -> impl Iterator<Item = OsString> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.file_name())
}

fn entries(dir: &Path) -> Vec<OsString> {
    all_entries(dir).filter(|name| !is_staging(name)).collect()
}

fn remove_abandoned(home: &Path) {
    for path in all_entries(home).filter(is_staging).map(|name| home.join(name)) {
        // An empty one may belong to a run that has yet to take its lock.
        let in_use = entries(&path).is_empty() || !File::open(&path).is_ok_and(|dir| dir.try_lock().is_ok());
        if !in_use {
            _ = fs::remove_dir_all(path);
        }
    }
}

/// What an earlier capture in `dir` consists of. A folder that is neither empty nor a capture is refused.
fn replaced_entries(dir: &Path) -> Result<BTreeSet<OsString>> {
    if !dir.exists() || dir.is_dir() && entries(dir).is_empty() {
        return Ok(BTreeSet::new());
    }
    if !Capture::is_capture(dir) {
        return Err(Problem::OutputInUse { path: dir.to_owned() }.into());
    }
    let earlier = Capture::open(dir)?;
    let programs = earlier.builds().iter().map(|build| build.program.as_str());
    Ok(programs.chain([GENERATED, SESSION, MANIFEST]).map(OsString::from).collect())
}
