//! The status of a call, however its function gives that.

use opencl_sys as cl;

use crate::abi::dispatch::{Handle, Status};

/// How a function tells its status.
pub trait WithStatus: Copy {
    /// Whether that is through its last argument, when it gives null.
    const HAS_PLACE: bool = false;

    fn status(self, _in_place: impl FnOnce() -> Status) -> Status {
        cl::CL_SUCCESS
    }

    /// The object or the address that it gives.
    fn word(self) -> usize {
        0
    }
}

impl WithStatus for () {}

impl WithStatus for Status {
    fn status(self, _: impl FnOnce() -> Status) -> Status {
        self
    }
}

impl WithStatus for Handle {
    const HAS_PLACE: bool = true;

    fn status(self, in_place: impl FnOnce() -> Status) -> Status {
        if self.is_null() { in_place() } else { cl::CL_SUCCESS }
    }

    fn word(self) -> usize {
        self as usize
    }
}
