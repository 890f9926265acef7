//! `stages`, `show` and `diff`. Captures are made on real runtimes, and then read with no OpenCL at all.

mod agreement;
mod analyses;
mod binaries;
mod diff;
mod machine;
mod show;
mod stages;

use std::fs;

use crate::support::{On, Sandbox, fixture};

/// A sandbox with `blur.cl` and its header.
pub fn blur() -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    copy_blur(&sandbox, "");
    sandbox
}

fn copy_blur(sandbox: &Sandbox, folder: &str) {
    for name in ["blur.cl", "blur.h"] {
        sandbox.write(format!("{folder}{name}"), fs::read(fixture("views").join(name)).unwrap());
    }
}

/// [`blur`], prepared for gfx942 with further flags.
pub fn amd_blur(flags: &str) -> Sandbox {
    let sandbox = blur();
    sandbox.run(On::Amd, &format!("prepare blur.cl -d gfx942 {flags}")).success();
    sandbox
}

fn edit(sandbox: &Sandbox, file: &str, from: &str, to: &str) {
    let text = sandbox.read(file);
    assert!(text.contains(from), "{file} has no {from:?}");
    sandbox.write(file, text.replace(from, to));
}

/// What a command that succeeds prints.
pub fn view(sandbox: &Sandbox, arguments: &str) -> String {
    sandbox.run(On::Nothing, arguments).success().stdout
}

/// PoCL may inline an optimised kernel into a launcher that has no lines. That fails the gate, but leaves every stage.
fn prepare(sandbox: &Sandbox, on: On, arguments: &str) {
    let prepared = sandbox.run(on, &format!("prepare {arguments}"));
    let is_inlined = on == On::Pocl
        && arguments.contains("--keep-opt")
        && prepared.stdout.contains("inlined the kernel into a launcher");
    prepared.exits(is_inlined.into());
}
