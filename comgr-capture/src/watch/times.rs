//! Reads the times of a program's commands and builds, and puts them all on the host's clock.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::time::Duration;

use ocldbg_inject::protocol::{self, Clock};
use ocldbg_inject::wire;

use super::kernels::Kernels;
use crate::error::{IoContext, Result};
use crate::files::names;

/// A command or a build that has ended.
#[derive(Clone, Debug)]
pub struct Timed {
    /// What it did.
    pub work: Work,
    /// The id of its process.
    pub process: u32,
    /// What tells its queue from the others of that process. A build has none.
    pub queue: Option<usize>,
    /// Since the first call that was timed.
    pub start: Duration,
    /// By the device's own clock, or for a build by the host's.
    pub duration: Duration,
}

/// What was timed.
#[derive(Clone, Debug)]
pub enum Work {
    /// A run of a kernel.
    Launch {
        /// Its name.
        kernel: String,
        /// Counted from 1 for each name.
        number: usize,
    },
    /// A command that moves, fills or maps memory.
    Transfer {
        /// Such as `clEnqueueReadBuffer`.
        function: String,
        /// If they are known.
        bytes: Option<usize>,
    },
    /// The program's own call that compiles or links.
    Build {
        /// Such as `clBuildProgram`.
        function: String,
        /// Those that it has made, if they are known.
        kernels: Vec<String>,
    },
}

/// All that was timed, in the order of its starts.
pub(super) fn read(log: &Path, kernels: &Kernels) -> Result<Vec<Timed>> {
    let mut file = BufReader::new(File::open(log).context("read", log)?);
    let logged: Vec<protocol::Timed> = std::iter::from_fn(|| wire::read(&mut file).ok()).collect();
    // A command is queued after its call has begun, so the largest difference is nearest to that between the two clocks.
    let mut shifts = HashMap::new();
    for timed in &logged {
        if let Clock::Device { queue, queued, .. } = timed.clock {
            let shift = shifts.entry((timed.process, queue)).or_insert(i128::MIN);
            *shift = (i128::from(timed.called) - i128::from(queued)).max(*shift);
        }
    }
    let first = logged.iter().map(|timed| i128::from(timed.called)).min().unwrap_or_default();
    let convert = |protocol::Timed { process, work, called, clock }| {
        let (queue, start, duration) = match clock {
            Clock::Host { returned } => (None, called.into(), returned.checked_sub(called)?),
            // A runtime without a clock gives zeros.
            Clock::Device { end: 0, .. } => return None,
            Clock::Device { queue, start, end, .. } => {
                (Some(queue), i128::from(start) + shifts[&(process, queue)], end.checked_sub(start)?)
            }
        };
        let work = match work {
            protocol::Work::Launch { kernel, number } => {
                Work::Launch { kernel: kernels.get(kernel)?.name.clone(), number }
            }
            protocol::Work::Transfer { function, bytes } => Work::Transfer { function, bytes },
            protocol::Work::Build { function, kernels } => Work::Build { function, kernels: names::kernels(&kernels) },
        };
        let [start, duration] = [(start - first).max(0) as u64, duration].map(Duration::from_nanos);
        Some(Timed { work, process, queue, start, duration })
    };
    let mut all: Vec<_> = logged.into_iter().filter_map(convert).collect();
    all.sort_by_key(|timed| timed.start);
    Ok(all)
}
