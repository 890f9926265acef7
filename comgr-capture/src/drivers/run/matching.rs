//! Finds the user's files in the text that a program gives the runtime.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use memchr::memmem;
use walkdir::{DirEntry, WalkDir};

use crate::data::capture::Capture;
use crate::data::source::{SourceFile, without_bom};

/// How many entries under the source folders are looked at.
const MAX_ENTRIES: usize = 200_000;
/// A shorter file is found in any text by chance.
const MIN_LENGTH: usize = 16;
/// A file with one of these is looked for anywhere in a text. Any other file must be all of it.
const EXTENSIONS: &[&str] = &["cl", "clc", "clcpp", "clh", "ocl", "opencl", "kernel", "h", "inc", "c"];

/// A file, and where its text stands in a program's.
#[derive(Debug)]
pub(super) struct Match {
    pub file: SourceFile,
    pub range: Range<usize>,
}

/// The files under the source folders.
pub(super) struct Finder {
    dirs: Vec<PathBuf>,
    /// Each with its size, shallowest first.
    files: Vec<(PathBuf, u64)>,
    /// When the list was made, and how long that took.
    listed: Option<(Instant, Duration)>,
}

impl Finder {
    pub fn new(dirs: Vec<PathBuf>) -> Self {
        Self { dirs, files: Vec::new(), listed: None }
    }

    /// A program may write its kernel files as it runs, so the list is made anew, for at most a twentieth of the time.
    fn refresh(&mut self) {
        if self.listed.is_some_and(|(at, cost)| cost > Duration::from_millis(5) && at.elapsed() < cost * 20) {
            return;
        }
        let start = Instant::now();
        let enter = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let skipped = || name.starts_with('.') || name == "node_modules" || Capture::is_capture(entry.path());
            entry.depth() == 0 || !entry.file_type().is_dir() || !skipped()
        };
        let entries = self.dirs.iter().flat_map(|dir| WalkDir::new(dir).into_iter().filter_entry(enter));
        let sized = |entry: DirEntry| {
            let size = entry.path().metadata().ok().filter(fs::Metadata::is_file)?.len();
            Some((entry.into_path(), size))
        };
        self.files = entries.take(MAX_ENTRIES).flatten().filter_map(sized).collect();
        self.files
            .sort_by_cached_key(|(path, _)| (!has_source_extension(path), path.components().count(), path.clone()));
        self.listed = Some((Instant::now(), start.elapsed()));
    }

    /// The files whose text is part of `text`, in order and without overlap. Longer files go first.
    pub fn find(&mut self, text: &[u8]) -> Vec<Match> {
        self.refresh();
        let length = text.len() as u64;
        let mut found = Vec::new();
        for (path, size) in &self.files {
            // On disk it may have a byte order mark and carriage returns, which the program has dropped.
            let possible = if has_source_extension(path) { *size <= 2 * length + 3 } else { *size == length };
            let Some(file) = possible.then(|| SourceFile::read(path).ok()).flatten() else { continue };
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
    pub fn named<'a>(&'a self, name: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        self.files.iter().map(|(path, _)| path).filter(move |path| path.ends_with(name))
    }
}

fn has_source_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

/// Where a file's text stands in `text`, with or without its carriage returns and its last line ends.
fn locate(file: &[u8], text: &[u8]) -> Vec<Range<usize>> {
    let whole = without_bom(file).trim_ascii_end();
    if whole.len() < MIN_LENGTH {
        return Vec::new();
    }
    let unix: Vec<_> = whole.iter().copied().filter(|&byte| byte != b'\r').collect();
    let needle = if unix.len() == whole.len() || memmem::find(text, whole).is_some() { whole } else { &unix };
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
    fn no_cut_is_made_that_would_change_the_meaning() {
        for text in [format!("// {FILE}"), format!("#define K \\\n{FILE}"), format!("__{FILE}")] {
            assert_eq!(found(FILE, &text), [""; 0], "{text}");
        }
    }
}
