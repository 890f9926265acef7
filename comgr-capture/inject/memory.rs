//! The arguments of a launch, and the reading of the memory behind them.

use std::ptr::null_mut;

use crate::api::{Api, Handle, SUCCESS};
use crate::books::{Given, books};
use crate::chain::{Chain, succeeded};
use crate::pointers::{self, Memcpy};
use crate::protocol::{Image, Known, Memory, Part, Recording, Takes, Value};
use crate::query::{Answer, CL_DEVICE_PLATFORM, ask_for};
use crate::watch::Launch;

const CL_QUEUE_CONTEXT: u32 = 0x1090;
const CL_MEM_TYPE: u32 = 0x1100;
const CL_MEM_FLAGS: u32 = 0x1101;
pub const CL_MEM_SIZE: u32 = 0x1102;
const CL_MEM_ASSOCIATED_MEMOBJECT: u32 = 0x1107;
const CL_MEM_OFFSET: u32 = 0x1108;
/// `CL_MEM_HOST_WRITE_ONLY` and `CL_MEM_HOST_NO_ACCESS`.
const HOST_MAY_NOT_READ: usize = 1 << 7 | 1 << 9;
const CL_MEM_OBJECT_BUFFER: usize = 0x10F0;
const CL_MEM_OBJECT_IMAGE1D_ARRAY: usize = 0x10F5;
const CL_MEM_OBJECT_PIPE: usize = 0x10F7;

const CL_IMAGE_FORMAT: u32 = 0x1110;
/// `CL_IMAGE_ELEMENT_SIZE`, `…ROW_PITCH`, `…WIDTH`, `…HEIGHT`, `…DEPTH` and `…ARRAY_SIZE`.
const IMAGE_SIZES: [u32; 6] = [0x1111, 0x1112, 0x1114, 0x1115, 0x1116, 0x1117];
/// `CL_SAMPLER_NORMALIZED_COORDS`, `CL_SAMPLER_ADDRESSING_MODE` and `CL_SAMPLER_FILTER_MODE`.
const SAMPLER_SETTINGS: [u32; 3] = [0x1152, 0x1153, 0x1154];

/// The most that a copy on the way takes of the device's memory.
const RELAY: usize = 16 << 20;

/// A memory to save. Of a buffer or an allocation, only the range that the arguments cover.
pub struct Saved {
    /// The memory object, or the allocation's start.
    handle: Handle,
    start: usize,
    end: usize,
    image: Option<Image>,
    copy: Option<Memcpy>,
    flags: usize,
}

/// A launch's arguments. It is of use until the program's call returns, as only the program keeps them alive.
pub struct Snapshot {
    pub context: Handle,
    pub recording: Recording,
    pub memories: Vec<Saved>,
}

