//! The copies that a launch's program is built from, and the user's files that they stand for.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::file::Launch;
use crate::capture::Capture;
use crate::capture::manifest::{Build, SOURCES};
use crate::capture::paths::{self, MANIFEST};
use crate::device::Device;
use crate::error::Result;
use crate::files::folder::{self, RelPath};
use crate::job::Program;
use crate::job::recipe::{Recipe, Text, Unit};
use crate::source::{SourceFile, headers};

fn within_program<'a>(build: &Build, copy: &'a RelPath) -> &'a Path {
    // The program's folder has another name if its own was taken.
    let home = build.recipe.as_ref().map_or(build.program.as_str(), |recipe| paths::top(&recipe.root));
    copy.as_path().strip_prefix(home).unwrap_or(copy.as_path())
}

impl Launch {
    /// Its program, without the options that only other runtimes than that of `device` know.
    pub(crate) fn program(&self, device: &Device, text: Text) -> Result<Program> {
        let mut program = self.description.program.program(self.dir(), text)?;
        for unit in &mut program.units {
            unit.options.retain_words(|word| !device.is_foreign_option(word));
        }
        Ok(program)
    }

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

    /// The copies that its program is built from.
    pub(super) fn copies(&self) -> Result<Vec<RelPath>> {
        let (dir, recipe) = (self.dir(), &self.description.program);
        let mut paths: Vec<_> = recipe.program(dir, Text::Copies)?.files.into_iter().map(|file| file.name).collect();
        if let Some(root) = self.source_root() {
            let entries = WalkDir::new(dir.join(root.as_path())).follow_root_links(false).into_iter().flatten();
            paths.extend(entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()));
        }
        let inside = paths.iter().filter_map(|path| path.strip_prefix(dir).ok());
        let named = recipe.units.iter().flat_map(|unit| unit.sources.iter().chain(unit.headers.values()));
        let mut copies: Vec<_> = inside.chain(named.map(RelPath::as_path)).map(RelPath::confine).collect();
        copies.sort();
        copies.dedup();
        Ok(copies)
    }

    /// The folder that stands for `/`, unless that is simply the launch's own, with whatever else lies there.
    fn source_root(&self) -> Option<&RelPath> {
        Some(&self.description.program.root).filter(|root| root.as_path().file_name().is_some())
    }

    /// The file that a copy was made of.
    pub(super) fn original(&self, copy: &RelPath) -> Option<PathBuf> {
        Some(Path::new("/").join(copy.as_path().strip_prefix(self.source_root()?.as_path()).ok()?))
    }

    /// The user's name for a file that its program is built from.
    pub(crate) fn own_name(&self, file: &Path) -> PathBuf {
        let original = file.strip_prefix(self.dir()).ok().and_then(|copy| self.original(&RelPath::confine(copy)));
        original.unwrap_or_else(|| self.with_own_names(&file.to_string_lossy()).into())
    }

    /// The files that it consists of, and those that its sources are copies of.
    pub fn files(&self) -> Vec<PathBuf> {
        let copies = self.copies().unwrap_or_default();
        let data = self.description.data_files().map(|data| &data.file);
        let own = copies.iter().chain(data).map(|file| self.home().join(file.as_path()));
        own.chain(copies.iter().filter_map(|copy| self.original(copy))).chain([self.path().into()]).collect()
    }

    /// Whether it was kept from before `capture`, and its sources are not those of this build there.
    pub fn is_outdated_by(&self, capture: &Capture, build: &Build) -> bool {
        let ours = |copy: &RelPath| {
            let home = self.description.program.root.as_path().parent()?;
            Some(RelPath::confine(home.join(within_program(build, copy))))
        };
        // A copy that was edited since the capture was made is meant to differ.
        let time = |file: PathBuf| file.metadata().and_then(|data| data.modified()).ok();
        let made = time(capture.dir().join(MANIFEST));
        let is_outdated = |copy: &RelPath| {
            let Some(ours) = ours(copy) else { return false };
            time(self.dir().join(ours.as_path())) < made
                && folder::read(self.dir(), &ours).ok() != capture.read(copy).ok()
        };
        self.source_root().is_some() && build.sources.iter().any(is_outdated)
    }

    /// The user's files that now differ from the copies that the launch runs.
    pub fn changed_originals(&self) -> Vec<PathBuf> {
        let has_changed = |copy: &RelPath| {
            let original = self.original(copy).filter(|original| headers::is_source_file(original))?;
            (!self.is_replaced(copy) && fs::read(&original).ok()? != folder::read(self.dir(), copy).ok()?)
                .then_some(original)
        };
        self.copies().unwrap_or_default().iter().filter_map(has_changed).collect()
    }

    /// The copies of the files that `#line` directives in `files` name, under those names.
    pub(crate) fn files_of_line_marks(&self, files: &[SourceFile]) -> Vec<SourceFile> {
        self.description.program.files_of_line_marks(self.dir(), files, |copy| !self.is_replaced(copy))
    }

    /// Whether one of the user's own files has taken the place of this copy.
    fn is_replaced(&self, copy: &RelPath) -> bool {
        self.changes.as_ref().is_some_and(|changes| changes.replaced.contains(copy))
    }

    /// `text`, with the names of the user's own folder in place of those of the temp folder.
    pub(crate) fn with_own_names(&self, text: &str) -> String {
        text.replace(&*self.dir().to_string_lossy(), &self.home().to_string_lossy())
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
