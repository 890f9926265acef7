//! Kernel source: its text, what it includes, and how it is put before a compiler.

pub mod headers;
pub mod options;
pub mod wrapper;

use std::fs;
use std::path::{Path, PathBuf};

use crate::data::error::{IoContext, Result};

pub(crate) fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text)
}

/// The text of a source file, under the name that the compiler knows it by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SourceFile {
    pub name: PathBuf,
    pub text: Vec<u8>,
}

impl SourceFile {
    pub fn read(name: &Path) -> Result<Self> {
        Ok(Self { name: name.to_owned(), text: fs::read(name).context("read", name)? })
    }
}
