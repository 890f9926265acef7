//! What the library tells ocldbg, and what it is answered. Each exchange has a connection of its own, so threads and
//! forked children share nothing.

mod builds;
mod commands;
mod files;
mod launches;
mod searches;
mod times;

use std::ffi::OsString;

pub use builds::*;
pub use commands::*;
pub use files::*;
pub use launches::*;
pub use searches::*;
use serde::{Deserialize, Serialize};
pub use times::*;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// The program is about to compile. An `Option` of [`Outcome`] follows, which is `None` if the program's own call
    /// has a callback and so is made after the answer. Answered with [`CallAnswer`].
    Call(Call),
    /// The binaries that [`Twins`] asked for.
    Binaries(Binaries),
    /// A twin, or one kernel of it, is not served after all.
    Declined(Declined),
    /// Answered with whether the file is to look absent.
    CacheLookup(CacheLookup),
    /// A kernel of this name is launched for the first time in this process. Answered with [`Counter`].
    Count(String),
    /// A kernel of one build is launched for the first time in this process. Answered with [`Description`].
    Describe(LaunchedKernel),
    /// A kernel of this name goes into a command buffer, whose launches are not seen.
    Buffered(String),
    /// A launch that is wanted is about to be made. Answered with an `Option` of [`Orders`].
    Launching(Recording),
    /// The runtime has taken it. This is the folder of its [`Orders`].
    Launched(OsString),
    /// Its recording will not be completed.
    Abandoned(Abandoned),
    /// A launch of the kernel of this name has this gap. Answered with the row of [`COUNTERS_FILE`] to count such in.
    CountGap(String, Gap),
    /// Answered with a [`Verdict`].
    Judge(Evidence),
    /// Answered with whether the kernel with this id is sure not to read through each of its parameters, if that is known.
    NeverRead(usize),
    /// A launch's inputs are saved, for the checks to run on. Answered with an `Option` of [`Checked`].
    Check(SavedLaunch),
    /// A launch has failed, or has evidence that may be a finding. Answered with the [`Gap`]s that this shows.
    Found(Found),
    /// A call has evidence. If it was a launch, and is the first at its place, the answer has [`Orders`] for its inputs.
    FoundCall(FoundCall),
}
