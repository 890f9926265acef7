//! Finds where the work-items of a group must agree if all are to reach the same barriers.
//!
//! A statement that holds a barrier is run by the whole group, so its condition gets a vote unless it is sure to be uniform.
//! One that holds none may part the work-items, and that matters only if some then jump past a barrier. Such a jump is put off
//! to the statement's end, where the group is together again and can vote on it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::reach::{Reach, body, callees, key, unfollowed};
use super::uniformity::{Uniformity, branch, called};
use crate::front::Parsed;
use crate::front::ast::{Class, Id, Node};
use crate::probe::Vote;

/// The votes of one unit.
#[derive(Default)]
pub(crate) struct Convergence {
    /// By the range of the condition.
    pub(super) conditions: HashMap<Range<usize>, Vote>,
    /// By the range of a statement, the votes on its jumps.
    pub(super) jumps: HashMap<Range<usize>, Vec<Vote>>,
    /// The places at which the group may part, and no vote can be held.
    pub(super) gaps: BTreeSet<usize>,
    /// The names of the functions in which the group waits, OpenCL's own too.
    pub(super) waiting: HashSet<String>,
    /// Whether code that is not followed may hold a barrier.
    pub has_unseen_barriers: bool,
}

/// Whether every work-item of a group must call the built-in function of this name.
fn is_collective(name: &str) -> bool {
    ["barrier", "wait_group_events"].contains(&name)
        || ["work_group_", "async_work_group_"].iter().any(|it| name.starts_with(it))
}

fn waiting_functions(units: &[Parsed]) -> HashSet<String> {
    let callees = callees(units);
    let built_in = callees.values().flatten().filter(|name| !callees.contains_key(*name) && is_collective(name));
    let mut waiting: HashSet<_> = built_in.cloned().collect();
    loop {
        let callers = callees.iter().filter(|(name, named)| !waiting.contains(*name) && !named.is_disjoint(&waiting));
        let callers: Vec<_> = callers.map(|(name, _)| name.clone()).collect();
        if callers.is_empty() {
            return waiting;
        }
        waiting.extend(callers);
    }
}

fn definitions(unit: &Parsed) -> impl Iterator<Item = &Node> {
    unit.root.children.iter().filter(|node| node.class == Class::FunctionDecl && body(node).is_some())
}

impl Convergence {
    /// One for each unit.
    pub fn of(units: &[Parsed], reach: &Reach) -> Vec<Self> {
        let (waiting, own) =
            (waiting_functions(units), units.iter().flat_map(definitions).map(|it| &*it.name).collect());
        let one = |unit| {
            let all: Vec<_> = definitions(unit).collect();
            let is_in = |set: &HashSet<String>, function: &Node| set.contains(key(function));
            let has_probes = |function: &&&Node| is_in(&reach.entries, function) || is_in(&reach.traced, function);
            let has_unseen_barriers = all.iter().any(|it| is_in(&reach.plain, it) && waiting.contains(&*it.name));
            let functions: Vec<_> = all.iter().filter(has_probes).filter(|it| waiting.contains(&*it.name)).collect();
            let mut uniformity = Uniformity::new(if functions.is_empty() { &[] } else { &all }, &own);
            // Another unit may call them with anything.
            let called = functions.iter().filter(|function| units.len() > 1 && is_in(&reach.traced, function));
            called.flat_map(|function| &function.children).for_each(|parameter| uniformity.add(parameter));
            loop {
                let (known, waiting) = (uniformity.known_to_vary(), waiting.clone());
                let mut found = Self { waiting, has_unseen_barriers, ..Self::default() };
                functions.iter().filter_map(|function| body(function)).for_each(|it| found.add(it, &mut uniformity));
                if uniformity.known_to_vary() == known {
                    return found;
                }
            }
        };
        units.iter().map(one).collect()
    }

    pub fn has_votes(&self) -> bool {
        !self.conditions.is_empty() || !self.jumps.is_empty()
    }

