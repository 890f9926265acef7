//! A profile by line, against known answers and against the generator's model on the host.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{PATTERNS, list, profiled, sandbox};
use crate::support::generator::Generated;
use crate::support::{Finish, Finished, On, asset};

const TILES: &str =
    "transpose.cl -k tiled --global 64,16 --local 32,8 --arg side=64 --arg in[4096]=iota --arg out[4096]=fill:0";

/// One figure of each of these lines.
fn figures<const N: usize>(profile: &Value, key: &str, lines: [usize; N]) -> [Option<f64>; N] {
    lines.map(|line| list(&profile["lines"]).iter().find(|it| it["line"] == line).and_then(|it| it[key].as_f64()))
}

fn messages(profile: &Value) -> Vec<&str> {
    list(&profile["hot_spots"]).iter().map(|spot| spot["message"].as_str().unwrap()).collect()
}

/// `device` has the flags that choose one. It gives the figures.
pub fn patterns_give_their_known_answers(on: On, device: &str) -> Value {
    let profile = profiled(&sandbox(), on, &format!("{PATTERNS} {device}"));
    assert_eq!(figures(&profile, "executions", [5, 11, 13]), [64.0, 96.0, 0.0].map(Some));
    assert_eq!(figures(&profile, "segments", [5, 6, 7]), [Some(4.0), Some(64.0), None]);
    assert_eq!(figures(&profile, "bank_ways", [7, 9]), [32.0, 1.0].map(Some));
    assert_eq!(figures(&profile, "active_lanes", [10, 11, 13]), [Some(1.0), Some(0.5), None]);
    let sentences = [
        "Line 6 reads `in` with a stride of 256 bytes, so a wave touches 64 segments where 4 would do.",
        "Line 7 writes `tile` with a stride of 128 bytes, so 32 words fall in one bank where 1 would do.",
        "Line 11 leaves 50% of a wave's lanes idle, as its work-items go different ways.",
    ];
    assert_eq!(messages(&profile), sentences);
    let totals = json!({
        "global_bytes_read": 512, "global_bytes_written": 256, "local_bytes_read": 256, "local_bytes_written": 256,
        "pixels_read": 0, "pixels_written": 0, "float_operations": 96,
    });
    assert_eq!(profile["totals"], totals);
    profile["lines"].clone()
}

#[test]
fn patterns_give_the_same_known_answers_on_each_runtime() {
    need!(On::Cpus, On::Rusticl, "clang-16");
    let [intel, others @ ..] = [On::Intel, On::Pocl, On::Rusticl].map(|on| patterns_give_their_known_answers(on, ""));
    assert!(others.iter().all(|lines| *lines == intel));
}

pub fn counts_are_the_generators(on: On, device: &str, seed: u64) {
    let (kernel, sandbox, local) = (Generated::wide(seed, false), sandbox(), [12, 24, 3][seed as usize % 3]);
    sandbox.write("k.cl", &kernel.source);
    let language = if on == On::Intel && seed % 2 == 1 { "--options=-cl-std=CL2.0" } else { "" };
    let profile =
        profiled(&sandbox, on, &format!("k.cl --global 24 --local {local} --arg in=iota --for 8 {language} {device}"));
    let outcome = kernel.run(24, local);
    let figures = |(&line, times): (&usize, &Vec<Vec<usize>>)| {
        let waves =
            |items: &Vec<usize>| BTreeSet::from_iter(items.iter().map(|item| (item / local, item % local / 8))).len();
        let runs = times.iter().map(Vec::len).sum::<usize>();
        (line, json!([runs, runs as f64 / (8 * times.iter().map(waves).sum::<usize>()) as f64]))
    };
    let expected: BTreeMap<_, _> = outcome.runs.iter().map(figures).collect();
    let generated = *expected.keys().next().unwrap()..1000;
    let ours = list(&profile["lines"]).iter().filter(|it| it["executions"] != 0);
    let mut ours: BTreeMap<_, _> =
        ours.map(|it| (it["line"].as_u64().unwrap() as usize, json!([it["executions"], it["active_lanes"]]))).collect();
    // Each call of a helper gives its variable a value.
    for (line, name) in [(3, "sum"), (7, "got"), (1000, "x")] {
        let calls = outcome.writes.iter().flatten().filter(|write| write.line == line && write.name == name).count();
        assert_eq!(
            ours.get(&line).map_or(&json!(0), |it| &it[0]),
            calls,
            "line {line} of seed {seed}:\n{}",
            kernel.source
        );
    }
    ours.retain(|line, _| generated.contains(line));
    assert_eq!(ours, expected, "{on:?}, seed {seed}:\n{}", kernel.source);
}

#[test]
fn generated_kernels_give_the_counts_and_the_lanes_of_their_model() {
    need!(On::Cpus, "clang-16");
    [(On::Intel, 1), (On::Pocl, 3)].into_iter().for_each(|(on, seed)| counts_are_the_generators(on, "", seed));
}

#[test]
fn many_generated_kernels_do_on_every_runtime() {
    need!(On::Cpus, On::Rusticl, "clang-16");
    (4..22).for_each(|seed| {
        counts_are_the_generators([On::Intel, On::Pocl, On::Rusticl][seed as usize / 2 % 3], "", seed)
    });
}

