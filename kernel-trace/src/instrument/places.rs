//! Reads and writes of memory. An access that is out of bounds is not made: a read gives zeros.

use std::ops::Range;

use super::pointers::{Pointer, REGION};
use super::recording::{Event, Held};
use super::rewriter::{Rewriter, STATE};
use crate::front::ast::{Class, Node};
use crate::front::types::{Form, Type};
use crate::sites::{Kind, Name, Role, Through};

/// An lvalue whose operands have been evaluated.
#[derive(Default)]
pub(super) struct Place {
    /// The statements that evaluate them.
    pub setup: String,
    /// It may be accessed if all of these hold.
    checks: Vec<String>,
    pub text: String,
    /// The same without a vector's lanes, which have no address.
    addressable: String,
    name: Name,
    words: Vec<String>,
    is_element: bool,
    may_be_global: bool,
    /// Where its variable is in scope.
    scope: Option<Range<usize>>,
}

/// What is being accessed, for the words of a finding.
#[derive(Clone, Copy)]
pub(super) struct Access<'a> {
    pub verb: &'static str,
    pub node: &'a Node,
}

impl Place {
    /// Declares whether it may be accessed, and gives the prefix of a statement that does so.
    pub fn guard(&self, rewriter: &mut Rewriter<'_, '_>, code: &mut String) -> String {
        *code += &self.setup;
        match self.checks.is_empty() {
            true => String::new(),
            false => format!("if ({}) ", rewriter.hold(code, "int", &self.checks.join(" && "))),
        }
    }

    /// The type of a variable that can hold its value. The comma drops the address space.
    pub fn value_type(&self, of: &Type) -> String {
        of.number().map_or_else(|| format!("__typeof__((0, {}))", self.text), |number| number.to_string())
    }

    pub fn event(&self, at: usize) -> Event {
        let kind = if self.is_element { Kind::Store } else { Kind::Assign };
        Event { at, kind, name: self.name.clone(), words: self.words.clone(), extent: self.scope.clone() }
    }

    fn append(&mut self, text: &str, is_addressable: bool) {
        self.text += text;
        if is_addressable {
            self.addressable += text;
        }
    }
}

impl Rewriter<'_, '_> {
    pub fn load(&mut self, node: &Node) -> String {
        let (place, of) = (self.place(node, Access { verb: "reads", node }), self.type_of(node));
        if place.checks.is_empty() {
            return place.text;
        }
        let mut code = String::new();
        let (guard, value) = (place.guard(self, &mut code), self.fresh());
        if !self.types.has_size(&of) || matches!(of.form, Form::Array(..)) {
            self.gap(node.range.start, "a bad read of an event, an atomic or the like is reported, and still made");
            return format!("({{ {code}{}; }})", place.text);
        }
        let zero = if of.number().is_some() { "0" } else { "{0}" };
        format!("({{ {code}{} {value} = {zero}; {guard}{value} = {}; {value}; }})", place.value_type(&of), place.text)
    }

    /// Statements that store `value` under `guard`, and record that.
    pub fn store(&mut self, at: usize, place: &Place, guard: &str, value: Held<'_>) -> String {
        let Place { text, addressable, .. } = place;
        let wrote = match place.may_be_global {
            true => self.note_writer(at, &format!("(ulong)&{addressable}"), &format!("sizeof({addressable})")),
            false => String::new(),
        };
        format!("{guard}{{ {text} = {}; {wrote}{}}} ", value.text, self.record(place.event(at), Some(value)))
    }

    /// A statement that reports a store to these bytes, if they are watched.
    pub fn note_writer(&mut self, at: usize, address: &str, size: &str) -> String {
        if !self.program.options.finds_writers {
            return String::new();
        }
        format!("__ocldbg_wrote({STATE}, {}, {address}, {size}); ", self.site(at, Role::Writer))
    }

