//! A function of a code object, and the kernel that it is part of.

use std::ops::Range;

use crate::toolchain::BODY_PREFIX;

/// A function of a code object.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Function {
    /// Its symbol.
    pub name: String,
    /// The addresses of its code.
    pub code: Range<u64>,
    /// The functions that it calls directly, as indexes into [`CodeMap::functions`](super::CodeMap::functions).
    pub calls: Vec<usize>,
}

/// The kernel that `symbol` is the code of, among those that `is_kernel` accepts.
///
/// Compilers make several functions of one kernel: its body, an entry point, launchers and vectorised variants.
///
/// ```
/// use dwarf_check::inspect::kernel_of;
///
/// assert_eq!(kernel_of("_pocl_kernel_blur_workgroup", |name| name == "blur"), Some("blur"));
/// assert_eq!(kernel_of("_ZGVeN16uu_blur", |name| name == "blur"), Some("blur"));
/// assert_eq!(kernel_of("blur_workgroup", |name| name == "blur"), None);
/// ```
pub fn kernel_of(symbol: &str, is_kernel: impl Fn(&str) -> bool) -> Option<&str> {
    let scalar = symbol.strip_prefix("_ZGV").and_then(|rest| rest.split_once('_')).map_or(symbol, |(_, name)| name);
    let pocl = symbol.strip_prefix("_pocl_kernel_");
    let launched = |suffix| pocl.and_then(|name| name.strip_suffix(suffix));
    let body = scalar.strip_prefix(BODY_PREFIX);
    let names = [Some(scalar), body, pocl, launched("_workgroup"), launched("_workgroup_fast")];
    names.into_iter().flatten().find(|name| is_kernel(name))
}
