//! `ocldbg doctor`

use serde_json::Value;

use crate::support::{Finish, Newer, On, Sandbox};

/// The one observation whose message has `text`.
#[track_caller]
fn about<'a>(report: &'a Value, text: &str) -> &'a Value {
    let all = report["observations"].as_array().unwrap();
    let fitting: Vec<_> = all.iter().filter(|one| one["message"].as_str().unwrap().contains(text)).collect();
    assert_eq!(fitting.len(), 1, "{text:?} in {report:#}");
    fitting[0]
}

#[test]
fn a_sound_machine_reaches_variables_on_each_runtime() {
    need!(On::Cpus, "gdb");
    let sandbox = Sandbox::with(&[]);
    let report = sandbox.run(On::Cpus, "doctor --format json").success().json();
    for text in ["with layers", "libintelocl.so", ", with Python", "a debugger can start a process"] {
        assert_eq!(about(&report, text)["health"], "ok");
    }
    assert!(about(&report, "intel-cpu (")["message"].as_str().unwrap().ends_with("lines and variables"));
    assert_eq!(about(&report, "no debugger can stop in it")["health"], "note");
    sandbox.assert_no_trace(&[]);
}

#[test]
fn amd_builds_with_no_gpu() {
    need!(On::Amd);
    (Sandbox::with(&[]).run(On::Amd, "doctor").success())
        .prints(Newer::Rocm7.gives("libamd_comgr.so.3", "libamd_comgr.so.2"))
        .prints("no /dev/kfd")
        .prints("gfx90a (offline): lines and variables");
}

#[test]
fn each_broken_runtime_is_named_with_its_cause_and_cure() {
    need!("cc", "gdb");
    let sandbox = Sandbox::with(&[]);
    let library = |name: &str, source: &str, flags: &[&str]| {
        sandbox.write("lib.c", source);
        sandbox
            .command(On::Nothing, "cc")
            .args(["-shared", "-fPIC", "lib.c", "-o", name])
            .args(flags)
            .finish()
            .success();
        sandbox.path(name).display().to_string()
    };
    library("libgone.so", "int gone;", &[]);
    let needy = library("libneedy.so", "extern int gone; int *use = &gone;", &["-L.", "-lgone"]);
    std::fs::remove_file(sandbox.path("libgone.so")).unwrap();
    let crash = library("libcrash.so", "__attribute__((constructor)) void start(void) { __builtin_trap(); }", &[]);
    for (name, text) in [
        ("absent", "libabsent.so"),
        ("needy", &needy),
        ("crash", &crash),
        ("crlf", "libm.so.6\r\n"),
        ("math", "libm.so.6"),
    ] {
        sandbox.write(format!("vendors/{name}.icd"), text);
    }
    let mut doctor = sandbox.ocldbg(On::Nothing, "doctor --format json");
    let report =
        doctor.env("OCL_ICD_VENDORS", "vendors").env("POCL_WORK_GROUP_SPECIALIZATION", "0").finish().exits(1).json();
    for (text, cure) in [
        ("absent.icd fails: libabsent.so: cannot open", "sudo mv vendors/absent.icd"),
        ("needy.icd fails: libgone.so: cannot open", "ldd "),
        ("crash.icd fails: it ended the process with signal", "sudo mv vendors/crash.icd"),
        ("crlf.icd fails: it has a byte order mark or a Windows line end", "sudo sed "),
        ("libm.so.6 is not an OpenCL runtime", "sudo mv vendors/math.icd"),
        ("silently wrong", "unset POCL_WORK_GROUP_SPECIALIZATION"),
    ] {
        assert!(about(&report, text)["cure"].as_str().unwrap().starts_with(cure), "{text}");
    }
}

#[test]
fn no_runtime_and_a_debugger_that_cannot_trace_are_problems() {
    let sandbox = Sandbox::with(&[]);
    let gdb = sandbox.write("bin/gdb", "#!/bin/sh\necho 'ptrace: Operation not permitted.' >&2\nexit 1\n");
    std::fs::set_permissions(gdb, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    (sandbox.ocldbg(On::Nothing, "doctor").env("PATH", sandbox.path("bin")).finish().exits(1))
        .prints("no runtime is registered")
        .prints("$ sudo apt install pocl-opencl-icd")
        .prints("has no Python")
        .prints("ptrace: Operation not permitted.")
        .prints("$ sudo apt install gdbserver");
}

#[test]
fn a_missing_header_of_clangs_is_named_with_its_package() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&[]);
    let mut doctor = sandbox.ocldbg(On::Amd, "doctor");
    doctor.env_remove("OCLDBG_TEST_COMGR");
    let hidden = Newer::Rocm7.gives("/usr/lib/llvm-22/lib/clang", "/usr/lib/llvm-17/lib/clang");
    let report = doctor.env("OCLDBG_TEST_HIDE", hidden).finish();
    // COMGR 3 carries the header itself.
    match Newer::Rocm7.is_in_use() {
        true => report.success(),
        false => report.exits(1).prints("opencl-c-base.h").prints("libclang-common-17-dev"),
    };
}

/// The loader is a model of ROCm's own, which has no layers, and is not in Debian.
#[test]
fn a_loader_that_needs_a_slash_after_its_folder_is_named() {
    need!("cc");
    let sandbox = Sandbox::with(&[]);
    sandbox.write("vendors/README", "");
    sandbox.write("loader.c", "int clGetPlatformIDs(void) { return -1001; }");
    sandbox
        .command(On::Nothing, "cc")
        .args(["-shared", "-fPIC", "loader.c", "-o", "libOpenCL.so.1"])
        .finish()
        .success();
    let doctor = |vendors| {
        let mut doctor = sandbox.ocldbg(On::Nothing, "doctor");
        doctor.env("LD_LIBRARY_PATH", sandbox.dir()).env("OCL_ICD_VENDORS", vendors).finish().prints("without layers")
    };
    doctor("vendors").exits(1).prints("$ export OCL_ICD_VENDORS=vendors/");
    doctor("vendors/").never("slash");
}
