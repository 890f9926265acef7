//! `run` on small C programs, one for each way of building.

pub mod all;
pub mod applications;
mod coverage;
mod differential;
pub mod differs;
pub mod large;
mod layouts;
mod loaders;
mod mesa;
mod ranks;
mod replace;
mod searches;
mod suites;
mod twins;

use std::io::Write;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{CHECKSUMS, Finish, Finished, Newer, On, Sandbox, entries, wait_until};

fn sandbox(host: &str) -> Sandbox {
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.compile_host(host, if host == "dlopen" { &[] } else { &["-lOpenCL"] });
    sandbox
}

fn on_device(mut command: Command, on: On) -> Command {
    command.envs((on == On::Amd).then_some(("HOST_DEVICE", "gfx942")));
    command
}

fn run(sandbox: &Sandbox, on: On, arguments: &str) -> Finished {
    on_device(sandbox.ocldbg(on, &format!("run {arguments}")), on).finish()
}

/// Runs a command line with and without ocldbg. Both print the same, and the capture has sources and variables.
fn captures(sandbox: &Sandbox, on: On, line: &str) -> Vec<Value> {
    let watched = run(sandbox, on, &format!("-- {line}")).success().never("warning:");
    let check = sandbox.run(On::Nothing, "check ocldbg-out --require source --require variables");
    match on.is_pocl_7() {
        true => check.exits(1).prints("error[variables-dropped]").prints("Failed, with 1 error."),
        false => check.success(),
    };
    assert_eq!(entries(&sandbox.temp()), [""; 0]);
    let plain = on_device(sandbox.command(on, "sh"), on).args(["-c", line]).finish().success();
    assert_eq!(watched.stdout, plain.stdout);
    sandbox.builds()
}

fn names(builds: &[Value]) -> Vec<&str> {
    let mut names: Vec<_> = builds.iter().map(|build| build["program"].as_str().unwrap()).collect();
    names.sort_unstable();
    names
}

fn missing_stages(build: &Value) -> Vec<&str> {
    let missing = build["stages"].as_array().unwrap().iter().filter(|file| file["origin"] == "unavailable");
    missing.map(|file| file["stage"].as_str().unwrap()).collect()
}

/// Where a debugger would stop in the capture's first kernel, with the working directory left out.
fn first_line(sandbox: &Sandbox) -> String {
    let capture = comgr_capture::Capture::open(sandbox.path("ocldbg-out")).unwrap();
    let report = capture.check(&capture.builds()[0]).unwrap().unwrap();
    let place = report.kernels().next().unwrap().first_line.as_ref().unwrap().to_string();
    place.replace(&format!("{}/", sandbox.dir().display()), "")
}

#[test]
fn a_c_host_on_amd_gives_every_stage_and_the_users_file() {
    need!(On::Amd, "cc");
    let sandbox = sandbox("build");
    let builds = captures(&sandbox, On::Amd, "./build run vecadd.cl");
    assert_eq!((names(&builds), missing_stages(&builds[0])), (vec!["vecadd"], vec![]));
    assert_eq!(first_line(&sandbox), "vecadd.cl:5");
    sandbox.assert_no_trace_of_run(&["build", "ocldbg-out", "vecadd.cl"]);
}

#[test]
fn each_way_in_is_enough_and_both_together_see_a_call_once() {
    need!(On::Amd, On::Cpus, "cc");
    let sandbox = sandbox("dlopen");
    sandbox.compile_host("build", &["-lOpenCL"]);
    for on in [On::Amd, On::Intel] {
        for line in [
            "./dlopen",
            "env -u OPENCL_LAYERS ./dlopen",
            "env -u LD_PRELOAD ./dlopen",
            "env -u OPENCL_LAYERS ./build run vecadd.cl",
            "./build run vecadd.cl",
        ] {
            assert_eq!(names(&captures(&sandbox, on, line)), ["vecadd"], "{line}");
            assert_eq!(first_line(&sandbox), "vecadd.cl:5");
        }
    }
}

#[test]
fn without_the_library_the_variables_alone_capture_and_say_so() {
    need!(On::Amd, On::Pocl, "cc");
    let sandbox = sandbox("dlopen");
    for (on, device) in [(On::Amd, "gfx942"), (On::Pocl, "pocl")] {
        run(&sandbox, on, "--variables-only -- ./dlopen").success().says("variables alone");
        sandbox.run(On::Nothing, "check ocldbg-out --require source").success();
        assert_eq!(sandbox.builds()[0]["device"]["id"], device);
        assert_eq!(sandbox.read(format!("ocldbg-out/vecadd/{device}/vecadd.1-source.cl")), sandbox.read("vecadd.cl"));
    }
    sandbox.assert_no_trace(&["dlopen", "ocldbg-out", "vecadd.cl"]);
}

