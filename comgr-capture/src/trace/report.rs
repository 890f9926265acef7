//! What comes of a trace.

use std::collections::BTreeMap;
use std::time::Duration;

use kernel_trace::finding::{Finding, NotChecked};
use kernel_trace::probe::History;
use kernel_trace::{BufferUse, Event, Value, Variable, Writer};
use serde::Serialize;

use super::sources::Sources;
use crate::launch::failure::LaunchFailure;

/// What the traced work-item did on one side.
#[derive(Debug, Default)]
pub struct Traced {
    /// In order.
    pub events: Vec<Event>,
    /// Whether it did more than [`MAX_EVENT_BYTES`](kernel_trace::MAX_EVENT_BYTES) hold.
    pub truncated: bool,
    /// The variables that the events write, by the numbers of their regions.
    pub variables: BTreeMap<u64, Variable>,
    /// The places in the text of the third clause of each `for`.
    pub increments: Vec<std::ops::Range<usize>>,
    /// What all work-items did with each buffer.
    pub buffers: Vec<BufferUse>,
    /// The faults of all work-items.
    pub findings: Vec<Finding>,
    /// What led up to each side of the first findings that have two.
    pub histories: Vec<History>,
    /// The text of the files that events and findings name.
    pub sources: Sources,
    /// What the kernel printed.
    pub printed: String,
    /// How long the kernel took with probes, and without if it ran so.
    pub times: [Option<Duration>; 2],
}

/// All that a trace has found out.
#[derive(Debug, Default)]
pub struct TraceReport {
    /// Why there is no trace: the program does not build, or the kernel crashed or did not end.
    pub failure: Option<LaunchFailure>,
    /// The traced work-item.
    pub work_item: [u64; 3],
    /// One for each side.
    pub traces: Vec<Traced>,
    /// The element that was asked about or that differs most, if there is one.
    pub element: Option<String>,
    /// The stores to it on the first side, lowest work-item first.
    pub writers: Vec<Writer>,
    /// Whether there were more than are listed.
    pub more_writers: bool,
    /// Where the two sides first disagree, or where an output is furthest from what was expected.
    pub divergence: Option<Divergence>,
    /// What was not followed or not checked.
    pub not_checked: Vec<NotChecked>,
    /// Where the trace departed from the launch, and what it left undone.
    pub notes: Vec<String>,
}

/// A disagreement between two sides, or between an output and what was expected of it.
#[derive(Clone, Debug, Serialize)]
pub struct Divergence {
    /// There is no place for an output that the traced work-item does not write.
    pub file: Option<String>,
    /// See `file`.
    pub line: Option<usize>,
    /// What differs.
    pub name: String,
    /// Its value on the first side, and on the second or as expected. `None` where a side has no such event.
    pub values: [Option<Value>; 2],
    /// Its place among each side's events.
    #[serde(skip)]
    pub events: [Option<usize>; 2],
}

impl From<kernel_trace::Divergence> for Divergence {
    fn from(kernel_trace::Divergence { file, line, name, values, events }: kernel_trace::Divergence) -> Self {
        Self { file: Some(file), line: Some(line), name, values, events: events.map(Some) }
    }
}
