//! Real kernels with barriers. Each barrier is removed in turn, and we find the race wherever Oclgrind does.

use std::collections::BTreeSet;

use regex_lite::Regex;
use serde_json::Value;

use super::libraries::{clblast, mend_scan, pyopencl, record_each_kernel, source_of};
use super::{list, traced};
use crate::support::{On, Sandbox, darktable_kernels};

fn races(results: &Value) -> bool {
    list(&results["findings"]).iter().any(|finding| finding["code"] == "data-race")
}

/// Gives for how many barriers of a launch Oclgrind finds a race.
fn each_barrier_is_missed(sandbox: &Sandbox, file: &str) -> usize {
    let copy = source_of(sandbox, file);
    let (text, name) = (sandbox.read(&copy), copy.file_name().unwrap().to_str().unwrap());
    let unchanged = traced(sandbox, On::Intel, file, 0);
    let barriers = list(&unchanged["events"]).iter().filter(|event| event["kind"] == "barrier");
    let lines: BTreeSet<_> = barriers.map(|event| event["line"].as_u64().unwrap() as usize).collect();
    let call = Regex::new(r"\w*barrier\([^()]*\)").unwrap();
    let is_found_without = |&line: &usize| {
        let edit = |(number, text): (usize, &str)| {
            if number == line { call.replace(text, "(void)0").into() } else { text.to_owned() }
        };
        let edited: String = (1..).zip(text.split_inclusive('\n')).map(edit).collect();
        assert_ne!(edited, text, "{file}: line {line} has no barrier");
        sandbox.write(format!("edited/{name}"), edited);
        let flags = format!("{file} --source edited/{name} --format json");
        let theirs = races(&sandbox.run(On::Oclgrind, &format!("replay {flags} --sanitize")).json());
        let ours = sandbox.run(On::Intel, &format!("trace {flags} --ignore result-changed")).json();
        assert!(races(&ours) || !theirs, "{file} without line {line}: {} {}", ours["findings"], ours["not_checked"]);
        theirs
    };
    lines.iter().filter(|line| is_found_without(line)).count()
}

/// One launch of each kernel. Oclgrind takes long for a product, so of its four forms there is one.
fn recordings(sandbox: &Sandbox, program: &str) -> Vec<String> {
    let (mut files, mut seen) = (record_each_kernel(sandbox, On::Intel, program), BTreeSet::new());
    let name = |file: &String| sandbox.json(file)["kernel"].as_str().unwrap().trim_end_matches(['N', 'T']).to_owned();
    files.retain(|file| seen.insert(name(file)));
    files
}

#[test]
fn in_clblast() {
    need!(On::Cpus, clblast(), "clang-16");
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("clblast", &["-lclblast", "-lOpenCL"]);
    assert!(
        recordings(&sandbox, "./clblast").iter().map(|file| each_barrier_is_missed(&sandbox, file)).sum::<usize>()
            >= 15
    );
}

#[test]
fn in_pyopencls_scan() {
    need!(On::Cpus, "clang-16");
    let sandbox = Sandbox::with(&[]);
    let files = recordings(&sandbox, &pyopencl(&sandbox, "short-scan"));
    let first = files.iter().find(|file| file.contains("scan_lev1")).unwrap();
    assert!(races(&sandbox.run(On::Oclgrind, &format!("replay {first} --sanitize --format json")).json()));
    mend_scan(&sandbox, On::Intel, first);
    assert!(files.iter().map(|file| each_barrier_is_missed(&sandbox, file)).sum::<usize>() >= 4);
}

#[test]
fn in_darktable() {
    need!(On::Cpus, darktable_kernels(), "clang-16");
    let sandbox = Sandbox::with(&[]);
    let rows = "--local 8,1 --arg width=16 --arg height=16 --arg buffer=local:1024";
    for (file, kernel, arguments) in [
        ("bloom.cl", "bloom_hblur", format!("{rows} --arg in=iota --arg rad=2 --arg blocksize=8")),
        ("sharpen.cl", "sharpen_hblur", format!("{rows} --arg in=iota --arg rad=2 --arg blocksize=8 --arg m=iota")),
        ("nlmeans.cl", "nlmeans_horiz", format!("{rows} --arg U4_in=iota --arg P=2 --arg q=1,0")),
        ("gaussian.cl", "gaussian_transpose_1c", rows.replace("8,1", "4,4") + " --arg in=iota --arg blocksize=4"),
    ] {
        let (folder, file) = (darktable_kernels(), darktable_kernels().join(file));
        let launch = format!("{} -I {} -k {kernel} --global 16,16 {arguments}", file.display(), folder.display());
        sandbox.run(On::Intel, &format!("replay {launch} -o {kernel}")).success();
        assert_eq!(each_barrier_is_missed(&sandbox, &format!("{kernel}/debug/{kernel}.launch.json")), 1, "{kernel}");
    }
}
