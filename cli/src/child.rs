//! Runs the user's program as if we were not in between.

use std::process::{Command, ExitStatus};

use anyhow::Context;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;

use crate::interrupt;

/// Runs `command` to its end, with our standard streams, passing on the signals that are sent to us.
pub fn run(command: &mut Command) -> anyhow::Result<ExitStatus> {
    let passed = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]
        .into_iter()
        .filter(|&signal| !interrupt::is_ignored(signal));
    let mut signals = SignalsInfo::<WithOrigin>::new(passed.chain([SIGCHLD]))?;
    let mut child = command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // What the terminal sends has no sending process, and has reached the child as well.
        for origin in signals.wait().filter(|origin| origin.signal != SIGCHLD && origin.process.is_some()) {
            if let Some(signal) = Signal::from_named_raw(origin.signal) {
                _ = kill_process(Pid::from_child(&child), signal);
            }
        }
    }
}
