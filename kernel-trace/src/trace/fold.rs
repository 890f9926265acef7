//! Shortens long loops, for a reader.

use std::ops::Range;

use super::events::{Event, Kind};
use super::value::Value;

/// The iterations that are kept at a loop's start. Its last is kept too.
const FIRST: usize = 2;

/// One row of a folded trace.
#[derive(Debug, PartialEq, Eq)]
pub enum Row {
    /// An event, by its place in the trace.
    Event(usize),
    /// Iterations that are left out, with the place of the first one's condition.
    Folded { first: usize, iterations: usize },
}

/// Leaves out the middle of each long loop, but for the iterations that hold a fault or an event that `is_kept`.
pub fn fold(events: &[Event], is_kept: impl Fn(usize) -> bool) -> Vec<Row> {
    // How many events to keep come before each.
    let mut kept_before = vec![0];
    for (index, event) in events.iter().enumerate() {
        kept_before.push(kept_before[index] + usize::from(event.kind == Kind::Fault || is_kept(index)));
    }
    let mut rows = Vec::new();
    Folder { events, kept_before, rows: &mut rows }.run(0..events.len());
    rows
}

struct Folder<'a> {
    events: &'a [Event],
    kept_before: Vec<usize>,
    rows: &'a mut Vec<Row>,
}

impl Folder<'_> {
    fn run(&mut self, range: Range<usize>) {
        let mut at = range.start;
        while at < range.end {
            let iterations = self.iterations(at..range.end);
            let Some(last) = iterations.last() else {
                self.rows.push(Row::Event(at));
                at += 1;
                continue;
            };
            at = last.end;
            let is_long = iterations.len() > FIRST + 2;
            for (number, iteration) in iterations.iter().enumerate() {
                let is_marked = self.kept_before[iteration.end] > self.kept_before[iteration.start];
                let is_shown = !is_long || is_marked || number < FIRST || number + 1 == iterations.len();
                match self.rows.last_mut() {
                    _ if is_shown => {
                        self.rows.push(Row::Event(iteration.start));
                        self.run(iteration.start + 1..iteration.end);
                    }
                    Some(Row::Folded { first, iterations: count })
                        if *first >= iterations[0].start
                            && self.events[*first].position == self.events[iteration.start].position =>
                    {
                        *count += 1
                    }
                    _ => self.rows.push(Row::Folded { first: iteration.start, iterations: 1 }),
                }
            }
        }
    }

    /// The iterations of the loop that goes on at the start of `range`, if one does. Each starts with its condition.
    fn iterations(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let first = &self.events[range.start];
        let goes_on = |event: &Event| event.value == Some(Value::Truth(true));
        let Some(extent) = first.extent.as_ref().filter(|_| goes_on(first)) else { return Vec::new() };
        let mut iterations: Vec<Range<usize>> = Vec::new();
        for (index, event) in range.clone().zip(&self.events[range]) {
            let is_condition = event.kind == Kind::Branch && event.depth == first.depth && event.extent == first.extent;
            let is_inside = event.depth > first.depth || event.depth == first.depth && extent.contains(&event.position);
            match iterations.last_mut() {
                _ if is_condition && goes_on(event) => iterations.push(index..index + 1),
                Some(iteration) if is_inside && !is_condition => iteration.end = index + 1,
                _ => break,
            }
        }
        iterations
    }
}
