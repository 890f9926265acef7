//! Functions of extensions, which come by their address and pass no layer.
//!
//! Some reach a program's variables through its handle, and a twin would have a second set of those. Others set a
//! kernel's arguments, or launch it.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{kernels, launches};
use crate::abi::dispatch::{Handle, Status, c_bytes};
use crate::abi::objects::Ref;
use crate::abi::system::guard;
use crate::client::{tell, wants_launches};
use crate::features::note;
use crate::features::twins::serving;
use crate::protocol::Request;
use crate::state::counters;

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
    let twin = guard(|| serving::variables_are_reached(program.into())).flatten().map(|twin| twin.0 as Handle);
    // SAFETY: the slot was filled before this function was handed out. In the C calling convention the caller owns the
    // arguments, so those that the real function does not have are words of the caller's frame, which it never reads.
    unsafe {
        let real: Function = std::mem::transmute(REAL[SLOT].load(Ordering::Acquire));
        real(first, twin.unwrap_or(program), a, b, c, d, e, f, g, h)
    }
}

/// The same for `clSetKernelArgMemPointerINTEL` and for `clCommandNDRangeKernelKHR`, with a slot for each platform.
static REAL_SETTERS: [AtomicUsize; 4] = [const { AtomicUsize::new(0) }; 4];
static REAL_COMMANDS: [AtomicUsize; 4] = [const { AtomicUsize::new(0) }; 4];

type Setter = unsafe extern "C" fn(Handle, u32, *const c_void) -> Status;
const SETTERS: [Setter; 4] = [set_pointer::<0>, set_pointer::<1>, set_pointer::<2>, set_pointer::<3>];

unsafe extern "C" fn set_pointer<const SLOT: usize>(kernel: Handle, index: u32, pointer: *const c_void) -> Status {
    // SAFETY: the slot was filled with such a function before this one was handed out. The call is the program's.
    unsafe {
        let real: Setter = std::mem::transmute(REAL_SETTERS[SLOT].load(Ordering::Acquire));
        kernels::set_pointer(kernel, index, pointer, |kernel| real(kernel, index, pointer))
    }
}

type W = usize;
type Command = unsafe extern "C" fn(W, W, W, Handle, W, W, W, W, W, W, W, W) -> Status;
const COMMANDS: [Command; 4] = [command::<0>, command::<1>, command::<2>, command::<3>];

unsafe extern "C" fn command<const SLOT: usize>(
    a: W,
    b: W,
    c: W,
    kernel: Handle,
    e: W,
    f: W,
    g: W,
    h: W,
    i: W,
    j: W,
    k: W,
    l: W,
) -> Status {
    // SAFETY: as in `set_pointer`.
    unsafe {
        let told = guard(|| tell(Request::Buffered(launches::counts(Ref::new(kernel))?.kernel.clone())));
        if told.flatten().is_none() {
            counters::count_unknown();
        }
        let real: Command = std::mem::transmute(REAL_COMMANDS[SLOT].load(Ordering::Acquire));
        real(a, b, c, kernel, e, f, g, h, i, j, k, l)
    }
}

/// # Safety
/// `name` is null or a C string.
unsafe fn watched(name: *const c_char, real: *mut c_void) -> *mut c_void {
    // SAFETY: the caller's promise.
    let name = unsafe { c_bytes(name) };
    let holds_it = |slot: &AtomicUsize| {
        let taken = slot.compare_exchange(0, real as usize, Ordering::AcqRel, Ordering::Acquire);
        taken.is_ok() || taken == Err(real as usize)
    };
    let slot = |slots: &[AtomicUsize]| slots.iter().position(holds_it);
    // Commands that come by their address pass no hook.
    if !real.is_null() && name.starts_with(b"clEnqueue") {
        note(|tracker| tracker.order.is_partial = true);
    }
    if !real.is_null() && name == b"clEnqueueCommandBufferKHR" {
        note(|tracker| tracker.has_unseen_writes = true);
    }
    let ours = match name {
        _ if real.is_null() => None,
        b"clSetKernelArgMemPointerINTEL" if wants_launches() => {
            slot(&REAL_SETTERS).map(|slot| SETTERS[slot] as *mut c_void)
        }
        b"clCommandNDRangeKernelKHR" if wants_launches() => {
            slot(&REAL_COMMANDS).map(|slot| COMMANDS[slot] as *mut c_void)
        }
        _ if FUNCTIONS.iter().any(|known| known.as_bytes() == name) => {
            slot(&REAL).map(|slot| STAND_INS[slot] as *mut c_void)
        }
        _ => None,
    };
    ours.unwrap_or(real)
}

pub unsafe extern "C" fn address(name: *const c_char) -> Handle {
    // SAFETY: the program's call, as it came.
    unsafe { watched(name, call!(clGetExtensionFunctionAddress(name))) }
}

pub unsafe extern "C" fn address_for_platform(platform: Handle, name: *const c_char) -> Handle {
    // SAFETY: the program's call, as it came.
    unsafe { watched(name, call!(clGetExtensionFunctionAddressForPlatform(platform, name))) }
}