#[test]
fn a_file_is_found_in_joined_strings_and_the_program_reads_back_its_own() {
    need!(On::Amd, On::Cpus, "cc");
    let sandbox = sandbox("scenarios");
    for on in [On::Amd, On::Intel, On::Pocl] {
        assert_eq!(captures(&sandbox, on, "./scenarios joined")[0]["options"], "-D THREE=3");
        assert_eq!(first_line(&sandbox), if on.is_pocl_7() { "vecadd.cl:6" } else { "vecadd.cl:5" });
        // The program's log counts from the top of its text, and ours from the top of the file.
        let failed = run(&sandbox, on, "-- ./scenarios failing").exits(1).prints("status -11").prints(":7:");
        assert!(!failed.says("vecadd.cl:5:").stdout.contains("vecadd.cl:5"));
    }
}

#[test]
fn units_compiled_apart_are_one_program() {
    need!(On::Amd, On::Cpus, "cc");
    let sandbox = sandbox("scenarios");
    for on in [On::Amd, On::Intel, On::Pocl] {
        let builds = captures(&sandbox, on, "./scenarios linked");
        assert_eq!(entries(&sandbox.path("ocldbg-out")), [CHECKSUMS, "generated", "manifest.json", "summed"]);
        let line = if on.is_pocl_7() { 5 } else { 4 };
        assert_eq!(first_line(&sandbox), format!("ocldbg-out/generated/summed.cl:{line}"));
        assert_eq!(builds[0]["recipe"]["units"].as_array().unwrap().len(), 2);
        if on == On::Amd {
            assert_eq!(missing_stages(&builds[0]), [""; 0]);
        }
    }
}

#[test]
fn callbacks_threads_and_children() {
    need!(On::Amd, On::Intel, "cc");
    let sandbox = sandbox("scenarios");
    for on in [On::Amd, On::Intel] {
        let builds = captures(&sandbox, on, "sh -c './scenarios callback && ./scenarios threads'");
        assert_eq!(names(&builds), ["first", "fourth", "second", "third", "vecadd"]);
        for build in &builds {
            let [program, device] = [&build["program"], &build["device"]["id"]].map(|name| name.as_str().unwrap());
            let assembly = sandbox.read(format!("ocldbg-out/{program}/{device}/{program}.5-asm.s"));
            assert!(assembly.contains(&format!("\n{program}:")), "{program} has another program's assembly");
        }
    }
}

#[test]
fn each_device_of_one_build_has_its_own_stages() {
    need!(On::Amd, "cc");
    let sandbox = sandbox("scenarios");
    assert_eq!(captures(&sandbox, On::Amd, "./scenarios devices").len(), 2);
    for device in ["gfx942", "gfx1030"] {
        for stage in ["3-ir-frontend.ll", "4-ir.ll", "5-asm.s"] {
            assert!(sandbox.read(format!("ocldbg-out/vecadd/{device}/vecadd.{stage}")).contains(device), "{stage}");
        }
    }
}

#[test]
fn a_program_may_change_directory_and_tmpdir_and_keeps_its_temp_files() {
    need!(On::Amd, "cc");
    let sandbox = sandbox("scenarios");
    std::fs::create_dir(sandbox.path("elsewhere")).unwrap();
    run(&sandbox, On::Amd, "-- ./scenarios wandering").success();
    sandbox.run(On::Nothing, "check ocldbg-out --require source").success();
    assert_eq!(missing_stages(&sandbox.builds()[0]), [""; 0]);
    assert_eq!(entries(&sandbox.path("elsewhere")), [""; 0]);
    assert_eq!(entries(&sandbox.temp()), ["kept.txt"]);
}

#[test]
fn ignore_env_own_line_directives_and_repeated_builds() {
    need!(On::Amd, On::Cpus, "cc");
    let sandbox = sandbox("scenarios");
    assert_eq!(missing_stages(&captures(&sandbox, On::Amd, "./scenarios ignore_env")[0]), [""; 0]);
    assert_eq!(names(&captures(&sandbox, On::Amd, "./scenarios again")), ["vecadd", "vecadd-2"]);
    for on in [On::Amd, On::Intel, On::Pocl] {
        captures(&sandbox, on, "./scenarios own_lines");
        assert!(first_line(&sandbox).ends_with(if on.is_pocl_7() { "template.cl.in:45" } else { "template.cl.in:44" }));
        let text = sandbox.read("ocldbg-out/templated/sources/template.cl.in");
        assert_eq!(text.lines().nth(44), Some("    c[gid] = a[gid] + b[gid];"));
    }
}

