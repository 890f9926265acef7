//! The C library, and the guard that keeps our panics from the program.

use std::ffi::{OsStr, OsString, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use super::dispatch::c_bytes;

/// Runs our own work. `None` if it panics.
pub fn guard<T>(work: impl FnOnce() -> T) -> Option<T> {
    // The hook belongs to this library's copy of `std`, so a Rust program keeps its own.
    static QUIET: Once = Once::new();
    QUIET.call_once(|| std::panic::set_hook(Box::new(|_| {})));
    catch_unwind(AssertUnwindSafe(work)).ok()
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A socket whose closed end raises no SIGPIPE in the program.
pub struct QuietSocket<'a>(pub &'a UnixStream);

impl io::Write for QuietSocket<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the socket is open, and the bytes are readable for their length.
        let sent = unsafe { libc::send(self.0.as_raw_fd(), bytes.as_ptr().cast(), bytes.len(), libc::MSG_NOSIGNAL) };
        usize::try_from(sent).map_err(|_| io::Error::last_os_error())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The file that an address lies in, and where that is loaded.
pub fn file_of(address: usize) -> Option<(OsString, usize)> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: any address may be asked about. After a success the answer is filled, and its name is a C string.
    unsafe {
        let info = (libc::dladdr(address as *const c_void, info.as_mut_ptr()) != 0).then(|| info.assume_init())?;
        Some((OsStr::from_bytes(c_bytes(info.dli_fname)).into(), info.dli_fbase as usize))
    }
}

/// Those of this thread, innermost first.
pub fn return_addresses() -> Vec<usize> {
    let mut addresses = [std::ptr::null_mut(); 48];
    // SAFETY: there is room for as many as are asked for.
    let count = unsafe { libc::backtrace(addresses.as_mut_ptr(), addresses.len() as c_int) };
    addresses[..count.max(0) as usize].iter().map(|&address| address as usize).collect()
}

/// A checksum of some of the program's memory. `None` if that has been unmapped.
pub fn checksum(addresses: &[std::ops::Range<usize>]) -> io::Result<Option<u32>> {
    let (mut sum, mut piece) = (crc32fast::Hasher::new(), vec![0u8; 1 << 16]);
    for mut rest in addresses.iter().cloned() {
        while !rest.is_empty() {
            let length = rest.len().min(piece.len());
            let [to, from] =
                [piece.as_mut_ptr(), rest.start as _].map(|at| libc::iovec { iov_base: at.cast(), iov_len: length });
            // SAFETY: `piece` has the room. The kernel reads the other addresses, and refuses those that are not mapped.
            let Ok(read) = usize::try_from(unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) })
            else {
                let error = io::Error::last_os_error();
                return if error.raw_os_error() == Some(libc::EFAULT) { Ok(None) } else { Err(error) };
            };
            sum.update(&piece[..read]);
            rest.start += read;
        }
    }
    Ok(Some(sum.finalize()))
}

pub fn at_exit(function: extern "C" fn()) {
    // SAFETY: this library is never unloaded while it is preloaded, and otherwise glibc runs the function then.
    unsafe { libc::atexit(function) };
}

pub fn kill_this_process() {
    // SAFETY: it takes only numbers.
    unsafe { libc::kill(libc::getpid(), libc::SIGKILL) };
}

/// Under Yama's rule, no debugger but an ancestor could attach otherwise.
pub fn admit_debuggers() {
    let none: libc::c_ulong = 0;
    // SAFETY: it takes only numbers.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY, none, none, none) };
}
