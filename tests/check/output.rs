//! The five formats.

use super::*;
use crate::support::asset;

/// Inputs that give errors, warnings, passes, damage and something unreadable.
fn mixed() -> (Sandbox, &'static str) {
    let sandbox = sandbox(&["hip.so", "amd-no-dwarf.so"]);
    shell(&sandbox, "amd -g -O2 pair.cl -o optimised.so; head -c 999 optimised.so > 'cut, short.so'").success();
    (sandbox, "hip.so optimised.so amd-no-dwarf.so 'cut, short.so' --require-target gfx942")
}

#[track_caller]
pub fn assert_valid_sarif(sandbox: &Sandbox, log: &str) {
    sandbox.write("log.sarif", log);
    let schema = asset("sarif-schema/schema.json");
    shell(sandbox, &format!("/usr/bin/python3 -m jsonschema -i log.sarif '{}'", schema.display())).success();
}

#[track_caller]
pub fn assert_valid_junit(sandbox: &Sandbox, xml: &str) {
    sandbox.write("junit.xml", xml);
    let schema = asset("junit-schema/junit-10.xsd");
    shell(sandbox, &format!("xmllint --noout --nonet --schema '{}' junit.xml", schema.display())).success();
}

#[test]
fn text_and_github() {
    need_producers!();
    let (sandbox, inputs) = mixed();
    insta::assert_snapshot!("text", check(&sandbox, inputs).exits(1).stdout);
    insta::assert_snapshot!("github", check(&sandbox, &format!("{inputs} --format github")).exits(1).stdout);
}

#[test]
fn text_stays_short_for_many_objects() {
    need_producers!();
    let sandbox = sandbox(&[]);
    sandbox.write("many", bundle(&[("hipv4-amdgcn-amd-amdhsa--gfx1100", &sample("amd-no-dwarf.so"))]).repeat(100));
    let short = check(&sandbox, "many").exits(1).prints("200 kernels in 100 objects").prints("95 more objects");
    assert!(short.stdout.lines().count() < 25, "{}", short.stdout);
    assert_eq!(check(&sandbox, "many --verbose").stdout.matches("error[no-dwarf]").count(), 100);
    shell(&sandbox, "ocldbg check many -v --format json | true; exit ${PIPESTATUS[0]}").exits(1).never("error");
    shell(&sandbox, "ocldbg check many > /dev/full").exits(2).says("cannot write the result");
}

