//! OpenCL and the C library, behind safe functions.

#[macro_use]
pub mod dispatch;

pub mod chain;
pub mod debugger;
pub mod mapped;
pub mod memory;
pub mod objects;
pub mod programs;
pub mod system;
