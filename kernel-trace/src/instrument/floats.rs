//! Floating-point operations, which are checked only on request.
//!
//! A compiler fuses `a * b + c` only where it is written as one expression, and that changes the result. So a product
//! is never parted from the sum that takes it, and the two are checked as one operation.

use super::recording::{bits, lanes};
use super::rewriter::{Rewriter, STATE};
use crate::front::ast::{Class, Node};
use crate::front::types::Number;
use crate::sites::Role;

/// Variables that hold the operands of an operation.
pub(super) type Operands = Vec<(String, Number)>;

/// A report has room for the result and this many operands.
const REPORTED_OPERANDS: usize = 3;

/// A test for a NaN or an infinity in any lane. It looks at the bits, as fast maths removes comparisons for them.
fn not_finite(name: &str, number: Number) -> String {
    let exponent = match number.bits {
        16 => "0x7c00",
        32 => "0x7f800000u",
        _ => "0x7ff0000000000000ul",
    };
    let tests =
        lanes(name, number).into_iter().map(|lane| format!("(({} & {exponent}) == {exponent})", bits(&lane, number)));
    format!("({})", tests.collect::<Vec<_>>().join(" | "))
}

impl Rewriter<'_, '_> {
    /// Evaluates an operand into variables, and gives the expression that is left. A product stays one if it `may_fuse`.
    pub fn operand(&mut self, code: &mut String, node: &Node, may_fuse: bool, operands: &mut Operands) -> String {
        let bare = node.bare();
        let is_float = self.number_of(bare).is_some_and(Number::is_float);
        if self.is_constant(node) {
            // It is not held, so that it is still folded with what it stands beside.
            let text = format!("({})", self.verbatim(node));
            if let Some(number) = self.number_of(bare).filter(|_| self.program.options.finds_not_finite) {
                operands.push((self.hold(code, number, &text), number));
            }
            text
        } else if may_fuse && is_float && bare.is(Class::BinaryOperator, "*") {
            let [left, right] = [0, 1].map(|index| self.operand(code, bare.child(index), false, operands));
            format!("({left} * {right})")
        } else if may_fuse && is_float && bare.is(Class::UnaryOperator, "-") {
            format!("(-{})", self.operand(code, bare.child(0), true, operands))
        } else {
            let text = self.value(node.written());
            let name = self.hold(code, "__auto_type", &text);
            operands.extend(self.number_of(node.written()).map(|number| (name.clone(), number)));
            name
        }
    }

    /// A statement that reports a result which is not finite, though its operands are.
    pub fn check_finite(&mut self, node: &Node, result: &str, number: Number, operands: &Operands) -> String {
        if !self.program.options.finds_not_finite || !number.is_float() {
            return String::new();
        }
        let floats = operands.iter().filter(|(_, number)| number.is_float());
        let all_finite: String = floats.map(|(name, number)| format!(" && !{}", not_finite(name, *number))).collect();
        let is_short = operands.len() <= REPORTED_OPERANDS && operands.iter().all(|(_, number)| number.lanes == 1);
        let reported = if is_short { &operands[..] } else { &[] };
        let mut words: Vec<_> = reported.iter().map(|(name, number)| bits(name, *number)).collect();
        words.resize(REPORTED_OPERANDS, "0".into());
        let scalar = Number { lanes: 1, ..number };
        let choose = |lane: &String| format!("{} ? {} : ", not_finite(lane, scalar), bits(lane, scalar));
        let bad_lane: String = lanes(result, number).iter().map(choose).collect();
        let operands = reported.iter().map(|(_, number)| *number).collect();
        let site = self.site(node.range.start, Role::Float { text: self.quote(node), result: scalar, operands });
        let test = not_finite(result, number);
        format!(
            "if (__OCLDBG_RARELY({test}){all_finite}) __OCLDBG_FAIL({STATE}, {site}, 0, ({bad_lane}0), {}); ",
            words.join(", ")
        )
    }

    /// Gives the value of `text` after `code`, and checks it.
    pub fn checked_float(
        &mut self,
        node: &Node,
        mut code: String,
        text: &str,
        number: Number,
        operands: &Operands,
    ) -> String {
        let result = self.hold(&mut code, number, text);
        format!("({{ {code}{}{result}; }})", self.check_finite(node, &result, number, operands))
    }

    pub fn float_arithmetic(&mut self, node: &Node, number: Number) -> String {
        if !self.program.options.finds_not_finite || node.class == Class::UnaryOperator || self.is_constant(node) {
            return self.rewritten(node);
        }
        let (mut code, mut operands, may_fuse) = (String::new(), Vec::new(), matches!(&*node.word, "+" | "-"));
        let [left, right] = [0, 1].map(|index| self.operand(&mut code, node.child(index), may_fuse, &mut operands));
        self.checked_float(node, code, &format!("{left} {} {right}", node.word), number, &operands)
    }

    /// A conversion between floats, which overflows if it narrows.
    pub fn narrowing(&mut self, node: &Node) -> String {
        let types = self.number_of(node).zip(self.number_of(node.child(0)));
        let narrows = types.filter(|(to, from)| to.bits < from.bits && self.program.options.finds_not_finite);
        let Some((to, _)) = narrows.filter(|_| !self.is_constant(node)) else { return self.rewritten(node) };
        let (mut code, mut operands) = (String::new(), Vec::new());
        let wide = self.operand(&mut code, node.child(0), false, &mut operands);
        self.checked_float(node, code, &wide, to, &operands)
    }
}
