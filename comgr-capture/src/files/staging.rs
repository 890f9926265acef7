//! Files and folders in the making. Each is locked while its maker lives, which tells it from a killed run's debris.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempDir};

use crate::files::folder::children;

pub(crate) const PREFIX: &str = ".ocldbg-staging-";

pub(crate) fn has_prefix(path: &Path, prefix: &str) -> bool {
    path.file_name().map(OsStr::as_encoded_bytes).is_some_and(|name| name.starts_with(prefix.as_bytes()))
}

/// Whether we now hold `file`, and nobody took it for debris just before. A file system without locks only loses the
/// clean-up after a killed run.
fn hold(file: &File) -> io::Result<bool> {
    _ = file.lock();
    Ok(file.metadata()?.nlink() > 0)
}

/// A new folder in `home`, and its lock.
pub(crate) fn folder(home: &Path) -> io::Result<(TempDir, File)> {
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

pub(crate) fn file(home: &Path, mode: u32) -> io::Result<NamedTempFile> {
    loop {
        let file =
            tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(mode)).tempfile_in(home)?;
        if hold(file.as_file())? {
            return Ok(file);
        }
    }
}

/// The files and folders in `home` whose names start with `prefix`, opened. Links and pipes are not ours.
pub(crate) fn named(home: &Path, prefix: &str) -> Vec<(PathBuf, File)> {
    let is_plain = |path: &Path| path.symlink_metadata().is_ok_and(|data| data.is_dir() || data.is_file());
    let ours = children(home).into_iter().filter(|path| has_prefix(path, prefix) && is_plain(path));
    ours.filter_map(|path| File::open(&path).ok().map(|file| (path, file))).collect()
}

pub(crate) fn clear_debris(home: &Path) {
    for (path, lock) in named(home, PREFIX) {
        if lock.try_lock().is_ok() {
            _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
    }
}
