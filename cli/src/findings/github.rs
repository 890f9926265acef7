//! Workflow commands, which GitHub Actions shows as annotations.

use std::io::{self, Write};

use dwarf_check::Severity;

use super::{Results, anchor, text};
use crate::output::{clean, count};

/// GitHub shows only ten annotations of each level for a step, so no one code gets more than this.
const MAX_PER_CODE: usize = 5;

pub fn write(out: &mut dyn Write, results: &Results, verbose: bool) -> io::Result<()> {
    for trouble in &results.troubles {
        writeln!(out, "::error title=ocldbg check::{}", data(&clean(trouble)))?;
    }
    for group in results.groups() {
        let shown = if verbose { group.len() } else { group.len().min(MAX_PER_CODE) };
        for (checked, finding) in &group[..shown] {
            let command = match finding.severity {
                Severity::Error => "error",
                Severity::Warning => "warning",
                Severity::Note => "notice",
            };
            let (file, line) = anchor(checked, finding);
            let file = property(&clean(&file.to_string_lossy()));
            let line = line.map(|line| format!(",line={line}")).unwrap_or_default();
            let message = data(&text::plain(&checked.object, finding));
            writeln!(out, "::{command} file={file}{line},title={}::{message}", finding.code)?;
        }
        if shown < group.len() {
            let more = count(group.len() - shown, "more object");
            writeln!(out, "{}: the same goes for {more}; --verbose lists all", group[0].1.code)?;
        }
    }
    writeln!(out, "{} {}.", text::totals(results), text::verdict(results))
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
