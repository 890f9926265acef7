//! Kernels. Where a twin is served, the program is given the twin's kernel, so that extensions and launches reach it
//! with no hook. The program's own is made first and kept beside it, and answers every query.
//!
//! Each hook asks of its arguments what the OpenCL call of the same name does.

use std::ffi::{CString, c_char, c_void};
use std::slice;

use crate::api::{Api, Handle, SUCCESS, Status};
use crate::books::{Given, Kernel, books};
use crate::builds::settle;
use crate::checks::Hidden;
use crate::client::guard;
use crate::entry::RECORDING;
use crate::query::ask_for;
use crate::twin::any_served;

pub const CL_KERNEL_FUNCTION_NAME: u32 = 0x1190;
pub const CL_KERNEL_NUM_ARGS: u32 = 0x1191;

/// The program's own kernel, if `kernel` is a twin's.
#[inline(always)]
fn original(kernel: Handle) -> Option<Handle> {
    any_served().then(|| books().kernel(kernel)?.original.map(|original| original as Handle))?
}

/// Notes a kernel that the runtime has just made of `program`. Gives the kernel that the program is to have.
unsafe fn made(api: &'static Api, program: Handle, own: Handle) -> Handle {
    if own.is_null() {
        return own;
    }
    // SAFETY: `own` is a kernel, so its program has been built.
    let twin = guard(|| unsafe {
        let slot = settle(api, program)?;
        let name = CString::new(ask_for!(api.clGetKernelInfo(own, CL_KERNEL_FUNCTION_NAME))?.text()).ok()?;
        let parameters = ask_for!(api.clGetKernelInfo(own, CL_KERNEL_NUM_ARGS))?.number() as u32;
        let (twin, checks) = slot.kernel(&name)?;
        Some((twin, checks.map(|checks| Hidden::new(checks, twin, parameters))))
    });
    let (twin, hidden) = twin.unzip();
    books().add_kernel(twin.unwrap_or(own), Kernel::new(program, twin.and(Some(own)), hidden.flatten()));
    twin.unwrap_or(own)
}

pub unsafe fn create(api: &'static Api, program: Handle, name: *const c_char, status: *mut Status) -> Handle {
    // SAFETY: the program's call, as it came.
    unsafe { made(api, program, api.clCreateKernel(program, name, status)) }
}

pub unsafe fn create_all(
    api: &'static Api,
    program: Handle,
    room: u32,
    kernels: *mut Handle,
    count: *mut u32,
) -> Status {
    let mut ours = 0;
    let count = if count.is_null() { &raw mut ours } else { count };
    // SAFETY: the program's call. After a success, `kernels` is null or holds `*count` kernels.
    unsafe {
        let status = api.clCreateKernelsInProgram(program, room, kernels, count);
        if status == SUCCESS && !kernels.is_null() {
            for kernel in slice::from_raw_parts_mut(kernels, room.min(*count) as usize) {
                *kernel = made(api, program, *kernel);
            }
        }
        status
    }
}

pub unsafe fn clone(api: &Api, kernel: Handle, status: *mut Status) -> Handle {
    let known = books().kernel(kernel).cloned();
    // SAFETY: the program's call, of its kernel and of the one that is kept beside it.
    unsafe {
        let original =
            known.as_ref().and_then(|known| known.original).map(|own| api.clCloneKernel(own as Handle, status));
        if original.is_some_and(Handle::is_null) {
            return std::ptr::null_mut();
        }
        let copy = api.clCloneKernel(kernel, status);
        match known {
            Some(mut known) if !copy.is_null() => {
                known.original = original.map(|own| own as usize);
                known.hidden = known.hidden.map(Hidden::for_clone);
                books().add_kernel(copy, known);
            }
            _ => _ = original.map(|own| api.clReleaseKernel(own)),
        }
        copy
    }
}

pub unsafe fn retain(api: &Api, kernel: Handle) -> Status {
    let original = books().retain_kernel(kernel);
    // SAFETY: as in `clone`.
    unsafe {
        _ = original.map(|own| api.clRetainKernel(own as Handle));
        api.clRetainKernel(kernel)
    }
}

