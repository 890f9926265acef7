//! Nothing that may hold kernels is passed unread, though a good object lies beside it.

use super::*;

/// Runs `script` in a folder that has a good object, with `$bad` an object without DWARF. The gate must then fail,
/// saying `said`, until the file called `x` or `x.*` is excused.
#[track_caller]
fn assert_fails(script: &str, status: i32, said: &str) {
    let sandbox = sandbox(&["amd-no-dwarf.so", "ccob-v3.bin", "hip.o", "pocl.bin"]);
    sandbox.write("dist/good.so", sample("amd.so"));
    let array = r#"array() { echo "const char code[] = { $(od -An -v -tu1 "$1" | sed 's/[0-9]\+/&,/g') 0 };" > ../a.c
        cc -w -shared ../a.c -o x.so; }"#;
    shell(&sandbox, &format!("{array}; bad=$PWD/amd-no-dwarf.so; cd dist; {script}")).success();
    let output = check(&sandbox, "dist").exits(status).never("Passed").all();
    assert!(output.contains(said) && output.contains("dist/x"), "{script}\n{output}");
    assert_eq!(report(&sandbox, "dist --exclude x --exclude 'x.*'", 0)["totals"]["kernels"], 2, "{script}");
}

#[test]
fn code_that_is_embedded_or_joined() {
    need_producers!();
    let bundle = "clang-offload-bundler --type=o --output=../b --input=/dev/null --input=$bad \
        --targets=host-x86_64-unknown-linux,hipv4-amdgcn-amd-amdhsa--gfx1100";
    let spirv = "clang-15 -target spir64 -c -emit-llvm ../pair.cl -o ../a.bc -Xclang -no-opaque-pointers; llvm-spirv-15 ../a.bc -o ../a.spv";
    let ptx = "clang -target nvptx64-nvidia-nvcl -nogpulib -S ../pair.cl -o ../a.ptx";
    for script in [
        "cat good.so $bad > x.so",
        "cat good.so good.so good.so good.so good.so good.so good.so good.so good.so good.so $bad > x.so",
        "cat /bin/true $bad > x",
        "{ cat good.so; gzip -c $bad; } > x",
        "array $bad",
        "array $bad; llvm-objcopy --strip-sections x.so",
        "ld -r -b binary $bad -o x.o",
        "{ echo 'a header of some cache'; cat $bad; } > x.cache",
        &format!("{bundle}; array ../b"),
        &format!("{spirv}; array ../a.spv"),
        &format!("{ptx}; array ../a.ptx"),
        &format!("{ptx}; {{ yes '// A long licence.' | head -n 500; cat ../a.ptx; }} > x"),
    ] {
        assert_fails(script, 1, "error[no-dwarf]");
    }
}

#[test]
fn embedded_code_that_is_good_passes_and_magic_numbers_alone_are_no_code() {
    need_producers!();
    let sandbox =
        sandbox(&["amd.so", "ccob-v1.bin", "ccob-v3.bin", "pocl.bin", "intel-cpu.bin", "spirv.bin", "rusticl.bin"]);
    for name in ["amd.so", "ccob-v1.bin", "ccob-v3.bin", "pocl.bin", "intel-cpu.bin", "spirv.bin"] {
        shell(
            &sandbox,
            &format!("{{ printf abc; cat {name}; printf d; cat {name}; echo e; }} > data; ld -r -b binary data -o a.o"),
        )
        .success();
        let pair = if name == "pocl.bin" { Newer::Pocl7.gives(POCL_7_PAIR, PAIR) } else { PAIR };
        assert_eq!(levels(&report(&sandbox, "a.o", 0)), [pair, pair].concat(), "{name}");
    }
    // These all read the formats that we look for.
    let readers = "$OCLDBG $(readlink -f /usr/lib/llvm-16/bin/clang-offload-bundler) $(which spirv-dis)";
    shell(&sandbox, &format!("mkdir tools; cp amd.so {readers} tools; ocldbg check tools"))
        .success()
        .prints("Skipped 3 files");
}

#[test]
fn formats_that_are_not_read() {
    need_producers!();
    let bitcode = "amd -c -emit-llvm ../pair.cl -o ../k.bc";
    let kpack = "echo 'char reference[] __attribute__((section(\".rocm_kpack_ref\"))) = \"x.kpack\";' > ../a.c";
    let moved = r#"printf '.text\nret\n.section .hip_fatbin,"a",@nobits\n.zero 99\n' > ../a.s"#;
    for (script, said) in [
        (&*format!("{bitcode}; cp ../k.bc x.bc"), "LLVM bitcode"),
        (&format!("{bitcode}; ar rcS x.a ../k.bc"), "x.a(k.bc)"),
        (&format!("{kpack}; {moved}; cc -shared ../a.c ../a.s -o x.so"), "kpack archive"),
        (&format!("{moved}; cc -shared ../a.s -o x.so"), "moved out of its .hip_fatbin"),
        (r"printf 'KPAK\1\0\0\0' > x", "kpack archive"),
        (r"printf '7z\274\257\47\34' > x", "7-Zip"),
        (r"printf '\4\42\115\30' > x", "LZ4"),
        ("xz --format=lzma -c $bad > x.lzma", "compressed as .lzma"),
        ("echo $bad | cpio -o --quiet -H odc > x", "old cpio"),
        ("zip -qj -P secret x.zip $bad", "encrypted"),
        ("cp $bad ../s; truncate -s 1M ../s; tar -cS --format=pax -f x.tar -C .. s", "sparse"),
        ("clang-offload-packager -o ../p --image=file=$bad,triple=amdgcn-amd-amdhsa; array ../p", "offload binary"),
    ] {
        assert_fails(script, 1, said);
    }
}

