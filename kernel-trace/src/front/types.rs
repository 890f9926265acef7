//! Types. clang's JSON gives them only as it prints them, so those spellings are read back.

use std::collections::HashMap;
use std::rc::Rc;

use super::ast::{Class, Id, Node, Spelling};

/// A scalar or a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    /// The scalar's name in OpenCL C.
    pub scalar: &'static str,
    pub bits: u32,
    pub lanes: usize,
}

impl Number {
    pub fn is_float(self) -> bool {
        matches!(self.scalar, "half" | "float" | "double")
    }

    pub fn is_signed(self) -> bool {
        matches!(self.scalar, "char" | "short" | "int" | "long")
    }

    /// Whether an integer type has this value.
    pub fn holds(self, value: i128) -> bool {
        let range = if self.is_signed() { -1 << (self.bits - 1)..1 << (self.bits - 1) } else { 0..1i128 << self.bits };
        !self.is_float() && self.lanes == 1 && range.contains(&value)
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.lanes == 1 { f.write_str(self.scalar) } else { write!(f, "{}{}", self.scalar, self.lanes) }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Form {
    Number(Number),
    Pointer(Rc<Type>),
    Array(Rc<Type>, Option<usize>),
    /// A struct or a union. Its fields are looked up when they are needed, as it may be defined later.
    Record(Id),
    Image,
    /// One of OpenCL 2.0's atomic types. It has a size, and no value that can be copied.
    Atomic,
    Void,
    /// A sampler, an event, a pipe and so on.
    #[default]
    Opaque,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Type {
    pub form: Form,
    /// `__global`, `__local` and so on, where it is said.
    pub space: Option<&'static str>,
    pub is_const: bool,
}

impl Type {
    pub fn number(&self) -> Option<Number> {
        if let Form::Number(number) = self.form { Some(number) } else { None }
    }

    pub fn pointee(&self) -> Option<&Self> {
        if let Form::Pointer(pointee) = &self.form { Some(pointee) } else { None }
    }

    /// The length of each dimension of an array, and its innermost element.
    pub fn dimensions(&self) -> (Vec<Option<usize>>, &Self) {
        let (mut lengths, mut inner) = (Vec::new(), self);
        while let Form::Array(element, length) = &inner.form {
            lengths.push(*length);
            inner = element;
        }
        (lengths, inner)
    }
}

const SPACES: [&str; 5] = ["__global", "__local", "__constant", "__private", "__generic"];
const IGNORED: [&str; 8] =
    ["volatile", "restrict", "__restrict", "__read_only", "__write_only", "__read_write", "struct", "union"];
const SCALARS: [(&str, &str, u32); 16] = [
    ("bool", "bool", 1),
    ("_Bool", "bool", 1),
    ("char", "char", 8),
    ("signed char", "char", 8),
    ("unsigned char", "uchar", 8),
    ("short", "short", 16),
    ("unsigned short", "ushort", 16),
    ("int", "int", 32),
    ("unsigned int", "uint", 32),
    ("long", "long", 64),
    ("unsigned long", "ulong", 64),
    ("half", "half", 16),
    ("__fp16", "half", 16),
    ("_Float16", "half", 16),
    ("float", "float", 32),
    ("double", "double", 64),
];
const ATOMIC: &str = "_Atomic";
const ENUM: Form = Form::Number(Number { scalar: "int", bits: 32, lanes: 1 });

/// The types that are in scope.
#[derive(Default)]
pub struct Types {
    /// Typedefs by their names, and tags with `struct ` before theirs. A later one hides an earlier one.
    names: HashMap<String, Vec<Type>>,
    /// The same names in the order of their declarations, so that a scope can be left.
    declared: Vec<String>,
    fields: HashMap<Id, Rc<[(String, Type)]>>,
    /// The record with no name that was defined last, which is the type of whatever is declared with it.
    unnamed: Id,
}

impl Types {
    pub fn of(&self, node: &Node) -> Type {
        self.spelled(&node.spelling)
    }

    pub fn spelled(&self, spelling: &Spelling) -> Type {
        self.read(spelling.resolved.as_ref().unwrap_or(&spelling.written))
    }

    pub fn fields(&self, record: Id) -> Option<Rc<[(String, Type)]>> {
        self.fields.get(&record).cloned()
    }

    /// Whether `sizeof` takes it.
    pub fn has_size(&self, of: &Type) -> bool {
        match &of.form {
            Form::Number(_) | Form::Pointer(_) | Form::Atomic => true,
            Form::Array(_, length) => length.is_some(),
            Form::Record(id) => self.fields.contains_key(id),
            Form::Image | Form::Void | Form::Opaque => false,
        }
    }

    /// No less than its size, unless an attribute aligns it beyond its members. A union counts as a struct.
    pub fn most_bytes(&self, of: &Type) -> u64 {
        self.layout(of).0
    }

    /// That size, and its alignment.
    fn layout(&self, of: &Type) -> (u64, u64) {
        match &of.form {
            Form::Number(number) => {
                let size = u64::from(number.bits.div_ceil(8)) * number.lanes.next_power_of_two() as u64;
                (size, size)
            }
            Form::Array(element, length) => {
                let (size, alignment) = self.layout(element);
                (size.saturating_mul(length.unwrap_or(0) as u64), alignment)
            }
            Form::Record(id) => {
                let (mut end, mut largest) = (0u64, 1);
                for (size, alignment) in
                    self.fields(*id).iter().flat_map(|all| all.iter()).map(|(_, of)| self.layout(of))
                {
                    (end, largest) = (end.next_multiple_of(alignment) + size, largest.max(alignment));
                }
                (end.next_multiple_of(largest), largest)
            }
            _ => (8, 8),
        }
    }

    /// Gives what [`Self::leave`] takes.
    pub fn enter(&self) -> usize {
        self.declared.len()
    }

    pub fn leave(&mut self, scope: usize) {
        for name in self.declared.drain(scope..) {
            self.names.get_mut(&name).and_then(Vec::pop);
        }
    }

    fn bind(&mut self, name: String, meaning: Type) {
        self.names.entry(name.clone()).or_default().push(meaning);
        self.declared.push(name);
    }

    fn lookup(&self, name: &str) -> Option<&Type> {
        self.names.get(name)?.last()
    }

    /// Takes in a declaration of any kind.
    pub fn declare(&mut self, node: &Node) {
        match node.class {
            Class::RecordDecl => {
                // A definition completes the record that was declared under its tag.
                let tag = format!("struct {}", node.name);
                let id = match self.lookup(&tag).map(|earlier| &earlier.form) {
                    Some(&Form::Record(id)) if !node.flag || !self.fields.contains_key(&id) => id,
                    _ => node.id,
                };
                if !node.name.is_empty() {
                    self.bind(tag, Type { form: Form::Record(id), ..Type::default() });
                }
                let mut fields = Vec::new();
                for child in &node.children {
                    self.declare(child);
                    fields.extend((child.class == Class::FieldDecl).then(|| (child.name.to_string(), self.of(child))));
                }
                if node.flag {
                    self.fields.insert(id, fields.into());
                }
                if node.name.is_empty() {
                    self.unnamed = id;
                }
            }
            Class::TypedefDecl => {
                self.name_unnamed(&node.spelling.written);
                // clang prints a record or an enum that has no tag under the name of its typedef.
                let mut inner = node.child(0);
                while !matches!(inner.class, Class::RecordType | Class::EnumType) && inner.children.len() == 1 {
                    inner = inner.child(0);
                }
                let untagged = inner.refers_to.as_ref().filter(|tag| tag.name.is_empty());
                if let Some(tag) = untagged.filter(|_| node.spelling.written.ends_with(&*node.name)) {
                    let form = if inner.class == Class::EnumType { ENUM } else { Form::Record(tag.id) };
                    self.bind(node.name.to_string(), Type { form, ..Type::default() });
                }
                self.bind(node.name.to_string(), self.of(node));
            }
            Class::VarDecl | Class::FieldDecl => self.name_unnamed(&node.spelling.written),
            _ => {}
        }
    }

    fn name_unnamed(&mut self, spelling: &str) {
        if let Some((key, _)) = unnamed(spelling).filter(|(key, _)| self.lookup(key).is_none()) {
            self.bind(key, Type { form: Form::Record(self.unnamed), ..Type::default() });
        }
    }

    fn read(&self, spelling: &str) -> Type {
        let mut text = spelling.to_owned();
        while let Some((key, range)) = unnamed(&text) {
            text.replace_range(range, &key);
        }
        while let Some(start) = text.find("__attribute__((") {
            let end = text[start..].find("))").map_or(text.len(), |end| start + end);
            let lanes = text[start..end].split_once("ext_vector_type(").map(|(_, lanes)| format!(" x{lanes}x "));
            let end = text[end..].find(|c| c != ')').map_or(text.len(), |length| end + length);
            text.replace_range(start..end, &lanes.unwrap_or_default());
        }
        if let Some(start) = text.find("_Atomic(") {
            let end = text[start..].find(')').map_or(text.len(), |end| start + end + 1);
            text.replace_range(start..end, ATOMIC);
        }
        self.declarator(text.trim())
    }

    /// Peels the outermost array or pointer off, which C spells closest to where the name would be.
    fn declarator(&self, text: &str) -> Type {
        let split = |at: usize, end: usize| format!("{}{}", &text[..at], &text[end..]);
        let name_at = text.find(['[', ')']);
        let name_at = match (name_at, text.rfind('*')) {
            (Some(at), Some(star)) if at < star => text[star..].find(['[', ')']).map(|at| star + at),
            _ => name_at,
        };
        let (before, after) = text.split_at(name_at.unwrap_or(text.len()));
        if let Some((length, _)) = after.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            let element = self.declarator(&split(before.len(), before.len() + length.len() + 2));
            let (space, is_const) = (element.space, element.is_const);
            return Type { form: Form::Array(element.into(), length.parse().ok()), space, is_const };
        }
        if let Some((pointee, qualifiers)) = before.rsplit_once('*') {
            let pointee = match pointee.trim_end().strip_suffix('(') {
                Some(base) => self.declarator(&format!("{base}{}", after.strip_prefix(')').unwrap_or(after))),
                None => self.declarator(&format!("{pointee}{after}")),
            };
            return Type { form: Form::Pointer(pointee.into()), ..self.specifiers(qualifiers) };
        }
        if text.contains(['(', '^']) { Type::default() } else { self.specifiers(text) }
    }

    fn specifiers(&self, text: &str) -> Type {
        let (mut space, mut is_const, mut lanes, mut words) = (None, false, None, Vec::new());
        for word in text.split_whitespace().filter(|word| !IGNORED.contains(word)) {
            let count = word.strip_prefix('x').and_then(|rest| rest.strip_suffix('x')?.parse().ok());
            match SPACES.into_iter().find(|space| *space == word) {
                Some(found) => space = Some(found),
                None if word == "const" => is_const = true,
                None if count.is_some() => lanes = count,
                None => words.push(word.rsplit("::").next().unwrap_or(word)),
            }
        }
        let name = words.join(" ");
        let is_tag = text.split_whitespace().any(|word| word == "struct" || word == "union");
        let known = self.lookup(&format!("struct {name}")).filter(|_| is_tag).or_else(|| self.lookup(&name));
        let plain = |form| Type { form, ..Type::default() };
        let mut found = match SCALARS.into_iter().find(|scalar| scalar.0 == name) {
            Some((_, scalar, bits)) => plain(Form::Number(Number { scalar, bits, lanes: 1 })),
            None if name.starts_with("enum ") => plain(ENUM),
            None if name == ATOMIC => plain(Form::Atomic),
            None if name == "void" => plain(Form::Void),
            None if known.is_none() && name.starts_with("image") => plain(Form::Image),
            None => known.cloned().unwrap_or_default(),
        };
        if let (Form::Number(number), Some(lanes @ 1..=16)) = (&mut found.form, lanes) {
            number.lanes = lanes;
        }
        Type { space: space.or(found.space), is_const: is_const || found.is_const, form: found.form }
    }
}

/// A word for the last `(unnamed struct at FILE:LINE:COLUMN)` of a spelling, and the place of that.
fn unnamed(spelling: &str) -> Option<(String, std::ops::Range<usize>)> {
    let start = spelling.rfind("(unnamed ").max(spelling.rfind("(anonymous "))?;
    let rest = &spelling[start..];
    let end =
        rest.match_indices(')').map(|(at, _)| at).find(|&at| rest[..at].ends_with(|c: char| c.is_ascii_digit()))?;
    let place = rest[..end].split_once(" at ")?.1;
    Some((format!("@{}", place.replace(|c: char| !c.is_alphanumeric(), "_")), start..start + end + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn show(of: &Type) -> String {
        let form = match &of.form {
            Form::Number(number) => number.to_string(),
            Form::Pointer(pointee) => format!("pointer to {}", show(pointee)),
            Form::Array(element, length) => return format!("{length:?} of {}", show(element)),
            other => format!("{other:?}"),
        };
        format!("{}{form}", of.space.map(|space| format!("{} ", &space[2..])).unwrap_or_default())
    }

    #[test]
    fn clangs_spellings_are_read() {
        for (spelling, meaning) in [
            ("const __private unsigned long", "private ulong"),
            ("float __private __attribute__((ext_vector_type(4)))", "private float4"),
            ("const __global float *restrict __private", "private pointer to global float"),
            ("__local float[4][2]", "Some(4) of Some(2) of local float"),
            ("__local float (*)[4]", "pointer to Some(4) of local float"),
            ("__global int *__private[3]", "Some(3) of private pointer to global int"),
            ("__global int (*__private[3])[2]", "Some(3) of private pointer to Some(2) of global int"),
            ("__global int *__private *", "pointer to private pointer to global int"),
            ("short __global __attribute__((ext_vector_type(8))) *", "pointer to global short8"),
            ("volatile __global _Atomic(int) *", "pointer to global Atomic"),
            ("__local _Atomic(unsigned int)[8]", "Some(8) of local Atomic"),
            ("enum (unnamed enum at /a (b)/k.cl:1:2)", "int"),
            ("__private __write_only image2d_t", "private Image"),
            ("float (float)", "Opaque"),
        ] {
            assert_eq!(show(&Types::default().read(spelling)), meaning, "{spelling}");
        }
    }
}
