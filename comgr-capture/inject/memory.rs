//! The arguments of a launch that is being recorded, and the saving of the memory behind them.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::ptr::{null, null_mut};

use crate::api::{Api, Handle, SUCCESS, Status};
use crate::books::{Given, books};
use crate::protocol::{Image, Memory, Part, Takes, Value, data_file};
use crate::query::{Answer, ask_for};

const CL_MEM_TYPE: u32 = 0x1100;
const CL_MEM_FLAGS: u32 = 0x1101;
const CL_MEM_SIZE: u32 = 0x1102;
const CL_MEM_ASSOCIATED_MEMOBJECT: u32 = 0x1107;
const CL_MEM_OFFSET: u32 = 0x1108;
/// `CL_MEM_HOST_WRITE_ONLY` and `CL_MEM_HOST_NO_ACCESS`.
const HOST_MAY_NOT_READ: usize = 1 << 7 | 1 << 9;
const CL_MEM_OBJECT_BUFFER: usize = 0x10F0;
const CL_MEM_OBJECT_IMAGE1D_ARRAY: usize = 0x10F5;
const CL_MEM_OBJECT_IMAGE1D_BUFFER: usize = 0x10F6;
const CL_MEM_OBJECT_PIPE: usize = 0x10F7;

const CL_IMAGE_FORMAT: u32 = 0x1110;
/// `CL_IMAGE_ELEMENT_SIZE`, `CL_IMAGE_WIDTH`, `CL_IMAGE_HEIGHT`, `CL_IMAGE_DEPTH` and `CL_IMAGE_ARRAY_SIZE`.
const IMAGE_SIZES: [u32; 5] = [0x1111, 0x1114, 0x1115, 0x1116, 0x1117];
/// `CL_SAMPLER_NORMALIZED_COORDS`, `CL_SAMPLER_ADDRESSING_MODE` and `CL_SAMPLER_FILTER_MODE`.
const SAMPLER_SETTINGS: [u32; 3] = [0x1152, 0x1153, 0x1154];

/// How much is read at a time. It bounds what recording adds to the program's memory, and stays in the CPU's cache.
const CHUNK: usize = 4 << 20;

/// A buffer or image to save. Of a buffer, only the range that the arguments cover.
struct Saved {
    handle: Handle,
    start: usize,
    end: usize,
    image: Option<Image>,
    flags: usize,
}

/// A launch's arguments. It holds a reference to each memory until it is dropped.
pub struct Snapshot<'a> {
    api: &'a Api,
    pub arguments: Vec<Value>,
    memories: Vec<Saved>,
}

impl Drop for Snapshot<'_> {
    fn drop(&mut self) {
        for memory in &self.memories {
            // SAFETY: `add` retained it.
            unsafe { self.api.clReleaseMemObject(memory.handle) };
        }
    }
}

pub fn succeeded(status: Status, call: &str) -> Result<(), String> {
    if status == SUCCESS { Ok(()) } else { Err(format!("{call} failed with {status}")) }
}

impl<'a> Snapshot<'a> {
    /// # Safety
    /// `kernel` has just been enqueued, so every object among its arguments lives. `parameters` are its own.
    pub unsafe fn take(api: &'a Api, kernel: Handle, parameters: &[Takes]) -> Option<Self> {
        let mut snapshot = Self { api, arguments: Vec::new(), memories: Vec::new() };
        let given = books().kernel(kernel)?.arguments.clone();
        for (index, parameter) in (0..).zip(parameters) {
            let unrecorded = |reason: &str| Value::Unrecorded(reason.into());
            // SAFETY: the caller's promise. Bytes are taken for a handle only where the parameter takes one.
            let value = unsafe {
                match (given.get(&index), parameter) {
                    (None, _) => unrecorded("it was set through an extension"),
                    (Some(Given::Svm), _) => unrecorded("it is an SVM pointer"),
                    (_, Takes::Other(why)) => unrecorded(why),
                    (Some(&Given::Size(size)), Takes::Local(())) => Value::Local(size),
                    (Some(Given::Size(_)), _) => Value::Memory(None),
                    (Some(Given::Bytes(bytes)), Takes::Value(()) | Takes::Local(())) => Value::Bytes(bytes.clone()),
                    (Some(Given::Bytes(bytes)), _) => match (Answer(bytes.to_vec()).handle(), parameter) {
                        (handle, _) if handle.is_null() => Value::Memory(None),
                        (handle, Takes::Sampler(())) => {
                            let setting = |&name| Some(ask_for!(api.clGetSamplerInfo(handle, name))?.number());
                            Value::Sampler(SAMPLER_SETTINGS.iter().map(setting).collect::<Option<_>>()?)
                        }
                        (handle, _) => snapshot.add(handle)?,
                    },
                }
            };
            snapshot.arguments.push(value);
        }
        for argument in &mut snapshot.arguments {
            if let Value::Memory(Some(part)) = argument {
                part.offset -= snapshot.memories[part.memory].start;
            }
        }
        Some(snapshot)
    }

