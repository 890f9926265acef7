//! The listings and figures of a captured build, and how they are printed. `kernel_listing` reads their text.

pub mod facts;
pub mod render;
mod sources;
mod view;

pub use view::View;
