//! How far a long search has come. The terminal is the program's too, so each word of it is a line of its own.

use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::findings::launches::text;
use crate::output::count;

/// The pause before the first line. Each is twice as long as the one before, up to the longest.
const FIRST: Duration = Duration::from_secs(5);
const LONGEST: Duration = Duration::from_secs(60);

pub struct Progress {
    start: Instant,
    /// The time of the next line, from the start.
    next: Mutex<Duration>,
}

impl Progress {
    pub fn start() -> Self {
        Self { start: Instant::now(), next: FIRST.into() }
    }

    pub fn show(&self, launches: u64, kernels: usize, findings: usize) {
        let (now, mut next) = (self.start.elapsed(), self.next.lock().expect("no holder panics"));
        if now >= *next && std::io::stderr().is_terminal() {
            *next = now + now.min(LONGEST);
            let (launches, kernels, findings) =
                (text::launches(launches), count(kernels, "kernel"), count(findings, "finding"));
            note!("ocldbg: {launches} of {kernels} in {} s, with {findings} so far", now.as_secs());
        }
    }
}
