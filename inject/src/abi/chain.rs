//! Commands in the program's own queue, each waiting for the one before, so that any kind of queue keeps their order.

use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use opencl_sys as cl;

use super::dispatch::{Error, Handle, Status};
use super::mapped::Mapped;
use super::memory::Allocation;
use super::objects::{Context, Event, Kernel, Memory, Owned, Queue, Ref};

/// The most bytes that one command reads.
pub const PIECE: usize = 4 << 20;

/// Enqueues the command `$name`, whose last three arguments are the wait list and the event.
macro_rules! enqueue {
    ($chain:ident, $name:ident($($argument:expr),*)) => {{
        let queue = $chain.queue.handle();
        $chain.then(stringify!($name), |count, waits, event| call!($name(queue, $($argument,)* count, waits, event)))
    }};
}

pub struct Chain<'a> {
    pub queue: Ref<'a, Queue>,
    /// What the first command waits for.
    first: &'a [Ref<'a, Event>],
    last: Option<Owned<Event>>,
    has_ended: bool,
    /// What the commands write to, kept until they have ended.
    targets: Vec<Arc<Mapped>>,
}

impl<'a> Chain<'a> {
    pub fn new(queue: Ref<'a, Queue>, first: &'a [Ref<'a, Event>]) -> Self {
        Self { queue, first, last: None, has_ended: false, targets: Vec::new() }
    }

    pub fn context(&self) -> Result<Ref<'a, Context>, Error> {
        self.queue.context().ok_or(Error { call: "clGetCommandQueueInfo", status: cl::CL_INVALID_COMMAND_QUEUE })
    }

