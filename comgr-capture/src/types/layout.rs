//! Makes of a compiler's description of a type the numbers in it, and says where those cannot be told.

use dwarf_check::inspect::{self, Type};

use super::datatype::{DataType, Member};
use super::element::{Class, Element, Scalar};

/// A larger type is left as bytes.
const MAX_SIZE: u64 = 1 << 18;

/// A type as numbers at their offsets.
pub(crate) struct TypeLayout {
    /// `None` for a type that has no size.
    pub datatype: Option<DataType>,
    /// Why some of its bytes may be floats though `datatype` has none there.
    pub gap: Option<String>,
}

impl TypeLayout {
    /// `name` is the type's own, for messages.
    pub fn of(name: &str, described: &Type) -> Self {
        let mut reader = Reader { name, gap: None };
        let size = size_of(described);
        let datatype = match size {
            None if *described == Type::Incomplete => Err(format!("{name} is declared, but not defined")),
            Some(size) if size > MAX_SIZE => Err(format!("{name} is larger than {} KiB", MAX_SIZE >> 10)),
            _ => reader.datatype(described, ""),
        };
        match datatype {
            Ok(datatype) => Self { datatype: Some(datatype), gap: reader.gap },
            Err(why) => Self { datatype: size.map(|size| DataType::Opaque(size as usize)), gap: Some(why) },
        }
    }
}

fn size_of(described: &Type) -> Option<u64> {
    match described {
        Type::Float(size) | Type::Signed(size) | Type::Unsigned(size) | Type::Pointer(size) => Some(*size),
        Type::Struct(size, _) | Type::Union(size, _) => Some(*size),
        Type::Vector(lane, lanes) => size_of(lane)?.checked_mul(lanes.checked_next_power_of_two()?),
        Type::Array(element, lengths) => lengths.iter().try_fold(size_of(element)?, |all, &one| all.checked_mul(one)),
        Type::Incomplete | Type::Other => None,
    }
}

/// Its errors say why nothing of the type can be told.
struct Reader<'a> {
    name: &'a str,
    /// Why the first part that is left as bytes is so.
    gap: Option<String>,
}

impl Reader<'_> {
    fn not_understood(&self) -> String {
        format!("{} holds something that is no number, vector, array, struct or union", self.name)
    }

    /// `path` leads to it from the outermost type, as C would.
    fn datatype(&mut self, described: &Type, path: &str) -> Result<DataType, String> {
        let size = size_of(described).filter(|&size| size <= MAX_SIZE).ok_or_else(|| self.not_understood())? as usize;
        let members = match described {
            Type::Struct(_, members) => {
                members.iter().map(|member| self.members(member, path, size)).collect::<Result<Vec<_>, _>>()?.concat()
            }
            Type::Union(_, members) => self.union(members, path, size)?,
            Type::Array(..) => {
                self.members(&inspect::Member { name: String::new(), offset: 0, of: described.clone() }, path, size)?
            }
            _ => return element(described).map(DataType::Element).ok_or_else(|| self.not_understood()),
        };
        if members.windows(2).any(|pair| pair[0].end() > pair[1].offset) {
            return Err(format!("the members of {} overlap", self.name));
        }
        Ok(if members.is_empty() {
            DataType::Opaque(size)
        } else {
            DataType::Struct { name: self.name.into(), size, members }
        })
    }

    /// A member of something that has `room` bytes. One with no name gives its own members, as in C.
    fn members(&mut self, member: &inspect::Member, outer: &str, room: usize) -> Result<Vec<Member>, String> {
        let (mut of, mut lengths) = (&member.of, Vec::new());
        while let Type::Array(element, more) = of {
            lengths.extend(more.iter().map(|&length| length as usize));
            of = element;
        }
        let path = [outer, &member.name].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".");
        if lengths.contains(&0) {
            // A buffer of such a struct is no array of it.
            return Err(format!("{} ends in an array of no fixed length", self.name));
        }
        let end = size_of(&member.of).and_then(|size| size.checked_add(member.offset));
        end.filter(|&end| end <= room as u64).ok_or_else(|| self.not_understood())?;
        let (mut name, offset) = (member.name.clone(), member.offset as usize);
        let datatype = match self.datatype(of, &path)? {
            DataType::Struct { members, .. } if name.is_empty() && lengths.is_empty() => {
                return Ok(members
                    .into_iter()
                    .map(|inner| Member { offset: offset + inner.offset, ..inner })
                    .collect());
            }
            DataType::Opaque(_) if matches!(of, Type::Struct(..)) => return Ok(Vec::new()),
            DataType::Opaque(0) => return Ok(Vec::new()),
            DataType::Opaque(size) => Scalar::find(Class::Unsigned, size)
                .map_or(DataType::Opaque(size), |scalar| DataType::Element(Element { scalar, lanes: 1 })),
            known => known,
        };
        if name.is_empty() && lengths.is_empty() {
            name = member_names(of).join("|");
        }
        Ok(vec![Member { name, offset, lengths, datatype }])
    }

    /// Nothing tells which member of a union a kernel has written. So a union is read as its widest member if that has
    /// floats, and if each of the others has its floats and its integers in the same places. Else it has no members.
    fn union(&mut self, members: &[inspect::Member], path: &str, size: usize) -> Result<Vec<Member>, String> {
        let mut views = Vec::new();
        for member in members {
            let members = self.members(member, path, size)?;
            views.push((byte_uses(&members, size), members));
        }
        let has_floats = views.iter().flat_map(|(uses, _)| uses).any(|used| matches!(used, Some(Use::Float { .. })));
        let widest = views.iter().rev().max_by_key(|(uses, _)| uses.iter().flatten().count());
        let Some((widest, chosen)) = widest.filter(|_| has_floats) else { return Ok(Vec::new()) };
        if views.iter().all(|(uses, _)| uses.iter().zip(widest).all(|(own, other)| own.is_none() || own == other)) {
            return Ok(chosen.clone());
        }
        let place = if path.is_empty() { String::new() } else { format!(" at .{path}") };
        let names = member_names(&Type::Union(0, members.into())).join(", ");
        self.gap.get_or_insert(format!(
            "{} has a union{place} whose members ({names}) disagree on which bytes are floats",
            self.name
        ));
        Ok(Vec::new())
    }
}

