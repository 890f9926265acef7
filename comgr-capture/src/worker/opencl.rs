//! Finding devices, and opening one.

use std::ptr;

use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, Device as ClDevice};
use opencl3::error_codes::{CL_DEVICE_NOT_AVAILABLE, CL_INVALID_DEVICE, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};

use crate::device::Device;
use crate::error::refusal::Refusal;
use crate::runtime::registry;

const CL_CONTEXT_PLATFORM: isize = 0x1084;

/// Says which call failed, and how.
pub(super) fn failed<E: Into<ClError>>(call: &'static str) -> impl Fn(E) -> Refusal {
    move |error| {
        let error = error.into();
        Refusal::Call { call: call.into(), name: error.to_string(), code: error.0 }
    }
}

/// Every device that the loader offers, best first.
pub(super) struct Machine(Vec<Entry>);

struct Entry {
    device: Device,
    platform: Platform,
    handle: ClDevice,
}

/// A context of one device.
pub(super) struct OpenDevice {
    pub device: Device,
    pub handle: ClDevice,
    pub context: Context,
}

fn properties(platform: &Platform, offline: Option<[isize; 2]>) -> Vec<isize> {
    [CL_CONTEXT_PLATFORM, platform.id() as isize].into_iter().chain(offline.into_iter().flatten()).chain([0]).collect()
}

fn platform_entries(platform: Platform) -> Vec<Entry> {
    let name = platform.name().unwrap_or_default();
    let mut handles = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();

    let runtime = registry::claiming(&Device { platform: name.clone(), ..Device::default() });
    if let Some(targets) = &runtime.targets {
        let properties = properties(&platform, Some(targets.property));
        if let Ok(context) = Context::from_device_type(CL_DEVICE_TYPE_ALL, &properties, None, ptr::null_mut()) {
            let more: Vec<_> = context.devices().iter().filter(|id| !handles.contains(id)).copied().collect();
            handles.extend(more);
        }
    }
    let entry = |handle: ClDevice| {
        // Oclgrind claims to be of every type at once.
        let gpu = handle.dev_type().is_ok_and(|kind| kind & !1 == CL_DEVICE_TYPE_GPU);
        let (device_name, driver) = (handle.name().unwrap_or_default(), handle.driver_version().unwrap_or_default());
        Entry { device: Device::identify(name.clone(), device_name.trim().into(), driver, gpu), platform, handle }
    };
    handles.into_iter().map(ClDevice::new).map(entry).collect()
}

impl Machine {
    pub fn open() -> Result<Self, Refusal> {
        let platforms = match get_platforms() {
            Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => return Err(Refusal::NoLoader),
            // The loader reports the lack of any platform as an error.
            platforms => platforms.unwrap_or_default(),
        };
        let mut entries: Vec<_> = platforms.into_iter().flat_map(platform_entries).collect();
        entries.sort_by_key(|entry| entry.device.rank());
        for (index, entry) in entries.iter_mut().enumerate() {
            entry.device.index = index;
        }
        Ok(Self(entries))
    }

    pub fn devices(&self) -> Vec<Device> {
        self.0.iter().map(|entry| entry.device.clone()).collect()
    }

    pub fn open_device(&self, device: &Device) -> Result<OpenDevice, Refusal> {
        let same = self.0.iter().filter(|entry| entry.device.is_like(device));
        let entry = same.min_by_key(|entry| entry.device.index != device.index);
        let entry =
            entry.ok_or_else(|| Refusal::DeviceGone { device: device.to_string(), driver: device.driver.clone() })?;
        let offline = device.facts().targets.as_ref().map(|targets| targets.property).filter(|_| device.offline);
        let context =
            Context::from_devices(&[entry.handle.id()], &properties(&entry.platform, offline), None, ptr::null_mut());
        let refusal = |error: ClError| {
            let (is_taken, cause) =
                (matches!(error.0, CL_INVALID_DEVICE | CL_DEVICE_NOT_AVAILABLE), failed("clCreateContext")(error));
            if is_taken { Refusal::DeviceTaken { device: device.to_string(), cause: cause.into() } } else { cause }
        };
        Ok(OpenDevice { device: entry.device.clone(), handle: entry.handle, context: context.map_err(refusal)? })
    }
}
