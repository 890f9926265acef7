//! pyopencl's own test suite and clpeak under `run --find all`. Their results stay, and each finding is one that is known to be real.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::applications::PYTHON;
use crate::support::{Finish, Finished, On, Sandbox, asset};

/// The code and the kernel of each real finding, and the start of the name of the test that has it.
const IN_PYOPENCL: &[[&str; 3]] = &[
    // The scan's barrier lacks the flag for global memory. `trace::libraries` adds it, and the finding goes.
    ["data-race", "scan_lev1", "test_"],
    // A segmented scan branches on the flags of work-items that have no element, and so have set none.
    ["uninitialised", "scan_lev1", "test_"],
    ["uninitialised", "scan_lev2", "test_"],
    // A long is made of 32 random bits times the size of the range, which is 2 to the power of 32.
    ["integer-overflow", "rng_gen_philox4x32_uniform", "test_bitwise"],
    // These tests pass NaN in, and assert that it comes out.
    ["nan", "multiply", "test_nan_arithmetic"],
    ["nan", "maximum", "test_branch_operations_on_nans"],
    ["nan", "minimum", "test_branch_operations_on_nans"],
    ["nan", "reduce_kernel_stage1", "test_reduction_nan_handling"],
    // The kernel adds to a buffer that is made with CL_MEM_WRITE_ONLY.
    ["read-from-write-only", "array_structs", "test_struct_with_array_fields"],
    // The generator is seeded on one queue and used on another, and the seeding's event is dropped.
    ["unordered", "generate", "test_clrandom_dtypes"],
    // The kernel doubles a buffer that nothing fills, so it may also overflow.
    ["uninitialised", "sum", "test_get_info"],
    ["nan", "sum", "test_get_info"],
    // The host passes doubles to a kernel for floats.
    ["nan", "mult", "test_that_python_args_fail"],
    // It asks for a kernel that is not there, on purpose.
    ["error", "", "test_invalid_kernel_names_cause_failures"],
];

fn pyopencl_tests() -> PathBuf {
    asset("packages/pyopencl-tests")
}

/// With no watchdog, as these take up to an hour.
fn finish(command: &mut Command) -> Finished {
    command.env("PYOPENCL_TEST", "intel").output().unwrap().into()
}

/// Runs a program plainly and under the search. Gives what it printed each time, and the findings.
fn plain_and_searched(sandbox: &Sandbox, program: &str) -> ([String; 2], Vec<Value>) {
    let plain = finish(sandbox.command(On::Intel, "env").args(program.split(' ')));
    let search = format!("run --find all --timeout 600 --findings found.json -- {program}");
    let searched = finish(&mut sandbox.ocldbg(On::Intel, &search));
    assert!(sandbox.path("found.json").exists(), "{}", searched.all());
    let found = sandbox.json("found.json");
    ([plain.stdout, searched.stdout], found["findings"].as_array().unwrap().clone())
}

/// Gives the codes of the file's findings.
fn search_pyopencls(file: &str) -> BTreeSet<String> {
    let sandbox = Sandbox::with(&[]);
    Command::new("cp").arg("-rT").arg(pyopencl_tests()).arg(sandbox.dir()).finish().success();
    let (printed, findings) =
        plain_and_searched(&sandbox, &format!("{PYTHON} -B -m pytest -v -p no:cacheprovider {file}"));
    let [plain, searched] =
        printed.map(|text| Vec::from_iter(text.lines().filter(|it| it.ends_with("%]")).map(String::from)));
    assert!(plain.iter().any(|line| line.contains(" PASSED ")), "{plain:?}");
    assert_eq!(searched, plain);
    for finding in &findings {
        let test = finding["test"].as_str().unwrap().split_once("::").unwrap().1;
        let is_it = |[code, kernel, start]: &[&str; 3]| {
            finding["code"] == *code && finding["kernel"].as_str().unwrap_or("") == *kernel && test.starts_with(start)
        };
        assert!(IN_PYOPENCL.iter().any(is_it), "{finding}");
    }
    findings.iter().map(|finding| finding["code"].as_str().unwrap().into()).collect()
}

#[test]
fn pyopencls_algorithms() {
    need!(On::Intel, "clang-16", pyopencl_tests());
    assert_eq!(Vec::from_iter(search_pyopencls("test_algorithm.py")), ["data-race", "uninitialised"]);
}

#[test]
fn pyopencls_arrays() {
    need!(On::Intel, "clang-16", pyopencl_tests());
    assert_eq!(Vec::from_iter(search_pyopencls("test_array.py")), ["data-race", "integer-overflow", "nan"]);
}

#[test]
fn pyopencls_maths() {
    need!(On::Intel, "clang-16", pyopencl_tests());
    assert_eq!(search_pyopencls("test_clmath.py"), [].into());
}

#[test]
fn pyopencls_other_files() {
    need!(On::Intel, "clang-16", pyopencl_tests());
    assert_eq!(search_pyopencls("test_enqueue_copy.py"), [].into());
    for (name, code) in
        [("arrays_in_structs", "read-from-write-only"), ("clrandom", "unordered"), ("wrapper", "uninitialised")]
    {
        assert!(search_pyopencls(&format!("test_{name}.py")).contains(code), "{name}");
    }
}

#[test]
fn clpeak() {
    need!(On::Intel, "clang-16", "clpeak");
    let sandbox = Sandbox::with(&[]);
    let (printed, findings) = plain_and_searched(&sandbox, "clpeak");
    let [plain, searched] = printed.map(|text| text.replace(|c: char| c.is_ascii_digit(), ""));
    assert_eq!(searched, plain);
    assert_eq!(sandbox.json("found.json")["not_checked"], json!([]));
    let with = |code: &'static str| findings.iter().filter(move |finding| finding["code"] == code);
    assert_eq!(["nan", "integer-overflow", "uninitialised"].map(|code| with(code).count()), [3, 9, 1]);
    assert_eq!(findings.len(), 13);

    // Its chains of products overflow, as it only measures their speed.
    for finding in with("nan") {
        let replay = format!("replay {} --global 2 --local 2", finding["recording"].as_str().unwrap());
        sandbox.run(On::Intel, &replay).success().prints("0.0, inf");
    }
    for finding in with("integer-overflow") {
        let [a, b] = [0, 1].map(|side| i32::try_from(finding["operands"][side].as_i64().unwrap()).unwrap());
        let is_product = finding["message"].as_str().unwrap().contains(" * ");
        assert_eq!(if is_product { a.checked_mul(b) } else { a.checked_add(b) }, None, "{finding}");
    }
    // It measures the latency of launches with a buffer that it never fills. The first 22 measure the bandwidth, with a full one.
    let unset = with("uninitialised").next().unwrap();
    assert_eq!(json!([unset["variable"], unset["launch"], unset["count"]]), json!(["A", 23, 20_002]));
}
