//! Compiles probes into OpenCL C, and reads what they recorded.
//!
//! This crate is internal to ocldbg: its API may change in any release.
//!
//! 1. [`Clang::parse`] reads each [`Unit`] with the macros of the device that is to run it.
//! 2. [`instrument`] rewrites the units. Each kernel gains one last parameter, a `global` buffer, and nothing else about
//!    it changes, so the parameter can be hidden from an application.
//! 3. The caller makes that buffer with [`Table::buffer`], and runs the kernel.
//! 4. [`Table::read`] turns the buffer into a [`Trace`].
//! 5. [`Table::follow_up`] has the kernel run again for the checks that need that, such as the one for races.
//!
//! The rewriter knows no check. It tells each [`probe::Probe`] what the program does, and puts in the code that it gets
//! back. The [`checks`] are probes, and so are the recording of events and the [`profile`].
#![forbid(unsafe_code)]

mod buffer;
pub mod checks;
pub mod codes;
pub mod finding;
mod front;
mod options;
pub mod probe;
pub mod profile;
mod program;
mod recording;
mod regions;
mod rewriter;
mod sites;
mod stack;
mod stop;
mod table;
mod trace;

pub use buffer::{Argument, Filling, NdRange, Orders, Refill, Sharing, UnsetBytes, Watch};
pub use front::{Clang, Error, Ir, Parsed, Unit, leave_out_refused};
pub use options::{Inlining, Options};
pub use program::{Instrumented, instrument, instrument_with};
pub use recording::MAX_EVENT_BYTES;
pub use regions::Variable;
pub use sites::Gap;
pub use stop::Stop;
pub use table::Table;
pub use trace::{BufferUse, Bytes, Divergence, Elements, Event, Kind, Row, Trace, Value, Writer, diverge, fold};
