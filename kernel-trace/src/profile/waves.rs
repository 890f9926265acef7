//! The model of a wave. Its lanes take a step together if they come to it by the same calls and in the same turn of each
//! loop, so they part at a branch and meet again after it. Under a backward `goto`, they do so the Nth time that they come.

use std::collections::{BTreeMap, HashMap};

use super::places::{Places, Role};

const SEGMENT: u64 = 64;
const BANKS: usize = 32;
const BANK_BYTES: u64 = 4;
/// The most distances between neighbouring lanes that are told apart at one place.
const MAX_STRIDES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Space {
    Global,
    Local,
}

/// Only an access has a space, and the fields after it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub site: usize,
    pub space: Option<Space>,
    pub region: u64,
    pub offset: u64,
    pub size: u64,
}

pub(super) struct WorkItem {
    pub steps: Vec<Step>,
    /// Whether it went on after those.
    pub is_cut: bool,
}

/// The sums of how often waves ran a statement.
#[derive(Clone, Copy, Default)]
pub(super) struct Runs {
    pub times: u64,
    pub active_lanes: u64,
    /// The lanes that have a work-item. A small group leaves the others empty.
    pub filled_lanes: u64,
}

/// The sums of what an access has cost: segments of global memory, or turns at the banks of local memory.
#[derive(Clone, Default)]
pub(super) struct Cost {
    pub times: u64,
    pub taken: u64,
    /// What it would be if the same bytes lay side by side.
    pub fewest: u64,
    /// One that it has touched.
    pub region: u64,
    /// How many lanes had an active neighbour, and how often that was at each distance in bytes.
    pub pairs: u64,
    pub strides: BTreeMap<i64, u64>,
}

/// A call or a turn of a loop, inside another. Scope 0 is the kernel's body.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Scope {
    outer: usize,
    site: usize,
    turn: u64,
}

/// The lanes that come to one site in one scope, for each time that they do.
#[derive(Default)]
struct Meetings {
    all: Vec<Vec<(usize, Step)>>,
    /// The last lane that came, and how often it has.
    lane: usize,
    visits: usize,
}

/// The steps of one wave.
struct Wave<'a> {
    places: &'a Places,
    /// A scope's number is its place here plus one.
    scopes: Vec<Scope>,
    numbers: HashMap<Scope, usize>,
    meetings: HashMap<(usize, usize), Meetings>,
}

impl Wave<'_> {
    fn scope(&self, number: usize) -> Option<Scope> {
        self.scopes.get(number.checked_sub(1)?).copied()
    }

    fn enter(&mut self, scope: Scope) -> usize {
        *self.numbers.entry(scope).or_insert_with(|| {
            self.scopes.push(scope);
            self.scopes.len()
        })
    }

    /// The nearest scope around `number` that is no loop which lies beside this position.
    fn leave_loops(&self, mut number: usize, position: Option<usize>) -> usize {
        while let Some(Scope { outer, site, .. }) = self.scope(number)
            && let Role::Turn(extent) = &self.places[&site].role
            && position.is_none_or(|position| !extent.contains(&position))
        {
            number = outer;
        }
        number
    }

    /// Gives the scope and the site of the last step.
    fn follow(&mut self, lane: usize, steps: &[Step]) -> (usize, Option<usize>) {
        let (places, mut scope, mut last) = (self.places, 0, None);
        for (step, place) in steps.iter().filter_map(|step| Some((step, places.get(&step.site)?))) {
            let (site, is_return) = (step.site, matches!(place.role, Role::Return));
            (scope, last) = (self.leave_loops(scope, (!is_return).then_some(place.position)), None);
            match (&place.role, self.scope(scope)) {
                (Role::Return, call) => (scope, last) = call.map_or((0, None), |call| (call.outer, Some(call.site))),
                (Role::Turn(_), Some(it)) if it.site == site => scope = self.enter(Scope { turn: it.turn + 1, ..it }),
                (Role::Turn(_) | Role::Call, _) => scope = self.enter(Scope { outer: scope, site, turn: 0 }),
                (Role::Statement { .. } | Role::Access { .. }, _) => {
                    let meetings = self.meetings.entry((scope, site)).or_default();
                    let visit = if meetings.lane == lane { meetings.visits } else { 0 };
                    meetings.all.resize_with(meetings.all.len().max(visit + 1), Vec::new);
                    meetings.all[visit].push((lane, *step));
                    (meetings.lane, meetings.visits, last) = (lane, visit + 1, Some(site));
                }
            }
        }
        (scope, last)
    }

    /// The positions and the turns that lead to a step. Those of an earlier step are less.
    fn moment(&self, (scope, site): (usize, Option<usize>)) -> Vec<(usize, u64)> {
        let scopes = std::iter::successors(self.scope(scope), |scope| self.scope(scope.outer));
        let steps = site.map(|site| (site, 0)).into_iter().chain(scopes.map(|scope| (scope.site, scope.turn)));
        let mut moment: Vec<_> = steps.map(|(site, turn)| (self.places[&site].position, turn)).collect();
        moment.reverse();
        moment
    }
}

