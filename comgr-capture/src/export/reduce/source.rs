//! Has C-Vise shrink the source. Its test of a candidate asks us, so that our workers stay warm.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use ocldbg_inject::protocol::socket_path;
use rustix::process::{Pid, Signal, kill_process_group};

use super::reduction::Reduction;
use crate::error::{Error, IoContext, Result};
use crate::export::case::Case;
use crate::launch::file::TEXT_FILE;
use crate::source::temp_folder;
use crate::worker::role;

const MAX_TESTERS: usize = 8;
/// A tester keeps all that it has built, so it makes way for a new one after so many candidates.
const CANDIDATES_PER_TESTER: usize = 100;
const PAUSE: Duration = Duration::from_millis(10);
/// Its last passes would rename the kernel and its parameters, by whose names the launch knows them.
const RENAMING: &str = "ClangPass::rename-fun,ClangPass::rename-param,ClangPass::rename-var,ClexPass::rename-toks";

/// Why a reduction has ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// No smaller case was found.
    Finished,
    /// The time was up, or the user stopped it.
    Stopped,
    /// C-Vise is not installed, so the source is as it was.
    NoReducer,
    /// It gave up, with these last words.
    ReducerFailed(String),
}

pub(in crate::export) fn shrink(reduction: &Reduction<'_>) -> Result<Ending> {
    let (folder, testers) = (temp_folder()?, thread::available_parallelism().map_or(1, usize::from).min(MAX_TESTERS));
    let (dir, first) = (folder.path(), reduction.best().case.clone());
    let listen = || {
        let listener = UnixListener::bind(socket_path(&File::open(dir)?))?;
        listener.set_nonblocking(true).map(|()| listener)
    };
    let listener = listen().context("make a socket in", dir)?;
    let mut reducer = match start(dir, &first.text, testers, &role::executable()?) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Ending::NoReducer),
        started => started.context("start C-Vise in", dir)?,
    };

    let has_ended = AtomicBool::new(false);
    let serve = || -> Result<()> {
        let (mut tester, mut served) = (reduction.tester()?, 0);
        while !has_ended.load(Ordering::Relaxed) {
            let Ok((mut stream, _)) = listener.accept() else {
                thread::sleep(PAUSE);
                continue;
            };
            served += 1;
            if served % CANDIDATES_PER_TESTER == 0 {
                tester = reduction.tester()?;
            }
            let mut text = Vec::new();
            // C-Vise ends the tests that it no longer needs.
            let is_wanted = stream.read_to_end(&mut text).is_ok() && stream.write(&[]).is_ok();
            let is_shorter = |new: &Case, old: &Case| new.characters() < old.characters();
            let shows = is_wanted && reduction.offer(&mut tester, first.with_text(text)?, is_shorter)?;
            _ = stream.write_all(&[shows.into()]);
        }
        Ok(())
    };
    let status = thread::scope(|scope| {
        let servers: Vec<_> = (0..testers).map(|_| scope.spawn(serve)).collect();
        let is_over = || reduction.wait_limit.stopped() || servers.iter().any(|server| server.is_finished());
        while matches!(reducer.try_wait(), Ok(None)) && !is_over() {
            thread::sleep(PAUSE);
        }
        if matches!(reducer.try_wait(), Ok(None)) {
            _ = kill_process_group(Pid::from_child(&reducer), Signal::KILL);
        }
        has_ended.store(true, Ordering::Relaxed);
        servers.into_iter().try_for_each(|server| server.join().expect("it does not panic"))?;
        reducer.wait().context("wait for C-Vise in", dir)
    });
    if reduction.wait_limit.stopped() {
        return Err(Error::Interrupted);
    } else if !status?.success() {
        let log = String::from_utf8_lossy(&fs::read(dir.join("log")).unwrap_or_default()).into_owned();
        return Ok(Ending::ReducerFailed(log.trim_end().lines().last().unwrap_or_default().into()));
    }
    // Its own result is laid out for people.
    let text = fs::read(dir.join(TEXT_FILE)).context("read", dir)?;
    reduction.offer(&mut reduction.tester()?, first.with_text(text)?, |_, _| true)?;
    Ok(Ending::Finished)
}

fn start(dir: &Path, text: &[u8], testers: usize, ocldbg: &Path) -> std::io::Result<Child> {
    fs::write(dir.join(TEXT_FILE), text)?;
    let script =
        format!("#!/bin/sh\nexec \"$OCLDBG_EXECUTABLE\" {} \"$OCLDBG_FOLDER\" <{TEXT_FILE}\n", role::CANDIDATE);
    File::options().write(true).create_new(true).mode(0o700).open(dir.join("test"))?.write_all(script.as_bytes())?;
    let log = File::create(dir.join("log"))?;
    let mut command = Command::new("cvise");
    command.args(["--pass-group", "opencl-120", "--remove-pass", RENAMING, "--tidy", "--skip-key-off", "--shaddap"]);
    command.args(["--n", &testers.to_string(), "./test", TEXT_FILE]).current_dir(dir).process_group(0);
    command.env("OCLDBG_EXECUTABLE", ocldbg).env("OCLDBG_FOLDER", dir).env("TMPDIR", dir);
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()
}
