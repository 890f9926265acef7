//! Whether the source files that a binary names are at hand.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use md5::{Digest, Md5};

use crate::SourceState;
use crate::evidence::ListedFile;

/// Where the files that a binary refers to are looked up.
///
/// Every path comes from the binary, so it can be anything, a device or a pipe included.
pub trait Sources: Sync {
    /// The contents of the source file that the debug information calls `path`, joined with the compilation
    /// directory. It is relative only if that directory is.
    fn read(&self, path: &Path) -> Option<Vec<u8>>;

    /// The contents of a separate debug file: the first candidate for `name` that `matches` accepts.
    ///
    /// `name` is a bare file name for `.gnu_debuglink` and for a `.dwp` package, which lie beside the binary. For a
    /// `.dwo` file it is the path that the compiler wrote to. By default none is found.
    fn debug_file(&self, name: &Path, matches: &dyn Fn(&[u8]) -> bool) -> Option<Vec<u8>> {
        let _ = (name, matches);
        None
    }
}

/// Reads each file once, however many objects name it.
pub struct SourceCache<'a> {
    sources: Option<&'a dyn Sources>,
    digests: Mutex<HashMap<PathBuf, Option<[u8; 16]>>>,
}

impl<'a> SourceCache<'a> {
    pub fn new(sources: Option<&'a dyn Sources>) -> Self {
        Self { sources, digests: Mutex::default() }
    }

    pub fn state(&self, file: &ListedFile) -> SourceState {
        if file.embedded {
            return SourceState::Embedded;
        }
        let Some(sources) = self.sources else { return SourceState::Unchecked };
        let mut digests = self.digests.lock().unwrap_or_else(PoisonError::into_inner);
        let digest = digests
            .entry(file.path.clone())
            .or_insert_with(|| sources.read(&file.path).map(|text| Md5::digest(text).into()));
        match (*digest, file.md5) {
            (None, _) => SourceState::Missing,
            (Some(_), None) => SourceState::Found,
            (Some(actual), Some(recorded)) if actual == recorded => SourceState::Verified,
            (Some(_), Some(_)) => SourceState::Changed,
        }
    }
}
