//! `show registers`, `show cfg` and `show passes`, on kernels whose answers are known.

use serde_json::{Value, json};

use super::agreement::list;
use super::{amd_blur, blur, prepare, view};
use crate::support::{Finish, Newer, On, Sandbox};

fn json(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.run(On::Nothing, &format!("{arguments} --format json")).success().json()
}

#[test]
fn live_registers_are_those_counted_by_hand() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("views/pressure.cl", "k.cl");
    sandbox.run(On::Amd, "prepare k.cl -d gfx942 -d gfx1030 --release").success();
    let function = |flags: &str| json(&sandbox, &format!("show registers {flags}"))["functions"][0].take();
    for choice in ["-d gfx942", "-d gfx1030", "-d gfx942 --stage binary"] {
        for (kernel, live, defined) in [
            ("five", 5, json!([[10, 3], [11, 2]])),
            ("pairs", 2, json!([[19, 2]])),
            ("carried", 3, json!([[32, 2], [28, 1]])),
        ] {
            let peak = &function(&format!("-k {kernel} {choice}"))["peaks"]["vector"];
            let lines = list(&peak["definitions"]).iter().map(|it| json!([it["source"]["line"], it["live"]]));
            assert_eq!((&peak["live"], lines.collect::<Value>()), (&live.into(), defined), "{kernel} {choice}");
        }
    }

    // The compiler counts the registers that it spills, and we the instructions.
    let spilled = function("-k spilled -d gfx1030");
    let sum = |key: &str| list(&spilled["spills"]).iter().map(|line| line[key].as_u64().unwrap()).sum::<u64>();
    let stages = json(&sandbox, "stages -d gfx1030");
    let stated = list(&stages["builds"][0]["kernels"]).iter().find(|kernel| kernel["name"] == "spilled").unwrap();
    assert!(sum("vector_spills") > 0 && sum("vector_reloads") > 0);
    assert_eq!(stated["resources"]["vgpr_spills"], sum("vector_spills"));
    let text = sandbox.run(On::Nothing, "show registers -k spilled -d gfx1030 --line 42").success();
    text.prints("0  k.cl:42  for (int i").prints(" spill  buffer_store_dword").never("Not known");

    // Which register it reads is decided as it runs.
    sandbox
        .write("k.cl", r#"kernel void k(global int *p) { __asm__("v_movrels_b32 %0, %1" : "=v"(p[1]) : "v"(p[0])); }"#);
    sandbox.run(On::Amd, "prepare k.cl -d gfx1030 --release").success();
    sandbox.run(On::Nothing, "show registers").success().prints("Not known: v_movrels_b32");
}

#[test]
fn variables_in_scratch_are_named_with_the_lines_that_keep_them_there() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("gpus/private-array.cl", "k.cl");
    sandbox.run(On::Amd, "prepare k.cl -d gfx942 -d gfx1030 --release").success();
    for device in ["gfx942", "gfx1030"] {
        let in_scratch = |kernel: &str| {
            let shown = json(&sandbox, &format!("show registers -k {kernel} -d {device}"));
            let causes = |variable: &Value| {
                list(&variable["causes"]).iter().map(|it| json!([it["cause"], it["source"]["line"]])).collect::<Value>()
            };
            let variables = list(&shown["functions"][0]["scratch"]).iter();
            variables.map(|it| json!([it["name"], it["source"]["line"], causes(it)])).collect::<Value>()
        };
        assert_eq!(in_scratch("smooth"), json!([["window", 4, [["index", 7]]]]), "{device}");
        let expected = json!([["many", 19, [["index", 14]]], ["passed", 21, [["address", 23]]]]);
        assert_eq!(in_scratch("others"), expected, "{device}");
    }
    (sandbox.run(On::Nothing, "show registers -k smooth -d gfx942").success()).prints(
        "  In scratch: window, [96 x float], declared at k.cl:4\n    an index that is not constant, at k.cl:7  ",
    );
}

