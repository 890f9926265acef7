//! One kernel launch, described in a file: made from a request or recorded, then run or debugged.

pub mod data_files;
pub mod file;
pub mod image;
pub mod list;
pub mod npy;
pub mod request;
mod table;
pub mod variation;

use std::path::Path;

use super::error::Result;
use super::folder::{self, RelPath};
use super::manifest::{Build, SOURCES};
use super::recipe::{Recipe, Unit};

fn within_program<'a>(build: &Build, copy: &'a RelPath) -> &'a Path {
    copy.as_path().strip_prefix(&build.program).unwrap_or(copy.as_path())
}

impl file::Launch {
    /// Whether its program has the files and options of this build's, as it does if it was saved for that build.
    pub fn is_of(&self, build: &Build) -> bool {
        let is_copy = |(ours, theirs): (&RelPath, &RelPath)| ours.as_path().ends_with(within_program(build, theirs));
        let is_same = |(ours, theirs): (&Unit, &Unit)| {
            ours.options == theirs.options
                && ours.sources.len() == theirs.sources.len()
                && ours.sources.iter().zip(&theirs.sources).all(is_copy)
        };
        let units = &self.description.program.units;
        build
            .recipe
            .as_ref()
            .is_some_and(|recipe| units.len() == recipe.units.len() && units.iter().zip(&recipe.units).all(is_same))
    }
}

/// Copies a build's sources from the capture in `dir` to `home/files`, and gives their recipe relative to `home`.
pub(crate) fn copy_program(dir: &Path, build: &Build, home: &RelPath, files: &RelPath) -> Result<Recipe> {
    let mut recipe = build.buildable()?.clone();
    let moved = |copy: &RelPath| files.join(within_program(build, copy));
    for copy in &build.sources {
        folder::write(dir, &home.join(moved(copy).as_path()), &folder::read(dir, copy)?)?;
    }
    for unit in &mut recipe.units {
        for copy in unit.sources.iter_mut().chain(unit.headers.values_mut()) {
            *copy = moved(copy);
        }
    }
    recipe.root = files.join(SOURCES);
    Ok(recipe)
}
