//! What a release has written opens in every later one. See `fixtures/format-1/README.md`.

use comgr_capture::Capture;

use crate::support::{Finish, On, Sandbox, fixture};

fn format_1() -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    let mut copy = sandbox.command(On::Nothing, "cp");
    copy.arg("-r").arg(fixture("format-1/capture")).arg("ocldbg-out").finish().success();
    sandbox
}

#[test]
fn a_capture_of_format_1_opens_whole() {
    let sandbox = format_1();
    let capture = Capture::open(sandbox.path("ocldbg-out")).unwrap();
    // Every key that was written is still read.
    assert_eq!(serde_json::to_value(capture.builds()).unwrap(), sandbox.json("ocldbg-out/manifest.json")["builds"]);
    for build in capture.builds() {
        for path in build.stages.iter().filter_map(|file| file.path.as_ref()).chain(&build.sources) {
            assert!(!capture.read(path).unwrap().is_empty());
        }
    }
    sandbox.run(On::Nothing, "check ocldbg-out --require source").success().prints("vecadd");
    sandbox.run(On::Nothing, "stages").success().prints("vecadd.5-asm.s");
    sandbox.run(On::Nothing, "show asm").success().prints("c[gid] = a[gid] + b[gid];");
    sandbox.run(On::Nothing, "diff ocldbg-out ocldbg-out").success();
    sandbox.run(On::Nothing, "report -o report.html").success();
}

#[test]
fn a_launch_of_format_1_replays() {
    need!(On::Pocl);
    format_1().run(On::Pocl, "replay ocldbg-out/vecadd.launch.json").success().prints("c  float[64]  as recorded");
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    need!(On::Intel);
    let sandbox = format_1();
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
