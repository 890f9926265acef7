//! The arguments that each kernel has been given, which OpenCL has no query for. Hooked only while recording.
//!
//! Each hook asks of its arguments what the OpenCL call of the same name does.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::slice;
use std::sync::Mutex;

use crate::api::{Api, Handle, SUCCESS, Status};
use crate::client::lock;
use crate::query::list;
use crate::wire::Bytes;

#[derive(Clone)]
pub enum Given {
    Bytes(Bytes),
    /// A size with no value: local memory, or a null buffer.
    Size(usize),
    Svm,
}

pub type Arguments = BTreeMap<u32, Given>;

/// By handle. Making a kernel clears what an earlier one at the same address had.
static KERNELS: Mutex<BTreeMap<usize, Arguments>> = Mutex::new(BTreeMap::new());

pub fn arguments(kernel: Handle) -> Arguments {
    lock(&KERNELS).get(&(kernel as usize)).cloned().unwrap_or_default()
}

fn fresh(kernel: Handle, arguments: Arguments) -> Handle {
    lock(&KERNELS).insert(kernel as usize, arguments);
    kernel
}

fn note(status: Status, kernel: Handle, index: u32, given: impl FnOnce() -> Given) -> Status {
    if status == SUCCESS {
        lock(&KERNELS).entry(kernel as usize).or_default().insert(index, given());
    }
    status
}

pub unsafe fn create(api: &Api, program: Handle, name: *const c_char, status: *mut Status) -> Handle {
    // SAFETY: the program's call, as it came.
    fresh(unsafe { api.clCreateKernel(program, name, status) }, Arguments::new())
}

pub unsafe fn create_all(api: &Api, program: Handle, room: u32, kernels: *mut Handle, count: *mut u32) -> Status {
    let mut ours = 0;
    let count = if count.is_null() { &raw mut ours } else { count };
    // SAFETY: the program's call. After a success, `kernels` is null or holds `*count` kernels.
    unsafe {
        let status = api.clCreateKernelsInProgram(program, room, kernels, count);
        for &kernel in if status == SUCCESS { list(kernels, room.min(*count)) } else { &[] } {
            fresh(kernel, Arguments::new());
        }
        status
    }
}

pub unsafe fn clone(api: &Api, kernel: Handle, status: *mut Status) -> Handle {
    // SAFETY: the program's call, as it came.
    fresh(unsafe { api.clCloneKernel(kernel, status) }, arguments(kernel))
}

pub unsafe fn set_argument(api: &Api, kernel: Handle, index: u32, size: usize, value: *const c_void) -> Status {
    // SAFETY: the program's call. After a success, `value` is null or has `size` bytes.
    unsafe {
        note(api.clSetKernelArg(kernel, index, size, value), kernel, index, || match value.is_null() {
            true => Given::Size(size),
            false => Given::Bytes(slice::from_raw_parts(value.cast(), size).into()),
        })
    }
}

pub unsafe fn set_svm_argument(api: &Api, kernel: Handle, index: u32, pointer: *const c_void) -> Status {
    // SAFETY: the program's call, as it came.
    note(unsafe { api.clSetKernelArgSVMPointer(kernel, index, pointer) }, kernel, index, || Given::Svm)
}
