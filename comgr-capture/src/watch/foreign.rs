//! Programs that cannot be built again from source. They are kept as the application has them, and judged.

use std::path::Path;
use std::sync::Arc;

use super::capture::RunCapture;
use crate::build::store;
use crate::capture::manifest::{Build, Status};
use crate::device::Device;
use crate::error::Result;
use crate::files::folder::{self, RelPath};
use crate::runtime::behaviour::BuildOutput;

pub(super) const LOADED: &str = "was loaded as a binary";

#[derive(Clone)]
pub(super) struct Foreign {
    /// Completes "NAME …, so it is not rebuilt".
    pub why: String,
    /// The SPIR-V that it came as.
    pub spirv: Option<Arc<[u8]>>,
}

impl Foreign {
    pub fn keep(&self, capture: &RunCapture, device: &Device, kernels: Vec<String>, binary: &[u8]) -> Result<Build> {
        let (dir, program) = (capture.staging(), capture.reserve(kernels.first().map_or("binary", String::as_str)));
        let mut build = Build { status: Status::NotRebuilt, kernels, ..Build::begin(&program, device) };
        if let Some(module) = &self.spirv {
            let path = RelPath::confine(&program).join(format!("{program}.spv"));
            folder::write(dir, &path, module)?;
            build.spirv = Some(path);
        }
        let output =
            BuildOutput { temp: Path::new(""), dumps: Path::new(""), printed: &[], binary, kernels: &build.kernels };
        let stages = device.facts().behaviour.harvest(&output);
        store::write_stages(dir, &mut build, stages, binary)?;
        capture.announce(&build)?;
        Ok(build)
    }

    /// SPIR-V is meant, and needs no word.
    pub fn warning(&self, program: &str) -> Option<String> {
        let advice =
            if self.why == LOADED { "; if the program has a cache of its own, clear it or turn it off" } else { "" };
        self.spirv.is_none().then(|| format!("{program} {}, so it is not rebuilt{advice}", self.why))
    }
}
