//! The few places at which waves waste the most.

use serde::Serialize;

use super::places::{Places, Role};
use super::waves::{Cost, Space, Waves};
use crate::regions::Regions;
use crate::sites::Sites;

const MAX_HOT_SPOTS: usize = 5;
/// A place is named only if it wastes this share of all segments, of all turns at the banks, or of all runs of statements.
const LEAST_SHARE: f64 = 0.05;
/// Only for the order of the places, a segment counts as so many statements or turns at the banks.
const SEGMENT_WEIGHT: f64 = 4.0;

#[derive(Clone, Debug, Serialize)]
pub struct HotSpot {
    pub file: String,
    pub line: usize,
    /// The lines from `line` to this have the same cause.
    pub last_line: usize,
    #[serde(flatten)]
    pub cause: Cause,
    #[serde(skip)]
    waste: f64,
}

/// The figures are averages.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "cause", rename_all = "kebab-case")]
pub enum Cause {
    /// `stride` is the bytes from one lane's address to the next one's, if most are alike.
    Segments {
        memory: String,
        access: &'static str,
        stride: Option<i64>,
        segments: f64,
        fewest: f64,
    },
    BankConflict {
        memory: String,
        access: &'static str,
        stride: Option<i64>,
        bank_ways: f64,
        fewest: f64,
    },
    /// Of the lanes that have a work-item.
    IdleLanes {
        active_lanes: f64,
    },
}

fn stride(cost: &Cost) -> Option<i64> {
    cost.strides.iter().find(|&(&stride, &count)| stride != 0 && 4 * count >= 3 * cost.pairs).map(|(&stride, _)| stride)
}

/// The worst first.
pub(super) fn find(places: &Places, waves: &Waves<'_>, (sites, regions): (&Sites, &Regions)) -> Vec<HotSpot> {
    let spot = |site: usize, cause, waste| {
        sites.place(site).map(|(file, line)| HotSpot { file: file.into(), line, last_line: line, cause, waste })
    };
    let all_of =
        |wanted| waves.costs.iter().filter(|((_, space), _)| *space == wanted).map(|(_, it)| it.taken).sum::<u64>();
    let all_runs = waves.runs.values().map(|runs| runs.times).sum::<u64>();
    let [all_segments, all_turns, all_runs] =
        [all_of(Space::Global), all_of(Space::Local), all_runs].map(|all| all as f64);

    let accesses = waves.costs.iter().filter_map(|(&(site, space), cost)| {
        let Role::Access { text, verb: access } = &places[&site].role else { return None };
        let memory = regions.get(cost.region).map_or(text, |region| &region.name).clone();
        let ([taken, fewest], stride) =
            ([cost.taken, cost.fewest].map(|sum| sum as f64 / cost.times as f64), stride(cost));
        // Bytes that lie side by side may still reach into one more segment.
        let (cause, is_wasteful) = match space {
            Space::Global => {
                (Cause::Segments { memory, access, stride, segments: taken, fewest }, taken > fewest + 1.0)
            }
            Space::Local => (Cause::BankConflict { memory, access, stride, bank_ways: taken, fewest }, true),
        };
        spot(site, cause, cost.taken.saturating_sub(cost.fewest) as f64)
            .filter(|_| is_wasteful && taken >= 1.75 * fewest)
    });
    let statements = waves.runs.iter().map(|(&site, runs)| {
        let active_lanes = runs.active_lanes as f64 / runs.filled_lanes as f64;
        spot(site, Cause::IdleLanes { active_lanes }, runs.times as f64 * (1.0 - active_lanes))
            .filter(|_| active_lanes <= 0.6)
    });

    // Sites follow the text, so those of one branch, and like accesses of one line, come one after the other.
    let (mut spots, mut is_open) = (Vec::<HotSpot>::new(), false);
    for next in accesses.map(Some).chain(statements) {
        let goes_on = |last: &&mut HotSpot, next: &HotSpot| {
            let is_near =
                next.line == last.line || matches!(next.cause, Cause::IdleLanes { .. }) && next.line >= last.last_line;
            is_open && is_near && (&last.file, &last.cause) == (&next.file, &next.cause)
        };
        let was_wasteful = next.is_some();
        if let Some(next) = next {
            match spots.last_mut().filter(|last| goes_on(last, &next)) {
                Some(last) => (last.last_line, last.waste) = (next.line, last.waste + next.waste),
                None => spots.push(next),
            }
        }
        is_open = was_wasteful;
    }
    let scale = |spot: &HotSpot| match spot.cause {
        Cause::Segments { .. } => (all_segments, SEGMENT_WEIGHT),
        Cause::BankConflict { .. } => (all_turns, 1.0),
        Cause::IdleLanes { .. } => (all_runs, 1.0),
    };
    // Many like places may each be small, and together be all of the time.
    let of_kind = |spot: &HotSpot| {
        let alike =
            spots.iter().filter(|other| std::mem::discriminant(&other.cause) == std::mem::discriminant(&spot.cause));
        alike.map(|other| other.waste).sum::<f64>()
    };
    let mut worst = spots.clone();
    worst.sort_by(|a, b| (b.waste * scale(b).1).total_cmp(&(a.waste * scale(a).1)));
    let matters = |spot: &HotSpot| spot.waste >= LEAST_SHARE * scale(spot).0 || of_kind(spot) >= 0.5 * scale(spot).0;
    worst.into_iter().filter(matters).take(MAX_HOT_SPOTS).collect()
}
