//! Each finding fires on a real case of it, and on nothing else there.

use super::*;

/// Builds `a.so` with `script`, and gives the findings with and without `--require variables`.
#[track_caller]
fn assert_findings(script: &str, by_default: &[&str], with_variables: &[&str]) -> Sandbox {
    let sandbox = sandbox(&[]);
    shell(&sandbox, script).success();
    for (arguments, expected) in [("a.so", by_default), ("a.so --require variables", with_variables)] {
        let status = expected.iter().any(|code| code.starts_with("error")).into();
        assert_eq!(codes(&report(&sandbox, arguments, status)), expected, "{arguments} after {script}");
    }
    sandbox
}

#[track_caller]
fn assert_error(script: &str, code: &str) -> Sandbox {
    let error = format!("error {code}");
    assert_findings(script, &[&error], &[&error])
}

#[test]
fn no_dwarf_gives_the_cure_for_the_toolchain() {
    need_producers!();
    let sandbox = assert_error("amd pair.cl -o a.so", "no-dwarf");
    check(&sandbox, "a.so").prints("deletes -g").prints("AMD_OCL_BUILD_OPTIONS_APPEND=\"-g -O0\"");
    sandbox.write("hip.o", sample("hip-host-dwarf-only.o"));
    check(&sandbox, "hip.o").prints("compile the device code with -g").never("AMD_OCL");
}

#[test]
fn stripped() {
    need_producers!();
    for strip in ["--strip-all", "--strip-sections", "-R .debug_line", "-R .debug_info"] {
        assert_error(&format!("amd -g pair.cl -o a.so; llvm-objcopy {strip} a.so"), "stripped");
    }
}

#[test]
fn an_empty_line_table() {
    need_producers!();
    let script = "sed 's/^\\(float\\|__kernel\\)/__attribute__((nodebug)) &/' pair.cl > a.cl
        echo '__constant int table[2] = {1, 2};' >> a.cl; amd -g a.cl -o a.so; readelf -S a.so | grep debug_line";
    assert_error(script, "empty-line-table");
    let emptied = "amd -g -O0 pair.cl -o a.so; llvm-objcopy --update-section .debug_line=/dev/null a.so";
    assert_error(emptied, "empty-line-table");
}

#[test]
fn corrupt_sections() {
    need_producers!();
    let edit = |section: &str, change: &str| {
        format!(
            "amd -g -O0 pair.cl -o a.so; llvm-objcopy --dump-section {section}=part a.so
             {change}; llvm-objcopy --update-section {section}=part a.so"
        )
    };
    let version_99 = "printf c | dd of=part bs=1 seek=4 conv=notrunc";
    assert_error(&edit(".debug_line", "truncate -s -9 part"), "corrupt-line-table");
    assert_error(&edit(".debug_line", version_99), "corrupt-line-table");
    assert_error(&edit(".debug_info", version_99), "corrupt-debug-info");
    assert_error(&edit(".debug_abbrev", "truncate -s 40 part"), "corrupt-debug-info");
}

#[test]
fn a_kernel_without_rows_among_kernels_with_them() {
    need_producers!();
    // The last row of `first` runs on over `second`, and must not count for it.
    let script = "sed 's/^__kernel void second/__attribute__((nodebug)) &/' pair.cl > a.cl; amd -g -O0 a.cl -o a.so";
    let sandbox = assert_error(script, "no-line-rows");
    assert_eq!(levels(&report(&sandbox, "a.so", 1)), [PAIR[0], "second none 0/0"]);
    check(&sandbox, "a.so").prints("no line rows for `second`");
}

#[test]
fn code_on_one_line_is_a_warning() {
    need_producers!();
    let source = fixture("kernels/one-line.cl");
    let script = format!("amd -g -O0 -c '{}' -o a.so", source.display());
    assert_findings(&script, &["warning one-line"], &["warning one-line"]);
    assert_findings("echo '__kernel void empty() {}' > a.cl; amd -g -O0 a.cl -o a.so", &[], &[]);
}

#[test]
fn lines_without_variables() {
    need_producers!();
    let optimised = "amd -g -O2 pair.cl -o a.so";
    assert_findings(optimised, &["warning variables-optimized-away"], &["error variables-optimized-away"]);
    let unoptimised = "amd -gline-tables-only -O0 pair.cl -o a.so";
    assert_findings(unoptimised, &["warning no-subprogram"], &["error no-subprogram"]);
    // `first` gets an entry because `halve` is inlined into it. That it lists no variables is no proof of having none.
    let inlined = "amd -gline-tables-only -O2 pair.cl -o a.so";
    let (warnings, errors) =
        (["warning no-subprogram", "warning no-variables"], ["error no-subprogram", "error no-variables"]);
    assert_findings(inlined, &warnings, &errors);
}

