//! Compiles `inject/` into the library that `run` loads into programs. The crate embeds it, as `cargo install`
//! installs no libraries. It is compiled by hand because `cargo package` leaves nested crates out.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    let variable = |name| env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}"));
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["inject/lib.rs", "--crate-type=cdylib", "--crate-name=ocldbg_inject", "--edition=2024"]);
    // It must unwind, so that a panic can be caught before it reaches the program.
    rustc.args(["-Cpanic=unwind", "-Copt-level=2", "-Clto", "-Cstrip=symbols", "--cap-lints=allow"]);
    rustc.arg("--target").arg(variable("TARGET"));
    rustc.arg("-o").arg(PathBuf::from(variable("OUT_DIR")).join("inject.so"));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    assert!(rustc.status().expect("rustc starts").success(), "inject/ does not compile");
    println!("cargo::rerun-if-changed=inject");
}
