//! A trace, for a person.

use std::collections::BTreeMap;
use std::fmt::Write;

use comgr_capture::trace::{Aim, Code, Divergence, Event, Finding, Kind, MAX_EVENT_BYTES, Row, Traced, Value, fold};

use super::Shown;
use crate::output::{self, BAD, FAINT, GOOD, STRONG, WARNING, clean, count};

/// A longer line of source is cut, so that the values stay on the screen.
const SOURCE_WIDTH: usize = 60;
/// The most events that share a row.
const ROW_EVENTS: usize = 6;
/// The most writers, and the most places for one gap, that are listed.
const LISTED: usize = 8;

pub(super) fn render(shown: &Shown<'_>) -> String {
    let (answer, kernel) = (shown.answer, clean(shown.kernel));
    if let Some(failure) = &answer.failure {
        let is_endless = failure.contains("--timeout") && shown.question.max_steps.is_none();
        let next = if is_endless { "To find the loop that does not end, add --max-steps 1000000\n" } else { "" };
        return format!("{BAD}{kernel} failed:{BAD:#} {}\n{next}", output::lines(failure).trim_end());
    }
    let trace = &answer.traces[0];
    let mut text = output::lines(&trace.printed);
    _ = writeln!(
        text,
        "{STRONG}{kernel}, work-item {}, on {}{STRONG:#}",
        shown.id(answer.work_item),
        clean(&shown.labels[0])
    );
    text += &output::table(&rows(shown, trace));
    if answer.traces.iter().any(|trace| trace.truncated) {
        let room = MAX_EVENT_BYTES >> 20;
        _ = writeln!(
            text,
            "{WARNING}The trace ends here, as its {room} MiB are full.{WARNING:#} The checks went on. Choose lines with --line."
        );
    }
    text += &writers(shown);
    for (label, trace) in shown.labels.iter().zip(&answer.traces) {
        let side = if answer.traces.len() > 1 { format!(", on {}", clean(label)) } else { String::new() };
        trace.findings.iter().for_each(|found| text += &finding(shown, trace, found, &side));
    }
    text + &verdict(shown) + &gaps(shown)
}

/// What an event says beside its line.
pub fn describe(event: &Event) -> String {
    let (name, value) = (&event.name, event.value.as_ref().map(Value::to_string));
    let element = event.element.as_ref().map(|element| format!(" ({element})")).unwrap_or_default();
    match (event.kind, value) {
        (Kind::Fault, _) => format!("{}: {name}", event.code.map_or("", Code::name)),
        (Kind::Call, _) => format!("calls {name}"),
        (Kind::Return, Some(value)) => format!("returns {value}"),
        (Kind::Branch, _) if name == "for (;;)" => String::new(),
        (Kind::Branch, Some(value)) => format!("{name} is {value}"),
        (Kind::Atomic, Some(value)) => format!("{name}{element} was {value}"),
        (_, Some(value)) => format!("{name}{element} = {value}"),
        (_, None) => String::new(),
    }
}

fn rows(shown: &Shown<'_>, trace: &Traced) -> Vec<Vec<String>> {
    let (events, answer) = (&trace.events, shown.answer);
    let diverges = |index| answer.divergence.as_ref().is_some_and(|divergence| divergence.events[0] == Some(index));
    let is_asked = |event: &Event| {
        answer.element.as_ref().is_some_and(|asked| event.element.as_ref().unwrap_or(&event.name).starts_with(asked))
    };
    let mut rows = Vec::new();
    // The last event of the row that is being filled, and how many that row has.
    let mut open: Option<(&Event, usize)> = None;
    for row in fold(events, |index| diverges(index) || is_asked(&events[index])) {
        let (index, event) = match row {
            Row::Event(index) => (index, &events[index]),
            Row::Folded { first, iterations } => {
                let (indent, line) = ("  ".repeat(events[first].depth), events[first].line);
                let folded = format!(
                    "{indent}{FAINT}... {} of the loop at line {line}{FAINT:#}",
                    count(iterations, "more iteration")
                );
                rows.push(vec![String::new(), folded]);
                open = None;
                continue;
            }
        };
        // The kernel's own parameters are the same for every work-item, and a function's end says nothing.
        let is_given = event.kind == Kind::Parameter && event.depth == 0 && shown.question.lines.is_empty();
        if (is_given || event.kind == Kind::Return && event.value.is_none() && event.depth > 0) && !diverges(index) {
            continue;
        }
        let mut said = clean(&describe(event)).into_owned();
        if event.kind == Kind::Fault || diverges(index) {
            said = format!("{BAD}{said}{}{BAD:#}", if diverges(index) { "  <- differs" } else { "" });
        }
        let continues = |(last, filled): &(&Event, usize)| {
            let is_next_turn = event.kind == Kind::Branch && event.extent.is_some() && *filled > 2;
            (&last.file, last.line, last.depth) == (&event.file, event.line, event.depth)
                && *filled < ROW_EVENTS
                && !is_next_turn
        };
        match (open.filter(continues), rows.last_mut()) {
            (Some((_, filled)), Some(row)) => {
                let values: &mut String = &mut row[2];
                *values += &format!("{}{said}", if values.is_empty() || said.is_empty() { "" } else { ", " });
                open = Some((event, filled + 1));
            }
            _ => {
                let source = format!("{}{}", "  ".repeat(event.depth), source(trace, &event.file, event.line));
                rows.push(vec![format!("{FAINT}{}:{}{FAINT:#}", clean(&event.file), event.line), source, said]);
                open = Some((event, 1));
            }
        }
    }
    rows
}

