//! JUnit XML: a test suite for each object, and a test case for each kernel.

use std::collections::HashSet;
use std::io::{self, Write};

use dwarf_check::{Finding, Object, Severity};

use super::{Results, names, text};
use crate::output::clean;

struct Case<'a> {
    /// `None` stands for an object of which no kernel could be listed.
    kernel: Option<&'a str>,
    findings: Vec<&'a Finding>,
}

impl Case<'_> {
    fn error(&self) -> Option<&Finding> {
        self.findings.iter().copied().find(|finding| finding.severity == Severity::Error)
    }
}

pub fn write(out: &mut dyn Write, results: &Results) -> io::Result<()> {
    let suites: Vec<_> = results.objects().map(|object| (object, cases(object))).collect();
    let errors = results.troubles.len();
    let tests = suites.iter().map(|(_, cases)| cases.len()).sum::<usize>() + errors;
    let failed: usize = suites.iter().map(|(_, cases)| failures(cases)).sum();

    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<testsuites name="ocldbg check" tests="{tests}" failures="{failed}" errors="{errors}">"#)?;
    for (object, cases) in suites.iter().filter(|(_, cases)| !cases.is_empty()) {
        write_suite(out, object, cases)?;
    }
    if errors > 0 {
        writeln!(out, r#"  <testsuite name="inputs" tests="{errors}" failures="0" errors="{errors}">"#)?;
        for trouble in results.troubles.iter().map(|trouble| escape(trouble)) {
            writeln!(
                out,
                r#"    <testcase classname="inputs" name="{trouble}"><error message="{trouble}"/></testcase>"#
            )?;
        }
        writeln!(out, "  </testsuite>")?;
    }
    writeln!(out, "</testsuites>")
}

fn cases(object: &Object) -> Vec<Case<'_>> {
    if object.kernels.is_empty() && object.failed() {
        return vec![Case { kernel: None, findings: object.findings.iter().collect() }];
    }
    let about: Vec<HashSet<_>> = object.findings.iter().map(|finding| finding.kernels.iter().collect()).collect();
    let findings_of = |name| {
        let applies = object.findings.iter().zip(&about).filter(|(_, about)| about.is_empty() || about.contains(name));
        applies.map(|(finding, _)| finding).collect()
    };
    object
        .kernels
        .iter()
        .map(|kernel| Case { kernel: Some(&kernel.name), findings: findings_of(&kernel.name) })
        .collect()
}

fn failures(cases: &[Case<'_>]) -> usize {
    cases.iter().filter(|case| case.error().is_some()).count()
}

fn write_suite(out: &mut dyn Write, object: &Object, cases: &[Case<'_>]) -> io::Result<()> {
    let (suite, tests, failed) = (escape(&text::title(object)), cases.len(), failures(cases));
    writeln!(out, r#"  <testsuite name="{suite}" tests="{tests}" failures="{failed}" errors="0">"#)?;
    for case in cases {
        let name = escape(&case.kernel.map_or_else(|| "(whole object)".into(), names::full));
        write!(out, r#"    <testcase classname="{suite}" name="{name}""#)?;
        let Some(error) = case.error() else {
            writeln!(out, "/>")?;
            continue;
        };
        write!(out, r#"><failure type="{}" message="{}">"#, error.code, escape(&error.message))?;
        for finding in case.findings.iter().filter(|finding| finding.severity == Severity::Error) {
            writeln!(out, "{}: {}\nhelp: {}", finding.code, escape(&finding.message), escape(&finding.help))?;
        }
        writeln!(out, "</failure></testcase>")?;
    }
    let warnings: Vec<_> = object.findings.iter().filter(|finding| finding.severity < Severity::Error).collect();
    if !warnings.is_empty() {
        write!(out, "    <system-out>")?;
        for finding in warnings {
            writeln!(out, "{}[{}]: {}", finding.severity, finding.code, escape(&finding.message))?;
        }
        writeln!(out, "</system-out>")?;
    }
    writeln!(out, "  </testsuite>")
}

fn escape(text: &str) -> String {
    // XML forbids these two even as references.
    let text = clean(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
