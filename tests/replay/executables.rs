//! `trace` builds its program once, however often it has to launch it.

use serde_json::Value;

use crate::support::{Finish, On, Sandbox};

/// The trace of `k.cl`, and how many programs were made for it.
fn traced(sandbox: &Sandbox, on: On, flags: &str) -> (Value, usize) {
    sandbox.write("calls", "");
    let mut command = sandbox.ocldbg(on, &format!("trace k.cl --format json {flags}"));
    command.env("OPENCL_LAYERS", sandbox.path("spy")).env("SPY_LOG", sandbox.path("calls"));
    (command.finish().success().json(), sandbox.read("calls").lines().count())
}

fn sandbox(source: &str) -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("spy", &["-shared", "-fPIC"]);
    sandbox.write("k.cl", source);
    sandbox
}

fn stored(trace: &Value) -> &Value {
    &trace["events"].as_array().unwrap().iter().rfind(|event| event["kind"] == "store").unwrap()["value"]
}

#[test]
fn a_second_launch_costs_no_second_build() {
    need!(On::Cpus, "cc", "clang-16");
    let sandbox = sandbox("kernel void k(global int *out) {\n out[get_global_id(0)] += 2;\n}");
    for on in [On::Intel, On::Pocl] {
        // The writer is found by one launch, and traced by another.
        let (twice, builds) = traced(&sandbox, on, "--arg out=iota --wrote out[5]");
        assert_eq!((&twice["work_item"][0], stored(&twice)), (&5.into(), &7.into()));
        assert_eq!(builds, traced(&sandbox, on, "--arg out=iota").1, "{on:?}");
    }
}

#[test]
fn a_program_scope_variable_starts_afresh_in_every_launch() {
    need!(On::Cpus, "cc", "clang-16");
    let source =
        "global int calls[64];\nkernel void k(global int *out) {\n int i = get_global_id(0);\n out[i] = ++calls[i];\n}";
    let sandbox = sandbox(source);
    for on in [On::Intel, On::Oclgrind] {
        assert_eq!(stored(&traced(&sandbox, on, "--options=-cl-std=CL2.0 --wrote out[5]").0), 1, "{on:?}");
    }
}
