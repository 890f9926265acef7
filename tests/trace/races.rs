//! Races in seeded kernels, against a model on the host, and in launches that are too large to look at all at once.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{RUNTIMES, list, traced};
use crate::support::sharing::{LENGTH, SharingKernel};
use crate::support::{On, Sandbox};

/// The checks that would only cost time.
const OTHERS: &str = "result-changed,uninitialised,integer-overflow,division-by-zero";

/// Gives whether the kernel races. `device` has the flags that choose one.
pub fn agrees_with_the_model(on: On, device: &str, seed: u64) -> bool {
    let (kernel, sandbox) = (SharingKernel::new(seed), Sandbox::with(&[]));
    let (expected, SharingKernel { source, global, local, .. }) = (kernel.races(), kernel);
    sandbox.write("k.cl", &source);
    let buffers = format!("--arg given=local:{} --arg 'a[{LENGTH}]=fill:0' --arg 'b[{LENGTH}]=fill:0'", 4 * LENGTH);
    let flags =
        format!("trace k.cl --global {global} --local {local} {buffers} {device} --ignore {OTHERS} --format json");
    let run = sandbox.run(on, &flags);
    let (trace, context) = (run.json(), format!("{on:?}, seed {seed}, {flags}\n{source}"));
    let number = |value: &Value| value.as_u64().map(|number| number as usize);
    let race = |found: &Value| {
        assert_eq!(found["code"], "data-race", "{context}");
        let mut lines = [&found["line"], &found["other"]["line"]].map(|line| number(line).unwrap());
        lines.sort_unstable();
        (lines, number(&found["lockstep"]))
    };
    assert_eq!(list(&trace["findings"]).iter().map(race).collect::<BTreeMap<_, _>>(), expected, "{context}");
    assert_eq!((run.code, &trace["not_checked"]), ((!expected.is_empty()).into(), &json!([])), "{context}");
    !expected.is_empty()
}

#[test]
fn some_seeded_kernels_race_as_the_model_says() {
    need!(On::Cpus, "clang-16");
    // llvmpipe takes minutes to compile one with its probes, so rusticl has only the slow test.
    let racing = (0..9)
        .filter(|&seed| agrees_with_the_model([On::Intel, On::Pocl, On::Intel][seed as usize % 3], "", seed))
        .count();
    assert!((2..8).contains(&racing), "{racing}");
}

/// With probes, each of its loops starts with a branch that PoCL would send the whole group down.
#[test]
fn a_branch_at_the_start_of_a_loop_with_barriers_stays_each_work_items_own() {
    need!(On::Pocl, "clang-16");
    agrees_with_the_model(On::Pocl, "", 340);
}

#[test]
fn a_thousand_seeded_kernels_race_as_the_model_says() {
    need!(On::Cpus, On::Rusticl, "clang-16");
    let on = |seed: u64| if seed.is_multiple_of(10) { RUNTIMES[seed as usize / 10 % 3] } else { On::Intel };
    let half = |first| (first..1000).step_by(2).filter(|&seed| agrees_with_the_model(on(seed), "", seed)).count();
    let racing =
        std::thread::scope(|scope| [0, 1].map(|first| scope.spawn(move || half(first))).map(|it| it.join().unwrap()));
    assert!((200..800).contains(&(racing[0] + racing[1])), "{racing:?}");
}

#[test]
fn both_sides_of_a_race_have_their_steps_in_json() {
    need!(On::Intel, "clang-16");
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("checks/data-race.cl", "k.cl");
    let trace = traced(&sandbox, On::Intel, "k.cl -k sum --local 64 --arg in=iota", 1);
    let found = &trace["findings"][0];
    let keys = ["element", "memory", "cure", "lockstep", "line", "work_item"].map(|key| &found[key]);
    assert_eq!(json!(keys), json!(["t[1]", "local", "barrier", 32, 14, [0, 0, 0]]));
    assert_eq!(json!([found["other"]["line"], found["other"]["work_item"]]), json!([14, [1, 0, 0]]));
    let last =
        |key: &str| list(&found[key]).iter().rev().take(2).map(|it| json!([it["kind"], it["name"]])).collect::<Value>();
    let fault = json!(["fault", "another work-item touches t[1] too"]);
    assert_eq!(
        [last("steps"), last("other_steps")],
        [json!([fault, ["load", "t[1]"]]), json!([fault, ["store", "t[1]"]])]
    );
}

