//! Shared virtual memory.

use std::ffi::c_void;

use crate::abi::dispatch::{Handle, Status, list};
use crate::abi::memory::Allocation;
use crate::features::note;
use crate::state::allocations::allocations;
use crate::state::commands::NewMemory;

pub unsafe extern "C" fn allocate(context: Handle, flags: u64, size: usize, alignment: u32) -> Handle {
    // SAFETY: the program's call, as it came. The entry is removed before the memory is freed.
    unsafe {
        let start = call!(clSVMAlloc(context, flags, size, alignment));
        if let Some(made) =
            Allocation::virtual_memory(start as usize, size, flags as usize).filter(|_| !start.is_null())
        {
            allocations().add(made.addresses(), made);
            // Kernels and the host may rightly use one with atomics at once.
            let memory = (flags & opencl_sys::CL_MEM_SVM_ATOMICS == 0).then(|| NewMemory::Whole {
                size,
                host: made.addresses(),
                is_set: true,
            });
            note(|tracker| memory.into_iter().for_each(|memory| tracker.add_memory(start.into(), memory, None)));
        }
        start
    }
}

fn forget(start: *mut c_void) {
    allocations().remove(start as usize);
    note(|tracker| _ = tracker.memories.hold(start.into(), -1));
}

pub unsafe extern "C" fn free(context: Handle, start: *mut c_void) {
    forget(start);
    // SAFETY: the program's call, as it came.
    unsafe { call!(clSVMFree(context, start)) }
}

pub unsafe extern "C" fn enqueue_free(
    queue: Handle,
    length: u32,
    starts: *mut *mut c_void,
    function: Option<unsafe extern "C" fn(Handle, u32, *mut *mut c_void, *mut c_void)>,
    data: *mut c_void,
    count: u32,
    waits: *const Handle,
    event: *mut Handle,
) -> Status {
    // SAFETY: the program's call, as it came. `starts` is null or has `length` pointers.
    unsafe {
        list(starts, length).iter().for_each(|&start| forget(start));
        call!(clEnqueueSVMFree(queue, length, starts, function, data, count, waits, event))
    }
}
