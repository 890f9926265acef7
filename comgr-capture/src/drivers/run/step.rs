//! One call of `clBuildProgram`, `clCompileProgram` or `clLinkProgram` in a running program.

use std::path::PathBuf;

use super::RunPlan;
use super::protocol::Step as Call;
use super::unit::CompiledUnit;
use crate::data::device::Device;
use crate::data::level::DebugLevel;
use crate::data::scratch::Scratch;
use crate::data::source::options::join;
use crate::runtime::behaviour::Harvested;
use crate::runtime::facts::RuntimeFacts;
use crate::runtime::variables::expand;

pub(super) struct Step {
    pub call: Call,
    pub options: String,
    /// What goes into it. A program from a binary has none.
    pub units: Vec<CompiledUnit>,
    /// At least one, and all of one runtime.
    pub devices: Vec<Device>,
    /// The program in the capture, unless the filter has left it out.
    pub program: Option<String>,
    /// Its compiler's `TMPDIR`, on runtimes that leave stages there.
    pub temp: PathBuf,
    pub ended: bool,
}

impl Step {
    pub fn runtime(&self) -> &'static RuntimeFacts {
        self.devices[0].facts()
    }

    /// Whether it passes the plan's filter.
    pub fn is_chosen(&self) -> bool {
        self.units.iter().any(|unit| unit.chosen)
    }

    pub fn link_options(&self) -> Option<String> {
        matches!(self.call, Call::Link(_)).then(|| self.options.clone())
    }

    /// Whether it makes an object or a library, which is kept only as part of what it is linked into.
    pub fn is_partial(&self) -> bool {
        matches!(self.call, Call::Compile(_))
            || self.link_options().is_some_and(|text| text.contains("-create-library"))
    }

    /// Whether all that goes into it is source.
    pub fn has_all_source(&self) -> bool {
        !matches!(&self.call, Call::Link(inputs) if inputs.contains(&None))
    }

    /// Equal for steps that make the same thing.
    pub fn identity(&self) -> String {
        let units: Vec<_> = self.units.iter().map(CompiledUnit::identity).collect();
        format!("{:?}", (units, self.link_options(), self.is_partial()))
    }

    /// What to call its program. It has units.
    pub fn name(&self) -> &str {
        &self.units.iter().find(|unit| unit.has_kernels()).unwrap_or(&self.units[0]).source.name
    }

    /// What each chosen unit is compiled with, after its own options.
    pub fn unit_options(&self, plan: &RunPlan, scratch: &Scratch) -> String {
        let (runtime, signatures) = (self.runtime(), if plan.record.is_empty() { "" } else { "-cl-kernel-arg-info" });
        let levels = runtime.levels_from(DebugLevel::asked_for(plan.keep_opt));
        let first = levels.min_by_key(|(level, _)| *level != DebugLevel::GnuInline).map_or("", |(_, options)| options);
        join([first, &expand(runtime.stages.options, Some(scratch)).unwrap_or_default(), signatures])
    }

    /// What this very call is given, after its own options.
    pub fn added_options(&self, plan: &RunPlan, scratch: &Scratch) -> String {
        match self.call {
            _ if !self.is_chosen() => String::new(),
            Call::Link(_) if !self.runtime().options.repeated => String::new(),
            _ => self.unit_options(plan, scratch),
        }
    }

    /// The stages of its units, and those that it has `found` itself. A link may show an input again.
    pub fn stages(&self, device: &Device, mut found: Vec<Harvested>) -> Vec<Harvested> {
        let earlier: Vec<_> = self.units.iter().flat_map(|unit| unit.stages(device)).collect();
        found.retain(|found| earlier.iter().all(|earlier| earlier.bytes != found.bytes));
        earlier.into_iter().chain(found).collect()
    }

    /// The log for the user, given the runtime's `own` for this call.
    pub fn log(&self, device: &Device, own: &str) -> String {
        match self.call {
            Call::Link(_) => self.units.iter().map(|unit| unit.log(device)).chain([own]).collect(),
            _ => self.units[0].source.log_for_user(own),
        }
    }
}
