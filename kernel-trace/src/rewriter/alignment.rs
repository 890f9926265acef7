//! The alignment that an access through a pointer takes for granted, and the pointers that cannot lack it.

use super::state::Rewriter;
use crate::front::ast::{Class, Node};

impl Rewriter<'_> {
    /// What the compiler assumes of `*pointer`, unless that is sure to hold. `held` has the pointer's value.
    pub fn assumed_alignment(&self, pointer: &Node, held: &str) -> Option<String> {
        if self.is_on_element(pointer) {
            return None;
        }
        let mut inner = pointer;
        while inner.class == Class::ParenExpr {
            inner = inner.child(0);
        }
        let is_address =
            inner.is(Class::ImplicitCastExpr, "ArrayToPointerDecay") || inner.is(Class::UnaryOperator, "&");
        // Where an address is used as it is taken, the compiler still knows whether it is that of a packed member.
        match inner.child(0).bare() {
            member if is_address && member.class == Class::MemberExpr => {
                Some(format!("__alignof__({})", self.verbatim(member)))
            }
            lvalue if is_address && lvalue.any(&|node| node.class == Class::MemberExpr) => None,
            _ => Some(format!("__alignof__(*{held})")),
        }
    }

    /// Notes that a pointer variable starts on an element. Steps and sums keep it on one, and an assignment may not.
    pub fn note_on_element(&mut self, variable: &Node) {
        if !self.function.assigned.contains(&variable.id) && !self.function.escaped.contains(&variable.id) {
            self.function.on_elements.insert(variable.id);
        }
    }

    /// Whether the source shows that a pointer is a whole number of its elements from the start of its region.
    pub fn is_on_element(&self, pointer: &Node) -> bool {
        match (pointer.class, &*pointer.word) {
            (Class::DeclRefExpr, _) => pointer.variable().is_some_and(|it| self.function.on_elements.contains(&it.id)),
            (Class::ParenExpr, _)
            | (Class::ImplicitCastExpr, "LValueToRValue" | "NoOp")
            | (Class::UnaryOperator, "++" | "--") => self.is_on_element(pointer.child(0)),
            (Class::BinaryOperator, "+" | "-") => self.is_on_element(pointer.child(self.base_of(pointer))),
            (Class::ImplicitCastExpr, "ArrayToPointerDecay") | (Class::UnaryOperator, "&") => {
                let lvalue = pointer.child(0).bare();
                let is_subscript = lvalue.class == Class::ArraySubscriptExpr;
                lvalue.variable().is_some() || is_subscript && self.is_on_element(lvalue.child(self.base_of(lvalue)))
            }
            _ => false,
        }
    }
}
