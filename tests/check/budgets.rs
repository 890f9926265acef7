//! Budgets and baselines.

use super::*;

/// Writes the result for `arguments` to `base.json`, whether it passes or not.
fn baseline(sandbox: &Sandbox, arguments: &str) {
    sandbox.write("base.json", check(sandbox, &format!("{arguments} --format json")).stdout);
}

fn figure(report: &Value, kernel: usize, key: &str) -> u64 {
    kernels(report)[kernel]["resources"][key].as_u64().unwrap()
}

/// `pair.cl`, in which `second` has so many more loads in flight.
fn build(sandbox: &Sandbox, loads: usize, flags: &str) {
    let sum: String =
        (2..2 + loads).map(|index| format!("in[in[{index}] + __builtin_amdgcn_workitem_id_x()] * ")).collect();
    sandbox.write("a.cl", sandbox.read("pair.cl").replace("in[0] + ", &format!("in[0] + {sum}")));
    shell(sandbox, &format!("amd {flags} a.cl -o a.so")).success();
}

#[test]
fn the_figures_are_those_of_the_metadata_and_of_stages() {
    need_producers!();
    need!(On::Amd);
    let sandbox = sandbox(&["amd-optimised.so"]);
    let ours = report(&sandbox, "amd-optimised.so", 0);
    let notes = shell(&sandbox, "llvm-readelf --notes amd-optimised.so | awk '/.vgpr_count/ { print $2 }'").stdout;
    assert_eq!(notes, format!("{}\n{}\n", figure(&ours, 0, "vgprs"), figure(&ours, 1, "vgprs")));
    let size = shell(&sandbox, "llvm-readelf -s amd-optimised.so | awk '$8 == \"first\" { print $3; exit }'").stdout;
    assert_eq!(size.trim(), figure(&ours, 0, "code_size").to_string());

    for (on, device) in [(On::Amd, "gfx942"), (On::Pocl, "pocl"), (On::Intel, "intel-cpu")] {
        sandbox.run(on, &format!("prepare pair.cl -d {device}")).success();
        let stages = sandbox.run(On::Nothing, "stages --format json").success().json();
        let theirs = &stages["builds"][0]["kernels"][0]["resources"];
        assert!(theirs["code_size"].is_u64());
        assert_eq!(&kernels(&report(&sandbox, "", 0))[0]["resources"], theirs, "{device}");
    }
}

#[test]
fn a_budget_fails_the_kernel_that_is_outside_it() {
    need_producers!();
    let sandbox = sandbox(&["pair.ptx"]);
    build(&sandbox, 12, "-O2");
    let vgprs = figure(&report(&sandbox, "a.so", 1), 1, "vgprs");
    let gate = |flags: &str| check(&sandbox, &format!("a.so --ignore no-dwarf {flags}"));
    gate(&format!("--max vgprs={vgprs},vgpr_spills=0 --min wave_size=64")).success().never("warning");
    gate(&format!("--max vgprs={}", vgprs - 1))
        .exits(1)
        .prints(&format!("`second` has vgprs {vgprs}, and the budget is at most {}", vgprs - 1))
        .prints("with 1 error");
    gate("--min lds=1").exits(1).prints("`first` has lds 0, and the budget is at least 1");
    gate("--max vgprs=1 --max vgprs=512").success();
    gate("--max vgprs=1 --ignore budget-exceeded").success();
    gate("--max vgpr=1").exits(2).says("the figures are vgprs, sgprs");
    gate("--max-growth vgprs=1").exits(2).says("--baseline");
    check(&sandbox, "pair.ptx --max vgprs=128").exits(2).says("no kernel has the figure vgprs");

    let growing = "amd -O2 -S -mcode-object-version=5 pair.cl; sed -i 's/uses_dynamic_stack: false/uses_dynamic_stack: true/' pair.s; amd -mcode-object-version=5 pair.s -o a.so";
    shell(&sandbox, growing).success();
    gate("--max scratch=999999").exits(1).prints("a stack that can grow");
}

