//! Kernel source: its text, what it includes, and how it is put before a compiler.

pub mod headers;
pub mod layout;
pub mod options;
pub mod wrapper;

use std::fs;
use std::path::{Path, PathBuf};

use crate::data::error::{IoContext, Result};

pub(crate) fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text)
}

/// A private temp folder whose path needs no quoting in a compiler option or a list of libraries.
pub(crate) fn temp_folder() -> Result<tempfile::TempDir> {
    let plain = |path: &PathBuf| path.to_str().is_some_and(options::is_plain_path);
    let home = std::env::temp_dir().canonicalize().ok().filter(plain).unwrap_or_else(|| "/tmp".into());
    let mut builder = tempfile::Builder::new();
    builder.prefix("ocldbg-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir_in(&home).context("make a temp folder in", &home)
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
