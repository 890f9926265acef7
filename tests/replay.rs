//! Recording launches on PoCL, and replaying, sanitising and debugging them elsewhere.

mod executables;
mod gpus;
mod layouts;
mod recorder;
mod references;
mod sanitiser;
mod structs;
mod variations;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::run::applications::{HASHCAT, PYTHON};
use crate::support::{Finish, On, Sandbox, fixture};

fn launches() -> Sandbox {
    let sandbox = Sandbox::with(&["arguments.cl"]);
    sandbox.compile_host("launches", &["-lOpenCL"]);
    sandbox
}

/// Records a scenario of `launches.c`, which prints `result` with and without ocldbg. Gives the launch.
fn record(sandbox: &Sandbox, on: On, scenario: &str, kernel: &str, result: &str) -> Value {
    assert_eq!(sandbox.command(on, "./launches").arg(scenario).finish().success().stdout, result);
    let recorded = sandbox.run(on, &format!("run --record {kernel} -- ./launches {scenario}")).success();
    assert_eq!(recorded.never_warns().stdout, result);
    sandbox.json(format!("ocldbg-out/{kernel}.launch.json"))
}

fn edit(sandbox: &Sandbox, file: &str, change: impl FnOnce(&mut Value)) {
    let mut launch = sandbox.json(file);
    change(&mut launch);
    sandbox.write(file, launch.to_string());
}

fn python(sandbox: &Sandbox, code: &str) -> String {
    sandbox.command(On::Nothing, PYTHON).args(["-c", &format!("import numpy as np\n{code}")]).finish().success().stdout
}

