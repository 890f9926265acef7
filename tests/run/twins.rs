//! The twin is the program that the application built, and is served only to a debugger.

use std::path::PathBuf;

use super::applications::PYTHON;
use super::{first_line, names, run, sandbox};
use crate::support::{Finish, Finished, On, Sandbox, fixture};

/// Runs ocldbg above the layer of `spy.c`, which notes in `calls` each program that is made.
fn spied(sandbox: &Sandbox, on: On, line: &str, variables: &[(&str, &str)]) -> Finished {
    sandbox.write("calls", "");
    let mut command = sandbox.ocldbg(on, line);
    command.env("OPENCL_LAYERS", sandbox.path("spy")).env("SPY_LOG", sandbox.path("calls"));
    command.envs(variables.iter().copied()).finish()
}

fn with_spy(host: &str) -> Sandbox {
    let sandbox = sandbox(host);
    sandbox.compile_host("spy", &["-shared", "-fPIC"]);
    sandbox
}

fn loaded(sandbox: &Sandbox) -> usize {
    sandbox.read("calls").matches("binary").count()
}

fn python(host: &str) -> String {
    format!("{PYTHON} {}", fixture("hosts").join(host).display())
}

fn pyopencl() -> PathBuf {
    "/usr/lib/python3/dist-packages/pyopencl".into()
}

#[test]
fn it_is_served_only_when_someone_will_debug() {
    need!(On::Intel, "cc", "gdb");
    let sandbox = with_spy("build");
    for (flags, twins) in [("", 0), ("--record vecadd", 0), ("--debuggable", 1)] {
        spied(&sandbox, On::Intel, &format!("run {flags} -- ./build run vecadd.cl"), &[]).success().prints("137");
        assert_eq!(loaded(&sandbox), twins, "{flags}");
    }
    let gdb = "gdb -q -batch -ex 'set breakpoint pending on' -ex 'break vecadd.cl:6' -ex run -ex 'print a[37]' --args";
    for on in [On::Intel, On::Pocl] {
        let traced = run(&sandbox, on, &format!("-- {gdb} ./build run vecadd.cl")).prints("c[gid] = a[gid] + b[gid];");
        assert!(on == On::Pocl || traced.stdout.contains("$1 = 37"), "{}", traced.all());
    }
}

#[test]
fn a_breakpoint_on_a_kernels_name_stops_in_the_twin() {
    need!(On::Cpus, "cc", "gdb");
    let sandbox = sandbox("twins");
    for on in [On::Intel, On::Pocl] {
        let line = "debug -b rebuilt -b part --batch --ex frame --ex continue --ex frame --ex continue --ex frame";
        let session = sandbox.run(on, &format!("{line} -- ./twins rebuilds sub_device")).success().prints("81\n");
        assert_eq!(session.prints("*o = 91;").stdout.matches("\t    *o = N;").count(), 4);
    }
}

#[test]
fn run_and_prepare_give_the_same_stages() {
    need!(On::Amd, On::Cpus, "cc");
    let sandbox = sandbox("build");
    for (on, device) in [(On::Intel, "intel-cpu"), (On::Pocl, "pocl"), (On::Amd, "gfx942")] {
        let stages = || {
            let all = sandbox.builds()[0]["stages"].as_array().unwrap().clone();
            all.iter().map(|file| ["stage", "path", "origin"].map(|key| file[key].to_string())).collect::<Vec<_>>()
        };
        sandbox.run(on, &format!("prepare vecadd.cl -d {device}")).success();
        let prepared = stages();
        run(&sandbox, on, "-- ./build run vecadd.cl").success();
        assert_eq!(stages(), prepared);
    }
    sandbox.run(On::Nothing, "show asm").success().prints("c[gid] = a[gid] + b[gid];").prints("v_add_f32");
}

