//! The result of a replay, for a person.

use std::fmt::Write;

use comgr_capture::{Comparison, Difference, LaunchFailure};

use super::results::{Compared, Reference, Results};
use crate::findings::launches::text::{Style, finding, stop_flags};
use crate::output::{self, BAD, GOOD, STRONG, clean, count, shell_word};

fn id(id: &[usize], dimensions: usize) -> String {
    id.iter().take(dimensions).map(usize::to_string).collect::<Vec<_>>().join(",")
}

pub(super) fn render(results: &Results<'_>, dimensions: usize) -> String {
    let mut text = output::lines(&results.printed);
    let launch = shell_word(&results.launch.to_string_lossy()) + &results.flags;
    let debug = format!("ocldbg debug {launch}");
    if let Some(failure) = &results.failure {
        _ = writeln!(
            text,
            "{BAD}{} failed on {}:{BAD:#} {}",
            clean(results.kernel),
            results.device,
            output::lines(&crate::advice::of_failure(failure))
        );
    }
    text += &output::table(&results.outputs.iter().map(row).collect::<Vec<_>>());

    let mut next = results.failure.as_ref().map(|failure| match failure {
        // Many a GPU has no debugger, and the tracer finds a bad access on any device.
        LaunchFailure::Faulted(_) => format!("ocldbg trace {launch}"),
        _ => debug.clone(),
    });
    let compared = results.outputs.iter().filter_map(|output| Some((output, output.comparison.as_ref()?)));
    let differing: Vec<_> = compared.filter(|(_, comparison)| comparison.differing > 0).collect();
    for (output, comparison) in &differing {
        let [then, now] = output.sides(results.device);
        text.push('\n');
        for difference @ Difference { recorded, replayed, .. } in &comparison.worst {
            let place = output.name.clone() + &difference.path();
            _ = writeln!(text, "  {}: {then} {recorded}, {now} {replayed}", clean(&place));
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
        findings.iter().for_each(|found| _ = writeln!(text, "\n{}", finding(found, &Style::default())));
        let style = if findings.is_empty() { GOOD } else { BAD };
        let until = if results.failure.is_some() { " before it stopped" } else { "" };
        _ = writeln!(text, "\n{style}Oclgrind found {}{until}.{style:#}", count(findings.len(), "fault"));
        next = findings.first().map(|found| debug.clone() + &stop_flags(found)).or(next);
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
