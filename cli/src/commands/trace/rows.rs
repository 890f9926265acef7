//! A work-item's events, in a row for each time that a line runs.

use comgr_capture::trace::{Event, Kind, Row, Traced, fold};

use crate::output::{BAD, FAINT, clean, count};
use crate::traced::{Shown, describe};

/// A longer line of source is cut, so that the values stay on the screen.
const SOURCE_WIDTH: usize = 60;

/// The most events that share a row.
const ROW_EVENTS: usize = 6;

/// The most loads that a row names.
const ROW_LOADS: usize = 4;

/// The events of one run of a line. What it read stands apart, after what it did.
struct Line<'a> {
    first: &'a Event,
    /// One for each event but the loads, and empty for one that says nothing.
    said: Vec<String>,
    /// Each once.
    loads: Vec<String>,
    more_loads: usize,
}

impl Line<'_> {
    fn goes_on_with(&self, event: &Event) -> bool {
        let is_next_turn = event.kind == Kind::Branch && event.extent.is_some() && self.said.len() > 2;
        (&self.first.file, self.first.line, self.first.depth) == (&event.file, event.line, event.depth)
            && (self.said.len() < ROW_EVENTS || event.kind == Kind::Fault)
            && !is_next_turn
    }

    fn add(&mut self, event: &Event, differs: bool) {
        let said = clean(&describe(event)).into_owned();
        match (event.kind, said.strip_prefix("reads ")) {
            (Kind::Load, Some(load)) if self.loads.iter().any(|earlier| earlier == load) => {}
            (Kind::Load, Some(load)) if self.loads.len() < ROW_LOADS => self.loads.push(load.into()),
            (Kind::Load, _) => self.more_loads += 1,
            _ if differs => self.said.push(format!("{BAD}{said}  <- differs{BAD:#}")),
            (Kind::Fault, _) => self.said.push(format!("{BAD}{said}{BAD:#}")),
            _ => self.said.push(said),
        }
    }

    fn cells(mut self, trace: &Traced) -> Vec<String> {
        let Event { file, line, depth, .. } = self.first;
        self.said.retain(|said| !said.is_empty());
        let more = if self.more_loads > 0 { format!(" and {} more", self.more_loads) } else { String::new() };
        let reads =
            (!self.loads.is_empty()).then(|| format!("{FAINT}(reads {}{more}){FAINT:#}", self.loads.join(", ")));
        let values: Vec<_> = (!self.said.is_empty()).then(|| self.said.join(", ")).into_iter().chain(reads).collect();
        let source = format!("{}{}", "  ".repeat(*depth), source(trace, file, *line));
        vec![format!("{FAINT}{}:{line}{FAINT:#}", clean(file)), source, values.join("  ")]
    }
}

/// `differing` is the place of the event in which another side differs.
pub(super) fn rows(shown: &Shown<'_>, trace: &Traced, events: &[Event], differing: Option<usize>) -> Vec<Vec<String>> {
    let (report, diverges) = (shown.report, |index| differing == Some(index));
    let is_asked = |event: &Event| {
        let name = event.element.as_ref().unwrap_or(&event.name);
        event.kind != Kind::Load && report.element.as_ref().is_some_and(|asked| name.starts_with(asked))
    };
    let (mut rows, mut open) = (Vec::new(), None::<Line<'_>>);
    for row in fold(events, |index| diverges(index) || is_asked(&events[index])) {
        let (index, event) = match row {
            Row::Event(index) => (index, &events[index]),
            Row::Folded { first, iterations } => {
                let (indent, line) = ("  ".repeat(events[first].depth), events[first].line);
                let more = count(iterations, "more iteration");
                rows.extend(open.take().map(|line| line.cells(trace)));
                rows.push(vec![
                    String::new(),
                    format!("{indent}{FAINT}... {more} of the loop at line {line}{FAINT:#}"),
                ]);
                continue;
            }
        };
        // The kernel's own parameters are the same for every work-item, and a function's end says nothing.
        let is_given = event.kind == Kind::Parameter && event.depth == 0 && shown.request.lines.is_empty();
        if (is_given || event.kind == Kind::Return && event.value.is_none() && event.depth > 0) && !diverges(index) {
            continue;
        }
        rows.extend(open.take_if(|line| !line.goes_on_with(event)).map(|line| line.cells(trace)));
        let new = || Line { first: event, said: Vec::new(), loads: Vec::new(), more_loads: 0 };
        open.get_or_insert_with(new).add(event, diverges(index));
    }
    rows.extend(open.map(|line| line.cells(trace)));
    rows
}

pub(super) fn source(trace: &Traced, file: &str, line: usize) -> String {
    let text = trace.sources.line(file, line).unwrap_or_default().trim().replace('\t', " ");
    let is_long = text.chars().count() > SOURCE_WIDTH;
    let text = text.split_once(" //").filter(|_| is_long).map_or(&*text, |(code, _)| code.trim_end()).to_owned();
    let cut = text.char_indices().nth(SOURCE_WIDTH).and(text.char_indices().nth(SOURCE_WIDTH - 3));
    clean(&cut.map(|(end, _)| format!("{}...", &text[..end])).unwrap_or(text)).into_owned()
}
