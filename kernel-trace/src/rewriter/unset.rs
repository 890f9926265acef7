//! Which variables of a function may be read before they are set.

use std::collections::HashSet;

use super::reach::{Reach, body, key};
use crate::front::Parsed;
use crate::front::ast::{Class, Id, Node};

/// The variable to which a statement first of all gives a value.
fn assigned_first(statement: &Node) -> Option<&Node> {
    match statement.class {
        Class::ForStmt => assigned_first(statement.child(0)),
        Class::AttributedStmt => assigned_first(statement.children.last()?),
        _ => Some(statement).filter(|it| it.is(Class::BinaryOperator, "=")),
    }
}

/// Those that have no first value, unless the first statement of their block to name them gives them one.
pub(super) fn unset_variables(body: &Node) -> HashSet<Id> {
    let (mut unset, has_goto) = (HashSet::new(), body.any(&|node| node.class == Class::GotoStmt));
    body.walk(&mut |block| {
        let mut pending = HashSet::new();
        let mut read = |pending: &mut HashSet<Id>, code: &Node| {
            code.walk(&mut |node| {
                unset.extend(node.variable().and_then(|variable| pending.take(&variable.id)));
                !pending.is_empty()
            });
        };
        for statement in block.children.iter().filter(|_| block.class == Class::CompoundStmt) {
            if let Some(assignment) = assigned_first(statement).filter(|_| !has_goto) {
                read(&mut pending, assignment.child(1));
                let target = assignment.child(0).variable().filter(|it| !it.spelling.written.contains("__local"));
                target.map(|variable| pending.remove(&variable.id));
            }
            let declared = statement.children.iter().filter(|_| statement.class == Class::DeclStmt);
            let bare =
                declared.filter(|it| it.class == Class::VarDecl && it.word.is_empty() && it.initialiser().is_none());
            pending.extend(bare.map(|variable| variable.id));
            read(&mut pending, statement);
        }
        true
    });
    unset
}

/// Whether the program has any such variable, or a kernel that takes local memory.
pub(crate) fn has_unset(units: &[Parsed], reach: &Reach) -> bool {
    let functions = units.iter().flat_map(|unit| &unit.root.children).filter(|it| it.class == Class::FunctionDecl);
    functions.filter(|it| reach.entries.contains(key(it)) || reach.traced.contains(key(it))).any(|function| {
        let is_local =
            |parameter: &Node| parameter.class == Class::ParmVarDecl && parameter.spelling.written.contains("__local");
        reach.entries.contains(key(function)) && function.children.iter().any(is_local)
            || body(function).is_some_and(|body| !unset_variables(body).is_empty())
    })
}
