//! Compressed files, which do not say how large they will be, read as they are unpacked.

use std::io::{self, Read};

use super::{Unpacker, justified};
use crate::read_error::ReadError;

/// The most that a decoder may set aside for its window. `xz -9` needs 65 MiB, and `zstd --long=30` all of this.
const MAX_WINDOW: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq)]
pub enum Codec {
    /// Without a header, as zip has it.
    Deflate,
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

impl Codec {
    pub fn of(head: &[u8]) -> Option<Self> {
        Some(match head {
            [0x1f, 0x8b, 8, ..] => Self::Gzip,
            // After the block size comes the mark of a block, or of the end.
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, ..] | [b'B', b'Z', b'h', _, 0x17, 0x72, ..] => {
                Self::Bzip2
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            // The second is a skippable frame, which pzstd starts with.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            _ => return None,
        })
    }

    fn decoder(self, packed: &[u8]) -> io::Result<Decoder<'_>> {
        Ok(match self {
            Self::Deflate => Decoder::Deflate(flate2::bufread::DeflateDecoder::new(packed)),
            Self::Gzip => Decoder::Gzip(flate2::bufread::GzDecoder::new(packed)),
            Self::Bzip2 => Decoder::Bzip2(bzip2::bufread::BzDecoder::new(packed)),
            Self::Xz => {
                let stream = liblzma::stream::Stream::new_stream_decoder(MAX_WINDOW, liblzma::stream::CONCATENATED)?;
                Decoder::Xz(liblzma::bufread::XzDecoder::new_stream(packed, stream))
            }
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(packed)?.single_frame();
                decoder.window_log_max(MAX_WINDOW.ilog2())?;
                Decoder::Zstd(decoder)
            }
        })
    }
}

enum Decoder<'a> {
    Deflate(flate2::bufread::DeflateDecoder<&'a [u8]>),
    Gzip(flate2::bufread::GzDecoder<&'a [u8]>),
    Bzip2(bzip2::bufread::BzDecoder<&'a [u8]>),
    Xz(liblzma::bufread::XzDecoder<&'a [u8]>),
    Zstd(zstd::Decoder<'static, &'a [u8]>),
}

impl<'a> Decoder<'a> {
    /// How much was read, and what is left of the packed bytes.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<(usize, &'a [u8])> {
        Ok(match self {
            Self::Deflate(decoder) => (decoder.read(buffer)?, decoder.get_ref()),
            Self::Gzip(decoder) => (decoder.read(buffer)?, decoder.get_ref()),
            Self::Bzip2(decoder) => (decoder.read(buffer)?, decoder.get_ref()),
            Self::Xz(decoder) => (decoder.read(buffer)?, decoder.get_ref()),
            Self::Zstd(decoder) => (decoder.read(buffer)?, decoder.get_ref()),
        })
    }
}

/// One compressed stream, or several that were joined, perhaps with zeros after each.
pub struct Stream<'a> {
    codec: Codec,
    decoder: Decoder<'a>,
    unpacker: &'a Unpacker,
    packed_size: usize,
    unpacked_size: u64,
}

impl Unpacker {
    pub fn stream<'a>(&'a self, codec: Codec, packed: &'a [u8]) -> io::Result<Stream<'a>> {
        let decoder = codec.decoder(packed)?;
        Ok(Stream { codec, decoder, unpacker: self, packed_size: packed.len(), unpacked_size: 0 })
    }
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let room = buffer.len().min(1 << 20);
            let (length, rest) = self.decoder.read(&mut buffer[..room])?;
            if length == 0 && room > 0 {
                let Some(next) = rest.iter().position(|&byte| byte != 0) else { return Ok(0) };
                if Codec::of(&rest[next..]) != Some(self.codec) {
                    return Err(io::Error::other("other data follows the compressed data"));
                }
                self.decoder = self.codec.decoder(&rest[next..])?;
                continue;
            }
            // Holding the ratio from the start stops a bomb long before the limit for the whole input would.
            self.unpacked_size += length as u64;
            if !self.unpacker.is_trusted && self.unpacked_size > justified(self.packed_size - rest.len()) {
                let reason = format!(
                    "{} bytes have unpacked to {} MiB",
                    self.packed_size - rest.len(),
                    self.unpacked_size >> 20
                );
                return Err(io::Error::other(ReadError::Limit(format!("{reason}, which is past the limit"))));
            }
            self.unpacker.charge(length as u64).map_err(io::Error::other)?;
            return Ok(length);
        }
    }
}