/// The sums of all waves, by the numbers of their sites.
pub(super) struct Waves<'a> {
    places: &'a Places,
    pub lanes: u64,
    pub runs: BTreeMap<usize, Runs>,
    pub costs: BTreeMap<(usize, Space), Cost>,
    /// Whether any was followed only in part.
    pub is_cut: bool,
}

impl<'a> Waves<'a> {
    pub fn new(places: &'a Places, lanes: u64) -> Self {
        Self { places, lanes, runs: BTreeMap::new(), costs: BTreeMap::new(), is_cut: false }
    }

    pub fn add(&mut self, work_items: impl Iterator<Item = WorkItem>) {
        let mut wave =
            Wave { places: self.places, scopes: Vec::new(), numbers: HashMap::new(), meetings: HashMap::new() };
        let (mut filled, mut ends) = (0, Vec::new());
        for (lane, WorkItem { steps, is_cut }) in work_items.enumerate() {
            let last = wave.follow(lane, &steps);
            ends.extend(is_cut.then(|| wave.moment(last)));
            filled += 1;
        }
        // From where the first log ends, it is not known which lanes come.
        let end = ends.into_iter().min();
        self.is_cut |= end.is_some();
        let is_known =
            |&(scope, site): &(usize, usize)| end.as_ref().is_none_or(|end| wave.moment((scope, Some(site))) < *end);
        let mut known: Vec<_> = wave.meetings.iter().filter(|(key, _)| is_known(key)).collect();
        known.sort_unstable_by_key(|(key, _)| **key);
        for (&(_, site), meetings) in known {
            meetings.all.iter().for_each(|lanes| self.count(site, lanes, filled));
        }
    }

    fn count(&mut self, site: usize, lanes: &[(usize, Step)], filled: u64) {
        if let Role::Statement { .. } = self.places[&site].role {
            let runs = self.runs.entry(site).or_default();
            (runs.times, runs.active_lanes, runs.filled_lanes) =
                (runs.times + 1, runs.active_lanes + lanes.len() as u64, runs.filled_lanes + filled);
            return;
        }
        for space in [Space::Global, Space::Local] {
            let lanes: Vec<_> =
                lanes.iter().filter(|(_, step)| step.space == Some(space) && step.size > 0).copied().collect();
            for together in
                lanes.chunk_by(|(one, _), (other, _)| space == Space::Global || one / BANKS == other / BANKS)
            {
                self.costs.entry((site, space)).or_default().add(space, together);
            }
        }
    }
}

impl Cost {
    fn add(&mut self, space: Space, lanes: &[(usize, Step)]) {
        let (taken, fewest) = match space {
            Space::Global => (pieces(lanes, SEGMENT).len() as u64, distinct_bytes(lanes).div_ceil(SEGMENT)),
            Space::Local => {
                let (words, mut banks) = (pieces(lanes, BANK_BYTES), [0; BANKS]);
                words.iter().for_each(|&(_, word)| banks[word as usize % BANKS] += 1);
                (banks.into_iter().max().unwrap_or_default(), words.len().div_ceil(BANKS) as u64)
            }
        };
        (self.times, self.taken, self.fewest) = (self.times + 1, self.taken + taken, self.fewest + fewest);
        self.region = lanes[0].1.region;
        for ((_, step), (_, next)) in lanes.iter().zip(&lanes[1..]).filter(|(one, other)| one.0 + 1 == other.0) {
            let stride = next.offset.wrapping_sub(step.offset) as i64;
            self.pairs += 1;
            if self.strides.len() < MAX_STRIDES || self.strides.contains_key(&stride) {
                *self.strides.entry(stride).or_default() += 1;
            }
        }
    }
}

