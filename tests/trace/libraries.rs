//! The kernels that CLBlast and pyopencl launch. But for one race, they are right, so a trace finds nothing and changes no output.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::list;
use crate::support::{On, Sandbox};

pub fn clblast() -> PathBuf {
    "/usr/include/clblast_c.h".into()
}

pub fn pyopencl(sandbox: &Sandbox, parts: &str) -> String {
    sandbox.copy("hosts/pyopencl_library.py", "library.py");
    format!("/usr/bin/python3 library.py {parts}")
}

/// Records all launches of a program, and gives the file of the first for each kernel of each program.
pub fn record_each_kernel(sandbox: &Sandbox, on: On, program: &str) -> Vec<String> {
    sandbox.run(on, &format!("run --launches -o listed -- {program}")).success();
    let mut counts = BTreeMap::<String, u64>::new();
    for run in list(&sandbox.run(on, "launches listed --format json").success().json()["launches"]) {
        *counts.entry(run["kernel"].as_str().unwrap().into()).or_default() += run["count"].as_u64().unwrap();
    }
    let flags: String = counts.iter().map(|(kernel, count)| format!(" --record {kernel}:1-{count}")).collect();
    sandbox.run(on, &format!("run{flags} -- {program}")).success();
    let names = crate::support::entries(&sandbox.path("ocldbg-out"));
    let mut files: Vec<_> =
        names.iter().filter(|name| name.ends_with(".launch.json")).map(|name| format!("ocldbg-out/{name}")).collect();
    assert_eq!(files.len() as u64, counts.values().sum::<u64>());
    let mut seen = BTreeSet::new();
    files.retain(|file| seen.insert(["kernel", "program"].map(|key| sandbox.json(file)[key].to_string())));
    files
}

/// The recorded copy of a launch's source.
pub fn source_of(sandbox: &Sandbox, file: &str) -> PathBuf {
    sandbox.path(file).with_file_name(sandbox.json(file)["program"]["units"][0]["sources"][0].as_str().unwrap())
}

/// pyopencl's scan reads back from global memory what another work-item has written, after a barrier for local memory only.
/// Shows that this is its one finding, and adds the flag to the recorded source.
pub fn mend_scan(sandbox: &Sandbox, on: On, file: &str) {
    if sandbox.json(file)["kernel"] != "scan_lev1" {
        return;
    }
    let findings = super::traced(sandbox, on, file, 1)["findings"].take();
    assert!(list(&findings).iter().all(|it| it["cure"] == "fence-flag" && it["memory"] == "global"), "{findings}");
    let (source, local) = (source_of(sandbox, file), "barrier(CLK_LOCAL_MEM_FENCE");
    sandbox.write(&source, sandbox.read(&source).replace(local, &format!("{local} | CLK_GLOBAL_MEM_FENCE")));
}

fn all_kernels_are_clean(sandbox: &Sandbox, on: On, program: &str, at_least: usize) {
    let (files, mut problems) = (record_each_kernel(sandbox, on, program), Vec::new());
    assert!(files.len() >= at_least, "{files:?}");
    for file in files {
        mend_scan(sandbox, on, &file);
        let finished = sandbox.run(on, &format!("trace {file} --format json"));
        let trace: Value = serde_json::from_str(&finished.stdout).unwrap_or_default();
        let remarks = json!([trace["failure"], trace["findings"], trace["notes"], trace["not_checked"]]);
        if remarks != json!([null, [], [], []]) || !trace["plain_seconds"].is_number() {
            problems.push(format!("{file}: {remarks}\n{}", finished.stderr));
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn every_kernel_of_clblasts_three_levels_is_clean() {
    need!(On::Intel, clblast(), "clang-16");
    for (program, at_least) in [("./clblast", 40), ("./clblast large", 2)] {
        let sandbox = Sandbox::with(&[]);
        sandbox.compile_host("clblast", &["-lclblast", "-lOpenCL"]);
        all_kernels_are_clean(&sandbox, On::Intel, program, at_least);
    }
}

#[test]
fn every_kernel_of_pyopencls_arrays_scan_and_sorts_is_clean() {
    need!(On::Pocl, "clang-16");
    let sandbox = Sandbox::with(&[]);
    all_kernels_are_clean(&sandbox, On::Pocl, &pyopencl(&sandbox, "array scan sort"), 20);
}

/// PoCL would send work-item 0 into `if (id > 0)`, were there nothing between that and the barrier before it.
#[test]
fn pyopencls_scan_stays_in_bounds_on_pocl() {
    need!(On::Pocl, "clang-16");
    let sandbox = Sandbox::with(&[]);
    let program = pyopencl(&sandbox, "scan");
    sandbox.run(On::Pocl, &format!("run --find bounds -- {program}")).success().says("Found nothing in 3 launches");
}
