//! The buffer that an instrumented kernel takes: its layout, what the host puts in, and the reports that come out.

mod layout;
mod orders;
mod reports;
mod words;

pub(crate) use layout::Layout;
pub use orders::{Argument, Filling, NdRange, Orders, Refill, Sharing, UnsetBytes, Watch};
pub use reports::{Details, Report};
pub use words::Words;
