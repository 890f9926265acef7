//! What a kernel takes.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::datatype::{DataType, Member};
use super::element::{Class, Element};
use super::layout::TypeLayout;

/// A kernel's name and parameters, as its compiler reports them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Signature {
    /// The kernel's name.
    pub kernel: String,
    /// Its parameters, in order.
    pub parameters: Vec<Parameter>,
    /// Its `reqd_work_group_size`, if it has one.
    pub required_local: Option<Vec<usize>>,
}

/// One parameter of a kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Its type as declared, without qualifiers.
    pub type_name: String,
    /// What it is given.
    pub kind: ParameterKind,
    /// The type of the value, or of what it points to, with typedefs resolved. `None` for a struct.
    pub element: Option<Element>,
    /// The size of that type in bytes, where it has one.
    pub size: Option<usize>,
    /// What compilers have told of that type if it is no element, once they have been asked.
    pub(crate) layout: Option<Layout>,
    /// Whether it points to what the kernel may not change.
    #[serde(default)]
    pub(crate) is_const: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Layout {
    /// None if it is known only as bytes.
    members: Vec<Member>,
    /// Why some of its other bytes may be floats too.
    gap: Option<String>,
}

/// Where the floats are in one value of a parameter's type, or of what it points to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Floats {
    /// The offset and the size in bytes of each that is certain, in order.
    pub places: Vec<(usize, usize)>,
    /// Why there may be others, as a clause that names the type.
    pub unknown: Option<String>,
}

/// Whether a program has program-scope variables, whose values outlive a launch. Constants are none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ProgramVariables {
    Absent,
    Present,
    /// No compiler was asked, or none could tell them from constants.
    #[default]
    Unknown,
}

/// What a parameter is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ParameterKind {
    /// A scalar, vector or struct.
    Value,
    /// A buffer, in global or constant memory.
    Buffer,
    /// An amount of local memory.
    Local,
    /// An image.
    Image,
    /// A sampler.
    Sampler,
    /// A pipe.
    Pipe,
}

/// A parameter's name without the prefix that a runtime's macros give to one which is also a built-in function's.
pub(crate) fn as_written(name: &str) -> &str {
    name.strip_prefix("_cl_").unwrap_or(name)
}

impl Parameter {
    /// The name of its type, or of what it points to.
    pub(crate) fn pointee(&self) -> &str {
        self.type_name.trim_end_matches('*')
    }

    /// The type of the value, or of what it points to.
    pub(crate) fn datatype(&self) -> DataType {
        let size = self.size.unwrap_or(1).max(1);
        match (self.element, &self.layout) {
            (Some(element), _) => DataType::Element(element),
            (None, Some(Layout { members, .. })) if !members.is_empty() => {
                DataType::Struct { name: self.pointee().into(), size, members: members.clone() }
            }
            (None, _) => DataType::Opaque(size),
        }
    }

    /// The floats in one value of its type, or of what it points to. Those of an image are in the image's format.
    pub fn floats(&self) -> Floats {
        let floats = self.datatype().scalars().into_iter().filter(|(_, scalar)| scalar.class == Class::Float);
        let unknown = match &self.layout {
            _ if self.pointee() == "void" => Some("void says nothing of what the memory holds".into()),
            _ if self.has_unknown_type() => Some(format!("no compiler was asked what {} holds", self.pointee())),
            layout => layout.as_ref().and_then(|layout| layout.gap.clone()),
        };
        Floats { places: floats.map(|(offset, scalar)| (offset, scalar.size)).collect(), unknown }
    }

    pub(crate) fn set_layout(&mut self, TypeLayout { datatype, gap }: TypeLayout) {
        self.size = datatype.as_ref().map(DataType::size).or(self.size);
        match datatype {
            Some(DataType::Element(element)) => self.element = Some(element),
            Some(DataType::Struct { members, .. }) => self.layout = Some(Layout { members, gap }),
            Some(DataType::Opaque(_)) | None => self.layout = Some(Layout { members: Vec::new(), gap }),
        }
    }

    /// Whether it holds data of a type that is known only by its name.
    pub(crate) fn has_unknown_type(&self) -> bool {
        matches!(self.kind, ParameterKind::Value | ParameterKind::Buffer)
            && self.element.is_none()
            && self.layout.is_none()
    }
}

impl Signature {
    pub(crate) fn has_unknown_types(&self) -> bool {
        self.parameters.iter().any(Parameter::has_unknown_type)
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameter = |parameter: &Parameter| {
            let space = match parameter.kind {
                ParameterKind::Buffer => "global ",
                ParameterKind::Local => "local ",
                ParameterKind::Pipe => "pipe ",
                _ => "",
            };
            format!("{space}{} {}", parameter.type_name, parameter.name)
        };
        write!(f, "{}({})", self.kernel, self.parameters.iter().map(parameter).collect::<Vec<_>>().join(", "))
    }
}
