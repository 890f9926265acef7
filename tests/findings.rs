//! The findings of launches: their codes, their keys, and the formats that they share with `check`.

use serde_json::{Value, json};

use crate::check::output::{assert_valid_junit, assert_valid_sarif};
use crate::support::{On, Sandbox, asset, repo};

const RACE: &str = "replay faults.cl -k race --global 16 --local 8 --sanitize";
const OUTSIDE: &str = "trace out-of-bounds.cl";

fn sandbox() -> Sandbox {
    Sandbox::with(&["faults.cl", "out-of-bounds.cl", "vecadd.cl"])
}

fn pick(object: &Value, keys: &str) -> Value {
    keys.split(' ').map(|key| object.get(key).unwrap_or_else(|| panic!("no {key} in {object}")).clone()).collect()
}

#[test]
fn every_code_of_a_launch_is_explained_and_documented() {
    let (sandbox, manual) = (Sandbox::with(&[]), std::fs::read_to_string(repo().join("docs/reference.md")).unwrap());
    let listing = sandbox.run(On::Nothing, "explain").success();
    for code in kernel_trace::codes::all() {
        assert!(listing.stdout.contains(code.summary), "{code}");
        assert!(manual.contains(&format!("`{code}`")), "{code} is not in the manual");
        sandbox.run(On::Nothing, &format!("explain {code}")).success().prints(code.summary).prints("Cure: ");
    }
    sandbox.run(On::Nothing, "explain uninitialized").exits(2).says("did you mean uninitialised?");
    sandbox.run(On::Nothing, "check --ignore data-race").exits(2).says("this command never gives that code");
}

#[test]
fn the_tracer_and_the_sanitiser_give_one_fault_the_same_keys() {
    need!(On::Cpus, "clang-16");
    let sandbox = sandbox();
    for command in [&format!("{OUTSIDE} -d pocl"), "replay out-of-bounds.cl --sanitize"] {
        let results = sandbox.run(On::Cpus, &format!("{command} --format json")).exits(1).json();
        let finding = &results["findings"][0];
        assert_eq!(
            pick(finding, "code severity kernel launch count line work_item other recording"),
            json!(["out-of-bounds", "error", "shift_left", null, 1, 4, [63, 0, 0], null, null])
        );
        assert!(finding["file"].as_str().unwrap().ends_with("out-of-bounds.cl"), "{finding}");
        assert_eq!(results["not_checked"], json!([]));
    }
    let race = sandbox.run(On::Cpus, &format!("{RACE} --format json")).exits(1).json();
    let other = &race["findings"][0]["other"];
    assert_eq!((&other["line"], &other["file"]), (&json!(4), &other["location"]["file"]));
}

#[test]
fn the_formats_of_ci_systems_hold_all_that_fails_a_launch() {
    need!(On::Cpus, "clang-16", "xmllint", asset("sarif-schema/schema.json"), asset("junit-schema/junit-10.xsd"));
    let sandbox = sandbox();
    sandbox.write("broken.cl", "kernel void k(global int *out) { while (!*(volatile global int *)out); }");
    sandbox.write("ones.csv", "1\n".repeat(64));
    for (command, expected) in [
        (format!("{OUTSIDE} -d pocl"), Some(("out-of-bounds", "out-of-bounds.cl", json!(4)))),
        (RACE.into(), Some(("data-race", "faults.cl", json!(4)))),
        ("trace out-of-bounds.cl -d pocl --arg in[65]=iota --expect out=@ones.csv".into(), {
            Some(("differs", "out-of-bounds.cl", json!(4)))
        }),
        ("replay vecadd.cl -d pocl --expect c=@ones.csv".into(), Some(("differs", "vecadd.cl", Value::Null))),
        ("replay broken.cl -d oclgrind --timeout 5".into(), Some(("launch-failed", "broken.cl", Value::Null))),
        ("replay vecadd.cl --sanitize".into(), None),
    ] {
        let run =
            |format| sandbox.run(On::Cpus, &format!("{command} --format {format}")).exits(expected.is_some().into());
        let log = run("sarif");
        assert_valid_sarif(&sandbox, &log.stdout);
        let place = |result: &Value| {
            let place = &result["locations"][0]["physicalLocation"];
            json!([result["ruleId"], place["artifactLocation"]["uri"], place["region"]["startLine"]])
        };
        let log = log.json();
        let results = log["runs"][0]["results"].as_array().unwrap();
        assert_eq!(results.iter().map(place).collect::<Value>(), json!(Vec::from_iter(&expected)), "{command}");
        match &expected {
            Some(("data-race", ..)) => {
                assert_eq!(results[0]["relatedLocations"][0]["physicalLocation"]["region"]["startLine"], 4);
                let xml = run("junit").prints(r#"name="race"><failure type="data-race""#);
                assert_valid_junit(&sandbox, &xml.stdout);
                run("github").prints("::error file=faults.cl,line=4,title=data-race::").prints("Failed, with 1 error");
            }
            Some(_) => {}
            None => assert_valid_junit(&sandbox, &run("junit").prints(r#"tests="1" failures="0""#).stdout),
        }
    }
}

#[test]
fn a_place_that_is_not_checked_is_a_warning_in_a_log() {
    need!(On::Pocl, "clang-16");
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.cl", "kernel void k(global int *out)\n{\n    __asm__ volatile(\"\");\n}\n");
    let log = sandbox.run(On::Pocl, "trace k.cl --format github").success();
    log.prints("::warning title=ocldbg trace::not checked: inline assembly").prints("(k.cl:3)\nPassed, in 1 launch.");
}