#[test]
fn a_budget_warns_unless_the_build_is_optimised() {
    need_producers!();
    let sandbox = sandbox(&["amd.so", "amd-optimised.so"]);
    assert_eq!(codes(&report(&sandbox, "amd.so", 0)), NO_FINDINGS);
    assert_eq!(codes(&report(&sandbox, "amd.so --max vgprs=512", 0)), ["warning unoptimized-figures"]);
    check(&sandbox, "amd.so --max scratch=0").exits(1).prints("budget-exceeded").prints("unoptimized-figures");
    check(&sandbox, "amd-optimised.so --max vgprs=512").success().never("unoptimized-figures");
    sandbox.run(On::Pocl, "prepare pair.cl -d pocl").success();
    check(&sandbox, "--max code_size=99999").success().prints("unoptimized-figures");
}

#[test]
fn a_baseline_excuses_only_what_is_neither_new_nor_worse() {
    need_producers!();
    let sandbox = sandbox(&[]);
    // From best to worst.
    let flags = ["-g -O0", "-g -O2", "-gline-tables-only -O2", "-O2"];
    for (before, earlier) in flags.iter().enumerate() {
        build(&sandbox, 0, earlier);
        baseline(&sandbox, "a.so");
        for (after, later) in flags.iter().enumerate() {
            build(&sandbox, 0, later);
            let code = check(&sandbox, "a.so --require variables --baseline base.json").code;
            assert_eq!(code, i32::from(after > before), "{earlier}, then {later}");
        }
    }
    check(&sandbox, "a.so --baseline base.json").success().prints("The baseline excuses 1 finding").never("no-dwarf");
    assert_eq!(codes(&report(&sandbox, "a.so --baseline base.json", 0)), ["note no-dwarf"]);

    // A file may be renamed, but a copy is new. So is another kernel, or another target.
    shell(
        &sandbox,
        "cp a.so b.so; amd -mcpu=gfx1030 a.cl -o c.so; echo 'kernel void third() {}' >> a.cl; amd a.cl -o d.so",
    )
    .success();
    report(&sandbox, "b.so --baseline base.json", 0);
    assert_eq!(codes(&report(&sandbox, "b.so a.so --baseline base.json", 1)), ["error no-dwarf", "note no-dwarf"]);
    report(&sandbox, "c.so --baseline base.json", 1);
    let added = report(&sandbox, "d.so --baseline base.json", 1);
    assert_eq!(added["objects"][0]["findings"][1]["kernels"], serde_json::json!(["third"]));

    // What is written under a baseline is a whole baseline again.
    sandbox.write("next.json", check(&sandbox, "a.so --baseline base.json --format json").stdout);
    report(&sandbox, "a.so --baseline next.json", 0);
}

