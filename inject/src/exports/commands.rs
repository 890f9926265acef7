//! Tells the tracker of the program's commands, of its waits, and of the memory and the queues that it makes.

use opencl_sys as cl;

use super::status::WithStatus;
use super::transfers::{self, Transfer};
use crate::abi::dispatch::{Handle, list};
use crate::abi::objects::{Id, Memory, Queue, Ref};
use crate::abi::system::guard;
use crate::features::{self, note, track};
use crate::state::commands::{Command, Host, Kind, Label, NewMemory, Place};

/// Launches and events have hooks of their own.
#[inline]
pub fn is_watched(name: &str) -> bool {
    let starts = ["clEnqueue", "clCreateBuffer", "clCreateSubBuffer", "clCreateImage", "clCreateCommandQueue"];
    features::hear_commands()
        && (starts.iter().any(|start| name.starts_with(start))
            && !matches!(name, "clEnqueueNDRangeKernel" | "clEnqueueTask")
            || matches!(name, "clFinish" | "clWaitForEvents" | "clRetainMemObject" | "clReleaseMemObject"))
}

/// Makes one of the program's calls.
///
/// # Safety
/// `words` are the arguments of a call of `function`, which `call` makes.
pub unsafe fn watch<R: WithStatus>(function: &'static str, words: &[usize], call: impl FnOnce() -> R) -> R {
    if !is_watched(function) {
        return call();
    }
    track(|tracker| {
        // An entry goes before the runtime lets go of its object, so no later object inherits it.
        (function == "clReleaseMemObject").then(|| tracker.memories.hold(Id(words[0]), -1));
        let unmapped =
            (function == "clEnqueueUnmapMemObject").then(|| tracker.mapped(Id(words[1]), words[2])).flatten();
        let addresses = unmapped.or_else(|| transfers::target(function, words));
        addresses.map(|addresses| tracker.before_change(&addresses, function)).unwrap_or_default()
    });
    let result = call();
    if result.status(|| cl::CL_INVALID_VALUE) == cl::CL_SUCCESS {
        // SAFETY: the caller's promise, and the runtime has found the arguments sound.
        guard(|| unsafe { succeeded(function, words, result.word()) });
    }
    result
}

/// # Safety
/// They are the queue, the wait list and the place for the event of a call that has succeeded.
pub unsafe fn place(queue: Handle, kind: Kind, (count, waits, event): (u32, *const Handle, *mut Handle)) -> Place {
    // SAFETY: the caller's promise.
    unsafe {
        let (waits, event) =
            (list(waits, count).iter().map(|&event| event.into()).collect(), event.as_ref().map(|&it| it.into()));
        Place { queue: queue.into(), is_in_order: Ref::<Queue>::new(queue).is_in_order(), kind, waits, event }
    }
}

/// The host has learnt, in a call of `function`, that these events are complete.
pub fn waited(function: &'static str, events: &[Handle]) {
    track(|tracker| {
        for &event in events {
            tracker.order.end_of(event.into()).inspect(|end| tracker.order.waited(end));
        }
        tracker.after_wait(|| Label::of_call(function).into())
    });
}

unsafe fn succeeded(function: &'static str, words: &[usize], result: usize) {
    // SAFETY: the promise of `watch`, for a call that has succeeded.
    unsafe {
        match function {
            "clFinish" => track(|tracker| {
                tracker.order.finished(Id(words[0]));
                tracker.after_wait(|| Label::of_call(function).into())
            }),
            "clWaitForEvents" => waited(function, list(words[1] as *const Handle, words[0] as u32)),
            "clRetainMemObject" => note(|tracker| _ = tracker.memories.hold(Id(words[0]), 1)),
            "clReleaseMemObject" => {}
            _ if function.starts_with("clCreateCommandQueue") => note(|tracker| tracker.order.add_queue(Id(result))),
            _ if function.starts_with("clCreate") => _ = made(function, Ref::new(result as Handle)),
            _ => enqueued(function, words, result),
        }
    }
}

fn made(function: &'static str, memory: Ref<'_, Memory>) -> Option<()> {
    let (is_buffer, size) =
        (memory.number(cl::CL_MEM_TYPE)? == cl::CL_MEM_OBJECT_BUFFER as usize, memory.number(cl::CL_MEM_SIZE)?);
    let has_contents =
        memory.number(cl::CL_MEM_FLAGS)? as u64 & (cl::CL_MEM_COPY_HOST_PTR | cl::CL_MEM_USE_HOST_PTR) != 0;
    let new = match memory.parent() {
        Some(parent) => {
            let start = memory.number(cl::CL_MEM_OFFSET).filter(|_| is_buffer);
            NewMemory::Part { parent: parent.id(), range: start.map(|start| start..start + size) }
        }
        None => NewMemory::Whole {
            size: if is_buffer { size } else { memory.image()?.extent.iter().product() },
            host: memory
                .number(cl::CL_MEM_HOST_PTR)
                .filter(|&start| start != 0)
                .map_or(0..0, |start| start..start + size),
            // Properties may bring in the memory of another API.
            is_set: has_contents
                || !is_buffer
                || function.ends_with("Properties") && memory.number(cl::CL_MEM_PROPERTIES) != Some(0),
        },
    };
    let label = has_contents.then(|| Label::of_call(function));
    note(|tracker| tracker.add_memory(memory.id(), new, label));
    Some(())
}

unsafe fn enqueued(function: &'static str, words: &[usize], result: usize) {
    let end = words.len() - usize::from(matches!(function, "clEnqueueMapBuffer" | "clEnqueueMapImage"));
    let (kind, [count, waits, event]) = match function {
        "clEnqueueMarker" => (Kind::Marker, [0, 0, words[1]]),
        "clEnqueueBarrier" => (Kind::Barrier, [0; 3]),
        "clEnqueueWaitForEvents" => (Kind::Barrier, [words[1], words[2], 0]),
        "clEnqueueMarkerWithWaitList" => (Kind::Marker, [1, 2, 3].map(|at| words[at])),
        "clEnqueueBarrierWithWaitList" => (Kind::Barrier, [1, 2, 3].map(|at| words[at])),
        _ => (Kind::Work, [3, 2, 1].map(|back| words[end - back])),
    };
    // SAFETY: the promise of `succeeded`.
    let (place, transfer) = unsafe {
        (place(words[0] as _, kind, (count as u32, waits as _, event as _)), transfers::of(function, words, result))
    };
    let Transfer { is_blocking, accesses, host } = transfer.unwrap_or_default();
    // Finding the callers takes some microseconds.
    let is_named =
        features::hear_conflicts() || accesses.iter().any(|it| it.writes) || matches!(host, Host::Unmaps { .. });
    let label = if is_named {
        Label::of_call(function)
    } else {
        Label { function, launch: None, return_addresses: Vec::new() }
    };
    track(|tracker| tracker.enqueued(Command { label: label.into(), place, is_blocking, accesses, host }));
}
