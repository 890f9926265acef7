//! The user's wish to run other text.

use std::path::{Path, PathBuf};
use std::str::FromStr;

/// `OLD=NEW`: a file or the name of a program in the earlier capture, and the file whose text is to run in its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    pub(super) old: PathBuf,
    pub(super) new: PathBuf,
}

impl Replacement {
    /// Those that it may read.
    pub fn files(&self) -> [&Path; 2] {
        [&self.old, &self.new]
    }
}

impl FromStr for Replacement {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // Either name may hold the sign itself.
        let splits = text.match_indices('=').map(|(at, _)| (&text[..at], &text[at + 1..]));
        let split = splits
            .filter(|(old, new)| !old.is_empty() && !new.is_empty())
            .min_by_key(|(_, new)| !Path::new(new).exists());
        split
            .map(|(old, new)| Self { old: old.into(), new: new.into() })
            .ok_or("expected OLD=NEW, such as blur.cl=mended.cl")
    }
}
