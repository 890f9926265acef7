//! What a run has recorded, with the commands that go on from there.

use std::path::Path;

use anyhow::bail;
use comgr_capture::Recorded;

use crate::output::{self, BAD, GOOD, clean, shell_word};

fn word(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}

/// Said once in a run that has written any launch file.
pub fn print_notice() {
    note!("note: a recording holds your program's data and its kernels' source, so mind whom you send it to");
}

/// Fails if a launch that was asked for has no file.
pub fn print(recorded: &[Recorded]) -> anyhow::Result<()> {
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
