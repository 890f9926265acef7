//! `debug -- PROGRAM`

use serde_json::Value;

use super::{batch, script};
use crate::support::{Finish, Newer, On, Sandbox, fixture};

fn pyopencl(on: On, flags: &str) -> crate::support::Finished {
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    let mut debug = sandbox.ocldbg(on, &format!("debug {flags} -- /usr/bin/python3"));
    debug.arg(fixture("hosts/two_launches.py")).finish()
}

#[test]
fn a_pyopencl_kernel_stops_in_the_launch_that_has_the_work_item() {
    need!(On::Intel, On::Pocl, "gdb", "/usr/bin/python3");
    for on in [On::Intel, On::Pocl] {
        let commands = batch("ocl print a[gid] + b[gid]; ocl where; ocl kernels; continue");
        let session = pyopencl(on, &format!("-b vecadd.cl:6 --work-item 37 {commands}")).success();
        let session = match on.is_pocl_7() {
            true => session.prints("6\t    c[gid] = a[gid] + b[gid];\n").says("loses local variables").never("$1"),
            false => session.prints("6\t    c[gid] = a[gid] + b[gid];\n$1 = 237\n"),
        };
        (session.prints("sum 828\n"))
            .prints("global id 37\nlocal id 5\ngroup id 4\n")
            .prints("/work/vecadd.cl:5\n")
            .prints("sum 14816\n")
            .says("1 of 1 build can be debugged");
    }
}

#[test]
fn a_launch_recorded_on_pocl_shows_its_values_on_intel() {
    need!(On::Intel, On::Pocl, "gdb", "/usr/bin/python3");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    let mut record = sandbox.ocldbg(On::Pocl, "run --record vecadd:2 -- /usr/bin/python3");
    record.arg(fixture("hosts/two_launches.py")).finish().success();
    std::fs::remove_file(sandbox.path("vecadd.cl")).unwrap();
    let manifest = sandbox.read("ocldbg-out/manifest.json");
    let flags = format!("-b vecadd.cl:6 --work-item 37 {}", batch("print a[gid]; print b[gid]"));
    (sandbox.run(On::Intel, &format!("debug ocldbg-out/vecadd.launch.json {flags}")).success())
        .prints("6\t    c[gid] = a[gid] + b[gid];\n$1 = 37\n$2 = 200\n");
    assert_eq!(sandbox.read("ocldbg-out/manifest.json"), manifest);
    assert_eq!(crate::support::entries(&sandbox.temp()), [""; 0]);
}

#[test]
fn a_work_item_that_no_launch_has_is_reported() {
    need!(On::Intel, "gdb", "/usr/bin/python3");
    (pyopencl(On::Intel, "-b vecadd.cl:6 -b missing.cl:2 --work-item 64 --batch").exits(1))
        .says("work-item 64 was never reached")
        .says("has a source missing.cl; the sources are: vecadd.cl");
}

#[test]
fn host_code_and_kernel_stop_in_one_session() {
    need!(On::Intel, "gdb", "cc");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.compile_host("build", &["-lOpenCL"]);
    let flags = format!("-b run_vecadd -b vecadd --work-item 5 {}", batch("print name; continue; next; print gid"));
    (sandbox.run(On::Intel, &format!("debug {flags} -- ./build run vecadd.cl")).success())
        .prints("\"vecadd\"\n")
        .prints("5\t    int gid = get_global_id(0);\n6\t    c[gid] = a[gid] + b[gid];\n$2 = 5\n");

    let first = sandbox.run(On::Intel, &format!("debug {} -- ./build run vecadd.cl", batch("print a[37]; continue")));
    first.success().prints("5\t    int gid = get_global_id(0);\n$1 = 37\nc[37] = 137\n");
    sandbox.assert_no_trace_of_run(&["build", "ocldbg-out", "vecadd.cl"]);
}

