//! Capture folders, as `prepare` writes them.

use super::*;

fn prepared(on: On, arguments: &str, status: i32) -> Sandbox {
    let sandbox = Sandbox::with(&["vecadd.cl", "barrier.cl"]);
    sandbox.write("broken.cl", "__kernel void broken() { nonsense; }\n");
    sandbox.run(on, &format!("prepare {arguments}")).exits(status);
    sandbox
}

#[test]
fn a_capture_is_judged_by_its_own_copies_wherever_it_lies() {
    need!(On::Amd, On::Intel, On::Pocl);
    for (on, device) in [(On::Amd, "gfx942"), (On::Intel, "intel-cpu"), (On::Pocl, "pocl")] {
        let sandbox = prepared(on, &format!("vecadd.cl -d {device}"), 0);
        shell(&sandbox, "mkdir deep; mv ocldbg-out deep/moved; mv vecadd.cl original").success();
        for path in ["deep/moved", "deep"] {
            let (status, level, findings) = match on.is_pocl_7() {
                true => (1, "vecadd lines 3/3", vec!["error variables-dropped"]),
                false => (0, "vecadd variables 4/4", vec![]),
            };
            let report = report(&sandbox, &format!("{path} --require variables --require source"), status);
            assert_eq!(levels(&report), [level]);
            assert_eq!(codes(&report), findings);
            assert_eq!(of_objects(&report, "target"), [device]);
        }

        // The original is back in its place, but lies outside the capture. So does what the link points to.
        let copy = "$(find deep -path '*/sources/*' -name vecadd.cl)";
        shell(&sandbox, &format!("mv original vecadd.cl; ln -sf $PWD/vecadd.cl {copy}")).success();
        let findings =
            on.is_pocl_7().then_some("warning variables-dropped").into_iter().chain(["error source-missing"]);
        assert_eq!(codes(&report(&sandbox, "deep --require source", 1)), Vec::from_iter(findings));
    }
}

#[test]
fn a_failed_build_fails_the_check_unless_it_is_not_chosen() {
    need!(On::Amd);
    let sandbox = prepared(On::Amd, "vecadd.cl broken.cl -d gfx942 -d gfx1030", 1);
    assert_eq!(codes(&report(&sandbox, "ocldbg-out", 1)), ["error build-failed"; 2]);
    assert_eq!(codes(&report(&sandbox, "ocldbg-out -k vecadd -d gfx942", 1)), ["error build-failed"]);
    assert_eq!(of_objects(&report(&sandbox, "ocldbg-out --program vecadd", 0), "target"), ["gfx942", "gfx1030"]);
    assert_eq!(of_objects(&report(&sandbox, "ocldbg-out --program vecadd -d mi300x", 0), "target"), ["gfx942"]);
    check(&sandbox, "ocldbg-out --program vecad").exits(2).says("--program vecadd -d gfx942");
}

#[test]
fn a_capture_that_has_lost_its_binary_or_its_manifest_does_not_pass() {
    need!(On::Pocl);
    let sandbox = prepared(On::Pocl, "vecadd.cl barrier.cl -d pocl", 0);
    let binary = format!("ocldbg-out/{}", text(&sandbox.builds()[0]["program_binary"]));
    let and_the_other = |finding| Newer::Pocl7.gives(vec![finding, "warning variables-dropped"], vec![finding]);
    sandbox.write(&binary, "");
    assert_eq!(codes(&report(&sandbox, "ocldbg-out", 1)), and_the_other("error unsupported-container"));
    fs::remove_file(sandbox.path(&binary)).unwrap();
    assert_eq!(codes(&report(&sandbox, "ocldbg-out", 1)), and_the_other("error build-failed"));
    shell(&sandbox, "truncate -s 200 ocldbg-out/manifest.json").success();
    check(&sandbox, "ocldbg-out").exits(2).says("manifest.json");
}

#[test]
fn an_optimised_build_has_lines_but_not_variables() {
    need!(On::Amd);
    let sandbox = prepared(On::Amd, "vecadd.cl -d gfx942 --keep-opt", 0);
    assert_eq!(kernels(&report(&sandbox, "ocldbg-out", 0))[0]["level"], "lines");
    assert_eq!(codes(&report(&sandbox, "ocldbg-out --require variables", 1)), ["error variables-optimized-away"]);
}

#[test]
fn the_kernel_that_the_compiler_makes_for_a_block_is_judged_by_that_block() {
    need!(On::Amd, On::Intel);
    for (on, device) in [(On::Amd, "gfx1030"), (On::Intel, "intel-cpu")] {
        let sandbox = Sandbox::with(&[]);
        sandbox.write("k.cl", fs::read(fixture("binaries/device-enqueue.cl")).unwrap());
        sandbox.run(on, &format!("prepare k.cl --options=-cl-std=CL2.0 -d {device}")).success();
        let report = report(&sandbox, "ocldbg-out -k '*invoke*'", 0);
        assert_eq!(kernels(&report)[0]["first_line"]["line"], 4, "{device}");
        sandbox.run(on, &format!("prepare k.cl --options=-cl-std=CL2.0 -d {device} --keep-opt")).success();
    }
}
