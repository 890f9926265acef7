//! Twins with bounds checks. Each of their kernels has one last parameter, a buffer that tells it the sizes of its
//! arguments and takes the flags that its checks raise. The program never learns of it, as its own kernel judges and answers every call.

use std::sync::{Arc, Mutex};

use crate::api::{Api, Handle, SUCCESS, Status};
use crate::books::books;
use crate::chain::{Chain, succeeded};
use crate::client::lock;
use crate::events;
use crate::protocol::Layout;
use crate::wire::Bytes;

const CL_MEM_COPY_HOST_PTR: u64 = 1 << 5;
/// The most buffers that a program keeps for later launches.
const SPARES: usize = 16;

/// A buffer of ours, released on drop.
struct Buffer {
    api: &'static Api,
    handle: usize,
    /// What it was made with. The rest was zeros.
    start: Vec<u8>,
    size: usize,
    /// Its flags, as ocldbg has last seen them.
    seen: Vec<u8>,
}

impl Buffer {
    /// # Safety
    /// `context` is a context.
    unsafe fn new(api: &'static Api, context: Handle, start: Vec<u8>, size: usize) -> Result<Self, String> {
        let (mut contents, mut status) = (vec![0; size], SUCCESS);
        contents[..start.len()].copy_from_slice(&start);
        // SAFETY: the caller's promise. The contents have that size, and are copied.
        let handle = unsafe {
            api.clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, contents.as_mut_ptr().cast(), &mut status)
        };
        succeeded(status, "making a buffer for the checks")?;
        Ok(Self { api, handle: handle as usize, start, size, seen: Vec::new() })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: we hold the one reference. The runtime keeps it for the commands that still use it.
        unsafe { self.api.clReleaseMemObject(self.handle as Handle) };
    }
}

/// The buffers of one twin.
pub struct Checks {
    context: usize,
    /// It tells no sizes, so that a launch which is not searched reaches the buffers as it would without checks.
    blind: Buffer,
    /// The one that was used last is last.
    spares: Mutex<Vec<Buffer>>,
}

impl Checks {
    /// `None` if the twin has no checks.
    ///
    /// # Safety
    /// `context` is the twin's, and `layouts` are those for its devices.
    pub unsafe fn new(api: &'static Api, context: Handle, layouts: &[&Layout]) -> Result<Option<Self>, String> {
        let Some(longest) = layouts.iter().max_by_key(|layout| layout.start.len()) else { return Ok(None) };
        let size = layouts.iter().map(|layout| layout.size).fold(0, usize::max);
        // SAFETY: the caller's promise.
        let blind = unsafe { Buffer::new(api, context, longest.start.to_vec(), size) }?;
        Ok(Some(Self { context: context as usize, blind, spares: Mutex::default() }))
    }
}

/// A kernel's last parameter.
#[derive(Clone)]
pub struct Hidden {
    checks: Arc<Checks>,
    index: u32,
    /// Threads may launch one kernel at once, as they do not know that a launch sets an argument.
    turn: Arc<Mutex<()>>,
}

impl Hidden {
    /// Gives a new kernel the blind buffer, so that it can be launched in ways that we do not see.
    ///
    /// # Safety
    /// `kernel` is one of the twin's, and the program's own has `index` parameters.
    pub unsafe fn new(checks: Arc<Checks>, kernel: Handle, index: u32) -> Self {
        let hidden = Self { checks, index, turn: Arc::default() };
        // SAFETY: the caller's promise.
        unsafe { hidden.set(kernel, &hidden.checks.blind) };
        hidden
    }

    pub fn of(kernel: Handle) -> Option<Self> {
        books().kernel(kernel)?.hidden.clone()
    }

    /// The same for a clone of its kernel.
    pub fn for_clone(self) -> Self {
        Self { turn: Arc::default(), ..self }
    }

    unsafe fn set(&self, kernel: Handle, buffer: &Buffer) -> Status {
        // SAFETY: the parameter takes a buffer of this context.
        unsafe { buffer.api.clSetKernelArg(kernel, self.index, size_of::<Handle>(), (&raw const buffer.handle).cast()) }
    }

    /// A buffer that no other launch is being searched with, for arguments of these sizes.
    pub fn borrow(self, layout: &Layout, sizes: impl Iterator<Item = Option<usize>>) -> Result<Loan, String> {
        let mut start = layout.start.to_vec();
        for (word, size) in start[layout.sizes..].as_chunks_mut().0.iter_mut().zip(sizes) {
            *word = size.map_or(*word, |size| (size as u64).to_le_bytes());
        }
        let spare = {
            let mut spares = lock(&self.checks.spares);
            spares
                .iter()
                .position(|spare| spare.start == start && spare.size == layout.size)
                .map(|at| spares.remove(at))
        };
        // SAFETY: the blind buffer keeps the context alive.
        let fresh = || unsafe { Buffer::new(self.checks.blind.api, self.checks.context as Handle, start, layout.size) };
        Ok(Loan { buffer: Some(spare.map_or_else(fresh, Ok)?), flags: layout.flags, hidden: self })
    }
}

/// The buffer of one launch.
pub struct Loan {
    hidden: Hidden,
    buffer: Option<Buffer>,
    /// The place of its flags.
    flags: usize,
}

impl Loan {
    /// The kernel has the buffer for as long as `enqueue` takes.
    ///
    /// # Safety
    /// `kernel` is the one whose parameter it was borrowed for.
    pub unsafe fn during(&self, kernel: Handle, enqueue: impl FnOnce() -> Status) -> Status {
        let _turn = events::why_not_block().is_none().then(|| lock(&self.hidden.turn));
        // SAFETY: the caller's promise.
        unsafe {
            self.buffer.iter().for_each(|buffer| _ = self.hidden.set(kernel, buffer));
            let status = enqueue();
            self.hidden.set(kernel, &self.hidden.checks.blind);
            status
        }
    }

    /// The flags, if the launch has changed them.
    ///
    /// # Safety
    /// The launch has ended, in the chain's queue.
    pub unsafe fn news(&mut self, chain: &mut Chain<'_>) -> Result<Option<Bytes>, String> {
        let Some(Buffer { api, handle, size, seen, .. }) = &mut self.buffer else { return Ok(None) };
        let mut flags = vec![0; *size - self.flags];
        let (queue, length, to) = (chain.queue, flags.len(), flags.as_mut_ptr());
        // SAFETY: the caller's promise. The flags outlive the wait.
        let status = chain.then(|count, waits, event| unsafe {
            api.clEnqueueReadBuffer(queue, *handle as Handle, 0, self.flags, length, to, count, waits, event)
        });
        succeeded(chain.wait(), "reading the checks").and(succeeded(status, "reading the checks"))?;
        seen.resize(length, 0);
        Ok((flags != *seen).then(|| {
            seen.clone_from(&flags);
            flags.into()
        }))
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let oldest = {
            let mut spares = lock(&self.hidden.checks.spares);
            spares.extend(self.buffer.take());
            (spares.len() > SPARES).then(|| spares.remove(0))
        };
        drop(oldest);
    }
}
