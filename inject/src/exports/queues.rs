//! Gives each queue a clock, and answers the program as if it had none.

use std::ffi::c_void;
use std::ptr::null_mut;

use opencl_sys as cl;

use crate::abi::dispatch::{Handle, Status, list};
use crate::state::queues;

/// Makes the queue `with_clock`. If it is to have none or the runtime refuses that, it is made `as_given`.
fn create_either(given: &[u64], with_clock: Option<Handle>, as_given: impl FnOnce() -> Handle) -> Handle {
    let changed = with_clock.filter(|queue| !queue.is_null());
    let queue = changed.unwrap_or_else(as_given);
    queues::made(queue.into(), changed.map(|_| given.into()));
    queue
}

pub unsafe extern "C" fn create(context: Handle, device: Handle, flags: u64, status: *mut Status) -> Handle {
    // SAFETY: the program's call, but for one flag.
    let make = |flags| unsafe { call!(clCreateCommandQueue(context, device, flags, status)) };
    create_either(&[], queues::with_clock(flags).map(make), || make(flags))
}

pub unsafe extern "C" fn create_with_properties(
    context: Handle,
    device: Handle,
    properties: *const u64,
    status: *mut Status,
) -> Handle {
    // SAFETY: the program's call, but for one flag. Its list is null, or has pairs and then a 0.
    unsafe {
        let pairs = (0..).take_while(|pair| !properties.is_null() && *properties.add(2 * pair) != 0).count();
        let given = list(properties, 2 * pairs as u32 + 1);
        let make = |list| call!(clCreateCommandQueueWithProperties(context, device, list, status));
        create_either(given, queues::list_with_clock(given).map(|list| make(list.as_ptr())), || make(properties))
    }
}

pub unsafe extern "C" fn info(queue: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status {
    // SAFETY: the program's query. Its value is null or has `size` bytes, and its place for a size is null or valid.
    unsafe {
        let ask = |size, value, needed| -> Status { call!(clGetCommandQueueInfo(queue, name, size, value, needed)) };
        match (name, queues::given(queue.into())) {
            (cl::CL_QUEUE_PROPERTIES, Some(_)) => {
                let (status, flags) = (ask(size, value, needed), value.cast::<u64>());
                if status == cl::CL_SUCCESS && !flags.is_null() {
                    flags.write_unaligned(flags.read_unaligned() & !cl::CL_QUEUE_PROFILING_ENABLE);
                }
                status
            }
            (cl::CL_QUEUE_PROPERTIES_ARRAY, Some(given)) if ask(0, null_mut(), &mut 0) == cl::CL_SUCCESS => {
                let bytes = size_of_val(&given[..]);
                if !value.is_null() && size < bytes {
                    return cl::CL_INVALID_VALUE;
                } else if !value.is_null() {
                    std::ptr::copy(given.as_ptr().cast::<u8>(), value.cast(), bytes);
                }
                needed.as_mut().into_iter().for_each(|needed| *needed = bytes);
                cl::CL_SUCCESS
            }
            _ => ask(size, value, needed),
        }
    }
}
