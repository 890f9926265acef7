//! Answers the injected library, over a socket in the private temp folder. Each exchange has a thread of its own.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use ocldbg_inject::protocol::{CallAnswer, Counter, HEARTBEAT_PERIOD, Request, socket_path};
use ocldbg_inject::wire::{self, HEARTBEAT, frame};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::services::Services;
use crate::error::{IoContext, Result};

/// How long a user who has asked to leave is kept waiting for twins whose program has gone.
const GRACE: Duration = Duration::from_secs(5);
const PROGRESS_PERIOD: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(50);

pub(super) struct Server {
    /// The thread that listens. It gives the services back when every exchange has ended.
    thread: Mutex<Option<JoinHandle<Services>>>,
    /// The socket's file. It leads to that thread even if something has cleared the temp folder.
    socket: File,
    /// Raised when the program has ended. A process that outlives it is no longer listened to.
    ending: Arc<AtomicBool>,
    /// Raised to give up on the twins that are under way.
    cancel: Arc<AtomicBool>,
}

impl Server {
    pub fn start(dir: &Path, services: Services) -> Result<Self> {
        let folder = File::open(dir).context("open", dir)?;
        let listener = UnixListener::bind(socket_path(&folder)).context("make a socket in", dir)?;
        let socket = File::options()
            .read(true)
            .custom_flags(libc::O_PATH)
            .open(socket_path(&folder))
            .context("open a socket in", dir)?;
        let (ending, cancel) = (Arc::new(AtomicBool::new(false)), services.twins.cancel_flag());
        let flag = ending.clone();
        let listen = move || {
            thread::scope(|scope| {
                let (_listening, ended) = channel::<()>();
                let services = &services;
                scope.spawn(move || {
                    while ended.recv_timeout(PROGRESS_PERIOD) == Err(RecvTimeoutError::Timeout) {
                        services.tell_progress();
                    }
                });
                for socket in listener.incoming().take_while(|_| !flag.load(Ordering::Relaxed)).flatten() {
                    let ending = &*flag;
                    scope.spawn(move || serve(&Exchange { socket, ending, sending: Mutex::default() }, services));
                }
                drop(listener);
            });
            services
        };
        Ok(Self { thread: Some(thread::spawn(listen)).into(), socket, ending, cancel })
    }

    /// Stops listening, and waits for the work that is under way: for long, unless the user `is_leaving`.
    pub fn stop(mut self, is_leaving: impl Fn() -> bool) -> Services {
        let (thread, start) = (self.close().expect("only `stop` and `drop` close it"), Instant::now());
        while !thread.is_finished() {
            self.cancel.fetch_or(is_leaving() && start.elapsed() > GRACE, Ordering::Relaxed);
            thread::sleep(Duration::from_millis(2));
        }
        thread.join().expect("no exchange panics")
    }

    fn close(&mut self) -> Option<JoinHandle<Services>> {
        self.ending.store(true, Ordering::Relaxed);
        _ = UnixStream::connect(format!("/proc/self/fd/{}", self.socket.as_raw_fd()));
        self.thread.get_mut().ok()?.take()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.cancel.store(true, Ordering::Relaxed);
        _ = self.close().map(JoinHandle::join);
    }
}

/// One connection. The process at its other end may be stopped in a debugger for any time.
pub(super) struct Exchange<'a> {
    socket: UnixStream,
    ending: &'a AtomicBool,
    /// Keeps a heartbeat out of the middle of a frame.
    sending: Mutex<()>,
}

impl Exchange<'_> {
    fn patiently<T>(&self, mut call: impl FnMut(&UnixStream) -> io::Result<T>) -> io::Result<T> {
        loop {
            match call(&self.socket) {
                Err(error) if error.kind() == ErrorKind::WouldBlock && !self.ending.load(Ordering::Relaxed) => {}
                result => return result,
            }
        }
    }

    /// `None` if the process has gone.
    pub fn receive<T: DeserializeOwned>(&self) -> Option<T> {
        wire::read(self).ok()
    }

    fn send(mut self: &Self, bytes: &[u8]) {
        let _turn = self.sending.lock();
        _ = self.write_all(bytes);
    }

    /// Does `work`, and shows the library meanwhile that we have not stalled. Then answers with what it gave.
    pub fn answer_slowly<T: Serialize, U>(&self, work: impl FnOnce() -> (T, U)) -> U {
        let (working, ended) = channel::<()>();
        let (answer, rest) = thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(HEARTBEAT_PERIOD) == Err(RecvTimeoutError::Timeout) {
                    self.send(&HEARTBEAT);
                }
            });
            let result = work();
            drop(working);
            result
        });
        self.send(&frame(&answer));
        rest
    }
}

impl Read for &Exchange<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.patiently(|mut socket| socket.read(bytes))
    }
}

impl Write for &Exchange<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.patiently(|mut socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn serve(exchange: &Exchange<'_>, services: &Services) -> Option<()> {
    let (Services { twins, recorder, counters, kernels, caches, .. }, searching) = (services, services.searching());
    exchange.socket.set_read_timeout(Some(POLL)).and(exchange.socket.set_write_timeout(Some(POLL))).ok()?;
    let answer = match exchange.receive()? {
        // What is left to do needs no waiting program.
        Request::Call(call) => {
            let delegate = |build| {
                exchange.send(&frame(&CallAnswer::Build(build)));
                exchange.receive()
            };
            twins.complete(exchange.answer_slowly(|| {
                let (answer, unfinished) = twins.call(call, || exchange.receive(), delegate);
                (CallAnswer::Twins(answer), twins.complete_if_timing(unfinished))
            }));
            return Some(());
        }
        Request::Binaries(binaries) => {
            twins.complete(exchange.answer_slowly(|| ((), twins.complete_if_timing(twins.keep(binaries)))));
            return Some(());
        }
        Request::Declined(declined) => frame(&twins.declined(declined)),
        Request::CacheLookup(lookup) => {
            frame(&caches.hides(lookup.path.as_ref(), lookup.inside.as_ref(), lookup.opens))
        }
        Request::Count(kernel) => {
            frame(&Counter { row: counters.row_of_kernel(&kernel), wanted: recorder.wanted(&kernel) })
        }
        Request::Describe(kernel) => frame(&searching.describe(twins.kernel(kernel))),
        Request::Buffered(kernel) => frame(&services.note_buffered(kernel)),
        Request::Launching(recording) => {
            let kernel = kernels.get(recording.kernel)?;
            return exchange.answer_slowly(|| (recorder.launching(kernel, recording, twins.capture()), Some(())));
        }
        Request::Launched(folder) => frame(&recorder.launched(folder.as_ref(), twins.capture())),
        Request::Abandoned(abandoned) => frame(&recorder.abandoned(abandoned)),
        Request::CountGap(kernel, gap) => frame(&counters.row_of_gap(kernel, gap)),
        Request::Judge(evidence) => frame(&searching.judge(&evidence)),
        Request::Found(found) => {
            return exchange.answer_slowly(|| (searching.found(found).unwrap_or_default(), Some(())));
        }
        Request::FoundCall(call) => return exchange.answer_slowly(|| (searching.found_call(call), Some(()))),
        Request::NeverRead(id) => {
            let kernel = kernels.get(id)?;
            return exchange.answer_slowly(|| (searching.extra_builds.never_read(&kernel), Some(())));
        }
        Request::Check(launch) => return exchange.answer_slowly(|| (searching.check(&launch), Some(()))),
    };
    exchange.send(&answer);
    Some(())
}
