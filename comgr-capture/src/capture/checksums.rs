//! The record of what we wrote in a capture folder, which is the only proof that a file there is ours.
//!
//! It has one line of JSON for each file. Lines are appended, so a path may have several, and any of them will do. A
//! line that is lost or damaged makes its file the user's, which costs nothing but room.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Bound;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{IoContext, Result};
use crate::files::folder::{self, RelPath};
use crate::files::staging;

/// The record's name in a capture folder.
pub(crate) const CHECKSUMS: &str = ".ocldbg-checksums";
/// No more of a record is read.
const MAX_RECORD: u64 = 256 << 20;

/// What a file holds. It tells an edit from what we wrote, and is not meant to withstand a forger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checksum {
    pub size: u64,
    pub crc32: u32,
}

impl Checksum {
    pub fn of(bytes: &[u8]) -> Self {
        Self { size: bytes.len() as u64, crc32: crc32fast::hash(bytes) }
    }

    pub fn of_file(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
        let (mut hasher, mut size) = (crc32fast::Hasher::new(), 0);
        while let chunk @ [_, ..] = file.fill_buf()? {
            let length = chunk.len();
            hasher.update(chunk);
            file.consume(length);
            size += length as u64;
        }
        Ok(Self { size, crc32: hasher.finalize() })
    }
}

/// One file that we wrote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub path: RelPath,
    #[serde(flatten)]
    pub checksum: Checksum,
    /// For the launch file of a recording: which launch it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launch: Option<LaunchId>,
    /// Whether the user asked for it by name, so that it outlives the capture.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub output: bool,
}

/// Two recordings are of the same launch if these are equal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct LaunchId {
    pub kernel: String,
    /// The kernel and the launch's number, as in a file's name: `blur-3`.
    pub name: String,
}

impl Entry {
    pub fn new(path: RelPath, checksum: Checksum) -> Self {
        Self { path, checksum, launch: None, output: false }
    }

    /// That of a file in `dir`, as it is now.
    pub fn of_file(dir: &Path, path: RelPath) -> Result<Self> {
        let full = folder::locate(dir, &path)?;
        Ok(Self::new(path, Checksum::of_file(&full).context("read", &full)?))
    }
}

/// The record of one folder.
#[derive(Default)]
pub(crate) struct Checksums(BTreeMap<String, Vec<Entry>>);

impl Checksums {
    pub fn read(dir: &Path) -> Self {
        let file = folder::locate(dir, &RelPath::confine(CHECKSUMS)).ok().and_then(|path| File::open(path).ok());
        let lines = file.into_iter().flat_map(|file| BufReader::new(file.take(MAX_RECORD)).split(b'\n'));
        let mut checksums = Self::default();
        checksums.extend(lines.map_while(io::Result::ok).filter_map(|line| serde_json::from_slice(&line).ok()));
        checksums
    }

    /// The entries of a path, the latest last.
    pub fn of(&self, path: &RelPath) -> &[Entry] {
        self.0.get(path.as_str()).map_or(&[], Vec::as_slice)
    }

    /// The latest entry of each path.
    pub fn latest(&self) -> impl Iterator<Item = &Entry> {
        self.0.values().filter_map(|entries| entries.last())
    }

    /// The latest entries of `path` and of all that is in it.
    pub fn within(&self, path: &RelPath) -> impl Iterator<Item = &Entry> + use<'_> {
        // In the order of bytes, `0` comes after `/`.
        let inside = self.0.range((Bound::Included(format!("{path}/")), Bound::Excluded(format!("{path}0"))));
        self.of(path).last().into_iter().chain(inside.filter_map(|(_, entries)| entries.last()))
    }
}

impl Extend<Entry> for Checksums {
    fn extend<T: IntoIterator<Item = Entry>>(&mut self, entries: T) {
        for entry in entries.into_iter().filter(|entry| entry.path == RelPath::confine(entry.path.as_path())) {
            self.0.entry(entry.path.to_string()).or_default().push(entry);
        }
    }
}

fn lines<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> String {
    entries.into_iter().map(|entry| serde_json::to_string(entry).expect("it is strings and numbers") + "\n").collect()
}

/// In a team's folder, the next member has to be able to add to what we leave.
fn share(file: &File, dir: &Path) -> io::Result<()> {
    let team = dir.metadata()?.permissions().mode() & 0o020;
    _ = file.set_permissions(fs::Permissions::from_mode(file.metadata()?.permissions().mode() | team));
    Ok(())
}

/// Adds to the record in `dir`. Threads and processes may do so at once.
pub(crate) fn append<'a>(dir: &Path, entries: impl IntoIterator<Item = &'a Entry>) -> Result<()> {
    let path = dir.join(CHECKSUMS);
    if path.symlink_metadata().is_ok() {
        folder::locate(dir, &RelPath::confine(CHECKSUMS))?;
    }
    let write = || {
        let mut file = File::options().create(true).append(true).open(&path)?;
        share(&file, dir)?;
        file.write_all(lines(entries).as_bytes())
    };
    write().context("write", &path)
}

/// Makes these entries all of the record in `dir`.
pub(crate) fn replace<'a>(dir: &Path, entries: impl IntoIterator<Item = &'a Entry>) -> Result<()> {
    let path = dir.join(CHECKSUMS);
    let write = || {
        let mut file = staging::file(dir, 0o666)?;
        share(file.as_file(), dir)?;
        file.write_all(lines(entries).as_bytes())?;
        io::Result::Ok(file.persist(&path).map(drop)?)
    };
    write().context("write", &path)
}

/// Writes a file and enters it at once, for one that the user can reach before its capture is finished.
pub(crate) fn write(dir: &Path, path: &RelPath, bytes: &[u8]) -> Result<()> {
    append(dir, [&Entry::new(path.clone(), Checksum::of(bytes))])?;
    folder::write(dir, path, bytes).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_line_or_a_path_that_leaves_is_passed_over() {
        let dir = tempfile::tempdir().unwrap();
        let line = |path: &str| format!("{{\"path\":\"{path}\",\"size\":1,\"crc32\":2,\"later\":3}}\n");
        let text = ["a/b", "../x", "/x", "./a", ".", "a.b", "a0", "a/c/d"].map(line).concat() + "{\"path\":\"a/cut";
        fs::write(dir.path().join(CHECKSUMS), text).unwrap();
        let checksums = Checksums::read(dir.path());
        let paths = |entries: Vec<&Entry>| entries.iter().map(|entry| entry.path.to_string()).collect::<Vec<_>>();
        assert_eq!(paths(checksums.latest().collect()), ["a.b", "a/b", "a/c/d", "a0"]);
        assert_eq!(paths(checksums.within(&RelPath::confine("a")).collect()), ["a/b", "a/c/d"]);
    }
}
