//! Workflow commands, which GitHub Actions shows as annotations.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;

use dwarf_check::Severity;

use super::anchor::Checkout;
use super::{Checked, Results, text};
use crate::output::clean;

/// GitHub shows only ten annotations of each level for a step, so no one code gets more than this.
const MAX_PER_CODE: usize = 5;

pub fn write(out: &mut dyn Write, results: &Results, verbose: bool) -> io::Result<()> {
    for trouble in &results.troubles {
        writeln!(out, "::error title=ocldbg check::{}", data(&clean(trouble)))?;
    }
    let (checkout, mut said) = (Checkout::find(), HashSet::new());
    for group in results.groups(verbose) {
        let shown = if verbose { group.len() } else { group.len().min(MAX_PER_CODE) };
        for (checked, finding) in &group[..shown] {
            let command = match finding.severity {
                Severity::Error => "error",
                Severity::Warning => "warning",
                Severity::Note => "notice",
            };
            let (file, line) = checkout.anchor(checked, finding);
            let line = line.map(|line| format!("line={line},")).unwrap_or_default();
            let place = if file == Path::new(".") { String::new() } else { format!("file={},{line}", path(&file)) };
            let message = data(&text::plain(&checked.object, finding));
            writeln!(out, "::{command} {place}title={}::{message}", finding.code)?;
            write_compiler_errors(out, checked, command, &checkout, &mut said)?;
        }
        if shown < group.len() {
            writeln!(out, "{}: {}", group[0].1.code, text::more(&group, shown))?;
        }
    }
    // Each starts with words of ours, so only the older form of a command could be taken for one.
    for line in text::lists(results, verbose) {
        writeln!(out, "{}", line.replace("##[", "# #["))?;
    }
    writeln!(out, "{} {}.", text::totals(results), text::verdict(results))
}

/// Each error once, though the builds for several devices have it.
fn write_compiler_errors(
    out: &mut dyn Write,
    checked: &Checked,
    command: &str,
    checkout: &Checkout,
    said: &mut HashSet<String>,
) -> io::Result<()> {
    for error in &checked.compiler_errors {
        let message = data(&clean(&error.message));
        let line = match checkout.inside(&error.file) {
            Some(file) => {
                format!("file={},line={},col={},title=compiler error::{message}", path(&file), error.line, error.column)
            }
            None => format!(
                "title=compiler error::{}:{}: {message}",
                data(&clean(&error.file.to_string_lossy())),
                error.line
            ),
        };
        if said.insert(line.clone()) {
            writeln!(out, "::{command} {line}")?;
        }
    }
    Ok(())
}

fn path(file: &Path) -> String {
    property(&clean(&file.to_string_lossy()))
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
