//! SARIF 2.1.0, as code-scanning services read it.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use dwarf_check::{Finding, Rule};
use serde_json::{Value, json};

use super::anchor::Checkout;
use super::{Checked, Results, Verdict, text};
use crate::output::clean;

/// How many of a finding's kernels get a logical location. Services refuse logs that grow too large.
const MAX_KERNELS: usize = 20;

pub fn write(out: &mut dyn Write, results: &Results) -> io::Result<()> {
    let notification = |trouble: &String| json!({"level": "error", "message": message(&clean(trouble))});
    let checkout = Checkout::find();
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "ocldbg",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Rule::all().iter().map(|it| rule(it)).collect::<Value>(),
            }},
            "invocations": [{
                "executionSuccessful": results.verdict() != Verdict::Incomplete,
                "toolExecutionNotifications": results.troubles.iter().map(notification).collect::<Value>(),
            }],
            "results": results.findings().map(|(checked, finding)| result(checked, finding, &checkout)).collect::<Value>(),
            "properties": {"totals": results.totals()},
        }],
    });
    super::json::write_document(out, &log)
}

fn rule(rule: &Rule) -> Value {
    json!({
        "id": rule.code,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.cause},
        "help": {"text": rule.cure},
    })
}

fn result(checked: &Checked, finding: &Finding, checkout: &Checkout) -> Value {
    let (file, line) = checkout.anchor(checked, finding);
    let mut place = json!({"artifactLocation": {"uri": uri(&file)}});
    if let Some(line) = line {
        place["region"] = json!({"startLine": line});
    }
    // The schema wants them distinct, and a damaged object can list a name twice.
    let kernels: std::collections::BTreeSet<_> = finding.kernels.iter().take(MAX_KERNELS).collect();
    let kernels = kernels.iter().map(|name| json!({"decoratedName": name, "kind": "function"}));
    json!({
        "ruleId": finding.code,
        "level": finding.severity,
        "message": message(&text::plain(&checked.object, finding)),
        "locations": [{"physicalLocation": place, "logicalLocations": kernels.collect::<Value>()}],
        "properties": {"object": checked.object.path, "target": checked.object.target},
    })
}

/// In a message, brackets would make a link (section 3.11.6) and braces a placeholder (section 3.11.5).
fn message(text: &str) -> Value {
    let text = text.replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}");
    json!({"text": text})
}

fn uri(path: &Path) -> String {
    let encode = |&byte: &u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let encoded: String = path.as_os_str().as_bytes().iter().map(encode).collect();
    if path.is_absolute() { format!("file://{encoded}") } else { encoded }
}
