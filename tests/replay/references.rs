//! Comparing with a file or a second device, and the data files that people bring.

use super::python;
use crate::run::applications::PYTHON;
use crate::support::{On, Sandbox};

const COPY: &str = "kernel void copy(global const float *in, global float *out)\n{\n    \
    out[get_global_id(0)] = in[get_global_id(0)];\n}\n";

#[test]
fn the_worst_difference_comes_first_and_is_where_the_advice_leads() {
    need!(On::Cpus);
    let sandbox = Sandbox::with(&["noise.cl"]);
    sandbox.run(On::Cpus, "replay noise.cl --global 4096 -d intel-cpu --save right").success();
    let replay = |flags: &str| sandbox.run(On::Cpus, &format!("replay noise.cl --global 4096 {flags}"));
    (replay("-d pocl -D BUG --expect o=@right/o.npy").exits(1))
        .prints("differ\n\n  o[3000]: expected ")
        .prints("largest error: 1.00e6 absolute")
        .prints("--work-item 3000\n");
    replay("-d pocl --expect o=@right/o.npy --atol 0.1").success().prints("as expected");
    replay("-d intel-cpu -d pocl").exits(1).prints("]: intel-cpu ").prints(", pocl ");
    replay("-d intel-cpu -d pocl --atol 0.1").success().prints("as on intel-cpu");
    replay("--expect p=@right/o.npy").exits(2).says("it has: o");
    sandbox
        .run(On::Cpus, "replay noise.cl --expect o=@right/o.npy")
        .exits(2)
        .says("4096 elements of float, and o has 64");
}

#[test]
fn tolerances_mean_what_they_do_in_numpy() {
    need!(On::Intel, std::path::PathBuf::from(PYTHON));
    let sandbox = Sandbox::with(&[]);
    sandbox.write("copy.cl", COPY);
    let counts = python(
        &sandbox,
        "random = np.random.default_rng(1)
right = (random.normal(size=1000) * 10.0 ** random.integers(-4, 4, 1000)).astype('f4')
now = (right * (1 + random.normal(size=1000) / 100)).astype('f4')
np.save('right.npy', right); np.save('now.npy', now)
for rtol, atol in (1e-2, 0), (0, 1e-3), (5e-3, 1e-4):
    print(rtol, atol, (~np.isclose(now.astype('f8'), right.astype('f8'), rtol, atol)).sum())",
    );
    for line in counts.lines() {
        let [rtol, atol, count] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let flags = format!("--global 1000 --arg in=@now.npy --expect out=@right.npy --rtol {rtol} --atol {atol}");
        sandbox
            .run(On::Intel, &format!("replay copy.cl {flags}"))
            .exits(1)
            .prints(&format!("  {count} of 1000 differ"));
    }
}

#[test]
fn a_table_is_read_as_numbers_and_what_does_not_fit_is_refused() {
    need!(On::Intel, std::path::PathBuf::from(PYTHON));
    let sandbox = Sandbox::with(&["struct-buffer.cl"]);
    sandbox.write("copy.cl", COPY);
    let replay = |value: &str| sandbox.run(On::Intel, &format!("replay copy.cl --global 4 --arg in={value}"));
    sandbox.write("DATA.TSV", "\u{feff}x\ty\r\n1.5\t2\r\n-3\t4e1\r\n");
    replay("@DATA.TSV").success().prints("out  float[4]  1.5, 2.0, -3.0, 40.0");
    // As Excel saves "Unicode text", and its CSV in a Western code page.
    sandbox.write(
        "wide.txt",
        "\u{feff}µ\r\n1\r\n2\r\n3\r\n4\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    sandbox.write("latin.csv", b"\xb5m;\"a;b\"\r\n1;2\r\n3;4\r\n");
    for file in ["@wide.txt", "@latin.csv"] {
        replay(file).success().prints("out  float[4]  1.0, 2.0, 3.0, 4.0");
    }
    sandbox.write("gap.csv", "N/A\n1\n2\n3\n4\n");
    replay("@gap.csv").exits(2).says("gap.csv: line 1, column 1: \"N/A\" is not a number");
    replay("1e40,1,1,1").exits(2).says("1e40 does not fit the type float");
    python(&sandbox, "np.save('d.npy', np.ones(128))");
    sandbox.run(On::Intel, "replay struct-buffer.cl --arg a=@d.npy").exits(2).says("<f8").says("takes a struct");
}
