//! Which functions can run, and whether with probes or without.

use std::collections::{HashMap, HashSet};

use crate::front::ast::{Class, Id, Node};
use crate::front::{Error, Parsed};

/// Why the code under a node is left as it is written, if that is so. There is no reason to give for code that never runs.
pub(super) fn unfollowed(node: &Node) -> Option<Option<&'static str>> {
    Some(Some(match node.class {
        _ if node.is_left_out => "the device's compiler refuses this code with probes, so it runs without them",
        Class::UnaryExprOrTypeTraitExpr | Class::ConstantExpr => return Some(None),
        Class::BlockExpr => "the code of a block is not followed",
        Class::GCCAsmStmt => "inline assembly is not followed",
        Class::AtomicExpr => "clang's own atomic functions are not followed",
        Class::ChooseExpr => "a choice that is made at compile time is not followed",
        Class::BinaryConditionalOperator => "`?:` with no middle operand is not followed",
        _ => return None,
    }))
}

/// What tells a function from its overloads, in every unit.
pub(super) fn key(function: &Node) -> &str {
    if function.mangled_name.is_empty() { &function.name } else { &function.mangled_name }
}

pub(super) fn body(function: &Node) -> Option<&Node> {
    function.children.iter().find(|child| child.class == Class::CompoundStmt)
}

/// Whether a node names one of OpenCL's functions that wait for other work-items.
pub(super) fn waits(node: &Node) -> bool {
    let function = node.named().filter(|named| named.class == Class::FunctionDecl);
    function
        .is_some_and(|function| ["barrier", "work_group_", "wait_group_"].iter().any(|it| function.name.contains(it)))
}

#[derive(Default)]
pub(crate) struct Reach {
    /// The kernels that can be launched.
    pub entries: HashSet<String>,
    /// The functions that are called from code with probes.
    pub traced: HashSet<String>,
    /// Those that are named in code without.
    pub plain: HashSet<String>,
    /// Those kernels whose variables only a kernel may have.
    pub must_be_kernels: HashSet<String>,
    /// The functions that may wait for other work-items.
    pub waiting: HashSet<String>,
    /// Whether what can run may depend on the size of its sub-groups.
    pub has_sub_groups: bool,
}

impl Reach {
    pub fn of(units: &[Parsed], kernel: Option<&str>) -> Result<Self, Error> {
        let mut reach = Self::default();
        // For each function that is defined, those that it names, and whether it does so in code that is followed.
        let mut callees = HashMap::<&str, Vec<(&str, bool)>>::new();
        let (mut pending, mut waiting, mut left_out) = (Vec::new(), Vec::new(), HashSet::new());
        let mut with_sub_groups = Vec::new();
        for unit in units {
            let mut keys = HashMap::new();
            unit.root.walk(&mut |node| {
                keys.extend((node.class == Class::FunctionDecl).then(|| (node.id, key(node))));
                true
            });
            for node in &unit.root.children {
                let mut named = Vec::new();
                note_callees(node, node.class == Class::FunctionDecl, &keys, &mut named);
                let Some(body) = body(node).filter(|_| node.class == Class::FunctionDecl) else {
                    pending.extend(named);
                    continue;
                };
                if node.has(Class::OpenCLKernelAttr) {
                    if kernel.is_none_or(|kernel| *kernel == *node.name) {
                        reach.entries.insert(key(node).into());
                        pending.extend(named.iter().copied());
                    }
                    let mut variables = body.children.iter().flat_map(|statement| &statement.children);
                    let is_shared = |spelling: &str| spelling.contains("__local") || spelling.contains("__constant");
                    let outermost =
                        |node: &Node| is_shared(node.spelling.written.rsplit('*').next().unwrap_or_default());
                    if variables.any(|node| node.class == Class::VarDecl && outermost(node)) {
                        reach.must_be_kernels.insert(key(node).into());
                    }
                }
                let names_one = |node: &Node| node.named().is_some_and(|named| named.name.contains("sub_group"));
                with_sub_groups.extend(body.any(&names_one).then(|| key(node)));
                left_out.extend(node.is_left_out.then(|| key(node)));
                waiting.extend(body.any(&waits).then(|| key(node)));
                callees.entry(key(node)).or_default().extend(named);
            }
        }
        if let Some(kernel) = kernel.filter(|_| reach.entries.is_empty()) {
            return Err(Error::NoSuchKernel(kernel.into()));
        }
        while let Some((function, is_followed)) = pending.pop() {
            let Some(named) = callees.get(function) else { continue };
            let is_followed = is_followed && !left_out.contains(function);
            if (if is_followed { &mut reach.traced } else { &mut reach.plain }).insert(function.into()) {
                pending.extend(named.iter().map(|&(callee, there)| (callee, is_followed && there)));
            }
        }
        let sets = [&reach.entries, &reach.traced, &reach.plain];
        reach.has_sub_groups = with_sub_groups.iter().any(|&function| sets.iter().any(|set| set.contains(function)));
        let mut callers = HashMap::<&str, Vec<&str>>::new();
        for (caller, named) in &callees {
            named.iter().for_each(|(callee, _)| callers.entry(callee).or_default().push(caller));
        }
        while let Some(function) = waiting.pop() {
            reach.waiting.insert(function.into());
            waiting.extend(callers.remove(function).unwrap_or_default());
        }
        Ok(reach)
    }
}

/// The names of the functions that each function names.
pub(crate) fn callees(units: &[Parsed]) -> HashMap<String, HashSet<String>> {
    let mut callees = HashMap::<_, HashSet<_>>::new();
    for function in units.iter().flat_map(|unit| &unit.root.children) {
        let Some(body) = body(function).filter(|_| function.class == Class::FunctionDecl) else { continue };
        let named = callees.entry(function.name.to_string()).or_default();
        body.walk(&mut |node| {
            named.extend(node.named().filter(|it| it.class == Class::FunctionDecl).map(|it| it.name.to_string()));
            true
        });
    }
    callees
}

fn note_callees<'a>(node: &'a Node, is_followed: bool, keys: &HashMap<Id, &'a str>, named: &mut Vec<(&'a str, bool)>) {
    named.extend(node.named().and_then(|function| Some((*keys.get(&function.id)?, is_followed))));
    let is_followed = is_followed && unfollowed(node).is_none();
    node.children.iter().for_each(|child| note_callees(child, is_followed, keys, named));
}
