//! The memory behind a launch's arguments, and the reading of it.

use std::cell::Cell;
use std::ptr::null_mut;

use crate::api::{Handle, SUCCESS};
use crate::chain::{Chain, succeeded};
use crate::pointers::Memcpy;
use crate::protocol::{Image, Part};

/// `CL_MEM_HOST_WRITE_ONLY` and `CL_MEM_HOST_NO_ACCESS`.
const HOST_MAY_NOT_READ: usize = 1 << 7 | 1 << 9;
/// The most that a copy on the way takes of the device's memory, and that one command reads.
const RELAY: usize = 4 << 20;

/// A memory to save. Of a buffer or an allocation, only the range that the arguments cover.
pub struct Saved {
    /// What tells it from the others: the image, the whole buffer, or the allocation's start.
    pub key: usize,
    pub start: usize,
    pub end: usize,
    pub image: Option<Image>,
    /// For an allocation.
    pub copy: Option<Memcpy>,
    /// Those that all its arguments have.
    pub flags: usize,
    /// It is read through the arguments themselves, as the program may have released a sub-buffer's parent.
    pub objects: Vec<Object>,
}

/// A buffer, a sub-buffer or an image that the program holds.
pub struct Object {
    pub handle: Handle,
    pub start: usize,
    pub size: usize,
    pub flags: usize,
}

impl Object {
    fn covers(&self, other: &Self) -> bool {
        self.start <= other.start && other.start + other.size <= self.start + self.size
    }

    /// Images, and buffers that the host may not read, go through a buffer of ours.
    unsafe fn read(
        &self,
        image: Option<&Image>,
        chain: &mut Chain<'_>,
        context: Handle,
        to: *mut u8,
    ) -> Result<(), String> {
        let (api, queue, &Self { handle, size, .. }) = (chain.api, chain.queue, self);
        // SAFETY: as for [`Saved::read`]. No piece is larger than the relay, which its commands keep alive.
        unsafe {
            let read = |chain: &mut Chain<'_>, from, length: usize, to: *mut u8| {
                let mut statuses = (0..length).step_by(RELAY).map(|at| {
                    let (length, to) = (RELAY.min(length - at), to.add(at));
                    let status = chain.then(|count, waits, event| {
                        api.clEnqueueReadBuffer(queue, from, 0, at, length, to, count, waits, event)
                    });
                    if size > RELAY {
                        chain.shed(to.addr()..to.addr() + length);
                    }
                    status
                });
                statuses.find(|&status| status != SUCCESS).unwrap_or(SUCCESS)
            };
            if image.is_none() && self.flags & HOST_MAY_NOT_READ == 0 {
                return succeeded(read(chain, handle, size, to), "reading a buffer");
            }
            // A buffer is a column of bytes.
            let (row, [width, height]) = match image {
                Some(Image { extent, pixel, .. }) => (extent[0] * pixel, [extent[0], extent[1]]),
                None => (1, [1, size]),
            };
            let room = size.min(RELAY.max(row));
            let (relay, mut done, mut status) =
                (api.clCreateBuffer(context, 0, room, null_mut(), null_mut()), 0, SUCCESS);
            while done < size && status == SUCCESS {
                let (y, z) = (done / row % height, done / row / height);
                let rows = (height - y).min(room / row);
                let (origin, region, length) = ([0, y, z], [width, rows, 1], rows * row);
                let (origin, region) = (origin.as_ptr(), region.as_ptr());
                status = chain.then(|count, waits, event| match image {
                    None => api.clEnqueueCopyBuffer(queue, handle, relay, done, 0, length, count, waits, event),
                    Some(_) => {
                        api.clEnqueueCopyImageToBuffer(queue, handle, relay, origin, region, 0, count, waits, event)
                    }
                });
                if status == SUCCESS {
                    status = read(chain, relay, length, to.add(done));
                }
                done += length;
            }
            api.clReleaseMemObject(relay);
            succeeded(status, "copying a memory")
        }
    }
}

impl Saved {
    pub fn size(&self) -> usize {
        self.end - self.start
    }

    /// Enters it in `memories`. Parts of one buffer, and one buffer given twice, share an entry.
    pub fn join(self, memories: &mut Vec<Self>) -> Part {
        let part = |memory| Part { memory, offset: self.start, size: self.size(), image: None };
        let Some(place) = memories.iter().position(|saved| saved.key == self.key) else {
            let part = part(memories.len());
            memories.push(self);
            return part;
        };
        let (part, saved) = (part(place), &mut memories[place]);
        (saved.start, saved.end) = (saved.start.min(self.start), saved.end.max(self.end));
        saved.flags &= self.flags;
        for object in self.objects {
            if !saved.objects.iter().any(|known| known.covers(&object)) {
                saved.objects.retain(|known| !object.covers(known));
                saved.objects.push(object);
            }
        }
        part
    }

    /// Enqueues a copy of its contents to `to`. What lies between two sub-buffers is left as it is there.
    ///
    /// # Safety
    /// The chain's queue is of `context`, the memory's own. `to` has room for it until the chain has ended.
    pub unsafe fn read(&self, chain: &mut Chain<'_>, context: Handle, to: *mut u8) -> Result<(), String> {
        let (queue, from, size) = (chain.queue, self.key + self.start, self.size());
        // SAFETY: the caller's promise. Each object lies within the memory.
        unsafe {
            let Some(copy) = self.copy else {
                let read = |object: &Object| {
                    object.read(self.image.as_ref(), chain, context, to.add(object.start - self.start))
                };
                return self.objects.iter().try_for_each(read);
            };
            let status = chain.then(|count, waits, event| copy(queue, 0, to, from, size, count, waits, event));
            succeeded(status, "reading shared memory")
        }
    }

    /// Shows `look` its contents, with no copy where the device shares the host's memory. It blocks.
    ///
    /// # Safety
    /// The chain's queue is of `context`, the memory's own.
    pub unsafe fn view<T>(
        &self,
        chain: &mut Chain<'_>,
        context: Handle,
        look: impl FnOnce(&[u8]) -> T,
    ) -> Result<T, String> {
        const CL_MAP_READ: u64 = 1;
        let (api, queue, size) = (chain.api, chain.queue, self.size());
        // SAFETY: the caller's promise. A mapping has the size asked for until it is unmapped, and the copy outlives its commands.
        unsafe {
            let buffer = match &self.objects[..] {
                [only] if self.image.is_none() && only.flags & HOST_MAY_NOT_READ == 0 => only.handle,
                _ => {
                    let mut copy = vec![0; size];
                    let read = self.read(chain, context, copy.as_mut_ptr());
                    return succeeded(chain.wait(), "reading a memory").and(read).map(|()| look(&copy));
                }
            };
            let start = Cell::new(null_mut());
            let status = chain.then(|count, waits, event| {
                let mut status = SUCCESS;
                start.set(api.clEnqueueMapBuffer(
                    queue,
                    buffer,
                    1,
                    CL_MAP_READ,
                    0,
                    size,
                    count,
                    waits,
                    event,
                    &mut status,
                ));
                status
            });
            succeeded(status, "mapping a buffer")?;
            let seen = look(std::slice::from_raw_parts(start.get().cast(), size));
            let status = chain.then(|count, waits, event| {
                api.clEnqueueUnmapMemObject(queue, buffer, start.get(), count, waits, event)
            });
            succeeded(status, "unmapping a buffer").and(succeeded(chain.wait(), "unmapping a buffer")).map(|()| seen)
        }
    }
}
