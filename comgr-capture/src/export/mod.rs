//! Makes a bug report that needs no ocldbg, of a launch that goes wrong or of a build that crashes its compiler.
//!
//! This module serves the `ocldbg` command, and its API may change in any release.

mod case;
mod fault;
mod host;
mod readme;
mod reduce;
mod report;
mod tester;

pub use reduce::{Ending, Size};
pub use report::{Reduced, Report};
pub use tester::Reference;
