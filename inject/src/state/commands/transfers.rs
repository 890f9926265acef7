//! The host's memory that transfers have yet to read. It must stay as it is until the host has waited for them.

use std::ops::Range;
use std::sync::Arc;

use super::label::Label;
use super::order::End;
use crate::abi::system::checksum;

/// The most transfers that are watched at once.
const MAX_SOURCES: usize = 1024;

struct Source {
    command: Arc<Label>,
    end: End,
    rows: Vec<Range<usize>>,
    checksum: u32,
}

/// A transfer whose source the host has not left alone.
pub struct Changed {
    pub command: Arc<Label>,
    pub is_freed: bool,
}

#[derive(Default)]
pub struct Transfers {
    sources: Vec<Source>,
    /// What transfers have yet to write.
    targets: Vec<(End, Range<usize>)>,
}

pub fn hull(rows: &[Range<usize>]) -> Range<usize> {
    rows.first().map_or(0, |row| row.start)..rows.last().map_or(0, |row| row.end)
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

impl Transfers {
    /// A source that an earlier transfer may still write is not watched. It gives one that it has had to give up, if that
    /// has changed. The error is why it cannot watch.
    pub fn watch(&mut self, command: Arc<Label>, end: End, rows: Vec<Range<usize>>) -> std::io::Result<Vec<Changed>> {
        if self.targets.iter().any(|(_, target)| overlap(target, &hull(&rows))) {
            return Ok(Vec::new());
        }
        let mut surplus = self.sources.len() == MAX_SOURCES;
        let changed = self.end_watches(|source| std::mem::take(&mut surplus) || source.rows == rows);
        self.sources.extend(checksum(&rows)?.map(|checksum| Source { command, end, rows, checksum }));
        Ok(changed)
    }

    pub fn add_target(&mut self, end: End, addresses: Range<usize>) {
        self.targets.retain(|(_, target)| *target != addresses);
        self.targets.push((end, addresses));
    }

    /// Looks at the sources among these addresses, before a command that may rightly change them.
    pub fn look(&mut self, addresses: &Range<usize>) -> Vec<Changed> {
        let has_changed = |source: &Source| checksum(&source.rows).is_ok_and(|now| now != Some(source.checksum));
        self.end_watches(|source| overlap(&hull(&source.rows), addresses) && has_changed(source))
    }

    /// Such a command has been enqueued.
    pub fn hand_over(&mut self, addresses: &Range<usize>) {
        self.sources.retain(|source| !overlap(&hull(&source.rows), addresses));
    }

    /// The host has waited, and the program has not yet gone on.
    pub fn waited(&mut self, is_over: impl Fn(&End) -> bool) -> Vec<Changed> {
        self.targets.retain(|(end, _)| !is_over(end));
        self.end_watches(|source| is_over(&source.end))
    }

    fn end_watches(&mut self, mut is_chosen: impl FnMut(&Source) -> bool) -> Vec<Changed> {
        let changed = |source: Source| {
            let now = checksum(&source.rows).ok()?;
            (now != Some(source.checksum)).then(|| Changed { command: source.command, is_freed: now.is_none() })
        };
        self.sources.extract_if(.., |source| is_chosen(source)).filter_map(changed).collect()
    }
}
