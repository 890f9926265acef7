//! Runs a launch in the worker.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::{fs, ptr};

use cl3::command_queue::{
    enqueue_fill_buffer, enqueue_nd_range_kernel, enqueue_read_buffer, enqueue_read_image, enqueue_write_buffer,
};
use cl3::memory::{self, CL_BUFFER_CREATE_TYPE_REGION, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE};
use cl3::types::{CL_BLOCKING, cl_image_desc, cl_image_format, cl_mem, cl_sampler};
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, ClError};
use opencl3::event::Event;
use opencl3::kernel::{Kernel, set_kernel_arg};

use super::compile::BuiltProgram;
use super::opencl::{OpenDevice, failed};
use super::protocol::{Execute, PROBES_FILE, Patch, Probes, TIME_FILE};
use super::{limits, signature};
use crate::error::refusal::{Refusal, system};
use crate::launch::file::{Argument, Memory, Value};
use crate::launch::image::{Image, ImageType};
use crate::types::signature::Signature;

/// The memory objects and the samplers of a launch. They are released on drop.
#[derive(Default)]
pub(super) struct Objects {
    memories: Vec<cl_mem>,
    samplers: Vec<cl_sampler>,
}

impl Objects {
    fn add(&mut self, memory: cl_mem) -> cl_mem {
        self.memories.push(memory);
        memory
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        // SAFETY: we hold the one reference that the call which made each gave us. A sub-buffer goes before its buffer.
        unsafe {
            self.memories.iter().rev().for_each(|&memory| _ = memory::release_mem_object(memory));
            self.samplers.iter().for_each(|&sampler| _ = cl3::sampler::release_sampler(sampler));
        }
    }
}

/// What it makes goes into `objects`.
pub(super) fn run(program: &BuiltProgram, request: &Execute, objects: &mut Objects) -> Result<Signature, Refusal> {
    let (description, open) = (&request.launch, &program.device);
    description.validate().map_err(Refusal::System)?;
    limits::check_device(open, description)?;
    let kernel = program.kernel(&description.kernel)?;
    let signature = request.signature.clone().map_or_else(|| signature::read(program, &description.kernel), Ok)?;
    limits::check_arguments(&signature, description)?;

    let create = |(name, memory): (_, &Memory)| {
        let file = request.inputs.get(name).map(|file| file.as_path());
        // Runs with probes are compared with each other, so they all start alike.
        let is_filled = file.is_some() || !memory.uninitialised || request.probes.is_some();
        let patches = request.probes.iter().flat_map(|probes| &probes.patches).filter(|patch| patch.memory == *name);
        let contents = is_filled.then(|| contents(file, memory.size, patches)).transpose()?;
        // Probes report an access that a buffer's flags forbid, and the kernel is to go on after it.
        let access = memory.access.filter(|_| request.probes.is_none() || memory.image.is_some());
        Ok((name, objects.add(create_memory(open, contents, &Memory { access, ..memory.clone() })?)))
    };
    let memories = description.memory.iter().map(create).collect::<Result<BTreeMap<_, _>, Refusal>>()?;
    for (index, (_, Argument { name, value })) in description.paired(&signature)?.into_iter().enumerate() {
        if let Value::Unrecorded { reason } = value {
            return Err(Refusal::Unrecorded { argument: name.clone(), reason: reason.clone() });
        }
        let set = set_argument(open, &kernel, index as u32, value, &memories, objects);
        set.map_err(|cause| Refusal::Argument { argument: name.clone(), cause: cause.into() })?;
    }

    let queue = CommandQueue::create_default(&open.context, CL_QUEUE_PROFILING_ENABLE);
    let queue = queue.map_err(failed("clCreateCommandQueue"))?;
    let probes = request.probes.as_ref().zip(request.outputs.as_ref().map(|dir| dir.as_path().join(PROBES_FILE)));
    let probes = probes.map(|(probes, file)| {
        let (name, handle) = (String::new(), objects.add(probes_buffer(open, &queue, probes, &file)?));
        let (index, value) = (description.arguments.len() as u32, Value::Buffer { memory: name.clone(), region: None });
        set_argument(open, &kernel, index, &value, &[(&name, handle)].into(), objects).map(|()| (probes, file, handle))
    });
    let probes = probes.transpose()?;
    let note_time =
        |text: String| request.outputs.iter().try_for_each(|dir| fs::write(dir.as_path().join(TIME_FILE), &text));
    note_time(String::new()).map_err(system)?;
    let (global, sizes) = (&description.global, |sizes: Option<&[usize]>| sizes.map_or(ptr::null(), <[_]>::as_ptr));
    let (offset, local) = (sizes(description.offset.as_deref()), sizes(description.local.as_deref()));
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
    let event = Event::new(event.map_err(|code| limits::explain_enqueue(open, &kernel, code, description))?);
    wait_for_kernel(&event, &queue)?;
    let span = event.profiling_command_start().ok().zip(event.profiling_command_end().ok());
    note_time(span.map_or(0, |(start, end)| end.saturating_sub(start)).to_string()).map_err(system)?;

    if let Some(dir) = request.outputs.as_ref().filter(|_| request.probes.as_ref().is_none_or(|it| !it.omits_outputs)) {
        for (index, (name, memory)) in description.memory.iter().enumerate() {
            let file = dir.as_path().join(index.to_string());
            fs::write(file, read_memory(&queue, memories[name], memory)?).map_err(system)?;
        }
    }
    if let Some((probes, file, handle)) = probes {
        let read = |size| read_memory(&queue, handle, &Memory { size, ..Memory::default() });
        let head = probes.tail.map(|[flag, end]| read(end).map(|head| (head[flag..][..8] == [0; 8]).then_some(head)));
        let bytes = head.transpose()?.flatten().map_or_else(|| read(probes.size), Ok)?;
        // A file that is written over may be sent to the disk at once.
        fs::remove_file(&file).and_then(|()| fs::write(&file, bytes)).map_err(system)?;
    }
    Ok(signature)
}

