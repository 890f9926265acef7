//! `prepare` on each runtime: stages, names, options and verdicts.

use serde_json::Value;

use crate::support::{Finish, Newer, On, Sandbox, darktable_capture, darktable_kernels};

const SO: &str = "ocldbg-out/vecadd/gfx942/vecadd.7-binary.so";

/// A line for each stage file: its stage, format and origin. Each that should exist is there, and each gap has a reason.
fn stages(sandbox: &Sandbox, build: &Value) -> String {
    let line = |file: &Value| {
        match file["path"].as_str() {
            Some(path) => assert!(!sandbox.read(format!("ocldbg-out/{path}")).is_empty()),
            None => assert!(file["why"].as_str().unwrap().len() > 10),
        }
        ["stage", "format", "origin"].map(|key| file[key].as_str().unwrap()).join(" ") + "\n"
    };
    build["stages"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn amd_gives_every_stage_and_gdb_lists_the_source() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    let prepared = sandbox.run(On::Amd, "prepare vecadd.cl -d gfx942 --options '-g -cl-opt-disable'").success();
    insta::assert_snapshot!(prepared.stdout, @r"
    vecadd  gfx942  7 of 7 stages  1 kernel with lines and variables

    1 of 1 build can be debugged. The capture is in ocldbg-out
    Next: ocldbg debug ocldbg-out
    ");
    sandbox.assert_no_trace(&["ocldbg-out", "vecadd.cl"]);
    let build = &sandbox.builds()[0];
    insta::assert_snapshot!(stages(&sandbox, build), @r"
    source cl captured
    preprocessed i captured
    ir-frontend bc captured
    ir-frontend ll derived
    ir bc captured
    ir ll derived
    asm s captured
    object o captured
    binary so captured
    ");
    assert!(build["compiler"].as_str().unwrap().contains("clang version"));
    let manifest = sandbox.read("ocldbg-out/manifest.json");
    assert!(!manifest.contains("\"/") && !manifest.contains("PATH"), "{manifest}");

    let stage = |name| sandbox.read(format!("ocldbg-out/vecadd/gfx942/vecadd.{name}"));
    assert!(stage("2-preprocessed.i").contains("c[gid] = a[gid] + b[gid];"));
    assert!(stage("3-ir-frontend.ll").contains("amdgpu_kernel void @vecadd("));
    assert!(stage("4-ir.ll").contains("amdgpu_kernel void @vecadd("));
    // COMGR 3 links the device libraries in its front end.
    let has_library = |name| stage(name).lines().any(|line| line.starts_with("define") && line.contains("@__ockl_"));
    assert_eq!((has_library("3-ir-frontend.ll"), has_library("4-ir.ll")), (Newer::Rocm7.is_in_use(), true));
    assert!(stage("5-asm.s").contains(".amdhsa_kernel vecadd"));
    let mut gdb = sandbox.command(On::Amd, "gdb");
    gdb.args(["-batch", "-ex", "list vecadd.cl:6", SO]).finish().success().prints("6\t    c[gid] = a[gid] + b[gid];");
}

#[test]
fn ir_printed_on_a_spare_core_is_that_printed_afterwards() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    let code = |jobs| {
        sandbox.run(On::Amd, &format!("prepare vecadd.cl -d gfx942 --force -j {jobs}")).success();
        let texts =
            ["3-ir-frontend", "4-ir"].map(|name| sandbox.read(format!("ocldbg-out/vecadd/gfx942/vecadd.{name}.ll")));
        let stages = sandbox.builds()[0]["stages"].clone();
        let early =
            stages.as_array().unwrap().iter().filter(|file| file["how"].to_string().contains("during the build"));
        assert_eq!(early.count() > 0, jobs == 2, "{stages:#}");
        // The other lines name temp files.
        texts.map(|text| text.lines().filter(|line| line.starts_with("  ")).collect::<String>())
    };
    let (alone, helped) = (code(1), code(2));
    assert!(alone[0].contains("fadd float"));
    assert_eq!(alone[0].len() < alone[1].len(), !Newer::Rocm7.is_in_use(), "only COMGR 3 links nothing in between");
    assert_eq!(alone, helped);
}

#[test]
fn the_same_build_without_ocldbg_has_no_line_table() {
    need!(On::Amd, "cc", "readelf");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.compile_host("build", &["-lOpenCL"]);
    let mut host = sandbox.command(On::Amd, "./build");
    host.args(["source", "vecadd.cl", "-g -cl-opt-disable", "bare.so"]).env("HOST_DEVICE", "gfx942").finish().success();
    sandbox.run(On::Amd, "prepare vecadd.cl -d gfx942 --options '-g -cl-opt-disable'").success();
    let sections = |file| sandbox.command(On::Nothing, "readelf").args(["-S", "-W", file]).finish().prints(".text");
    sections("bare.so").never(".debug_line");
    sections(SO).prints(".debug_line");
}

#[test]
fn cpu_runtimes_give_what_they_have_and_reasons_for_the_rest() {
    need!(On::Cpus);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.run(On::Cpus, "prepare vecadd.cl -d pocl -d intel-cpu").success();
    sandbox.assert_no_trace(&["ocldbg-out", "vecadd.cl"]);
    let builds = sandbox.builds();
    insta::assert_snapshot!(stages(&sandbox, &builds[0]), @r"
    source cl captured
    preprocessed i unavailable
    ir-frontend bc captured
    ir-frontend ll derived
    ir bc captured
    ir ll derived
    asm s derived
    object o captured
    binary so captured
    ");
    let intel = stages(&sandbox, &builds[1]);
    for line in ["ir-frontend bc captured", "ir bc unavailable", "asm s captured", "object o captured"] {
        assert!(intel.contains(line), "{intel}");
    }
    assert!(builds[1]["compiler"].as_str().unwrap().contains("Intel"));
}

#[test]
fn the_runtime_loads_the_kept_binary() {
    need!(On::Amd, On::Cpus, "cc");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.compile_host("build", &["-lOpenCL"]);
    for (on, device, result) in [
        (On::Amd, "gfx942", "vecadd is built"),
        (On::Pocl, "pocl", "c[37] = 137"),
        (On::Intel, "intel-cpu", "c[37] = 137"),
    ] {
        sandbox.run(on, &format!("prepare vecadd.cl -d {device}")).success();
        let binary = format!("ocldbg-out/{}", sandbox.builds()[0]["program_binary"].as_str().unwrap());
        let mut host = sandbox.command(on, "./build");
        host.envs((on == On::Amd).then_some(("HOST_DEVICE", device)));
        host.args(["binary", &binary]).finish().success().prints(result);
    }
}

#[test]
fn all_of_darktable_prepares() {
    need!(On::Amd, darktable_kernels());
    let capture = comgr_capture::Capture::open(darktable_capture()).unwrap();
    assert_eq!(capture.builds().len(), 36);
    for build in capture.builds() {
        assert!(build.stages.iter().all(|file| file.path.is_some()), "{} lacks a stage", build.program);
    }
    let basic = capture.select_one(Some("basic"), None, None).unwrap();
    assert!(basic.sources.iter().any(|copy| copy.as_path().ends_with("common.h")));
}

#[test]
fn a_crash_and_an_error_do_not_stop_the_rest() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&["image-read.cl", "c99-inline.cl", "bom-crlf.cl"]);
    let wrong = sandbox.write("wrong.cl", "kernel void k(global int *v)\n{\n    v[0] = nothing;\n}\n");
    let run =
        sandbox.run(On::Amd, "prepare image-read.cl wrong.cl c99-inline.cl bom-crlf.cl -d mi300x -d gfx1030 -j 1");
    let run = run.exits(1).says(&format!("{}:3:12: error", wrong.display())).never("CompileSource");
    let builds = sandbox.builds();
    let statuses: Vec<_> = builds.iter().map(|build| build["status"].as_str().unwrap()).collect();
    assert_eq!(statuses[1..], ["built", "failed", "failed", "built", "built", "built", "built"]);
    // Only LLVM 17 aborts on an image kernel for gfx942.
    if Newer::amd().is_some() {
        run.prints("5 of 8 builds").prints("error[code-deleted]");
        assert_eq!(statuses[0], "built");
    } else {
        run.says("image instruction is not supported").prints("5 of 8 builds");
        assert_eq!(statuses[0], "crashed");
        let kept = stages(&sandbox, &builds[0]);
        assert!(kept.contains("ir ll derived\nasm s unavailable"), "what came before the crash is kept");
    }
    sandbox.assert_no_trace(&["ocldbg-out", "image-read.cl", "c99-inline.cl", "bom-crlf.cl", "wrong.cl"]);
}

#[test]
fn a_kernel_whose_code_is_deleted_is_not_debuggable() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&[]);
    // LLVM 17 aborts on a read of the image, and later releases delete it.
    sandbox.write(
        "size.cl",
        "kernel void size(read_only image2d_t in, global int *o)\n{\n    *o = get_image_width(in);\n}\n",
    );
    sandbox.copy("gpus/deleted-image.cl", "read.cl");
    let file = if Newer::amd().is_some() { "read.cl" } else { "size.cl" };
    sandbox.run(On::Amd, &format!("prepare {file} -d gfx1030 --release")).success().never("deleted");
    let prepared = sandbox.run(On::Amd, &format!("prepare {file} -d gfx942 --release")).exits(1);
    prepared.prints("1 kernel with deleted code").prints("has no image instructions").prints("0 of 1 build can");
    let stages = sandbox.run(On::Nothing, "stages --format json").success().json();
    let kernel = &stages["builds"][0]["kernels"][0];
    assert!(kernel["code_deleted"] == true && kernel["resources"]["occupancy"].is_null(), "{kernel}");

    sandbox.write("unused.cl", "kernel void unused(global int *o)\n{\n    int twice = 2 * *o;\n}\n");
    let prepared = sandbox.run(On::Amd, "prepare unused.cl -d gfx942 --release").success();
    prepared.prints("warning[code-deleted]").prints("0 of 1 build can").never("Next: ocldbg debug");
}

