//! Splits PTX into words, quoted strings and single punctuation marks.

#[derive(Clone)]
pub struct Lexer<'a> {
    rest: &'a [u8],
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { rest: text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text) }
    }

    pub fn peek(&self) -> Option<&'a [u8]> {
        self.clone().next()
    }

    /// Takes the next token if it is `token`.
    pub fn eat(&mut self, token: &[u8]) -> bool {
        self.peek() == Some(token) && self.next().is_some()
    }

    /// The tokens up to the end of the line, for the directives that no semicolon ends.
    pub fn line(&mut self) -> Self {
        let end = memchr::memchr(b'\n', self.rest).unwrap_or(self.rest.len());
        Self { rest: self.take(end) }
    }

    fn take(&mut self, length: usize) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(length.min(self.rest.len()));
        self.rest = rest;
        taken
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$.%".contains(byte);
        loop {
            let length = match self.rest {
                [] => return None,
                // Runtimes hand the text over with its terminating NUL.
                [0 | b' ' | b'\t' | b'\r' | b'\n', ..] => {
                    self.take(1);
                    continue;
                }
                [b'/', b'/', ..] => {
                    self.line();
                    continue;
                }
                [b'/', b'*', comment @ ..] => {
                    self.take(memchr::memmem::find(comment, b"*/").map_or(usize::MAX, |end| end + 4));
                    continue;
                }
                [b'"', text @ ..] => {
                    let mut escaped = false;
                    let closes = |&byte: &u8| {
                        let closes = byte == b'"' && !escaped;
                        escaped = byte == b'\\' && !escaped;
                        closes
                    };
                    text.iter().position(closes).map_or(usize::MAX, |end| end + 2)
                }
                rest => rest.iter().take_while(|byte| is_word(byte)).count().max(1),
            };
            return Some(self.take(length));
        }
    }
}

pub fn number(token: &[u8]) -> Option<u64> {
    let text = str::from_utf8(token).ok()?;
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The bytes that a quoted string stands for. Compilers write those outside ASCII as octal escapes.
pub fn unquote(token: &[u8]) -> Option<Vec<u8>> {
    let mut rest = token.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    let mut bytes = Vec::new();
    loop {
        let (byte, tail) = match rest {
            [] => return Some(bytes),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', tail @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), tail)
            }
            [b'\\', byte @ (b'\\' | b'"'), tail @ ..] | [byte, tail @ ..] => (*byte, tail),
        };
        bytes.push(byte);
        rest = tail;
    }
}
