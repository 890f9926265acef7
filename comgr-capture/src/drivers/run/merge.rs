//! Hands a program's files back from a folder that stood in for one of the user's.

use std::path::Path;
use std::{fs, io};

use crate::data::scratch::children;

/// Moves every file under `from` to the same place under `to`, but for those that are `ours`. A folder with nothing to
/// move is not made.
pub(super) fn move_into(from: &Path, to: &Path, ours: &dyn Fn(&Path) -> bool) -> io::Result<()> {
    for path in children(from).into_iter().filter(|path| !ours(path)) {
        let target = to.join(path.file_name().unwrap_or_default());
        let kind = path.symlink_metadata()?.file_type();
        if kind.is_dir() {
            move_into(&path, &target, ours)?;
            continue;
        }
        fs::create_dir_all(to)?;
        match fs::rename(&path, &target) {
            Err(error) if error.kind() != io::ErrorKind::CrossesDevices => return Err(error),
            Err(_) if kind.is_symlink() => std::os::unix::fs::symlink(fs::read_link(&path)?, &target)?,
            Err(_) if kind.is_file() => _ = fs::copy(&path, &target)?,
            _ => {}
        }
    }
    Ok(())
}
