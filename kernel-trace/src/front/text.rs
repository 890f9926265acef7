//! A preprocessed unit, and the user's file and line for each of its bytes.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;
use std::path::PathBuf;

use kernel_listing::c::{self, TokenKind};

use super::chains::SO_FAR;

pub struct Text {
    text: String,
    /// Where each line that has code starts, with its file and its number there.
    lines: Vec<(usize, usize, usize)>,
    files: Vec<String>,
    /// The place of each opening parenthesis, and that just after its partner.
    parentheses: HashMap<usize, usize>,
    /// What the user did not write, in order.
    inserted: Vec<Range<usize>>,
}

/// The files that the preprocessor's output says it entered.
pub(super) fn included_files(output: &[u8]) -> impl Iterator<Item = PathBuf> {
    let entering =
        output.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b"# 1 ") && line.ends_with(b" 1"));
    entering.filter_map(|line| Some(c::directives(line).next()?.line_mark()?.1?.into()))
}

impl Text {
    /// From the output of `clang -E -dD`.
    pub(super) fn new(output: &[u8]) -> Self {
        let (mut text, mut lines, mut files) = (String::new(), Vec::new(), Vec::<String>::new());
        let (mut file, mut number, mut mark) = (0, 1, Vec::new());
        let (mut is_ours, mut expected) = (true, None);
        for line in output.split(|&byte| byte == b'\n') {
            let directive = line.starts_with(b"#").then(|| c::directives(line).next()).flatten();
            if let Some((first, Some(name))) = directive.as_ref().and_then(c::Directive::line_mark) {
                is_ours = name.starts_with('<') || name.ends_with("ocldbg-macros.h");
                file = files.iter().position(|other| *other == name).unwrap_or_else(|| {
                    files.push(name);
                    files.len() - 1
                });
                let quote = |byte: &u8| *byte == b'"';
                let quoted = line.iter().position(quote).zip(line.iter().rposition(quote));
                (number, mark) = (first, quoted.map_or(Vec::new(), |(start, end)| line[start..=end].to_vec()));
                continue;
            }
            if !is_ours && !line.trim_ascii().is_empty() && directive.is_none_or(|directive| is_kept(&directive)) {
                if expected != Some((file, number)) {
                    _ = writeln!(text, "#line {} {}", number.max(1), escaped(&mark));
                }
                lines.push((text.len(), file, number));
                _ = writeln!(text, "{}", escaped(line));
                expected = Some((file, number + 1));
            }
            number += 1;
        }
        Self::of(text, lines, files, Vec::new())
    }

    /// The same with more text at some places, which are in order. `None` if there are none.
    pub(super) fn with_insertions(&self, insertions: &[(usize, String)]) -> Option<Self> {
        insertions.first()?;
        let (mut text, mut lines, mut inserted, mut at) = (String::new(), self.lines.clone(), Vec::new(), 0);
        let mut starts = lines.iter_mut().map(|line| &mut line.0).peekable();
        for (end, new) in insertions.iter().chain([&(self.text.len(), String::new())]) {
            while let Some(start) = starts.next_if(|start| **start <= *end) {
                *start += text.len() - at;
            }
            text.extend([&self.text[at..*end], new]);
            inserted.push(text.len() - new.len()..text.len());
            at = *end;
        }
        Some(Self::of(text, lines, self.files.clone(), inserted))
    }

    fn of(text: String, lines: Vec<(usize, usize, usize)>, files: Vec<String>, inserted: Vec<Range<usize>>) -> Self {
        let (mut parentheses, mut open) = (HashMap::new(), Vec::new());
        for token in c::tokens(text.as_bytes()).filter(|token| token.kind == TokenKind::Punctuation) {
            match &*token.spelling {
                b"(" => open.push(token.range.start),
                b")" => parentheses.extend(open.pop().map(|start| (start, token.range.end))),
                _ => {}
            }
        }
        Self { text, lines, files, parentheses, inserted }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn get(&self, range: Range<usize>) -> &str {
        self.text.get(range).unwrap_or_default()
    }

    /// The user's file and line.
    pub fn place(&self, offset: usize) -> (&str, usize) {
        let line = self.lines.partition_point(|line| line.0 <= offset).checked_sub(1).map(|index| self.lines[index]);
        line.map_or(("", 0), |(_, file, number)| (&self.files[file], number))
    }

    /// The first pair of parentheses that opens at `offset` or later.
    pub fn next_parentheses(&self, offset: usize) -> Option<Range<usize>> {
        let mut opening = self.text.get(offset..)?.match_indices('(').map(|(at, _)| offset + at);
        opening.find_map(|start| Some(start..*self.parentheses.get(&start)?))
    }

    /// A range on one line, for people to read.
    pub fn quote(&self, range: Range<usize>) -> String {
        const LONGEST: usize = 80;
        let (mut written, mut at) = (String::new(), range.start);
        written.extend(self.get(range.clone()).starts_with(SO_FAR).then_some("... "));
        let later = &self.inserted[self.inserted.partition_point(|ours| ours.end <= range.start)..];
        for ours in later.iter().take_while(|ours| ours.start < range.end) {
            written += self.get(at..ours.start);
            at = ours.end;
        }
        written += self.get(at..range.end);
        let lines = written.lines().filter(|line| !line.starts_with('#'));
        let joined = lines.flat_map(str::split_whitespace).take(LONGEST).collect::<Vec<_>>().join(" ");
        joined.char_indices().nth(LONGEST).map(|(end, _)| format!("{}...", &joined[..end])).unwrap_or(joined)
    }
}

/// An `#undef` stays, as it may be of a macro that the device is still to expand. A hint to unroll goes if it names a
/// macro, since the preprocessor expands none there.
fn is_kept(directive: &c::Directive) -> bool {
    let words: Vec<_> = c::identifiers(&directive.operand).map(|token| token.name()).collect();
    let is_hint = |words: &[String]| matches!(words, [first, _, ..] if first == "unroll");
    let is_count = |word: &String| word.ends_with("_count") || word.ends_with("_width");
    let names_macro = is_hint(&words) || words.iter().rev().skip(1).any(is_count);
    directive.name == "undef" || directive.name == "pragma" && !names_macro
}

/// With comments gone, bytes that are not UTF-8 can stand only in literals, where an escape means the same.
fn escaped(line: &[u8]) -> String {
    let mut text = String::new();
    for chunk in line.utf8_chunks() {
        text += chunk.valid();
        chunk.invalid().iter().for_each(|byte| _ = write!(text, "\\{byte:03o}"));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_keeps_its_file_and_line() {
        let output = b"# 1 \"<built-in>\" 1\n#undef OURS\n# 1 \"/a.cl\" 1\n#define N 2\n\nint a;\n# 1 \"/h.h\" 1\n\
            #pragma unroll N\n#pragma unroll 2\nf(\"(\xe9\", (b));\n# 9 \"/a.cl\" 2\nint c;\n";
        let text = Text::new(output);
        let at = |part: &str| text.as_str().find(part).unwrap();
        assert_eq!([at("a;"), at("(b)"), at("c;")].map(|at| text.place(at)), [("/a.cl", 3), ("/h.h", 3), ("/a.cl", 9)]);
        assert_eq!(text.get(text.next_parentheses(at("f(")).unwrap()), r#"("(\351", (b))"#);
        assert!(!text.as_str().contains('N') && !text.as_str().contains("OURS") && text.as_str().contains("unroll 2"));
        assert_eq!(included_files(output).skip(1).collect::<Vec<_>>(), [PathBuf::from("/a.cl"), "/h.h".into()]);
    }
}
