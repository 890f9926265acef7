//! The released exit statuses and JSON keys, from transcripts of each release itself.
//!
//! In a transcript, `1 $ COMMAND` is a shell command and its exit status. The indented lines under it are about the
//! JSON that it printed. Each starts with a path, in which `[]` stands for any element, and goes on with what some
//! object there had: `key:type`, `key=text`, or a bare `key` if its value was null.

use serde_json::Value;

use crate::support::{Finish, Finished, On, Sandbox};

/// Every value at a path such as `.builds[].device`.
fn at<'a>(document: &'a Value, path: &str) -> Vec<&'a Value> {
    path.replace("[]", ".[]").split('.').filter(|step| !step.is_empty()).fold(vec![document], |values, step| match step
    {
        "[]" => values.into_iter().filter_map(Value::as_array).flatten().collect(),
        key => values.into_iter().filter_map(|value| value.get(key)).collect(),
    })
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "bool",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn holds(fact: &str, object: &Value) -> bool {
    match (fact.split_once('='), fact.split_once(':')) {
        (Some((key, text)), _) => object[key] == text,
        (None, Some((key, wanted))) => type_of(&object[key]) == wanted,
        (None, None) => object.get(fact).is_some(),
    }
}

/// Runs a transcript's commands in order, and reports all that differs.
fn follow(transcript: &str, sandbox: &Sandbox, on: On) {
    let mut broken = Vec::new();
    let mut last: Option<(&str, Finished)> = None;
    for line in transcript.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(facts) = line.strip_prefix("  ") {
            let ((command, finished), (path, facts)) = (last.as_ref().unwrap(), facts.split_once(' ').unwrap());
            let document = finished.json();
            let objects = at(&document, path);
            let lost = facts.split(' ').filter(|fact| !objects.iter().any(|object| holds(fact, object)));
            broken.extend(lost.map(|fact| format!("`{command}` has no {fact} at {path}")));
        } else {
            let (status, command) = line.split_once(" $ ").unwrap();
            let script = format!(r#"ocldbg() {{ "$0" "$@"; }}; {command}"#);
            let finished = sandbox.command(on, "sh").args(["-c", &script, env!("CARGO_BIN_EXE_ocldbg")]).finish();
            if finished.code.to_string() != status {
                broken.push(format!("`{command}` exits with {}, not {status}\n{}", finished.code, finished.all()));
            }
            last = Some((command, finished));
        }
    }
    assert!(broken.is_empty(), "the release is broken:\n{}", broken.join("\n"));
}

fn sandbox(kernels: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with(kernels);
    sandbox.copy("format-1/.", ".");
    sandbox
}

#[test]
fn statuses_and_keys_with_no_runtime() {
    follow(include_str!("d06f317/no-runtime.txt"), &sandbox(&["vecadd.cl"]), On::Nothing);
}

#[test]
fn statuses_and_keys_on_amd() {
    need!(On::Amd);
    follow(include_str!("d06f317/amd.txt"), &sandbox(&["vecadd.cl", "one-line.cl"]), On::Amd);
}

#[test]
fn statuses_and_keys_on_intel() {
    need!(On::Intel, On::Oclgrind, "cc", "gdb", "ocloc");
    let sandbox = sandbox(&["vecadd.cl", "arguments.cl", "faults.cl"]);
    for host in ["launches", "scenarios"] {
        sandbox.compile_host(host, &["-lOpenCL"]);
    }
    follow(include_str!("d06f317/intel.txt"), &sandbox, On::Intel);
}

fn later_sandbox() -> Sandbox {
    let sandbox = Sandbox::with(&["simulation.cl", "vecadd.cl"]);
    sandbox.copy("release-0e13964/.", ".");
    sandbox.copy("hosts/simulation.py", ".");
    sandbox
}

#[test]
fn later_statuses_and_keys_with_no_runtime() {
    follow(include_str!("0e13964/no-runtime.txt"), &later_sandbox(), On::Nothing);
}

#[test]
fn later_statuses_and_keys_on_amd() {
    need!(On::Amd);
    follow(include_str!("0e13964/amd.txt"), &later_sandbox(), On::Amd);
}

#[test]
fn later_statuses_and_keys_on_intel() {
    need!(On::Intel, "clang-16");
    follow(include_str!("0e13964/intel.txt"), &later_sandbox(), On::Intel);
}
