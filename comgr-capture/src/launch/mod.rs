//! One kernel launch, described in a file: made from a request or recorded, then run or debugged.

pub mod data_files;
pub mod failure;
pub mod file;
pub mod image;
pub mod list;
pub mod npy;
pub mod request;
mod save;
mod sources;
mod table;
pub mod variation;

pub(crate) use sources::copy_program;
