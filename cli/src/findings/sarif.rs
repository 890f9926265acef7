//! SARIF 2.1.0, as code-scanning services read it.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use kernel_trace::finding::{Severity, Verdict};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::checkout::Checkout;
use super::codes::Explanation;
use super::report::{Anchor, Annotation, Report};
use crate::output::clean;

pub fn write(out: &mut dyn Write, report: &dyn Report) -> io::Result<()> {
    let notification = |(level, text): (Severity, String)| json!({"level": level, "message": message(&clean(&text))});
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "ocldbg",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": report.codes().iter().map(rule).collect::<Value>(),
            }},
            "invocations": [{
                "executionSuccessful": report.verdict() != Verdict::Incomplete,
                "toolExecutionNotifications": report.omissions().into_iter().map(notification).collect::<Value>(),
            }],
            "results": report.annotations(&Checkout::find()).iter().map(result).collect::<Value>(),
            "properties": {"totals": report.totals()},
        }],
    });
    super::json::write_document(out, &log)
}

fn rule(rule: &Explanation) -> Value {
    json!({
        "id": rule.code,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.cause},
        "help": {"text": rule.cure},
    })
}

fn result(annotation: &Annotation) -> Value {
    // The schema wants them distinct, and a damaged object can list a name twice.
    let kernels: std::collections::BTreeSet<_> = annotation.kernels.iter().collect();
    let kernels = kernels.iter().map(|name| json!({"decoratedName": name, "kind": "function"}));
    let mut result = json!({
        "ruleId": annotation.code,
        "level": annotation.severity,
        "message": message(&annotation.text),
        "locations": [{"physicalLocation": place(&annotation.anchor), "logicalLocations": kernels.collect::<Value>()}],
        "properties": annotation.properties,
    });
    if let Some(related) = &annotation.related {
        result["relatedLocations"] = json!([{"physicalLocation": place(related)}]);
    }
    result
}

fn place(Anchor { file, line }: &Anchor) -> Value {
    let mut place = json!({"artifactLocation": {"uri": uri(file)}});
    if let Some(line) = line {
        place["region"] = json!({"startLine": line});
    }
    place
}

/// In a message, brackets would make a link (section 3.11.6) and braces a placeholder (section 3.11.5).
fn message(text: &str) -> Value {
    let text = text.replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}");
    json!({"text": text})
}

fn uri(path: &Path) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let encoded = percent_encode(path.as_os_str().as_bytes(), RESERVED).to_string();
    if path.is_absolute() { format!("file://{encoded}") } else { encoded }
}
