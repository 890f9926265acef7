//! A trace as JSON. `docs/trace.md` describes its keys.

use comgr_capture::trace::{Divergence, Event, Finding, Gap, Writer};
use serde::Serialize;

use super::Shown;

#[derive(Serialize)]
struct Results<'a> {
    format: u32,
    passed: bool,
    kernel: &'a str,
    failure: &'a Option<String>,
    notes: &'a [String],
    work_item: [u64; 3],
    #[serde(flatten)]
    first: Side<'a>,
    findings: Vec<OnSide<'a>>,
    element: &'a Option<String>,
    writers: &'a [Writer],
    more_writers: bool,
    divergence: &'a Option<Divergence>,
    not_checked: &'a [Gap],
    other: Option<Side<'a>>,
}

#[derive(Default, Serialize)]
struct Side<'a> {
    device: &'a str,
    truncated: bool,
    events: &'a [Event],
    printed: &'a str,
    seconds: Option<f64>,
    plain_seconds: Option<f64>,
}

#[derive(Serialize)]
struct OnSide<'a> {
    #[serde(flatten)]
    finding: &'a Finding,
    device: &'a str,
}

pub(super) fn of<'a>(shown: &'a Shown<'_>) -> impl Serialize + 'a {
    let answer = shown.answer;
    let sides = || shown.labels.iter().zip(&answer.traces);
    let mut described = sides().map(|(device, trace)| {
        let [seconds, plain_seconds] = trace.times.map(|time| time.map(|time| time.as_secs_f64()));
        Side {
            device,
            truncated: trace.truncated,
            events: &trace.events,
            printed: &trace.printed,
            seconds,
            plain_seconds,
        }
    });
    Results {
        format: 1,
        passed: shown.passed(),
        kernel: shown.kernel,
        failure: &answer.failure,
        notes: &answer.notes,
        work_item: answer.work_item,
        first: described.next().unwrap_or(Side { device: &shown.labels[0], ..Side::default() }),
        findings: sides()
            .flat_map(|(device, trace)| trace.findings.iter().map(|finding| OnSide { finding, device }))
            .collect(),
        element: &answer.element,
        writers: &answer.writers,
        more_writers: answer.more_writers,
        divergence: &answer.divergence,
        not_checked: &answer.gaps,
        other: described.next(),
    }
}
