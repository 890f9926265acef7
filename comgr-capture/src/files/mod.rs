//! Reading and writing files safely, whatever they hold.

pub mod document;
pub mod folder;
pub mod names;
pub mod staging;
pub mod text;
