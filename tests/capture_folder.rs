//! How a capture folder is replaced, and what is never lost.

use std::fs;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Finish, Finished, On, Sandbox, entries, wait_until};

/// A source whose compilation never ends: its header is a pipe that nobody writes to.
fn hanging(sandbox: &Sandbox) {
    sandbox.command(On::Nothing, "mkfifo").arg("pipe.h").finish().success();
    sandbox.write("hang.cl", "#include \"pipe.h\"\n");
}

#[test]
fn a_finished_run_replaces_the_capture_and_keeps_the_users_files() {
    need!(On::Intel);
    let sandbox = Sandbox::with(&["vecadd.cl", "macro.cl"]);
    sandbox.run(On::Intel, "prepare vecadd.cl").success().says("device: intel-cpu");
    sandbox.run(On::Intel, "prepare macro.cl").success();
    assert_eq!(entries(&sandbox.path("ocldbg-out")), ["macro", "manifest.json"]);

    sandbox.write("ocldbg-out/notes.txt", "mine");
    sandbox.write("wrong.cl", "kernel void k() { oops }");
    sandbox.run(On::Intel, "prepare wrong.cl").exits(1);
    assert_eq!(entries(&sandbox.path("ocldbg-out")), ["manifest.json", "notes.txt", "wrong"]);
    sandbox.run(On::Intel, "prepare ocldbg-out/wrong/intel-cpu/wrong.1-source.cl").exits(2).says("would replace");
}

#[test]
fn a_folder_that_is_not_ours_is_refused_untouched() {
    need!(On::Intel);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.write("web/manifest.json", r#"{"format": 1, "name": "an app"}"#);
    for dir in ["web", ".", "vecadd.cl"] {
        sandbox.run(On::Intel, &format!("prepare vecadd.cl -o {dir}")).exits(2).says("left alone");
    }
    assert_eq!(entries(&sandbox.path("web")), ["manifest.json"]);
    sandbox.assert_no_trace(&["vecadd.cl", "web"]);
}

#[test]
fn the_working_directory_and_a_new_nested_folder_can_take_a_capture() {
    need!(On::Intel);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.write("other/vecadd.cl", sandbox.read("vecadd.cl"));
    sandbox.run(On::Intel, "prepare vecadd.cl other/vecadd.cl ./vecadd.cl -o a/b/c").success();
    assert_eq!(entries(&sandbox.path("a/b/c")), ["manifest.json", "vecadd", "vecadd-2"]);
    let mut again = sandbox.ocldbg(On::Intel, "prepare ../../../vecadd.cl -o .");
    again.current_dir(sandbox.path("a/b/c")).finish().success();
    assert_eq!(entries(&sandbox.path("a/b/c")), ["manifest.json", "vecadd"]);
}

#[test]
fn an_interrupted_run_leaves_the_earlier_capture() {
    need!(On::Intel);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.run(On::Intel, "prepare vecadd.cl").success();
    let before = sandbox.read("ocldbg-out/manifest.json");
    hanging(&sandbox);
    for signal in [Signal::INT, Signal::TERM] {
        let child = sandbox.ocldbg(On::Intel, "prepare hang.cl").stderr(Stdio::piped()).spawn().unwrap();
        wait_until(|| entries(&sandbox.dir()).iter().any(|name| name.starts_with(".ocldbg")));
        kill_process(Pid::from_child(&child), signal).unwrap();
        Finished::from(child.wait_with_output().unwrap()).exits(128 + signal.as_raw());
        assert_eq!(sandbox.read("ocldbg-out/manifest.json"), before);
        sandbox.assert_no_trace(&["ocldbg-out", "vecadd.cl", "hang.cl", "pipe.h"]);
    }
}

#[test]
fn a_hung_compiler_is_stopped() {
    need!(On::Intel);
    let sandbox = Sandbox::with(&[]);
    hanging(&sandbox);
    sandbox.run(On::Intel, "prepare hang.cl --timeout 5").exits(1).says("--timeout");
    assert_eq!(sandbox.builds()[0]["status"], "timed-out");
}

#[test]
fn what_a_killed_run_left_is_cleared_by_the_next() {
    need!(On::Intel);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    fs::create_dir_all(sandbox.path(".ocldbg-staging-abc123/vecadd")).unwrap();
    sandbox.run(On::Intel, "prepare vecadd.cl").success();
    sandbox.assert_no_trace(&["ocldbg-out", "vecadd.cl"]);
}
