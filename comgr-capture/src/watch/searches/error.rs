//! An OpenCL call that fails: its cause in words, and the line of the host's code that made it.

use kernel_trace::finding::{Code, Facts, Finding, LaunchId, Severity, Site};
use ocldbg_inject::protocol::Sizes;
use ocldbg_inject::searches::error::{Failure, RefusedLaunch};
use ocldbg_inject::wire::decode;
use opencl3::error_codes::{self as cl, ClError};
use serde::Serialize;

use super::method::{Examined, Method, Seen};
use crate::types::signature::{Parameter, ParameterKind};
use crate::watch::callers::{is_python, place};
use crate::watch::kernels::Kernel;

pub(super) const METHOD: &dyn Method = &Error;

static CODE: Code = Code::error(
    "error",
    "An OpenCL call of a program fails",
    "The call returned an error code, which the program may not have looked at. Its work was not done, so later \
     results can be stale or unset.",
    "mend the cause that the finding names, and have the program test the code that each call returns",
);

struct Error;

impl Method for Error {
    fn codes(&self) -> Vec<&'static Code> {
        vec![&CODE]
    }

    fn watches_calls(&self) -> bool {
        true
    }

    fn examine(&self, &Seen { evidence, kernel, recording, .. }: &Seen<'_>) -> Option<Examined> {
        let failure = decode::<Failure>(evidence)?;
        // In Python a kernel is an attribute of its program, and tools ask every object for attributes of their own.
        let is_asked = failure.name.as_ref().is_some_and(|name| name.starts_with('_') || name.starts_with("pytest"));
        (!is_asked || !failure.callers.iter().any(is_python)).then_some(())?;
        let (status, function) = (failure.status, failure.function.clone());
        let of_launch = || launch(status, kernel?, failure.launch.as_ref()?, &recording?.sizes);
        let cause = of_launch().or_else(|| call(status, &failure, kernel)).or_else(|| general(status).map(Into::into));
        let failed = FailedCall { function, status, cause, kernel: kernel.map(|kernel| kernel.name.clone()) };
        // Programs release what they may never have made, as they would pass null to `free`.
        let is_harmless = failure.function.starts_with("clRelease") && failure.words.first() == Some(&0);
        Some(Examined::from(Finding {
            severity: if is_harmless { Severity::Warning } else { Severity::Error },
            site: Site { location: place(&failure.callers), ..Site::default() },
            ..Finding::new(&CODE, failed)
        }))
    }
}

#[derive(Debug, Serialize)]
struct FailedCall {
    function: String,
    status: i32,
    cause: Option<String>,
    #[serde(skip)]
    kernel: Option<String>,
}

impl FailedCall {
    fn words(&self, about: Option<String>) -> String {
        let [about, cause] = [(" for ", &about), (": ", &self.cause)]
            .map(|(before, part)| part.as_ref().map(|part| format!("{before}{part}")).unwrap_or_default());
        format!("{}{about} failed with {} ({}){cause}", self.function, ClError(self.status), self.status)
    }
}

impl Facts for FailedCall {
    fn message(&self) -> String {
        self.words(self.kernel.clone())
    }

    fn subject(&self) -> String {
        format!("{} {}", self.function, ClError(self.status))
    }

    fn message_in(&self, launch: &LaunchId) -> String {
        self.words(Some(launch.to_string()))
    }
}

fn launch(status: i32, kernel: &Kernel, launch: &RefusedLaunch, sizes: &Sizes) -> Option<String> {
    let list = |sizes: &[usize]| sizes.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
    if status == cl::CL_INVALID_KERNEL_ARGS {
        let unset = kernel.parameters().iter().enumerate().filter(|(index, _)| !launch.set.contains(&(*index as u32)));
        let unset: Vec<_> = unset.map(|(index, parameter)| format!("argument {index} ({})", parameter.name)).collect();
        return (!unset.is_empty())
            .then(|| format!("{} {} never set", unset.join(", "), if unset.len() == 1 { "was" } else { "were" }));
    }
    let (global, local) = (&sizes.global, sizes.local.as_deref());
    let required = kernel.signature().ok().and_then(|signature| signature.required_local.as_deref());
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
fn call(status: i32, failure: &Failure, kernel: Option<&Kernel>) -> Option<String> {
    let word = |at: usize| failure.words.get(at).copied();
    let beyond = |buffer: usize, offset: usize, length: usize| {
        let (size, offset, length) = (*failure.sizes.get(buffer)?, word(offset)?, word(length)?);
        (offset.saturating_add(length) > size)
            .then(|| format!("{length} bytes at offset {offset} do not fit in the buffer's {size}"))
    };
    match &*failure.function {
        "clSetKernelArg" => {
            let (index, parameters) = (word(1)? as u32 as usize, &kernel?.signature().ok()?.parameters);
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
        "clFinish" if status == cl::CL_INVALID_COMMAND_QUEUE && word(0)? != 0 => {
            Some("a kernel in the queue has failed on the device, or the queue is already released".into())
        }
        name if name.starts_with("clRelease") && word(0)? == 0 => Some("the object is null".into()),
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
        cl::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => {
            "a command that it waits for has failed, such as a kernel on the device"
        }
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