#[test]
fn a_baseline_never_excuses_a_file_that_was_not_opened() {
    need_producers!();
    let sandbox = sandbox(&["amd.so"]);
    shell(&sandbox, "amd -c -emit-llvm pair.cl -o k.bc").success();
    baseline(&sandbox, "amd.so k.bc --require-target gfx942");
    check(&sandbox, "amd.so k.bc --baseline base.json").exits(1).prints("--exclude");
    report(&sandbox, "amd.so --require-target gfx942 --baseline base.json", 0);
    report(&sandbox, "amd.so --require-target gfx950 --baseline base.json", 1);
    for (text, said) in
        [("{}", "is no baseline"), ("", "is no baseline"), (r#"{"format": 2, "objects": []}"#, "format 2")]
    {
        sandbox.write("base.json", text);
        check(&sandbox, "amd.so --baseline base.json").exits(2).says(said);
    }
    check(&sandbox, "amd.so --baseline absent.json").exits(2).says("--format json");
}

#[test]
fn growth_is_listed_worst_first_and_can_fail() {
    need_producers!();
    let sandbox = sandbox(&[]);
    build(&sandbox, 4, "-O2");
    baseline(&sandbox, "a.so");
    let before = figure(&sandbox.json("base.json"), 1, "code_size");
    let gate = |flags: &str| check(&sandbox, &format!("a.so --baseline base.json {flags}"));
    gate("--max vgprs=1 --max-growth code_size=0").success().never("changed");

    shell(&sandbox, "sed -i 's/0.5f \\* x/0.3f * x + 7.1f/' pair.cl").success();
    build(&sandbox, 12, "-O2");
    let now = report(&sandbox, "a.so --baseline base.json", 0);
    let changed: Vec<_> = list(&now["baseline"]["changes"]).iter().map(|change| text(&change["kernel"])).collect();
    assert_eq!(changed, ["second", "first"]);
    let after = figure(&now, 1, "code_size");
    let percent = (after - before) * 100 / before;
    gate("")
        .success()
        .prints("changed second for gfx90a: ")
        .prints(&format!("code_size from {before} to {after} (+{percent}."));
    gate(&format!("--max-growth code_size={}%", percent + 1)).success();
    gate(&format!("--max-growth code_size={}", percent - 1))
        .exits(1)
        .prints("`second` has grown in code_size")
        .prints("1 error");
    gate("--max vgprs=1 -k second").exits(1).prints("error[budget-exceeded]");

    // The first release wrote no figures.
    sandbox.write("base.json", sandbox.read("base.json").replace("\"resources\"", "\"other\""));
    gate("").success();
    gate("--max-growth code_size=5").exits(2).says("write it again");
}

/// The first code block of the manual's page in this language.
fn documented(language: &str) -> String {
    let page = fs::read_to_string(crate::support::repo().join("docs/check.md")).unwrap();
    page.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap().to_owned()
}

#[test]
fn the_manuals_job_adopts_the_gate_and_then_catches_what_is_new() {
    need_producers!();
    let sandbox = sandbox(&["amd-no-dwarf.so"]);
    sandbox.write("ocldbg.toml", documented("toml"));
    sandbox.write("build/old.so", fs::read(fixture("binaries/triton/none.hsaco")).unwrap());
    sandbox.write("build/third_party/theirs.so", "");
    let job = documented("yaml");
    let steps: Vec<_> = job.lines().filter_map(|line| line.split_once("run: ocldbg ")).collect();
    let run = |index: usize| shell(&sandbox, &format!("ocldbg {}", steps[index].1));
    run(0).exits(2).says("--no-baseline");
    shell(&sandbox, &documented("sh")).exits(1);
    run(0).success().prints("The baseline excuses 1 finding").never("::error");

    shell(&sandbox, "mv amd-no-dwarf.so build/new.so").success();
    run(0).exits(1).prints("::error file=build/new.so,").never("old.so");
    run(1).success();
    assert_eq!(sandbox.json("kernels.sarif")["runs"][0]["results"][0]["level"], "error");
}

#[test]
fn settings_start_at_their_folder_and_yield_to_flags() {
    need_producers!();
    let sandbox = sandbox(&[]);
    sandbox.write("p/lib/a.so", sample("amd-optimised.so"));
    sandbox.write("p/lib/b.so", sample("amd-no-dwarf.so"));
    let with = |table: &str, flags: &str| {
        sandbox.write("p/s.toml", format!("[check]\npaths = 'lib'\nexclude = ['./lib/b.so']\n{table}"));
        check(&sandbox, &format!("--config p/s.toml {flags}"))
    };
    with("", "").success().prints("2 kernels");
    with("", "--exclude a.so").exits(1).prints("no-dwarf");
    with("require = ['lines', 'variables']", "").exits(1);
    with("require = ['variables']", "--require lines").success();
    with("max = { vgprs = 1, sgprs = 1 }", "--max vgprs=99").exits(1).prints("has sgprs").never("has vgprs");
    with("min_coverage = 99\nkernel = 'first'", "").exits(1).prints("low-coverage").never("second");
    with("max = { vgpr = 1 }", "").exits(2).says("p/s.toml:4:").says("is no figure");
    with("ignore = ['damaged']", "").exits(2).says("p/s.toml:4:").says("cannot be ignored");
    with("maximum = 1", "").exits(2).says("p/s.toml:4:").says("unknown field");
}
