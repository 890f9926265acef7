//! Where two traces of one work-item first disagree.

use std::collections::HashSet;

use serde::Serialize;

use super::events::{Event, Kind};
use super::value::Value;

/// How many events one trace may have in a row that the other has not, before their paths count as parted.
const LOOK_AHEAD: usize = 32;

/// The first disagreement.
#[derive(Clone, Debug, Serialize)]
pub struct Divergence {
    pub file: String,
    pub line: usize,
    pub name: String,
    /// In each trace. `None` where that one has no such event.
    pub values: [Option<Value>; 2],
    /// The place in each trace's events.
    pub events: [usize; 2],
}

/// `is_close` is given the bits of two floats, and their size in bytes.
///
/// Devices may take different branches of an `#if`. So events that only one trace has are passed over, unless they change
/// something that both have set, or no value ever differs.
///
/// Loads are passed over too. One that matters shows in what is made of it, and one that does not may read anything.
pub fn diverge(traces: [&[Event]; 2], is_close: &dyn Fn(u64, u64, usize) -> bool) -> Option<Divergence> {
    let places = traces.map(|events| Vec::from_iter((0..events.len()).filter(|&at| events[at].kind != Kind::Load)));
    let [first, second] = [0, 1].map(|side| Vec::from_iter(places[side].iter().map(|&at| &traces[side][at])));
    let found = first_difference([&first, &second], is_close)?;
    let place = |side: usize| places[side].get(found.events[side]).copied().unwrap_or(traces[side].len());
    Some(Divergence { events: [0, 1].map(place), ..found })
}

fn first_difference(traces: [&[&Event]; 2], is_close: &dyn Fn(u64, u64, usize) -> bool) -> Option<Divergence> {
    let is_alike = |a: &Event, b: &Event| (a.kind, &a.name, &a.element) == (b.kind, &b.name, &b.element);
    let one_sided = |side: usize, events: [usize; 2]| {
        let Event { file, line, name, value, .. } = (*traces[side][events[side]]).clone();
        let values = if side == 0 { [value, None] } else { [None, value] };
        Divergence { file, line, name, values, events }
    };
    let (mut at, mut set, mut parted) = ([0, 0], HashSet::new(), None);
    while let (Some(a), Some(b)) = (traces[0].get(at[0]), traces[1].get(at[1])) {
        if is_alike(a, b) {
            if a.value.as_ref().zip(b.value.as_ref()).is_some_and(|(a, b)| !is_same(a, b, is_close)) {
                return Some(Divergence { values: [a.value.clone(), b.value.clone()], ..one_sided(0, at) });
            }
            set.extend(matches!(a.kind, Kind::Parameter | Kind::Assign | Kind::Store).then_some((a.depth, &a.name)));
            at = at.map(|index| index + 1);
            continue;
        }
        let skips = (1..=LOOK_AHEAD).flat_map(|total| (0..=total).map(move |first| [first, total - first]));
        let meets = |skip: &[usize; 2]| {
            traces[0].get(at[0] + skip[0]).zip(traces[1].get(at[1] + skip[1])).is_some_and(|(a, b)| is_alike(a, b))
        };
        let Some(skip) = skips.clone().find(meets) else { return parted.or(Some(one_sided(0, at))) };
        for side in [0, 1] {
            for (index, event) in traces[side].iter().enumerate().skip(at[side]).take(skip[side]) {
                let mut events = at;
                events[side] = index;
                if matches!(event.kind, Kind::Store | Kind::Fault) || set.contains(&(event.depth, &event.name)) {
                    return Some(one_sided(side, events));
                }
                parted.get_or_insert_with(|| one_sided(side, events));
            }
        }
        at = [at[0] + skip[0], at[1] + skip[1]];
    }
    let longer = (0..2).find(|&side| at[side] < traces[side].len());
    parted.or(longer.map(|side| one_sided(side, at)))
}

fn is_same(a: &Value, b: &Value, is_close: &dyn Fn(u64, u64, usize) -> bool) -> bool {
    match (a, b) {
        (&Value::Float { bits: a, size }, &Value::Float { bits: b, size: other }) if size == other => {
            is_close(a, b, size)
        }
        (Value::Vector(a), Value::Vector(b)) | (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b, is_close))
        }
        (Value::Struct(a), Value::Struct(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(&a.1, &b.1, is_close))
        }
        (Value::Address(_), Value::Address(_)) => true,
        // One device may have a double where the other has a float.
        _ => a.to_string() == b.to_string(),
    }
}