impl Snapshot {
    /// # Safety
    /// The launch is that of a call of the program's, so every object among its arguments lives.
    pub unsafe fn take(launch: &Launch<'_>, known: &Known) -> Option<Self> {
        let api = launch.api;
        let (given, is_indirect) =
            books().kernel(launch.kernel).map(|kernel| (kernel.arguments.clone(), kernel.is_indirect))?;
        // SAFETY: the caller's promise.
        let context = unsafe { ask_for!(api.clGetCommandQueueInfo(launch.queue, CL_QUEUE_CONTEXT)) }?.handle();
        let (mut memories, mut arguments) = (Vec::new(), Vec::new());
        for (index, parameter) in (0..).zip(known.parameters.iter().flatten()) {
            let unrecorded = |reason: &str| Value::Unrecorded(reason.into());
            // SAFETY: the caller's promise. Bytes are taken for a handle only where the parameter takes one.
            arguments.push(unsafe {
                match (given.get(&index), parameter) {
                    (None, _) => unrecorded("it was never set, or set through an extension"),
                    (_, Takes::Other(why)) => unrecorded(why),
                    (Some(&Given::Size(size)), Takes::Local(())) => Value::Local(size),
                    (Some(Given::Size(_) | Given::Pointer(0)), _) => Value::Memory(None),
                    (Some(&Given::Pointer(address)), _) => {
                        let device = launch.device()?;
                        let platform = ask_for!(api.clGetDeviceInfo(device, CL_DEVICE_PLATFORM))?.handle();
                        match pointers::allocation(api, platform, context, address) {
                            None => unrecorded("it points to the host's own memory, whose extent is not known"),
                            Some(pointers::Allocation { start, size, flags, copy }) => {
                                let (handle, copy) = (start as Handle, Some(copy));
                                let saved =
                                    Saved { handle, start: address - start, end: size, image: None, copy, flags };
                                Value::Memory(Some(saved.join(&mut memories)))
                            }
                        }
                    }
                    (Some(Given::Bytes(bytes)), Takes::Value(()) | Takes::Local(())) => Value::Bytes(bytes.clone()),
                    (Some(Given::Bytes(bytes)), _) => match (Answer(bytes.to_vec()).handle(), parameter) {
                        (handle, _) if handle.is_null() => Value::Memory(None),
                        (handle, Takes::Sampler(())) => {
                            let setting = |&name| Some(ask_for!(api.clGetSamplerInfo(handle, name))?.number());
                            Value::Sampler(SAMPLER_SETTINGS.iter().map(setting).collect::<Option<_>>()?)
                        }
                        (handle, _) => object(api, handle, &mut memories)?,
                    },
                }
            });
        }
        for argument in &mut arguments {
            if let Value::Memory(Some(part)) = argument {
                part.offset -= memories[part.memory].start;
            }
        }
        let describe = |saved: &Saved| Memory { size: saved.size(), image: saved.image.clone(), flags: saved.flags };
        let (subject, number, sizes) = (known.id, launch.number, launch.sizes());
        let recording = Recording {
            subject,
            number,
            sizes,
            arguments,
            memories: memories.iter().map(describe).collect(),
            is_indirect,
        };
        Some(Self { context, recording, memories })
    }
}

/// Notes a memory object.
unsafe fn object(api: &Api, handle: Handle, memories: &mut Vec<Saved>) -> Option<Value> {
    // SAFETY: `handle` is a memory object, and so is its parent.
    unsafe {
        let info = |handle, name| Some(ask_for!(api.clGetMemObjectInfo(handle, name))?.number());
        let whole = |handle, start, size: usize, image| {
            Some(Saved { handle, start, end: start + size, image, copy: None, flags: info(handle, CL_MEM_FLAGS)? })
        };
        let (kind, parent) =
            (info(handle, CL_MEM_TYPE)?, info(handle, CL_MEM_ASSOCIATED_MEMOBJECT).unwrap_or(0) as Handle);
        let saved = match kind {
            CL_MEM_OBJECT_PIPE => return Some(Value::Unrecorded("it is a pipe".into())),
            CL_MEM_OBJECT_BUFFER if parent.is_null() => whole(handle, 0, info(handle, CL_MEM_SIZE)?, None)?,
            CL_MEM_OBJECT_BUFFER => whole(parent, info(handle, CL_MEM_OFFSET)?, info(handle, CL_MEM_SIZE)?, None)?,
            _ => {
                let number =
                    |name| ask_for!(api.clGetImageInfo(handle, name)).map_or(1, |answer| answer.number().max(1));
                let [pixel, row_pitch, width, height, depth, length] = IMAGE_SIZES.map(number);
                let extent = if kind == CL_MEM_OBJECT_IMAGE1D_ARRAY {
                    [width, length, 1]
                } else {
                    [width, height, depth * length]
                };
                let format = ask_for!(api.clGetImageInfo(handle, CL_IMAGE_FORMAT))?.0;
                let [channel_order, channel_type] =
                    [&format[..4], &format[4..]].map(|half| Answer(half.into()).number());
                let image = Image { kind, channel_order, channel_type, extent: extent.into(), pixel, row_pitch };
                if parent.is_null() {
                    whole(handle, 0, extent.iter().product::<usize>() * pixel, Some(image))?
                } else if info(parent, CL_MEM_TYPE)? == CL_MEM_OBJECT_BUFFER {
                    let Value::Memory(Some(part)) = object(api, parent, memories)? else { return None };
                    return Some(Value::Memory(Some(Part { image: Some(image), ..part })));
                } else {
                    return Some(Value::Unrecorded("it is an image over another image".into()));
                }
            }
        };
        Some(Value::Memory(Some(saved.join(memories))))
    }
}

