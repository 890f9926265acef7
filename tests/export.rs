//! `export`: a bug report that shows its fault with a C compiler alone.

use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::run::applications::PYTHON;
use crate::run::differs::{self, beside_others, next};
use crate::support::{Finish, Finished, Newer, On, Sandbox, asset, darktable_kernels, entries, fixture, wait_until};

/// Builds the host of the report in `dir`, and gives the command that runs it.
fn host(sandbox: &Sandbox, on: On, dir: &str) -> Command {
    let mut cc = sandbox.command(On::Nothing, "sh");
    cc.args(["-c", "cc -Wall -Wextra -Werror *.c -lOpenCL -lm"]).current_dir(sandbox.path(dir)).finish().success();
    let mut host = sandbox.command(on, "./a.out");
    host.current_dir(sandbox.path(dir));
    host
}

fn lines(sandbox: &Sandbox, dir: &str) -> usize {
    sandbox.read(format!("{dir}/kernel.cl")).lines().filter(|line| !line.trim().is_empty()).count()
}

fn on_model(sandbox: &Sandbox, arguments: &str) -> Command {
    sandbox.ocldbg_on_gpu_model("miscompile", arguments)
}

/// With `ocldbg-out/KERNEL.launch.json`, recorded on the model of a driver that miscompiles.
fn recorded(kernel: &str) -> Sandbox {
    let sandbox = differs::host();
    on_model(&sandbox, &format!("run --record {kernel} -- ./differing {kernel}")).finish().success();
    sandbox
}

fn shows_only_on_the_model(sandbox: &Sandbox, dir: &str) {
    sandbox.on_gpu_model("miscompile", host(sandbox, On::Nothing, dir)).finish().exits(1).prints("and should be");
    host(sandbox, On::Pocl, dir).finish().success().prints("Wrong numbers: 0");
}

#[test]
fn a_difference_shows_until_the_driver_is_mended() {
    need!(On::Pocl, "cc", "clang-16");
    let sandbox = recorded("distances");
    on_model(&sandbox, "export ocldbg-out -o report").finish().success().says("mind whom you send it to");
    assert_eq!(entries(&sandbox.path("report")), ["README.md", "host.c", "in.bin", "kernel.cl", "out.expected.bin"]);
    assert_eq!(sandbox.read("report/kernel.cl"), sandbox.read("differing.cl"));
    let readme = sandbox.read("report/README.md");
    let row = readme.lines().find(|line| line.contains("out[0]")).unwrap();
    assert_eq!(row.split_whitespace().collect::<Vec<_>>(), ["out[0]", "1.01", "1.0"]);
    for words in ["Platform: Portable Computing Language", "Driver:   ", "    -cl-opt-disable", "cc *.c -lOpenCL -lm"] {
        assert!(readme.contains(words), "{readme}");
    }
    shows_only_on_the_model(&sandbox, "report");
    host(&sandbox, On::Pocl, "report").arg("no such device").finish().exits(2);

    on_model(&sandbox, "export ocldbg-out -o report").finish().exits(2).says("report exists, so it was left alone");
    // The recording has the model's values, which are no fault on a runtime that is right.
    let mended = sandbox.run(On::Pocl, "export ocldbg-out --against=-cl-opt-disable -o other").exits(2);
    mended.says("it runs, and gives the same with -cl-opt-disable");
    sandbox.assert_no_trace_of_run(&["differing", "differing.cl", "ocldbg-out", "report"]);
}

#[test]
fn without_c_vise_the_launch_is_still_reduced() {
    need!(On::Pocl, "cc", "clang-16");
    let sandbox = recorded("sum_odd");
    let tools = sandbox.path("tools");
    std::fs::create_dir(&tools).unwrap();
    for tool in ["clang-16", "ld"] {
        std::os::unix::fs::symlink(crate::support::Need::evidence(&tool), tools.join(tool)).unwrap();
    }
    let reduced = on_model(&sandbox, "export ocldbg-out -o report --reduce").env("PATH", tools).finish().success();
    reduced
        .says("4096 work-items and 32768 bytes of data to ")
        .says(" 1 work-item and 16 bytes")
        .says("install C-Vise");
    shows_only_on_the_model(&sandbox, "report");
}

#[test]
fn ctrl_c_leaves_the_best_so_far() {
    need!(On::Pocl, "cc", "clang-16", "cvise");
    let sandbox = recorded("sum_odd");
    let mut export = on_model(&sandbox, "export ocldbg-out -o report --reduce");
    let export = export.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| entries(&sandbox.temp()).iter().any(|dir| sandbox.temp().join(dir).join("test").exists()));
    kill_process(Pid::from_child(&export), Signal::INT).unwrap();
    Finished::from(export.wait_with_output().unwrap()).exits(130).says(" 1 work-item and ").says("Wrote report");
    shows_only_on_the_model(&sandbox, "report");
    assert_eq!(entries(&sandbox.temp()), [""; 0]);
}

#[test]
fn a_kernel_that_is_at_fault_itself_is_said_to_be_and_is_not_reduced() {
    need!(On::Pocl, "cc", "clang-16");
    let sandbox = recorded("overflows");
    let exported =
        on_model(&sandbox, "export ocldbg-out -o report --reduce").finish().exits(2).says("integer-overflow");
    exported.says("it is not reduced, as the kernel has faults of its own");
    assert!(sandbox.read("report/README.md").contains("integer-overflow: "));
}