    /// The event of the latest command.
    pub fn last(&self) -> Option<Ref<'_, Event>> {
        self.last.as_ref().map(Owned::get)
    }

    /// Whether every command has been waited for.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Adds a command through `enqueue`, which takes a wait list and the place for the event.
    ///
    /// # Safety
    /// If `enqueue` succeeds, it has put a reference to an event there.
    pub unsafe fn then(
        &mut self,
        call: &'static str,
        enqueue: impl FnOnce(u32, *const Handle, *mut Handle) -> Status,
    ) -> Result<(), Error> {
        let (last, mut event) = (self.last(), null_mut());
        let waits = if last.is_some() { last.as_slice() } else { self.first };
        let list = if waits.is_empty() { null() } else { waits.as_ptr().cast() };
        Error::check(call, enqueue(waits.len() as u32, list, &mut event))?;
        // SAFETY: the caller's promise.
        (self.last, self.has_ended) = (Some(unsafe { Owned::take(event) }), false);
        Ok(())
    }

    /// Reads `range` of a buffer into `to`, from its byte `at` on.
    pub fn read(
        &mut self,
        buffer: Ref<'_, Memory>,
        range: Range<usize>,
        to: &Arc<Mapped>,
        at: usize,
    ) -> Result<(), Error> {
        self.targets.push(to.clone());
        for done in (0..range.len()).step_by(PIECE) {
            let piece = at + done..at + range.len().min(done + PIECE);
            let (from, host) = (range.start + done, to.address(&piece).cast());
            // SAFETY: the objects live, and the target has the room until the command has ended.
            unsafe { enqueue!(self, clEnqueueReadBuffer(buffer.handle(), cl::CL_FALSE, from, piece.len(), host)) }?;
            if let Some(event) = self.last().filter(|_| to.is_write_only && to.len() > PIECE) {
                let to = to.clone();
                event.on_end(move |_| to.evict(piece));
            }
        }
        Ok(())
    }

    /// Reads these addresses of an allocation to the start of `to`.
    pub fn read_shared(&mut self, from: Allocation, addresses: Range<usize>, to: &Arc<Mapped>) -> Result<(), Error> {
        assert!(from.start <= addresses.start && addresses.end <= from.start + from.size);
        let (queue, host) = (self.queue.handle(), to.address(&(0..addresses.len())).cast());
        self.targets.push(to.clone());
        // SAFETY: the allocation has these bytes, and the target has the room until the command has ended.
        unsafe {
            self.then("clEnqueueSVMMemcpy", |count, waits, event| {
                (from.copy)(queue, cl::CL_FALSE, host, addresses.start as _, addresses.len(), count, waits, event)
            })
        }
    }

    /// Copies `range` of one buffer to the start of another.
    pub fn copy(&mut self, from: Ref<'_, Memory>, range: Range<usize>, to: Ref<'_, Memory>) -> Result<(), Error> {
        // SAFETY: the objects live.
        unsafe { enqueue!(self, clEnqueueCopyBuffer(from.handle(), to.handle(), range.start, 0, range.len())) }
    }

    /// Copies a part of an image to the start of a buffer.
    pub fn copy_image(
        &mut self,
        from: Ref<'_, Memory>,
        [origin, region]: [[usize; 3]; 2],
        to: Ref<'_, Memory>,
    ) -> Result<(), Error> {
        // SAFETY: the objects live, and each list has three numbers.
        unsafe {
            enqueue!(self, clEnqueueCopyImageToBuffer(from.handle(), to.handle(), origin.as_ptr(), region.as_ptr(), 0))
        }
    }

    /// Runs a kernel of ours in one dimension.
    pub fn run(&mut self, kernel: Ref<'_, Kernel>, global: usize, local: usize) -> Result<(), Error> {
        // SAFETY: the objects live, and each list has one number.
        unsafe { enqueue!(self, clEnqueueNDRangeKernel(kernel.handle(), 1, null(), &global, &local)) }
    }

    /// Sets the [mark](Mapped::mark) of `to` once the commands so far have ended.
    pub fn mark(&mut self, to: &Arc<Mapped>, value: u8) -> Result<(), Error> {
        let buffer = self.context()?.buffer_with(&[value])?;
        self.read(buffer.get(), 0..1, to, 0)
    }

    /// Shows `look` the first `size` bytes of a buffer, with no copy where the device shares the host's memory. It blocks.
    pub fn view<T>(&mut self, buffer: Ref<'_, Memory>, size: usize, look: impl FnOnce(&[u8]) -> T) -> Result<T, Error> {
        let (queue, buffer, mut start) = (self.queue.handle(), buffer.handle(), null_mut());
        // SAFETY: the objects live, and a mapping has the size that was asked for until it is unmapped.
        let seen = unsafe {
            self.then("clEnqueueMapBuffer", |count, waits, event| {
                let (blocking, read, mut status) = (cl::CL_TRUE, cl::CL_MAP_READ, cl::CL_INVALID_OPERATION);
                start =
                    call!(clEnqueueMapBuffer(queue, buffer, blocking, read, 0, size, count, waits, event, &mut status));
                status
            })?;
            let seen = look(std::slice::from_raw_parts(start.cast(), size));
            enqueue!(self, clEnqueueUnmapMemObject(buffer, start))?;
            seen
        };
        self.wait().map(|()| seen)
    }

    /// Blocks until every command has ended or, if there is none yet, until all has that the first would wait for.
    pub fn wait(&mut self) -> Result<(), Error> {
        if self.last.is_none() {
            // SAFETY: the queue lives.
            unsafe { enqueue!(self, clEnqueueMarkerWithWaitList()) }?;
        }
        let event = self.last().map_or(null_mut(), Ref::handle);
        // SAFETY: we hold the event.
        let status = unsafe { call!(clWaitForEvents(1, &event)) };
        self.has_ended = true;
        Error::check("clWaitForEvents", status).map(|()| self.targets.clear())
    }
}

impl Drop for Chain<'_> {
    /// Lets go of the targets once the last command has ended. After an error an earlier one may still be writing.
    fn drop(&mut self) {
        let targets = std::mem::take(&mut self.targets);
        if let Some(last) = self.last().filter(|_| !targets.is_empty()) {
            last.on_end(
                move |status| if status == cl::CL_COMPLETE { drop(targets) } else { std::mem::forget(targets) },
            );
        }
    }
}
