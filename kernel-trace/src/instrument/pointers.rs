//! Where a pointer came from. Each pointer variable has a shadow that holds its region, and calls pass regions along,
//! so a pointer that has strayed far from its buffer, even into another, is still held to its own.

use super::rewriter::{Rewriter, STATE};
use crate::front::ast::{Class, Node};
use crate::front::types::{Form, Type};
use crate::sites::{FIRST_REGION, NULL_REGION, Region};

pub(super) const REGION: &str = "__ocldbg_region";
pub(super) const UNKNOWN: &str = "__OCLDBG_UNKNOWN";

/// A rewritten expression, and one for its region that is right once the first has been evaluated.
pub(super) struct Pointer {
    pub text: String,
    pub region: String,
}

/// Whether values of this type go with a region. An image has one so that its writers can be found.
pub(super) fn has_region(of: &Type) -> bool {
    matches!(of.form, Form::Pointer(_) | Form::Image)
}

impl Rewriter<'_, '_> {
    /// The tag of the region that a variable is, or that a kernel's parameter points to.
    pub fn tag(&mut self, name: &str, of: &Type, is_argument: bool) -> (u64, String) {
        let (lengths, element) = of.dimensions();
        let rows = lengths.iter().skip(usize::from(!is_argument)).map(|length| length.unwrap_or(1)).collect();
        let rows = (is_argument || !lengths.is_empty()).then_some(rows);
        self.program.table.regions.push(Region { name: name.into(), rows });
        let element_text = format!("{name}{}", "[0]".repeat(lengths.len() + usize::from(is_argument)));
        let size = if self.types.has_size(element) { format!("sizeof({element_text})") } else { "1".into() };
        (self.program.table.regions.len() as u64 - 1 + FIRST_REGION, size)
    }

    fn region_of_variable(&mut self, variable: &Node) -> String {
        let (name, of) = (&variable.name, self.type_of(variable));
        if !self.types.has_size(&of) {
            return UNKNOWN.into();
        }
        let (new, size) = self.tag(name, &of, false);
        let number = *self.regions.entry(variable.id).or_insert(new);
        if number != new {
            self.program.table.regions.pop();
        }
        format!("__ocldbg_at((ulong)&{name}, sizeof({name}), {number} | (ulong){size} << 32)")
    }

    /// The region of a pointer whose past is not known.
    pub fn look_up(&mut self, held: &str, of: &Type) -> String {
        if of.pointee().is_none_or(|pointee| pointee.space != Some("__global") && pointee.space != Some("__generic")) {
            return UNKNOWN.into();
        }
        self.program.looks_up = true;
        format!("__ocldbg_look_up({STATE}, (ulong){held})")
    }

    /// Evaluates `text`, and keeps the region that `region` makes of its value.
    fn keeping(&mut self, text: &str, region: impl FnOnce(&mut Self, &str) -> String) -> Pointer {
        let (kept, mut code) = (self.local(REGION, UNKNOWN), String::new());
        let held = self.hold(&mut code, "__auto_type", text);
        let region = region(self, &held);
        Pointer { text: format!("({{ {code}{kept} = {region}; {held}; }})"), region: kept }
    }

    fn within(&mut self, node: &Node, index: usize, inner: Pointer) -> Pointer {
        let mut text = Some(inner.text);
        let rewrite =
            |this: &mut Self, at, child: &Node| text.take_if(|_| at == index).unwrap_or_else(|| this.value(child));
        Pointer { text: self.with_children(node, rewrite), region: inner.region }
    }

    /// Of the two operands of a sum or a subscript, the place of the one that is not the index.
    pub fn base_of(&self, node: &Node) -> usize {
        usize::from(self.type_of(node.child(1)).pointee().is_some())
    }

    pub fn shadow(&self, node: &Node) -> Option<String> {
        self.function.shadows.get(&node.bare().variable()?.id).cloned()
    }

