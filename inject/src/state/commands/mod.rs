//! The program's commands: what they touch, and what orders them.

mod history;
mod label;
mod memories;
mod order;
mod tracker;
mod transfers;

#[cfg(test)]
mod tests;

pub use history::{Certainty, Use};
pub use label::Label;
pub use memories::Version;
pub use order::{End, Kind, Place};
pub use tracker::{Access, Command, Conflict, Host, NewMemory, Tracker, tracker};
