//! Every format is known by content and gives the same verdict on the same kernels.

use super::*;

#[test]
fn every_format_gives_the_same_verdict_on_the_same_kernels() {
    need_producers!();
    let sandbox = sandbox(&[]);
    for (name, target) in [
        ("amd.so", "gfx90a"),
        ("amd.o", "gfx90a"),
        ("amd-zlib.o", "gfx90a"),
        ("amd-zstd.so", "gfx90a"),
        ("amd-split.o", "gfx90a"),
        ("amd-clang21.bin", "gfx942"),
        ("ccob-v1.bin", "gfx942"),
        ("ccob-v2.bin", "gfx942"),
        ("ccob-v3.bin", "gfx942"),
        ("ccob-zlib.bin", "gfx90a"),
        ("pocl.bin", "pocl"),
        ("intel-cpu.bin", "intel-cpu"),
        ("pair.ptx", "sm_80"),
        ("spirv.bin", "spirv"),
        ("spirv-shader-100.bin", "spirv"),
        ("spirv-shader-200.bin", "spirv"),
    ] {
        sandbox.write("nameless", sample(name));
        let (status, pair, findings) = match target == "pocl" && Newer::Pocl7.is_in_use() {
            true => (1, POCL_7_PAIR, vec!["error variables-dropped"; 2]),
            false => (0, PAIR, vec![]),
        };
        let report = report(&sandbox, "nameless --require variables --require source", status);
        assert_eq!(levels(&report), pair, "{name}");
        assert_eq!(codes(&report), findings, "{name}");
        assert_eq!(of_objects(&report, "target")[0], target, "{name}");
        for (kernel, line) in kernels(&report).into_iter().zip([10, 16]) {
            assert_eq!(kernel["first_line"]["line"], line, "{name}");
            assert!(text(&kernel["first_line"]["file"]).ends_with("pair.cl"), "{name}");
        }
    }
}

#[test]
fn later_pocl_binaries_have_a_longer_header() {
    need_producers!();
    let sandbox = sandbox(&[]);
    let mut bytes = sample("pocl.bin");
    // PoCL 3.1 writes version 9. This is how PoCL 7.1 lays out version 11.
    if std::mem::replace(&mut bytes[16], 11) == 9 {
        bytes.splice(77..77, [0; 8]);
    }
    sandbox.write("pocl.bin", bytes);
    assert_eq!(levels(&report(&sandbox, "pocl.bin", 0)), Newer::Pocl7.gives(POCL_7_PAIR, PAIR));
}

#[test]
fn zebin() {
    need_producers!();
    let report = report(&sandbox(&["zebin.bin"]), "zebin.bin --require variables,source", 0);
    assert_eq!(levels(&report), ["vecadd variables 4/4"]);
    assert_eq!(kernels(&report)[0]["first_line"]["line"], 5);
}

#[test]
fn every_dwarf_version_and_width_and_code_object_version() {
    need_producers!();
    let sandbox = sandbox(&[]);
    let variants = ["-gdwarf-2", "-gdwarf-3", "-gdwarf-4", "-gdwarf-5", "-gdwarf-4 -gdwarf64", "-gdwarf-5 -gdwarf64"];
    let more = ["-g -ffunction-sections", "-g -mcode-object-version=2 -mcpu=gfx900", "-g -mcode-object-version=3"];
    for flags in variants.into_iter().chain(more).chain(["-g -mcpu=gfx700", "-g -mcpu=gfx1030", "-g -mcpu=gfx1100"]) {
        shell(&sandbox, &format!("amd -O0 {flags} -c pair.cl -o a.o; ld.lld -shared a.o -o a.so")).success();
        assert_eq!(levels(&report(&sandbox, "a.o a.so --require source", 0)), [PAIR, PAIR].concat(), "{flags}");
    }
    shell(&sandbox, "amd -O0 -gdwarf64 -g -c pair.cl; llvm-dwarfdump pair.o").prints("DWARF64");
}

#[test]
fn targets_are_named_as_the_compiler_names_them() {
    need_producers!();
    let sandbox = sandbox(&[]);
    let targets = ["gfx1010", "gfx1103", "gfx803", "gfx906:sramecc-:xnack+", "gfx90a:xnack-", "gfx90c", "gfx940"];
    shell(&sandbox, &format!("for t in {}; do amd -mcpu=$t -g -c pair.cl -o $t.o; done", targets.join(" "))).success();
    assert_eq!(of_objects(&report(&sandbox, ".", 0), "target"), targets);
}

#[test]
fn host_dwarf_never_stands_in_for_the_kernels() {
    need_producers!();
    let sandbox = sandbox(&["hip.o", "hip-host-dwarf-only.o"]);
    shell(&sandbox, "readelf -S hip-host-dwarf-only.o | grep debug_line").success();
    assert_eq!(codes(&report(&sandbox, "hip-host-dwarf-only.o", 1)), ["error no-dwarf"; 2]);

    shell(&sandbox, "llvm-strip --strip-debug hip.o; ! readelf -S hip.o | grep debug_line").success();
    assert_eq!(kernels(&report(&sandbox, "hip.o --require variables", 0)).len(), 4);
    let with_host = report(&sandbox, "hip.o --host", 1);
    assert_eq!(levels(&with_host).last().unwrap(), "(host code) none 0/0");
}

