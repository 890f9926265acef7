//! How a capture folder is replaced, and what is never lost.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{CHECKSUMS, Finish, Finished, On, Sandbox, entries, wait_until};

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
    assert_eq!(entries(&sandbox.path("ocldbg-out")), [CHECKSUMS, "macro", "manifest.json"]);

    sandbox.write("ocldbg-out/notes.txt", "mine");
    sandbox.write("wrong.cl", "kernel void k() { oops }");
    sandbox.run(On::Intel, "prepare wrong.cl").exits(1);
    assert_eq!(entries(&sandbox.path("ocldbg-out")), [CHECKSUMS, "manifest.json", "notes.txt", "wrong"]);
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
    assert_eq!(entries(&sandbox.path("a/b/c")), [CHECKSUMS, "manifest.json", "vecadd", "vecadd-2"]);
    let mut again = sandbox.ocldbg(On::Intel, "prepare ../../../vecadd.cl -o .");
    again.current_dir(sandbox.path("a/b/c")).finish().success();
    assert_eq!(entries(&sandbox.path("a/b/c")), [CHECKSUMS, "manifest.json", "vecadd"]);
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
        wait_until(|| entries(&sandbox.path("ocldbg-out")).iter().any(|name| name.starts_with(".ocldbg-staging")));
        kill_process(Pid::from_child(&child), signal).unwrap();
        Finished::from(child.wait_with_output().unwrap()).exits(128 + signal.as_raw());
        assert_eq!(sandbox.read("ocldbg-out/manifest.json"), before);
        assert_eq!(entries(&sandbox.path("ocldbg-out")), [CHECKSUMS, "manifest.json", "vecadd"]);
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

/// Every file and folder under `dir`, with each file's contents.
fn tree(dir: &std::path::Path) -> Vec<(std::path::PathBuf, Option<Vec<u8>>)> {
    let all = walkdir::WalkDir::new(dir).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    all.map(|path| (path.strip_prefix(dir).unwrap().to_owned(), fs::read(&path).ok())).collect()
}

#[test]
fn a_kill_at_each_step_of_writing_leaves_the_old_capture_or_the_new() {
    need!(On::Oclgrind, "strace");
    let sandbox = Sandbox::with(&[]);
    let (old, new) = ("kernel void old() {}\n", "kernel void new() {}\n");
    sandbox.write("k.cl", old);
    sandbox.write("gone.cl", old);
    // Oclgrind starts quickest, and its binary is "not checked".
    sandbox.run(On::Oclgrind, "prepare k.cl gone.cl -o earlier").exits(1);
    sandbox.write("earlier/k/notes.txt", "mine");
    sandbox.write("k.cl", new);
    let (out, mut found) = (sandbox.path("ocldbg-out"), std::collections::BTreeSet::new());

    // strace counts each kind of call apart, and kills as the call is entered.
    for call in ["/^rename", "/^link", "/^unlink$", "/^rmdir", "/^unlinkat", "/^mkdir", "write"] {
        for step in 1.. {
            _ = fs::remove_dir_all(&out);
            sandbox.command(On::Nothing, "cp").args(["-a", "earlier", "ocldbg-out"]).finish().success();
            let mut strace = sandbox.command(On::Oclgrind, "strace");
            strace.args(["-o", "/dev/null", "-e", &format!("trace={call}")]);
            strace.args(["-e", &format!("inject={call}:signal=KILL:when={step}")]);
            let code = strace.args([env!("CARGO_BIN_EXE_ocldbg"), "prepare", "k.cl", "-j1"]).finish().code;

            // As a reader that knows only the manifest's paths finds it.
            let builds = sandbox.builds();
            let is_new = builds[0]["kernels"][0] == "new";
            assert_eq!(builds.len(), if is_new { 1 } else { 2 }, "{call} {step}");
            for build in &builds {
                let read = |path: &serde_json::Value| sandbox.read(out.join(path.as_str().unwrap()));
                assert_eq!(read(&build["sources"][0]), if is_new { new } else { old }, "{call} {step}");
                assert_eq!(read(&build["stages"][0]["path"]), read(&build["sources"][0]), "{call} {step}");
                assert!(!read(&build["program_binary"]).is_empty(), "{call} {step}");
            }
            let capture = comgr_capture::Capture::open(&out).unwrap();
            assert!(capture.builds().iter().flat_map(|build| build.paths()).all(|path| capture.read(&path).is_ok()));
            found.insert((is_new, capture.dir() != out));

            // The next run, though it is refused, leaves one capture and nothing else.
            sandbox.run(On::Oclgrind, "prepare absent.cl").exits(2).says("absent.cl");
            let names = entries(&out);
            assert!(
                names == [CHECKSUMS, "k", "manifest.json"]
                    || !is_new && names == [CHECKSUMS, "gone", "k", "manifest.json"],
                "{names:?}"
            );
            let capture = comgr_capture::Capture::open(&out).unwrap();
            assert!(capture.builds().iter().flat_map(|build| build.paths()).all(|path| capture.read(&path).is_ok()));
            assert_eq!(sandbox.read("ocldbg-out/k/notes.txt"), "mine");
            if code != 128 + Signal::KILL.as_raw() {
                assert_eq!(code, 1);
                break;
            }
        }
    }
    assert_eq!(found, [(false, false), (true, false), (true, true)].into(), "kills before, during and after");
}

