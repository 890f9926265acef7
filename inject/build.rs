//! Builds this crate a second time, as the shared library that the first build embeds.
//!
//! `cargo install` and wheels install only the executable, and stable cargo cannot depend on a shared library as an
//! artifact. So cargo is run again, on a wrapper in `OUT_DIR`.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// Set in the second build, which gives the functions of `exports/` their C names.
const IS_SECOND: &str = "OCLDBG_BUILDS_SHARED_LIBRARY";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(shared_library)");
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed=Cargo.toml");
    if env::var_os(IS_SECOND).is_some() {
        return println!("cargo::rustc-cfg=shared_library");
    }
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let [source, out] = ["CARGO_MANIFEST_DIR", "OUT_DIR"].map(|name| PathBuf::from(variable(name)));
    let (target, manifest) = (variable("TARGET"), out.join("Cargo.toml"));

    let path = source.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
    let wrapper = format!(
        r#"package = {{ name = "shared", edition = "2024" }}
        lib = {{ path = "lib.rs", crate-type = ["cdylib"] }}
        dependencies.ocldbg-inject.path = "{path}"
        workspace = {{}}
        # It must unwind, so that a panic can be caught before it reaches the program.
        profile.shared = {{ inherits = "release", panic = "unwind", opt-level = 2, lto = true, strip = true }}"#
    );
    fs::write(&manifest, wrapper).expect("OUT_DIR is writable");
    fs::write(out.join("lib.rs"), "extern crate ocldbg_inject;").expect("OUT_DIR is writable");
    // It is the workspace's in a checkout, and the crate's own in a package.
    if let Some(lock) = source.ancestors().find_map(|dir| fs::read(dir.join("Cargo.lock")).ok()) {
        fs::write(out.join("Cargo.lock"), lock).expect("OUT_DIR is writable");
    }

    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--profile=shared", "--target", &target, "--manifest-path"]).arg(manifest);
    // The first build holds the lock of its own folders. Its lints and sanitisers are not for other people's programs.
    cargo
        .env(IS_SECOND, "1")
        .env("CARGO_TARGET_DIR", out.join("target"))
        .env("CARGO_BUILD_BUILD_DIR", out.join("target"));
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "").env_remove("RUSTC_WORKSPACE_WRAPPER");
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        cargo.env(format!("CARGO_TARGET_{}_LINKER", target.to_uppercase().replace(['-', '.'], "_")), linker);
    }
    assert!(cargo.status().expect("cargo starts").success(), "the shared library does not build");
    let library = out.join("target").join(target).join("shared/libshared.so");
    println!("cargo::rustc-env=SHARED_LIBRARY={}", library.display());
}
