//! Values, as text and as JSON.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::front::types::Number;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Integer(i128),
    /// Whether a condition holds. In JSON it is 1 or 0, as in C.
    Truth(bool),
    /// A `half`, a `float` or a `double`, by its size in bytes.
    Float {
        bits: u64,
        size: usize,
    },
    /// A pointer into known memory: `a + 37`.
    Pointer(String),
    /// Any other pointer. It differs from run to run.
    Address(u64),
    Vector(Vec<Value>),
    Array(Vec<Value>),
    Struct(Vec<(String, Value)>),
}

impl Value {
    /// A number, or a vector in parentheses, as an output is printed.
    pub fn parse(text: &str) -> Self {
        match (text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')), text.parse()) {
            (Some(lanes), _) => Self::Vector(lanes.split(", ").map(Self::parse).collect()),
            (None, Ok(integer)) => Self::Integer(integer),
            (None, Err(_)) => Self::Float { bits: text.parse().unwrap_or(f64::NAN).to_bits(), size: 8 },
        }
    }

    /// One lane.
    pub fn scalar(number: Number, word: u64) -> Self {
        let spare = 64 - number.bits;
        match () {
            () if number.is_float() => Self::Float { bits: word, size: number.bits as usize / 8 },
            () if number.is_signed() => Self::Integer((((word << spare) as i64) >> spare).into()),
            () => Self::Integer((word << spare >> spare).into()),
        }
    }

    /// A float, as the double that has its shortest spelling.
    fn shortest(bits: u64, size: usize) -> f64 {
        let single = match size {
            2 => half::f16::from_bits(bits as u16).into(),
            4 => f32::from_bits(bits as u32),
            _ => return f64::from_bits(bits),
        };
        single.to_string().parse().unwrap_or(single.into())
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |items: &[Self]| items.iter().map(Self::to_string).collect::<Vec<_>>().join(", ");
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            &Self::Float { bits, size } => {
                let text = format!("{:?}", Self::shortest(bits, size));
                f.write_str(text.strip_suffix(".0").unwrap_or(&text))
            }
            Self::Truth(holds) => write!(f, "{holds}"),
            Self::Pointer(text) => f.write_str(text),
            Self::Address(address) => write!(f, "{address:#x}"),
            Self::Vector(lanes) => write!(f, "({})", list(lanes)),
            Self::Array(items) => write!(f, "{{{}}}", list(items)),
            Self::Struct(fields) => {
                let fields: Vec<_> = fields.iter().map(|(name, value)| format!("{name} = {value}")).collect();
                write!(f, "{{{}}}", fields.join(", "))
            }
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match self {
            &Self::Integer(value) => match i64::try_from(value) {
                Ok(value) => output.serialize_i64(value),
                Err(_) => output.serialize_u64(value as u64),
            },
            &Self::Float { bits, size } if Self::shortest(bits, size).is_finite() => {
                output.serialize_f64(Self::shortest(bits, size))
            }
            &Self::Truth(holds) => output.serialize_u8(holds.into()),
            Self::Vector(items) | Self::Array(items) => output.collect_seq(items),
            Self::Struct(fields) => output.collect_map(fields.iter().map(|(name, value)| (name, value))),
            _ => output.collect_str(self),
        }
    }
}