    /// Rewrites an expression whose value is a pointer or an image.
    pub fn pointer(&mut self, node: &Node) -> Pointer {
        let (of, first) = (self.type_of(node), node.child(0));
        let is_cast = matches!(node.class, Class::ImplicitCastExpr | Class::CStyleCastExpr);
        let inner = |this: &mut Self, index| {
            let inner = this.pointer(node.child(index));
            this.within(node, index, inner)
        };
        match (node.class, &*node.word) {
            _ if self.is_null(node) => {
                Pointer { text: self.verbatim(node), region: format!("__ocldbg_at(0, 0, {NULL_REGION})") }
            }
            (Class::ImplicitCastExpr, "ArrayToPointerDecay") | (Class::UnaryOperator, "&") => {
                let inner = self.address(first);
                self.within(node, 0, inner)
            }
            (_, "AddressSpaceConversion") => {
                // One object has different addresses in its own space and in the generic one.
                let Pointer { text, region } = self.pointer(first);
                let space = of.pointee().and_then(|pointee| pointee.space).unwrap_or("__generic");
                let moved = self.keeping(&text, |_, held| {
                    let shift = format!("(ulong)(const volatile {space} void *){held} - (ulong){held}");
                    format!("__ocldbg_moved({region}, {shift})")
                });
                self.within(node, 0, moved)
            }
            _ if (is_cast || node.class == Class::ParenExpr) && has_region(&self.type_of(first)) => inner(self, 0),
            (Class::BinaryOperator, "+" | "-") => inner(self, self.base_of(node)),
            (Class::BinaryOperator, ",") => inner(self, 1),
            (Class::ConditionalOperator, _) => {
                let (taken, condition) = (self.local("int", "0"), self.condition(first, None));
                let (yes, no) = (self.pointer(node.child(1)), self.pointer(node.child(2)));
                let text = format!("(({taken} = ({condition}) != 0) ? ({}) : ({}))", yes.text, no.text);
                Pointer { text, region: format!("({taken} ? {} : {})", yes.region, no.region) }
            }
            _ => {
                let text = self.value(node);
                let changes = node.class == Class::CompoundAssignOperator || ["=", "++", "--"].contains(&&*node.word);
                match self.shadow(if changes { first } else { node }) {
                    Some(region) => Pointer { text, region },
                    None if of.pointee().is_none() => Pointer { text, region: UNKNOWN.into() },
                    None if self.callee(node).is_some() => self.keeping(&text, |_, _| format!("{STATE}->returned")),
                    None => self.keeping(&text, |this, held| this.look_up(held, &of)),
                }
            }
        }
    }

    /// A null pointer constant must stay one, and the standard header's `NULL` has no text of its own.
    fn is_null(&self, node: &Node) -> bool {
        let is_wrapper = matches!(node.class, Class::ImplicitCastExpr | Class::CStyleCastExpr | Class::ParenExpr);
        is_wrapper && (*node.word == *"NullToPointer" || self.is_null(node.child(0)))
    }

    /// Rewrites an lvalue whose address is taken. That is no access, so nothing of it is checked.
    fn address(&mut self, node: &Node) -> Pointer {
        let index = match node.class {
            Class::ArraySubscriptExpr => self.base_of(node),
            Class::ParenExpr | Class::MemberExpr | Class::ExtVectorElementExpr | Class::UnaryOperator => 0,
            _ => {
                let region = node.variable().map_or(UNKNOWN.into(), |variable| self.region_of_variable(variable));
                return Pointer { text: self.rewritten(node), region };
            }
        };
        let base = node.child(index);
        let is_through_pointer = node.class != Class::ParenExpr && self.type_of(base).pointee().is_some();
        let inner = if is_through_pointer { self.pointer(base) } else { self.address(base) };
        self.within(node, index, inner)
    }

    /// The same, where the region is of no interest.
    pub fn address_text(&mut self, node: &Node) -> String {
        let text = self.address(node.child(0)).text;
        self.replacing(node, node.child(0), text)
    }
}
