//! NumPy's `.npy` format: its header, and its numbers and records as a kernel's types.
//!
//! `py_literal` parses the header, as it does for the `npyz` crate. That crate does not do here: it sets no limit on a
//! header's length or nesting, and refuses fields with titles and names in Latin-1, both of which NumPy writes.

use std::collections::BTreeMap;
use std::io::Read;

use py_literal::Value;

use crate::types::datatype::{DataType, Member};
use crate::types::element::{Class, Element, Number, Scalar};

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";

const MAX_HEADER: usize = 1 << 16;
const MAX_NESTING: usize = 18;
const MAX_RECORD: usize = 1 << 18;

/// What a header says of the array behind it.
pub(crate) struct Header {
    /// The type, as NumPy spells it.
    spelling: String,
    is_record: bool,
    /// The size of one item, and the numbers in it.
    width: usize,
    columns: Vec<Column>,
    shape: Vec<usize>,
    /// The size of the data.
    pub size: usize,
}

struct Column {
    /// Its field's name, after those of the records that it is in. A vector's lanes have the vector's.
    name: String,
    offset: usize,
    scalar: Scalar,
    is_big_endian: bool,
}

impl Column {
    fn decode(&self, item: &[u8]) -> Number {
        let mut bytes = self.scalar.bits(&item[self.offset..]).to_le_bytes();
        if self.is_big_endian {
            bytes[..self.scalar.size].reverse();
        }
        self.scalar.decode(&bytes)
    }
}

fn damaged(what: &str) -> String {
    format!("its header is damaged: {what}")
}

fn sides(shape: &Value) -> Result<Vec<usize>, String> {
    let side = |side: &Value| side.as_integer()?.to_string().parse().ok();
    shape.as_tuple().and_then(|sides| sides.iter().map(side).collect()).ok_or_else(|| damaged("a shape is none"))
}

fn product(sides: &[usize], first: usize) -> Result<usize, String> {
    sides.iter().try_fold(first, |size, &side| size.checked_mul(side)).ok_or_else(|| damaged("its size overflows"))
}

impl Header {
    /// Reads up to the start of the data.
    pub fn read(mut file: impl Read) -> Result<Self, String> {
        let mut take = |length: usize| {
            let mut bytes = vec![0; length];
            file.read_exact(&mut bytes).map(|()| bytes).map_err(|_| damaged("it is cut off"))
        };
        let start = take(MAGIC.len() + 2)?;
        let length = take(if start[MAGIC.len()] == 1 { 2 } else { 4 })?;
        let length = length.iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        if !start.starts_with(MAGIC) || length > MAX_HEADER {
            return Err(damaged("it is none, or longer than 64 KiB"));
        }
        let text = String::from_utf8_lossy(&take(length)?).into_owned();
        let depths = text.chars().scan(0usize, |depth, c| {
            *depth = (*depth + usize::from("([{".contains(c))).saturating_sub(")]}".contains(c).into());
            Some(*depth)
        });
        if depths.max() > Some(MAX_NESTING) {
            return Err(damaged("it is nested too deeply"));
        }
        let parsed: Value = text.trim().parse().map_err(|_| damaged("it is no Python literal"))?;
        let entry = |key: &str| {
            let mut entries = parsed.as_dict().into_iter().flatten();
            let found = entries.find(|(name, _)| name.as_string().is_some_and(|name| name == key));
            found.map(|(_, value)| value).ok_or_else(|| damaged(&format!("it has no {key}")))
        };
        let (descr, shape) = (entry("descr")?, sides(entry("shape")?)?);
        if entry("fortran_order")?.as_boolean() == Some(true) && shape.iter().filter(|&&side| side > 1).count() > 1 {
            return Err("is in Fortran order; save numpy.ascontiguousarray(array)".into());
        }
        let (spelling, is_record) = (descr.as_string().cloned().unwrap_or_else(|| descr.to_string()), descr.is_list());
        let mut header = Self { spelling, is_record, width: 0, columns: Vec::new(), shape, size: 0 };
        header.add(descr, Some(""))?;
        header.size = product(&header.shape, header.width)?;
        Ok(header)
    }

