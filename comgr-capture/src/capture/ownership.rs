//! The rule for what may be deleted or overwritten in a capture folder. Every writer asks here.
//!
//! A file may go only if all of this holds:
//!
//! - The [checksums](super::checksums) prove that it is as we wrote it.
//! - It is no input of the command.
//! - No launch file or script that stays names it.
//! - The same holds for the data that goes with it.
//!
//! Which files are *offered* is the writer's choice: a recording is offered only by another of the same launch.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::checksums::{Checksum, Checksums, Entry};
use super::paths::{self, MANIFEST, SESSION};
use crate::files::folder::children;
use crate::files::folder::{self, RelPath};

/// A larger file is not taken for a launch file or a script.
const MAX_REFERRER: u64 = 64 << 20;

/// The files that a command reads. None of them is deleted or overwritten.
#[derive(Clone, Debug, Default)]
pub struct Inputs(BTreeSet<PathBuf>);

impl Inputs {
    /// The files that a program's command line names, as words or after `=`.
    pub fn of_command(words: &[OsString]) -> Self {
        let values = words.iter().filter_map(|word| Some(word.to_str()?.split_once('=')?.1));
        words.iter().map(Path::new).chain(values.map(Path::new)).collect()
    }

    /// Whether `path` leads to one of them, by whatever links.
    pub fn contains(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|real| self.0.contains(&real))
    }

    /// Their real paths.
    pub fn iter(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(PathBuf::as_path)
    }

    /// Those in the folder `dir`.
    pub(crate) fn inside(&self, dir: &Path) -> BTreeSet<RelPath> {
        let Ok(dir) = dir.canonicalize() else { return BTreeSet::new() };
        self.0.iter().filter_map(|file| file.strip_prefix(&dir).ok()).map(RelPath::confine).collect()
    }
}

/// A path that leads to nothing is passed over.
impl<P: AsRef<Path>> Extend<P> for Inputs {
    fn extend<T: IntoIterator<Item = P>>(&mut self, paths: T) {
        self.0.extend(paths.into_iter().filter_map(|path| path.as_ref().canonicalize().ok()));
    }
}

impl<P: AsRef<Path>> FromIterator<P> for Inputs {
    fn from_iter<T: IntoIterator<Item = P>>(paths: T) -> Self {
        let mut inputs = Self::default();
        inputs.extend(paths);
        inputs
    }
}

/// Whose a path is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Absent,
    /// As we wrote it.
    Ours,
    Input,
    Edited,
    /// We have no record of it.
    Unknown,
}

/// One look at a capture folder. Each file is read at most once.
pub(crate) struct Ownership {
    dir: PathBuf,
    pub checksums: Checksums,
    inputs: BTreeSet<RelPath>,
    contents: HashMap<RelPath, Option<Checksum>>,
    /// The launch files and scripts, each with what it names.
    references: Option<BTreeMap<RelPath, BTreeSet<RelPath>>>,
}

