//! Making programs, and letting go of them.

use std::ffi::{c_char, c_void};
use std::slice;

use crate::abi::dispatch::{Handle, Status, c_bytes, list};
use crate::abi::system::guard;
use crate::state::process;
use crate::state::programs::{Origin, programs};

/// The first call of every OpenCL program.
pub unsafe extern "C" fn list_platforms(room: u32, platforms: *mut Handle, count: *mut u32) -> Status {
    process::opencl_starts();
    // SAFETY: the program's call, as it came.
    unsafe { call!(clGetPlatformIDs(room, platforms, count)) }
}

/// Notes a program that has just been made.
pub fn made(handle: Handle, origin: impl FnOnce() -> Origin) -> Handle {
    if !handle.is_null() {
        let origin = guard(origin).unwrap_or(Origin::Other);
        let stale = programs().add_program(handle.into(), origin);
        drop(stale);
    }
    handle
}

pub unsafe extern "C" fn with_source(
    context: Handle,
    count: u32,
    strings: *mut *const c_char,
    lengths: *const usize,
    status: *mut Status,
) -> Handle {
    // SAFETY: the program's call, as it came. After a success there are `count` strings, and no or `count` lengths. A
    // length of 0 means that a NUL ends the string.
    unsafe {
        made(call!(clCreateProgramWithSource(context, count, strings, lengths, status)), || {
            let part = |(index, &string): (usize, &*const c_char)| match list(lengths, count).get(index) {
                Some(&length @ 1..) if !string.is_null() => slice::from_raw_parts(string.cast(), length),
                _ => c_bytes(string),
            };
            Origin::Source(list(strings, count).iter().enumerate().map(part).collect::<Vec<_>>().concat().into())
        })
    }
}

pub unsafe extern "C" fn with_binary(
    context: Handle,
    count: u32,
    devices: *const Handle,
    lengths: *const usize,
    binaries: *mut *const u8,
    statuses: *mut Status,
    status: *mut Status,
) -> Handle {
    // SAFETY: the program's call, as it came.
    let handle =
        unsafe { call!(clCreateProgramWithBinary(context, count, devices, lengths, binaries, statuses, status)) };
    made(handle, || Origin::Other)
}

pub unsafe extern "C" fn with_il(context: Handle, il: *const c_void, length: usize, status: *mut Status) -> Handle {
    // SAFETY: the program's call, as it came. After a success, the runtime has just read these very bytes.
    unsafe {
        made(call!(clCreateProgramWithIL(context, il, length, status)), || {
            Origin::Spirv(slice::from_raw_parts(il.cast(), length).into())
        })
    }
}

pub unsafe extern "C" fn retain(program: Handle) -> Status {
    programs().retain_program(program.into());
    // SAFETY: the program's call, as it came.
    unsafe { call!(clRetainProgram(program)) }
}

pub unsafe extern "C" fn release(program: Handle) -> Status {
    let gone = programs().release_program(program.into());
    drop(gone);
    // SAFETY: the program's call, as it came.
    unsafe { call!(clReleaseProgram(program)) }
}
