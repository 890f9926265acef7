//! Messages about the program's commands: its launches, its transfers, and the calls that make its memory.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

/// A return address, and the file that is loaded at `base`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Caller {
    pub file: OsString,
    pub base: usize,
    pub address: usize,
}

/// Which command is meant.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandName {
    pub function: String,
    pub launch: Option<LaunchName>,
    /// Innermost first.
    pub callers: Vec<Caller>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LaunchName {
    /// The id of its [`Description`](super::Description).
    pub kernel: usize,
    pub number: usize,
    pub dimensions: usize,
}

/// The bytes that a launch touches through one parameter, counted from that argument's first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Touched {
    pub parameter: u32,
    pub read: Vec<[usize; 2]>,
    pub written: Vec<[usize; 2]>,
    /// So many bytes at either end of a range may be left out.
    pub margin: usize,
}
