//! Finds a program on the `PATH`.

use std::path::{Path, PathBuf};

/// The absolute path of a program, found as a shell would.
pub fn which(name: impl AsRef<Path>) -> Option<PathBuf> {
    let name = name.as_ref();
    let runs = |path: &PathBuf| path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
    let found = if name.as_os_str().as_encoded_bytes().contains(&b'/') {
        Some(name.to_owned()).filter(runs)
    } else {
        std::env::split_paths(&std::env::var_os("PATH")?).map(|dir| dir.join(name)).find(runs)
    };
    std::path::absolute(found?).ok()
}
