//! The arguments of a launch.

use crate::api::{Api, Handle};
use crate::books::{Given, books};
use crate::pointers;
use crate::protocol::{Image, Known, Memory, Part, Recording, Takes, Value};
use crate::query::{Answer, CL_DEVICE_PLATFORM, ask_for};
use crate::saved::{Object, Saved};
use crate::watch::Launch;

const CL_QUEUE_CONTEXT: u32 = 0x1090;
const CL_MEM_TYPE: u32 = 0x1100;
const CL_MEM_FLAGS: u32 = 0x1101;
pub const CL_MEM_SIZE: u32 = 0x1102;
const CL_MEM_ASSOCIATED_MEMOBJECT: u32 = 0x1107;
const CL_MEM_OFFSET: u32 = 0x1108;
const CL_MEM_OBJECT_BUFFER: usize = 0x10F0;
const CL_MEM_OBJECT_IMAGE1D_ARRAY: usize = 0x10F5;
const CL_MEM_OBJECT_PIPE: usize = 0x10F7;

const CL_IMAGE_FORMAT: u32 = 0x1110;
/// `CL_IMAGE_ELEMENT_SIZE`, `…ROW_PITCH`, `…WIDTH`, `…HEIGHT`, `…DEPTH` and `…ARRAY_SIZE`.
const IMAGE_SIZES: [u32; 6] = [0x1111, 0x1112, 0x1114, 0x1115, 0x1116, 0x1117];
/// `CL_SAMPLER_NORMALIZED_COORDS`, `CL_SAMPLER_ADDRESSING_MODE` and `CL_SAMPLER_FILTER_MODE`.
const SAMPLER_SETTINGS: [u32; 3] = [0x1152, 0x1153, 0x1154];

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
                                let (copy, objects) = (Some(copy), Vec::new());
                                let saved = Saved {
                                    key: start,
                                    start: address - start,
                                    end: size,
                                    image: None,
                                    copy,
                                    flags,
                                    objects,
                                };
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
                        (handle, _) => object(api, handle, &mut memories)
                            .unwrap_or_else(|| unrecorded("the runtime does not describe it")),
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

    /// For each argument, the bytes that a kernel may reach through it. That is not known of a pointer into the middle
    /// of an allocation, which may be stepped back from.
    pub fn extents(&self) -> impl Iterator<Item = Option<usize>> {
        self.recording.arguments.iter().map(|value| match value {
            Value::Memory(Some(part)) => {
                let saved = &self.memories[part.memory];
                (saved.copy.is_none() || saved.start + part.offset == 0).then_some(part.size)
            }
            Value::Memory(None) => Some(0),
            &Value::Local(size) => Some(size),
            _ => None,
        })
    }
}

/// Notes a memory object.
unsafe fn object(api: &Api, handle: Handle, memories: &mut Vec<Saved>) -> Option<Value> {
    // SAFETY: `handle` is a memory object, and so is its parent.
    unsafe {
        let info = |handle, name| Some(ask_for!(api.clGetMemObjectInfo(handle, name))?.number());
        let within = |whole: Handle, start, size, image| {
            let flags = info(handle, CL_MEM_FLAGS)?;
            let objects = vec![Object { handle, start, size, flags }];
            Some(Saved { key: whole as usize, start, end: start + size, image, copy: None, flags, objects })
        };
        let (kind, parent) =
            (info(handle, CL_MEM_TYPE)?, info(handle, CL_MEM_ASSOCIATED_MEMOBJECT).unwrap_or(0) as Handle);
        let saved = match kind {
            CL_MEM_OBJECT_PIPE => return Some(Value::Unrecorded("it is a pipe".into())),
            CL_MEM_OBJECT_BUFFER if parent.is_null() => within(handle, 0, info(handle, CL_MEM_SIZE)?, None)?,
            CL_MEM_OBJECT_BUFFER => within(parent, info(handle, CL_MEM_OFFSET)?, info(handle, CL_MEM_SIZE)?, None)?,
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
                    within(handle, 0, extent.iter().product::<usize>() * pixel, Some(image))?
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
