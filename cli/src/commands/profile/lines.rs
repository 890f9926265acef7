//! A profile by line, as text and as JSON.

use std::fmt::Write;

use kernel_trace::profile::Line;
use serde_json::{Value, json};

use crate::findings::launches::text::{Style, finding, not_checked};
use crate::listing::render;
use crate::output::{self, FAINT, STRONG, WARNING, clean};
use crate::profiled::{COLUMNS, Shown, cells};

/// The lines that are shown before and after one with figures.
const BEFORE: usize = 3;
const AFTER: usize = 1;

pub(super) fn text(shown: &Shown<'_>) -> String {
    let mut text = format!("{STRONG}{}{STRONG:#}\n\n", clean(&shown.title()));
    shown.hot_spots().for_each(|(_, sentence)| _ = writeln!(text, "{WARNING}{}{WARNING:#}", clean(&sentence)));
    shown.remarks().iter().for_each(|remark| _ = writeln!(text, "{remark}"));
    let sums: Vec<_> = shown.sums().iter().map(|row| row.iter().map(|cell| clean(cell).into()).collect()).collect();
    _ = write!(text, "\n{}", output::table(&sums));
    for lines in shown.profiled.profile.lines.chunk_by(|one, next| one.file == next.file) {
        _ = write!(text, "\n{}", file(shown, lines));
    }
    _ = writeln!(text, "\n{FAINT}{}{FAINT:#}", shown.method());
    for found in &shown.profiled.findings {
        _ = writeln!(text, "\n{}", finding(found, &Style::default()));
    }
    if !shown.profiled.findings.is_empty() {
        text += "What has a fault was left out, so the counts may be those of a wrong run. Trace the launch first.\n";
    }
    text + &not_checked(&shown.profiled.not_counted)
}

/// The source of one file, around its lines with figures.
fn file(shown: &Shown<'_>, lines: &[Line]) -> String {
    let name = &lines[0].file;
    let is_hot = |number| {
        shown.profiled.profile.hot_spots.iter().any(|it| it.file == *name && (it.line..=it.last_line).contains(&number))
    };
    let title = clean(name);
    let (mut rows, mut done) = (vec![render::header(COLUMNS.into_iter().chain(["Line", &title]))], 0);
    let mut numbers: Vec<_> =
        lines.iter().flat_map(|it| it.line.saturating_sub(BEFORE).max(1)..=it.line.saturating_add(AFTER)).collect();
    numbers.sort_unstable();
    numbers.dedup();
    for number in numbers {
        let line = lines.binary_search_by_key(&number, |line| line.line).ok().map(|place| &lines[place]);
        let Some(source) = shown.profiled.sources.line(name, number).or(line.map(|_| "")) else { continue };
        if done > 0 && number > done + 1 {
            rows.push([""; 4].into_iter().chain(["..."]).map(Into::into).collect());
        }
        let style = match line.and_then(|line| line.executions) {
            Some(0) => FAINT,
            _ if is_hot(number) => WARNING,
            _ => anstyle::Style::new(),
        };
        let row = line
            .map(cells)
            .unwrap_or_default()
            .into_iter()
            .chain([number.to_string(), render::code(source.trim_end())]);
        rows.push(row.map(|cell| if cell.is_empty() { cell } else { format!("{style}{cell}{style:#}") }).collect());
        done = number;
    }
    output::table_with_figures(&rows, 0..COLUMNS.len() + 1)
}

pub(super) fn json(shown: &Shown<'_>) -> Value {
    let (profiled, profile) = (shown.profiled, &shown.profiled.profile);
    let hot_spots = shown.hot_spots().map(|(spot, message)| {
        let mut entry = json!(spot);
        entry["message"] = message.into();
        entry
    });
    json!({
        "format": 1,
        "kernel": shown.side.launch.kernel(),
        "device": shown.side.device.id,
        "global": shown.side.launch.global(),
        "local": profiled.local,
        "model": {
            "target": shown.target,
            "wave_size": shown.lanes,
            "groups": profiled.groups,
            "sampled_groups": profile.sampled_groups,
            "truncated": profile.is_cut,
        },
        "totals": profile.totals,
        "resources": shown.resources,
        "hot_spots": Vec::from_iter(hot_spots),
        "lines": profile.lines,
        "notes": profiled.notes,
        "findings": profiled.findings,
        "not_checked": profiled.not_counted,
    })
}