fn element(described: &Type) -> Option<Element> {
    let (class, size) = match *described {
        Type::Float(size) => (Class::Float, size),
        Type::Signed(size) => (Class::Signed, size),
        Type::Unsigned(size) | Type::Pointer(size) => (Class::Unsigned, size),
        Type::Vector(ref lane, lanes) => {
            let vector = Element { lanes: lanes as usize, ..element(lane)? };
            return Element::all().find(|known| *known == vector);
        }
        _ => return None,
    };
    Some(Element { scalar: Scalar::find(class, size as usize)?, lanes: 1 })
}

/// The names by which C reaches into a struct or a union.
fn member_names(described: &Type) -> Vec<String> {
    let (Type::Struct(_, members) | Type::Union(_, members)) = described else { return Vec::new() };
    let names = |member: &inspect::Member| match &*member.name {
        "" => member_names(&member.of),
        name => vec![name.into()],
    };
    members.iter().flat_map(names).collect()
}

/// What a byte is part of.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Integer,
    Float { offset: usize, size: usize },
}

/// One for each of `size` bytes, with `None` for padding.
fn byte_uses(members: &[Member], size: usize) -> Vec<Option<Use>> {
    let mut uses = vec![None; size];
    for (offset, Scalar { class, size, .. }) in
        (DataType::Struct { name: String::new(), size, members: members.into() }).scalars()
    {
        uses[offset..][..size].fill(Some(if class == Class::Float {
            Use::Float { offset, size }
        } else {
            Use::Integer
        }));
    }
    uses
}

#[cfg(test)]
mod tests {
    use super::*;

    const FLOAT: Type = Type::Float(4);
    const INT: Type = Type::Signed(4);

    fn members<const N: usize>(list: [(&str, u64, Type); N]) -> Vec<inspect::Member> {
        list.map(|(name, offset, of)| inspect::Member { name: name.into(), offset, of }).into()
    }

    /// Its fields, and its gap.
    fn outline(described: Type) -> String {
        let TypeLayout { datatype, gap } = TypeLayout::of("T", &described);
        let fields = datatype.filter(|datatype| !matches!(datatype, DataType::Opaque(_))).map(|known| known.fields());
        let fields = fields.into_iter().flatten().map(|it| format!("{} {}@{}", it.element, it.name, it.offset));
        fields.chain(gap).collect::<Vec<_>>().join("; ")
    }

    #[test]
    fn a_union_has_floats_only_where_all_its_members_agree() {
        let shape = |more| Type::Struct(12, members([("kind", 0, INT), ("w", 4, FLOAT), ("h", 8, more)]));
        let circle = || Type::Struct(8, members([("kind", 0, Type::Unsigned(4)), ("r", 4, FLOAT)]));
        let either = |other| Type::Union(12, members([("circle", 0, circle()), ("", 0, other)]));
        assert_eq!(outline(either(shape(FLOAT))), "int kind@0; float w@4; float h@8");
        assert_eq!(
            outline(either(Type::Struct(12, members([("wide", 0, Type::Float(8))])))),
            "T has a union whose members (circle, wide) disagree on which bytes are floats"
        );
        let word = |second| Type::Union(4, members([("i", 0, INT), ("f", 0, second)]));
        let outer = |name, inner| Type::Struct(8, members([("sure", 0, FLOAT), (name, 4, inner)]));
        assert_eq!(
            outline(outer("u", word(FLOAT))),
            "float sure@0; uint u@4; T has a union at .u whose members (i, f) disagree on which bytes are floats"
        );
        assert_eq!(outline(outer("", word(Type::Unsigned(2)))), "float sure@0; uint i|f@4");
    }

    #[test]
    fn what_cannot_be_laid_out_says_why() {
        let array = |length| Type::Array(FLOAT.into(), vec![length]);
        assert_eq!(outline(array(2)), "float [0]@0; float [1]@4");
        assert_eq!(outline(array(1 << 20)), "T is larger than 256 KiB");
        assert_eq!(outline(Type::Incomplete), "T is declared, but not defined");
        let after_float = |offset, of| outline(Type::Struct(8, members([("a", 0, FLOAT), ("b", offset, of)])));
        assert_eq!(after_float(8, array(0)), "T ends in an array of no fixed length");
        assert_eq!(after_float(2, INT), "the members of T overlap");
        assert!(after_float(4, Type::Other).starts_with("T holds something"));
    }
}
