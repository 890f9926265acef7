//! The injected library, held to Khronos's headers and to what loaders do.

use std::fs;

use regex_lite::Regex;

use super::{names, run, sandbox};
use crate::support::{Finish, On, Sandbox, repo};

/// How a Rust type of `api.rs` is passed: as a pointer, or as an integer of some width.
fn passed_as(rust: &str) -> &str {
    match rust {
        "u32" => "uint32_t",
        "Status" => "int32_t",
        "usize" | "u64" => "uint64_t",
        "Handle" | "Notify" | "EventNotify" => "void *",
        _ if rust.starts_with('*') => "void *",
        _ => panic!("no C type for {rust}"),
    }
}

#[test]
fn each_slot_and_signature_is_that_of_the_headers() {
    need!("clang-16");
    let api = fs::read_to_string(repo().join("comgr-capture/inject/api.rs")).unwrap();
    let mut source = String::from(
        "#define CL_TARGET_OPENCL_VERSION 300
        #include <CL/cl_icd.h>
        template <class T> struct Passed { using As = T; };
        template <class T> struct Passed<T *> { using As = void *; };
        template <class R, class... A> auto passed(R (*)(A...)) -> typename Passed<R>::As (*)(typename Passed<A>::As...);\n",
    );
    let function = Regex::new(r"(\d+) (cl\w+)\((.*)\) -> (\w+)").unwrap();
    for (_, [slot, name, parameters, result]) in function.captures_iter(&api).map(|found| found.extract()) {
        let parameters: Vec<_> = parameters.split(", ").map(|one| passed_as(one.split_once(": ").unwrap().1)).collect();
        // Its callers look at no result.
        let result = if name == "clSVMFree" { "void" } else { passed_as(result) };
        let parameters = parameters.join(", ");
        source += &format!(
            "static_assert(__builtin_offsetof(cl_icd_dispatch, {name}) == {slot} * sizeof(void *));
            static_assert(__is_same(decltype(passed({name})), {result} (*)({parameters})));\n"
        );
    }
    assert_eq!(
        source.matches("offsetof").count(),
        api.lines().filter(|line| line.contains(" cl") && line.ends_with(';')).count()
    );
    // The calls that are only watched for errors are passed on by the number of their arguments.
    let errors = fs::read_to_string(repo().join("comgr-capture/inject/errors.rs")).unwrap();
    source += "template <class R, class... A> constexpr int arity(R (*)(A...)) { return sizeof...(A); }
        template <class R, class... A> auto result(R (*)(A...)) -> typename Passed<R>::As;\n";
    let watched: Vec<_> = function.captures_iter(&errors).map(|found| found.extract().1).collect();
    assert!(watched.len() > 50);
    for [slot, name, parameters, result] in watched {
        let (arity, result) = (parameters.split(' ').count(), passed_as(result));
        source += &format!(
            "static_assert(__builtin_offsetof(cl_icd_dispatch, {name}) == {slot} * sizeof(void *));
            static_assert(arity({name}) == {arity} && __is_same(decltype(result({name})), {result}));\n"
        );
    }
    let sandbox = Sandbox::with(&[]);
    let compile = |source: &str| {
        sandbox.write("slots.cpp", source);
        sandbox.command(On::Nothing, "clang-16").args(["-std=c++17", "-fsyntax-only", "-w", "slots.cpp"]).finish()
    };
    compile(&source).success();
    compile(&source.replace("clBuildProgram) == 30", "clBuildProgram) == 31")).exits(1);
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
