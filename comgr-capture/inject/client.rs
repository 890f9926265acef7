//! The line to ocldbg, and the guard that keeps our failures from the program.

use std::ffi::{OsString, c_int};
use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use crate::protocol::{FOLDER_VARIABLE, HEARTBEAT, Request, socket_path};
use crate::wire::{Wire, frame, read_frame};

unsafe extern "C" {
    fn send(socket: c_int, bytes: *const u8, length: usize, flags: c_int) -> isize;
}

/// A closed socket must not raise SIGPIPE in the program.
const MSG_NOSIGNAL: c_int = 0x4000;
/// After so long without a sign of life, ocldbg is taken to have stalled.
const SILENCE: Duration = HEARTBEAT.saturating_mul(20);

pub static FOLDER: LazyLock<Option<OsString>> = LazyLock::new(|| std::env::var_os(FOLDER_VARIABLE));
/// A process waits for a stalled ocldbg only once.
static STALLED: AtomicBool = AtomicBool::new(false);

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

/// One exchange with ocldbg.
pub struct Line(UnixStream);

impl Line {
    pub fn open(request: &Request) -> Option<Self> {
        let folder = FOLDER.as_ref().filter(|_| !STALLED.load(Ordering::Relaxed))?;
        let socket = UnixStream::connect(socket_path(&File::open(folder).ok()?)).ok()?;
        socket.set_read_timeout(Some(SILENCE)).and(socket.set_write_timeout(Some(SILENCE))).ok()?;
        let line = Self(socket);
        line.say(request).map(|()| line)
    }

    pub fn say(&self, message: &impl Wire) -> Option<()> {
        let frame = frame(message);
        let mut rest = &frame[..];
        while !rest.is_empty() {
            // SAFETY: the socket is open, and `rest` is readable for its length.
            let sent = unsafe { send(self.0.as_raw_fd(), rest.as_ptr(), rest.len(), MSG_NOSIGNAL) };
            match usize::try_from(sent).map_err(|_| std::io::Error::last_os_error().kind()) {
                Ok(sent) => rest = &rest[sent..],
                Err(ErrorKind::Interrupted) => {}
                Err(kind) => return give_up(kind),
            }
        }
        Some(())
    }

    /// Waits for the answer, for as long as ocldbg shows that it lives.
    pub fn answer<T: Wire>(&self) -> Option<T> {
        loop {
            match read_frame(&self.0) {
                Ok(heartbeat) if heartbeat.is_empty() => {}
                Ok(answer) => return T::take(&mut &answer[..]),
                Err(error) => return give_up(error.kind()),
            }
        }
    }
}

fn give_up<T>(error: ErrorKind) -> Option<T> {
    STALLED.fetch_or(error == ErrorKind::WouldBlock, Ordering::Relaxed);
    None
}

pub fn ask<T: Wire>(request: Request) -> Option<T> {
    Line::open(&request)?.answer()
}

/// Sends a request, and waits until ocldbg has dealt with it.
pub fn tell(request: Request) -> Option<()> {
    ask(request)
}