#[test]
fn files_that_are_not_what_their_names_say() {
    need_producers!();
    for script in [
        "touch x.so",
        "touch x.so.1.2",
        "head -c 9999 /dev/zero > x.so",
        "head -c 3 good.so > x.so",
        "echo 'version https://git-lfs.github.com/spec/v1' > x.so",
        "echo '<html>Not found</html>' > x.whl",
        "touch ../e.so; tar -cf x.tar -C .. e.so",
    ] {
        assert_fails(script, 1, "error[damaged]");
    }
    let sandbox = sandbox(&["amd.so"]);
    shell(&sandbox, "echo 'INPUT(libc.so.6)' > script.so; touch __init__.py a.so.txt").success();
    report(&sandbox, ".", 0);
}

#[test]
fn links_that_lead_nowhere_or_out_of_the_folder() {
    need_producers!();
    assert_fails("ln -s gone x.so", 2, "leads nowhere");
    assert_fails("ln -s x.so x.so", 2, "leads nowhere");
    assert_fails("ln -s /proc/self/mem x.so", 2, "cannot read");
    assert_fails("mkdir ../other; cp $bad ../other; ln -s ../other x", 2, "a link to a folder outside the inputs");
}

#[test]
fn what_no_manifest_lists_in_a_capture_folder() {
    need_producers!();
    let sandbox = sandbox(&["amd-no-dwarf.so"]);
    sandbox.run(On::Pocl, "prepare pair.cl -d pocl").success();
    check(&sandbox, "").success().never("Skipped");
    for (script, status, said) in [
        ("cp amd-no-dwarf.so $x", 1, "error[no-dwarf]"),
        ("cp $(find ocldbg-out -name '*.bc' | head -1) $x", 1, "LLVM bitcode"),
        ("touch $x", 1, "it is empty"),
        ("ln -s $PWD/amd-no-dwarf.so $x", 2, "none is followed"),
    ] {
        shell(&sandbox, &format!("x=ocldbg-out/pair/mine.so; rm -f $x; {script}")).success();
        assert!(check(&sandbox, "ocldbg-out").exits(status).all().contains(said), "{script}");
        report(&sandbox, "ocldbg-out --exclude mine.so", 0);
    }
}

#[test]
fn rows_count_only_on_the_code_that_pocl_runs() {
    need!(On::Pocl);
    let sandbox = Sandbox::with(&[]);
    sandbox.write(
        "plus.cl",
        "kernel void plus(global int *a)\n{\n    int g = get_global_id(0);\n    a[g] = a[g] * 3 + g;\n}\n",
    );
    sandbox.run(On::Pocl, "prepare plus.cl -d pocl").success();
    // Whether PoCL inlines an optimised kernel into its launcher depends on the processor.
    sandbox.run(On::Pocl, "prepare plus.cl -d pocl --keep-opt");
    let launcher = "objdump -l --disassemble=_pocl_kernel_plus_workgroup $(find ocldbg-out -name '*.so')";
    let listing = shell(&sandbox, launcher).success().stdout;
    if Newer::Pocl7.is_in_use() {
        // That release gives the launcher the lines of what it inlines.
        assert!(listing.contains("plus.cl:4"), "{listing}");
        check(&sandbox, "ocldbg-out").success().prints("1 with lines only");
    } else if !listing.contains("<_pocl_kernel_plus>") && !listing.contains("<_pocl_kernel_plus@plt>") {
        check(&sandbox, "ocldbg-out").exits(1).prints("error[no-line-rows]").prints("without --keep-opt");
    }

    sandbox.write("k.c", "void _pocl_kernel_k(int *out)\n{\n    *out = 1;\n}\n");
    for (body, flags, status) in
        [("_pocl_kernel_k(out)", "", 0), ("_pocl_kernel_k(out)", "-Wl,-Bsymbolic", 0), ("*out = 1", "", 1)]
    {
        sandbox
            .write("w.c", format!("void _pocl_kernel_k(int *); void _pocl_kernel_k_workgroup(int *out) {{ {body}; }}"));
        shell(&sandbox, &format!("cc -fPIC -c w.c; cc -g -fPIC -shared k.c w.o {flags} -o a.so")).success();
        report(&sandbox, "a.so", status);
    }
}

#[test]
fn verbose_lists_each_skipped_file_with_its_reason() {
    need_producers!();
    let sandbox = sandbox(&["amd.so", "package-zip.bin"]);
    shell(&sandbox, "cp /bin/true .; mkfifo pipe; mkdir vendor; touch vendor/a.so").success();
    check(&sandbox, ". --exclude vendor")
        .success()
        .prints("Skipped 5 files without kernels. Excluded 1 path.")
        .never("skipped ./");
    for format in ["text", "github"] {
        check(&sandbox, &format!(". --exclude vendor -v --format {format}"))
            .prints("skipped ./package-zip.bin(README): it is in no format that holds kernels\n")
            .prints("skipped ./pair.cl: it is source, not a binary")
            .prints("skipped ./pipe: it is not a regular file\n")
            .prints("skipped ./true: it holds no kernels\n")
            .prints("skipped ./vendor: --exclude matches it\n");
    }
    assert_eq!(list(&report(&sandbox, ". --exclude vendor -v", 0)["skipped"]).len(), 6);
    assert_eq!(
        report(&sandbox, "amd.so package-zip.bin --exclude 'package-zip.bin(lib/x.so)'", 0)["totals"]["kernels"],
        2
    );
    check(&sandbox, ". --exclude '*'").exits(2).says("matches no kernel");
}
