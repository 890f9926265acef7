//! `trace`: what it records and checks, on every runtime that runs kernels.

mod generated;
mod inputs;
mod page;
mod questions;
mod real;

use serde_json::{Value, json};

use crate::support::{On, Sandbox, fixture};

/// The runtimes that run kernels at speed.
const RUNTIMES: [On; 3] = [On::Intel, On::Pocl, On::Rusticl];

/// With copies of these files of `fixtures/trace`.
fn sandbox(files: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    files.iter().for_each(|name| sandbox.copy(&format!("trace/{name}"), name));
    sandbox
}

/// The JSON of a trace that ends with `status`.
#[track_caller]
fn traced(sandbox: &Sandbox, on: On, arguments: &str, status: i32) -> Value {
    sandbox.run(on, &format!("trace --format json {arguments}")).exits(status).json()
}

fn list(value: &Value) -> &Vec<Value> {
    value.as_array().unwrap()
}

/// Each comment that follows code in a fixture, with its line.
fn comments(name: &str) -> Vec<(usize, String)> {
    let text = std::fs::read_to_string(fixture("trace").join(name)).unwrap();
    let comment = |(number, line): (usize, &str)| {
        let (code, comment) = line.split_once("// ")?;
        (!code.trim().is_empty()).then(|| (number, comment.to_owned()))
    };
    (1..).zip(text.lines()).filter_map(comment).collect()
}

#[test]
fn a_work_item_is_shown_line_by_line() {
    need!(On::Intel, "clang-16");
    let sandbox = Sandbox::with(&["barrier.cl"]);
    let flags = "barrier.cl --local 8 --arg in=iota --work-item 37";
    assert_eq!(
        sandbox.run(On::Intel, &format!("trace {flags}")).success().stdout,
        "reverse_group, work-item 37, on intel-cpu
barrier.cl:4  int gid = get_global_id(0);      gid = 37
barrier.cl:5  int lid = get_local_id(0);       lid = 5
barrier.cl:6  tile[lid] = in[gid];             tile[5] = 37
barrier.cl:7  barrier(CLK_LOCAL_MEM_FENCE);
barrier.cl:8  float mirrored = tile[7 - lid];  mirrored = 34
barrier.cl:9  out[gid] = mirrored;             out[37] = 34

0 findings in all work-items.
"
    );
    let trace = traced(&sandbox, On::Intel, flags, 0);
    let keys = ["format", "passed", "work_item", "truncated", "findings", "writers", "divergence", "not_checked"];
    assert_eq!(json!(keys.map(|key| &trace[key])), json!([1, true, [37, 0, 0], false, [], [], null, []]));
    let kinds: Vec<_> = list(&trace["events"]).iter().map(|event| &event["kind"]).collect();
    assert_eq!(kinds, ["parameter", "parameter", "assign", "assign", "store", "barrier", "assign", "store"]);
    let mirrored =
        json!({"file": "barrier.cl", "line": 8, "kind": "assign", "name": "mirrored", "value": 34.0, "depth": 0});
    assert_eq!(trace["events"][6], mirrored);
    assert!(trace["plain_seconds"].is_number(), "the plain kernel did not run");
    sandbox.assert_no_trace(&["barrier.cl"]);
}

fn language(on: On, flags: &str) {
    let sandbox = sandbox(&["language.cl", "language.h"]);
    let launch = "language.cl -k language --global 16 --arg a=iota --arg out[48]=fill:0 --arg spare=local:32";
    let text = sandbox.run(on, &format!("trace {launch} --work-item 5 {flags}")).success().never("not checked").stdout;
    let expected = comments("language.cl");
    assert!(expected.len() > 30);
    for (line, value) in expected {
        let mut rows = text.lines().filter(|row| row.starts_with(&format!("language.cl:{line} ")));
        // The row may quote the comment too.
        let is_right = |row: &str| row.replace(&format!("// {value}"), "").contains(&value);
        assert!(rows.any(is_right), "{on:?} {flags}: no {value:?} at line {line}\n{text}");
    }
    assert!(text.contains("language.h:7") && text.contains("x = 5, by = 3, returns 15"), "{text}");
}

#[test]
fn every_construct_keeps_its_meaning_and_gives_its_value() {
    need!(On::Intel, On::Pocl, "clang-16");
    language(On::Pocl, "--max-steps 100");
    language(On::Intel, "--options=-cl-std=CL3.0");
}

#[test]
fn every_construct_on_every_runtime_and_in_every_version() {
    need!(On::Cpus, On::Rusticl, "clang-16");
    language(On::Rusticl, "");
    language(On::Oclgrind, "");
    language(On::Intel, "--options='-cl-std=CL2.0 -cl-opt-disable -Werror -Wno-unevaluated-expression'");
    language(On::Pocl, "--options=-cl-std=CL3.0");
}

fn faults(on: On) {
    let sandbox = sandbox(&["bounds.cl"]);
    let trace =
        traced(&sandbox, on, "bounds.cl --global 8 --local 8 --arg a=iota --arg given=local:24 --arg zero=0", 1);
    let mut findings = list(&trace["findings"]).clone();
    findings.sort_by_key(|finding| finding["line"].as_u64());
    let expected = comments("bounds.cl");
    assert_eq!(findings.len(), expected.len(), "{on:?}: {findings:#?}");
    for (finding, (line, comment)) in findings.iter().zip(expected) {
        let [code, item, end] = comment.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{comment}") };
        let found = json!([finding["line"], finding["code"], finding["work_item"][0].to_string()]);
        assert_eq!(found, json!([line, code, item]), "{on:?}");
        assert!(finding["message"].as_str().unwrap().ends_with(end), "{on:?}: {finding}");
    }
    assert_eq!(json!([findings[0]["index"], findings[0]["length"], findings[0]["count"]]), json!([8, 8, 5]));
    assert_eq!(findings.last().unwrap()["operands"], json!([6, 0]));
    // The store through the stray pointer would have made it 99.
    let last = list(&trace["events"]).last().unwrap();
    assert_eq!(json!([last["name"], last["value"]]), json!(["b[0]", 11]), "{on:?}");
    assert!(trace["plain_seconds"].is_null() && trace["notes"][0].as_str().unwrap().contains("unsafe"));
}

