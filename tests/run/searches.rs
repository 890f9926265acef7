//! `run --find`, `run --launches` and ranges of recordings.

use serde_json::json;

use super::applications::{HASHCAT, PYTHON};
use crate::support::{Finish, Finished, On, Sandbox, entries};

fn pyopencl() -> std::path::PathBuf {
    "/usr/lib/python3/dist-packages/pyopencl".into()
}

fn simulation() -> Sandbox {
    let sandbox = Sandbox::with(&["simulation.cl"]);
    sandbox.copy("hosts/simulation.py", "app.py");
    sandbox
}

fn run(sandbox: &Sandbox, on: On, flags: &str, fault: &str) -> Finished {
    sandbox.run(on, &format!("run {flags} -- {PYTHON} app.py {fault}"))
}

fn each_fault_leads_to_its_line_and_work_item(on: On) {
    let sandbox = simulation();
    let found = run(&sandbox, on, "--find nan", "nan").exits(1).prints("nan");
    let found = found.says("found[nan]: launch 1500 of react writes NaN to out[37]\n");
    sandbox.run(on, "replay ocldbg-out/react-1500.launch.json").success().prints("out  float[64]   as recorded");
    found.says("Next: ocldbg trace ocldbg-out/react-1500.launch.json");

    let found = run(&sandbox, on, "--find hang --timeout 3", "hang").exits(1);
    let found = found.says("found[hang]: launch 1500 of react was still running after 3 s");
    found.says("Next: ocldbg trace ocldbg-out/react-1500.launch.json");

    let found = run(&sandbox, on, "--find crash,nan", "crash").exits(139);
    let found = found.says("found[crash]: launch 1500 of react was running when its process died");
    found.says("Next: ocldbg trace ocldbg-out/react-1500.launch.json");
    assert_eq!(entries(&sandbox.temp()), [""; 0]);
}

#[test]
fn each_fault_is_found_on_pocl() {
    need!(On::Pocl, pyopencl());
    each_fault_leads_to_its_line_and_work_item(On::Pocl);
}

#[test]
fn each_fault_is_found_on_intel() {
    need!(On::Intel, pyopencl());
    each_fault_leads_to_its_line_and_work_item(On::Intel);
}

#[test]
fn each_fault_is_found_on_rusticl() {
    need!(On::Rusticl);
    each_fault_leads_to_its_line_and_work_item(On::Rusticl);
}

const ALL: &str = "--find nan,crash,hang,error";

#[test]
fn a_sound_program_has_no_finding_and_the_same_result_and_only_narrows() {
    need!(On::Pocl, pyopencl());
    let sandbox = simulation();
    let plain = sandbox.command(On::Pocl, PYTHON).arg("app.py").finish().success();
    assert_eq!(run(&sandbox, On::Pocl, ALL, "").success().says("Found nothing in 4000 launches.").stdout, plain.stdout);
    let narrowed = run(&sandbox, On::Pocl, "--find nan --only diffuse", "nan 7").exits(1);
    narrowed.says("launch 8 of diffuse writes NaN to out[36], the first of 3 that are not finite");
}

#[test]
fn launches_are_listed_with_repeats_folded_and_a_range_keeps_equal_data_once() {
    need!(On::Pocl, pyopencl());
    let sandbox = simulation();
    run(&sandbox, On::Pocl, "--launches --record react:4-6", "nan 5").success().says("Recorded react:4-6.");
    insta::assert_snapshot!(sandbox.run(On::Nothing, "launches").success().stdout, @r"
    diffuse:1-4     global 64, local 8
    react:1-4       global 64, local 8  cooling=0.5 shift=0 stride=1
    diffuse:5       global 64, local 8
    react:5         global 64, local 8  cooling=2.0 shift=0 stride=1
    diffuse:6-2000  global 64, local 8
    react:6-2000    global 64, local 8  cooling=0.5 shift=0 stride=1
    4000 launches.
    ");
    let listed = sandbox.run(On::Nothing, "launches ocldbg-out -k react --format json").success().json();
    assert_eq!(listed["launches"][1]["arguments"][0], json!({"name": "cooling", "value": 2.0}));
    assert_eq!([&listed["launches"][2]["first"], &listed["launches"][2]["count"]], [6, 1995]);

    // An input does not change, and a launch's output is still there before the next.
    let data = entries(&sandbox.path("ocldbg-out/react-4-6.launch"));
    assert_eq!(data.iter().filter(|name| name.ends_with(".bin")).count(), 3 + 4, "{data:?}");
    sandbox.run(On::Pocl, "replay ocldbg-out/react-6.launch.json").success().prints("as recorded");
    run(&sandbox, On::Pocl, "", "").success();
    sandbox.run(On::Nothing, "launches").exits(2).says("run --launches");
}

fn recording_host() -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("recording", &["-lOpenCL"]);
    sandbox
}

#[test]
fn a_failed_call_is_named_with_its_cause_and_its_line() {
    need!(On::Pocl, "cc");
    let sandbox = recording_host();
    let host = std::fs::read_to_string(crate::support::fixture("hosts/recording.c")).unwrap();
    let find = |mistake: &str| sandbox.run(On::Pocl, &format!("run --find error -- ./recording mistake {mistake}"));
    let launch = "return clEnqueueNDRangeKernel";
    for (mistake, call, words) in [
        (
            "size",
            "sizeof wide",
            "clSetKernelArg for k failed with CL_INVALID_ARG_SIZE (-51): argument 1 (int by) takes 4 bytes, and was given 8",
        ),
        (
            "read",
            "sizeof room, room, 0",
            "CL_INVALID_VALUE (-30): 512 bytes at offset 0 do not fit in the buffer's 256",
        ),
        (
            "empty",
            "context, 0, 0, NULL",
            "clCreateBuffer failed with CL_INVALID_BUFFER_SIZE (-61): a buffer cannot be empty",
        ),
        ("uneven", launch, "the local size 24 does not divide the global size 64"),
        ("unset", launch, "for launch 1 of k failed with CL_INVALID_KERNEL_ARGS (-52): argument 1 (by) was never set"),
    ] {
        let line = 1 + host.lines().position(|line| line.contains(call)).unwrap();
        find(mistake).exits(1).says(words).says(&format!("recording.c:{line}\n"));
    }
    sandbox.run(On::Pocl, "replay ocldbg-out/k-1.launch.json --arg by=2").success().prints("2, 3, 4");
    find("none").success().says("Found nothing");
}

#[test]
fn a_launch_that_cannot_be_waited_for_is_let_through_and_that_is_said() {
    need!(On::Cpus, "cc");
    let sandbox = recording_host();
    for on in [On::Pocl, On::Intel] {
        let searched = sandbox.run(on, &format!("run {ALL} -- ./recording unwaitable")).success().prints("2 3 4 5");
        searched.says("a user event").says("an event's callback").says("not all of them could be searched");
    }
}

#[test]
fn no_search_finds_anything_in_hashcat() {
    need!(On::Pocl, "hashcat");
    let searched = Sandbox::with(&[]).run(On::Pocl, &format!("run {ALL} -- {HASHCAT}"));
    searched.success().prints(":abc").says("Found nothing in ");
}
