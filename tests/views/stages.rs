use std::fs;

use insta::assert_snapshot;

use super::{amd_blur, blur, view};
use crate::support::{On, Sandbox, with_amd_snapshots};

#[test]
fn the_pipeline_and_the_resources() {
    need!(On::Amd);
    let sandbox = amd_blur("");
    // Files hold the temp folder's path, so their sizes vary with its length. They are checked below.
    let sizes = (r" +[\d.]+ k?B  ", "  [size]  ");
    // IR is printed during the build only where a core is spare.
    let filters = vec![sizes, (r"\(Debian clang .*", "([compiler])"), (", during the build", "")];
    insta::with_settings!({ filters => filters }, {
        with_amd_snapshots(|| assert_snapshot!("the_pipeline_and_the_resources", view(&sandbox, "stages")));
    });
    let json = sandbox.run(On::Nothing, "stages --format json").success().json();
    let steps = json["builds"][0]["stages"].as_array().unwrap();
    assert_eq!(steps.len(), 9);
    for step in steps {
        let file = sandbox.path("ocldbg-out").join(step["path"].as_str().unwrap());
        assert_eq!(step["size"], file.metadata().unwrap().len());
    }
}

#[test]
fn only_the_figures_of_a_release_build_need_no_caveat() {
    need!(On::Amd);
    amd_blur("--keep-opt").run(On::Nothing, "stages").success().prints("VGPRs").never("-O0").prints("--release");
    amd_blur("--release").run(On::Nothing, "stages").success().prints("VGPRs").never("release build");
}

#[test]
fn a_cpu_runtime_has_gaps_and_only_a_code_size() {
    need!(On::Pocl);
    let sandbox = blur();
    sandbox.run(On::Pocl, "prepare blur.cl").success();
    let stages = sandbox.run(On::Nothing, "stages").success().never("VGPRs");
    stages.prints("unavailable  PoCL preprocesses only to hash").prints("blur.5-asm.fill.s").prints("level  Code\n");
}

#[test]
fn a_failed_build_shows_what_it_left() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&[]);
    sandbox.write("bad.cl", "kernel void k() { nonsense; }\n");
    sandbox.run(On::Amd, "prepare bad.cl -d gfx942").exits(1);
    sandbox
        .run(On::Nothing, "stages")
        .success()
        .prints("bad for gfx942: build failed")
        .prints("identifier 'nonsense'")
        .never("-O0");
    sandbox.run(On::Nothing, "show source").success().prints("1  kernel void k() { nonsense; }");
    sandbox.run(On::Nothing, "show asm").exits(2).says("has no asm stage: build failed").says("can be shown: source");
    sandbox.run(On::Nothing, "report").success();
}

#[test]
fn damage_is_named() {
    need!(On::Amd);
    let sandbox = amd_blur("");
    let binary = sandbox.path("ocldbg-out/blur/gfx942/blur.7-binary.so");
    fs::write(&binary, &fs::read(&binary).unwrap()[..2000]).unwrap();
    sandbox.run(On::Nothing, "stages").exits(1).says("blur.7-binary.so is damaged");
    sandbox.run(On::Nothing, "show asm -k blur").success().prints("blur.cl:14").says("is damaged");
    sandbox.run(On::Nothing, "show binary").exits(2).says("is damaged");
    sandbox.run(On::Nothing, "diff ocldbg-out ocldbg-out").exits(2).says("cannot be compared");
}

#[test]
fn no_view_follows_a_link_out_of_the_capture() {
    need!(On::Amd);
    let sandbox = amd_blur("");
    let outside = sandbox.write("outside.txt", "private words\n".repeat(30));
    let source = sandbox.builds()[0]["sources"][0].as_str().unwrap().to_owned();
    for file in [source.as_str(), "blur/gfx942/blur.2-preprocessed.i"] {
        let link = sandbox.path("ocldbg-out").join(file);
        fs::remove_file(&link).unwrap();
        std::os::unix::fs::symlink(&outside, link).unwrap();
    }
    for (command, status) in [("stages", 2), ("show preprocessed", 2), ("show asm", 0), ("report -o -", 0)] {
        sandbox.run(On::Nothing, command).exits(status).says("is a symbolic link").never("private words");
    }
}
