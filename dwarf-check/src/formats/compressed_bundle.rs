//! Compressed offload bundles, which clang writes with `--offload-compress`.

use md5::{Digest, Md5};

use super::cursor::Cursor;
use crate::Object;
use crate::checker::{Checker, Part};
use crate::read_error::{ReadError, Result};
use crate::unpack::{Codec, Method};

pub const MAGIC: &[u8] = b"CCOB";

/// Text can start with the magic too, but would not go on with a small 16-bit number.
pub fn recognises(head: &[u8]) -> bool {
    head.starts_with(MAGIC) && head.get(5).is_none_or(|&byte| byte == 0)
}

struct Header<'a> {
    method: Method,
    /// Of the header and the compressed data. Version 1 does not state it.
    total_size: Option<u64>,
    unpacked_size: u64,
    /// The first 8 bytes of the MD5 of what was compressed.
    hash: &'a [u8],
    rest: &'a [u8],
}

fn header(bytes: &[u8]) -> Result<Header<'_>> {
    let mut cursor = Cursor::new(bytes, "the compressed bundle");
    cursor.take(MAGIC.len() as u64)?;
    let version = cursor.number(2)?;
    let method = match cursor.number(2)? {
        0 => Method::Zlib,
        1 => Method::Zstd,
        other => return Err(ReadError::Unsupported(format!("the bundle is compressed by the unknown method {other}"))),
    };
    let (total_size, unpacked_size) = match version {
        1 => (None, cursor.number(4)?),
        2 => (Some(cursor.number(4)?), cursor.number(4)?),
        3 => (Some(cursor.number(8)?), cursor.number(8)?),
        _ => return Err(ReadError::Unsupported(format!("the compressed bundle has the unknown version {version}"))),
    };
    Ok(Header { method, total_size, unpacked_size, hash: cursor.take(8)?, rest: cursor.rest })
}

/// How much of `bytes` the compressed bundle at their start takes.
pub fn size(bytes: &[u8], checker: &Checker<'_>) -> Result<usize> {
    let header = header(bytes)?;
    let header_size = bytes.len() - header.rest.len();
    match header.total_size {
        Some(size) if (header_size as u64..=bytes.len() as u64).contains(&size) => Ok(size as usize),
        Some(_) => Err(ReadError::damaged("the compressed bundle is cut short")),
        None => Ok(header_size + checker.unpacker.packed_size(header.method, header.rest, header.unpacked_size)?),
    }
}

/// As [`size`], if compressed data does follow the header.
pub fn embedded_size(bytes: &[u8], checker: &Checker<'_>) -> Option<usize> {
    let header = header(bytes).ok()?;
    let is_compressed = match header.method {
        Method::Zlib => header.rest.starts_with(&[0x78]),
        Method::Zstd => Codec::of(header.rest) == Some(Codec::Zstd),
    };
    is_compressed.then(|| size(bytes, checker).unwrap_or(bytes.len()))
}

pub fn open(input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    let header = header(input.bytes)?;
    let bytes = checker.unpacker.unpack(header.method, header.rest, header.unpacked_size)?;
    // clang's zstd streams carry no checksum of their own.
    if Md5::digest(&bytes)[..8] != *header.hash {
        return Err(ReadError::damaged("the compressed bundle does not match its hash"));
    }
    if !checker.formats.is_known(&bytes) {
        return Err(super::not_machine_code(&bytes));
    }
    Ok(checker.check(&input.inner(&bytes)))
}
