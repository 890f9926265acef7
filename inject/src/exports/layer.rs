//! The functions with which a loader starts us as a layer.

use std::ffi::c_void;
use std::sync::OnceLock;

use opencl_sys::cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100, CL_LAYER_NAME};
use opencl_sys::{CL_INVALID_VALUE, CL_SUCCESS};

use super::opencl;
use crate::abi::dispatch::{LAYER_TARGET, Status, Table, list};
use crate::state::process;

#[cfg_attr(shared_library, unsafe(no_mangle))]
pub unsafe extern "C" fn clGetLayerInfo(name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status {
    let answer: &[u8] = match name {
        CL_LAYER_API_VERSION => &CL_LAYER_API_VERSION_100.to_ne_bytes(),
        CL_LAYER_NAME => b"ocldbg\0",
        _ => return CL_INVALID_VALUE,
    };
    if !value.is_null() && size < answer.len() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: `value` is null or has room for `size` bytes, and `needed` is null or valid.
    unsafe {
        if !value.is_null() {
            std::ptr::copy_nonoverlapping(answer.as_ptr(), value.cast(), answer.len());
        }
        if let Some(needed) = needed.as_mut() {
            *needed = answer.len();
        }
    }
    CL_SUCCESS
}

#[cfg_attr(shared_library, unsafe(no_mangle))]
pub unsafe extern "C" fn clInitLayer(
    count: u32,
    target: *const usize,
    our_count: *mut u32,
    ours: *mut *const usize,
) -> Status {
    // SAFETY: the loader's arguments, as they came.
    unsafe { start(count, target, our_count, ours) }
}

/// The current Khronos loader takes no layer without it. No property is defined that we would have to heed.
#[cfg_attr(shared_library, unsafe(no_mangle))]
pub unsafe extern "C" fn clInitLayerWithProperties(
    count: u32,
    target: *const usize,
    our_count: *mut u32,
    ours: *mut *const usize,
    _properties: *const u64,
) -> Status {
    // SAFETY: the loader's arguments, as they came.
    unsafe { start(count, target, our_count, ours) }
}

/// We hold nothing that the end of the process does not free.
#[cfg_attr(shared_library, unsafe(no_mangle))]
pub extern "C" fn clDeinitLayer() -> Status {
    CL_SUCCESS
}

/// The loader's table may be shorter or longer than the one that we know.
unsafe fn start(count: u32, target: *const usize, our_count: *mut u32, ours: *mut *const usize) -> Status {
    static OURS: OnceLock<Vec<usize>> = OnceLock::new();
    process::opencl_starts();
    // The loader's file is a part of what a build depends on.
    opencl::loader();
    // SAFETY: the loader's table has `count` entries.
    let target = unsafe { list(target, count) };
    LAYER_TARGET.get_or_init(|| Table(std::array::from_fn(|slot| target.get(slot).copied().unwrap_or(0))));
    // Every entry that we do not hook is the target's own, and costs nothing.
    let table =
        OURS.get_or_init(|| target.iter().zip(0..).map(|(&own, slot)| opencl::entry(slot).unwrap_or(own)).collect());
    // SAFETY: the loader gives room for both answers.
    unsafe { (*our_count, *ours) = (table.len() as u32, table.as_ptr()) };
    CL_SUCCESS
}
