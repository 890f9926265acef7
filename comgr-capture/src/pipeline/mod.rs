//! Layer 4: the one way to build a program, and the one way to execute a launch.
//!
//! [`compile`] takes a job through a worker, at the first level that works. [`store`] turns the result into files of a
//! capture. [`executable`] holds such a result for [`execute`], or for a debugger's [`inferior`].

pub mod compile;
mod digest;
mod early_text;
pub mod executable;
pub mod execute;
pub mod inferior;
pub mod passes;
pub mod probes;
mod request;
pub mod reuse;
mod same_code;
pub mod standard;
pub mod store;
