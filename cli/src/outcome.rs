//! Exit statuses.

use std::process::ExitCode;

use crate::{interrupt, output};

/// How a command ended that could do its job. One that could not returns an error, and the status is 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// 0: done, or passed.
    Success,
    /// 1: the user's code or binary failed.
    Failure,
}

impl Outcome {
    pub fn passed_if(passed: bool) -> Self {
        if passed { Self::Success } else { Self::Failure }
    }
}

pub fn exit_code(result: anyhow::Result<Outcome>) -> ExitCode {
    ExitCode::from(match result {
        Ok(Outcome::Success) => 0,
        Ok(Outcome::Failure) => 1,
        Err(error) => {
            // Everything is cleaned up by now, and a shell loop ends only if we die of the signal.
            interrupt::resume();
            output::error(format_args!("{error:#}"));
            2
        }
    })
}
