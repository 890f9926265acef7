//! Compiles probes into OpenCL C, and reads what they recorded.
//!
//! This crate is internal to ocldbg: its API may change in any release.
//!
//! 1. [`Clang::parse`] reads each [`Unit`] with the macros of the device that is to run it.
//! 2. [`instrument`] rewrites the units. Each kernel gains one last parameter, a `global` buffer, and nothing else about
//!    it changes, so the parameter can be hidden from an application.
//! 3. The caller makes that buffer with [`Table::buffer`], and runs the kernel.
//! 4. [`Table::read`] turns the buffer into a [`Trace`].
#![forbid(unsafe_code)]

mod front;
mod instrument;
mod layout;
mod read;
mod sites;

pub use front::{Clang, Error, Parsed, Unit};
pub use instrument::{Instrumented, Options, instrument};
pub use layout::{MAX_EVENT_BYTES, Orders, Watch};
pub use read::{Divergence, Event, Finding, Row, Trace, Value, Writer, diverge, fold};
pub use sites::{Code, Gap, Kind, Table};

/// Runs `work` on a stack that holds the deepest syntax tree that clang itself can build.
fn with_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(1 << 30).spawn_scoped(scope, work);
        thread.expect("a thread can be started").join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
