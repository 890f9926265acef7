//! Preprocessing tokens (C99, section 6.4), found where they stand in the text.

use std::borrow::Cow;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// An identifier or a keyword.
    Identifier,
    Number,
    /// A string, a character constant, or the name after `#include`, with its delimiters.
    Literal,
    /// Any other character. An operator of two characters is two tokens.
    Punctuation,
    /// The `#` that opens a directive.
    DirectiveStart,
    /// The line end that closes a directive. It is empty at the end of the text.
    DirectiveEnd,
}

#[derive(Clone, Debug)]
pub struct Token<'t> {
    pub kind: TokenKind,
    /// Without line splices.
    pub spelling: Cow<'t, [u8]>,
    /// Its bytes in the text.
    pub range: Range<usize>,
    /// The line on which it starts, counted from 0.
    pub line: usize,
    /// Whether it is part of a directive.
    pub in_directive: bool,
    /// Whether white space or a comment comes just before it.
    pub follows_space: bool,
}

/// How far a directive has been read.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    LineStart,
    Code,
    DirectiveName,
    HeaderName,
    Operand,
}

pub struct Lexer<'t> {
    text: &'t [u8],
    /// Never at a line splice.
    at: usize,
    /// Just after the last character that was taken, so before any splice that follows it.
    end: usize,
    line: usize,
    context: Context,
}

/// The length of the line end that starts `text`, as clang counts them: LF, CRLF or a lone CR.
fn line_end(text: &[u8]) -> Option<usize> {
    match text {
        [b'\r', b'\n', ..] => Some(2),
        [b'\r' | b'\n', ..] => Some(1),
        _ => None,
    }
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | 0x0b | 0x0c)
}

/// The length of the line splice that starts `text`. clang allows blanks after the backslash.
fn splice(text: &[u8]) -> Option<usize> {
    let blanks = text.strip_prefix(b"\\")?.iter().take_while(|&&byte| is_blank(byte)).count();
    Some(1 + blanks + line_end(&text[1 + blanks..])?)
}

fn without_splices(mut text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'\\') {
        return text.into();
    }
    let mut joined = Vec::new();
    while let Some(&byte) = text.first() {
        let length = splice(text);
        joined.extend(length.is_none().then_some(byte));
        text = &text[length.unwrap_or(1)..];
    }
    joined.into()
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

impl<'t> Lexer<'t> {
    pub fn new(text: &'t [u8]) -> Self {
        let at = text.len() - crate::text::without_bom(text).len();
        let mut lexer = Self { text, at, end: at, line: 0, context: Context::LineStart };
        lexer.skip_splices();
        lexer
    }

    fn skip_splices(&mut self) {
        while let Some(length) = splice(&self.text[self.at..]) {
            (self.at, self.line) = (self.at + length, self.line + 1);
        }
    }

    /// Takes the next character if `wanted` accepts it. Every kind of line end is one `\n`.
    fn take(&mut self, wanted: impl Fn(u8) -> bool) -> Option<u8> {
        let rest = &self.text[self.at..];
        let (byte, length) = line_end(rest).map(|length| (b'\n', length)).or_else(|| Some((*rest.first()?, 1)))?;
        if !wanted(byte) {
            return None;
        }
        self.line += usize::from(byte == b'\n');
        self.at += length;
        self.end = self.at;
        self.skip_splices();
        Some(byte)
    }

    fn eat(&mut self, wanted: u8) -> bool {
        self.take(|byte| byte == wanted).is_some()
    }

    fn take_in_line(&mut self) -> Option<u8> {
        self.take(|byte| byte != b'\n')
    }

    /// Skips the rest of a comment, if the `/` that was just taken opens one.
    fn comment(&mut self) -> bool {
        if self.eat(b'/') {
            while self.take_in_line().is_some() {}
        } else if self.eat(b'*') {
            while self.take(|_| true).is_some_and(|byte| byte != b'*' || !self.eat(b'/')) {}
        } else {
            return false;
        }
        true
    }

    /// One that is never closed ends with its line, as the apostrophe in `#error don't` does.
    fn literal(&mut self, close: u8, has_escapes: bool) -> TokenKind {
        while let Some(byte) = self.take_in_line().filter(|&byte| byte != close) {
            if byte == b'\\' && has_escapes {
                self.take_in_line();
            }
        }
        TokenKind::Literal
    }

    fn number(&mut self) -> TokenKind {
        while let Some(byte) = self.take(|byte| is_name(byte) || byte == b'.') {
            if matches!(byte, b'e' | b'E' | b'p' | b'P') {
                self.take(|sign| matches!(sign, b'+' | b'-'));
            }
        }
        TokenKind::Number
    }
}

impl<'t> Iterator for Lexer<'t> {
    type Item = Token<'t>;

    fn next(&mut self) -> Option<Token<'t>> {
        let mut follows_space = false;
        loop {
            let (start, line) = (self.at, self.line);
            let in_directive = !matches!(self.context, Context::LineStart | Context::Code);
            self.end = start;
            let kind = match self.take(|_| true) {
                None | Some(b'\n') if in_directive => TokenKind::DirectiveEnd,
                None => return None,
                Some(b'\n') => {
                    (self.context, follows_space) = (Context::LineStart, true);
                    continue;
                }
                // clang ignores a NUL, as it does white space.
                Some(byte) if is_blank(byte) || byte == 0 || byte == b'/' && self.comment() => {
                    follows_space = true;
                    continue;
                }
                Some(b'#') if self.context == Context::LineStart => TokenKind::DirectiveStart,
                Some(b'<') if self.context == Context::HeaderName => self.literal(b'>', false),
                Some(quote @ (b'"' | b'\'')) => self.literal(quote, self.context != Context::HeaderName),
                Some(b'0'..=b'9') => self.number(),
                Some(b'.') if self.take(|byte| byte.is_ascii_digit()).is_some() => self.number(),
                Some(byte) if is_name(byte) => {
                    while self.take(is_name).is_some() {}
                    TokenKind::Identifier
                }
                Some(_) => TokenKind::Punctuation,
            };
            let spelling = without_splices(&self.text[start..self.end]);
            self.context = match (kind, self.context) {
                (TokenKind::DirectiveStart, _) => Context::DirectiveName,
                (TokenKind::DirectiveEnd, _) => Context::LineStart,
                (_, Context::DirectiveName) if matches!(&*spelling, b"include" | b"include_next" | b"import") => {
                    Context::HeaderName
                }
                _ if in_directive => Context::Operand,
                _ => Context::Code,
            };
            let in_directive = in_directive || kind == TokenKind::DirectiveStart;
            return Some(Token { kind, spelling, range: start..self.end, line, in_directive, follows_space });
        }
    }
}
