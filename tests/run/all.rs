//! `run --find all`: the faults of kernels and of hosts, in one run, and what CI needs of it.

use serde_json::{Value, json};

use super::applications::PYTHON;
use crate::support::{Finish, Finished, On, Sandbox, entries, fixture};
use crate::trace::libraries::{clblast, pyopencl};

const PYTEST: &str = "/usr/lib/python3/dist-packages/pytest";
pub const SCENARIOS: &str = "pending_write freed round_trip mapped halves out_of_order user_event polled partly_set rectangle \
                         histogram infinite wild failed_calls";

fn pytest() -> std::path::PathBuf {
    PYTEST.into()
}

fn search(sandbox: &Sandbox, on: On, flags: &str, program: &str) -> (Finished, Value) {
    let finished = sandbox.run(on, &format!("run --find {flags} --findings found.json -- {program}"));
    assert!(sandbox.path("found.json").exists(), "{}", finished.all());
    (finished, sandbox.json("found.json"))
}

/// These keys of each finding.
fn keys<const N: usize>(found: &Value, keys: [&str; N]) -> Value {
    found["findings"].as_array().unwrap().iter().map(|finding| json!(keys.map(|key| &finding[key]).to_vec())).collect()
}

pub fn commands() -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("commands", &["-lOpenCL"]);
    sandbox
}

fn line_of(mark: &str) -> usize {
    let host = std::fs::read_to_string(fixture("hosts/commands.c")).unwrap();
    1 + host.lines().position(|line| line.ends_with(&format!("/* {mark} */"))).unwrap()
}

/// Holds a search of the wrong scenarios to one finding in each, with its lines.
pub fn assert_each_scenario_is_found(found: &Value) {
    let findings = found["findings"].as_array().unwrap();
    let expected = [
        (
            "pending_write",
            "host-memory-in-use",
            "/line",
            "the host has changed or freed memory that clEnqueueWriteBuffer had yet",
        ),
        ("freed", "host-memory-in-use", "/line", "the host has freed memory"),
        (
            "round_trip",
            "unordered",
            "/line",
            "clEnqueueReadBuffer reads memory, which clEnqueueWriteBuffer writes, and no",
        ),
        (
            "mapped",
            "host-memory-in-use",
            "/other/line",
            "of add reads a, which clEnqueueMapBuffer has mapped for writing",
        ),
        ("halves", "unordered", "", "sum, which launch 11 of add writes"),
        ("out_of_order", "unordered", "/line", "clEnqueueCopyBuffer reads a, which launch 2 of set writes"),
        ("user_event", "unordered", "/line", "clEnqueueCopyBuffer reads memory, which clEnqueueWriteBuffer writes"),
        ("polled", "unordered", "/line", "clEnqueueReadBuffer reads a, which launch 3 of set writes"),
        (
            "partly_set",
            "uninitialised",
            "/last_writes/0/line",
            "the output sum[127] depends on a[127], which nothing has written",
        ),
        ("histogram", "uninitialised", "", "depends on bins[0], which nothing has written"),
        ("infinite", "nan", "/last_writes/0/line", "launch 1 of scale writes inf to b[0]"),
        ("wild", "out-of-bounds", "", "writes a[7000000000], and a has 256 elements"),
        ("failed_calls", "error", "", "clReleaseMemObject failed with CL_INVALID_MEM_OBJECT (-38): the object is null"),
        ("failed_calls", "error", "/line", "1024 bytes at offset 4 do not fit"),
    ];
    assert_eq!(keys(found, ["test", "code"]), expected.iter().map(|it| json!([it.0, it.1])).collect::<Value>());
    for (finding, (test, _, line, words)) in findings.iter().zip(expected) {
        assert!(finding["message"].as_str().unwrap().contains(words), "{finding}");
        assert!(line.is_empty() || finding.pointer(line) == Some(&json!(line_of(test))), "{finding}");
    }
    // `rectangle` goes wrong at the place of `partly_set`.
    assert_eq!([0, 8, 12].map(|place| &findings[place]["count"]), [7, 2, 3]);
    assert_eq!([&findings[12]["severity"], &findings[13]["severity"]], ["warning", "error"]);
    assert_eq!(found["not_checked"], json!([]));
}