#[test]
fn sarif_and_junit_follow_their_schemas() {
    need_producers!();
    need!("xmllint", asset("sarif-schema/schema.json"), asset("junit-schema/junit-10.xsd"));
    let (sandbox, inputs) = mixed();
    for (inputs, status) in [(inputs.to_owned(), 1), (format!("{inputs} absent"), 2), ("optimised.so".into(), 0)] {
        assert_valid_sarif(&sandbox, &check(&sandbox, &format!("{inputs} --format sarif")).exits(status).stdout);
        assert_valid_junit(&sandbox, &check(&sandbox, &format!("{inputs} --format junit")).exits(status).stdout);
    }

    let log = check(&sandbox, &format!("{inputs} --format sarif")).json();
    let place = |result: &Value| {
        let place = &result["locations"][0]["physicalLocation"];
        format!(
            "{} {} {}",
            text(&result["ruleId"]),
            text(&place["artifactLocation"]["uri"]),
            place["region"]["startLine"]
        )
    };
    let places: Vec<_> = list(&log["runs"][0]["results"]).iter().map(place).collect();
    let expected =
        ["variables-optimized-away pair.cl 10", "no-dwarf amd-no-dwarf.so null", "damaged cut%2C%20short.so null"];
    assert_eq!(places[2..5], expected);

    check(&sandbox, &format!("{inputs} absent --format junit"))
        .prints(r#"<testsuites name="ocldbg check" tests="15" failures="8" errors="1">"#)
        .prints(r#"name="two::scale&lt;float&gt;(float*, float)"><failure type="no-dwarf""#);
}

#[test]
fn names_from_a_binary_stay_text() {
    need_producers!();
    need!("xmllint", asset("sarif-schema/schema.json"), asset("junit-schema/junit-10.xsd"));
    let sandbox = sandbox(&[]);
    let name = "\x1b[2J\n::error::<a>&\"]]>%0A{0}[x](y)\u{9b}\u{202e}\u{ffff}";
    let ptx = format!(
        ".version 7.0\n.target sm_80\n.entry k() {{\n.loc 1 1 1\nret;\n}}\n.file 1 \"{}\"\n",
        r"\033\012::error::\377"
    );
    sandbox.write("inputs/path.ptx", ptx);
    shell(&sandbox, "amd -c pair.cl").success();
    let mut rename = sandbox.command(On::Nothing, "llvm-objcopy-16");
    rename.args([format!("--redefine-sym=first={name}"), format!("--redefine-sym=first.kd={name}.kd")]);
    rename.arg("pair.o").arg(format!("inputs/{name}")).finish().success();

    for format in ["text", "json", "sarif", "junit", "github"] {
        let mut command = sandbox.ocldbg(On::Nothing, &format!("check inputs --format {format}"));
        // Otherwise the filter that drops our own colours would hide an escape sequence.
        let output = command.env("CLICOLOR_FORCE", "1").finish().exits(1).stdout;
        assert!(!output.contains("\x1b[2J") && !output.contains(['\u{9b}', '\u{202e}']), "{format}: {output:?}");
        assert!(output.lines().all(|line| !line.trim_start().starts_with("::error::")), "{format}: {output:?}");
        match format {
            "json" => assert_eq!(kernels(&serde_json::from_str(&output).unwrap())[0]["name"], name),
            "sarif" => assert_valid_sarif(&sandbox, &output),
            "junit" => assert_valid_junit(&sandbox, &output),
            "github" => assert!(output.contains("%250A") && output.lines().count() == 4, "{output}"),
            _ => {}
        }
    }
}

#[test]
fn places_are_never_empty_and_start_at_the_repositorys_root() {
    need_producers!();
    let sandbox = sandbox(&[]);
    shell(&sandbox, "git init -q .; mkdir build empty; cd build; amd -g -O2 ../pair.cl -o a.so").success();
    let inside = |folder: &str, format: &str| {
        shell(&sandbox, &format!("cd {folder}; ocldbg check . --require-target gfx942 --format {format}"))
    };
    let uris = |folder| {
        let uri =
            |result: &Value| text(&result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]).to_owned();
        list(&inside(folder, "sarif").json()["runs"][0]["results"]).iter().map(uri).collect::<Vec<_>>()
    };
    for folder in ["build", "."] {
        assert_eq!(uris(folder), ["pair.cl", "build/a.so"]);
        inside(folder, "github")
            .prints("::warning file=pair.cl,line=10,")
            .prints("::error file=build/a.so,title=target-");
    }
    assert_eq!(uris("empty"), ["empty"]);
    shell(&sandbox, "rm build/a.so").success();
    assert_eq!(uris("."), ["."]);
    inside(".", "github").prints("::error title=target-missing::").never("file=");
}

#[test]
fn a_failed_builds_errors_are_shown_at_their_lines() {
    need!(On::Amd, On::Pocl, On::Intel);
    for (on, devices) in [(On::Amd, "gfx942 -d gfx1030"), (On::Pocl, "pocl"), (On::Intel, "intel-cpu")] {
        let sandbox = Sandbox::with(&[]);
        sandbox.write("src/k.h", "int f() { return first; }\n");
        sandbox.write("src/k.cl", "#include \"k.h\"\nkernel void k()\n{\n    second;\n}\n");
        sandbox.run(on, &format!("prepare src/k.cl -d {devices}")).exits(1);
        let output = check(&sandbox, "--format github").exits(1).stdout;
        let errors: Vec<_> = output.lines().filter(|line| line.contains("title=compiler error")).collect();
        let expected = [("k.h,line=1,col=18", "first"), ("k.cl,line=4,col=5", "second")].map(|(place, name)| {
            format!("::error file=src/{place},title=compiler error::use of undeclared identifier '{name}'")
        });
        assert_eq!(errors, expected, "{output}");
    }
}
