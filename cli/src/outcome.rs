//! Exit statuses.

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use kernel_trace::finding::Verdict;
use rustix::process::{Resource, Rlimit, setrlimit};

use crate::{advice, interrupt, output};

/// How a command ended that could do its job. One that could not returns an error, and the status is 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// 0: done, or passed.
    Success,
    /// 1: the user's code or binary failed.
    Failure,
    /// 2: some of what was asked for was not checked, and the command has said what.
    Incomplete,
    /// As the user's program ended.
    Program(ExitStatus),
}

impl Outcome {
    pub fn passed_if(passed: bool) -> Self {
        if passed { Self::Success } else { Self::Failure }
    }
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Passed => Self::Success,
            Verdict::Failed => Self::Failure,
            Verdict::Incomplete => Self::Incomplete,
        }
    }
}

pub fn exit_code(result: anyhow::Result<Outcome>) -> ExitCode {
    ExitCode::from(match result {
        Ok(Outcome::Success) => 0,
        Ok(Outcome::Failure) => 1,
        Ok(Outcome::Incomplete) => 2,
        Ok(Outcome::Program(status)) => status.code().or_else(|| status.signal().map(die_of)).unwrap_or(1) as u8,
        Err(error) => {
            // Everything is cleaned up by now, and a shell loop ends only if we die of the signal.
            interrupt::resume();
            output::error(advice::describe(&*error));
            2
        }
    })
}

/// Ends as the program did. Should the signal not end us, gives the status that a shell would report.
fn die_of(signal: i32) -> i32 {
    // A core of ours would overwrite the program's.
    _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    _ = signal_hook::low_level::emulate_default_handler(signal);
    128 + signal
}
