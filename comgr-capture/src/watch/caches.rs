//! Applications' own caches of kernel binaries. A warm one would hide the source.
//!
//! An application with a switch gets that. For the others, the injected library makes the files look absent, and this
//! module says which. Nothing in the cache is ever written, moved or deleted by us.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::SystemTime;

use memchr::memmem;

use crate::runtime::registry;

/// The documented switches of applications whose caches cannot be told by content.
pub(super) const SWITCHES: &[(&str, &str)] = &[("PYOPENCL_NO_CACHE", "1"), ("OPENCV_OPENCL_CACHE_ENABLE", "0")];

/// Package managers keep installed software here, which may come with kernel binaries of its own.
const INSTALLATIONS: &[&str] = &["pip", "uv", "pypoetry", "rattler", "bazel", "huggingface"];
/// These never ask whether a file is there, but build from source if it does not open. Any other program that opens a
/// file may have no other way to its kernels, and gets it.
const FALL_BACK_ON_SOURCE: &[&str] = &["darktable"];

pub(super) struct Caches {
    started: SystemTime,
}

impl Caches {
    pub fn new() -> Self {
        // A file's time may lag this far behind the clock.
        Self { started: SystemTime::now() - std::time::Duration::from_millis(20) }
    }

    /// Whether a file is to look absent. `inside` is its path below the cache folder.
    pub fn hides(&self, path: &Path, inside: &Path, opens: bool) -> bool {
        let is_under = |folders: &[&str]| folders.iter().any(|folder| inside.starts_with(folder));
        let is_runtimes = registry::ALL.iter().any(|runtime| is_under(runtime.twins.cache_folders));
        // What the program has stored during this run, it has built under our eyes.
        let is_old = |metadata: std::fs::Metadata| {
            metadata.is_file() && metadata.modified().is_ok_and(|time| time < self.started)
        };
        !is_runtimes
            && !is_under(INSTALLATIONS)
            && (!opens || is_under(FALL_BACK_ON_SOURCE))
            && path.metadata().is_ok_and(is_old)
            && holds_kernels(path)
    }
}

/// Whether a file is a kernel binary, perhaps behind a short header of the application's.
fn holds_kernels(path: &Path) -> bool {
    let mut head = Vec::new();
    _ = File::open(path).and_then(|file| file.take(8192).read_to_end(&mut head));
    let starts = [&b"\x7fELF"[..], b"poclbin"].into_iter().flat_map(|magic| memmem::find_iter(&head, magic));
    // An ELF file inside another is not a cache entry but a program that has kernels.
    let nested = if head.starts_with(b"\x7fELF") { 0 } else { 4 };
    [0].into_iter().chain(starts.take(nested)).any(|start| dwarf_check::is_kernel_binary(&head[start..]))
}