#[test]
fn every_kind_of_argument_is_recorded_and_replays_after_a_move() {
    need!(On::Cpus, "cc");
    let sandbox = launches();
    let launch = record(&sandbox, On::Pocl, "mixed", "mixed", "out[37] = 828.75\n");
    let arguments: Vec<_> = launch["arguments"].as_array().unwrap().iter().map(Value::to_string).collect();
    insta::assert_snapshot!(arguments.join("\n"), @r#"
    {"kind":"buffer","memory":"out","name":"out"}
    {"kind":"buffer","memory":"same","name":"same"}
    {"kind":"buffer","memory":"same","name":"again"}
    {"kind":"null","name":"absent"}
    {"kind":"buffer","memory":"hidden","name":"hidden"}
    {"kind":"buffer","memory":"low","name":"low","region":{"offset":0,"size":256}}
    {"kind":"buffer","memory":"low","name":"high","region":{"offset":1024,"size":256}}
    {"kind":"buffer","memory":"host","name":"host"}
    {"kind":"local","name":"shared","size":32}
    {"kind":"scalar","name":"small","type":"char","value":-3}
    {"kind":"scalar","name":"vector","type":"float4","value":[1.0,2.0,3.0,0.25]}
    {"hex":"0a00000000000040","kind":"bytes","name":"by"}
    "#);
    assert_eq!([&launch["global"], &launch["local"], &launch["offset"]], [&json!([64]), &json!([8]), &json!([16])]);

    fs::create_dir(sandbox.path("bug report")).unwrap();
    for name in ["mixed.launch.json", "mixed.launch"] {
        fs::rename(sandbox.path("ocldbg-out").join(name), sandbox.path("bug report").join(name)).unwrap();
    }
    fs::remove_dir_all(sandbox.path("ocldbg-out")).unwrap();
    fs::remove_file(sandbox.path("arguments.cl")).unwrap();
    let replayed = sandbox.run(On::Intel, "replay 'bug report/mixed.launch.json' --save saved").success();
    insta::assert_snapshot!(replayed.stdout, @r"
    out     float[64]  as recorded
    same    int[64]    as recorded
    hidden  int[64]    as recorded
    low     int[64]    as recorded
    high    int[64]    as recorded
    host    float[64]  as recorded
    ");
    assert_eq!(
        python(&sandbox, "a = np.load('saved/out.npy'); print(a.dtype, a.shape, a[37])"),
        "float32 (64,) 828.75\n"
    );
    sandbox.run(On::Intel, "replay 'bug report/mixed.launch.json' --sanitize").success().prints("0 faults");
}

#[test]
fn units_compiled_apart_and_joined_strings_are_built_again() {
    need!(On::Cpus, "cc");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.compile_host("scenarios", &["-lOpenCL"]);
    for (scenario, kernel) in [("linked", "summed"), ("joined", "vecadd")] {
        sandbox.run(On::Pocl, &format!("run --record {kernel} -- ./scenarios {scenario}")).success();
        for on in [On::Intel, On::Pocl] {
            sandbox
                .run(on, &format!("replay ocldbg-out/{kernel}.launch.json"))
                .success()
                .prints("c  float[64]  as recorded");
        }
    }
}

#[test]
fn images_and_samplers() {
    need!(On::Cpus, "cc");
    let sandbox = launches();
    let launch = record(&sandbox, On::Pocl, "pictures", "pictures", "out[2][7] = 284\n");
    let deep =
        json!({"type": "image3d", "channel_order": "rgba", "channel_type": "unsigned_int8", "extent": [8, 4, 2]});
    assert_eq!(launch["memory"]["deep"]["image"], deep);
    let file = "ocldbg-out/pictures.launch.json";
    sandbox.run(On::Intel, &format!("replay {file} --save saved")).success().prints("out   float4[32]  as recorded");
    assert_eq!(python(&sandbox, "a = np.load('saved/out.npy'); print(a.shape, a[2, 7, 0])"), "(4, 8, 4) 284.0\n");

    edit(&sandbox, file, |launch| launch["arguments"][2]["addressing"] = "clamp_to_edge".into());
    sandbox.run(On::Intel, &format!("replay {file}")).exits(1).prints("4 of 32 differ").prints("--work-item 7,0");
}

#[test]
fn wait_lists_and_out_of_order_queues_neither_deadlock_nor_blur_the_recording() {
    need!(On::Cpus, "cc");
    let sandbox = launches();
    for on in [On::Pocl, On::Intel] {
        let launch = record(&sandbox, on, "events", "increment", "42 from a kernel\n");
        for (when, value) in [("before", 41i32), ("after", 42)] {
            let file = launch["memory"]["values"][when]["file"].as_str().unwrap();
            assert_eq!(fs::read(sandbox.path("ocldbg-out").join(file)).unwrap(), value.to_le_bytes().repeat(64));
        }
    }
}

#[test]
fn what_cannot_be_recorded_is_named() {
    need!(On::Cpus, "cc");
    let sandbox = launches();
    sandbox
        .run(On::Intel, "run --record increment -- ./launches svm")
        .success()
        .says("values is not recorded: it points to the host's own memory")
        .never("Recorded");
    sandbox.run(On::Intel, "replay ocldbg-out").exits(2).says("--arg values=VALUE");
    sandbox.run(On::Intel, "replay ocldbg-out --arg values=iota").success().prints("1, 2, 3");
    sandbox.run(On::Intel, "run --record mixed:2 -- ./launches mixed").exits(2).says("never happened").says("mixed: 1");
    sandbox.run(On::Intel, "run --record mixed -- ./launches mixed").success();
    sandbox.run(On::Intel, "replay ocldbg-out").exits(2).says("increment.launch.json").says("mixed.launch.json");
}

#[test]
fn a_launch_that_crashes_is_still_recorded() {
    need!(On::Cpus, "cc");
    let sandbox = launches();
    sandbox.run(On::Pocl, "run --record wild -- ./launches crash").exits(139).says("only the inputs are saved");
    assert_eq!(fs::read(sandbox.path("ocldbg-out/wild.launch/0-values.before.bin")).unwrap(), 7i32.to_le_bytes());
    sandbox.run(On::Intel, "replay ocldbg-out/wild.launch.json").exits(1).prints("crashed");
    sandbox.run(On::Intel, "replay ocldbg-out/wild.launch.json --sanitize").exits(1).prints("arguments.cl:33");
}

const SECOND: &str = "ocldbg-out/vecadd.launch.json";

fn second_pyopencl_launch() -> Sandbox {
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    let host = fixture("hosts/add_twice.py");
    sandbox
        .run(On::Pocl, &format!("run --record vecadd:2 -- {PYTHON} {}", host.display()))
        .success()
        .prints("c[37] = 237");
    sandbox
}

#[test]
fn a_second_pyopencl_launch_replays_and_debugs_and_a_changed_kernel_differs() {
    need!(On::Cpus, "gdb", PathBuf::from("/usr/lib/python3/dist-packages/pyopencl"));
    let sandbox = second_pyopencl_launch();
    sandbox.run(On::Intel, &format!("replay {SECOND}")).success().prints("c  float[64]  as recorded");
    let debug = format!("debug {SECOND} -b vecadd.cl:6 --work-item 37 --batch --ex 'print b[gid]' --ex 'print c[gid]'");
    sandbox.run(On::Intel, &debug).success().prints("$1 = 200").prints("$2 = 137");

    let source = format!("ocldbg-out/{}", sandbox.json(SECOND)["program"]["units"][0]["sources"][0].as_str().unwrap());
    let original = sandbox.read(&source);
    sandbox.write(&source, original.replace("b[gid];", "b[gid] + (gid >= 37 && gid < 40);"));
    insta::assert_snapshot!(sandbox.run(On::Intel, &format!("replay {SECOND}")).exits(1).stdout, @r"
    a  float[64]  as recorded
    b  float[64]  as recorded
    c  float[64]  3 of 64 differ

      c[37]: recorded 237.0, now 238.0
      c[38]: recorded 238.0, now 239.0
      c[39]: recorded 239.0, now 240.0
      largest error: 1.00e0 absolute, 4.22e-3 relative

    Next: ocldbg debug ocldbg-out/vecadd.launch.json --work-item 37
    ");
    sandbox.write(&source, original.replace("a[gid] + b[gid]", "nextafter(a[gid] + b[gid], 0.0f)"));
    sandbox.run(On::Intel, &format!("replay {SECOND} --ulps 1")).success();
    let strict = sandbox.run(On::Intel, &format!("replay {SECOND} --ulps 0 --format json")).exits(1).json();
    assert_eq!(strict["outputs"][2]["comparison"]["differing"], 64);
    sandbox.write(&source, original.replace("b[gid]", "nothing"));
    sandbox.run(On::Intel, &format!("replay {SECOND}")).exits(1).prints("vecadd.cl:6:");
}

#[test]
fn a_damaged_launch_gets_its_cause() {
    need!(On::Cpus, PathBuf::from("/usr/lib/python3/dist-packages/pyopencl"));
    let sandbox = second_pyopencl_launch();
    let refused = |cause: &str| sandbox.run(On::Intel, &format!("replay {SECOND}")).exits(2).says(cause);
    let sound = sandbox.read(SECOND);
    let edits: [(&str, Value, &str); 8] = [
        ("/format", json!(2), "upgrade ocldbg"),
        ("/memory/a/before/file", json!("../vecadd.cl"), "leaves the folder"),
        ("/program/units/0/sources/0", json!("/etc/hostname"), "leaves the folder"),
        (
            "/arguments/0",
            json!({"name": "a", "kind": "bytes", "hex": "1000000000000000"}),
            "does not fit its parameter",
        ),
        ("/arguments/0/memory", json!("z"), "no buffer named \"z\""),
        ("/kernel", json!("other"), "it has: vecadd"),
        ("/local", json!([1 << 20]), "work-group size of 1048576"),
        ("/global", json!([0]), "at least 1"),
    ];
    for (pointer, value, cause) in edits {
        edit(&sandbox, SECOND, |launch| *launch.pointer_mut(pointer).unwrap() = value);
        refused(cause);
        sandbox.write(SECOND, &sound);
    }
    sandbox.write(SECOND, format!("\u{feff}{}", sound.replace('\n', "\r\n")));
    sandbox.run(On::Intel, &format!("replay {SECOND}")).success();

    let data = "ocldbg-out/vecadd.launch/0-a.before.bin";
    sandbox.write(data, [0; 100]);
    refused("has 100 bytes");
    sandbox.write(data, [0; 256]);
    refused("has changed since it was saved");
}

#[test]
fn a_missing_extension_is_named() {
    need!(On::Cpus);
    let sandbox = Sandbox::with(&[]);
    let kernel = "#pragma OPENCL EXTENSION cl_intel_subgroups : enable\nkernel void k(global int *v)\n{\n    v[0] = get_sub_group_size();\n}\n";
    sandbox.write("k.cl", kernel);
    sandbox.run(On::Intel, "replay k.cl").success();
    sandbox.run(On::Cpus, "replay ocldbg-out/debug/k.launch.json -d oclgrind").exits(2).says("cl_intel_subgroups");
}

#[test]
fn a_hashcat_kernel_moves_from_pocl_to_intel() {
    need!(On::Cpus, "hashcat");
    let sandbox = Sandbox::with(&[]);
    sandbox.run(On::Pocl, &format!("run --only m00000_sxx --record m00000_sxx -- {HASHCAT}")).success().prints(":abc");
    let file = "ocldbg-out/m00000_sxx.launch.json";
    // Intel's optimiser would take minutes over it.
    edit(&sandbox, file, |launch| {
        let options = &mut launch["program"]["units"][0]["options"];
        *options = format!("{} -cl-opt-disable", options.as_str().unwrap()).into();
    });
    let replayed = sandbox.run(On::Intel, &format!("replay {file} --format json")).success().json();
    assert!(replayed["outputs"].as_array().unwrap().iter().all(|output| output["comparison"]["differing"] == 0));
    // It is built from the launch's own headers, not from those that hashcat installs.
    sandbox.write("ocldbg-out/m00000_sxx.launch/sources/usr/share/hashcat/OpenCL/inc_hash_md5.cl", "#error the copy\n");
    sandbox.run(On::Intel, &format!("replay {file}")).exits(1).prints("the copy");
}
