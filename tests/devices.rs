//! `devices`, `env` and `completions`.

use crate::support::{Finish, On, Sandbox, entries, fixture};

#[test]
fn devices_are_listed_best_first() {
    need!(On::Amd, On::Cpus);
    let sandbox = Sandbox::with(&[]);
    let listed = sandbox.run(On::Cpus, "devices --format json").success().json();
    let ids: Vec<_> = listed["devices"].as_array().unwrap().iter().map(|device| &device["id"]).collect();
    assert_eq!(ids, ["intel-cpu", "pocl", "oclgrind"]);
    sandbox.run(On::Amd, "devices").success().prints("gfx942").prints("mi300x").never("xnack");
    sandbox.run(On::Amd, "devices --all").success().prints("gfx90a:xnack-");
    sandbox.run(On::Nothing, "devices").exits(2).says("ocldbg doctor");
    sandbox.assert_no_trace(&[]);
}

#[test]
fn rusticl_is_listed_and_runs_kernels() {
    need!(On::Rusticl);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.run(On::Rusticl, "devices").success().prints("llvmpipe");
    let mut python = sandbox.command(On::Rusticl, "python3");
    python.arg(fixture("hosts/two_launches.py")).finish().success().prints("sum 828\nsum 14816\n");
}

#[test]
fn env_gives_dwarf_to_a_program_on_its_own() {
    need!(On::Amd, "cc");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.compile_host("build", &["-lOpenCL"]);
    let exports = sandbox.run(On::Nothing, "env -d mi300x").success().stdout;
    let script = format!("{exports}\nHOST_DEVICE=gfx942 ./build source vecadd.cl '' vecadd.so");
    sandbox.command(On::Amd, "sh").args(["-c", &script]).finish().success();
    sandbox.run(On::Nothing, "check vecadd.so --require variables").success();
}

#[test]
fn env_keeps_the_users_text_as_text() {
    let sandbox = Sandbox::with(&[]);
    let theirs = "-DX='$(touch ran)' `touch ran`";
    let exports =
        sandbox.ocldbg(On::Nothing, "env -d gfx942 --keep-opt").env("AMD_OCL_BUILD_OPTIONS_APPEND", theirs).finish();
    let script = format!("{}\nprintenv AMD_OCL_BUILD_OPTIONS_APPEND", exports.success().stdout);
    sandbox.command(On::Nothing, "sh").args(["-c", &script]).finish().prints(&format!("{theirs} -g")).never("-O0");
    sandbox.assert_no_trace(&[]);
}

#[test]
fn completions_and_manual_pages() {
    let sandbox = Sandbox::with(&[]);
    sandbox.run(On::Nothing, "completions bash").success().prints("--keep-opt");
    sandbox.run(On::Nothing, "completions --man-pages man").success();
    assert!(entries(&sandbox.path("man")).contains(&"ocldbg-prepare.1".to_owned()));
}
