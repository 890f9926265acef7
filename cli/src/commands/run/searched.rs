//! What a run's searches have found and what they cover, with the commands that go on from there.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use anyhow::bail;
use comgr_capture::{Coverage, RunPlan, Search};
use kernel_trace::codes::OUT_OF_BOUNDS;
use kernel_trace::finding::{Finding, NotChecked, Results, Severity, Verdict};
use signal_hook::consts::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};

use crate::findings::launches::text::{self, Style, launches};
use crate::output::{clean, count, shell_word};

/// The most kernels that are named.
const NAMED: usize = 4;

fn shown(finding: &Finding) -> String {
    text::finding(
        finding,
        &Style { label: Some("found").filter(|_| finding.severity == Severity::Error), ..Style::default() },
    )
}

/// Tells of a finding while the program runs on.
pub fn announce(finding: &Finding) {
    note!("{}", shown(finding));
    if finding.code == &OUT_OF_BOUNDS || Search::of(finding).is_some_and(Search::needs_checks) {
        note!("  No such access is made, so the program's results may differ from here on.");
    }
}

/// Prints each finding with its next steps, and what was not searched. `sides` gives the flags for one that compares.
pub fn print(results: &Results, sides: impl Fn(&Finding) -> String) {
    for finding in results.findings.iter().filter(|finding| finding.severity != Severity::Note) {
        note!("\n{}", shown(finding));
        let Some(file) = finding.recording.as_ref().map(|file| shell_word(&file.to_string_lossy())) else { continue };
        if Search::of(finding).is_some_and(Search::compares) {
            let sides = sides(finding);
            note!("Next: ocldbg trace {file}{sides}\n  or: ocldbg export {file}{sides} --reduce -o bug-report");
            continue;
        }
        let flags = Search::of(finding).map_or("", Search::trace_flags);
        let item = finding
            .site
            .work_item
            .filter(|_| flags.is_empty())
            .map(|item| format!(" --work-item {}", text::id(finding, item)));
        // The line of a failed call is the host's, and has no work-item.
        let stop = if finding.site.work_item.is_some() || Search::of(finding).is_some_and(Search::needs_checks) {
            text::stop_flags(finding)
        } else {
            String::new()
        };
        note!("Next: ocldbg trace {file}{flags}{}\n  or: ocldbg debug {file}{stop}", item.unwrap_or_default());
    }
    if !results.not_checked.is_empty() {
        note!("{}", text::not_checked(&results.not_checked).trim_end());
    }
}

/// `a`, `a and b`, `a, b and c`.
fn listed(mut names: Vec<String>) -> String {
    let last = names.pop().unwrap_or_default();
    if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) }
}

/// After a program has died of a signal, with no finding. `last` is the last launch that ended.
pub fn explain_death(signal: i32, plan: &RunPlan, last: Option<String>) {
    if plan.samples {
        return note!("No launch of the sample was running when the program died. Without --sample, each is watched.");
    } else if plan.searches.iter().all(|search| search.name != "crash") {
        return;
    }
    let last = last.map(|launch| format!(" The last to end was {}.", clean(&launch))).unwrap_or_default();
    let is_suspect = [SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE].contains(&signal) && !last.is_empty();
    let advice = if is_suspect { " A launch may have damaged its memory: try --find bounds." } else { "" };
    note!("No launch was running when the program died.{last}{advice}");
}

/// Says what a search with no finding covers, or fails if that is not all that the user asked for.
pub fn conclude(plan: &RunPlan, results: &Results, coverage: &Coverage) -> anyhow::Result<()> {
    let (searches, is_narrowed) = (&plan.searches, !plan.only.is_empty() || !plan.ignored.is_empty());
    let searched: u64 = coverage.searched.values().sum();
    if results.verdict() == Verdict::Incomplete {
        let kernel =
            results.not_checked.iter().map(|entry| entry.kernel.as_deref()).reduce(|a, b| a.filter(|_| a == b));
        let kernel = kernel.flatten().map(|kernel| format!(":{}", clean(kernel))).unwrap_or_default();
        let why = match coverage.missed {
            0 => "it could not tell whether some commands conflict".into(),
            missed => format!("it missed all or part of {missed} of {}", launches(searched + missed)),
        };
        bail!("the search has not passed, as {why}. To accept that, add --ignore not-checked{kernel}");
    }
    if searched == 0 && !is_narrowed && searches.iter().any(|search| !search.watches_calls()) {
        bail!("the program launched no kernel, so nothing was searched");
    }
    let mut kernels: Vec<_> = coverage.searched.keys().map(|kernel| clean(kernel).into_owned()).collect();
    if kernels.len() > NAMED {
        kernels = vec![format!("{} kernels", kernels.len())];
    }
    let kernels = if kernels.is_empty() { String::new() } else { format!(" in {}", listed(kernels)) };
    let searches = listed(searches.iter().map(|search| search.name.into()).collect());
    let rest = if coverage.left_out > 0 {
        format!(", and leaves out {} as you asked", launches(coverage.left_out))
    } else {
        String::new()
    };
    let nothing = if results.findings.is_empty() { "nothing" } else { "no new error" };
    note!("Found {nothing} in {}. That covers {searches}{kernels}{rest}.{}", extent(coverage), known(results));
    Ok(())
}

/// How many launches were searched.
fn extent(coverage: &Coverage) -> String {
    let searched: u64 = coverage.searched.values().sum();
    match coverage.unsampled {
        0 => launches(searched),
        rest => format!("a sample of {searched} of {}", launches(searched + coverage.missed + rest)),
    }
}

fn known(results: &Results) -> String {
    match results.findings.iter().filter(|finding| finding.severity == Severity::Note).count() {
        0 => String::new(),
        known => format!(" The baseline excuses {}.", count(known, "finding")),
    }
}

/// The last line of a search that has failed.
pub fn sum_up(results: &Results, coverage: &Coverage) {
    let errors = results.findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    let missed = if coverage.missed > 0 {
        format!(", and could not search {} in full", launches(coverage.missed))
    } else {
        String::new()
    };
    note!("\nFound {} in {}{missed}.{}", count(errors, "error"), extent(coverage), known(results));
}

/// Keeps a report from passing where the search has not.
pub fn note_why_it_has_not_passed(results: &mut Results, status: ExitStatus, error: Option<&anyhow::Error>) {
    let died = status
        .signal()
        .map(|signal| format!("the program died of signal {signal}, so the rest of it was not searched"));
    let reason = error.map(|error| format!("{error:#}")).or(died).filter(|_| results.verdict() == Verdict::Passed);
    results.not_checked.extend(reason.map(|reason| NotChecked {
        launches: 0,
        is_whole: true,
        ..NotChecked::part(reason)
    }));
}
