//! Captures of the release 0e13964, which kept no record of what it wrote.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use super::{ON, Precious, assert_all_replay, files, project, record};
use crate::support::{CHECKSUMS, On, Sandbox, entries};

/// With that capture as `ocldbg-out`, as if it was made yesterday.
fn with_capture(folder: &str) -> Sandbox {
    let sandbox = project();
    sandbox.copy(&format!("release-0e13964/{folder}"), "ocldbg-out");
    let yesterday = SystemTime::now() - Duration::from_secs(86_400);
    for path in files(&sandbox.path("ocldbg-out")).into_keys() {
        File::open(path).unwrap().set_modified(yesterday).unwrap();
    }
    sandbox
}

#[test]
fn what_its_seals_prove_unchanged_is_replaced() {
    need!(ON, "cc");
    let sandbox = with_capture("passes");
    sandbox.run(ON, "prepare k.cl").success().never("kept");
    assert_eq!(entries(&sandbox.path("ocldbg-out")), [CHECKSUMS, "k", "manifest.json"]);
}

#[test]
fn what_may_have_been_edited_is_set_aside_and_all_else_stays() {
    need!(ON, "cc");
    for (folder, launches, edited) in [
        ("searched", 4, "simulation/intel-cpu/simulation.5-asm.s"),
        ("launched", 1, "debug/react.launch.json"),
        ("passes", 0, "blur-TILE_8/sources/tmp/example/blur.h"),
    ] {
        let (sandbox, mut precious) = (with_capture(folder), Precious::default());
        let out = sandbox.path("ocldbg-out");
        precious.edit(&sandbox, edited, "\n");
        let before = files(&out);
        record(&sandbox, "1", 1).success().says("ocldbg-out/ocldbg-kept (files of the earlier capture").says(edited);
        record(&sandbox, "1", 1).success().never("ocldbg-kept");
        precious.assert_whole(folder);
        for (path, contents) in before {
            let aside = out.join("ocldbg-kept").join(path.strip_prefix(&out).unwrap());
            assert!(fs::read(aside).or(fs::read(&path)).unwrap() == contents, "{}", path.display());
        }
        assert_all_replay(&sandbox, launches + 1);
        sandbox.run(On::Nothing, "launches").exits(2);
        sandbox.run(On::Nothing, "check").success().never("ocldbg-kept/");
    }
}
