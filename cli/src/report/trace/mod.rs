//! A trace as one page that needs no network.

use std::collections::BTreeSet;

use anyhow::Result;
use comgr_capture::trace::{Event, History, Kind, Traced};
use kernel_trace::finding::{Finding, NotChecked};
use serde_json::{Value, json};

use super::shared::{Page, json_element};
use crate::traced::{Shown, describe, difference, histories};

/// A browser holds this many with ease.
const MAX_EVENTS: usize = 200_000;
/// So many follow the divergence or the first fault, where the page cannot start at the first.
const EVENTS_AFTER: usize = 1_000;

const PAGE: Page = Page {
    body: include_str!("body.html"),
    style: include_str!("style.css"),
    scripts: &[
        include_str!("steps.js"),
        include_str!("writes.js"),
        include_str!("listing.js"),
        include_str!("state.js"),
        include_str!("side.js"),
        include_str!("main.js"),
    ],
};

/// `summary` is all that the text says beside the events.
///
/// The page has views, each of one side or two. The first is of the traced work-item, and each other of a finding's two.
pub fn page(shown: &Shown<'_>, summary: &str) -> Result<String> {
    let report = shown.report;
    let traces = || shown.labels.iter().zip(&report.traces).enumerate();
    let wrong = report.divergence.as_ref().map(|found| found.events).unwrap_or_default();
    let sides: Vec<_> = traces().map(|(place, (label, trace))| traced_side(label, trace, wrong[place])).collect();
    let mut views = vec![json!({ "title": format!("Work-item {}", shown.id(report.work_item)), "sides": sides })];
    let divergence = report.divergence.iter().map(|found| json!({ "text": difference(shown, found), "view": 0 }));
    let mut messages = Vec::from_iter(divergence);
    for (place, (label, trace)) in traces() {
        for finding in &trace.findings {
            let mut message = json!({ "text": sentence(shown, label, finding) });
            if let [Some(one), Some(other)] = histories(trace, finding) {
                message["view"] = views.len().into();
                let (at, sides) = (one.site.location.as_ref(), [one, other].map(|it| history_side(shown, trace, it)));
                let title = format!("{} at line {}", finding.code, at.map_or(0, |at| at.line));
                views.push(json!({ "title": title, "sides": sides, "isFinding": true }));
            } else if finding.site.work_item == Some(report.work_item) {
                (message["view"], message["side"]) = (0.into(), place.into());
                message["event"] = trace.events.iter().position(|event| is_fault_of(event, finding)).into();
            }
            messages.push(message);
        }
    }
    let data = json!({
        "title": format!("{}, work-item {}", shown.kernel, shown.id(report.work_item)),
        "messages": messages,
        "notes": Vec::from_iter(report.notes.iter().cloned().chain(report.not_checked.iter().map(gap))),
        "summary": summary,
        "hasChosenLines": !shown.request.lines.is_empty(),
        "buffers": Vec::from_iter(report.traces[0].buffers.iter().map(|buffer| &buffer.name)),
        "views": views,
    });
    Ok(PAGE.with(&json_element("trace", &data)?))
}

fn sentence(shown: &Shown<'_>, label: &str, finding: &Finding) -> String {
    let side = if shown.labels.len() > 1 { format!(" on {label}") } else { String::new() };
    let place = finding.site.location.as_ref().zip(finding.site.work_item);
    let place = place.map(|(at, item)| format!(" ({at}, work-item {})", shown.id(item)));
    format!("{}{side}: {}{}", finding.code, finding.message(), place.unwrap_or_default())
}

fn is_fault_of(event: &Event, finding: &Finding) -> bool {
    let is_there =
        |at: &kernel_trace::finding::Location| at.line == event.line as u64 && at.file.as_os_str() == &*event.file;
    event.code == Some(finding.code) && finding.site.location.as_ref().is_some_and(is_there)
}

fn gap(entry: &NotChecked) -> String {
    format!("not checked: {}{}", entry.reason, entry.location.as_ref().map(|at| format!(" ({at})")).unwrap_or_default())
}

/// `wrong` is the event in which it differs.
fn traced_side(label: &str, trace: &Traced, wrong: Option<usize>) -> Value {
    let needed = wrong.or_else(|| trace.events.iter().position(|event| event.kind == Kind::Fault)).unwrap_or(0);
    let end = MAX_EVENTS.max(needed + EVENTS_AFTER).min(trace.events.len());
    let start = end.saturating_sub(MAX_EVENTS);
    let mut side = side(label, trace, &trace.events, start..end);
    (side["wrong"], side["isFull"]) = (wrong.map(|event| event - start).into(), trace.truncated.into());
    side
}

fn history_side(shown: &Shown<'_>, trace: &Traced, history: &History) -> Value {
    let label = format!("work-item {}", shown.id(history.site.work_item.unwrap_or_default()));
    let mut side = side(&label, trace, &history.events, 0..history.events.len());
    side["before"] = history.skipped.into();
    side
}

/// The page gets those of `all` events that are `kept`, and the lines that any of them reach.
fn side(label: &str, trace: &Traced, all: &[Event], kept: std::ops::Range<usize>) -> Value {
    let reached: BTreeSet<_> = all.iter().map(|event| (&event.file, event.line)).collect();
    let mut names: Vec<_> = reached.iter().map(|(file, _)| *file).collect();
    names.dedup();
    // `steps.js` gives these their names back.
    let row = |event: &Event| {
        let (file, value) = (names.binary_search(&&event.file).ok(), event.value.as_ref().map(ToString::to_string));
        let (name, is_loop) = (event.element.as_ref().unwrap_or(&event.name), event.extent.is_some());
        let bytes = event.bytes.as_ref().map(|bytes| {
            let ranges: Vec<_> = bytes.ranges.iter().map(|range| [range.start, range.end]).collect();
            json!([bytes.region, ranges, bytes.may_be_any_variable])
        });
        json!([file, event.line, event.kind, name, value, describe(event), event.depth, event.position, is_loop, bytes])
    };
    let file = |&name: &&String| {
        let lines = Vec::from_iter(reached.range((name, 0)..=(name, usize::MAX)).map(|(_, line)| line));
        json!({ "name": name, "lines": trace.sources.files().get(name).unwrap_or(&Vec::new()), "reached": lines })
    };
    json!({
        "label": label,
        "before": kept.start,
        "after": all.len() - kept.end,
        "files": Vec::from_iter(names.iter().map(file)),
        "variables": trace.variables,
        "increments": trace.increments,
        "events": Vec::from_iter(all[kept].iter().map(row)),
    })
}
