//! For people: each kernel if there are few, the totals, then what is wrong.

use std::io::{self, Write};

use dwarf_check::{Finding, Kernel, Level, Object, Severity, SourceState};
use kernel_trace::finding::Verdict;

use super::results::{Group, Results};
use crate::findings::names;
use crate::findings::text::headline;
use crate::output::{BAD, GOOD, STRONG, WARNING, clean, count};

/// With more kernels than this, only `--verbose` lists them.
const MAX_KERNELS: usize = 24;
/// How many names a finding shows.
const MAX_NAMES: usize = 3;
/// How many of the kernels whose figures have changed are listed without `--verbose`.
const MAX_CHANGES: usize = 10;

/// One finding with its cure, in colour, without a final newline.
pub fn finding(finding: &Finding) -> String {
    format!("{}\n{}", problem(finding, None, MAX_NAMES), help(finding))
}

pub fn write(out: &mut dyn Write, results: &Results, verbose: bool) -> io::Result<()> {
    if results.checked.is_empty() {
        return lists(results, verbose).iter().try_for_each(|line| writeln!(out, "{line}"));
    }
    let kernels = results.totals().kernels;
    if kernels > 0 && (verbose || kernels <= MAX_KERNELS) {
        for object in results.objects().filter(|object| !object.kernels.is_empty()) {
            write_kernels(out, object)?;
        }
        writeln!(out)?;
    }
    let lists = lists(results, verbose);
    if !lists.is_empty() {
        writeln!(out, "{}\n", lists.join("\n"))?;
    }
    writeln!(out, "{}", totals(results))?;
    let groups = results.groups(verbose);
    for group in &groups {
        writeln!(out)?;
        write_group(out, group, verbose)?;
    }
    if !groups.is_empty() {
        writeln!(out)?;
    }
    let style = if results.verdict() == Verdict::Passed { GOOD } else { BAD };
    write!(out, "{style}{}{style:#}", verdict(results))?;
    match groups.first() {
        Some(group) => writeln!(out, ". For more, run `ocldbg explain {}`", group[0].1.code),
        None => writeln!(out),
    }
}

/// The lines about skipped files, and about the figures that differ from the baseline's.
pub(super) fn lists(results: &Results, verbose: bool) -> Vec<String> {
    let skipped = results.skipped.iter().filter(|_| verbose);
    let mut lines: Vec<_> = skipped.map(|skip| format!("skipped {}: {}", clean(&skip.path), skip.reason)).collect();
    let changes = results.comparison.as_ref().map_or(&[][..], |comparison| &comparison.changes);
    let shown = if verbose { changes.len() } else { changes.len().min(MAX_CHANGES) };
    for change in &changes[..shown] {
        let mut figures = Vec::from_iter(&change.figures);
        figures.sort_by(|a, b| b.1.percent().total_cmp(&a.1.percent()));
        let figures: Vec<_> = figures.iter().map(|(key, growth)| format!("{key} {growth}")).collect();
        let kernel = format!("{} for {}", names::short(&change.kernel), change.target);
        lines.push(format!("changed {}: {}", clean(&kernel), figures.join(", ")));
    }
    if shown < changes.len() {
        lines.push(format!("changed {}; --verbose lists all", count(changes.len() - shown, "more kernel")));
    }
    lines
}

pub(super) fn totals(results: &Results) -> String {
    let totals = results.totals();
    let mut line = format!("Checked {} in {}", count(totals.kernels, "kernel"), count(totals.objects, "object"));
    let levels =
        [(totals.variables, "with variables"), (totals.lines, "with lines only"), (totals.none, "without lines")];
    for (index, (number, what)) in levels.into_iter().filter(|&(number, _)| number > 0).enumerate() {
        line += &format!("{} {number} {what}", if index == 0 { ':' } else { ',' });
    }
    if totals.skipped_files > 0 {
        line += &format!(". Skipped {} without kernels", count(totals.skipped_files, "file"));
    }
    if totals.excluded > 0 {
        line += &format!(". Excluded {}", count(totals.excluded, "path"));
    }
    if let Some(comparison) = &results.comparison {
        line += &format!(". The baseline excuses {}", count(totals.in_baseline, "finding"));
        if comparison.new_kernels > 0 {
            line += &format!(", and lacks {}", count(comparison.new_kernels, "kernel"));
        }
    }
    line + "."
}

