//! Finds the user's files in the text that a program gives the runtime.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use memchr::memmem;
use walkdir::{DirEntry, WalkDir};

use crate::capture::Capture;
use crate::files::folder;
use crate::source::{MAX_SOURCE, SourceFile, without_bom};

/// How many entries under the source folders are looked at.
const MAX_ENTRIES: usize = 200_000;
/// A shorter file is found in any text by chance.
const MIN_LENGTH: usize = 16;
/// Folders that take no longer than this are searched anew each time, as a program may write kernel files as it runs.
const QUICK: Duration = Duration::from_millis(3);
/// A file with one of these is looked for anywhere in a text. Any other file must be all of it.
const EXTENSIONS: &[&str] = &["cl", "clc", "clcpp", "clh", "ocl", "opencl", "kernel", "h", "inc", "c"];

/// A file, and where its text stands in a program's.
#[derive(Debug)]
pub(super) struct Match {
    pub file: SourceFile,
    pub range: Range<usize>,
}

/// The files under the source folders. They are listed and read once, and then known by their content.
pub(super) struct Finder {
    dirs: Vec<PathBuf>,
    index: Mutex<Option<Index>>,
}

type ByChecksum = HashMap<u32, Vec<usize>>;

#[derive(Default)]
struct Index {
    /// Those with a source's extension first, and then the shallowest. A file is known by its place here.
    files: Vec<PathBuf>,
    is_cut_off: bool,
    /// The sources that no text has yet been long enough to hold, by size.
    unread: BTreeSet<(u64, usize)>,
    /// The others: by how their text starts, its length, and its checksum.
    read: HashMap<[u8; MIN_LENGTH], BTreeMap<usize, ByChecksum>>,
    /// The files that are no sources, by size.
    others: HashMap<u64, Vec<usize>>,
    cost: Duration,
}

impl Index {
    fn list(dirs: &[PathBuf]) -> Self {
        // A runtime may leave a copy of the program's text in its cache.
        let (start, cache) = (Instant::now(), folder::user_cache());
        let enter = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_hidden = name.starts_with('.') || name == "node_modules" || Some(entry.path()) == cache.as_deref();
            let skipped = || is_hidden || Capture::is_capture(entry.path());
            entry.depth() == 0 || !entry.file_type().is_dir() || !skipped()
        };
        let mut entries = dirs.iter().flat_map(|dir| WalkDir::new(dir).into_iter().filter_entry(enter));
        let sized = |entry: DirEntry| {
            let size = entry.path().metadata().ok().filter(fs::Metadata::is_file)?.len();
            Some((entry.into_path(), size))
        };
        let mut files: Vec<_> = entries.by_ref().take(MAX_ENTRIES).flatten().filter_map(sized).collect();
        files.sort_by_cached_key(|(path, _)| (!has_source_extension(path), path.components().count(), path.clone()));
        let mut index = Self { is_cut_off: entries.next().is_some(), ..Self::default() };
        for (number, (path, size)) in files.into_iter().enumerate() {
            if has_source_extension(&path) {
                index.unread.insert((size, number));
            } else {
                index.others.entry(size).or_default().push(number);
            }
            index.files.push(path);
        }
        Self { cost: start.elapsed(), ..index }
    }

    /// Reads the sources that a text of this length could hold.
    fn read_up_to(&mut self, length: u64) {
        let start = Instant::now();
        // On disk a file may have a byte order mark and carriage returns, which the program has dropped.
        let longer = self.unread.split_off(&((2 * length + 3).min(MAX_SOURCE) + 1, 0));
        for (_, number) in std::mem::replace(&mut self.unread, longer) {
            let text = fs::read(&self.files[number]).unwrap_or_default();
            for form in forms(&text) {
                let Some(first) = form.first_chunk() else { continue };
                let by_checksum = self.read.entry(*first).or_default().entry(form.len()).or_default();
                by_checksum.entry(crc32fast::hash(&form)).or_default().push(number);
            }
        }
        self.cost += start.elapsed();
    }

    /// The files that are likely to be part of `text`, best first.
    fn candidates(&self, text: &[u8]) -> BTreeSet<usize> {
        let mut found: BTreeSet<_> = self.others.get(&(text.len() as u64)).into_iter().flatten().copied().collect();
        for start in (0..text.len()).filter(|&start| start == 0 || b"\n\r\t ;}".contains(&text[start - 1])) {
            let rest = &text[start..];
            let Some(by_length) = rest.first_chunk().and_then(|first| self.read.get(first)) else { continue };
            let (mut hasher, mut hashed) = (crc32fast::Hasher::new(), 0);
            for (&length, by_checksum) in by_length.range(..=rest.len()) {
                hasher.update(&rest[hashed..length]);
                hashed = length;
                // Of identical files, a few are enough to have one that has not changed since.
                let mut files = by_checksum.get(&hasher.clone().finalize()).cloned().unwrap_or_default();
                files.sort_unstable();
                found.extend(files.into_iter().take(4));
            }
        }
        found
    }
}

impl Finder {
    pub fn new(dirs: Vec<PathBuf>) -> Self {
        Self { dirs, index: Mutex::default() }
    }

