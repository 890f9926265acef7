//! `run --find`, `run --launches` and ranges of recordings.

use serde_json::json;

use super::applications::{HASHCAT, PYTHON};
use crate::support::{Finish, Finished, On, Sandbox, entries};

pub fn pyopencl() -> std::path::PathBuf {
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

/// Runs a command that a search has printed after `label`.
fn follow(sandbox: &Sandbox, on: On, found: &Finished, label: &str, more: &str) -> Finished {
    let command = found.stderr.lines().find_map(|line| line.trim().strip_prefix(label)?.strip_prefix(" ocldbg "));
    sandbox.run(on, &format!("{} {more}", command.unwrap_or_else(|| panic!("no {label}\n{}", found.all()))))
}

/// Each fault is in work-item 37 of launch 1,500. Gives what the search said.
fn leads_to_its_line_and_work_item(sandbox: &Sandbox, on: On, fault: &str) -> Finished {
    let (flags, status, words, code, line) = match fault {
        "nan" => ("", 1, "launch 1500 of react writes NaN to out[37]\n", "not-finite", 11),
        "bounds" => ("", 1, "launch 1500 of react: out[i + (i == 37) * shift] writes out[64]", "out-of-bounds", 14),
        "crash" => (",nan", 139, "launch 1500 of react was running when its process died", "out-of-bounds", 14),
        _ => (" --timeout 10", 1, "launch 1500 of react was still running after 10 s", "step-limit", 12),
    };
    let found = run(sandbox, on, &format!("--find {fault}{flags}"), fault).exits(status);
    let found = found.says(&format!("found[{fault}]: {words}"));
    assert_eq!(found.stderr.matches("holds your program's data").count(), 1);
    (follow(sandbox, on, &found, "Next:", "").exits(1))
        .prints(&format!("error[{code}]"))
        .prints(&format!("  at simulation.cl:{line}, work-item 37\n"));
    assert_eq!(entries(&sandbox.temp()), [""; 0]);
    found
}

#[test]
fn a_nan_leads_to_its_line_and_work_item() {
    need!(On::Pocl, pyopencl());
    let sandbox = simulation();
    leads_to_its_line_and_work_item(&sandbox, On::Pocl, "nan").prints("nan");
    sandbox.run(On::Pocl, "replay ocldbg-out/react-1500.launch.json").success().prints("out  float[64]   as recorded");
}

fn each_fault_leads_there(on: On) {
    for fault in ["nan", "bounds", "crash", "hang"] {
        let sandbox = simulation();
        let found = leads_to_its_line_and_work_item(&sandbox, on, fault);
        // No debugger reaches rusticl's kernels, so its recordings go to another runtime.
        let there = if on == On::Rusticl { On::Intel } else { on };
        let debugged = follow(&sandbox, there, &found, "or:", "--batch --ex 'print cooling'").success();
        let debugged = debugged.prints(if fault == "nan" { "$1 = 2\n" } else { "$1 = 0.5\n" });
        if fault == "bounds" {
            debugged.prints("simulation.cl:14");
            found.says("at simulation.cl:14, work-item 37\n").says("results may differ from here on");
        }
    }
}

#[test]
fn each_fault_is_found_on_pocl() {
    need!(On::Pocl, "gdb", pyopencl());
    each_fault_leads_there(On::Pocl);
}

#[test]
fn each_fault_is_found_on_intel() {
    need!(On::Intel, "gdb", pyopencl());
    each_fault_leads_there(On::Intel);
}

#[test]
fn each_fault_is_found_on_rusticl() {
    need!(On::Rusticl, On::Intel, "gdb");
    each_fault_leads_there(On::Rusticl);
}

const ALL: &str = "--find nan,bounds,crash,hang,error";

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
    let (listed, time) = (sandbox.run(On::Nothing, "launches").success().stdout, r" +[0-9.]+ [nµm]?s  ");
    insta::assert_snapshot!(regex_lite::Regex::new(time).unwrap().replace_all(&listed, "  TIME  "), @r"
    diffuse:1-4  TIME  global 64, local 8
    react:1-4  TIME  global 64, local 8  cooling=0.5 shift=0 stride=1
    diffuse:5  TIME  global 64, local 8
    react:5  TIME  global 64, local 8  cooling=2.0 shift=0 stride=1
    diffuse:6-2000  TIME  global 64, local 8
    react:6-2000  TIME  global 64, local 8  cooling=0.5 shift=0 stride=1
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
fn the_checks_are_hidden_know_each_launchs_sizes_and_leave_every_bad_access_out() {
    need!(On::Intel, "cc");
    let sandbox = recording_host();
    sandbox.command(On::Intel, "./recording").arg("outside").finish().success().prints("2 -49 5 5\n");
    (sandbox.run(On::Intel, "run --find bounds -- ./recording outside").exits(1).prints("2 -49 5 2\n"))
        .says("launch 3 of k: v[get_global_id(0)] ")
        .says("v[256], and v has 256 elements\n  at ocldbg-out/generated/k.cl:2, work-item 256\n");
}

#[test]
fn what_the_checks_cannot_see_runs_as_it_would_and_is_named() {
    need!(On::Cpus, "cc");
    let sandbox = recording_host();
    let search = |on, scenario: &str| sandbox.run(on, &format!("run --find bounds -- ./recording {scenario}"));
    search(On::Intel, "back")
        .exits(2)
        .prints("7\n")
        .says("1 launch of k: they have pointers whose bounds are not known");
    search(On::Intel, "smuggled")
        .exits(2)
        .prints("7\n")
        .says("1 launch of k: not every access is checked")
        .says("k.cl:2");
    search(On::Pocl, "commands").exits(2).prints("1 2 3 4").says("1 launch of k: they went into a command buffer");
    search(On::Pocl, "refused").success().prints("-52 -54 0 11f0 4 5 6 7").says("Found nothing in 1 launch.");
}

#[test]
fn an_array_is_checked_too_and_a_fault_that_does_not_replay_keeps_its_line() {
    need!(On::Intel, "cc");
    // The index comes from a program-scope variable, which an earlier launch has changed and no recording holds.
    let found = recording_host().run(On::Intel, "run --find bounds -- ./recording growing").exits(1);
    found.says(
        "launch 3 of k: the checks reported that pair[next++] reads out of bounds, but a trace of the recording does not \
         show that\n  at ocldbg-out/generated/k.cl:4\n  2 times in all at this place\n  the launch may not",
    );
}

#[test]
fn a_fault_that_a_whole_recording_does_not_confirm_neither_fails_nor_passes() {
    need!(On::Pocl, pyopencl());
    let sandbox = Sandbox::with(&[]);
    // The host's own memory lies 4 bytes past a multiple of 128, and a recording's never does.
    let host = "import numpy as np, pyopencl as cl
context = cl.create_some_context(False)
queue, room = cl.CommandQueue(context), np.zeros(64, 'i4')
start = (4 - room.ctypes.data) % 128 // 4
a = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=room[start : start + 2])
cl.Program(context, 'kernel void k(global int *a) { a[(size_t)a % 128] = 1; }').build().k(queue, (1,), None, a)
queue.finish()";
    sandbox.write("app.py", host);
    (run(&sandbox, On::Pocl, "--find bounds", "").exits(2))
        .says("but a trace of the recording does not show that")
        .says("missed all or part of 1 of 1 launch");
}

#[test]
fn two_findings_in_one_launch_share_its_recording() {
    need!(On::Intel, pyopencl());
    let sandbox = simulation();
    sandbox.write(
        "simulation.cl",
        sandbox.read("simulation.cl").replace("1 - cooling", "1 - shift").replace("(i == 37) *", "(i == 63) *"),
    );
    let found = run(&sandbox, On::Intel, ALL, "bounds 3").exits(1).says("found[bounds]").says("found[nan]");
    assert_eq!(found.stderr.matches("Next: ocldbg trace ocldbg-out/react-3.launch.json").count(), 2);
    // The other kernel of its program has the checks too, and must not lose an access to them.
    let narrowed = run(&sandbox, On::Intel, "--find bounds --only diffuse", "crash 3").exits(139);
    narrowed.never("found[");
}

#[test]
fn no_search_finds_anything_in_hashcat() {
    need!(On::Pocl, "hashcat");
    let sandbox = Sandbox::with(&[]);
    // With the checks, its builds take PoCL longer than the tests' watchdog allows.
    let searched = sandbox.ocldbg(On::Pocl, &format!("run {ALL} --timeout 250 -- {HASHCAT} -O")).output();
    let searched = Finished::from(searched.unwrap());
    // Its kernel takes some buffers as `void`, whose floats no search can know. All else is searched.
    let searched = searched.exits(2).prints(":abc").never("found[");
    let mut gaps = searched.stderr.lines().filter(|line| line.starts_with("not checked"));
    assert!(gaps.all(|line| line.ends_with("void says nothing of what the memory holds")), "{}", searched.all());
}

#[test]
fn only_a_fault_between_launches_is_put_down_to_them() {
    need!(On::Intel, pyopencl());
    let sandbox = simulation();
    let dying = sandbox.read("app.py").replace("2001", "3") + "import os\nos.kill(os.getpid(), wrong)\n";
    sandbox.write("app.py", dying);
    let died = |signal: i32| {
        let finished = run(&sandbox, On::Intel, "--find crash", &format!("none {signal}")).exits(128 + signal);
        finished.says("No launch was running when the program died. The last to end was launch 2 of react.")
    };
    died(11).says("try --find bounds");
    died(15).never("--find bounds");
}
