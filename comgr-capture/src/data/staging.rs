//! Files and folders in the making. Each is locked while its maker lives, which tells it from a killed run's debris.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempDir};

use super::error::{IoContext, Result};
use super::problem::Problem;
use super::scratch::children;

pub(super) const PREFIX: &str = ".ocldbg-staging-";

pub(super) fn has_prefix(path: &Path, prefix: &str) -> bool {
    path.file_name().map(OsStr::as_encoded_bytes).is_some_and(|name| name.starts_with(prefix.as_bytes()))
}

/// Whether we now hold `file`, and nobody took it for debris just before. A file system without locks only loses the
/// clean-up after a killed run.
fn hold(file: &File) -> io::Result<bool> {
    _ = file.lock();
    Ok(file.metadata()?.nlink() > 0)
}

/// A new folder in `home`, and its lock.
pub(super) fn folder(home: &Path) -> io::Result<(TempDir, File)> {
    loop {
        let dir =
            tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o777)).tempdir_in(home)?;
        match File::open(dir.path()) {
            Ok(lock) if hold(&lock)? => return Ok((dir, lock)),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
}

fn file(home: &Path, mode: u32) -> io::Result<NamedTempFile> {
    loop {
        let file =
            tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(mode)).tempfile_in(home)?;
        if hold(file.as_file())? {
            return Ok(file);
        }
    }
}

/// The files and folders in `home` whose names start with `prefix`, opened. Links and pipes are not ours.
pub(super) fn named(home: &Path, prefix: &str) -> Vec<(PathBuf, File)> {
    let is_plain = |path: &Path| path.symlink_metadata().is_ok_and(|data| data.is_dir() || data.is_file());
    let ours = children(home).into_iter().filter(|path| has_prefix(path, prefix) && is_plain(path));
    ours.filter_map(|path| File::open(&path).ok().map(|file| (path, file))).collect()
}

pub(super) fn clear_debris(home: &Path) {
    for (path, lock) in named(home, PREFIX) {
        if lock.try_lock().is_ok() {
            _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
    }
}

/// Writes a file whole or not at all. An earlier file gives the new one its mode and, where we may, its owner and group.
///
/// A symbolic link at `path` is refused. A caller whose user has named that very link resolves it first.
pub fn write_whole(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let earlier = path.symlink_metadata().ok();
    if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
        return Err(Problem::OutputIsNoFile { path: path.into(), is_link: path.is_symlink() }.into());
    }
    let home = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(".".as_ref());
    clear_debris(home);
    let replace = || {
        let mut new = file(home, if earlier.is_some() { 0o600 } else { 0o666 })?;
        if let Some(earlier) = &earlier {
            // Renaming would get round a file's being read-only.
            rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?;
            _ = std::os::unix::fs::fchown(&new, None, Some(earlier.gid()));
            _ = std::os::unix::fs::fchown(&new, Some(earlier.uid()), None);
            _ = new.as_file().set_permissions(earlier.permissions());
        }
        write(new.as_file_mut())?;
        // Some file systems report a full disk only now.
        new.as_file().sync_data()?;
        io::Result::Ok(new.persist(path).map(drop)?)
    };
    replace().context("write", path)
}
