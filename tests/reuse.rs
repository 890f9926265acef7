//! `prepare` builds what has changed, and nothing else.

use std::fs;
use std::process::Command;

use crate::support::{Finish, On, Sandbox};

const KERNEL: &str = "#include <gain.h>\n#if __has_include(\"extra.h\")\n#include \"extra.h\"\n#endif\n\
    kernel void k(global int *v)\n{\n    v[0] = GAIN;\n}\n";

/// The programs that a `prepare` has built, and not reused.
#[track_caller]
fn built(command: &mut Command) -> String {
    let summary = command.args(["--format", "json"]).finish().success().json();
    let fresh = summary["builds"].as_array().unwrap().iter().filter(|build| build["reused"] == false);
    fresh.map(|build| build["program"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn project() -> Sandbox {
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.write("k.cl", KERNEL);
    sandbox.write("first/other.h", "");
    sandbox.write("second/gain.h", "#define GAIN 1111\n");
    sandbox
}

#[test]
fn each_change_rebuilds_just_the_programs_that_it_touches() {
    need!(On::Amd);
    let sandbox = project();
    let line = "prepare k.cl vecadd.cl -I first -I second -d gfx1030";
    let prepare = |flags: &str| sandbox.ocldbg(On::Amd, &format!("{line} {flags}"));
    let text = || sandbox.read("ocldbg-out/k/gfx1030/k.2-preprocessed.i");
    assert_eq!(built(&mut prepare("")), "k vecadd");
    let manifest = sandbox.read("ocldbg-out/manifest.json");
    prepare("").env("UNRELATED", "1").finish().success().prints("Reused 2 of 2 builds");
    assert_eq!(sandbox.read("ocldbg-out/manifest.json"), manifest);

    for (file, contents, value) in [
        ("second/gain.h", "#define GAIN 2222\n", "2222"),
        ("first/gain.h", "#define GAIN 3333\n", "3333"),
        ("extra.h", "#undef GAIN\n#define GAIN 4444\n", "4444"),
        ("k.cl", &KERNEL.replace("= GAIN", "= 5555"), "5555"),
    ] {
        sandbox.write(file, contents);
        assert_eq!(built(&mut prepare("")), "k", "{file}");
        assert!(text().contains(&format!("v[0] = {value};")), "{file}");
    }
    assert_eq!(built(&mut prepare("--force")), "k vecadd");
    assert_eq!(built(prepare("").env("AMD_OCL_LINK_OPTIONS", "-cl-no-signed-zeros")), "k vecadd");
    assert_eq!(built(&mut prepare("")), "k vecadd");
    assert_eq!(built(&mut prepare("-D X")), "k vecadd");
    assert_eq!(built(&mut prepare("-D X --keep-opt")), "k vecadd");
    sandbox.run(On::Nothing, "check ocldbg-out --require source").success();
}

#[test]
fn a_damaged_capture_is_not_trusted() {
    need!(On::Pocl);
    let sandbox = project();
    let prepare = || built(&mut sandbox.ocldbg(On::Pocl, "prepare k.cl vecadd.cl -I second"));
    prepare();
    let binary = sandbox.path("ocldbg-out/k/pocl/k.program.bin");
    let mut bytes = fs::read(&binary).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&binary, bytes).unwrap();
    assert_eq!(prepare(), "k");
    // To ocldbg it is an edit, and is kept until the user deletes it.
    fs::remove_file(binary).unwrap();
    assert_eq!(prepare(), "k");
    fs::remove_file(sandbox.path("ocldbg-out/vecadd/pocl/vecadd.3-ir-frontend.ll")).unwrap();
    assert_eq!(prepare(), "vecadd");

    let mut manifest = sandbox.json("ocldbg-out/manifest.json");
    manifest["builds"][0]["kernels"][0] = "other".into();
    sandbox.write("ocldbg-out/manifest.json", manifest.to_string());
    assert_eq!(prepare(), "k");
    // A source's copy is taken anew each time, and an edited one stays.
    let copy = format!("ocldbg-out/{}", sandbox.builds()[0]["sources"][0].as_str().unwrap());
    sandbox.write(&copy, "damaged");
    prepare();
    let fresh = format!("ocldbg-out/{}", sandbox.builds()[0]["sources"][0].as_str().unwrap());
    assert_eq!((sandbox.read(fresh).as_str(), sandbox.read(copy).as_str()), (KERNEL, "damaged"));
}

#[test]
fn another_ocldbg_or_a_rebuilt_runtime_of_the_same_version_rebuilds_all() {
    need!(On::Pocl, "cc");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    // A layer is loaded as a runtime is.
    sandbox.compile_host("spy", &["-shared", "-fPIC"]);
    sandbox.command(On::Nothing, "cp").args([env!("CARGO_BIN_EXE_ocldbg"), "ocldbg"]).finish().success();
    let prepare = || {
        let mut command = sandbox.command(On::Pocl, "./ocldbg");
        command.env("OPENCL_LAYERS", sandbox.path("spy")).env("SPY_LOG", sandbox.path("calls"));
        built(command.args(["prepare", "vecadd.cl"]))
    };
    assert_eq!([prepare(), prepare()], ["vecadd", ""]);
    assert_eq!(sandbox.read("calls").matches("source\n").count(), 1, "the runtime was asked once");
    for file in ["spy", "ocldbg"] {
        sandbox.command(On::Nothing, "touch").arg(file).finish().success();
        assert_eq!(prepare(), "vecadd", "{file}");
    }
}

#[test]
fn a_build_whose_inputs_are_not_all_known_is_never_reused() {
    need!(On::Pocl);
    let sandbox = project();
    sandbox.write("computed.cl", KERNEL.replace("#include <gain.h>", "#define H \"second/gain.h\"\n#include H"));
    let flags = format!("-I {}", sandbox.path("second").display());
    for _ in 0..2 {
        assert_eq!(built(&mut sandbox.ocldbg(On::Pocl, "prepare computed.cl -o a")), "computed");
        assert_eq!(built(sandbox.ocldbg(On::Pocl, "prepare k.cl -o b").env("POCL_EXTRA_BUILD_FLAGS", &flags)), "k");
    }
}
