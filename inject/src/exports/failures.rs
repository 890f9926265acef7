//! Looks at the status of the program's calls, and tells the features of those that fail.

use std::ffi::c_char;

use opencl_sys as cl;

use super::launches;
use super::status::WithStatus;
use crate::abi::dispatch::{Handle, Status, c_bytes, list};
use crate::abi::objects::{Id, Memory, Ref};
use crate::abi::system::guard;
use crate::features::{self, Details, FailedCall};
use crate::launch::call::Launch;
use crate::state::programs::programs;

/// The errors of a launch after which its queue, its kernel and its arguments are known to be sound.
const LAUNCH_ERRORS: [Status; 7] = [
    cl::CL_MEM_OBJECT_ALLOCATION_FAILURE,
    cl::CL_OUT_OF_RESOURCES,
    cl::CL_INVALID_KERNEL_ARGS,
    cl::CL_INVALID_WORK_GROUP_SIZE,
    cl::CL_INVALID_WORK_ITEM_SIZE,
    cl::CL_INVALID_GLOBAL_OFFSET,
    cl::CL_INVALID_GLOBAL_WORK_SIZE,
];

/// Whether a failure of this function is looked for. Programs ask queries in order to see whether they fail.
#[inline]
pub fn is_watched(name: &str) -> bool {
    !name.starts_with("clGet") && !name.starts_with("clSVM") && features::hear_failures()
}

/// Makes one of the program's calls, and looks at its status.
///
/// # Safety
/// `words` are the arguments of a call of `function`, which `call` makes.
pub unsafe fn watch<R: WithStatus, const N: usize>(
    function: &'static str,
    mut words: [usize; N],
    call: impl FnOnce([usize; N]) -> R,
) -> R {
    if !is_watched(function) {
        return call(words);
    }
    let mut ours = cl::CL_SUCCESS;
    if R::HAS_PLACE && words[N - 1] == 0 {
        words[N - 1] = &raw mut ours as usize;
    }
    let result = call(words);
    // SAFETY: a call that gives null has written its status there.
    let status = result.status(|| unsafe { *(words[N - 1] as *const Status) });
    // That is how a program asks whether there is a device of a type.
    if status != cl::CL_SUCCESS && status != cl::CL_DEVICE_NOT_FOUND {
        // SAFETY: the caller's promise.
        let details = guard(|| unsafe { details(function, status, &words) }).unwrap_or_default();
        features::call_failed(&FailedCall { function, status, words: &words, details });
    }
    result
}

unsafe fn details<'a>(function: &str, status: Status, words: &[usize]) -> Details<'a> {
    let mut details = Details::default();
    // SAFETY: an argument is looked into only after an error which says that it was sound, or if it is in our state.
    unsafe {
        let size = |at: usize| Ref::<Memory>::new(words[at] as Handle).number(cl::CL_MEM_SIZE).unwrap_or(0);
        let kernel = |at: usize| programs().kernel(Id(words[at])).map(|_| Ref::new(words[at] as Handle));
        match (function, status) {
            ("clCreateKernel", cl::CL_INVALID_KERNEL_NAME) => {
                details.name = Some(String::from_utf8_lossy(c_bytes(words[1] as *const c_char)).into());
            }
            (
                "clEnqueueReadBuffer" | "clEnqueueWriteBuffer" | "clEnqueueMapBuffer" | "clEnqueueFillBuffer",
                cl::CL_INVALID_VALUE,
            ) => {
                details.sizes = vec![size(1)];
            }
            ("clEnqueueCopyBuffer", cl::CL_INVALID_VALUE) => details.sizes = vec![size(1), size(2)],
            ("clEnqueueNDRangeKernel" | "clEnqueueTask", _) => {
                details.kernel = kernel(1);
                details.launch = details.kernel.filter(|_| LAUNCH_ERRORS.contains(&status)).and_then(|kernel| {
                    let sizes = match function {
                        "clEnqueueTask" => launches::TASK,
                        _ => [4, 5, 3].map(|at| list(words[at] as *const usize, (words[2] as u32).min(3))),
                    };
                    let (queue, counts) = (Ref::new(words[0] as Handle), launches::counts(kernel)?);
                    Some(Launch::new(queue, kernel, sizes, counts, counts.next_number()))
                });
            }
            _ if function.starts_with("clSetKernel") => details.kernel = kernel(0),
            _ => {}
        }
    }
    details
}
