//! `ocldbg.toml`.

use crate::support::{Finish, On, Sandbox};

const KERNEL: &str = "#include <bias.h>\nkernel void k(global REAL *v)\n{\n    v[0] = TILE * SCALE + BIAS;\n}\n";
const SETTINGS: &str = r#"devices = ["intel-cpu"]
define = "SCALE=2"
output = "built"

[[program]]
files = ["kernels/*.cl"]
options = "-I headers"
matrix = { TILE = [8, 16], REAL = ["float", "unsigned int"] }

[[program]]
files = "vecadd.cl"
name = "sum"

[check]
require = ["lines"]
"#;

fn project() -> Sandbox {
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.write("kernels/gemm.cl", KERNEL);
    sandbox.write("headers/bias.h", "#define BIAS 1\n");
    sandbox.write("ocldbg.toml", SETTINGS);
    sandbox
}

/// Each build's name and device, and its options without the sandbox's path.
fn builds(sandbox: &Sandbox, dir: &str) -> Vec<String> {
    let capture = comgr_capture::Capture::open(sandbox.path(dir)).unwrap();
    let line = |build: &comgr_capture::Build| {
        let options = build.options.replace(&*sandbox.dir().to_string_lossy(), "");
        format!("{} {}: {options}", build.program, build.device.id)
    };
    capture.builds().iter().map(line).collect()
}

#[test]
fn each_combination_is_a_program_with_a_readable_name() {
    need!(On::Intel);
    let sandbox = project();
    sandbox.run(On::Intel, "prepare").success().prints("5 of 5 builds");
    let expected = [
        "gemm-TILE_8-REAL_float intel-cpu: -D SCALE=2 -D TILE=8 -D REAL=float -I /headers",
        "gemm-TILE_8-REAL_unsigned_int intel-cpu: -D SCALE=2 -D TILE=8 -D \"REAL=unsigned int\" -I /headers",
        "gemm-TILE_16-REAL_float intel-cpu: -D SCALE=2 -D TILE=16 -D REAL=float -I /headers",
        "gemm-TILE_16-REAL_unsigned_int intel-cpu: -D SCALE=2 -D TILE=16 -D \"REAL=unsigned int\" -I /headers",
        "sum intel-cpu: -D SCALE=2",
    ];
    assert_eq!(builds(&sandbox, "built"), expected);

    // Neither the spelling of the file nor the working directory changes anything.
    sandbox.write("ocldbg.toml", format!("\u{feff}{}", SETTINGS.replace('\n', "\r\n")));
    let mut elsewhere = sandbox.ocldbg(On::Intel, "prepare --config ../ocldbg.toml");
    elsewhere.current_dir(sandbox.path("kernels")).finish().success();
    assert_eq!(builds(&sandbox, "built"), expected);
}

#[test]
fn flags_override_the_file_and_named_files_choose_from_it() {
    need!(On::Cpus);
    let sandbox = project();
    let flags = "--config ocldbg.toml -d pocl -D REAL=int -D SCALE=3 -o other";
    sandbox.run(On::Cpus, &format!("prepare kernels/gemm.cl {flags}")).success();
    let expected =
        [8, 16].map(|tile| format!("gemm-TILE_{tile} pocl: -D TILE={tile} -I /headers -D REAL=int -D SCALE=3"));
    assert_eq!(builds(&sandbox, "other"), expected);
    sandbox.run(On::Cpus, "prepare vecadd.cl").success();
    assert_eq!(builds(&sandbox, "ocldbg-out"), ["vecadd intel-cpu: "]);
}

#[test]
fn a_pattern_does_not_find_the_copies_in_a_capture() {
    need!(On::Intel);
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.write("ocldbg.toml", "[[program]]\nfiles = '**/*.cl'\n");
    for _ in 0..2 {
        sandbox.run(On::Intel, "prepare").success().prints("1 of 1 build");
    }
}

#[test]
fn an_error_shows_its_line() {
    need!(On::Intel);
    let sandbox = project();
    let many = format!(
        "matrix = {{ {} }}",
        ["A", "B", "C", "D", "E", "F"].map(|key| format!("{key} = [1,2,3,4,5]")).join(", ")
    );
    for (number, line, shown, cause) in [
        (1, "devices = [\"toaster\"]", 1, "no device \"toaster\""),
        (2, "defne = \"X\"", 2, "unknown field `defne`"),
        (2, "jobs = 0", 2, "nonzero"),
        (2, "include = 3", 2, "a string or a list of strings"),
        (3, "output = \"built", 3, "string"),
        (6, "files = [\"kernels/*.ocl\"]", 6, "no file matches"),
        (6, "files = [\"kernels/[.cl\"]", 6, "invalid range"),
        (7, "include = [\"headers\", \"nowhere\"]", 7, "no such folder"),
        (8, "matrix = { TILE = [] }", 8, "TILE has no values"),
        (8, "matrix = { \"A B\" = [1] }", 8, "not the name of a macro"),
        (8, "matrix = { TILE = [[1]] }", 8, "a macro's value is"),
        (8, &many, 5, "limit of 10000 programs"),
        (11, "files = [\"vecadd.cl\", \"kernels/*.cl\"]", 12, "a name is for one file"),
    ] {
        let mut lines: Vec<_> = SETTINGS.lines().collect();
        lines[number - 1] = line;
        sandbox.write("ocldbg.toml", format!("\u{feff}{}", lines.join("\r\n")));
        let refused = sandbox.run(On::Intel, "prepare").exits(2).says(cause);
        refused.says(&format!("ocldbg.toml:{shown}:")).says(&format!(" {shown} | {}\n", lines[shown - 1]));
    }
    for (text, cause) in
        [(&b"\n# caf\xe9"[..], "line 2 is not UTF-8"), (b"", "no programs"), (&[b' '; 2 << 20], "limit of 1 MiB")]
    {
        sandbox.write("ocldbg.toml", text);
        sandbox.run(On::Intel, "prepare").exits(2).says(cause);
    }
    std::fs::remove_file(sandbox.path("ocldbg.toml")).unwrap();
    sandbox.run(On::Intel, "prepare").exits(2).says("list your programs in ocldbg.toml");
    sandbox.run(On::Intel, "prepare --config absent.toml").exits(2).says("cannot read absent.toml");
    sandbox.assert_no_trace(&["headers", "kernels", "vecadd.cl"]);
}
