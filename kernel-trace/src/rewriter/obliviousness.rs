//! Whether a program takes the same paths and touches the same addresses whatever its buffers hold.
//!
//! That is so if all that it reads of them is floats, and floats give nothing but floats. Whatever is not known to keep to
//! that counts against it.

use std::collections::HashSet;

use super::reach::{Reach, key, unfollowed};
use crate::front::Parsed;
use crate::front::ast::{Class, Id, Node};
use crate::front::types::{Form, Number, Type, Types};

pub(crate) fn is_oblivious(units: &[Parsed], reach: &Reach) -> bool {
    let can_run = |node: &Node| {
        node.class == Class::FunctionDecl && (reach.entries.contains(key(node)) || reach.traced.contains(key(node)))
    };
    let is_so = |unit: &Parsed| {
        let functions = unit.root.children.iter().filter(|node| can_run(node)).map(|node| node.id).collect();
        let mut study = Study { types: Types::default(), functions };
        unit.root.children.iter().all(|node| {
            study.types.declare(node);
            !can_run(node) || node.children.iter().all(|it| study.holds(it))
        })
    };
    reach.plain.is_empty() && units.iter().all(is_so)
}

struct Study {
    types: Types,
    /// The program's own.
    functions: HashSet<Id>,
}

fn is_float(of: &Type) -> bool {
    of.number().is_some_and(Number::is_float)
}

/// Whether a conversion leaves memory to be read as what it holds.
fn keeps_pointee(from: &Type, to: &Type) -> bool {
    match (&from.form, &to.form) {
        (Form::Pointer(from) | Form::Array(from, _), Form::Pointer(to)) => {
            from.form == to.form || is_float(from) && is_float(to)
        }
        (Form::Pointer(_), other) | (other, Form::Pointer(_)) => *other == Form::Void,
        _ => true,
    }
}

impl Study {
    fn holds(&self, node: &Node) -> bool {
        match (unfollowed(node), node.class) {
            (Some(reason), _) => return reason.is_none(),
            // A type of the function's own might hide another, and a member may be a union's.
            (_, Class::TypedefDecl | Class::RecordDecl | Class::MemberExpr) => return false,
            _ => {}
        }
        let operands = &node.children[usize::from(node.class == Class::CallExpr).min(node.children.len())..];
        let keeps =
            if node.spelling.written.is_empty() { self.statement(node) } else { self.expression(node, operands) };
        keeps && operands.iter().all(|operand| self.holds(operand))
    }

    fn is_float(&self, node: &Node) -> bool {
        is_float(&self.types.of(node))
    }

    fn statement(&self, node: &Node) -> bool {
        match node.class {
            Class::IfStmt | Class::WhileStmt => !self.is_float(node.child(0)),
            Class::DoStmt => !self.is_float(node.child(1)),
            Class::ForStmt => !self.is_float(node.child(2)),
            _ => true,
        }
    }

    fn expression(&self, node: &Node, operands: &[Node]) -> bool {
        let own = self.types.of(node);
        let is_load = *node.word == *"LValueToRValue"
            || node.class == Class::CompoundAssignOperator
            || node.class == Class::UnaryOperator && ["++", "--"].contains(&&*node.word);
        let takes_floats =
            is_float(&own) || matches!(own.form, Form::Void | Form::Array(..)) || node.is(Class::UnaryOperator, "&");
        let is_allowed = match (node.class, &*node.word) {
            (Class::CallExpr, _) => self.call(node, operands),
            (Class::ConditionalOperator, _) => !self.is_float(node.child(0)),
            (Class::ImplicitCastExpr | Class::CStyleCastExpr | Class::AsTypeExpr, _) if !is_load => {
                keeps_pointee(&self.types.of(node.child(0)), &own)
            }
            _ => !is_load || is_float(&own) || self.is_private(node.child(0)),
        };
        let is_plain = matches!(own.form, Form::Number(_) | Form::Pointer(_) | Form::Array(..) | Form::Void);
        is_plain && is_allowed && (takes_floats || !operands.iter().any(|operand| self.is_float(operand)))
    }

    fn is_private(&self, object: &Node) -> bool {
        match object.class {
            Class::ExtVectorElementExpr | Class::ParenExpr if self.types.of(object.child(0)).pointee().is_none() => {
                self.is_private(object.child(0))
            }
            _ => self.types.of(object).space == Some("__private"),
        }
    }

    /// The program's own functions are studied in their turn.
    fn call(&self, node: &Node, arguments: &[Node]) -> bool {
        let Some(function) = node.child(0).bare().named() else { return false };
        let moves_vectors = ["vload", "vstore"].iter().any(|start| function.name.starts_with(start));
        let is_plain = |of: Type| of.number().is_some() || moves_vectors && of.pointee().is_some_and(is_float);
        self.functions.contains(&function.id) || arguments.iter().map(|it| self.types.of(it)).all(is_plain)
    }
}
