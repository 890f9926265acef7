//! `debug KERNEL.cl`: the launch, its arguments, and the debugger's command line.

use super::{batch, script};
use crate::support::{Finish, On, Sandbox};

const VECADD: &str = "debug vecadd.cl --global 64 --local 8 --arg a=iota --arg b=fill:100";

#[test]
fn stops_at_a_line_on_intel_quietly_and_leaves_no_trace() {
    need!(On::Cpus, "gdb");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    let commands = batch("print a[37]; print b[1]; ocl kernels; ocl help; condition 1 gid > 4 && a[gid] < 9; c; p gid");
    (sandbox.run(On::Cpus, &format!("{VECADD} -b vecadd.cl:6 {commands}")).success())
        .says("device: intel-cpu")
        .prints("6\t    c[gid] = a[gid] + b[gid];\n$1 = 37\n$2 = 100\n")
        .prints(&format!("vecadd  intel-cpu  variables   {}:5", sandbox.path("vecadd.cl").display()))
        .prints("ocl item X[,Y,Z]")
        .prints("$3 = 5\n")
        .never("warning")
        .never("auto-load")
        .never("libthread_db")
        .never("New Thread");
    sandbox.assert_no_trace(&["ocldbg-out", "vecadd.cl"]);
}

#[test]
fn stops_at_the_first_line_on_pocl_and_warns_of_its_variables() {
    need!(On::Pocl, "gdb");
    (Sandbox::with(&["vecadd.cl"]).run(On::Pocl, &format!("{VECADD} {}", batch("ocl where; next; ocl where"))))
        .success()
        .says("-d intel-cpu")
        .prints("5\t    int gid = get_global_id(0);")
        .prints("vecadd.cl:6\nglobal id 0\nlocal id 0\ngroup id 0\n");
}

#[test]
fn every_form_of_argument_reaches_the_kernel() {
    need!(On::Intel, "gdb", "/usr/bin/python3");
    let sandbox = Sandbox::with(&["parameters.cl"]);
    sandbox.write("raw.bin", [7, 8, 9]);
    sandbox.write("given.bin", [5i32.to_le_bytes(), 0.5f32.to_le_bytes()].concat());
    let save = "import numpy; numpy.save('doubles.npy', numpy.array([[1.5, 2], [3, 4]]))";
    sandbox.command(On::Nothing, "/usr/bin/python3").args(["-c", save]).finish().success();
    let arguments = "listed[5]=1,-2,0x10 filled=fill:1.5 raw=@raw.bin numpy=@doubles.npy samples[100]=iota \
                     pairs=iota scratch=local:64 gain=-3 colour=1,2,3,4 given=@given.bin";
    let flags: String = arguments.split(' ').map(|argument| format!(" --arg {argument}")).collect();
    let commands = batch(
        "p *listed@5; p filled[63]; p/d *raw@3; p *numpy@4; p samples[99]; p pairs[2]; p unnamed[63]; p gain; \
         p colour; p given; next; p *scratch",
    );
    (sandbox.run(On::Intel, &format!("debug parameters.cl {flags} {commands}")).success())
        .prints("$1 = {1, -2, 16, 0, 0}\n$2 = 1.5\n$3 = {7, 8, 9}\n$4 = {1.5, 2, 3, 4}\n$5 = 99\n$6 = {4, 5}\n$7 = 0\n")
        .prints("$8 = -3\n$9 = {1, 2, 3, 4}\n$10 = {count = 5, scale = 0.5}\n")
        .prints("$11 = 1\n");
}

#[test]
fn a_launch_that_cannot_be_is_a_usage_error() {
    need!(On::Intel, "gdb");
    let sandbox = Sandbox::with(&["grid.cl"]);
    for (flags, message) in [
        ("", "choose one with -k: "),
        ("-k grid", "--arg width=NUMBER\nthe kernel is grid(global int* out, int width)"),
        ("-k anonymous --global 8,4 --work-item 3,4", "outside the launch, whose work-items go from 0,0 to 7,3"),
        ("-k anonymous --global 10 --local 4", "must be a multiple of the local size"),
        ("-k anonymous --debugger nowhere", "--debugger nowhere: no such program"),
    ] {
        sandbox.run(On::Intel, &format!("debug grid.cl --batch {flags}")).exits(2).says(message);
    }
}

