//! Launches on a model of a GPU's driver, where a kernel's fault leaves the process alive.

use crate::support::{Finish, On, Sandbox};

#[test]
fn a_kernel_that_the_device_stops_is_at_fault() {
    need!(On::Pocl, "cc");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    let run = |habit, arguments| sandbox.ocldbg_on_gpu_model(habit, arguments).finish();
    let stopped = "the device stopped the kernel with CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST (-14)";
    run("none", "replay vecadd.cl").success();
    run("fault", "replay vecadd.cl")
        .exits(1)
        .prints(stopped)
        .prints("Next: ocldbg trace ocldbg-out/debug/vecadd.launch.json\n");
    let json = run("fault", "replay ocldbg-out/debug --format json").exits(1).json();
    assert!(json["passed"] == false && json["failure"].as_str().unwrap().starts_with(stopped), "{json}");
    assert_eq!(json["outputs"], serde_json::json!([]));
    run("fault", "trace ocldbg-out/debug").exits(1).prints(stopped).prints("--max-steps").prints("on a CPU runtime");
}

#[test]
fn a_group_that_is_larger_than_the_driver_admits_to_is_tried() {
    need!(On::Pocl, "cc");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    let replay = |size| {
        sandbox
            .ocldbg_on_gpu_model("wg256", &format!("replay vecadd.cl --global {size} --local {size} --arg a=iota"))
            .finish()
    };
    replay(512).success().prints("c  float[512]  0.0, 1.0, 2.0");
    replay(65536).exits(2).says("256");
}

#[test]
fn a_device_that_admits_one_process_still_records_searches_and_traces() {
    need!(On::Pocl, "cc", "clang-16");
    let sandbox = Sandbox::with(&["simulation.cl"]);
    sandbox.compile_host("simulation", &["-lOpenCL"]);
    let run = |arguments: &str| sandbox.ocldbg_on_gpu_model("exclusive", arguments).finish();
    run("run --record react:7 -- ./simulation ''").success().says("Recorded react.").never("failed");
    run("replay ocldbg-out/react.launch.json").success().prints("as recorded");
    run("run --find nan,bounds,crash,hang,error -- ./simulation ''").success().says("Found nothing in 40 launches.");
    run("run --find nan -- ./simulation '' nan").exits(1).says("launch 15 of react writes NaN to out[37]");
    run("run --find bounds -- ./simulation '' bounds").exits(1).says("at simulation.cl:14, work-item 37\n");
    run("trace ocldbg-out/react-15.launch.json").exits(1).prints("error[out-of-bounds]");

    sandbox.compile_host("units", &["-lOpenCL"]);
    run("run --launches -- ./units").success().never("failed").never("not in our worker");

    let lock = std::fs::File::create(sandbox.dir().with_file_name("vendors-gpu-like").join("lock")).unwrap();
    lock.lock().unwrap();
    run("replay simulation.cl -k diffuse").says("admits one process at a time");
}
