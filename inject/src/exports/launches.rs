//! Launches. Each is counted, and passes the features if any of them wants it.

use std::sync::Arc;

use opencl_sys::CL_SUCCESS;

use super::commands;
use crate::abi::chain::Chain;
use crate::abi::dispatch::{Handle, Status, list};
use crate::abi::objects::{Kernel, Ref};
use crate::abi::system::{guard, return_addresses};
use crate::features;
use crate::launch::accesses;
use crate::launch::call::Launch;
use crate::protocol::{Column, LaunchName};
use crate::state::commands::{Command, Host, Kind, Label, Place};
use crate::state::counters::{self, Counts};
use crate::state::events::STAND_INS;
use crate::state::programs::programs;

/// The sizes of `clEnqueueTask`.
pub const TASK: [&[usize]; 3] = [&[1], &[1], &[]];

/// `None` unless the kernel is in our state, so anything may be passed for one.
#[inline(always)]
pub fn counts(kernel: Ref<'_, Kernel>) -> Option<&'static Counts> {
    #[cold]
    fn by_name(kernel: Ref<'_, Kernel>) -> Option<&'static Counts> {
        let counts = guard(|| Counts::of(kernel.name()?))??;
        Some(programs().kernel(kernel.id())?.counts.insert(counts))
    }
    let known = programs().kernel(kernel.id())?.counts;
    known.or_else(|| by_name(kernel))
}

/// Makes a launch through `enqueue`, which takes the kernel, a wait list and the place for the event. It is inlined into the entry, as
/// a runtime may switch threads in a launch, after which the processor mispredicts the return from each of our frames.
#[inline(always)]
unsafe fn launch(
    (queue, kernel, sizes): (Handle, Handle, [&[usize]; 3]),
    (count, waits, event): (u32, *const Handle, *mut Handle),
    enqueue: impl Fn(Handle, u32, *const Handle, *mut Handle) -> Status,
) -> Status {
    let made = |launch: Option<&Launch<'_>>, status| {
        if features::hear_commands() && status == CL_SUCCESS {
            // SAFETY: the runtime has taken them.
            guard(|| track(launch, unsafe { commands::place(queue, Kind::Work, (count, waits, event)) }));
        }
        status
    };
    let plainly = || enqueue(kernel, count, waits, event);
    // An empty launch runs nothing, and a queue or a wait list that is not valid is for the runtime to refuse.
    if sizes[0].is_empty() || sizes[0].contains(&0) || (count == 0) != waits.is_null() || queue.is_null() {
        return made(None, plainly());
    }
    // SAFETY: the program has passed them for such objects.
    let (queue, kernel, list) = unsafe { (Ref::new(queue), Ref::new(kernel), Ref::list(waits, count)) };
    let Some(counts) = counts(kernel) else {
        let status = made(None, plainly());
        if status == CL_SUCCESS {
            counters::count_unknown();
            features::note(|tracker| tracker.has_unseen_writes = true);
        }
        return status;
    };
    let number = counts.add(Column::Launched);
    let status = if features::hear_every_launch() || counts.is_wanted(number) {
        let launch = Launch { waits: list, ..Launch::new(queue, kernel, sizes, counts, number) };
        // SAFETY: the place is the program's, and `enqueue` makes its call.
        made(Some(&launch), unsafe { through_features(&launch, event.as_mut(), &enqueue) })
    } else {
        plainly()
    };
    if status != CL_SUCCESS {
        counts.take_back(number);
    }
    status
}

#[inline(never)]
fn track(launch: Option<&Launch<'_>>, place: Place) {
    let description = launch.and_then(Launch::description);
    let name = launch.zip(description.as_ref()).map(|(it, known)| LaunchName {
        kernel: known.id,
        number: it.number,
        dimensions: it.sizes[0].len(),
    });
    let return_addresses = if features::hear_conflicts() { return_addresses() } else { Vec::new() };
    let label = Label { function: "clEnqueueNDRangeKernel", launch: name, return_addresses }.into();
    let accesses = launch.map(|launch| accesses::of(launch, description.as_deref())).unwrap_or_default();
    features::track(|tracker| {
        tracker.enqueued(Command { label, place, is_blocking: false, accesses, host: Host::Nothing })
    });
}

#[inline(never)]
unsafe fn through_features(
    launch: &Launch<'_>,
    place: Option<&mut Handle>,
    enqueue: &dyn Fn(Handle, u32, *const Handle, *mut Handle) -> Status,
) -> Status {
    let mut chain = launch.chain();
    let status = features::launch(launch, &mut chain, &|chain: &mut Chain<'_>| {
        // SAFETY: a launch that succeeds gives an event.
        let mut run = |kernel: Ref<'_, Kernel>| unsafe {
            chain.then("the launch", |count, waits, event| enqueue(kernel.handle(), count, waits, event))
        };
        let substituted = launch.substitute.get().and_then(|(kernel, _)| run(kernel.get()).ok());
        if let Err(error) = substituted.map_or_else(|| run(launch.kernel), Ok) {
            return error.status;
        }
        _ = chain.last().map(|event| launch.event.set(Arc::new(event.retain())));
        CL_SUCCESS
    });
    if let Some((place, kernel)) = place.zip(launch.event.get()) {
        let later = chain.last().filter(|last| !chain.has_ended() && last.id() != kernel.get().id());
        later.inspect(|last| STAND_INS.add(last.id(), kernel.clone()));
        *place = later.unwrap_or(kernel.get()).retain().into_handle();
    }
    status
}

pub unsafe extern "C" fn range(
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
        launch((queue, kernel, sizes), (count, waits, event), |kernel, count, waits, event| {
            call!(clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count, waits, event))
        })
    }
}

pub unsafe extern "C" fn task(
    queue: Handle,
    kernel: Handle,
    count: u32,
    waits: *const Handle,
    event: *mut Handle,
) -> Status {
    // SAFETY: the program's call, but for its wait list and event.
    unsafe {
        launch((queue, kernel, TASK), (count, waits, event), |kernel, count, waits, event| {
            call!(clEnqueueTask(queue, kernel, count, waits, event))
        })
    }
}
