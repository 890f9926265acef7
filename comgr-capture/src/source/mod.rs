//! Kernel source: its text, what it includes, and how it is put before a compiler.

mod file;
pub mod headers;
pub mod layout;
pub mod options;
pub mod wrapper;

pub(crate) use file::MAX_SOURCE;
pub(crate) use file::{SourceFile, too_large};
pub(crate) use kernel_listing::without_bom;
pub(crate) use layout::temp_folder;
