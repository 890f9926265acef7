//! What a kernel takes.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::datatype::{DataType, Member};
use super::element::Element;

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
    /// Those of a struct, where they are known.
    #[serde(default)]
    pub(crate) members: Vec<Member>,
    /// Whether it points to what the kernel may not change.
    #[serde(default)]
    pub(crate) is_const: bool,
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
        match self.element {
            Some(element) => DataType::Element(element),
            None if self.members.is_empty() => DataType::Opaque(size),
            None => DataType::Struct { name: self.pointee().into(), size, members: self.members.clone() },
        }
    }

    /// Whether it holds data of a type that is known only by its name.
    pub(crate) fn has_unknown_type(&self) -> bool {
        matches!(self.kind, ParameterKind::Value | ParameterKind::Buffer) && self.size.is_none()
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