#[test]
fn every_kind_of_fault_is_found_at_its_lowest_work_item_and_is_not_made() {
    need!(On::Intel, "clang-16");
    faults(On::Intel);
}

#[test]
fn every_kind_of_fault_on_the_other_runtimes() {
    need!(On::Pocl, On::Rusticl, "clang-16");
    [On::Pocl, On::Rusticl].into_iter().for_each(faults);
}

#[test]
fn an_overflow_that_nothing_else_sees_is_found_unless_it_is_ignored() {
    need!(On::Intel, "clang-16");
    let sandbox = sandbox(&["index-overflow.cl"]);
    let flags = "index-overflow.cl --global 16000 --arg n=196608 --arg m=16000";
    let trace = traced(&sandbox, On::Intel, flags, 1);
    let finding = &trace["findings"][0];
    assert_eq!(
        json!([finding["code"], finding["line"], finding["work_item"], finding["operands"], trace["work_item"]]),
        json!(["integer-overflow", 3, [10923, 0, 0], [10923, 196608], [10923, 0, 0]])
    );
    assert_eq!(traced(&sandbox, On::Intel, &format!("{flags} --ignore integer-overflow"), 0)["findings"], json!([]));
}

#[test]
fn loops_between_barriers_are_traced_in_the_chosen_work_group_on_pocl() {
    need!(On::Pocl, "clang-16");
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("trace/matmul.cl", "matmul.cl");
    let launch = "matmul.cl --global 32,32 --local 16,16 --arg n=32 --arg a=fill:1 --arg b=fill:2";
    let trace = traced(&sandbox, On::Pocl, &format!("{launch} --work-item 17,30"), 1);
    let sums = list(&trace["events"]).iter().filter(|event| event["name"] == "acc").map(|event| event["value"].clone());
    assert_eq!(sums.collect::<Vec<_>>(), (0..=32).map(|terms| 2.0 * f64::from(terms)).collect::<Vec<_>>());
    assert_eq!(trace["findings"][0]["work_item"], serde_json::json!([31, 31, 0]));
}

#[test]
fn long_loops_are_folded_and_a_full_buffer_is_said() {
    need!(On::Intel, "clang-16");
    let sandbox = Sandbox::with(&[]);
    let kernel = "int next(int x) { return x + 1; }\nkernel void k(global int *out, int n)\n{\n    int sum = 0;\n    \
        for (int i = 0; i < n; i++)\n        sum += out[i == 500 ? -1 : 0] + 1;\n    out[1] = next(sum);\n}\n";
    sandbox.write("k.cl", kernel);
    let line = "trace k.cl --global 1 --arg out[2]=fill:0";
    let text = sandbox.run(On::Intel, &format!("{line} --arg n=1000")).exits(1).stdout;
    let folds: Vec<_> = text.lines().filter_map(|row| row.trim().strip_prefix("... ")).collect();
    assert_eq!(folds, ["498 more iterations of the loop at line 5"; 2], "{text}");
    assert!(text.contains("sum = 501") && text.contains("sum = 1000") && text.lines().count() < 30, "{text}");

    let line = format!("{line} --arg n=300000 --ignore out-of-bounds");
    sandbox.run(On::Intel, &line).success().prints("The trace ends here, as its 16 MiB are full.").never("out[1] =");
    (sandbox.run(On::Intel, &format!("{line} --line ./k.cl:7")).success())
        .prints("x = 300000, returns 300001")
        .prints("out[1] = 300001")
        .never("sum = ");
}

#[test]
fn what_cannot_be_followed_is_listed() {
    need!(On::Intel, "clang-16");
    let sandbox = Sandbox::with(&[]);
    let kernel = "int one(void) { return 1; }
kernel void k(global int *out)
{
    int own[2] = {1, 2}, *both[1] = {own};
    out[0] = both[0][1];
    out[1] = ^{ return one(); }() + one();
    int many[65] = {0};
    __asm__ volatile(\"\");
}";
    sandbox.write("k.cl", kernel);
    let trace = traced(&sandbox, On::Intel, "k.cl --global 1 --arg out[2]=fill:0 --options=-cl-std=CL2.0", 0);
    let gaps: Vec<_> =
        list(&trace["not_checked"]).iter().map(|gap| format!("{} {}", gap["line"], gap["reason"])).collect();
    let starts = [
        "5 \"it is not known what memory both[0][1]",
        "6 \"the code of a block",
        "7 \"only the first 64",
        "8 \"inline assembly",
    ];
    assert!(gaps.len() == 4 && gaps.iter().zip(starts).all(|(gap, start)| gap.starts_with(start)), "{gaps:?}");
    let stores = list(&trace["events"]).iter().filter(|event| event["kind"] == "store");
    assert_eq!(stores.map(|event| &event["value"]).collect::<Vec<_>>(), [2, 2]);
}