#[test]
fn libraries_and_archives_name_each_object() {
    need_producers!();
    let sandbox = sandbox(&["hip.so", "hip.a"]);
    let library = report(&sandbox, "hip.so", 1);
    let bundles =
        ["(bundle 1)(gfx1030)", "(bundle 1)(gfx90a:xnack-)", "(bundle 2)(gfx1030)", "(bundle 2)(gfx90a:xnack-)"];
    assert_eq!(of_objects(&library, "path"), bundles.map(|bundle| format!("hip.so{bundle}")));
    assert_eq!((&library["totals"]["variables"], &library["totals"]["none"]), (&4.into(), &4.into()));

    let archive = report(&sandbox, "hip.a", 0);
    assert_eq!(of_objects(&archive, "path"), ["hip.a(hip.o)(gfx1030)", "hip.a(hip.o)(gfx90a:xnack-)", "hip.a(amd.o)"]);
}

#[test]
fn bundles_of_every_kind_joined_back_to_back() {
    need_producers!();
    let sandbox = sandbox(&[]);
    let parts = ["ccob-v1.bin", "bundle.bin", "ccob-zlib.bin", "ccob-v2.bin", "ccob-v1.bin", "ccob-v3.bin"].map(sample);
    for padding in [0, 4096] {
        sandbox.write("joined", parts.join(&vec![0; padding][..]));
        let targets = ["gfx942", "gfx90a", "gfx1030", "gfx90a", "gfx942", "gfx942", "gfx942"];
        assert_eq!(of_objects(&report(&sandbox, "joined", 0), "target"), targets);
    }
}

#[test]
fn a_debug_link_is_followed_only_to_the_file_that_it_was_made_for() {
    need_producers!();
    let sandbox = sandbox(&["amd.so"]);
    let split = "llvm-objcopy --only-keep-debug amd.so amd.debug; llvm-strip amd.so";
    shell(&sandbox, &format!("{split}; llvm-objcopy --add-gnu-debuglink=amd.debug amd.so")).success();
    assert_eq!(levels(&report(&sandbox, "amd.so", 0)), PAIR);
    shell(&sandbox, "mkdir .debug; mv amd.debug .debug").success();
    assert_eq!(levels(&report(&sandbox, "amd.so", 0)), PAIR);
    shell(&sandbox, "echo >> .debug/amd.debug").success();
    assert_eq!(codes(&report(&sandbox, "amd.so", 1)), ["error debug-file-missing"]);
}

#[test]
fn split_dwarf_is_read_from_dwo_and_dwp_files() {
    need_producers!();
    for version in [4, 5] {
        let sandbox = sandbox(&[]);
        let build = format!("amd -gdwarf-{version} -gsplit-dwarf -O0 -c pair.cl; ld.lld -shared pair.o -o pair.so");
        shell(&sandbox, &build).success();
        assert_eq!(levels(&report(&sandbox, "pair.so pair.o", 0)), [PAIR, PAIR].concat());

        shell(&sandbox, "llvm-dwp pair.dwo -o pair.so.dwp; rm pair.dwo").success();
        assert_eq!(levels(&report(&sandbox, "pair.so", 0)), PAIR);

        // A .dwo of the right name from another build.
        shell(&sandbox, &format!("rm pair.so.dwp; amd -gdwarf-{version} -gsplit-dwarf -O2 -c pair.cl")).success();
        assert_eq!(codes(&report(&sandbox, "pair.so", 0)), ["warning debug-file-missing"]);
        assert_eq!(codes(&report(&sandbox, "pair.so --require variables", 1)), ["error debug-file-missing"]);
    }
}

#[test]
fn vendor_operations_and_attributes_are_no_error() {
    need_producers!();
    let sandbox = sandbox(&[]);
    // DW_OP_swap and DW_OP_xderef become DW_OP_LLVM_user and its form_aspace_address, and every DW_AT_decl_line
    // becomes DW_AT_LLVM_memory_space.
    let script = r#"amd -g -O0 -S pair.cl
        perl -0pi -e 's/\.byte\t22\n\t\.byte\t24\n/.byte 0xe9\n.byte 2\n/g or die;
                      s/\.byte\t59 +; DW_AT_decl_line/.uleb128 0x3e0f/g or die' pair.s
        llvm-mc -triple amdgcn-amd-amdhsa -mcpu=gfx90a -filetype=obj pair.s -o pair.o"#;
    shell(&sandbox, script).success();
    let report = report(&sandbox, "pair.o --require variables", 0);
    assert_eq!(levels(&report), PAIR);
    assert_eq!(codes(&report), NO_FINDINGS);
}