    pub fn place(&mut self, node: &Node, access: Access<'_>) -> Place {
        let base = node.child(if node.class == Class::ArraySubscriptExpr { self.base_of(node) } else { 0 });
        match node.class {
            Class::ParenExpr => {
                let place = self.place(base, access);
                Place { text: format!("({})", place.text), ..place }
            }
            Class::UnaryOperator if *node.word == *"*" => self.pointed_to(base, None, access),
            Class::MemberExpr | Class::ExtVectorElementExpr => {
                let is_arrow = self.type_of(base).pointee().is_some();
                let mut place = if is_arrow { self.pointed_to(base, None, access) } else { self.place(base, access) };
                let is_field = node.class == Class::MemberExpr;
                let lanes = self.text.get(node.range.clone()).rsplit(['.', '>']).next().unwrap_or_default().trim();
                // A member with no name is not spelled.
                if let Some(name) = Some(if is_field { &node.name } else { lanes }).filter(|name| !name.is_empty()) {
                    place.append(&format!(".{name}"), is_field);
                    place.name.push(&format!(".{name}"));
                }
                place
            }
            Class::ArraySubscriptExpr => {
                let index = node.child(1 - self.base_of(node));
                let whole = if *base.word == *"ArrayToPointerDecay" { base.child(0) } else { base };
                match self.type_of(whole).form {
                    // A struct's last array is often declared shorter than it is used.
                    Form::Array(_, Some(length)) if length > 1 || whole.bare().class != Class::MemberExpr => {
                        self.element(whole, index, length, true, access)
                    }
                    Form::Number(vector) => self.element(whole, index, vector.lanes, false, access),
                    _ => self.pointed_to(base, Some(index), access),
                }
            }
            _ => {
                let scope = node.variable().and_then(|variable| self.function.scopes.get(&variable.id)).cloned();
                let is_shared = self.type_of(node).space.is_some_and(|space| space != "__private");
                let (text, name) = (self.value(node), Name::of(self.quote(node)));
                Place { addressable: text.clone(), text, name, scope, is_element: is_shared, ..Place::default() }
            }
        }
    }

    fn element(&mut self, whole: &Node, index: &Node, length: usize, is_array: bool, access: Access<'_>) -> Place {
        let mut place = self.place(whole, access);
        let index = match self.integer(index).filter(|index| (0..length as i128).contains(index)) {
            Some(index) => index.to_string(),
            None => {
                let index = self.value(index);
                let index = self.hold(&mut place.setup, "long", &index);
                let check = self.check_index(access, self.quote(whole), &index, &length.to_string());
                place.checks.push(check);
                index
            }
        };
        place.append(&format!("[{index}]"), is_array);
        place.name.push_index("[", "]");
        place.words.push(index);
        place.is_element |= is_array;
        place
    }

    pub fn check_index(
        &mut self,
        Access { verb, node }: Access<'_>,
        array: String,
        index: &str,
        length: &str,
    ) -> String {
        let site = self.site(node.range.start, Role::Index { verb, text: self.quote(node), array });
        format!("__ocldbg_below({STATE}, {site}, {index}, {length})")
    }

    fn pointed_to(&mut self, base: &Node, index: Option<&Node>, access: Access<'_>) -> Place {
        let mut setup = String::new();
        let held = self.hold_pointer(&mut setup, base);
        let is_subscript = index.is_some() && base.bare().variable().is_some();
        let index =
            index.map(|index| self.value(index)).map_or("0".into(), |index| self.hold(&mut setup, "long", &index));
        let (text, size) = (format!("{}[{index}]", held.text), format!("sizeof(*{})", held.text));
        let mut place = self.span(base, &held, &format!("{index} * {size}"), &size, access);
        place.words.extend(is_subscript.then_some(index));
        place.name.through = Some(Through { text: self.quote(base), is_subscript });
        Place { setup, addressable: text.clone(), text, ..place }
    }

    /// Evaluates a pointer and its region into variables.
    pub fn hold_pointer(&mut self, code: &mut String, node: &Node) -> Pointer {
        let Pointer { text, region } = self.pointer(node);
        Pointer { text: self.hold(code, "__auto_type", &text), region: self.hold(code, REGION, &region) }
    }

    /// The `size` bytes that start `skipped` bytes after a held pointer. It has a name and a check, but no text.
    pub fn span(&mut self, base: &Node, held: &Pointer, skipped: &str, size: &str, access: Access<'_>) -> Place {
        let Pointer { text, region } = held;
        let offset = format!("(ulong){text} - {region}.base + (ulong){skipped}");
        let site =
            self.site(access.node.range.start, Role::Access { verb: access.verb, text: self.quote(access.node) });
        let space = self.type_of(base).pointee().and_then(|pointee| pointee.space);
        Place {
            checks: vec![format!("__ocldbg_within({STATE}, {site}, {region}, {offset}, {size})")],
            name: Name { through: Some(Through { text: self.quote(base), is_subscript: false }), ..Name::of("") },
            words: vec![format!("{region}.tag"), offset, size.into()],
            is_element: true,
            may_be_global: matches!(space, Some("__global" | "__generic")),
            ..Place::default()
        }
    }

    /// [`Self::note_writer`] for a span.
    pub fn note_span_writer(&mut self, at: usize, span: &Place, address: &str, size: &str) -> String {
        if span.may_be_global { self.note_writer(at, address, size) } else { String::new() }
    }
}