fn source(trace: &Traced, file: &str, line: usize) -> String {
    let text = trace.sources.line(file, line).unwrap_or_default().trim().replace('\t', " ");
    let is_long = text.chars().count() > SOURCE_WIDTH;
    let text = text.split_once(" //").filter(|_| is_long).map_or(&*text, |(code, _)| code.trim_end()).to_owned();
    let cut = text.char_indices().nth(SOURCE_WIDTH).and(text.char_indices().nth(SOURCE_WIDTH - 3));
    clean(&cut.map(|(end, _)| format!("{}...", &text[..end])).unwrap_or(text)).into_owned()
}

fn writers(shown: &Shown<'_>) -> String {
    let (answer, Some(element)) = (shown.answer, shown.answer.element.as_deref().map(clean)) else {
        return String::new();
    };
    if answer.writers.is_empty() {
        return format!("\n{WARNING}No work-item wrote {element}.{WARNING:#}\n");
    }
    let row = |writer: &comgr_capture::trace::Writer| {
        let place = format!("{}:{}", clean(&writer.file), writer.line);
        vec![
            format!("  work-item {}", shown.id(writer.work_item)),
            place,
            source(&answer.traces[0], &writer.file, writer.line),
        ]
    };
    let mut text = format!("\n{STRONG}{element} is written by{STRONG:#}\n");
    text += &output::table(&answer.writers.iter().take(LISTED).map(row).collect::<Vec<_>>());
    if let more @ 1.. = answer.writers.len().saturating_sub(LISTED) {
        _ = writeln!(text, "  and {}{more} more", if answer.more_writers { "over " } else { "" });
    }
    text
}

fn finding(shown: &Shown<'_>, trace: &Traced, finding: &Finding, side: &str) -> String {
    let mut text = format!("\n{BAD}error[{}]:{BAD:#} {}", finding.code.name(), output::lines(&finding.message));
    let (Some(file), Some(line), Some(work_item)) = (&finding.file, finding.line, finding.work_item) else {
        return text + side + "\n";
    };
    _ = writeln!(
        text,
        "\n  at {}:{line}, work-item {}{side}\n    {}",
        clean(file),
        shown.id(work_item),
        source(trace, file, line)
    );
    if finding.count > 1 {
        _ = writeln!(text, "  {} in all at this place", count(finding.count, "time"));
    }
    text
}

/// What differs, where, and its two values.
pub fn difference(shown: &Shown<'_>, divergence: &Divergence) -> String {
    let place = divergence.file.as_ref().zip(divergence.line).map(|(file, line)| format!(" at {file}:{line}"));
    let [first, second] =
        divergence.values.clone().map(|value| value.map_or("not reached".into(), |value| value.to_string()));
    let (name, place) = (&divergence.name, place.unwrap_or_default());
    match &shown.labels[..] {
        [one, other] => format!("They first disagree{place}: {name} is {first} on {one}, and {second} on {other}"),
        _ => format!("{name} is {first}{place}, and {second} was expected"),
    }
}

fn verdict(shown: &Shown<'_>) -> String {
    let (answer, question) = (shown.answer, shown.question);
    let findings = || answer.traces.iter().flat_map(|trace| &trace.findings);
    let mut lines = Vec::new();
    match &answer.divergence {
        Some(divergence) => lines.push(format!("{BAD}{}.{BAD:#}", clean(&difference(shown, divergence)))),
        None if answer.traces.len() > 1 => lines.push("The two agree, in this work-item and in every output.".into()),
        None if !question.expected.is_empty() => lines.push("The outputs are as expected.".into()),
        None => {}
    }
    if question.aim == Aim::NotFinite && findings().all(|finding| finding.code != Code::NotFinite) {
        lines.push(
            "No operation made a NaN or an infinity out of finite values. If there is one, it came in with the inputs."
                .into(),
        );
    }
    let style = if findings().next().is_none() { GOOD } else { BAD };
    lines.push(format!("{style}{} in all work-items.{style:#}", count(findings().count(), "finding")));
    format!("\n{}\n", lines.join("\n"))
}

fn gaps(shown: &Shown<'_>) -> String {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for gap in &shown.answer.gaps {
        by_reason.entry(&gap.reason).or_default().push(format!("{}:{}", gap.file, gap.line));
    }
    let line = |(reason, places): (&String, Vec<String>)| {
        let more = if places.len() > LISTED { format!(" and {} more", places.len() - LISTED) } else { String::new() };
        format!(
            "{WARNING}not checked:{WARNING:#} {} ({}{more})\n",
            clean(reason),
            clean(&places[..places.len().min(LISTED)].join(", "))
        )
    };
    by_reason.into_iter().map(line).collect()
}