#[test]
fn a_shadow_that_does_not_fit_is_looked_at_in_several_passes() {
    need!(On::Intel, "clang-16");
    let sandbox = Sandbox::with(&[]);
    let text = "kernel void k(global int *out) {
        local int all[8192];
        int l = get_local_id(0), is_last = get_group_id(0) == get_num_groups(0) - 1;
        all[l] = l;
        if (!is_last) barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = all[l ^ 1];
    }";
    sandbox.write("k.cl", text);
    // Each group fills the 32 KiB that every device has, and only the last of 4,000 races.
    let trace = traced(&sandbox, On::Intel, "k.cl --global 8000 --local 2", 1);
    assert_eq!(json!([trace["findings"][0]["work_item"], trace["not_checked"]]), json!([[7998, 0, 0], []]));
}

#[test]
fn lockstep_is_said_only_if_it_holds_for_the_whole_of_a_large_launch() {
    need!(On::Intel, "clang-16");
    let sandbox = Sandbox::with(&[]);
    let text = "kernel void k(global int *out, int far) {
        local int tile[128];
        int l = get_local_id(0), step = get_global_id(0) == 127000 ? far : 1;
        tile[l] = l;
        out[get_global_id(0)] = tile[l ^ step];
    }";
    sandbox.write("k.cl", text);
    let run = |more: &str, status| {
        traced(&sandbox, On::Intel, &format!("k.cl --global 128000 --local 128 --ignore result-changed {more}"), status)
    };
    let lockstep = |far: u32| run(&format!("--arg far={far}"), 1)["findings"][0]["lockstep"].clone();
    assert_eq!([1, 16, 64].map(lockstep), [json!(2), json!(32), json!(null)]);
    // A CPU does not run in step, so there the tile is read before it is set. All else has been checked.
    let left_out = run("--arg far=16 --lockstep 32", 0)["not_checked"].take();
    let reasons: Vec<_> = left_out.as_array().unwrap().iter().map(|entry| &entry["reason"]).collect();
    assert_eq!(reasons, ["tile may be used before it is set, if work-items do not run in lockstep"]);
    run("--arg far=64 --lockstep 64", 1);
}

#[test]
fn a_race_is_found_anywhere_in_a_large_buffer_of_which_little_is_written() {
    need!(On::Intel, "clang-16");
    let sandbox = Sandbox::with(&[]);
    let text = "kernel void k(global int *a, global short *b, int at, int other) {
        int i = get_global_id(0);
        if (i == 0) a[at] = 7;
        if (i == 1) b[0] = a[other];
    }";
    sandbox.write("k.cl", text);
    let races = |at: u32, other: u32| {
        let arguments = format!("--arg 'a[40000000]=fill:0' --arg 'b[1]=fill:0' --arg at={at} --arg other={other}");
        let flags = format!("k.cl --global 2 --local 1 {arguments} --ignore {OTHERS}");
        list(&traced(&sandbox, On::Intel, &flags, (at == other).into())["findings"]).len()
    };
    // A window of the shadow holds 12 << 20 of these elements.
    assert_eq!([(24 << 20) - 1, 24 << 20].map(|at| races(at, at)), [1, 1]);
    assert_eq!(races(24 << 20, (24 << 20) - 1), 0);
}

#[test]
fn a_race_is_found_at_the_end_of_two_gigabytes_that_are_written_throughout() {
    need!(On::Intel, "clang-16");
    let sandbox = Sandbox::with(&[]);
    sandbox.write(
        "k.cl",
        "kernel void k(global long *a) { a[min((int)get_global_id(0), 1999) << 17] = get_global_id(0); }",
    );
    let flags = format!("k.cl --global 2001 --local 1 --arg 'a[{}]=fill:0' --ignore {OTHERS}", 2000 << 17);
    let trace = traced(&sandbox, On::Intel, &flags, 1);
    assert_eq!([list(&trace["findings"]).len(), list(&trace["not_checked"]).len()], [1, 0], "{trace}");
}
