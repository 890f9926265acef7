//! Recording a launch without ever blocking the thread that enqueues it, which may be the one that the launch's wait
//! list is waiting for.
//!
//! The launch becomes three commands, and a thread of ours saves the memory between them through a queue of its own:
//!
//! ```text
//! marker `ready` (the program's wait list)  →  inputs saved, `go` set
//! the kernel (the wait list, and `go`)      →  outputs saved, `saved` set
//! marker (the kernel, and `saved`)             this is the event that the program gets
//! ```
//!
//! Each hook asks of its arguments what the OpenCL call of the same name does.

use std::ffi::{OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use crate::api::{Api, Handle, SUCCESS, Status};
use crate::books::books;
use crate::client::{ask, guard, lock, tell};
use crate::launches;
use crate::memory::{Snapshot, succeeded};
use crate::protocol::{Conclusion, Launching, Orders, Recording, Request};
use crate::query::{ask_for, device_info, list};

const CL_QUEUE_CONTEXT: u32 = 0x1090;
const CL_QUEUE_DEVICE: u32 = 0x1091;
const CL_EVENT_COMMAND_TYPE: u32 = 0x11D1;
const CL_COMPLETE: Status = 0;

/// The markers that the program takes for kernels' events, with those events. Neither is ever released.
static STAND_INS: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());

/// A user event that is completed when it is dropped, so that no failure of ours leaves the program waiting.
struct Gate(&'static Api, Handle);

impl Gate {
    unsafe fn new(api: &'static Api, context: Handle) -> Option<Self> {
        // SAFETY: `context` is a context.
        let event = unsafe { api.clCreateUserEvent(context, null_mut()) };
        (!event.is_null()).then(|| Self(api, event))
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        // SAFETY: it is a user event that nobody else sets. Our reference stays, as a wait list may be about to name it.
        unsafe { self.0.clSetUserEventStatus(self.1, CL_COMPLETE) };
    }
}

/// What the recording thread works with.
struct Job {
    api: &'static Api,
    context: Handle,
    device: Handle,
    ready: Handle,
    go: Gate,
    kernel_event: Handle,
    snapshot: Snapshot<'static>,
    recording: Recording,
}

/// OpenCL objects may be used from any thread.
struct Shared<T>(T);
// SAFETY: what it wraps holds only OpenCL objects and plain data.
unsafe impl<T> Send for Shared<T> {}

impl Job {
    fn run(self) -> Result<(), String> {
        let Self { api, context, device, ready, go, kernel_event, snapshot, recording } = self;
        let folder = Path::new(OsStr::from_bytes(&recording.folder)).to_owned();
        // SAFETY: the objects are those of the program's launch, which our references to the events keep alive.
        unsafe {
            succeeded(api.clWaitForEvents(1, &ready), "a command that the launch waits for")?;
            let queue = api.clCreateCommandQueue(context, device, 0, null_mut());
            let record = || {
                snapshot.save(context, queue, &folder, false)?;
                tell(Request::Inputs(recording));
                drop(go);
                succeeded(api.clWaitForEvents(1, &kernel_event), "the kernel")?;
                snapshot.save(context, queue, &folder, true)
            };
            let result = if queue.is_null() { Err("clCreateCommandQueue failed".into()) } else { record() };
            api.clReleaseCommandQueue(queue);
            result
        }
    }
}

/// Counts a launch, and gives the orders for it if ocldbg wants it.
unsafe fn wanted(api: &Api, queue: Handle, kernel: Handle) -> Option<Orders> {
    // SAFETY: both are the program's.
    let ((name, number), device) = unsafe {
        (launches::count(api, kernel)?, ask_for!(api.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE))?.handle())
    };
    let call = {
        let mut books = books();
        let program = books.kernel(kernel)?.program as Handle;
        // A queue may be on a part of the device that the program was built for.
        let builds = books.program(program).map(|program| &program.builds.devices);
        builds.and_then(|builds| builds.get(&(device as usize)).or(builds.values().next())?.call)
    };
    // SAFETY: it is the queue's device.
    let device = unsafe { device_info(api, device) }?;
    ask(Request::Launching(Launching { kernel: name, number, call, device }))?
}

/// Enqueues a command that does nothing but wait, for `waits` and for whatever the queue's order demands. OpenCL's own
/// marker will not do: in an out-of-order queue, PoCL makes it wait for every earlier command.
unsafe fn marker(api: &Api, context: Handle, queue: Handle, waits: &[Handle]) -> Option<Handle> {
    let (mut event, list) = (null_mut(), if waits.is_empty() { null() } else { waits.as_ptr() });
    // SAFETY: the objects are the caller's. The pattern fills the buffer, which the command keeps alive.
    unsafe {
        let buffer = api.clCreateBuffer(context, 0, 4, null_mut(), null_mut());
        let status =
            api.clEnqueueFillBuffer(queue, buffer, [0; 4].as_ptr(), 4, 0, 4, waits.len() as u32, list, &mut event);
        api.clReleaseMemObject(buffer);
        (status == SUCCESS).then_some(event)
    }
}

