//! Names made from users' text.

use std::collections::BTreeSet;

const MAX_CHARS: usize = 48;

/// `text` as one path component that needs no quoting in a shell, a gdb script or a compiler option.
pub(crate) fn safe(text: &str) -> String {
    let keep = |c: char| if c.is_alphanumeric() || "_-+.".contains(c) { c } else { '_' };
    let name: String = text.trim_start_matches(['.', '-']).chars().take(MAX_CHARS).map(keep).collect();
    if name.is_empty() { "program".into() } else { name }
}

/// The user's kernels in a runtime's `CL_PROGRAM_KERNEL_NAMES`.
pub(crate) fn kernels(list: &str) -> Vec<String> {
    list.split(';').filter(|name| !name.is_empty() && !name.starts_with("__ocldbg_")).map(Into::into).collect()
}

/// `name`, or else the first of `name-2`, `name-3` and so on that is not in `taken`, to which it is added.
pub(crate) fn unique(name: &str, taken: &mut BTreeSet<String>) -> String {
    let mut candidate = name.to_owned();
    for number in 2.. {
        if taken.insert(candidate.clone()) {
            break;
        }
        candidate = format!("{name}-{number}");
    }
    candidate
}
