//! The one pipeline under `prepare`, `debug`, `replay` and `run`: levels, digests, and running what was checked.

use comgr_capture::{Builder, Error, Replayer, WaitLimit};
use serde_json::{Value, json};

use crate::support::{Finish, Newer, On, Sandbox};

/// Valid kernels that a debug option breaks, and two that none does. Each builds for gfx1030 with no tool.
const HARD_KERNELS: [(&str, &str, &str); 8] = [
    ("asm-immediate", "", "lightly-optimised"),
    ("dead-call", "", "lightly-optimised"),
    ("device-enqueue", "-cl-std=CL2.0", "unoptimised"),
    ("extern-inline", "", "unoptimised"),
    ("kernel-calls-kernel", "", "lightly-optimised"),
    ("native-sqrt", "", "unoptimised"),
    ("spin", "", "unoptimised"),
    ("work-group-functions", "-cl-std=CL2.0", "lightly-optimised"),
];

fn failed_levels(build: &Value) -> Vec<&str> {
    let failed = build["failed_levels"].as_array().into_iter().flatten();
    failed.map(|level| level["debug_level"].as_str().unwrap()).collect()
}

#[test]
fn whatever_builds_without_ocldbg_gets_line_tables_from_prepare_and_from_run() {
    need!(On::Amd, "cc");
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("builds", "builds");
    sandbox.compile_host("build", &["-lOpenCL"]);
    for (name, options, level) in HARD_KERNELS {
        for line in [
            format!("prepare builds/{name}.cl -d gfx1030 --options '{options}'"),
            format!("run -- ./build source builds/{name}.cl '{options}' own.bin"),
        ] {
            let finished = sandbox.ocldbg(On::Amd, &line).env("HOST_DEVICE", "gfx1030").finish().success();
            sandbox.run(On::Nothing, "check ocldbg-out --require lines").success();
            let build = &sandbox.builds()[0];
            assert_eq!(finished.stderr.contains("as it fails at -O0"), !failed_levels(build).is_empty(), "{line}");
            // Newer compilers build more at -O0.
            if build["compiler"].as_str().unwrap().contains("version 17") {
                assert_eq!(build["debug_level"], level, "{line}");
            }
        }
    }
}

#[test]
fn a_step_down_is_said_with_its_cause_and_its_cost() {
    need!(On::Amd, On::Cpus, "gdb");
    let sandbox = Sandbox::with(&["c99-inline.cl"]);
    sandbox.copy("builds/dead-call.cl", "dead-call.cl");
    (sandbox.run(On::Amd, "prepare dead-call.cl c99-inline.cl -d gfx1030").success())
        .says("dead-call for gfx1030 is built at -O1, as it fails at -O0:")
        .says("slow_path")
        .says("That costs variables: ")
        .says("c99-inline for gfx1030 is built at -O0 with -fgnu89-inline")
        .says("not tried: halve is a C99 inline function")
        .says("That costs no variables.")
        .prints("(built at -O1)");
    let builds = sandbox.builds();
    assert_eq!(failed_levels(&builds[0]), ["unoptimised", "gnu-inline"]);
    assert!(builds[0]["failed_levels"][0]["error"].as_str().unwrap().contains("slow_path"));
    assert_eq!([&builds[0]["keep_opt"], &builds[1]["debug_level"]], [&json!(false), &json!("gnu-inline")]);

    sandbox.run(On::Intel, "prepare dead-call.cl").success().says("at the program's own optimisation");
    (sandbox.run(On::Intel, "debug dead-call.cl --no-marker -b dead-call.cl:6 --batch").success())
        .says("as it fails at -O0")
        .prints("out[g]=pick(g,0);");
}

#[test]
fn a_kernel_that_only_the_separate_preprocessor_refuses_is_built() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.cl", "#if FLT_DIG < 6\n#error\n#endif\nkernel void k(global int *v)\n{\n    v[0] = FLT_DIG;\n}\n");
    sandbox.run(On::Amd, "prepare k.cl -d gfx1030").success().prints("with lines and variables").never("error");
    assert_eq!(sandbox.builds()[0]["debug_level"], "unoptimised");
    sandbox.run(On::Nothing, "show asm --line k.cl:6").success().prints("_store_");
}

#[test]
fn a_kernel_that_is_simply_wrong_gets_its_own_error_once_from_two_builds() {
    need!(On::Amd, "cc");
    let sandbox = Sandbox::with(&[]);
    sandbox.write("wrong.cl", "kernel void k(global int *v)\n{\n    v[0] = nothing;\n}\n");
    sandbox.compile_host("spy", &["-shared", "-fPIC"]);
    let mut prepare = sandbox.ocldbg(On::Amd, "prepare wrong.cl -d gfx1030");
    let failed =
        prepare.env("OPENCL_LAYERS", sandbox.path("spy")).env("SPY_LOG", sandbox.path("calls")).finish().exits(1);
    assert_eq!(failed.never("is built").stderr.matches("undeclared identifier").count(), 1);
    assert_eq!(sandbox.read("calls").matches("source\n").count(), 2);
    assert_eq!(failed_levels(&sandbox.builds()[0]), [""; 0]);
}

