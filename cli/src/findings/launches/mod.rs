//! What `trace`, `replay` and `run --find` have found in launches.

mod report;
pub mod text;

pub use report::Shown;
