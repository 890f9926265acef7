//! The list of a run's launches in a capture: one line of JSON for each run of launches that are alike.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use serde::{Deserialize, Serialize};

use crate::capture::paths::LIST_FILE;
use crate::error::{Error, IoContext, Result};
use crate::files::folder::{self, RelPath};

const MAX_LINE: u64 = 1 << 20;

/// Launches of one kernel that followed each other, with the same sizes and scalar arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Launches {
    /// The kernel's name.
    pub kernel: String,
    /// The number of the first, counted from 1 for each kernel name.
    pub first: usize,
    /// How many there were.
    pub count: usize,
    /// The id of the device.
    pub device: String,
    /// The number of work-items in each dimension.
    pub global: Vec<usize>,
    /// The size of a work-group, unless the runtime was left to choose.
    pub local: Option<Vec<usize>>,
    /// The global id of the first work-item, if one was given.
    pub offset: Option<Vec<usize>>,
    /// The arguments that are passed by value or are local memory.
    pub arguments: Vec<ListedArgument>,
    /// How long they took together, by the device's clock. There is none unless each of them was timed.
    pub seconds: Option<f64>,
}

/// An argument in the list of launches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ListedArgument {
    /// The parameter's name.
    pub name: String,
    /// A number. For a vector, a struct, local memory or what JSON has no number for, text.
    pub value: serde_json::Value,
}

impl Launches {
    /// Whether `next` is the same launch again.
    pub fn is_repeated_by(&self, next: &Self) -> bool {
        self.first.checked_add(self.count) == Some(next.first)
            && (&self.kernel, &self.device, &self.global, &self.local)
                == (&next.kernel, &next.device, &next.global, &next.local)
            && (&self.offset, &self.arguments) == (&next.offset, &next.arguments)
    }

    /// Adds the count and the time of launches that repeat these.
    pub fn take_in(&mut self, later: &Self) {
        self.count = self.count.saturating_add(later.count);
        self.seconds = self.seconds.zip(later.seconds).map(|(own, more)| own + more);
    }

    /// The launches that the capture in `dir` lists, in the order of their enqueueing. `None` if it has no list.
    pub fn of_capture(dir: &std::path::Path) -> Result<Option<impl Iterator<Item = Result<Self>> + use<>>> {
        if dir.join(LIST_FILE).symlink_metadata().is_err() {
            return Ok(None);
        }
        let path = folder::locate(dir, &RelPath::confine(LIST_FILE))?;
        let (mut file, mut number) = (BufReader::new(File::open(&path).context("read", &path)?), 0);
        Ok(Some(std::iter::from_fn(move || {
            let mut line = Vec::new();
            number += 1;
            let damaged =
                |error| Error::Format { path: path.clone(), problem: format!("entry {number} is damaged: {error}") };
            match file.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).context("read", &path) {
                Ok(0) => None,
                read => Some(read.and_then(|_| serde_json::from_slice(&line).map_err(damaged))),
            }
        })))
    }
}
