//! What differs in the code of two builds. Each function is compared once, however many kernels use it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use anyhow::{Result, bail};
use comgr_capture::Stage;
use kernel_listing::compare::{self, Change, Difference, stable_name};
use kernel_listing::{Item, Kind, Line, Listing, Place, Program, c};

use super::changes::{CodeChange, Growth, Hunk};
use super::changes::{Scope, State};
use crate::listing::{View, render};

type Pair<'c> = [Option<Item<'c>>; 2];

/// A definition beside its counterpart.
struct Node<'c> {
    pair: Pair<'c>,
    /// The first kernel that uses it.
    kernel: &'c str,
    uses: Vec<usize>,
}

/// One stage of both builds.
pub struct Code<'c> {
    views: [&'c View<'c>; 2],
    listings: &'c [Listing; 2],
    /// On each side, the functions that any of the kernels uses, unless several have that name.
    functions: [HashMap<&'c str, Option<Item<'c>>>; 2],
    nodes: Vec<Node<'c>>,
    numbers: HashMap<[Option<usize>; 2], usize>,
    /// For each kernel: the nodes of its own functions, and all those that it is the first to use.
    kernels: Vec<(&'c str, Vec<usize>, Range<usize>)>,
    /// For each source file of A that B has too.
    moves: Vec<Option<Move>>,
}

/// Where a source file of A is in B.
struct Move {
    file: usize,
    /// What has become of each line. Without both texts, each is taken to have stayed.
    lines: Option<Vec<Option<usize>>>,
}

