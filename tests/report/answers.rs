//! The report gives the answers of `show`, and keeps the user's place.

use serde_json::json;

use super::browser::Browser;
use super::{open, title_becomes};
use crate::support::{On, Sandbox, darktable_capture};
use crate::views::view;

#[test]
fn a_removed_line_names_its_pass_and_a_loop_its_line() {
    need!(On::Amd, "chromium");
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("page/blur.cl", "blur.cl");
    sandbox.run(On::Amd, "prepare blur.cl --release --passes -d gfx942").success();
    let mut page = open(&sandbox, "");
    for line in [4, 5] {
        page.click(&format!("#source [data-line='{line}']"));
        let shown = view(&sandbox, &format!("show passes --line blur.cl:{line}"));
        let verdict = Vec::from_iter(shown.lines().skip(1).take_while(|line| !line.is_empty())).join(" ");
        assert!(page.texts("#status")[0].contains(&verdict), "{verdict}: {:?}", page.texts("#status"));
    }
    let by = sandbox.run(On::Nothing, "show passes --line blur.cl:5 --format json").json()["line"]["by"].take();
    page.click("#views [data-view=passes]");
    page.wait_for("document.querySelector('#ir .removed') !== null");
    assert!(page.texts("#ir option:checked")[0].starts_with(&format!("{by} ")));

    page.click("#views [data-view=cfg]");
    page.wait_for("document.querySelector('#ir svg') !== null");
    page.click("#ir .looped[data-line]");
    let graph = sandbox.run(On::Nothing, "show cfg --format json").json();
    assert_eq!(page.texts("#status a")[0], format!("blur.cl:{}", graph["functions"][0]["loops"][0]["source"]["line"]));

    page.click("#pipeline [data-stage=preprocessed]");
    assert_eq!(page.texts("#ir .hit"), ["  for (int k = -n; k <= n; k++) {"]);

    for (width, height) in [(390, 720), (720, 360)] {
        page.resize(width, height);
        page.press(&["1", "Home"]);
        for _ in 0..10 {
            page.press(&["ArrowDown"]);
            assert!(page.sees("#source .hit") && page.sees("#status"), "{width}: {:?}", page.texts("#status"));
        }
        page.press(&["/", "b"]);
        assert!(page.sees_whole("#kernels a"), "{width}");
        page.press(&["Enter"]);
    }
    page.assert_quiet();
}

/// darktable's capture, and one more build, which fails.
fn darktable_with_a_failure(sandbox: &Sandbox) -> Browser {
    sandbox.write("zbad.cl", "#define WORD nonsense\nkernel void k()\n{\n    WORD;\n}\n");
    sandbox.run(On::Amd, "prepare zbad.cl -d gfx1030 -o bad").exits(1);
    let mut copy = std::process::Command::new("cp");
    assert!(copy.arg("-r").arg(darktable_capture()).arg(sandbox.path("ocldbg-out")).status().unwrap().success());
    std::fs::rename(sandbox.path("bad/zbad"), sandbox.path("ocldbg-out/zbad")).unwrap();
    let mut manifest = sandbox.json("ocldbg-out/manifest.json");
    manifest["builds"].as_array_mut().unwrap().push(sandbox.json("bad/manifest.json")["builds"][0].take());
    sandbox.write("ocldbg-out/manifest.json", manifest.to_string());
    open(sandbox, "")
}

#[test]
fn in_darktable_a_failure_a_name_a_peak_and_the_users_place_are_found() {
    need!(On::Amd, "chromium", crate::support::darktable_kernels());
    let sandbox = Sandbox::with(&[]);
    let mut page = darktable_with_a_failure(&sandbox);
    assert!(page.sees("#failures") && page.texts("#failures") == ["1 of 37 builds failed: zbad for gfx1030"]);
    page.click("#failures a");
    title_becomes(&mut page, "zbad");
    page.click("#findings pre a");
    page.wait_for("document.querySelector('#source .hit')?.dataset.line === '4'");
    page.click("#pipeline [data-stage=preprocessed]");
    assert_eq!(page.texts("#ir .hit"), ["    nonsense;"]);

    page.press(&["/", "v", "i", "g", "n", "e", "t", "t", "e"]);
    assert!(page.texts("#kernels a:not([hidden])")[0] != "vignette");
    page.press(&["Enter"]);
    assert_eq!(page.texts("#title"), ["vignette"]);

    page.eval("location.hash = 'kernel=colorin_clipping&view=registers'");
    title_becomes(&mut page, "colorin_clipping");
    let functions =
        sandbox.run(On::Nothing, "show registers -k colorin_clipping --format json").json()["functions"].take();
    let highest =
        functions.as_array().unwrap().iter().rev().max_by_key(|it| it["peaks"]["vector"]["live"].as_u64()).unwrap();
    let peak = &highest["peaks"]["vector"];
    assert_eq!(
        page.texts("#ir .remark")[0],
        format!("The peak of {} vector registers, of {} allocated, is at", peak["live"], peak["allocated"])
    );
    assert!(page.texts("#ir .peak")[0].contains(&format!(
        "{}:{}",
        peak["source"]["file"].as_str().unwrap(),
        peak["source"]["line"]
    )));
    page.click("#ir .peak");
    assert!(page.sees("#asm .wanted") && page.texts("#asm .wanted i.warning").len() == 1);
    assert_eq!(json!(page.texts("#asm .wanted")), json!([peak["instruction"]]));
    assert!(page.sees(".legend .warning") && page.sees(".legend .spills"));

    page.click("#all");
    title_becomes(&mut page, "All kernels");
    assert!(page.sees("#failures"));
    page.click("#table th:nth-child(4) button");
    let (order, row) = (page.texts("#table td:first-child"), "#table tr:nth-child(150) a");
    page.click(row);
    title_becomes(&mut page, &order[149]);
    page.back();
    assert!(page.texts("#table td:first-child") == order && page.sees(row));
    page.reload();
    assert!(page.texts("#table td:first-child") == order && page.sees(row));
    page.assert_quiet();
}
