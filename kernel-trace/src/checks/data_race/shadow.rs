//! The shadow of shared memory, what a run is asked about it, and what comes back.
//!
//! Four bytes of local memory have one word of shadow, which follows the work-items of a group from barrier to barrier. Four of
//! global memory have another before that, which follows the groups. A run looks at one byte of each four, and at one window of
//! all the words. It either detects conflicts, which may still be harmless, or logs every access of some watched words.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::probe::{BufferUse, Orders, Regions, Sharing, Words};

/// The words that one run may have. It has more if those would take under half the room of the launch's largest buffer, so that the
/// number of runs does not grow with the data.
const LEAST_WINDOW: u64 = 24 << 20;
/// The most accesses that one run logs.
const RECORDS: u64 = 1 << 18;
const RECORD_WORDS: usize = 8;
/// The places in the orders' table of watched words. A word can have only one of them.
pub(super) const WATCHED: usize = 4093;
pub(super) const MARKS: usize = 16;
/// How many conflicts of one site are kept.
const KEPT: usize = 1 << 16;
/// The words of the results that come before the flags of the parameters.
const HEAD: usize = 10;

const IN_GLOBAL: u64 = 1;
const IN_LOCAL: u64 = 2;
const NO_SHADOW: u64 = 3;
const CONFLICT: u32 = 7;

/// A variable in local or global memory.
pub(super) struct Variable {
    pub region: u64,
    pub is_local: bool,
    pub size: u64,
}

impl Variable {
    pub fn all(regions: &Regions) -> impl Iterator<Item = Self> {
        regions.all().filter_map(|(region, it)| {
            Some(Self { region, is_local: it.space == Some("__local"), size: it.shared_bytes? })
        })
    }

    /// The byte at which a local one starts. Those come before the arguments, so it is a constant.
    pub fn local_start(regions: &Regions, region: u64) -> u64 {
        let earlier = Self::all(regions).take_while(|it| it.region < region).filter(|it| it.is_local);
        earlier.map(|it| it.size.next_multiple_of(4)).sum()
    }
}

#[derive(Clone, Default)]
pub(super) struct Question {
    /// The `const` parameters that have been written through all the same.
    pub written: Vec<usize>,
    /// Which of each four.
    pub byte: u64,
    pub task: Task,
}

#[derive(Clone)]
pub(super) enum Task {
    Detect {
        first_word: u64,
        filter: Filter,
    },
    Log {
        watched: Vec<u64>,
    },
    /// Makes an event of each of these accesses.
    Mark(Vec<Record>),
}

impl Default for Task {
    fn default() -> Self {
        Self::Detect { first_word: 0, filter: Filter::All }
    }
}

/// Which conflicts are detected.
#[derive(Clone, Copy)]
pub(super) enum Filter {
    All,
    /// Those that do not lie within a wave of this size.
    BetweenWaves(u64),
    BetweenStores,
}

/// Where the shadow of each argument and variable is.
pub(super) struct Shadow {
    /// A kind, a first byte and a size: for each parameter, and then for each region.
    table: Vec<[u64; 3]>,
    global_words: u64,
    /// For one group.
    local_words: u64,
    /// The most words that one run has. It is even, so that it parts no pair.
    window: u64,
}

impl Shadow {
    pub fn new(orders: &Orders, written: &[usize], variables: &[Variable]) -> Self {
        // For each memory object that may be written, the bytes from its first that may be to its last.
        let mut spans = BTreeMap::<usize, (u64, u64)>::new();
        let globals = || {
            orders.arguments.iter().enumerate().filter_map(|(place, argument)| match argument.sharing? {
                Sharing::Global { memory, offset, size } => Some((place, memory, offset / 4 * 4, offset + size)),
                Sharing::Local => None,
            })
        };
        let may_write = |place: &usize| !orders.arguments[*place].is_const || written.contains(place);
        for (_, memory, start, end) in globals().filter(|(place, ..)| may_write(place)) {
            spans.entry(memory).and_modify(|span| *span = (span.0.min(start), span.1.max(end))).or_insert((start, end));
        }
        // What reads some of that must have room for all that it reads.
        for (_, memory, start, end) in globals() {
            let overlapping = spans.get_mut(&memory).filter(|span| start < span.1 && span.0 < end);
            overlapping.into_iter().for_each(|span| *span = (span.0.min(start), span.1.max(end)));
        }

        let mut ends = [0, 0];
        let mut allot = |is_local: bool, size: u64| {
            let start = ends[usize::from(is_local)];
            ends[usize::from(is_local)] += size.next_multiple_of(4);
            [if is_local { IN_LOCAL } else { IN_GLOBAL }, start, size]
        };
        let starts: HashMap<_, _> =
            spans.iter().map(|(memory, span)| (memory, allot(false, span.1 - span.0)[1])).collect();
        let of_variables: Vec<_> = variables.iter().map(|variable| allot(variable.is_local, variable.size)).collect();
        let entries = orders.arguments.iter().map(|argument| match argument.sharing {
            Some(Sharing::Local) => allot(true, argument.size.unwrap_or(0)),
            Some(Sharing::Global { memory, offset, size }) => match spans.get(&memory) {
                Some(span) if span.0 <= offset && offset + size <= span.1 => {
                    [IN_GLOBAL, starts[&memory] + offset - span.0, size]
                }
                _ => [NO_SHADOW, 0, 0],
            },
            None => [0; 3],
        });
        let mut table: Vec<_> = entries.collect();
        for (variable, entry) in variables.iter().zip(of_variables) {
            table.resize(table.len().max(orders.arguments.len() + variable.region as usize), [0; 3]);
            table.push(entry);
        }
        let largest = globals().filter_map(|(place, ..)| orders.arguments[place].size).max().unwrap_or(0);
        let window = LEAST_WINDOW.max((largest / 8).next_multiple_of(2));
        Self { table, global_words: ends[0] / 2, local_words: ends[1] / 4, window }
    }