#[test]
fn a_filter_leaves_other_programs_as_they_are() {
    need!(On::Amd, "cc");
    let sandbox = sandbox("scenarios");
    run(&sandbox, On::Amd, "--only 'vec*' -- ./scenarios two_programs").success().never("warning");
    assert_eq!(names(&sandbox.builds()), ["vecadd"]);
    sandbox.run(On::Nothing, "check fast.bin").exits(1).prints("no-dwarf");
    run(&sandbox, On::Amd, "--only absent -- ./scenarios two_programs").exits(2).says("--only");
    run(&sandbox, On::Amd, "-- ./scenarios two_programs").success().never("warning");
    assert_eq!(names(&sandbox.builds()), ["fast", "vecadd"]);
    sandbox.run(On::Nothing, "check fast.bin").exits(1).prints("no-dwarf");
}

#[test]
fn binaries_and_spirv_are_kept_and_judged_but_not_rebuilt() {
    need!(On::Intel, "cc", "ocloc");
    let sandbox = sandbox("scenarios");
    sandbox.compile_host("build", &["-lOpenCL"]);
    sandbox.command(On::Intel, "./build").args(["source", "vecadd.cl", "", "plain.bin"]).finish().success();
    run(&sandbox, On::Intel, "-- ./build binary plain.bin")
        .exits(1)
        .prints("137")
        .says("loaded as a binary")
        .says("no debug info");
    assert_eq!(sandbox.builds()[0]["status"], "not-rebuilt");

    let ocloc = "compile -q -file vecadd.cl -device dg2 -spv_only -output vecadd -output_no_suffix";
    sandbox.command(On::Nothing, "ocloc").args(ocloc.split(' ')).finish().success();
    run(&sandbox, On::Intel, "-- ./scenarios spirv").exits(1).prints("137").says("not rebuilt");
    assert_eq!(sandbox.read("ocldbg-out/vecadd/vecadd.spv"), sandbox.read("vecadd.spv"));
}

#[test]
fn a_compiler_crash_keeps_the_source_and_what_came_before() {
    need!(On::Amd, "cc");
    let sandbox = sandbox("scenarios");
    std::fs::copy(crate::support::fixture("kernels/image-read.cl"), sandbox.path("image-read.cl")).unwrap();
    // Only LLVM 17 aborts on an image kernel for gfx942.
    let (code, status, missing) = match Newer::amd() {
        None => (128 + Signal::ABORT.as_raw(), "crashed", vec!["asm", "object", "binary"]),
        Some(_) => (0, "built", vec![]),
    };
    run(&sandbox, On::Amd, "-- ./scenarios aborting").exits(code);
    let builds = sandbox.builds();
    assert_eq!([&builds[0]["status"], &builds[1]["status"]], ["built", status]);
    assert_eq!(missing_stages(&builds[1]), missing);
}

#[test]
fn signals_pass_through_and_the_harvest_still_happens() {
    need!(On::Intel, "cc");
    for signal in [Signal::INT, Signal::TERM] {
        let sandbox = sandbox("scenarios");
        let child = sandbox.ocldbg(On::Intel, "run -- ./scenarios waiting").stderr(Stdio::piped()).spawn().unwrap();
        wait_until(|| sandbox.path("waiting").exists());
        kill_process(Pid::from_child(&child), signal).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(std::os::unix::process::ExitStatusExt::signal(&output.status), Some(signal.as_raw()));
        assert_eq!(names(&sandbox.builds()), ["vecadd"]);
        sandbox.assert_no_trace_of_run(&["ocldbg-out", "scenarios", "vecadd.cl", "waiting"]);
    }
}

#[test]
fn streams_and_status_pass_through() {
    need!(On::Intel, "cc");
    let sandbox = sandbox("build");
    let mut command = sandbox.ocldbg(On::Intel, "run -- sh -c 'cat; ./build run vecadd.cl; exit 7'");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"typed\n").unwrap();
    assert_eq!(Finished::from(child.wait_with_output().unwrap()).exits(7).stdout, "typed\nc[37] = 137\n");
    run(&sandbox, On::Intel, "-- sh -c './build run vecadd.cl; kill -KILL $$'").exits(137).says("1 of 1 build");

    run(&sandbox, On::Intel, "-- true").exits(2).says("built no OpenCL program");
    run(&sandbox, On::Intel, "-- ./absent").exits(2).says("cannot start ./absent");
    assert_eq!(names(&sandbox.builds()), ["vecadd"], "the earlier capture stays");
    sandbox.assert_no_trace_of_run(&["build", "ocldbg-out", "vecadd.cl"]);
}

#[test]
fn a_program_carries_on_when_ocldbg_cannot_be_reached() {
    need!(On::Intel, "cc");
    let sandbox = sandbox("build");
    run(&sandbox, On::Intel, "-- env OCLDBG_INJECT_DIR=/nonexistent ./build run vecadd.cl")
        .exits(2)
        .prints("c[37] = 137");
}
