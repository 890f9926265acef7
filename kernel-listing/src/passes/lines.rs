//! Follows a source line through the passes.
//!
//! Older releases of LLVM print the lines of IR only after a pass over the whole module. In the dumps between, an
//! instruction gets the line of the one that it matches in the dump before or, failing that, in the dump after.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::{Dump, Form, History, Step};
use crate::compare::blanked;
use crate::{Inlining, Kind, Line, Place, Trace, ir};

/// What became of a source line. Numbers are those of steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// No dump has code of it.
    Never,
    /// So many instructions of it are left after the last pass.
    Kept(usize),
    Removed {
        by: usize,
        /// Set if lines had to be matched: the first and the last step that it can have been.
        within: Option<(usize, usize)>,
    },
}

/// For each line of a dump: its source if that is known, which may be none.
type Sources = Vec<Option<Option<Rc<Trace>>>>;

fn printed(dump: &Dump) -> Sources {
    dump.lines.iter().zip(&dump.unplaced).map(|(line, number)| number.is_none().then(|| line.trace.clone())).collect()
}

/// What a pass adds to an instruction, or takes away, without making it another.
const FLAGS: [&str; 12] =
    ["nuw", "nsw", "nusw", "exact", "disjoint", "nneg", "samesign", "inbounds", "tail", "fastcc", "noundef", "fast"];

/// A line from the closest likeness to the faintest: without names, without flags too, and its operation alone.
fn likenesses(line: &Line) -> [String; 3] {
    let whole = blanked(line);
    let words = Vec::from_iter(whole.trim_start_matches("%\0 = ").split(' ').filter(|word| !FLAGS.contains(word)));
    let (plain, operation) = (words.join(" "), words.first().copied().unwrap_or_default().into());
    [whole, plain, operation]
}

/// Adds the indexes of the lines that are alike at this level, and between them of those that are alike at the next.
fn match_up(
    old: &[[String; 3]],
    new: &[[String; 3]],
    level: usize,
    starts: (usize, usize),
    pairs: &mut Vec<(usize, usize)>,
) {
    let [from, to] = [old, new].map(|side| Vec::from_iter(side.iter().map(|line| &line[level])));
    for (tag, from, to) in capture_diff_slices(Algorithm::Myers, &from, &to).iter().map(|op| op.as_tag_tuple()) {
        match tag {
            DiffTag::Equal => pairs.extend(from.zip(to).map(|(a, b)| (starts.0 + a, starts.1 + b))),
            DiffTag::Replace if level < 2 => {
                let starts = (starts.0 + from.start, starts.1 + to.start);
                match_up(&old[from], &new[to], level + 1, starts, pairs);
            }
            _ => {}
        }
    }
}

/// Fills in the sources of `dump` from those of `other`, which are given with its lines.
fn learn(dump: &Dump, sources: &mut Sources, other: &[(&Line, Option<Option<Rc<Trace>>>)]) {
    if sources.iter().all(Option::is_some) {
        return;
    }
    let mut votes = HashMap::<u32, Vec<&Rc<Trace>>>::new();
    let (theirs, mut pairs) = (Vec::from_iter(other.iter().map(|(line, _)| likenesses(line))), Vec::new());
    match_up(&theirs, &Vec::from_iter(dump.lines.iter().map(likenesses)), 0, (0, 0), &mut pairs);
    for (theirs, ours) in pairs {
        if let (Some(number), Some(Some(trace))) = (dump.unplaced[ours], &other[theirs].1) {
            votes.entry(number).or_default().push(trace);
        }
    }
    for (source, number) in sources.iter_mut().zip(&dump.unplaced).filter(|(source, _)| source.is_none()) {
        let votes = number.and_then(|number| votes.get(&number));
        let most = votes
            .and_then(|all| all.iter().take(16).max_by_key(|one| all.iter().take(16).filter(|it| it == one).count()));
        *source = most.map(|&trace| Some(trace.clone()));
    }
}

fn inlined_at(inner: &Trace, call: &Trace) -> Rc<Trace> {
    let calls = call.places().map(|call| Inlining { function: String::new(), call: Some(call) });
    Rc::new(Trace { place: inner.place, inlined: inner.inlined.iter().cloned().chain(calls).collect() })
}

