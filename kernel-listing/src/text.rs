//! A text file, by lines.
//!
//! A listing joins sources and headers that may each have another encoding, and a decoder such as `encoding_rs` takes
//! one for the whole.

use std::ops::Range;

/// Source text without the byte order mark that it may start with. It is not decoded: compilers take it as bytes.
pub fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

#[derive(Default)]
pub struct Text {
    text: String,
    lines: Vec<Range<usize>>,
}

impl Text {
    /// Counts lines as clang does: each ends at LF, CRLF or a lone CR. What is not UTF-8 is taken for Latin-1.
    pub fn new(bytes: Vec<u8>) -> Self {
        let text = String::from_utf8(bytes).unwrap_or_else(|error| {
            let mut text = String::new();
            for chunk in error.as_bytes().utf8_chunks() {
                text.push_str(chunk.valid());
                text.extend(chunk.invalid().iter().copied().map(char::from));
            }
            text
        });
        let mut start = text.len() - without_bom(text.as_bytes()).len();
        let mut lines = Vec::new();
        for end in memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()) {
            if end >= start {
                lines.push(start..end);
                start = end + if text[end..].starts_with("\r\n") { 2 } else { 1 };
            }
        }
        lines.extend((start < text.len()).then_some(start..text.len()));
        Self { text, lines }
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// All of it, as UTF-8.
    pub(crate) fn bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    /// Counted from 0, and without its end.
    pub fn get(&self, index: usize) -> Option<&str> {
        Some(&self.text[self.lines.get(index)?.clone()])
    }

    /// The lines in `range`, each with its index.
    pub fn range(&self, range: Range<usize>) -> impl Iterator<Item = (usize, &str)> {
        range.map_while(|index| Some((index, self.get(index)?)))
    }

    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        self.range(0..self.len())
    }
}

/// The strings between double quotes in `line`, with C's escapes undone.
pub fn c_strings(line: &str) -> Vec<String> {
    let mut strings = Vec::new();
    let mut bytes = line.bytes().peekable();
    while bytes.any(|byte| byte == b'"') {
        let mut string = Vec::new();
        while let Some(byte) = bytes.next().filter(|&byte| byte != b'"') {
            string.push(match if byte == b'\\' { bytes.next() } else { None } {
                None => byte,
                Some(first @ b'0'..=b'7') => (0..2)
                    .filter_map(|_| bytes.next_if(|digit| (b'0'..=b'7').contains(digit)))
                    .fold(first - b'0', |value, digit| value << 3 | (digit - b'0')),
                Some(b'n') => b'\n',
                Some(b'r') => b'\r',
                Some(b't') => b'\t',
                Some(b'b') => 8,
                Some(b'f') => 12,
                Some(other) => other,
            });
        }
        strings.push(String::from_utf8_lossy(&string).into());
    }
    strings
}

/// Whether `c` can be part of a symbol, a label or a register's name.
pub fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$') || !c.is_ascii()
}

/// The words of `line`, each with its offset.
pub fn words(line: &str) -> impl Iterator<Item = (usize, &str)> {
    let words = line.split(|c| !is_word(c)).filter(|word| !word.is_empty());
    words.map(|word| (word.as_ptr().addr() - line.as_ptr().addr(), word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_as_people_save_them() {
        for saved in [&b"a\n\n\xc3\xa9\n"[..], b"\xef\xbb\xbfa\r\n\r\n\xc3\xa9", b"a\r\r\xe9\r"] {
            let text = Text::new(saved.to_vec());
            assert_eq!(text.lines().map(|(_, line)| line).collect::<Vec<_>>(), ["a", "", "é"]);
        }
    }

    #[test]
    fn escapes_are_undone() {
        assert_eq!(c_strings(r#".file 1 "/a \"b\"" "\303\251\\.cl" md5"#), ["/a \"b\"", "é\\.cl"]);
    }
}
