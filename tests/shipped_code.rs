//! `--release` shows the code that ships, and every view says when a build is of another kind.

use std::path::Path;

use comgr_capture::{Capture, FileFormat, PlainBuild, Stage};

use crate::support::{Finish, Finished, On, Sandbox, darktable_kernels, darktable_programs};

/// The `.text` of a code object, as LLVM's tool reads it.
fn text(sandbox: &Sandbox, file: &Path) -> Vec<u8> {
    let mut objcopy = sandbox.command(On::Nothing, "llvm-objcopy-16");
    objcopy.args(["-O", "binary", "--only-section=.text"]).arg(file).arg("text").finish().success();
    std::fs::read(sandbox.path("text")).unwrap()
}

#[test]
fn darktable_from_its_settings_has_a_plain_hosts_instructions_or_says_so() {
    need!(On::Amd, darktable_kernels(), "cc", "llvm-objcopy-16");
    let (sandbox, kernels) = (Sandbox::with(&[]), darktable_kernels());
    let files = darktable_programs();
    let program = format!("[[program]]\nfiles = {files:?}\ninclude = [{kernels:?}]\noptions = '-D AMD=1'\n");
    sandbox.write("ocldbg.toml", format!("devices = ['gfx1030', 'gfx90a']\nrelease = true\n{program}"));
    // On a busy machine this takes longer than `finish` waits. Each build has its own time limit.
    Finished::from(sandbox.ocldbg(On::Amd, "prepare").output().unwrap()).success().prints("72 of 72 builds");
    sandbox.run(On::Amd, "prepare").success().prints("Reused 72 of 72 builds");
    sandbox.run(On::Nothing, "check").success();

    sandbox.compile_host("build", &["-lOpenCL"]);
    let capture = Capture::open(sandbox.path("ocldbg-out")).unwrap();
    for (file, build) in files.iter().zip(capture.select(None, Some("gfx1030")).unwrap()) {
        let mut host = sandbox.command(On::Amd, "./build");
        host.arg("source").arg(file).args([&format!("-I {} -D AMD=1", kernels.display()), "plain.so"]);
        host.env("HOST_DEVICE", "gfx1030").finish().success();
        let ours = build.files(Stage::Binary, FileFormat::So).next().unwrap().path.as_ref().unwrap();
        let is_same = text(&sandbox, &capture.locate(ours).unwrap()) == text(&sandbox, &sandbox.path("plain.so"));
        match build.plain_build.as_ref().unwrap() {
            PlainBuild::Same => assert!(is_same, "{}", build.program),
            other => assert!(!is_same && matches!(other, PlainBuild::Differs { .. }), "{}: {other:?}", build.program),
        }
    }
}

#[test]
fn every_view_of_another_kind_of_build_names_release() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("builds/spin.cl", "spin.cl");
    sandbox.run(On::Amd, "prepare spin.cl -d gfx942 --keep-opt -o debug").success().says("capture with --release");
    sandbox
        .run(On::Amd, "prepare spin.cl -d gfx942 --release")
        .success()
        .prints("the same code as a plain build")
        .never("warning");
    for view in ["stages DIR", "show asm DIR", "show ir DIR", "diff DIR ocldbg-out", "report DIR -o -"] {
        let shown = sandbox.run(On::Nothing, &view.replace("DIR", "debug")).all();
        assert!(shown.contains("capture with --release"), "{view}\n{shown}");
        sandbox.run(On::Nothing, &view.replace("DIR", "ocldbg-out")).success().never("--release");
    }
    sandbox.run(On::Amd, "prepare spin.cl --release --keep-opt").exits(2).says("cannot be used with");
}

#[test]
fn a_difference_from_the_plain_build_is_reported_and_so_is_a_lack_of_code() {
    need!(On::Cpus);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox
        .run(On::Cpus, "prepare vecadd.cl -d intel-cpu --release")
        .success()
        .prints("a plain build")
        .never("not compared");
    // Optimised code has no line rows on PoCL 3.1, which fails the verdict and does not stop the comparison.
    sandbox.run(On::Cpus, "prepare vecadd.cl -d pocl --release").prints("the same code as a plain build");
    sandbox.run(On::Cpus, "prepare vecadd.cl -d oclgrind --release").exits(1).prints("not compared with a plain build");

    // Only our build on PoCL has this macro, so it stands for an option that changes the code.
    let kernel = "#ifdef __OCLDBG_INPUTS\n#define N 1\n#else\n#define N 2\n#endif\nkernel void k(global int *v)\n{\n    v[0] = N;\n}\n";
    sandbox.write("k.cl", kernel);
    sandbox.run(On::Cpus, "prepare k.cl -d pocl --release").prints("differs from a plain build in ");
    sandbox.run(On::Nothing, "stages").success().prints("differs from that of a plain build");
}

#[test]
fn run_takes_the_flag_too() {
    need!(On::Amd, "cc", "llvm-objcopy-16");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.compile_host("build", &["-lOpenCL"]);
    let mut run = sandbox.ocldbg(On::Amd, "run --release -- ./build source vecadd.cl -DX own.so");
    run.env("HOST_DEVICE", "gfx942").finish().success().says("1 kernel with lines; the same code as a plain build");
    let ours = sandbox.path("ocldbg-out/vecadd/gfx942/vecadd.7-binary.so");
    assert_eq!(text(&sandbox, &ours), text(&sandbox, &sandbox.path("own.so")));
}
