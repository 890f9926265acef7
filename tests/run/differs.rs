//! `run --find differs`: a launch that gives other outputs on another device, or with other options.

use std::process::Command;

use serde_json::{Value, json};

use super::applications::PYTHON;
use crate::support::{Finish, Finished, On, Sandbox};
use crate::trace::libraries::{clblast, pyopencl};

const COMPILER: &str = "the checks find no race and no undefined behaviour in it, so a compiler is the suspect";

pub fn host() -> Sandbox {
    let sandbox = Sandbox::with(&["differing.cl"]);
    sandbox.compile_host("differing", &["-lOpenCL"]);
    sandbox
}

pub fn miscompiled() -> Sandbox {
    let sandbox = Sandbox::with(&["butterfly.cl"]);
    sandbox.copy("hosts/miscompiled.py", "app.py");
    sandbox
}

/// A search in which all CPU runtimes are there, and the program sees only that of `own`.
pub fn beside_others(sandbox: &Sandbox, own: On, flags: &str, program: &str) -> Command {
    let alone = sandbox.command(own, "true");
    let vendors = alone.get_envs().find(|(name, _)| *name == "OCL_ICD_VENDORS").unwrap().1.unwrap().display();
    let search = format!("run --find differs --findings found.json {flags} -- env OCL_ICD_VENDORS={vendors} {program}");
    sandbox.ocldbg(On::Cpus, &search)
}

fn keys(sandbox: &Sandbox, keys: &[&str]) -> Value {
    let found = sandbox.json("found.json");
    found["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| keys.iter().map(|key| it[key].clone()).collect::<Value>())
        .collect()
}

/// The arguments of the command that a search has printed after this label.
pub fn next<'a>(found: &'a Finished, label: &str) -> &'a str {
    found.stderr.split_once(&format!("{label}: ocldbg ")).unwrap().1.lines().next().unwrap()
}

#[test]
fn intels_miscompile_is_found_in_both_ways_and_leads_to_its_line() {
    need!(On::Cpus, "clang-16");
    let (sandbox, program) = (miscompiled(), format!("{PYTHON} app.py"));
    let plain = sandbox.command(On::Intel, PYTHON).arg("app.py").finish().success();
    let wrong: u64 = plain.stdout.trim().strip_prefix("wrong ").unwrap().parse().unwrap();
    assert!(wrong > 0, "this runtime has been mended, or lacks the instructions that the fault needs");
    for (flags, against) in [("", "with -cl-opt-disable"), ("-d pocl", "on pocl")] {
        let found = beside_others(&sandbox, On::Intel, flags, &program).finish().exits(1).says(COMPILER);
        assert_eq!(found.stdout, plain.stdout);
        let facts = keys(&sandbox, &["code", "kernel", "launch", "differing", "against", "suspect"]);
        assert_eq!(facts, json!([["differs", "twice", 1, wrong, against, "compiler"]]));
        let traced = sandbox.run(On::Cpus, &format!("{} --format json", next(&found, "Next"))).exits(1).json();
        assert_eq!(traced["divergence"]["line"], 7, "{}", traced["divergence"]);
    }
    beside_others(&sandbox, On::Pocl, "", &program).finish().success().says("Found nothing in 3 launches.");
}

#[test]
fn a_model_of_a_miscompile_is_found_once_in_each_kernel_and_a_baseline_excuses_it() {
    need!(On::Pocl, "cc", "clang-16");
    let sandbox = host();
    let search = |habit, flags: &str| {
        sandbox
            .ocldbg_on_gpu_model(habit, &format!("run --find differs {flags} -- ./differing sum_odd distances"))
            .finish()
    };
    let found = search("miscompile", "--findings found.json").exits(1);
    found.says(
        "launch 1 of sum_odd gives out[0] = 0, and 16 with -cl-opt-disable, the first of 4096 elements that differ",
    );
    assert_eq!(keys(&sandbox, &["kernel", "count", "differing"]), json!([["sum_odd", 2, 4096], ["distances", 2, 64]]));
    search("miscompile", "--only sum_odd --baseline found.json").success().says("The baseline excuses 1 finding.");
    search("miscompile", "--only distances --atol 0.02").success().says("Found nothing in 2 launches.");
    search("none", "").success().says("Found nothing in 4 launches.").never("not checked");
}

#[test]
fn a_kernel_with_undefined_behaviour_gets_the_blame_itself() {
    need!(On::Pocl, "cc", "clang-16");
    let sandbox = host();
    let mut search =
        sandbox.ocldbg_on_gpu_model("miscompile", "run --find differs --findings found.json -- ./differing overflows");
    search
        .finish()
        .exits(1)
        .never(COMPILER)
        .says("this can be why the launch gives out[0] = 0, and 7 with -cl-opt-disable");
    assert_eq!(keys(&sandbox, &["code", "line"]), json!([["integer-overflow", 36]]));
}

#[test]
fn what_a_right_kernel_may_give_elsewhere_is_no_finding() {
    need!(On::Cpus, "cc", "clang-16");
    let sandbox = host();
    let search = |flags, kernels| beside_others(&sandbox, On::Intel, flags, &format!("./differing {kernels}")).finish();
    let passed = search("-d pocl", "functions cancels appends address").success().never("in functions,");
    let passed =
        passed.says("in cancels, the values of out differ on pocl, but no more than rounding in this kernel can");
    passed.says("in address, the values of out differ on pocl, but they also differ from one run to the next");
    search("-d pocl --ulps 0", "functions").exits(1).says("found[differs]");
}

#[test]
fn a_second_run_that_is_the_first_again_or_cannot_be_made_does_not_pass() {
    need!(On::Intel, "cc", "clang-16");
    let sandbox = host();
    let search = |flags: &str| sandbox.ocldbg(On::Intel, &format!("run {flags} -- ./differing sum_odd"));
    search("--find differs -d intel-cpu").finish().exits(2).says("the program itself runs them on intel-cpu");
    search("--find differs")
        .env("HOST_OPTIONS", "-cl-opt-disable")
        .finish()
        .exits(2)
        .says("other options with --against");
    search("--find differs --against=-Dsum=1")
        .finish()
        .exits(2)
        .says("their second run has no outputs, as it does not build");
    search("--find differs -d nonsense").finish().exits(2).says("no device \"nonsense\"");
    search("--find all -d intel-cpu").finish().exits(2).says("are for --find differs");
}

#[test]
fn the_libraries_agree_between_intel_and_pocl() {
    need!(On::Cpus, "cc", "clang-16", clblast());
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("clblast", &["-lclblast", "-lOpenCL"]);
    for program in [&pyopencl(&sandbox, "array scan sort"), "./clblast"] {
        // Their builds take longer than the tests' watchdog allows.
        let searched = beside_others(&sandbox, On::Intel, "-d pocl --timeout 600", program).output().unwrap();
        Finished::from(searched).success().says("Found nothing in");
    }
}
