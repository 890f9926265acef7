//! The types of functions' parameters, as their compiler has laid them out (DWARF 5, chapter 5).

use gimli::{AttributeValue, DwAt, UnitOffset};

use super::Error;
use crate::dwarf::{DebugSections, Dwarf, Fuel, Reader, Unit, Units};
use crate::elf::Elf;
use crate::read_error::{ReadError, Result};
use crate::unpack::Unpacker;

type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

/// How many entries one type may go through, which also ends one that contains itself.
const MAX_DEPTH: usize = 100;
/// What reading one entry costs, beside its attributes.
const ENTRY_COST: usize = 8;

/// A type, without its typedefs and qualifiers. Sizes and offsets are in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// A floating-point number of this size.
    Float(u64),
    /// A signed integer of this size, or an enum that is stored as one.
    Signed(u64),
    /// The same without a sign, or a `bool`.
    Unsigned(u64),
    /// A pointer of this size. What it points to is not read.
    Pointer(u64),
    /// A vector, by the type and the number of its lanes.
    Vector(Box<Type>, u64),
    /// An array, by its element and its lengths, outermost first. One whose length is left open has 0.
    Array(Box<Type>, Vec<u64>),
    /// A struct or a class, by its size and its members.
    Struct(u64, Vec<Member>),
    /// A union, likewise.
    Union(u64, Vec<Member>),
    /// `void`, or a struct that is only declared.
    Incomplete,
    /// Anything else, such as a bit-field.
    Other,
}

/// A member of a struct or a union, or a base of a class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// Empty if it has none.
    pub name: String,
    /// From the start of what it is a member of.
    pub offset: u64,
    /// Its type.
    pub of: Type,
}

/// One parameter of a function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parameter {
    /// The function's name in the source.
    pub function: String,
    /// Its own name.
    pub name: String,
    /// Whether it is a pointer.
    pub is_pointer: bool,
    /// Its type or, if it is a pointer, that of what it points to.
    pub of: Type,
}

/// The parameters in an ELF file's DWARF that are `wanted`, by their function's name and their own. One may come
/// several times.
///
/// ```
/// use dwarf_check::inspect::{Type, parameters};
///
/// # let bytes = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/format-1/pocl/vecadd/pocl/vecadd.7-binary.vecadd.so"))?;
/// let found = parameters(&bytes, |function, name| (function, name) == ("vecadd", "c"))?;
/// assert_eq!((found[0].is_pointer, &found[0].of), (true, &Type::Float(4)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn parameters(bytes: &[u8], wanted: impl Fn(&str, &str) -> bool) -> Result<Vec<Parameter>, Error> {
    let read = || {
        let sections = DebugSections::load(&Elf::parse(bytes)?, &Unpacker::new(bytes.len(), None))?;
        let (dwarf, mut fuel) = (sections.dwarf(), Fuel::new(sections.size()));
        let mut all = Units::new(&dwarf);
        let units: Vec<_> =
            std::iter::from_fn(|| all.next(&mut fuel)).map(|unit| Ok(unit?.0)).collect::<Result<_>>()?;
        TypeReader { dwarf: &dwarf, units: &units, fuel }.parameters(wanted)
    };
    read().map_err(Error)
}

struct TypeReader<'d, 'a> {
    dwarf: &'d Dwarf<'a>,
    /// In order. Those of a linked program refer to each other's types.
    units: &'d [Unit<'a>],
    fuel: Fuel,
}

