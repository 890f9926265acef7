//! What the release 0e13964 stored opens whole. See `fixtures/release-0e13964/README.md`.

use comgr_capture::Capture;
use serde_json::{Value, json};

use crate::support::{On, Sandbox};

fn stored() -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("release-0e13964/.", ".");
    sandbox
}

#[test]
fn every_key_of_its_manifests_is_still_read() {
    let sandbox = stored();
    for folder in ["passes", "searched", "launched"] {
        let capture = Capture::open(sandbox.path(folder)).unwrap();
        let written = &sandbox.json(format!("{folder}/manifest.json"))["builds"];
        assert_eq!(&serde_json::to_value(capture.builds()).unwrap(), written, "{folder}");
        assert!(capture.builds().iter().all(|build| build.unknown.is_empty()), "{folder}");
        sandbox.run(On::Nothing, &format!("check {folder} --require source --config /dev/null")).success();
    }
}

#[test]
fn its_passes_are_shown() {
    let shown = stored().run(On::Nothing, "show passes passes -k blur --line blur.cl:12").success();
    shown.prints("most likely removed by pass 7 SROAPass").prints("store float 0.000000e+00");
}

#[test]
fn its_list_of_launches_is_read() {
    let listed = stored().run(On::Nothing, "launches searched -k react --format json").success().json();
    let brief = |it: &Value| json!([it["first"], it["count"], it["arguments"][0]["value"]]);
    let listed: Vec<_> = listed["launches"].as_array().unwrap().iter().map(brief).collect();
    assert_eq!(listed, [json!([1, 8, 0.5]), json!([9, 1, 2.0]), json!([10, 3, 0.5])]);
}

#[test]
fn its_settings_and_its_baseline_still_rule() {
    need!(On::Amd);
    let sandbox = stored();
    sandbox.run(On::Nothing, "check").success().prints("2 kernels").prints("The baseline excuses 1 finding.");
    sandbox.run(On::Amd, "prepare -o again").success().prints("blur-TILE_8  gfx942");
    let options = |folder: &str| sandbox.json(format!("{folder}/manifest.json"))["builds"][0]["options"].clone();
    let here = sandbox.dir().display().to_string();
    assert_eq!(options("again").as_str().unwrap().replace(&here, "/tmp/example"), options("passes"));
    sandbox.run(On::Nothing, "show passes again -k blur").success().prints("SROAPass");
}

#[test]
fn each_of_its_launches_replays() {
    need!(On::Pocl);
    let sandbox = stored();
    for number in [4, 5, 6, 9] {
        let replayed = sandbox.run(On::Pocl, &format!("replay searched/react-{number}.launch.json")).success();
        replayed.prints("out  float[64]   as recorded");
    }
    sandbox.run(On::Pocl, "replay launched/debug/react.launch.json").success().prints("2.0, 3.0, 4.0");
}
