//! Requirements and filters, and that none of them makes a gate pass by accident.

use super::*;

#[test]
fn kernels_are_chosen_by_any_spelling_of_their_name() {
    need_producers!();
    let sandbox = sandbox(&["hip.so"]);
    let chosen = |arguments: &str, status| kernels(&report(&sandbox, &format!("hip.so {arguments}"), status)).len();
    assert_eq!(chosen("-k scale", 1), 8);
    assert_eq!(chosen("-k one::scale", 0), 4);
    assert_eq!(chosen("-k 'one::*<float>'", 0), 2);
    assert_eq!(chosen("-k _ZN3one5scaleIiEEvPT_S1_", 0), 2);
    assert_eq!(chosen("--exclude-kernel 'two::*'", 0), 4);
}

#[test]
fn targets_are_chosen_and_required() {
    need_producers!();
    let sandbox = sandbox(&["hip.o", "amd-no-dwarf.so"]);
    assert_eq!(of_objects(&report(&sandbox, "hip.o amd-no-dwarf.so --target gfx90a", 0), "target"), ["gfx90a:xnack-"]);
    report(&sandbox, "hip.o --require-target gfx90a,gfx1030 --require-target gfx90a:xnack-", 0);
    for absent in ["gfx942", "gfx90a:xnack+", "gfx90"] {
        assert_eq!(codes(&report(&sandbox, &format!("hip.o --require-target {absent}"), 1)), ["error target-missing"]);
    }
    check(&sandbox, "hip.o --require-target gfx942").prints("targets found: gfx1030, gfx90a:xnack-");
}

#[test]
fn minimum_coverage() {
    need_producers!();
    let sandbox = sandbox(&["amd.so", "amd-optimised.so"]);
    report(&sandbox, "amd.so --min-coverage 100", 0);
    report(&sandbox, "amd-optimised.so --min-coverage 50%", 0);
    assert_eq!(codes(&report(&sandbox, "amd-optimised.so --min-coverage 90", 1))[0], "error low-coverage");
    check(&sandbox, "amd.so --min-coverage 101").exits(2).says("from 0 to 100");
}

#[test]
fn a_code_can_be_ignored_but_damage_cannot() {
    need_producers!();
    let sandbox = sandbox(&["amd-no-dwarf.so"]);
    assert_eq!(codes(&report(&sandbox, "amd-no-dwarf.so --ignore no-dwarf", 0)), NO_FINDINGS);
    report(&sandbox, "amd-no-dwarf.so --ignore one-line", 1);
    check(&sandbox, "amd-no-dwarf.so --ignore damaged").exits(2).says("cannot be ignored");
    check(&sandbox, "amd-no-dwarf.so --ignore strippped").exits(2).says("did you mean stripped?");
}

#[test]
fn nothing_to_check_is_never_a_pass() {
    need_producers!();
    let sandbox = sandbox(&["amd.so"]);
    shell(&sandbox, "mkdir folder; touch empty; echo 'int f(void) { return 1; }' > f.cl; amd -g f.cl -o helpers.so")
        .success();
    for (arguments, reason) in [
        ("folder", "no file in it holds kernels"),
        ("empty", "nothing to check in empty"),
        ("helpers.so", "it holds no kernels"),
        ("pair.cl", "`ocldbg prepare` builds and checks it"),
        ("amd.so empty", "nothing to check in empty"),
        ("amd.so absent.so", "cannot read absent.so: No such file"),
        ("amd.so -k frist", "--kernel frist matches no kernel"),
        ("amd.so -k first -k secnod", "--kernel secnod matches no kernel"),
        ("amd.so --target gfx942", "--target gfx942 matches no kernel"),
        ("amd.so --exclude-kernel '*'", "the selection matches no kernel"),
    ] {
        check(&sandbox, arguments).exits(2).says(reason).never("Passed");
        assert!(text(&report(&sandbox, arguments, 2)["not_checked"][0]).contains(reason));
    }
    check(&sandbox, "amd.so absent.so").prints("2 kernels in 1 object");
    check(&sandbox, "amd.so -d gfx90a").exits(2).says("use --target");
}
