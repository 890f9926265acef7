//! The text with probes, as the compilers of other vendors' GPUs take it. Nothing here runs on one.

use std::collections::BTreeSet;

use crate::support::{Finish, On, Sandbox, entries, fixture};

/// Writes the text with probes to `probed.cl`.
fn emit(sandbox: &Sandbox, on: On, file: &str) {
    sandbox.run(on, &format!("trace {file} --emit probed.cl")).success();
}

fn ptx(sandbox: &Sandbox, file: &str) -> String {
    let mut clang = sandbox.command(On::Nothing, "clang-16");
    clang.args(["-target", "nvptx64-nvidia-nvcl", "-cl-std=CL1.2", "-O2", "-S", "-o", "-", file]);
    clang.finish().success().stdout
}

#[test]
fn probes_need_no_deduced_types_which_nvidias_front_end_lacks() {
    need!(On::Pocl, "clang-16");
    let sandbox = Sandbox::with(&[]);
    let terms: Vec<_> = (0..500).map(|index| format!("a[{index}]")).collect();
    sandbox.write("sum.cl", format!("kernel void sum(global float *a) {{ a[0] = {}; }}", terms.join(" + ")));
    let cases = entries(&fixture("checks")).into_iter().filter(|file| file.contains("out-of"));
    for file in cases.inspect(|file| sandbox.copy(&format!("checks/{file}"), file)).chain(["sum.cl".into()]) {
        emit(&sandbox, On::Pocl, &file);
        assert!(!sandbox.read("probed.cl").contains("__auto_type"), "{file}");
        assert!(ptx(&sandbox, "probed.cl").contains(".entry"), "{file}");
    }
}

#[test]
fn a_typedefs_alignment_holds_with_probes() {
    need!(On::Pocl, "clang-16");
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("gpus/unaligned-typedef.cl", "k.cl");
    emit(&sandbox, On::Pocl, "k.cl");
    let has_vectors = |file| ptx(&sandbox, file).contains(".global.v4.f32");
    sandbox.write("aligned.cl", sandbox.read("k.cl").replace("aligned(4)", "aligned(16)"));
    assert_eq!(["k.cl", "probed.cl", "aligned.cl"].map(has_vectors), [false, false, true]);
}

/// The sizes of sub-groups that Intel's compiler chooses for the kernels of a file.
fn simd_sizes(sandbox: &Sandbox, file: &str, device: &str) -> BTreeSet<String> {
    let mut ocloc = sandbox.command(On::Nothing, "ocloc");
    ocloc.args(["compile", "-file", file, "-device", device, "--format", "zebin", "-options", "-cl-std=CL2.0"]);
    ocloc.args(["-output", "built", "-output_no_suffix"]).finish().success();
    let binary = sandbox.read("built");
    binary.split("simd_size:").skip(1).map(|rest| rest.split_whitespace().next().unwrap().into()).collect()
}

#[test]
fn a_kernel_keeps_its_sub_groups_on_intels_gpus() {
    need!(On::Intel, "clang-16", "ocloc");
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("gpus/sub-group.cl", "free.cl");
    let required = "kernel __attribute__((intel_reqd_sub_group_size(32)))";
    sandbox.write("required.cl", sandbox.read("free.cl").replace("kernel", required));
    for file in ["free.cl", "required.cl"] {
        emit(&sandbox, On::Intel, file);
        for device in ["dg2", "pvc"] {
            let plain = simd_sizes(&sandbox, file, device);
            let [size] = Vec::from_iter(&plain)[..] else { panic!("{plain:?}") };
            // As it is built again where a device says that the size has changed.
            let required = format!("__OCLDBG_SUB_GROUP_SIZE({size}) sg(");
            sandbox.write("again.cl", sandbox.read("probed.cl").replace("__OCLDBG_KERNEL sg(", &required));
            let probed = if file == "required.cl" { "probed.cl" } else { "again.cl" };
            assert_eq!(simd_sizes(&sandbox, probed, device), plain, "{file} for {device}");
        }
    }
}
