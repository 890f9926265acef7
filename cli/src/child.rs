//! Runs the user's program as if we were not in between.
#![allow(unsafe_code)]

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;

use crate::interrupt;

static STARTED_WITHOUT_SIGPIPE: AtomicBool = AtomicBool::new(false);

/// Rust ignores SIGPIPE before `main`, and gives every child the default. Only a constructor sees how it was.
#[used]
// SAFETY: the function takes no arguments, and needs nothing that is set up later.
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only reads.
        let action = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(SIGPIPE, std::ptr::null(), &mut action);
            action
        };
        STARTED_WITHOUT_SIGPIPE.store(action.sa_sigaction == libc::SIG_IGN, Ordering::Relaxed);
    }
    note
};

/// Makes a child start with SIGPIPE as we were started with it.
pub fn inherit_sigpipe(command: &mut Command) -> &mut Command {
    if !STARTED_WITHOUT_SIGPIPE.load(Ordering::Relaxed) {
        return command;
    }
    let ignore = || {
        // SAFETY: `signal` may be called between fork and exec, and SIG_IGN is no handler.
        unsafe { libc::signal(SIGPIPE, libc::SIG_IGN) };
        Ok(())
    };
    // SAFETY: the closure makes one async-signal-safe call, and allocates nothing.
    unsafe { command.pre_exec(ignore) }
}

/// Runs `command` to its end, with our standard streams, passing on the signals that are sent to us. Gives its
/// process's id too.
pub fn run(command: &mut Command) -> anyhow::Result<(ExitStatus, u32)> {
    let passed = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]
        .into_iter()
        .filter(|&signal| !interrupt::is_ignored(signal));
    let mut signals = SignalsInfo::<WithOrigin>::new(passed.chain([SIGCHLD]))?;
    let started = inherit_sigpipe(command).spawn();
    let mut child = started.with_context(|| format!("cannot start {}", command.get_program().display()))?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok((status, child.id()));
        }
        // What the terminal sends has no sending process, and has reached the child as well.
        for origin in signals.wait().filter(|origin| origin.signal != SIGCHLD && origin.process.is_some()) {
            if let Some(signal) = Signal::from_named_raw(origin.signal) {
                _ = kill_process(Pid::from_child(&child), signal);
            }
        }
    }
}
