//! Any runtime that has no module of its own. It gets the standard options, and only its binary is kept.

use super::Runtime;
use crate::device::Device;
use crate::scratch::Scratch;

pub(super) struct Other;

impl Runtime for Other {
    fn id(&self) -> &'static str {
        "other"
    }

    fn claims(&self, _device: &Device) -> bool {
        true
    }

    fn install_hint(&self) -> &'static str {
        "no other runtime is installed"
    }

    fn device_id(&self, device: &Device) -> String {
        crate::names::safe(&device.name.to_lowercase().replace(' ', "-"))
    }

    fn owns_option(&self, option: &str) -> bool {
        option.starts_with("-cl-nv-") || option.starts_with("-nv-")
    }

    fn cache_variables(&self, _scratch: Option<&Scratch>) -> Vec<(&'static str, String)> {
        // NVIDIA's driver, the commonest of the others, caches every build.
        vec![("CUDA_CACHE_DISABLE", "1".into())]
    }
}
