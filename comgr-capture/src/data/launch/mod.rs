//! One kernel launch, described in a file: made from a request or recorded, then run or debugged.

pub mod data_files;
pub mod file;
pub mod image;
pub mod npy;
pub mod request;
mod table;
pub mod variation;

use std::path::Path;

use super::error::Result;
use super::folder::{self, RelPath};
use super::manifest::{Build, SOURCES};
use super::recipe::Recipe;

/// Copies a build's sources from the capture in `dir` to `home/files`, and gives their recipe relative to `home`.
pub(crate) fn copy_program(dir: &Path, build: &Build, home: &RelPath, files: &RelPath) -> Result<Recipe> {
    let mut recipe = build.buildable()?.clone();
    let moved = |copy: &RelPath| files.join(copy.as_path().strip_prefix(&build.program).unwrap_or(copy.as_path()));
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
