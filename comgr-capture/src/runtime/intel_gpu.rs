//! Intel's GPU runtime, whose program binary is a zebin. Written from Intel's documentation; not run on hardware.

use super::Runtime;
use crate::device::Device;
use crate::scratch::Scratch;

pub(super) struct IntelGpu;

impl Runtime for IntelGpu {
    fn id(&self) -> &'static str {
        "intel-gpu"
    }

    fn claims(&self, device: &Device) -> bool {
        device.platform.starts_with("Intel") && device.gpu
    }

    fn install_hint(&self) -> &'static str {
        "no Intel GPU was found (its runtime is intel-opencl-icd)"
    }

    fn cache_variables(&self, _scratch: Option<&Scratch>) -> Vec<(&'static str, String)> {
        vec![("NEO_CACHE_PERSISTENT", "0".into())]
    }
}
