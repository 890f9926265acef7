//! Turns a user's text file into a string, once, where it enters. It is UTF-8, or UTF-16 with a byte order mark.
//!
//! OpenCL C does not come this way. Compilers take it as bytes, and debug information holds their checksum.

use std::borrow::Cow;

/// A file has bytes that are no text.
#[derive(Debug, thiserror::Error)]
#[error("line {line} is not UTF-8; save the file as UTF-8")]
#[non_exhaustive]
pub struct NotText {
    /// The line of the first, counted from 1.
    pub line: usize,
}

/// The text of a file, without its byte order mark.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (text, _, true) => {
            let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
            Err(NotText { line: before.split('\n').count() })
        }
    }
}

/// The same where only numbers or plain names are read, so that a label in another encoding does no harm.
pub(crate) fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_chooses_the_encoding_and_other_bytes_are_refused() {
        for saved in [&b"\xc3\xa9\n"[..], b"\xef\xbb\xbf\xc3\xa9\n", b"\xff\xfe\xe9\0\n\0", b"\xfe\xff\0\xe9\0\n"] {
            assert_eq!(decode_text(saved).unwrap(), "é\n");
        }
        assert_eq!(decode_text(b"a\r\n\xe9\n").unwrap_err().line, 2);
    }
}
