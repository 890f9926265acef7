//! A failed OpenCL call in words, and the line of the host's code that made it.

use std::collections::HashMap;
use std::path::Path;

use dwarf_check::Location;
use dwarf_check::inspect::CodeMap;
use opencl3::error_codes::{self as cl, ClError};

use super::environment::path;
use super::protocol::{Caller, Failure, RefusedLaunch};
use super::subjects::Subject;
use crate::data::signature::{Parameter, ParameterKind};

/// A larger executable or library is not read for its lines.
const MAX_FILE: u64 = 2 << 30;

/// The innermost line that is the program's own.
pub(super) fn place(callers: &[Caller]) -> Option<Location> {
    let name = |caller: &Caller| path(&caller.file).file_name().unwrap_or_default().to_string_lossy().into_owned();
    // Past an interpreter or the C library, the lines are theirs.
    let is_theirs =
        |caller: &&Caller| ["python", "libpython", "libc.so"].iter().any(|start| name(caller).starts_with(start));
    let mut maps = HashMap::new();
    callers
        .iter()
        .take_while(|caller| !is_theirs(caller))
        .filter(|caller| !name(caller).starts_with("libOpenCL"))
        .find_map(|caller| {
            let read = || {
                let file = Some(path(&caller.file))
                    .filter(|file| file.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE))?;
                CodeMap::parse(&std::fs::read(file).ok()?).ok()
            };
            let map = maps.entry(&caller.file).or_insert_with(read).as_ref()?;
            // The call is before its return address. Only an executable that cannot be moved has its addresses as they are.
            let addresses = [caller.address.wrapping_sub(caller.base), caller.address]
                .map(|address| address.wrapping_sub(1) as u64);
            let frames = addresses.into_iter().filter_map(|address| map.frames(address).ok()).flatten();
            let is_wrapper =
                |file: &Path| file.starts_with("/usr/include") || file.parent().is_some_and(|dir| dir.ends_with("CL"));
            let lines = frames.filter_map(|frame| Some(Location { file: frame.file?, line: frame.line.into() }));
            lines.into_iter().find(|place| place.line > 0 && !is_wrapper(&place.file))
        })
}

pub(super) fn message(failure: &Failure, subject: Option<&Subject>) -> String {
    let status = -(failure.status as i32);
    let about = match (subject, &failure.launch) {
        (Some(subject), Some(launch)) => format!(" for launch {} of {}", launch.recording.number, subject.kernel),
        (Some(subject), None) => format!(" for {}", subject.kernel),
        (None, _) => String::new(),
    };
    let of_launch = || launch(status, subject?, failure.launch.as_ref()?);
    let cause = of_launch().or_else(|| call(status, failure, subject)).or_else(|| general(status).map(Into::into));
    let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
    format!("{}{about} failed with {} ({status}){cause}", failure.function, ClError(status))
}

fn launch(status: i32, subject: &Subject, launch: &RefusedLaunch) -> Option<String> {
    let list = |sizes: &[usize]| sizes.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
    if status == cl::CL_INVALID_KERNEL_ARGS {
        let unset = subject.parameters().iter().enumerate().filter(|(index, _)| !launch.set.contains(index));
        let unset: Vec<_> = unset.map(|(index, parameter)| format!("argument {index} ({})", parameter.name)).collect();
        return (!unset.is_empty())
            .then(|| format!("{} {} never set", unset.join(", "), if unset.len() == 1 { "was" } else { "were" }));
    }
    let (global, local) = (&launch.recording.sizes.global, launch.recording.sizes.local.as_deref());
    let required = subject.signature().ok().and_then(|signature| signature.required_local.as_deref());
    let is_other = |required: &&[usize]| {
        local.is_none_or(|local| required.iter().zip(local.iter().chain(&[1, 1])).any(|(a, b)| a != b))
    };
    if status != cl::CL_INVALID_WORK_GROUP_SIZE && status != cl::CL_INVALID_WORK_ITEM_SIZE {
        return None;
    }
    if let Some(required) = required.filter(is_other) {
        return Some(format!(
            "the kernel requires the local size {}, and was given {}",
            list(required),
            local.map_or("none".into(), list)
        ));
    }
    let (local, most) = (local?, launch.largest_group);
    let items = local.iter().fold(1usize, |all, &size| all.saturating_mul(size));
    if most > 0 && items > most {
        return Some(format!(
            "the local size {} makes work-groups of {items}, and the device allows this kernel at most {most}",
            list(local)
        ));
    }
    let axis = global.iter().zip(local).position(|(&global, &local)| !global.is_multiple_of(local))?;
    let place = if global.len() > 1 { format!(" in dimension {axis}") } else { String::new() };
    Some(format!("the local size {} does not divide the global size {}{place}", local[axis], global[axis]))
}

