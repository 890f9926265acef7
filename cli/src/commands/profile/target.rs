//! The GPU that a profile models, and what its compiler says of the kernel.

use anyhow::{Context, Result};
use comgr_capture::{Builder, Device, Launch, Plan, PlannedProgram, WaitLimit};
use dwarf_check::targets;

use crate::listing::{View, facts};
use crate::output::clean;
use crate::profiled::Resources;

#[derive(Clone)]
pub struct Target {
    pub name: String,
    pub lanes: u64,
}

impl Default for Target {
    fn default() -> Self {
        Self { name: "64".into(), lanes: 64 }
    }
}

impl std::str::FromStr for Target {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let lanes = targets::wave_size(name).or(name.parse().ok().filter(|lanes| [8, 16, 32, 64].contains(lanes)));
        let advice =
            "give an AMD target such as gfx942, a product such as mi300x, or the lanes of a wave: 8, 16, 32 or 64";
        Ok(Self { name: name.into(), lanes: lanes.ok_or(advice)? })
    }
}

impl Target {
    /// There is none if only the lanes were given.
    pub fn processor(&self) -> Option<&str> {
        targets::wave_size(&self.name).map(|_| targets::of_product(&self.name).unwrap_or(&self.name))
    }

    /// Those of the code that ships, if a runtime here builds that.
    pub fn resources(&self, launch: &Launch, devices: &[Device], wait_limit: &WaitLimit) -> Result<Option<Resources>> {
        let Some(processor) = self.processor() else { return Ok(None) };
        let Ok(device) = Device::select(devices, processor) else {
            note!("note: no runtime here builds for {processor}, so the occupancy, spills and scratch are left out");
            return Ok(None);
        };
        let mut plan = Plan::default();
        (plan.programs, plan.devices, plan.release) =
            (vec![PlannedProgram::of_launch(launch)], vec![device.clone()], true);
        let folder = tempfile::Builder::new().prefix("ocldbg-").tempdir().context("cannot make a temp folder")?;
        let staged = Builder::start(false, wait_limit)?.stage(&plan, &folder.path().join("capture"), |_| {})?;
        let build = staged.capture().select_one(None, None, None)?;
        let (view, verdict) = (View::new(staged.capture(), build), staged.capture().check(build)?);
        let Some(kernel) = facts::kernels(&view, verdict.as_ref()).into_iter().find(|it| it.name == launch.kernel())
        else {
            let why = build.diagnostics();
            note!(
                "note: the kernel does not build for {processor}, so it has no occupancy: {}",
                clean(why.lines().next().unwrap_or_default())
            );
            return Ok(None);
        };
        Ok(Some(Resources {
            limited_by: kernel.limits(),
            dynamic_stack: kernel.dynamic_stack,
            figures: kernel.resources,
        }))
    }
}