#[test]
fn an_output_folder_keeps_its_mode_owner_and_group() {
    need!(On::Intel);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    for mode in [0o700, 0o2770] {
        let dir = sandbox.path(format!("{mode:o}"));
        fs::create_dir(&dir).unwrap();
        // Only root can give it away.
        _ = std::os::unix::fs::chown(&dir, Some(1234), Some(5678));
        fs::set_permissions(&dir, fs::Permissions::from_mode(mode)).unwrap();
        let identity = || dir.metadata().map(|data| (data.ino(), data.mode(), data.uid(), data.gid())).unwrap();
        let before = identity();
        for _ in 0..2 {
            sandbox.run(On::Intel, &format!("prepare vecadd.cl -o {mode:o}")).success();
            assert_eq!(identity(), before);
        }
    }
    let (team, inside) = (sandbox.path("2770").metadata().unwrap(), sandbox.path("2770/vecadd").metadata().unwrap());
    assert_eq!((inside.gid(), inside.mode() & 0o020), (team.gid(), 0o020), "another member can replace it");
    assert_eq!(sandbox.path("2770/manifest.json").metadata().unwrap().gid(), team.gid());
}

#[test]
fn a_bind_mount_can_take_a_capture() {
    need!(On::Intel, "bwrap");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    for dir in ["volume", "mounted"] {
        fs::create_dir(sandbox.path(dir)).unwrap();
    }
    for _ in 0..2 {
        let mut bwrap = sandbox.command(On::Intel, "bwrap");
        bwrap.args(["--dev-bind", "/", "/", "--bind"]).args([sandbox.path("volume"), sandbox.path("mounted")]);
        bwrap.args([env!("CARGO_BIN_EXE_ocldbg"), "prepare", "vecadd.cl", "-o", "mounted"]).finish().success();
    }
    sandbox.run(On::Nothing, "check volume").success();
    assert_eq!(entries(&sandbox.path("volume")), [CHECKSUMS, "manifest.json", "vecadd"]);
}

#[test]
fn a_refused_command_changes_nothing() {
    need!(On::Intel, "gdb");
    let sandbox = Sandbox::with(&["vecadd.cl", "macro.cl"]);
    sandbox.run(On::Intel, "prepare macro.cl").success();
    sandbox.run(On::Intel, "replay vecadd.cl --save data -o data-capture").success();
    let before = tree(&sandbox.dir());
    for (command, cause) in [
        ("replay vecadd.cl --arg typo=1", "no such parameter"),
        ("replay vecadd.cl --arg typo=1 -o new/folder", "no such parameter"),
        ("replay vecadd.cl --global 10 --local 4", "multiple"),
        ("replay vecadd.cl --arg a=@data/a.npy --save data", "is an input"),
        ("debug vecadd.cl --batch --arg typo=1", "no such parameter"),
        ("debug vecadd.cl --batch --work-item 999", "outside the launch"),
        ("debug vecadd.cl --batch -k typo", "no kernel"),
        ("prepare ocldbg-out", "choose another folder with -o"),
    ] {
        sandbox.run(On::Intel, command).exits(2).says(cause);
        assert!(tree(&sandbox.dir()) == before, "{command}");
    }
}

