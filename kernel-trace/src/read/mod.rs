//! From a filled buffer to what happened. The kernel may have written anywhere in it, so nothing there is trusted.

mod compare;
mod findings;
mod fold;
mod names;
mod value;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub use compare::{Divergence, diverge};
pub use findings::Finding;
pub use fold::{Row, fold};
use serde::Serialize;
pub use value::Value;

use crate::layout::{FLAGS, MAX_COUNT, MAX_REPORTS, REPORT_WORDS, REPORTED, TRUNCATED, USED};
use crate::sites::{Code, Gap, Kind, Role, Site, Table};

/// What one run recorded.
#[derive(Debug, Default)]
pub struct Trace {
    pub events: Vec<Event>,
    /// Whether there were more events than the buffer holds.
    pub truncated: bool,
    /// Each place's fault in its lowest work-item, in the order of those work-items and then of time.
    pub findings: Vec<Finding>,
    /// In the same order.
    pub writers: Vec<Writer>,
    /// Whether there were more writers than are listed.
    pub more_writers: bool,
    /// The accesses that were made through a pointer of unknown origin.
    pub gaps: Vec<Gap>,
}

/// One thing that the traced work-item did.
#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub file: String,
    pub line: usize,
    pub kind: Kind,
    /// What was written, a condition's text, a function's name, or a fault's message.
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    /// For a store through a pointer, what it points to, where that has another name: `a[37]` for `row[5]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub element: Option<String>,
    /// For a fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Code>,
    /// How many recorded calls are under way. A call has its caller's depth, and a return its own function's.
    pub depth: usize,
    /// Its place in the program's text.
    #[serde(skip)]
    pub position: usize,
    /// The places where the variable that it writes is in scope, or those of the loop whose condition it is.
    #[serde(skip)]
    pub extent: Option<Range<usize>>,
}

/// A store to the watched element.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Writer {
    pub file: String,
    pub line: usize,
    pub work_item: [u64; 3],
}

/// The words of a buffer that are still to be read.
struct Words<'a>(&'a [u8]);

impl Iterator for Words<'_> {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        let (word, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u64::from_le_bytes(*word))
    }
}

impl Words<'_> {
    fn array<const N: usize>(&mut self) -> Option<[u64; N]> {
        self.by_ref().take(N).collect::<Vec<_>>().try_into().ok()
    }
}

impl Table {
    /// Reads the buffer after a run.
    pub fn read(&self, buffer: &[u8]) -> Trace {
        let from = |index: usize| Words(buffer.get(index.saturating_mul(8)..).unwrap_or_default());
        let word = |index| from(index).next().unwrap_or(0);
        let mut trace = Trace { truncated: word(TRUNCATED) != 0, ..Trace::default() };
        let events = from(self.events()).0;
        let mut events = Words(events.get(..(word(USED) as usize).saturating_mul(8)).unwrap_or(events));
        let mut frames = Vec::new();
        while !events.0.is_empty() {
            let Some(event) = self.event(&mut events, &mut frames) else {
                trace.truncated = true;
                break;
            };
            trace.events.push(event);
        }

        let mut words = from(self.reports());
        let reports =
            std::iter::from_fn(|| words.array::<REPORT_WORDS>()).take(MAX_REPORTS.min(word(REPORTED) as u32 as usize));
        let mut reports: Vec<_> = reports.collect();
        reports.sort_by_key(|&[_, x, y, z, ..]| [z, y, x]);
        let mut counted = BTreeMap::<u64, usize>::new();
        for [mark, x, y, z, details @ ..] in reports {
            let Some(site) = self.site(mark / 2) else { continue };
            let (file, line, work_item) = (self.files[site.file].clone(), site.line, [x, y, z]);
            let (count, seen) = ((word(self.marks() + mark as usize) >> 32) as usize, counted.entry(mark).or_default());
            *seen += 1;
            match (&site.role, self.finding(site, details)) {
                (Role::Writer, _) => trace.writers.push(Writer { file, line, work_item }),
                _ if *seen > 1 => {}
                (_, Some(finding)) => {
                    trace.findings.push(Finding { work_item: Some(work_item), count: count.min(MAX_COUNT), ..finding })
                }
                (Role::Access { text, .. }, None) => {
                    trace.gaps.push(Gap { file, line, reason: format!("it is not known what memory {text} is in") })
                }
                _ => {}
            }
        }
        let is_writer = |mark: u64| self.site(mark / 2).is_some_and(|site| matches!(site.role, Role::Writer));
        let is_cut = |(&mark, &seen): (&u64, &usize)| {
            is_writer(mark) && (word(self.marks() + mark as usize) >> 32) as usize > seen
        };
        trace.more_writers = counted.iter().any(is_cut);
        let mut listed = std::collections::HashSet::new();
        trace.writers.retain(|writer| listed.insert((writer.file.clone(), writer.line, writer.work_item)));
        trace
    }

    /// Reads the [flags](Self::flags) after a run. They tell of a place, but not of a work-item or an index.
    pub fn read_flags(&self, flags: &[u8]) -> Trace {
        let raised = flags.as_chunks().0.iter().enumerate().map(|(at, &flag)| (u32::from_le_bytes(flag), at >= FLAGS));
        let mut trace = Trace::default();
        for (number, is_unknown) in raised.collect::<BTreeSet<_>>() {
            let Some(site) = self.site(number.into()) else { continue };
            let (file, line) = (self.files[site.file].clone(), site.line);
            let (Role::Access { verb, text } | Role::Index { verb, text, .. }) = &site.role else { continue };
            if is_unknown {
                trace.gaps.push(Gap { file, line, reason: format!("it is not known what memory {text} is in") });
            } else {
                let finding = Finding::new(Code::OutOfBounds, format!("{text} {verb} out of bounds"));
                trace.findings.push(Finding { file: Some(file), line: Some(line), ..finding });
            }
        }
        trace
    }

    fn site(&self, number: u64) -> Option<&Site> {
        self.sites.get(usize::try_from(number).ok()?.checked_sub(1)?)
    }

    /// `frames` holds, for each call that is under way, the function that made it.
    fn event(&self, words: &mut Words<'_>, frames: &mut Vec<usize>) -> Option<Event> {
        let site = self.site(words.next()?)?;
        let (file, line, position, depth) = (self.files[site.file].clone(), site.line, site.position, frames.len());
        let plain = |kind, name| Event {
            file,
            line,
            kind,
            name,
            value: None,
            element: None,
            code: None,
            depth,
            position,
            extent: None,
        };
        let Role::Event(recording) = &site.role else {
            let finding = self.finding(site, words.array()?)?;
            return Some(Event { code: Some(finding.code), ..plain(Kind::Fault, finding.message) });
        };
        match recording.kind {
            Kind::Call => frames.push(site.function),
            Kind::Return => _ = frames.pop(),
            _ => {}
        }
        let (name, element) = self.name(&recording.name, words)?;
        let value = match &recording.shape {
            Some(shape) => Some(self.value(shape, words)?),
            None => None,
        };
        Some(Event { value, element, extent: recording.extent.clone(), ..plain(recording.kind, name) })
    }
}
