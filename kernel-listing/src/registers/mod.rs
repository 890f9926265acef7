//! Which registers are live at each instruction of an AMD function.
//!
//! A register is live where it holds a value that a later instruction may read. An instruction needs those that are live
//! before it, or those that are live after it together with its results, whichever are more.

pub(crate) mod instruction;
pub(crate) mod set;
mod steps;

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

pub use set::{Class, Registers};
use steps::Interface;
pub use steps::Spill;
use steps::Step;

use crate::flow::Graph;
use crate::{Dialect, Item, Listing, Program};

/// How long a chain of calls is followed.
const MAX_CALLS: usize = 64;

pub struct Pressure {
    /// One for each instruction.
    pub points: Vec<Point>,
    /// For each class that the function uses.
    pub peaks: Vec<Peak>,
    /// The instructions that we do not know. Each counts as reading every register that it names, and writing none.
    pub unknown: BTreeSet<String>,
    interface: Interface,
}

pub struct Point {
    /// Its index among the function's lines.
    pub line: usize,
    /// By [`Class`].
    pub live: [u32; 3],
    pub spill: Option<Spill>,
}

pub struct Peak {
    pub class: Class,
    /// The first line that has it.
    pub line: usize,
    pub live: Registers,
    /// The lines that gave those registers their values, in order. `None` stands for the function's entry.
    pub definitions: Vec<(Option<usize>, Registers)>,
}

/// Analyses the functions of one listing, each once.
pub struct Analyser<'l> {
    listing: &'l Listing,
    program: &'l dyn Program,
    /// `None` while it is being analysed.
    done: HashMap<usize, Option<Rc<Pressure>>>,
    depth: usize,
}

impl<'l> Analyser<'l> {
    pub fn new(listing: &'l Listing, program: &'l dyn Program) -> Self {
        Self { listing, program, done: HashMap::new(), depth: 0 }
    }

    /// `None` unless it is a function in AMD's assembly.
    pub fn pressure(&mut self, item: &Item<'l>) -> Option<Rc<Pressure>> {
        if let Some(known) = self.done.get(&item.id) {
            return known.clone();
        }
        let graph = Graph::of(item).filter(|_| item.dialect == Dialect::Amd && self.depth < MAX_CALLS)?;
        let used: HashMap<_, _> = self.listing.uses(item, self.program).map(|used| (used.name, used)).collect();
        self.done.insert(item.id, None);
        self.depth += 1;
        let (steps, unknown) = steps::read(item, &graph, &mut |name| Some(self.pressure(used.get(name)?)?.interface));
        self.depth -= 1;
        let pressure = Rc::new(Flow::new(steps, self.program.is_kernel(item.name)).pressure(unknown));
        self.done.insert(item.id, Some(pressure.clone()));
        Some(pressure)
    }
}

struct Flow {
    steps: Vec<Step>,
    /// For each step, those that may come before it, each with the registers that matter on that way.
    sources: Vec<Vec<(usize, Registers)>>,
    /// The registers that may have a value as the function starts.
    given: Registers,
}

/// Those in which functions take arguments and give results.
fn arguments() -> Registers {
    Registers::of(Class::Vector, 0..32)
}

impl Flow {
    fn new(steps: Vec<Step>, is_kernel: bool) -> Self {
        let vectors = Registers::all(Class::Vector) | Registers::all(Class::Accumulation);
        let all = vectors | Registers::all(Class::Scalar);
        let mut sources = vec![Vec::new(); steps.len()];
        for (from, step) in steps.iter().enumerate() {
            step.next.iter().for_each(|&to| sources[to].push((from, all - step.void_after - steps[to].void_before)));
            step.resumes.into_iter().for_each(|to| sources[to].push((from, vectors - steps[from + 1].void_before)));
        }
        // The hardware gives a kernel its work-item's ids, and its own values in the first scalar registers.
        let given =
            if is_kernel { Registers::of(Class::Vector, 0..3) | Registers::of(Class::Scalar, 0..32) } else { all };
        let given = given - steps.first().map(|first| first.void_before).unwrap_or_default();
        Self { steps, sources, given }
    }

