//! The results of `check`, as the formats see them.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;

use dwarf_check::{Finding, Object, Severity, SourceState};
use kernel_trace::finding::Verdict;
use serde_json::{Value, json};

use super::results::{Checked, Results};
use super::text;
use crate::findings::checkout::Checkout;
use crate::findings::codes::{self, Explanation};
use crate::findings::names;
use crate::findings::report::{Anchor, Annotation, Case, Failure, Report, Suite};

/// How many of a finding's kernels an annotation has. Services refuse logs that grow too large.
const MAX_KERNELS: usize = 20;

pub struct Shown<'a> {
    pub results: &'a Results,
    pub verbose: bool,
}

impl Report for Shown<'_> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        text::write(out, self.results, self.verbose)
    }

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        super::json::write(out, self.results, self.verbose)
    }

    fn command(&self) -> &str {
        "check"
    }

    fn verdict(&self) -> Verdict {
        self.results.verdict()
    }

    fn codes(&self) -> Vec<Explanation> {
        codes::of_binaries().collect()
    }

    fn annotations(&self, checkout: &Checkout) -> Vec<Annotation> {
        let annotation = |(checked, finding): (&Checked, &Finding)| Annotation {
            code: finding.code,
            severity: finding.severity,
            text: text::plain(&checked.object, finding),
            anchor: anchor(checkout, checked, finding),
            related: None,
            kernels: finding.kernels.iter().take(MAX_KERNELS).cloned().collect(),
            compiler_errors: checked.compiler_errors.clone(),
            properties: json!({"object": checked.object.path, "target": checked.object.target}),
        };
        self.results.findings().map(annotation).collect()
    }

    fn suites(&self) -> Vec<Suite> {
        let remark = |finding: &Finding| format!("{}[{}]: {}", finding.severity, finding.code, finding.message);
        let suite = |object: &Object| Suite {
            name: text::title(object),
            cases: cases(object),
            remarks: object.findings.iter().filter(|it| it.severity < Severity::Error).map(remark).collect(),
        };
        self.results.objects().map(suite).collect()
    }

    fn omissions(&self) -> Vec<(Severity, String)> {
        self.results.troubles.iter().map(|trouble| (Severity::Error, trouble.clone())).collect()
    }

    fn summary(&self) -> Vec<String> {
        let mut lines = text::lists(self.results, self.verbose);
        lines.push(format!("{} {}.", text::totals(self.results), text::verdict(self.results)));
        lines
    }

    fn totals(&self) -> Value {
        json!(self.results.totals())
    }

    fn is_verbose(&self) -> bool {
        self.verbose
    }

    fn more(&self, code: &str, number: usize) -> String {
        text::more(code, number)
    }
}

/// The finding's source if that is in the checkout, else the binary.
fn anchor(checkout: &Checkout, checked: &Checked, finding: &Finding) -> Anchor {
    let inside = |file: &Path, line| Some(Anchor { file: checkout.inside(file)?, line: Some(line) });
    let error = checked.compiler_errors.iter().find_map(|error| inside(&error.file, error.line));
    let first = || checked.object.kernels.iter().find(|kernel| finding.kernels.first() == Some(&kernel.name));
    let location = finding.location.as_ref().filter(|_| first().is_some_and(|it| it.source != SourceState::Missing));
    let source = || location.and_then(|location| inside(&location.file, location.line));
    error.or_else(source).unwrap_or_else(|| Anchor { file: checkout.name(checked.file.as_ref()), line: None })
}

fn cases(object: &Object) -> Vec<Case> {
    let errors = || object.findings.iter().filter(|finding| finding.severity == Severity::Error);
    let failure = |finding: &Finding| Failure {
        code: finding.code,
        message: finding.message.clone(),
        details: vec![format!("help: {}", finding.help)],
    };
    if object.kernels.is_empty() && object.failed() {
        return vec![Case { name: "(whole object)".into(), failures: errors().map(failure).collect() }];
    }
    let about: Vec<HashSet<_>> = errors().map(|finding| finding.kernels.iter().collect()).collect();
    let case = |name: &String| {
        let applies = errors().zip(&about).filter(|(_, about)| about.is_empty() || about.contains(name));
        Case { name: names::full(name), failures: applies.map(|(finding, _)| failure(finding)).collect() }
    };
    object.kernels.iter().map(|kernel| case(&kernel.name)).collect()
}
