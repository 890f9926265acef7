//! Where the traced program comes from, and what is refused.

use serde_json::json;

use super::{list, traced};
use crate::run::applications::PYTHON;
use crate::support::{Finish, On, Sandbox, fixture};

#[test]
fn a_programs_second_launch_of_two_linked_units_is_recorded_and_traced() {
    need!(On::Intel, "clang-16", PYTHON);
    let sandbox = Sandbox::with(&[]);
    let program = format!("{PYTHON} {}", fixture("hosts/linked_units.py").display());
    let finished = sandbox.run(On::Intel, &format!("trace --format json --work-item 3 --launch shift:2 -- {program}"));
    // The first launch makes a[4] 1050.
    let trace = finished.success().says("11510\n").says("ocldbg trace ocldbg-out/shift.launch.json").json();
    let returned = list(&trace["events"]).iter().filter(|event| event["kind"] == "return").map(|event| &event["value"]);
    assert_eq!(returned.collect::<Vec<_>>(), [100, 1150, 1]);
    assert_eq!(list(&trace["events"]).last().unwrap()["value"], 11510);

    (sandbox.run(On::Intel, "trace ocldbg-out --work-item 0 --arg by=-1").exits(1))
        .prints("a[i % 8] reads a[-1], and a has 8 elements")
        .prints("return a[i % 8] + same_name();");
    sandbox.run(On::Intel, "trace ocldbg-out --emit probed.cl").success().says("Wrote probed.2.cl");
    assert!(sandbox.read("probed.2.cl").contains("neighbour") && !sandbox.read("probed.cl").contains("GAIN"));
}

#[test]
fn the_program_is_the_one_that_the_device_compiles() {
    need!(On::Intel, On::Pocl, On::Amd, "clang-16");
    let sandbox = Sandbox::with(&[]);
    sandbox.write(
        "pocl.h",
        "#if __has_builtin(__builtin_expect) && !__has_builtin(__builtin_nothing)\n#define VENDOR 2\n#endif\n",
    );
    // With a byte order mark, Windows' line ends, and a comment and a string in Latin-1.
    let kernel = b"\xef\xbb\xbf// caf\xe9\n#ifndef M_PI_F\n#error the header's macros are missing\n#endif
#if defined(__AMDGCN__)\n#define VENDOR __builtin_amdgcn_readfirstlane(1030)
#elif defined(POCL_DEVICE_ADDRESS_BITS)\n#include \"pocl.h\"\n#else\n#define VENDOR 1\n#endif
kernel void k(global int *out)\n{\n    out[0] = VENDOR * 1000 + __LINE__ + \"\xe9\"[0] * FACTOR;\n}\n";
    sandbox.write("k.cl", kernel.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]));
    for (on, value) in [(On::Intel, 1014 - 46), (On::Pocl, 2014 - 46)] {
        let trace = traced(&sandbox, on, "k.cl --global 1 -D 'FACTOR=(1 + 1)'", 0);
        let store = list(&trace["events"]).last().unwrap();
        assert_eq!(json!([store["line"], store["value"]]), json!([14, value]));
    }
    sandbox.run(On::Amd, "trace k.cl -D FACTOR=2 -d gfx1030 --emit probed.cl").success();
    assert!(sandbox.read("probed.cl").contains("__builtin_amdgcn_readfirstlane(1030)"));
    sandbox.run(On::Amd, "prepare probed.cl -d gfx1030 --keep-opt").success();
    sandbox.run(On::Amd, "trace k.cl -D FACTOR=2 -d gfx1030").exits(2).says("offline");
}

/// No AMD GPU runs it here. But where the compiler can see that a check holds, it leaves no report in the code.
#[test]
fn a_local_pointer_of_32_bits_may_lie_before_its_array() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&[]);
    for (index, is_reported) in [(1, false), (0, true)] {
        let body = format!("local float tile[64]; volatile local float *a = tile - 1; a[{index}] = 1;");
        sandbox.write("k.cl", format!("kernel void k(void) {{ {body} }}"));
        sandbox.run(On::Amd, "trace k.cl -d gfx942 --ignore data-race,uninitialised --emit probed.cl").success();
        sandbox.run(On::Amd, "prepare probed.cl -d gfx942 --release").success();
        let code = sandbox.run(On::Nothing, "show asm -k k").success().stdout;
        assert_eq!(
            [code.contains("__ocldbg_append@"), code.contains("ds_write_b32")],
            [is_reported, !is_reported],
            "{code}"
        );
    }
}

#[test]
fn what_cannot_be_traced_is_refused_with_its_cause() {
    need!(On::Intel, "clang-16");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.write("wrong.cl", "kernel void k(global int *v) { v[0] = nothing; }");
    for flags in ["", "--emit out.cl"] {
        sandbox.run(On::Intel, &format!("trace wrong.cl {flags}")).exits(1).says("undeclared identifier 'nothing'");
    }
    sandbox.run(On::Intel, "trace vecadd.cl --options=-cl-std=CLC++").exits(2).says("only OpenCL C can be traced");
    sandbox.run(On::Intel, "trace vecadd.cl --line vecadd.cl:99").exits(2).says("nothing to record at vecadd.cl:99");
    sandbox.run(On::Intel, "trace vecadd.cl --html ./vecadd.cl").exits(2).says("is an input of this command");
    let without_clang = |line| sandbox.ocldbg(On::Intel, line).env("PATH", "/nowhere").finish();
    without_clang("trace vecadd.cl").exits(2).says("clang was not found").says("sudo apt install clang");
    without_clang("doctor").prints("clang, which tracing needs, is not installed");
    sandbox.assert_no_trace(&["vecadd.cl", "wrong.cl"]);
}
