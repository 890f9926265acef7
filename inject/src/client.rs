//! The connection to ocldbg, and what it has asked for.

use std::env;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::abi::system::QuietSocket;
use crate::protocol::{FOLDER_VARIABLE, HEARTBEAT_PERIOD, LAUNCHES_VARIABLE, Request, socket_path};
use crate::wire;

/// After so long without a sign of life, ocldbg is taken to have stalled.
const SILENCE: Duration = HEARTBEAT_PERIOD.saturating_mul(20);

/// The folder that we share with ocldbg.
pub static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| env::var_os(FOLDER_VARIABLE).map(PathBuf::from));
static LAUNCHES: LazyLock<Option<String>> = LazyLock::new(|| env::var(LAUNCHES_VARIABLE).ok());
/// A process waits for a stalled ocldbg only once.
static STALLED: AtomicBool = AtomicBool::new(false);

/// Whether ocldbg wants to hear of launches and their arguments.
#[inline]
pub fn wants_launches() -> bool {
    LAUNCHES.is_some()
}

/// Whether ocldbg has asked for this search, or for the [list](crate::protocol::LIST).
pub fn wants(word: &str) -> bool {
    LAUNCHES.as_ref().is_some_and(|words| words.split(',').any(|given| given == word))
}

/// Adds to a file of the shared folder. It is opened each time, as a program may close what it did not open.
pub fn append(file: &str, bytes: &[u8]) -> Option<()> {
    File::options().append(true).open(FOLDER.as_ref()?.join(file)).ok()?.write_all(bytes).ok()
}

/// One exchange with ocldbg.
pub struct Connection(UnixStream);

impl Connection {
    pub fn open(request: &Request) -> Option<Self> {
        let folder = FOLDER.as_ref().filter(|_| !STALLED.load(Ordering::Relaxed))?;
        let socket = UnixStream::connect(socket_path(&File::open(folder).ok()?)).ok()?;
        socket.set_read_timeout(Some(SILENCE)).and(socket.set_write_timeout(Some(SILENCE))).ok()?;
        let connection = Self(socket);
        connection.send(request).map(|()| connection)
    }

    pub fn send(&self, message: &impl Serialize) -> Option<()> {
        QuietSocket(&self.0).write_all(&wire::frame(message)).inspect_err(note_stall).ok()
    }

    /// Waits for the answer, for as long as ocldbg shows that it lives.
    pub fn answer<T: DeserializeOwned>(&self) -> Option<T> {
        wire::read(&self.0).inspect_err(note_stall).ok()
    }
}

fn note_stall(error: &io::Error) {
    STALLED.fetch_or(error.kind() == ErrorKind::WouldBlock, Ordering::Relaxed);
}

pub fn ask<T: DeserializeOwned>(request: Request) -> Option<T> {
    Connection::open(&request)?.answer()
}

/// Sends a request, and waits until ocldbg has dealt with it.
pub fn tell(request: Request) -> Option<()> {
    ask(request)
}
