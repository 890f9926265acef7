//! Workflow commands, which GitHub Actions shows as annotations.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;

use kernel_trace::finding::Severity;

use super::checkout::Checkout;
use super::report::{Anchor, CompilerError, Report};
use crate::output::clean;

/// GitHub shows only ten annotations of each level for a step, so no one code gets more than this.
const MAX_PER_CODE: usize = 5;

pub fn write(out: &mut dyn Write, report: &dyn Report) -> io::Result<()> {
    for (severity, text) in report.omissions() {
        writeln!(out, "::{} title=ocldbg {}::{}", command(severity), report.command(), data(&clean(&text)))?;
    }
    let (checkout, codes, mut said) = (Checkout::find(), report.codes(), HashSet::new());
    let mut annotations = report.annotations(&checkout);
    annotations.retain(|it| report.is_verbose() || it.severity > Severity::Note);
    annotations.sort_by_cached_key(|it| (Reverse(it.severity), codes.iter().position(|known| known.code == it.code)));
    for group in annotations.chunk_by(|a, b| (a.severity, a.code) == (b.severity, b.code)) {
        let shown = if report.is_verbose() { group.len() } else { group.len().min(MAX_PER_CODE) };
        for annotation in &group[..shown] {
            let (command, Anchor { file, line }) = (command(annotation.severity), &annotation.anchor);
            let line = line.map(|line| format!("line={line},")).unwrap_or_default();
            let place = if file == Path::new(".") { String::new() } else { format!("file={},{line}", path(file)) };
            writeln!(out, "::{command} {place}title={}::{}", annotation.code, data(&annotation.text))?;
            write_compiler_errors(out, &annotation.compiler_errors, command, &checkout, &mut said)?;
        }
        if shown < group.len() {
            writeln!(out, "{}: {}", group[0].code, report.more(group[0].code, group.len() - shown))?;
        }
    }
    // Each starts with words of ours, so only the older form of a command could be taken for one.
    report.summary().iter().try_for_each(|line| writeln!(out, "{}", line.replace("##[", "# #[")))
}

fn command(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    }
}

/// Each error once, though the builds for several devices have it.
fn write_compiler_errors(
    out: &mut dyn Write,
    errors: &[CompilerError],
    command: &str,
    checkout: &Checkout,
    said: &mut HashSet<String>,
) -> io::Result<()> {
    for error in errors {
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

/// GitHub undoes only these escapes, so this is not percent-encoding, which would also take what is not ASCII.
fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
