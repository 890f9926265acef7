//! What must hold on every device. `scripts/try-amd-gpu` runs these on a GPU, and `scripts/test-slow` on PoCL.

use crate::profile;
use crate::run::{all, large};
use crate::support::{Finish, Finished, Need, Sandbox, device_under_test, skip};
use crate::trace::{cases, generated, races};

#[test]
fn generated_kernels_give_the_generators_values_and_faults() {
    let device = device_under_test();
    for seed in 1..=4 {
        generated::values_are_the_generators(device.on, &device.flag, seed);
        generated::faults_in_inner_arrays_are_the_generators(device.on, &device.flag, seed);
    }
}

#[test]
fn generated_kernels_race_as_the_model_says() {
    let device = device_under_test();
    (0..6).for_each(|seed| _ = races::agrees_with_the_model(device.on, &device.flag, seed));
}

#[test]
fn every_check_is_right_on_its_right_and_wrong_cases() {
    let device = device_under_test();
    cases::run_all(device.on, &device.flag);
}

#[test]
fn a_profile_has_the_known_counts_and_the_programs_own_times() {
    let device = device_under_test();
    profile::lines::patterns_give_their_known_answers(device.on, &device.flag);
    (1..=2).for_each(|seed| profile::lines::counts_are_the_generators(device.on, &device.flag, seed));
    profile::times::times_are_the_programs_own_and_its_queues_look_the_same(device.on, Some(device.name()));
}

fn simulation() -> Sandbox {
    let sandbox = Sandbox::with(&["simulation.cl"]);
    sandbox.compile_host("simulation", &["-lOpenCL"]);
    sandbox
}

fn plain(sandbox: &Sandbox, fault: &str) -> Finished {
    let device = device_under_test();
    sandbox.command(device.on, "./simulation").args([device.name(), fault]).finish()
}

fn run(sandbox: &Sandbox, flags: &str, fault: &str) -> Finished {
    let device = device_under_test();
    sandbox.ocldbg(device.on, &format!("run {flags} -- ./simulation")).args([device.name(), fault]).finish()
}

fn on_device(sandbox: &Sandbox, arguments: &str) -> Finished {
    let device = device_under_test();
    sandbox.run(device.on, &format!("{arguments} {}", device.flag))
}

#[test]
fn a_launch_is_recorded_and_replayed() {
    let sandbox = simulation();
    assert_eq!(run(&sandbox, "--record react:7", "").success().stdout, plain(&sandbox, "").success().stdout);
    on_device(&sandbox, "replay ocldbg-out/react.launch.json").success().prints("as recorded");
}

#[test]
fn a_sound_program_passes_every_search_with_the_same_result() {
    let sandbox = simulation();
    for searches in ["all", "bounds", "differs"] {
        let searched = run(&sandbox, &format!("--find {searches}"), "").success();
        assert_eq!(searched.says("Found nothing in 40 launches.").stdout, plain(&sandbox, "").success().stdout);
    }
}

#[test]
fn each_fault_of_a_host_is_found() {
    let (sandbox, device) = (all::commands(), device_under_test());
    let search = format!("run --find all --findings found.json -- ./commands wrong {}", all::SCENARIOS);
    sandbox.ocldbg(device.on, &search).env("HOST_DEVICE", device.name()).finish().exits(1);
    all::assert_each_scenario_is_found(&sandbox.json("found.json"));
}

fn leads_to_its_line(search: &str, flags: &str, words: &str, code: &str, line: usize) {
    let sandbox = simulation();
    let found = run(&sandbox, &format!("--find {search}"), search);
    assert_ne!(found.says(&format!("found[{search}]: launch 15 of react{words}")).code, 0);
    (on_device(&sandbox, &format!("trace ocldbg-out/react-15.launch.json {flags}")).exits(1))
        .prints(&format!("error[{code}]"))
        .prints(&format!("  at simulation.cl:{line}, work-item 37\n"));
}

