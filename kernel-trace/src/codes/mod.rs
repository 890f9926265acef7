//! The codes that a launch can get when it is traced or replayed. Those of a program's searches are beside the searches.

mod launch;
mod sanitiser;
mod tracer;

pub use launch::*;
pub use sanitiser::*;
pub use tracer::*;

use crate::finding::Code;

/// Those of the checks that are compiled into a kernel, and that of the run without them.
pub fn of_tracer() -> impl Iterator<Item = &'static Code> {
    crate::checks::codes().chain([&RESULT_CHANGED])
}

pub fn all() -> impl Iterator<Item = &'static Code> {
    of_tracer().chain([sanitiser::CODES, launch::CODES].into_iter().flatten().copied())
}