    fn add(&mut self, body: &Node, uniformity: &mut Uniformity<'_>) {
        let (mut barriers, mut is_unstructured) = (BTreeSet::new(), false);
        let (mut gotos, mut labels, mut loops) = (Vec::new(), HashMap::new(), Vec::new());
        let waits = |node: &Node| called(node).is_some_and(|name| self.waiting.contains(name));
        body.walk(&mut |node| {
            barriers.extend(waits(node).then_some(node.range.start));
            let is_unseen = unfollowed(node).flatten().is_some();
            self.has_unseen_barriers |= is_unseen && node.any(&waits);
            gotos.extend((node.class == Class::GotoStmt).then_some((node.range.start, node.label)));
            labels.extend((node.class == Class::LabelStmt).then_some((node.label, node.range.start)));
            loops.extend(is_loop(node).then(|| node.range.clone()));
            is_unstructured |= is_unseen && node.any(&|it| is_jump(it) || waits(it));
            true
        });
        let span = |&(from, label): &(usize, Id)| labels.get(&label).map(|&to| from.min(to)..from.max(to) + 1);
        let skipped: Vec<_> = gotos.iter().filter_map(span).collect();
        let has_barrier = |range: &Range<usize>| barriers.range(range.clone()).next().is_some();
        loops.retain(has_barrier);
        let leaves_loop =
            |span: &Range<usize>| loops.iter().any(|it| it.contains(&span.start) != it.contains(&(span.end - 1)));
        is_unstructured |= skipped.iter().any(|span| has_barrier(span) || leaves_loop(span));
        if is_unstructured && uniformity.has_varying_branch(body) {
            self.gaps.extend(barriers.first());
            return uniformity.take_in(body, true);
        }
        let function = body.range.clone();
        Walk { found: self, uniformity, barriers, function, targets: Vec::new(), apart_until: 0, skipped }
            .statement(body);
    }
}

fn is_jump(node: &Node) -> bool {
    matches!(node.class, Class::ReturnStmt | Class::BreakStmt | Class::ContinueStmt)
}

fn is_loop(node: &Node) -> bool {
    matches!(node.class, Class::ForStmt | Class::WhileStmt | Class::DoStmt)
}

/// Gathers the jumps that leave `node`. `kinds` are those that nothing inside it has caught so far.
fn escaping<'n>(node: &'n Node, kinds: &[Class], found: &mut Vec<&'n Node>) {
    let is_caught = |kind: &Class| match kind {
        Class::BreakStmt => is_loop(node) || node.class == Class::SwitchStmt,
        Class::ContinueStmt => is_loop(node),
        _ => false,
    };
    found.extend(kinds.contains(&node.class).then_some(node));
    let kinds: Vec<_> = kinds.iter().copied().filter(|kind| !is_caught(kind)).collect();
    node.children.iter().for_each(|child| escaping(child, &kinds, found));
}

/// Goes through the statements of one function that hold barriers.
struct Walk<'w, 'u, 'n> {
    found: &'w mut Convergence,
    uniformity: &'w mut Uniformity<'u>,
    /// The places of its calls in which the group waits.
    barriers: BTreeSet<usize>,
    function: Range<usize>,
    /// The loops and switches that it is in, from the outermost.
    targets: Vec<&'n Node>,
    /// Up to here, some work-items may be missing, as they have jumped past no barrier.
    apart_until: usize,
    /// The same for what lies between a `goto` and its label.
    skipped: Vec<Range<usize>>,
}

impl<'n> Walk<'_, '_, 'n> {
    fn waits_in(&self, range: &Range<usize>) -> bool {
        !range.is_empty() && self.barriers.range(range.clone()).next().is_some()
    }

    fn governs_barrier(&self, node: &Node) -> bool {
        branch(node).is_some_and(|(_, governed)| governed.iter().any(|part| self.waits_in(&part.range)))
    }

