//! Chooses the style of a kernel's probes, from a guess at what it will cost to compile and to run.

use std::collections::HashMap;

use super::reach::{Reach, body, key, waits};
use crate::front::Parsed;
use crate::front::ast::{Class, Node};
use crate::probe::Style;

/// With more accesses and operators than this, inlined probes take a CPU runtime many seconds to compile. Each pair of
/// barriers after the first costs as much again.
const SMALL: u64 = 400;
/// How often the body of a loop with a hint to unroll is taken to be written out.
const UNROLLED: u64 = 4;
/// A kernel with so many loops inside each other runs for long enough to repay the inlining of this many operations.
const DEEP: u64 = 3;
const LARGE: u64 = 20_000;

#[derive(Clone, Copy, Default)]
struct Size {
    operations: u64,
    barriers: u64,
    /// The most loops that lie inside each other.
    depth: u64,
}

impl Size {
    fn plus(self, other: Self) -> Self {
        let operations = self.operations.saturating_add(other.operations);
        Self { operations, barriers: self.barriers.saturating_add(other.barriers), depth: self.depth.max(other.depth) }
    }

    fn cost(self) -> u64 {
        self.operations.saturating_mul((self.barriers / 2).max(1))
    }
}

struct Sizes<'a> {
    /// How often the body of a loop with a hint counts.
    copies: u64,
    bodies: HashMap<&'a str, &'a Node>,
    known: HashMap<&'a str, Size>,
}

impl<'a> Sizes<'a> {
    /// Overloads count as one.
    fn of_function(&mut self, name: &'a str) -> Size {
        if let Some(body) = self.bodies.remove(name) {
            let size = self.of(body);
            self.known.insert(name, size);
        }
        self.known.get(name).copied().unwrap_or_default()
    }

    fn of(&mut self, node: &'a Node) -> Size {
        let inner = node.children.iter().fold(Size::default(), |sum, child| sum.plus(self.of(child)));
        match node.class {
            _ if waits(node) => Size { barriers: 1, ..Size::default() },
            Class::AttributedStmt => (1..self.copies).fold(inner, |sum, _| sum.plus(inner)),
            Class::ForStmt | Class::WhileStmt => Size { depth: inner.depth + 1, ..inner },
            Class::DeclRefExpr => node.named().map(|named| self.of_function(&named.name)).unwrap_or_default(),
            Class::ArraySubscriptExpr
            | Class::BinaryOperator
            | Class::CallExpr
            | Class::CompoundAssignOperator
            | Class::UnaryOperator
            | Class::VarDecl => inner.plus(Size { operations: 1, ..Size::default() }),
            _ => inner,
        }
    }
}

/// The style that suits all kernels that can be launched.
pub(crate) fn style_for(units: &[Parsed], reach: &Reach) -> Style {
    let functions = || units.iter().flat_map(|unit| &unit.root.children).filter(|it| it.class == Class::FunctionDecl);
    let all = |copies, suits: fn(Size) -> bool| {
        let bodies = functions().filter_map(|function| Some((&*function.name, body(function)?))).collect();
        let mut sizes = Sizes { copies, bodies, known: HashMap::new() };
        functions().filter(|it| reach.entries.contains(key(it))).all(|kernel| suits(sizes.of_function(&kernel.name)))
    };
    match () {
        () if all(UNROLLED, |size| size.cost() <= SMALL) => Style::Optimised,
        () if all(1, |size| size.depth >= DEEP && size.cost() <= LARGE) => Style::Inlined,
        () => Style::Calls,
    }
}
