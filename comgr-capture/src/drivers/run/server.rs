//! Answers the injected library, over a socket in the private temp folder. Each exchange has a thread of its own.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::caches::Caches;
use super::environment::path;
use super::protocol::{self, HEARTBEAT, Known, Request, socket_path};
use super::recorder::Recorder;
use super::searches::Searches;
use super::subjects::{Subject, Subjects, has_variables};
use super::twins::Twins;
use super::wire::{Wire, frame, read_frame};
use crate::data::error::{IoContext, Result};

/// How long a user who has asked to leave is kept waiting for twins whose program has gone.
const GRACE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);

/// What the answers come from.
pub(super) struct Services {
    pub twins: Twins,
    pub recorder: Recorder,
    pub searches: Searches,
    pub subjects: Subjects,
    pub caches: Caches,
    /// The file in which the library logs launches.
    pub log: PathBuf,
}

impl Services {
    fn describe(&self, described: protocol::Subject) -> Known {
        let ((device, build), kernel) = (self.twins.subject(&described), described.kernel);
        let is_chosen = self.twins.chooses(&kernel);
        let has_variables =
            build.as_ref().is_some_and(|build| has_variables(self.twins.staging(), build, described.variables));
        let checked = build.as_ref().and_then(|build| self.twins.checked(build));
        let (checked, unchecked) = match checked {
            Some(Ok(checked)) => (described.has_checks.then_some(checked), None),
            Some(Err(why)) => (None, Some(why)),
            None => (None, None),
        };
        let subject = Subject { kernel, device, build, has_variables, checked };
        if is_chosen {
            self.note_limits(&subject, unchecked);
        }
        self.subjects.add(subject, is_chosen)
    }

    fn buffered(&self, kernel: &str) {
        let (is_new, is_wanted) = self.recorder.buffered(kernel);
        let text = format!("{kernel} goes into a command buffer, whose launches are not counted, searched or recorded");
        if self.searches.are_of_launches() && self.twins.chooses(kernel) {
            self.unsearched(text);
        } else if is_new && (is_wanted || self.twins.lists_launches()) {
            self.twins.catalogue().warn(text);
        }
    }
}

pub(super) struct Server {
    /// The thread that listens. It gives the services back when every exchange has ended.
    thread: Mutex<Option<JoinHandle<Services>>>,
    folder: File,
    /// Raised when the program has ended. A process that outlives it is no longer listened to.
    ending: Arc<AtomicBool>,
    /// Raised to give up on the twins that are under way.
    cancel: Arc<AtomicBool>,
}

impl Server {
    pub fn start(dir: &Path, services: Services) -> Result<Self> {
        let folder = File::open(dir).context("open", dir)?;
        let listener = UnixListener::bind(socket_path(&folder)).context("make a socket in", dir)?;
        let (ending, cancel) = (Arc::new(AtomicBool::new(false)), services.twins.cancel_flag());
        let flag = ending.clone();
        let listen = move || {
            thread::scope(|scope| {
                for socket in listener.incoming().take_while(|_| !flag.load(Ordering::Relaxed)).flatten() {
                    let (services, ending) = (&services, &*flag);
                    scope.spawn(move || serve(&Exchange { socket, ending }, services));
                }
                drop(listener);
            });
            services
        };
        Ok(Self { thread: Some(thread::spawn(listen)).into(), folder, ending, cancel })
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
        _ = UnixStream::connect(socket_path(&self.folder));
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
    pub fn receive<T: Wire>(&self) -> Option<T> {
        T::take(&mut &read_frame(self).ok()?[..])
    }

    fn send(mut self: &Self, bytes: &[u8]) {
        _ = self.write_all(bytes);
    }

    /// Does `work`, and shows the library meanwhile that we have not stalled. Then answers with what it gave.
    pub fn answer_slowly<T: Wire, U>(&self, work: impl FnOnce() -> (T, U)) -> U {
        let (working, ended) = channel::<()>();
        let (answer, rest) = thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                    self.send(&0usize.to_ne_bytes());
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
    let Services { twins, recorder, subjects, caches, .. } = services;
    exchange.socket.set_read_timeout(Some(POLL)).and(exchange.socket.set_write_timeout(Some(POLL))).ok()?;
    let answer = match exchange.receive()? {
        // What is left to do needs no waiting program.
        Request::Call(call) => {
            twins.complete(exchange.answer_slowly(|| twins.call(call, || exchange.receive())));
            return Some(());
        }
        Request::Binaries(binaries) => {
            twins.complete(exchange.answer_slowly(|| ((), twins.keep(binaries))));
            return Some(());
        }
        Request::Declined(declined) => frame(&twins.declined(declined)),
        Request::Probe(probe) => frame(&caches.hides(&path(&probe.path), &path(&probe.inside), probe.opens)),
        Request::Count(kernel) => frame(&recorder.counter(&kernel)),
        Request::Describe(subject) => frame(&services.describe(subject)),
        Request::Launched(folder) => frame(&recorder.launched(&path(&folder), twins.catalogue())),
        Request::Abandoned(abandoned) => frame(&recorder.abandoned(abandoned)),
        Request::Buffered(kernel) => frame(&services.buffered(&kernel)),
        Request::Skipped(why) => frame(&services.unsearched(format!("some launches are not searched: {why}"))),
        Request::Launching(recording) => {
            let subject = subjects.get(recording.subject)?;
            return exchange.answer_slowly(|| (recorder.launching(subject, recording, twins.catalogue()), Some(())));
        }
        Request::Flagged(flags) => frame(&services.flagged(&flags)),
        Request::Found(found) => return exchange.answer_slowly(|| ((), services.found(found))),
        Request::Failed(failure) => return exchange.answer_slowly(|| (services.failed(failure), Some(()))),
    };
    exchange.send(&answer);
    Some(())
}