impl<'c> Code<'c> {
    pub fn new(
        stage: Stage,
        views: [&'c View<'c>; 2],
        listings: &'c [Listing; 2],
        kernels: &[&'c str],
    ) -> Result<Self> {
        let functions = [0, 1].map(|side| {
            let mut named = HashMap::new();
            for item in
                listings[side].kernels(kernels.iter().copied(), views[side]).into_iter().filter(|it| it.is_function)
            {
                named.entry(item.name).and_modify(|only| *only = None).or_insert(Some(item));
            }
            named
        });
        let [a, b] = views.map(|view| &view.sources);
        let moves = a.names().iter().enumerate().map(|(file, name)| {
            let other = b
                .names()
                .iter()
                .position(|other| other == name)
                .or((file == 0 && !b.names().is_empty()).then_some(0))?;
            let has_texts = a.has_text(file) && b.has_text(other);
            Some(Move { file: other, lines: has_texts.then(|| compare::line_map(a.text(file), b.text(other))) })
        });
        let (nodes, numbers, moves) = (Vec::new(), HashMap::new(), moves.collect());
        let mut code = Self { views, listings, functions, nodes, numbers, kernels: Vec::new(), moves };
        for &kernel in kernels {
            let (roots, first) = ([0, 1].map(|side| listings[side].roots(kernel, views[side])), code.nodes.len());
            if let Some(side) = roots.iter().position(Vec::is_empty) {
                bail!("the {stage} of {} does not define {kernel}; try another --stage", views[side].title());
            }
            let (roots, mut next) = (code.add(roots, kernel), first);
            while let Some(Node { pair, .. }) = code.nodes.get(next) {
                let used =
                    [0, 1].map(|side| pair[side].iter().flat_map(|it| listings[side].uses(it, views[side])).collect());
                code.nodes[next].uses = code.add(used, kernel);
                next += 1;
            }
            code.kernels.push((kernel, roots, first..next));
        }
        Ok(code)
    }

    /// Puts each definition beside its counterpart, and gives their nodes.
    fn add(&mut self, sides: [Vec<Item<'c>>; 2], kernel: &'c str) -> Vec<usize> {
        let names = sides.each_ref().map(|items| items.iter().map(|item| item.name).collect::<HashSet<_>>());
        let (mut pairs, mut slots) = (Vec::<Pair<'c>>::new(), HashMap::new());
        for (side, items) in sides.into_iter().enumerate() {
            let mut times = HashMap::new();
            for item in items {
                // Runtimes have their own names for a kernel's functions, and each function has its own constants.
                let kernel = self.views[side].kernel_of(item.name).filter(|_| !names[1 - side].contains(item.name));
                let name = kernel.map_or_else(|| stable_name(item.name), String::from);
                let time = *times.entry(name.clone()).and_modify(|time| *time += 1).or_insert(0);
                let slot = *slots.entry((name, time)).or_insert(pairs.len());
                pairs.resize(pairs.len().max(slot + 1), [None, None]);
                pairs[slot][side] = Some(item);
            }
        }
        pairs.into_iter().map(|pair| self.node(pair, kernel)).collect()
    }

    fn node(&mut self, mut pair: Pair<'c>, kernel: &'c str) -> usize {
        let key = |pair: Pair<'c>| pair.map(|item| item.map(|item| item.id));
        if let Some(&known) = self.numbers.get(&key(pair)) {
            return known;
        }
        // The other side may reach the same function by another way.
        if let [Some(only), None] | [None, Some(only)] = pair
            && self.views.iter().all(|view| view.kernel_of(only.name).is_none())
        {
            pair = [0, 1].map(|side| pair[side].or(self.functions[side].get(only.name).copied().flatten()));
        }
        let number = *self.numbers.entry(key(pair)).or_insert(self.nodes.len());
        if number == self.nodes.len() {
            self.nodes.push(Node { pair, kernel, uses: Vec::new() });
            for half in [[pair[0], None], [None, pair[1]]]
                .into_iter()
                .filter(|_| pair.iter().flatten().all(|it| it.is_function))
            {
                self.numbers.entry(key(half)).or_insert(number);
            }
        }
        number
    }

    /// For each kernel: its changes, and how many instructions its own functions have on each side.
    pub fn changes(&self, scope: &Scope<'_>) -> HashMap<&'c str, (Vec<CodeChange>, [usize; 2])> {
        let changes: Vec<_> = self.nodes.iter().map(|node| self.change(node, scope)).collect();
        let differs = |node: usize| changes[node].removed + changes[node].added + changes[node].renamed > 0;
        let mut users = vec![Vec::new(); self.nodes.len()];
        for (user, node) in self.nodes.iter().enumerate() {
            node.uses.iter().for_each(|&used| users[used].push(user));
        }
        let (mut pending, mut affected) =
            (Vec::from_iter((0..changes.len()).filter(|&node| differs(node))), HashSet::new());
        while let Some(node) = pending.pop() {
            affected.insert(node);
            pending.append(&mut users[node]);
        }

        let of_kernel = |(kernel, roots, own): &(&'c str, Vec<usize>, Range<usize>)| {
            let mut seen = HashSet::new();
            let used = roots.iter().chain(self.nodes[own.clone()].iter().flat_map(|node| &node.uses));
            let shared =
                used.filter(|&&node| node < own.start && affected.contains(&node) && seen.insert(node)).map(|&node| {
                    let CodeChange { name, .. } = &changes[node];
                    CodeChange {
                        name: name.clone(),
                        see: Some(self.nodes[node].kernel.into()),
                        hunks: Vec::new(),
                        ..changes[node]
                    }
                });
            let all = own.clone().filter(|&node| differs(node)).map(|node| changes[node].clone()).chain(shared);
            let size = |side: usize| {
                roots.iter().filter_map(|&root| self.nodes[root].pair[side]).map(|it| it.instructions().count()).sum()
            };
            (*kernel, (all.collect(), [size(0), size(1)]))
        };
        self.kernels.iter().map(of_kernel).collect()
    }

    fn change(&self, &Node { pair, .. }: &Node<'c>, scope: &Scope<'_>) -> CodeChange {
        let [a, b] = pair;
        let (difference, item) = (Difference::new(a, b, scope.all), b.or(a).expect("a node has a side"));
        let is_stub = |side: usize| {
            let (listing, view) = (&self.listings[side], self.views[side]);
            let calls_body = |it: Item<'c>| {
                listing.uses(&it, view).any(|used| used.name != it.name && view.kernel_of(used.name) == Some(it.name))
            };
            pair[side].is_none_or(calls_body)
        };
        let library = pair.iter().flatten().all(|item| !item.is_users);
        let is_shown = scope.hunks && (scope.all || !library) && a.is_some() && b.is_some();
        CodeChange {
            name: item.name.into(),
            stub: is_stub(0) && is_stub(1),
            state: State::of(pair),
            library,
            data: !item.is_function,
            removed: difference.count('-'),
            added: difference.count('+'),
            renamed: difference.renamed,
            see: None,
            hunks: difference.hunks().into_iter().filter(|_| is_shown).flat_map(|hunk| self.hunks(hunk)).collect(),
        }
    }

    /// The side and the place that a line is listed under: B's, unless its source line is no longer there.
    fn place(&self, side: usize, line: &Line) -> Option<(usize, Place)> {
        let place = line.trace.as_ref()?.place;
        let moved = || {
            let Move { file, lines } = self.moves[place.file].as_ref()?;
            let line = match lines {
                Some(lines) => (*lines.get(place.line as usize - 1)?)? as u32 + 1,
                None => place.line,
            };
            Some((1, Place { file: *file, line }))
        };
        Some(if side == 0 { moved().unwrap_or((0, place)) } else { (1, place) })
    }

    /// Cuts a run of changes where their source line changes.
    fn hunks(&self, changes: &[Change<'_>]) -> Vec<Hunk> {
        let (mut hunks, mut current) = (vec![Hunk { source: None, lines: Vec::new() }], None);
        for &(sign, line) in changes {
            if sign != ' ' && line.kind == Kind::Code {
                let place = self.place(usize::from(sign == '+'), line);
                if current.replace(place).is_some_and(|above| above != place) && !self.listings[0].is_c() {
                    hunks.push(Hunk { source: None, lines: Vec::new() });
                }
                let source = place.map(|(side, place)| {
                    let sources = &self.views[side].sources;
                    format!("{}  {}", sources.label(place), sources.line(place).trim()).trim_end().to_owned()
                });
                hunks.last_mut().into_iter().for_each(|hunk| hunk.source = hunk.source.take().or(source.clone()));
            }
            hunks.last_mut().into_iter().for_each(|hunk| hunk.lines.push(render::signed(&(sign, line))));
        }
        hunks
    }

    /// The lines that have grown, the most first. The head and the braces of a function are not among them: a compiler
    /// puts there what belongs to no statement, and one release does so where another gives no line.
    pub fn growth(&self) -> Vec<Growth> {
        let (mut counts, mut seen) = (BTreeMap::<Place, [usize; 2]>::new(), HashSet::new());
        let items = self.nodes.iter().flat_map(|node| [0, 1].map(|side| Some((side, node.pair[side]?))));
        for (side, item) in items.flatten().filter(|(side, item)| seen.insert((*side, item.id))) {
            for (_, place) in
                item.instructions().filter_map(|line| self.place(side, line)).filter(|(side, _)| *side == 1)
            {
                counts.entry(place).or_default()[side] += 1;
            }
        }
        let sources = &self.views[1].sources;
        let mut frames = HashMap::new();
        let mut is_frame = |Place { file, line }| {
            let frame = frames.entry(file).or_insert_with(|| {
                let in_a = self.moves.iter().position(|moved| moved.as_ref().is_some_and(|moved| moved.file == file));
                let in_a = in_a.filter(|_| !sources.has_text(file)).map(|file| self.views[0].sources.text(file));
                c::frame_lines(in_a.unwrap_or_else(|| sources.text(file)))
            });
            frame.binary_search(&line).is_ok()
        };
        let grown =
            counts.into_iter().filter(|&(place, [a, b])| b > a && !is_frame(place)).map(|(place, [a, b])| Growth {
                file: sources.names()[place.file].clone(),
                line: place.line,
                text: sources.line(place).trim().into(),
                a,
                b,
            });
        let mut grown: Vec<_> = grown.collect();
        grown.sort_by_key(|line| std::cmp::Reverse(line.b - line.a));
        grown
    }
}
