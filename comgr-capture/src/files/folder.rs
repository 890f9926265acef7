//! Reading and writing inside a folder that may have come from a stranger.

use std::fmt;
use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, IoContext, Result};

/// A path that stays inside its folder: relative, with no `..`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RelPath(String);

impl TryFrom<String> for RelPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let inside = Path::new(&text).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if inside && !text.is_empty() && !text.contains('\0') {
            Ok(Self(text))
        } else {
            Err(format!("the path {text:?} leaves the folder; paths must be relative, with no \"..\""))
        }
    }
}

impl RelPath {
    /// Makes any path one that stays inside, by resolving `..` and dropping the root.
    pub(crate) fn confine(path: impl AsRef<Path>) -> Self {
        let mut kept = PathBuf::new();
        for part in path.as_ref().components() {
            match part {
                Component::Normal(name) => kept.push(name),
                Component::ParentDir => _ = kept.pop(),
                _ => {}
            }
        }
        Self(if kept.as_os_str().is_empty() { "_".into() } else { kept.to_string_lossy().replace('\0', "_") })
    }

    pub(crate) fn join(&self, tail: impl AsRef<Path>) -> Self {
        Self(format!("{}/{}", self.0, Self::confine(tail).0))
    }

    /// The path as the manifest spells it.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The path, to be joined to its folder.
    pub fn as_path(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Walks from `root` to `path`, refusing symbolic links, which could lead outside. What does not exist is no link.
pub(crate) fn walk(root: &Path, path: &RelPath) -> Result<PathBuf> {
    let mut full = root.to_owned();
    for part in path.as_path().components() {
        full.push(part);
        if full.is_symlink() {
            return Err(Error::Format { path: full, problem: "is a symbolic link; put the file itself there".into() });
        }
    }
    Ok(full)
}

/// The full path of an existing regular file in `root`. A pipe or device is refused, as reading it could hang.
pub(crate) fn locate(root: &Path, path: &RelPath) -> Result<PathBuf> {
    let full = walk(root, path)?;
    if !full.symlink_metadata().context("read", &full)?.is_file() {
        return Err(Error::Format { path: full, problem: "is not a regular file".into() });
    }
    Ok(full)
}

pub(crate) fn read(root: &Path, path: &RelPath) -> Result<Vec<u8>> {
    let full = locate(root, path)?;
    fs::read(&full).context("read", &full)
}

/// Makes room for a new file in `root`. An old one is unlinked, not overwritten, as it could be a hard link.
pub(crate) fn vacate(root: &Path, path: &RelPath) -> Result<PathBuf> {
    let full = walk(root, path)?;
    let parent = full.parent().unwrap_or(root);
    fs::create_dir_all(parent).context("create", parent)?;
    _ = fs::remove_file(&full);
    Ok(full)
}

pub(crate) fn write(root: &Path, path: &RelPath, bytes: &[u8]) -> Result<PathBuf> {
    let full = vacate(root, path)?;
    fs::write(&full, bytes).context("write", &full)?;
    Ok(full)
}

/// Gives the file at `from` a second name in `root` or, where that cannot be, a copy.
pub(crate) fn link(from: &Path, root: &Path, path: &RelPath) -> Result<PathBuf> {
    let full = vacate(root, path)?;
    link_new(from, &full).map(|()| full)
}

/// The same at a full path, which must be free.
pub(crate) fn link_new(from: &Path, to: &Path) -> Result<()> {
    let copy = || std::io::copy(&mut fs::File::open(from)?, &mut fs::File::create_new(to)?).map(drop);
    fs::hard_link(from, to).or_else(|_| copy()).context("write", to)
}

/// The entries of a folder, sorted; none if it cannot be read.
pub(crate) fn children(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Makes a folder for us alone, unless it is there. One that others may write in is refused.
pub(crate) fn create_private(dir: &Path) -> std::io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let metadata = dir.symlink_metadata()?;
    if !metadata.is_dir() || metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
        return Err(std::io::Error::other("others may write there"));
    }
    Ok(())
}

/// The folder in which the user's programs keep their caches.
pub(crate) fn user_cache() -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_that_leave_are_refused_or_confined() {
        for (path, confined) in [("/etc/passwd", "etc/passwd"), ("../x", "x"), ("a/../../x", "x"), ("", "_")] {
            assert!(RelPath::try_from(path.to_owned()).is_err(), "{path}");
            assert_eq!(RelPath::confine(path).as_str(), confined);
        }
    }

    #[test]
    fn links_are_neither_read_nor_written_through() {
        let (root, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::write(outside.path().join("file"), "private").unwrap();
        std::os::unix::fs::symlink(outside.path(), root.path().join("link")).unwrap();
        let path = RelPath::confine("link/file");
        assert!(read(root.path(), &path).unwrap_err().to_string().contains("symbolic link"));
        assert!(write(root.path(), &path, b"").is_err());
        assert_eq!(fs::read(outside.path().join("file")).unwrap(), b"private");
    }
}
