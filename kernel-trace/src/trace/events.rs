//! The events of one work-item, and what all of them found.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;

use super::buffers::BufferUse;
use super::value::Value;
use crate::finding::{Code, Finding};
use crate::regions::Variable;
use crate::sites::Gap;

/// What one run recorded.
#[derive(Debug, Default)]
pub struct Trace {
    pub events: Vec<Event>,
    /// Whether there were more events than the buffer holds.
    pub truncated: bool,
    /// The private variables and the parameters, by the numbers of their regions.
    pub variables: BTreeMap<u64, Variable>,
    /// The places of the third clause of each `for`.
    pub increments: Vec<Range<usize>>,
    /// Each place's fault in its lowest work-item, in the order of those work-items and then of time.
    pub findings: Vec<Finding>,
    /// In the same order.
    pub writers: Vec<Writer>,
    /// Whether there were more writers than are listed.
    pub more_writers: bool,
    /// In the order of the parameters.
    pub buffers: Vec<BufferUse>,
    /// What turned out not to be checkable, such as an access through a pointer of unknown origin.
    pub gaps: Vec<Gap>,
    /// What checks have read for their own follow-up, each in a type of its own.
    pub evidence: Vec<Box<dyn Any + Send + Sync>>,
}

impl Trace {
    pub fn take_evidence<T: Any>(&mut self) -> Option<T> {
        let place = self.evidence.iter().position(|evidence| evidence.is::<T>())?;
        self.evidence.swap_remove(place).downcast().ok().map(|evidence| *evidence)
    }
}

/// One thing that the traced work-item did.
#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub file: String,
    pub line: usize,
    pub kind: Kind,
    /// What was read or written, a condition's text, a function's name, or a fault's message.
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    /// For an access through a pointer, what it points to, where that has another name: `a[37]` for `row[5]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub element: Option<String>,
    /// For a fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<&'static Code>,
    /// How many recorded calls are under way. A call has its caller's depth, and a return its own function's.
    pub depth: usize,
    /// Its place in the program's text.
    #[serde(skip)]
    pub position: usize,
    /// The places of the loop whose condition it is.
    #[serde(skip)]
    pub extent: Option<Range<usize>>,
    #[serde(skip)]
    pub bytes: Option<Bytes>,
}

/// The bytes that an event has changed or, if it is a load, has read, under whatever name.
#[derive(Clone, Debug)]
pub struct Bytes {
    /// The number of a variable or of a kernel's argument. It is 0 for unknown memory, whose bytes are addresses.
    pub region: u64,
    pub ranges: Vec<Range<u64>>,
    /// Whether that unknown memory may be a private variable.
    pub may_be_any_variable: bool,
}

/// What an event says that the work-item did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Parameter,
    /// A write to a private variable, or to part of one that is no array's element.
    Assign,
    /// A read of an array's element, of an image or of shared memory, or through a pointer.
    Load,
    /// A write to an array's element, or through a pointer.
    Store,
    /// An atomic function. The value is the one that it returned.
    Atomic,
    Branch,
    Call,
    Return,
    Barrier,
    /// A check failed.
    Fault,
}

/// A store to the watched element.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Writer {
    pub file: String,
    pub line: usize,
    pub work_item: [u64; 3],
}
