//! `report`, in a real browser.

mod answers;
pub mod browser;
mod firefox;

use browser::Browser;
use serde_json::{Value, json};

use crate::support::{Newer, On, Sandbox, fixture};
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
    assert_eq!(page.eval("[window.injected ?? 0, document.images.length, document.scripts.length]"), json!([0, 0, 4]));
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

fn title_becomes(page: &mut Browser, name: &str) {
    page.wait_for(&format!("document.title.startsWith({name:?})"));
}

#[test]
fn links_that_lead_nowhere_say_so_and_back_goes_back() {
    need!(On::Amd, "chromium");
    let sandbox = amd_blur("--keep-opt");
    let mut page = open(&sandbox, "kernel=sharpen&line=blur.cl:14");
    assert_eq!(page.texts("#notice"), ["This report has no kernel sharpen."]);
    assert!(
        page.sees("#notice") && page.sees("#table td") && page.eval("document.querySelector('#kernel').hidden") == true
    );
    page.eval("location.hash = 'kernel=blur&line=blur.cl:99'");
    title_becomes(&mut page, "blur");
    assert_eq!(
        (page.texts("#notice:not([hidden])"), page.texts(".hit").len()),
        (vec!["This report has no line blur.cl:99.".into()], 0)
    );

    page.click("#source [data-line='11']");
    page.click("#source [data-line='13']");
    page.press(&["ArrowDown", "ArrowDown"]);
    assert!(page.texts("#notice:not([hidden])").is_empty());
    for (way, line) in [("back", 13), ("back", 11), ("forward", 13), ("forward", 15)] {
        page.eval(&format!("history.{way}()"));
        page.wait_for(&format!("document.querySelector('#source .hit').dataset.line === '{line}'"));
    }

    // After Enter in the search, the keys work on the code.
    page.press(&["/", "f", "i", "Enter", "3", "End"]);
    assert_eq!((page.texts("#title"), page.texts("#asm .cursor")), (vec!["fill".into()], vec!["s_endpgm".into()]));
    page.press(&["f", "D", "S", "_"]);
    assert_eq!((page.texts("#asm .found").len(), page.texts("#asm output")), (2, vec!["1 of 2".into()]));
    page.press(&["Enter"]);
    assert!(page.texts("#asm .cursor")[0].starts_with("ds_read") && page.texts("#source .hit")[0].contains("tile[0]"));
    page.press(&["Escape", "1", "f", "z", "z"]);
    assert_eq!(page.texts("#source output"), ["0 found"]);
    page.assert_quiet();
}

