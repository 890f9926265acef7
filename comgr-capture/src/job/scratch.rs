//! The private temp folder in which runtimes may leave whatever they like.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::Variables;
use crate::error::{IoContext, Result};
use crate::files::folder::children;

/// What stands for the scratch folder's path in a manifest.
const PLACEHOLDER: &str = "<scratch>";

/// A temp folder that is deleted on drop. Its path needs no quoting in a compiler option or a list of libraries.
#[derive(Debug)]
pub(crate) struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        let scratch = Self(crate::source::temp_folder()?);
        for dir in [scratch.temp(), scratch.dumps(), scratch.cache()] {
            fs::create_dir(&dir).context("create", &dir)?;
        }
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// For `TMPDIR`.
    pub fn temp(&self) -> PathBuf {
        self.path().join("temp")
    }

    /// For the files that a runtime dumps under a prefix.
    pub fn dumps(&self) -> PathBuf {
        self.path().join("dumps")
    }

    /// For a runtime's kernel cache.
    pub fn cache(&self) -> PathBuf {
        self.path().join("cache")
    }

    /// Removes what the last build left.
    pub fn clear(&self) {
        for path in [self.temp(), self.dumps()].iter().flat_map(|dir| children(dir)) {
            _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
        }
    }

    /// How many bytes its file system has left for us.
    pub fn room(&self) -> Option<u64> {
        rustix::fs::statvfs(self.path()).ok().map(|usage| usage.f_bavail.saturating_mul(usage.f_frsize))
    }

    pub fn redact_all(&self, variables: Variables) -> Variables {
        variables.into_iter().map(|(name, value)| (name, self.redact(&value))).collect()
    }

    /// `text` without this folder's path, which means nothing once the folder is gone.
    pub fn redact(&self, text: &str) -> String {
        text.replace(&*self.path().to_string_lossy(), PLACEHOLDER)
    }
}

/// Removes a folder of ours whose owner was killed. Something may still be writing there, so one try is not enough.
pub(crate) fn remove_abandoned(dir: &Path) {
    for _ in 0..20 {
        if fs::remove_dir_all(dir).is_ok() || !dir.exists() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}
