//! The tracker beside a model that keeps the whole graph of a random program, and a flag for each byte.

use std::collections::BTreeSet;
use std::ops::Range;

use super::*;
use crate::abi::objects::Id;
use crate::protocol::LaunchName;

const SIZE: usize = 16;
/// Each object's buffer, and its bytes there. The last is a sub-buffer.
const OBJECTS: [(usize, Range<usize>); 3] = [(0, 0..SIZE), (1, 0..SIZE), (0, 8..SIZE)];

/// A command, a user event, or a moment of the host's.
#[derive(Default)]
struct Node {
    before: Vec<usize>,
    /// The buffer, the bytes, and whether it writes them.
    uses: Vec<(usize, Range<usize>, bool)>,
    is_unset: bool,
}

#[derive(Default)]
struct Model {
    nodes: Vec<Node>,
    host: usize,
    /// For each queue, its commands and its barriers.
    queues: [(Vec<usize>, Vec<usize>); 3],
    events: Vec<usize>,
    set: [[bool; SIZE]; 2],
}

impl Model {
    fn add(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn ancestors(&self, node: usize) -> BTreeSet<usize> {
        let (mut all, mut pending) = (BTreeSet::new(), vec![node]);
        while let Some(node) = pending.pop() {
            pending.extend(self.nodes[node].before.iter().filter(|_| !all.contains(&node)));
            all.insert(node);
        }
        all
    }

    /// Whether the host can wait for these, and it then has.
    fn wait(&mut self, nodes: &[usize]) -> bool {
        let ends = nodes.iter().flat_map(|&node| self.ancestors(node)).all(|node| !self.nodes[node].is_unset);
        if ends {
            self.host = self.add(Node { before: [nodes, &[self.host]].concat(), ..Node::default() });
        }
        ends
    }

    fn unordered(&self) -> BTreeSet<[usize; 2]> {
        let ancestors: Vec<_> = (0..self.nodes.len()).map(|node| self.ancestors(node)).collect();
        let clash = |a: &Node, b: &Node| {
            let mut pairs = a.uses.iter().flat_map(|a| b.uses.iter().map(move |b| (a, b)));
            pairs.any(|(a, b)| a.0 == b.0 && (a.2 || b.2) && a.1.clone().any(|byte| b.1.contains(&byte)))
        };
        let pairs = (0..self.nodes.len()).flat_map(|b| (0..b).map(move |a| [a, b]));
        let apart = pairs.filter(|&[a, b]| !ancestors[a].contains(&b) && !ancestors[b].contains(&a));
        apart.filter(|&[a, b]| clash(&self.nodes[a], &self.nodes[b])).collect()
    }
}

fn enqueue(random: &mut fastrand::Rng, model: &mut Model, tracker: &mut Tracker) -> Vec<Conflict> {
    let (queue, kind) =
        (random.usize(..3), [Kind::Marker, Kind::Barrier].get(random.usize(..10)).copied().unwrap_or_default());
    let waits: Vec<_> = model.events.iter().rev().take(4).copied().filter(|_| random.bool()).collect();
    let (is_in_order, (all, barriers)) = (queue < 2, &model.queues[queue]);
    let earlier = if is_in_order || kind != Kind::Work && waits.is_empty() { all } else { barriers };
    let mut node = Node { before: [earlier, &waits[..], &[model.host]].concat(), ..Node::default() };

    let (length, is_copy, mut accesses) = (random.usize(1..5), kind == Kind::Work && random.bool(), Vec::new());
    let mut read = vec![true; length];
    for place in 0..usize::from(kind == Kind::Work) + usize::from(is_copy) {
        let (object, writes) = (random.usize(..3), if is_copy { place == 1 } else { random.bool() });
        let (buffer, bytes) = OBJECTS[object].clone();
        let start = random.usize(..=bytes.len() - length);
        let (rows, bytes) = (Some(vec![start..start + length; 1]), bytes.start + start..bytes.start + start + length);
        let flags = &mut model.set[buffer][bytes.clone()];
        if writes {
            flags.copy_from_slice(&read)
        } else {
            read.copy_from_slice(flags)
        }
        accesses.push(Access { object: Id(object), parameter: None, rows, writes, certainty: Certainty::Sure });
        node.uses.push((buffer, bytes, writes));
    }
    let number = model.add(node);
    model.queues[queue].0.push(number);
    model.queues[queue].1.extend((kind == Kind::Barrier).then_some(number));
    model.events.push(number);
    let launch = Some(LaunchName { kernel: 0, number, dimensions: 1 });
    tracker.enqueued(Command {
        label: Label { function: "", launch, return_addresses: Vec::new() }.into(),
        place: Place {
            queue: Id(queue),
            is_in_order,
            kind,
            waits: waits.into_iter().map(Id).collect(),
            event: Some(Id(number)),
        },
        is_blocking: random.usize(..8) == 0 && model.wait(&[number]),
        accesses,
        host: if is_copy { Host::Copies } else { Host::Nothing },
    })
}

fn set_user_event(event: usize, model: &mut Model, tracker: &mut Tracker) -> Vec<Conflict> {
    model.nodes[event] = Node { before: vec![model.host], ..Node::default() };
    tracker.set_user_event(Id(event))
}

/// Gives whether the program has a fault.
fn agrees(seed: u64) -> bool {
    let (random, model, tracker) =
        (&mut fastrand::Rng::with_seed(seed), &mut Model::default(), &mut Tracker::default());
    let (mut conflicts, mut unset) = (Vec::new(), Vec::new());
    (tracker.finds_conflicts, model.host) = (true, model.add(Node::default()));
    (0..2).for_each(|id| tracker.add_memory(Id(id), NewMemory::Whole { size: SIZE, host: 0..0, is_set: false }, None));
    tracker.add_memory(Id(2), NewMemory::Part { parent: Id(0), range: Some(OBJECTS[2].1.clone()) }, None);
    for _ in 0..random.usize(5..40) {
        match (random.usize(..12), random.usize(..3), random.choice(model.events.clone())) {
            (0, queue, _) if model.wait(&model.queues[queue].0.clone()) => tracker.order.finished(Id(queue)),
            (1, _, Some(event)) if model.wait(&[event]) => {
                let end = tracker.order.end_of(Id(event)).unwrap();
                tracker.order.waited(&end);
            }
            (2, ..) => {
                let event = model.add(Node { is_unset: true, ..Node::default() });
                tracker.order.add_user_event(Id(event));
                model.events.push(event);
                unset.push(event);
            }
            (3 | 4, ..) if !unset.is_empty() => {
                conflicts.extend(set_user_event(unset.swap_remove(random.usize(..unset.len())), model, tracker));
            }
            _ => conflicts.extend(enqueue(random, model, tracker)),
        }
    }
    unset.into_iter().for_each(|event| conflicts.extend(set_user_event(event, model, tracker)));

    let pair = |conflict| {
        let Conflict::Unordered(uses) = conflict else { panic!("seed {seed}") };
        let [a, b] = uses.map(|it| it.command.launch.unwrap().number);
        [a.min(b), a.max(b)]
    };
    let (found, expected): (BTreeSet<_>, _) = (conflicts.into_iter().map(pair).collect(), model.unordered());
    assert!(found.is_subset(&expected), "seed {seed}: {found:?} and {expected:?}");
    // A pair may be left out for that of a command which follows one of the two.
    let is_told = |[a, b]: [usize; 2]| {
        found.iter().any(|pair| pair.contains(&a) && pair.iter().any(|&other| model.ancestors(other).contains(&b)))
    };
    assert!(
        expected.iter().all(|&[a, b]| is_told([a, b]) || is_told([b, a])),
        "seed {seed}: {found:?} and {expected:?}"
    );
    for (buffer, set) in model.set.iter().enumerate() {
        let unset: Vec<_> = tracker.memories.storage(Id(buffer)).unwrap().unset_in(&(0..SIZE)).flatten().collect();
        assert_eq!(unset, Vec::from_iter((0..SIZE).filter(|&byte| !set[byte])), "seed {seed}");
    }
    !expected.is_empty()
}

#[test]
fn random_programs_have_the_conflicts_and_the_unset_bytes_of_the_model() {
    let faulty = (0..3000).filter(|&seed| agrees(seed)).count();
    assert!((600..2400).contains(&faulty), "{faulty}");
}