fn each_fault_of_a_host_is_found_and_its_mending_is_not(on: On) {
    let sandbox = commands();
    let (finished, found) = search(&sandbox, on, "all", &format!("./commands wrong {SCENARIOS}"));
    finished.exits(1).prints("failed_calls");
    assert_each_scenario_is_found(&found);

    let plain = sandbox.command(on, "./commands").arg("right").args(SCENARIOS.split(' ')).finish().success();
    let (finished, found) = search(&sandbox, on, "all", &format!("./commands right {SCENARIOS}"));
    assert_eq!(finished.success().says("Found no new error in").stdout, plain.stdout);
    assert_eq!(json!([keys(&found, ["severity"]), found["passed"]]), json!([[["warning"]], true]));
    assert_eq!(entries(&sandbox.temp()), [""; 0]);
}

#[test]
fn each_fault_of_a_host_is_found_on_pocl() {
    need!(On::Pocl, "cc", "clang-16");
    each_fault_of_a_host_is_found_and_its_mending_is_not(On::Pocl);
}

#[test]
fn each_fault_of_a_host_is_found_on_intel() {
    need!(On::Intel, "cc", "clang-16");
    each_fault_of_a_host_is_found_and_its_mending_is_not(On::Intel);
}

#[test]
fn a_suite_gets_each_finding_once_with_its_test_and_a_baseline_excuses_only_those() {
    need!(On::Pocl, "clang-16", "xmllint", pytest());
    let (sandbox, suite) = (Sandbox::with(&[]), format!("{PYTHON} -B -m pytest -q -p no:cacheprovider suite.py"));
    sandbox.copy("hosts/faulty_suite.py", "suite.py");
    let (finished, found) = search(&sandbox, On::Pocl, "all", &suite);
    let finished = finished.exits(1).prints("4 passed").says("Found 3 errors in 5 launches.");
    let finished = finished.says("  at ocldbg-out/generated/a.cl:3, work-item 0\n");
    assert!(!finished.stdout.contains("found["));
    let expected = json!([
        ["out-of-bounds", "a", "suite.py::test_a", 1, 2],
        ["out-of-bounds", "b", "suite.py::test_b", 2, 2],
        ["data-race", "race", "suite.py::test_race", 3, 1]
    ]);
    assert_eq!(keys(&found, ["code", "kernel", "test", "line", "count"]), expected);
    for (finding, next) in expected.as_array().unwrap().iter().zip(finished.stderr.split("Next: ocldbg ").skip(1)) {
        sandbox
            .run(On::Pocl, next.lines().next().unwrap())
            .exits(1)
            .prints(&format!("error[{}]", finding[0].as_str().unwrap()));
    }

    // The lines move, `b` is left out, and `a` gains a fault.
    sandbox.write("ci/known.json", sandbox.read("found.json"));
    let settings = "[find]\nbaseline = 'known.json'\nignore = 'out-of-bounds:b*'\nfindings = 'report.xml'\n";
    sandbox.write("ci/ocldbg.toml", settings);
    sandbox.write("suite.py", sandbox.read("suite.py").replace("\"\"\"kernel void a", "\"\"\"\nkernel void a"));
    let run = || sandbox.run(On::Pocl, &format!("run --find all --config ci/ocldbg.toml -- {suite}"));
    run().success().says("The baseline excuses 2 findings.").never("found[");
    sandbox.write("suite.py", sandbox.read("suite.py").replace("+ 1] = 1;", "+ 1] = 1;\no[-1] = 0;"));
    run().exits(1).says("Found 1 error in 5 launches.").says("writes o[-1]");
    let failures = ["--xpath", "count(//testcase[@name='a']/failure)", "ci/report.xml"];
    assert_eq!(sandbox.command(On::Nothing, "xmllint").args(failures).finish().success().stdout.trim(), "1");
}