#[test]
fn ordinary_elf_is_judged_only_with_host() {
    need_producers!();
    let sandbox = sandbox(&[]);
    sandbox.write("main.c", "int main(int count, char **words)\n{\n    int twice = 2 * count;\n    return twice;\n}\n");
    let build = "cc -g main.c -o gcc; cc -g -gz=zlib-gnu -c main.c -o gnu-zlib.o; cc main.c -o plain
        for cpu in i386 aarch64 powerpc64 armv7; do clang -target $cpu-linux-gnu -g -c main.c -o $cpu.o; done";
    shell(&sandbox, build).success();
    check(&sandbox, "gcc").exits(2).says("nothing to check in gcc").says("--host");
    let report = report(&sandbox, "gcc gnu-zlib.o i386.o aarch64.o powerpc64.o armv7.o --host --require source", 0);
    assert_eq!(levels(&report), ["(host code) variables 3/3"; 6]);
    check(&sandbox, "plain --host").exits(1).prints("error[no-dwarf]");
}

#[test]
fn ptx_is_read_as_people_save_it() {
    need_producers!();
    let sandbox = sandbox(&[]);
    let ptx = String::from_utf8(sample("pair.ptx")).unwrap();
    let banner = format!("/* .entry fake() {{ */\n{ptx}");
    for saved in [format!("\u{feff}{}", ptx.replace('\n', "\r\n")), format!("{}\0", ptx.trim_end()), banner] {
        sandbox.write("saved.ptx", saved);
        assert_eq!(levels(&report(&sandbox, "saved.ptx", 0)), PAIR);
    }
    let build = "ptx() { clang -target nvptx64-nvidia-nvcl -nogpulib -S pair.cl \"$@\"; }
        ptx -o none.ptx; ptx -gline-directives-only -o lines.ptx";
    shell(&sandbox, build).success();
    assert_eq!(codes(&report(&sandbox, "none.ptx", 1)), ["error no-dwarf"]);
    assert_eq!(levels(&report(&sandbox, "lines.ptx", 0)), ["first lines 0/0", "second lines 0/0"]);
}

#[test]
fn standard_input_may_be_a_file_or_a_pipe() {
    need_producers!();
    let sandbox = sandbox(&["hip.a", "bundle.bin"]);
    shell(&sandbox, "ocldbg check - < hip.a").success().prints("<stdin>(amd.o)");
    shell(&sandbox, "ocldbg check <(cat hip.a)").success();
    // Long enough to go through a temp file.
    let long = "{ cat bundle.bin; head -c 34000000 /dev/zero; cat bundle.bin; } | ocldbg check -";
    shell(&sandbox, long).success().prints("8 kernels in 4 objects");
    shell(&sandbox, "ocldbg check - < /dev/zero").exits(2).says("nothing to check in <stdin>");
    sandbox.assert_no_trace(&["hip.a", "bundle.bin", "pair.cl", "scale.hip"]);
}

#[test]
fn folders_are_walked_and_what_holds_no_kernels_is_counted() {
    need_producers!();
    let sandbox = sandbox(&["amd.so", "pocl.bin"]);
    let layout = "mkdir -p tree/a/b; mv amd.so tree/a/b; ln -s amd.so tree/a/b/amd.so.1; ln -s ../pocl.bin tree/linked
        cp /bin/true pair.cl tree; touch tree/empty; mkfifo tree/pipe; ln -s .. tree/a/loop
        echo '{}' > tree/manifest.json";
    shell(&sandbox, layout).success();
    let report = report(&sandbox, "tree", 0);
    assert_eq!(levels(&report), [PAIR, Newer::Pocl7.gives(POCL_7_PAIR, PAIR)].concat());
    assert_eq!(report["totals"]["skipped_files"], 6);
    shell(&sandbox, "ln -s gone tree/dangling; ocldbg check tree").exits(2).says("cannot read tree/dangling");
}

#[test]
fn program_binaries_are_spotted_and_opened() {
    need_producers!();
    for name in ["amd.so", "pocl.bin", "intel-cpu.bin", "zebin.bin", "pair.ptx"] {
        assert!(dwarf_check::is_kernel_binary(&sample(name)[..4096]), "{name}");
    }
    for name in ["hip.so", "hip.a", "bundle.bin"] {
        assert!(!dwarf_check::is_kernel_binary(&sample(name)[..4096]), "{name}");
    }
    let names = |bytes: &[u8]| dwarf_check::members(bytes).into_iter().map(|member| member.name).collect::<Vec<_>>();
    assert_eq!(names(&sample("pocl.bin")), ["program.bc", "first/0-0-0/first.so", "second/0-0-0/second.so"]);
    assert_eq!(names(&sample("intel-cpu.bin")), [".ocl.ir", ".ocl.obj"]);
    assert_eq!(names(&sample("rusticl.bin")), ["program.spv"]);
    assert_eq!(names(&sample("amd.so")), [""; 0]);
}
