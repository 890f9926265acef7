//! darktable's kernels: real programs, from its Debian package.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::{Finish, On, Sandbox, asset};

pub fn darktable_kernels() -> PathBuf {
    asset("packages/darktable/usr/share/darktable/kernels")
}

/// The files that it builds.
pub fn darktable_programs() -> Vec<PathBuf> {
    let list = std::fs::read_to_string(darktable_kernels().join("programs.conf")).unwrap();
    let names = list.lines().filter_map(|line| line.split_whitespace().next()).filter(|name| name.ends_with(".cl"));
    names.map(|name| darktable_kernels().join(name)).collect()
}

/// A capture of all its programs for gfx1030. It is made once for all tests, which only read it.
pub fn darktable_capture() -> &'static Path {
    static CAPTURE: LazyLock<PathBuf> = LazyLock::new(|| {
        let (kernels, capture) = (darktable_kernels(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("darktable"));
        let sandbox = Sandbox::with(&[]);
        let mut prepare = sandbox.ocldbg(On::Amd, "prepare -d gfx1030 -D AMD=1");
        prepare.arg("-I").arg(&kernels).arg("-o").arg(&capture).args(darktable_programs());
        prepare.finish().success();
        capture
    });
    &CAPTURE
}
