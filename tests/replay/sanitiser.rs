//! `replay --sanitize`

use std::path::PathBuf;

use serde_json::json;

use crate::run::applications::PYTHON;
use crate::support::{Finish, On, Sandbox, asset, fixture};

#[test]
fn the_sanitiser_names_file_line_and_work_item() {
    need!(On::Cpus);
    let sandbox = Sandbox::with(&["out-of-bounds.cl", "faults.cl"]);
    let found = sandbox.run(On::Intel, "replay out-of-bounds.cl --global 64 --arg in=iota --sanitize").exits(1);
    found.prints(
        "error[out-of-bounds]: Invalid read of size 4 in global memory\n  at out-of-bounds.cl:4, work-item 63\n",
    );
    sandbox.run(On::Intel, "replay out-of-bounds.cl --arg 'in[65]=iota' --sanitize").success().prints("1.0, 2.0, 3.0");

    let findings = |kernel| {
        let line = format!("replay faults.cl -k {kernel} --global 16 --local 8 --sanitize --format json");
        sandbox.run(On::Cpus, &line).exits(1).json()["findings"].as_array().unwrap().clone()
    };
    let [race] = &findings("race")[..] else { panic!("repeats are folded") };
    assert_eq!(
        [&race["kind"], &race["location"]["line"], &race["other"]["location"]["line"]],
        [&json!("data-race"), &json!(4), &json!(4)]
    );
    assert!(race["count"].as_u64().unwrap() > 1);
    let divergence = &findings("divergent")[0];
    assert_eq!([&divergence["kind"], &divergence["location"]["line"]], [&json!("barrier-divergence"), &json!(10)]);
}

#[test]
fn it_finds_uninitialised_values_has_room_for_a_gpus_launch_and_passes_printf_on() {
    need!(On::Cpus);
    let sandbox = Sandbox::with(&["uninitialised.cl", "local-48k.cl", "printf.cl"]);
    let found = sandbox.run(On::Cpus, "replay uninitialised.cl --sanitize").exits(1);
    found.prints("error[uninitialised]").prints("at uninitialised.cl:4,");
    let found = sandbox.run(On::Cpus, "replay local-48k.cl --local 64 --sanitize").exits(1);
    found.prints("error[out-of-bounds]").prints("at local-48k.cl:6, work-item 63");
    for flags in ["--sanitize", "-d intel-cpu", "-d pocl"] {
        sandbox.run(On::Cpus, &format!("replay printf.cl {flags}")).success().prints("hello 0\n");
    }
}

#[test]
fn a_recording_keeps_memory_flags_and_survives_a_newer_language_version() {
    need!(On::Cpus, PathBuf::from("/usr/lib/python3/dist-packages/pyopencl"));
    let sandbox = Sandbox::with(&[]);
    let sanitised = |kernel: &str, host: &str| {
        let line = format!("run --record {kernel} -- {PYTHON} {} Intel", fixture("hosts").join(host).display());
        sandbox.run(On::Intel, &line).success();
        sandbox.run(On::Intel, &format!("replay ocldbg-out/{kernel}.launch.json --sanitize")).exits(1)
    };
    sanitised("bump", "read_only_buffer.py").prints("error[write-to-read-only]");
    assert_eq!(
        std::fs::read(sandbox.path("ocldbg-out/bump.launch/0-a.after.bin")).unwrap(),
        2f32.to_le_bytes().repeat(4)
    );
    sanitised("twice", "newer_std.py").says("refuses the recorded -cl-std").prints("twice.cl:3, work-item 7");
}

#[test]
fn no_faults_is_said_only_of_a_launch_that_ran_to_its_end() {
    need!(On::Cpus);
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.cl", "kernel void k(global int *v)\n{\n    v[get_global_id(0)] = 1;\n}\n");
    sandbox.run(On::Cpus, "replay k.cl --sanitize").success().prints("0 faults");
    let file = "ocldbg-out/debug/k.launch.json";
    let copy =
        format!("ocldbg-out/debug/{}", sandbox.json(file)["program"]["units"][0]["sources"][0].as_str().unwrap());
    for (body, cause) in [("*v = nothing", "undeclared identifier"), ("__builtin_trap()", "Oclgrind cannot run it")] {
        sandbox.write(&copy, format!("kernel void k(global int *v) {{ {body}; }}"));
        sandbox.run(On::Cpus, &format!("replay {file} --sanitize")).exits(1).prints(cause).never("fault");
    }
    let mut launch = sandbox.json(file);
    launch["memory"]["v"]["access"] = "write_only".into();
    sandbox.write(file, launch.to_string());
    sandbox.write(&copy, "kernel void k(global int *v) { v[get_global_id(0)]++; }");
    sandbox.run(On::Cpus, &format!("replay {file} --sanitize")).exits(1).prints("error[read-from-write-only]");
}

#[test]
fn a_buffer_can_start_uninitialised() {
    need!(On::Cpus);
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.cl", "kernel void k(global int *sum, global int *out)\n{\n    *out = *sum + 1;\n}\n");
    let replay = |flags: &str| sandbox.run(On::Cpus, &format!("replay k.cl --global 1 --sanitize {flags}"));
    replay("--arg out=uninitialised").success().prints("0 faults");
    replay("--arg sum=uninitialised").exits(1).prints("error[uninitialised]").prints("at k.cl:3,");
}

/// Each test's reference says whether it has a fault.
#[test]
fn oclgrinds_own_tests_get_its_own_verdicts() {
    let tests = asset("packages/oclgrind-source/tests/kernels");
    need!(On::Oclgrind, tests.clone(), PathBuf::from(PYTHON));
    let (mut counts, mut wrong) = ([0, 0], Vec::new());
    // That one is a session with Oclgrind's debugger.
    for name in std::fs::read_to_string(tests.join("TESTS")).unwrap().lines().filter(|name| !name.starts_with("inter"))
    {
        let (sandbox, sim) = (Sandbox::with(&[]), tests.join(format!("{name}.sim")));
        sandbox.command(On::Nothing, PYTHON).arg(fixture("oclgrind_launch.py")).arg(&sim).finish().success();
        let is_faulty = std::fs::read_to_string(sim.with_extension("ref")).unwrap_or_default().contains("ERROR ");
        let ours = sandbox.run(On::Oclgrind, "replay test.launch.json --sanitize --format json");
        let has_findings = ours.code == 1 && !ours.json()["findings"].as_array().unwrap().is_empty();
        if if is_faulty { !has_findings } else { ours.code != 0 } {
            wrong.push(format!("{name}\n{}", ours.all()));
        }
        counts[usize::from(is_faulty)] += 1;
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(counts, [44, 46]);
}
