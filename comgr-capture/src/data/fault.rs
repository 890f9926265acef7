//! What a sanitiser finds.

use serde::Serialize;

/// What is wrong, in the sanitiser's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FaultKind {
    /// A read or write outside any buffer or array.
    OutOfBounds,
    /// Two work-items touch one address with no barrier between them, and one of them writes.
    DataRace,
    /// Only some of a work-group reach a barrier.
    BarrierDivergence,
    /// Anything else that Oclgrind reports.
    Other,
    /// A value that was never set decides a branch or an address, or is written to memory.
    Uninitialised,
    /// A write to memory that was made with `CL_MEM_READ_ONLY`.
    WriteToReadOnly,
    /// A read from memory that was made with `CL_MEM_WRITE_ONLY`.
    ReadFromWriteOnly,
}

/// A place in the source, and the work-item that was there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Site {
    /// The file and the line, where the sanitiser knows them.
    pub location: Option<dwarf_check::Location>,
    /// The global id.
    pub work_item: Option<[usize; 3]>,
    /// The id of the work-group.
    pub group: Option<[usize; 3]>,
}

/// A fault that the sanitiser found, with its repeats at the same place folded into it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// Its kind.
    pub kind: FaultKind,
    /// What happened.
    pub message: String,
    /// Where it first happened.
    #[serde(flatten)]
    pub site: Site,
    /// The other side of a race.
    pub other: Option<Site>,
    /// How often it happened.
    pub count: usize,
}
