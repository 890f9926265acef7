//! The list of runtimes.

use super::facts::RuntimeFacts;
use super::{amd, intel_cpu, intel_gpu, oclgrind, other, pocl, rusticl};
use crate::device::Device;

/// Among CPU runtimes, the one that debugs best comes first. The last claims any device.
pub(crate) static ALL: &[&RuntimeFacts] = &[
    &amd::FACTS,
    &intel_gpu::FACTS,
    &intel_cpu::FACTS,
    &pocl::FACTS,
    &rusticl::FACTS,
    &oclgrind::FACTS,
    &other::FACTS,
];

/// The runtime of a device of which only the runtime's own words are known.
pub(crate) fn claiming(device: &Device) -> &'static RuntimeFacts {
    ALL.iter().copied().find(|runtime| runtime.platform.claims(device)).unwrap_or(&other::FACTS)
}

/// The runtime that a device name implies, whether or not it is installed.
pub(crate) fn named(spec: &str) -> Option<&'static RuntimeFacts> {
    let spec = spec.to_lowercase();
    ALL.iter().copied().find(|runtime| runtime.id == spec || runtime.target(&spec).is_some())
}

impl RuntimeFacts {
    /// Every runtime that is known, installed or not. Among CPU runtimes, the one that debugs best comes first.
    pub fn all() -> &'static [&'static Self] {
        ALL
    }
}

impl Device {
    /// What is known of its runtime.
    pub fn facts(&self) -> &'static RuntimeFacts {
        ALL.iter().copied().find(|runtime| runtime.id == self.runtime).unwrap_or(&other::FACTS)
    }
}
