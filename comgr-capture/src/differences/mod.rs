//! Runs a launch in two ways, and tells a difference that matters from one that a right program may have.

mod mismatch;
mod runner;
mod verdict;

pub(crate) use mismatch::Mismatch;
pub use runner::Against;
pub(crate) use runner::Runner;
pub(crate) use verdict::{Pair, Verdict};
