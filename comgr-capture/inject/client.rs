//! The line to ocldbg, and the guard that keeps our failures from the program.

use std::ffi::{OsString, c_int};
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, Mutex, MutexGuard, Once, PoisonError};

use crate::protocol::{FOLDER_VARIABLE, Request, socket_path};
use crate::wire::{Bytes, Wire};

unsafe extern "C" {
    fn send(socket: c_int, bytes: *const u8, length: usize, flags: c_int) -> isize;
}

/// A closed socket must not raise SIGPIPE in the program.
const MSG_NOSIGNAL: c_int = 0x4000;

static FOLDER: LazyLock<Option<OsString>> = LazyLock::new(|| std::env::var_os(FOLDER_VARIABLE));

/// Runs our own work. A panic in it is one more way to get `None`.
pub fn guard<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    // The hook belongs to this library's copy of `std`, so a Rust program keeps its own.
    static QUIET: Once = Once::new();
    QUIET.call_once(|| std::panic::set_hook(Box::new(|_| {})));
    catch_unwind(AssertUnwindSafe(work)).ok().flatten()
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Sends a request, and waits until ocldbg has dealt with it. Gives the reply.
pub fn tell(request: Request) -> Option<Vec<u8>> {
    let mut socket = UnixStream::connect(socket_path(&File::open(FOLDER.as_ref()?).ok()?)).ok()?;
    let mut message = Vec::new();
    request.put(&mut message);
    let mut rest = &message[..];
    while !rest.is_empty() {
        // SAFETY: the socket is open, and `rest` is readable for its length.
        let sent = unsafe { send(socket.as_raw_fd(), rest.as_ptr(), rest.len(), MSG_NOSIGNAL) };
        match usize::try_from(sent) {
            Ok(sent) => rest = &rest[sent..],
            Err(_) if std::io::Error::last_os_error().kind() == ErrorKind::Interrupted => {}
            Err(_) => return None,
        }
    }
    socket.shutdown(Shutdown::Write).ok()?;
    let mut answer = Vec::new();
    socket.read_to_end(&mut answer).ok()?;
    Some(answer)
}

pub fn ask<T: Wire>(request: Request) -> Option<T> {
    T::take(&mut &tell(request)?[..])
}

pub fn cwd() -> Bytes {
    std::env::current_dir().unwrap_or_default().into_os_string().into_encoded_bytes().into()
}
