//! `report`, in a real browser.

pub mod browser;

use browser::Browser;
use serde_json::json;

use crate::support::{On, Sandbox, fixture};
use crate::views::{amd_blur, blur, view};

fn open(sandbox: &Sandbox, fragment: &str) -> Browser {
    sandbox.run(On::Nothing, "report").success().prints("Wrote ocldbg-report.html");
    Browser::open(sandbox, &sandbox.path("ocldbg-report.html"), fragment)
}

/// The instructions that the compiler's own `.loc`s give to a line of `blur.cl`.
fn instructions_of(sandbox: &Sandbox, line: u32) -> Vec<String> {
    let mut is_inside = false;
    let mut found = Vec::new();
    for text in sandbox.read("ocldbg-out/blur/gfx942/blur.5-asm.s").lines().filter(|text| text.starts_with('\t')) {
        if text.starts_with("\t.loc") {
            // A later LLVM goes on with where the line was inlined.
            is_inside = text.split("@[").next().unwrap().contains(&format!("blur.cl:{line}:"));
        } else if is_inside && !text.starts_with("\t.") && !text.starts_with("\t;") {
            found.push(without_comment(text));
        }
    }
    assert!(!found.is_empty());
    found
}

fn without_comment(instruction: impl AsRef<str>) -> String {
    instruction.as_ref().split(';').next().unwrap().trim().into()
}

#[test]
fn choosing_a_line_highlights_and_scrolls_the_other_panes() {
    need!(On::Amd, "chromium");
    let sandbox = amd_blur("");
    let mut page = open(&sandbox, "");
    assert_eq!(page.texts("#title, #verdict"), ["blur", "Debuggable: lines and variables"]);
    assert_eq!(page.texts("#pipeline b"), ["source", "preprocessed", "ir-frontend", "ir", "asm", "object", "binary"]);
    let stages = sandbox.run(On::Nothing, "stages --format json").json();
    assert_eq!(page.texts("#resources dd")[0], stages["builds"][0]["kernels"][0]["resources"]["vgprs"].to_string());

    assert!(!page.sees("#asm [data-line='15']"));
    page.click("#source [data-line='15']");
    assert_eq!(Vec::from_iter(page.texts("#asm .hit").iter().map(without_comment)), instructions_of(&sandbox, 15));
    assert!(page.texts("#ir .hit").last().unwrap().starts_with("store float"));
    assert!(page.sees("#asm .hit") && page.sees("#ir .hit"));
    assert_eq!(page.eval("location.hash"), "#kernel=blur&line=blur.cl:15");

    // From the assembly into a header, whose file the source pane opens.
    page.click("#asm [data-line='5']");
    assert_eq!(page.texts("#source .hit"), ["    return x * x;"]);
    assert!(page.texts("#ir .hit").iter().any(|text| text.contains("fmul")) && page.sees("#ir .hit"));
    page.click("#ir [data-line='14']");
    assert_eq!(page.texts("#source .hit"), ["        sum += weight(k) * in[i + k];"]);

    let mut colour = |row| page.eval(&format!("getComputedStyle(document.querySelector({row:?})).backgroundColor"));
    let colours = ["#source [data-line='11']", "#ir [data-line='11']", "#asm [data-line='11']"].map(&mut colour);
    assert!(colours.iter().all(|each| *each == colours[0]));
    assert_ne!(colour("#source [data-line='12']"), colours[0]);
    page.assert_quiet();
}