    /// For each step, the registers that are read later with no write between, before it and after it.
    fn wanted(&self) -> (Vec<Registers>, Vec<Registers>) {
        let mut after = vec![Registers::default(); self.steps.len()];
        let (mut before, mut is_pending) = (after.clone(), vec![true; after.len()]);
        let mut pending: Vec<_> = (0..after.len()).collect();
        while let Some(at) = pending.pop() {
            let step = &self.steps[at];
            (before[at], is_pending[at]) = (step.reads | (after[at] - step.writes - step.clobbers), false);
            for &(from, carried) in &self.sources[at] {
                if !((before[at] & carried) - after[from]).is_empty() {
                    after[from] |= before[at] & carried;
                    pending.extend((!std::mem::replace(&mut is_pending[from], true)).then_some(from));
                }
            }
        }
        (before, after)
    }

    /// For each step, the registers that may have been given a value before it.
    fn filled(&self) -> Vec<Registers> {
        let mut filled = vec![Registers::default(); self.steps.len()];
        filled.iter_mut().take(1).for_each(|first| *first = self.given);
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (at, sources) in self.sources.iter().enumerate() {
                for &(from, carried) in sources {
                    let arriving = (filled[from] | self.steps[from].writes | self.steps[from].clobbers) & carried;
                    has_grown |= !(arriving - filled[at]).is_empty();
                    filled[at] |= arriving;
                }
            }
        }
        filled
    }

    fn pressure(mut self, unknown: BTreeSet<String>) -> Pressure {
        let mut wanted = self.wanted();
        if self.steps.iter().any(|step| step.returns) {
            // What a function writes and never reads is its result.
            let unread = self
                .steps
                .iter()
                .zip(&wanted.1)
                .fold(Registers::default(), |all, (step, after)| all | (step.writes - *after));
            self.steps.iter_mut().filter(|step| step.returns).for_each(|step| step.reads |= unread & arguments());
            wanted = self.wanted();
        }
        let sides = self.steps.iter().zip(self.filled()).enumerate().map(|(at, (step, filled))| {
            [wanted.0[at] & filled, (wanted.1[at] & (filled | step.clobbers)) | step.writes]
        });
        let sides: Vec<_> = sides.collect();

        let point = |(step, sides): (&Step, &[Registers; 2])| Point {
            line: step.line,
            live: Class::ALL.map(|class| sides[0].count(class).max(sides[1].count(class))),
            spill: step.spill,
        };
        let peak = |class| {
            let (index, live) =
                sides.as_flattened().iter().enumerate().rev().max_by_key(|(_, live)| live.count(class))?;
            let (at, live) = (index / 2, Some(*live & Registers::all(class)).filter(|live| !live.is_empty())?);
            Some(Peak {
                class,
                line: self.steps[at].line,
                live,
                definitions: self.definitions(at, index % 2 == 1, live),
            })
        };
        let written = self.steps.iter().fold(Registers::default(), |all, step| all | step.writes | step.clobbers);
        let read = sides.first().map(|[before, _]| *before).unwrap_or_default();
        Pressure {
            points: self.steps.iter().zip(&sides).map(point).collect(),
            peaks: Class::ALL.into_iter().filter_map(peak).collect(),
            unknown,
            interface: Interface {
                reads: read & (arguments() | Registers::of(Class::Scalar, 0..30)),
                writes: written & arguments(),
            },
        }
    }

    /// Walks back from before or after a step to the writes of `live` that may reach it.
    fn definitions(&self, at: usize, is_after: bool, live: Registers) -> Vec<(Option<usize>, Registers)> {
        let mut found = vec![Registers::default(); self.steps.len() + 1];
        let (mut followed, mut pending) = (found.clone(), vec![(at, is_after, live)]);
        while let Some((at, is_after, mut sought)) = pending.pop() {
            if is_after {
                let written = sought & (self.steps[at].writes | self.steps[at].clobbers);
                (found[at + 1], sought) = (found[at + 1] | written, sought - written);
            }
            let new = sought - followed[at];
            if !new.is_empty() {
                followed[at] |= new;
                pending.extend(self.sources[at].iter().map(|&(from, carried)| (from, true, new & carried)));
            }
        }
        found[0] = followed[0] & self.given;
        let lines = [None].into_iter().chain(self.steps.iter().map(|step| Some(step.line)));
        lines.zip(found).filter(|(_, registers)| !registers.is_empty()).collect()
    }
}

#[cfg(test)]
mod tests;
