//! The environment of a process that builds kernels. Ours is only ever read.

use crate::device::Device;
use crate::runtime::{self, Runtime, Variables};
use crate::scratch::Scratch;

/// What a process's variables are to bring about, beyond keeping the runtime's cache out of the way.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    /// Debug options for every build of the process.
    pub debug_options: bool,
    pub keep_opt: bool,
    /// Stages left behind.
    pub stages: bool,
}

impl Wanted {
    /// Builds as the runtime makes them on its own.
    pub const NOTHING: Self = Self { debug_options: false, keep_opt: true, stages: false };
}

/// The variables for one runtime. Options are put after those that the user already has in the variable.
pub(crate) fn variables(runtime: &dyn Runtime, scratch: Option<&Scratch>, wanted: Wanted) -> Variables {
    let mut variables = runtime.cache_variables(scratch);
    if wanted.stages {
        variables.extend(runtime.stage_variables(scratch));
    }
    if let Some((name, options)) = runtime.options_variable(wanted.keep_opt).filter(|_| wanted.debug_options) {
        let stages = scratch.filter(|_| wanted.stages).and_then(|scratch| runtime.stage_options(scratch));
        let ours = join([options, stages.unwrap_or_default()]);
        let theirs = std::env::var(name).unwrap_or_default();
        // `eval "$(ocldbg env)"` may be repeated.
        variables.push((name, if theirs.ends_with(&ours) { theirs } else { join([theirs, ours]) }));
    }
    variables.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

/// The variables for a process that will load every runtime.
pub(crate) fn of_all_runtimes(scratch: &Scratch, wanted: Wanted) -> Variables {
    runtime::ALL.iter().flat_map(|runtime| variables(*runtime, Some(scratch), wanted)).collect()
}

/// Joins option strings with single spaces.
pub(crate) fn join(parts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let parts = parts.into_iter().map(|part| part.as_ref().trim().to_owned());
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

/// How to get debug builds from a runtime with no ocldbg in between.
#[derive(Debug, serde::Serialize)]
#[non_exhaustive]
pub struct ManualSetup {
    /// The runtime's id.
    pub runtime: &'static str,
    /// The variables to set.
    pub variables: Variables,
    /// The options that the application must pass itself, where the runtime has no variable for them.
    pub options: Option<String>,
}

impl ManualSetup {
    /// For a device of this machine.
    pub fn for_device(device: &Device, keep_opt: bool) -> Self {
        Self::new(device.runtime_module(), keep_opt)
    }

    /// For a name such as `gfx942` or `pocl`, which tells the runtime without asking OpenCL.
    pub fn for_name(spec: &str, keep_opt: bool) -> Option<Self> {
        runtime::named(spec).map(|runtime| Self::new(runtime, keep_opt))
    }

    fn new(runtime: &dyn Runtime, keep_opt: bool) -> Self {
        Self {
            runtime: runtime.id(),
            variables: variables(runtime, None, Wanted { debug_options: true, keep_opt, stages: true }),
            options: runtime.options_variable(keep_opt).is_none().then(|| runtime.debug_options(keep_opt)),
        }
    }
}