#[test]
fn links_keys_and_themes_on_an_optimised_build() {
    need!(On::Amd, "chromium");
    let sandbox = amd_blur("--keep-opt");
    let mut page = open(&sandbox, "kernel=blur&line=blur.cl:14");
    assert_eq!(page.texts("#asm .hit"), instructions_of(&sandbox, 14));
    assert_eq!(page.texts("#asm .via"), instructions_of(&sandbox, 6));
    assert_eq!(page.texts("#source .skip"), ["    float sum = 0;", "    local float tile[64];"]);
    assert!(page.texts("#findings summary")[0].contains("variables-optimized-away"));
    page.press(&["n", "n"]);
    assert_eq!(page.texts("#asm .cursor"), instructions_of(&sandbox, 14)[..1]);

    page.press(&["1", "ArrowUp", "ArrowUp"]);
    assert_eq!(page.texts("#status"), ["blur.cl:12 became no code. No breakpoint can bind here."]);
    page.press(&["End"]);
    assert_eq!(page.texts("#status"), ["blur.cl:24 is not part of this kernel, but of fill"]);
    page.press(&["/", "f", "i"]);
    assert_eq!(page.texts("#kernels a:not([hidden])"), ["fill"]);
    page.press(&["Enter"]);
    page.wait_for("document.querySelector('#title').textContent === 'fill'");
    assert!(page.texts("#asm .row").iter().any(|text| text.starts_with("ds_write")));

    let mut background = |scheme: &str, switch: bool| {
        page.call(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
        if switch {
            page.eval("document.querySelector('#theme').click()");
        }
        page.eval("getComputedStyle(document.body).backgroundColor")
    };
    let (light, dark) = (background("light", false), background("dark", false));
    assert_ne!(light, dark);
    assert_eq!(background("dark", true), light);
    page.assert_quiet();
}

#[test]
fn source_and_names_stay_text() {
    need!(On::Amd, "chromium");
    let (sandbox, source) = (Sandbox::with(&[]), std::fs::read_to_string(fixture("views/hostile.cl")).unwrap());
    let name = "<img src=x onerror=window.injected=5>.cl";
    sandbox.write(name, &source);
    sandbox.run(On::Amd, &format!("prepare '{name}' -d gfx942")).success();
    let markup = "</script><img src=x onerror=window.injected=6>";
    let mut manifest = sandbox.json("ocldbg-out/manifest.json");
    let build = &mut manifest["builds"][0];
    for key in ["/compiler", "/options", "/log", "/device/id", "/stages/0/tool"] {
        *build.pointer_mut(key).unwrap() = markup.into();
    }
    build["kernels"].as_array_mut().unwrap().push(markup.into());
    sandbox.write("ocldbg-out/manifest.json", manifest.to_string());

    let mut page = open(&sandbox, "kernel=hostile");
    page.click("#source [data-line='5']");
    assert_eq!(page.texts("#source .row"), source.lines().collect::<Vec<_>>());
    assert_eq!(page.texts("#status a"), [format!("{name}:5")]);
    page.click("#kernels a");
    page.wait_for(&format!("document.querySelector('#title').textContent === {markup:?}"));
    assert_eq!(page.eval("[window.injected ?? 0, document.images.length, document.scripts.length]"), json!([0, 0, 3]));
    page.assert_quiet();
}

#[test]
fn several_builds_and_missing_stages() {
    need!(On::Cpus, "chromium");
    let sandbox = blur();
    sandbox.write("bad.cl", "kernel void k() { nonsense; }\n");
    sandbox.run(On::Cpus, "prepare bad.cl blur.cl -d pocl -d oclgrind").exits(1);
    let mut page = open(&sandbox, "program=blur&device=pocl&kernel=fill&line=blur.cl:21");
    assert!(!page.texts("#asm .hit").is_empty());
    assert_eq!(page.texts("#pipeline .unavailable b"), ["preprocessed"]);

    page.click("#kernels a[href*='oclgrind&kernel=blur']");
    page.wait_for("document.title.startsWith('blur · oclgrind')");
    assert!(page.texts("#asm p")[0].starts_with("Unavailable: Oclgrind keeps only"));
    assert_eq!((page.texts("#verdict"), page.texts("#source .skip").len()), (vec!["Not checked".into()], 0));
    page.click("#kernels a");
    page.wait_for("document.querySelector('#verdict').textContent === 'Build failed'");
    assert!(page.texts("#findings [open] pre")[0].contains("undeclared identifier 'nonsense'"));
    page.assert_quiet();
}

#[test]
fn the_page_goes_only_where_it_is_asked_to() {
    need!(On::Amd);
    let sandbox = amd_blur("");
    sandbox.run(On::Nothing, "report -o no/such/folder.html").exits(2).says("cannot write no/such/folder.html");
    sandbox.run(On::Nothing, "report -o page.html").success();
    assert_eq!(view(&sandbox, "report -o -"), sandbox.read("page.html"));
    sandbox.assert_no_trace(&["blur.cl", "blur.h", "ocldbg-out", "page.html"]);
}
