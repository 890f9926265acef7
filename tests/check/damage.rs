//! Damaged and hostile input: it is reported, it never passes, and it takes bounded time and memory.

use super::*;
use crate::support::entries;

const ID: &str = "hipv4-amdgcn-amd-amdhsa--gfx90a";

#[test]
fn no_truncated_binary_passes() {
    need_producers!();
    let sandbox = sandbox(&[]);
    let mut random = Random(1);
    let mut names = Vec::new();
    for name in entries(samples()) {
        let bytes = sample(&name);
        // Padding and the optional sections of PTX can go without loss. Before byte 64 the format may not show yet.
        let end = match name.as_str() {
            "pair.ptx" => String::from_utf8_lossy(&bytes).find(".file").unwrap(),
            _ => bytes.iter().rposition(|&byte| byte != 0).unwrap(),
        };
        let start = match name.as_str() {
            "pair.ptx" => String::from_utf8_lossy(&bytes).find(".entry").unwrap() + 6,
            "package-tar.bin" => 512,
            "package-cpio.bin" => 110,
            _ => 64,
        };
        for length in (0..60).map(|_| start + random.below(end - start)).chain([start, end]) {
            names.push(format!("cut/{name}.{length}"));
            sandbox.write(names.last().unwrap(), &bytes[..length]);
        }
    }
    let report = check_confined(&sandbox, "cut");
    let failed = list(&report["objects"]).iter().filter(|object| {
        let codes = list(&object["findings"]).iter().map(|finding| text(&finding["code"]));
        codes.into_iter().any(|code| code == "damaged" || code.starts_with("corrupt"))
    });
    let failed: Vec<_> = failed.map(|object| text(&object["path"]).split('(').next().unwrap()).collect();
    names.retain(|name| !failed.contains(&name.as_str()));
    assert_eq!(names, [""; 0], "not reported as damaged");
}

#[test]
fn no_mutation_breaks_the_checker() {
    need_producers!();
    let mut random = Random(2);
    let extremes = [0, 1, 0x7f, 0xff, 0xffff, 0x7fff_ffff, 0xffff_fff0, 0xffff_ffff, i64::MAX as u64, u64::MAX];
    for name in entries(samples()) {
        let sandbox = sandbox(&[]);
        let original = sample(&name);
        for index in 0..200 {
            let mut bytes = original.clone();
            for _ in 0..=random.below(6) {
                // Headers lie at the start, and ELF's tables at the end.
                let room = bytes.len() - 8;
                let at = [random.below(128), random.below(room), room - random.below(room.min(2048))][random.below(3)];
                match random.below(3) {
                    0 => bytes[at] ^= 1 << random.below(8),
                    1 => bytes.copy_within(at..at + 8, random.below(room)),
                    _ => {
                        let (value, width) = (extremes[random.below(extremes.len())], 1 << random.below(4));
                        bytes[at..at + width].copy_from_slice(&value.to_le_bytes()[..width]);
                    }
                }
            }
            sandbox.write(format!("mutants/{index}"), bytes);
        }
        let report = check_confined(&sandbox, "mutants --host");
        for object in list(&report["objects"]) {
            let has_error = list(&object["findings"]).iter().any(|finding| finding["severity"] == "error");
            let all_have_lines = list(&object["kernels"]).iter().all(|kernel| kernel["level"] != "none");
            assert!(has_error || all_have_lines, "a mutant of {name} passed without lines: {object}");
        }
    }
}

#[test]
fn the_rest_is_checked_after_damage() {
    need_producers!();
    let sandbox = sandbox(&[]);
    let good = sample("amd.so");
    let mut wrong_hash = sample("ccob-v2.bin");
    wrong_hash[16] ^= 1;
    let mut wrong_count = bundle(&[(ID, &good)]);
    wrong_count[24] = 200;
    let entries = bundle(&[(ID, &good[..999]), (ID, b"rubbish"), (ID, &good)]);
    sandbox.write("mixed", [entries, wrong_hash, wrong_count, bundle(&[(ID, &good)])].concat());
    let report = report(&sandbox, "mixed", 1);
    assert_eq!(levels(&report), [PAIR, PAIR].concat());
    assert_eq!(codes(&report), ["error damaged"; 4]);
}

#[test]
fn a_kernel_cannot_vanish_from_the_symbols_unnoticed() {
    need_producers!();
    let sandbox = sandbox(&["amd.o"]);
    shell(&sandbox, "llvm-objcopy --redefine-sym second.kd=lost amd.o").success();
    check(&sandbox, "amd.o").exits(1).prints("its metadata lists 2 kernels, but its symbols only 1");
}

#[test]
fn an_entry_may_refer_ahead_to_the_one_that_is_corrupt() {
    need!("cc", "llvm-objcopy-16");
    let sandbox = Sandbox::with(&[]);
    // GCC describes `f` first. Only the inlined function has a name long enough to go to .debug_str.
    sandbox.write("f.c", "static int inlined(int a) { return a * a; }\nint f(int a) { return inlined(a) + 1; }\n");
    shell(&sandbox, "cc -g -O1 -shared f.c -o f.so; llvm-objcopy --update-section .debug_str=/dev/null f.so").success();
    assert_eq!(codes(&check_confined(&sandbox, "f.so --host")), ["error corrupt-debug-info"]);
}

#[test]
fn nesting_past_the_limit_is_refused() {
    need_producers!();
    let sandbox = sandbox(&[]);
    for (depth, status) in [(8, 0), (9, 1), (500, 1)] {
        sandbox.write("nested", (0..depth).fold(sample("amd.so"), |inner, _| bundle(&[(ID, &inner)])));
        assert_eq!(codes(&report(&sandbox, "nested", status)), ["error limit-exceeded"][..status as usize]);
    }
}

#[test]
fn a_size_past_the_limit_is_refused_before_unpacking() {
    need_producers!();
    let sandbox = sandbox(&["ccob-v3.bin", "amd-zstd.so"]);
    let stating = |size: u64| {
        let mut bytes = sample("ccob-v3.bin");
        bytes[16..24].copy_from_slice(&size.to_le_bytes());
        sandbox.write("bomb", bytes);
        codes(&check_confined(&sandbox, "bomb"))
    };
    assert_eq!(stating(1 << 30), ["error limit-exceeded"]);
    assert_eq!(stating(u64::MAX), ["error limit-exceeded"]);
    assert_eq!(stating(1 << 20), ["error damaged"]);
    assert_eq!(stating(100), ["error damaged"]);
    assert_eq!(codes(&report(&sandbox, "ccob-v3.bin amd-zstd.so --max-unpacked 0", 1)), ["error limit-exceeded"; 2]);
    report(&sandbox, "ccob-v3.bin amd-zstd.so --max-unpacked 1", 0);
}

#[test]
fn entries_that_share_their_bytes_are_refused() {
    need_producers!();
    let sandbox = sandbox(&[]);
    let good = sample("amd.so");
    let mut bytes = bundle(&[(ID, &good), (ID, &[]), (ID, &[])]);
    for entry in 1..3 {
        bytes.copy_within(32..48, 32 + entry * (24 + ID.len()));
    }
    sandbox.write("shared", bytes);
    check(&sandbox, "shared").exits(1).prints("entries overlap");
}