#[test]
fn a_tile_mends_a_transpose_and_padding_mends_the_tile() {
    need!(On::Intel, "clang-16");
    let sandbox = sandbox();
    let naive =
        profiled(&sandbox, On::Intel, "transpose.cl -k naive --global 64,64 --local 32,8 --arg side=64 --for gfx1030");
    assert_eq!(
        messages(&naive),
        ["Line 5 writes `out` with a stride of 256 bytes, so a wave touches 32 segments where 2 would do."]
    );
    assert_eq!((figures(&naive, "segments", [5]), &naive["model"]["wave_size"]), ([Some(17.0)], &json!(32)));

    let [tiled, padded] = ["", "-D PADDING=1"].map(|more| profiled(&sandbox, On::Intel, &format!("{TILES} {more}")));
    assert_eq!(
        messages(&tiled),
        ["Line 21 reads `tile` with a stride of 128 bytes, so 32 words fall in one bank where 1 would do."]
    );
    assert_eq!([&tiled, &padded].map(|it| figures(it, "segments", [18, 21])), [[Some(4.0); 2]; 2]);
    assert_eq!([&tiled, &padded].map(|it| figures(it, "bank_ways", [18, 21])), [[1.0, 32.0].map(Some), [Some(1.0); 2]]);
    assert!(
        messages(&padded).is_empty() && padded["totals"]["global_bytes_read"] == naive["totals"]["global_bytes_read"]
    );
}

#[test]
fn a_large_launch_is_counted_whole_and_modelled_from_a_sample() {
    need!(On::Pocl, "clang-16");
    let sandbox = sandbox();
    sandbox.write("scale.h", "float scaled(global float *a, int i)\n{\n    return 2 * a[i] + 1;\n}\n");
    let kernel = "#include \"scale.h\"
kernel void k(global float *a, int turns)
{
    int i = get_global_id(0);
    if (i == 999999)
        return;
#pragma unroll 2
    for (int turn = 0; turn < turns; turn++)
        if ((turn + i) % 2)
            a[i] = scaled(a, i);
}
";
    sandbox.write("k.cl", kernel);
    let large = profiled(&sandbox, On::Pocl, "k.cl --global 1000000 --arg turns=2");
    assert_eq!(
        figures(&large, "executions", [4, 6, 8, 9, 10, 3]),
        [1e6, 1.0, 999_999.0, 1_999_998.0, 999_999.0, 999_999.0].map(Some)
    );
    assert_eq!(
        json!([large["local"], large["model"]["groups"], large["model"]["sampled_groups"]]),
        json!([[250], 4000, 64])
    );
    assert_eq!(large["totals"]["float_operations"], 1_999_998);

    // No log has room for this loop. Each lane is active in every other turn.
    let flags = "k.cl --global 256 --arg turns=20000";
    let long = profiled(&sandbox, On::Pocl, flags);
    assert_eq!(
        (figures(&long, "active_lanes", [9, 10, 3]), &long["model"]["truncated"]),
        ([1.0, 0.5, 0.5].map(Some), &json!(true))
    );
    let text = sandbox.run(On::Pocl, &format!("profile {flags}")).success().prints("Line 3 of scale.h leaves 50%");
    text.prints("  never").prints("no measured times").prints("followed only at their start");
}

#[test]
fn generic_pointers_vectors_copies_and_faults_are_counted_for_what_they_are() {
    need!(On::Intel, "clang-16");
    let kernel = "float4 get(float4 *from) { return from[get_local_id(0)]; }
kernel void k(global float4 *a, global int *count)
{
    local float4 tile[64];
    event_t copy = async_work_group_copy(tile, a, 64, 0);
    wait_group_events(1, &copy);
    a[get_global_id(0)].x = dot(get(tile), get(a + 64));
    atomic_inc(count + OFFSET);
}
";
    let (sandbox, flags) = (sandbox(), "k.cl --local 64 --arg a[128]=fill:1 --arg count[1]=0 --options=-cl-std=CL2.0");
    sandbox.write("k.cl", kernel);
    let profile = profiled(&sandbox, On::Intel, &format!("{flags} -D OFFSET=0"));
    assert_eq!(
        (figures(&profile, "segments", [1, 7, 8]), figures(&profile, "bank_ways", [1])),
        ([16.0, 16.0, 1.0].map(Some), [Some(4.0)])
    );
    let totals =
        ["global_bytes_read", "global_bytes_written", "local_bytes_read", "local_bytes_written", "float_operations"];
    assert_eq!(totals.map(|key| &profile["totals"][key]), [2 * 1024 + 256, 2 * 256, 1024, 1024, 7 * 64]);
    assert_eq!(profile["not_checked"], json!([]));
    sandbox.run(On::Intel, &format!("profile {flags} -D OFFSET=1")).exits(1).prints("error[out-of-bounds]");
}

#[test]
fn amds_runtime_adds_the_figures_of_the_release_build() {
    need!(On::Amd, On::Intel, "clang-16");
    let sandbox = sandbox();
    // Both runtimes are registered, in AMD's root.
    let script = format!(
        "mkdir -p both && cp /etc/OpenCL/vendors/*.icd {}/*.icd both && OCL_ICD_VENDORS=$PWD/both exec \"$@\"",
        asset("intel/vendors").display()
    );
    let run = |arguments: &str| -> Finished {
        let mut command = sandbox.command(On::Amd, "sh");
        command.args(["-c", &script, "sh", env!("CARGO_BIN_EXE_ocldbg")]).args(arguments.split(' ')).finish()
    };
    let profile = run(&format!("profile {PATTERNS} --for rx6800 --format json")).success().json();
    run("prepare patterns.cl -d gfx1030 --release").success();
    let mut figures = run("stages --format json").json()["builds"][0]["kernels"][0]["resources"].take();
    (figures["dynamic_stack"], figures["limited_by"]) = (false.into(), profile["resources"]["limited_by"].clone());
    assert_eq!((&profile["resources"], &profile["model"]["target"]), (&figures, &json!("gfx1030")));
    run(&format!("profile {PATTERNS} -d gfx1030")).exits(2).says("give --for gfx1030 in place of -d");
    sandbox.run(On::Nothing, &format!("profile {PATTERNS} --for gfx9999")).exits(2).says("such as gfx942");
}
