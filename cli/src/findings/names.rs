//! Kernel names as people write them.

use cpp_demangle::{DemangleOptions, Symbol};

/// Demangling can blow a short name up without bound, so it stops here.
const MAX_DEMANGLED: usize = 16 << 10;
/// How much of a name a line of text shows.
const MAX_SHOWN: usize = 100;

/// The name without its parameters, such as `one::scale<float>`, cut to fit a line.
pub fn short(name: &str) -> String {
    let name = demangle(name, &bare()).unwrap_or_else(|| name.into());
    match name.char_indices().nth(MAX_SHOWN) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name,
    }
}

/// The whole demangled name, or `name` itself.
pub fn full(name: &str) -> String {
    demangle(name, &DemangleOptions::new().no_return_type()).unwrap_or_else(|| name.into())
}

/// What a user may call the kernel: its symbol, `one::scale<float>`, `one::scale` and `scale`.
pub fn spellings(name: &str) -> Vec<String> {
    let mut spellings = vec![name.to_owned()];
    if let Some(instance) = demangle(name, &bare()) {
        let qualified = instance.split('<').next().unwrap_or_default();
        spellings.extend([qualified, qualified.rsplit("::").next().unwrap_or_default()].map(str::to_owned));
        spellings.push(instance);
    }
    spellings
}

/// The first few of `names`, and how many more there are.
pub fn listing(names: &[String], shown: usize) -> String {
    let listed = names.iter().take(shown).map(|name| short(name)).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(shown) {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

fn bare() -> DemangleOptions {
    DemangleOptions::new().no_params().no_return_type()
}

fn demangle(name: &str, options: &DemangleOptions) -> Option<String> {
    struct Bounded(String);
    impl std::fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.push_str(text);
            if self.0.len() > MAX_DEMANGLED { Err(std::fmt::Error) } else { Ok(()) }
        }
    }
    // Without the prefix, a kernel called `f` would be read as the type `float`.
    let symbol = Symbol::new(Some(name).filter(|name| name.starts_with("_Z"))?).ok()?;
    let mut text = Bounded(String::new());
    symbol.structured_demangle(&mut text, options).ok()?;
    Some(text.0)
}
