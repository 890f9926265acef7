//! What a release has written opens in every later one. See `fixtures/format-1/README.md`.

use comgr_capture::Capture;
use serde_json::Value;

use crate::support::{On, Sandbox};

/// A folder of `fixtures/format-1`.
struct Released {
    folder: &'static str,
    /// A program in it that was built, and a kernel of that.
    program: &'static str,
    kernel: &'static str,
    /// A statement of the kernel, and the file that has its assembly.
    statement: &'static str,
    asm: &'static str,
    /// The exit status of `check`.
    check: i32,
}

const CAPTURES: [Released; 5] = [
    Released {
        folder: "capture",
        program: "vecadd",
        kernel: "vecadd",
        statement: "c[gid] = a[gid] + b[gid];",
        asm: "vecadd.5-asm.s",
        check: 0,
    },
    Released {
        folder: "amd",
        program: "blur",
        kernel: "blur",
        statement: "sum += weight(k) * in[i + k];",
        asm: "blur.5-asm.s",
        check: 1,
    },
    Released {
        folder: "pocl",
        program: "vecadd",
        kernel: "vecadd",
        statement: "c[gid] = a[gid] + b[gid];",
        asm: "vecadd.5-asm.vecadd.s",
        check: 0,
    },
    Released {
        folder: "generated",
        program: "summed",
        kernel: "summed",
        statement: "c[gid] = sum(a[gid], b[gid]);",
        asm: "summed.5-asm.s",
        check: 0,
    },
    Released {
        folder: "recording",
        program: "arguments",
        kernel: "mixed",
        statement: "hidden[i] += small;",
        asm: "arguments.5-asm.s",
        check: 0,
    },
];

/// With a copy of the folder as `ocldbg-out`.
fn format_1(folder: &str) -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox.copy(&format!("format-1/{folder}"), "ocldbg-out");
    sandbox
}

#[test]
fn every_capture_of_format_1_opens_whole() {
    for Released { folder, .. } in CAPTURES {
        let sandbox = format_1(folder);
        let capture = Capture::open(sandbox.path("ocldbg-out")).unwrap();
        // Every key that was written is still read.
        assert_eq!(serde_json::to_value(capture.builds()).unwrap(), Value::from(sandbox.builds()), "{folder}");
        for build in capture.builds() {
            for path in build.stages.iter().filter_map(|file| file.path.as_ref()).chain(&build.sources) {
                assert!(!capture.read(path).unwrap().is_empty());
            }
        }
    }
}

#[test]
fn every_reading_command_opens_every_capture_of_format_1() {
    for Released { folder, program, kernel, statement, asm, check } in CAPTURES {
        let sandbox = format_1(folder);
        let run = |line: &str| sandbox.run(On::Nothing, line);
        run("check ocldbg-out").exits(check).prints(kernel);
        run(&format!("check ocldbg-out --program {program} --require source")).success().prints(kernel);
        run("stages").success().prints(asm);
        for stage in ["source", "asm", "object"] {
            run(&format!("show {stage} -k {kernel}")).success().prints(statement);
        }
        run("diff ocldbg-out ocldbg-out").success();
        run("report -o -").success().prints(statement);
    }
}

#[test]
fn a_failed_build_of_format_1_keeps_its_source_and_its_log() {
    let sandbox = format_1("amd");
    let run = |line: &str| sandbox.run(On::Nothing, line);
    run("check ocldbg-out").exits(1).prints("broken for gfx942: build failed");
    run("stages --program broken").success().prints("build failed, and left no such file");
    run("show preprocessed --program broken").success().prints("*out = undeclared;");
    run("report -o - --program broken").success().prints("use of undeclared identifier");
}

#[test]
fn every_capture_of_format_1_opens_in_the_debugger() {
    need!(On::Amd, On::Intel, On::Pocl, "gdb");
    for (on, folder, arguments, shown) in [
        (On::Amd, "amd", "--program blur --ex 'list blur'", "sum += weight(k) * in[i + k];"),
        (On::Intel, "capture", "-b vecadd.cl:6", "c[gid] = a[gid] + b[gid];"),
        (On::Intel, "generated", "-b sum", "return x + y;"),
        (On::Pocl, "pocl", "-b vecadd.cl:6", "c[gid] = a[gid] + b[gid];"),
        (On::Intel, "recording", "ocldbg-out/pictures.launch.json -b arguments.cl:23", "write_imagef(out, at"),
    ] {
        format_1(folder).run(on, &format!("debug --batch {arguments}")).success().prints(shown);
    }
}

#[test]
fn every_launch_of_format_1_replays() {
    need!(On::Pocl);
    for (folder, kernel, result) in [
        ("capture", "vecadd", "c  float[64]  as recorded"),
        ("recording", "mixed", "high    int[64]    as recorded"),
        ("recording", "pictures", "out   float4[32]  as recorded"),
    ] {
        format_1(folder).run(On::Pocl, &format!("replay ocldbg-out/{kernel}.launch.json")).success().prints(result);
    }
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    need!(On::Intel);
    let sandbox = format_1("capture");
    let newer = r#"{"format": 2, "tool": "ocldbg 9.0.0", "builds": {}}"#;
    sandbox.write("ocldbg-out/manifest.json", newer);
    sandbox.write("ocldbg-out/vecadd.launch.json", newer);
    sandbox.write("k.cl", "kernel void k() {}");
    for line in
        ["check ocldbg-out", "stages", "debug ocldbg-out", "prepare k.cl", "replay ocldbg-out/vecadd.launch.json"]
    {
        sandbox.run(On::Intel, line).exits(2).says("has format 2").says("upgrade ocldbg");
    }
    assert_eq!(sandbox.read("ocldbg-out/manifest.json"), newer);
}

#[test]
fn what_a_later_release_adds_to_a_manifest_is_kept_and_named() {
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("format-1/capture", "ocldbg-out");
    let mut manifest = sandbox.json("ocldbg-out/manifest.json");
    let build = &mut manifest["builds"][0];
    let known = build["stages"].as_array().unwrap().len();
    let newer = [
        serde_json::json!({"stage": "mir", "format": "mir", "path": "vecadd/k.mir", "origin": "captured", "tool": "x"}),
        serde_json::json!({"stage": "asm", "format": "s", "origin": "reused", "from": "elsewhere"}),
    ];
    build["stages"].as_array_mut().unwrap().extend(newer.clone());
    (build["recipe"]["language"], build["debug_level"], build["colour"]) = ("c++".into(), "new".into(), "red".into());
    sandbox.write("ocldbg-out/manifest.json", manifest.to_string());

    let capture = Capture::open(sandbox.path("ocldbg-out")).unwrap();
    let build = &capture.builds()[0];
    assert_eq!(build.stages.len(), known);
    assert_eq!(serde_json::to_value(&build.other_stages).unwrap(), serde_json::json!(newer));
    assert_eq!(build.unknown.keys().collect::<Vec<_>>(), ["colour", "newer_debug_level", "newer_recipe"]);
    assert!(build.recipe.is_none(), "a recipe that is not understood builds nothing");
    sandbox.run(On::Nothing, "stages").success().prints("vecadd/k.mir").prints("colour");
    sandbox.run(On::Nothing, "check ocldbg-out --require source").success();

    manifest["builds"][0]["stages"][0]["path"] = "../outside".into();
    sandbox.write("ocldbg-out/manifest.json", manifest.to_string());
    sandbox.run(On::Nothing, "stages").exits(2).says("leaves the folder");
}
