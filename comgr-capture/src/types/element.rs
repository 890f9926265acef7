//! OpenCL C's scalar and vector types, and their values as bytes and as text.

use std::fmt;

use half::f16;
use serde::{Deserialize, Serialize};

/// One of OpenCL C's number types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scalar {
    pub name: &'static str,
    pub class: Class,
    pub size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Signed,
    Unsigned,
    Float,
}

const SCALARS: [Scalar; 11] = {
    const fn scalar(name: &'static str, class: Class, size: usize) -> Scalar {
        Scalar { name, class, size }
    }
    use Class::{Float, Signed, Unsigned};
    [
        scalar("uchar", Unsigned, 1),
        scalar("char", Signed, 1),
        scalar("ushort", Unsigned, 2),
        scalar("short", Signed, 2),
        scalar("uint", Unsigned, 4),
        scalar("int", Signed, 4),
        scalar("ulong", Unsigned, 8),
        scalar("long", Signed, 8),
        scalar("half", Float, 2),
        scalar("float", Float, 4),
        scalar("double", Float, 8),
    ]
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
        let integer = match digits.strip_prefix("0x") {
            Some(hex) => i128::from_str_radix(hex, 16).ok().and_then(|value| value.checked_mul(sign)),
            // A negative zero is a float.
            None => text.parse().ok().filter(|&value| value != 0 || sign == 1),
        };
        let float = || text.parse().or_else(|_| text.trim_end_matches('f').parse()).ok().map(Self::Float);
        match integer.map(Self::Integer).or_else(float) {
            Some(number) if number.as_f64().is_infinite() && text.contains(|c: char| c.is_ascii_digit()) => {
                Err(format!("{text} does not fit the type double"))
            }
            number => number.ok_or_else(|| format!("{text:?} is not a number")),
        }
    }

    pub fn as_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

impl Scalar {
    pub const FLOAT: Self = SCALARS[9];
    pub const DOUBLE: Self = SCALARS[10];

    pub fn find(class: Class, size: usize) -> Option<Self> {
        SCALARS.into_iter().find(|scalar| scalar.class == class && scalar.size == size)
    }

    /// Appends `number` in this type. An integer type refuses what it cannot hold exactly, and a float what is too large.
    pub fn encode(self, number: Number, bytes: &mut Vec<u8>) -> Result<(), String> {
        let bits = 8 * self.size as u32;
        let raw: i128 = match (self.class, self.size) {
            (Class::Float, 2) => f16::from_f64(number.as_f64()).to_bits().into(),
            (Class::Float, 4) => (number.as_f64() as f32).to_bits().into(),
            (Class::Float, _) => number.as_f64().to_bits().into(),
            (class, _) => {
                let range = if class == Class::Signed { -1 << (bits - 1)..1 << (bits - 1) } else { 0..1i128 << bits };
                match number {
                    Number::Integer(value) if range.contains(&value) => value,
                    Number::Float(value) if value.fract() == 0.0 && range.contains(&(value as i128)) => value as i128,
                    _ => return Err(format!("{} does not fit the type {}", number.as_f64(), self.name)),
                }
            }
        };
        if number.as_f64().is_finite() && self.decode(&raw.to_le_bytes()).as_f64().is_infinite() {
            return Err(format!("{:e} does not fit the type {}", number.as_f64(), self.name));
        }
        bytes.extend(&raw.to_le_bytes()[..self.size]);
        Ok(())
    }

    /// The bits of one value, zero-extended.
    #[inline(always)]
    pub fn bits(self, bytes: &[u8]) -> u64 {
        let mut wide = [0; 8];
        wide[..self.size].copy_from_slice(&bytes[..self.size]);
        u64::from_le_bytes(wide)
    }

    #[inline(always)]
    pub fn decode(self, bytes: &[u8]) -> Number {
        let (bits, spare) = (self.bits(bytes), 64 - 8 * self.size);
        match (self.class, self.size) {
            (Class::Unsigned, _) => Number::Integer(bits.into()),
            (Class::Signed, _) => Number::Integer((((bits << spare) as i64) >> spare).into()),
            (Class::Float, 2) => Number::Float(f16::from_bits(bits as u16).into()),
            (Class::Float, 4) => Number::Float(f32::from_bits(bits as u32).into()),
            (Class::Float, _) => Number::Float(f64::from_bits(bits)),
        }
    }

