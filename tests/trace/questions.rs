//! The questions that people bring, each with an answer that is known.

use serde_json::json;

use super::{list, traced};
use crate::support::{On, Sandbox};

fn with(kernel: &str) -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.cl", kernel);
    sandbox
}

#[test]
fn who_wrote_this_element() {
    need!(On::Intel, "clang-16");
    let sandbox = with(
        "void put(global int *row, int at) { row[at] = 7; }
kernel void k(global int *c, global float4 *v, write_only image2d_t picture)
{
    int x = get_global_id(0), y = get_global_id(1), i = y * 8 + x;
    if (i < 60) c[i] = 7;
    if (x == 2 && y > 5) put(c + 30, 7);
    vstore2((float2)(i), 2 * (63 - i) + 1, (global float *)v);
    write_imagef(picture, (int2)(y, x), (float4)(i));
}",
    );
    let wrote = |element: &str| {
        let trace = traced(&sandbox, On::Intel, &format!("k.cl --global 8,8 --wrote {element}"), 0);
        let writers = list(&trace["writers"]).iter().map(|writer| json!([writer["line"], writer["work_item"]]));
        (json!(writers.collect::<Vec<_>>()), trace)
    };
    let (writers, trace) = wrote("c[37]");
    assert_eq!(writers, json!([[5, [5, 4, 0]], [1, [2, 6, 0]], [1, [2, 7, 0]]]));
    assert_eq!(trace["work_item"], json!([5, 4, 0]));
    assert_eq!(wrote("v[1]").0, json!([[7, [6, 7, 0]]]));
    let (writers, trace) = wrote("picture[10]");
    assert_eq!(writers, json!([[8, [1, 2, 0]]]));
    let pixel = list(&trace["events"]).last().unwrap();
    assert_eq!(json!([pixel["name"], pixel["value"]]), json!(["picture[2, 1]", [17.0, 17.0, 17.0, 17.0]]));

    let run = |flags: &str| sandbox.run(On::Intel, &format!("trace k.cl --global 8,8 {flags}"));
    run("--wrote c[61]").success().prints("No work-item wrote c[61].");
    run("--wrote c[64]").exits(2).says("there is no c[64]: c has 64 elements");
    run("--work-item 8").exits(2).says("there is no work-item 8: the launch has those from 0,0 to 7,7");
}

#[test]
fn where_the_first_nan_is_made() {
    need!(On::Intel, On::Pocl, "clang-16");
    let sandbox = with(
        "kernel void k(global const float *a, global float *out, float limit)
{
    int i = get_global_id(0);
    float passed_on = i == 3 ? NAN : a[i];
    float root = sqrt(limit - a[i]) + passed_on * 2;
    float2 ratio = (float2)(1, root) / (float2)(a[i] - limit - 9, 1);
    out[i] = root * root + ratio.x;
}",
    );
    let trace = traced(&sandbox, On::Pocl, "k.cl --arg a=iota --arg limit=40.5 --nan", 1);
    let finding = &trace["findings"][0];
    assert_eq!(
        json!([finding["code"], finding["line"], finding["work_item"], finding["message"], trace["work_item"]]),
        json!(["not-finite", 5, [41, 0, 0], "sqrt(limit - a[i]) makes NaN from -0.5", [41, 0, 0]])
    );
    assert_eq!(list(&trace["findings"]).len(), 1);
    assert!(list(&trace["events"]).iter().any(|event| event["name"] == "root" && event["value"] == "NaN"));
    let run = |flags: &str| sandbox.run(On::Intel, &format!("trace k.cl --nan {flags}"));
    run("--arg a=fill:-5 --arg limit=-5 --global 3").success().prints("No operation made a NaN");
    run("--arg a=fill:3e38 --arg limit=-3e38").exits(1).prints("limit - a[i] makes -inf from -3e38, 3e38");
}

#[test]
fn a_fused_multiply_add_stays_fused() {
    need!(On::Pocl, "clang-16");
    // Rounded apart, each is 0. Fused, it is the product's rounding error, and far from 0 in units of the last place.
    let sandbox = with(
        "kernel void k(global const float *a, global float *out)
{
    float x = a[0], square = a[1];
    out[0] = x * x - square;
    out[1] = -square;
    out[1] += a[0] * x;
}",
    );
    for flag in ["", "--nan"] {
        let flags = format!("k.cl --global 1 --arg a=1.000244140625,1.00048828125 --arg out[2]=fill:0 --ulps 0 {flag}");
        let trace = traced(&sandbox, On::Pocl, &flags, 0);
        assert!(trace["plain_seconds"].is_number());
        let stores = list(&trace["events"]).iter().filter(|event| event["kind"] == "store");
        let stored: Vec<_> = stores.map(|event| event["value"].as_f64().unwrap() as f32).collect();
        assert_eq!([stored[0], stored[2]], [if has_fma() { 2f32.powi(-24) } else { 0.0 }; 2], "{flag}");
    }
}