#[test]
fn a_recording_is_kept_whatever_the_program_writes_in_its_folder() {
    need!(On::Intel, "cc");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.compile_host("build", &["-lOpenCL"]);
    let record = |dir: &str, file: &str| {
        let script = format!("./build run vecadd.cl && mkdir -p {dir} && echo mine >{dir}/{file}");
        let finished = sandbox.run(On::Intel, &format!("run --record vecadd -o {dir} -- sh -c '{script}'"));
        assert_eq!(sandbox.read(format!("{dir}/{file}")), "mine\n");
        finished
    };
    record("shared", "result.txt").success();
    sandbox.run(On::Intel, "replay shared").success();

    let refused = record("taken", "manifest.json").exits(2).says("taken/manifest.json is no part of a capture");
    let kept = refused.stderr.split("what was captured is kept in ").nth(1).unwrap().lines().next().unwrap();
    sandbox.run(On::Intel, "prepare vecadd.cl").success();
    sandbox.run(On::Intel, &format!("replay {kept}")).success();
    sandbox.run(On::Nothing, &format!("check {kept}")).success();
}

#[test]
fn a_report_is_written_whole_and_over_nothing_that_it_should_not() {
    need!(On::Intel, "bwrap");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.run(On::Intel, "prepare vecadd.cl").success();
    sandbox.write("notes.txt", "mine");
    std::os::unix::fs::symlink("notes.txt", sandbox.path("ocldbg-report.html")).unwrap();
    std::os::unix::fs::symlink("vecadd.cl", sandbox.path("linked.html")).unwrap();
    let before = tree(&sandbox.dir());
    for (flags, cause) in [
        ("-o vecadd.cl", "is an input"),
        ("-o linked.html", "is an input"),
        ("-o ocldbg-out/manifest.json", "is an input"),
        ("", "is a symbolic link"),
    ] {
        sandbox.run(On::Nothing, &format!("report {flags}")).exits(2).says(cause).says("-o");
        assert!(tree(&sandbox.dir()) == before, "{flags}");
    }

    fs::create_dir(sandbox.path("small")).unwrap();
    let mut full = sandbox.command(On::Nothing, "bwrap");
    full.args(["--dev-bind", "/", "/", "--size", "8192", "--tmpfs"]).arg(sandbox.path("small"));
    let script = r#"echo earlier >small/r.html; "$0" report -o small/r.html; echo $?; cat small/r.html; ls -A small"#;
    let finished = full.args(["sh", "-c", script, env!("CARGO_BIN_EXE_ocldbg")]).finish().says("No space left");
    assert_eq!(finished.stdout, "2\nearlier\nr.html\n");

    let private = sandbox.write("private.html", "");
    fs::set_permissions(&private, fs::Permissions::from_mode(0o640)).unwrap();
    sandbox.run(On::Nothing, "report -o private.html").success();
    assert!(private.metadata().unwrap().mode() & 0o777 == 0o640 && sandbox.read(private).contains("vecadd"));
    sandbox.run(On::Nothing, "report -o /dev/stdout").success().prints("<html");
}

#[test]
fn the_advice_for_a_cut_off_manifest_works() {
    need!(On::Intel);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.run(On::Intel, "prepare vecadd.cl").success();
    sandbox.write("ocldbg-out/manifest.json", &sandbox.read("ocldbg-out/manifest.json")[..300]);
    for command in ["prepare vecadd.cl", "stages"] {
        sandbox
            .run(On::Intel, command)
            .exits(2)
            .says("is cut off")
            .says("move its folder away and make the capture again");
    }
    fs::rename(sandbox.path("ocldbg-out"), sandbox.path("damaged")).unwrap();
    sandbox.run(On::Intel, "prepare vecadd.cl").success();
}
