//! A trace as JSON. `docs/formats.md` describes its keys.

use comgr_capture::LaunchFailure;
use comgr_capture::trace::{BufferUse, Divergence, Event, Traced, Writer};
use kernel_trace::finding::{Finding, NotChecked};
use serde::Serialize;

use crate::traced::{Shown, histories};

#[derive(Serialize)]
struct Results<'a> {
    format: u32,
    passed: bool,
    kernel: &'a str,
    failure: &'a Option<LaunchFailure>,
    notes: &'a [String],
    work_item: [u64; 3],
    #[serde(flatten)]
    first: Side<'a>,
    findings: Vec<Explained<'a>>,
    element: &'a Option<String>,
    writers: &'a [Writer],
    more_writers: bool,
    divergence: &'a Option<Divergence>,
    not_checked: &'a [NotChecked],
    other: Option<Side<'a>>,
}

#[derive(Serialize)]
struct Explained<'a> {
    #[serde(flatten)]
    finding: &'a Finding,
    #[serde(skip_serializing_if = "Option::is_none")]
    steps: Option<&'a [Event]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    other_steps: Option<&'a [Event]>,
}

impl<'a> Explained<'a> {
    fn new(trace: &'a Traced, finding: &'a Finding) -> Self {
        let [steps, other_steps] = histories(trace, finding).map(|history| Some(history?.last_steps()));
        Self { finding, steps, other_steps }
    }
}

#[derive(Default, Serialize)]
struct Side<'a> {
    device: &'a str,
    truncated: bool,
    events: &'a [Event],
    buffers: &'a [BufferUse],
    printed: &'a str,
    seconds: Option<f64>,
    plain_seconds: Option<f64>,
}

pub(super) fn of<'a>(shown: &'a Shown<'_>) -> impl Serialize + 'a {
    let report = shown.report;
    let sides = || shown.labels.iter().zip(&report.traces);
    let mut described = sides().map(|(device, trace)| {
        let [seconds, plain_seconds] = trace.times.map(|time| time.map(|time| time.as_secs_f64()));
        Side {
            device,
            truncated: trace.truncated,
            events: &trace.events,
            buffers: &trace.buffers,
            printed: &trace.printed,
            seconds,
            plain_seconds,
        }
    });
    Results {
        format: 1,
        passed: shown.passed(),
        kernel: shown.kernel,
        failure: &report.failure,
        notes: &report.notes,
        work_item: report.work_item,
        first: described.next().unwrap_or(Side { device: &shown.labels[0], ..Side::default() }),
        findings: report
            .traces
            .iter()
            .flat_map(|trace| trace.findings.iter().map(|it| Explained::new(trace, it)))
            .collect(),
        element: &report.element,
        writers: &report.writers,
        more_writers: report.more_writers,
        divergence: &report.divergence,
        not_checked: &report.not_checked,
        other: described.next(),
    }
}
