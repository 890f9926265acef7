//! Reading binaries, and the files that they name, from this machine.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use memmap2::Mmap;

/// Up to this size, reading is quicker than mapping.
const SMALL: u64 = 1 << 20;
/// A stream is kept in memory up to this size, and in a temporary file beyond it.
const STREAM_IN_MEMORY: u64 = 32 << 20;
const MAX_SOURCE: u64 = 64 << 20;

pub enum Bytes {
    Read(Vec<u8>),
    Mapped(Mmap),
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Read(bytes) => bytes,
            Self::Mapped(map) => map,
        }
    }
}

/// The rest of a file or a stream. A long stream in no known format may never end, so it counts as empty.
pub fn load(mut file: File) -> io::Result<Bytes> {
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.len() > SMALL && file.stream_position()? == 0 {
        return map(&file);
    }
    let mut bytes = Vec::with_capacity(metadata.len().min(SMALL) as usize + 1);
    if ((&file).take(STREAM_IN_MEMORY).read_to_end(&mut bytes)? as u64) < STREAM_IN_MEMORY {
        return Ok(Bytes::Read(bytes));
    }
    if !dwarf_check::is_known_format(&bytes) {
        return Ok(Bytes::Read(Vec::new()));
    }
    let mut spool = || {
        let mut copy = tempfile::tempfile()?;
        copy.write_all(&std::mem::take(&mut bytes))?;
        io::copy(&mut file, &mut copy)?;
        map(&copy)
    };
    spool().map_err(|error| io::Error::other(format!("copying it to the temp folder (TMPDIR) failed: {error}")))
}

#[allow(unsafe_code)]
fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: the map is only read. If another process changes the file meanwhile, the verdict is void, or the
    // process dies of SIGBUS and so does not pass. Libraries run to gigabytes, and most of that is never needed.
    unsafe { Mmap::map(file) }.map(Bytes::Mapped)
}

/// The sources and debug files of the binary at `binary`.
pub struct Disk<'a> {
    pub binary: &'a Path,
    pub source_map: &'a [(PathBuf, PathBuf)],
}

impl Disk<'_> {
    /// Where `path` may be now: where the user says that it has moved, else where it was.
    fn places(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        let moved = self.source_map.iter().filter_map(move |(from, to)| {
            // Paths from DWARF have no leading `./`, but `-ffile-prefix-map=DIR=.` makes users think of one.
            let from = from.strip_prefix(".").unwrap_or(from);
            Some(to.join(path.strip_prefix(from).ok().filter(|rest| rest.is_relative())?))
        });
        moved.chain([path.to_owned()])
    }
}

impl dwarf_check::Sources for Disk<'_> {
    fn read(&self, path: &Path) -> Option<Vec<u8>> {
        self.places(path).find_map(|place| read_plain_file(&place, MAX_SOURCE))
    }

    /// Looks where gdb does.
    fn debug_file(&self, name: &Path, matches: &dyn Fn(&[u8]) -> bool) -> Option<Vec<u8>> {
        let binary = fs::canonicalize(self.binary).unwrap_or_else(|_| self.binary.to_owned());
        let folder = binary.parent()?;
        let system = Path::new("/usr/lib/debug").join(folder.strip_prefix("/").unwrap_or(folder));
        let file_name = name.file_name()?;
        let beside = [folder.to_owned(), folder.join(".debug"), system].map(|folder| folder.join(file_name));
        let places = beside.into_iter().chain(self.places(name).filter(|_| name != file_name));
        places
            .filter(|place| starts_like_elf(place))
            .filter_map(|place| read_plain_file(&place, u64::MAX))
            .find(|bytes| matches(bytes))
    }
}

/// Finds no file. A binary that a stranger left in a capture folder must not make us read outside it.
pub struct Nowhere;

impl dwarf_check::Sources for Nowhere {
    fn read(&self, _: &Path) -> Option<Vec<u8>> {
        None
    }
}

/// Opens `path` only if it is a regular file: a binary may name a pipe or a device. Gives its size too.
fn open_plain_file(path: &Path) -> Option<(File, u64)> {
    let size = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len();
    Some((File::open(path).ok()?, size))
}

fn read_plain_file(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let (file, size) = open_plain_file(path).filter(|&(_, size)| size <= limit)?;
    let mut bytes = Vec::new();
    // Files under /proc claim to be empty, and then block or never end.
    file.take(size).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

pub fn starts_like_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    open_plain_file(path).is_some_and(|(file, size)| file.take(size).read_exact(&mut magic).is_ok())
        && magic == *b"\x7fELF"
}
