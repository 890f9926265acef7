//! Extensions that reach a program's variables through its handle. A twin would have a second set of them.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::api::{Api, Handle, Status};
use crate::books::books;
use crate::client::guard;
use crate::query::c_bytes;

/// Each takes the program second, and at most ten arguments, all of them integers or pointers.
const FUNCTIONS: [&str; 8] = [
    "clGetDeviceGlobalVariablePointerINTEL",
    "clGetDeviceFunctionPointerINTEL",
    "clEnqueueReadGlobalVariableINTEL",
    "clEnqueueWriteGlobalVariableINTEL",
    "clEnqueueReadGlobalVariable",
    "clEnqueueWriteGlobalVariable",
    "clEnqueueReadHostPipeINTEL",
    "clEnqueueWriteHostPipeINTEL",
];
/// For how many platforms each can be stood in for.
const PLATFORMS: usize = 2;

type Function = unsafe extern "C" fn(usize, Handle, usize, usize, usize, usize, usize, usize, usize, usize) -> Status;

/// The runtime's function behind each stand-in.
static REAL: [AtomicUsize; FUNCTIONS.len() * PLATFORMS] = [const { AtomicUsize::new(0) }; FUNCTIONS.len() * PLATFORMS];

macro_rules! stand_ins {
    ($($slot:literal)*) => { [$(stand_in::<$slot>),*] };
}
static STAND_INS: [Function; REAL.len()] = stand_ins!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

unsafe extern "C" fn stand_in<const SLOT: usize>(
    first: usize,
    program: Handle,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
    g: usize,
    h: usize,
) -> Status {
    let twin = guard(|| {
        let slot = books().program(program)?.builds.twin.clone();
        slot.variables_are_reached()
    });
    // SAFETY: the slot was filled before this function was handed out. In the C calling convention the caller owns the
    // arguments, so those that the real function does not have are words of the caller's frame, which it never reads.
    unsafe {
        let real: Function = std::mem::transmute(REAL[SLOT].load(Ordering::Acquire));
        real(first, twin.unwrap_or(program), a, b, c, d, e, f, g, h)
    }
}

/// # Safety
/// `name` is null or a C string.
unsafe fn watched(name: *const c_char, real: *mut c_void) -> *mut c_void {
    // SAFETY: the caller's promise.
    let name = unsafe { c_bytes(name) };
    if real.is_null() || !FUNCTIONS.iter().any(|known| known.as_bytes() == name) {
        return real;
    }
    let holds_it = |slot: &AtomicUsize| {
        let taken = slot.compare_exchange(0, real as usize, Ordering::AcqRel, Ordering::Acquire);
        taken.is_ok() || taken == Err(real as usize)
    };
    REAL.iter().position(holds_it).map_or(real, |slot| STAND_INS[slot] as *mut c_void)
}

pub unsafe fn address(api: &Api, name: *const c_char) -> Handle {
    // SAFETY: the program's call, as it came.
    unsafe { watched(name, api.clGetExtensionFunctionAddress(name)) }
}

pub unsafe fn address_for_platform(api: &Api, platform: Handle, name: *const c_char) -> Handle {
    // SAFETY: the program's call, as it came.
    unsafe { watched(name, api.clGetExtensionFunctionAddressForPlatform(platform, name)) }
}
