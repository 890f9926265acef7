//! Naming devices, and choosing a device or a build from what a user types.

use super::registry;
use crate::capture::Capture;
use crate::capture::manifest::Build;
use crate::device::Device;
use crate::error::Result;
use crate::error::problem::Problem;
use crate::files::names;

/// How well a device answers to a name. The least is the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Hardware,
    Exact,
    Family,
    Part,
}

impl Device {
    /// Names a device from what its runtime says of it.
    pub(crate) fn identify(platform: String, name: String, driver: String, gpu: bool) -> Self {
        let mut device = Self { name, platform, driver, gpu, ..Self::default() };
        let runtime = registry::claiming(&device);
        device.runtime = runtime.id.into();
        device.id = match (&runtime.targets, runtime.names_devices) {
            (Some(_), _) => device.name.to_lowercase(),
            (None, true) => names::safe(&device.name.to_lowercase().replace(' ', "-")),
            (None, false) => runtime.id.into(),
        };
        device.offline = runtime.targets.as_ref().is_some_and(|targets| device.driver.contains(targets.driver_mark));
        device.emulator = runtime.running_emulator().filter(|_| gpu && !device.offline).map(Into::into);
        device
    }

    /// The products that have this target, in the spelling that [`Self::select`] takes.
    pub fn products(&self) -> Vec<&'static str> {
        let products = self.facts().targets.iter().flat_map(|targets| targets.products);
        products
            .filter(|(target, _)| self.id.split(':').next() == Some(target))
            .flat_map(|(_, names)| names.to_vec())
            .collect()
    }

    /// How its runtime loses or garbles variables in a debugger, whatever the debug information promises.
    pub fn caveat(&self) -> Option<&'static str> {
        let major = self.driver.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(u32::MAX);
        self.facts().debugging.as_ref()?.caveats.iter().find(|(last, _)| major <= *last).map(|(_, caveat)| *caveat)
    }

    fn fit(&self, spec: &str) -> Option<Fit> {
        let spec = spec.to_lowercase();
        if let Some(target) = self.facts().target(&spec) {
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
        Ok(match fitting[..] {
            [] => {
                let absent = registry::named(spec).filter(|runtime| devices.iter().all(|d| d.runtime != runtime.id));
                Err(Problem::NoSuchDevice {
                    spec: spec.into(),
                    absent: absent.map(|runtime| runtime.installation.hint),
                })
            }
            [first, ..] if best != Some(Fit::Part) || fitting.iter().all(|device| device.id == first.id) => Ok(first),
            _ => Err(Problem::SeveralDevices { spec: spec.into(), devices: fitting.into_iter().cloned().collect() }),
        }?)
    }

    /// The device to use when none is named: among those that pass `usable`, a real GPU, else the best CPU runtime.
    pub fn preferred(devices: &[Self], usable: impl Fn(&Self) -> bool) -> Result<&Self> {
        let targets = devices.iter().filter(|device| device.offline && !device.id.contains(':'));
        let example = targets.max_by_key(|device| device.products().len());
        let none =
            || example.map_or(Problem::NoDevice, |device| Problem::OnlyOfflineDevices { example: device.id.clone() });
        Ok(devices.iter().find(|device| !device.offline && usable(device)).ok_or_else(none)?)
    }

    /// Sorts real GPUs first, then CPU runtimes from the one that debugs best, then offline targets.
    pub(crate) fn rank(&self) -> impl Ord + use<> {
        (self.offline, !self.gpu, registry::ALL.iter().position(|runtime| runtime.id == self.runtime))
    }

    /// Whether an option belongs to another runtime than this device's.
    pub(crate) fn is_foreign_option(&self, option: &str) -> bool {
        let others = registry::ALL.iter().filter(|runtime| runtime.id != self.runtime);
        others.flat_map(|runtime| runtime.options.own).any(|start| option.starts_with(start))
    }
}

impl Capture {
    /// The builds of one program, for one device, or both. Choosing nothing is an error that lists the choices.
    pub fn select(&self, program: Option<&str>, device: Option<&str>) -> Result<Vec<&Build>> {
        let mut chosen: Vec<_> =
            self.builds().iter().filter(|build| program.is_none_or(|name| build.program == name)).collect();
        if let Some(spec) = device {
            let best = chosen.iter().filter_map(|build| build.device.fit(spec)).min();
            chosen.retain(|build| best.is_some() && build.device.fit(spec) == best);
        }
        if chosen.is_empty() {
            return Err(Problem::NoSuchBuild {
                dir: self.binary().unwrap_or(self.dir()).into(),
                choices: choices(self.builds()),
            }
            .into());
        }
        Ok(chosen)
    }

    /// As [`Self::select`], further narrowed to the builds that hold `kernel`; exactly one must be left.
    pub fn select_one(&self, program: Option<&str>, device: Option<&str>, kernel: Option<&str>) -> Result<&Build> {
        let mut chosen = self.select(program, device)?;
        let holds = |build: &&Build| build.kernels.iter().any(|name| Some(name.as_str()) == kernel);
        if chosen.iter().any(holds) {
            chosen.retain(holds);
        }
        match chosen[..] {
            [build] => Ok(build),
            _ => Err(Problem::SeveralBuilds {
                dir: self.binary().unwrap_or(self.dir()).into(),
                choices: choices(chosen),
            }
            .into()),
        }
    }
}

fn choices<'a>(builds: impl IntoIterator<Item = &'a Build>) -> Vec<(String, String)> {
    builds.into_iter().map(|build| (build.program.clone(), build.device.id.clone())).collect()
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
