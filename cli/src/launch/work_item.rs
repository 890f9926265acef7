//! Whether a launch has the work-item that the user has named.

use anyhow::bail;

use crate::args::Dimensions;

pub(super) fn require_inside(
    id: Option<&Dimensions>,
    global: &[usize],
    offset: Option<&[usize]>,
) -> anyhow::Result<()> {
    let Some(id) = id else { return Ok(()) };
    let at = |numbers: &[usize], axis: usize| numbers.get(axis).copied();
    let first = |axis| offset.and_then(|offset| at(offset, axis)).unwrap_or(0);
    let last = |axis| first(axis).saturating_add(at(global, axis).unwrap_or(1).saturating_sub(1));
    if (0..3).all(|axis| (first(axis)..=last(axis)).contains(&at(&id.0, axis).unwrap_or(0))) {
        return Ok(());
    }
    let axes = 0..global.len();
    let (first, last) = (Dimensions(axes.clone().map(first).collect()), Dimensions(axes.map(last).collect()));
    bail!("--work-item {id} is outside the launch, whose work-items go from {first} to {last}")
}