#[test]
fn it_has_the_text_and_the_headers_of_the_applications_call() {
    need!(On::Amd, "cc");
    let sandbox = sandbox("twins");
    run(&sandbox, On::Amd, "-- ./twins line_numbers hidden_header changed_file changed_header library").success();
    for (program, value) in [("lines", 5), ("hidden", 2), ("changed", 31), ("later", 41), ("caller", 51)] {
        let ir = sandbox.read(format!("ocldbg-out/{program}/gfx942/{program}.4-ir.ll"));
        assert!(ir.contains(&format!("store i32 {value},")) || ir.contains(&format!("ret i32 {value},")), "{program}");
    }
    // A text that can see its line numbers is debugged in a copy, where they are true.
    assert_eq!(first_line(&sandbox), "ocldbg-out/generated/lines.cl:5");
    sandbox.run(On::Nothing, "check ocldbg-out --require source").success();
}

#[test]
fn it_is_built_with_the_applications_own_variables_runtime_and_loader() {
    need!(On::Pocl, "cc");
    let sandbox = Sandbox::with(&[]);
    let found = sandbox.command(On::Nothing, "cc").arg("-print-file-name=libOpenCL.so.1").finish().success().stdout;
    sandbox.write("own/libOpenCL.so.1", std::fs::read(found.trim()).unwrap());
    sandbox.write("broken/libOpenCL.so.1", "");
    sandbox.compile_host("twins", &["-lOpenCL", "-Wl,--disable-new-dtags,-rpath,$ORIGIN/own"]);
    sandbox.write("own/pocl.icd", std::fs::read(crate::support::Need::evidence(&On::Pocl)).unwrap());
    // ocldbg itself sees no runtime, and the program's variables alone lead to no loader.
    let launcher = "env LD_LIBRARY_PATH=broken OCL_ICD_VENDORS=own POCL_EXTRA_BUILD_FLAGS=-DOUTSIDE=77 TOKEN=hunter2";
    (run(&sandbox, On::Nothing, &format!("--debuggable -- {launcher} ./twins from_environment")).success())
        .prints("from_environment: 77")
        .never_warns();
    assert!(sandbox.read("ocldbg-out/outside/pocl/outside.3-ir-frontend.ll").contains("store i32 77,"));
    assert!(!sandbox.read("ocldbg-out/manifest.json").contains("hunter2"));
}

#[test]
fn a_new_comment_moves_the_lines_that_pocl_would_serve_from_its_cache() {
    need!(On::Pocl, "cc", "gdb");
    let sandbox = sandbox("build");
    for line in [6, 7] {
        let session = sandbox.run(On::Pocl, &format!("debug -b vecadd.cl:{line} --batch -- ./build run vecadd.cl"));
        session.success().prints(&format!("{line}\t    c[gid] = a[gid] + b[gid];"));
        sandbox.write("vecadd.cl", format!("// A comment.\n{}", sandbox.read("vecadd.cl")));
    }
}

#[test]
fn what_cannot_be_built_again_has_no_twin_and_says_why() {
    need!(On::Intel, "cc");
    let sandbox = with_spy("twins");
    (spied(&sandbox, On::Intel, "run --debuggable -- ./twins binary_input", &[]).exits(1))
        .prints("binary_input: 51")
        .says("caller is linked from a binary");
    assert_eq!((loaded(&sandbox), &sandbox.builds()[0]["status"]), (1, &"not-rebuilt".into()));
    (run(&sandbox, On::Intel, "--debuggable -- ./twins latin_option").exits(1))
        .prints("latin_option: 233")
        .says("latin has options that are not UTF-8");
}

#[test]
fn a_twin_that_will_not_do_is_not_served() {
    need!(On::Intel, "cc");
    let sandbox = with_spy("twins");
    (spied(&sandbox, On::Intel, "run --debuggable -- ./twins simple", &[("SPY_CRAMPED", "1")]).prints("simple: 1"))
        .says("runs its own kernels of simple")
        .says("allows work-groups of 1,");
    (spied(&sandbox, On::Intel, "run --debuggable -- ./twins reached_before", &[]).prints("reached_before: 111"))
        .says("reaches its program-scope variables through an extension");
}

