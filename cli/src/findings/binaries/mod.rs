//! What `check` has found in binaries.

mod changes;
mod json;
mod report;
mod results;
pub mod text;

pub use changes::{Change, Comparison, Growth};
pub use report::Shown;
pub use results::{Checked, Results, Skip};

pub use super::report::CompilerError;