    /// Appends one value of the type `descr` to the item. Without a name, it is padding.
    fn add(&mut self, descr: &Value, name: Option<&str>) -> Result<(), String> {
        let before = self.width;
        match descr {
            Value::String(code) => self.add_plain(code, name)?,
            Value::List(fields) => {
                let fields = fields.iter().map(field).collect::<Option<Vec<_>>>();
                let fields = fields.ok_or_else(|| damaged("a field has no name and type"))?;
                // pyopencl's vectors are records of `s0`, `s1` and so on, and `padding0` after the third of three.
                let is_lane = |at: usize, own: &str| own == format!("s{at}") || at == 3 && own == "padding0";
                let is_vector = fields.len() > 1 && fields.iter().enumerate().all(|(at, field)| is_lane(at, field.0));
                for (own, descr, shape) in fields {
                    let inner = name.filter(|_| !is_vector || own != "padding0").map(|name| match name {
                        _ if is_vector => name.to_owned(),
                        "" => own.to_owned(),
                        _ => format!("{name}.{own}"),
                    });
                    for _ in 0..product(&shape.map(sides).transpose()?.unwrap_or_default(), 1)? {
                        self.add(descr, inner.as_deref())?;
                    }
                }
            }
            _ => return Err(damaged("a type is none")),
        }
        match self.width {
            width if width == before => Err(damaged("a type has no size")),
            ..=MAX_RECORD => Ok(()),
            _ => Err(format!("has items of more than {MAX_RECORD} bytes")),
        }
    }

    fn add_plain(&mut self, code: &str, name: Option<&str>) -> Result<(), String> {
        let lacking = || format!("has the type {code}, which OpenCL lacks");
        let (letter, width) = code.trim_start_matches(['<', '>', '|', '=']).split_at_checked(1).ok_or_else(lacking)?;
        if letter == "O" {
            return Err("holds Python objects, not numbers".into());
        }
        let width: usize = width.parse().map_err(|_| lacking())?;
        let (class, count) = match letter {
            "i" => (Class::Signed, 1),
            "u" | "b" => (Class::Unsigned, 1),
            "f" => (Class::Float, 1),
            "c" => (Class::Float, 2),
            "V" => (Class::Unsigned, 0),
            _ => return Err(lacking()),
        };
        for part in 0..count {
            let scalar = Scalar::find(class, width / count).ok_or_else(lacking)?;
            let (offset, is_big_endian) = (self.width + part * scalar.size, code.starts_with('>'));
            self.columns.extend(name.map(|name| Column { name: name.into(), offset, scalar, is_big_endian }));
        }
        self.width = self.width.saturating_add(width);
        Ok(())
    }

    /// Whether the data can be taken as it lies.
    pub fn is_laid_out_as(&self, datatype: &DataType) -> bool {
        let is_raw = !self.is_record && (self.width == 1 || self.columns.is_empty());
        match datatype {
            DataType::Element(element) => {
                let is_own = |column: &Column| column.scalar == element.scalar && !column.is_big_endian;
                let is_dense = self.columns.len() * element.scalar.size == self.width;
                is_dense && element.lanes != 3 && self.columns.iter().all(is_own)
            }
            DataType::Struct { .. } => is_raw,
            DataType::Opaque(size) => is_raw || self.is_record && self.width == *size,
        }
    }

    /// The data as values of another type.
    pub fn convert(&self, data: &[u8], datatype: &DataType) -> Result<Vec<u8>, String> {
        let mut columns: Vec<_> = self.columns.iter().collect();
        let mut datatype = datatype.clone();
        let takes =
            |name: &str| format!("holds numbers of type {}, and the kernel takes a struct{name}", self.spelling);
        let cure = "save an array of records with its fields, or array.view(numpy.uint8) if those are its bytes";
        match &mut datatype {
            DataType::Element(element) if columns.is_empty() => {
                return Err(format!("has the type {}, and the kernel takes {element}", self.spelling));
            }
            // Vectors of three may come with their padding.
            DataType::Element(element @ Element { lanes: 3, .. })
                if self.shape.last() == Some(&4) && !self.is_record =>
            {
                element.lanes = 4;
            }
            DataType::Element(_) => {}
            DataType::Opaque(size) => return Err(format!("{}; {cure}", takes(&format!(" of {size} bytes")))),
            DataType::Struct { name, .. } => {
                let (name, fields) = (name.clone(), datatype.fields());
                let list: Vec<_> =
                    fields.iter().take(8).map(|field| format!("{} {}", field.element, field.name)).collect();
                let refusal = || format!("{}; {cure}", takes(&format!(", {name} {{{}}}", list.join("; "))));
                columns = self.match_fields(&datatype).ok_or_else(refusal)?;
            }
        }
        let items = data.chunks_exact(self.width);
        datatype.encode(items.flat_map(|item| columns.iter().map(move |column| column.decode(item))))
    }

