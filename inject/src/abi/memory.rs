//! Buffers, images, and the memory that kernels are given by its address.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use opencl_sys as cl;

use super::dispatch::{Error, Handle, Status, behind};
use super::objects::{Answer, Context, Memory, Owned, Queue, Ref, query};
use crate::protocol::Image;

impl Ref<'_, Context> {
    pub fn buffer(self, size: usize) -> Result<Owned<Memory>, Error> {
        // SAFETY: the context lives.
        unsafe {
            Owned::create("clCreateBuffer", |status| call!(clCreateBuffer(self.handle(), 0, size, null_mut(), status)))
        }
    }

    pub fn buffer_with(self, contents: &[u8]) -> Result<Owned<Memory>, Error> {
        let (size, start) = (contents.len(), contents.as_ptr().cast_mut().cast());
        // SAFETY: the context lives, and the contents are only copied.
        unsafe {
            Owned::create("clCreateBuffer", |status| {
                call!(clCreateBuffer(self.handle(), cl::CL_MEM_COPY_HOST_PTR, size, start, status))
            })
        }
    }
}

impl Ref<'_, Memory> {
    /// What it is a sub-buffer or a view of.
    pub fn parent(self) -> Option<Self> {
        self.related(cl::CL_MEM_ASSOCIATED_MEMOBJECT)?.pop()
    }

    pub fn context(&self) -> Option<Ref<'_, Context>> {
        self.related(cl::CL_MEM_CONTEXT)?.pop()
    }

    /// Its format and its sizes, if it is an image.
    pub fn image(self) -> Option<Image> {
        let info = |name| {
            // SAFETY: the object lives, and `query` gives the room that it says.
            query(|size, value, needed| unsafe { call!(clGetImageInfo(self.handle(), name, size, value, needed)) })
        };
        let number = |name| info(name).map_or(1, |answer| answer.number().max(1));
        let [width, height, depth, length] =
            [cl::CL_IMAGE_WIDTH, cl::CL_IMAGE_HEIGHT, cl::CL_IMAGE_DEPTH, cl::CL_IMAGE_ARRAY_SIZE].map(number);
        let (kind, format) = (self.number(cl::CL_MEM_TYPE)?, info(cl::CL_IMAGE_FORMAT)?.0);
        let is_rows = kind == cl::CL_MEM_OBJECT_IMAGE1D_ARRAY as usize;
        let extent = if is_rows { [width, length, 1] } else { [width, height, depth * length] };
        let (order, channel) = format.split_at_checked(4)?;
        let [channel_order, channel_type] = [order, channel].map(|half| Answer(half.into()).number());
        let [pixel, row_pitch] = [cl::CL_IMAGE_ELEMENT_SIZE, cl::CL_IMAGE_ROW_PITCH].map(number);
        Some(Image { kind, channel_order, channel_type, extent, pixel, row_pitch })
    }
}

/// `clEnqueueSVMMemcpy`, and `clEnqueueMemcpyINTEL`.
type Memcpy =
    unsafe extern "C" fn(Handle, u32, *mut c_void, *const c_void, usize, u32, *const Handle, *mut Handle) -> Status;

/// Shared virtual memory, or Intel's unified shared memory.
#[derive(Clone, Copy)]
pub struct Allocation {
    pub(super) start: usize,
    pub(super) size: usize,
    pub flags: usize,
    pub(super) copy: Memcpy,
}

impl Allocation {
    /// # Safety
    /// `clSVMAlloc` has given `start` for this size, and the result is not used once that is freed.
    pub unsafe fn virtual_memory(start: usize, size: usize, flags: usize) -> Option<Self> {
        Some(Self { start, size, flags, copy: behind().functions().clEnqueueSVMMemcpy? })
    }

    /// The allocation of unified memory that `address` lies in.
    pub fn unified(queue: Ref<'_, Queue>, address: usize) -> Option<Self> {
        type Query = unsafe extern "C" fn(Handle, usize, u32, usize, *mut c_void, *mut usize) -> Status;
        let (platform, context) = (queue.device()?.platform()?.handle(), queue.context()?.handle());
        // SAFETY: the objects live, and each function has the signature that its name stands for.
        unsafe {
            let function = |name: &CStr| call!(clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr()));
            let info = std::mem::transmute::<Handle, Option<Query>>(function(c"clGetMemAllocInfoINTEL"))?;
            let copy = std::mem::transmute::<Handle, Option<Memcpy>>(function(c"clEnqueueMemcpyINTEL"))?;
            let number = |name| {
                query(|size, value, needed| info(context, address, name, size, value, needed)).map(Answer::number)
            };
            let (start, size) = (number(cl::CL_MEM_ALLOC_BASE_PTR_INTEL)?, number(cl::CL_MEM_ALLOC_SIZE_INTEL)?);
            Some(Self { start, size, flags: 0, copy }).filter(|found| found.addresses().contains(&address))
        }
    }

    pub fn addresses(&self) -> std::ops::Range<usize> {
        self.start..self.start + self.size
    }
}
