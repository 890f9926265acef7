//! Messages about launches and their arguments.

use std::ffi::OsString;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::builds::DeviceInfo;
use super::commands::CommandName;
use crate::wire::Bytes;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counter {
    /// Its row in [`COUNTERS_FILE`](super::COUNTERS_FILE), unless that is full.
    pub row: Option<usize>,
    /// The launches to record, counted from 1.
    pub wanted: Vec<RangeInclusive<usize>>,
}

/// A kernel of one build, on one device.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaunchedKernel {
    pub name: String,
    /// The call that built its program for this device.
    pub call: Option<usize>,
    pub device: DeviceInfo,
    /// Whether it is a kernel of a twin with checks.
    pub has_checks: bool,
}

/// What ocldbg knows of a [`LaunchedKernel`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    /// The number by which it is known from now on.
    pub id: usize,
    /// What each of its parameters takes. There are none unless ocldbg has built its program.
    pub parameters: Vec<Takes>,
    /// The name of each search that is to look at its launches, with that search's own orders.
    pub searches: Vec<(String, Bytes)>,
    /// Those that all its launches have.
    pub gaps: Vec<Gap>,
}

/// Why a launch is not searched, or only in part.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gap {
    pub reason: String,
    /// What the user can do about it.
    pub cure: String,
}

impl Gap {
    pub fn new(reason: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { reason: reason.into(), cure: cure.into() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Takes {
    Value,
    Memory {
        is_const: bool,
    },
    Local,
    Sampler,
    /// What cannot be recorded, and why.
    Other(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Orders {
    /// Where to record the launch.
    pub folder: OsString,
    /// Whether to wait until it is recorded, where that is safe.
    pub may_wait: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sizes {
    pub global: Vec<usize>,
    pub local: Option<Vec<usize>>,
    pub offset: Option<Vec<usize>>,
}

/// A launch in the list of all. It has no memories.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Logged {
    /// The id of its [`Description`].
    pub kernel: usize,
    pub number: usize,
    pub sizes: Sizes,
    pub arguments: Vec<Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    /// The id of its [`Description`].
    pub kernel: usize,
    pub number: usize,
    pub sizes: Sizes,
    pub arguments: Vec<Value>,
    pub memories: Vec<Memory>,
    /// Whether the program has said that the kernel follows pointers that are no arguments.
    pub is_indirect: bool,
    /// The program's test that is running.
    pub test: Option<String>,
}

impl Recording {
    /// The image that an argument is, if it is one.
    pub fn image<'a>(&'a self, part: &'a Part) -> Option<&'a Image> {
        part.image.as_ref().or(self.memories.get(part.memory)?.image.as_ref())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Value {
    Bytes(Bytes),
    Local(usize),
    /// `None` for a null pointer.
    Memory(Option<Part>),
    /// Whether coordinates are normalised, the addressing mode and the filter mode.
    Sampler([usize; 3]),
    /// Why not.
    Unrecorded(String),
}

/// Bytes of one of [`Recording::memories`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    pub memory: usize,
    pub offset: usize,
    pub size: usize,
    /// The image that lies over them.
    pub image: Option<Image>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Memory {
    pub size: usize,
    pub image: Option<Image>,
    /// Its `cl_mem_flags`.
    pub flags: usize,
    /// The bytes that nothing has written, as far as that is known.
    pub unset: Vec<[usize; 2]>,
    /// The last command that could write it, and whether that surely did.
    pub last_write: Option<(CommandName, bool)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    pub kind: usize,
    pub channel_order: usize,
    pub channel_type: usize,
    pub extent: [usize; 3],
    /// The bytes of a pixel, and of a row.
    pub pixel: usize,
    pub row_pitch: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Abandoned {
    pub folder: OsString,
    /// Without one, the runtime refused the launch, and a later one takes its number.
    pub problem: Option<String>,
}
