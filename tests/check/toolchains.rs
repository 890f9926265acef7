//! AMD's own LLVM, Triton, and advice that fits what made the input.

use super::*;

fn recorded(folder: &str) -> Sandbox {
    let (sandbox, folder) = (Sandbox::with(&[]), fixture("binaries").join(folder));
    for name in crate::support::entries(&folder) {
        sandbox.write(&name, fs::read(folder.join(&name)).unwrap());
    }
    sandbox
}

#[test]
fn a_location_that_is_only_undefined_is_none() {
    // In the copy of the body that runs, `xgid` is undefined throughout and `ygid` is undefined twice over.
    assert_eq!(levels(&report(&recorded("amd-llvm"), "undef-gfx1201-O3.so", 0)), ["k lines 4/6"]);
}

#[test]
fn calls_are_followed_on_gfx12_and_gfx1250() {
    let report = report(&recorded("amd-llvm"), "calls-gfx1201-O0.o calls-gfx1250-O0.o calls-gfx1250-O0.so", 0);
    assert_eq!(levels(&report), ["k variables 3/3"; 3]);
    assert_eq!(of_objects(&report, "target"), ["gfx1201", "gfx1250", "gfx1250"]);
}

#[test]
fn a_required_target_is_met_by_what_its_loader_would_take() {
    let sandbox = recorded("amd-llvm");
    assert_eq!(of_objects(&report(&sandbox, "gfx1170.o", 1), "target"), ["gfx1170"]);
    let (generic, own) = ("vecadd-gfx9-4-generic-O0.so", "vecadd-gfx942-O0.so");
    for (file, target, status) in [
        (generic, "gfx942,gfx950,MI355X,gfx9-4-generic,gfx942:xnack+", 0),
        (generic, "gfx90a", 1),
        (own, "mi300x,gfx942:xnack+,gfx942:sramecc+:xnack-,mi300a:xnack+", 0),
        (own, "gfx950", 1),
        (own, "gfx9-4-generic", 1),
        (own, "gfx942:xnak+", 1),
    ] {
        report(&sandbox, &format!("{file} --require-target {target}"), status);
    }
    assert_eq!(of_objects(&report(&sandbox, ". --target mi300x", 0), "target"), ["gfx9-4-generic", "gfx942"]);
}

#[test]
fn triton_is_advised_of_its_variables() {
    let sandbox = recorded("triton");
    for file in ["none.hsaco", "none.ptx"] {
        check(&sandbox, file).exits(1).prints("unset TRITON_DISABLE_LINE_INFO").never(" -g");
    }
    check(&sandbox, "lines.hsaco --require variables")
        .exits(1)
        .prints("LLVM_EXTRACT_DI_LOCAL_VARIABLES=1")
        .never(" -g");
    check(&sandbox, "variables.hsaco").success().prints("3 of 6 have a location").never(" -g");
}

#[test]
fn the_advice_for_codeview_and_for_stripped_files_works() {
    need_producers!();
    let sandbox = sandbox(&[]);
    shell(
        &sandbox,
        "amd -g -gcodeview pair.cl -o a.so; amd -g -gcodeview -gdwarf pair.cl -o b.so; amd pair.cl -o c.so",
    )
    .success();
    check(&sandbox, "a.so").exits(1).prints("-gcodeview").prints("add -gdwarf");
    check(&sandbox, "b.so").success();
    check(&sandbox, "c.so").exits(1).never("-gcodeview");

    // `a_debug_link_is_followed_only_to_the_file_that_it_was_made_for` takes this advice.
    shell(&sandbox, "! objcopy --only-keep-debug b.so b.debug; llvm-strip b.so").success();
    check(&sandbox, "b.so").exits(1).prints("`llvm-objcopy --only-keep-debug`");
}

#[test]
fn a_folder_of_sources_needs_prepare() {
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    check(&sandbox, ".").exits(2).says("Build the .cl files with `ocldbg prepare`");
}
