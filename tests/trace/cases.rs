//! Traces each file of `fixtures/checks`, and holds it to what its own comments say.
//!
//! A comment that starts with `//#` is a directive. A case starts at `trace`, and has the directives up to the next.
//!
//! | Directive | Meaning |
//! |---|---|
//! | `trace: FLAGS` | The file is traced with these flags. |
//! | `launch: JSON` | The keys of a launch file, for what flags cannot say. It may go on in further such lines. |
//! | `on: NAME ...` | Only these runtimes can run it: `intel`, `pocl` or `rusticl`. |
//! | `finds: CODE X[,Y,Z] END` | This line has that finding, first in that work-item, and its message has that end. |
//! | `not-checked: START` | This line is listed as not checked, for a reason with that start. |
//! | `prints: TEXT` | The text of the trace has this. |
//!
//! A case has no other finding than those that it states, and nothing else that is not checked. `OCLDBG_TEST_CASES=race,barrier`
//! runs only the files that have such a word in their names.

use serde_json::{Value, json};

use super::list;
use crate::support::{On, Sandbox, entries, fixture, skip};

#[derive(Default)]
struct Case {
    flags: String,
    launch: String,
    runtimes: Vec<On>,
    /// Each with its line, what it starts with, and what it ends with.
    remarks: Vec<(u64, String, String)>,
    texts: Vec<String>,
}

fn read_cases(text: &str) -> Result<Vec<Case>, String> {
    let mut cases = Vec::<Case>::new();
    let directives = |(line, text)| str::split(text, "//#").skip(1).map(move |directive| (line, directive));
    for (line, directive) in (1..).zip(text.lines()).flat_map(directives) {
        let wrong = |problem: &str| format!("line {line}: {problem}");
        let (name, value) = directive.split_once(':').ok_or_else(|| wrong("a directive has a colon"))?;
        let (name, value) = (name.trim(), value.trim());
        cases.extend((name == "trace").then(Case::default));
        let case = cases.last_mut().ok_or_else(|| wrong("no case has been started"))?;
        match (name, &value.splitn(3, ' ').collect::<Vec<_>>()[..]) {
            ("trace", _) => case.flags = value.into(),
            ("launch", _) => case.launch += value,
            ("on", _) => {
                for name in value.split(' ') {
                    let known = super::RUNTIMES.into_iter().find(|on| format!("{on:?}").eq_ignore_ascii_case(name));
                    case.runtimes.push(known.ok_or_else(|| wrong("there is no such runtime"))?);
                }
            }
            ("finds", [code, item, end]) => case.remarks.push((line, format!("{code} {item} "), (*end).into())),
            ("not-checked", _) => case.remarks.push((line, format!("not-checked {value}"), String::new())),
            ("prints", _) => case.texts.push(value.into()),
            _ => return Err(wrong("there is no such directive")),
        }
    }
    if cases.is_empty() { Err("it has no case".into()) } else { Ok(cases) }
}

/// The findings of a trace and what it did not check, by their lines.
fn remarks(trace: &Value) -> Vec<(u64, String)> {
    let line = |entry: &Value| entry["line"].as_u64().unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let findings = list(&trace["findings"]).iter().map(|found| {
        let item: Vec<_> = found["work_item"].as_array().into_iter().flatten().map(Value::to_string).collect();
        let item = item.join(",");
        (line(found), format!("{} {} {}", text(&found["code"]), item.trim_end_matches(",0"), text(&found["message"])))
    });
    let gaps =
        list(&trace["not_checked"]).iter().map(|gap| (line(gap), format!("not-checked {}", text(&gap["reason"]))));
    let mut remarks: Vec<_> = findings.chain(gaps).collect();
    remarks.sort_by_key(|(line, _)| *line);
    remarks
}

