//! Shows the results of a check, in one module for each format.
//!
//! Names and messages come from binaries, so every format escapes them.

mod anchor;
mod changes;
mod github;
mod json;
mod junit;
pub mod names;
mod sarif;
pub mod text;

use std::io::{self, Write};
use std::path::PathBuf;

pub use changes::{Change, Comparison, Growth};
use dwarf_check::{Finding, Level, Object, Rule, Severity};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    /// For people
    #[default]
    Text,
    /// Every object, kernel and finding
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML, with a test case for each kernel
    Junit,
    /// Annotations for GitHub Actions
    Github,
}

pub fn write(out: &mut dyn Write, results: &Results, format: Format, verbose: bool) -> io::Result<()> {
    match format {
        Format::Text => text::write(out, results, verbose),
        Format::Json => json::write(out, results, verbose),
        Format::Sarif => sarif::write(out, results),
        Format::Junit => junit::write(out, results),
        Format::Github => github::write(out, results, verbose),
    }
}

#[derive(Default)]
pub struct Results {
    pub checked: Vec<Checked>,
    pub skipped: Vec<Skip>,
    /// Why something that was asked for could not be checked.
    pub troubles: Vec<String>,
    /// Set if there is a baseline. The findings that it excuses are notes.
    pub comparison: Option<Comparison>,
}

pub struct Checked {
    /// The file on disk that holds the object.
    pub file: String,
    pub object: Object,
    /// Whether its capture says that we turned optimisation off.
    pub is_unoptimised: bool,
    /// Why its build failed.
    pub compiler_errors: Vec<CompilerError>,
}

impl Checked {
    pub fn new(file: &str, object: Object) -> Self {
        Self { file: file.into(), object, is_unoptimised: false, compiler_errors: Vec::new() }
    }
}

pub struct CompilerError {
    pub file: PathBuf,
    pub line: u64,
    pub column: u64,
    pub message: String,
}

/// A file in which nothing was checked.
#[derive(Clone, serde::Serialize)]
pub struct Skip {
    pub path: String,
    reason: &'static str,
    #[serde(rename = "excluded")]
    pub is_excluded: bool,
}

impl Skip {
    pub fn new(path: String, reason: &'static str) -> Self {
        Self { path, reason, is_excluded: false }
    }

    pub fn excluded(path: String) -> Self {
        Self { path, reason: "--exclude matches it", is_excluded: true }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Passed,
    Failed,
    Incomplete,
}

#[derive(Default, serde::Serialize)]
struct Totals {
    objects: usize,
    kernels: usize,
    variables: usize,
    lines: usize,
    none: usize,
    errors: usize,
    warnings: usize,
    skipped_files: usize,
    excluded: usize,
    in_baseline: usize,
}

/// The findings that share a code and a severity.
type Group<'a> = Vec<(&'a Checked, &'a Finding)>;

impl Results {
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.checked.iter().map(|checked| &checked.object)
    }

    pub fn verdict(&self) -> Verdict {
        if !self.troubles.is_empty() || self.checked.is_empty() {
            Verdict::Incomplete
        } else if self.objects().any(Object::failed) {
            Verdict::Failed
        } else {
            Verdict::Passed
        }
    }

    fn findings(&self) -> impl Iterator<Item = (&Checked, &Finding)> {
        self.checked.iter().flat_map(|checked| checked.object.findings.iter().map(move |finding| (checked, finding)))
    }

    /// Errors first. What the baseline excuses is left out unless `all` are wanted.
    fn groups(&self, all: bool) -> Vec<Group<'_>> {
        let key = |finding: &Finding| {
            (std::cmp::Reverse(finding.severity), Rule::all().iter().position(|rule| rule.code == finding.code))
        };
        let mut findings: Group<'_> = self.findings().filter(|(_, it)| all || it.severity > Severity::Note).collect();
        findings.sort_by_cached_key(|(_, finding)| key(finding));
        findings.chunk_by(|a, b| (a.1.severity, a.1.code) == (b.1.severity, b.1.code)).map(<[_]>::to_vec).collect()
    }

    fn totals(&self) -> Totals {
        let excluded = self.skipped.iter().filter(|skip| skip.is_excluded).count();
        let mut totals = Totals { skipped_files: self.skipped.len() - excluded, excluded, ..Totals::default() };
        for object in self.objects() {
            totals.objects += usize::from(!object.kernels.is_empty() || object.findings.is_empty());
            totals.kernels += object.kernels.len();
            for kernel in &object.kernels {
                *match kernel.level {
                    Level::Variables => &mut totals.variables,
                    Level::Lines => &mut totals.lines,
                    Level::None => &mut totals.none,
                } += 1;
            }
        }
        let count = |severity| self.findings().filter(|(_, finding)| finding.severity == severity).count();
        Totals {
            errors: count(Severity::Error),
            warnings: count(Severity::Warning),
            in_baseline: count(Severity::Note),
            ..totals
        }
    }
}
