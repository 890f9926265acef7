//! The objects that were checked, and the sums over them.

use dwarf_check::{Finding, Level, Object, Rule, Severity};
use kernel_trace::finding::Verdict;

use super::changes::Comparison;
use crate::findings::report::CompilerError;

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

/// A file in which nothing was checked.
#[derive(Clone, serde::Serialize)]
pub struct Skip {
    pub path: String,
    pub reason: &'static str,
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

#[derive(Default, serde::Serialize)]
pub struct Totals {
    pub objects: usize,
    pub kernels: usize,
    pub variables: usize,
    pub lines: usize,
    pub none: usize,
    pub errors: usize,
    pub warnings: usize,
    pub skipped_files: usize,
    pub excluded: usize,
    pub in_baseline: usize,
}

/// The findings that share a code and a severity.
pub type Group<'a> = Vec<(&'a Checked, &'a Finding)>;

impl Results {
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.checked.iter().map(|checked| &checked.object)
    }

    /// An input that could not be read comes before any finding, as the command was given something wrong.
    pub fn verdict(&self) -> Verdict {
        if !self.troubles.is_empty() || self.checked.is_empty() {
            Verdict::Incomplete
        } else if self.objects().any(Object::failed) {
            Verdict::Failed
        } else {
            Verdict::Passed
        }
    }

    pub(super) fn findings(&self) -> impl Iterator<Item = (&Checked, &Finding)> {
        self.checked.iter().flat_map(|checked| checked.object.findings.iter().map(move |finding| (checked, finding)))
    }

    /// Errors first. What the baseline excuses is left out unless `all` are wanted.
    pub(super) fn groups(&self, all: bool) -> Vec<Group<'_>> {
        let key = |finding: &Finding| {
            (std::cmp::Reverse(finding.severity), Rule::all().iter().position(|rule| rule.code == finding.code))
        };
        let mut findings: Group<'_> = self.findings().filter(|(_, it)| all || it.severity > Severity::Note).collect();
        findings.sort_by_cached_key(|(_, finding)| key(finding));
        findings.chunk_by(|a, b| (a.1.severity, a.1.code) == (b.1.severity, b.1.code)).map(<[_]>::to_vec).collect()
    }

    pub(super) fn totals(&self) -> Totals {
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