#[test]
fn a_runtime_may_wait_in_a_launch_call_back_with_no_program_and_use_a_handle_again() {
    need!(On::Intel, "cc");
    let sandbox = with_spy("twins");
    let with = |fault, flags: &str| spied(&sandbox, On::Intel, &format!("run {flags}"), &[(fault, "1")]);
    with("SPY_WAITING", "--record simple -- ./twins simple").success().prints("simple: 1").says("Recorded simple.");
    with("SPY_NO_LINK", "-- ./twins failed_link").prints("1 callback, no program");
    with("SPY_RECYCLING", "-- ./twins recycled").success().prints("the same handle: 1");
    assert_eq!(names(&sandbox.builds()), ["first"]);
}

#[test]
fn a_build_with_checks_that_will_not_do_is_never_taken_for_a_search() {
    need!(On::Intel, "cc");
    let sandbox = with_spy("twins");
    (spied(&sandbox, On::Intel, "run --find bounds -- ./twins simple", &[("SPY_CRAMPED", "1")]).prints("simple: 1"))
        .exits(2)
        .says("1 launch of simple: their bounds are not checked")
        .says("allows work-groups of 1,");
}

/// `scripts/bench` does the same with 500 different builds.
#[test]
fn it_goes_with_its_program_and_does_not_keep_the_context_alive() {
    need!(On::Intel, "cc");
    let sandbox = with_spy("twins");
    (spied(&sandbox, On::Intel, "run --debuggable -- ./twins many", &[("BUILDS", "20"), ("VARIANTS", "2")]).success())
        .prints("the context is gone: 1");
    assert_eq!((loaded(&sandbox), names(&sandbox.builds())), (20, vec!["tuned", "tuned-2"]));
}

#[test]
fn a_program_is_named_after_a_kernel_that_the_compiler_says_it_has() {
    need!(On::Intel, pyopencl());
    let sandbox = Sandbox::with(&[]);
    run(&sandbox, On::Intel, &format!("-- {} Intel", python("names.py"))).success();
    assert_eq!(names(&sandbox.builds()), ["alpha", "beta", "gamma"]);
}

#[test]
fn a_recording_takes_its_signatures_and_any_number_of_headers_from_the_twin() {
    need!(On::Intel, pyopencl());
    let sandbox = Sandbox::with(&[]);
    for (kernel, host, printed) in
        [("area", "typedef_arguments.py", "12\n"), ("twice", "two_headers.py Intel 2", "14]")]
    {
        run(&sandbox, On::Intel, &format!("--record {kernel} -- {}", python(host))).success().prints(printed);
        sandbox.run(On::Intel, &format!("replay ocldbg-out/{kernel}.launch.json")).success();
    }
}

#[test]
fn a_build_that_the_end_of_a_session_cuts_short_is_not_blamed_on_the_compiler() {
    need!(On::Intel, "cc", "gdb");
    let sandbox = with_spy("next_build");
    (spied(&sandbox, On::Intel, "debug -b first.cl:3 --batch -- ./next_build", &[]).success())
        .says("second was cut short by the end of the session")
        .never("crashed");
    sandbox.run(On::Nothing, "check ocldbg-out").success();
}

#[test]
fn a_warning_is_printed_once_and_whole() {
    need!(On::Amd, On::Cpus, "cc");
    let sandbox = sandbox("build");
    sandbox.write("warns.cl", format!("#warning mind the gap\n{}", sandbox.read("vecadd.cl")));
    for on in [On::Amd, On::Intel, On::Pocl] {
        let mut plain = super::on_device(sandbox.command(on, "./build"), on);
        let own = plain.args(["run", "warns.cl"]).finish().stderr;
        let watched = run(&sandbox, on, "-- ./build run warns.cl").success();
        assert_eq!(watched.stderr.matches("warning generated").count(), own.matches("warning generated").count());
        assert!(sandbox.builds()[0]["log"].as_str().unwrap().contains("mind the gap"));
    }
}
