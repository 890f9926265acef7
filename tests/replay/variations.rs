//! Flags on top of a launch file.

use std::path::PathBuf;

use super::{edit, python};
use crate::run::applications::PYTHON;
use crate::support::{On, Sandbox, fixture};

const MIRROR: &str = "#include \"scale.h\"
kernel void mirror(global const float *in, global float *out, int add)
{
    local float tile[64];
    int l = get_local_id(0);
    tile[l] = in[get_global_id(0)];
    // barrier
    out[get_global_id(0)] = tile[get_local_size(0) - 1 - l] * SCALE + add + EXTRA;
}
";

const HOST: &str = "import numpy as np, pyopencl as cl
context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.arange(64, dtype='f4')) for _ in 'io']
program = cl.Program(context, open('mirror.cl').read()).build('-I . -D EXTRA=0 -Werror')
program.mirror(queue, (64,), (64,), *buffers, np.int32(0))
queue.finish()
";

pub fn pyopencl() -> PathBuf {
    "/usr/lib/python3/dist-packages/pyopencl".into()
}

fn recorded(kernel: &str) -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    for (name, text) in [("mirror.cl", kernel), ("scale.h", "#define SCALE 1\n"), ("app.py", HOST)] {
        sandbox.write(name, text);
    }
    sandbox.run(On::Pocl, &format!("run --record mirror -- {PYTHON} app.py")).success();
    sandbox
}

fn mended() -> String {
    MIRROR.replace("// barrier", "barrier(CLK_LOCAL_MEM_FENCE);")
}

#[test]
fn a_missing_barrier_is_recorded_and_mended_in_the_users_own_file() {
    need!(On::Cpus, pyopencl());
    let sandbox = recorded(MIRROR);
    python(&sandbox, "np.save('right.npy', np.arange(64.0)[::-1])");
    let replay = |flags: &str| sandbox.run(On::Cpus, &format!("replay ocldbg-out --expect out=@right.npy {flags}"));
    replay("--sanitize").exits(1).prints("error[data-race]").never("has changed");

    sandbox.write("mirror.cl", mended());
    replay("-d pocl")
        .exits(1)
        .says("mirror.cl has changed since, and the recorded copy ran")
        .says("--source mirror.cl");
    replay("-d pocl --source mirror.cl").success().prints("out  float[64]  as expected").never("has changed");
    replay("--sanitize --source mirror.cl").success().prints("0 faults");

    sandbox.write("mirror.cl", mended().replace("add +", "nothing +"));
    replay("-d pocl --source mirror.cl").exits(1).prints("work/mirror.cl:8:");
}

#[test]
fn sizes_arguments_macros_and_headers_change_and_the_recording_stays() {
    need!(On::Cpus, "gdb", pyopencl());
    let sandbox = recorded(&mended());
    let before = sandbox.read("ocldbg-out/mirror.launch.json");
    let replay = |flags: &str| sandbox.run(On::Intel, &format!("replay ocldbg-out {flags}"));
    replay("").success().says("mirror took ");
    replay("--arg add=100 --global 4 --local 2")
        .success()
        .prints("101.0, 100.0, 103.0, 102.0, 4.0")
        .says("no reference");
    replay("--arg in=fill:3").success().prints("in   float[64]  3.0, 3.0");
    (replay("-D EXTRA=2 --options=-cl-mad-enable").exits(1))
        .prints("out[0]: recorded 63.0, now 65.0")
        .prints("mirror.launch.json -D 'EXTRA=2' --options=-cl-mad-enable --work-item 0");
    sandbox.write("new/scale.h", "#include \"two.h\"\n#define SCALE TWO\n");
    sandbox.write("new/two.h", "#define TWO 2\n");
    replay("--source new/scale.h").exits(1).prints("out[0]: recorded 63.0, now 126.0");
    replay("--arg typo=1").exits(2).says("no such parameter");
    replay("--source new/two.h").exits(2).says("give it the name of one").says("scale.h");

    sandbox
        .write("other.cl", mended().replace("int add)", "int add, int more)").replace("int l =", "int l = more * 0 +"));
    let debug = "debug ocldbg-out/mirror.launch.json --source other.cl --arg more=7 -b other.cl:6 --batch";
    sandbox
        .run(On::Intel, &format!("{debug} --ex 'print more' --ex list"))
        .success()
        .prints("$1 = 7")
        .prints("more * 0");
    assert_eq!(sandbox.read("ocldbg-out/mirror.launch.json"), before);
    assert_eq!(crate::support::entries(&sandbox.temp()), [""; 0]);
}