    /// Notes a memory object. Sub-buffers of one buffer, and one buffer given twice, share an entry.
    unsafe fn add(&mut self, handle: Handle) -> Option<Value> {
        let api = self.api;
        // SAFETY: `handle` is a memory object, and so is its parent.
        unsafe {
            let info = |handle, name| Some(ask_for!(api.clGetMemObjectInfo(handle, name))?.number());
            let (root, offset, size, image) = match info(handle, CL_MEM_TYPE)? {
                CL_MEM_OBJECT_PIPE => return Some(Value::Unrecorded("it is a pipe".into())),
                CL_MEM_OBJECT_IMAGE1D_BUFFER => return Some(Value::Unrecorded("it is an image over a buffer".into())),
                CL_MEM_OBJECT_BUFFER => match info(handle, CL_MEM_ASSOCIATED_MEMOBJECT)? {
                    0 => (handle, 0, info(handle, CL_MEM_SIZE)?, None),
                    parent => (parent as Handle, info(handle, CL_MEM_OFFSET)?, info(handle, CL_MEM_SIZE)?, None),
                },
                kind => {
                    let number =
                        |name| ask_for!(api.clGetImageInfo(handle, name)).map_or(1, |answer| answer.number().max(1));
                    let [pixel, width, height, depth, length] = IMAGE_SIZES.map(number);
                    let extent = if kind == CL_MEM_OBJECT_IMAGE1D_ARRAY {
                        [width, length, 1]
                    } else {
                        [width, height, depth * length]
                    };
                    let format = ask_for!(api.clGetImageInfo(handle, CL_IMAGE_FORMAT))?.0;
                    let [channel_order, channel_type] =
                        [&format[..4], &format[4..]].map(|half| Answer(half.into()).number());
                    let image = Image { kind, channel_order, channel_type, extent: extent.into() };
                    (handle, 0, extent.iter().product::<usize>() * pixel, Some(image))
                }
            };
            let flags = info(root, CL_MEM_FLAGS)?;
            let memory = self.memories.iter().position(|saved| saved.handle == root).unwrap_or_else(|| {
                api.clRetainMemObject(root);
                self.memories.push(Saved { handle: root, start: offset, end: 0, image, flags });
                self.memories.len() - 1
            });
            let saved = &mut self.memories[memory];
            (saved.start, saved.end) = (saved.start.min(offset), saved.end.max(offset + size));
            Some(Value::Memory(Some(Part { memory, offset, size })))
        }
    }

    pub fn memories(&self) -> Vec<Memory> {
        let describe =
            |saved: &Saved| Memory { size: saved.end - saved.start, image: saved.image.clone(), flags: saved.flags };
        self.memories.iter().map(describe).collect()
    }

    /// Writes each memory to its data file in `folder`. A faulty kernel changes read-only memory too.
    ///
    /// # Safety
    /// `queue` is an in-order queue of `context`, which is the memories' own.
    pub unsafe fn save(&self, context: Handle, queue: Handle, folder: &Path, after: bool) -> Result<(), String> {
        for (index, saved) in self.memories.iter().enumerate() {
            let path = folder.join(data_file(index, after));
            let file = File::create(&path).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
            // SAFETY: the caller's promise.
            unsafe { saved.save(self.api, context, queue, file) }?;
        }
        Ok(())
    }
}

impl Saved {
    /// Images, and buffers that the host may not read, are first copied to a buffer of ours.
    unsafe fn save(&self, api: &Api, context: Handle, queue: Handle, mut file: File) -> Result<(), String> {
        let size = self.end - self.start;
        // A buffer is one long row.
        let (row, [width, height]) = match &self.image {
            Some(Image { extent, .. }) => (size / (extent[1] * extent[2]), [extent[0], extent[1]]),
            None => (1, [1, size]),
        };
        let mut chunk = vec![0u8; size.min(CHUNK.max(row))];
        // SAFETY: the objects are the caller's or made here. No piece is larger than `chunk`, which is the size of the
        // relay too, and each read blocks.
        unsafe {
            let direct = self.flags & HOST_MAY_NOT_READ == 0 && self.image.is_none();
            let relay =
                if direct { null_mut() } else { api.clCreateBuffer(context, 0, chunk.len(), null_mut(), null_mut()) };
            let mut done = 0;
            let mut copy = || {
                while done < size {
                    let (y, z) = (done / row % height, done / row / height);
                    let rows = (height - y).min(chunk.len() / row);
                    let (offset, length) = (self.start + done, rows * row);
                    let copied = match self.image {
                        _ if direct => SUCCESS,
                        None => {
                            api.clEnqueueCopyBuffer(queue, self.handle, relay, offset, 0, length, 0, null(), null_mut())
                        }
                        Some(_) => {
                            let (origin, region) = ([0, y, z], [width, rows, 1]);
                            api.clEnqueueCopyImageToBuffer(
                                queue,
                                self.handle,
                                relay,
                                origin.as_ptr(),
                                region.as_ptr(),
                                0,
                                0,
                                null(),
                                null_mut(),
                            )
                        }
                    };
                    succeeded(copied, "copying a memory")?;
                    let (from, offset) = if direct { (self.handle, offset) } else { (relay, 0) };
                    let read = api.clEnqueueReadBuffer(
                        queue,
                        from,
                        1,
                        offset,
                        length,
                        chunk.as_mut_ptr(),
                        0,
                        null(),
                        null_mut(),
                    );
                    succeeded(read, "reading a memory")?;
                    file.write_all(&chunk[..length]).map_err(|error| format!("cannot write a data file: {error}"))?;
                    done += length;
                }
                Ok(())
            };
            let result = copy();
            if !relay.is_null() {
                api.clReleaseMemObject(relay);
            }
            result
        }
    }
}
