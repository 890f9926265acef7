//! A launch that outlasts the time limit. Its process is killed.

use std::time::Duration;

use kernel_trace::finding::{Code, Facts, Finding, LaunchId};
use ocldbg_inject::wire::encode;
use serde::Serialize;

use super::method::{Ending, Method, Orders};
use crate::watch::kernels::Kernel;

pub(super) const METHOD: &dyn Method = &Hang;

static CODE: Code = Code::error(
    "hang",
    "A launch of a program was still running at the time limit",
    "A loop does not end, or part of a group waits at a barrier that the rest never reaches. The kernel may also just \
     be slow, and the time includes any compiling that the runtime leaves until the launch.",
    "give the recording to `ocldbg trace --max-steps 100000`, which names the loop, or allow more with --timeout",
);

struct Hang;

impl Method for Hang {
    fn codes(&self) -> Vec<&'static Code> {
        vec![&CODE]
    }

    fn limits_time(&self) -> bool {
        true
    }

    /// A work-item's loops rarely have that many rounds.
    fn trace_flags(&self) -> &'static str {
        " --max-steps 100000"
    }

    fn orders(&self, _: &Kernel, time_limit: Duration) -> Orders {
        Orders { bytes: encode(&time_limit), gaps: Vec::new() }
    }

    fn unfinished(&self, ending: Ending, time_limit: Duration) -> Option<Finding> {
        Some(Finding::new(&CODE, Unfinished { ending, limit: time_limit.as_secs() }))
    }
}

#[derive(Debug, Serialize)]
struct Unfinished {
    #[serde(skip)]
    ending: Ending,
    /// In seconds.
    limit: u64,
}

impl Facts for Unfinished {
    fn message(&self) -> String {
        match self.ending {
            Ending::TimedOut => format!("was still running after {} s, so its process was killed", self.limit),
            Ending::KilledForAnother => "was running too when its process was killed".into(),
            Ending::Died => "was running when its process died".into(),
        }
    }

    fn message_in(&self, launch: &LaunchId) -> String {
        format!("{launch} {}", self.message())
    }
}