/// A driver tells of a kernel's fault through its event, or only through `clFinish`. Which error it gives means little:
/// Intel's gives -14 for a hang, and NVIDIA's -5 or -36 for a fault and for its watchdog alike.
fn wait_for_kernel(event: &Event, queue: &CommandQueue) -> Result<(), Refusal> {
    let waited = event.wait().and_then(|()| queue.finish());
    let status = event.command_execution_status().ok().map(|status| status.0).filter(|&code| code < 0);
    match status.map(ClError).or(waited.err()) {
        None => Ok(()),
        // Memory may be allocated only as the kernel starts.
        Some(lack @ ClError(CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY)) => {
            Err(failed("the launch")(lack))
        }
        Some(error) => Err(Refusal::KernelStopped { name: error.to_string(), code: error.0 }),
    }
}

/// The last argument of a kernel with probes, which starts with the contents of `file`.
fn probes_buffer(open: &OpenDevice, queue: &CommandQueue, probes: &Probes, file: &Path) -> Result<cl_mem, Refusal> {
    keep_freed_memory();
    let start = fs::read(file).map_err(system)?;
    let buffer = create_memory(open, None, &Memory { size: probes.size, ..Memory::default() })?;
    let (queue, zeros, none) = (queue.get(), [0u8; 8], ptr::null());
    // SAFETY: the pattern is copied at once, the write blocks, and each has the size that is given.
    unsafe {
        let filled = enqueue_fill_buffer(queue, buffer, zeros.as_ptr().cast(), zeros.len(), 0, probes.size, 0, none);
        let write =
            |_| enqueue_write_buffer(queue, buffer, CL_BLOCKING, 0, start.len(), start.as_ptr().cast(), 0, none);
        let written = filled.map(Event::new).and_then(write).map(Event::new);
        written
            .map(|_| buffer)
            .inspect_err(|_| _ = memory::release_mem_object(buffer))
            .map_err(failed("preparing the probes"))
    }
}

/// Launch after launch takes buffers of the same sizes, and fresh pages cost more than the kernel may.
fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes only numbers.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 256 << 20);
    }
}

/// The first `size` bytes of a file, or else zeros, with these changes.
fn contents<'a>(
    file: Option<&Path>,
    size: usize,
    patches: impl Iterator<Item = &'a Patch>,
) -> Result<Vec<u8>, Refusal> {
    let mut bytes = vec![0; size];
    file.map(|file| File::open(file)?.read_exact(&mut bytes)).transpose().map_err(system)?;
    for Patch { origin, ranges, pattern, .. } in patches {
        ranges
            .iter()
            .flat_map(|&[start, end]| start..end)
            .for_each(|at| bytes[origin + at] = pattern[at % pattern.len()]);
    }
    Ok(bytes)
}

fn create_memory(open: &OpenDevice, mut contents: Option<Vec<u8>>, memory: &Memory) -> Result<cl_mem, Refusal> {
    let access = memory.access.map_or(CL_MEM_READ_WRITE, |access| access as _);
    let (flags, host) = match &mut contents {
        None => (access, ptr::null_mut()),
        Some(bytes) => (access | CL_MEM_COPY_HOST_PTR, bytes.as_mut_ptr().cast()),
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
    read.map(Event::new).map(|_| bytes).map_err(failed("reading the outputs"))
}

fn set_argument(
    open: &OpenDevice,
    kernel: &Kernel,
    index: u32,
    value: &Value,
    memories: &BTreeMap<&String, cl_mem>,
    objects: &mut Objects,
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
                object = objects.add(created.map_err(failed("clCreateSubBuffer"))?);
            }
            if let Value::Image { over: Some(image), .. } = value {
                // SAFETY: validation kept the image inside the buffer, whose flags it takes.
                object = objects.add(unsafe { create_image(open, image, 0, ptr::null_mut(), object) }?);
            }
            handle(object)
        }
        &Value::Sampler { normalized, addressing, filter } => {
            let created =
                cl3::sampler::create_sampler(open.context.get(), normalized.into(), addressing as _, filter as _);
            let sampler = created.map_err(failed("clCreateSampler"))?;
            objects.samplers.push(sampler);
            handle(sampler)
        }
        Value::Unrecorded { .. } => unreachable!("`run` has refused it"),
    };
    let (size, pointer) = match (&bytes, value) {
        (Some(bytes), _) => (bytes.len(), bytes.as_ptr().cast()),
        (None, &Value::Local { size }) => (size, ptr::null()),
        (None, _) => unreachable!("only local memory has no bytes"),
    };
    // SAFETY: `pointer` is null or has `size` bytes. `check_arguments` has matched the argument's kind to the parameter's,
    // so bytes from the file are never taken for a handle.
    unsafe { set_kernel_arg(kernel.get(), index, size, pointer) }.map_err(failed("clSetKernelArg"))
}
