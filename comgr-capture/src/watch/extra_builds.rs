//! The builds of a program that only some launches need. Each is made once for a device, when it is first asked for.

use std::collections::HashMap;
use std::sync::Mutex;

use ocldbg_inject::protocol::Twin;

use super::checked::Checked;
use super::kernels::Kernel;
use crate::build::clang;
use crate::job::Environment;
use crate::job::level::DebugLevel;
use crate::worker::client::{WaitLimit, Worker};

/// By the program's name and the device's id.
type Builds<T> = Mutex<HashMap<[String; 2], T>>;

/// It may be used from many threads.
pub(super) struct ExtraBuilds {
    wait_limit: WaitLimit,
    guarded: Builds<Option<Twin>>,
    /// By the kernel's name.
    never_read: Builds<HashMap<String, Vec<bool>>>,
}

impl ExtraBuilds {
    pub fn new(wait_limit: WaitLimit) -> Self {
        let (guarded, never_read) = Default::default();
        Self { wait_limit: WaitLimit { on_slow_phase: |_| {}, ..wait_limit }, guarded, never_read }
    }

    /// A build of a kernel's program that leaves bad accesses out, if one can be made.
    pub fn guarded(&self, kernel: &Kernel) -> Option<Twin> {
        let (build, job) = kernel.build.as_ref().zip(kernel.job.as_ref())?;
        let twin = || {
            let built = Checked::build(&mut Worker::new(&job.environment, &self.wait_limit).ok()?, job).ok()?.ok()?;
            let (layout, options) = (Some(built.layout()), build.load_options(DebugLevel::Plain));
            Some(Twin { binary: built.binary.into(), options, layout, may_be_mixed: true, has_sub_groups: false })
        };
        let mut all = self.guarded.lock().expect("no holder panics");
        all.entry([build.program.clone(), job.device.id.clone()]).or_insert_with(twin).clone()
    }

    /// For each of a kernel's parameters, whether it is sure not to read through that.
    pub fn never_read(&self, kernel: &Kernel) -> Option<Vec<bool>> {
        let (build, job) = kernel.build.as_ref().zip(kernel.job.as_ref())?;
        let of_each_kernel = || {
            let environment = Environment { keeps_stages: false, ..job.environment.clone() };
            let worker = Worker::new(&environment, &self.wait_limit);
            let units = worker.ok().and_then(|mut worker| clang::optimised(&mut worker, job)).unwrap_or_default();
            let of = |name: &String| Some((name.clone(), units.iter().find_map(|unit| unit.never_read(name))?));
            build.kernels.iter().filter_map(of).collect()
        };
        let mut all = self.never_read.lock().expect("no holder panics");
        let kernels = all.entry([build.program.clone(), job.device.id.clone()]).or_insert_with(of_each_kernel);
        kernels.get(&kernel.name).filter(|all| all.len() == kernel.parameters().len()).cloned()
    }
}
