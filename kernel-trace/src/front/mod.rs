//! From a unit's text to its syntax tree, by way of clang.

pub mod ast;
pub mod chains;
mod clang;
mod compile;
mod ir;
mod macros;
pub mod text;
pub mod types;
mod unit;

pub use clang::Clang;
pub use ir::Ir;
pub(crate) use unit::PART;
pub use unit::{Error, Parsed, Unit, leave_out_refused};
