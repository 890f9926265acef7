//! Where a finding comes from: its launch, its line and its work-item.

use std::fmt;

use dwarf_check::Location;
use serde::ser::{Serialize, SerializeStruct, Serializer};

/// Which launch is meant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaunchId {
    pub kernel: String,
    /// Among a program's launches of that kernel, from 1. A launch that runs by itself has none.
    pub number: Option<u64>,
    /// How many coordinates its work-items have.
    pub dimensions: usize,
    /// What it ran on.
    pub device: Option<String>,
}

impl fmt::Display for LaunchId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            Some(number) => write!(f, "launch {number} of {}", self.kernel),
            None => write!(f, "the launch of {}", self.kernel),
        }
    }
}

/// The command of a program that last wrote one of a launch's arguments.
#[derive(Clone, Debug)]
pub struct LastWrite {
    pub argument: String,
    /// A function's name, or a launch.
    pub command: String,
    /// The host's line.
    pub location: Option<Location>,
    /// Otherwise it is a launch that could write it.
    pub is_sure: bool,
}

impl Serialize for LastWrite {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let mut keys = output.serialize_struct("LastWrite", 5)?;
        keys.serialize_field("argument", &self.argument)?;
        keys.serialize_field("command", &self.command)?;
        keys.serialize_field("sure", &self.is_sure)?;
        keys.serialize_field("file", &self.location.as_ref().map(|at| at.file.to_string_lossy()))?;
        keys.serialize_field("line", &self.location.as_ref().map(|at| at.line))?;
        keys.end()
    }
}

/// A place in the source, and the work-item that was there, as far as they are known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Site {
    pub location: Option<Location>,
    /// The global id.
    pub work_item: Option<[u64; 3]>,
    /// The id of the work-group.
    pub group: Option<[u64; 3]>,
}

impl Site {
    pub fn at(file: &str, line: usize) -> Self {
        Self { location: Some(Location { file: file.into(), line: line as u64 }), ..Self::default() }
    }
}

impl Serialize for Site {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let mut keys = output.serialize_struct("Site", 4)?;
        keys.serialize_field("file", &self.location.as_ref().map(|at| at.file.to_string_lossy()))?;
        keys.serialize_field("line", &self.location.as_ref().map(|at| at.line))?;
        keys.serialize_field("work_item", &self.work_item)?;
        keys.serialize_field("group", &self.group)?;
        keys.end()
    }
}
