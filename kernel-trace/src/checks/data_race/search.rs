//! The runs that lead from the conflicts in the shadow to the races that are reported.

use std::collections::{BTreeMap, HashSet, VecDeque};

use super::pairs::{Race, Roles, judge};
use super::shadow::{Conflicts, Evidence, Filter, Question, Shadow, Task, Variable, WATCHED};
use crate::probe::FollowUp;

/// The most windows of the shadow that are looked at.
const MAX_WINDOWS: u64 = 32;
/// The most logs that are made for one byte of four, and the same once a race is known.
const MAX_LOGS: usize = 8;
const LOGS_AFTER_RACE: usize = 2;

pub(super) struct Search<'s, 'f> {
    pub follow_up: &'s mut FollowUp<'f>,
    pub roles: &'s Roles,
    pub variables: &'s [Variable],
    /// For [`Question::written`].
    pub written: Vec<usize>,
    /// By the byte of four that was followed, and the two sites.
    pub races: BTreeMap<(u64, [usize; 2]), Race>,
}

impl Search<'_, '_> {
    pub fn shadow(&self) -> Shadow {
        Shadow::new(self.follow_up.orders, &self.written, self.variables)
    }

    fn ask(&mut self, byte: u64, task: Task) -> Option<Evidence> {
        let was_free_of_data = self.follow_up.conclusions.hold_for_any_data && matches!(task, Task::Detect { .. });
        let question = Question { written: self.written.clone(), byte, task };
        let evidence: Evidence = self.follow_up.ask(question, None)?.take_evidence()?;
        self.follow_up.conclusions.hold_for_any_data = was_free_of_data && !evidence.has_equal_stores;
        Some(evidence)
    }

    /// Finds the races. It gives the sites with conflicts that were not judged, and whether all elements that race are known.
    pub fn run(&mut self) -> Option<(Vec<usize>, bool)> {
        let mut first: Evidence = self.follow_up.first.take_evidence()?;
        if !first.written.is_empty() {
            self.written = first.written;
            first = self.ask(0, Task::default())?;
        }
        self.follow_up.conclusions.hold_for_any_data &= !first.has_equal_stores;
        let (groups, starts) = (first.groups, first.starts);
        if first.beyond != 0 {
            self.follow_up
                .leave_out(first.beyond, "races are not checked in all of a variable that an attribute has enlarged");
        }
        let (windows, count) = self.shadow().windows(self.follow_up.orders, &self.follow_up.first.buffers, groups);
        let windows = &Vec::from_iter(windows.take(MAX_WINDOWS as usize));
        if count > MAX_WINDOWS {
            let share = 100 * MAX_WINDOWS / count;
            self.follow_up
                .leave_out(0, format!("races are checked in only {share}% of the memory that the launch shares"));
        }
        let mut left = self.pass(Filter::All, windows, starts, Some(first))?;
        let is_complete = left.is_empty();
        // Where lockstep cures all that were judged, the rest matter only if it does not cure them.
        let mut proved = None;
        while let Some(wave) = self.wave().filter(|&wave| !is_complete && proved != Some(wave)) {
            left = self.pass(Filter::BetweenWaves(wave.into()), windows, starts, None)?;
            left.extend(self.pass(Filter::BetweenStores, windows, starts, None)?);
            proved = Some(wave);
        }
        Some((left, is_complete))
    }

    /// The largest lockstep of the races so far, if there are any and each has one.
    fn wave(&self) -> Option<u32> {
        self.races.values().map(|race| race.lockstep).collect::<Option<Vec<_>>>()?.into_iter().max()
    }

    /// Detects and judges one kind of conflict everywhere, and gives the sites with some left. `first` is its first run.
    fn pass(
        &mut self,
        filter: Filter,
        windows: &[u64],
        starts: [bool; 4],
        mut first: Option<Evidence>,
    ) -> Option<Vec<usize>> {
        let mut left = Vec::new();
        for byte in (0..4).filter(|&byte| byte == 0 || starts[byte as usize]) {
            let mut all = BTreeMap::<usize, Conflicts>::new();
            for &first_word in windows {
                let evidence = first.take().or_else(|| self.ask(byte, Task::Detect { first_word, filter }))?;
                for (site, conflicts) in evidence.conflicts {
                    let known = all.entry(site).or_default();
                    known.first.extend(conflicts.first);
                    known.count += conflicts.count;
                }
            }
            left.extend(all.iter().filter(|(_, it)| it.count > it.first.len()).map(|(site, _)| site));
            left.extend(self.examine(byte, all.into_iter().map(|(site, it)| (site, it.first.into())).collect())?);
        }
        Some(left)
    }

    /// Logs and judges the words of each site, some of each at a time. It gives the sites with some left.
    fn examine(&mut self, byte: u64, mut pending: BTreeMap<usize, VecDeque<u64>>) -> Option<Vec<usize>> {
        let (mut batch, mut left) = (WATCHED, Vec::new());
        for round in 0..MAX_LOGS {
            if pending.is_empty() || round >= LOGS_AFTER_RACE && !self.races.is_empty() {
                break;
            }
            let (share, mut places) = ((batch / pending.len()).max(1), HashSet::new());
            let fronts = pending.values().flat_map(|words| words.iter().take(share).copied());
            let watched: Vec<_> = fronts.filter(|word| places.insert(word % WATCHED as u64)).take(batch).collect();
            let evidence = self.ask(byte, Task::Log { watched: watched.clone() })?;
            let judgement = judge(&evidence, &watched, self.roles);
            for (sites, race) in judgement.races {
                self.races.entry((byte, sites)).and_modify(|known| known.merge(race.clone())).or_insert(race);
            }
            for site in judgement.doubtful {
                self.follow_up
                    .leave_out(site, "whether atomic functions order this access after another is not followed");
            }
            let is_partial = evidence.log_is_full || judgement.is_partial;
            if is_partial && watched.len() > 1 {
                batch = watched.len().div_ceil(16);
                continue;
            }
            let watched: HashSet<_> = watched.into_iter().collect();
            for (&site, words) in &mut pending {
                let before = words.len();
                words.retain(|word| !watched.contains(word));
                left.extend((is_partial && words.len() < before).then_some(site));
            }
            pending.retain(|_, words| !words.is_empty());
        }
        Some(left.into_iter().chain(pending.into_keys()).collect())
    }
}
