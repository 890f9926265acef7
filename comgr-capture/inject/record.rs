//! Records a launch with commands in the program's own queue, and with no thread or user event of ours. The thread that
//! enqueues may be the one that the launch is waiting for, and some runtimes run the kernel on it.
//!
//! ```text
//! the program's wait list → read the inputs → mark → the kernel → read the outputs → mark
//! ```
//!
//! The reads go into mapped files, so the inputs survive a crash, and the marks tell ocldbg how far it got. The program
//! is given the last mark's event, so that nothing of its own can overtake the reads.

use std::ffi::{OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::Arc;

use crate::api::{Handle, SUCCESS, Status};
use crate::chain::{CL_COMPLETE, Chain, Enqueue, succeeded};
use crate::client::{ask, guard, tell};
use crate::events;
use crate::mapped::Mapped;
use crate::memory::Snapshot;
use crate::protocol::{Abandoned, Orders, PROGRESS_FILE, Progress, Request, data_file};
use crate::watch::Launch;

const CL_MEM_COPY_HOST_PTR: u64 = 1 << 5;

/// A recording that is being enqueued.
pub struct Take<'a> {
    pub chain: Chain<'a>,
    snapshot: Snapshot,
    orders: Orders,
    /// The first holds the [`Progress`].
    files: Vec<Arc<Mapped>>,
}

impl<'a> Take<'a> {
    pub fn new(chain: Chain<'a>, snapshot: Snapshot, orders: Orders) -> Self {
        Self { chain, snapshot, orders, files: Vec::new() }
    }

    /// Enqueues the saving of every memory, and then the mark. A faulty kernel changes read-only memory too.
    ///
    /// # Safety
    /// The snapshot is of a launch for the chain's queue, whose call has not returned.
    pub unsafe fn save(&mut self, progress: Progress) -> bool {
        let folder = PathBuf::from(OsStr::from_bytes(&self.orders.folder));
        let (api, queue) = (self.chain.api, self.chain.queue);
        // SAFETY: the caller's promise. Each file has its memory's size, and stays mapped until the commands have ended.
        let mut save = || unsafe {
            if self.files.is_empty() {
                self.files.push(Mapped::create(&folder.join(PROGRESS_FILE), 1)?.into());
            }
            for (index, saved) in self.snapshot.memories.iter().enumerate() {
                let name = data_file(index, progress == Progress::Outputs);
                let file = Arc::new(Mapped::create(&folder.join(name), saved.size())?);
                self.files.push(file.clone());
                self.chain.sink = Some(file.clone());
                saved.read(&mut self.chain, self.snapshot.context, file.start())?;
            }
            let (mut mark, to) = (progress as u8, self.files[0].start());
            let buffer =
                api.clCreateBuffer(self.snapshot.context, CL_MEM_COPY_HOST_PTR, 1, (&raw mut mark).cast(), null_mut());
            let status = self
                .chain
                .then(|count, waits, event| api.clEnqueueReadBuffer(queue, buffer, 0, 0, 1, to, count, waits, event));
            api.clReleaseMemObject(buffer);
            succeeded(status, "marking the queue")
        };
        let problem = guard(|| Some(save())).unwrap_or(Err("the recorder failed".into())).err();
        problem.map(|problem| self.abandon(Some(problem))).is_none()
    }

    /// Without a problem, the launch was refused, and a later one takes its number.
    fn abandon(&self, problem: Option<String>) {
        guard(|| tell(Request::Abandoned(Abandoned { folder: self.orders.folder.clone(), problem })));
    }
}

impl Drop for Take<'_> {
    /// Lets go of the files once the last command has ended. After an error an earlier one may still be writing.
    fn drop(&mut self) {
        unsafe extern "C" fn unmap(_: Handle, status: Status, files: *mut c_void) {
            if status == CL_COMPLETE {
                // SAFETY: the runtime gives back, once, what was boxed below.
                drop(unsafe { Box::from_raw(files.cast::<Vec<Arc<Mapped>>>()) });
            }
        }
        if self.orders.may_wait && events::why_not_block().is_none() && self.chain.wait() == SUCCESS {
            return;
        }
        let (api, event) = (self.chain.api, self.chain.event());
        if !event.is_null() {
            let files = Box::into_raw(Box::new(std::mem::take(&mut self.files)));
            // SAFETY: we hold a reference to the event.
            unsafe {
                api.clSetEventCallback(event, CL_COMPLETE, Some(unmap), files.cast());
                api.clReleaseEvent(event);
            }
        }
    }
}

/// Makes a launch that ocldbg wants through `enqueue`.
///
/// # Safety
/// The launch, `waits` and `event` are those of the program's call.
pub unsafe fn launch(launch: &Launch<'_>, waits: &[Handle], event: *mut Handle, enqueue: impl Enqueue) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        let take = guard(|| {
            let snapshot = Snapshot::take(launch, &*launch.subject()?)?;
            let orders = ask::<Option<Orders>>(Request::Launching(snapshot.recording.clone()))??;
            Some(Take::new(Chain::new(launch.api, launch.queue, waits), snapshot, orders))
        });
        let Some(mut take) = take else {
            return enqueue(
                waits.len() as u32,
                if waits.is_empty() { std::ptr::null() } else { waits.as_ptr() },
                event,
            );
        };
        let has_inputs = take.save(Progress::Inputs);
        let status = take.chain.then(enqueue);
        if status != SUCCESS {
            take.abandon(None);
            return status;
        }
        guard(|| tell(Request::Launched(take.orders.folder.clone())));
        let kernel_event = if event.is_null() { null_mut() } else { take.chain.event() };
        if has_inputs {
            take.save(Progress::Outputs);
        }
        if let Some(event) = event.as_mut() {
            *event = take.chain.event();
            if *event == kernel_event {
                launch.api.clReleaseEvent(kernel_event);
            } else {
                events::stand_in(*event, kernel_event);
            }
        }
        SUCCESS
    }
}
