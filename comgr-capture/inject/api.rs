//! The OpenCL functions that we call, by their place in the ICD dispatch table.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

/// Any OpenCL object.
pub type Handle = *mut c_void;
pub type Status = i32;
pub type Notify = Option<unsafe extern "C" fn(Handle, *mut c_void)>;
pub type EventNotify = Option<unsafe extern "C" fn(Handle, Status, *mut c_void)>;

pub const SUCCESS: Status = 0;
pub const INVALID_VALUE: Status = -30;
pub const INVALID_OPERATION: Status = -59;

/// The functions behind us: the next layer's, or the loader's. An entry is 0 where there is none.
pub struct Api(pub Vec<usize>);

/// What a call gives when there is no function to make it.
pub trait Missing {
    const MISSING: Self;
}

impl Missing for Status {
    const MISSING: Self = INVALID_OPERATION;
}

impl Missing for Handle {
    const MISSING: Self = ptr::null_mut();
}

/// An argument or a result, as a register holds it.
pub trait Word {
    fn word(self) -> usize;
}

macro_rules! words {
    ($(<$($generic:ident)?> $type:ty, |$value:ident| $word:expr;)*) => {$(
        impl<$($generic)?> Word for $type {
            fn word(self) -> usize {
                let $value = self;
                $word
            }
        }
    )*};
}

words! {
    <> usize, |value| value;
    <> u32, |value| value as usize;
    <> u64, |value| value as usize;
    <> Status, |value| value as usize;
    <T> *const T, |pointer| pointer as usize;
    <T> *mut T, |pointer| pointer as usize;
    <> Notify, |function| function.map_or(0, |function| function as usize);
    <> EventNotify, |function| function.map_or(0, |function| function as usize);
}

