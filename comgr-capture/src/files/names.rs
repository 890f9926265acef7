//! Names made from users' text.

use std::collections::{BTreeSet, HashMap};

const MAX_CHARS: usize = 48;

/// `text` as one path component that needs no quoting in a shell, a gdb script or a compiler option.
pub(crate) fn safe(text: &str) -> String {
    let keep = |c: char| if is_safe(c) { c } else { '_' };
    let name: String = text.trim_start_matches(['.', '-']).chars().take(MAX_CHARS).map(keep).collect();
    if name.is_empty() { "program".into() } else { name }
}

pub(crate) fn is_safe(c: char) -> bool {
    c.is_alphanumeric() || "_-+.".contains(c)
}

/// `stem`, then `stem-2`, `stem-3` and so on, each with `end` after it.
pub(crate) fn numbered(stem: &str, end: &str) -> impl Iterator<Item = String> {
    (1..).map(move |number| if number == 1 { format!("{stem}{end}") } else { format!("{stem}-{number}{end}") })
}

/// The user's kernels in a runtime's `CL_PROGRAM_KERNEL_NAMES`.
pub(crate) fn kernels(list: &str) -> Vec<String> {
    list.split(';').filter(|name| !name.is_empty() && !name.starts_with("__ocldbg_")).map(Into::into).collect()
}

/// Hands out `name`, then `name-2`, `name-3` and so on, passing over those that are taken.
#[derive(Default)]
pub(crate) struct Namer {
    taken: BTreeSet<String>,
    /// The last number that each name was given.
    numbers: HashMap<String, usize>,
}

impl FromIterator<String> for Namer {
    fn from_iter<T: IntoIterator<Item = String>>(taken: T) -> Self {
        Self { taken: taken.into_iter().collect(), numbers: HashMap::new() }
    }
}

impl Namer {
    pub fn unique(&mut self, name: &str) -> String {
        let number = self.numbers.entry(name.into()).or_default();
        loop {
            *number += 1;
            let candidate = if *number == 1 { name.into() } else { format!("{name}-{number}") };
            if self.taken.insert(candidate.clone()) {
                return candidate;
            }
        }
    }
}
