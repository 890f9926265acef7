//! Kernel source: where its text is, what it includes, and how it is put before a compiler.

pub(crate) mod headers;
pub(crate) mod options;
pub(crate) mod wrapper;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{IoContext, Result};
use crate::folder::{self, RelPath};
use options::Options;

pub(crate) fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text)
}

/// How to build a program from files in one folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Recipe {
    /// What is compiled: one unit, unless the application compiled several and linked them.
    pub units: Vec<Unit>,
    /// The options of `clLinkProgram`. Without them, the one unit goes to `clBuildProgram`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link_options: Option<String>,
    /// The folder that stands for `/`: a path in the options leads to its copy here.
    pub root: RelPath,
}

/// One translation unit of a [`Recipe`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Unit {
    /// The files that, joined, are its text.
    pub sources: Vec<RelPath>,
    /// The user's options.
    #[serde(default)]
    pub options: String,
    /// The headers that the application passed in memory, by the names under which they are included.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, RelPath>,
}

/// Which text a [`Recipe`] is built from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Text {
    /// The copies in the recipe's folder.
    Copies,
    /// The files that were copied, so that DWARF names the user's own. Only for a recipe made just now.
    Originals,
}

impl Recipe {
    /// Finds the files of a recipe whose paths are relative to `dir`.
    pub(crate) fn program(&self, dir: &Path, text: Text) -> Result<Program> {
        let dir = dir.canonicalize().context("read", dir)?;
        let locate = |copy: &RelPath| match copy.as_path().strip_prefix(self.root.as_path()) {
            Ok(original) if text == Text::Originals => Ok(Path::new("/").join(original)),
            _ => folder::locate(&dir, copy),
        };
        let unit = |unit: &Unit| {
            let mut options = Options::parse(&unit.options);
            if text == Text::Copies {
                options.relocate(&dir.join(self.root.as_path()));
            }
            let files = unit.sources.iter().map(locate).collect::<Result<_>>()?;
            let headers = unit.headers.iter().map(|(name, copy)| Ok((name.clone(), locate(copy)?)));
            Ok(ProgramUnit { files, options, headers: headers.collect::<Result<_>>()? })
        };
        Ok(Program {
            units: self.units.iter().map(unit).collect::<Result<_>>()?,
            link_options: self.link_options.clone(),
        })
    }
}

/// A program as files of this machine, ready for the worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Program {
    pub units: Vec<ProgramUnit>,
    pub link_options: Option<String>,
}

impl Program {
    /// Every source and header that can be read.
    pub fn files(&self) -> Vec<SourceFile> {
        let of_unit = |unit: &ProgramUnit| {
            let files = unit.files.iter().chain(unit.headers.values());
            let files: Vec<_> = files.filter_map(|file| SourceFile::read(file).ok()).collect();
            let headers = headers::find(&files, &unit.options);
            files.into_iter().chain(headers)
        };
        self.units.iter().flat_map(of_unit).collect()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ProgramUnit {
    pub files: Vec<PathBuf>,
    pub options: Options,
    pub headers: BTreeMap<String, PathBuf>,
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
