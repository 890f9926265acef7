//! `profile -- PROGRAM`, against the plain run and the program's own profiling events.

use serde_json::{Value, json};

use super::{list, sandbox};
use crate::support::{Finish, On, Sandbox};

fn named<'a>(entries: &'a Value, key: &str, name: &str) -> &'a Value {
    list(entries).iter().find(|entry| entry[key] == name).unwrap_or_else(|| panic!("no {name} in {entries}"))
}

fn host() -> Sandbox {
    let sandbox = sandbox();
    sandbox.compile_host("timed", &["-lOpenCL"]);
    sandbox
}

/// `device` is the name of the one to run on, if there are several.
pub fn times_are_the_programs_own_and_its_queues_look_the_same(on: On, device: Option<&str>) {
    let (sandbox, variables) = (host(), device.map(|name| ("HOST_DEVICE", name)));
    let plain = sandbox.command(on, "./timed").arg("own.txt").envs(variables).finish().success();
    let timed = sandbox.ocldbg(on, "profile --format json -- ./timed own.txt").envs(variables).finish().success();
    let times = timed.says(&plain.stdout).says("Next: ocldbg profile --launch slow:").json();

    let mut own: Vec<_> = sandbox.read("own.txt").lines().map(|line| line.parse::<f64>().unwrap() / 1e9).collect();
    let is_close = |ours: &Value, theirs: f64| (ours.as_f64().unwrap() - theirs).abs() < 1e-9;
    let listed = sandbox.run(On::Nothing, "launches -k slow --format json").success().json();
    assert!(is_close(&listed["launches"][0]["seconds"], own.iter().sum()), "{listed} {own:?}");
    own.sort_by(f64::total_cmp);
    let slow = &times["kernels"][0];
    assert!(
        ["min_seconds", "median_seconds", "max_seconds"].iter().zip(&own).all(|(key, own)| is_close(&slow[key], *own)),
        "{slow} {own:?}"
    );
    let counts = |entry: &Value| json!([entry["count"], entry["bytes"]]);
    assert_eq!(
        json!([slow["kernel"], slow["count"], times["kernels"][1]["count"], times["untimed_launches"]]),
        json!(["slow", 3, 6, 0])
    );
    let transfers = ["ReadBuffer", "MapBuffer", "UnmapMemObject"]
        .map(|name| counts(named(&times["transfers"], "function", &format!("clEnqueue{name}"))));
    assert_eq!(json!([transfers, counts(&times["builds"][0])]), json!([[[2, 1040], [1, 64], [1, null]], [1, null]]));

    // A viewer drops slices that overlap in one row.
    let timeline = sandbox.json("ocldbg-timeline.json");
    let slices: Vec<_> = list(&timeline["traceEvents"]).iter().filter(|event| event["ph"] == "X").collect();
    let number = |slice: &Value, key: &str| slice[key].as_f64().unwrap();
    assert_eq!((slices.len(), &slices[0]["name"]), (9 + 4 + 1, &json!("clBuildProgram")));
    for (place, slice) in slices.iter().enumerate() {
        let mut earlier =
            slices[..place].iter().filter(|other| other["tid"] == slice["tid"] || other["cat"] == "build");
        assert!(
            earlier.all(|other| number(other, "ts") + number(other, "dur") <= number(slice, "ts") + 1e-3),
            "{slice}"
        );
    }
}

#[test]
fn times_are_the_programs_own_on_pocl_and_intel() {
    need!(On::Cpus, "cc");
    [On::Pocl, On::Intel].into_iter().for_each(|on| times_are_the_programs_own_and_its_queues_look_the_same(on, None));
}

#[test]
fn what_was_not_timed_is_said_and_nothing_of_the_users_is_overwritten() {
    need!(On::Pocl, "cc");
    let sandbox = host();
    let left = sandbox.ocldbg(On::Pocl, "profile -- ./timed own.txt").env("HOST_LEAVES_A_LAUNCH", "1").finish();
    left.success().prints("not timed: 1 launch that failed");
    sandbox.run(On::Pocl, "profile -- true").exits(2).says("nothing was timed");
    sandbox.run(On::Pocl, "profile -- ./timed").exits(3);
    sandbox.write("mine.json", "{}");
    for (flags, words) in [
        ("--timeline mine.json", "left alone"),
        ("--timeline no/t.json", "folder that exists"),
        ("--html a.html", "--launch"),
    ] {
        sandbox.run(On::Pocl, &format!("profile {flags} -- touch ran")).exits(2).says(words);
    }
    assert!(!sandbox.path("ran").exists() && sandbox.read("mine.json") == "{}");
}
