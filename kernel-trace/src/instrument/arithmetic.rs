//! Integer arithmetic, and the operators that change a value where it is.

use super::places::Access;
use super::recording::{Held, lanes};
use super::rewriter::{Rewriter, STATE};
use crate::front::ast::{Class, Node};
use crate::front::types::Number;
use crate::sites::Role;

impl Rewriter<'_, '_> {
    /// The probe for an operator in a type, unless it cannot go wrong there.
    fn probe(&self, operator: &str, number: Number, right: Option<i128>) -> Option<&'static str> {
        let overflows = number.is_signed() && !self.program.options.allows_overflow;
        let may_trap = right.is_none_or(|divisor| divisor == 0 || divisor == -1);
        match operator {
            _ if number.is_float() || number.bits < 8 => None,
            "+" if overflows => Some("add"),
            "-" if overflows => Some("sub"),
            "*" if overflows => Some("mul"),
            "/" if may_trap => Some("div"),
            "%" if may_trap => Some("rem"),
            _ => None,
        }
    }

    /// Applies a probe to two variables, lane by lane.
    fn checked(&mut self, node: &Node, operator: &str, probe: &str, number: Number, operands: [&str; 2]) -> String {
        let role = Role::Arithmetic { operator: operator.into(), number, text: self.quote(node) };
        let (site, [left, right]) = (self.site(node.range.start, role), operands.map(|name| lanes(name, number)));
        let call = |(a, b)| format!("__ocldbg_{probe}_{}({STATE}, {site}, {a}, {b})", number.scalar);
        format!("({number})({})", left.iter().zip(&right).map(call).collect::<Vec<_>>().join(", "))
    }

    pub fn arithmetic(&mut self, node: &Node) -> String {
        let are_numbers = node.children.iter().all(|operand| self.number_of(operand).is_some());
        let Some(number) = self.number_of(node).filter(|_| are_numbers) else { return self.rewritten(node) };
        if number.is_float() {
            return self.float_arithmetic(node, number);
        }
        let right = node.children.last().unwrap_or(node);
        let Some(probe) = self.probe(&node.word, number, self.integer(right)) else { return self.rewritten(node) };
        let left = if node.class == Class::UnaryOperator { "0".into() } else { self.value(node.child(0)) };
        let (right, mut code) = (self.value(right), String::new());
        let (left, right) = (self.hold(&mut code, number, &left), self.hold(&mut code, number, &right));
        format!("({{ {code}{}; }})", self.checked(node, &node.word, probe, number, [&left, &right]))
    }

    /// `+=` and its kin, `++` and `--`.
    pub fn update(&mut self, node: &Node) -> String {
        let (target, of, mut code) = (node.child(0), self.type_of(node), String::new());
        let is_step = node.class == Class::UnaryOperator;
        let operator = if is_step { &node.word[..1] } else { node.word.trim_end_matches('=') };
        let computed = match &node.compute_result_type {
            Some(spelling) => self.types.spelled(spelling).number(),
            // A narrow scalar steps as an `int`, which cannot overflow.
            None => of.number().filter(|number| number.bits >= 32 || number.lanes > 1),
        };
        let right = if is_step { Some(1) } else { self.integer(node.child(1)) };
        let probe = computed.and_then(|number| Some((self.probe(operator, number, right)?, number)));

        // clang evaluates the right side first.
        let mut operands = Vec::new();
        let right = match probe {
            Some((_, number)) => {
                let text = if is_step { "1".into() } else { self.value(node.child(1)) };
                self.hold(&mut code, number, &text)
            }
            None if is_step => String::new(),
            None => self.operand(&mut code, node.child(1), matches!(operator, "+" | "-"), &mut operands),
        };
        let place = self.place(target, Access { verb: "updates", node: target });
        let (guard, type_name) = (place.guard(self, &mut code), place.value_type(&of));
        let old = self.hold(&mut code, &type_name, "0");
        code += &format!("{guard}{old} = {}; ", place.text);
        let new = self.hold(&mut code, &type_name, &old);
        let change = match probe {
            Some((probe, number)) => {
                let left = self.hold(&mut code, number, &old);
                format!("{new} = {}; ", self.checked(node, operator, probe, number, [&left, &right]))
            }
            None => format!("{new} {} {right}; ", node.word),
        };
        code += &change;
        if let Some(number) = of.number().filter(|_| !is_step) {
            operands.insert(0, (old.clone(), number));
            code += &self.check_finite(node, &new, number, &operands);
        }
        let region = self.shadow(target);
        code += &self.store(node.range.start, &place, &guard, Held { text: &new, of: &of, region: region.as_deref() });
        format!("({{ {code}{}; }})", if is_step && node.flag { old } else { new })
    }
}
