//! From a path on the command line to the things that are to be checked there.

use std::collections::HashSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use comgr_capture::{Build, Capture};
use walkdir::{DirEntry, WalkDir};

use super::policy::Policy;
use crate::findings::binaries::Skip;

/// One thing to check, or to say why it is not.
pub enum Item {
    Stdin,
    File(PathBuf),
    Capture(Capture),
    /// A file in a capture folder that the manifest does not list.
    Stray(PathBuf),
    Skipped(Skip),
    Unreadable(String),
}

pub fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".into() } else { path.to_string_lossy().into_owned() }
}

struct Walk<'a> {
    /// All paths on the command line.
    inputs: &'a [PathBuf],
    items: Vec<Item>,
    /// libfoo.so, libfoo.so.1 and libfoo.so.1.0 are one file.
    seen: HashSet<(u64, u64)>,
    /// The capture folders so far, and the files that their manifests account for.
    captures: Vec<PathBuf>,
    listed: HashSet<PathBuf>,
}

/// What is to be checked at `path`, which is one of `inputs`, in name order.
pub fn list(path: &Path, inputs: &[PathBuf], policy: &Policy) -> Vec<Item> {
    let excluded = |path: &Path| policy.excludes(&name_of(path)).then(|| Item::Skipped(Skip::excluded(name_of(path))));
    if path == Path::new("-") {
        return vec![Item::Stdin];
    }
    if !path.is_dir() {
        return vec![excluded(path).unwrap_or_else(|| Item::File(path.into()))];
    }
    let mut walk =
        Walk { inputs, items: Vec::new(), seen: HashSet::new(), captures: Vec::new(), listed: HashSet::new() };
    let mut entries = WalkDir::new(path).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                let cause = error.io_error().map_or_else(|| error.to_string(), io::Error::to_string);
                let path = error.path().unwrap_or(path);
                walk.items.push(excluded(path).unwrap_or_else(|| unreadable(path, &cause)));
                continue;
            }
        };
        let is_folder = entry.file_type().is_dir() || entry.depth() == 0;
        let goes_on = match excluded(entry.path()) {
            Some(item) => {
                walk.items.push(item);
                false
            }
            None if walk.is_housekeeping(&entry) => {
                let reason = "it holds what was set aside of an earlier capture";
                walk.items.extend(is_folder.then(|| Item::Skipped(Skip::new(name_of(entry.path()), reason))));
                false
            }
            None if is_folder => walk.folder(entry.path()),
            None => {
                walk.file(&entry);
                true
            }
        };
        if is_folder && !goes_on {
            entries.skip_current_dir();
        }
    }
    walk.items
}

fn unreadable(path: &Path, cause: &str) -> Item {
    Item::Unreadable(format!("cannot read {}: {cause}; --exclude GLOB excuses a file", path.display()))
}

impl Walk<'_> {
    fn is_housekeeping(&self, entry: &DirEntry) -> bool {
        Capture::is_housekeeping(entry.file_name())
            && self.captures.iter().any(|dir| entry.path().parent() == Some(dir))
    }

    /// Says whether to go into it.
    fn folder(&mut self, path: &Path) -> bool {
        if !Capture::is_capture(path) {
            return true;
        }
        match Capture::open(path) {
            Ok(capture) => {
                let files = capture.builds().iter().flat_map(files_of).chain([Path::new("manifest.json")]);
                self.listed.extend(files.map(|file| path.join(file)));
                self.captures.push(path.into());
                self.items.push(Item::Capture(capture));
                true
            }
            Err(error) => {
                self.items.push(Item::Unreadable(crate::advice::describe(&error)));
                false
            }
        }
    }

    fn file(&mut self, entry: &DirEntry) {
        let path = entry.path();
        if self.listed.contains(path) {
            return;
        }
        let in_capture = self.captures.iter().any(|capture| path.starts_with(capture));
        let skipped = |reason| Item::Skipped(Skip::new(name_of(path), reason));
        // A capture may be a stranger's, so nothing in it leads us out of it.
        if in_capture && entry.path_is_symlink() {
            return self.items.push(unreadable(path, "it is a link in a capture folder, where none is followed"));
        }
        self.items.push(match path.metadata() {
            Ok(file) if file.is_file() && !self.seen.insert((file.dev(), file.ino())) => return,
            Ok(file) if file.is_file() && in_capture => Item::Stray(path.into()),
            Ok(file) if file.is_file() => Item::File(path.into()),
            Ok(file) if !file.is_dir() => skipped("it is not a regular file"),
            Ok(_) if leads_into(path, self.inputs) => skipped("it is a link to a folder among the inputs"),
            Ok(_) => {
                unreadable(path, "it is a link to a folder outside the inputs, which is checked only if it is named")
            }
            Err(error) if entry.path_is_symlink() => unreadable(path, &format!("the link leads nowhere: {error}")),
            Err(error) => unreadable(path, &error.to_string()),
        });
    }
}

fn leads_into(link: &Path, inputs: &[PathBuf]) -> bool {
    let Ok(target) = link.canonicalize() else { return false };
    inputs.iter().filter_map(|input| input.canonicalize().ok()).any(|input| target.starts_with(input))
}

/// The files that a manifest lists for a build. They are all forms of the program whose binary is checked.
fn files_of(build: &Build) -> impl Iterator<Item = &Path> {
    let stages = build.stages.iter().filter_map(|file| file.path.as_ref());
    let stages = stages.chain(build.other_stages.iter().filter_map(|file| file.path.as_ref()));
    stages.chain(&build.sources).chain(&build.program_binary).chain(&build.spirv).map(|path| path.as_path())
}
