//! `debug DIR`, offline targets, and the saved script.

use std::fs;

use super::batch;
use crate::support::{Finish, On, Sandbox};

#[test]
fn an_offline_target_is_opened_for_reading_wherever_the_capture_is() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&["macro.cl"]);
    let commands = batch("macro expand TWICE(3); info macro TWICE; info scope twice; show displaced-stepping");
    (sandbox.run(On::Amd, &format!("debug macro.cl -d gfx942 {commands}")).success())
        .says("nothing can run")
        .prints("expands to: ((3) * 2.0f)")
        .prints("macro.cl:1\n")
        .prints("Symbol values")
        .prints("over breakpoints is off");
    let saved = sandbox.command(On::Amd, "gdb").args(["-batch", "-x", "ocldbg-out/debug/session.gdb"]).finish();
    saved.success().prints("6\t    values[i] = TWICE(values[i]);");
    sandbox
        .run(On::Amd, "debug macro.cl -d gfx942 --listen 0")
        .exits(2)
        .says("ssh -t HOST")
        .says("macro.cl -d gfx942'");

    let moved = "moved \"far\" $(away)\nand on";
    fs::rename(sandbox.path("ocldbg-out"), sandbox.path(moved)).unwrap();
    sandbox.write("macro.cl", "changed since");
    let object = fs::read_dir(sandbox.path(moved).join("macro/gfx942")).unwrap().flatten().map(|entry| entry.path());
    for file in object.collect::<Vec<_>>() {
        fs::write(format!("{}-gdb.gdb", file.display()), "shell touch planted\n").unwrap();
    }
    sandbox.write(format!("{moved}/debug/session.gdb"), "shell touch planted\n");
    sandbox.write(sandbox.home().join(".gdbinit"), "set auto-load safe-path /\n");
    let mut debug = sandbox.ocldbg(On::Nothing, &format!("debug {}", batch("list macro.cl:6,6")));
    debug.arg(moved).finish().success().prints("6\t    values[i] = TWICE(values[i]);");
    assert!(!sandbox.path("planted").exists());
}

#[test]
fn a_moved_capture_runs_from_its_copies_and_remembers_its_launch() {
    need!(On::Cpus, "gdb");
    let sandbox = Sandbox::with(&[]);
    sandbox.write("my src/inc/ten.h", "int ten(int n)\n{\n    return n * 10;\n}\n");
    let kernel = "#include <ten.h>\nkernel void k(global int *out, int n)\n{\n    *out = ten(n);\n}\n";
    sandbox.write("my src/it's.cl", kernel);
    let prepare = "prepare \"my src/it's.cl\" -I 'my src/inc' -d pocl";
    sandbox.run(On::Cpus, prepare).success().prints("Next: ocldbg debug ocldbg-out");
    fs::remove_dir_all(sandbox.path("my src")).unwrap();
    fs::rename(sandbox.path("ocldbg-out"), sandbox.path("new home")).unwrap();

    let first = sandbox.run(On::Cpus, &format!("debug 'new home' --arg n=7 -b ten {}", batch("print n")));
    first.success().prints("3\t    return n * 10;\n$1 = 7");
    let again = sandbox.run(On::Cpus, &format!("debug 'new home' -d intel-cpu {}", batch("print n")));
    again.success().says("k.launch.json").prints("4\t    *out = ten(n);\n$1 = 7");

    let mut alone = sandbox.command(On::Cpus, "gdb");
    alone.args(["-batch", "-x", "new home/debug/session.gdb", "-ex", "ocl print n"]);
    alone.finish().success().prints("4\t    *out = ten(n);\n$1 = 7");
    sandbox.assert_no_trace(&["new home"]);
}

#[test]
fn a_program_does_not_get_the_launch_of_another_whose_kernel_has_the_same_name() {
    need!(On::Pocl, "gdb");
    let sandbox = Sandbox::with(&[]);
    for name in ["a", "b"] {
        sandbox.write(format!("{name}.cl"), format!("kernel void k(global char *out)\n{{\n    *out = '{name}';\n}}\n"));
    }
    sandbox.run(On::Pocl, "prepare a.cl b.cl").success();
    for name in ["a", "b"] {
        let session = sandbox.run(On::Pocl, &format!("debug --program {name} --batch")).success();
        session.prints(&format!("*out = '{name}';")).never("launch: ");
    }
}

#[test]
fn a_refused_session_changes_nothing() {
    need!(On::Intel, "gdb");
    let sandbox = Sandbox::with(&["tick.cl"]);
    sandbox.run(On::Intel, "debug tick.cl --arg out=iota --arg t=7 --debugger true").success();
    let files = || {
        let listing = "find . -type f -exec cksum {} + -o -print | sort";
        sandbox.command(On::Nothing, "sh").args(["-c", listing]).finish().success().stdout
    };
    let before = files();
    for (flags, message) in [
        ("ocldbg-out/debug/tick.launch.json -o new --debugger nowhere", "no such program"),
        ("--arg t=8 --debugger nowhere", "no such program"),
        ("--arg t=8 --work-item 64", "outside the launch"),
        ("--arg out=fill:3 --arg t=1,2", "--arg t"),
        ("--arg out=fill:3 --arg t=8 --local 2,2 --global 64", "as many numbers"),
    ] {
        sandbox.run(On::Intel, &format!("debug --batch {flags}")).exits(2).says(message);
        assert_eq!(files(), before, "{flags}");
    }
}

#[test]
fn a_missing_capture_or_a_flag_of_another_form_is_refused() {
    let sandbox = Sandbox::with(&[]);
    sandbox.run(On::Nothing, "debug").exits(2).says("ocldbg-out: does not exist");
    sandbox.run(On::Nothing, "debug . -D N=1").exits(2).says("are for a .cl file");
    sandbox.run(On::Nothing, "debug k.cl --only k").exits(2).says("are for a program");
    sandbox.run(On::Nothing, "debug --global 8 -- true").exits(2).says("makes its own launches");
    sandbox.run(On::Nothing, "debug -b 'main\nshell id'").exits(2).says("on one line");
}
