//! Expressions: which probe each kind gets, and those of assignments, conditions and calls.

use std::ops::Range;

use super::functions::copy_name;
use super::places::Access;
use super::pointers::{Pointer, REGION, has_region};
use super::reach;
use super::recording::{Event, Held};
use super::rewriter::{Rewriter, STATE};
use crate::front::ast::{Class, Node};
use crate::front::types::{Form, Type};
use crate::sites::{Kind, Shape};

/// Whether a value of this type can be put in a variable of ours.
pub(super) fn is_copyable(of: &Type) -> bool {
    matches!(of.form, Form::Number(_) | Form::Pointer(_) | Form::Record(_))
}

impl Rewriter<'_, '_> {
    /// Rewrites an expression whose value is used, or a statement.
    pub fn value(&mut self, node: &Node) -> String {
        if let Some(reason) = reach::unfollowed(node) {
            reason.into_iter().for_each(|reason| self.gap(node.range.start, reason));
            return self.verbatim(node);
        }
        let is_from_macro = node.children.len() > 1 && node.children.iter().all(|child| child.range == node.range);
        if is_from_macro || self.integer(node).is_some() {
            return self.verbatim(node);
        }
        match (node.class, &*node.word) {
            (Class::ImplicitCastExpr, "ArrayToPointerDecay") | (Class::UnaryOperator, "&") => self.address_text(node),
            (Class::ArraySubscriptExpr | Class::MemberExpr | Class::ExtVectorElementExpr, _)
            | (Class::UnaryOperator, "*") => self.load(node),
            (Class::BinaryOperator, "=") => self.assignment(node),
            (Class::CompoundAssignOperator, _) | (Class::UnaryOperator, "++" | "--") => self.update(node),
            (Class::BinaryOperator, "+" | "-" | "*" | "/" | "%") | (Class::UnaryOperator, "-") => self.arithmetic(node),
            (Class::ImplicitCastExpr | Class::CStyleCastExpr, "FloatingCast") => self.narrowing(node),
            (Class::ConditionalOperator, _) => self.with_children(node, |this, index, child| match index {
                0 => this.condition(child, None),
                _ => this.value(child),
            }),
            (Class::CallExpr, _) => self.call(node),
            _ => self.statement(node),
        }
    }

    /// A node as it is, with its children rewritten.
    pub fn rewritten(&mut self, node: &Node) -> String {
        match node.class {
            // A copy of a function has another name.
            Class::PredefinedExpr if *node.name != *"__PRETTY_FUNCTION__" => format!("\"{}\"", self.function.name),
            _ => self.with_children(node, |this, _, child| this.value(child)),
        }
    }

    /// Evaluates an expression into a variable of the type that it is converted to, and gives its region if it has one.
    pub fn hold_as(&mut self, code: &mut String, type_name: &str, node: &Node) -> (String, Option<String>) {
        if self.type_of(node).pointee().is_none() {
            let text = self.value(node);
            return (self.hold(code, type_name, &text), None);
        }
        let Pointer { text, region } = self.pointer(node);
        (self.hold(code, type_name, &text), Some(self.hold(code, REGION, &region)))
    }

    fn assignment(&mut self, node: &Node) -> String {
        let (target, source, of) = (node.child(0), node.child(1), self.type_of(node));
        let (place, mut code) = (self.place(target, Access { verb: "writes", node: target }), String::new());
        if !is_copyable(&of) {
            let guard = place.guard(self, &mut code);
            return format!("({{ {code}{guard}{} = ({}); }})", place.text, self.value(source));
        }
        // clang evaluates a number before the place that it goes to. Other types are known only from that place.
        let early_guard = of.number().is_none().then(|| place.guard(self, &mut code));
        let (value, region) = self.hold_as(&mut code, &place.value_type(&of), source);
        let guard = early_guard.unwrap_or_else(|| place.guard(self, &mut code));
        code.extend(self.shadow(target).zip(region.as_ref()).map(|(shadow, region)| format!("{shadow} = {region}; ")));
        let held = Held { text: &value, of: &of, region: region.as_deref() };
        format!("({{ {code}{}{value}; }})", self.store(node.range.start, &place, &guard, held))
    }

    /// Rewrites the condition of a branch. That of a loop comes with the loop's extent.
    pub fn condition(&mut self, node: &Node, extent: Option<Range<usize>>) -> String {
        let is_vector = self.number_of(node).is_some_and(|number| number.lanes > 1);
        let is_fixed = extent.is_none() || self.integer(node) == Some(0);
        let text = self.value(node);
        if is_vector || is_fixed && self.is_constant(node) {
            return text;
        }
        self.branch(Event { extent, ..Event::new(node.range.start, Kind::Branch, self.quote(node)) }, &text)
    }

    /// An expression that records and gives whether `text` is true.
    pub fn branch(&mut self, event: Event, text: &str) -> String {
        if self.program.options.checks_only {
            return format!("({text}) != 0");
        }
        let (records, site) = (self.records(event.at), self.event_site(event, Some(Shape::Truth)));
        format!("__ocldbg_branch({STATE}, {records}, {site}, ({text}) != 0)")
    }

    /// The key of the function that a node calls, if that has probes.
    pub fn callee(&self, node: &Node) -> Option<&str> {
        let named = node.child(0).bare().named().filter(|_| node.class == Class::CallExpr)?;
        self.functions.get(&named.id).map(String::as_str).filter(|key| self.program.reach.traced.contains(*key))
    }

    fn call(&mut self, node: &Node) -> String {
        let Some(function) = node.child(0).bare().named().filter(|named| named.class == Class::FunctionDecl) else {
            return self.rewritten(node);
        };
        let Some(key) = self.callee(node) else { return self.builtin(node, &function.name) };
        let state =
            if self.program.reach.must_be_kernels.contains(key) { format!("(ulong){STATE}") } else { STATE.into() };
        // Arguments are evaluated from the left, so the regions, which come last, are known by then.
        let (mut arguments, mut regions) = (Vec::new(), Vec::new());
        for argument in &node.children[1..] {
            if has_region(&self.type_of(argument)) {
                let Pointer { text, region } = self.pointer(argument);
                arguments.push(text);
                regions.push(region);
            } else {
                arguments.push(self.value(argument));
            }
        }
        let at = node.range.start;
        let (records, site) = (self.records(at), self.event_site(Event::new(at, Kind::Call, &*function.name), None));
        arguments.extend(regions.into_iter().chain([state, format!("{records} ? {site} : 0")]));
        format!("{}({})", copy_name(&function.name), arguments.join(", "))
    }
}
