//! Operators on numbers, conversions of floats, and the operators that change a value where it is.
//!
//! A compiler fuses `a * b + c` only where it is written as one expression, and that changes the result. So a product
//! is never parted from the sum that takes it, and the probes see the two as one operation.

use super::state::Rewriter;
use crate::front::ast::{Class, Node};
use crate::front::types::Number;
use crate::probe::{Held, Lanewise, Mode, Operand, Operation, Operator, Transfer, lanes};

/// Applies a replacement to two variables, lane by lane.
fn lane_by_lane(replacement: &Lanewise, number: Number, left: &str, right: &str) -> String {
    let results = std::iter::zip(lanes(left, number), lanes(right, number)).map(|(a, b)| replacement(&a, &b));
    format!("({number})({})", results.collect::<Vec<_>>().join(", "))
}

/// Whether it converts a float to an integer. That may not fit, and so even a constant is shown to the probes.
pub(super) fn converts_to_integer(node: &Node) -> bool {
    node.any(&|inner| *inner.word == *"FloatingToIntegral")
}

impl Rewriter<'_> {
    fn replacement(&mut self, operation: &Operation<'_>) -> Option<Lanewise> {
        if operation.result.is_float() || operation.result.bits < 8 {
            return None;
        }
        self.probes.iter_mut().find_map(|probe| probe.replace(&mut self.cx, operation))
    }

    pub fn is_watched(&self, operation: &Operation<'_>) -> bool {
        self.probes.iter().any(|probe| probe.watches(operation))
    }

    /// The statements of the probes that watch an operation.
    pub fn computed(&mut self, operation: &Operation<'_>, operands: &[Operand], result: &str) -> String {
        self.gather(|probe, cx| match probe.watches(operation) {
            true => probe.computed(cx, operation, operands, result),
            false => String::new(),
        })
    }

    /// Gives the value of `text` after `code`, and shows it to the probes.
    pub fn watched(&mut self, operation: &Operation<'_>, mut code: String, text: &str, operands: &[Operand]) -> String {
        let result = self.cx.hold(&mut code, operation.result, text);
        format!("({{ {code}{}{result}; }})", self.computed(operation, operands, &result) + &self.pace())
    }

    /// Evaluates an operand into variables, and gives the expression that is left. A product stays one if it `may_fuse`.
    pub fn operand(&mut self, code: &mut String, node: &Node, may_fuse: bool, operands: &mut Vec<Operand>) -> String {
        let mut bare = node.bare();
        // A compiler fuses through what changes no value.
        while may_fuse && (bare.is(Class::CStyleCastExpr, "NoOp") || bare.is(Class::UnaryOperator, "+")) {
            bare = bare.child(0).bare();
        }
        let is_float = self.number_of(bare).is_some_and(Number::is_float);
        if self.is_constant(node) && !converts_to_integer(node) {
            // It is not held, so that it is still folded with what it stands beside.
            let text = format!("({})", self.verbatim(node));
            operands.extend(self.number_of(bare).map(|number| (format!("(({number}){text})"), number)));
            text
        } else if may_fuse && is_float && bare.is(Class::BinaryOperator, "*") {
            let [left, right] = [0, 1].map(|index| self.operand(code, bare.child(index), false, operands));
            format!("({left} * {right})")
        } else if may_fuse && is_float && bare.is(Class::UnaryOperator, "-") {
            format!("(-{})", self.operand(code, bare.child(0), true, operands))
        } else {
            let text = self.value(node.written());
            let name = self.cx.hold(code, self.type_name(node.written()), &text);
            operands.extend(self.number_of(node.written()).map(|number| (name.clone(), number)));
            name
        }
    }

    pub fn arithmetic(&mut self, node: &Node) -> String {
        let are_numbers = node.children.iter().all(|operand| self.number_of(operand).is_some());
        let Some(result) = self.number_of(node).filter(|_| are_numbers) else { return self.rewritten(node) };
        let (right, is_negation) = (node.children.last().unwrap_or(node), node.class == Class::UnaryOperator);
        let operator = Operator::Symbol(&node.word, self.integer(right));
        let (operation, mut code) = (Operation { span: node.range.clone(), operator, result }, String::new());
        if let Some(replacement) = self.replacement(&operation) {
            let (left, right) = (if is_negation { "0".into() } else { self.value(node.child(0)) }, self.value(right));
            let (left, right) = (self.cx.hold(&mut code, result, &left), self.cx.hold(&mut code, result, &right));
            code += &self.pace();
            return format!("({{ {code}{}; }})", lane_by_lane(&replacement, result, &left, &right));
        } else if is_negation || !self.is_watched(&operation) || self.is_constant(node) {
            return self.rewritten(node);
        }
        let (mut operands, may_fuse) = (Vec::new(), matches!(&*node.word, "+" | "-"));
        let [left, right] = [0, 1].map(|index| self.operand(&mut code, node.child(index), may_fuse, &mut operands));
        self.watched(&operation, code, &format!("{left} {} {right}", node.word), &operands)
    }

    pub fn conversion(&mut self, node: &Node) -> String {
        let Some((result, from)) = self.number_of(node).zip(self.number_of(node.child(0))) else {
            return self.rewritten(node);
        };
        let operation = Operation { span: node.range.clone(), operator: Operator::Conversion(from), result };
        if !self.is_watched(&operation) || result.is_float() && self.is_constant(node) {
            return self.rewritten(node);
        }
        let (mut code, mut operands) = (String::new(), Vec::new());
        let text = self.operand(&mut code, node.child(0), false, &mut operands);
        self.watched(&operation, code, &text, &operands)
    }

    /// `+=` and its kin, `++` and `--`.
    pub fn update(&mut self, node: &Node) -> String {
        let (target, of, mut code) = (node.child(0), self.type_of(node), String::new());
        let is_step = node.class == Class::UnaryOperator;
        let symbol = if is_step { &node.word[..1] } else { node.word.trim_end_matches('=') };
        let operator = Operator::Symbol(symbol, if is_step { Some(1) } else { self.integer(node.child(1)) });
        let operation = |result| Operation { span: node.range.clone(), operator, result };
        let computed = match &node.compute_result_type {
            Some(spelling) => self.cx.types.spelled(spelling).number(),
            // A narrow scalar steps as an `int`, which cannot overflow.
            None => of.number().filter(|number| number.bits >= 32 || number.lanes > 1),
        };
        let replacement = computed.and_then(|number| Some((self.replacement(&operation(number))?, number)));

        // clang evaluates the right side first.
        let mut operands = Vec::new();
        let right = match replacement {
            Some((_, number)) => {
                let text = if is_step { "1".into() } else { self.value(node.child(1)) };
                self.cx.hold(&mut code, number, &text)
            }
            None if is_step => String::new(),
            None => self.operand(&mut code, node.child(1), matches!(symbol, "+" | "-"), &mut operands),
        };
        let place = self.place(target, (Mode::Update, &target.range));
        let (guard, type_name) = (self.reach_place(&mut code, &place), place.value_type(&of));
        let old = self.cx.hold(&mut code, &type_name, "0");
        code += &self.transfer(&guard, &place, (Mode::Load, &old), &of, "");
        let new = self.cx.hold(&mut code, &type_name, &old);
        if let Some((replacement, number)) = &replacement {
            let left = self.cx.hold(&mut code, number, &old);
            code += &format!("{new} = {}; ", lane_by_lane(replacement, *number, &left, &right));
        } else if let Some((wide, narrow)) =
            computed.zip(of.number()).filter(|(a, b)| a.is_float() && !b.is_float() && b.bits > 1)
        {
            let result = self.cx.hold(&mut code, wide, &format!("{old} {symbol} {right}"));
            operands.insert(0, (old.clone(), narrow));
            code += &self.computed(&operation(wide), &operands, &result);
            code += &format!("{new} = {result}; ");
            let conversion = Operation { operator: Operator::Conversion(wide), ..operation(narrow) };
            code += &self.computed(&conversion, &[(result, wide)], &new);
        } else {
            code += &format!("{new} {} {right}; ", node.word);
            if let Some(number) = of.number().filter(|_| !is_step) {
                operands.insert(0, (old.clone(), number));
                code += &self.computed(&operation(number), &operands, &new);
            }
        }
        let region = self.shadow(target);
        let [loaded, stored] = [&old, &new].map(|text| Some(Held { text, of: &of, region: region.as_deref() }));
        let then = self.accessed(&place.access, Transfer { loaded, stored });
        let result = if is_step && node.flag { &old } else { &new };
        format!("({{ {code}{}{result}; }})", self.transfer(&guard, &place, (Mode::Store, &new), &of, &then))
    }
}
