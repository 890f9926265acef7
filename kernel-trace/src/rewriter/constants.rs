//! Constant expressions. They need no check, and some must stay constants for the program to build.

use super::state::Rewriter;
use crate::front::ast::{Class, Node};

impl Rewriter<'_> {
    /// Whether the compiler can work its value out.
    pub fn is_constant(&self, node: &Node) -> bool {
        match node.class {
            Class::UnaryExprOrTypeTraitExpr | Class::ConstantExpr => true,
            Class::DeclRefExpr => node.variable().is_none_or(|variable| self.constants.contains_key(&variable.id)),
            Class::CallExpr if !node.child(0).bare().named().is_some_and(|f| f.name.starts_with("__builtin_")) => false,
            Class::ArraySubscriptExpr | Class::CompoundAssignOperator | Class::StmtExpr | Class::BlockExpr => false,
            Class::BinaryOperator | Class::UnaryOperator if ["=", "++", "--"].contains(&&*node.word) => false,
            Class::UnaryOperator if *node.word == *"*" => false,
            Class::MemberExpr if node.flag => false,
            Class::CallExpr => self.number_of(node).is_some_and(|n| n.is_float()) && self.has_constant_children(node),
            _ => self.has_constant_children(node),
        }
    }

    fn has_constant_children(&self, node: &Node) -> bool {
        node.children.iter().all(|child| self.is_constant(child))
    }

    /// The value of a constant integer, if every step to it is one that we know and stays in range.
    pub fn integer(&self, node: &Node) -> Option<i128> {
        let operand = |index| self.integer(node.child(index));
        let value = match node.class {
            Class::IntegerLiteral => node.integer?.into(),
            Class::DeclRefExpr => (*self.constants.get(&node.variable()?.id)?)?,
            Class::ParenExpr | Class::ImplicitCastExpr | Class::CStyleCastExpr | Class::ConstantExpr => operand(0)?,
            Class::UnaryOperator if *node.word == *"-" => -operand(0)?,
            Class::BinaryOperator => {
                // The right one first, as a long sum leans to the left.
                let (b, a) = (operand(1)?, operand(0)?);
                match &*node.word {
                    "+" => a + b,
                    "-" => a - b,
                    "*" => a.checked_mul(b)?,
                    "/" => a.checked_div(b)?,
                    "%" => a.checked_rem(b)?,
                    "&" => a & b,
                    "|" => a | b,
                    "<<" if (0..32).contains(&b) => a << b,
                    ">>" if (0..32).contains(&b) => a >> b,
                    _ => return None,
                }
            }
            _ => return None,
        };
        self.number_of(node)?.holds(value).then_some(value)
    }
}
