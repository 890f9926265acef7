//! Files that gzip, xz, zstd or bzip2 has compressed.

use std::io::Read;

use super::{FormatReader, HEAD, cpio, tar};
use crate::Object;
use crate::checker::{Checker, Part};
use crate::read_error::Result;
use crate::unpack::Codec;

pub static FORMAT: FormatReader =
    FormatReader { recognises: |head| Codec::of(head).is_some(), check, program_binary: None };

pub fn check(input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    let Some(codec) = Codec::of(input.bytes) else { return Ok(Vec::new()) };
    let mut stream = checker.unpacker.stream(codec, input.bytes)?;
    let mut head = Vec::new();
    (&mut stream).take(HEAD as u64).read_to_end(&mut head)?;
    // An archive is never held whole, as it may be far larger than any of its members.
    let mut whole = head.as_slice().chain(stream);
    if (tar::FORMAT.recognises)(&head) {
        Ok(tar::read(&mut whole, input, checker))
    } else if (cpio::FORMAT.recognises)(&head) {
        Ok(cpio::read(&mut whole, input, checker))
    } else {
        Ok(checker.check(&input.inner(&checker.unpacker.read_all(whole, None)?)))
    }
}