#[test]
fn the_table_the_registers_the_graph_and_the_passes_are_those_of_the_commands() {
    need!(On::Amd, "chromium");
    let sandbox = blur();
    sandbox.copy("views/pressure.cl", "pressure.cl");
    sandbox.run(On::Amd, "prepare blur.cl pressure.cl -d gfx1030 --release --passes").success();
    let json = |command: &str| sandbox.run(On::Nothing, &format!("{command} --format json")).success().json();
    let list = |value: &Value, key: &str| {
        Vec::from_iter(value.as_array().unwrap().iter().map(|it| it[key].to_string().replace('"', "")))
    };
    let mut page = open(&sandbox, "");
    // A release build was asked to have no variables.
    assert!(page.texts("#findings summary").is_empty());
    page.click("#all");
    title_becomes(&mut page, "All kernels");
    page.click("#table th:nth-child(4) button");
    let by_vgprs = list(&json("stages --sort vgprs")["kernels"], "name");
    assert_eq!(page.texts("#table td:first-child")[..3], by_vgprs[..3]);
    page.click("#table th:nth-child(4) button");
    assert_eq!(page.texts("#table td:first-child").last(), by_vgprs.first());
    page.click("#table a[href$='kernel=blur']");
    title_becomes(&mut page, "blur");

    let registers = json("show registers -k blur")["functions"][0].take();
    let live = page.eval("[...document.querySelectorAll('#asm .code i')].map(gauge => gauge.dataset.live)");
    assert_eq!(live, json!(list(&registers["instructions"], "vector")));
    let peak = &registers["peaks"]["vector"];
    let beside =
        format!("document.querySelector(\"#source [data-line='{}'] .warning\").dataset.live", peak["source"]["line"]);
    assert_eq!(page.eval(&beside), peak["live"].to_string());
    page.click("#views [data-view=registers]");
    page.wait_for("document.querySelector('#ir .remark')?.textContent.startsWith('The peak of')");
    page.click("#ir [data-line='11']");
    assert_eq!(page.texts("#source .hit"), ["    int i = get_global_id(0);"]);

    page.click("#views [data-view=cfg]");
    page.wait_for("document.querySelector('#ir svg') !== null");
    let graph = json("show cfg -k blur")["functions"][0].take();
    let edges: usize =
        graph["blocks"].as_array().unwrap().iter().map(|block| block["edges"].as_array().unwrap().len()).sum();
    assert_eq!(
        (page.texts("#ir .block.heading").len(), page.texts("#ir path").len()),
        (list(&graph["blocks"], "label").len(), edges)
    );
    assert!(page.texts("#ir .looped")[0].starts_with(&format!("B{} ", graph["loops"][0]["header"])));
    assert!(page.texts("#ir path.back").len() == 1 && page.sees("#ir .hit"));

    let passes = json("show passes -k blur --line 12");
    let by = passes["line"]["by"].as_u64().unwrap();
    page.eval(&format!("location.hash = 'kernel=blur&view=passes&pass={by}'"));
    page.wait_for("document.querySelector('#ir .removed') !== null");
    let named = page
        .texts("#ir option")
        .into_iter()
        .map(|text| text.split_once(' ').unwrap().1.split(" · ").next().unwrap().to_owned());
    assert_eq!(Vec::from_iter(named), list(&passes["passes"], "pass"));
    assert_eq!(passes["passes"][by as usize - 1]["removed"], page.texts("#ir .removed").len());

    page.eval("location.hash = 'kernel=spilled&view=registers'");
    title_becomes(&mut page, "spilled");
    assert!(
        page.texts("#ir .remark").contains(&"Spills / reloads".into()) && !page.texts("#source i.spills").is_empty()
    );

    for (width, fragment) in [
        (375, "view=kernels"),
        (375, "kernel=blur&view=passes"),
        (800, "kernel=blur&line=blur.cl:14"),
        (1100, "kernel=spilled"),
    ] {
        page.resize(width, 700);
        page.eval(&format!("location.hash = '{fragment}'; new Promise(done => addEventListener('hashchange', done))"));
        let faults = "[document.documentElement, ...document.querySelectorAll('main, section, .bar, footer')]
            .filter(node => node.scrollWidth > node.clientWidth || node.matches('#kernel:not([hidden]) section') && Math.min(node.clientWidth, node.clientHeight) < 250)
            .map(node => node.id || node.className || node.tagName)";
        assert_eq!((page.eval(faults), page.eval("innerWidth")), (json!([]), json!(width)), "{fragment}");
        assert!(fragment == "view=kernels" || page.sees("#status"), "{fragment}");
    }
    page.assert_quiet();
}

#[test]
fn a_crashed_build_shows_its_ir_and_a_binary_its_disassembly() {
    need!(On::Amd, "chromium");
    let sandbox = Sandbox::with(&["image-read.cl"]);
    // Only LLVM 17 aborts on this kernel.
    if Newer::amd().is_none() {
        sandbox.run(On::Amd, "prepare image-read.cl -d gfx942").exits(1);
        let mut page = open(&sandbox, "line=image-read.cl:2");
        assert!(page.texts("#ir .row").iter().any(|text| text.contains("read_imagef")));
        assert!(
            page.texts("#status")[0].contains("machine code with lines")
                && !page.texts("#status")[0].contains("no code")
        );
        let is_whole = "[...document.querySelectorAll('#pipeline .unavailable span')].map(node => node.scrollWidth <= node.clientWidth)";
        assert_eq!(page.eval(&format!("[...new Set({is_whole})]")), json!([true]));
        page.assert_quiet();
    }

    sandbox.copy("format-1/amd/blur/gfx942/blur.program.bin", "blur.hsaco");
    sandbox.run(On::Nothing, "report blur.hsaco").success();
    let mut page = Browser::open(&sandbox, &sandbox.path("ocldbg-report.html"), "kernel=fill&line=blur.cl:22");
    assert!(page.texts("#asm .hit").contains(&"s_barrier".into()));
    assert_eq!(page.texts("#asm .tabs, #source p"), ["The text of blur.cl is not at hand.", "disassembled"]);
    page.assert_quiet();
}
