//! Events.

use std::ffi::c_void;

use opencl_sys::{
    CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_EVENT_COMMAND_TYPE, CL_PROFILING_INFO_NOT_AVAILABLE, CL_SUCCESS,
};

use super::{callbacks, commands};
use crate::abi::dispatch::{Handle, Status};
use crate::abi::objects::{Event, Ref};
use crate::features::{note, timing, track};
use crate::state::commands::{End, Label};
use crate::state::events::{self, STAND_INS, USER_EVENTS};
use crate::state::queues;

type Notify = unsafe extern "C" fn(Handle, Status, *mut c_void);

pub unsafe extern "C" fn retain(event: Handle) -> Status {
    STAND_INS.hold(event.into(), 1);
    note(|tracker| tracker.order.hold_event(event.into(), 1));
    // SAFETY: the program's call, as it came.
    unsafe { call!(clRetainEvent(event)) }
}

pub unsafe extern "C" fn release(event: Handle) -> Status {
    STAND_INS.hold(event.into(), -1);
    note(|tracker| tracker.order.hold_event(event.into(), -1));
    // SAFETY: the program's call, as it came.
    unsafe { call!(clReleaseEvent(event)) }
}

pub unsafe extern "C" fn info(event: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status {
    let kernel = STAND_INS.original(event.into()).filter(|_| name == CL_EVENT_COMMAND_TYPE);
    // SAFETY: the program's query, of its event or of one that we hold. After a success the value is filled.
    unsafe {
        let status: Status =
            call!(clGetEventInfo(kernel.as_ref().map_or(event, |it| it.get().handle()), name, size, value, needed));
        let is_state = status == CL_SUCCESS && name == CL_EVENT_COMMAND_EXECUTION_STATUS && !value.is_null();
        if is_state && value.cast::<Status>().read_unaligned() == CL_COMPLETE {
            commands::waited("clGetEventInfo", &[event]);
        }
        status
    }
}

pub unsafe extern "C" fn profiling_info(
    event: Handle,
    name: u32,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> Status {
    // SAFETY: the program has passed it for an event.
    if timing::is_wanted() && unsafe { Ref::<Event>::new(event) }.queue().and_then(queues::given).is_some() {
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    }
    let kernel = STAND_INS.original(event.into());
    // SAFETY: as above.
    unsafe {
        call!(clGetEventProfilingInfo(kernel.as_ref().map_or(event, |it| it.get().handle()), name, size, value, needed))
    }
}

pub unsafe extern "C" fn create_user(context: Handle, status: *mut Status) -> Handle {
    // SAFETY: the program's call, as it came.
    let event = unsafe { call!(clCreateUserEvent(context, status)) };
    if !event.is_null() {
        USER_EVENTS.made();
        note(|tracker| tracker.order.add_user_event(event.into()));
    }
    event
}

pub unsafe extern "C" fn set_user(event: Handle, value: Status) -> Status {
    // Another thread may go on from its commands before the call has returned.
    track(|tracker| tracker.set_user_event(event.into()));
    // SAFETY: the program's call, as it came.
    let status = unsafe { call!(clSetUserEventStatus(event, value)) };
    if status == CL_SUCCESS {
        USER_EVENTS.set();
    }
    status
}

pub unsafe extern "C" fn set_callback(
    event: Handle,
    when: Status,
    notify: Option<Notify>,
    data: *mut c_void,
) -> Status {
    /// With the end that the callback tells the program of. It may have let go of the event by then.
    type Theirs = (Notify, *mut c_void, Option<End>);

    unsafe extern "C" fn run(event: Handle, status: Status, theirs: *mut c_void) {
        // SAFETY: the runtime gives back, once, what was boxed below. The function and its data are the program's.
        unsafe {
            let (notify, data, end) = *Box::from_raw(theirs.cast::<Theirs>());
            track(|tracker| {
                end.inspect(|end| tracker.order.waited(end));
                tracker.after_wait(|| Label::of_call("clSetEventCallback").into())
            });
            events::in_callback(|| callbacks::outside(|| notify(event, status, data)));
        }
    }

    // SAFETY: the program's call, with its callback inside ours.
    unsafe {
        let Some(notify) = notify else { return call!(clSetEventCallback(event, when, None, data)) };
        let mut end = None;
        note(|tracker| end = tracker.order.end_of(event.into()).filter(|_| when == CL_COMPLETE));
        call!(clSetEventCallback(event, when, Some(run), Box::into_raw(Box::<Theirs>::new((notify, data, end))).cast()))
    }
}
