//! What the formats need to know of a command's results.

use std::io::{self, Write};
use std::path::PathBuf;

use kernel_trace::finding::{Severity, Verdict};
use serde_json::Value;

use super::checkout::Checkout;
use super::codes::Explanation;

/// The results of one command. Their text and their JSON are their own, and the formats of CI systems are shared.
pub trait Report {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()>;

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()>;

    /// Such as `check`.
    fn command(&self) -> &str;

    fn verdict(&self) -> Verdict;

    /// The codes that its findings can have, in the order in which they are shown.
    fn codes(&self) -> Vec<Explanation>;

    fn annotations(&self, checkout: &Checkout) -> Vec<Annotation>;

    fn suites(&self) -> Vec<Suite>;

    /// What was not checked. Each is an error if it keeps the command from passing, and else a warning.
    fn omissions(&self) -> Vec<(Severity, String)>;

    /// The lines that end a log.
    fn summary(&self) -> Vec<String>;

    fn totals(&self) -> Value;

    /// Whether a format that would leave out some findings is to list them all.
    fn is_verbose(&self) -> bool;

    /// Says that `number` more findings with this code were left out.
    fn more(&self, code: &str, number: usize) -> String;
}

/// A file, by its path from the root of the checkout if it is below that, and a line of it.
#[derive(Clone)]
pub struct Anchor {
    pub file: PathBuf,
    pub line: Option<u64>,
}

/// A finding, as a CI system attaches it to a line.
pub struct Annotation {
    pub code: &'static str,
    pub severity: Severity,
    /// All that there is to say, made harmless, and without colour.
    pub text: String,
    pub anchor: Anchor,
    /// The other side of a race.
    pub related: Option<Anchor>,
    pub kernels: Vec<String>,
    pub compiler_errors: Vec<CompilerError>,
    /// Further keys for SARIF.
    pub properties: Value,
}

#[derive(Clone)]
pub struct CompilerError {
    pub file: PathBuf,
    pub line: u64,
    pub column: u64,
    pub message: String,
}

/// The test cases of one code object, or of one run.
pub struct Suite {
    pub name: String,
    pub cases: Vec<Case>,
    /// The lines about what fails no case.
    pub remarks: Vec<String>,
}

/// A kernel, as a test case.
pub struct Case {
    pub name: String,
    pub failures: Vec<Failure>,
}

pub struct Failure {
    pub code: &'static str,
    pub message: String,
    /// The lines that follow the message.
    pub details: Vec<String>,
}
