//! What the program launches: each a kernel of one build on one device, known to the library by a number.

use std::fmt;
use std::sync::{Arc, Mutex};

use ocldbg_inject::protocol::{Gap, Takes};

use super::checked::Checked;
use crate::capture::manifest::Build;
use crate::device::Device;
use crate::job::Job;
use crate::types::signature::{Parameter, ParameterKind, Signature};

pub(crate) struct Kernel {
    pub name: String,
    pub device: Device,
    /// The twin of the kernel's program, which knows the parameters that the program's own build may not.
    pub build: Option<Arc<Build>>,
    /// What made that, if a search may want to build it again.
    pub(super) job: Option<Arc<Job>>,
    /// The build with checks if that is what runs, or else why not.
    pub(super) checked: Result<Arc<Checked>, String>,
}

/// Why a kernel's parameters are not known, so that its launches cannot be recorded.
#[derive(Clone, Copy)]
pub(crate) enum Unknown {
    NoSource,
    NoSignature,
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoSource => "its program came as a binary or as SPIR-V, so there is no source to run elsewhere",
            Self::NoSignature => "our own build of its program does not tell its parameters",
        })
    }
}

impl From<Unknown> for Gap {
    fn from(unknown: Unknown) -> Self {
        match unknown {
            Unknown::NoSource => Self::new(
                "their program came as a binary or as SPIR-V, so it cannot be built again and its parameters are not known",
                "have the program build from source; if it has a cache of binaries, clear that or turn it off",
            ),
            Unknown::NoSignature => Self::new("our own build of their program does not tell its parameters", ""),
        }
    }
}

impl Kernel {
    pub fn signature(&self) -> Result<&Signature, Unknown> {
        let signatures = &self.build.as_ref().ok_or(Unknown::NoSource)?.signatures;
        signatures.iter().find(|signature| signature.kernel == self.name).ok_or(Unknown::NoSignature)
    }

    pub fn parameters(&self) -> &[Parameter] {
        self.signature().map_or(&[], |signature| &signature.parameters)
    }

    pub fn takes(&self) -> Vec<Takes> {
        let takes = |parameter: &Parameter| match parameter.kind {
            _ if parameter.type_name == "queue_t" => Takes::Other("it is a device queue".into()),
            ParameterKind::Value => Takes::Value,
            ParameterKind::Local => Takes::Local,
            ParameterKind::Sampler => Takes::Sampler,
            ParameterKind::Buffer | ParameterKind::Image | ParameterKind::Pipe => {
                Takes::Memory { is_const: parameter.is_const }
            }
        };
        self.parameters().iter().map(takes).collect()
    }
}

#[derive(Default)]
pub(super) struct Kernels(Mutex<Vec<Arc<Kernel>>>);

impl Kernels {
    /// Gives its number.
    pub fn add(&self, kernel: Kernel) -> usize {
        let mut all = self.0.lock().expect("no holder panics");
        all.push(kernel.into());
        all.len() - 1
    }

    pub fn get(&self, id: usize) -> Option<Arc<Kernel>> {
        self.0.lock().expect("no holder panics").get(id).cloned()
    }
}