#[test]
fn a_buffer_that_nothing_has_written_is_found_again_in_its_recording() {
    need!(On::Pocl, "clang-16", pytest());
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("hosts/unwritten_buffer.py", "app.py");
    let (finished, found) = search(&sandbox, On::Pocl, "uninitialised", &format!("{PYTHON} app.py"));
    finished.exits(1).says("v was last written by clCreateBuffer");
    assert_eq!(keys(&found, ["code", "line", "element"]), json!([["uninitialised", 3, "history[0]"]]));
    let traced = sandbox.run(On::Pocl, "trace ocldbg-out/adapt-1.launch.json --format json").exits(1).json();
    assert_eq!(keys(&traced, ["code", "line", "element"]), keys(&found, ["code", "line", "element"]));
    search(&sandbox, On::Pocl, "all", &format!("{PYTHON} app.py filled"))
        .0
        .success()
        .says("Found nothing in 1 launch.");
}

#[test]
fn two_queues_need_an_event_though_the_search_has_made_the_result_right() {
    need!(On::Pocl, "clang-16", pytest());
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("hosts/two_queues.py", "app.py");
    let (finished, _) = search(&sandbox, On::Pocl, "order", &format!("{PYTHON} app.py"));
    finished.exits(1).prints("wrong: 0").says("launch 1 of use reads a, which launch 1 of make writes, and no queue");
    search(&sandbox, On::Pocl, "all", &format!("{PYTHON} app.py waits")).0.success();
}

