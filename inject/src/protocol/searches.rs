//! Messages about what the searches see. What only one search understands is in its own module, and travels as bytes.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use super::builds::Twin;
use super::commands::Touched;
use super::launches::{Gap, Recording};
use crate::wire::Bytes;

/// Something that one search has seen.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Evidence {
    pub search: String,
    /// The id of the kernel's [`Description`](super::Description).
    pub kernel: Option<usize>,
    pub bytes: Bytes,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Verdict {
    pub is_finding: bool,
    /// What the evidence shows that the search could not see.
    pub gaps: Vec<Gap>,
}

/// A launch whose memories are in files. Those may be longer than the memories, and they stay the library's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedLaunch {
    pub recording: Recording,
    pub folder: OsString,
    /// Whether it has run. Commands that were enqueued after it may then have run before it.
    pub has_run: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checked {
    pub gaps: Vec<Gap>,
    /// For the parameters of which that is known.
    pub touched: Vec<Touched>,
    /// If the launch makes accesses that could kill the program: a build that leaves those out, to run in its place.
    pub guarded: Option<Twin>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    /// It has outputs unless the kernel failed.
    pub saved: SavedLaunch,
    /// The error with which the runtime said that the kernel has failed.
    pub failure: Option<i32>,
    pub evidence: Vec<Evidence>,
    pub late: Option<Late>,
    /// Why the data files are not whole.
    pub problem: Option<String>,
}

/// The memory that a kernel may write, and that was saved only after it had run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Late {
    /// The kernel reads none of it.
    Outputs,
    Inputs,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FoundCall {
    pub evidence: Evidence,
    /// The program's test that is running.
    pub test: Option<String>,
    /// That of a launch which was refused.
    pub recording: Option<Recording>,
}
