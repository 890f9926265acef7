//! Large kernels: what a trace says while it works, how it is stopped, and what it keeps for the next.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use super::{list, traced};
use crate::support::{Finish, Finished, On, Sandbox, entries, wait_until};

/// A trace whose clang never ends. That writes its process id to `clang.pid`.
fn with_stuck_clang(sandbox: &Sandbox, flags: &str) -> Command {
    let script = format!("#!/bin/sh\necho $$ >{}\nexec /bin/sleep 600\n", sandbox.path("clang.pid").display());
    fs::set_permissions(sandbox.write("bin/clang", script), fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = sandbox.ocldbg(On::Intel, &format!("trace vecadd.cl {flags}"));
    command.env("PATH", sandbox.path("bin"));
    command
}

fn clang_is_gone(sandbox: &Sandbox) -> bool {
    test_kill_process(Pid::from_raw(sandbox.read("clang.pid").trim().parse().unwrap()).unwrap()).is_err()
}

#[test]
fn a_slow_phase_is_named_and_ends_at_the_time_limit() {
    need!(On::Intel);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    (with_stuck_clang(&sandbox, "--emit out.cl --timeout 4").finish().exits(2))
        .says("Reading the program...")
        .says("had not been read after 4 s")
        .says("--timeout");
    assert!(clang_is_gone(&sandbox));
}

#[test]
fn a_signal_ends_clang_and_leaves_nothing() {
    need!(On::Intel);
    for signal in [Signal::TERM, Signal::INT] {
        let sandbox = Sandbox::with(&["vecadd.cl"]);
        let child = with_stuck_clang(&sandbox, "").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        wait_until(|| fs::read(sandbox.path("clang.pid")).is_ok_and(|text| text.ends_with(b"\n")));
        kill_process(Pid::from_child(&child), signal).unwrap();
        Finished::from(child.wait_with_output().unwrap()).exits(128 + signal.as_raw());
        assert!(clang_is_gone(&sandbox));
        sandbox.assert_no_trace(&["bin", "clang.pid", "vecadd.cl"]);
    }
}

#[test]
fn a_second_trace_builds_nothing_unless_the_program_has_changed_or_the_cache_is_damaged() {
    need!(On::Intel, On::Pocl, "clang-16");
    for on in [On::Intel, On::Pocl] {
        let sandbox = Sandbox::with(&[]);
        sandbox.write(
            "k.cl",
            "#include \"h.h\"\nkernel void k(global int *out) { out[get_global_id(0)] = VALUE + MORE; }",
        );
        let builds = sandbox.home().join(".cache/ocldbg/builds");
        let stored = |value: u32, flags: &str| {
            sandbox.write("h.h", format!("#define VALUE {value}\n"));
            let trace = traced(&sandbox, on, &format!("k.cl {flags}"), 0);
            (list(&trace["events"]).last().unwrap()["value"].as_u64().unwrap(), entries(&builds).len())
        };
        let files = || {
            let all = walkdir::WalkDir::new(&builds).sort_by_file_name().into_iter().flatten();
            let code = all.filter(|file| ["binary", "k.so"].contains(&file.file_name().to_str().unwrap()));
            code.map(|file| (file.metadata().unwrap().modified().unwrap(), file.into_path())).collect::<Vec<_>>()
        };
        // One build has probes, and one has none.
        assert_eq!(stored(1, "-D MORE=0"), (1, 2));
        let first = files();
        assert_eq!((stored(1, "-D MORE=0 --work-item 9"), first.len(), files()), ((1, 2), 2, first.clone()), "{on:?}");
        assert_eq!([stored(2, "-D MORE=0"), stored(2, "-D MORE=5")], [(2, 4), (7, 6)]);
        for (_, file) in first.iter().filter(|(_, file)| file.ends_with("binary")) {
            fs::write(file, "damaged").unwrap();
        }
        assert_eq!(stored(1, "-D MORE=0"), (1, 6));
    }
}

#[test]
fn a_sum_of_thousands_of_terms_is_traced() {
    need!(On::Intel, "clang-16");
    let sandbox = Sandbox::with(&[]);
    let terms: String = (0..1500).map(|term| format!(" + a[{}]", term % 64)).collect();
    sandbox.write("k.cl", format!("kernel void k(global const int *a, global int *out) {{ out[0] = 0{terms}; }}"));
    let trace = traced(&sandbox, On::Intel, "k.cl --global 1 --arg a[64]=iota", 0);
    assert_eq!(list(&trace["events"]).last().unwrap()["value"], (0..1500).map(|term| term % 64).sum::<u64>());
    assert_eq!((list(&trace["events"]).len(), list(&trace["not_checked"]).len()), (1503, 0));
}
