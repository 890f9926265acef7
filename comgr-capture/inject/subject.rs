//! What a launch runs: a kernel of one build, on one device. ocldbg is asked about each once.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::api::{Api, Handle};
use crate::books::books;
use crate::client::{ask, lock};
use crate::kernels::CL_KERNEL_FUNCTION_NAME;
use crate::protocol::{Known, Request, Subject};
use crate::query::{Answer, ask_for, device_info};

const CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE: u32 = 0x1185;

/// The kernel's name, the call that built it, and the device.
type Key = (String, Option<usize>, usize);

static KNOWN: Mutex<BTreeMap<Key, Arc<Known>>> = Mutex::new(BTreeMap::new());

/// Without a device, any that the kernel is built for will do.
///
/// # Safety
/// `device` is a device.
pub unsafe fn of(api: &Api, kernel: Handle, device: Option<Handle>) -> Option<Arc<Known>> {
    let has_checks = books().kernel(kernel)?.hidden.is_some();
    let (program, built_for, call) = {
        let mut books = books();
        let program = books.kernel(kernel)?.program as Handle;
        // A queue may be on a part of the device that the program was built for.
        let builds = books.program(program).map(|program| &program.builds.devices);
        let own = |builds: &'_ BTreeMap<_, _>| {
            device.map(|device| device as usize).filter(|device| builds.contains_key(device))
        };
        let built_for = builds.and_then(|builds| own(builds).or(builds.keys().next().copied()));
        (
            program,
            built_for.map(|device| device as Handle).or(device)?,
            built_for.and_then(|device| builds?[&device].call),
        )
    };
    // SAFETY: the kernel is in the books, so it lives and so does its program.
    unsafe {
        let key = (ask_for!(api.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME))?.text(), call, built_for as usize);
        if let Some(known) = lock(&KNOWN).get(&key) {
            return Some(known.clone());
        }
        let variables =
            ask_for!(api.clGetProgramBuildInfo(program, built_for, CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE));
        let (device, variables) = (device_info(api, built_for)?, variables.map(Answer::number));
        let known = Arc::new(ask::<Known>(Request::Describe(Subject {
            kernel: key.0.clone(),
            call,
            device,
            variables,
            has_checks,
        }))?);
        lock(&KNOWN).insert(key, known.clone());
        Some(known)
    }
}
