//! The variables of a process that builds kernels. Our own are only ever read.

use super::facts::{RuntimeFacts, Settings};
use super::registry;
use crate::device::Device;
use crate::job::Variables;
use crate::job::level::DebugLevel;
use crate::job::scratch::Scratch;
use crate::source::options::join;

/// `text` with the folders of `scratch` in it. `None` if it needs one, and there is none.
pub(crate) fn expand(text: &str, scratch: Option<&Scratch>) -> Option<String> {
    let Some(scratch) = scratch else { return (!text.contains('{')).then(|| text.into()) };
    let folders = [("{temp}", scratch.temp()), ("{dumps}", scratch.dumps()), ("{cache}", scratch.cache())];
    Some(folders.iter().fold(text.into(), |text: String, (name, dir)| text.replace(name, &dir.to_string_lossy())))
}

/// The user's variables that would hide a build's log or stages from us.
pub(crate) fn harmful() -> impl Iterator<Item = &'static str> {
    registry::ALL.iter().flat_map(|runtime| runtime.variables.harmful).copied()
}

/// The variables for a process that will load every runtime.
pub(crate) fn of_all_runtimes(scratch: &Scratch, keeps_stages: bool) -> Variables {
    let mut variables: Variables =
        registry::ALL.iter().flat_map(|runtime| runtime.private_variables(Some(scratch), keeps_stages)).collect();
    variables.insert("TMPDIR".into(), scratch.temp().display().to_string());
    variables
}

impl RuntimeFacts {
    /// The variables that keep its cache out of the way and, if that is wanted, its stages.
    pub(crate) fn private_variables(&self, scratch: Option<&Scratch>, keeps_stages: bool) -> Variables {
        let stages: Settings = if keeps_stages { self.stages.variables } else { &[] };
        let all = self.variables.cache.iter().chain(stages);
        all.filter_map(|(name, value)| Some(((*name).into(), expand(value, scratch)?))).collect()
    }

    /// The variables that give every build of a process debug information, and keep its stages.
    pub(crate) fn process_wide_variables(&self, scratch: Option<&Scratch>, keep_opt: bool) -> Variables {
        let mut variables = self.private_variables(scratch, true);
        if let Some(variable) = &self.options.variable {
            let level = if keep_opt { variable.optimised } else { variable.unoptimised };
            let ours = join([level, &expand(self.stages.options, scratch).unwrap_or_default()]);
            let theirs = std::env::var(variable.name).unwrap_or_default();
            // They may have been set in this way before.
            variables.insert(variable.name.into(), if theirs.ends_with(&ours) { theirs } else { join([theirs, ours]) });
        }
        variables
    }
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
        Self::new(device.facts(), keep_opt)
    }

    /// For a name such as `gfx942` or `pocl`, which tells the runtime without asking OpenCL.
    pub fn for_name(spec: &str, keep_opt: bool) -> Option<Self> {
        registry::named(spec).map(|runtime| Self::new(runtime, keep_opt))
    }

    fn new(runtime: &RuntimeFacts, keep_opt: bool) -> Self {
        let first = runtime.levels_from(DebugLevel::asked_for(keep_opt)).next();
        Self {
            runtime: runtime.id,
            variables: runtime.process_wide_variables(None, keep_opt),
            options: first.filter(|_| runtime.options.variable.is_none()).map(|(_, options)| options.into()),
        }
    }
}
