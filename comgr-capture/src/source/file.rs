//! A source file, and the limit on its size.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::problem::Problem;
use crate::error::{Error, IoContext, Result};

pub(crate) fn too_large(path: &Path) -> Error {
    Error::Format {
        path: path.into(),
        problem: format!("is larger than the limit of {} MiB for a source", MAX_SOURCE >> 20),
    }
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

    /// A file under its absolute path, unless it cannot be OpenCL C.
    pub fn of_user(file: &Path) -> Result<Self> {
        let refuse = |problem: &str| Err(Error::Format { path: file.to_owned(), problem: problem.into() });
        let metadata = file.metadata().context("read", file)?;
        if !metadata.is_file() {
            return refuse("is not a file; name the .cl files themselves");
        }
        if metadata.len() > MAX_SOURCE {
            return Err(too_large(file));
        }
        // The folder is resolved, but not the name: a link's headers are those beside the link.
        let absolute = std::path::absolute(file).context("resolve", file)?;
        let dir = absolute.parent().unwrap_or(&absolute).canonicalize().context("resolve", file)?;
        let source = Self::read(&dir.join(absolute.file_name().unwrap_or_default()))?;
        if source.name.to_str().is_none() {
            return refuse("has a path that is not UTF-8, which no runtime can name; rename it");
        }
        if source.text.starts_with(b"\xff\xfe") || source.text.starts_with(b"\xfe\xff") {
            return refuse("is saved as UTF-16, which OpenCL compilers cannot read; save it as UTF-8");
        }
        if source.text.iter().take(4096).filter(|&&byte| byte == 0).nth(1).is_some() {
            return Err(Problem::SourceIsBinary { path: file.to_owned() }.into());
        }
        Ok(source)
    }
}

/// The largest file that is taken as source.
pub(crate) const MAX_SOURCE: u64 = 64 << 20;