    fn statement(&mut self, node: &'n Node) {
        match node.class {
            Class::CompoundStmt | Class::AttributedStmt | Class::LabelStmt | Class::CaseStmt
                if self.waits_in(&node.range) =>
            {
                node.children.iter().for_each(|child| self.statement(child));
            }
            Class::IfStmt | Class::SwitchStmt | Class::ForStmt | Class::WhileStmt | Class::DoStmt
                if self.governs_barrier(node) =>
            {
                self.condition(node);
                self.targets.extend((node.class != Class::IfStmt).then_some(node));
                node.children.iter().for_each(|child| self.statement(child));
                self.targets.pop_if(|_| node.class != Class::IfStmt);
            }
            _ => self.without_barrier(node),
        }
    }

    fn condition(&mut self, node: &Node) {
        let Some((condition, _)) = branch(node).filter(|(condition, _)| self.uniformity.varies(condition)) else {
            return;
        };
        let (at, whole) = (condition.range.start, node.range.clone());
        let (toward, scope) = match node.class {
            Class::SwitchStmt => {
                self.found.gaps.insert(at);
                return self.uniformity.take_in(node, true);
            }
            Class::IfStmt => (self.waits_in(&node.child(1).range), condition.range.end..whole.end),
            _ => (true, whole),
        };
        self.found.conditions.insert(condition.range.clone(), Vote { at, held_at: at, toward, scope });
    }

    /// A statement or an expression whose own branches lead to no barrier, unless they are operators.
    fn without_barrier(&mut self, node: &Node) {
        let overlaps = |span: &Range<usize>| span.start < node.range.end && node.range.start < span.end;
        let was_apart = node.range.start < self.apart_until || self.skipped.iter().any(overlaps);
        let is_apart = was_apart || self.uniformity.has_varying_branch(node);
        self.uniformity.take_in(node, is_apart);
        if !is_apart {
            return;
        }
        let hides_one = |inner: &Node| {
            self.governs_barrier(inner) && branch(inner).is_some_and(|(condition, _)| self.uniformity.varies(condition))
        };
        if self.waits_in(&node.range) && node.any(&hides_one) {
            self.found.gaps.insert(node.range.start);
        }
        let (mut jumps, end) = (Vec::new(), node.range.end);
        // All who come to a jump that stands by itself take it.
        if was_apart || !is_jump(node) {
            escaping(node, &[Class::ReturnStmt, Class::BreakStmt, Class::ContinueStmt], &mut jumps);
        }
        let scopes: Vec<_> = jumps.iter().map(|jump| self.scope(jump, end)).collect();
        // Those that jump a little way would miss a vote on another jump.
        let must_vote = scopes.iter().any(|scope| self.waits_in(scope));
        // What a declaration declares cannot be moved into a block of ours.
        if must_vote && (was_apart || node.class == Class::DeclStmt) {
            self.found.gaps.insert(node.range.start);
        } else if must_vote {
            let vote =
                |(jump, scope): (&&Node, _)| Vote { at: jump.range.start, held_at: end - 1, toward: false, scope };
            self.found.jumps.insert(node.range.clone(), jumps.iter().zip(scopes).map(vote).collect());
        } else {
            self.apart_until = scopes.iter().map(|scope| scope.end).fold(self.apart_until, usize::max);
        }
    }

    /// What a jump leaves out that the others may still run, after a statement that ends at `end`.
    fn scope(&self, jump: &Node, end: usize) -> Range<usize> {
        let mut loops = self.targets.iter().filter(|target| is_loop(target));
        match (jump.class, self.targets.last()) {
            (Class::BreakStmt, Some(target)) if is_loop(target) => target.range.clone(),
            (Class::BreakStmt, Some(switch)) => end..switch.range.end,
            (Class::ContinueStmt, _) => end..loops.next_back().map_or(end, |target| target.range.end),
            _ => loops.next().map_or(end, |outermost| outermost.range.start)..self.function.end,
        }
    }
}