pub unsafe fn release(api: &Api, kernel: Handle) -> Status {
    let (original, program) = books().release_kernel(kernel);
    drop(program);
    // SAFETY: as in `clone`.
    unsafe {
        let status = api.clReleaseKernel(kernel);
        original.map_or(status, |own| api.clReleaseKernel(own as Handle))
    }
}

/// Sets an argument of the program's own kernel, which judges it and answers for its local memory, and then the twin's.
#[inline(always)]
fn set(kernel: Handle, index: u32, call: impl Fn(Handle) -> Status, note: impl FnOnce(&mut Given)) -> Status {
    let status = original(kernel).map(&call).filter(|&status| status != SUCCESS).unwrap_or_else(|| call(kernel));
    if status == SUCCESS
        && *RECORDING
        && let Some(kernel) = books().kernel(kernel)
    {
        note(kernel.arguments.entry(index).or_insert(Given::Size(0)));
    }
    status
}

#[inline(always)]
pub unsafe fn set_argument(api: &Api, kernel: Handle, index: u32, size: usize, value: *const c_void) -> Status {
    // SAFETY: the program's call. After a success, `value` is null or has `size` bytes.
    unsafe {
        set(
            kernel,
            index,
            |kernel| api.clSetKernelArg(kernel, index, size, value),
            |given| match (given, (!value.is_null()).then(|| slice::from_raw_parts(value.cast(), size))) {
                // A program may set its arguments before each of a million launches.
                (Given::Bytes(old), Some(new)) if old.len() == size => old.copy_from_slice(new),
                (given, new) => *given = new.map_or(Given::Size(size), |new| Given::Bytes(new.into())),
            },
        )
    }
}

pub unsafe fn set_svm_argument(api: &Api, kernel: Handle, index: u32, pointer: *const c_void) -> Status {
    // SAFETY: the program's call.
    set_pointer(kernel, index, pointer, |kernel| unsafe { api.clSetKernelArgSVMPointer(kernel, index, pointer) })
}

pub fn set_pointer(kernel: Handle, index: u32, pointer: *const c_void, call: impl Fn(Handle) -> Status) -> Status {
    set(kernel, index, call, |given| *given = Given::Pointer(pointer as usize))
}

pub unsafe fn set_execution_info(api: &Api, kernel: Handle, name: u32, size: usize, value: *const c_void) -> Status {
    /// `CL_KERNEL_EXEC_INFO_SVM_PTRS`, `…SVM_FINE_GRAIN_SYSTEM`, and their kin for Intel's unified shared memory.
    const INDIRECT: [u32; 6] = [0x11B6, 0x11B7, 0x4200, 0x4201, 0x4202, 0x4203];
    // SAFETY: the program's call. After a success, `value` is null or has `size` bytes.
    unsafe {
        let status = api.clSetKernelExecInfo(kernel, name, size, value);
        if status == SUCCESS
            && INDIRECT.contains(&name)
            && let Some(kernel) = books().kernel(kernel)
        {
            kernel.is_indirect |= crate::query::list(value.cast::<u8>(), size as u32).iter().any(|&byte| byte != 0);
        }
        status
    }
}

/// Declares hooks that put a query to the program's own kernel.
macro_rules! answered_by_the_original {
    ($($hook:ident = $function:ident($($argument:ident: $type:ty),*);)*) => {$(
        pub unsafe fn $hook(api: &Api, kernel: Handle, $($argument: $type,)* size: usize, value: *mut c_void, needed: *mut usize) -> Status {
            // SAFETY: the program's query, of its kernel or of the one that is kept beside it.
            unsafe { api.$function(original(kernel).unwrap_or(kernel), $($argument,)* size, value, needed) }
        }
    )*};
}

answered_by_the_original! {
    info = clGetKernelInfo(name: u32);
    argument_info = clGetKernelArgInfo(index: u32, name: u32);
    work_group_info = clGetKernelWorkGroupInfo(device: Handle, name: u32);
    sub_group_info = clGetKernelSubGroupInfo(device: Handle, name: u32, input_size: usize, input: *const c_void);
}
