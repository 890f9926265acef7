//! Tells ocldbg of the program's builds, and serves the twins that it hands back.

pub mod building;
mod delegation;
pub mod serving;
