use insta::assert_snapshot;

use super::{amd_blur, blur, copy_blur, edit, prepare};
use crate::support::{On, Sandbox, with_amd_snapshots};

#[test]
fn the_same_build_shows_no_difference_even_from_another_folder() {
    need!(On::Amd, On::Pocl, On::Intel);
    let runtimes =
        [(On::Amd, "-d gfx942", "ir-frontend ir asm"), (On::Pocl, "", "ir-frontend ir asm"), (On::Intel, "", "asm")];
    for (on, device, stages) in runtimes {
        for optimisation in ["", "--keep-opt"] {
            let sandbox = blur();
            copy_blur(&sandbox, "some/other/");
            prepare(&sandbox, on, &format!("blur.cl -I . {device} {optimisation} -o a"));
            prepare(&sandbox, on, &format!("some/other/blur.cl -I some/other {device} {optimisation} -o b"));
            for stage in stages.split(' ') {
                let diff = sandbox.run(On::Nothing, &format!("diff a b --stage {stage}")).success();
                assert_eq!(diff.stdout, format!("No difference in 2 kernels (compared: {stage}).\n"), "{on:?}");
            }
        }
    }
}

#[test]
fn one_changed_line_shows_in_one_function() {
    need!(On::Amd);
    let sandbox = amd_blur("-o a");
    edit(&sandbox, "blur.h", "x * x", "x * x + 1");
    // That moves every line, label and metadata number of what follows.
    edit(
        &sandbox,
        "blur.cl",
        "float weight(",
        "kernel void first(global int *p)\n{\n    if (*p) *p = 0;\n}\n\nfloat weight(",
    );
    sandbox.run(On::Amd, "prepare blur.cl -d gfx942 -o b").success();
    for stage in ["asm", "ir"] {
        let diff = sandbox.run(On::Nothing, &format!("diff a b --stage {stage}")).exits(1).stdout;
        with_amd_snapshots(|| assert_snapshot!(format!("line-{stage}"), diff));
    }
    sandbox
        .run(On::Nothing, "diff a b -k fill")
        .success()
        .prints("differs in blur.cl, blur.h")
        .prints("No difference in 1 kernel");
    let json = sandbox.run(On::Nothing, "diff a b --format json").exits(1).json();
    let states: Vec<_> =
        json["builds"][0]["kernels"].as_array().unwrap().iter().map(|kernel| &kernel["state"]).collect();
    assert_eq!(states, ["changed", "same", "only-in-b"]);
}

#[test]
fn options_resources_and_level_come_first() {
    need!(On::Amd);
    let sandbox = amd_blur("-o a");
    sandbox.run(On::Amd, "prepare blur.cl -d gfx942 -d gfx1030 --keep-opt -D UNUSED=1 -o b").success();
    let diff = sandbox.run(On::Nothing, "diff a b -d gfx942 --brief").exits(1).stdout;
    with_amd_snapshots(|| assert_snapshot!("options", diff));
    sandbox.run(On::Nothing, "diff a b").exits(1).prints("blur for gfx1030: only in B");
    let targets = sandbox.run(On::Nothing, "diff b b -d gfx942 -d gfx1030 -k fill").exits(1);
    targets.prints("gfx942 -> gfx1030").prints("64 -> 32").prints("@@ blur.cl:");
}

/// Neither changes an instruction: a table is data, and x86 loads its floats from memory.
#[test]
fn a_changed_constant_is_a_difference() {
    need!(On::Amd, On::Pocl);
    for (on, device) in [(On::Amd, "-d gfx942"), (On::Pocl, "")] {
        let sandbox = Sandbox::with(&[]);
        sandbox.write(
            "k.cl",
            "constant float table[] = { 1, 2, 3 };\nkernel void k(global float *p, int i) { *p = table[i] * 1.5f; }\n",
        );
        sandbox.run(on, &format!("prepare k.cl {device} -o a")).success();
        edit(&sandbox, "k.cl", "2, 3", "2, 4");
        sandbox.run(on, &format!("prepare k.cl {device} -o b")).success();
        edit(&sandbox, "k.cl", "1.5f", "2.5f");
        sandbox.run(on, &format!("prepare k.cl {device} -o c")).success();
        sandbox.run(On::Nothing, "diff a b").exits(1).prints("+   .long 0x40800000");
        sandbox.run(On::Nothing, "diff a b --stage ir").exits(1).prints("float 4.000000e+00]");
        sandbox.run(On::Nothing, "diff b c").exits(1).prints("0x40200000");
    }
}

#[test]
fn code_that_cannot_be_compared_is_not_called_the_same() {
    need!(On::Amd);
    let sandbox = amd_blur("-o a");
    sandbox.run(On::Amd, "prepare blur.cl -d gfx942 -o b").success();
    let mut manifest = sandbox.json("b/manifest.json");
    manifest["builds"][0]["stages"]
        .as_array_mut()
        .unwrap()
        .retain(|file| file["format"] != "s" && file["format"] != "ll");
    sandbox.write("b/manifest.json", manifest.to_string());
    sandbox.run(On::Nothing, "diff a b").exits(2).says("no IR or assembly in common");
    sandbox.run(On::Nothing, "diff a b --stage asm").exits(2).says("has no asm");
}

#[test]
fn failed_builds_are_compared_by_their_source() {
    need!(On::Pocl);
    let sandbox = Sandbox::with(&[]);
    for (dir, mistake) in [("a", "this"), ("b", "this"), ("c", "that")] {
        sandbox.write("k.cl", format!("kernel void k() {{ {mistake}; }}\n"));
        sandbox.run(On::Pocl, &format!("prepare k.cl -o {dir}")).exits(1);
    }
    sandbox.run(On::Nothing, "diff a b").success();
    sandbox.run(On::Nothing, "diff a c").exits(1).prints("differs in k.cl");
}

#[test]
fn a_printf_format_is_a_difference_though_amds_code_does_not_hold_it() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&[]);
    for dir in ["a", "b"] {
        sandbox.write("k.cl", format!("kernel void k(int i) {{ printf(\"same\"); printf(\"{dir} %d\", i); }}\n"));
        sandbox.run(On::Amd, &format!("prepare k.cl -d gfx942 -o {dir}")).success();
    }
    sandbox.run(On::Nothing, "diff a b").exits(1).prints(r#"printf formats  "a %d" -> "b %d""#);
}
