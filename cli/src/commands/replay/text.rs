//! The result of a replay, for a person.

use std::fmt::Write;
use std::path::Path;

use comgr_capture::{Comparison, Difference, Fault, Site};

use super::{Compared, Reference, Results};
use crate::output::{self, BAD, GOOD, STRONG, clean, count, shell_word};

fn id(id: &[usize], dimensions: usize) -> String {
    id.iter().take(dimensions).map(usize::to_string).collect::<Vec<_>>().join(",")
}

pub(super) fn render(results: &Results<'_>, dimensions: usize, cwd: &Path) -> String {
    let mut text = output::lines(&results.printed);
    let debug = format!("ocldbg debug {}{}", shell_word(&results.launch.to_string_lossy()), results.flags);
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
    let compared = results.outputs.iter().filter_map(|output| Some((output, output.comparison.as_ref()?)));
    let differing: Vec<_> = compared.filter(|(_, comparison)| comparison.differing > 0).collect();
    for (output, comparison) in &differing {
        let (then, now) = match &output.reference {
            Some(Reference::Device(device)) => (&**device, results.device),
            Some(Reference::Expected) => ("expected", "now"),
            _ => ("recorded", "now"),
        };
        text.push('\n');
        for Difference { index, field, recorded, replayed, .. } in &comparison.worst {
            let field = field.as_ref().map(|name| format!(".{}", clean(name))).unwrap_or_default();
            _ = writeln!(text, "  {}[{index}]{field}: {then} {recorded}, {now} {replayed}", clean(&output.name));
        }
        if let Some(absolute) = comparison.largest_absolute {
            let relative =
                comparison.largest_relative.map(|error| format!(", {error:.2e} relative")).unwrap_or_default();
            _ = writeln!(text, "  largest error: {absolute:.2e} absolute{relative}");
        }
    }
    let size = |comparison: &Comparison| comparison.largest_absolute.unwrap_or(f64::INFINITY);
    if let Some((_, worst)) = differing.iter().rev().max_by(|(_, a), (_, b)| size(a).total_cmp(&size(b))) {
        let item = worst.worst[0].work_item.as_ref().map(|item| format!(" --work-item {}", id(item, dimensions)));
        next.get_or_insert(debug.clone() + &item.unwrap_or_default());
    }
    if let Some(findings) = &results.findings {
        findings.iter().for_each(|fault| text += &finding(fault, dimensions, cwd));
        let style = if findings.is_empty() { GOOD } else { BAD };
        let until = if results.failure.is_some() { " before it stopped" } else { "" };
        _ = writeln!(text, "\n{style}Oclgrind found {}{until}.{style:#}", count(findings.len(), "fault"));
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
        Some(comparison) if comparison.differing == 0 => match &output.reference {
            Some(Reference::Device(device)) => format!("{GOOD}as on {device}{GOOD:#}"),
            Some(Reference::Expected) => format!("{GOOD}as expected{GOOD:#}"),
            _ => format!("{GOOD}as recorded{GOOD:#}"),
        },
        Some(comparison) => format!("{BAD}{} of {} differ{BAD:#}", comparison.differing, output.elements),
    };
    vec![
        format!("{STRONG}{}{STRONG:#}", clean(&output.name)),
        format!("{}[{}]", clean(&output.element), output.elements),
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
