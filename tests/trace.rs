//! `trace`: what it records and checks, on every runtime that runs kernels.

mod barriers;
pub mod cases;
pub mod generated;
mod gpus;
mod inputs;
pub mod libraries;
mod names;
mod page;
mod phases;
mod questions;
pub mod races;
mod real;
mod variables;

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
barrier.cl:6  tile[lid] = in[gid];             tile[5] = 37  (reads in[37] = 37)
barrier.cl:7  barrier(CLK_LOCAL_MEM_FENCE);
barrier.cl:8  float mirrored = tile[7 - lid];  mirrored = 34  (reads tile[2] = 34)
barrier.cl:9  out[gid] = mirrored;             out[37] = 34

Buffers, in all work-items
  in   64 elements  read: all
  out  64 elements  written: all

0 findings in all work-items.
"
    );
    let trace = traced(&sandbox, On::Intel, flags, 0);
    let keys = ["format", "passed", "work_item", "truncated", "findings", "writers", "divergence", "not_checked"];
    assert_eq!(json!(keys.map(|key| &trace[key])), json!([1, true, [37, 0, 0], false, [], [], null, []]));
    let kinds: Vec<_> = list(&trace["events"]).iter().map(|event| &event["kind"]).collect();
    assert_eq!(
        kinds,
        ["parameter", "parameter", "assign", "assign", "load", "store", "barrier", "load", "assign", "store"]
    );
    let mirrored =
        json!({"file": "barrier.cl", "line": 8, "kind": "assign", "name": "mirrored", "value": 34.0, "depth": 0});
    assert_eq!(trace["events"][8], mirrored);
    let [none, all] = [json!([]), json!([[0, 64]])]
        .map(|ranges| json!({"count": 64 * list(&ranges).len(), "ranges": ranges, "more_ranges": 0}));
    assert_eq!(
        trace["buffers"][0],
        json!({"name": "in", "length": 64, "step": 1, "read": all, "written": none, "untouched": none})
    );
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

#[test]
fn a_finding_has_its_values_and_its_count() {
    need!(On::Intel, "clang-16");
    let sandbox = Sandbox::with(&[]);
    sandbox
        .write("k.cl", "kernel void k(global int *a) {\nint i = get_global_id(0);\na[i + 3] = 1;\ni = 6 / (i - 5);\n}");
    let trace = traced(&sandbox, On::Intel, "k.cl --global 8", 1);
    let [outside, division] = &list(&trace["findings"])[..] else { panic!("{trace}") };
    assert_eq!(json!([outside["index"], outside["length"], outside["count"]]), json!([8, 8, 3]));
    assert_eq!(division["operands"], json!([6, 0]));
    assert!(trace["plain_seconds"].is_null() && trace["notes"][0].as_str().unwrap().contains("unsafe"));
}

#[test]
fn a_count_that_has_stopped_is_not_given_as_the_whole() {
    need!(On::Intel, "clang-16");
    let sandbox = Sandbox::with(&[]);
    sandbox.write(
        "k.cl",
        "kernel void k(global int *a, int n) { for (int i = 0; i < n; i++) a[get_global_id(0)] = INT_MAX + n; }",
    );
    for (turns, count) in [(999, "\n  999000 times"), (1001, "\n  at least 1000000 times")] {
        sandbox.run(On::Intel, &format!("trace k.cl --global 1000 --arg n={turns}")).exits(1).prints(count);
    }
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
