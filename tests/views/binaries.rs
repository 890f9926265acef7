//! The views, on binaries that are in no capture.

use std::fs;
use std::process::Command;

use super::{amd_blur, blur, edit, view};
use crate::support::{Finish, On, Sandbox, asset, fixture};

/// `ocldbg`, where every libLLVM and COMGR that it may look for is hidden behind an empty file.
pub fn without_disassembler(sandbox: &Sandbox, arguments: &str) -> Command {
    let llvm = (13..=30).flat_map(|version| [format!("libLLVM-{version}.so.1"), format!("libLLVM.so.{version}.1")]);
    llvm.chain([2, 3].map(|major| format!("libamd_comgr.so.{major}")))
        .for_each(|name| _ = sandbox.write(format!("empty/{name}"), ""));
    let mut command = sandbox.ocldbg(On::Nothing, arguments);
    command.env("LD_LIBRARY_PATH", sandbox.path("empty")).env("ROCM_PATH", sandbox.path("empty"));
    command
}

fn take_binary(sandbox: &Sandbox, name: &str) {
    let binary = sandbox.path("ocldbg-out").join(sandbox.builds()[0]["program_binary"].as_str().unwrap());
    fs::copy(binary, sandbox.path(name)).unwrap();
}

#[test]
fn a_code_object_shows_what_its_capture_shows() {
    need!(On::Amd);
    let sandbox = amd_blur("--keep-opt");
    take_binary(&sandbox, "old.hsaco");
    for command in ["show binary", "show cfg --stage binary", "show registers --stage binary -k blur"] {
        assert_eq!(view(&sandbox, &format!("{command} old.hsaco")), view(&sandbox, command));
    }
    sandbox.run(On::Nothing, "show asm old.hsaco -k fill").success().says("so this is its binary").prints("s_barrier");
    sandbox.run(On::Nothing, "stages old.hsaco").success().prints("in old.hsaco").prints("Occupancy");
    sandbox
        .run(On::Nothing, "diff old.hsaco ocldbg-out")
        .success()
        .prints("No difference in 2 kernels (compared: binary)");
    sandbox.run(On::Nothing, "report old.hsaco -o old.hsaco").exits(2).says("is an input");

    // All that follows the change moves, and only the change is a difference.
    edit(&sandbox, "blur.cl", "out[i] = sum;", "out[i] = sum * sum;");
    sandbox.run(On::Amd, "prepare blur.cl -d gfx942 --keep-opt").success();
    take_binary(&sandbox, "new.hsaco");
    let diff = sandbox.run(On::Nothing, "diff old.hsaco new.hsaco").exits(1).says("blur.cl has changed since");
    diff.prints("@@ blur.cl:15").prints("+   v_mul_f32").prints("1 of 2 kernels changed");
    sandbox.run(On::Nothing, "show binary old.hsaco --line blur.cl:15").success().prints("  blur.cl:15\n").never("sum");
    sandbox.run(On::Nothing, "stages blur.cl").exits(2).says("blur.cl holds no kernels");
    fs::write(sandbox.path("cut.hsaco"), &fs::read(sandbox.path("new.hsaco")).unwrap()[..3000]).unwrap();
    sandbox.run(On::Nothing, "show binary cut.hsaco").exits(2).says("cannot be read");
    sandbox.assert_no_trace(&["blur.cl", "blur.h", "cut.hsaco", "new.hsaco", "ocldbg-out", "old.hsaco"]);
}

#[test]
fn calls_and_constants_are_compared_by_what_they_refer_to() {
    need!(On::Amd, On::Intel, On::Pocl);
    for (on, device) in [(On::Amd, "-d gfx942"), (On::Intel, ""), (On::Pocl, "")] {
        let sandbox = blur();
        edit(&sandbox, "blur.cl", "float weight(", "constant float table[] = { 1, 2, 3 };\nfloat weight(");
        edit(&sandbox, "blur.cl", "= tile[0]", "= tile[0] + table[(int)value]");
        for (name, from, to) in [("a.bin", "", ""), ("b.bin", "= sum;", "= sum * sum;"), ("c.bin", "2, 3", "2, 4")] {
            edit(&sandbox, "blur.cl", from, to);
            sandbox.run(on, &format!("prepare blur.cl {device}")).success();
            take_binary(&sandbox, name);
        }
        sandbox.run(On::Nothing, "diff a.bin b.bin").exits(1).prints("kernel blur").never("kernel fill");
        sandbox.run(On::Nothing, "diff b.bin c.bin -k fill").exits(1).prints("40800000");
        sandbox.run(On::Nothing, "show asm c.bin -k blur").success().prints("return x * x;");
    }
}

#[test]
fn a_program_that_came_as_a_binary_is_disassembled() {
    need!(On::Amd, "cc");
    let sandbox = amd_blur("--keep-opt");
    take_binary(&sandbox, "blur.bin");
    sandbox.compile_host("build", &["-lOpenCL"]);
    // It goes on to look for a kernel that is not there.
    sandbox.ocldbg(On::Amd, "run -- ./build binary blur.bin").env("HOST_DEVICE", "gfx942").finish().exits(3);
    sandbox.run(On::Nothing, "show asm -k blur").success().prints("  blur.cl:14\n").prints("v_exp_f32");
    sandbox.run(On::Nothing, "show registers -k blur").success().prints("Peak of vector registers");
}

#[test]
fn one_kernel_of_a_real_library() {
    let library = asset("packages/librocrand1/usr/lib/x86_64-linux-gnu/librocrand.so.1");
    need!(library);
    let sandbox = Sandbox::with(&[]);
    let run = |arguments: &str| sandbox.ocldbg(On::Nothing, arguments).arg(&library).finish();
    let kernels = run("stages -d gfx1030 --sort vgprs --format json").success().json()["kernels"].take();
    assert_eq!(kernels.as_array().unwrap().len(), 80);
    let shown = run(&format!("show registers -d gfx1030 -k {} --format json", kernels[0]["name"])).success().json();
    let peak = &shown["functions"][0]["peaks"]["vector"];
    assert!(
        peak["allocated"] == kernels[0]["resources"]["vgprs"] && peak["live"].as_u64() <= peak["allocated"].as_u64()
    );
    sandbox.assert_no_trace(&[]);
}

#[test]
fn what_cannot_be_disassembled_says_what_is_missing() {
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("format-1/amd", "ocldbg-out");
    let shown = without_disassembler(&sandbox, "show binary -k blur").finish().success().prints(" bytes\n");
    shown.says("no disassembler is installed; install the newest libllvm package, or ROCm's COMGR");
    without_disassembler(&sandbox, "show cfg -k blur --stage binary").finish().exits(2).says("install the newest");
    without_disassembler(&sandbox, "show registers -k blur").finish().success().prints("Peak of vector");

    let show = |file: &str| sandbox.ocldbg(On::Nothing, "show cfg").arg(fixture("binaries").join(file)).finish();
    show("amd-llvm/calls-gfx1250-O0.so").exits(2).says("gfx1250 is not known to libLLVM");
    show("triton/none.ptx").exits(2).says("holds no machine code");
    sandbox.assert_no_trace(&["empty", "ocldbg-out"]);
}