    /// The shortest text that reads back as the same value.
    pub fn format(self, bytes: &[u8]) -> String {
        match self.decode(bytes) {
            Number::Integer(value) => value.to_string(),
            Number::Float(value) if self.size < 8 => format!("{:?}", value as f32),
            Number::Float(value) => format!("{value:?}"),
        }
    }
}

/// A scalar or vector type, such as `int` or `float4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Element {
    pub(crate) scalar: Scalar,
    pub(crate) lanes: usize,
}

impl Element {
    /// For data of no known type.
    pub(crate) const BYTE: Self = Self { scalar: SCALARS[0], lanes: 1 };

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        SCALARS.into_iter().flat_map(|scalar| [1, 2, 3, 4, 8, 16].map(|lanes| Self { scalar, lanes }))
    }

    /// The type with this name, or that a pointer with this name points to.
    pub(crate) fn parse(type_name: &str) -> Option<Self> {
        let name = type_name.trim_end_matches('*').trim().replace("unsigned ", "u");
        if name == "void" { Some(Self::BYTE) } else { Self::all().find(|element| element.to_string() == name) }
    }

    /// The size in bytes. A vector of three is stored as one of four.
    pub fn size(self) -> usize {
        self.scalar.size * self.lanes.next_power_of_two()
    }

    /// The extension without which a device has no such type.
    pub(crate) fn extension(self) -> Option<&'static str> {
        match self.scalar.name {
            "half" => Some("cl_khr_fp16"),
            "double" => Some("cl_khr_fp64"),
            _ => None,
        }
    }

    /// Lays numbers out as elements, with the padding of a vector of three.
    pub(crate) fn encode(self, numbers: impl IntoIterator<Item = Number>) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        for (index, number) in numbers.into_iter().enumerate() {
            self.scalar.encode(number, &mut bytes)?;
            if (index + 1).is_multiple_of(self.lanes) {
                bytes.resize(bytes.len().next_multiple_of(self.size()), 0);
            }
        }
        match bytes.len().is_multiple_of(self.size()) {
            true => Ok(bytes),
            false => Err(format!("the number of values is no multiple of {}, as {self} needs", self.lanes)),
        }
    }

    /// One value as text, without the padding of a vector of three.
    pub(crate) fn format(self, bytes: &[u8]) -> String {
        let lanes: Vec<_> =
            bytes.chunks(self.scalar.size).take(self.lanes).map(|lane| self.scalar.format(lane)).collect();
        if self.lanes == 1 { lanes.concat() } else { format!("({})", lanes.join(", ")) }
    }

    /// One value of this type, from a number for each lane or one for all.
    pub(crate) fn encode_one(self, numbers: &[Number]) -> Result<Vec<u8>, String> {
        if numbers.len() != 1 && numbers.len() != self.lanes {
            return Err(format!("{} values were given for one {self}", numbers.len()));
        }
        self.encode(numbers.iter().copied().cycle().take(self.lanes))
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.lanes == 1 { f.write_str(self.scalar.name) } else { write!(f, "{}{}", self.scalar.name, self.lanes) }
    }
}

impl From<Element> for String {
    fn from(element: Element) -> Self {
        element.to_string()
    }
}

impl TryFrom<String> for Element {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::parse(&name).ok_or_else(|| format!("{name:?} is not a scalar or vector type of OpenCL C"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(type_name: &str, text: &str) -> Result<Vec<u8>, String> {
        let numbers = text.split(',').map(Number::parse).collect::<Result<Vec<_>, _>>()?;
        Element::parse(type_name).unwrap().encode_one(&numbers)
    }

    #[test]
    fn values_take_their_types_layout() {
        assert_eq!(one("short", "-2").unwrap(), [0xfe, 0xff]);
        assert_eq!(one("unsigned long", "0xffffffffffffffff").unwrap(), [0xff; 8]);
        assert_eq!(one("half", "1.0f").unwrap(), [0x00, 0x3c]);
        assert_eq!(one("float", "-0").unwrap(), [0, 0, 0, 0x80]);
        assert_eq!(one("float", "inf").unwrap(), f32::INFINITY.to_le_bytes());
        assert_eq!(one("uchar3", "1,2,3").unwrap(), [1, 2, 3, 0]);
        assert_eq!(one("char2", "7").unwrap(), [7, 7]);
    }

    #[test]
    fn what_does_not_fit_is_refused() {
        for (type_name, text) in [("uchar", "256"), ("uint", "-1"), ("int", "1.5"), ("int", "nan"), ("int4", "1,2")] {
            assert!(one(type_name, text).is_err(), "{type_name} took {text}");
        }
    }
}