    pub fn words(&self, groups: u64) -> u64 {
        self.global_words.saturating_add(groups.saturating_mul(self.local_words))
    }

    /// The first word of each window that may have a conflict, and their number. Any other has only what no work-item writes,
    /// as far as `buffers` tells. The first is always among them.
    pub fn windows(
        &self,
        orders: &Orders,
        buffers: &[BufferUse],
        groups: u64,
    ) -> (impl Iterator<Item = u64> + use<>, u64) {
        let (mut windows, window) = (BTreeSet::from([0]), self.window);
        for (place, &[_, start, size]) in self.table.iter().enumerate().filter(|(_, entry)| entry[0] == IN_GLOBAL) {
            let element = orders.arguments.get(place).and_then(|argument| argument.element_size).unwrap_or(1);
            let written = buffers.iter().find(|buffer| buffer.parameter == place).map_or(vec![[0, size]], |buffer| {
                buffer.written.ranges.iter().map(|range| range.map(|index| size.min(index * element))).collect()
            });
            for [first, end] in written.into_iter().filter(|[first, end]| first < end) {
                windows.extend((start + first) / 2 / window..=(start + end - 1) / 2 / window);
            }
        }
        let words = self.words(groups);
        let local = if words > self.global_words { self.global_words / window..words.div_ceil(window) } else { 0..0 };
        windows.retain(|number| !local.contains(number));
        let count = windows.len() as u64 + (local.end - local.start);
        (windows.into_iter().chain(local).map(move |number| number * window), count)
    }

    pub fn is_local(&self, word: u64) -> bool {
        word >= self.global_words
    }

    /// The words of shadow that a task has, or its records.
    fn length(&self, orders: &Orders, task: &Task) -> u64 {
        match task {
            Task::Detect { first_word, .. } => {
                self.words(orders.range.most_groups()).saturating_sub(*first_word).min(self.window)
            }
            Task::Log { .. } => RECORDS,
            Task::Mark(_) => 0,
        }
    }

    /// Without a question, nothing is followed.
    pub fn room(&self, orders: &Orders, question: Option<&Question>) -> usize {
        let words = question.map_or(0, |Question { task, .. }| match task {
            Task::Detect { .. } => self.length(orders, task).div_ceil(2) as usize,
            _ => self.length(orders, task) as usize * RECORD_WORDS,
        });
        HEAD + orders.arguments.len() + words
    }

    /// The flag of a conflict, and the shadow.
    pub fn tail(orders: &Orders, question: Option<&Question>) -> Option<[usize; 2]> {
        matches!(question?.task, Task::Detect { .. }).then_some([0, HEAD + orders.arguments.len()])
    }

