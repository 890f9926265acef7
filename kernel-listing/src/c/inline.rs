//! C99's `inline` functions, which are not emitted, so that a call which is not inlined does not link.

use std::collections::{BTreeMap, HashSet};

use super::{TokenKind, tokens};

/// A function that these texts call, and declare only as plain `inline`.
pub fn called_inline_function<'t>(texts: impl IntoIterator<Item = &'t [u8]>) -> Option<String> {
    let texts: Vec<_> = texts.into_iter().collect();
    if texts.iter().all(|text| memchr::memmem::find(text, b"inline").is_none()) {
        return None;
    }
    let (mut is_only_inline, mut called) = (BTreeMap::new(), HashSet::new());
    for text in texts {
        let (mut depth, mut is_inline, mut is_emitted) = (0usize, false, false);
        let mut tokens = tokens(text).filter(|token| !token.in_directive).peekable();
        while let Some(token) = tokens.next() {
            let is_function =
                token.kind == TokenKind::Identifier && tokens.peek().is_some_and(|next| *next.spelling == *b"(");
            match &*token.spelling {
                b"{" => depth += 1,
                b"}" => (depth, is_inline, is_emitted) = (depth.saturating_sub(1), false, false),
                _ if depth > 0 => called.extend(is_function.then_some(token.spelling)),
                b";" => (is_inline, is_emitted) = (false, false),
                b"inline" => is_inline = true,
                b"static" | b"extern" | b"always_inline" => is_emitted = true,
                _ if is_function && !token.is_attribute() => {
                    *is_only_inline.entry(token.spelling).or_insert(true) &= is_inline && !is_emitted;
                }
                // A macro may stand for any of those words.
                word => is_emitted |= token.kind == TokenKind::Identifier && !word.iter().any(u8::is_ascii_lowercase),
            }
        }
    }
    let (name, _) = is_only_inline.into_iter().find(|(name, is_only)| *is_only && called.contains(name))?;
    Some(String::from_utf8_lossy(&name).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_called_function_with_no_other_definition_is_found() {
        let found = |header: &str| called_inline_function([header.as_bytes(), b"kernel void k() { f(1); }"]);
        assert_eq!(found("inline float4 f(int x) { return x; }").as_deref(), Some("f"));
        for header in [
            "static inline int f(int x) {}",
            "inline extern int f(int x) {}",
            "int f(int); inline int f(int x) {}",
            "__attribute__((always_inline)) inline int f(int x) {}",
            "STATIC inline int f(int x) {}",
            "inline int g(int x) {} int f(int x) {}",
        ] {
            assert_eq!(found(header), None, "{header}");
        }
    }
}
