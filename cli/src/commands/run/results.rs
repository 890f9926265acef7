//! What a run has recorded and found, with the commands that go on from there.

use std::path::Path;

use anyhow::bail;
use comgr_capture::{Finding, Recorded, Search};

use crate::args::Dimensions;
use crate::output::{self, BAD, GOOD, clean, shell_word};

/// What `trace` is told, for a launch that does not end. A work-item's loops rarely have that many rounds.
const STEPS: usize = 100_000;

fn word(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}

/// Said once in a run that has written any launch file.
pub fn print_notice() {
    note!("note: a recording holds your program's data and its kernels' source, so mind whom you send it to");
}

/// Fails if a launch that was asked for has no file.
pub fn print_recorded(recorded: &[Recorded]) -> anyhow::Result<()> {
    let mut missing = Vec::new();
    let continues = |a: &Recorded, b: &Recorded| {
        (&a.kernel, a.number + 1, &a.problems, a.file.is_some()) == (&b.kernel, b.number, &b.problems, b.file.is_some())
    };
    for run in recorded.chunk_by(continues) {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let range = if run.len() > 1 { format!(":{}-{}", first.number, last.number) } else { String::new() };
        let name = format!("{}{range}", clean(&first.kernel));
        let Some(file) = &first.file else {
            missing.push(format!("{name} is not recorded: {}", first.problems.join("; ")));
            continue;
        };
        first.problems.iter().filter(|problem| !first.gaps.contains(problem)).for_each(output::warning);
        if first.gaps.is_empty() {
            note!("{GOOD}Recorded{GOOD:#} {name}. Next: ocldbg replay {}", word(file));
        } else {
            note!("{BAD}Only part{BAD:#} of {name} is in {}: {}.", word(file), clean(&first.gaps.join("; ")));
        }
    }
    if missing.is_empty() { Ok(()) } else { bail!("{}", missing.join("\n")) }
}

/// The finding, with its place on a second line.
pub fn headline(finding: &Finding) -> String {
    let code = match finding.search {
        Search::NotFinite => "nan",
        Search::Crash => "crash",
        Search::Hang(_) => "hang",
        Search::Error => "error",
        _ => "bounds",
    };
    let cwd = std::env::current_dir().unwrap_or_default();
    let line = finding
        .location
        .as_ref()
        .map(|at| format!("{}:{}", at.file.strip_prefix(&cwd).unwrap_or(&at.file).display(), at.line));
    let item = finding.work_item.as_ref().map(|id| format!("work-item {}", Dimensions(id.clone())));
    let place = line.into_iter().chain(item).collect::<Vec<_>>().join(", ");
    let place = if place.is_empty() { place } else { format!("\n  at {}", clean(&place)) };
    format!("{BAD}found[{code}]:{BAD:#} {}{place}", clean(&finding.message))
}

pub fn print_finding(finding: &Finding) {
    note!("\n{}", headline(finding));
    let start =
        if finding.file.is_some() { "the launch may not replay as it ran" } else { "the launch is not recorded" };
    finding.problems.iter().for_each(|problem| note!("  {start}: {}", clean(problem)));
    let Some(file) = finding.file.as_deref().map(word) else { return };
    let item =
        finding.work_item.as_ref().map(|id| format!(" --work-item {}", Dimensions(id.clone()))).unwrap_or_default();
    let question = match finding.search {
        Search::NotFinite => " --nan".into(),
        Search::Hang(_) => format!(" --max-steps {STEPS}"),
        _ => item.clone(),
    };
    let line = finding.location.as_ref().filter(|_| finding.search != Search::Error);
    let line = line
        .and_then(|at| Some(format!(" -b {}", shell_word(&format!("{}:{}", at.file.file_name()?.display(), at.line)))));
    note!("Next: ocldbg trace {file}{question}\n  or: ocldbg debug {file}{}{item}", line.unwrap_or_default());
}
