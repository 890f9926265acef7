//! Each launch, while ocldbg wants to hear of launches: it is counted, and then listed, searched or recorded.
//!
//! Each hook asks of its arguments what the OpenCL call of the same name does.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use crate::api::{Api, Handle, SUCCESS, Status};
use crate::books::{Given, books};
use crate::chain::Enqueue;
use crate::client::{FOLDER, guard};
use crate::entry::RECORDING;
use crate::protocol::{Known, LOG_FILE, Logged, RECORD_VARIABLE, Sizes, Takes, Value, Wishes};
use crate::query::{ask_for, list};
use crate::wire::frame;
use crate::{debugged, launches, record, search, subject};

const CL_QUEUE_DEVICE: u32 = 0x1091;

pub static WISHES: LazyLock<Wishes> =
    LazyLock::new(|| std::env::var(RECORD_VARIABLE).map(|text| Wishes::parse(&text)).unwrap_or_default());
/// Whether a launch that is not recorded needs only its number.
static ONLY_COUNTED: LazyLock<bool> =
    LazyLock::new(|| !WISHES.searches_launches() && !WISHES.log && debugged::ORDERS.is_none());

/// One of the program's launches.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub api: &'static Api,
    pub queue: Handle,
    pub kernel: Handle,
    /// The global size, the local size and the offset. One that is not given is empty.
    pub sizes: [&'a [usize]; 3],
    pub number: usize,
}

impl Launch<'_> {
    /// # Safety
    /// The queue is a queue.
    pub unsafe fn device(&self) -> Option<Handle> {
        let api = self.api;
        // SAFETY: the caller's promise.
        Some(unsafe { ask_for!(api.clGetCommandQueueInfo(self.queue, CL_QUEUE_DEVICE)) }?.handle())
    }

    /// # Safety
    /// As for [`Self::device`].
    pub unsafe fn subject(&self) -> Option<Arc<Known>> {
        // SAFETY: the caller's promise.
        unsafe { subject::of(self.api, self.kernel, Some(self.device()?)) }
    }

    pub fn sizes(&self) -> Sizes {
        let [global, local, offset] = self.sizes.map(|sizes| Some(sizes.to_vec()).filter(|sizes| !sizes.is_empty()));
        Sizes { global: global.unwrap_or_default(), local, offset }
    }

    /// Adds it to the list of all launches. The file is opened each time, as a program may close what it did not open.
    unsafe fn log(&self) -> Option<()> {
        // SAFETY: the launch has just been enqueued.
        let known = unsafe { self.subject() }?;
        let given = books().kernel(self.kernel)?.arguments.clone();
        let value = |(index, takes)| match (given.get(&index), takes) {
            (Some(Given::Bytes(bytes)), &Takes::Value(())) => Value::Bytes(bytes.clone()),
            (Some(&Given::Size(size)), &Takes::Local(())) => Value::Local(size),
            _ => Value::Memory(None),
        };
        let arguments = (0..).zip(known.parameters.iter().flatten()).map(value).collect();
        let logged = Logged { subject: known.id, number: self.number, sizes: self.sizes(), arguments };
        let mut file = File::options().append(true).open(Path::new(FOLDER.as_ref()?).join(LOG_FILE)).ok()?;
        file.write_all(&frame(&logged)).ok()
    }
}

/// Makes a launch through `enqueue`. It is inlined into the entry, as a runtime may switch threads in a launch, after
/// which the processor mispredicts the return from each of our frames.
#[inline(always)]
unsafe fn launch(
    mut launch: Launch<'_>,
    (count, waits, event): (u32, *const Handle, *mut Handle),
    enqueue: impl Enqueue,
) -> Status {
    // An empty launch runs nothing, and a wait list that is not valid is for the runtime to refuse.
    let is_sound = !launch.sizes[0].is_empty() && !launch.sizes[0].contains(&0) && (count == 0) == waits.is_null();
    // SAFETY: the queue, the kernel and the wait list are the program's.
    unsafe {
        let is_counted = is_sound && (*RECORDING || debugged::ORDERS.is_some());
        let counted = is_counted.then(|| launches::count(launch.api, launch.kernel)).flatten();
        let Some((counter, number)) = counted.filter(|_| !launch.queue.is_null()) else {
            return enqueue(count, waits, event);
        };
        launch.number = number;
        let status = match counter.wants(number) {
            false if *ONLY_COUNTED => enqueue(count, waits, event),
            is_recorded => attended(&launch, is_recorded, (count, waits, event), enqueue),
        };
        if status != SUCCESS {
            counter.take_back(number);
        }
        status
    }
}

/// Makes a launch that is to be more than counted.
#[inline(never)]
unsafe fn attended(
    launch: &Launch<'_>,
    is_recorded: bool,
    (count, waits, event): (u32, *const Handle, *mut Handle),
    enqueue: impl Enqueue,
) -> Status {
    // SAFETY: the queue, the kernel and the wait list are the program's.
    unsafe {
        let enqueue = |count, waits, event| debugged::launch(launch, event, |event| enqueue(count, waits, event));
        let recorded = |count, waits, event| match is_recorded {
            true => record::launch(launch, list(waits, count), event, enqueue),
            false => enqueue(count, waits, event),
        };
        let status = match WISHES.searches_launches() {
            true => search::launch(launch, list(waits, count), event, recorded),
            false => recorded(count, waits, event),
        };
        if status == SUCCESS && WISHES.log {
            guard(|| launch.log());
        }
        status
    }
}

#[inline(always)]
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
        let sizes = [global, local, offset].map(|sizes| list(sizes, if dimensions > 3 { 0 } else { dimensions }));
        launch(Launch { api, queue, kernel, sizes, number: 0 }, (count, waits, event), |count, waits, event| {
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
        let task = Launch { api, queue, kernel, sizes: [&[1], &[1], &[]], number: 0 };
        launch(task, (count, waits, event), |count, waits, event| api.clEnqueueTask(queue, kernel, count, waits, event))
    }
}
