//! RPM packages: a lead, two headers and an archive, which is most often compressed.
//!
//! Only the archive is wanted, so the headers are skipped. The `rpm` crate cannot do that: it parses every tag, and
//! brings some twenty crates for digests and the like.

use std::io::Read;

use super::cursor::Cursor;
use super::{FormatReader, HEAD, compressed, cpio};
use crate::Object;
use crate::checker::{Checker, Part};
use crate::read_error::{ReadError, Result};
use crate::unpack::Codec;

pub static FORMAT: FormatReader =
    FormatReader { recognises: |head| head.starts_with(b"\xed\xab\xee\xdb"), check, program_binary: None };

const LEAD_SIZE: u64 = 96;

fn check(input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    let mut cursor = Cursor::new(input.bytes, "the RPM package");
    cursor.take(LEAD_SIZE)?;
    let signature_size = skip_header(&mut cursor)?;
    cursor.take(signature_size.wrapping_neg() % 8)?;
    skip_header(&mut cursor)?;

    let payload = input.with_bytes(cursor.rest);
    let mut head = Vec::new();
    let codec = Codec::of(payload.bytes);
    match codec {
        Some(codec) => checker.unpacker.stream(codec, payload.bytes)?.take(HEAD as u64).read_to_end(&mut head)?,
        None => payload.bytes.take(HEAD as u64).read_to_end(&mut head)?,
    };
    match (codec, (cpio::FORMAT.recognises)(&head)) {
        (Some(_), true) => compressed::check(&payload, checker),
        (None, true) => (cpio::FORMAT.check)(&payload, checker),
        _ if head.len() < cpio::HEADER_SIZE => Err(ReadError::damaged("the RPM package is cut short")),
        _ => Err(ReadError::Unsupported("the files of this RPM package are packed in a way that is not read".into())),
    }
}

/// Gives the size of its entries and their data.
fn skip_header(cursor: &mut Cursor<'_>) -> Result<u64> {
    if !cursor.take(8)?.starts_with(b"\x8e\xad\xe8") {
        return Err(ReadError::damaged("a header of the RPM package is not where it should be"));
    }
    let mut big_endian = || cursor.number(4).map(|number| u64::from((number as u32).swap_bytes()));
    let size = big_endian()? * 16 + big_endian()?;
    cursor.take(size).map(|_| size)
}
