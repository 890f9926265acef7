//! Decompression, within a budget.

mod stream;

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

pub use stream::Codec;

use crate::read_error::{ReadError, Result};

const MAX_PART: u64 = 4 << 30;
const FREE_ALLOWANCE: u64 = 64 << 20;
const MAX_RATIO: u64 = 256;

#[derive(Clone, Copy)]
pub enum Method {
    Zlib,
    Zstd,
}

/// Unpacks the compressed parts of one input, until they add up to more than its size justifies.
pub struct Unpacker {
    max_part: u64,
    max_total: u64,
    left: AtomicU64,
    /// Whether the caller has set the limit, which then replaces the rule of [`justified`].
    is_trusted: bool,
}

/// How much so many packed bytes may unpack to.
fn justified(packed_size: usize) -> u64 {
    (packed_size as u64).saturating_mul(MAX_RATIO).saturating_add(FREE_ALLOWANCE)
}

impl Unpacker {
    pub fn new(input_size: usize, limit: Option<u64>) -> Self {
        let max_total = limit.unwrap_or(justified(input_size));
        Self { max_part: limit.unwrap_or(MAX_PART), max_total, left: max_total.into(), is_trusted: limit.is_some() }
    }

    /// All that `stream` gives, which must come to `size` bytes if that is stated.
    pub fn read_all(&self, stream: impl Read, size: Option<u64>) -> Result<Vec<u8>> {
        let too_large = || ReadError::Limit(format!("it is larger than the limit of {} MiB", self.max_part >> 20));
        if size.is_some_and(|size| size > self.max_part) {
            return Err(too_large());
        }
        // Growing by doubling would take up to twice the memory. The size is only a claim, so room for it may be denied.
        let mut bytes = Vec::new();
        _ = bytes.try_reserve_exact(size.map_or(0, |size| size as usize + 1));
        let length = stream.take(size.unwrap_or(self.max_part).saturating_add(1)).read_to_end(&mut bytes)? as u64;
        match size {
            Some(size) if size != length => {
                Err(ReadError::Damaged(format!("it does not have the stated {size} bytes")))
            }
            None if length > self.max_part => Err(too_large()),
            _ => Ok(bytes),
        }
    }

    /// Unpacks the stream at the start of `packed`, which must come to `size` bytes.
    pub fn unpack(&self, method: Method, packed: &[u8], size: u64) -> Result<Vec<u8>> {
        Ok(self.read(method, packed, size)?.0)
    }

    /// How much of `packed` that stream takes. zlib can tell only by unpacking it.
    pub fn packed_size(&self, method: Method, packed: &[u8], size: u64) -> Result<usize> {
        match method {
            Method::Zlib => Ok(packed.len() - self.read(method, packed, size)?.1.len()),
            Method::Zstd => zstd::zstd_safe::find_frame_compressed_size(packed)
                .map_err(|_| ReadError::damaged("compressed data is cut short or malformed")),
        }
    }

    /// The unpacked bytes, and what follows the stream.
    fn read<'a>(&self, method: Method, mut packed: &'a [u8], size: u64) -> Result<(Vec<u8>, &'a [u8])> {
        self.charge(size)?;
        // The stated size is only a claim, so it reserves no more than the stream could plausibly give.
        let mut bytes = Vec::with_capacity((size as usize).min(packed.len().saturating_mul(16)));
        let mut read = |stream: &mut dyn Read| stream.take(size.saturating_add(1)).read_to_end(&mut bytes);
        let result: io::Result<usize> = match method {
            Method::Zlib => read(&mut flate2::bufread::ZlibDecoder::new(&mut packed)),
            Method::Zstd => zstd::Decoder::with_buffer(&mut packed).and_then(|mut stream| {
                // clang's bundler compresses with a window as large as the bundle.
                stream.window_log_max((size.max(1 << 26).ilog2() + 1).min(31))?;
                read(&mut stream.single_frame())
            }),
        };
        match result {
            Ok(length) if length as u64 == size => Ok((bytes, packed)),
            Ok(_) => Err(ReadError::Damaged(format!("compressed data does not unpack to the stated {size} bytes"))),
            Err(error) if error.kind() == io::ErrorKind::OutOfMemory => Err(error.into()),
            Err(error) => Err(ReadError::Damaged(format!("compressed data does not unpack: {error}"))),
        }
    }

    /// Fails if so many more bytes would pass the limit.
    pub fn afford(&self, size: u64) -> Result<()> {
        if size > self.left.load(Ordering::Relaxed) { Err(past_limit(size, self.max_total)) } else { Ok(()) }
    }

    pub fn charge(&self, size: u64) -> Result<()> {
        let limit = if size > self.max_part {
            self.max_part
        } else if self.left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(size)).is_err() {
            self.max_total
        } else {
            return Ok(());
        };
        Err(past_limit(size, limit))
    }
}

fn past_limit(size: u64, limit: u64) -> ReadError {
    ReadError::Limit(format!("unpacking {size} more bytes would pass the limit of {} MiB", limit >> 20))
}
