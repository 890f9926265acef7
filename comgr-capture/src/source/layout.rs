//! What plain copies of files do not say about the tree that they came from.
//!
//! A capture holds no links, as archives drop or follow them and a stranger's could lead anywhere. But `link/../a.h` is
//! not the `a.h` beside `link`, and `#pragma once` knows one file under two names. Where that matters, a recipe lists the
//! links, and a rebuild makes the tree again in a temp folder.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Component, Path, PathBuf};

use kernel_listing::c;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::error::{IoContext, Result};
use crate::files::folder::{self, RelPath};

/// Its paths are those of the originals, without the first `/`. It is empty if the copies alone build the same program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Layout {
    /// Each link, and where it leads in the end.
    links: BTreeMap<RelPath, RelPath>,
    /// The folders that an include enters and leaves by `..`.
    folders: BTreeSet<RelPath>,
    /// Whether an include names a file by its full path.
    full_paths: bool,
}

/// The path with the links of its folder resolved, and not a link at its end: a link's headers are those beside the link.
pub(crate) fn in_real_folder(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

pub(crate) fn goes_up(path: &Path) -> bool {
    path.components().any(|part| part == Component::ParentDir)
}

/// Where the copy of a file goes: under its name without `..`, unless that is the name of another file.
pub(crate) fn home(name: &Path) -> RelPath {
    let plain = RelPath::confine(name);
    let real = (name.is_absolute() && goes_up(name)).then(|| in_real_folder(name)).flatten();
    let differs = |real: &PathBuf| in_real_folder(&Path::new("/").join(plain.as_path())).as_ref() != Some(real);
    real.filter(differs).map_or(plain, RelPath::confine)
}

/// Each include of a full path in `text`: the place of the path's first `/`, and the path.
fn full_includes(text: &[u8]) -> Vec<(usize, PathBuf)> {
    if [b"\"/", b"</"].iter().all(|start| memchr::memmem::find(text, *start).is_none()) {
        return Vec::new();
    }
    let mut found = Vec::new();
    for directive in c::directives(text) {
        if directive.name.starts_with("include") || memchr::memmem::find(&directive.operand, b"__has_include").is_some()
        {
            let written = &text[directive.range.clone()];
            for at in memchr::memchr2_iter(b'"', b'<', written).filter(|at| written.get(at + 1) == Some(&b'/')) {
                let name = written[at + 1..].split(|byte| b"\">".contains(byte)).next().unwrap_or_default();
                found.push((directive.range.start + at + 1, OsStr::from_bytes(name).into()));
            }
        }
    }
    found
}

impl Layout {
    /// That of the files which a compiler knows by these names. `texts` are all that it reads.
    pub fn of<'a>(names: &[&Path], mut texts: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut layout = Self::default();
        let (mut homes, mut has_twins) = (HashMap::new(), false);
        for &name in names.iter().filter(|name| name.is_absolute()) {
            let (Ok(metadata), real) = (name.metadata(), layout.follow(name)) else { continue };
            let (first_home, first_real) =
                homes.entry((metadata.dev(), metadata.ino())).or_insert((home(name), real.clone()));
            has_twins |= *first_home != home(name);
            // A hard link.
            layout.links.extend((*first_real != real).then(|| (RelPath::confine(real), RelPath::confine(first_real))));
        }
        layout.full_paths =
            texts.any(|text| full_includes(text).iter().any(|(_, name)| names.contains(&name.as_path())));
        let is_empty = |dir: &RelPath| homes.values().all(|(home, _)| !home.as_path().starts_with(dir.as_path()));
        let has_detours = !layout.folders.is_empty() && !layout.links.is_empty() || layout.folders.iter().any(is_empty);
        if has_twins || has_detours || layout.full_paths { layout } else { Self::default() }
    }

    /// Notes what is on the way to a file, and gives its real path.
    fn follow(&mut self, name: &Path) -> PathBuf {
        let mut at = PathBuf::new();
        for part in name.components() {
            if part == Component::ParentDir {
                self.folders.insert(RelPath::confine(&at));
                at.pop();
                continue;
            }
            at.push(part);
            if let Some(target) = at.is_symlink().then(|| at.canonicalize().ok()).flatten() {
                self.links.insert(RelPath::confine(&at), RelPath::confine(&target));
                at = target;
            }
        }
        at
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The real path that `name` had.
    pub fn resolve(&self, name: &Path) -> RelPath {
        let mut at = PathBuf::new();
        for part in name.components() {
            match part {
                Component::Normal(name) => at.push(name),
                Component::ParentDir => _ = at.pop(),
                _ => continue,
            }
            if let Some(target) = self.links.get(&RelPath::confine(&at)) {
                at = target.as_path().into();
            }
        }
        RelPath::confine(at)
    }

    /// Makes the tree again from the copies under `root`, which is in `dir`.
    pub fn rebuild(&self, dir: &Path, root: &RelPath) -> Result<Tree> {
        let (tree, copies) = (Tree(temp_folder()?), dir.join(root.as_path()));
        let mut files = Vec::new();
        for entry in WalkDir::new(&copies).follow_root_links(false).into_iter().flatten() {
            if let Some(name) = entry.path().strip_prefix(&copies).ok().filter(|_| entry.file_type().is_file()) {
                files.push((self.resolve(name), folder::read(dir, &root.join(name))?));
            }
        }
        for name in &self.folders {
            folder::vacate(&tree.root(), &name.join("_"))?;
        }
        for (name, _) in &files {
            folder::write(&tree.root(), name, b"")?;
        }
        for (name, target) in &self.links {
            let link = folder::vacate(&tree.root(), name)?;
            symlink(tree.root().join(target.as_path()), &link).context("create", &link)?;
        }
        // Only now can it be seen which full paths have a copy.
        for (name, text) in files.iter().filter(|(name, _)| !self.links.contains_key(name)) {
            folder::write(&tree.root(), name, &tree.redirect(text))?;
        }
        Ok(tree)
    }
}

/// The sources of a recipe as they lay, in a temp folder.
#[derive(Debug)]
pub(crate) struct Tree(TempDir);

impl Tree {
    /// The folder that stands for `/`.
    pub fn root(&self) -> PathBuf {
        self.0.path().join("sources")
    }

    /// Adds a text that was in no file of the user's.
    pub fn add(&self, name: &RelPath, text: &[u8]) -> Result<PathBuf> {
        folder::write(&self.0.path().join("texts"), name, &self.redirect(text))
    }

    /// `text`, with each include of a full path led to its copy.
    fn redirect(&self, text: &[u8]) -> Vec<u8> {
        let (root, mut text) = (self.root(), text.to_vec());
        for (at, name) in full_includes(&text).into_iter().rev() {
            if root.join(name.strip_prefix("/").unwrap_or(&name)).is_file() {
                text.splice(at..at, root.as_os_str().as_encoded_bytes().iter().copied());
            }
        }
        text
    }
}

/// A private temp folder whose path needs no quoting in a compiler option or a list of libraries.
pub(crate) fn temp_folder() -> Result<tempfile::TempDir> {
    let plain = |path: &PathBuf| path.to_str().is_some_and(super::options::is_plain_path);
    let home = std::env::temp_dir().canonicalize().ok().filter(plain).unwrap_or_else(|| "/tmp".into());
    let mut builder = tempfile::Builder::new();
    builder.prefix("ocldbg-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir_in(&home).context("make a temp folder in", &home)
}