/// Calls `$then` with lists of signatures from `CL/cl.h`: the calls that we intercept, each with its hook, and those
/// that we only make. `clSVMFree` gives nothing, and its callers look at nothing.
macro_rules! with_functions {
    ($then:ident) => { $then! {
        always {
            0 clGetPlatformIDs(room: u32, platforms: *mut Handle, count: *mut u32) -> Status = list_platforms;
            26 clCreateProgramWithSource(context: Handle, count: u32, strings: *const *const c_char, lengths: *const usize, status: *mut Status) -> Handle = programs::with_source;
            27 clCreateProgramWithBinary(context: Handle, count: u32, devices: *const Handle, lengths: *const usize, binaries: *const *const u8, statuses: *mut Status, status: *mut Status) -> Handle = programs::with_binary;
            138 clCreateProgramWithIL(context: Handle, il: *const u8, length: usize, status: *mut Status) -> Handle = programs::with_il;
            28 clRetainProgram(program: Handle) -> Status = programs::retain;
            29 clReleaseProgram(program: Handle) -> Status = programs::release;
            30 clBuildProgram(program: Handle, count: u32, devices: *const Handle, options: *const c_char, notify: Notify, data: *mut c_void) -> Status = builds::build;
            98 clCompileProgram(program: Handle, count: u32, devices: *const Handle, options: *const c_char, header_count: u32, headers: *const Handle, names: *const *const c_char, notify: Notify, data: *mut c_void) -> Status = builds::compile;
            99 clLinkProgram(context: Handle, count: u32, devices: *const Handle, options: *const c_char, input_count: u32, inputs: *const Handle, notify: Notify, data: *mut c_void, status: *mut Status) -> Handle = builds::link;
            34 clCreateKernel(program: Handle, name: *const c_char, status: *mut Status) -> Handle = kernels::create;
            35 clCreateKernelsInProgram(program: Handle, room: u32, kernels: *mut Handle, count: *mut u32) -> Status = kernels::create_all;
            137 clCloneKernel(kernel: Handle, status: *mut Status) -> Handle = kernels::clone;
            38 clSetKernelArg(kernel: Handle, index: u32, size: usize, value: *const c_void) -> Status = kernels::set_argument;
            134 clSetKernelArgSVMPointer(kernel: Handle, index: u32, pointer: *const c_void) -> Status = kernels::set_svm_argument;
            36 clRetainKernel(kernel: Handle) -> Status = kernels::retain;
            37 clReleaseKernel(kernel: Handle) -> Status = kernels::release;
            39 clGetKernelInfo(kernel: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status = kernels::info;
            101 clGetKernelArgInfo(kernel: Handle, index: u32, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status = kernels::argument_info;
            40 clGetKernelWorkGroupInfo(kernel: Handle, device: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status = kernels::work_group_info;
            142 clGetKernelSubGroupInfo(kernel: Handle, device: Handle, name: u32, input_size: usize, input: *const c_void, size: usize, value: *mut c_void, needed: *mut usize) -> Status = kernels::sub_group_info;
            65 clGetExtensionFunctionAddress(name: *const c_char) -> Handle = extensions::address;
            107 clGetExtensionFunctionAddressForPlatform(platform: Handle, name: *const c_char) -> Handle = extensions::address_for_platform;
        }
        recording {
            59 clEnqueueNDRangeKernel(queue: Handle, kernel: Handle, dimensions: u32, offset: *const usize, global: *const usize, local: *const usize, count: u32, waits: *const Handle, event: *mut Handle) -> Status = watch::range;
            60 clEnqueueTask(queue: Handle, kernel: Handle, count: u32, waits: *const Handle, event: *mut Handle) -> Status = watch::task;
            42 clGetEventInfo(event: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status = events::info;
            45 clGetEventProfilingInfo(event: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status = events::profiling_info;
            43 clRetainEvent(event: Handle) -> Status = events::retain;
            44 clReleaseEvent(event: Handle) -> Status = events::release;
            81 clSetEventCallback(event: Handle, when: Status, notify: EventNotify, data: *mut c_void) -> Status = events::set_callback;
            84 clCreateUserEvent(context: Handle, status: *mut Status) -> Handle = events::create_user;
            85 clSetUserEventStatus(event: Handle, status: Status) -> Status = events::set_user;
            126 clSVMAlloc(context: Handle, flags: u64, size: usize, alignment: u32) -> Handle = pointers::allocate;
            127 clSVMFree(context: Handle, start: Handle) -> Status = pointers::free;
            128 clEnqueueSVMFree(queue: Handle, length: u32, starts: *const Handle, function: Handle, data: Handle, count: u32, waits: *const Handle, event: *mut Handle) -> Status = pointers::enqueue_free;
            135 clSetKernelExecInfo(kernel: Handle, name: u32, size: usize, value: *const c_void) -> Status = kernels::set_execution_info;
        }
        called {
            1 clGetPlatformInfo(platform: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status;
            3 clGetDeviceInfo(device: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status;
            8 clGetContextInfo(context: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status;
            12 clGetCommandQueueInfo(queue: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status;
            14 clCreateBuffer(context: Handle, flags: u64, size: usize, host: *mut c_void, status: *mut Status) -> Handle;
            18 clReleaseMemObject(memory: Handle) -> Status;
            20 clGetMemObjectInfo(memory: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status;
            21 clGetImageInfo(image: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status;
            25 clGetSamplerInfo(sampler: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status;
            32 clGetProgramInfo(program: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status;
            33 clGetProgramBuildInfo(program: Handle, device: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status;
            41 clWaitForEvents(count: u32, events: *const Handle) -> Status;
            46 clFlush(queue: Handle) -> Status;
            48 clEnqueueReadBuffer(queue: Handle, buffer: Handle, blocking: u32, offset: usize, size: usize, host: *mut u8, count: u32, waits: *const Handle, event: *mut Handle) -> Status;
            50 clEnqueueCopyBuffer(queue: Handle, from: Handle, to: Handle, from_offset: usize, to_offset: usize, size: usize, count: u32, waits: *const Handle, event: *mut Handle) -> Status;
            54 clEnqueueCopyImageToBuffer(queue: Handle, from: Handle, to: Handle, origin: *const usize, region: *const usize, to_offset: usize, count: u32, waits: *const Handle, event: *mut Handle) -> Status;
            56 clEnqueueMapBuffer(queue: Handle, buffer: Handle, blocking: u32, flags: u64, offset: usize, size: usize, count: u32, waits: *const Handle, event: *mut Handle, status: *mut Status) -> Handle;
            58 clEnqueueUnmapMemObject(queue: Handle, memory: Handle, start: Handle, count: u32, waits: *const Handle, event: *mut Handle) -> Status;
        }
    } };
}
pub(crate) use with_functions;

macro_rules! names {
    ($($index:literal $name:ident $arguments:tt -> $result:ty;)*) => {
        const UNHOOKED: &[(usize, &str)] = &[$(($index, concat!(stringify!($name), "\0"))),*];
    };
}
crate::errors::with_unhooked!(names);

macro_rules! methods {
    ($($group:ident { $($index:literal $name:ident($($argument:ident: $type:ty),*) -> $result:ty $(= $hook:path)?;)* })*) => {
        impl Api {
            /// Fills a table by looking each function up by name.
            pub fn by_name(find: impl Fn(&CStr) -> usize) -> Self {
                let functions = [&[$($(($index, concat!(stringify!($name), "\0")),)*)*], UNHOOKED].concat();
                let mut table = vec![0; functions.iter().map(|(index, _)| index + 1).max().unwrap_or(0)];
                for (index, name) in functions {
                    table[index] = CStr::from_bytes_with_nul(name.as_bytes()).map_or(0, &find);
                }
                Self(table)
            }

            /// The function at a place of the table, or 0.
            pub fn address(&self, index: usize) -> usize {
                self.0.get(index).copied().unwrap_or(0)
            }

            $($(
                /// # Safety
                /// The arguments are as OpenCL requires of this call.
                #[inline]
                pub unsafe fn $name(&self, $($argument: $type),*) -> $result {
                    let Some(&address @ 1..) = self.0.get($index) else { return Missing::MISSING };
                    // SAFETY: this entry of a dispatch table has this signature. The arguments are the caller's promise.
                    unsafe { std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> $result>(address)($($argument),*) }
                }
            )*)*
        }
    };
}
with_functions!(methods);
