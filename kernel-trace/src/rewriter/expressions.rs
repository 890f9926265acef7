//! Expressions: how each kind is rewritten, and conditions and calls.

use super::pointers::{Pointer, has_region};
use super::reach;
use super::state::{Rewriter, copy_name, is_copyable};
use crate::front::ast::{Class, Node};
use crate::front::chains::SO_FAR;
use crate::probe::{Branch, BranchKind, Call, REGION, STATE};

impl Rewriter<'_> {
    /// Rewrites an expression whose value is used, or a statement.
    pub fn value(&mut self, node: &Node) -> String {
        if let Some(reason) = reach::unfollowed(node) {
            if let Some(reason) = reason {
                self.cx.gap(node.range.start, reason);
                self.note_unseen_writes(node);
            }
            return self.verbatim(node);
        }
        let is_from_macro = node.children.len() > 1 && node.children.iter().all(|child| child.range == node.range);
        if is_from_macro || self.integer(node).is_some() {
            return self.verbatim(node);
        }
        match (node.class, &*node.word) {
            (Class::ImplicitCastExpr, "ArrayToPointerDecay") | (Class::UnaryOperator, "&") => self.address_text(node),
            (Class::ImplicitCastExpr, "LValueToRValue") if self.reads_variable(node) => self.load(node.child(0)),
            (Class::ArraySubscriptExpr | Class::MemberExpr | Class::ExtVectorElementExpr, _)
            | (Class::UnaryOperator, "*") => self.load(node),
            (Class::BinaryOperator, "=") => self.assignment(node),
            (Class::CompoundAssignOperator, _) | (Class::UnaryOperator, "++" | "--") => self.update(node),
            (Class::BinaryOperator, "+" | "-" | "*" | "/" | "%") | (Class::UnaryOperator, "-") => self.arithmetic(node),
            (Class::ImplicitCastExpr | Class::CStyleCastExpr, "FloatingCast" | "FloatingToIntegral") => {
                self.conversion(node)
            }
            (Class::ConditionalOperator, _) => self.with_children(node, |this, index, child| match index {
                0 => this.condition(child, BranchKind::Selection),
                _ => this.value(child),
            }),
            (Class::CallExpr, _) => self.call(node),
            _ => self.statement(node),
        }
    }

    /// Whether a conversion reads a whole variable. A constant must stay one, and an image or a sampler is no memory.
    fn reads_variable(&self, node: &Node) -> bool {
        node.bare().variable().is_some_and(|variable| !variable.name.starts_with(SO_FAR))
            && !self.is_constant(node)
            && is_copyable(&self.type_of(node))
    }

    /// A node as it is, with its children rewritten.
    pub fn rewritten(&mut self, node: &Node) -> String {
        match node.class {
            // A copy of a function has another name.
            Class::PredefinedExpr if *node.name != *"__PRETTY_FUNCTION__" => format!("\"{}\"", self.cx.function_name()),
            _ => self.with_children(node, |this, _, child| this.value(child)),
        }
    }

    /// Evaluates an expression into a variable of the type that it is converted to, and gives its region if it has one.
    pub fn hold_as(&mut self, code: &mut String, type_name: &str, node: &Node) -> (String, Option<String>) {
        if self.type_of(node).pointee().is_none() {
            let text = self.value(node);
            return (self.cx.hold(code, type_name, &text), None);
        }
        let Pointer { text, region } = self.pointer(node);
        (self.cx.hold(code, type_name, &text), Some(self.cx.hold(code, REGION, &region)))
    }

    /// Rewrites the condition of an `if`, a `?:` or a loop.
    pub fn condition(&mut self, node: &Node, kind: BranchKind<'_>) -> String {
        let is_vector = self.number_of(node).is_some_and(|number| number.lanes > 1);
        let is_fixed = matches!(kind, BranchKind::If | BranchKind::Selection) || self.integer(node) == Some(0);
        let text = self.part(node, |this| this.value(node));
        if is_vector || is_fixed && self.is_constant(node) {
            return text;
        }
        let branch = Branch { condition: Some(node.range.clone()), at: node.range.start, kind };
        let text = self.branch(&branch, format!("({text}) != 0"));
        self.with_vote(node, text)
    }

    pub fn branch(&mut self, branch: &Branch<'_>, text: String) -> String {
        self.wrap(text, |probe, cx, text| probe.branch(cx, branch, text))
    }

    fn call(&mut self, node: &Node) -> String {
        let Some(function) = node.child(0).bare().named().filter(|named| named.class == Class::FunctionDecl) else {
            return self.rewritten(node);
        };
        let Some(key) = self.callee(node) else { return self.builtin(node, &function.name) };
        let state = if self.reach.must_be_kernels.contains(key) { format!("(ulong){STATE}") } else { STATE.into() };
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
        let call = Call { at: node.range.start, name: &function.name };
        arguments.extend(regions.into_iter().chain([state]).chain(self.ask(|probe, cx| probe.call(cx, &call))));
        let text = format!("{}({})", copy_name(&function.name), arguments.join(", "));
        match self.convergence.waiting.contains(call.name) {
            true => self.wrap(text, |probe, cx, text| probe.waiting_call(cx, call.at, text)),
            false => text,
        }
    }
}
