//! The search for NaNs in structs and unions.

use std::path::PathBuf;

use super::applications::PYTHON;
use crate::support::{Finish, On, Sandbox, fixture};

fn pyopencl() -> PathBuf {
    "/usr/lib/python3/dist-packages/pyopencl".into()
}

fn search(kernels: &str) -> String {
    format!("run --find nan -- {PYTHON} {} layouts.cl {kernels}", fixture("hosts/one_buffer.py").display())
}

#[test]
fn a_nan_is_found_in_pyopencls_complex_numbers() {
    need!(On::Pocl, pyopencl());
    let host = fixture("hosts/complex_nan.py");
    let found = Sandbox::with(&[]).run(On::Pocl, &format!("run --find nan -- {PYTHON} {}", host.display()));
    found.exits(1).says("launch 1 of inv writes NaN to z[5].");
}

#[test]
fn a_nan_is_found_wherever_the_compiler_has_put_a_float_with_no_clang_installed() {
    need!(On::Intel, pyopencl());
    let sandbox = Sandbox::with(&["layouts.cl"]);
    for (kernel, place) in [
        ("nested", "p[1].inner[1].my_lanes[0].all.s2"),
        ("last", "p[2].last"),
        ("rows", "p[3][1][2]"),
        ("pointer", "p[3]"),
        ("beside", "p[4].sure"),
    ] {
        let found = sandbox.ocldbg(On::Intel, &search(kernel)).env("PATH", "").finish();
        found.exits(1).says(&format!("launch 1 of {kernel} writes NaN to {place}\n"));
    }
}

#[test]
fn an_integer_with_the_bits_of_a_nan_is_no_finding() {
    need!(On::Intel, pyopencl());
    let sandbox = Sandbox::with(&["layouts.cl"]);
    // The last kernel shows that the search was on.
    let found = sandbox.run(On::Intel, &search("word mixed open untyped tags last")).exits(1);
    let mut reports = found.stderr.lines().filter(|line| line.contains("writes NaN")).peekable();
    assert!(reports.peek().is_some() && reports.all(|line| line.contains("of last writes")), "{}", found.all());
}

#[test]
fn clang_tells_the_layout_where_the_runtime_has_no_debug_information() {
    need!(On::Rusticl);
    let sandbox = Sandbox::with(&["layouts.cl"]);
    // Mesa's compiler ends the process on an array with no length.
    sandbox.write("layouts.cl", sandbox.read("layouts.cl").replace("counts[]", "counts[3]"));
    let found = sandbox.run(On::Rusticl, &search("last"));
    found.exits(1).says("launch 1 of last writes NaN to p[2].last\n");
}
