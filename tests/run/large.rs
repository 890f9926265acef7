//! `--find nan` on buffers that are scanned where they are, and copied only if a kernel may read what it overwrites.

use std::process::Command;

use crate::support::{Finish, Finished, On, Sandbox, entries};

/// Its doubles and floats fill no whole number of the scan's blocks.
const COUNT: usize = (1 << 19) + 16;
const SPARED: &str = "a large buffer that it never reads lacks the values that it overwrote";

pub fn host() -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("large", &["-lOpenCL"]);
    sandbox
}

/// Gives the search that found nothing.
pub fn each_kind_of_float_is_found_at_either_end(ocldbg: impl Fn(&str) -> Command) -> Finished {
    let search = |arguments: String| ocldbg(&format!("run --find nan -- ./large {arguments}")).finish();
    for (kernel, at) in [("floats", COUNT - 1), ("doubles", COUNT - 1), ("halves", 0), ("halves", COUNT - 1)] {
        let finding = format!("found[nan]: launch 4 of {kernel} writes NaN to out[{at}]\n");
        search(format!("{kernel} {COUNT} {at}")).exits(1).says(&finding).says("Found 1 error in 4 launches.");
    }
    search(format!("floats {COUNT} -1 stale")).success().says("Found nothing in 4 launches.");
    search(format!("floats {COUNT} -1")).success().says("Found nothing in 4 launches.")
}

#[test]
fn a_gpu_scans_its_own_memory() {
    need!(On::Pocl, "cc", "clang-16");
    let sandbox = host();
    let ocldbg = |arguments: &str| sandbox.ocldbg_on_gpu_model("discrete", arguments);
    each_kind_of_float_is_found_at_either_end(ocldbg).never("bytes are mapped");
    ocldbg(&format!("run --find nan -- ./large floats {COUNT} 7"))
        .finish()
        .exits(1)
        .says("bytes are mapped")
        .never(SPARED);
}

#[test]
fn a_cpu_copies_an_output_first_only_if_its_values_matter() {
    need!(On::Intel, "cc", "clang-16");
    let sandbox = host();
    each_kind_of_float_is_found_at_either_end(|arguments| sandbox.ocldbg(On::Intel, arguments));
    let search = |flags: &str, kernel: &str, more: &str| {
        let found = sandbox.run(On::Intel, &format!("run --find {flags} -- ./large {kernel} {COUNT} 7 {more}"));
        let replayed = sandbox.run(On::Intel, &format!("replay ocldbg-out/{kernel}-4.launch.json"));
        (found.exits(1).says("writes NaN to out[7]\n").says("work-item 7\n"), replayed.success().prints("as recorded"))
    };
    let (found, replayed) = search("nan", "floats", "");
    found.says(SPARED);
    replayed.says(SPARED);
    sandbox.run(On::Intel, "trace ocldbg-out/floats-4.launch.json --nan").exits(1).prints("makes NaN from 0, 0");
    for (flags, kernel, more) in [("nan", "update", ""), ("nan", "floats", "stale"), ("nan,crash", "floats", "")] {
        search(flags, kernel, more).0.never(SPARED);
    }
}

#[test]
fn a_second_search_of_bounds_takes_its_build_from_the_cache() {
    need!(On::Intel, "cc", "clang-16");
    let sandbox = host();
    let builds = sandbox.path("cache/ocldbg/builds");
    let search = || {
        let mut search = sandbox.ocldbg(On::Intel, "run --find bounds -- ./large floats 64 -1");
        search.env("XDG_CACHE_HOME", sandbox.path("cache")).finish().success();
        let written = |entry| builds.join(entry).join("binary").metadata().unwrap().modified().unwrap();
        entries(&builds).into_iter().map(written).collect::<Vec<_>>()
    };
    let first = search();
    assert_eq!((first.len(), search()), (1, first));
}