/// Gives what is wrong with it.
fn run_case(on: On, device: &str, file: &str, case: &Case) -> Option<String> {
    let sandbox = Sandbox::with(&[]);
    sandbox.copy(&format!("checks/{file}"), file);
    let mut command = format!("trace {file} {device} {}", case.flags);
    if !case.launch.is_empty() {
        let mut launch: Value = serde_json::from_str(&format!("{{{}}}", case.launch)).unwrap();
        (launch["format"], launch["program"]) =
            (json!(1), json!({"units": [{"sources": [file], "options": ""}], "root": "."}));
        sandbox.write("case.launch.json", launch.to_string());
        command = format!("trace case.launch.json {device} {}", case.flags);
    }
    let traced = sandbox.run(on, &format!("{command} --format json"));
    let has_findings = case.remarks.iter().any(|(_, start, _)| !start.starts_with("not-checked"));
    let wrong = |problem: String| Some(format!("{file}: {command}\n{problem}\n"));
    if on == On::Machine && traced.stderr.contains("has no image support") {
        skip(&format!("a case of {file} needs images, and the device has none"));
        return None;
    } else if traced.code > 1 || !traced.json()["failure"].is_null() {
        return wrong(traced.all());
    }
    let found = remarks(&traced.json());
    let is_stated = |((line, text), (at, start, end)): (&(u64, String), &(u64, String, String))| {
        line == at && text.starts_with(start) && text.ends_with(end)
    };
    let is_right = found.len() == case.remarks.len() && found.iter().zip(&case.remarks).all(is_stated);
    if !is_right || traced.code != i32::from(has_findings) {
        let extra = found.iter().filter(|it| !case.remarks.iter().any(|stated| is_stated((it, stated))));
        let missing = case.remarks.iter().filter(|stated| !found.iter().any(|it| is_stated((it, stated))));
        let lines =
            extra.map(|it| format!("\n  not stated: {it:?}")).chain(missing.map(|it| format!("\n  missing: {it:?}")));
        return wrong(format!("status {}{}", traced.code, String::from_iter(lines)));
    }
    let printed = (!case.texts.is_empty()).then(|| sandbox.run(on, &command).all())?;
    let missing = case.texts.iter().find(|text| !printed.contains(*text))?;
    wrong(format!("no {missing:?} in\n{printed}"))
}

/// `device` has the flags that choose one.
pub fn run_all(on: On, device: &str) {
    let mut problems = Vec::new();
    let chosen = std::env::var("OCLDBG_TEST_CASES").unwrap_or_default();
    for file in entries(&fixture("checks")).into_iter().filter(|file| chosen.split(',').any(|part| file.contains(part)))
    {
        let text = std::fs::read_to_string(fixture("checks").join(&file)).unwrap();
        let cases = read_cases(&text).unwrap_or_else(|problem| panic!("{file}: {problem}"));
        let can_run = |case: &&Case| case.runtimes.is_empty() || case.runtimes.contains(&on);
        problems.extend(cases.iter().filter(can_run).filter_map(|case| run_case(on, device, &file, case)));
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn on_intel() {
    need!(On::Intel, "clang-16");
    run_all(On::Intel, "");
}

#[test]
fn on_pocl() {
    need!(On::Pocl, "clang-16");
    run_all(On::Pocl, "");
}

#[test]
fn on_rusticl() {
    need!(On::Rusticl);
    run_all(On::Rusticl, "");
}

#[test]
fn a_mistyped_directive_is_refused() {
    for (text, problem) in [
        ("kernel void k() {}", "it has no case"),
        ("//# prints: x", "line 1: no case has been started"),
        ("//# trace:\n//# find: out-of-bounds 0 x", "line 2: there is no such directive"),
        ("//# trace:\n//# finds: out-of-bounds", "line 2: there is no such directive"),
        ("//# trace:\n//# on: pcl", "line 2: there is no such runtime"),
    ] {
        assert_eq!(read_cases(text).err().as_deref(), Some(problem));
    }
}
