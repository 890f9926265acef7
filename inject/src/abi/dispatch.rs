//! The OpenCL functions behind us: the next layer's, or else the loader's.

use std::ffi::{CStr, c_char, c_void};
use std::fmt;
use std::sync::OnceLock;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{CL_INVALID_OPERATION, CL_SUCCESS};

/// Any OpenCL object.
pub type Handle = *mut c_void;
pub type Status = i32;

/// A call of ours that has failed.
#[derive(Clone, Copy, Debug)]
pub struct Error {
    pub call: &'static str,
    pub status: Status,
}

impl Error {
    pub fn check(call: &'static str, status: Status) -> Result<(), Self> {
        if status == CL_SUCCESS { Ok(()) } else { Err(Self { call, status }) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed with {}", self.call, self.status)
    }
}

impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.to_string()
    }
}

/// An ICD dispatch table, as addresses. An entry is 0 where there is no function.
pub struct Table(pub [usize; Table::LENGTH]);

impl Table {
    pub const LENGTH: usize = size_of::<cl_icd_dispatch>() / size_of::<usize>();
    pub const EMPTY: Self = Self([0; Self::LENGTH]);

    #[inline(always)]
    pub fn functions(&self) -> &cl_icd_dispatch {
        // SAFETY: the struct is as many optional function pointers, of which 0 is `None`.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

/// The place of a function in a [`Table`].
macro_rules! slot {
    ($name:ident) => {
        std::mem::offset_of!(opencl_sys::cl_icd::cl_icd_dispatch, $name) / size_of::<usize>()
    };
}

/// The table behind our layer, once a loader has started that.
pub static LAYER_TARGET: OnceLock<Table> = OnceLock::new();
/// The functions that our exports hide, once the process has a loader.
pub static LOADER: OnceLock<Table> = OnceLock::new();

#[inline(always)]
pub fn behind() -> &'static Table {
    LAYER_TARGET.get().or_else(|| LOADER.get()).unwrap_or(&Table::EMPTY)
}

/// What an OpenCL function gives.
pub trait Returned: Copy {
    /// When there is no function to make the call.
    const MISSING: Self;
}

impl Returned for Status {
    const MISSING: Self = CL_INVALID_OPERATION;
}

impl Returned for Handle {
    const MISSING: Self = std::ptr::null_mut();
}

impl Returned for () {
    const MISSING: Self = ();
}

/// Calls the function behind us. It asks of its arguments what OpenCL does, so it is used in `unsafe`.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        match $crate::abi::dispatch::behind().functions().$name {
            Some(function) => function($($argument),*),
            None => $crate::abi::dispatch::Returned::MISSING,
        }
    };
}

/// # Safety
/// `items` is null or points to `count` items that outlive the result.
pub unsafe fn list<'a, T>(items: *const T, count: u32) -> &'a [T] {
    // SAFETY: the caller's promise.
    if items.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(items, count as usize) } }
}

/// # Safety
/// `text` is null or a C string that outlives the result.
pub unsafe fn c_bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}
