//! Scans OpenCL C without a compiler.
//!
//! The text need not be UTF-8. It may start with a byte order mark, splice its lines, and end them with LF, CRLF or CR.
//! Nothing is found inside a comment or a string. Macros are not expanded and conditions are not evaluated, so what
//! stands in a dead branch is found too.

mod inline;
mod lexer;
mod outline;

use std::ops::Range;

pub use inline::called_inline_function;
pub use lexer::{Token, TokenKind};
pub use outline::{frame_lines, statement_lines};

use crate::text::c_strings;

/// A preprocessor directive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Directive {
    /// `include`, `define` and so on. A line marker such as `# 3 "a.cl" 1` is called `line`. A lone `#` has no name.
    pub name: String,
    /// What follows the name, with one space in place of each run of white space and comments between its tokens.
    pub operand: Vec<u8>,
    /// From its `#` to just after the line end that closes it.
    pub range: Range<usize>,
    /// The lines that it takes, counted from 0.
    pub lines: Range<usize>,
}

impl Directive {
    /// For a `#line` directive or a line marker: the number that it gives the next line, and the file that it names.
    pub fn line_mark(&self) -> Option<(usize, Option<String>)> {
        let operand = String::from_utf8_lossy(&self.operand);
        let number = operand.split([' ', '"']).next().filter(|_| self.name == "line")?.parse().ok()?;
        Some((number, c_strings(&operand).into_iter().next()))
    }

    /// Reads the rest of the directive that `start` opens.
    fn read<'t>(start: &Token<'t>, tokens: &mut impl Iterator<Item = Token<'t>>) -> Self {
        let (range, lines) = (start.range.clone(), start.line..start.line + 1);
        let mut directive = Self { name: String::new(), operand: Vec::new(), range, lines };
        for (index, token) in tokens.enumerate() {
            match token.kind {
                TokenKind::DirectiveEnd => {
                    (directive.range.end, directive.lines.end) = (token.range.end, token.line + 1);
                    break;
                }
                TokenKind::Identifier if index == 0 => directive.name = token.name(),
                kind => {
                    if kind == TokenKind::Number && index == 0 {
                        directive.name = "line".into();
                    }
                    directive.operand.extend((token.follows_space && !directive.operand.is_empty()).then_some(b' '));
                    directive.operand.extend_from_slice(&token.spelling);
                }
            }
        }
        directive
    }
}

impl Token<'_> {
    /// Its spelling, as text.
    pub fn name(&self) -> String {
        String::from_utf8_lossy(&self.spelling).into_owned()
    }

    /// Whether it is a name that a list in parentheses may follow without being a function's parameters.
    fn is_attribute(&self) -> bool {
        self.spelling.starts_with(b"__attribute")
    }
}

/// Every token of `text`, those of directives included.
pub fn tokens(text: &[u8]) -> impl Iterator<Item = Token<'_>> {
    lexer::Lexer::new(text)
}

/// Every identifier and keyword of `text`, those in directives included.
pub fn identifiers(text: &[u8]) -> impl Iterator<Item = Token<'_>> {
    tokens(text).filter(|token| token.kind == TokenKind::Identifier)
}

/// Every preprocessor directive of `text`.
pub fn directives(text: &[u8]) -> impl Iterator<Item = Directive> {
    let mut tokens = tokens(text);
    std::iter::from_fn(move || {
        let start = tokens.find(|token| token.kind == TokenKind::DirectiveStart)?;
        Some(Directive::read(&start, &mut tokens))
    })
}