/// The aligned pieces of this size that any lane touches, each with its region. A region starts with a piece.
fn pieces(lanes: &[(usize, Step)], size: u64) -> Vec<(u64, u64)> {
    let of_lane = |&(_, step): &(usize, Step)| {
        (step.offset / size..=step.offset.saturating_add(step.size - 1) / size).map(move |piece| (step.region, piece))
    };
    let mut all: Vec<_> = lanes.iter().flat_map(of_lane).collect();
    all.sort_unstable();
    all.dedup();
    all
}

fn distinct_bytes(lanes: &[(usize, Step)]) -> u64 {
    let mut ranges: Vec<_> =
        lanes.iter().map(|(_, it)| (it.region, it.offset, it.offset.saturating_add(it.size))).collect();
    ranges.sort_unstable();
    let (mut bytes, mut reached) = (0, (0, 0));
    for (region, start, end) in ranges {
        bytes += end.saturating_sub(reached.max((region, start)).1);
        reached = reached.max((region, end));
    }
    bytes
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::profile::places::Place;

    fn step(site: usize) -> Step {
        Step { site, space: None, region: 0, offset: 0, size: 0 }
    }

    /// Site 1 is a loop around the statement 2, and the statement 3 follows it.
    fn places() -> Places {
        let statement = |position| Place { position, role: Role::Statement { counter: 0, function: 0 } };
        [(1, Place { position: 10, role: Role::Turn(10..30) }), (2, statement(20)), (3, statement(40))].into()
    }

    fn runs(logs: &[(&[usize], bool)]) -> Vec<(usize, u64, u64)> {
        let places = places();
        let mut waves = Waves::new(&places, 64);
        waves.add(
            logs.iter().map(|&(sites, is_cut)| WorkItem { steps: sites.iter().copied().map(step).collect(), is_cut }),
        );
        waves.runs.iter().map(|(&site, runs)| (site, runs.times, runs.active_lanes)).collect()
    }

    #[test]
    fn lanes_meet_only_in_the_same_turn_and_again_after_the_loop() {
        assert_eq!(runs(&[(&[1, 2, 1, 1, 3], false), (&[1, 1, 2, 1, 1, 3], false)]), [(2, 2, 2), (3, 1, 2)]);
        assert_eq!(runs(&[(&[3, 3, 3], false), (&[3], false)]), [(3, 3, 4)]);
    }

    #[test]
    fn nothing_counts_that_a_lane_whose_log_is_full_has_yet_to_reach() {
        assert_eq!(runs(&[(&[1, 2, 1, 2, 1], true), (&[1, 2, 1, 2, 1, 2, 1, 3], false)]), [(2, 2, 4)]);
    }

    #[test]
    fn costs_are_those_of_counting_byte_by_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (size, reach) = (random.u64(1..20), 1 << random.u32(0..12));
            let mut access =
                |lane| (lane, Step { region: random.u64(2..4), offset: random.u64(..reach), size, ..step(1) });
            let lanes: Vec<_> = (0..32).map(&mut access).collect();
            let bytes = || lanes.iter().flat_map(|(_, it)| (it.offset..it.offset + size).map(|byte| (it.region, byte)));
            let touched = |unit: u64| BTreeSet::from_iter(bytes().map(|(region, byte)| (region, byte / unit)));
            let (mut global, mut local) = (Cost::default(), Cost::default());
            global.add(Space::Global, &lanes);
            local.add(Space::Local, &lanes);
            let ways =
                (0..32).map(|bank| touched(4).iter().filter(|(_, word)| word % 32 == bank).count()).max().unwrap();
            assert_eq!(
                [global.taken, global.fewest, local.taken].map(|it| it as usize),
                [touched(64).len(), touched(1).len().div_ceil(64), ways]
            );
        }
    }
}
