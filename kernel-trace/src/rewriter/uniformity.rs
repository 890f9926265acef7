//! Which values are sure to be the same in all work-items of a group. Any doubt counts as a difference.

use std::collections::{HashMap, HashSet};

use super::reach::body;
use crate::front::ast::{Class, Id, Node};

/// The starts of the names of built-in functions that give the same for the same arguments.
#[rustfmt::skip]
const PURE: [&str; 26] = [
    "get_group_id", "get_num_groups", "get_local_size", "get_enqueued_local_size", "get_global_size", "get_global_offset",
    "get_work_dim", "get_image_", "get_num_sub_groups", "get_max_sub_group_size", "min", "max", "clamp", "abs", "clz", "popcount",
    "mul", "mad", "convert_", "select", "ceil", "floor", "log", "sqrt", "pow", "fm",
];
/// The same for those that give all work-items one result.
const COLLECTIVE: [&str; 4] = ["work_group_all", "work_group_any", "work_group_broadcast", "work_group_reduce_"];

pub(super) struct Uniformity<'a> {
    /// The functions of the unit, by name.
    definitions: HashMap<&'a str, Vec<&'a Node>>,
    /// The names of all functions that the program defines, and of those among them that are pure.
    own: &'a HashSet<&'a str>,
    pure: HashSet<&'a str>,
    varying: HashSet<Id>,
}

pub(super) fn called(node: &Node) -> Option<&str> {
    node.child(0).bare().named().filter(|_| node.class == Class::CallExpr).map(|function| &*function.name)
}

/// Whether an lvalue is reached through a pointer, and is in memory that may change.
fn is_in_changing_memory(node: &Node) -> bool {
    let is_through_pointer = match node.class {
        Class::ArraySubscriptExpr => true,
        Class::MemberExpr => node.flag,
        Class::DeclRefExpr => {
            let outermost = node.spelling.written.rsplit('*').next().unwrap_or_default();
            outermost.contains("__local") || outermost.contains("__global")
        }
        _ => node.is(Class::UnaryOperator, "*"),
    };
    let written = &node.spelling.written;
    let is_fixed = written.contains("__constant") || written.starts_with("const __global");
    is_through_pointer && (!is_fixed || written.contains('*'))
}

/// The part of a branch that decides it, and the parts that it governs.
pub(super) fn branch(node: &Node) -> Option<(&Node, &[Node])> {
    match node.class {
        Class::IfStmt | Class::SwitchStmt | Class::ConditionalOperator => node.children.split_first(),
        Class::BinaryOperator if matches!(&*node.word, "&&" | "||") => node.children.split_first(),
        Class::WhileStmt => Some((node.child(0), &node.children)),
        Class::DoStmt => Some((node.child(1), &node.children)),
        Class::ForStmt => Some((node.child(2), node.children.get(2..)?)),
        _ => None,
    }
}

/// The variable that an lvalue is, or is a part of.
fn root(node: &Node) -> Option<&Node> {
    match node.class {
        Class::ParenExpr | Class::MemberExpr | Class::ExtVectorElementExpr | Class::ArraySubscriptExpr
            if !node.flag =>
        {
            root(node.child(0))
        }
        _ => node.variable(),
    }
}

impl<'a> Uniformity<'a> {
    /// At first, only what differs by itself does. [`Self::take_in`] finds the variables that it reaches.
    pub fn new(functions: &[&'a Node], own: &'a HashSet<&'a str>) -> Self {
        let mut this = Self { definitions: HashMap::new(), own, pure: HashSet::new(), varying: HashSet::new() };
        functions.iter().for_each(|&function| this.definitions.entry(&function.name).or_default().push(function));
        for function in functions {
            let is_pure = |function: &&Node| body(function).is_some_and(|body| !this.varies(body));
            if this.definitions[&*function.name].iter().all(is_pure) {
                this.pure.insert(&function.name);
            }
        }
        this
    }

    pub fn known_to_vary(&self) -> usize {
        self.varying.len()
    }

    pub fn add(&mut self, variable: &Node) {
        self.varying.insert(variable.id);
    }

    pub fn varies(&self, node: &Node) -> bool {
        let starts = |name: &str, starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        let by_itself = match (called(node), node.class) {
            (Some(name), _) if self.own.contains(name) => !self.pure.contains(name),
            (Some(name), _) if starts(name, &COLLECTIVE) => return false,
            (Some(name), _) => !starts(name, &PURE),
            (None, Class::UnaryExprOrTypeTraitExpr) => return false,
            (None, Class::CallExpr | Class::AtomicExpr | Class::GCCAsmStmt | Class::BlockExpr) => true,
            _ => is_in_changing_memory(node) || node.variable().is_some_and(|it| self.varying.contains(&it.id)),
        };
        by_itself || node.children.iter().any(|child| self.varies(child))
    }

    /// Whether work-items may take different ways through some code.
    pub fn has_varying_branch(&self, code: &Node) -> bool {
        code.any(&|node| branch(node).is_some_and(|(condition, _)| self.varies(condition)))
    }

    /// Notes the variables and the parameters to which some code gives values that differ. All do if it `is_apart`.
    pub fn take_in(&mut self, code: &Node, is_apart: bool) {
        code.walk(&mut |node| {
            let changes = node.class == Class::CompoundAssignOperator || ["=", "++", "--"].contains(&&*node.word);
            let changed = match node.class {
                Class::VarDecl => {
                    Some(node).filter(|_| is_apart || node.initialiser().is_some_and(|it| self.varies(it)))
                }
                Class::GCCAsmStmt => {
                    self.varying.extend(node.children.iter().filter_map(root).map(|variable| variable.id));
                    None
                }
                _ if node.is(Class::UnaryOperator, "&") || *node.word == *"ArrayToPointerDecay" => {
                    root(node.child(0)).filter(|variable| !variable.spelling.written.contains("__constant"))
                }
                _ if changes => root(node.child(0)).filter(|_| is_apart || self.varies(node)),
                _ => None,
            };
            self.varying.extend(changed.map(|variable| variable.id));
            let callees = called(node).and_then(|name| self.definitions.get(name)).into_iter().flatten();
            let parameters = callees.flat_map(|callee| {
                callee.children.iter().filter(|child| child.class == Class::ParmVarDecl).zip(&node.children[1..])
            });
            let given: Vec<_> = parameters.filter(|(_, argument)| self.varies(argument)).map(|(it, _)| it.id).collect();
            self.varying.extend(given);
            true
        });
    }
}
