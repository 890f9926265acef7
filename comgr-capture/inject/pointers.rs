//! Memory that kernels are given by its address: shared virtual memory, and Intel's unified shared memory.
//!
//! Each hook asks of its arguments what the OpenCL call of the same name does.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::sync::Mutex;

use crate::api::{Api, Handle, Status};
use crate::client::lock;
use crate::query::{self, list};

const CL_MEM_ALLOC_BASE_PTR_INTEL: u32 = 0x419B;
const CL_MEM_ALLOC_SIZE_INTEL: u32 = 0x419C;
const SVM_MEMCPY: usize = 129;

/// `clEnqueueSVMMemcpy`, and `clEnqueueMemcpyINTEL`.
pub type Memcpy = unsafe extern "C" fn(Handle, u32, *mut u8, usize, usize, u32, *const Handle, *mut Handle) -> Status;
type Query = unsafe extern "C" fn(Handle, usize, u32, usize, *mut c_void, *mut usize) -> Status;

/// The size and the flags of each allocation, for which OpenCL has no query.
static SVM: Mutex<BTreeMap<usize, (usize, usize)>> = Mutex::new(BTreeMap::new());

pub struct Allocation {
    pub start: usize,
    pub size: usize,
    pub flags: usize,
    pub copy: Memcpy,
}

/// The allocation that `address` lies in.
///
/// # Safety
/// `context` is one of `platform`.
pub unsafe fn allocation(api: &Api, platform: Handle, context: Handle, address: usize) -> Option<Allocation> {
    let below = lock(&SVM).range(..=address).next_back().map(|(&start, &(size, flags))| (start, size, flags));
    // SAFETY: the caller's promise. Each function has the signature that its name stands for.
    unsafe {
        if let Some((start, size, flags)) = below.filter(|(start, size, _)| address - start < *size) {
            let copy = std::mem::transmute::<usize, Option<Memcpy>>(api.address(SVM_MEMCPY))?;
            return Some(Allocation { start, size, flags, copy });
        }
        let function = |name: &CStr| api.clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr());
        let info = std::mem::transmute::<Handle, Option<Query>>(function(c"clGetMemAllocInfoINTEL"))?;
        let copy = std::mem::transmute::<Handle, Option<Memcpy>>(function(c"clEnqueueMemcpyINTEL"))?;
        let number = |name| {
            Some(query::bytes(|size, value, needed| info(context, address, name, size, value, needed))?.number())
        };
        let (start, size) = (number(CL_MEM_ALLOC_BASE_PTR_INTEL)?, number(CL_MEM_ALLOC_SIZE_INTEL)?);
        (address.checked_sub(start)? < size).then_some(Allocation { start, size, flags: 0, copy })
    }
}

pub unsafe fn allocate(api: &Api, context: Handle, flags: u64, size: usize, alignment: u32) -> Handle {
    // SAFETY: the program's call, as it came.
    let start = unsafe { api.clSVMAlloc(context, flags, size, alignment) };
    if !start.is_null() {
        lock(&SVM).insert(start as usize, (size, flags as usize));
    }
    start
}

pub unsafe fn free(api: &Api, context: Handle, start: Handle) -> Status {
    lock(&SVM).remove(&(start as usize));
    // SAFETY: the program's call, as it came.
    unsafe { api.clSVMFree(context, start) }
}

pub unsafe fn enqueue_free(
    api: &Api,
    queue: Handle,
    length: u32,
    starts: *const Handle,
    function: Handle,
    data: Handle,
    count: u32,
    waits: *const Handle,
    event: *mut Handle,
) -> Status {
    // SAFETY: the program's call, as it came. `starts` is null or has `length` pointers.
    unsafe {
        list(starts, length).iter().for_each(|&start| _ = lock(&SVM).remove(&(start as usize)));
        api.clEnqueueSVMFree(queue, length, starts, function, data, count, waits, event)
    }
}
