use std::fs;

use insta::assert_snapshot;

use super::{amd_blur, blur, edit, prepare, view};
use crate::support::{Finish, Newer, On, Sandbox, with_amd_snapshots};

/// The names over the definitions of a listing.
fn headings(listing: &str) -> Vec<&str> {
    listing.lines().filter_map(|line| line.split(' ').next()).filter(|name| !name.is_empty()).collect()
}

#[test]
fn every_stage_of_an_optimised_kernel() {
    need!(On::Amd);
    let sandbox = amd_blur("--keep-opt");
    let assert_stage =
        |stage| assert_snapshot!(format!("optimised-{stage}"), view(&sandbox, &format!("show {stage} -k blur")));
    ["source", "preprocessed"].into_iter().for_each(assert_stage);
    with_amd_snapshots(|| {
        ["ir", "asm", "object"].into_iter().for_each(assert_stage);
        assert_snapshot!("every_stage_of_an_optimised_kernel", view(&sandbox, "show asm --line blur.cl:14"));
    });
    sandbox.run(On::Nothing, "show asm --line 12").success().says("blur.cl:12 became no code in this asm; the nearest");
}

#[test]
fn a_kernel_comes_with_the_users_functions_and_no_others() {
    need!(On::Amd);
    let sandbox = amd_blur("");
    let with_body = |body, rest: &[&'static str]| [Newer::Rocm7.gives(&[body][..], &[]), rest].concat();
    let blur = with_body("__clang_ocl_kern_imp_blur", &["blur", "weight", "square"]);
    let fill = with_body("__clang_ocl_kern_imp_fill", &["fill"]);
    for stage in ["ir-frontend", "ir", "asm", "object", "binary"] {
        assert_eq!(headings(&view(&sandbox, &format!("show {stage} -k blur"))), blur);
        assert_eq!(headings(&view(&sandbox, &format!("show {stage} -k fi"))), fill);
        assert_eq!(headings(&view(&sandbox, &format!("show {stage}"))), [&blur[..], &fill].concat());
    }
    assert_snapshot!("header-line-in-ir", view(&sandbox, "show ir-frontend --line blur.h:5"));
    sandbox.run(On::Nothing, "show asm -k blur").success().never(".loc").never(".Ltmp").never("implicit-def");
    let all = sandbox.run(On::Nothing, "show asm -k blur --all").success();
    all.prints("__ocml_exp_f32  library function").prints("_Z3expf  library function exp(float)").prints(".loc");
}

#[test]
fn all_loses_no_line() {
    need!(On::Amd);
    let sandbox = amd_blur("");
    for (stage, file) in [("asm", "5-asm.s"), ("ir", "4-ir.ll")] {
        let shown = view(&sandbox, &format!("show {stage} --all"));
        let shown = shown.lines().filter(|line| line.starts_with("    "));
        let file = sandbox.read(format!("ocldbg-out/blur/gfx942/blur.{file}"));
        let words = |line: &str| line.split_whitespace().collect::<String>();
        assert!(shown.map(words).eq(file.lines().map(words)), "{stage}");
    }
}

#[test]
fn an_address_has_a_kernel_and_an_inline_stack() {
    need!(On::Amd);
    let sandbox = amd_blur("--keep-opt");
    let shown = view(&sandbox, "show object --address 0xa4") + &view(&sandbox, "show object --address '<fill+56>'");
    // The body that ROCm 7 has inlined into the stub is one more frame.
    match Newer::Rocm7.is_in_use() {
        true => with_amd_snapshots(|| assert_snapshot!("an_address_has_a_kernel_and_an_inline_stack", shown)),
        false => assert_snapshot!(shown),
    }
    let shown = sandbox.run(On::Nothing, "show asm --address blur+0x9c").success();
    let caller = Newer::Rocm7.gives("__clang_ocl_kern_imp_blur", "blur");
    let square = Newer::Rocm7.gives("v_mul_f32_e64 v5, v5, -v5", "v_mul_f32_e64 v5, -v5, v5");
    shown.prints(&format!("inlined into {caller} at blur.cl:14:16")).prints(square).never("v_exp_f32");
    sandbox.run(On::Nothing, "show --address 0x7fff12345678").exits(2).says("subtract the address at which");
    let length = Newer::Rocm7.gives("blur is 0x124 bytes long", "blur is 0x120 bytes long");
    sandbox.run(On::Nothing, "show --address blur+0x9000").exits(2).says(length);
    sandbox.run(On::Nothing, "show --address main+1").exits(2).says("none is called main");

    let sandbox = amd_blur("");
    sandbox
        .run(On::Nothing, "show --address square+0")
        .success()
        .prints("called from kernel blur\n  square at blur.h:4");
    let library = sandbox.run(On::Nothing, "show --address __ockl_get_global_id+4").success();
    library.prints("called from kernels blur, fill\n  no debug information covers it");
}

/// The instructions depend on this machine's processor, so there are no snapshots.
#[test]
fn x86_stages() {
    need!(On::Pocl, On::Intel);
    for (on, expected) in [
        (On::Pocl, &[Newer::Pocl7.gives("_pocl_kernel_blur_workgroup", "_pocl_kernel_blur"), "weight", "square"][..]),
        (On::Intel, &["__clang_ocl_kern_imp_blur", "blur", "weight", "square"]),
    ] {
        let sandbox = blur();
        sandbox.run(on, "prepare blur.cl").success();
        for stage in ["asm", "object"] {
            assert_eq!(headings(&view(&sandbox, &format!("show {stage} -k blur"))), expected, "{on:?} {stage}");
        }
        let line = view(&sandbox, "show asm --line blur.h:5");
        assert!(line.starts_with("square  function\n  blur.h:5  return x * x;\n") && line.contains("mulss"), "{line}");
        sandbox
            .run(On::Nothing, "show --address square+0")
            .success()
            .prints("called from kernel blur\n  square at blur.h:4");

        prepare(&sandbox, on, "blur.cl --keep-opt");
        sandbox.run(On::Nothing, "show asm -k blur").success().prints("[weight inlined at blur.cl:14]").never(".cfi");
    }
}

#[test]
fn an_ambiguous_name_lists_the_choices() {
    need!(On::Pocl);
    let sandbox = blur();
    sandbox.write("a/common.h", "int one(void) { return 1; }\n");
    sandbox.write("b/common.h", "int two(void) { return 2; }\n");
    sandbox.write(
        "sum.cl",
        "#include \"a/common.h\"\n#include \"b/common.h\"\nkernel void sum(global int *p) { *p = one() + two(); }",
    );
    sandbox.run(On::Pocl, "prepare blur.cl sum.cl").success();
    let refusals = [
        "show asm",
        "show asm -k l",
        "show asm -k sharpen",
        "show asm --line common.h:1",
        "show asm -k blur --line other.cl:1",
        "show asm --line blur.cl:99",
        "show preprocessed -k blur",
        "show object --program blur --address 0",
    ];
    let refuse = |command| format!("$ ocldbg {command}\n{}", sandbox.run(On::Nothing, command).exits(2).stderr);
    assert_snapshot!(refusals.map(refuse).join("\n"));
    assert_eq!(headings(&view(&sandbox, "show ir --line b/common.h:1")), ["two"]);
}

#[test]
fn source_as_people_save_it_gives_the_same_listing() {
    need!(On::Amd);
    let sandbox = amd_blur("");
    let clean = view(&sandbox, "show asm -k blur");
    let saved = format!("\u{feff}{}", sandbox.read("blur.cl").trim_end().replace('\n', "\r\n"));
    sandbox.write("é dir/blur.cl", saved);
    fs::rename(sandbox.path("blur.h"), sandbox.path("é dir/blur.h")).unwrap();
    sandbox.run(On::Amd, "prepare 'é dir/blur.cl' -d gfx942").success();
    assert_eq!(view(&sandbox, "show asm -k blur"), clean);
    for stage in ["preprocessed", "ir", "binary"] {
        sandbox.run(On::Nothing, &format!("show {stage} -k blur")).success().prints("return x * x;");
    }
}

#[test]
fn source_cannot_drive_the_terminal() {
    need!(On::Amd);
    let sandbox = amd_blur("-o before");
    edit(&sandbox, "blur.cl", "out[i] = sum;", "out[i] = -sum; // \x1b]0;title\x07");
    sandbox.run(On::Amd, "prepare blur.cl -d gfx942").success();
    for command in ["show source", "show asm", "diff before ocldbg-out"] {
        let shown = sandbox.ocldbg(On::Nothing, command).env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR").finish();
        shown.prints("\\u{1b}]0;title\\u{7}").never("\x1b]").prints("\x1b[1m");
    }
}

#[test]
fn a_terminal_gets_colour_and_a_pager() {
    need!(On::Amd, "script");
    let sandbox = amd_blur("");
    let on_terminal = |sandbox: &Sandbox, prefix: &str, flags: &str| {
        let line = format!("{prefix} \"$OCLDBG\" show asm -k fill {flags}");
        let mut script = sandbox.command(On::Nothing, "script");
        script.args(["-qec", &line, "/dev/null"]).env("OCLDBG", env!("CARGO_BIN_EXE_ocldbg")).env("SHELL", "/bin/sh");
        script.env("TERM", "xterm").env("PAGER", "sed s/^/paged:/").env_remove("NO_COLOR").finish().success()
    };
    on_terminal(&sandbox, "", "").prints("paged:\x1b[1mfill");
    on_terminal(&sandbox, "NO_COLOR=1", "").prints("paged:fill  kernel").never("\x1b");
    on_terminal(&sandbox, "", "--no-pager").prints("\x1b[1mfill").never("paged:");
    on_terminal(&sandbox, "PAGER=not-installed", "").prints("\x1b[1mfill");
}

#[test]
fn units_that_an_application_compiles_and_links() {
    need!(On::Amd, "cc");
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("units", &["-lOpenCL"]);
    for dir in ["a", "b"] {
        sandbox.ocldbg(On::Amd, &format!("run -o {dir} -- ./units")).env("HOST_DEVICE", "gfx942").finish().success();
    }
    for stage in ["source", "preprocessed", "ir-frontend", "ir", "asm", "binary"] {
        let shown = sandbox.run(On::Nothing, &format!("show {stage} a -k doubled"));
        shown.success().prints("*p = twice(*p);").prints("return x + x;");
    }
    sandbox.run(On::Nothing, "diff a b").success();
}

#[test]
fn kernels_that_share_a_line_or_come_from_a_macro() {
    need!(On::Pocl);
    let sandbox = Sandbox::with(&[]);
    let line = "int one(void) { return 1; } kernel void a(global int *p) { *p = one(); }";
    sandbox.write(
        "k.cl",
        format!("{line}\n#define KERNEL(name) kernel void name(global int *p) {{ *p = 2; }}\nKERNEL(b)\n"),
    );
    sandbox.run(On::Pocl, "prepare k.cl").success();
    assert_eq!(view(&sandbox, "show source -k a"), format!("k.cl\n    1  {line}\n"));
    sandbox.run(On::Nothing, "show source -k b").success().prints("3  KERNEL(b)").says("so here is all of it");
    sandbox.run(On::Nothing, "show ir -k b").success().prints("k.cl:3  KERNEL(b)");
}
