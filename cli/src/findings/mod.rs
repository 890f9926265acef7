//! Shows findings, those of binaries and those of launches, in one module for each format.
//!
//! Names and messages come from binaries and from users' programs, so every format escapes them.

pub mod binaries;
mod checkout;
pub mod codes;
mod format;
mod github;
mod json;
mod junit;
pub mod launches;
pub mod names;
mod report;
mod sarif;
mod text;

pub use format::{Format, print};
