//! The listings and figures of a captured build, and how they are printed. `kernel_listing` reads their text.

pub mod facts;
mod input;
pub mod passes;
pub mod pressure;
pub mod render;
pub mod scratch;
mod sources;
mod view;

pub use input::Input;
pub use view::{View, is_regenerated};
