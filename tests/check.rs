//! `ocldbg check` and `ocldbg explain`.

/// Ends the test, saying so, unless the producers of the samples are installed.
macro_rules! need_producers {
    () => {
        need!("clang-16", "ld.lld-16", "llvm-objcopy-16", "llvm-spirv-15", "spirv-as", "ocloc");
        need!("zip", "xz", "zstd", "bzip2", "cpio", "rpmbuild");
        need!(crate::support::On::Pocl, crate::support::On::Intel, crate::support::On::Rusticl)
    };
}

mod agreement;
mod budgets;
mod captures;
mod damage;
mod findings;
mod formats;
pub mod output;
mod packages;
mod policy;
mod spirv;
mod toolchains;
mod unearned;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;

use crate::support::{Finish, Finished, Newer, On, Sandbox, fixture};

/// The folder that `fixtures/binaries/make` fills, once for all tests.
fn samples() -> &'static Path {
    static MADE: OnceLock<(PathBuf, Finished)> = OnceLock::new();
    let (dir, made) = MADE.get_or_init(|| {
        let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("check-samples");
        _ = fs::remove_dir_all(&dir);
        let made = Command::new(fixture("binaries/make")).arg(&dir).finish();
        (dir, made)
    });
    assert_eq!(made.code, 0, "{}", made.all());
    dir
}

fn sample(name: &str) -> Vec<u8> {
    fs::read(samples().join(name)).unwrap()
}

/// A sandbox with these samples, and with the sources of `fixtures/binaries`.
fn sandbox(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    for name in names {
        sandbox.write(name, sample(name));
    }
    for source in ["pair.cl", "scale.hip"] {
        fs::copy(fixture("binaries").join(source), sandbox.path(source)).unwrap();
    }
    sandbox
}

/// Runs a shell script with LLVM 16 on the `PATH`, `ocldbg`, and `amd`, which compiles for gfx90a.
fn shell(sandbox: &Sandbox, script: &str) -> Finished {
    let prelude = r#"set -e; PATH=/usr/lib/llvm-16/bin:$PATH
        ocldbg() { "$OCLDBG" "$@"; }
        amd() { clang -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib "$@"; }"#;
    let mut bash = sandbox.command(On::Nothing, "bash");
    bash.env("OCLDBG", env!("CARGO_BIN_EXE_ocldbg")).arg("-c").arg(format!("{prelude}\n{script}")).finish()
}

fn check(sandbox: &Sandbox, arguments: &str) -> Finished {
    sandbox.run(On::Nothing, &format!("check {arguments}"))
}

/// The JSON of a check that must end with `status`.
#[track_caller]
fn report(sandbox: &Sandbox, arguments: &str, status: i32) -> Value {
    let report = check(sandbox, &format!("{arguments} --format json")).exits(status).json();
    assert_eq!(report["passed"], status == 0);
    report
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn kernels(report: &Value) -> Vec<&Value> {
    list(&report["objects"]).iter().flat_map(|object| list(&object["kernels"])).collect()
}

/// Each kernel as `NAME LEVEL LOCATED/VARIABLES`.
fn levels(report: &Value) -> Vec<String> {
    let line = |kernel: &Value| {
        let variables = &kernel["variables"];
        format!("{} {} {}/{}", text(&kernel["name"]), text(&kernel["level"]), variables["covered"], variables["total"])
    };
    kernels(report).into_iter().map(line).collect()
}

/// Each finding as `SEVERITY CODE`.
fn codes(report: &Value) -> Vec<String> {
    let findings = list(&report["objects"]).iter().flat_map(|object| list(&object["findings"]));
    findings.map(|finding| format!("{} {}", text(&finding["severity"]), text(&finding["code"]))).collect()
}

fn of_objects<'a>(report: &'a Value, key: &str) -> Vec<&'a str> {
    list(&report["objects"]).iter().map(|object| text(&object[key])).collect()
}

/// `pair.cl` without optimisation. `first` also counts the two variables of `halve`, which only it calls.
const PAIR: [&str; 2] = ["first variables 5/5", "second variables 3/3"];
/// The same on PoCL 7.1, which optimises all the same.
const POCL_7_PAIR: [&str; 2] = ["first lines 4/4", "second lines 3/3"];
const NO_FINDINGS: [&str; 0] = [];

/// A bundle of these entries, laid out as clang's bundler does it.
fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bytes = [b"__CLANG_OFFLOAD_BUNDLE__", &(entries.len() as u64).to_le_bytes()[..]].concat();
    let mut offset = bytes.len() + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    for (id, contents) in entries {
        bytes.extend([offset, contents.len(), id.len()].into_iter().flat_map(|number| (number as u64).to_le_bytes()));
        bytes.extend(id.bytes());
        offset += contents.len();
    }
    bytes.extend(entries.iter().flat_map(|(_, contents)| *contents));
    bytes
}

/// A seeded generator (SplitMix64), so that a failure repeats.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % bound as u64) as usize
    }
}

/// Checks with 256 MiB of heap and a minute of processor time, so that a hang or a runaway allocation kills it.
#[track_caller]
fn check_confined(sandbox: &Sandbox, arguments: &str) -> Value {
    let script = format!("ulimit -d 262144 -t 60; RAYON_NUM_THREADS=2 ocldbg check {arguments} --format json");
    shell(sandbox, &script).exits(1).never("panicked").never("internal error").json()
}