#[test]
fn the_one_finding_in_pyopencls_scan_is_its_race() {
    need!(On::Pocl, "clang-16", pytest());
    let sandbox = Sandbox::with(&[]);
    let (finished, found) = search(&sandbox, On::Pocl, "all", &pyopencl(&sandbox, "scan"));
    finished.exits(1);
    let kinds: std::collections::BTreeSet<_> =
        keys(&found, ["code", "kernel", "cure"]).as_array().unwrap().iter().map(Value::to_string).collect();
    assert_eq!(Vec::from_iter(kinds), [r#"["data-race","scan_lev1","fence-flag"]"#]);
    assert!(found["not_checked"].as_array().unwrap().iter().all(|entry| entry["whole"] == false), "{found}");
}

#[test]
fn a_race_that_a_baseline_excuses_does_not_make_the_unset_values_beside_it_look_searched() {
    need!(On::Intel, "cc", "clang-16");
    let sandbox = Sandbox::with(&["reduce-race.cl"]);
    sandbox.compile_host("sum", &["-lOpenCL"]);
    sandbox.run(On::Intel, "run --find all --findings known.json -- ./sum").exits(1);
    let (finished, found) = search(&sandbox, On::Intel, "all --baseline known.json", "./sum");
    finished.success().says("not checked: in sum, unset values cannot be looked for until");
    assert_eq!(found["not_checked"].as_array().unwrap().len(), 1, "{found}");
    search(&sandbox, On::Intel, "race --baseline known.json", "./sum").0.success().never("not checked");
}

#[test]
fn a_sample_takes_the_first_launches_and_then_ever_fewer_and_says_so() {
    need!(On::Intel, "cc", "clang-16");
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("stencil", &["-lOpenCL"]);
    let (finished, _) = search(&sandbox, On::Intel, "all --sample", "./stencil 16 1000");
    finished.success().says("Found nothing in a sample of 11 of 1000 launches.");
}

#[test]
fn a_launch_whose_data_cannot_matter_runs_with_probes_only_once() {
    need!(On::Pocl, "cc", "clang-16");
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("stencil", &["-lOpenCL"]);
    let mut command = sandbox.ocldbg_on_gpu_model("counting", "run --find checks,order -- ./stencil 16 100");
    command.env("MOCK_COUNT", sandbox.path("launches")).finish().success().says("Found nothing in 100 launches.");
    let ours = std::fs::read(sandbox.path("launches")).unwrap().len() - 100;
    // Some tell the layouts of types.
    assert!((1..10).contains(&ours), "{ours}");
}

#[test]
fn a_repeated_launch_is_counted_without_a_run_and_one_with_a_changed_byte_is_run() {
    need!(On::Pocl, "cc", "clang-16");
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("repeats", &["-lOpenCL"]);
    let mut command =
        sandbox.ocldbg_on_gpu_model("counting", "run --find checks --findings found.json -- ./repeats 100");
    command.env("MOCK_COUNT", sandbox.path("launches")).finish().exits(1);
    let found = keys(&sandbox.json("found.json"), ["code", "launch", "count"]);
    assert_eq!(found, json!([["integer-overflow", 1, 100], ["out-of-bounds", 101, 1]]));
    let ours = std::fs::read(sandbox.path("launches")).unwrap().len() - 101;
    assert!((3..12).contains(&ours), "{ours}");
}

#[test]
fn a_fault_that_only_other_data_shows_is_found_after_clean_launches() {
    need!(On::Intel, "clang-16", super::searches::pyopencl());
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("hosts/other_data.cl", "other_data.cl");
    sandbox.copy("hosts/other_data.py", "host.py");
    let (finished, found) = search(&sandbox, On::Intel, "checks", &format!("{PYTHON} host.py"));
    finished.exits(1).says("Found 20 errors in 60 launches.");
    for finding in found["findings"].as_array().unwrap() {
        let code = match finding["kernel"].as_str().unwrap() {
            "one_value" => "data-race",
            "unset_factor" => "uninitialised",
            _ => "out-of-bounds",
        };
        assert_eq!(json!([finding["code"], finding["launch"]]), json!([code, 3]), "{finding}");
    }
}

#[test]
fn what_was_not_searched_does_not_pass_in_the_report_either() {
    need!(On::Intel, "cc", "clang-16");
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("recording", &["-lOpenCL"]);
    let (finished, found) = search(&sandbox, On::Intel, "race", "./recording growing");
    finished
        .exits(2)
        .says("4 launches of k: the checks could not run on them, as the values of its program's program-scope");
    assert_eq!(found["passed"], false);
    let (finished, found) = search(&sandbox, On::Intel, "all", "true");
    finished.exits(2);
    assert_eq!(found["passed"], false);
}

#[test]
fn a_search_whose_temp_folder_is_cleared_ends_and_does_not_pass() {
    need!(On::Intel, "cc", "clang-16");
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("stencil", &["-lOpenCL"]);
    sandbox.write("job.sh", "./stencil 16 2 && rm -r \"${TMPDIR:?}\"/ocldbg-* && ./stencil 16 2\n");
    sandbox.run(On::Intel, "run --find all -- sh job.sh").exits(2).says("No such file").never("Found nothing");
}

#[test]
fn flags_and_settings_that_are_wrong_are_refused_before_the_program_runs() {
    need!("clang-16");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.write("old.json", r#"{"format": 1, "objects": []}"#);
    sandbox.write("known.json", r#"{"format": 1, "findings": []}"#);
    let refused = |flags: &str, words| {
        sandbox.run(On::Nothing, &format!("run --find all {flags} -- touch ran")).exits(2).says(words);
        assert!(!sandbox.path("ran").exists());
    };
    refused("--baseline old.json", "old.json is no baseline of a search");
    refused("--baseline known.json --findings known.json", "choose another name with --findings");
    refused("--findings vecadd.cl", "may be one of the program's sources");
    refused("--findings missing/found.json", "no file in a folder that exists");
    refused("--ignore data_rase", "did you mean data-race?");
    sandbox.write("ocldbg.toml", "[find]\nlockstep = 48\n");
    refused("", "ocldbg.toml:2:12: give the size of a wave");
}

#[test]
fn clblast_gives_the_same_results_and_has_no_finding() {
    need!(On::Intel, "cc", "clang-16", clblast());
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("clblast", &["-lclblast", "-lOpenCL"]);
    let plain = sandbox.command(On::Intel, "./clblast").finish().success();
    // Its builds with the checks take longer than the tests' watchdog allows.
    let searched = Finished::from(sandbox.ocldbg(On::Intel, "run --find all -- ./clblast").output().unwrap());
    assert_eq!(searched.success().stdout, plain.stdout);
}
