//! The files that a user asks for by name, such as a report. They obey [the rule of captures](super::ownership) too.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Capture;
use super::checksums::{self, Checksum, Entry};
use super::ownership::{Inputs, Ownership};
use super::paths::{LAUNCH_DATA, LAUNCH_FILE};
use crate::error::problem::{Problem, Protected};
use crate::error::{IoContext, Result};
use crate::files::folder::RelPath;
use crate::files::staging;

impl Inputs {
    /// Refuses an output that would take the place of an input, of a recording or of a file of a capture.
    pub fn check_output(&self, path: &Path) -> Result<()> {
        if self.contains(path) {
            return Err(Problem::OutputProtected { path: path.into(), why: Protected::Input }.into());
        }
        check(path)
    }
}

/// The capture folder that holds the file at the real path `file`, and its path there.
fn in_capture(file: &Path) -> Option<(PathBuf, RelPath)> {
    let dir = file.ancestors().skip(1).find(|dir| Capture::is_capture(dir))?;
    Some((dir.into(), RelPath::confine(file.strip_prefix(dir).ok()?)))
}

fn check(path: &Path) -> Result<()> {
    let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else { return Ok(()) };
    let is_earlier_output = |(dir, path): (PathBuf, RelPath)| {
        let mut folder = Ownership::of(&dir, Default::default());
        folder.proof(&path).is_some_and(|entry| entry.output) && folder.may_remove(&path)
    };
    let has_end = |path: &Path, end: &str| path.as_os_str().as_encoded_bytes().ends_with(end.as_bytes());
    // A recording may have been taken out of its capture.
    let is_recorded = has_end(&real, LAUNCH_FILE) || real.ancestors().skip(1).any(|dir| has_end(dir, LAUNCH_DATA));
    let why = match in_capture(&real).map(is_earlier_output) {
        Some(true) => return Ok(()),
        _ if is_recorded => Protected::Recording,
        Some(false) => Protected::InCapture,
        None => return Ok(()),
    };
    Err(Problem::OutputProtected { path: path.into(), why }.into())
}

/// Writes a file whole or not at all. An earlier file gives the new one its mode and, where we may, its owner and group.
///
/// No part of a recording is replaced, and in a capture folder only what an earlier call wrote. A symbolic link at `path`
/// is refused. A caller whose user has named that very link resolves it first.
pub fn write_whole(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let earlier = path.symlink_metadata().ok();
    if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
        return Err(Problem::OutputIsNoFile { path: path.into(), is_link: path.is_symlink() }.into());
    }
    check(path)?;
    let home = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(".".as_ref());
    staging::clear_debris(home);
    let replace = || {
        let mut new = staging::file(home, if earlier.is_some() { 0o600 } else { 0o666 })?;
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
        if let Some((dir, path)) = in_capture(&home.canonicalize()?.join(path.file_name().unwrap_or_default())) {
            // Without its entry, the file merely counts as the user's.
            _ = checksums::append(&dir, [&Entry { output: true, ..Entry::new(path, Checksum::of_file(new.path())?) }]);
        }
        io::Result::Ok(new.persist(path).map(drop)?)
    };
    replace().context("write", path)
}
