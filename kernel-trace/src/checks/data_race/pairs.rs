//! Judges the logged accesses of a word, pair by pair. The shadow cannot tell a harmless conflict from a race, and this can.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::shadow::{Evidence, Record};
use crate::probe::Mode;

/// The local id of an asynchronous copy.
const COPIER: u32 = 0x3ffe;
/// The largest wave of any GPU that we know.
const MAX_WAVE: u32 = 64;
/// The most pairs that are judged for one log.
const MAX_PAIRS: usize = 20_000_000;

/// What the accesses of one site are.
#[derive(Clone)]
pub(super) struct Role {
    /// As the source has it.
    pub text: String,
    pub mode: Mode,
    pub atomic: Option<Atomic>,
    pub is_pixel: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Atomic {
    Plain,
    /// One before which right code often looks at the old value with a plain load: a comparison, a minimum or a maximum.
    Conditional,
    /// One of OpenCL 2.0's, which can order other accesses without a fence.
    Ordering,
    /// Not an access, but the moment after an atomic function whose result is used.
    Acquired,
}

pub(super) type Roles = HashMap<usize, Role>;

/// The races between two sites.
#[derive(Clone)]
pub(super) struct Race {
    /// The pair with the lowest work-items, the lower first.
    pub pair: [Record; 2],
    /// The size of the smallest wave that holds each pair, if running in step would order them.
    pub lockstep: Option<u32>,
    pub words: HashSet<u64>,
}

impl Race {
    pub fn merge(&mut self, other: Self) {
        let order = |[a, b]: &[Record; 2]| (a.linear, b.linear, a.word, a.epoch, a.site);
        if order(&other.pair) < order(&self.pair) {
            self.pair = other.pair;
        }
        self.lockstep = self.lockstep.zip(other.lockstep).map(|(a, b)| a.max(b));
        self.words.extend(other.words);
    }
}

#[derive(Default)]
pub(super) struct Judgement {
    /// By the two sites, the lower first.
    pub races: BTreeMap<[usize; 2], Race>,
    /// The sites whose accesses may be ordered by atomic functions in a way that we do not follow.
    pub doubtful: HashSet<usize>,
    /// Whether there were too many pairs to judge all.
    pub is_partial: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    None,
    Possible,
    Sure,
}

struct Judge<'a> {
    roles: &'a Roles,
    sub_group_size: u32,
    /// By group, the atomic functions and what they have acquired.
    atomics: HashMap<u32, Vec<&'a Record>>,
    /// The sites of loads that only look before a conditional atomic function.
    looks: HashSet<usize>,
    /// By its time, the bytes that a store writes, or those that a load's own work-item has stored there since its last barrier.
    values: HashMap<usize, Bytes>,
    pairs_left: usize,
    found: Judgement,
}

/// Those of a word from the followed one on, as far as they are known.
type Bytes = [Option<u8>; 4];

pub(super) fn judge(evidence: &Evidence, watched: &[u64], roles: &Roles) -> Judgement {
    let (atomics, looks, values, found) = Default::default();
    let sub_group_size = evidence.sub_group_size.max(1);
    let mut judge = Judge { roles, sub_group_size, atomics, looks, values, pairs_left: MAX_PAIRS, found };
    let mut words: BTreeMap<_, Vec<_>> = watched.iter().map(|&word| (word, Vec::new())).collect();
    let (mut previous, mut seen) = (HashMap::<_, &Record>::new(), HashSet::new());
    let mut stored = HashMap::new();
    for (record, role) in evidence.records.iter().filter_map(|record| Some((record, roles.get(&record.site)?))) {
        if role.atomic.is_some() {
            judge.atomics.entry(record.group).or_default().push(record);
        }
        let Some(accesses) = words.get_mut(&record.word).filter(|_| role.atomic != Some(Atomic::Acquired)) else {
            continue;
        };
        let own = (record.word, record.group, record.local_id);
        let before = previous.insert(own, record).filter(|before| before.barriers == record.barriers);
        if let Some(load) =
            before.filter(|it| role.atomic == Some(Atomic::Conditional) && roles[&it.site].mode == Mode::Load)
        {
            judge.looks.insert(load.site);
        }
        let bytes: &mut Bytes = stored.entry((own, record.epoch)).or_default();
        for (place, byte) in
            bytes.iter_mut().take(record.length as usize).enumerate().filter(|_| role.mode != Mode::Load)
        {
            *byte = record.value.map(|value| value.to_le_bytes()[place]);
        }
        let own_value = std::array::from_fn(|place| bytes[place].filter(|_| place < record.length as usize));
        judge.values.insert(record.time, own_value);
        // A repeat conflicts with nothing new, unless an atomic function may lie between the two.
        let state =
            (record.barriers, record.fences, record.sub_group_barriers, judge.atomics.get(&record.group).map(Vec::len));
        if seen.insert((own, record.site, record.length, own_value, state)) {
            accesses.push(record);
        }
    }
    for accesses in words.values() {
        let mut epochs = BTreeMap::<_, Vec<_>>::new();
        accesses.iter().for_each(|&record| epochs.entry((record.group, record.epoch)).or_default().push(record));
        if epochs.keys().next().map(|key| key.0) != epochs.keys().next_back().map(|key| key.0) {
            judge.among(accesses, |a, b| a.group != b.group);
        }
        epochs.values().for_each(|accesses| judge.among(accesses, |a, b| a.local_id != b.local_id));
    }
    judge.found
}