#[test]
fn blocks_and_loops_in_each_format_and_language() {
    need!(On::Amd, On::Intel, On::Pocl);
    let source = "kernel void k(global volatile int *p, int n, int m)\n{\n    #pragma nounroll\n    for (int i = 0; i < n; i++)\n\
                  #pragma nounroll\n        for (int j = 0; j < m; j++)\n            p[j] = i; // \"&\\n\n}\n";
    for (on, flags, stages) in
        [(On::Amd, "-d gfx942", "ir asm binary"), (On::Intel, "", "asm object"), (On::Pocl, "", "ir-frontend")]
    {
        let sandbox = Sandbox::with(&[]);
        sandbox.write("k.cl", source);
        prepare(&sandbox, on, &format!("k.cl {flags}"));
        for stage in stages.split(' ') {
            let function = &json(&sandbox, &format!("show cfg --stage {stage}"))["functions"][0];
            let loops: Value =
                list(&function["loops"]).iter().map(|it| json!([it["depth"], it["source"]["line"]])).collect();
            assert_eq!(loops, json!([[1, 4], [2, 6]]), "{on:?} {stage}");
        }
        sandbox
            .run(On::Nothing, "show cfg")
            .success()
            .prints("back to B")
            .prints("k.cl:6  for (int j")
            .prints("returns");
        let dot = view(&sandbox, "show cfg --format dot");
        assert!(dot.starts_with("digraph") && dot.contains(r#"k.cl:7  p[j] = i; // \"&amp;\\n\l"#), "{dot}");
        if on == On::Intel {
            sandbox.run(On::Nothing, "show registers").exits(2).says("only for AMD GPUs");
            sandbox.run(On::Nothing, "show asm --format dot").exits(2).says("only for `show cfg`");
        }
    }
}

const DYING: &str = "\
int helper(int x)
{
    int square = x * x;
    return square / 3;
}

kernel void k(global int *p, int n)
{
    int unused = helper(n);
    p[0] = 1;
    int zero = n - n;
    if (zero)
        p[7] = 5;
    for (int i = 0; i < n; i++)
        unused += i;
    p[0] = 2;
}

kernel void other(global int *p) { *p = helper(*p); }
";

/// The pass after which `line` is last among the kernel's own instructions, by dumps that each have all the metadata.
fn exact_remover(dumps: &str, line: u32) -> String {
    let has_line = |dump: &&str| {
        let body = dump.split("\ndefine ").find(|function| function.lines().next().unwrap().contains("@k("));
        let mut nodes = body
            .unwrap()
            .split("\n}")
            .next()
            .unwrap()
            .split("!dbg !")
            .skip(2)
            .map(|rest| rest.split([',', '\n']).next().unwrap());
        let location = |node: &str| dump.split(&format!("\n!{node} = ")).nth(1).unwrap().lines().next().unwrap();
        let call = |location: &&str| Some(location.split_once("inlinedAt: !")?.1.trim_end_matches(')').to_owned());
        let stack = |node| std::iter::successors(Some(location(node)), |inner| call(inner).map(|node| location(&node)));
        nodes.any(|node| stack(node).any(|location| location.contains(&format!("!DILocation(line: {line},"))))
    };
    let dumps: Vec<_> =
        dumps.split("*** IR Dump After ").skip(1).filter(|dump| dump.contains("target triple")).collect();
    dumps[dumps.iter().rposition(has_line).unwrap() + 1].split(' ').next().unwrap().into()
}

#[test]
fn the_pass_that_removed_a_line_is_the_one_that_llvms_own_dumps_show() {
    need!(On::Amd, "cc");
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.cl", DYING);
    sandbox.run(On::Amd, "prepare k.cl -d gfx942 --release").success();
    sandbox.run(On::Nothing, "show passes -k k").exits(2).says("only by `ocldbg prepare --passes`");
    sandbox.run(On::Amd, "prepare k.cl -d gfx942 --release --passes").success().never("unchanged");
    let fate = |line: u32| {
        let shown = json(&sandbox, &format!("show passes -k k --line {line}"));
        shown["line"]["by"]
            .as_u64()
            .map_or(shown["line"]["fate"].clone(), |by| shown["passes"][by as usize - 1]["pass"].clone())
    };
    assert_eq!([2, 16].map(fate), ["never", "kept"]);
    // The helper's lines live on in the other kernel, and go from this one with the call.
    assert_eq!(fate(3), fate(9));
    assert_eq!(json(&sandbox, "show passes -k other --line 3")["line"]["fate"], "kept");
    // A later LLVM prints every line, and its kernel is a stub that the dumps below would not follow.
    let is_inferred = json(&sandbox, "show passes -k k --line 10")["line"]["inferred"] == true;
    assert_eq!(is_inferred, !Newer::Rocm7.is_in_use());
    sandbox.run(On::Nothing, "show passes -k k --line 10").success().prints("\n-   store i32 1, ptr");
    if is_inferred {
        sandbox.compile_host("build", &["-lOpenCL"]);
        let options = "-Wf,-gline-tables-only -Wb,-print-changed=quiet -Wb,-print-module-scope";
        let mut host = sandbox.command(On::Amd, "./build");
        let dumps =
            host.args(["source", "k.cl", options, "k.bin"]).env("HOST_DEVICE", "gfx942").finish().success().stderr;
        for line in [3, 4, 9, 10, 11, 12, 13, 14, 15] {
            let (shown, exact) =
                (json(&sandbox, &format!("show passes -k k --line {line}")), exact_remover(&dumps, line));
            let [first, last] = [0, 1].map(|end| shown["line"]["within"][end].as_u64().unwrap() as usize);
            assert!((first..=last).any(|pass| shown["passes"][pass - 1]["pass"] == exact), "line {line}");
            // LLVM 19 merges that line's branch with one that reads the same, so only the range is right.
            let likely = if line == 12 { Newer::Comgr6.gives("GVNPass", &exact) } else { &exact };
            assert_eq!(fate(line), likely, "line {line}");
        }
    }

    let listed = sandbox.run(On::Nothing, "show passes -k k").success();
    listed.prints("(front end)").prints("SROAPass").prints("amdgpu-isel").never("other");
    sandbox.run(On::Nothing, "show passes -k k --pass sroa").success().prints(" = alloca i32").never("isel");
    sandbox.run(On::Nothing, "show passes -k k --pass 9999").exits(2).says("without --pass they are listed");
    sandbox.run(On::Nothing, "show passes").exits(2).says("-k other");

    let archive = sandbox.path("ocldbg-out/k/gfx942/k.passes.zst");
    let bytes = std::fs::read(&archive).unwrap();
    assert!(bytes.len() < 20_000, "{}", bytes.len());
    std::fs::write(&archive, &bytes[..bytes.len() - 9]).unwrap();
    sandbox.run(On::Nothing, "show passes -k k").exits(2).says("are damaged");
}

#[test]
fn the_passes_of_one_kernel_are_those_that_it_has_among_all() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&[]);
    // The source does not tell this helper's symbol.
    sandbox.write("k.cl", DYING.replacen("int helper", "__attribute__((overloadable)) int helper", 1));
    sandbox.write("lone.cl", "kernel void lone(global int *p) { *p = 1; }");
    sandbox.run(On::Amd, "prepare k.cl -d gfx942 --release --passes -o all").success();
    let prepared = sandbox.run(On::Amd, "prepare --passes=k,typo k.cl lone.cl -d gfx942 --release").success();
    prepared.says("--passes names typo, which is no kernel").never("has no passes");
    for flags in ["", "--line 3", "--line 10", "--pass instcombine"] {
        let [one, all] = ["ocldbg-out", "all"].map(|dir| view(&sandbox, &format!("show passes {dir} -k k {flags}")));
        assert_eq!(one, all);
        assert!(!flags.is_empty() || one.contains("_Z6helperi"));
    }
    sandbox.run(On::Nothing, "show passes -k other").exits(2).says("`ocldbg prepare --passes=other` keeps them");
    sandbox.run(On::Nothing, "show passes -k lone").exits(2).says("only by `ocldbg prepare --passes`");
    // The earlier build is not reused for another kernel.
    sandbox.run(On::Amd, "prepare --passes=other k.cl -d gfx942 --release").success();
    sandbox.run(On::Nothing, "show passes -k other").success();
}

#[test]
fn keeping_the_passes_changes_no_stage_and_other_runtimes_say_why_they_have_none() {
    need!(On::Amd, On::Cpus);
    let sandbox = amd_blur("--keep-opt -o plain");
    sandbox.run(On::Amd, "prepare blur.cl -d gfx942 --keep-opt --passes -j 1").success();
    sandbox.run(On::Nothing, "diff plain ocldbg-out --all").success();
    sandbox.run(On::Nothing, "show passes -k blur --line 12").success().prints("removed by pass").never("dbg");

    let sandbox = blur();
    let prepared = sandbox.run(On::Cpus, "prepare blur.cl -d pocl -d intel-cpu --passes").success();
    prepared.says("blur for pocl has no passes: PoCL refuses").says("blur for intel-cpu has no passes");
    sandbox.run(On::Nothing, "show passes -d pocl -k blur").exits(2).says("PoCL refuses options for LLVM");
    sandbox.run(On::Nothing, "stages -d pocl").success().prints("unavailable  PoCL refuses");
}
