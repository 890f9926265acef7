//! Programs that launch a kernel many times, hang in one, or crash in one.

use std::process::Stdio;

use super::batch;
use crate::support::{Finish, Finished, On, Sandbox, fixture, wait_until};

fn ticks() -> Sandbox {
    let sandbox = Sandbox::with(&["tick.cl"]);
    sandbox.compile_host("ticks", &["-lOpenCL"]);
    sandbox
}

fn python(flags: &str, host: &str) -> Finished {
    let sandbox = Sandbox::with(&[]);
    sandbox.ocldbg(On::Intel, &format!("debug {flags} -- /usr/bin/python3")).arg(fixture("hosts").join(host)).finish()
}

#[test]
fn one_launch_of_many_stops_and_has_its_number() {
    need!(On::Intel, On::Pocl, "gdb", "cc");
    let sandbox = ticks();
    for on in [On::Intel, On::Pocl] {
        let flags =
            format!("--launch tick:500 -b tick.cl:4 --work-item 13 {}", batch("ocl where; print out[13]; continue"));
        let session = sandbox.run(on, &format!("debug {flags} -- ./ticks 1000")).success();
        let session = session.prints("global id 13\nlocal id 1\ngroup id 1\nlaunch 500\n").prints("sum 500500\n");
        assert_eq!(session.stdout.matches("Breakpoint 1").count(), 1, "{}", session.all());
        assert!(on.is_pocl_7() || session.stdout.contains("$1 = 124750\n"), "{}", session.all());
    }
    sandbox.run(On::Pocl, "debug --launch tick:9 --batch -- ./ticks 8").exits(1).says("did not launch tick 9 times");
    sandbox.run(On::Nothing, "debug --launch tick:0 -- ./ticks").exits(2).says("N counts from 1");
}

#[test]
fn a_launch_has_the_number_that_a_recording_gives_it_in_each_run() {
    need!(On::Intel, "gdb", "cc");
    let sandbox = ticks();
    // Another process makes launches 1 to 3, and the runtime refuses one before each of ours.
    let program = "-- sh -c './ticks 3 && REFUSE=1 exec ./ticks 4'";
    sandbox.run(On::Intel, &format!("run --record tick:5 {program}")).success();
    let recorded = || sandbox.json("ocldbg-out/tick.launch.json")["arguments"][1]["value"].clone();
    assert_eq!(recorded(), 2);
    let commands = batch("print t; ocl where; run; print t; ocl where; continue");
    for record in ["", "--record tick:4 -o ocldbg-out"] {
        let session =
            sandbox.run(On::Intel, &format!("debug --launch tick:5 -b tick.cl:4 {record} {commands} {program}"));
        let session = session.success().prints("$1 = 2\n").prints("$2 = 2\n");
        assert_eq!(session.stdout.matches("\nlaunch 5\n").count(), 2, "{}", session.all());
    }
    assert_eq!(recorded(), 1);
}

#[test]
fn a_kernels_name_beats_the_runtimes_and_keeps_its_condition() {
    need!(On::Intel, "gdb", "/usr/bin/python3");
    (python(&format!("-b add {}", batch("sharedlibrary tbb; ocl where; delete; continue")), "kernel_named_add.py")
        .success())
    .prints("add.cl:2\nglobal id ")
    .prints("exited normally");
    (python(&format!("-b 'tick if t == 7' {}", batch("print t; ocl where; continue")), "ticks.py").success())
        .prints("$1 = 7\n")
        .prints("launch 7\n")
        .prints("exited normally")
        .never("Error");
}

#[test]
fn the_host_threads_stack_goes_through_the_runtime_to_the_programs_own_code() {
    need!(On::Pocl, "gdb", "cc");
    let commands = batch("thread 1; frame function main; print count; print count > 1 && t");
    let session = ticks().run(On::Pocl, &format!("debug --launch tick:2 {commands} -- ./ticks 3"));
    session.success().prints(" in main (argc=2").prints("$1 = 3\n$2 = 1\n");
}

/// Work-item 13 waits for ever in launch 3, or crashes there.
const STUCK: &str = "__kernel void tick(__global volatile int *out, int t)
{
    int gid = get_global_id(0);
    if (gid == 13 && t == 3) {
        PREPARE;
        while (STEP) {}
    }
}
";

fn assert_found(session: Finished, on: On) {
    let session = session.success().says("is in kernel tick").prints("6\t        while (STEP) {}");
    if !on.is_pocl_7() {
        session.says("work-item 13, launch 3").prints("$1 = 13\n");
    }
}

#[test]
fn a_program_that_hangs_is_attached_to_and_goes_on_afterwards() {
    need!(On::Intel, On::Pocl, "gdb", "cc");
    for on in [On::Intel, On::Pocl] {
        let sandbox = ticks();
        sandbox.write("tick.cl", STUCK.replace("PREPARE", "out[1] = 1"));
        let line = "run --debuggable -- sh -c 'echo $$ >pid; exec ./ticks 3 -DSTEP=!out[0]'";
        let mut run = sandbox.ocldbg(on, line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let read = |name| std::fs::read_to_string(name).unwrap_or_default();
        wait_until(|| read(sandbox.path("pid")).ends_with('\n'));
        let pid = sandbox.read("pid").trim().to_owned();
        // The kernel spins, so the process has used far more time than its build took.
        let ticks =
            || read(format!("/proc/{pid}/stat").into()).split(' ').nth(13).map(|time| time.parse::<u32>().unwrap());
        wait_until(|| ticks().is_none_or(|time| time > 200));

        let session = sandbox.run(on, &format!("debug --pid {pid} {}", batch("print gid; set var out[0] = 1")));
        if session.code != 0 {
            sandbox.command(on, "kill").arg(&pid).finish();
        }
        assert!(run.wait().unwrap().success(), "{}", session.all());
        assert_found(session, on);
    }
    Sandbox::with(&[]).run(On::Nothing, "debug --pid 4194305").exits(2).says("no process 4194305");
}

#[test]
fn the_core_of_a_program_that_crashed_has_the_line_and_the_work_item() {
    need!(On::Intel, On::Pocl, "gdb", "cc");
    for on in [On::Intel, On::Pocl] {
        let sandbox = ticks();
        sandbox.write("tick.cl", STUCK.replace("PREPARE", "out = 0"));
        // Where the system puts a core is not ours to choose, so gdb writes it.
        let dump = "gdb -batch -ex 'set auto-solib-add off' -ex run -ex 'gcore the.core' --args";
        sandbox.run(on, &format!("run --debuggable -- {dump} ./ticks 3 -DSTEP=!out[0]")).success();
        std::fs::remove_file(sandbox.path("tick.cl")).unwrap();
        assert_found(sandbox.run(on, &format!("debug --core the.core {}", batch("print gid"))), on);
    }
    let sandbox = Sandbox::with(&["tick.cl"]);
    sandbox.run(On::Nothing, "debug --core tick.cl --batch").exits(2).says("could not read the core");
}
