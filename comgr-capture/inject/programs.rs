//! Making programs, and letting go of them.
//!
//! Each hook asks of its arguments what the OpenCL call of the same name does.

use std::ffi::c_char;
use std::slice;

use crate::api::{Api, Handle, Status};
use crate::books::{Origin, books};
use crate::client::guard;
use crate::query::{c_bytes, list};

/// Notes a program that has just been made.
pub fn made(handle: Handle, origin: impl FnOnce() -> Origin) -> Handle {
    if !handle.is_null() {
        let origin = guard(|| Some(origin())).unwrap_or(Origin::Other);
        let stale = books().add_program(handle, origin);
        drop(stale);
    }
    handle
}

pub unsafe fn with_source(
    api: &Api,
    context: Handle,
    count: u32,
    strings: *const *const c_char,
    lengths: *const usize,
    status: *mut Status,
) -> Handle {
    // SAFETY: the program's call, as it came. After a success there are `count` strings, and no or `count` lengths. A
    // length of 0 means that a NUL ends the string.
    unsafe {
        made(api.clCreateProgramWithSource(context, count, strings, lengths, status), || {
            let part = |(index, &string): (usize, &*const c_char)| match list(lengths, count).get(index) {
                Some(&length @ 1..) if !string.is_null() => slice::from_raw_parts(string.cast(), length),
                _ => c_bytes(string),
            };
            Origin::Source(list(strings, count).iter().enumerate().map(part).collect::<Vec<_>>().concat().into())
        })
    }
}

pub unsafe fn with_binary(
    api: &Api,
    context: Handle,
    count: u32,
    devices: *const Handle,
    lengths: *const usize,
    binaries: *const *const u8,
    statuses: *mut Status,
    status: *mut Status,
) -> Handle {
    // SAFETY: the program's call, as it came.
    let handle = unsafe { api.clCreateProgramWithBinary(context, count, devices, lengths, binaries, statuses, status) };
    made(handle, || Origin::Other)
}

pub unsafe fn with_il(api: &Api, context: Handle, il: *const u8, length: usize, status: *mut Status) -> Handle {
    // SAFETY: the program's call, as it came. After a success, the runtime has just read these very bytes.
    unsafe {
        made(api.clCreateProgramWithIL(context, il, length, status), || {
            Origin::Spirv(slice::from_raw_parts(il, length).into())
        })
    }
}

pub unsafe fn retain(api: &Api, program: Handle) -> Status {
    books().retain_program(program);
    // SAFETY: the program's call, as it came.
    unsafe { api.clRetainProgram(program) }
}

pub unsafe fn release(api: &Api, program: Handle) -> Status {
    let gone = books().release_program(program);
    drop(gone);
    // SAFETY: the program's call, as it came.
    unsafe { api.clReleaseProgram(program) }
}
