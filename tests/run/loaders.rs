//! The injected library, held to what loaders do.

use super::{names, run, sandbox};
use crate::support::{Finish, On, Sandbox, entries};

/// Any other name could take the place of one in the program.
#[test]
fn the_library_exports_only_what_it_must_and_needs_no_opencl() {
    need!("nm", "readelf");
    let sandbox = Sandbox::with(&[]);
    run(&sandbox, On::Nothing, "-- true").exits(2);
    let cache = sandbox.home().join(".cache/ocldbg");
    let read = |tool: &str, flags: &[&str]| {
        sandbox.command(On::Nothing, tool).args(flags).arg(cache.join(&entries(&cache)[0])).finish().success().stdout
    };
    let exported = read("nm", &["--dynamic", "--defined-only", "--format=just-symbols"]);
    let (opencl, mut others): (Vec<_>, Vec<_>) = exported.lines().partition(|name| name.starts_with("cl"));
    let header = std::fs::read_to_string("/usr/include/CL/cl.h").unwrap();
    let of_layers: Vec<_> = opencl.iter().copied().filter(|name| !header.contains(&format!("{name}("))).collect();
    assert_eq!(of_layers, ["clDeinitLayer", "clGetLayerInfo", "clInitLayer", "clInitLayerWithProperties"]);
    others.sort_unstable();
    let expected = "_Exit __xstat __xstat64 _exit access dlsym eaccess euidaccess faccessat fopen fopen64 \
                    ocldbg_launch_changed ocldbg_launches opendir stat stat64 statx";
    assert_eq!(others.join(" "), expected);
    let needed = read("readelf", &["--dynamic"]);
    assert!(needed.contains("libc.so") && !needed.contains("OpenCL"), "{needed}");
}

/// The current Khronos loader is not packaged, so this is a model of how it starts a layer.
#[test]
fn a_loader_may_start_the_layer_with_properties() {
    need!("cc");
    let sandbox = Sandbox::with(&[]);
    sandbox.compile_host("layer_loader", &[]);
    run(&sandbox, On::Nothing, "-- env -u LD_PRELOAD ./layer_loader").prints("the layer passes calls on, and ends");
}

#[test]
fn a_child_is_watched_after_ocl_icd_has_cut_the_list_of_layers_and_keeps_the_users_layer() {
    need!(On::Intel, "cc", std::path::PathBuf::from("/usr/lib/python3/dist-packages/pyopencl"));
    let sandbox = sandbox("build");
    sandbox.compile_host("spy", &["-shared", "-fPIC"]);
    let parent = "import os, pyopencl; pyopencl.get_platforms(); os.system('./build run vecadd.cl')";
    let mut command = sandbox.ocldbg(On::Intel, "run --debuggable --");
    command.args([super::applications::PYTHON, "-c", parent]);
    command.env("OPENCL_LAYERS", sandbox.path("spy")).env("SPY_LOG", sandbox.path("calls")).finish().success();
    assert_eq!(names(&sandbox.builds()), ["vecadd"]);
    assert_eq!(sandbox.read("calls").matches("binary").count(), 1);
}

#[test]
fn each_device_of_a_program_may_have_its_own_options() {
    need!(On::Amd, "cc");
    let sandbox = sandbox("scenarios");
    run(&sandbox, On::Amd, "-- ./scenarios own_options").success();
    let builds = sandbox.builds();
    let options: Vec<_> = builds.iter().map(|build| [&build["device"]["id"], &build["options"]]).collect();
    assert_eq!(options, [["gfx942", "-D WAVE=64"], ["gfx1030", "-D WAVE=32"]]);
}
