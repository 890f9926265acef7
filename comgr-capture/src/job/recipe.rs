//! How to build a program again from the copies in a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel_listing::c;
use serde::{Deserialize, Serialize};

use super::{Program, ProgramUnit, Source};
use crate::error::{IoContext, Result};
use crate::files::folder::{self, RelPath};
use crate::source::layout::Layout;
use crate::source::options::Options;
use crate::source::{SourceFile, headers};

/// How to build a program from files in one folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "StoredRecipe", into = "StoredRecipe")]
#[non_exhaustive]
pub struct Recipe {
    /// What is compiled: one unit, unless the application compiled several and linked them.
    pub units: Vec<Unit>,
    /// The options of `clLinkProgram`. Without them, the one unit goes to `clBuildProgram`.
    pub link_options: Option<String>,
    /// The folder that stands for `/`: a path in the options leads to its copy here.
    pub root: RelPath,
    pub(crate) layout: Layout,
}

/// One translation unit of a [`Recipe`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "StoredUnit", into = "StoredUnit")]
#[non_exhaustive]
pub struct Unit {
    /// The files that, joined, are its text.
    pub sources: Vec<RelPath>,
    /// The user's options.
    pub options: String,
    /// The headers that the application passed in memory, by the names under which they are included.
    pub headers: BTreeMap<String, RelPath>,
}

/// A recipe as files hold it, so that [`Recipe`] can change without them. An unknown key is refused, since a build that
/// passed over it could be another program.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredRecipe {
    units: Vec<Unit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    link_options: Option<String>,
    root: RelPath,
    #[serde(default, skip_serializing_if = "Layout::is_empty")]
    layout: Layout,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredUnit {
    sources: Vec<RelPath>,
    #[serde(default)]
    options: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, RelPath>,
}

impl Recipe {
    /// The files that the `#line` directives of `files` name, as far as `dir` has copies of them that `is_current` accepts.
    pub(crate) fn files_of_line_marks(
        &self,
        dir: &Path,
        files: &[SourceFile],
        is_current: impl Fn(&RelPath) -> bool,
    ) -> Vec<SourceFile> {
        let names = files.iter().flat_map(|file| c::directives(&file.text)).filter_map(|line| line.line_mark()?.1);
        let read = |name: String| {
            let copy = self.root.as_path().file_name().map(|_| self.root.join(&name)).filter(&is_current)?;
            Some(SourceFile { text: folder::read(dir, &copy).ok()?, name: name.into() })
        };
        names.collect::<BTreeSet<_>>().into_iter().filter_map(read).collect()
    }
}

impl From<StoredRecipe> for Recipe {
    fn from(StoredRecipe { units, link_options, root, layout }: StoredRecipe) -> Self {
        Self { units, link_options, root, layout }
    }
}

impl From<Recipe> for StoredRecipe {
    fn from(Recipe { units, link_options, root, layout }: Recipe) -> Self {
        Self { units, link_options, root, layout }
    }
}

impl From<StoredUnit> for Unit {
    fn from(StoredUnit { sources, options, headers }: StoredUnit) -> Self {
        Self { sources, options, headers }
    }
}

impl From<Unit> for StoredUnit {
    fn from(Unit { sources, options, headers }: Unit) -> Self {
        Self { sources, options, headers }
    }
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
    /// Finds and reads the files of a recipe whose paths are relative to `dir`.
    pub(crate) fn program(&self, dir: &Path, text: Text) -> Result<Program> {
        let dir = dir.canonicalize().context("read", dir)?;
        let needs_tree = text == Text::Copies && !self.layout.is_empty();
        let tree = needs_tree.then(|| self.layout.rebuild(&dir, &self.root).map(Arc::new)).transpose()?;
        let root = tree.as_ref().map_or(dir.join(self.root.as_path()), |tree| tree.root());
        let locate = |copy: &RelPath| match (copy.as_path().strip_prefix(self.root.as_path()), &tree) {
            (Ok(original), _) if text == Text::Originals => Ok(Path::new("/").join(original)),
            (Ok(original), Some(_)) => Ok(root.join(original)),
            (Err(_), Some(tree)) => tree.add(copy, &folder::read(&dir, copy)?),
            (_, None) => folder::locate(&dir, copy),
        };
        let mut program = Program { link_options: self.link_options.clone(), tree: tree.clone(), ..Program::default() };
        for unit in &self.units {
            let mut options = Options::parse(&unit.options);
            if text == Text::Copies {
                options.relocate(&root);
            }
            let sources: Vec<PathBuf> = unit.sources.iter().map(locate).collect::<Result<_>>()?;
            let in_memory: Vec<PathBuf> = unit.headers.values().map(locate).collect::<Result<_>>()?;
            let files: Vec<_> =
                sources.iter().chain(&in_memory).map(|file| SourceFile::read(file)).collect::<Result<_>>()?;
            let included = headers::find(&files, &options);
            program.files.extend(files.into_iter().chain(included));
            let headers = unit.headers.keys().cloned().zip(in_memory.into_iter().map(|file| Source::Files(vec![file])));
            program.units.push(ProgramUnit { source: Source::Files(sources), options, headers: headers.collect() });
        }
        Ok(program)
    }
}