    fn index(&self) -> MutexGuard<'_, Option<Index>> {
        self.index.lock().expect("no holder panics")
    }

    /// The files whose text is now part of `text`, in order and without overlap. Longer files go first.
    pub fn find(&self, text: &[u8]) -> Vec<Match> {
        let paths: Vec<_> = {
            let mut index = self.index();
            index.take_if(|index| index.cost <= QUICK);
            let index = index.get_or_insert_with(|| Index::list(&self.dirs));
            index.read_up_to(text.len() as u64);
            index.candidates(text).into_iter().map(|number| index.files[number].clone()).collect()
        };
        let mut found = Vec::new();
        for file in paths.iter().filter_map(|path| SourceFile::read(path).ok()) {
            found.extend(locate(&file.text, text).into_iter().map(|range| Match { file: file.clone(), range }));
        }
        found.sort_by_key(|found| std::cmp::Reverse(found.range.len()));
        let mut chosen: Vec<Match> = Vec::new();
        for next in found {
            if chosen.iter().all(|other| next.range.end <= other.range.start || other.range.end <= next.range.start) {
                chosen.push(next);
            }
        }
        chosen.sort_by_key(|found| found.range.start);
        chosen
    }

    /// The files that a relative name could mean.
    pub fn named(&self, name: &Path) -> Vec<PathBuf> {
        self.index().iter().flat_map(|index| &index.files).filter(|path| path.ends_with(name)).cloned().collect()
    }

    pub fn warning(&self) -> Option<String> {
        self.index().as_ref().filter(|index| index.is_cut_off).map(|_| {
            format!(
                "the source folders hold more than the limit of {MAX_ENTRIES} entries, so some files were not looked \
                 for in the program's text; name the folder that holds the kernels"
            )
        })
    }
}

/// A file's text as a program may pass it: without its last line ends, and with or without its carriage returns.
fn forms(file: &[u8]) -> Vec<Vec<u8>> {
    let whole = without_bom(file).trim_ascii_end();
    let mut forms = vec![whole.to_vec()];
    forms.extend(whole.contains(&b'\r').then(|| whole.iter().copied().filter(|&byte| byte != b'\r').collect()));
    forms
}

fn has_source_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

/// Where a file's text stands in `text`.
fn locate(file: &[u8], text: &[u8]) -> Vec<Range<usize>> {
    let is_there = |form: &Vec<u8>| form.len() >= MIN_LENGTH && memmem::find(text, form).is_some();
    let Some(needle) = &forms(file).into_iter().find(is_there) else { return Vec::new() };
    let range = |start: usize| {
        let end = start + needle.len();
        let blank = text[end..].iter().take_while(|byte| b" \t\r".contains(byte)).count();
        let end =
            if text.get(end + blank).is_none_or(|&byte| byte == b'\n') { text.len().min(end + blank + 1) } else { end };
        (can_cut(text, start) && can_cut(text, end)).then_some(start..end)
    };
    memmem::find_iter(text, needle).filter_map(range).collect()
}

/// Whether a line of ours may be put in at `at` without changing what the text means.
fn can_cut(text: &[u8], at: usize) -> bool {
    let before = &text[..at];
    let line = &before[memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1)..];
    match line.trim_ascii_end().last() {
        _ if at == text.len() => true,
        None => !before.trim_ascii_end().ends_with(b"\\"),
        Some(last) => b"};".contains(last) && !line.contains(&b'#') && memmem::find(line, b"//").is_none(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "kernel void k(void)\n{\n}";

    fn found(file: &str, text: &str) -> Vec<String> {
        locate(file.as_bytes(), text.as_bytes()).into_iter().map(|range| text[range].to_owned()).collect()
    }

    #[test]
    fn a_file_is_found_however_it_was_saved_and_joined() {
        let windows = format!("\u{feff}{}\r\n", FILE.replace('\n', "\r\n"));
        assert_eq!(found(&windows, &format!("#define N 4\n{FILE}\nint x;")), [format!("{FILE}\n")]);
        assert_eq!(found(FILE, &format!("int x;{FILE}int y;")), [FILE]);
    }

    #[test]
    fn a_large_folder_is_read_once_and_a_file_that_has_changed_is_not_trusted() {
        let dir = tempfile::Builder::new().prefix("sources").tempdir().unwrap();
        let text = |number: usize| format!("/* One licence for all. */\nint f{number}(void);\n");
        (0..2000).for_each(|number| fs::write(dir.path().join(format!("{number}.h")), text(number)).unwrap());
        let finder = Finder::new(vec![dir.path().into()]);
        let names = |text: String| -> Vec<_> {
            finder.find(text.as_bytes()).into_iter().map(|found| found.file.name).collect()
        };
        assert_eq!(names(text(7) + &text(1234)), ["7.h", "1234.h"].map(|name| dir.path().join(name)));
        fs::write(dir.path().join("7.h"), text(5000)).unwrap();
        assert!(names(text(7)).is_empty() && names(text(5000)).is_empty());
    }

    #[test]
    fn no_cut_is_made_that_would_change_the_meaning() {
        for text in [format!("// {FILE}"), format!("#define K \\\n{FILE}"), format!("__{FILE}")] {
            assert_eq!(found(FILE, &text), [""; 0], "{text}");
        }
    }
}
