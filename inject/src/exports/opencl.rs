//! The OpenCL functions that we stand in front of, and the two ways to them.
//!
//! A loader that has layers takes our [entries](entry) into its table, after which the preloaded symbols only forward to
//! that loader. So no call passes a hook twice.
//!
//! Every argument of every one of them is an integer or a pointer, so all but the hooks pass arguments on as words. The
//! compiler holds each hook's signature, and each function's number of arguments, to `opencl-sys`.

use std::ffi::CStr;

use opencl_sys::cl_icd::cl_icd_dispatch;

use super::{
    builds, callbacks, commands, events, extensions, failures, kernels, launches, memory, programs, queues, timing,
};
use crate::abi::dispatch::{Handle, LAYER_TARGET, LOADER, Returned, Status, Table, behind};
use crate::features;

macro_rules! c_name {
    ($name:ident) => {
        const {
            let Ok(name) = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) else { panic!() };
            name
        }
    };
}

/// The second token, once for each of the first.
macro_rules! each {
    ($_:ident $token:tt) => {
        $token
    };
}

/// Calls the function at an address, which is 0 if there is none.
macro_rules! call_with_words {
    ($address:expr, ($($argument:ident)*) -> $result:ty) => {
        match std::mem::transmute::<usize, Option<unsafe extern "C" fn($(each!($argument usize)),*) -> $result>>($address) {
            Some(function) => function($($argument),*),
            None => Returned::MISSING,
        }
    };
}

/// One of our functions.
struct Function {
    name: &'static CStr,
    slot: usize,
    export: fn() -> usize,
    /// What stands in front of the one behind us, if anything does in this process.
    entry: fn() -> Option<usize>,
}

macro_rules! functions {
    (
        $(if $is_active:expr => { $($name:ident($($argument:ident)*) -> $result:ty $(= $hook:path)?;)* })*
        called { $($called:ident)* }
    ) => {
        $($(
            #[cfg_attr(shared_library, unsafe(no_mangle))]
            pub unsafe extern "C" fn $name($($argument: usize),*) -> $result {
                // SAFETY: the program's call, passed on as it came.
                unsafe {
                    // Under a layer every call comes this way too, so that case is kept short.
                    match (LAYER_TARGET.get(), LOADER.get()) {
                        (Some(_), Some(loader)) => call_with_words!(loader.0[slot!($name)], ($($argument)*) -> $result),
                        _ => $name::preloaded($($argument),*),
                    }
                }
            }

            mod $name {
                use super::*;

                const _: fn(cl_icd_dispatch) = |table| {
                    let _: Option<unsafe extern "C" fn($(each!($argument _)),*) -> $result> = table.$name;
                    $(_ = cl_icd_dispatch { $name: Some($hook), ..table };)?
                };

                fn hook() -> Option<usize> {
                    [$($hook as *const () as usize)?].into_iter().find(|_: &usize| $is_active)
                }

                fn keeps_state() -> bool {
                    commands::is_watched(stringify!($name)) || timing::is_watched(stringify!($name))
                }

                pub fn entry() -> Option<usize> {
                    let is_watched = failures::is_watched(stringify!($name)) || keeps_state();
                    if is_watched { Some(watched as *const () as usize) } else { hook() }
                }

                unsafe extern "C" fn watched($($argument: usize),*) -> $result {
                    let inner = hook().unwrap_or(behind().0[slot!($name)]);
                    // SAFETY: the program's call, passed on as it came but for the place of its status.
                    unsafe {
                        commands::watch(stringify!($name), &[$($argument),*], || {
                            failures::watch(stringify!($name), [$($argument),*], |[$($argument),*]| {
                                timing::watch(stringify!($name), [$($argument),*], |[$($argument),*]| {
                                    call_with_words!(inner, ($($argument)*) -> $result)
                                })
                            })
                        })
                    }
                }

                #[inline(never)]
                pub unsafe extern "C" fn preloaded($($argument: usize),*) -> $result {
                    let loaders = loader().0[slot!($name)];
                    let ours = entry().filter(|_| LAYER_TARGET.get().is_none() && !callbacks::is_inside());
                    // SAFETY: the program's call, passed on as it came.
                    let call = || unsafe { call_with_words!(ours.unwrap_or(loaders), ($($argument)*) -> $result) };
                    if ours.is_some() && (hook().is_some() || keeps_state()) { callbacks::inside(call) } else { call() }
                }
            }
        )*)*

        const FUNCTIONS: &[Function] = &[$($(Function {
            name: c_name!($name),
            slot: slot!($name),
            export: || $name as *const () as usize,
            entry: $name::entry,
        },)*)*];

        const NAMES: &[(usize, &CStr)] = &[$($((slot!($name), c_name!($name)),)*)* $((slot!($called), c_name!($called)),)*];
    };
}

