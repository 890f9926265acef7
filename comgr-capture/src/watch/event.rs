//! What a run tells its observer.

use kernel_trace::finding::Finding;

use crate::capture::manifest::Build;

/// Something that happened in the program. It waits until the observer returns.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A build has ended, well or not. None of its kernels has run.
    Built {
        /// The build, without its derived stages.
        build: &'a Build,
        /// The verdict on its binary, if it has one.
        report: Option<dwarf_check::Report>,
    },
    /// Something could not be captured.
    Warning(String),
    /// How far a search has come. It is told about once a second, and the program does not wait for it.
    Progress {
        /// Those that the program has made.
        launches: u64,
        /// How many kernels they are of.
        kernels: usize,
        /// How many places have one.
        findings: usize,
    },
    /// A search has found something at a new place. Its launch is still to be recorded.
    Found(&'a Finding),
}
