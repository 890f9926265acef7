//! The lines that every finding has in a terminal.

use std::fmt::Display;

use kernel_trace::finding::{Severity, Verdict};

use crate::output::{BAD, STRONG, WARNING, count};

/// Such as `error[no-dwarf]: MESSAGE`. The message must be harmless already.
pub fn headline(label: impl Display, severity: Severity, code: &str, message: &str) -> String {
    let style = match severity {
        Severity::Error => BAD,
        Severity::Warning => WARNING,
        Severity::Note => STRONG,
    };
    format!("{style}{label}[{code}]{style:#}: {message}")
}

/// Such as `Failed, with 2 errors and 1 warning`.
pub fn verdict(verdict: Verdict, errors: usize, warnings: usize) -> String {
    let word = match verdict {
        Verdict::Passed => "Passed",
        Verdict::Failed => "Failed",
        Verdict::Incomplete => "Incomplete",
    };
    match (errors, warnings) {
        (0, 0) => word.into(),
        (0, _) => format!("{word}, with {}", count(warnings, "warning")),
        (_, 0) => format!("{word}, with {}", count(errors, "error")),
        _ => format!("{word}, with {} and {}", count(errors, "error"), count(warnings, "warning")),
    }
}
