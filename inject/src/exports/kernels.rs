//! Kernels. Where the program has a twin's, its own kernel gets the same arguments and references, and answers queries.

use std::ffi::{c_char, c_void};
use std::slice;

use opencl_sys as cl;

use crate::abi::dispatch::{Handle, Status, list};
use crate::abi::objects::{Id, Owned, Ref};
use crate::abi::system::guard;
use crate::client;
use crate::features::twins::serving;
use crate::state::checks::HiddenParameter;
use crate::state::programs::{Argument, Kernel, programs};

#[inline(always)]
fn original(kernel: Handle) -> Option<Handle> {
    serving::original(kernel.into()).map(|Id(address)| address as Handle)
}

/// Notes a kernel that the runtime has just made of `program`. Gives the kernel that the program is to have.
unsafe fn made(program: Handle, own: Handle) -> Handle {
    if own.is_null() {
        return own;
    }
    // SAFETY: `own` is a kernel, so `program` is a program.
    let (twin, hidden) = guard(|| unsafe { serving::kernel(Ref::new(program), Ref::new(own)) }).flatten().unzip();
    let mut kernel = Kernel::new(program.into());
    (kernel.original, kernel.hidden) = (twin.as_ref().and(Some(own.into())), hidden.flatten());
    let handle = twin.map_or(own, Owned::into_handle);
    programs().add_kernel(handle.into(), kernel);
    handle
}

pub unsafe extern "C" fn create(program: Handle, name: *const c_char, status: *mut Status) -> Handle {
    // SAFETY: the program's call, as it came.
    unsafe { made(program, call!(clCreateKernel(program, name, status))) }
}

pub unsafe extern "C" fn create_all(program: Handle, room: u32, kernels: *mut Handle, count: *mut u32) -> Status {
    let mut ours = 0;
    let count = if count.is_null() { &raw mut ours } else { count };
    // SAFETY: the program's call. After a success, `kernels` is null or holds `*count` kernels.
    unsafe {
        let status = call!(clCreateKernelsInProgram(program, room, kernels, count));
        if status == cl::CL_SUCCESS && !kernels.is_null() {
            for kernel in slice::from_raw_parts_mut(kernels, room.min(*count) as usize) {
                *kernel = made(program, *kernel);
            }
        }
        status
    }
}

pub unsafe extern "C" fn clone(kernel: Handle, status: *mut Status) -> Handle {
    let known = programs().kernel(kernel.into()).cloned();
    // SAFETY: the program's call, of its kernel and of the one that is kept beside it.
    unsafe {
        let own = original(kernel).map(|own| call!(clCloneKernel(own, status)));
        if own.is_some_and(Handle::is_null) {
            return std::ptr::null_mut();
        }
        let copy = call!(clCloneKernel(kernel, status));
        match known {
            Some(mut known) if !copy.is_null() => {
                (known.original, known.hidden) = (own.map(Id::from), known.hidden.map(HiddenParameter::for_clone));
                programs().add_kernel(copy.into(), known);
            }
            _ => _ = own.map(|own| call!(clReleaseKernel(own))),
        }
        copy
    }
}

pub unsafe extern "C" fn retain(kernel: Handle) -> Status {
    programs().retain_kernel(kernel.into());
    // SAFETY: as in `clone`.
    unsafe {
        _ = original(kernel).map(|own| call!(clRetainKernel(own)));
        call!(clRetainKernel(kernel))
    }
}

pub unsafe extern "C" fn release(kernel: Handle) -> Status {
    let own = original(kernel);
    let gone = programs().release_kernel(kernel.into());
    drop(gone);
    // SAFETY: as in `clone`.
    unsafe {
        let status = call!(clReleaseKernel(kernel));
        own.map_or(status, |own| call!(clReleaseKernel(own)))
    }
}

/// Sets an argument of the program's own kernel, which judges it and answers for its local memory, and then the twin's.
#[inline(always)]
fn set(kernel: Handle, call: impl Fn(Handle) -> Status, note: impl FnOnce(&mut Kernel)) -> Status {
    let status = original(kernel).map(&call).filter(|&status| status != cl::CL_SUCCESS).unwrap_or_else(|| call(kernel));
    if status == cl::CL_SUCCESS && client::wants_launches() {
        programs().kernel(kernel.into()).map(note);
    }
    status
}

pub unsafe extern "C" fn set_argument(kernel: Handle, index: u32, size: usize, value: *const c_void) -> Status {
    // SAFETY: the program's call. After a success, `value` is null or has `size` bytes.
    unsafe {
        let note = |kernel: &mut Kernel| match value.is_null() {
            true => _ = kernel.arguments.insert(index, Argument::Size(size)),
            false => kernel.set_bytes(index, slice::from_raw_parts(value.cast(), size)),
        };
        set(kernel, |kernel| call!(clSetKernelArg(kernel, index, size, value)), note)
    }
}

pub unsafe extern "C" fn set_svm_argument(kernel: Handle, index: u32, pointer: *const c_void) -> Status {
    // SAFETY: the program's call.
    set_pointer(kernel, index, pointer, |kernel| unsafe { call!(clSetKernelArgSVMPointer(kernel, index, pointer)) })
}

pub fn set_pointer(kernel: Handle, index: u32, pointer: *const c_void, call: impl Fn(Handle) -> Status) -> Status {
    set(kernel, call, |kernel| _ = kernel.arguments.insert(index, Argument::Pointer(pointer as usize)))
}

pub unsafe extern "C" fn set_execution_info(kernel: Handle, name: u32, size: usize, value: *const c_void) -> Status {
    const INDIRECT: [u32; 6] = [
        cl::CL_KERNEL_EXEC_INFO_SVM_PTRS,
        cl::CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM,
        cl::CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL,
        cl::CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL,
        cl::CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL,
        cl::CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL,
    ];
    // SAFETY: the program's call. After a success, `value` is null or has `size` bytes.
    unsafe {
        let status = call!(clSetKernelExecInfo(kernel, name, size, value));
        if status == cl::CL_SUCCESS
            && INDIRECT.contains(&name)
            && let Some(kernel) = programs().kernel(kernel.into())
        {
            kernel.is_indirect |= list(value.cast::<u8>(), size as u32).iter().any(|&byte| byte != 0);
        }
        status
    }
}

/// Declares hooks that put a query to the program's own kernel.
macro_rules! answered_by_the_original {
    ($($hook:ident = $function:ident($($argument:ident: $type:ty),*);)*) => {$(
        pub unsafe extern "C" fn $hook(
            kernel: Handle, $($argument: $type,)* size: usize, value: *mut c_void, needed: *mut usize,
        ) -> Status {
            // SAFETY: the program's query, of its kernel or of the one that is kept beside it.
            unsafe { call!($function(original(kernel).unwrap_or(kernel), $($argument,)* size, value, needed)) }
        }
    )*};
}

answered_by_the_original! {
    info = clGetKernelInfo(name: u32);
    argument_info = clGetKernelArgInfo(index: u32, name: u32);
    work_group_info = clGetKernelWorkGroupInfo(device: Handle, name: u32);
    sub_group_info = clGetKernelSubGroupInfo(device: Handle, name: u32, input_size: usize, input: *const c_void);
}
