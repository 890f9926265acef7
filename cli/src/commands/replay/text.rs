//! The result of a replay, for a person.

use std::fmt::Write;
use std::path::Path;

use comgr_capture::{Fault, Site};

use super::{Compared, Results};
use crate::output::{self, BAD, GOOD, STRONG, clean, count, shell_word};

fn id(id: &[usize], dimensions: usize) -> String {
    id.iter().take(dimensions).map(usize::to_string).collect::<Vec<_>>().join(",")
}

pub(super) fn render(results: &Results<'_>, dimensions: usize, cwd: &Path) -> String {
    let mut text = output::lines(&results.printed);
    let debug = format!("ocldbg debug {}", shell_word(&results.launch.to_string_lossy()));
    if let Some(failure) = &results.failure {
        _ = writeln!(
            text,
            "{BAD}{} failed on {}:{BAD:#} {}",
            clean(results.kernel),
            results.device,
            output::lines(failure)
        );
    }
    text += &output::table(&results.outputs.iter().map(row).collect::<Vec<_>>());

    let mut next = results.failure.as_ref().map(|_| debug.clone());
    for output in &results.outputs {
        for (place, difference) in output.comparison.iter().flat_map(|comparison| &comparison.first).enumerate() {
            let (name, index, gap) = (clean(&output.name), difference.index, if place == 0 { "\n" } else { "" });
            _ = writeln!(text, "{gap}  {name}[{index}]: recorded {}, now {}", difference.recorded, difference.replayed);
            let item = difference.work_item.as_ref().map(|item| format!(" --work-item {}", id(item, dimensions)));
            next.get_or_insert(debug.clone() + &item.unwrap_or_default());
        }
    }
    if let Some(findings) = &results.findings {
        findings.iter().for_each(|fault| text += &finding(fault, dimensions, cwd));
        let style = if findings.is_empty() { GOOD } else { BAD };
        _ = writeln!(text, "\n{style}Oclgrind found {}.{style:#}", count(findings.len(), "fault"));
        next = findings.first().map(|fault| debug.clone() + &stop_at(&fault.site, dimensions)).or(next);
    }
    if let Some(next) = next {
        _ = writeln!(text, "\nNext: {next}");
    }
    text
}

fn row(output: &Compared) -> Vec<String> {
    let result = match &output.comparison {
        None => output.head.join(", ") + if output.elements > output.head.len() { ", ..." } else { "" },
        Some(comparison) if comparison.differing == 0 => format!("{GOOD}as recorded{GOOD:#}"),
        Some(comparison) => format!("{BAD}{} of {} differ{BAD:#}", comparison.differing, output.elements),
    };
    vec![
        format!("{STRONG}{}{STRONG:#}", clean(&output.name)),
        format!("{}[{}]", output.element, output.elements),
        result,
    ]
}

fn finding(fault: &Fault, dimensions: usize, cwd: &Path) -> String {
    let site = |site: &Site| {
        let place = site
            .location
            .as_ref()
            .map(|at| format!("{}:{}", at.file.strip_prefix(cwd).unwrap_or(&at.file).display(), at.line));
        let item = site.work_item.map(|item| format!("work-item {}", id(&item, dimensions)));
        let who = item.or(site.group.map(|group| format!("work-group {}", id(&group, dimensions))));
        clean(&place.into_iter().chain(who).collect::<Vec<_>>().join(", ")).into_owned()
    };
    let code = serde_json::to_value(fault.kind).unwrap_or_default();
    let code = code.as_str().unwrap_or_default();
    let mut text = format!("\n{BAD}error[{code}]:{BAD:#} {}\n  at {}\n", clean(&fault.message), site(&fault.site));
    if let Some(other) = &fault.other {
        _ = writeln!(text, "  and {}", site(other));
    }
    if fault.count > 1 {
        _ = writeln!(text, "  {} in all at this line", count(fault.count, "time"));
    }
    text
}

/// The flags that make `debug` stop where a fault is.
fn stop_at(site: &Site, dimensions: usize) -> String {
    let name = site.location.as_ref().and_then(|at| Some(format!("{}:{}", at.file.file_name()?.display(), at.line)));
    let breakpoint = name.map(|place| format!(" -b {}", shell_word(&place)));
    breakpoint.into_iter().chain(site.work_item.map(|item| format!(" --work-item {}", id(&item, dimensions)))).collect()
}