    /// The columns in the order of a struct's numbers: by name, or else by place if types and names leave no doubt.
    fn match_fields(&self, datatype: &DataType) -> Option<Vec<&Column>> {
        let mut named = BTreeMap::<&str, Vec<&Column>>::new();
        self.columns.iter().rev().for_each(|column| named.entry(&column.name).or_default().push(column));
        let fields = datatype.fields();
        let without_indices = |name: &str| name.split(['[', ']']).step_by(2).collect::<String>();
        let names: Vec<_> = fields.iter().map(|field| without_indices(&field.name)).collect();
        if !self.is_record || names.iter().all(|name| !named.contains_key(&**name)) {
            let scalars = datatype.scalars();
            let is_alike = if self.is_record { self.columns.len() == scalars.len() } else { !self.columns.is_empty() };
            let mut pairs = scalars.iter().zip(self.columns.iter().cycle());
            return (is_alike && pairs.all(|((_, scalar), column)| *scalar == column.scalar))
                .then(|| self.columns.iter().collect());
        }
        let mut wanted = BTreeMap::<&str, usize>::new();
        fields.iter().zip(&names).for_each(|(field, name)| *wanted.entry(name).or_default() += field.element.lanes);
        let spare: BTreeMap<_, _> =
            wanted.iter().map(|(name, count)| (*name, named.get(name).is_some_and(|all| all.len() > *count))).collect();
        let mut columns = Vec::new();
        for (field, name) in fields.iter().zip(&names) {
            let own = named.get_mut(&**name)?;
            for _ in 0..field.element.lanes {
                columns.push(own.pop()?);
            }
            if field.element.lanes == 3 && spare[&**name] {
                own.pop()?;
            }
        }
        names.iter().all(|name| named[&**name].is_empty()).then_some(columns)
    }
}

/// A field's name, type and shape. A name may come after a title.
fn field(field: &Value) -> Option<(&str, &Value, Option<&Value>)> {
    let [name, descr, rest @ ..] = &field.as_tuple()?[..] else { return None };
    Some((name.as_tuple().and_then(|pair| pair.last()).unwrap_or(name).as_string()?, descr, rest.first()))
}

/// The header of an array of this shape. A vector's lanes are the last axis, and a vector of three keeps its padding.
pub(crate) fn header(datatype: &DataType, shape: &[usize]) -> Vec<u8> {
    let (descr, shape) = describe(datatype, shape);
    let text = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}");
    // Format 2.0: the magic, the header's length, and the header, padded so that the data starts at a multiple of 64.
    let length = (text.len() + 13).next_multiple_of(64) - 12;
    [MAGIC, &[2, 0], &(length as u32).to_le_bytes(), text.as_bytes(), &b" ".repeat(length - text.len() - 1), b"\n"]
        .concat()
}

/// The type and the shape of an array, as Python literals.
fn describe(datatype: &DataType, shape: &[usize]) -> (String, String) {
    let (descr, last) = match datatype {
        DataType::Opaque(size) => ("'|u1'".into(), *size),
        DataType::Element(element) => {
            let letter = match element.scalar.class {
                Class::Signed => 'i',
                Class::Unsigned => 'u',
                Class::Float => 'f',
            };
            (format!("'<{letter}{}'", element.scalar.size), element.size() / element.scalar.size)
        }
        DataType::Struct { members, .. } if members[0].name.is_empty() => {
            return describe(&members[0].datatype, &[shape, &members[0].lengths].concat());
        }
        DataType::Struct { size, members, .. } => {
            let padding = |length: usize| if length == 0 { String::new() } else { format!("('', '|V{length}'), ") };
            let (mut text, mut end) = (String::new(), 0);
            for member @ Member { name, offset, lengths, datatype } in members {
                let (descr, shape) = describe(datatype, lengths);
                text += &format!("{}({}, {descr}, {shape}), ", padding(offset - end), Value::String(name.clone()));
                end = member.end();
            }
            (format!("[{text}{}]", padding(size - end)), 1)
        }
    };
    let sides: String =
        shape.iter().copied().chain((last > 1).then_some(last)).map(|side| format!("{side},")).collect();
    (descr, format!("({sides})"))
}