/// The kernels that `text` declares, each once, in order. A macro with `kernel` in its name counts as the keyword.
pub fn kernels(text: &[u8]) -> Vec<String> {
    let mut names = Vec::new();
    let mut seen = std::collections::HashSet::new();
    let (mut is_kernel, mut is_void, mut parentheses) = (false, false, 0usize);
    let mut tokens = tokens(text).filter(|token| !token.in_directive).peekable();
    while let Some(token) = tokens.next() {
        match &*token.spelling {
            b";" | b"{" | b"}" => (is_kernel, is_void, parentheses) = (false, false, 0),
            b"(" => parentheses += 1,
            b")" => parentheses = parentheses.saturating_sub(1),
            _ if parentheses > 0 || token.kind != TokenKind::Identifier || token.is_attribute() => {}
            b"void" => is_void = true,
            _ if is_kernel && is_void && tokens.peek().is_some_and(|next| *next.spelling == *b"(") => {
                names.extend(seen.insert(token.name()).then(|| token.name()));
                (is_kernel, is_void) = (false, false);
            }
            word => is_kernel |= word.windows(6).any(|part| part == b"kernel" || part == b"KERNEL"),
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &[u8]) -> Vec<(String, String)> {
        directives(text).map(|found| (found.name, found.operand.escape_ascii().to_string())).collect()
    }

    #[test]
    fn directives_are_found_among_what_looks_like_them() {
        let text =
            b"\xef\xbb\xbf#include <a//b.h> // \xe9\r\n/*\n#include \"no.h\"\n*/ # /**/ inc\\\nlude \"c\\\xe9.h\"\r\
            // \\ \n#include \"no.h\"\nchar *s = \"\\\n#no\"; # no\n#define F(x) \\\r\n  x /* a\nb */ + 1\n\
            #error don't /*\n#\n#endif";
        let expected = [
            ("include", "<a//b.h>"),
            ("include", r#"\"c\\\xe9.h\""#),
            ("define", "F(x) x + 1"),
            ("error", r"don\'t /*"),
            ("", ""),
            ("endif", ""),
        ];
        assert_eq!(found(text), expected.map(|(name, operand)| (name.into(), operand.into())));
        let define = directives(text).nth(2).unwrap();
        assert_eq!((&text[define.range], define.lines), (&b"#define F(x) \\\r\n  x /* a\nb */ + 1\n"[..], 9..12));
    }

    #[test]
    fn line_directives_and_markers_give_their_line_and_file() {
        let text = b"#line 3\n# 14 \"C:\\\\a b.cl\" 2\n#line N\n#if 1\n";
        let marks: Vec<_> = directives(text).map(|directive| directive.line_mark()).collect();
        assert_eq!(marks, [Some((3, None)), Some((14, Some(r"C:\a b.cl".into()))), None, None]);
    }

    #[test]
    fn identifiers_are_not_in_comments_strings_or_numbers() {
        let text = b"#define A __LINE__ // b\nc\\\nd = 1e+f + .5f + '\\'' + \"g\" /* h */ i";
        let names: Vec<_> = identifiers(text).map(|token| (token.name(), token.line)).collect();
        let expected = [("define", 0), ("A", 0), ("__LINE__", 0), ("cd", 1), ("i", 2)];
        assert_eq!(names, expected.map(|(name, line)| (name.to_owned(), line)));
    }

    #[test]
    fn kernels_are_known_behind_attributes_and_macros() {
        for text in [
            "void helper(); // a kernel void not_this(\n__kernel\nvoid k (int x) {}",
            "__kernel __attribute__((reqd_work_group_size(1, 1, 1))) void k() {}",
            "kernel void __attribute__((vec_type_hint(float))) k() {}",
            "KERNEL_FQ void k (ATTRIBUTES ())",
            "void kernel_helper(kernel_t t) {} void kernel k(); void kernel k() {}",
            "#define K kernel void no(\n__kernel_exec(1, float) void k() { printf(\"kernel void no(\"); }",
        ] {
            assert_eq!(kernels(text.as_bytes()), ["k"], "{text}");
        }
        assert_eq!(kernels(b"kernel void b() {} void f() {} kernel void a() {}"), ["b", "a"]);
    }

    #[test]
    fn splices_and_line_ends_change_no_token() {
        let text = b"#include <a//b.h>\n/* c */ kernel void k(int a1) { f(\"\\\"//\", 1e+3); } // d\n#define X 'y'\n";
        let spellings = |text: &[u8]| -> Vec<_> {
            let code = tokens(text).filter(|token| token.kind != TokenKind::DirectiveEnd);
            code.map(|token| (token.kind, token.in_directive, token.name())).collect()
        };
        let mut state = 1u64;
        for _ in 0..500 {
            let mut changed = Vec::new();
            for &byte in text {
                state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                let (splice, end) = ((state >> 40) % 8, (state >> 50) % 3);
                changed.extend(["\\\n", "\\ \r\n"].get(splice as usize).unwrap_or(&"").bytes());
                changed.extend(if byte == b'\n' { ["\n", "\r", "\r\n"][end as usize].into() } else { vec![byte] });
            }
            assert_eq!(spellings(&changed), spellings(text), "{}", changed.escape_ascii());
        }
    }
}
