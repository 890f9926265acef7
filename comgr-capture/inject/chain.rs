//! Commands of ours in the program's own queue, each waiting for the one before, so that any kind of queue keeps their
//! order.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use crate::api::{Api, Handle, SUCCESS, Status};
use crate::mapped::Mapped;

pub const CL_COMPLETE: Status = 0;

/// Enqueues a command, given a wait list and the place for its event.
pub trait Enqueue: Fn(u32, *const Handle, *mut Handle) -> Status {}
impl<F: Fn(u32, *const Handle, *mut Handle) -> Status> Enqueue for F {}

pub fn succeeded(status: Status, call: &str) -> Result<(), String> {
    if status == SUCCESS { Ok(()) } else { Err(format!("{call} failed with {status}")) }
}

pub struct Chain<'a> {
    pub api: &'static Api,
    pub queue: Handle,
    /// What the first command waits for.
    first: &'a [Handle],
    /// The event of the latest, which we hold.
    last: Option<Handle>,
    /// The file that reads now go to, if the process has no more use for what they bring.
    pub sink: Option<Arc<Mapped>>,
}

impl<'a> Chain<'a> {
    pub fn new(api: &'static Api, queue: Handle, first: &'a [Handle]) -> Self {
        Self { api, queue, first, last: None, sink: None }
    }

    fn waits(&self) -> &[Handle] {
        if self.last.is_some() { self.last.as_slice() } else { self.first }
    }

    pub fn then(&mut self, enqueue: impl Enqueue) -> Status {
        let (mut event, waits) = (null_mut(), self.waits());
        let status = enqueue(waits.len() as u32, if waits.is_empty() { null() } else { waits.as_ptr() }, &mut event);
        if status == SUCCESS {
            drop(Self { last: self.last.replace(event), sink: None, ..*self });
        }
        status
    }

    /// Keeps these bytes of the sink out of the process's memory, once the latest command has written them.
    pub fn shed(&self, addresses: Range<usize>) {
        unsafe extern "C" fn shed(_: Handle, _: Status, piece: *mut c_void) {
            // SAFETY: the runtime gives back, once, what was boxed below.
            let (sink, addresses) = *unsafe { Box::from_raw(piece.cast::<(Arc<Mapped>, Range<usize>)>()) };
            sink.shed(addresses);
        }
        if let (Some(event), Some(sink)) = (self.last, self.sink.clone()) {
            let piece = Box::into_raw(Box::new((sink, addresses)));
            // SAFETY: the event is one that we hold.
            unsafe { self.api.clSetEventCallback(event, CL_COMPLETE, Some(shed), piece.cast()) };
        }
    }

    /// Blocks until every command has ended.
    pub fn wait(&self) -> Status {
        // SAFETY: the event is one that we hold.
        self.last.map_or(SUCCESS, |event| unsafe { self.api.clWaitForEvents(1, &event) })
    }

    /// A reference of the caller's own to the latest command's event.
    pub fn event(&self) -> Handle {
        // SAFETY: as above.
        self.last.inspect(|&event| _ = unsafe { self.api.clRetainEvent(event) }).unwrap_or(null_mut())
    }
}

impl Drop for Chain<'_> {
    fn drop(&mut self) {
        // SAFETY: we hold the reference that the enqueueing gave.
        _ = self.last.map(|event| unsafe { self.api.clReleaseEvent(event) });
    }
}