fn conclude(folder: &[u8], problem: Option<String>) {
    guard(|| tell(Request::Outputs(Conclusion { folder: folder.into(), problem })));
}

/// Makes a launch through `enqueue`, which takes a wait list and a place for the event, and records it if it is wanted.
/// `sizes` are the global size, the local size and the offset.
unsafe fn launch(
    api: &'static Api,
    (queue, kernel): (Handle, Handle),
    sizes: [&[usize]; 3],
    (count, waits, event): (u32, *const Handle, *mut Handle),
    enqueue: impl Fn(u32, *const Handle, *mut Handle) -> Status,
) -> Status {
    // SAFETY: the queue, the kernel and the wait list are the program's. Every other object is made from them here.
    unsafe {
        let enqueue = |count, waits, event| {
            crate::debugged::launch(api, (queue, kernel), sizes, event, |event| enqueue(count, waits, event))
        };
        let Some(Orders { folder, parameters }) = guard(|| wanted(api, queue, kernel)) else {
            return enqueue(count, waits, event);
        };
        let theirs = list(waits, count);
        let prepared = guard(|| {
            let context = ask_for!(api.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT))?.handle();
            Some((context, marker(api, context, queue, theirs)?, Gate::new(api, context)?, Gate::new(api, context)?))
        });
        let Some((context, ready, go, saved)) = prepared else {
            conclude(&folder, Some("the runtime refused a marker or a user event".into()));
            return enqueue(count, waits, event);
        };

        let (mut kernel_event, gated) = (null_mut(), [theirs, &[go.1]].concat());
        let status = enqueue(gated.len() as u32, gated.as_ptr(), &mut kernel_event);
        if let Err(problem) = succeeded(status, "the program's launch") {
            conclude(&folder, Some(problem));
            return status;
        }
        let stand_in = marker(api, context, queue, &[kernel_event, saved.1]).unwrap_or(kernel_event);
        lock(&STAND_INS).push((stand_in as usize, kernel_event as usize));
        if let Some(event) = event.as_mut() {
            api.clRetainEvent(stand_in);
            *event = stand_in;
        }

        let started = guard(|| {
            let device = ask_for!(api.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE))?.handle();
            let snapshot = Snapshot::take(api, kernel, &parameters)?;
            let [global, local, offset] = sizes.map(|sizes| Some(sizes.to_vec()).filter(|sizes| !sizes.is_empty()));
            let recording = Recording {
                folder: folder.clone(),
                global: global?,
                local,
                offset,
                arguments: snapshot.arguments.clone(),
                memories: snapshot.memories(),
            };
            let work = Shared((Job { api, context, device, ready, go, kernel_event, snapshot, recording }, saved));
            let thread = std::thread::Builder::new().name("ocldbg-record".into());
            thread
                .spawn(move || {
                    // Named whole, so that the closure takes the wrapper and not only its field.
                    let work = work;
                    let Shared((job, saved)) = work;
                    let folder = job.recording.folder.clone();
                    conclude(&folder, guard(|| Some(job.run())).unwrap_or(Err("the recorder failed".into())).err());
                    drop(saved);
                })
                .ok()
        });
        if started.is_none() {
            conclude(&folder, Some("the runtime cannot describe the launch's arguments".into()));
        }
        // Last, as a runtime may wait here for the gates.
        api.clFlush(queue);
        SUCCESS
    }
}

pub unsafe fn range(
    api: &'static Api,
    queue: Handle,
    kernel: Handle,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    count: u32,
    waits: *const Handle,
    event: *mut Handle,
) -> Status {
    // SAFETY: the program's call, but for its wait list and event. Each list of sizes is null or has `dimensions`.
    unsafe {
        let sizes = [global, local, offset].map(|sizes| list(sizes, dimensions));
        launch(api, (queue, kernel), sizes, (count, waits, event), |count, waits, event| {
            api.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count, waits, event)
        })
    }
}

pub unsafe fn task(
    api: &'static Api,
    queue: Handle,
    kernel: Handle,
    count: u32,
    waits: *const Handle,
    event: *mut Handle,
) -> Status {
    // SAFETY: the program's call, but for its wait list and event.
    unsafe {
        launch(api, (queue, kernel), [&[1], &[1], &[]], (count, waits, event), |count, waits, event| {
            api.clEnqueueTask(queue, kernel, count, waits, event)
        })
    }
}

/// The kernel's event, if `event` stands in for one.
fn behind(event: Handle) -> Handle {
    lock(&STAND_INS).iter().find(|(marker, _)| *marker == event as usize).map_or(event, |&(_, kernel)| kernel as Handle)
}

pub unsafe fn event_info(
    api: &Api,
    event: Handle,
    name: u32,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> Status {
    // SAFETY: the program's query, of its event or of one that we keep alive.
    unsafe {
        api.clGetEventInfo(if name == CL_EVENT_COMMAND_TYPE { behind(event) } else { event }, name, size, value, needed)
    }
}

pub unsafe fn profiling_info(
    api: &Api,
    event: Handle,
    name: u32,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> Status {
    // SAFETY: as above.
    unsafe { api.clGetEventProfilingInfo(behind(event), name, size, value, needed) }
}
