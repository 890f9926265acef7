//! Answers the injected library, over a socket in the private temp folder.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use super::journal::Journal;
use super::protocol::{Request, socket_path};
use super::recorder::Recorder;
use super::wire::Wire;
use crate::data::error::{IoContext, Result};

/// What the answers come from. It is gone once the run has ended, and a process that outlives the run gets none.
type State = Arc<Mutex<Option<(Journal, Recorder)>>>;

pub(super) struct Server {
    state: State,
    folder: File,
    stop: Arc<AtomicBool>,
}

impl Server {
    pub fn start(dir: &Path, journal: Journal, recorder: Recorder) -> Result<Self> {
        let folder = File::open(dir).context("open", dir)?;
        let listener = UnixListener::bind(socket_path(&folder)).context("make a socket in", dir)?;
        let server = Self { state: Arc::new(Mutex::new(Some((journal, recorder)))), folder, stop: Arc::default() };
        let (state, stop) = (server.state.clone(), server.stop.clone());
        thread::spawn(move || {
            for socket in listener.incoming().take_while(|_| !stop.load(Ordering::Relaxed)).flatten() {
                let state = state.clone();
                // A process that a debugger stops in mid-sentence must not hold up the others.
                thread::spawn(move || serve(socket, &state));
            }
        });
        Ok(server)
    }

    /// Stops answering, once the answer under way is given.
    pub fn take(&self) -> Option<(Journal, Recorder)> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.take();
        self.stop.store(true, Ordering::Relaxed);
        _ = UnixStream::connect(socket_path(&self.folder));
    }
}

fn serve(mut socket: UnixStream, state: &State) -> Option<()> {
    let mut message = Vec::new();
    socket.read_to_end(&mut message).ok()?;
    let request = Request::take(&mut &message[..])?;
    let mut reply = Vec::new();
    {
        let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
        let (journal, recorder) = state.as_mut()?;
        // With no reply, the library lets the program's call through unchanged.
        if let Err(error) = answer(request, journal, recorder, &mut reply) {
            journal.warn(format!("a build or launch is not captured: {}", error.with_cause()));
        }
    }
    socket.write_all(&reply).ok()
}

fn answer(request: Request, journal: &mut Journal, recorder: &mut Recorder, reply: &mut Vec<u8>) -> Result<()> {
    match request {
        Request::Source(source) => journal.source(source)?.put(reply),
        Request::Spirv(bytes) => journal.texts.add_spirv(bytes).put(reply),
        Request::Begin(begin) => journal.begin(begin)?.put(reply),
        Request::Log(log) => journal.texts.get(log.source)?.log_for_program(&log.log).put(reply),
        Request::Launching(kernel) => recorder.launching(&kernel, journal.writer.staging())?.put(reply),
        Request::End(end) => journal.end(end)?,
        Request::ReadBack(step) => journal.note_read_back(step),
        Request::Inputs(recording) => recorder.inputs(recording),
        Request::Outputs(conclusion) => recorder.outputs(conclusion),
    }
    Ok(())
}