#[test]
fn a_runtime_that_refuses_our_options_is_done_without_them() {
    need!(On::Intel, "cc");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.compile_host("spy", &["-shared", "-fPIC"]);
    sandbox.compile_host("build", &["-lOpenCL"]);
    for line in ["prepare vecadd.cl", "run --debuggable -- ./build run vecadd.cl"] {
        let mut command = sandbox.ocldbg(On::Intel, line);
        command.env("OPENCL_LAYERS", sandbox.path("spy")).env("SPY_STRANGER", "1");
        let finished =
            command.finish().exits(1).says("is built without debug options").says("CL_INVALID_BUILD_OPTIONS");
        assert_eq!(finished.stdout.contains("c[37] = 137"), line.starts_with("run"));
        let build = &sandbox.builds()[0];
        assert_eq!([&build["device"]["runtime"], &build["status"], &build["debug_level"]], ["other", "built", "plain"]);
    }
}

#[test]
fn a_marker_that_breaks_the_build_is_left_out() {
    need!(On::Intel, "gdb");
    let sandbox = Sandbox::with(&[]);
    let kernel =
        "typedef int __ocldbg_found;\nkernel void k(global int *o) {\n int g = get_global_id(0) + 1000;\n *o = g;\n}";
    sandbox.write("k.cl", kernel);
    (sandbox.run(On::Intel, "debug k.cl --local 8 -b k.cl:4 --work-item 3 --batch --ex 'ocl print g'").success())
        .says("without the work-item marker")
        .prints("= 1003");
}

#[test]
fn files_that_differ_only_in_comments_have_their_own_digests_and_lines() {
    need!(On::Pocl);
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("builds/same-code", "same");
    let digests = || {
        sandbox.run(On::Pocl, "prepare same/first.cl same/second.cl -d pocl -j 1").success();
        sandbox.builds().iter().map(|build| build["digest"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let before = digests();
    assert!(before[0].len() == 64 && before[0] != before[1]);
    let capture = comgr_capture::Capture::open(sandbox.path("ocldbg-out")).unwrap();
    // PoCL 7.1 leaves no code on a kernel's first line.
    let places = Newer::Pocl7.gives(["first.cl:6", "second.cl:9"], ["first.cl:5", "second.cl:8"]);
    for (build, place) in capture.builds().iter().zip(places) {
        let report = capture.check(build).unwrap().unwrap();
        assert!(report.kernels().next().unwrap().first_line.as_ref().unwrap().to_string().ends_with(place));
    }
    sandbox.write("same/second.cl", sandbox.read("same/second.cl") + "// more\n");
    let after = digests();
    assert!(after[0] == before[0] && after[1] != before[1]);
}

#[test]
fn debug_and_replay_load_the_binary_that_was_checked() {
    need!(On::Cpus, "cc", "gdb");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.compile_host("spy", &["-shared", "-fPIC"]);
    for on in [On::Intel, On::Pocl] {
        for line in ["replay vecadd.cl", "debug vecadd.cl --no-marker --batch"] {
            sandbox.write("calls", "");
            let mut command = sandbox.ocldbg(on, line);
            command.env("OPENCL_LAYERS", sandbox.path("spy")).env("SPY_LOG", sandbox.path("calls")).finish().success();
            let binary = sandbox.path("ocldbg-out").join(sandbox.builds()[0]["program_binary"].as_str().unwrap());
            let size = binary.metadata().unwrap().len();
            assert_eq!(sandbox.read("calls"), format!("source\nbinary of {size} bytes\n"), "{line}");
        }
    }
}

#[test]
fn a_full_temp_folder_is_not_blamed_on_the_compiler() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    let small = sandbox.path("small");
    std::fs::create_dir(&small).unwrap();
    let mut prepare = sandbox.command(On::Nothing, "bwrap");
    prepare.args(["--dev-bind", "/", "/", "--size", "1500000", "--tmpfs"]).arg(&small);
    prepare.arg(crate::support::repo().join("scripts/with-amd")).arg(env!("CARGO_BIN_EXE_ocldbg"));
    prepare.args(["prepare", "vecadd.cl", "-d", "gfx942"]).env("TMPDIR", &small).env_remove("OCL_ICD_VENDORS");
    let failed = prepare.env("OCLDBG_TEST_ASSETS", crate::support::asset("")).finish().exits(2);
    failed.says(&format!("the temp folder {}/ is full", small.display())).never("compiler");
}

/// This program, the tests' own, does not call it.
#[test]
fn a_caller_that_forgot_serve_if_worker_is_told_so() {
    let wait_limit = WaitLimit::default();
    for error in [Builder::start(false, &wait_limit).err(), Replayer::start(&wait_limit).err()] {
        assert!(
            matches!(error, Some(Error::Problem(problem)) if matches!(*problem, comgr_capture::Problem::NoWorkerEntry))
        );
    }
}
