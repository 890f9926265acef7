//! Seeded kernels, against the values that their generator worked out on the host, and against Oclgrind.

use serde_json::json;

use super::{RUNTIMES, list, traced};
use crate::support::generator::{Generated, writes_in};
use crate::support::{On, Sandbox};

const GLOBAL: usize = 24;

fn values_are_the_generators(on: On, seed: u64) {
    let (kernel, sandbox) = (Generated::new(seed), Sandbox::with(&[]));
    let (local, item) = ([8, 3, 12][seed as usize % 3], seed as usize * 7 % GLOBAL);
    let outcome = kernel.run(GLOBAL, local);
    sandbox.write("k.cl", &kernel.source);
    sandbox.write("right.csv", outcome.out.iter().map(|value| format!("{value}\n")).collect::<String>());
    let flags =
        format!("k.cl --global {GLOBAL} --local {local} --arg in=iota --work-item {item} --expect out=@right.csv");
    // To pass, the outputs must be the generator's, and those of the kernel without probes.
    let trace = traced(&sandbox, on, &flags, 0);
    assert!(trace["plain_seconds"].is_number() || on == On::Rusticl);
    assert_eq!(json!([trace["not_checked"], trace["notes"]]), json!([[], []]));
    assert_eq!(writes_in(list(&trace["events"])), outcome.writes[item], "{on:?}, seed {seed}:\n{}", kernel.source);
}

fn faults_are_oclgrinds(runtimes: &[On], seed: u64) {
    let (kernel, sandbox) = (Generated::faulty(seed), Sandbox::with(&[]));
    let expected = kernel.run(GLOBAL, 8).faults;
    sandbox.write("k.cl", &kernel.source);
    let (launch, status) = (format!("k.cl --global {GLOBAL} --local 8 --arg in=iota"), i32::from(!expected.is_empty()));
    let places = |findings: &serde_json::Value| {
        let bounds = list(findings)
            .iter()
            .filter(|finding| finding["code"] == "out-of-bounds" || finding["kind"] == "out-of-bounds");
        let number = |value: &serde_json::Value| value.as_u64().unwrap() as usize;
        let line = |found: &serde_json::Value| number(found.get("line").unwrap_or(&found["location"]["line"]));
        let mut places: Vec<_> = bounds.map(|found| (line(found), number(&found["work_item"][0]))).collect();
        places.sort();
        places.dedup_by_key(|(line, _)| *line);
        places
    };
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
fn a_kernel_on_each_runtime_gives_the_generators_values() {
    need!(On::Cpus, On::Rusticl, "clang-16");
    RUNTIMES.into_iter().zip(1..).for_each(|(on, seed)| values_are_the_generators(on, seed));
    assert!(!Generated::faulty(1).run(GLOBAL, 8).faults.is_empty());
    faults_are_oclgrinds(&[On::Intel], 1);
}

#[test]
fn many_kernels_on_every_runtime() {
    need!(On::Cpus, On::Rusticl, "clang-16");
    for seed in 4..16 {
        RUNTIMES.into_iter().for_each(|on| values_are_the_generators(on, seed));
        faults_are_oclgrinds(&RUNTIMES, seed);
    }
}
