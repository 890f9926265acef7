//! A function's live registers, summed up by source line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kernel_listing::registers::{Class, Peak, Pressure, Registers, Spill};
use kernel_listing::{Item, Place};

pub fn class_name(class: Class) -> &'static str {
    match class {
        Class::Vector => "vector",
        Class::Accumulation => "accumulation",
        Class::Scalar => "scalar",
    }
}

/// Where registers got their values.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Line(Place),
    NoLine,
    Entry,
}

impl Source {
    pub fn place(self) -> Option<Place> {
        if let Self::Line(place) = self { Some(place) } else { None }
    }
}

pub fn place(item: &Item<'_>, line: usize) -> Option<Place> {
    item.lines[line].trace.as_ref().map(|trace| trace.place)
}

/// The registers of a peak by where they were defined, the most first. One that is defined on several paths is in each.
pub fn definitions(item: &Item<'_>, peak: &Peak) -> Vec<(Source, Registers)> {
    let mut sources = BTreeMap::<_, Registers>::new();
    for &(line, registers) in &peak.definitions {
        let source = line.map_or(Source::Entry, |line| place(item, line).map_or(Source::NoLine, Source::Line));
        *sources.entry(source).or_default() |= registers;
    }
    let mut sources = Vec::from_iter(sources);
    sources.sort_by_key(|(_, registers)| Reverse(registers.count(peak.class)));
    sources
}

/// How many instructions spill and reload.
#[derive(Default, serde::Serialize)]
pub struct Spills {
    pub vector_spills: usize,
    pub vector_reloads: usize,
    pub scalar_spills: usize,
    pub scalar_reloads: usize,
}

/// A spill that has no line counts for the last line before it.
pub fn spills(item: &Item<'_>, pressure: &Pressure) -> BTreeMap<Option<Place>, Spills> {
    let (mut lines, mut last) = (BTreeMap::<_, Spills>::new(), None);
    for point in &pressure.points {
        last = place(item, point.line).or(last);
        let Some(spill) = point.spill else { continue };
        let counts = lines.entry(last).or_default();
        *match spill {
            Spill::Store(Class::Scalar) => &mut counts.scalar_spills,
            Spill::Load(Class::Scalar) => &mut counts.scalar_reloads,
            Spill::Store(_) => &mut counts.vector_spills,
            Spill::Load(_) => &mut counts.vector_reloads,
        } += 1;
    }
    lines
}
