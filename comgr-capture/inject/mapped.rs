//! Files that are mapped into memory, so that what is written there outlives a crash of the process.

use std::ffi::{c_int, c_void};
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::Path;

unsafe extern "C" {
    fn mmap(
        address: *mut c_void,
        length: usize,
        protection: c_int,
        flags: c_int,
        file: c_int,
        offset: i64,
    ) -> *mut c_void;
    fn munmap(address: *mut c_void, length: usize) -> c_int;
    fn madvise(address: *mut c_void, length: usize, advice: c_int) -> c_int;
    safe fn posix_fallocate(file: c_int, offset: i64, length: i64) -> c_int;
}

const PROT_READ_WRITE: c_int = 0x1 | 0x2;
const MAP_SHARED: c_int = 0x1;
const MADV_DONTNEED: c_int = 4;
/// A multiple of every size of page.
const PAGES: usize = 1 << 16;

/// It keeps no file descriptor, which the program might close or count.
pub struct Mapped {
    start: usize,
    pub length: usize,
}

impl Mapped {
    /// The first `length` bytes of a file that has them, and keeps them.
    pub fn of(file: &File, length: usize) -> io::Result<Self> {
        // SAFETY: a new mapping at a place of the system's choice disturbs nothing.
        let start = unsafe { mmap(std::ptr::null_mut(), length, PROT_READ_WRITE, MAP_SHARED, file.as_raw_fd(), 0) };
        if start as isize == -1 { Err(io::Error::last_os_error()) } else { Ok(Self { start: start as usize, length }) }
    }

    /// A new file of zeros. It is locked for as long as it is mapped, which tells ocldbg that the process lives.
    pub fn create(path: &Path, length: usize) -> Result<Self, String> {
        let create = || {
            _ = fs::remove_file(path);
            let file = File::options().read(true).write(true).create_new(true).open(path)?;
            _ = file.try_lock();
            // A process that met a hole on a full disk would die.
            match posix_fallocate(file.as_raw_fd(), 0, length as i64) {
                0 => Self::of(&file, length),
                code => Err(io::Error::from_raw_os_error(code)),
            }
        };
        create().map_err(|error| format!("cannot write {}: {error}", path.display()))
    }

    pub fn start(&self) -> *mut u8 {
        self.start as *mut u8
    }

    /// Takes the whole pages at these addresses out of the process's memory. The file keeps what they hold.
    pub fn shed(&self, addresses: Range<usize>) {
        let start = addresses.start.max(self.start).next_multiple_of(PAGES);
        let length = addresses.end.min(self.start + self.length).saturating_sub(start) / PAGES * PAGES;
        // SAFETY: the pages are of this mapping, which is shared, so they come back as they were when next touched.
        unsafe { madvise(start as *mut c_void, length, MADV_DONTNEED) };
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and whoever gave it to a command has waited for that.
        unsafe { munmap(self.start().cast(), self.length) };
    }
}
