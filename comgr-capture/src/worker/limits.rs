//! Names what a device or a kernel lacks for a launch, where the runtime would give only an error code.

use std::collections::BTreeSet;

use opencl3::error_codes::CL_INVALID_WORK_GROUP_SIZE;
use opencl3::kernel::Kernel;
use regex_lite::Regex;

use super::compile::Job;
use super::opencl::{Session, failed};
use crate::launch::file::{Description, Value};
use crate::launch::{ParameterKind, Signature};

pub(super) fn check_device(session: &Session, launch: &Description) -> Result<(), String> {
    let (device, handle) = (&session.device, session.handle);
    if device.offline {
        return Err(format!("{device} has no hardware behind it, so nothing can run on it; choose another with -d"));
    }
    let largest = handle.max_mem_alloc_size().unwrap_or(u64::MAX);
    for (name, memory) in &launch.memory {
        if memory.size as u64 > largest {
            return Err(format!("{name} has {} bytes, and {device} allocates at most {largest} at once", memory.size));
        }
        if memory.image.is_some() && !handle.image_support().unwrap_or(true) {
            return Err(format!("{name} is an image, and {device} has no image support"));
        }
    }
    let alignment = (handle.mem_base_addr_align().unwrap_or(8) as usize / 8).max(1);
    let mut local = 0u64;
    for argument in &launch.arguments {
        match argument.value {
            Value::Buffer { region: Some(region), .. } if !region.offset.is_multiple_of(alignment) => {
                let (name, offset) = (&argument.name, region.offset);
                return Err(format!(
                    "{name} is a sub-buffer at byte {offset}, and {device} needs a multiple of {alignment}"
                ));
            }
            Value::Local { size } => local = local.saturating_add(size as u64),
            _ => {}
        }
    }
    match handle.local_mem_size() {
        Ok(most) if local > most => {
            Err(format!("the launch needs {local} bytes of local memory, and {device} has {most}"))
        }
        _ => Ok(()),
    }
}

pub(super) fn check_kernel(
    session: &Session,
    kernel: &Kernel,
    signature: &Signature,
    launch: &Description,
) -> Result<(), String> {
    if signature.parameters.len() != launch.arguments.len() {
        return Err(format!("the launch has {} arguments, and the kernel is {signature}", launch.arguments.len()));
    }
    for (parameter, argument) in signature.parameters.iter().zip(&launch.arguments) {
        let kind = match argument.value {
            Value::Scalar { .. } | Value::Bytes { .. } => ParameterKind::Value,
            Value::Buffer { .. } | Value::Null => ParameterKind::Buffer,
            Value::Local { .. } => ParameterKind::Local,
            Value::Image { .. } => ParameterKind::Image,
            Value::Sampler { .. } => ParameterKind::Sampler,
            Value::Unrecorded { .. } => parameter.kind,
        };
        let retyped =
            matches!(argument.value, Value::Scalar { element, .. } if parameter.element.is_some_and(|e| e != element));
        if kind != parameter.kind || retyped {
            return Err(format!("the launch's argument {} does not fit its parameter in {signature}", argument.name));
        }
    }
    let Some(local) = &launch.local else { return Ok(()) };
    let items = local.iter().fold(1usize, |product, &size| product.saturating_mul(size));
    match kernel.get_work_group_size(session.handle.id()) {
        Ok(most) if items > most => Err(format!(
            "the launch has a work-group size of {items}, and {} allows this kernel at most {most}",
            session.device
        )),
        _ => Ok(()),
    }
}

pub(super) fn explain_enqueue(code: i32, launch: &Description) -> String {
    let uneven = |local: &&Vec<usize>| launch.global.iter().zip(*local).any(|(global, local)| global % local != 0);
    match launch.local.as_ref().filter(uneven) {
        Some(local) if code == CL_INVALID_WORK_GROUP_SIZE => {
            format!("the global size {:?} must be a multiple of the local size {local:?}", launch.global)
        }
        _ => failed("clEnqueueNDRangeKernel")(code),
    }
}

/// Blames a failed build on the extensions that the device lacks, if the compiler complains of any.
pub(super) fn check_extensions(session: &Session, job: &Job, log: &str) -> Result<(), String> {
    let regex = |pattern| Regex::new(pattern).expect("the pattern is valid");
    let (named, enabled) =
        (regex(r"\b(cl_(?:khr|ext|amd|intel|nv|arm)_\w+)"), regex(r"EXTENSION\s+(cl_\w+)\s*:\s*enable"));
    let mut wanted: BTreeSet<_> = named.captures_iter(log).map(|found| found[1].to_owned()).collect();
    // Some compilers pass over the pragma in silence, and then miss the extension's functions.
    if wanted.is_empty() && log.contains("declar") && !log.contains("undeclared identifier") {
        for file in job.program.files() {
            wanted.extend(enabled.captures_iter(&String::from_utf8_lossy(&file.text)).map(|found| found[1].to_owned()));
        }
    }
    let present = session.handle.extensions().unwrap_or_default();
    wanted.retain(|name| present.split(' ').all(|has| has != name));
    match Vec::from_iter(wanted).join(", ") {
        missing if missing.is_empty() => Ok(()),
        missing => Err(format!("{log}\n{} lacks {missing}; choose another device with -d", session.device)),
    }
}
