//! What ocldbg knows of a kernel of one build, on one device. It is asked about each once.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::abi::objects::{DeviceRef, Id, Kernel, Ref};
use crate::abi::system::lock;
use crate::client::ask;
use crate::protocol::{Description, LaunchedKernel, Request};
use crate::state::programs::programs;

/// The kernel's name, the call that built it, and the device.
type Key = (String, Option<usize>, Id);

static KNOWN: Mutex<BTreeMap<Key, Arc<Description>>> = Mutex::new(BTreeMap::new());

/// Without a device, any that the kernel is built for will do.
pub fn of(kernel: Ref<'_, Kernel>, device: Option<DeviceRef>) -> Option<Arc<Description>> {
    let (has_checks, build) = {
        let mut programs = programs();
        let (program, has_checks) = programs.kernel(kernel.id()).map(|it| (it.program, it.hidden.is_some()))?;
        // A queue may be on a part of the device that the program was built for.
        let build = programs.program(program).and_then(|program| {
            let builds = &program.builds.devices;
            device.and_then(|device| builds.get(&device.id())).or(builds.values().next())
        });
        (has_checks, build.map(|build| (build.device, build.call)))
    };
    let (device, call) = build.or(device.map(|device| (device, None)))?;
    let key = (kernel.name()?, call, device.id());
    if let Some(known) = lock(&KNOWN).get(&key) {
        return Some(known.clone());
    }
    let launched = LaunchedKernel { name: key.0.clone(), call, device: device.describe()?, has_checks };
    let known = Arc::new(ask::<Description>(Request::Describe(launched))?);
    lock(&KNOWN).insert(key, known.clone());
    Some(known)
}
