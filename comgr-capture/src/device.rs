//! Devices, and choosing one from what a user types.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::runtime::{self, Runtime};

/// An OpenCL device, and the runtime that it belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Device {
    /// The short name that `-d` takes: `gfx942`, `intel-cpu`, `pocl`.
    pub id: String,
    /// The name that the runtime gives it.
    pub name: String,
    /// The runtime: `amd`, `intel-cpu`, `intel-gpu`, `pocl`, `oclgrind` or `other`.
    pub runtime: String,
    /// The platform's name.
    pub platform: String,
    /// The driver's version.
    pub driver: String,
    /// Whether it is a GPU.
    pub gpu: bool,
    /// Whether it is only a target to build for, with no hardware behind it.
    pub offline: bool,
    /// Its place in its machine's list of devices, which tells identical cards apart.
    pub index: usize,
}

/// How well a device answers to a name. The least is the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    Hardware,
    Exact,
    Family,
    Part,
}

impl Device {
    /// Names a device from what its runtime says of it.
    pub(crate) fn identify(platform: String, name: String, driver: String, gpu: bool) -> Self {
        let mut device = Self { name, platform, driver, gpu, ..Self::default() };
        let runtime = runtime::claiming(&device);
        device.runtime = runtime.id().into();
        device.id = runtime.device_id(&device);
        device.offline = runtime.is_offline(&device);
        device
    }

    pub(crate) fn runtime_module(&self) -> &'static dyn Runtime {
        runtime::by_id(&self.runtime)
    }

    /// The products that have this target, in the spelling that `-d` takes.
    pub fn products(&self) -> Vec<&'static str> {
        self.runtime_module().products(self)
    }

    pub(crate) fn fit(&self, spec: &str) -> Option<Fit> {
        let spec = spec.to_lowercase();
        let runtime = self.runtime_module();
        if let Some(target) = runtime.target(&spec) {
            // `gfx942` fits `gfx942:sramecc+:xnack-`: a feature that is not named may have either setting.
            let mut parts = target.split(':');
            let fits = parts.next() == self.id.split(':').next() && parts.all(|f| self.id.split(':').any(|g| f == g));
            return fits.then_some(match (self.offline, target == self.id) {
                (false, _) => Fit::Hardware,
                (true, true) => Fit::Exact,
                (true, false) => Fit::Family,
            });
        }
        if self.id == spec {
            return Some(Fit::Exact);
        }
        let named = [&self.name, &self.platform, &self.runtime].iter().any(|text| text.to_lowercase().contains(&spec));
        (named && !self.offline).then_some(Fit::Part)
    }

    /// The device that `spec` names: an id, a gfx target, a product, an index into `devices`, or part of a name.
    pub fn select<'a>(devices: &'a [Self], spec: &str) -> Result<&'a Self> {
        if let Some(device) = spec.parse().ok().and_then(|index: usize| devices.get(index)) {
            return Ok(device);
        }
        let best = devices.iter().filter_map(|device| device.fit(spec)).min();
        let fitting: Vec<_> = devices.iter().filter(|device| best.is_some() && device.fit(spec) == best).collect();
        match fitting[..] {
            [] => Err(missing(devices, spec)),
            [first, ..] if best != Some(Fit::Part) || fitting.iter().all(|device| device.id == first.id) => Ok(first),
            _ => {
                let names: String = fitting.iter().map(|device| format!("\n  -d {device}")).collect();
                Err(Error::Device(format!("{spec:?} fits several devices; choose one:{names}")))
            }
        }
    }

    /// The device to use when none is named: among those that pass `usable`, a real GPU, else the best CPU runtime.
    pub fn preferred(devices: &[Self], usable: impl Fn(&Self) -> bool) -> Result<&Self> {
        let targets = devices.iter().filter(|device| device.offline && !device.id.contains(':'));
        let example = targets.max_by_key(|device| device.products().len());
        devices.iter().find(|device| !device.offline && usable(device)).ok_or_else(|| {
            Error::Device(match example {
                Some(offline) => format!(
                    "no device here can run a kernel; name a target to build for, such as -d {} (see `ocldbg devices`)",
                    offline.id
                ),
                None => "no usable OpenCL device was found; `ocldbg doctor` says why".into(),
            })
        })
    }

    /// Sorts real GPUs first, then CPU runtimes from the one that debugs best, then offline targets.
    pub(crate) fn rank(&self) -> impl Ord + use<> {
        (self.offline, !self.gpu, runtime::ALL.iter().position(|runtime| runtime.id() == self.runtime))
    }
}

fn missing(devices: &[Device], spec: &str) -> Error {
    let absent = runtime::named(spec).filter(|runtime| devices.iter().all(|device| device.runtime != runtime.id()));
    Error::Device(match absent {
        Some(runtime) => format!("no device {spec:?}: {}; `ocldbg doctor` says more", runtime.install_hint()),
        None => format!("no device {spec:?}; `ocldbg devices` lists those that there are"),
    })
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offline {
            true => write!(f, "{} (offline)", self.id),
            false if self.id == self.name => f.write_str(&self.id),
            false => write!(f, "{} ({})", self.id, self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine() -> Vec<Device> {
        let amd = |name: &str, driver: &str| {
            Device::identify("AMD Accelerated Parallel Processing".into(), name.into(), driver.into(), true)
        };
        let cpu = |platform: &str| Device::identify(platform.into(), "Some Xeon".into(), "1".into(), false);
        let mut devices = vec![
            amd("gfx90a:xnack-", "1 [Offline]"),
            amd("gfx90a", "1 [Offline]"),
            amd("gfx942", "1 [Offline]"),
            cpu("Portable Computing Language"),
            cpu("Intel(R) OpenCL"),
            amd("gfx942:sramecc+:xnack-", "1"),
        ];
        devices.sort_by_key(Device::rank);
        devices
    }

    #[test]
    fn every_spelling_finds_its_device() {
        let devices = machine();
        for (spec, id) in [
            ("gfx942", "gfx942:sramecc+:xnack-"),
            ("MI300X", "gfx942:sramecc+:xnack-"),
            ("gfx90a", "gfx90a"),
            ("gfx90a:xnack-", "gfx90a:xnack-"),
            ("pocl", "pocl"),
            ("portable", "pocl"),
            ("1", "intel-cpu"),
        ] {
            assert_eq!(Device::select(&devices, spec).unwrap().id, id, "{spec}");
        }
        assert!(Device::select(&devices, "xeon").unwrap_err().to_string().contains("several"));
        assert!(Device::select(&devices, "gfx90").is_err());
    }

    #[test]
    fn the_default_is_a_real_gpu_and_then_the_best_cpu_runtime() {
        let devices = machine();
        assert_eq!(Device::preferred(&devices, |_| true).unwrap().id, "gfx942:sramecc+:xnack-");
        assert_eq!(Device::preferred(&devices, |device| !device.gpu).unwrap().id, "intel-cpu");
    }
}
