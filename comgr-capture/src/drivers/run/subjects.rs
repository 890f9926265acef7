//! What the program launches: each a kernel of one build on one device, known to the library by a number.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::bounds::Checked;
use super::protocol::{Float, Known, Pointee, Takes};
use crate::data::device::Device;
use crate::data::element::Class;
use crate::data::folder;
use crate::data::manifest::Build;
use crate::data::signature::{Parameter, ParameterKind, Signature};
use crate::data::source::options::Options;
use crate::data::source::structs::Structs;

pub(super) struct Subject {
    pub kernel: String,
    pub device: Device,
    /// The twin of the kernel's program, which knows the parameters that the program's own build may not.
    pub build: Option<Arc<Build>>,
    /// Whether the program has program-scope variables.
    pub has_variables: bool,
    /// The build with checks, if that is what runs.
    pub checked: Option<Arc<Checked>>,
}

impl Subject {
    /// The error is why its launches cannot be recorded.
    pub fn signature(&self) -> Result<&Signature, &'static str> {
        let build = self
            .build
            .as_ref()
            .ok_or("its program came as a binary or as SPIR-V, so there is no source to run elsewhere")?;
        let signature = build.signatures.iter().find(|signature| signature.kernel == self.kernel);
        signature.ok_or("our own build of its program does not tell its parameters")
    }

    pub fn parameters(&self) -> &[Parameter] {
        self.signature().map_or(&[], |signature| &signature.parameters)
    }
}

/// Whether a build, whose files are in `dir`, has program-scope variables. Runtimes count constants in their `size`.
pub(super) fn has_variables(dir: &Path, build: &Build, size: Option<usize>) -> bool {
    let mut options = build.recipe.iter().flat_map(|recipe| &recipe.units).map(|unit| Options::parse(&unit.options));
    if size == Some(0) || options.all(|options| options.standard().is_none_or(|version| version.starts_with("CL1"))) {
        return false;
    }
    let texts: Vec<_> = build.sources.iter().filter_map(|copy| folder::read(dir, copy).ok()).collect();
    Structs::of(texts.iter().map(Vec::as_slice)).has_variables()
}

#[derive(Default)]
pub(super) struct Subjects(Mutex<Vec<Arc<Subject>>>);

impl Subjects {
    pub fn add(&self, subject: Subject, is_chosen: bool) -> Known {
        let parameters = subject.signature().ok().map(|signature| signature.parameters.iter().map(takes).collect());
        let layout = subject.checked.as_ref().map(|checked| checked.layout());
        let mut all = self.0.lock().expect("no holder panics");
        all.push(subject.into());
        Known { id: all.len() - 1, is_chosen, parameters, layout }
    }

    pub fn get(&self, id: usize) -> Option<Arc<Subject>> {
        self.0.lock().expect("no holder panics").get(id).cloned()
    }
}

fn takes(parameter: &Parameter) -> Takes {
    match parameter.kind {
        _ if parameter.type_name == "queue_t" => Takes::Other("it is a device queue".into()),
        ParameterKind::Value => Takes::Value(()),
        ParameterKind::Local => Takes::Local(()),
        ParameterKind::Sampler => Takes::Sampler(()),
        ParameterKind::Buffer | ParameterKind::Image | ParameterKind::Pipe => {
            let datatype = parameter.datatype();
            let floats = datatype.scalars().into_iter().filter(|(_, scalar)| scalar.class == Class::Float);
            let floats = floats.map(|(offset, scalar)| Float { offset, size: scalar.size }).collect();
            Takes::Memory(Pointee { is_const: parameter.is_const, size: datatype.size(), floats })
        }
    }
}