#[test]
fn a_session_that_never_stops_fails_and_says_why() {
    need!(On::Intel, "gdb");
    let flags = format!("-b vecadd.cl:99 -b other.cl:1 -b drop_in_place {}", batch("echo never-run"));
    (Sandbox::with(&["vecadd.cl"]).run(On::Intel, &format!("{VECADD} {flags}")).exits(1))
        .says("has code at or after line 99")
        .says("has a source other.cl; the sources are: vecadd.cl")
        .says("no function drop_in_place was loaded; the kernels are: vecadd")
        .never("never-run");
}

#[test]
fn what_has_no_lines_starts_no_debugger() {
    need!(On::Cpus, "gdb");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    script(&sandbox, "spy", "touch started");
    sandbox.write("bad.cl", "kernel void bad() { nonsense; }");
    sandbox.write("bare.cl", "__attribute__((nodebug)) kernel void bare(global int *out) { *out = 1; }");
    sandbox.run(On::Cpus, "debug bad.cl --debugger ./spy").exits(1).says("bad.cl:1:21").says("build failed");
    sandbox.run(On::Cpus, "debug bare.cl -d pocl --debugger ./spy").exits(1).says("has no line tables");
    sandbox.run(On::Cpus, "debug vecadd.cl -d oclgrind --debugger ./spy").exits(2).says("no debugger can stop");
    assert!(!sandbox.path("started").exists());
}

#[test]
fn breakpoints_work_in_a_gdb_without_python() {
    need!(On::Intel, "gdb");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    script(&sandbox, "minimal", r#"case "$*" in *python*) exit 1;; esac; exec gdb "$@""#);
    let command = format!("{VECADD} --debugger ./minimal -b vecadd.cl:6");
    sandbox
        .run(On::Intel, &format!("{command} {}", batch("print a[37]")))
        .success()
        .says("no Python")
        .prints("$1 = 37");
    assert!(!sandbox.read("ocldbg-out/debug/session.gdb").contains("\npython"));
    sandbox.run(On::Intel, &format!("{command} --work-item 3")).exits(2).says("which --work-item needs");
}

/// No GPU is here, so plain gdb stands in under the other debuggers' names, and a CPU runs the kernel.
#[test]
fn gpu_profiles_load_and_can_be_overridden() {
    need!(On::Intel, "gdb");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    for name in ["rocgdb", "gdb-oneapi"] {
        script(&sandbox, name, r#"printf '%s\n' "$@" >command-line; exec gdb "$@""#);
    }
    let shows = batch("show displaced-stepping; show scheduler-locking; show breakpoint pending");
    (sandbox.run(On::Intel, &format!("{VECADD} --debugger ./rocgdb --debugger-arg=-nw {shows}")).success())
        .prints("over breakpoints is off")
        .prints("during execution is \"step\"")
        .prints("pending breakpoints is on");
    let line = sandbox.read("command-line").replace(&*sandbox.temp().to_string_lossy(), "TEMP");
    let line = regex_lite::Regex::new(r"TEMP/[^/]+/").unwrap().replace_all(&line, "");
    let expected = "-q|-batch|-iex|set auto-load local-gdbinit off|-x|setup.gdb|\
        -ex|python ocldbg_gdb.frames.attempt(\"tbreak vecadd.cl:5\")|-nw|-ex|python ocldbg_gdb.session.start()|\
        -x|stopped.gdb|-ex|show displaced-stepping|-ex|show scheduler-locking|-ex|show breakpoint pending|";
    assert_eq!(line.replace('\n', "|"), expected);

    let overrides = "--debugger-arg=-ex '--debugger-arg=set $ocl_lock_steps = 0'";
    let shows = batch("show schedule-multiple; show environment ZET_ENABLE_PROGRAM_DEBUGGING; show scheduler-locking");
    (sandbox.run(On::Intel, &format!("{VECADD} --debugger ./gdb-oneapi {overrides} {shows}")).success())
        .prints("of all processes is on")
        .prints("ZET_ENABLE_PROGRAM_DEBUGGING = 1")
        .prints("during execution is \"replay\"");
}
