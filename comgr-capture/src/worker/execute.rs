//! Runs a launch in the worker.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::path::Path;
use std::{fs, ptr};

use cl3::command_queue::{enqueue_nd_range_kernel, enqueue_read_buffer, enqueue_read_image};
use cl3::memory::{self, CL_BUFFER_CREATE_TYPE_REGION, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE};
use cl3::types::{CL_BLOCKING, cl_image_desc, cl_image_format, cl_mem};
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::event::Event;
use opencl3::kernel::{Kernel, set_kernel_arg};

use super::compile::BuiltProgram;
use super::opencl::{OpenDevice, failed};
use super::{limits, signature};
use crate::data::folder::{self, RelPath};
use crate::data::launch::file::{Argument, DataFile, Launch, Memory, Value};
use crate::data::launch::image::{Image, ImageType};
use crate::data::protocol::{Execute, PROBES_FILE, TIME_FILE};
use crate::data::refusal::{Refusal, system};
use crate::data::signature::Signature;

/// Memory objects and samplers are not released, as a worker runs one launch.
pub(super) fn run(program: &BuiltProgram, request: &Execute) -> Result<Signature, Refusal> {
    let launch = Launch::read(request.launch_file.as_path()).map_err(system)?;
    let (description, open) = (&launch.description, &program.device);
    limits::check_device(open, description)?;
    let kernel = program.kernel(&description.kernel)?;
    let signature = request.signature.clone().map_or_else(|| signature::read(program, &description.kernel), Ok)?;
    limits::check_kernel(open, &kernel, &signature, description)?;

    let create = |(name, memory)| Ok((name, create_memory(open, launch.dir(), memory)?));
    let memories = description.memory.iter().map(create).collect::<Result<BTreeMap<_, _>, Refusal>>()?;
    for (index, (_, Argument { name, value })) in description.paired(&signature)?.into_iter().enumerate() {
        if let Value::Unrecorded { reason } = value {
            return Err(Refusal::Unrecorded { argument: name.clone(), reason: reason.clone() });
        }
        let set = set_argument(open, &kernel, index as u32, value, &memories);
        set.map_err(|cause| Refusal::Argument { argument: name.clone(), cause: cause.into() })?;
    }

    let probes_dir = request.outputs.as_ref().filter(|_| request.has_probes).map(|dir| dir.as_path());
    let probes = probes_dir.map(|dir| give_probes(open, &kernel, description.arguments.len(), dir)).transpose()?;

    let queue = CommandQueue::create_default(&open.context, CL_QUEUE_PROFILING_ENABLE);
    let queue = queue.map_err(failed("clCreateCommandQueue"))?;
    let note_time =
        |text: String| request.outputs.iter().try_for_each(|dir| fs::write(dir.as_path().join(TIME_FILE), &text));
    note_time(String::new()).map_err(system)?;
    let (global, sizes) = (launch.global(), |sizes: Option<&[usize]>| sizes.map_or(ptr::null(), <[_]>::as_ptr));
    let (offset, local) = (sizes(launch.offset()), sizes(launch.local()));
    // SAFETY: validation gave the three lists one length, and every argument is set.
    let event = unsafe {
        enqueue_nd_range_kernel(
            queue.get(),
            kernel.get(),
            global.len() as u32,
            offset,
            global.as_ptr(),
            local,
            0,
            ptr::null(),
        )
    };
    let event = Event::new(event.map_err(|code| limits::explain_enqueue(code, description))?);
    event.wait().map_err(failed("the kernel"))?;
    let span = event.profiling_command_start().ok().zip(event.profiling_command_end().ok());
    note_time(span.map_or(0, |(start, end)| end.saturating_sub(start)).to_string()).map_err(system)?;

    if let Some(dir) = &request.outputs {
        for (index, (name, memory)) in description.memory.iter().enumerate() {
            let file = dir.as_path().join(index.to_string());
            fs::write(file, read_memory(&queue, memories[name], memory)?).map_err(system)?;
        }
    }
    if let Some((dir, (handle, memory))) = probes_dir.zip(probes) {
        fs::write(dir.join(PROBES_FILE), read_memory(&queue, handle, &memory)?).map_err(system)?;
    }
    Ok(signature)
}

/// Gives a kernel with probes its last argument, from the file in `dir`.
fn give_probes(open: &OpenDevice, kernel: &Kernel, index: usize, dir: &Path) -> Result<(cl_mem, Memory), Refusal> {
    let size = dir.join(PROBES_FILE).metadata().map_err(system)?.len() as usize;
    let before = Some(DataFile { file: RelPath::confine(PROBES_FILE), crc32: None });
    let memory = Memory { size, image: None, access: None, before, uninitialised: false, after: None };
    let (name, handle) = (String::new(), create_memory(open, dir, &memory)?);
    let value = Value::Buffer { memory: name.clone(), region: None };
    set_argument(open, kernel, index as u32, &value, &[(&name, handle)].into())?;
    Ok((handle, memory))
}