impl History {
    fn sources(&self) -> Vec<Sources> {
        let mut all: Vec<_> = self.dumps.iter().map(printed).collect();
        let whole = || self.dumps.iter().enumerate().filter(|(_, dump)| dump.form == Form::Ir);
        // What is learnt of a function on the way back serves those that it was inlined into.
        for is_forward in [true, false, true] {
            let mut nearest = HashMap::<&str, usize>::new();
            let order: Vec<_> = if is_forward { whole().collect() } else { whole().rev().collect() };
            for (index, dump) in order {
                let Some(other) = nearest.insert(&dump.function, index) else { continue };
                let mut known = Vec::new();
                for (line, source) in self.dumps[other].lines.iter().zip(&all[other]) {
                    known.push((line, source.clone()));
                    // What a call was inlined as is matched with the function that it called.
                    let callee = line
                        .text
                        .split_once('@')
                        .filter(|_| is_forward && dump.pass.contains("Inliner") && line.kind == Kind::Code);
                    let callee = callee.and_then(|(_, name)| nearest.get(&*ir::name(name)));
                    if let (Some(&callee), Some(Some(call))) = (callee, source) {
                        let inner = all[callee]
                            .iter()
                            .map(|it| it.as_ref().map(|it| it.as_ref().map(|inner| inlined_at(inner, call))));
                        known.extend(self.dumps[callee].lines.iter().zip(inner));
                    }
                }
                learn(dump, &mut all[index], &known);
            }
        }
        all
    }

    /// Works out once what all lines' fates follow from.
    pub fn fates(&self) -> Fates<'_> {
        let count = |(dump, sources): (&Dump, Sources)| {
            let mut counts = HashMap::new();
            let code = dump.lines.iter().zip(&sources).filter(|(line, _)| line.kind == Kind::Code);
            for trace in code.filter_map(|(_, source)| source.as_ref()?.as_ref()) {
                BTreeSet::from_iter(trace.places())
                    .into_iter()
                    .for_each(|place| *counts.entry(place).or_default() += 1);
            }
            counts
        };
        Fates {
            dumps: &self.dumps,
            steps: &self.steps,
            counts: self.dumps.iter().zip(self.sources()).map(count).collect(),
        }
    }
}

/// What became of the lines of a [`History`].
pub struct Fates<'a> {
    dumps: &'a [Dump],
    steps: &'a [Step],
    /// For each dump, the instructions of each line.
    counts: Vec<HashMap<Place, usize>>,
}

impl Fates<'_> {
    /// The lines that have ever had code.
    pub fn places(&self) -> BTreeSet<Place> {
        self.counts.iter().flat_map(HashMap::keys).copied().collect()
    }

    /// That of one line, in `kernel` and all that it calls at the time.
    pub fn of(&self, kernel: &str, place: Place) -> Fate {
        let count = |dump: usize| self.counts[dump].get(&place).copied().unwrap_or_default();
        // After each pass: its dump, how many instructions the line has, and whether that is known and not worked out.
        let (mut states, mut current) = (Vec::new(), HashMap::new());
        for (index, dump) in self.dumps.iter().enumerate().filter(|(_, dump)| dump.form != Form::Loop) {
            current.insert(&*dump.function, (index, count(index), dump.unplaced.iter().all(Option::is_none)));
            if self.dumps.get(index + 1).is_some_and(|next| next.order == dump.order) {
                continue;
            }
            let (mut pending, mut seen, mut total, mut is_exact) = (vec![kernel], HashSet::from([kernel]), 0, true);
            while let Some(name) = pending.pop() {
                let Some(&(dump, count, exact)) = current.get(name) else { continue };
                (total, is_exact) = (total + count, is_exact && exact);
                pending.extend(self.dumps[dump].calls.iter().map(String::as_str).filter(|&callee| seen.insert(callee)));
            }
            states.push((index, total, is_exact));
        }

        let Some(last) = states.iter().rposition(|&(_, count, _)| count > 0) else { return Fate::Never };
        let Some(&(dump, ..)) = states.get(last + 1) else { return Fate::Kept(states[last].1) };
        // The last step at or before a dump. A pass over the module may have made one for each function.
        let step = |dump: usize| self.steps.partition_point(|step| step.dump <= dump).saturating_sub(1);
        let had_it = |&at: &usize| self.steps[at].before.is_some_and(|before| count(before) > 0);
        let of_pass =
            (0..=step(dump)).rev().take_while(|&at| self.dumps[self.steps[at].dump].order == self.dumps[dump].order);
        let by = of_pass.into_iter().find(had_it).unwrap_or(step(dump));
        let seen_last = states[..=last].iter().rposition(|&(_, count, is_exact)| is_exact && count > 0);
        let missed_first = (last + 1..states.len()).find(|&at| states[at].2).unwrap_or(states.len() - 1);
        let first = seen_last.map_or(0, |at| step(states[at].0) + 1).min(by);
        let is_certain = seen_last == Some(last) && missed_first == last + 1;
        Fate::Removed { by, within: (!is_certain).then(|| (first, step(states[missed_first].0))) }
    }
}
