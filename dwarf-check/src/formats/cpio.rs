//! cpio archives in the "new ASCII" format, which is what RPM packages hold.
//!
//! The `cpio` crate stops at a name that is not UTF-8, and sets no limit on its length.

use std::io::{self, BufRead, BufReader, Read};

use super::FormatReader;
use crate::checker::{Checker, MAX_NAME, Part};
use crate::read_error::{ReadError, Result};
use crate::{Object, SkipReason};

pub static FORMAT: FormatReader = FormatReader {
    recognises: |head| head.first_chunk().and_then(Header::parse).is_some(),
    check: |input, checker| Ok(read(&mut { input.bytes }, input, checker)),
    program_binary: None,
};

pub const HEADER_SIZE: usize = 110;
const TRAILER: &[u8] = b"TRAILER!!!";

struct Header {
    mode: u32,
    links: u32,
    size: u64,
    name_size: usize,
}

impl Header {
    fn parse(bytes: &[u8; HEADER_SIZE]) -> Option<Self> {
        let (b"070701" | b"070702", fields) = bytes.split_at(6) else { return None };
        let fields = fields.chunks(8).map(|digits| u32::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok());
        let fields: Vec<_> = fields.collect::<Option<_>>()?;
        Some(Self { mode: fields[1], links: fields[4], size: fields[6].into(), name_size: fields[11] as usize })
    }
}

/// Checks the archive that `stream` gives, and any that follow it. `input` only names it.
pub fn read(stream: &mut dyn Read, input: &Part<'_>, checker: &Checker<'_>) -> Vec<Object> {
    checker.gather(input, |objects| read_members(&mut BufReader::new(stream), input, checker, objects))
}

fn read_members(
    stream: &mut dyn BufRead,
    input: &Part<'_>,
    checker: &Checker<'_>,
    objects: &mut Vec<Object>,
) -> Result<()> {
    loop {
        let mut header = [0; HEADER_SIZE];
        stream.read_exact(&mut header)?;
        let header = Header::parse(&header).filter(|header| header.name_size <= MAX_NAME);
        let header = header.ok_or_else(|| ReadError::damaged("a member of the cpio archive has no valid header"))?;
        let mut name = vec![0; (HEADER_SIZE + header.name_size).next_multiple_of(4) - HEADER_SIZE];
        stream.read_exact(&mut name)?;
        let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        if name == TRAILER && header.size == 0 {
            if skip_zeros(stream)? {
                continue;
            }
            return Ok(());
        }
        let (file, mut contents) = (input.file(name)?, stream.take(header.size));
        match header.mode >> 12 {
            // Of a file with several names, only one entry has the contents.
            8 if header.size > 0 || header.links < 2 => {
                objects.extend(checker.check_streamed(&file, &mut contents, header.size)?);
            }
            4 => {}
            _ => checker.skip(&file, SkipReason::NotAFile),
        }
        io::copy(&mut contents, &mut io::sink())?;
        stream.read_exact(&mut [0; 3][..header.size.wrapping_neg() as usize % 4])?;
    }
}

/// Says whether anything follows them.
fn skip_zeros(stream: &mut dyn BufRead) -> io::Result<bool> {
    loop {
        let buffer = stream.fill_buf()?;
        let (zeros, length) = (buffer.iter().take_while(|&&byte| byte == 0).count(), buffer.len());
        stream.consume(zeros);
        if zeros < length || length == 0 {
            return Ok(length > 0);
        }
    }
}