    /// `__ocldbg_race_orders`.
    pub fn orders(&self, orders: &Orders, question: Option<&Question>) -> Vec<u64> {
        let (mut marks, mut watched) = ([[0; 4]; MARKS], [0; WATCHED]);
        let (mut mode, mut first_word, mut filter) = (2, 0, Filter::All);
        match question.map(|question| &question.task) {
            Some(&Task::Detect { first_word: first, filter: chosen }) => {
                (mode, first_word, filter) = (1, first, chosen)
            }
            Some(Task::Log { watched: words }) => {
                words.iter().for_each(|&word| watched[word as usize % WATCHED] = word + 1)
            }
            Some(Task::Mark(records)) => {
                marks
                    .iter_mut()
                    .zip(records)
                    .for_each(|(mark, it)| *mark = [it.site as u64, it.word, it.epoch.into(), it.linear.into()]);
            }
            None => mode = 0,
        }
        let has_shadow = |place: usize| place == 63 || self.table.get(place).is_some_and(|entry| entry[0] != NO_SHADOW);
        let shadowed = (0..64).filter(|&place| mode != 0 && (place >= orders.arguments.len() || has_shadow(place)));
        let head = [
            mode,
            question.map_or(0, |question| question.byte),
            if let Filter::BetweenWaves(size) = filter { size.ilog2().into() } else { 0 },
            matches!(filter, Filter::BetweenStores).into(),
            first_word,
            question.map_or(0, |question| self.length(orders, &question.task)),
            self.global_words,
            self.local_words,
            shadowed.map(|place| 1 << place).sum(),
            orders.arguments.len() as u64,
            if mode == 0 { 0 } else { self.table.len() as u64 },
        ];
        [&head[..], marks.as_flattened(), &watched, self.table.as_flattened()].concat()
    }
}

/// One access in the log.
#[derive(Clone, Copy)]
pub(super) struct Record {
    /// Its place in the log, which keeps the order of one work-item's accesses, and of any that are ordered.
    pub time: usize,
    pub word: u64,
    pub site: usize,
    pub group: u32,
    pub local_id: u32,
    /// The work-item's place among all.
    pub linear: u32,
    /// How many barriers have ordered its memory, and how many the work-item has passed in all.
    pub epoch: u32,
    pub barriers: u32,
    pub fences: u32,
    pub sub_group_barriers: u32,
    pub tag: u64,
    pub offset: u64,
    /// How many of the word's bytes it touches, from the followed one on.
    pub length: u32,
    /// Those bytes, if it is a plain store.
    pub value: Option<u32>,
}

/// The words in which one site has met a conflict.
#[derive(Default)]
pub(super) struct Conflicts {
    pub first: Vec<u64>,
    pub count: usize,
}

/// What a run has shown.
#[derive(Default)]
pub(super) struct Evidence {
    pub groups: u64,
    pub sub_group_size: u32,
    /// A site that has gone beyond the size which its variable was taken to have.
    pub beyond: usize,
    /// Whether two stores were in no conflict only because of their values.
    pub has_equal_stores: bool,
    /// For each byte of four, whether an access has started there. Any two that overlap share the start of one.
    pub starts: [bool; 4],
    /// The parameters without a shadow that were written through.
    pub written: Vec<usize>,
    pub conflicts: BTreeMap<usize, Conflicts>,
    pub records: Vec<Record>,
    pub log_is_full: bool,
}

impl Evidence {
    pub fn read(mut orders: Words<'_>, mut part: Words<'_>) -> Option<Self> {
        let [mode, _, _, _, first_word, length, global_words, _, _, parameters] = orders.array()?;
        let [_, groups, sub_group_size, records, beyond, has_equal_stores, starts @ ..] = part.array::<HEAD>()?;
        let flags = part.by_ref().take(parameters as usize).enumerate();
        let mut evidence = Self {
            groups,
            sub_group_size: sub_group_size as u32,
            beyond: beyond as usize,
            has_equal_stores: has_equal_stores != 0,
            starts: starts.map(|flag| flag != 0),
            written: flags.filter(|&(_, flag)| flag != 0).map(|(place, _)| place).collect(),
            log_is_full: records > length,
            ..Self::default()
        };
        let shadow = part.bytes().as_chunks().0.iter().take(if mode == 1 { length as usize } else { 0 });
        for (place, word) in
            shadow.map(|bytes| u32::from_le_bytes(*bytes)).enumerate().filter(|(_, word)| word & 7 == CONFLICT)
        {
            let (conflicts, index) =
                (evidence.conflicts.entry(word as usize >> 3).or_default(), first_word.wrapping_add(place as u64));
            conflicts.first.extend((conflicts.count < KEPT).then_some(if index < global_words {
                index & !1
            } else {
                index
            }));
            conflicts.count += 1;
        }
        let halves = |word: u64| (word as u32, (word >> 32) as u32);
        for time in 0..records.min(length) as usize {
            let [word, who, place, epochs, fences, tag, offset, value] = part.array::<RECORD_WORDS>()?;
            let [(site, local_id), (group, linear), (epoch, barriers), (fences, sub_group_barriers), (value, form)] =
                [who, place, epochs, fences, value].map(halves);
            let (site, length, value) = (site as usize, (form & 0xff).clamp(1, 4), (form >> 8 != 0).then_some(value));
            evidence.records.push(Record {
                time,
                word,
                site,
                group,
                local_id,
                linear,
                epoch,
                barriers,
                fences,
                sub_group_barriers,
                tag,
                offset,
                length,
                value,
            });
        }
        Some(evidence)
    }
}
