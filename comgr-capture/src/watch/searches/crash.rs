//! A launch that is running when its process dies, or that the runtime says has failed.

use std::time::Duration;

use kernel_trace::finding::{Code, Facts, Finding, LaunchId};
use opencl3::error_codes::ClError;
use serde::Serialize;

use super::method::{Ending, Method};

pub(super) const METHOD: &dyn Method = &Crash;

static CODE: Code = Code::error(
    "crash",
    "A launch was running when its process died, or failed on the device",
    "On a CPU, a kernel's bad access kills the process. On a GPU, the launch's event or the next wait gives an error, \
     and every search reports that. If several launches were running, any one of them may be the cause.",
    "give the recording to `ocldbg trace`, which checks each access and leaves out the bad ones",
);

struct Crash;

impl Method for Crash {
    fn codes(&self) -> Vec<&'static Code> {
        vec![&CODE]
    }

    fn unfinished(&self, ending: Ending, _: Duration) -> Option<Finding> {
        (ending == Ending::Died).then(|| Finding::new(&CODE, Stopped { status: None }))
    }
}

pub(super) fn failed(status: i32) -> Finding {
    Finding::new(&CODE, Stopped { status: Some(status) })
}

#[derive(Debug, Serialize)]
struct Stopped {
    /// The runtime's error, if the process lived.
    status: Option<i32>,
}

impl Facts for Stopped {
    fn message(&self) -> String {
        let Some(status) = self.status else { return "was running when its process died".into() };
        format!(
            "failed on the device with {} ({status}), as after a bad memory access, or when a kernel runs for longer than \
             its driver allows",
            ClError(status)
        )
    }

    fn message_in(&self, launch: &LaunchId) -> String {
        format!("{launch} {}", self.message())
    }
}
