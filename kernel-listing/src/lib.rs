//! The stages of a build as listings: text cut into definitions, with each line traced back to the source.
//!
//! This crate is internal to ocldbg: its API may change in any release.
//!
//! A [`Listing`] is made of one [`Part`] for each file of a stage. That only indexes the text. A definition is parsed
//! when it is first asked for. What a listing needs to know beyond its own text comes from a [`Program`].
#![forbid(unsafe_code)]

mod asm;
pub mod c;
pub mod compare;
pub mod flow;
mod ir;
mod listing;
mod machine;
pub mod passes;
mod program;
pub mod registers;
pub mod scratch;
#[cfg(test)]
mod testing;
mod text;

use listing::{Body, Definition, Syntax};
pub use listing::{Dialect, Item, Kind, Language, Line, Listing, Part};
pub use machine::{Disassemble, Instruction, UNDECODED};
pub use program::{Code, Inlining, Place, Program, Trace};
pub use text::{Text, without_bom};