fn create_memory(open: &OpenDevice, dir: &Path, memory: &Memory) -> Result<cl_mem, Refusal> {
    let mut bytes = match &memory.before {
        Some(data) => folder::read(dir, &data.file).map_err(system)?,
        None => vec![0; memory.size],
    };
    if bytes.len() != memory.size {
        return Err(Refusal::System("a data file changed its size while the launch was starting".into()));
    }
    let access = memory.access.map_or(CL_MEM_READ_WRITE, |access| access as _);
    let (flags, host) = match memory.uninitialised && memory.before.is_none() {
        true => (access, ptr::null_mut()),
        false => (access | CL_MEM_COPY_HOST_PTR, bytes.as_mut_ptr().cast()),
    };
    let context = open.context.get();
    let Some(image) = &memory.image else {
        // SAFETY: `host` is null or has the size given, and is only copied from.
        return unsafe { memory::create_buffer(context, flags, memory.size, host) }.map_err(failed("clCreateBuffer"));
    };
    // SAFETY: validation made the memory's size that of the image's pixels, and `host` is only copied from.
    unsafe { create_image(open, image, flags, host, ptr::null_mut()) }
}

/// # Safety
/// `host` is null, or holds the image's pixels. `buffer` is null, or a buffer with room for them.
unsafe fn create_image(
    open: &OpenDevice,
    image: &Image,
    flags: u64,
    host: *mut c_void,
    buffer: cl_mem,
) -> Result<cl_mem, Refusal> {
    let [width, height, depth] = image.extent;
    let format = cl_image_format {
        image_channel_order: image.channel_order as _,
        image_channel_data_type: image.channel_type as _,
    };
    let description = cl_image_desc {
        image_type: image.kind as _,
        image_width: width,
        image_height: height,
        image_depth: depth,
        image_array_size: if image.kind == ImageType::Image1dArray { height } else { depth },
        image_row_pitch: image.row_pitch.filter(|_| image.kind != ImageType::Image1dBuffer).unwrap_or(0),
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer,
    };
    // SAFETY: the caller's promise.
    let created = unsafe { memory::create_image(open.context.get(), flags, &format, &description, host) };
    created.map_err(|code| Refusal::Image {
        device: open.device.to_string(),
        image: format!("{image:?}"),
        cause: failed("clCreateImage")(code).into(),
    })
}

fn read_memory(queue: &CommandQueue, handle: cl_mem, memory: &Memory) -> Result<Vec<u8>, Refusal> {
    let mut bytes = vec![0u8; memory.size];
    let (queue, host, none) = (queue.get(), bytes.as_mut_ptr().cast(), ptr::null());
    // SAFETY: the read blocks, and `host` has the memory's size.
    let read = unsafe {
        match &memory.image {
            None => enqueue_read_buffer(queue, handle, CL_BLOCKING, 0, memory.size, host, 0, none),
            Some(image) => enqueue_read_image(
                queue,
                handle,
                CL_BLOCKING,
                [0; 3].as_ptr(),
                image.extent.as_ptr(),
                0,
                0,
                host,
                0,
                none,
            ),
        }
    };
    read.map(|_| bytes).map_err(failed("reading the outputs"))
}

fn set_argument(
    open: &OpenDevice,
    kernel: &Kernel,
    index: u32,
    value: &Value,
    memories: &BTreeMap<&String, cl_mem>,
) -> Result<(), Refusal> {
    let handle = |handle: *mut c_void| Some((handle as usize).to_ne_bytes().to_vec());
    let bytes = match value {
        Value::Scalar { .. } | Value::Bytes { .. } | Value::Local { .. } => value.bytes().map_err(Refusal::System)?,
        Value::Null => handle(ptr::null_mut()),
        Value::Buffer { memory, .. } | Value::Image { memory, .. } => {
            let mut object = memories[memory];
            if let Some(region) = value.region().map(|region| [region.offset, region.size]) {
                // SAFETY: two `size_t` are a `cl_buffer_region`, and validation kept it inside the buffer.
                let created = unsafe {
                    memory::create_sub_buffer(object, 0, CL_BUFFER_CREATE_TYPE_REGION, region.as_ptr().cast())
                };
                object = created.map_err(failed("clCreateSubBuffer"))?;
            }
            if let Value::Image { over: Some(image), .. } = value {
                // SAFETY: validation kept the image inside the buffer, whose flags it takes.
                object = unsafe { create_image(open, image, 0, ptr::null_mut(), object) }?;
            }
            handle(object)
        }
        &Value::Sampler { normalized, addressing, filter } => {
            let created =
                cl3::sampler::create_sampler(open.context.get(), normalized.into(), addressing as _, filter as _);
            handle(created.map_err(failed("clCreateSampler"))?)
        }
        Value::Unrecorded { .. } => unreachable!("`run` has refused it"),
    };
    let (size, pointer) = match (&bytes, value) {
        (Some(bytes), _) => (bytes.len(), bytes.as_ptr().cast()),
        (None, &Value::Local { size }) => (size, ptr::null()),
        (None, _) => unreachable!("only local memory has no bytes"),
    };
    // SAFETY: `pointer` is null or has `size` bytes. `check_kernel` has matched the argument's kind to the parameter's,
    // so bytes from the file are never taken for a handle.
    unsafe { set_kernel_arg(kernel.get(), index, size, pointer) }.map_err(failed("clSetKernelArg"))
}
