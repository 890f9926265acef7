//! Tells ocldbg of the first OpenCL call that fails, with what it needs to name the cause and the place.
//!
//! Every argument of every such call is an integer or a pointer, so one function can make them all.

use std::ffi::{c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::api::{Api, Handle, SUCCESS, Status, Word};
use crate::books::books;
use crate::chain::Chain;
use crate::client::{ask, guard};
use crate::memory::{CL_MEM_SIZE, Snapshot};
use crate::protocol::{Caller, Failure, Orders, Progress, RefusedLaunch, Request};
use crate::query::{Answer, ask_for, c_bytes, list};
use crate::record::Take;
use crate::watch::{Launch, WISHES};
use crate::{launches, loader, subject};

/// Calls `$then` with the calls that can fail and that have no hook. Only the number of their arguments matters.
macro_rules! with_unhooked {
    ($then:ident) => {
        $then! {
            4 clCreateContext(a b c d e f) -> Handle;
            5 clCreateContextFromType(a b c d e) -> Handle;
            6 clRetainContext(a) -> Status;
            7 clReleaseContext(a) -> Status;
            9 clCreateCommandQueue(a b c d) -> Handle;
            10 clRetainCommandQueue(a) -> Status;
            11 clReleaseCommandQueue(a) -> Status;
            14 clCreateBuffer(a b c d e) -> Handle;
            15 clCreateImage2D(a b c d e f g h) -> Handle;
            16 clCreateImage3D(a b c d e f g h i j) -> Handle;
            17 clRetainMemObject(a) -> Status;
            18 clReleaseMemObject(a) -> Status;
            22 clCreateSampler(a b c d e) -> Handle;
            23 clRetainSampler(a) -> Status;
            24 clReleaseSampler(a) -> Status;
            41 clWaitForEvents(a b) -> Status;
            46 clFlush(a) -> Status;
            47 clFinish(a) -> Status;
            48 clEnqueueReadBuffer(a b c d e f g h i) -> Status;
            49 clEnqueueWriteBuffer(a b c d e f g h i) -> Status;
            50 clEnqueueCopyBuffer(a b c d e f g h i) -> Status;
            51 clEnqueueReadImage(a b c d e f g h i j k) -> Status;
            52 clEnqueueWriteImage(a b c d e f g h i j k) -> Status;
            53 clEnqueueCopyImage(a b c d e f g h i) -> Status;
            54 clEnqueueCopyImageToBuffer(a b c d e f g h i) -> Status;
            55 clEnqueueCopyBufferToImage(a b c d e f g h i) -> Status;
            56 clEnqueueMapBuffer(a b c d e f g h i j) -> Handle;
            57 clEnqueueMapImage(a b c d e f g h i j k l) -> Handle;
            58 clEnqueueUnmapMemObject(a b c d e f) -> Status;
            61 clEnqueueNativeKernel(a b c d e f g h i j) -> Status;
            62 clEnqueueMarker(a b) -> Status;
            63 clEnqueueWaitForEvents(a b c) -> Status;
            64 clEnqueueBarrier(a) -> Status;
            82 clCreateSubBuffer(a b c d e) -> Handle;
            83 clSetMemObjectDestructorCallback(a b c) -> Status;
            86 clEnqueueReadBufferRect(a b c d e f g h i j k l m n) -> Status;
            87 clEnqueueWriteBufferRect(a b c d e f g h i j k l m n) -> Status;
            88 clEnqueueCopyBufferRect(a b c d e f g h i j k l m) -> Status;
            93 clCreateSubDevices(a b c d e) -> Status;
            96 clCreateImage(a b c d e f) -> Handle;
            97 clCreateProgramWithBuiltInKernels(a b c d e) -> Handle;
            102 clEnqueueFillBuffer(a b c d e f g h i) -> Status;
            103 clEnqueueFillImage(a b c d e f g h) -> Status;
            104 clEnqueueMigrateMemObjects(a b c d e f g) -> Status;
            105 clEnqueueMarkerWithWaitList(a b c d) -> Status;
            106 clEnqueueBarrierWithWaitList(a b c d) -> Status;
            123 clCreateCommandQueueWithProperties(a b c d) -> Handle;
            124 clCreatePipe(a b c d e f) -> Handle;
            129 clEnqueueSVMMemcpy(a b c d e f g h) -> Status;
            130 clEnqueueSVMMemFill(a b c d e f g h) -> Status;
            131 clEnqueueSVMMap(a b c d e f g h) -> Status;
            132 clEnqueueSVMUnmap(a b c d e) -> Status;
            133 clCreateSamplerWithProperties(a b c) -> Handle;
            139 clEnqueueSVMMigrateMem(a b c d e f g h) -> Status;
            146 clCreateBufferWithProperties(a b c d e f) -> Handle;
            147 clCreateImageWithProperties(a b c d e f g) -> Handle;
        }
    };
}
pub(crate) use with_unhooked;

unsafe extern "C" {
    fn backtrace(addresses: *mut *const c_void, room: c_int) -> c_int;
}

const CL_DEVICE_NOT_FOUND: Status = -1;
const CL_INVALID_VALUE: Status = -30;
const CL_INVALID_KERNEL_NAME: Status = -46;
/// The errors of a launch after which its queue, its kernel and its arguments are known to be sound: the lack of memory
/// or resources, arguments that are not set, and sizes that do not fit.
const LAUNCH_ERRORS: [Status; 7] = [-4, -5, -52, -54, -55, -56, -63];
const CL_KERNEL_WORK_GROUP_SIZE: u32 = 0x11B0;

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Whether a failure of this function is looked for. Programs ask queries in order to see whether they fail.
#[inline]
pub fn is_watched(name: &str) -> bool {
    WISHES.error && !name.starts_with("clGet") && !name.starts_with("clSVM") && !HAS_FAILED.load(Ordering::Relaxed)
}

/// Calls a function of up to 14 arguments. The C calling convention lets a caller pass more than there are.
///
/// # Safety
/// `function` is 0, or takes `words` and gives an `R`.
#[inline]
pub unsafe fn call<R: Word + crate::api::Missing>(function: usize, words: &[usize]) -> R {
    type W = usize;
    let mut all = [0; 14];
    all[..words.len()].copy_from_slice(words);
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = all;
    // SAFETY: the caller's promise.
    unsafe {
        let function = std::mem::transmute::<
            usize,
            Option<unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> R>,
        >(function);
        function.map_or(R::MISSING, |function| function(a, b, c, d, e, f, g, h, i, j, k, l, m, n))
    }
}

/// Makes the program's call through `function`, and looks at its status. A call that gives a handle has the place for
/// that last.
///
/// # Safety
/// As for [`call`]. `name` is the call's.
pub unsafe fn check<R: Word + crate::api::Missing + Copy>(
    api: &'static Api,
    name: &str,
    function: usize,
    words: &mut [usize],
) -> R {
    let mut ours = SUCCESS;
    let place = words.last_mut().filter(|_| size_of::<R>() == size_of::<Handle>()).map(|place| {
        *place = if *place == 0 { &raw mut ours as usize } else { *place };
        *place as *const Status
    });
    // SAFETY: the caller's promise. A call that gives no handle has written its status.
    unsafe {
        let result: R = call(function, words);
        let status = place.map_or(result.word() as Status, |place| if result.word() == 0 { *place } else { SUCCESS });
        // That is how a program asks whether there is a device of a type.
        if status != SUCCESS && status != CL_DEVICE_NOT_FOUND && !HAS_FAILED.swap(true, Ordering::Relaxed) {
            guard(|| report(api, name, status, words));
        }
        result
    }
}

/// The return addresses of this thread, each as a file and a place in it.
fn callers() -> Vec<Caller> {
    let mut addresses = [std::ptr::null(); 48];
    // SAFETY: there is room for as many as are asked for.
    let count = unsafe { backtrace(addresses.as_mut_ptr(), addresses.len() as c_int) };
    let ours = loader::place(callers as *const c_void).map(|(file, _)| file);
    let caller = |&address: &*const c_void| {
        let (file, base) = loader::place(address).filter(|(file, _)| Some(file) != ours.as_ref())?;
        // The program's own name may be relative, or none.
        let file =
            if file.starts_with(b"/") { file } else { std::env::current_exe().ok()?.as_os_str().as_bytes().into() };
        Some(Caller { file, base, address: address as usize })
    };
    addresses[..count.max(0) as usize].iter().filter_map(caller).collect()
}

unsafe fn report(api: &'static Api, name: &str, status: Status, words: &[usize]) -> Option<()> {
    let mut failure = Failure {
        function: name.into(),
        status: status.unsigned_abs() as usize,
        words: words.into(),
        callers: callers(),
        subject: None,
        name: None,
        sizes: Vec::new(),
        launch: None,
    };
    let (handle, mut launched) = (|at: usize| words[at] as Handle, None);
    // SAFETY: an argument is looked into only after an error which says that it was sound, or if it is in the books.
    unsafe {
        let size = |at| ask_for!(api.clGetMemObjectInfo(handle(at), CL_MEM_SIZE)).map_or(0, Answer::number);
        match name {
            "clCreateKernel" if status == CL_INVALID_KERNEL_NAME => {
                failure.name = Some(String::from_utf8_lossy(c_bytes(words[1] as *const c_char)).into());
            }
            "clEnqueueReadBuffer" | "clEnqueueWriteBuffer" | "clEnqueueMapBuffer" | "clEnqueueFillBuffer"
                if status == CL_INVALID_VALUE =>
            {
                failure.sizes = vec![size(1)];
            }
            "clEnqueueCopyBuffer" if status == CL_INVALID_VALUE => failure.sizes = vec![size(1), size(2)],
            "clEnqueueNDRangeKernel" | "clEnqueueTask" => {
                failure.subject = subject::of(api, handle(1), None).map(|known| known.id);
                if LAUNCH_ERRORS.contains(&status) && failure.subject.is_some() {
                    let sizes = match name {
                        "clEnqueueTask" => [&[1][..], &[1], &[]],
                        _ => [4, 5, 3].map(|at| list(words[at] as *const usize, (words[2] as u32).min(3))),
                    };
                    let launch = Launch {
                        api,
                        queue: handle(0),
                        kernel: handle(1),
                        sizes,
                        number: launches::next_number(api, handle(1))?,
                    };
                    let device = launch.device()?;
                    let limit =
                        ask_for!(api.clGetKernelWorkGroupInfo(launch.kernel, device, CL_KERNEL_WORK_GROUP_SIZE));
                    let (snapshot, set) = (
                        Snapshot::take(&launch, &*launch.subject()?)?,
                        books().kernel(launch.kernel)?.arguments.clone(),
                    );
                    let (recording, set) =
                        (snapshot.recording.clone(), set.keys().map(|&index| index as usize).collect());
                    failure.launch =
                        Some(RefusedLaunch { recording, set, largest_group: limit.map_or(0, Answer::number) });
                    launched = Some(snapshot);
                }
            }
            _ if name.starts_with("clSetKernel") => {
                failure.subject = subject::of(api, handle(0), None).map(|known| known.id)
            }
            _ => {}
        }
        let orders = ask::<Option<Orders>>(Request::Failed(failure))??;
        Take::new(Chain::new(api, handle(0), &[]), launched?, orders).save(Progress::Inputs);
    }
    Some(())
}
