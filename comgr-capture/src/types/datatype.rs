//! The type of a kernel's datum: a number, a vector, or a struct as the device lays it out.

use serde::{Deserialize, Serialize};

use super::element::{Element, Number, Scalar};

/// How many of a struct's fields are shown as text.
const SHOWN: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum DataType {
    Element(Element),
    Struct {
        name: String,
        size: usize,
        members: Vec<Member>,
    },
    /// A type of this size whose fields are not known.
    Opaque(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Member {
    /// It is empty for the elements of a type that is itself an array.
    pub name: String,
    pub offset: usize,
    /// Those of an array, outermost first.
    pub lengths: Vec<usize>,
    pub datatype: DataType,
}

impl Member {
    /// The offset of the byte after it.
    pub fn end(&self) -> usize {
        self.offset + self.lengths.iter().product::<usize>() * self.datatype.size()
    }
}

/// One number or vector of a type.
#[derive(Clone, Debug)]
pub(crate) struct Field {
    /// As C reaches it, such as `corners[2].x`. It is empty for a type that is no struct.
    pub name: String,
    pub offset: usize,
    pub element: Element,
}

impl Field {
    /// What C puts after a value to reach the field of this name.
    pub fn accessor(name: &str) -> String {
        if name.is_empty() || name.starts_with('[') { name.into() } else { format!(".{name}") }
    }

    pub fn bytes<'a>(&self, value: &'a [u8]) -> &'a [u8] {
        &value[self.offset..][..self.element.size()]
    }

    /// The place and the type of each lane.
    pub fn lanes(&self) -> impl Iterator<Item = (usize, Scalar)> + use<> {
        let (offset, scalar) = (self.offset, self.element.scalar);
        (0..self.element.lanes).map(move |lane| (offset + lane * scalar.size, scalar))
    }
}

impl DataType {
    pub fn size(&self) -> usize {
        match self {
            Self::Element(element) => element.size(),
            Self::Struct { size, .. } | Self::Opaque(size) => *size,
        }
    }

    /// Every field, in order. What lies between them is padding.
    pub fn fields(&self) -> Vec<Field> {
        let mut fields = Vec::new();
        self.gather("", 0, &mut fields);
        fields
    }

    fn gather(&self, name: &str, offset: usize, fields: &mut Vec<Field>) {
        match self {
            &Self::Element(element) => fields.push(Field { name: name.into(), offset, element }),
            Self::Opaque(size) => fields.extend((0..*size).map(|at| Field {
                name: format!("{name}[{at}]"),
                offset: offset + at,
                element: Element::BYTE,
            })),
            Self::Struct { members, .. } => {
                for member in members {
                    let mut names = vec![format!("{name}{}{}", if name.is_empty() { "" } else { "." }, member.name)];
                    for &length in &member.lengths {
                        names =
                            names.iter().flat_map(|name| (0..length).map(move |at| format!("{name}[{at}]"))).collect();
                    }
                    for (index, name) in names.iter().enumerate() {
                        member.datatype.gather(name, offset + member.offset + index * member.datatype.size(), fields);
                    }
                }
            }
        }
    }

    /// The place and the type of every number in it.
    pub fn scalars(&self) -> Vec<(usize, Scalar)> {
        self.fields().iter().flat_map(Field::lanes).collect()
    }

    /// Lays numbers out as values of this type, field by field.
    pub fn encode(&self, numbers: impl IntoIterator<Item = Number>) -> Result<Vec<u8>, String> {
        let name = match self {
            Self::Element(element) => return element.encode(numbers),
            Self::Struct { name, .. } => name,
            Self::Opaque(_) => return Err("the fields of its type are not known, so it takes raw bytes alone".into()),
        };
        let (scalars, mut bytes, mut count) = (self.scalars(), Vec::new(), 0);
        for number in numbers {
            let (offset, scalar) = scalars[count % scalars.len()];
            bytes.resize(count / scalars.len() * self.size() + offset, 0);
            scalar.encode(number, &mut bytes)?;
            count += 1;
        }
        if !count.is_multiple_of(scalars.len()) {
            return Err(format!("the number of values is no multiple of {}, as {name} needs", scalars.len()));
        }
        bytes.resize(count / scalars.len() * self.size(), 0);
        Ok(bytes)
    }

    /// One value, from a number for each of its own or from one for all.
    pub fn encode_one(&self, numbers: &[Number]) -> Result<Vec<u8>, String> {
        let count = self.scalars().len();
        match self {
            Self::Element(element) => element.encode_one(numbers),
            Self::Struct { name, .. } if numbers.len() != 1 && numbers.len() != count => {
                Err(format!("{} values were given for one {name}, which has {count}", numbers.len()))
            }
            _ => self.encode(numbers.iter().copied().cycle().take(count)),
        }
    }

    /// One value, as text.
    pub fn format(&self, value: &[u8]) -> String {
        if let Self::Element(element) = self {
            return element.format(value);
        }
        let fields = self.fields();
        let show = |field: &Field| format!("{}: {}", field.name, field.element.format(field.bytes(value)));
        let shown: Vec<_> = fields.iter().take(SHOWN).map(show).collect();
        format!("{{{}{}}}", shown.join(", "), if fields.len() > SHOWN { ", ..." } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_fill_the_fields_and_leave_the_padding() {
        let member = |name: &str, offset, lengths: &[usize], datatype| Member {
            name: name.into(),
            offset,
            lengths: lengths.into(),
            datatype,
        };
        let of = |name| DataType::Element(Element::parse(name).unwrap());
        let inner = DataType::Struct { name: "I".into(), size: 4, members: vec![member("v", 0, &[], of("uchar3"))] };
        let members = vec![member("tag", 0, &[], of("char")), member("in", 4, &[2], inner)];
        let outer = DataType::Struct { name: "O".into(), size: 12, members };
        let bytes = outer.encode((1..=7).map(Number::Integer)).unwrap();
        assert_eq!(bytes, [1, 0, 0, 0, 2, 3, 4, 0, 5, 6, 7, 0]);
        assert_eq!(outer.format(&bytes), "{tag: 1, in[0].v: (2, 3, 4), in[1].v: (5, 6, 7)}");
        assert!(outer.encode((1..=8).map(Number::Integer)).unwrap_err().contains("multiple of 7"));
    }
}
