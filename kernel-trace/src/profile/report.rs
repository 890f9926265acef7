//! A profile, line by line.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::hot_spots::{self, HotSpot};
use super::places::{Places, Role};
use super::waves::{Runs, Space, Waves};
use crate::regions::Regions;
use crate::sites::Sites;

/// What one run has counted.
#[derive(Debug, Default)]
pub struct Profile {
    /// Those of the functions that the kernel can reach which have a statement or an access, by file and line.
    pub lines: Vec<Line>,
    pub hot_spots: Vec<HotSpot>,
    pub totals: Totals,
    /// Of one work-item. It is what a [`Sample`](super::Sample) needs room for.
    pub most_steps: u64,
    pub sampled_groups: u64,
    /// Whether some of their waves were followed only in part.
    pub is_cut: bool,
}

/// `executions` is of all work-items. The other figures are averages of the sampled waves, and there is none of what they
/// did not do.
#[derive(Clone, Debug, Serialize)]
pub struct Line {
    pub file: String,
    pub line: usize,
    /// Of the first statement that starts on it.
    pub executions: Option<u64>,
    /// The share of a wave's lanes that ran that statement.
    pub active_lanes: Option<f64>,
    pub segments: Option<f64>,
    pub fewest_segments: Option<f64>,
    pub bank_ways: Option<f64>,
    pub fewest_bank_ways: Option<f64>,
}

/// Of all work-items.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Totals {
    pub global_bytes_read: u64,
    pub global_bytes_written: u64,
    pub local_bytes_read: u64,
    pub local_bytes_written: u64,
    pub pixels_read: u64,
    pub pixels_written: u64,
    pub float_operations: u64,
}

#[derive(Default)]
struct Sums {
    /// The site and the counter of the first statement in each function. Each unit has its own copy of a header's.
    first: HashMap<usize, (usize, usize)>,
    /// For each space: how many accesses waves made, what those cost, and the least that they could have.
    costs: [[u64; 3]; 2],
}

impl Profile {
    /// Without the figures that are not by line. `counts` has one for each statement.
    pub(super) fn new(
        places: &Places,
        counts: &[u64],
        waves: &Waves<'_>,
        (sites, regions): (&Sites, &Regions),
    ) -> Self {
        let mut lines = BTreeMap::<_, Sums>::new();
        for (&site, place) in places {
            if let (Role::Statement { counter, function }, Some(line)) = (&place.role, sites.place(site)) {
                lines.entry(line).or_default().first.entry(*function).or_insert((site, *counter));
            }
        }
        for (&(site, space), cost) in &waves.costs {
            let Some(line) = sites.place(site) else { continue };
            let sums = &mut lines.entry(line).or_default().costs[space as usize];
            *sums = [sums[0] + cost.times, sums[1] + cost.taken, sums[2] + cost.fewest];
        }
        let average = |sum: u64, times: u64| (times > 0).then(|| sum as f64 / times as f64);
        let line = |((file, line), Sums { first, costs }): ((&str, usize), Sums)| {
            let runs =
                |of: fn(&Runs) -> u64| first.values().filter_map(|(site, _)| waves.runs.get(site)).map(of).sum::<u64>();
            let [global, local] = [Space::Global, Space::Local].map(|space| costs[space as usize]);
            Line {
                file: file.into(),
                line,
                executions: first.values().map(|&(_, counter)| counts[counter]).reduce(u64::wrapping_add),
                active_lanes: average(
                    runs(|runs| runs.active_lanes),
                    runs(|runs| runs.times).saturating_mul(waves.lanes),
                ),
                segments: average(global[1], global[0]),
                fewest_segments: average(global[2], global[0]),
                bank_ways: average(local[1], local[0]),
                fewest_bank_ways: average(local[2], local[0]),
            }
        };
        let (lines, hot_spots) =
            (lines.into_iter().map(line).collect(), hot_spots::find(places, waves, (sites, regions)));
        Self { lines, hot_spots, is_cut: waves.is_cut, ..Self::default() }
    }
}
