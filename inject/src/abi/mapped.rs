//! Memory that commands write to. Where it is a file's, what they have written outlives a crash of the process.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU64};

use memmap2::{MmapMut, MmapOptions, MmapRaw, UncheckedAdvice};

/// It keeps no file descriptor, which the program might close or count.
pub struct Mapped {
    map: MmapRaw,
    /// Whether the process will not read it, so that its pages may go once they are written.
    pub(super) is_write_only: bool,
}

impl Mapped {
    /// Zeros that are in no file.
    pub fn anonymous(length: usize) -> Result<Arc<Self>, String> {
        let map = MmapMut::map_anon(length).map_err(|error| format!("cannot allocate {length} bytes: {error}"))?;
        Ok(Arc::new(Self { map: map.into(), is_write_only: false }))
    }

    /// A new file of zeros. It is locked for as long as it is mapped, which tells ocldbg that the process lives.
    pub fn create(path: &Path, length: usize) -> Result<Arc<Self>, String> {
        Ok(Arc::new(Self { map: create(path, length)?, is_write_only: false }))
    }

    /// The same for what only ocldbg will read.
    pub fn create_write_only(path: &Path, length: usize) -> Result<Arc<Self>, String> {
        Ok(Arc::new(Self { map: create(path, length)?, is_write_only: true }))
    }

    /// A file of counters that other processes change too. It stays mapped to the end.
    pub fn counters(path: &Path) -> Option<&'static [AtomicU64]> {
        let map = MmapRaw::map_raw(&File::options().read(true).write(true).open(path).ok()?).ok()?;
        let map = std::mem::ManuallyDrop::new(map);
        // SAFETY: the mapping is aligned and never undone, the file keeps its length, and it is changed only atomically.
        Some(unsafe { std::slice::from_raw_parts(map.as_ptr().cast(), map.len() / size_of::<AtomicU64>()) })
    }

    pub fn len(&self) -> usize {
        self.map.len()
    }

    /// The address of these bytes. It panics unless it has them.
    pub(super) fn address(&self, range: &Range<usize>) -> *mut u8 {
        assert!(range.start <= range.end && range.end <= self.len());
        self.map.as_mut_ptr().wrapping_add(range.start)
    }

    /// Its first byte, which a command may change at any time.
    pub fn mark(&self) -> &AtomicU8 {
        // SAFETY: the byte is mapped for as long as `self` is borrowed.
        unsafe { AtomicU8::from_ptr(self.address(&(0..1))) }
    }

    /// Its contents. The caller has seen the end of the commands that write to it, and starts none meanwhile.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: they are mapped for as long as `self` is borrowed, and any bytes are valid.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr(), self.len()) }
    }

    /// The caller holds none of [`Self::bytes`] meanwhile.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: `address` has seen that there is room.
        unsafe { std::ptr::copy(bytes.as_ptr(), self.address(&(offset..offset + bytes.len())), bytes.len()) };
    }

    /// Takes these bytes out of the process's memory. The file keeps them.
    pub(super) fn evict(&self, range: Range<usize>) {
        // SAFETY: the mapping is a shared one of a file, so its pages come back as they were when next touched.
        _ = unsafe { self.map.unchecked_advise_range(UncheckedAdvice::DontNeed, range.start, range.len()) };
    }
}

fn create(path: &Path, length: usize) -> Result<MmapRaw, String> {
    let create = || {
        _ = fs::remove_file(path);
        let file = File::options().read(true).write(true).create_new(true).open(path)?;
        _ = file.try_lock();
        // SAFETY: the file is open. It gets no holes, as a process that met one on a full disk would die.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, length as libc::off_t) } {
            0 => MmapOptions::new().len(length).map_raw(&file),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    };
    create().map_err(|error| format!("cannot write {}: {error}", path.display()))
}