/// An entry, and the unit that it is in.
struct Node<'d, 'a>(&'d Unit<'a>, Entry<'a>);

impl Node<'_, '_> {
    fn number(&self, name: DwAt) -> Option<u64> {
        self.1.attr_value(name)?.udata_value()
    }

    fn has(&self, name: DwAt) -> bool {
        self.1.attr_value(name).is_some_and(|value| value != AttributeValue::Flag(false))
    }
}

impl<'d, 'a> TypeReader<'d, 'a> {
    fn parameters(mut self, wanted: impl Fn(&str, &str) -> bool) -> Result<Vec<Parameter>> {
        let mut found = Vec::new();
        for unit in self.units {
            let root = self.node(unit, unit.header.root_offset())?;
            for subprogram in self.children(&root)?.iter().filter(|node| node.1.tag() == gimli::DW_TAG_subprogram) {
                let function = self.name(subprogram)?;
                for node in self.children(subprogram)? {
                    let name = self.name(&node)?;
                    if node.1.tag() != gimli::DW_TAG_formal_parameter || !wanted(&function, &name) {
                        continue;
                    }
                    let pointer = self.type_entry(&node)?.filter(|own| own.1.tag() == gimli::DW_TAG_pointer_type);
                    let of = self.type_of(pointer.as_ref().unwrap_or(&node), 0)?;
                    self.fuel.burn(function.len())?;
                    found.push(Parameter { function: function.clone(), name, is_pointer: pointer.is_some(), of });
                }
            }
        }
        Ok(found)
    }

    fn node(&mut self, unit: &'d Unit<'a>, offset: UnitOffset) -> Result<Node<'d, 'a>> {
        let entry = unit.entry(offset)?;
        self.fuel.burn(ENTRY_COST + entry.attrs().len())?;
        Ok(Node(unit, entry))
    }

    fn children(&mut self, Node(unit, parent): &Node<'d, 'a>) -> Result<Vec<Node<'d, 'a>>> {
        let (mut entries, mut children) = (unit.entries_at_offset(parent.offset())?, Vec::new());
        entries.next_dfs()?;
        while parent.has_children()
            && let Some(entry) = entries.next_dfs()?.filter(|entry| entry.depth() > 0)
        {
            self.fuel.burn(ENTRY_COST + entry.attrs().len())?;
            children.extend((entry.depth() == 1).then(|| Node(unit, entry.clone())));
        }
        Ok(children)
    }

    fn name(&mut self, Node(unit, entry): &Node<'d, 'a>) -> Result<String> {
        let Some(value) = entry.attr_value(gimli::DW_AT_name) else { return Ok(String::new()) };
        let name = self.dwarf.attr_string(unit, value)?;
        self.fuel.burn(name.len())?;
        Ok(name.to_string_lossy().into())
    }

    /// What the `DW_AT_type` of `node` leads to, past typedefs and qualifiers. `void` has no entry.
    fn type_entry(&mut self, node: &Node<'d, 'a>) -> Result<Option<Node<'d, 'a>>> {
        let (mut unit, mut reference) = (node.0, node.1.attr_value(gimli::DW_AT_type));
        loop {
            let target = match reference {
                None => return Ok(None),
                Some(AttributeValue::UnitRef(offset)) => self.node(unit, offset)?,
                Some(AttributeValue::DebugInfoRef(offset)) => {
                    let before = &self.units[..self.units.partition_point(|unit| unit.header.offset().0 <= offset.0)];
                    let found = before.last().and_then(|unit| Some((unit, offset.to_unit_offset(&unit.header)?)));
                    let (unit, offset) = found.ok_or_else(|| ReadError::damaged("a type lies in no unit"))?;
                    self.node(unit, offset)?
                }
                Some(_) => return Err(ReadError::Unsupported("a type lies in a type unit or another file".into())),
            };
            match target.1.tag() {
                gimli::DW_TAG_typedef
                | gimli::DW_TAG_const_type
                | gimli::DW_TAG_volatile_type
                | gimli::DW_TAG_restrict_type
                | gimli::DW_TAG_atomic_type => (unit, reference) = (target.0, target.1.attr_value(gimli::DW_AT_type)),
                _ => return Ok(Some(target)),
            }
        }
    }

    /// The type that `owner` names.
    fn type_of(&mut self, owner: &Node<'d, 'a>, depth: usize) -> Result<Type> {
        let Some(node) = self.type_entry(owner)? else { return Ok(Type::Incomplete) };
        let size = node.number(gimli::DW_AT_byte_size);
        Ok(match (node.1.tag(), size) {
            _ if depth == MAX_DEPTH => Type::Other,
            _ if node.has(gimli::DW_AT_declaration) => Type::Incomplete,
            (gimli::DW_TAG_base_type, Some(size)) => match node.1.attr_value(gimli::DW_AT_encoding) {
                Some(AttributeValue::Encoding(gimli::DW_ATE_float)) => Type::Float(size),
                Some(AttributeValue::Encoding(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char)) => Type::Signed(size),
                Some(AttributeValue::Encoding(
                    gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_boolean,
                )) => Type::Unsigned(size),
                _ => Type::Other,
            },
            (gimli::DW_TAG_enumeration_type, _) if node.has(gimli::DW_AT_type) => self.type_of(&node, depth + 1)?,
            (gimli::DW_TAG_enumeration_type, Some(size)) => Type::Unsigned(size),
            (gimli::DW_TAG_pointer_type, _) => Type::Pointer(size.unwrap_or(node.0.header.address_size().into())),
            (gimli::DW_TAG_array_type, _) => {
                let length = |range: &Node<'_, '_>| {
                    let by_bound = || range.number(gimli::DW_AT_upper_bound)?.checked_add(1);
                    range.number(gimli::DW_AT_count).or_else(by_bound).unwrap_or(0)
                };
                let lengths: Vec<_> = self.children(&node)?.iter().map(length).collect();
                let element = self.type_of(&node, depth + 1)?.into();
                match lengths[..] {
                    [lanes] if node.has(gimli::DW_AT_GNU_vector) => Type::Vector(element, lanes),
                    _ => Type::Array(element, lengths),
                }
            }
            (gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type, Some(size)) => {
                Type::Struct(size, self.members(&node, depth)?)
            }
            (gimli::DW_TAG_union_type, Some(size)) => Type::Union(size, self.members(&node, depth)?),
            _ => Type::Other,
        })
    }

    fn members(&mut self, record: &Node<'d, 'a>, depth: usize) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        for node in self.children(record)? {
            // A static member is a declaration.
            if matches!(node.1.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance)
                && !node.has(gimli::DW_AT_declaration)
            {
                let offset = node.number(gimli::DW_AT_data_member_location);
                let is_plain = !node.has(gimli::DW_AT_bit_size)
                    && (offset.is_some() || !node.has(gimli::DW_AT_data_member_location));
                let of = if is_plain { self.type_of(&node, depth + 1)? } else { Type::Other };
                members.push(Member { name: self.name(&node)?, offset: offset.unwrap_or(0), of });
            }
        }
        Ok(members)
    }
}
