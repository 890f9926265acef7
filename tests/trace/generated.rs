//! Seeded kernels, against the values that their generator worked out on the host, and against Oclgrind.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{RUNTIMES, list, traced};
use crate::support::generator::{Generated, writes_in};
use crate::support::{On, Sandbox, skip};

const GLOBAL: usize = 24;

/// Every other kernel is OpenCL C 2.0, on the runtime that has it.
fn language(on: On, seed: u64) -> &'static str {
    if on == On::Intel && seed % 2 == 1 { "--options=-cl-std=CL2.0" } else { "" }
}

/// `device` has the flags that choose one.
pub fn values_are_the_generators(on: On, device: &str, seed: u64) {
    let (kernel, sandbox) = (Generated::wide(seed, false), Sandbox::with(&[]));
    let (local, item) = ([8, 3, 12][seed as usize % 3], seed as usize * 7 % GLOBAL);
    let outcome = kernel.run(GLOBAL, local);
    sandbox.write("k.cl", &kernel.source);
    sandbox.write("right.csv", outcome.out.iter().map(|value| format!("{value}\n")).collect::<String>());
    let launch = format!("k.cl --global {GLOBAL} --local {local} --arg in=iota {device} {}", language(on, seed));
    let is_device_wrong =
        on == On::Machine && sandbox.run(on, &format!("replay {launch} --expect out=@right.csv")).code == 1;
    let mut flags = format!("{launch} --work-item {item}");
    if is_device_wrong {
        skip(&format!("the run of seed {seed} without probes, which the device gets wrong"));
        flags += " --ignore result-changed";
    }
    // To pass, the outputs must be the generator's, and those of the kernel without probes.
    // A comparison inlines its probes, and without one most of these kernels are too large for that.
    for more in ["--expect out=@right.csv", ""] {
        let (trace, context) =
            (traced(&sandbox, on, &format!("{flags} {more}"), 0), format!("{on:?} {more}, seed {seed}"));
        assert!(trace["plain_seconds"].is_number() || on == On::Rusticl || is_device_wrong);
        assert_eq!(json!([trace["not_checked"], trace["notes"]]), json!([[], []]), "{context}:\n{}", kernel.source);
        assert_eq!(writes_in(list(&trace["events"])), outcome.writes[item], "{context}:\n{}", kernel.source);
        let ranges = list(&trace["buffers"][0]["read"]["ranges"]).iter();
        let read = ranges.flat_map(|range| range[0].as_i64().unwrap()..range[1].as_i64().unwrap());
        assert_eq!(read.collect::<BTreeSet<_>>(), outcome.read, "{context}:\n{}", kernel.source);
    }
}

/// Each line that goes out of bounds, with its first work-item.
fn places(findings: &Value) -> Vec<(usize, usize)> {
    let number = |value: &Value| value.as_u64().unwrap() as usize;
    let bounds = list(findings).iter().filter(|finding| finding["code"] == "out-of-bounds");
    let mut places: Vec<_> = bounds.map(|found| (number(&found["line"]), number(&found["work_item"][0]))).collect();
    places.sort();
    places.dedup_by_key(|(line, _)| *line);
    places
}

/// Oclgrind does not hold a pointer to a row or to a member.
pub fn faults_in_inner_arrays_are_the_generators(on: On, device: &str, seed: u64) {
    let (kernel, sandbox) = (Generated::wide(seed, true), Sandbox::with(&[]));
    let expected = kernel.run(GLOBAL, 8).faults;
    sandbox.write("k.cl", &kernel.source);
    let launch = format!("k.cl --global {GLOBAL} --local 8 --arg in=iota {device} {}", language(on, seed));
    let trace = traced(&sandbox, on, &launch, i32::from(!expected.is_empty()));
    assert_eq!(places(&trace["findings"]), expected, "{on:?}, seed {seed}:\n{}", kernel.source);
}

fn faults_are_oclgrinds(runtimes: &[On], seed: u64) {
    let (kernel, sandbox) = (Generated::faulty(seed), Sandbox::with(&[]));
    let expected = kernel.run(GLOBAL, 8).faults;
    sandbox.write("k.cl", &kernel.source);
    let (launch, status) = (format!("k.cl --global {GLOBAL} --local 8 --arg in=iota"), i32::from(!expected.is_empty()));
    for &on in runtimes {
        assert_eq!(
            places(&traced(&sandbox, on, &launch, status)["findings"]),
            expected,
            "{on:?}, seed {seed}:\n{}",
            kernel.source
        );
    }
    let sanitised =
        sandbox.run(On::Oclgrind, &format!("replay {launch} --sanitize --format json")).exits(status).json();
    let lines = |places: Vec<(usize, usize)>| places.into_iter().map(|(line, _)| line).collect::<Vec<_>>();
    assert_eq!(lines(places(&sanitised["findings"])), lines(expected), "seed {seed}:\n{}", kernel.source);
}

#[test]
fn a_kernel_on_intel_and_on_pocl_gives_the_generators_values() {
    need!(On::Cpus, "clang-16");
    // llvmpipe takes minutes to compile one with its probes, so rusticl has only the slow test.
    [On::Intel, On::Pocl].into_iter().zip(1..).for_each(|(on, seed)| values_are_the_generators(on, "", seed));
    assert!(!Generated::faulty(1).run(GLOBAL, 8).faults.is_empty());
    faults_are_oclgrinds(&[On::Intel], 1);
    faults_in_inner_arrays_are_the_generators(On::Intel, "", 1);
}

#[test]
fn many_kernels_on_every_runtime() {
    need!(On::Cpus, On::Rusticl, "clang-16");
    for seed in 4..16 {
        RUNTIMES.into_iter().for_each(|on| values_are_the_generators(on, "", seed));
        faults_are_oclgrinds(&RUNTIMES, seed);
        faults_in_inner_arrays_are_the_generators(RUNTIMES[seed as usize % 3], "", seed);
    }
}
