//! The results of checking launches, as the formats see them.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use kernel_trace::finding::{Finding, NotChecked, Results, Severity, Site, Verdict};
use serde_json::{Value, json};

use super::text::{self, Style};
use crate::findings::checkout::Checkout;
use crate::findings::codes::{self, Explanation};
use crate::findings::report::{Anchor, Annotation, Case, Failure, Report, Suite};
use crate::output::{self, clean, count, shell_word};

/// The test case of a finding that belongs to no launch.
const HOST: &str = "(host)";

pub struct Shown<'a> {
    /// Such as `trace`.
    pub command: &'a str,
    /// What was run. A finding with no line is attached to this file.
    pub input: &'a Path,
    pub results: &'a Results,
}

impl Shown<'_> {
    fn count(&self, severity: Severity) -> usize {
        self.results.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}

fn kernel(finding: &Finding) -> Option<&str> {
    finding.launch.as_ref().map(|launch| &*launch.kernel)
}

/// What follows the message where the reader has no terminal to ask for more.
fn details(finding: &Finding) -> Vec<String> {
    let mut lines = text::details(finding, &Style { names_device: true, ..Style::default() });
    lines.extend(finding.recording.iter().map(|file| format!("recorded in {}", shell_word(&file.to_string_lossy()))));
    lines.push(format!("help: {}", finding.code.cure));
    lines
}

impl Report for Shown<'_> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        for finding in &self.results.findings {
            writeln!(out, "{}\n", text::finding(finding, &Style::default()))?;
        }
        writeln!(out, "{}{}", text::not_checked(&self.results.not_checked), self.summary().join("\n"))
    }

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        crate::findings::json::write_document(out, self.results)
    }

    fn command(&self) -> &str {
        self.command
    }

    fn verdict(&self) -> Verdict {
        self.results.verdict()
    }

    fn codes(&self) -> Vec<Explanation> {
        codes::of_launches().collect()
    }

    fn annotations(&self, checkout: &Checkout) -> Vec<Annotation> {
        let anchor = |site: &Site| {
            let at = site.location.as_ref()?;
            Some(Anchor { file: checkout.name(&at.file), line: Some(at.line).filter(|&line| line > 0) })
        };
        let annotation = |finding: &Finding| {
            let whole =
                || Anchor { file: checkout.name(finding.recording.as_deref().unwrap_or(self.input)), line: None };
            Annotation {
                code: finding.code.name,
                severity: finding.severity,
                text: format!("{}\n{}", output::lines(finding.message().trim_end()), details(finding).join("\n")),
                anchor: anchor(&finding.site).unwrap_or_else(whole),
                related: finding.other.as_ref().and_then(anchor),
                kernels: kernel(finding).into_iter().map(Into::into).collect(),
                compiler_errors: Vec::new(),
                properties: json!(finding),
            }
        };
        self.results.findings.iter().map(annotation).collect()
    }

    fn suites(&self) -> Vec<Suite> {
        let mut failures: BTreeMap<_, _> = self.results.kernels.iter().map(|name| (&**name, Vec::new())).collect();
        let mut remarks = Vec::new();
        for finding in &self.results.findings {
            let (code, message) = (finding.code.name, finding.message());
            let failures = failures.entry(kernel(finding).unwrap_or(HOST)).or_default();
            match finding.severity {
                Severity::Error => failures.push(Failure { code, message, details: details(finding) }),
                severity => remarks.push(format!("{severity}[{code}]: {message}")),
            }
        }
        remarks.extend(self.omissions().into_iter().filter(|(it, _)| *it < Severity::Error).map(|(_, text)| text));
        let cases = failures.into_iter().map(|(name, failures)| Case { name: name.into(), failures }).collect();
        vec![Suite { name: self.input.to_string_lossy().into(), cases, remarks }]
    }

    fn omissions(&self) -> Vec<(Severity, String)> {
        let omission = |(entry, what): (&NotChecked, String)| {
            let advice = entry.advice.as_ref().map(|advice| format!("; {}", clean(advice))).unwrap_or_default();
            (if entry.is_whole { Severity::Error } else { Severity::Warning }, format!("not checked: {what}{advice}"))
        };
        text::omissions(&self.results.not_checked).into_iter().map(omission).collect()
    }

    fn summary(&self) -> Vec<String> {
        let (errors, warnings) = (self.count(Severity::Error), self.count(Severity::Warning));
        let verdict = crate::findings::text::verdict(self.verdict(), errors, warnings);
        vec![format!("{verdict}, in {}.", text::launches(self.results.launches))]
    }

    fn totals(&self) -> Value {
        let (errors, warnings) = (self.count(Severity::Error), self.count(Severity::Warning));
        json!({"launches": self.results.launches, "errors": errors, "warnings": warnings})
    }

    fn is_verbose(&self) -> bool {
        false
    }

    fn more(&self, _: &str, number: usize) -> String {
        format!("the same goes for {}; the other formats list all", count(number, "more place"))
    }
}