#[test]
fn the_search_for_nan_leads_to_its_line() {
    leads_to_its_line("nan", "--nan", " writes NaN to out[37]", "not-finite", 11);
}

#[test]
fn the_search_for_nan_scans_large_buffers() {
    let (sandbox, device) = (large::host(), device_under_test());
    large::each_kind_of_float_is_found_at_either_end(|arguments| {
        let mut command = sandbox.ocldbg(device.on, arguments);
        command.env("HOST_DEVICE", device.name());
        command
    });
}

#[test]
fn the_search_for_bounds_leads_to_its_line() {
    leads_to_its_line("bounds", "", ": out[i + (i == 37) * shift] writes out[64]", "out-of-bounds", 14);
}

#[test]
fn the_search_for_a_crash_leads_to_its_line() {
    leads_to_its_line("crash", "", "", "out-of-bounds", 14);
}

#[test]
fn the_search_for_a_hang_finds_its_launch() {
    // A GPU that also drives a screen may not come back from it.
    if !device_under_test().is_software() && std::env::var_os("OCLDBG_TEST_MAY_HANG").is_none() {
        return skip("on hardware it needs --hang");
    }
    let found = run(&simulation(), "--find hang --timeout 20", "hang").exits(1);
    found.says("found[hang]: launch 15 of react was still running after 20 s");
}

#[test]
fn the_search_for_errors_names_the_call() {
    run(&simulation(), "--find error", "error").says("found[error]: clSetKernelArg").says("cooling");
}

#[test]
fn a_twin_refuses_the_uneven_groups_that_its_original_does() {
    let sandbox = simulation();
    let (device, status) = (device_under_test(), plain(&sandbox, "uneven").code);
    // Later versions of AMD's code objects hold the rule themselves.
    let options = if device.facts["runtime"] == "amd" { "-code-object-version=4" } else { "" };
    for flags in ["--debuggable", "--find bounds"] {
        let mut command = sandbox.ocldbg(device.on, &format!("run {flags} -- ./simulation"));
        command
            .args([device.name(), "uneven"])
            .env("HOST_OPTIONS", options)
            .finish()
            .exits(status)
            .never("will not do");
    }
}

#[test]
fn a_debugger_stops_steps_and_shows_a_work_items_values() {
    let debugger = match device_under_test().facts["runtime"].as_str() {
        Some("amd") => "rocgdb",
        Some("intel-gpu") => "gdb-oneapi",
        _ => "gdb",
    };
    if !debugger.evidence().exists() {
        return skip(&format!("{debugger} is not installed"));
    }
    let sandbox = Sandbox::with(&["vecadd.cl", "barrier.cl", "grid.cl"]);
    let vecadd = "vecadd.cl --global 256 --local 64 --arg a=iota --arg b=fill:100";
    let barrier = "barrier.cl --global 64 --local 8 --arg in=iota --work-item 37";
    let grid = "grid.cl -k grid --global 8,8 --arg width=8";
    for (launch, session, expected) in [
        (vecadd, "-b vecadd.cl:6 --ex 'print a[37]' --ex 'info threads'", "= 37\n"),
        (vecadd, "--ex next", "\n6\t"),
        (vecadd, "-b vecadd.cl:5 --ex 'set displaced-stepping on' --ex next", "\n6\t"),
        (vecadd, "-b vecadd.cl:6 --work-item 200 --ex 'ocl where' --ex 'print gid'", "= 200\n"),
        (barrier, "-b barrier.cl:9 --ex 'print mirrored'", "= 34\n"),
        (barrier, "-b barrier.cl:7 --ex next", "\n8\t"),
        (grid, "-b grid.cl:4 --work-item 5,3 --ex backtrace --ex 'print product'", "= 35\n"),
    ] {
        on_device(&sandbox, &format!("debug --batch {launch} {session}")).success().prints(expected);
    }
}
