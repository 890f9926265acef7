//! Decompression, within a budget.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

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
}

impl Unpacker {
    pub fn new(input_size: usize, limit: Option<u64>) -> Self {
        let max_total = limit.unwrap_or((input_size as u64).saturating_mul(MAX_RATIO).saturating_add(FREE_ALLOWANCE));
        Self { max_part: limit.unwrap_or(MAX_PART), max_total, left: max_total.into() }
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
            Err(error) => Err(ReadError::Damaged(format!("compressed data does not unpack: {error}"))),
        }
    }

    fn charge(&self, size: u64) -> Result<()> {
        let limit = if size > self.max_part {
            self.max_part
        } else if self.left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(size)).is_err() {
            self.max_total
        } else {
            return Ok(());
        };
        Err(ReadError::Limit(format!("unpacking {size} more bytes would pass the limit of {} MiB", limit >> 20)))
    }
}
