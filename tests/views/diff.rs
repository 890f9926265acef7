use insta::assert_snapshot;
use serde_json::{Value, json};

use super::binaries::without_disassembler;
use super::{amd_blur, blur, copy_blur, edit, prepare};
use crate::support::{Finish, Newer, On, Sandbox, with_amd_snapshots};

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
    sandbox.run(On::Nothing, "diff a b").success().prints("(compared: binary)");
    without_disassembler(&sandbox, "diff a b").finish().exits(2).says("no IR or assembly in common");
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

#[test]
fn the_kernels_and_the_lines_that_changed_most_come_first() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&[]);
    let source = "kernel void a(global float *p) { *p += 1; }\n\
                  kernel void norm(global float2 *v, global float *o) {\n    float2 a = v[get_global_id(0)];\n\
                  \x20   o[0] = native_divide(a.x, a.y);\n}\n\
                  kernel void tile(global char *p) { volatile local char t[64]; t[*p] = 1; }\n";
    sandbox.write("k.cl", source);
    sandbox.run(On::Amd, "prepare k.cl -d gfx1030 --release -o a").success();
    let edited = source
        .replace("+= 1", "= *p * *p + 1 / 3.0f - p[1]")
        .replace("native_divide", "fmod")
        .replace("[64]", "[60000]");
    sandbox.write("k.cl", format!("// Every line moves.\n{edited}"));
    sandbox.run(On::Amd, "prepare k.cl -d gfx1030 --release -o b").success();
    let json = sandbox.run(On::Nothing, "diff a b --format json").exits(1).json();
    let ranking: Vec<_> = json["ranking"].as_array().unwrap().iter().map(|entry| &entry["kernel"]).collect();
    assert_eq!(ranking, ["tile", "norm", "a"]);
    let grown = &json["builds"][0]["grown"][0];
    assert!(grown["line"] == 5 && grown["a"].as_u64() > Some(0), "{grown}");
    let text = sandbox.run(On::Nothing, "diff a b").exits(1).stdout;
    assert!(text.lines().nth(4).unwrap().starts_with("tile    16 -> 4 (-12)"), "{text}");
    // No change stands under another line than its own.
    let under =
        |instruction: &str| text[..text.find(instruction).unwrap()].rsplit("@@ ").next().unwrap().split(' ').next();
    assert_eq!(under("+   v_frexp"), Some("k.cl:5"));
}

#[test]
fn a_required_work_group_size_is_a_difference() {
    need!(On::Amd, On::Pocl, On::Intel);
    for (on, device) in [(On::Amd, "-d gfx942"), (On::Pocl, ""), (On::Intel, "")] {
        let sandbox = Sandbox::with(&[]);
        for (dir, size) in [("a", "16, 4"), ("b", "4, 16")] {
            let kernel = "__attribute__((reqd_work_group_size(SIZE, 1))) kernel void k(global int *p) { *p = 1; }";
            sandbox.write("k.cl", format!("#define SIZE {size}\n{kernel}\n"));
            sandbox.run(on, &format!("prepare k.cl {device} -o {dir}")).success();
        }
        sandbox.run(On::Nothing, "diff a b").exits(1).prints("reqd_work_group_size  16, 4, 1 -> 4, 16, 1");
    }
}

#[test]
fn a_helper_that_many_kernels_share_is_compared_and_reported_once() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&[]);
    let sizes = [10, 40].map(|count| {
        for (dir, added) in [("a", 1), ("b", 2)] {
            let helpers = (0..count).map(|i| format!("int h{i}(int x) {{ return x * {i} + {added}; }}\n"));
            let calls: String = (0..count).map(|i| format!("x = h{i}(x); ")).collect();
            let kernels = (0..count).map(|i| format!("kernel void k{i}(global int *a) {{ *a = all_(*a); }}\n"));
            sandbox.write(
                "k.cl",
                String::from_iter(helpers.chain([format!("int all_(int x) {{ {calls}return x; }}\n")]).chain(kernels)),
            );
            sandbox.run(On::Amd, &format!("prepare k.cl -d gfx942 -o {dir}")).success();
        }
        let diff = sandbox
            .run(On::Nothing, "diff a b --brief")
            .exits(1)
            .prints(&format!("{count} of {count} kernels changed"));
        // With LLVM 19 the caller's own code changes too.
        let diff = diff.prints(Newer::Comgr6.gives(" lines, see k0", "all_  uses what has changed, see k0")).stdout;
        assert_eq!(diff.matches("  h7 ").count(), 1);
        let report = sandbox.run(On::Nothing, "report a -o -").success().stdout;
        [diff.len(), report.split("id=\"code-0\">").nth(1).unwrap().split("</script>").next().unwrap().len()]
    });
    assert!(sizes[1][0] < 5 * sizes[0][0] && sizes[1][1] < 5 * sizes[0][1], "{sizes:?}");
}

/// B is what ROCm 7.2.4 made, and has no source text.
#[test]
fn an_upgrade_names_the_line_that_grew_and_tells_a_stub_from_its_body() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("views/rocm-7.2/.", ".");
    sandbox.run(On::Amd, "prepare upgrade.cl -d gfx1030 --release").success().never("warning");
    let json = sandbox.run(On::Nothing, "diff ocldbg-out release.bin --format json").json();
    let grown = json["builds"][0]["grown"].as_array().unwrap();
    if Newer::Rocm7.is_in_use() {
        return assert!(json["same"] == true && grown.is_empty(), "{json}");
    }
    // `native_sqrt` went from 1 instruction to 16, which it has in COMGR 6.3 already.
    if Newer::Comgr6.is_in_use() {
        assert_eq!(Value::from_iter(grown.iter().map(|line| line["line"].clone())), json!([10, 12]));
    } else {
        assert!(
            grown[0]["line"] == 4 && grown[0]["b"].as_u64().unwrap() - grown[0]["a"].as_u64().unwrap() >= 15,
            "{json}"
        );
        assert_eq!(json["ranking"][0]["kernel"], "norm");
    }
    // LLVM 22 gives the opening brace what had no line before.
    sandbox.run(On::Nothing, "show binary release.bin --line 8").success().prints("upgrade.cl:8\n");
    assert!(grown.iter().all(|line| line["line"] != 8), "{json}");

    sandbox.run(On::Amd, "prepare upgrade.cl -d gfx1030").success();
    let json = sandbox.run(On::Nothing, "diff ocldbg-out unoptimised.bin -k norm --format json").exits(1).json();
    let own = json["builds"][0]["kernels"][0]["code"].as_array().unwrap().iter();
    let own = own.filter(|it| it["library"] == false && it["data"] == false);
    assert_eq!(
        Value::from_iter(own.map(|it| json!([it["name"], it["stub"], it["state"]]))),
        json!([["__clang_ocl_kern_imp_norm", false, "changed"], ["norm", true, "only-in-b"]])
    );
}
