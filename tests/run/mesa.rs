//! The runtimes that give no line tables: Mesa's rusticl, and Oclgrind.

use super::{run, sandbox};
use crate::support::{Finish, On, Sandbox};

#[test]
fn prepare_keeps_what_mesa_gives_and_says_that_it_has_no_lines() {
    need!(On::Rusticl);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.run(On::Rusticl, "prepare vecadd.cl -d rusticl").exits(1).says("built without debug options");
    let stage = |name: &str| format!("ocldbg-out/vecadd/rusticl/vecadd.{name}");
    assert_eq!(sandbox.read(stage("1-source.cl")), sandbox.read("vecadd.cl"));
    assert!(sandbox.read(stage("3-ir-frontend.ll")).contains("fadd float"));
    assert!(sandbox.read(stage("nir.vecadd.txt")).contains("fadd"));
    sandbox.command(On::Rusticl, "spirv-dis").arg(stage("spirv.spv")).finish().success().prints("OpFAdd");
    sandbox.run(On::Nothing, "check ocldbg-out").exits(1).prints("no-dwarf");
    sandbox.assert_no_trace(&["ocldbg-out", "vecadd.cl"]);
}

#[test]
fn a_launch_on_mesa_is_recorded_and_replays_there_and_elsewhere() {
    need!(On::Rusticl, On::Intel, "cc");
    let sandbox = sandbox("build");
    run(&sandbox, On::Rusticl, "--record vecadd -- ./build run vecadd.cl").success().prints("c[37] = 137");
    for on in [On::Rusticl, On::Intel] {
        sandbox.run(on, "replay ocldbg-out/vecadd.launch.json").success().prints("as recorded");
    }
}

#[test]
fn a_program_runs_and_is_captured_on_oclgrind() {
    need!(On::Oclgrind, "cc");
    let sandbox = sandbox("build");
    for flags in ["", "--debuggable"] {
        run(&sandbox, On::Oclgrind, &format!("{flags} -- ./build run vecadd.cl"))
            .prints("c[37] = 137")
            .never("warning");
        let build = &sandbox.builds()[0];
        assert_eq!([&build["device"]["id"], &build["status"], &build["program"]], ["oclgrind", "built", "vecadd"]);
    }
    let recording = run(&sandbox, On::Oclgrind, "--record vecadd -- ./build run vecadd.cl");
    recording.success().prints("c[37] = 137").says("Recorded vecadd");
}
