//! Shows the results of a check, in one module for each format.
//!
//! Names and messages come from binaries, so every format escapes them.

mod github;
mod json;
mod junit;
pub mod names;
mod sarif;
pub mod text;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use dwarf_check::{Finding, Level, Object, Rule, Severity, SourceState};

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
        Format::Json => json::write(out, results),
        Format::Sarif => sarif::write(out, results),
        Format::Junit => junit::write(out, results),
        Format::Github => github::write(out, results, verbose),
    }
}

#[derive(Default)]
pub struct Results {
    pub checked: Vec<Checked>,
    /// How many files held no kernels.
    pub skipped: usize,
    /// Why something that was asked for could not be checked.
    pub troubles: Vec<String>,
}

pub struct Checked {
    /// The file on disk that holds the object.
    pub file: String,
    pub object: Object,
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

    /// Errors first.
    fn groups(&self) -> Vec<Group<'_>> {
        let key = |finding: &Finding| {
            (std::cmp::Reverse(finding.severity), Rule::all().iter().position(|rule| rule.code == finding.code))
        };
        let mut findings: Group<'_> = self.findings().collect();
        findings.sort_by_cached_key(|(_, finding)| key(finding));
        findings.chunk_by(|a, b| (a.1.severity, a.1.code) == (b.1.severity, b.1.code)).map(<[_]>::to_vec).collect()
    }

    fn totals(&self) -> Totals {
        let mut totals = Totals { skipped_files: self.skipped, ..Totals::default() };
        for object in self.objects() {
            totals.objects += usize::from(!object.kernels.is_empty() || !object.failed());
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
        Totals { errors: count(Severity::Error), warnings: count(Severity::Warning), ..totals }
    }
}

/// The file and line for a CI system to attach a finding to: its source if that is in the checkout, else the binary.
fn anchor(checked: &Checked, finding: &Finding) -> (PathBuf, Option<u64>) {
    let here = std::env::current_dir().unwrap_or_default();
    let relative = |path: &Path| path.strip_prefix(&here).or(path.strip_prefix(".")).unwrap_or(path).to_owned();
    let first = checked.object.kernels.iter().find(|kernel| finding.kernels.first() == Some(&kernel.name));
    let is_there = first.is_some_and(|kernel| kernel.source != SourceState::Missing);
    let source =
        finding.location.as_ref().filter(|_| is_there).map(|location| (relative(&location.file), Some(location.line)));
    let is_inside = |path: &Path| path.components().all(|part| matches!(part, std::path::Component::Normal(_)));
    source.filter(|(file, _)| is_inside(file)).unwrap_or_else(|| (relative(checked.file.as_ref()), None))
}
