//! How long the program's commands and builds took. Times are in nanoseconds, and the host's count from 1970.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timed {
    pub process: u32,
    pub work: Work,
    /// The host's time just before the call.
    pub called: u64,
    pub clock: Clock,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    /// `kernel` is the id of its [`Description`](super::Description).
    Launch {
        kernel: usize,
        number: usize,
    },
    Transfer {
        function: String,
        bytes: Option<usize>,
    },
    /// `kernels` has semicolons between the names.
    Build {
        function: String,
        kernels: String,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Clock {
    Host {
        returned: u64,
    },
    /// `queue` is the address of the command's queue.
    Device {
        queue: usize,
        queued: u64,
        start: u64,
        end: u64,
    },
}
