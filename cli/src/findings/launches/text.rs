//! A launch's findings, and what was not checked, for a person.

use std::collections::BTreeMap;
use std::fmt::Write;

use kernel_trace::finding::{Finding, LastWrite, Location, MAX_COUNT, NotChecked, Site};

use crate::findings::text::headline;
use crate::output::{self, STRONG, WARNING, clean, shell_word};

/// The most places that are listed for one reason.
const LISTED: usize = 8;

/// What a command adds to a finding.
#[derive(Default)]
pub struct Style<'a> {
    /// The word before the code, in place of the severity.
    pub label: Option<&'a str>,
    /// Whether there are findings of several devices to tell apart.
    pub names_device: bool,
    /// The text of its line, made harmless.
    pub source: Option<&'a str>,
}

/// One finding, in colour, without a final newline.
pub fn finding(finding: &Finding, style: &Style<'_>) -> String {
    let label = style.label.map_or_else(|| finding.severity.to_string(), Into::into);
    let message = output::lines(finding.message().trim_end());
    let mut text = headline(label, finding.severity, finding.code.name, &message);
    details(finding, style).iter().for_each(|line| _ = write!(text, "\n  {line}"));
    text
}

/// The lines that follow a finding's message.
pub(super) fn details(finding: &Finding, style: &Style<'_>) -> Vec<String> {
    let device = finding.launch.as_ref().and_then(|launch| launch.device.as_ref()).filter(|_| style.names_device);
    let first = site(finding, &finding.site).map(|site| format!("at {site}"));
    let first: Vec<_> = first.into_iter().chain(device.map(|device| format!("on {}", clean(device)))).collect();
    let mut lines = Vec::from_iter((!first.is_empty()).then(|| first.join(", ")));
    lines.extend(style.source.map(|source| format!("  {source}")));
    lines.extend(finding.other.as_ref().and_then(|other| site(finding, other)).map(|site| format!("and {site}")));
    let bound = if finding.count >= MAX_COUNT { "at least " } else { "" };
    lines.extend((finding.count > 1).then(|| format!("{bound}{} times in all at this place", finding.count)));
    lines.extend(finding.facts.help().iter().map(|help| format!("help: {}", clean(help))));
    let lack =
        if finding.recording.is_some() { "the launch may not replay as it ran" } else { "the launch is not recorded" };
    lines.extend(finding.recording_problems.iter().map(|problem| format!("{lack}: {}", clean(problem))));
    lines.extend(finding.test.iter().map(|test| format!("in the test {}", clean(test))));
    lines.extend(finding.last_writes.iter().map(last_write));
    lines
}

fn last_write(LastWrite { argument, command, location, is_sure }: &LastWrite) -> String {
    let at = location.as_ref().map(|at| format!(", at {}", place(at))).unwrap_or_default();
    let how = if *is_sure { "was last written by" } else { "may last have been written by" };
    format!("{} {how} {}{at}", clean(argument), clean(command))
}

fn site(finding: &Finding, site: &Site) -> Option<String> {
    let item = site.work_item.map(|item| format!("work-item {}", id(finding, item)));
    let who = item.or(site.group.map(|group| format!("work-group {}", id(finding, group))));
    let parts: Vec<_> = site.location.iter().map(place).chain(who).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn place(location: &Location) -> String {
    let cwd = std::env::current_dir().unwrap_or_default();
    let file = location.file.strip_prefix(cwd).unwrap_or(&location.file);
    format!("{}:{}", clean(&file.to_string_lossy()), location.line)
}

/// A work-item or a group, with as many coordinates as the finding's launch has.
pub fn id(finding: &Finding, id: [u64; 3]) -> String {
    let dimensions = finding.launch.as_ref().map_or(id.len(), |launch| launch.dimensions);
    id.iter().take(dimensions).map(u64::to_string).collect::<Vec<_>>().join(",")
}

/// The flags, each after a space, that make `debug` stop where a finding is.
pub fn stop_flags(finding: &Finding) -> String {
    let Site { location, work_item, .. } = &finding.site;
    let line = location.as_ref().and_then(|at| Some(format!("{}:{}", at.file.file_name()?.display(), at.line)));
    let breakpoint = line.map(|line| format!(" -b {}", shell_word(&line)));
    breakpoint.into_iter().chain(work_item.map(|item| format!(" --work-item {}", id(finding, item)))).collect()
}

/// `1 launch`, `2 launches`.
pub fn launches(number: u64) -> String {
    format!("{number} launch{}", if number == 1 { "" } else { "es" })
}

/// A line for each reason, in colour, each with its newline.
pub fn not_checked(entries: &[NotChecked]) -> String {
    let line = |(entry, what): (&NotChecked, String)| {
        let help = entry.advice.as_ref().map(|advice| format!("  {STRONG}help:{STRONG:#} {}\n", clean(advice)));
        format!("{WARNING}not checked:{WARNING:#} {what}\n{}", help.unwrap_or_default())
    };
    omissions(entries).into_iter().map(line).collect()
}

/// What was not checked, made harmless. The places with one reason are said together, beside the first one's entry.
pub(super) fn omissions(entries: &[NotChecked]) -> Vec<(&NotChecked, String)> {
    let (mut lines, mut by_reason) = (Vec::new(), BTreeMap::new());
    for entry in entries {
        let (reason, kernel) = (clean(&entry.reason), entry.kernel.as_deref().map(clean));
        match &entry.location {
            Some(at) if !entry.is_whole => by_reason.entry(reason).or_insert((entry, Vec::new())).1.push(place(at)),
            _ if entry.is_whole && entry.launches > 0 => {
                let kernel = kernel.map(|kernel| format!(" of {kernel}")).unwrap_or_default();
                lines.push((entry, format!("{}{kernel}: {reason}", launches(entry.launches))));
            }
            _ => lines.push((entry, kernel.map_or(reason.to_string(), |kernel| format!("in {kernel}, {reason}")))),
        }
    }
    for (reason, (entry, places)) in by_reason {
        let more = if places.len() > LISTED { format!(" and {} more", places.len() - LISTED) } else { String::new() };
        lines.push((entry, format!("{reason} ({}{more})", places[..places.len().min(LISTED)].join(", "))));
    }
    lines
}
