//! Where a pointer came from. Each pointer variable has a shadow that holds its region, and calls pass regions along,
//! so a pointer that has strayed far from its buffer, even into another, is still held to its own.

use super::state::{Rewriter, type_like};
use crate::front::ast::{Class, Node};
use crate::front::types::{Form, Type};
use crate::probe::{BranchKind, NULL_REGION, REGION, STATE, UNKNOWN};
use crate::regions::InnerArray;

/// A rewritten expression, and one for its region that is right once the first has been evaluated.
pub(super) struct Pointer {
    pub text: String,
    pub region: String,
}

/// Whether values of this type go with a region. An image has one so that its writers can be found.
pub(super) fn has_region(of: &Type) -> bool {
    matches!(of.form, Form::Pointer(_) | Form::Image)
}

/// A struct's last array is often declared with one element, and used with more.
pub(super) fn keeps_to_its_length(array: &Node, length: usize) -> bool {
    length > 1 || array.bare().class != Class::MemberExpr
}

/// They give their argument in another address space, or null.
const SPACE_TESTS: [&str; 3] = ["to_global", "to_local", "to_private"];

impl Rewriter<'_> {
    /// Evaluates `text`, which stands for `node`, and keeps the region that `region` makes of its value.
    fn keeping(&mut self, node: &Node, text: &str, region: impl FnOnce(&mut Self, &str) -> String) -> Pointer {
        let (kept, mut code) = (self.cx.local(REGION, UNKNOWN), String::new());
        let held = self.cx.hold(&mut code, self.type_name(node), text);
        let region = region(self, &held);
        Pointer { text: format!("({{ {code}{kept} = {region}; {held}; }})"), region: kept }
    }

    fn within(&mut self, node: &Node, index: usize, inner: Pointer) -> Pointer {
        let mut text = Some(inner.text);
        let rewrite =
            |this: &mut Self, at, child: &Node| text.take_if(|_| at == index).unwrap_or_else(|| this.value(child));
        Pointer { text: self.with_children(node, rewrite), region: inner.region }
    }

    pub fn shadow(&self, node: &Node) -> Option<String> {
        self.function.shadows.get(&node.bare().variable()?.id).cloned()
    }

    /// Rewrites an expression whose value is a pointer or an image.
    pub fn pointer(&mut self, node: &Node) -> Pointer {
        let (of, first) = (self.type_of(node), node.child(0));
        let function = first.bare().named().map_or("", |named| &named.name);
        let is_cast = matches!(node.class, Class::ImplicitCastExpr | Class::CStyleCastExpr);
        let inner = |this: &mut Self, index| {
            let inner = this.pointer(node.child(index));
            this.within(node, index, inner)
        };
        match (node.class, &*node.word) {
            _ if self.is_null(node) => {
                Pointer { text: self.verbatim(node), region: format!("__ocldbg_at(0, 0, {NULL_REGION})") }
            }
            (Class::ImplicitCastExpr, "ArrayToPointerDecay") => self.decayed(node, true),
            (Class::UnaryOperator, "&") => {
                let inner = self.address(first, self.starts_later_row(first.bare()));
                self.within(node, 0, inner)
            }
            (Class::CallExpr, _) if SPACE_TESTS.contains(&function) => {
                let mut code = String::new();
                let Pointer { text, region } = self.hold_pointer(&mut code, node.child(1));
                let (kept, call) = (self.cx.local(REGION, UNKNOWN), format!("{function}({text})"));
                let result = self.cx.hold(&mut code, type_like(&call), &call);
                let moved = format!("__ocldbg_moved({region}, (ulong){result} - (ulong){text})");
                code += &format!("{kept} = {result} ? {moved} : __ocldbg_at(0, 0, {NULL_REGION}); ");
                Pointer { text: format!("({{ {code}{result}; }})"), region: kept }
            }
            (_, "AddressSpaceConversion") => {
                // One object has different addresses in its own space and in the generic one.
                let Pointer { text, region } = self.pointer(first);
                let space = of.pointee().and_then(|pointee| pointee.space).unwrap_or("__generic");
                let moved = self.keeping(first, &text, |_, held| {
                    let shift = format!("(ulong)(const volatile {space} void *){held} - (ulong){held}");
                    format!("__ocldbg_moved({region}, {shift})")
                });
                self.within(node, 0, moved)
            }
            _ if (is_cast || node.class == Class::ParenExpr) && has_region(&self.type_of(first)) => inner(self, 0),
            (Class::BinaryOperator, "+" | "-") => inner(self, self.base_of(node)),
            (Class::BinaryOperator, ",") => inner(self, 1),
            (Class::ConditionalOperator, _) => {
                let (taken, condition) = (self.cx.local("int", "0"), self.condition(first, BranchKind::Selection));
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
                    None if self.callee(node).is_some() => {
                        self.keeping(node, &text, |_, _| format!("{STATE}->returned"))
                    }
                    None => self.keeping(node, &text, |this, held| this.cx.look_up(held, &of)),
                }
            }
        }
    }

    /// Evaluates a pointer and its region into variables.
    pub fn hold_pointer(&mut self, code: &mut String, node: &Node) -> Pointer {
        let Pointer { text, region } = self.pointer(node);
        Pointer { text: self.cx.hold(code, self.type_name(node), &text), region: self.cx.hold(code, REGION, &region) }
    }

    /// A null pointer constant must stay one, and the standard header's `NULL` has no text of its own.
    fn is_null(&self, node: &Node) -> bool {
        let is_wrapper = matches!(node.class, Class::ImplicitCastExpr | Class::CStyleCastExpr | Class::ParenExpr);
        is_wrapper && (*node.word == *"NullToPointer" || self.is_null(node.child(0)))
    }

    /// Rewrites an array that is used as a pointer. That is held to it if it is a member, or a row and `holds_to_rows`.
    fn decayed(&mut self, node: &Node, holds_to_rows: bool) -> Pointer {
        let array = node.child(0);
        let inner = self.address(array, holds_to_rows);
        let whole = self.within(node, 0, inner);
        let is_inner = match array.bare().class {
            Class::ArraySubscriptExpr | Class::UnaryOperator => holds_to_rows,
            class => class == Class::MemberExpr,
        };
        let length = match self.type_of(array).form {
            Form::Array(_, Some(length)) if is_inner && keeps_to_its_length(array, length) => length as u64,
            _ => return whole,
        };
        let text = self.cx.quote(&array.range);
        let Some(number) = self.cx.program.regions.add_array(InnerArray { text, length }) else {
            self.cx.gap(node.range.start, "a pointer is not held to this array, as the program has too many");
            return whole;
        };
        self.keeping(node, &whole.text, |this, held| {
            let mut code = String::new();
            let region = this.cx.hold(&mut code, REGION, &whole.region);
            let narrow = format!("__ocldbg_narrow(&{region}, (ulong){held}, {length} * sizeof(*{held}), {number})");
            format!("({{ {code}{narrow}; {region}; }})")
        })
    }

    /// Whether an element is the first of a row, as in `m[i][0]`. From `m[0][0]`, and from an element inside a row, much
    /// right code walks over all rows.
    fn starts_later_row(&self, element: &Node) -> bool {
        let is_first = |node: &Node| self.integer(node.child(1)) == Some(0);
        let subscripts = std::iter::successors(Some(element), |node| Some(node.child(0).bare()));
        let mut subscripts = subscripts.take_while(|node| node.class == Class::ArraySubscriptExpr);
        subscripts.next().is_some_and(is_first) && !subscripts.all(is_first)
    }

    /// Rewrites an lvalue whose address is taken. That is no access, so nothing of it is checked.
    fn address(&mut self, node: &Node, holds_to_rows: bool) -> Pointer {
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
        let inner = match is_through_pointer {
            true if base.is(Class::ImplicitCastExpr, "ArrayToPointerDecay") => self.decayed(base, holds_to_rows),
            true => self.pointer(base),
            false => self.address(base, holds_to_rows),
        };
        self.within(node, index, inner)
    }

    /// The same, where the region is of no interest.
    pub fn address_text(&mut self, node: &Node) -> String {
        let text = self.address(node.child(0), false).text;
        self.replacing(node, node.child(0), text)
    }
}
