//! A trace, for a person.

use std::fmt::Write;

use comgr_capture::LaunchFailure;
use comgr_capture::trace::{History, MAX_EVENT_BYTES, Traced, WorkItemChoice};
use kernel_trace::codes;

use super::buffers;
use super::rows::{rows, source};
use crate::findings::launches::text::{Style, finding, not_checked};
use crate::output::{self, BAD, GOOD, STRONG, WARNING, clean, count};
use crate::traced::{Shown, difference, histories};

/// The most writers that are listed.
const LISTED: usize = 8;
/// The most rows that lead up to one side of a finding.
const LAST_STEPS: usize = 4;

pub(super) fn render(shown: &Shown<'_>) -> String {
    let (report, kernel) = (shown.report, clean(shown.kernel));
    if let Some(failure) = &report.failure {
        let next = match (failure, shown.request.max_steps) {
            (LaunchFailure::Endless(_), None) => "To find the loop that does not end, add --max-steps 1000000\n",
            (LaunchFailure::Faulted(_), None) => {
                "If a loop may not end, add --max-steps 1000000. Else give a smaller --global, or trace it on a CPU runtime \
                 with -d.\n"
            }
            (LaunchFailure::Faulted(_), Some(_)) => "Give a smaller --global, or trace it on a CPU runtime with -d.\n",
            _ => "",
        };
        return format!(
            "{BAD}{kernel} failed:{BAD:#} {}\n{next}",
            output::lines(&crate::advice::of_failure(failure)).trim_end()
        );
    }
    let trace = &report.traces[0];
    let mut text = output::lines(&trace.printed);
    _ = writeln!(
        text,
        "{STRONG}{kernel}, work-item {}, on {}{STRONG:#}",
        shown.id(report.work_item),
        clean(&shown.labels[0])
    );
    let differing = report.divergence.as_ref().and_then(|divergence| divergence.events[0]);
    text + &output::table(&rows(shown, trace, &trace.events, differing)) + &after_events(shown)
}

/// All that is said of a trace but its events, without colour.
pub(super) fn summary(shown: &Shown<'_>) -> String {
    let notes = shown.report.notes.iter().map(|text| format!("note: {}\n", clean(text)));
    let text = String::from_iter(notes) + &output::lines(&shown.report.traces[0].printed) + &after_events(shown);
    anstream::adapter::strip_str(text.trim()).to_string()
}

fn after_events(shown: &Shown<'_>) -> String {
    let (report, trace, mut text) = (shown.report, &shown.report.traces[0], String::new());
    if report.traces.iter().any(|trace| trace.truncated) {
        let room = MAX_EVENT_BYTES >> 20;
        _ = writeln!(
            text,
            "{WARNING}The trace ends here, as its {room} MiB are full.{WARNING:#} The checks went on. Choose lines with --line."
        );
    }
    text += &buffers::render(&trace.buffers, report.not_checked.is_empty());
    text += &writers(shown);
    for trace in &report.traces {
        for found in &trace.findings {
            let line =
                found.site.location.as_ref().map(|at| source(trace, &at.file.to_string_lossy(), at.line as usize));
            let style = Style { names_device: report.traces.len() > 1, source: line.as_deref(), ..Style::default() };
            _ = writeln!(text, "\n{}", finding(found, &style));
            text.extend(histories(trace, found).into_iter().flatten().map(|history| last_steps(shown, trace, history)));
        }
    }
    text + &verdict(shown) + &not_checked(&report.not_checked)
}

fn last_steps(shown: &Shown<'_>, trace: &Traced, history: &History) -> String {
    let mut rows = rows(shown, trace, history.last_steps(), None);
    rows.drain(..rows.len().saturating_sub(LAST_STEPS));
    rows.iter_mut().for_each(|row| row[0].insert_str(0, "    "));
    format!(
        "  The last steps of work-item {}:\n{}",
        shown.id(history.site.work_item.unwrap_or_default()),
        output::table(&rows)
    )
}

fn writers(shown: &Shown<'_>) -> String {
    let (report, Some(element)) = (shown.report, shown.report.element.as_deref().map(clean)) else {
        return String::new();
    };
    if report.writers.is_empty() {
        return format!("\n{WARNING}No work-item wrote {element}.{WARNING:#}\n");
    }
    let row = |writer: &comgr_capture::trace::Writer| {
        let place = format!("{}:{}", clean(&writer.file), writer.line);
        vec![
            format!("  work-item {}", shown.id(writer.work_item)),
            place,
            source(&report.traces[0], &writer.file, writer.line),
        ]
    };
    let mut text = format!("\n{STRONG}{element} is written by{STRONG:#}\n");
    text += &output::table(&report.writers.iter().take(LISTED).map(row).collect::<Vec<_>>());
    if let more @ 1.. = report.writers.len().saturating_sub(LISTED) {
        _ = writeln!(text, "  and {}{more} more", if report.more_writers { "over " } else { "" });
    }
    text
}

fn verdict(shown: &Shown<'_>) -> String {
    let (report, request) = (shown.report, shown.request);
    let findings = || report.traces.iter().flat_map(|trace| &trace.findings);
    let mut lines = Vec::new();
    match &report.divergence {
        Some(divergence) => lines.push(format!("{BAD}{}.{BAD:#}", clean(&difference(shown, divergence)))),
        None if report.traces.len() > 1 => lines.push("The two agree, in this work-item and in every output.".into()),
        None if !request.expected.is_empty() => lines.push("The outputs are as expected.".into()),
        None => {}
    }
    if request.choice == WorkItemChoice::NotFinite && findings().all(|finding| finding.code != &codes::NOT_FINITE) {
        lines.push(
            "No operation made a NaN or an infinity out of finite values. If there is one, it came in with the inputs."
                .into(),
        );
    }
    let style = if findings().next().is_none() { GOOD } else { BAD };
    lines.push(format!("{style}{} in all work-items.{style:#}", count(findings().count(), "finding")));
    format!("\n{}\n", lines.join("\n"))
}
