//! A command that is killed as it replaces a recording, and a user who goes on working in the folder.

use std::fs;

use comgr_capture::Launch;
use rustix::process::Signal;

use super::{Precious, launch_files, project};
use crate::support::{Finish, On, entries};

/// Kills at every `stride`th step of each kind.
fn kill_at_steps(stride: usize) {
    let (sandbox, command) = (project(), "run --record scale:1-3 -- ./scale");
    let out = sandbox.path("ocldbg-out");
    // Oclgrind starts quickest.
    sandbox.run(On::Oclgrind, &format!("{command} 3")).success();
    let mut edits = Precious::default();
    edits.edit(&sandbox, "scale-1.launch.json", "\n");
    edits.edit(&sandbox, "scale/oclgrind/scale.1-source.cl", "// mine\n");
    edits.hold(&sandbox, "scale-3.launch.json");
    fs::rename(&out, sandbox.path("earlier")).unwrap();

    let mut was_caught_moving = false;
    for call in ["/^rename", "/^link", "/^unlink$", "/^rmdir"] {
        for step in (1..).step_by(stride) {
            _ = fs::remove_dir_all(&out);
            sandbox.command(On::Nothing, "cp").args(["-a", "earlier", "ocldbg-out"]).finish().success();
            let mut strace = sandbox.command(On::Oclgrind, "strace");
            strace.args(["-o", "/dev/null", "-e", &format!("trace={call}")]);
            strace.args(["-e", &format!("inject={call}:signal=KILL:when={step}"), env!("CARGO_BIN_EXE_ocldbg")]);
            let code = strace.args(command.split(' ')).arg("2").finish().code;
            let (context, mut precious) = (format!("{call} {step}"), Precious(edits.0.clone()));
            let assert_sound = |precious: &Precious| {
                precious.assert_whole(&context);
                launch_files(&out).iter().for_each(|file| _ = Launch::open(file).expect(&context));
            };
            assert_sound(&precious);
            was_caught_moving |= sandbox.json("ocldbg-out/manifest.json").get("moving").is_some();

            // It is the old recording or the new, or it is on its way.
            if out.join("scale-2.launch.json").exists() {
                precious.edit(&sandbox, "scale-2.launch.json", "\n");
            }
            sandbox.run(On::Oclgrind, "prepare absent.cl").exits(2).says("absent.cl");
            assert_sound(&precious);
            assert!(out.join("scale-2.launch.json").exists(), "{context}");
            assert!(!entries(&out).iter().any(|name| name.starts_with(".ocldbg-ready")), "{context}");
            if code != 128 + Signal::KILL.as_raw() {
                break;
            }
        }
    }
    assert!(was_caught_moving);
}

#[test]
fn a_kill_at_some_steps_loses_nothing() {
    need!(On::Oclgrind, "cc", "strace");
    kill_at_steps(6);
}

#[test]
fn a_kill_at_each_step_loses_nothing() {
    need!(On::Oclgrind, "cc", "strace");
    kill_at_steps(1);
}
