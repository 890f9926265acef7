//! Tells ocldbg of each OpenCL call that fails, with what it needs to name the cause and the place.

use opencl_sys::CL_KERNEL_WORK_GROUP_SIZE;
use serde::{Deserialize, Serialize};

use super::search::{Begin, Inputs, Search, Watch};
use crate::client::ask;
use crate::features::feature::FailedCall;
use crate::launch::arguments::Arguments;
use crate::launch::description;
use crate::launch::saving::Saving;
use crate::protocol::{Caller, Evidence, FoundCall, Orders, Progress, Request};
use crate::state::commands::Label;
use crate::state::process;
use crate::state::programs::programs;
use crate::wire::encode;

pub(crate) const SEARCH: &dyn Search = &Error;

/// The evidence.
#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    pub function: String,
    pub status: i32,
    /// The call's arguments. One that is shorter than a word may have anything in the rest.
    pub words: Vec<usize>,
    /// Innermost first.
    pub callers: Vec<Caller>,
    /// The name of a kernel that could not be made.
    pub name: Option<String>,
    /// Those of the call's buffers.
    pub sizes: Vec<usize>,
    pub launch: Option<RefusedLaunch>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RefusedLaunch {
    /// The arguments that were set.
    pub set: Vec<u32>,
    pub largest_group: usize,
}

struct Error;

impl Search for Error {
    fn begin(&self, _: Begin<'_, '_>) -> Result<Box<dyn Watch>, String> {
        Ok(Box::new(Inputs::None))
    }

    fn hears_failures(&self) -> bool {
        true
    }

    fn call_failed(&self, call: &FailedCall<'_>) {
        report(call);
    }
}

fn report(FailedCall { function, status, words, details }: &FailedCall<'_>) -> Option<()> {
    let launch = details.launch.as_ref();
    let description =
        details.kernel.and_then(|kernel| description::of(kernel, launch.and_then(|it| it.queue.device())));
    let arguments = launch.zip(description.as_ref()).and_then(|(launch, known)| Arguments::of(launch, known));
    let refused = launch.and_then(|launch| {
        let set = programs().kernel(launch.kernel.id())?.arguments.keys().copied().collect();
        Some(RefusedLaunch {
            set,
            largest_group: launch.kernel.figure(launch.queue.device()?, CL_KERNEL_WORK_GROUP_SIZE),
        })
    });
    let failure = Failure {
        function: function.to_string(),
        status: *status,
        words: words.to_vec(),
        callers: Label::of_call(function).name().callers,
        name: details.name.clone(),
        sizes: details.sizes.clone(),
        launch: refused,
    };
    let evidence = Evidence { search: "error".into(), kernel: description.map(|it| it.id), bytes: encode(&failure) };
    let recording = arguments.as_ref().map(|arguments| arguments.recording.clone());
    let mut saving = Saving::new(ask::<Option<Orders>>(Request::FoundCall(FoundCall {
        evidence,
        test: process::test(),
        recording,
    }))??);
    let mut chain = launch?.chain();
    saving.save(&mut chain, &arguments?, Progress::Inputs);
    saving.end(&mut chain);
    Some(())
}