functions! {
    if true => {
        clGetPlatformIDs(a b c) -> Status = programs::list_platforms;
        clCreateProgramWithSource(a b c d e) -> Handle = programs::with_source;
        clCreateProgramWithBinary(a b c d e f g) -> Handle = programs::with_binary;
        clCreateProgramWithIL(a b c d) -> Handle = programs::with_il;
        clRetainProgram(a) -> Status = programs::retain;
        clReleaseProgram(a) -> Status = programs::release;
        clBuildProgram(a b c d e f) -> Status = builds::build;
        clCompileProgram(a b c d e f g h i) -> Status = builds::compile;
        clLinkProgram(a b c d e f g h i) -> Handle = builds::link;
        clCreateKernel(a b c) -> Handle = kernels::create;
        clCreateKernelsInProgram(a b c d) -> Status = kernels::create_all;
        clCloneKernel(a b) -> Handle = kernels::clone;
        clSetKernelArg(a b c d) -> Status = kernels::set_argument;
        clSetKernelArgSVMPointer(a b c) -> Status = kernels::set_svm_argument;
        clRetainKernel(a) -> Status = kernels::retain;
        clReleaseKernel(a) -> Status = kernels::release;
        clGetKernelInfo(a b c d e) -> Status = kernels::info;
        clGetKernelArgInfo(a b c d e f) -> Status = kernels::argument_info;
        clGetKernelWorkGroupInfo(a b c d e f) -> Status = kernels::work_group_info;
        clGetKernelSubGroupInfo(a b c d e f g h) -> Status = kernels::sub_group_info;
        clGetExtensionFunctionAddress(a) -> Handle = extensions::address;
        clGetExtensionFunctionAddressForPlatform(a b) -> Handle = extensions::address_for_platform;
    }
    if features::hear_launches() => {
        clEnqueueNDRangeKernel(a b c d e f g h i) -> Status = launches::range;
        clEnqueueTask(a b c d e) -> Status = launches::task;
        clGetEventInfo(a b c d e) -> Status = events::info;
        clGetEventProfilingInfo(a b c d e) -> Status = events::profiling_info;
        clRetainEvent(a) -> Status = events::retain;
        clReleaseEvent(a) -> Status = events::release;
        clSetEventCallback(a b c d) -> Status = events::set_callback;
        clCreateUserEvent(a b) -> Handle = events::create_user;
        clSetUserEventStatus(a b) -> Status = events::set_user;
        clSVMAlloc(a b c d) -> Handle = memory::allocate;
        clSVMFree(a b) -> () = memory::free;
        clEnqueueSVMFree(a b c d e f g h) -> Status = memory::enqueue_free;
        clSetKernelExecInfo(a b c d) -> Status = kernels::set_execution_info;
    }
    if features::timing::is_wanted() => {
        clCreateCommandQueue(a b c d) -> Handle = queues::create;
        clCreateCommandQueueWithProperties(a b c d) -> Handle = queues::create_with_properties;
        clGetCommandQueueInfo(a b c d e) -> Status = queues::info;
    }
    // These are only watched: for failures, as commands, and for their times.
    if false => {
        clCreateContext(a b c d e f) -> Handle;
        clCreateContextFromType(a b c d e) -> Handle;
        clRetainContext(a) -> Status;
        clReleaseContext(a) -> Status;
        clRetainCommandQueue(a) -> Status;
        clReleaseCommandQueue(a) -> Status;
        clCreateBuffer(a b c d e) -> Handle;
        clCreateImage2D(a b c d e f g h) -> Handle;
        clCreateImage3D(a b c d e f g h i j) -> Handle;
        clRetainMemObject(a) -> Status;
        clReleaseMemObject(a) -> Status;
        clCreateSampler(a b c d e) -> Handle;
        clRetainSampler(a) -> Status;
        clReleaseSampler(a) -> Status;
        clWaitForEvents(a b) -> Status;
        clFlush(a) -> Status;
        clFinish(a) -> Status;
        clEnqueueReadBuffer(a b c d e f g h i) -> Status;
        clEnqueueWriteBuffer(a b c d e f g h i) -> Status;
        clEnqueueCopyBuffer(a b c d e f g h i) -> Status;
        clEnqueueReadImage(a b c d e f g h i j k) -> Status;
        clEnqueueWriteImage(a b c d e f g h i j k) -> Status;
        clEnqueueCopyImage(a b c d e f g h i) -> Status;
        clEnqueueCopyImageToBuffer(a b c d e f g h i) -> Status;
        clEnqueueCopyBufferToImage(a b c d e f g h i) -> Status;
        clEnqueueMapBuffer(a b c d e f g h i j) -> Handle;
        clEnqueueMapImage(a b c d e f g h i j k l) -> Handle;
        clEnqueueUnmapMemObject(a b c d e f) -> Status;
        clEnqueueNativeKernel(a b c d e f g h i j) -> Status;
        clEnqueueMarker(a b) -> Status;
        clEnqueueWaitForEvents(a b c) -> Status;
        clEnqueueBarrier(a) -> Status;
        clCreateSubBuffer(a b c d e) -> Handle;
        clSetMemObjectDestructorCallback(a b c) -> Status;
        clEnqueueReadBufferRect(a b c d e f g h i j k l m n) -> Status;
        clEnqueueWriteBufferRect(a b c d e f g h i j k l m n) -> Status;
        clEnqueueCopyBufferRect(a b c d e f g h i j k l m) -> Status;
        clCreateSubDevices(a b c d e) -> Status;
        clCreateImage(a b c d e f) -> Handle;
        clCreateProgramWithBuiltInKernels(a b c d e) -> Handle;
        clEnqueueFillBuffer(a b c d e f g h i) -> Status;
        clEnqueueFillImage(a b c d e f g h) -> Status;
        clEnqueueMigrateMemObjects(a b c d e f g) -> Status;
        clEnqueueMarkerWithWaitList(a b c d) -> Status;
        clEnqueueBarrierWithWaitList(a b c d) -> Status;
        clCreatePipe(a b c d e f) -> Handle;
        clEnqueueSVMMemcpy(a b c d e f g h) -> Status;
        clEnqueueSVMMemFill(a b c d e f g h) -> Status;
        clEnqueueSVMMap(a b c d e f g h) -> Status;
        clEnqueueSVMUnmap(a b c d e) -> Status;
        clCreateSamplerWithProperties(a b c) -> Handle;
        clEnqueueSVMMigrateMem(a b c d e f g h) -> Status;
        clCreateBufferWithProperties(a b c d e f) -> Handle;
        clCreateImageWithProperties(a b c d e f g) -> Handle;
    }
    called {
        clGetPlatformInfo clGetDeviceInfo clGetContextInfo clGetMemObjectInfo clGetImageInfo
        clGetSamplerInfo clGetProgramInfo clGetProgramBuildInfo
    }
}

/// The loader's functions. There are none until the process has a loader.
pub(super) fn loader() -> &'static Table {
    super::loader::functions(NAMES)
}

/// What we put in a slot of a layer's table.
pub(super) fn entry(slot: usize) -> Option<usize> {
    (FUNCTIONS.iter().find(|function| function.slot == slot)?.entry)()
}

/// Our export of this name: its slot, and its address.
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only `dlsym` asks"))]
pub(super) fn export(name: &CStr) -> Option<(usize, usize)> {
    let function =
        name.to_bytes().starts_with(b"cl").then(|| FUNCTIONS.iter().find(|function| function.name == name))??;
    Some((function.slot, (function.export)()))
}