/// The cause as the call's arguments show it.
fn call(status: i32, failure: &Failure, subject: Option<&Subject>) -> Option<String> {
    let word = |at: usize| failure.words.get(at).copied();
    let beyond = |buffer: usize, offset: usize, length: usize| {
        let (size, offset, length) = (*failure.sizes.get(buffer)?, word(offset)?, word(length)?);
        (offset.saturating_add(length) > size)
            .then(|| format!("{length} bytes at offset {offset} do not fit in the buffer's {size}"))
    };
    match &*failure.function {
        "clSetKernelArg" => {
            let (index, parameters) = (word(1)? as u32 as usize, &subject?.signature().ok()?.parameters);
            let Some(parameter) = parameters.get(index) else {
                return Some(format!(
                    "there is no argument {index}, as the kernel has {} and they count from 0",
                    parameters.len()
                ));
            };
            Some(format!(
                "argument {index} ({} {}) {}",
                parameter.type_name,
                parameter.name,
                argument(status, parameter, word(2)?)?
            ))
        }
        "clCreateKernel" => Some(format!("the program has no kernel {:?}", failure.name.as_ref()?)),
        "clEnqueueReadBuffer" | "clEnqueueWriteBuffer" => beyond(0, 3, 4),
        "clEnqueueMapBuffer" | "clEnqueueFillBuffer" => beyond(0, 4, 5),
        "clEnqueueCopyBuffer" => beyond(0, 3, 5).or_else(|| beyond(1, 4, 5)),
        "clCreateBuffer" if status == cl::CL_INVALID_BUFFER_SIZE => Some(match word(2)? {
            0 => "a buffer cannot be empty".into(),
            size => format!("{size} bytes are more than the device allocates at once"),
        }),
        _ => None,
    }
}

fn argument(status: i32, parameter: &Parameter, given: usize) -> Option<String> {
    Some(match (parameter.kind, status) {
        (ParameterKind::Local, _) => "takes a size above 0, and a null pointer".into(),
        (ParameterKind::Value, cl::CL_INVALID_ARG_SIZE) => {
            format!("takes {} bytes, and was given {given}", parameter.size?)
        }
        (ParameterKind::Value, _) => "was given no value".into(),
        (_, cl::CL_INVALID_ARG_SIZE) => {
            format!("takes a handle of {} bytes, and was given {given}", size_of::<usize>())
        }
        _ => "was given no object of its kind".into(),
    })
}

fn general(status: i32) -> Option<&'static str> {
    Some(match status {
        cl::CL_BUILD_PROGRAM_FAILURE | cl::CL_COMPILE_PROGRAM_FAILURE | cl::CL_LINK_PROGRAM_FAILURE => {
            "the program does not build"
        }
        cl::CL_INVALID_BUILD_OPTIONS | cl::CL_INVALID_COMPILER_OPTIONS | cl::CL_INVALID_LINKER_OPTIONS => {
            "the runtime does not know one of the options"
        }
        cl::CL_INVALID_PROGRAM_EXECUTABLE => "the program has not been built for this device",
        cl::CL_INVALID_BINARY => "the binary is not one for this device and driver",
        cl::CL_MEM_OBJECT_ALLOCATION_FAILURE => "the device has no memory left for a buffer or image",
        cl::CL_OUT_OF_RESOURCES => {
            "the launch needs more local memory or registers than there are, or an earlier kernel has faulted"
        }
        cl::CL_OUT_OF_HOST_MEMORY => "the host has no memory left",
        cl::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => "a command that it waits for has failed",
        cl::CL_MISALIGNED_SUB_BUFFER_OFFSET => "the sub-buffer's offset is no multiple of the device's alignment",
        cl::CL_MEM_COPY_OVERLAP => "the source and the destination overlap",
        cl::CL_IMAGE_FORMAT_NOT_SUPPORTED => "the device lacks this image format",
        cl::CL_INVALID_IMAGE_SIZE => "the image is empty, or larger than the device allows",
        cl::CL_INVALID_HOST_PTR => {
            "a host pointer goes with CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR, and neither goes alone"
        }
        cl::CL_INVALID_KERNEL_ARGS => "an argument was never set",
        cl::CL_INVALID_WORK_DIMENSION => "a launch has one to three dimensions",
        cl::CL_INVALID_WORK_ITEM_SIZE => "the local size is larger in one dimension than the device allows",
        cl::CL_INVALID_GLOBAL_WORK_SIZE => "the global size is 0, or larger than the device can address",
        cl::CL_INVALID_EVENT_WAIT_LIST => {
            "the wait list and its length disagree, or it holds something that is no event"
        }
        cl::CL_INVALID_CONTEXT => "the objects belong to different contexts, or the context is none",
        cl::CL_INVALID_MEM_OBJECT
        | cl::CL_INVALID_COMMAND_QUEUE
        | cl::CL_INVALID_KERNEL
        | cl::CL_INVALID_PROGRAM
        | cl::CL_INVALID_EVENT => "the object is null, of another kind, or already released",
        _ => return None,
    })
}
