//! The one way to build a program.
//!
//! [`compile`] takes a job through a worker, at the first level that works. [`store`] turns the result into files of a
//! capture.

pub mod cache;
pub mod clang;
pub mod compile;
mod declarations;
mod digest;
mod early_text;
pub mod passes;
pub mod probes;
mod request;
pub mod reuse;
mod same_code;
pub mod standard;
pub mod store;