#[test]
fn a_header_that_amds_compiler_lacks_is_blamed_on_the_installation() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&[]);
    sandbox.write("wide.cl", "kernel void k(global float4 *v)\n{\n    v[0] = v[1];\n}\n");
    let mut bare = sandbox.ocldbg(On::Amd, "prepare wide.cl -d gfx942");
    if Newer::Rocm7.is_in_use() {
        // COMGR 3 carries the header itself.
        bare.env("OCLDBG_TEST_HIDE", "/usr/lib/llvm-22/lib/clang").finish().success().never("help: ");
        return;
    }
    bare.env_remove("OCLDBG_TEST_COMGR").env("OCLDBG_TEST_HIDE", "/usr/lib/llvm-17/lib/clang");
    bare.finish().exits(1).says("opencl-c-base.h").says("help: ").says("libclang-common-17-dev");
}

#[test]
fn awkward_paths_and_macros_work_on_every_runtime() {
    need!(On::Amd, On::Cpus);
    let sandbox = Sandbox::with(&[]);
    sandbox.write("my headers/twice.h", "T twice(T x)\n{\n    return x + x + sizeof(TEXT);\n}\n");
    let kernel = "#include <twice.h>\nkernel void k(global T *v)\n{\n    v[0] = twice(v[1]);\n}\n";
    sandbox.write("größe $1/a kernel.cl", kernel);
    sandbox.write("say \"hi\".cl", kernel);
    let flags = r#"'größe $1/a kernel.cl' 'say "hi".cl' -I 'my headers' -D 'T=unsigned int' -D 'TEXT="a b"'"#;
    for (on, device) in [(On::Amd, "gfx942"), (On::Pocl, "pocl"), (On::Intel, "intel-cpu")] {
        sandbox.run(on, &format!("prepare {flags} -d {device}")).success();
        sandbox.run(On::Nothing, "check ocldbg-out --require source").success();
    }
}