#[test]
fn any_signature_gets_the_arguments_that_its_program_gave() {
    need!(On::Intel, "cc", "clang-16");
    let (sandbox, program) = (Sandbox::with(&[]), fixture("hosts/signatures.py"));
    let flags = "--record k0 --record k1 --record k2 --record k3";
    sandbox.run(On::Intel, &format!("run {flags} -- {PYTHON} {} 1", program.display())).success();
    sandbox.write("wrong.bin", [1; 64]);
    for kernel in ["k0", "k1", "k2", "k3"] {
        let export = format!("export ocldbg-out/{kernel}.launch.json --expect out=@wrong.bin -o {kernel}");
        sandbox.run(On::Intel, &export).success();
        host(&sandbox, On::Intel, kernel).finish().exits(1).prints("Wrong numbers: 16");
        let right = std::fs::read(sandbox.path(format!("{kernel}.npy"))).unwrap();
        sandbox.write(format!("{kernel}/out.expected.bin"), &right[right.len() - 64..]);
        host(&sandbox, On::Intel, kernel).finish().success();
    }
}

#[test]
fn a_crash_shows_and_names_stay_text() {
    need!(On::Intel, "cc", "clang-16");
    let sandbox = Sandbox::with(&[]);
    sandbox.write("wild.cl", "kernel void wild(global half *a, long at) { vstore_half(1.0f, at, a); }");
    sandbox.run(On::Intel, "replay wild.cl --arg at=1099511627776 -o kept").exits(1);
    let (file, name) = ("kept/debug/wild.launch.json", "../\"*/ ??/\n#error é");
    let mut launch = sandbox.json(file);
    let memory = launch["memory"].as_object_mut().unwrap().remove("a").unwrap();
    (launch["memory"][name], launch["arguments"][0]["memory"]) = (memory, name.into());
    launch["program"]["units"][0]["options"] = r#"-DQUOTED="\"*/??/" -DPLAIN=??/"#.into();
    sandbox.write(file, launch.to_string());
    sandbox
        .run(On::Intel, &format!("export {file} -o report"))
        .success()
        .says("the launch crashed with")
        .says("out-of-bounds");
    host(&sandbox, On::Intel, "report").finish().exits(1).prints("The process has died of signal 11.");
    sandbox.write("report/kernel.cl", sandbox.read("report/kernel.cl").replace("f, at,", "f, 0,"));
    host(&sandbox, On::Intel, "report").finish().success().prints("The kernel has run to its end.");
}

#[test]
fn a_build_that_crashes_the_compiler_shows_with_no_gpu() {
    need!(On::Amd, "cc");
    let sandbox = Sandbox::with(&["image-read.cl", "vecadd.cl"]);
    sandbox.run(On::Amd, "prepare image-read.cl vecadd.cl -d gfx942").exits(1);
    let exported = sandbox.run(On::Amd, "export ocldbg-out --program image-read -o report");
    // Only LLVM 17 aborts on an image kernel for gfx942.
    if Newer::amd().is_some() {
        exported.exits(2).says("does not crash the compiler");
        return;
    }
    exported.success().says("image instruction is not supported");
    sandbox.run(On::Amd, "export ocldbg-out -o same").success();
    assert_eq!(sandbox.read("same/host.c"), sandbox.read("report/host.c"));
    host(&sandbox, On::Amd, "report").finish().exits(1);
    host(&sandbox, On::Amd, "report").arg("gfx1030").finish().success().prints("The compiler has not crashed.");
}

/// A reduction takes longer than the tests' watchdog allows.
fn to_its_end(mut command: Command) -> Finished {
    Finished::from(command.output().unwrap()).success().never("The time was up")
}

#[test]
fn reduced_intels_miscompile_is_a_few_lines() {
    need!(On::Cpus, "cc", "clang-16", "cvise");
    let sandbox = differs::miscompiled();
    let found = beside_others(&sandbox, On::Intel, "", &format!("{PYTHON} app.py")).finish().exits(1);
    to_its_end(sandbox.ocldbg(On::Intel, &format!("{} --timeout 1800", next(&found, "  or"))));
    assert!(lines(&sandbox, "bug-report") <= 20 && !sandbox.read("bug-report/kernel.cl").contains("count"));
    host(&sandbox, On::Intel, "bug-report").finish().exits(1);
    host(&sandbox, On::Pocl, "bug-report").arg("Portable").finish().success();
}

#[test]
fn reduced_the_models_miscompile_has_no_undefined_behaviour() {
    need!(On::Cpus, "cc", "clang-16", "cvise");
    let sandbox = recorded("sum_odd");
    to_its_end(on_model(&sandbox, "export ocldbg-out -o report --reduce --timeout 3000"));
    assert!(lines(&sandbox, "report") <= 12 && sandbox.read("report/kernel.cl").contains("continue"));
    shows_only_on_the_model(&sandbox, "report");
    host(&sandbox, On::Oclgrind, "report")
        .arg("Oclgrind")
        .env("OCLGRIND_UNINITIALIZED", "1")
        .finish()
        .success()
        .never("ninitialized");
}

#[test]
fn reduced_a_crash_in_darktable_is_a_few_lines() {
    need!(On::Amd, "cc", asset("amd-cvise.done"));
    let (sandbox, kernels) = (Sandbox::with(&[]), darktable_kernels());
    let mut prepare = sandbox.ocldbg(On::Amd, "prepare -d gfx942 -D AMD=1 -I");
    prepare.arg(&kernels).arg(kernels.join("sharpen.cl")).finish().exits(1);
    let mut export = sandbox.ocldbg(On::Amd, "export ocldbg-out -o report --reduce --timeout 1800");
    export.env("OCLDBG_TEST_ROCM", "amd-cvise");
    to_its_end(export).says("image instruction is not supported");
    assert!(lines(&sandbox, "report") <= 8, "{}", sandbox.read("report/kernel.cl"));
    host(&sandbox, On::Amd, "report").finish().exits(1).says("image instruction is not supported");
}