#[test]
fn arguments_go_by_their_names() {
    need!(On::Intel);
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.cl", "kernel void k(global int *out, int a, int b) { *out = a - b; }");
    sandbox.run(On::Intel, "replay k.cl --global 1 --arg a=5 --arg b=3").success();
    let file = "ocldbg-out/debug/k.launch.json";
    edit(&sandbox, file, |launch| launch["arguments"].as_array_mut().unwrap().reverse());
    sandbox.run(On::Intel, &format!("replay {file}")).success().prints("int[1]  2\n");
    edit(&sandbox, file, |launch| launch["arguments"][0]["name"] = "c".into());
    sandbox.run(On::Intel, &format!("replay {file}")).exits(2).says("no argument named b");
}

#[test]
fn the_text_behind_a_line_directive_and_a_newer_language_reach_the_debugger() {
    need!(On::Cpus, "gdb", pyopencl());
    let sandbox = Sandbox::with(&[]);
    let record = |kernel: &str, host: &str| {
        let line = format!("run --record {kernel} -- {PYTHON} {} Intel", fixture("hosts").join(host).display());
        sandbox.run(On::Intel, &line).success();
    };
    record("k", "line_directive.py");
    let listed = sandbox.run(On::Intel, "debug ocldbg-out/k.launch.json --batch --ex list").success();
    listed.prints("o[get_global_id(0)] = 1;").never("No such file").never("warning");
    record("twice", "newer_std.py");
    sandbox.run(On::Pocl, "debug ocldbg-out/twice.launch.json --batch").success().says("refuses the recorded -cl-std");
}

#[test]
fn the_text_behind_a_line_directive_goes_with_a_capture_to_another_device() {
    need!(On::Intel, On::Amd, pyopencl());
    let sandbox = Sandbox::with(&[]);
    sandbox
        .run(On::Intel, &format!("run -o own -- {PYTHON} {}", fixture("hosts/line_directive.py").display()))
        .success();
    sandbox.run(On::Amd, "prepare own -d gfx942").success();
    sandbox.run(On::Nothing, "show asm").success().prints("k.cl:2  o[get_global_id(0)] = 1;").never("prepare");
}

#[test]
fn a_buffer_that_ends_in_part_of_an_element_is_compared_by_type() {
    need!(On::Intel, pyopencl());
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.cl", "kernel void k(global float4 *o) { o[get_global_id(0)] = sin(o[get_global_id(0)] + 1); }");
    let launch = serde_json::json!({
        "format": 1, "kernel": "k", "global": [64], "memory": {"o": {"size": 1032}},
        "arguments": [{"name": "o", "kind": "buffer", "memory": "o"}],
        "program": {"units": [{"sources": ["k.cl"]}], "root": "."},
    });
    sandbox.write("k.launch.json", launch.to_string());
    python(
        &sandbox,
        "np.save('right.npy', np.r_[[0.8415] * 256, 0, 0]); np.save('tail.npy', np.r_[[0.8415] * 256, 0, 2])",
    );
    let replay = |flags: &str| sandbox.run(On::Intel, &format!("replay k.launch.json {flags}"));
    replay("--expect o=@right.npy --rtol 1e-3").success().prints("float4[64]  as expected");
    replay("--expect o=@right.npy").exits(1).prints("(0.8415, 0.8415, 0.8415, 0.8415)");
    replay("--expect o=@tail.npy --rtol 1e-3")
        .exits(1)
        .prints("o[64]")
        .prints("bytes [00, 00, 00, 00, 00, 00, 00, 40]");
}

#[test]
fn an_endless_kernel_is_the_kernels_fault_and_the_capture_is_of_the_code_that_ran() {
    need!(On::Intel);
    let sandbox = Sandbox::with(&["overflow.cl"]);
    let replayed = sandbox.run(On::Intel, "replay overflow.cl --global 1 --arg n=64 --format json").success().json();
    // The optimiser takes it that the sum does not overflow.
    assert_eq!(replayed["outputs"][0]["head"][0], "1");
    assert_eq!(sandbox.builds()[0]["debug_level"], "own-optimisation");
    assert!(replayed["seconds"].as_f64().unwrap() > 0.0);

    sandbox.write("spin.cl", "kernel void spin(volatile global int *v) { while (*v == 0) {} }");
    let endless = sandbox.run(On::Intel, "replay spin.cl --global 1 --timeout 5").exits(1);
    endless.prints("the kernel was still running after 5 s").never("runtime");
}
