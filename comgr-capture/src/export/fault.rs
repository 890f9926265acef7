//! What goes wrong in a case.

use kernel_trace::finding::Finding;

use super::case::Case;
use crate::differences::Mismatch;
use crate::launch::failure::LaunchFailure;
use crate::replay::compare::Tolerance;
use crate::types::datatype::DataType;

pub(super) enum Fault {
    /// With the right values of each output that has others.
    Wrong(Mismatch, Vec<Expected>),
    /// The kernel does not run to its end.
    Stops(LaunchFailure),
    /// With how the compiler ended, and its last words.
    CrashesCompiler(String),
}

pub(super) struct Expected {
    /// The argument's.
    pub name: String,
    pub datatype: DataType,
    pub bytes: Vec<u8>,
    pub tolerance: Tolerance,
}

/// A case, and the fault that it has shown.
pub(super) struct Shown {
    pub case: Case,
    pub fault: Fault,
    /// The errors that the checks find in its launch.
    pub findings: Vec<Finding>,
    /// What they could not look at.
    pub unchecked: Option<String>,
}

impl Shown {
    /// As a clause.
    pub fn summary(&self) -> String {
        let kernel = self.case.launch.as_ref().map_or("", |launch| launch.kernel());
        match &self.fault {
            Fault::Wrong(mismatch, _) => format!("the kernel {kernel} {}", mismatch.clause()),
            Fault::Stops(failure) => {
                format!("in the kernel {kernel}, {}", failure.to_string().lines().next().unwrap_or_default())
            }
            Fault::CrashesCompiler(words) => cause(words).join(": "),
        }
    }

    /// What is equal in two that have the same fault.
    pub fn identity(&self) -> String {
        let words = |text: &str| {
            let lines = cause(text).join(" ");
            let words =
                lines.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit() || c == '/'));
            words.take(WORDS).collect::<Vec<_>>().join(" ")
        };
        let fault = match &self.fault {
            Fault::Wrong(..) => String::new(),
            Fault::Stops(failure) => words(&failure.to_string()),
            Fault::CrashesCompiler(text) => words(text),
        };
        let codes: std::collections::BTreeSet<_> = self.findings.iter().map(|finding| finding.code.name).collect();
        format!("{fault} {codes:?} {}", self.unchecked.is_some())
    }
}

/// How many of a crash's words are taken for its cause. Later ones tend to quote the program.
const WORDS: usize = 16;

/// How a process ended, and the first of its last words that gives a reason.
fn cause(text: &str) -> Vec<&str> {
    let is_reason = |line: &&str| ["ERROR", "Assertion", "UNREACHABLE", "fatal"].iter().any(|word| line.contains(word));
    text.lines().take(1).chain(text.lines().skip(1).find(is_reason)).collect()
}
