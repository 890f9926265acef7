//! Runs a launch in the worker.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::{fs, ptr};

use cl3::command_queue::{enqueue_nd_range_kernel, enqueue_read_buffer, enqueue_read_image};
use cl3::memory::{self, CL_BUFFER_CREATE_TYPE_REGION, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE};
use cl3::types::{CL_BLOCKING, cl_image_desc, cl_image_format, cl_mem};
use opencl3::command_queue::CommandQueue;
use opencl3::event::Event;
use opencl3::kernel::{Kernel, set_kernel_arg};
use serde::{Deserialize, Serialize};

use super::compile::Job;
use super::opencl::{Machine, Session, failed};
use super::{limits, signature};
use crate::error::with_cause as text;
use crate::folder;
use crate::launch::Signature;
use crate::launch::file::{Launch, Memory, Value};
use crate::launch::image::ImageType;

/// A launch to run.
#[derive(Serialize, Deserialize)]
pub(crate) struct Execution {
    pub job: Job,
    /// The launch file.
    pub file: PathBuf,
    /// A folder that takes each memory's contents afterwards, in a file named by its place in the launch file.
    pub outputs: Option<PathBuf>,
}

impl Execution {
    /// The inner error is the log of a failed build. Memory objects and samplers are not released, as a worker runs one
    /// launch.
    pub(super) fn run(&self, machine: &Machine) -> Result<Result<Signature, String>, String> {
        let launch = Launch::read(&self.file).map_err(text)?;
        let description = &launch.description;
        let session = machine.session(&self.job.device)?;
        limits::check_device(&session, description)?;
        let compiled = self.job.compile_with_signatures(&session);
        let compiled = match compiled {
            Ok(compiled) => compiled,
            Err(log) => return limits::check_extensions(&session, &self.job, &log).map(|()| Err(log)),
        };
        let names = compiled.kernel_names();
        if !names.contains(&description.kernel) {
            return Err(format!("the program has no kernel {:?}; it has: {}", description.kernel, names.join(", ")));
        }
        let kernel = compiled.kernel(&description.kernel).or_else(|error| {
            // An interpreter finds out only now that a function has no definition.
            limits::check_extensions(
                &session,
                &self.job,
                &format!("{error}: it calls a function that is not declared"),
            )?;
            Err(error)
        })?;
        // A typedef's meaning costs another build, and is needed only to read the outputs.
        let mut signature = signature::read(&session, &kernel)?;
        if self.outputs.is_some() {
            signature::resolve_types(&self.job, &session, std::slice::from_mut(&mut signature));
        }
        limits::check_kernel(&session, &kernel, &signature, description)?;

        let create = |(name, memory)| Ok((name, create_memory(&session, launch.dir(), memory)?));
        let memories = description.memory.iter().map(create).collect::<Result<BTreeMap<_, _>, String>>()?;
        for (index, argument) in description.arguments.iter().enumerate() {
            let set = set_argument(&session, &kernel, index as u32, &argument.value, &memories);
            set.map_err(|problem| format!("argument {}: {problem}", argument.name))?;
        }

        let queue = CommandQueue::create_default(&session.context, 0).map_err(failed("clCreateCommandQueue"))?;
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
        let event = event.map_err(|code| limits::explain_enqueue(code, description))?;
        Event::new(event).wait().map_err(failed("the kernel"))?;

        if let Some(dir) = &self.outputs {
            for (index, (name, memory)) in description.memory.iter().enumerate() {
                fs::write(dir.join(index.to_string()), read_memory(&queue, memories[name], memory)?).map_err(text)?;
            }
        }
        Ok(Ok(signature))
    }
}

fn create_memory(session: &Session, dir: &Path, memory: &Memory) -> Result<cl_mem, String> {
    let mut bytes = match &memory.before {
        Some(data) => folder::read(dir, &data.file).map_err(text)?,
        None => vec![0; memory.size],
    };
    if bytes.len() != memory.size {
        return Err("a data file changed its size while the launch was starting".into());
    }
    let (context, flags) = (session.context.get(), CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR);
    let host = bytes.as_mut_ptr().cast();
    let Some(image) = &memory.image else {
        // SAFETY: `host` has the size given, and is only copied from.
        return unsafe { memory::create_buffer(context, flags, memory.size, host) }.map_err(failed("clCreateBuffer"));
    };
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
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: ptr::null_mut(),
    };
    // SAFETY: validation made the memory's size that of the image's pixels, and `host` is only copied from.
    let created = unsafe { memory::create_image(context, flags, &format, &description, host) };
    created.map_err(|code| {
        format!("{} cannot make the image {image:?}: {}", session.device, failed("clCreateImage")(code))
    })
}

fn read_memory(queue: &CommandQueue, handle: cl_mem, memory: &Memory) -> Result<Vec<u8>, String> {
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
    session: &Session,
    kernel: &Kernel,
    index: u32,
    value: &Value,
    memories: &BTreeMap<&String, cl_mem>,
) -> Result<(), String> {
    let handle = |handle: *mut c_void| Some((handle as usize).to_ne_bytes().to_vec());
    let bytes = match value {
        Value::Scalar { .. } | Value::Bytes { .. } | Value::Local { .. } => value.bytes()?,
        Value::Null => handle(ptr::null_mut()),
        Value::Image { memory } | Value::Buffer { memory, region: None } => handle(memories[memory]),
        Value::Buffer { memory, region: Some(region) } => {
            let region = [region.offset, region.size];
            // SAFETY: two `size_t` are a `cl_buffer_region`, and validation kept it inside the buffer.
            let created = unsafe {
                memory::create_sub_buffer(memories[memory], 0, CL_BUFFER_CREATE_TYPE_REGION, region.as_ptr().cast())
            };
            handle(created.map_err(failed("clCreateSubBuffer"))?)
        }
        &Value::Sampler { normalized, addressing, filter } => {
            let created =
                cl3::sampler::create_sampler(session.context.get(), normalized.into(), addressing as _, filter as _);
            handle(created.map_err(failed("clCreateSampler"))?)
        }
        Value::Unrecorded { reason } => {
            return Err(format!("it was not recorded ({reason}); give it a value in the launch file"));
        }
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