#[test]
fn errors_on_cpu_runtimes_name_the_users_file() {
    need!(On::Cpus);
    let sandbox = Sandbox::with(&[]);
    let wrong = sandbox.write("wrong.cl", "\u{feff}kernel void k(global int *v)\r\n{\r\n    v[0] = nothing;\r\n}");
    for device in ["pocl", "intel-cpu"] {
        sandbox
            .run(On::Cpus, &format!("prepare wrong.cl -d {device}"))
            .exits(1)
            .says(&format!("{}:3:", wrong.display()));
    }
}

#[test]
fn keep_opt_gives_lines_and_leaves_optimisation() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    let summary = sandbox.run(On::Amd, "prepare vecadd.cl -d gfx942 --keep-opt --format json").success().json();
    assert_eq!(summary["builds"][0]["kernels"][0]["level"], "lines");
    assert!(!sandbox.read("ocldbg-out/vecadd/gfx942/vecadd.4-ir.ll").contains("optnone"));
}

#[test]
fn the_users_variables_are_kept_and_cannot_be_ignored() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.cl", "kernel void k(global int *v)\n{\n    int x = MINE;\n    v[0] = x;\n}\n");
    let mut prepare = sandbox.ocldbg(On::Amd, "prepare k.cl -d gfx942 --options -ignore-env");
    prepare.env("AMD_OCL_BUILD_OPTIONS_APPEND", "-DMINE=7").finish().success();
    let set = &sandbox.builds()[0]["variables"]["AMD_OCL_BUILD_OPTIONS_APPEND"];
    assert!(set.as_str().unwrap().starts_with("-DMINE=7 -O0"), "{set}");
}

#[test]
fn a_refused_option_is_named() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.run(On::Amd, "prepare vecadd.cl -d gfx942 --options -g3").exits(1).says("-g3");
}

#[test]
fn what_cannot_be_judged_does_not_pass() {
    need!(On::Cpus);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.run(On::Cpus, "prepare vecadd.cl -d oclgrind").exits(1).prints("not checked");
    sandbox.write("empty.cl", "");
    sandbox.run(On::Cpus, "prepare empty.cl -d pocl").exits(1).prints("0 of 1 build");
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    need!(On::Pocl);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.write("wide.cl", b"\xff\xfek\0e\0");
    std::fs::File::create(sandbox.path("huge.cl")).unwrap().set_len(65 << 20).unwrap();
    for (arguments, cause) in [
        ("absent.cl", "cannot read absent.cl"),
        (".", "is not a file"),
        ("wide.cl", "UTF-16"),
        ("huge.cl", "limit of 64 MiB"),
        ("vecadd.cl -I nowhere", "no such folder"),
        ("vecadd.cl -d gfx942", "rocm-opencl-icd"),
        ("vecadd.cl -d toaster", "ocldbg devices"),
    ] {
        sandbox.run(On::Pocl, &format!("prepare {arguments}")).exits(2).says(cause);
    }
    sandbox.run(On::Nothing, "prepare vecadd.cl").exits(2).says("no usable OpenCL device");
    sandbox.assert_no_trace(&["huge.cl", "vecadd.cl", "wide.cl"]);
}
