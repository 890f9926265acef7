//! A trace as one page that needs no network.

use anyhow::Result;
use comgr_capture::trace::{Event, Traced};
use kernel_trace::finding::NotChecked;
use serde_json::{Value, json};

use super::shared::{Page, json_element};
use crate::traced::{Shown, describe, difference};

/// A browser holds this many with ease.
const MAX_EVENTS: usize = 200_000;

const PAGE: Page = Page {
    body: include_str!("body.html"),
    style: include_str!("style.css"),
    scripts: &[include_str!("steps.js"), include_str!("writes.js"), include_str!("side.js"), include_str!("main.js")],
};

pub fn page(shown: &Shown<'_>) -> Result<String> {
    let report = shown.report;
    let sides = shown.labels.iter().zip(&report.traces);
    let findings = sides.flat_map(|(label, trace)| trace.findings.iter().map(move |finding| (label, finding)));
    let findings = findings.map(|(label, finding)| {
        let side = if report.traces.len() > 1 { format!(" on {label}") } else { String::new() };
        let place = finding.site.location.as_ref().zip(finding.site.work_item);
        let place = place.map(|(at, item)| format!(" ({at}, work-item {})", shown.id(item)));
        format!("{}{side}: {}{}", finding.code, finding.message(), place.unwrap_or_default())
    });
    let divergence =
        report.divergence.as_ref().map(|found| json!({ "text": difference(shown, found), "events": found.events }));
    let data = json!({
        "title": format!("{}, work-item {}", shown.kernel, shown.id(report.work_item)),
        "findings": findings.collect::<Vec<_>>(),
        "gaps": report.not_checked.iter().map(gap).collect::<Vec<_>>(),
        "divergence": divergence,
        "hasChosenLines": !shown.request.lines.is_empty(),
        "sides": shown.labels.iter().zip(&report.traces).map(|(label, trace)| side(label, trace)).collect::<Vec<_>>(),
    });
    Ok(PAGE.with(&json_element("trace", &data)?))
}

fn gap(entry: &NotChecked) -> String {
    entry.location.as_ref().map_or(entry.reason.clone(), |at| format!("{} ({at})", entry.reason))
}

fn side(label: &str, trace: &Traced) -> Value {
    let mut names: Vec<_> = trace.events.iter().map(|event| &event.file).collect();
    names.sort();
    names.dedup();
    // `steps.js` gives these their names back.
    let row = |event: &Event| {
        let (file, value) = (names.binary_search(&&event.file).ok(), event.value.as_ref().map(ToString::to_string));
        let (name, is_loop) = (event.element.as_ref().unwrap_or(&event.name), event.extent.is_some());
        let written = event.written.as_ref().map(|written| {
            let bytes: Vec<_> = written.bytes.iter().map(|range| [range.start, range.end]).collect();
            json!([written.region, bytes, written.may_be_any_variable])
        });
        json!([
            file,
            event.line,
            event.kind,
            name,
            value,
            describe(event),
            event.depth,
            event.position,
            is_loop,
            written
        ])
    };
    let file =
        |name: &&String| json!({ "name": name, "lines": trace.sources.files().get(*name).unwrap_or(&Vec::new()) });
    json!({
        "label": label,
        "truncated": trace.truncated || trace.events.len() > MAX_EVENTS,
        "files": names.iter().map(file).collect::<Vec<_>>(),
        "variables": trace.variables,
        "events": trace.events.iter().take(MAX_EVENTS).map(row).collect::<Vec<_>>(),
    })
}