impl<'a> Judge<'a> {
    /// Judges those pairs of `accesses` that no barrier orders, as `are_concurrent` tells.
    fn among(&mut self, accesses: &[&Record], are_concurrent: fn(&Record, &Record) -> bool) {
        let mut sites = BTreeMap::<_, Vec<_>>::new();
        accesses.iter().for_each(|&record| sites.entry(record.site).or_default().push(record));
        sites.values_mut().for_each(|records| records.sort_by_key(|record| record.linear));
        let sites = Vec::from_iter(sites);
        for (place, (one, firsts)) in sites.iter().enumerate() {
            for (other, seconds) in &sites[place..] {
                if !self.may_conflict([*one, *other], [firsts, seconds]) {
                    continue;
                }
                for (a, b) in firsts.iter().flat_map(|a| seconds.iter().map(move |b| (*a, *b))) {
                    self.found.is_partial |= self.pairs_left == 0;
                    self.pairs_left = self.pairs_left.saturating_sub(1);
                    // After a race that no lockstep cures, no other pair can change what is said.
                    if self.found.is_partial
                        || are_concurrent(a, b) && self.pair(a, b).is_some_and(|wave| wave.is_none())
                    {
                        break;
                    }
                }
            }
        }
    }

    fn may_conflict(&self, sites: [usize; 2], [firsts, seconds]: [&[&Record]; 2]) -> bool {
        let [a, b] = sites.map(|site| &self.roles[&site]);
        let are_atomic = sites.iter().all(|site| self.roles[site].atomic.is_some() || self.looks.contains(site));
        let is_as_first = |record: &&Record| record.length == firsts[0].length && self.are_equal(record, firsts[0]);
        let have_one_value = firsts.iter().chain(seconds).all(is_as_first);
        (a.mode != Mode::Load || b.mode != Mode::Load) && !are_atomic && !have_one_value
    }

    /// Whether it is all the same which of the two comes first, as they have one value.
    fn are_equal(&self, a: &Record, b: &Record) -> bool {
        let bytes = self.values[&a.time].into_iter().zip(self.values[&b.time]);
        bytes.take(a.length.min(b.length) as usize).all(|(a, b)| a.is_some() && a == b)
    }

    /// Notes the pair if it races, and then gives its lockstep.
    fn pair(&mut self, a: &Record, b: &Record) -> Option<Option<u32>> {
        let [(first, earlier), (second, later)] =
            if a.time < b.time { [a, b] } else { [b, a] }.map(|it| (it, &self.roles[&it.site]));
        let in_one = |size: u32| {
            a.group == b.group && a.local_id / size == b.local_id / size && a.local_id.max(b.local_id) < COPIER
        };
        if self.are_equal(a, b) || in_one(self.sub_group_size) && a.sub_group_barriers != b.sub_group_barriers {
            return None;
        }
        let is_one_store = a.site == b.site && earlier.mode != Mode::Load && later.mode != Mode::Load;
        match self.order(first, second) {
            Order::Sure => return None,
            Order::Possible => {
                self.found.doubtful.insert(second.site);
                return None;
            }
            Order::None => {}
        }
        let lockstep =
            (1..=MAX_WAVE.ilog2()).map(|power| 1 << power).find(|&size| in_one(size)).filter(|_| !is_one_store);
        let pair = if (a.linear, a.local_id) < (b.linear, b.local_id) { [*a, *b] } else { [*b, *a] };
        let race = Race { pair, lockstep, words: [a.word].into() };
        let sites = [a.site.min(b.site), a.site.max(b.site)];
        self.found.races.entry(sites).and_modify(|known| known.merge(race.clone())).or_insert(race);
        Some(lockstep)
    }

    /// Whether `first` is published by a fence and an atomic function, whose effect another has seen before `second`.
    fn order(&mut self, first: &Record, second: &Record) -> Order {
        let atomic = |record: &Record| self.roles[&record.site].atomic;
        let between = |group| {
            let all = self.atomics.get(&group).map_or(&[][..], Vec::as_slice);
            &all[all.partition_point(|it| it.time < first.time)..all.partition_point(|it| it.time < second.time)]
        };
        let releases = between(first.group).iter().filter(|it| match (atomic(it), it.local_id == first.local_id) {
            (Some(Atomic::Acquired), _) => false,
            (kind, true) => it.fences > first.fences || it.time == first.time || kind == Some(Atomic::Ordering),
            (_, false) => it.barriers > first.barriers,
        });
        let acquires = between(second.group).iter().filter(|it| {
            atomic(it) == Some(Atomic::Acquired) && (it.local_id == second.local_id || it.barriers < second.barriers)
        });
        let acquired: HashMap<_, _> = acquires.map(|it| (it.word, it.time)).collect();
        let last = acquired.values().copied().max();
        let link = |release: &&Record| match acquired.get(&release.word) {
            Some(&time) if time > release.time && atomic(release) != Some(Atomic::Ordering) => Order::Sure,
            _ if last > Some(release.time) => Order::Possible,
            _ => Order::None,
        };
        let (order, cost) = (releases.map(link).max(), between(first.group).len() + between(second.group).len());
        self.pairs_left = self.pairs_left.saturating_sub(cost);
        order.unwrap_or(Order::None)
    }
}