#[test]
fn the_saved_script_stops_in_a_kernel_without_ocldbg() {
    need!(On::Pocl, "gdb", "cc");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.compile_host("build", &["-lOpenCL"]);
    sandbox.run(On::Pocl, "debug --batch -- ./build run vecadd.cl").success();
    let mut alone = sandbox.command(On::Pocl, "gdb");
    alone.args(["-batch", "-x", "ocldbg-out/debug/session.gdb", "-ex", "ocl print a[37]"]);
    match Newer::Pocl7.is_in_use() {
        true => alone.finish().exits(1).prints("6\t    c[gid] = a[gid] + b[gid];").never("$1"),
        false => alone.finish().success().prints("int gid = get_global_id(0);\n$1 = 37"),
    };
}

#[test]
fn a_kernel_without_lines_is_reported_before_it_runs() {
    need!(On::Intel, "gdb", "cc");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.compile_host("build", &["-lOpenCL"]);
    sandbox.command(On::Intel, "./build").args(["source", "vecadd.cl", "", "plain.bin"]).finish().success();
    let session = sandbox.run(On::Intel, "debug -b vecadd.cl:6 --batch -- ./build binary plain.bin").exits(1);
    let at = |text| session.stderr.find(text).unwrap_or_else(|| panic!("no {text:?}\n{}", session.all()));
    assert!(at("kernels with no line tables") < at("breakpoint 1 never found its code"));
}

/// The captured build defines the marker, which waits for the work-item with this first id.
#[track_caller]
fn assert_marker(sandbox: &Sandbox, wanted: &str) {
    let builds = sandbox.builds();
    let is_ir = |file: &&Value| file["stage"] == "ir-frontend" && file["format"] == "ll";
    let file = builds[0]["stages"].as_array().unwrap().iter().find(is_ir).unwrap();
    let ir = sandbox.read(format!("ocldbg-out/{}", file["path"].as_str().unwrap()));
    for (start, part) in [
        ("define ", "@__ocldbg_found("),
        ("define ", "@__ocldbg_seen("),
        ("@__ocldbg_wanted = ", &format!("[i64 {wanted},")),
    ] {
        assert!(ir.lines().any(|line| line.starts_with(start) && line.contains(part)), "the IR has no {start}{part}");
    }
}

#[test]
fn the_marker_builds_for_amd_and_in_units_that_are_linked() {
    need!(On::Amd, On::Pocl, "gdb", "cc");
    let sandbox = Sandbox::with(&["vecadd.cl", "c99-inline.cl"]);
    sandbox.compile_host("build", &["-lOpenCL"]);
    for (file, options) in [("c99-inline.cl", "-Werror"), ("vecadd.cl", "-cl-std=CL1.1")] {
        let mut debug =
            sandbox.ocldbg(On::Amd, &format!("debug --work-item 3 --batch -- ./build source {file} {options} out"));
        debug
            .env("HOST_DEVICE", "gfx942")
            .finish()
            .exits(1)
            .says("offline target")
            .says("1 of 1 build can be debugged");
        assert_marker(&sandbox, "3");
    }
    sandbox.compile_host("units", &["-lOpenCL"]);
    sandbox.run(On::Pocl, "debug --batch -- ./units").exits(1).says("1 of 1 build can be debugged");
    assert_marker(&sandbox, "-1");
}

#[test]
fn arguments_and_variables_stay_text() {
    need!("gdb");
    let sandbox = Sandbox::with(&[]);
    script(&sandbox, "my \"app\"", r#"printf '[%s]' "$@" "$POCL_EXTRA_BUILD_FLAGS" "$SHELL""#);
    let words = ["a b", "", "$(touch x)`touch x`", "it's \"so\"\\", "one\nshell touch x\n", "100%s", "> x", "*"];
    let mut debug = sandbox.ocldbg(On::Nothing, "debug --batch --");
    debug.arg("./my \"app\"").args(words).env("POCL_EXTRA_BUILD_FLAGS", "-DA=\"1\n2\"").env("SHELL", "/bin/false");
    let expected = format!("[{}][-DA=\"1\n2\"][/bin/false]", words.join("]["));
    debug.finish().exits(1).prints(&expected).says("nothing was captured");
    sandbox.assert_no_trace_of_run(&["my \"app\""]);
}
