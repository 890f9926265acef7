//! A trace as one page that needs no network.

use anyhow::Result;
use comgr_capture::trace::{self, Event, Traced};
use serde_json::{Value, json};

use super::shared::{Page, json_element};
use crate::commands::trace::{Shown, describe, difference};

/// A browser holds this many with ease.
const MAX_EVENTS: usize = 200_000;

const PAGE: Page = Page {
    body: include_str!("body.html"),
    style: include_str!("style.css"),
    scripts: &[include_str!("steps.js"), include_str!("side.js"), include_str!("main.js")],
};

pub fn page(shown: &Shown<'_>) -> Result<String> {
    let answer = shown.answer;
    let sides = shown.labels.iter().zip(&answer.traces);
    let findings = sides.flat_map(|(label, trace)| trace.findings.iter().map(move |finding| (label, finding)));
    let findings = findings.map(|(label, finding)| {
        let side = if answer.traces.len() > 1 { format!(" on {label}") } else { String::new() };
        let place = finding.file.as_ref().zip(finding.line).zip(finding.work_item);
        let place = place.map(|((file, line), item)| format!(" ({file}:{line}, work-item {})", shown.id(item)));
        format!("{}{side}: {}{}", finding.code.name(), finding.message, place.unwrap_or_default())
    });
    let divergence =
        answer.divergence.as_ref().map(|found| json!({ "text": difference(shown, found), "events": found.events }));
    let data = json!({
        "title": format!("{}, work-item {}", shown.kernel, shown.id(answer.work_item)),
        "findings": findings.collect::<Vec<_>>(),
        "gaps": answer.gaps.iter().map(|gap| format!("{} ({}:{})", gap.reason, gap.file, gap.line)).collect::<Vec<_>>(),
        "divergence": divergence,
        "sides": shown.labels.iter().zip(&answer.traces).map(|(label, trace)| side(label, trace)).collect::<Vec<_>>(),
    });
    Ok(PAGE.with(&json_element("trace", &data)?))
}

fn side(label: &str, trace: &Traced) -> Value {
    let mut names: Vec<_> = trace.events.iter().map(|event| &event.file).collect();
    names.sort();
    names.dedup();
    // `steps.js` gives these their names back.
    let row = |event: &Event| {
        let (file, value) = (names.binary_search(&&event.file).ok(), event.value.as_ref().map(ToString::to_string));
        let (name, scope) =
            (event.element.as_ref().unwrap_or(&event.name), event.extent.as_ref().map(|it| [it.start, it.end]));
        let is_pointer = matches!(event.value, Some(trace::Value::Pointer(_) | trace::Value::Address(_)));
        json!([
            file,
            event.line,
            event.kind,
            name,
            value,
            describe(event),
            event.depth,
            event.position,
            scope,
            is_pointer
        ])
    };
    let file =
        |name: &&String| json!({ "name": name, "lines": trace.sources.files().get(*name).unwrap_or(&Vec::new()) });
    json!({
        "label": label,
        "truncated": trace.truncated || trace.events.len() > MAX_EVENTS,
        "files": names.iter().map(file).collect::<Vec<_>>(),
        "events": trace.events.iter().take(MAX_EVENTS).map(row).collect::<Vec<_>>(),
    })
}
