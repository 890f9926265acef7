//! Events: those that stand in for a recorded kernel's, and those that make it unsafe for us to block.
//!
//! Each hook asks of its arguments what the OpenCL call of the same name does.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::api::{Api, EventNotify, Handle, SUCCESS, Status};
use crate::client::lock;

const CL_EVENT_COMMAND_TYPE: u32 = 0x11D1;

/// For each event of ours that the program takes for a kernel's: the kernel's, and the program's references.
static STAND_INS: Mutex<BTreeMap<usize, (usize, usize)>> = Mutex::new(BTreeMap::new());
static HAS_STAND_INS: AtomicBool = AtomicBool::new(false);
static UNSET_USER_EVENTS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Why waiting for the queue might never end, if it might not.
pub fn why_not_block() -> Option<&'static str> {
    if IN_CALLBACK.get() {
        return Some("they were enqueued from an event's callback");
    }
    (UNSET_USER_EVENTS.load(Ordering::Relaxed) > 0).then_some("the program had a user event that it had yet to set")
}

/// Takes over a reference to the kernel's event, for as long as the program has one to `ours`.
pub fn stand_in(ours: Handle, kernel_event: Handle) {
    lock(&STAND_INS).insert(ours as usize, (kernel_event as usize, 1));
    HAS_STAND_INS.store(true, Ordering::Release);
}

/// Changes the count of a stand-in's references. Gives the kernel's event, and the count.
fn behind(event: Handle, change: isize) -> Option<(Handle, usize)> {
    let mut all = HAS_STAND_INS.load(Ordering::Acquire).then(|| lock(&STAND_INS))?;
    let (kernel, references) = all.get_mut(&(event as usize))?;
    *references = references.saturating_add_signed(change);
    let found = (*kernel as Handle, *references);
    if found.1 == 0 {
        all.remove(&(event as usize));
    }
    Some(found)
}

pub unsafe fn retain(api: &Api, event: Handle) -> Status {
    behind(event, 1);
    // SAFETY: the program's call, as it came.
    unsafe { api.clRetainEvent(event) }
}

pub unsafe fn release(api: &Api, event: Handle) -> Status {
    // SAFETY: the program's call, and the reference that `stand_in` took over.
    unsafe {
        if let Some((kernel, 0)) = behind(event, -1) {
            api.clReleaseEvent(kernel);
        }
        api.clReleaseEvent(event)
    }
}

pub unsafe fn info(api: &Api, event: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status {
    let event = (name == CL_EVENT_COMMAND_TYPE).then(|| behind(event, 0)).flatten().map_or(event, |(kernel, _)| kernel);
    // SAFETY: the program's query, of its event or of one that we keep alive.
    unsafe { api.clGetEventInfo(event, name, size, value, needed) }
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
    unsafe {
        api.clGetEventProfilingInfo(behind(event, 0).map_or(event, |(kernel, _)| kernel), name, size, value, needed)
    }
}

pub unsafe fn create_user(api: &Api, context: Handle, status: *mut Status) -> Handle {
    // SAFETY: the program's call, as it came.
    let event = unsafe { api.clCreateUserEvent(context, status) };
    UNSET_USER_EVENTS.fetch_add((!event.is_null()).into(), Ordering::Relaxed);
    event
}

pub unsafe fn set_user(api: &Api, event: Handle, value: Status) -> Status {
    // SAFETY: the program's call, as it came. It succeeds once for each event.
    let status = unsafe { api.clSetUserEventStatus(event, value) };
    UNSET_USER_EVENTS.fetch_sub((status == SUCCESS).into(), Ordering::Relaxed);
    status
}

pub unsafe fn set_callback(api: &Api, event: Handle, when: Status, notify: EventNotify, data: *mut c_void) -> Status {
    type Theirs = (unsafe extern "C" fn(Handle, Status, *mut c_void), *mut c_void);

    unsafe extern "C" fn run(event: Handle, status: Status, theirs: *mut c_void) {
        let was_in_callback = IN_CALLBACK.replace(true);
        // SAFETY: the runtime gives back, once, what was boxed below. The function and its data are the program's.
        unsafe {
            let (notify, data) = *Box::from_raw(theirs.cast::<Theirs>());
            crate::entry::outside(|| notify(event, status, data));
        }
        IN_CALLBACK.set(was_in_callback);
    }

    // SAFETY: the program's call, with its callback inside ours.
    unsafe {
        let Some(notify) = notify else { return api.clSetEventCallback(event, when, None, data) };
        api.clSetEventCallback(event, when, Some(run), Box::into_raw(Box::<Theirs>::new((notify, data))).cast())
    }
}
