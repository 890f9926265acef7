//! Real programs, from their Debian packages.

use std::path::Path;

use serde_json::json;

use super::{list, traced};
use crate::run::applications::HASHCAT;
use crate::support::{Finish, On, Sandbox, darktable_kernels, darktable_programs};

/// Puts probes into each program for gfx1030, and builds the results with their own optimisation.
fn builds_with_probes(files: &[impl AsRef<Path>], flags: &str) {
    let sandbox = Sandbox::with(&[]);
    let mut prepare = sandbox.ocldbg(On::Amd, "prepare -d gfx1030 --keep-opt");
    for file in files.iter().map(AsRef::as_ref) {
        let mut trace = sandbox.ocldbg(On::Amd, &format!("trace -d gfx1030 {flags} --emit"));
        trace.arg(file.file_name().unwrap()).arg(file).finish().success();
        prepare.arg(file.file_name().unwrap());
    }
    prepare.finish().success();
    let builds = sandbox.builds();
    assert!(builds.len() == files.len() && builds.iter().all(|build| build["status"] == "built"));
    assert!(builds.iter().all(|build| !list(&build["kernels"]).is_empty()));
}

fn darktable_flags() -> String {
    format!("-I {} -D AMD=1", darktable_kernels().display())
}

#[test]
fn one_of_darktables_programs_builds_for_amd_with_every_probe() {
    need!(On::Amd, darktable_kernels());
    builds_with_probes(
        &[darktable_kernels().join("sharpen.cl")],
        &format!("{} --nan --max-steps 9", darktable_flags()),
    );
}

#[test]
fn all_of_darktables_programs_build_for_amd() {
    need!(On::Amd, darktable_kernels());
    darktable_programs().chunks(6).for_each(|files| builds_with_probes(files, &darktable_flags()));
}

#[test]
fn hashcats_md5_builds_for_amd_and_is_traced() {
    need!(On::Amd, On::Cpus, "hashcat", "clang-16");
    let sandbox = Sandbox::with(&[]);
    sandbox.run(On::Pocl, &format!("run --record m00000_s04 -- {HASHCAT} -O")).success();
    // Optimising it would take minutes.
    let finished = sandbox.run(On::Intel, "trace ocldbg-out/m00000_s04.launch.json --options=-cl-opt-disable");
    finished.success().prints("m00000_s04, work-item 0, on intel-cpu").prints("calls hc_rotl32").prints("0 findings");
    sandbox.run(On::Amd, "trace ocldbg-out -d gfx1030 --emit md5.cl").success();
    sandbox.run(On::Amd, "prepare md5.cl -d gfx1030 --keep-opt").success();
    assert!(list(&sandbox.builds()[0]["kernels"]).contains(&json!("m00000_s04")));
}

/// Each with its file, and the arguments that are not images.
const KERNELS: [(&str, &str, &str); 11] = [
    ("basic.cl", "exposure", "width=16 height=16 black=0.25 scale=2"),
    ("basic.cl", "flip", "width=16 height=16 orientation=3"),
    ("basic.cl", "colorcorrection", "width=16 height=16 saturation=0.5 a_scale=1 a_base=2 b_scale=3 b_base=4"),
    ("extended.cl", "vibrance", "width=16 height=16 amount=0.3"),
    ("extended.cl", "velvia", "width=16 height=16 strength=0.5 bias=0.25"),
    ("extended.cl", "colorcontrast", "width=16 height=16 scale=2 offset=1 unbound=0"),
    ("sharpen.cl", "sharpen_mix", "width=16 height=16 sharpen=0.5 thrs=0.1"),
    ("highpass.cl", "highpass_invert", "width=16 height=16"),
    ("bloom.cl", "bloom_threshold", "width=16 height=16 scale=1.5 threshold=40"),
    ("gaussian.cl", "gaussian_transpose_1c", "width=16 height=16 blocksize=4 buffer=local:80"),
    (
        "gaussian.cl",
        "gaussian_column_1c",
        "width=16 height=16 a0=0.1 a1=0.2 a2=0.3 a3=0.1 b1=0.2 b2=0.1 coefp=1 coefn=1 Labmax=999 Labmin=0",
    ),
];

#[test]
fn darktables_kernels_run_traced_with_unchanged_outputs() {
    need!(On::Intel, darktable_kernels(), "clang-16");
    let sandbox = Sandbox::with(&[]);
    for (file, kernel, arguments) in KERNELS {
        let input = if kernel == "sharpen_mix" { "in_a" } else { "in" };
        let arguments: String = arguments.split(' ').map(|argument| format!(" --arg {argument}")).collect();
        let sizes = if kernel == "gaussian_column_1c" {
            "--global 16 --arg out[256]=fill:0 --arg in[256]=iota".into()
        } else {
            format!("--global 16,16 --local 4,4 --arg {input}=iota")
        };
        let file = darktable_kernels().join(file);
        let flags =
            format!("{} -k {kernel} {} {sizes} --work-item 5 --ulps 0{arguments}", file.display(), darktable_flags());
        let trace = traced(&sandbox, On::Intel, &flags, 0);
        assert!(trace["plain_seconds"].is_number(), "{kernel}");
        assert!(list(&trace["events"]).iter().any(|event| event["kind"] == "store"), "{kernel}");
    }
}