fn has_fma() -> bool {
    let processor = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    cfg!(target_arch = "aarch64") || processor.split_whitespace().any(|flag| flag == "fma")
}

#[test]
fn which_loop_never_ends() {
    need!(On::Intel, "clang-16");
    let sandbox = with(
        "kernel void k(global int *out)
{
    int i = get_global_id(0), low = 0, high = 64;
    for (int round = 0; round < 100; round++) barrier(CLK_LOCAL_MEM_FENCE);
    do low++; while (low < 100);
    low = 0;
    while (low < high) {
        int middle = (low + high) / 2;
        if (middle < i) low = i == 41 ? middle : middle + 1; else high = middle;
    }
again:
    if (i == 50) goto again;
    out[i] = low;
}",
    );
    let trace = traced(&sandbox, On::Intel, "k.cl --max-steps 100", 1);
    let findings =
        list(&trace["findings"]).iter().map(|found| json!([found["code"], found["line"], found["work_item"][0]]));
    assert_eq!(findings.collect::<Vec<_>>(), [json!(["step-limit", 7, 41]), json!(["step-limit", 12, 50])]);
    assert_eq!(list(&trace["events"]).iter().filter(|event| event["name"] == "middle").count(), 100);
    assert_eq!(list(&trace["events"]).last().unwrap()["name"], "out[41]");
}

const NOISY: &str = "kernel void k(global const float *a, global float *out)
{
    int i = get_global_id(0);
    float third = a[i] / 3;
#if defined(BUG) || defined(POCL_DEVICE_ADDRESS_BITS)
    float unused = 1;
    third = nextafter(third, 100.0f);
    float scale = i == 40 ? 1000 : i == 9 ? 3 : 2;
#else
    third = third;
    float scale = i == 40 ? 2 : i == 9 ? 2 : 2;
#endif
    out[63 - i] = third * scale;
}";

#[test]
fn why_an_output_is_wrong() {
    need!(On::Intel, "clang-16");
    let sandbox = with(NOISY);
    sandbox.write("right.csv", (0..64).rev().map(|i| format!("{}\n", i as f32 / 3.0 * 2.0)).collect::<String>());
    let flags = "k.cl --arg a=iota --expect out=@right.csv --rtol 1e-6 --atol 1e-6";
    sandbox.run(On::Intel, &format!("trace {flags}")).success().prints("The outputs are as expected.");
    let trace = traced(&sandbox, On::Intel, &format!("{flags} -D BUG"), 1);
    let divergence = &trace["divergence"];
    assert_eq!(json!([trace["work_item"], divergence["name"], divergence["line"]]), json!([[40, 0, 0], "out[23]", 13]));
    assert_eq!(divergence["values"][1], 26.666666);
}

#[test]
fn where_two_devices_or_two_sets_of_options_first_disagree() {
    need!(On::Cpus, "clang-16");
    let sandbox = with(NOISY);
    for sides in ["-d intel-cpu -d pocl", "-d intel-cpu --against=-DBUG"] {
        let trace = traced(&sandbox, On::Cpus, &format!("k.cl --arg a=iota {sides}"), 1);
        assert_eq!(trace["work_item"], json!([40, 0, 0]));
        assert_eq!(trace["divergence"], json!({"file": "k.cl", "line": 11, "name": "scale", "values": [2.0, 1000.0]}));
        assert!(list(&trace["other"]["events"]).iter().any(|event| event["name"] == "unused"));
    }
    let run = |flags: &str| sandbox.run(On::Intel, &format!("trace k.cl --arg a=iota {flags}"));
    run("--against=-DBUG --ulps 0 --work-item 3")
        .exits(1)
        .prints("at k.cl:10: third is 1 on intel-cpu, and 1.0000001 on");
    run("--against=-DOTHER").success().prints("The two agree");
}

#[test]
fn a_result_that_the_probes_change_is_a_finding() {
    need!(On::Intel, "clang-16");
    // The optimiser takes the sum to be greater, as it may not overflow. With probes it wraps.
    let sandbox = with("kernel void k(global int *out, int n) { out[0] = n + 1 > n; }");
    let trace = traced(&sandbox, On::Intel, "k.cl --global 1 --arg n=2147483647", 1);
    let codes: Vec<_> = list(&trace["findings"]).iter().map(|finding| &finding["code"]).collect();
    assert_eq!(codes, ["integer-overflow", "result-changed"]);
    assert!(trace["findings"][1]["message"].as_str().unwrap().starts_with("out[0] is 0 with probes and 1 without"));
}
