//! The compiler that made an object: what to tell its user, and which files are its own.

use std::path::Path;

/// What to tell the user of the compiler that made an object.
pub struct Toolchain {
    /// How to get line tables.
    pub for_lines: &'static str,
    /// How to get variables too.
    pub for_variables: &'static str,
    /// Why variables can lack a location all the same. Only for a compiler whose DWARF says whether it optimised.
    pub if_unoptimised: Option<&'static str>,
}

/// Triton makes AMD code objects and PTX, and takes no compiler options.
pub static TRITON: Toolchain = Toolchain {
    for_lines: "unset TRITON_DISABLE_LINE_INFO, and have Triton compile the kernel again with TRITON_ALWAYS_COMPILE=1",
    for_variables: "have Triton compile the kernel again with LLVM_EXTRACT_DI_LOCAL_VARIABLES=1 and \
        TRITON_ALWAYS_COMPILE=1. It always optimises, so some variables may still have no location",
    if_unoptimised: None,
};

/// Whether `path` belongs to a compiler, a runtime or the system, and so not to the user.
pub fn is_toolchain_file(path: &Path) -> bool {
    const NAMES: &[&str] = &["opencl-c.h", "opencl-c-base.h", "CPU_DEVICE_RT", "CTHeader.h", "_kernel.h"];
    const PREFIXES: &[&str] = &["/usr/include/", "/usr/lib/", "/usr/local/cuda", "/opt/rocm"];
    const FOLDERS: &[&str] =
        &["/lib/clang/", "/include/hip/", "/include/c++/", "/ocml/src/", "/ockl/src/", "/device-libs/", "/share/pocl/"];
    let path = path.to_string_lossy();
    let name = path.rsplit('/').next().unwrap_or_default();
    name.starts_with('<')
        || NAMES.contains(&name)
        || PREFIXES.iter().any(|prefix| path.starts_with(prefix))
        || FOLDERS.iter().any(|folder| path.contains(folder))
}

/// What the name of a kernel's body starts with, where a compiler makes the kernel itself a stub that calls it.
pub const BODY_PREFIX: &str = "__clang_ocl_kern_imp_";