impl Saved {
    pub fn size(&self) -> usize {
        self.end - self.start
    }

    /// Enters it in `memories`. Parts of one buffer, and one buffer given twice, share an entry.
    fn join(self, memories: &mut Vec<Self>) -> Part {
        let (start, end) = (self.start, self.end);
        let memory = memories.iter().position(|saved| saved.handle == self.handle).unwrap_or_else(|| {
            memories.push(self);
            memories.len() - 1
        });
        let saved = &mut memories[memory];
        (saved.start, saved.end) = (saved.start.min(start), saved.end.max(end));
        Part { memory, offset: start, size: end - start, image: None }
    }

    fn is_readable_buffer(&self) -> bool {
        self.flags & HOST_MAY_NOT_READ == 0 && self.image.is_none() && self.copy.is_none()
    }

    /// Enqueues a copy of its contents to `to`. Images, and buffers that the host may not read, go through a buffer of ours.
    ///
    /// # Safety
    /// The chain's queue is of `context`, the memory's own. `to` has room for it until the chain has ended.
    pub unsafe fn read(&self, chain: &mut Chain<'_>, context: Handle, to: *mut u8) -> Result<(), String> {
        let (api, queue, size) = (chain.api, chain.queue, self.size());
        // SAFETY: the caller's promise. No piece is larger than the relay, which its commands keep alive.
        unsafe {
            let read = |chain: &mut Chain<'_>, from, offset, length, to| {
                chain.then(|count, waits, event| {
                    api.clEnqueueReadBuffer(queue, from, 0, offset, length, to, count, waits, event)
                })
            };
            if let Some(copy) = self.copy {
                let from = self.handle as usize + self.start;
                let status = chain.then(|count, waits, event| copy(queue, 0, to, from, size, count, waits, event));
                return succeeded(status, "reading shared memory");
            }
            if self.is_readable_buffer() {
                return succeeded(read(chain, self.handle, self.start, size, to), "reading a buffer");
            }
            // A buffer is a column of bytes.
            let (row, [width, height]) = match &self.image {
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
                status = chain.then(|count, waits, event| match self.image {
                    None => api.clEnqueueCopyBuffer(
                        queue,
                        self.handle,
                        relay,
                        self.start + done,
                        0,
                        length,
                        count,
                        waits,
                        event,
                    ),
                    Some(_) => api.clEnqueueCopyImageToBuffer(
                        queue,
                        self.handle,
                        relay,
                        origin.as_ptr(),
                        region.as_ptr(),
                        0,
                        count,
                        waits,
                        event,
                    ),
                });
                if status == SUCCESS {
                    status = read(chain, relay, 0, length, to.add(done));
                }
                done += length;
            }
            api.clReleaseMemObject(relay);
            succeeded(status, "copying a memory")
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
            if !self.is_readable_buffer() {
                let mut copy = vec![0; size];
                let read = self.read(chain, context, copy.as_mut_ptr());
                return succeeded(chain.wait(), "reading a memory").and(read).map(|()| look(&copy));
            }
            let start = std::cell::Cell::new(null_mut());
            let status = chain.then(|count, waits, event| {
                let mut status = SUCCESS;
                start.set(api.clEnqueueMapBuffer(
                    queue,
                    self.handle,
                    1,
                    CL_MAP_READ,
                    self.start,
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
                api.clEnqueueUnmapMemObject(queue, self.handle, start.get(), count, waits, event)
            });
            succeeded(status, "unmapping a buffer").and(succeeded(chain.wait(), "unmapping a buffer")).map(|()| seen)
        }
    }
}
