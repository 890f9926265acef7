//! JUnit XML: a test suite for each object or run, and a test case for each kernel.

use std::io::{self, Write};

use kernel_trace::finding::Severity;

use super::report::{Report, Suite};
use crate::output::clean;

pub fn write(out: &mut dyn Write, report: &dyn Report) -> io::Result<()> {
    let (suites, mut omissions) = (report.suites(), report.omissions());
    omissions.retain(|(severity, _)| *severity == Severity::Error);
    let (command, errors) = (report.command(), omissions.len());
    let tests = suites.iter().map(|suite| suite.cases.len()).sum::<usize>() + errors;
    let failed: usize = suites.iter().map(failures).sum();

    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<testsuites name="ocldbg {command}" tests="{tests}" failures="{failed}" errors="{errors}">"#)?;
    for suite in suites.iter().filter(|suite| !suite.cases.is_empty()) {
        write_suite(out, suite)?;
    }
    if errors > 0 {
        writeln!(out, r#"  <testsuite name="inputs" tests="{errors}" failures="0" errors="{errors}">"#)?;
        for text in omissions.iter().map(|(_, text)| escape(text)) {
            writeln!(out, r#"    <testcase classname="inputs" name="{text}"><error message="{text}"/></testcase>"#)?;
        }
        writeln!(out, "  </testsuite>")?;
    }
    writeln!(out, "</testsuites>")
}

fn failures(suite: &Suite) -> usize {
    suite.cases.iter().filter(|case| !case.failures.is_empty()).count()
}

fn write_suite(out: &mut dyn Write, suite: &Suite) -> io::Result<()> {
    let (name, tests, failed) = (escape(&suite.name), suite.cases.len(), failures(suite));
    writeln!(out, r#"  <testsuite name="{name}" tests="{tests}" failures="{failed}" errors="0">"#)?;
    for case in &suite.cases {
        write!(out, r#"    <testcase classname="{name}" name="{}""#, escape(&case.name))?;
        let Some(first) = case.failures.first() else {
            writeln!(out, "/>")?;
            continue;
        };
        write!(out, r#"><failure type="{}" message="{}">"#, first.code, escape(&first.message))?;
        for failure in &case.failures {
            writeln!(out, "{}: {}", failure.code, escape(&failure.message))?;
            failure.details.iter().try_for_each(|line| writeln!(out, "{}", escape(line)))?;
        }
        writeln!(out, "</failure></testcase>")?;
    }
    if !suite.remarks.is_empty() {
        write!(out, "    <system-out>")?;
        suite.remarks.iter().try_for_each(|line| writeln!(out, "{}", escape(line)))?;
        writeln!(out, "</system-out>")?;
    }
    writeln!(out, "  </testsuite>")
}

fn escape(text: &str) -> String {
    // XML forbids these two even as references.
    let text = clean(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    quick_xml::escape::escape(text).into()
}
