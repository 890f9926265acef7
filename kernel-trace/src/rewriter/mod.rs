//! Rewrites a program's text at the places that its syntax tree gives, and tells the probes what it meets there.
//!
//! A kernel is rewritten where it stands. Any other function gets a rewritten copy, which also takes the work-item's
//! state, and the original stays for the code that is not followed. An expression is wrapped in a GNU statement
//! expression that evaluates each operand once and in clang's order.
//!
//! It is one recursive descent. `state.rs` has its type, and most other files have its methods for one kind of syntax.
//! `reach`, `size`, `uniformity`, `convergence`, `obliviousness` and `unset` study the tree beforehand.

mod accesses;
mod alignment;
mod arithmetic;
mod builtins;
mod constants;
mod convergence;
mod expressions;
mod functions;
mod images;
mod obliviousness;
mod pointers;
mod reach;
mod size;
mod state;
mod statements;
mod uniformity;
mod unset;
mod variables;
mod votes;

pub(crate) use convergence::Convergence;
pub(crate) use functions::rewrite;
pub(crate) use obliviousness::is_oblivious;
pub(crate) use reach::{Reach, callees};
pub(crate) use size::style_for;
pub(crate) use unset::has_unset;
