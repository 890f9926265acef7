//! Devices.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An OpenCL device, and the runtime that it belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Device {
    /// The short name to choose it by: `gfx942`, `intel-cpu`, `pocl`.
    pub id: String,
    /// The name that the runtime gives it.
    pub name: String,
    /// The runtime: `amd`, `intel-cpu`, `intel-gpu`, `pocl`, `rusticl`, `oclgrind` or `other`.
    pub runtime: String,
    /// The platform's name.
    pub platform: String,
    /// The driver's version.
    pub driver: String,
    /// Whether it is a GPU.
    pub gpu: bool,
    /// Whether it is only a target to build for, with no hardware behind it.
    pub offline: bool,
    /// The emulator that stands in for its hardware.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub emulator: Option<String>,
    /// Its place in its machine's list of devices, which tells identical cards apart.
    pub index: usize,
}

impl Device {
    /// Whether both run the same binaries: they may differ in their place in a list, and in nothing else.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (&self.platform, &self.name, &self.driver) == (&other.platform, &other.name, &other.driver)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offline {
            true => write!(f, "{} (offline)", self.id),
            false if self.emulator.is_some() => write!(f, "{} (emulated)", self.id),
            false if self.id == self.name => f.write_str(&self.id),
            false => write!(f, "{} ({})", self.id, self.name),
        }
    }
}
