//! Gets an event of each of the program's transfers, and looks at the events that have ended when it has waited.

use std::ptr::null_mut;

use opencl_sys as cl;

use super::status::WithStatus;
use super::transfers;
use crate::abi::dispatch::Handle;
use crate::abi::objects::{Event, Id, Owned, Ref};
use crate::abi::system::guard;
use crate::features::timing;
use crate::protocol::Work;

fn is_transfer(name: &str) -> bool {
    let verbs = ["Read", "Write", "Copy", "Fill", "Map", "Unmap", "Mem", "Migrate"];
    let rest = name.strip_prefix("clEnqueue").unwrap_or_default().trim_start_matches("SVM");
    verbs.iter().any(|verb| rest.starts_with(verb))
}

#[inline]
pub fn is_watched(name: &str) -> bool {
    timing::is_wanted()
        && (is_transfer(name) || matches!(name, "clFinish" | "clWaitForEvents" | "clReleaseCommandQueue"))
}

/// Makes one of the program's calls.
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
    let mut ours: Handle = null_mut();
    let place = is_transfer(function).then(|| words.len() - 1 - usize::from(R::HAS_PLACE));
    place.filter(|&place| words[place] == 0).inspect(|&place| words[place] = &raw mut ours as usize);
    let (called, result) = (timing::now(), call(words));
    guard(|| {
        if let Some(place) = place.filter(|_| result.status(|| cl::CL_INVALID_VALUE) == cl::CL_SUCCESS) {
            // SAFETY: the caller's promise, for a call that has succeeded, and so has put an event in that place.
            let (event, bytes) = unsafe {
                let theirs = || Ref::<Event>::new(*(words[place] as *const Handle)).retain();
                (
                    if ours.is_null() { theirs() } else { Owned::take(ours) },
                    transfers::bytes(function, &words, result.word()),
                )
            };
            timing::enqueued(Id(words[0]), event.into(), Work::Transfer { function: function.into(), bytes }, called);
        }
        timing::log_ended();
    });
    result
}
