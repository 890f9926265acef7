//! Shrinks a case for as long as it shows the same fault.

mod launch;
mod reduction;
mod source;

pub(super) use launch::shrink as shrink_launch;
pub(super) use reduction::Reduction;
pub use reduction::Size;
pub use source::Ending;
pub(super) use source::shrink as shrink_source;