#[test]
fn a_short_list_of_variables_is_not_trusted_after_pocl_has_inlined_the_kernel() {
    need_producers!();
    // What PoCL 7.1 leaves of a kernel under -cl-opt-disable: only its launcher, with one variable in all.
    let script = r"printf 'void _pocl_kernel_k_workgroup(int *out)\n{\n*out = 1;\n}\n' > k.c
        clang -g -O0 -shared -fPIC k.c -o a.so";
    assert_findings(script, &["warning variables-dropped"], &["error variables-dropped"]);
    assert_findings(&script.replace("-O0", "-O2"), &[], &[]);
}

#[test]
fn variables_of_called_functions_count_and_those_of_our_helpers_do_not() {
    need_producers!();
    let sandbox = sandbox(&[]);
    let wrapper = "void __ocldbg_mark(int a, int b) {}
        inline __attribute__((always_inline)) void __ocldbg_inlined(int a) { __ocldbg_mark(a, a); }
        #include \"user.cl\"\n";
    sandbox.write("wrapper.cl", wrapper);
    let user = "int inner(int a) { return a; }\nint outer(int a, int b) { return inner(a) + b; }\nint unused(int a) { return a; }
        __kernel void k(__global int *p)\n{\n__ocldbg_inlined(1);\n*p = outer(1, 2);\n}\n";
    sandbox.write("user.cl", user);
    shell(&sandbox, "amd -g -O0 wrapper.cl -o a.so; rm wrapper.cl").success();
    let report = report(&sandbox, "a.so --require source", 0);
    assert_eq!(levels(&report), ["k variables 4/4"]);
}

#[test]
fn source_that_is_missing_changed_moved_or_embedded() {
    need_producers!();
    let sandbox = sandbox(&[]);
    let build = "mkdir src; mv pair.cl src; amd -g -O0 src/pair.cl -o v5.so; amd -gdwarf-4 -O0 src/pair.cl -o v4.so
        amd -g -gembed-source -O0 src/pair.cl -o embedded.so";
    shell(&sandbox, build).success();
    let states = |arguments: &str, status| {
        let report = report(&sandbox, &format!("v5.so v4.so embedded.so -k first {arguments}"), status);
        (
            kernels(&report).iter().map(|kernel| text(&kernel["source"])).collect::<Vec<_>>().join(" "),
            codes(&report).join(", "),
        )
    };
    assert_eq!(states("--require source", 0), ("verified found embedded".into(), String::new()));

    shell(&sandbox, "mv src moved").success();
    assert_eq!(
        states("", 0),
        ("missing missing embedded".into(), "warning source-missing, warning source-missing".into())
    );
    assert_eq!(states("--require source", 1).1, "error source-missing, error source-missing");
    let map = format!("--source-map {}=moved", sandbox.path("src").display());
    assert_eq!(states(&format!("--require source {map}"), 0).0, "verified found embedded");

    shell(&sandbox, "mv moved src; echo >> src/pair.cl").success();
    assert_eq!(states("", 0), ("changed found embedded".into(), "warning source-changed".into()));
    assert_eq!(states("--require source", 1).1, "error source-changed");

    // Reading this would wait for ever.
    shell(&sandbox, "rm src/pair.cl; mkfifo src/pair.cl").success();
    assert_eq!(states("", 0).0, "missing missing embedded");
}

#[test]
fn containers_that_cannot_be_opened_do_not_pass() {
    need_producers!();
    let hip = "clang -x hip --offload-arch=gfx90a -nogpulib -nogpuinc -DSPACE=s -g -fgpu-rdc -c scale.hip -o a.so";
    let sandbox = assert_error(hip, "unsupported-container");
    check(&sandbox, "a.so").prints("LLVM bitcode");
    assert_error("amd -g -c pair.cl; ar rcT a.so pair.o", "unsupported-container");
    assert_error("llvm-objcopy --add-section .nv_fatbin=pair.cl /bin/true a.so", "unsupported-container");
}

#[test]
fn every_code_is_explained_and_documented() {
    let sandbox = Sandbox::with(&[]);
    let manual = fs::read_to_string(crate::support::repo().join("docs/reference.md")).unwrap();
    let listing = sandbox.run(On::Nothing, "explain").success();
    for rule in dwarf_check::Rule::all() {
        assert!(listing.stdout.contains(rule.code));
        assert!(manual.contains(&format!("| `{}` |", rule.code)), "{} is not in docs/reference.md", rule.code);
        sandbox.run(On::Nothing, &format!("explain {}", rule.code)).success().prints(rule.summary).prints("Cure: ");
    }
    sandbox.run(On::Nothing, "explain no-dwraf").exits(2).says("did you mean no-dwarf?");
    assert_eq!(sandbox.run(On::Nothing, "explain stripped --format json").json()["rules"][0]["code"], "stripped");
}

#[test]
fn a_local_array_without_a_location_is_not_blamed_on_optimisation() {
    let sandbox = crate::support::Sandbox::with(&[]);
    sandbox.copy("views/rocm-7.2/unoptimised.bin", "a.so");
    let checked = super::check(&sandbox, "a.so --require variables").exits(1).never("build without optimisation");
    checked.prints("even without optimisation, only 3 of 4 variables in `tally`").prints("`__local` array");
    super::check(&sandbox, "a.so --require variables --ignore variables-optimized-away").success();
}