pub(super) fn verdict(results: &Results) -> String {
    let totals = results.totals();
    crate::findings::text::verdict(results.verdict(), totals.errors, totals.warnings)
}

/// The object's path, and its target unless the path ends with it.
pub(super) fn title(object: &Object) -> String {
    if object.target == "unknown" || object.path.ends_with(&format!("({})", object.target)) {
        object.path.clone()
    } else {
        format!("{} for {}", object.path, object.target)
    }
}

fn write_kernels(out: &mut dyn Write, object: &Object) -> io::Result<()> {
    writeln!(out, "{STRONG}{}{STRONG:#}", clean(&title(object)))?;
    let names: Vec<_> = object.kernels.iter().map(|kernel| clean(&names::short(&kernel.name)).into_owned()).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).min(48);
    for (kernel, name) in object.kernels.iter().zip(names) {
        write!(out, "  {name:width$}  ")?;
        match kernel.level {
            Level::None => writeln!(out, "{BAD}none{BAD:#}"),
            Level::Lines => writeln!(out, "{WARNING}lines{WARNING:#}      {}", details(kernel)),
            Level::Variables => writeln!(out, "{GOOD}variables{GOOD:#}  {}", details(kernel)),
        }?;
    }
    Ok(())
}

fn details(kernel: &Kernel) -> String {
    let mut details = format!("lines for {}% of its code", kernel.code.percent().unwrap_or(0));
    if kernel.variables.total > 0 {
        details += &format!(", {} of {} variables", kernel.variables.covered, kernel.variables.total);
    }
    if kernel.source != SourceState::Unchecked {
        details += &format!(", source {}", kernel.source);
    }
    details
}

/// The first few findings of a group, with each cure said once.
fn write_group(out: &mut dyn Write, group: &Group<'_>, verbose: bool) -> io::Result<()> {
    let (shown, names) = match group[0].1.severity {
        _ if verbose => (group.len(), usize::MAX),
        Severity::Error => (group.len().min(5), MAX_NAMES),
        _ => (1, MAX_NAMES),
    };
    for (index, (checked, finding)) in group[..shown].iter().enumerate() {
        writeln!(out, "{}", problem(finding, Some(&checked.object), names))?;
        if let Some(error) = checked.compiler_errors.first() {
            let error = format!("{}:{}: {}", error.file.display(), error.line, error.message);
            writeln!(out, "  {STRONG}first error:{STRONG:#} {}", clean(&error))?;
        }
        if group[..shown].get(index + 1).is_none_or(|(_, next)| next.help != finding.help) {
            writeln!(out, "{}", help(finding))?;
        }
    }
    if shown < group.len() {
        writeln!(out, "  {STRONG}note:{STRONG:#} {}", more(group[0].1.code, group.len() - shown))?;
    }
    Ok(())
}

/// Says how much of a group is left out.
pub(super) fn more(code: &str, number: usize) -> String {
    // Other findings come once for an object.
    let noun = if matches!(code, "budget-exceeded" | "growth-exceeded") { "more figure" } else { "more object" };
    format!("the same goes for {}; --verbose lists all", count(number, noun))
}

fn problem(finding: &Finding, object: Option<&Object>, names: usize) -> String {
    let mut text = headline(finding.severity, finding.severity, finding.code, &clean(&finding.message));
    if let Some(object) = object {
        text += &format!("\n  {STRONG}in:{STRONG:#} {}", clean(&title(object)));
    }
    if !finding.kernels.is_empty() && !is_named_in_message(finding) {
        text += &format!("\n  {STRONG}kernels:{STRONG:#} {}", clean(&names::listing(&finding.kernels, names)));
    }
    text
}

fn is_named_in_message(finding: &Finding) -> bool {
    matches!(&finding.kernels[..], [only] if [only.clone(), names::short(only)].iter().any(|name| finding.message.contains(&format!("`{name}`"))))
}

fn help(finding: &Finding) -> String {
    format!("  {STRONG}help:{STRONG:#} {}", clean(&finding.help))
}

/// All that there is to say about a finding, without colour, for formats that have one text field for it.
pub(super) fn plain(object: &Object, finding: &Finding) -> String {
    let mut text = clean(&format!("{}: {}", title(object), finding.message)).into_owned();
    if !finding.kernels.is_empty() && !is_named_in_message(finding) {
        text += &format!("\nkernels: {}", clean(&names::listing(&finding.kernels, MAX_NAMES)));
    }
    format!("{text}\nhelp: {}", clean(&finding.help))
}