impl Ownership {
    pub fn of(dir: &Path, inputs: BTreeSet<RelPath>) -> Self {
        Self { dir: dir.into(), checksums: Checksums::read(dir), inputs, contents: HashMap::new(), references: None }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn add_inputs(&mut self, inputs: &Inputs) {
        self.inputs.extend(inputs.inside(&self.dir));
    }

    pub fn exists(&self, path: &RelPath) -> bool {
        self.dir.join(path.as_path()).symlink_metadata().is_ok()
    }

    /// What a regular file holds now.
    pub fn contents(&mut self, path: &RelPath) -> Option<Checksum> {
        let read = || Entry::of_file(&self.dir, path.clone()).ok().map(|entry| entry.checksum);
        *self.contents.entry(path.clone()).or_insert_with(read)
    }

    /// The entry that proves a file to be as we wrote it.
    pub fn proof(&mut self, path: &RelPath) -> Option<&Entry> {
        self.checksums.of(path).first()?;
        let now = self.contents(path)?;
        self.checksums.of(path).iter().rfind(|entry| entry.checksum == now)
    }

    pub fn state(&mut self, path: &RelPath) -> State {
        if !self.exists(path) {
            State::Absent
        } else if self.inputs.contains(path) {
            State::Input
        } else if self.checksums.of(path).is_empty() {
            State::Unknown
        } else if self.proof(path).is_some() {
            State::Ours
        } else {
            State::Edited
        }
    }

    /// The files that we wrote at `path` or in it.
    pub fn written(&self, path: &RelPath) -> Vec<RelPath> {
        self.checksums.within(path).map(|entry| entry.path.clone()).collect()
    }

    /// All that is at `path` or in it, but for folders. No link is followed.
    pub fn present(&self, path: &RelPath) -> Vec<RelPath> {
        let all = WalkDir::new(self.dir.join(path.as_path())).follow_root_links(false).sort_by_file_name();
        let files = all.into_iter().flatten().filter(|entry| !entry.file_type().is_dir());
        files.filter_map(|entry| Some(RelPath::confine(entry.path().strip_prefix(&self.dir).ok()?))).collect()
    }

    fn references(&mut self) -> &BTreeMap<RelPath, BTreeSet<RelPath>> {
        self.references.get_or_insert_with(|| references(&self.dir))
    }

    /// The folders of data that a launch file or a script names.
    pub fn data_of(&mut self, file: &RelPath) -> BTreeSet<RelPath> {
        self.references().get(file).into_iter().flatten().filter_map(paths::data_folder).collect()
    }

    /// Those of the `offered` files that may go, if they go together.
    pub fn removable(&mut self, offered: impl IntoIterator<Item = RelPath>) -> BTreeSet<RelPath> {
        let mut is_intact = HashMap::new();
        let mut going = BTreeSet::new();
        for path in offered {
            let folders = if self.state(&path) == State::Ours { self.data_of(&path) } else { continue };
            // A script names the launch that it runs, and is no part of it.
            let is_part = |folder: &RelPath| paths::is_launch_file(&path) == paths::is_launch_data(folder);
            let mut folders = folders.into_iter().filter(is_part).chain(paths::data_folder(&path));
            let mut check = |folder: &RelPath| {
                self.written(folder).iter().all(|file| matches!(self.state(file), State::Ours | State::Absent))
            };
            if folders.all(|folder| *is_intact.entry(folder).or_insert_with_key(&mut check)) {
                going.insert(path);
            }
        }

        // What stays keeps what it names, which may name more.
        let mut staying: Vec<_> = self.references().keys().filter(|file| !going.contains(file)).cloned().collect();
        staying.retain(|file| !paths::is_script(file) || self.state(file) != State::Ours);
        let mut seen = BTreeSet::new();
        while let Some(file) = staying.pop() {
            for named in self.references().get(&file).cloned().into_iter().flatten() {
                let whole = paths::data_folder(&named).unwrap_or(named);
                if seen.insert(whole.clone()) {
                    staying.extend(self.written(&whole).into_iter().filter(|path| going.remove(path)));
                }
            }
        }
        going
    }

    pub fn may_remove(&mut self, path: &RelPath) -> bool {
        self.state(path) == State::Ours && !self.removable([path.clone()]).is_empty()
    }

    /// Deletes files that [`Self::removable`] gave, and the folders that this leaves empty. A launch file goes before
    /// its data.
    pub fn remove(&mut self, going: &BTreeSet<RelPath>) {
        let (launches, others): (Vec<_>, Vec<_>) = going.iter().partition(|path| paths::is_launch_file(path));
        for path in launches.into_iter().chain(others) {
            _ = folder::locate(&self.dir, path).map(fs::remove_file);
        }
        let folders: BTreeSet<_> = going.iter().flat_map(|path| path.as_path().ancestors().skip(1)).collect();
        for path in folders.into_iter().rev().filter(|path| path.file_name().is_some()) {
            _ = folder::walk(&self.dir, &RelPath::confine(path)).map(fs::remove_dir);
        }
        (self.contents, self.references) = Default::default();
    }
}

/// The paths that each launch file and script in `dir` names. They are found as words, so that a copy under another name,
/// a file of a later release and one that an edit has left broken all count.
fn references(dir: &Path) -> BTreeMap<RelPath, BTreeSet<RelPath>> {
    let read = |full: PathBuf| {
        let (path, name) = (RelPath::confine(full.strip_prefix(dir).ok()?), full.file_name()?.to_string_lossy());
        let may_refer = (name.contains(".json") || name.contains(".gdb")) && name != MANIFEST && !name.starts_with('.');
        full.symlink_metadata().ok().filter(|data| may_refer && data.len() <= MAX_REFERRER)?;
        let bytes = folder::read(dir, &path).ok()?;
        let text = crate::files::text::decode_lossy(&bytes);
        // Other JSON, such as a copy of the manifest, does not need what it names.
        let is_launch = || text.contains("\"global\"") && text.contains("\"units\"");
        (name.contains(".gdb") || is_launch()).then_some(())?;
        // Another writer of JSON may have escaped a path.
        let plain = text.contains('\\').then(|| serde_json::from_str::<serde_json::Value>(&text).ok()).flatten();
        let text = plain.map_or(text, |json| json.to_string().into());
        let home = path.as_path().parent()?;
        let resolve = |word: &str| match word.rsplit_once(&format!("/{SESSION}/")) {
            Some((_, rest)) if !paths::is_launch_file(&path) && word.starts_with('/') => Path::new(SESSION).join(rest),
            _ => home.join(word),
        };
        let words = text.split(|c: char| c != '/' && !crate::files::names::is_safe(c));
        let paths = words.filter(|word| word.contains('/') && word.contains(char::is_alphanumeric));
        let named = paths.map(resolve).filter(|path| path.is_relative()).map(RelPath::confine).collect();
        Some((path.clone(), named))
    };
    children(dir).into_iter().chain(children(&dir.join(SESSION))).filter_map(read).collect()
}
