//! zip archives, which wheels and `.conda` packages are.

use std::borrow::Cow;

use rawzip::{CompressionMethod, ZipArchive, ZipFileHeaderRecord, ZipSliceArchive};
use rayon::prelude::*;

use super::FormatReader;
use crate::checker::{Checker, Part};
use crate::read_error::{ReadError, Result};
use crate::unpack::Codec;
use crate::{Object, SkipReason};

pub static FORMAT: FormatReader = FormatReader {
    recognises: |head| matches!(head, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] | [b'P', b'K', 7, 8, ..]),
    check,
    program_binary: None,
};

/// Members are unpacked side by side for as long as they come to no more than this.
const BATCH: u64 = 96 << 20;
const END_RECORD_SIZE: usize = 22;

/// Whether an archive was put after something else, as in a program that unpacks itself.
pub fn is_appended(bytes: &[u8]) -> bool {
    let end = bytes.last_chunk::<END_RECORD_SIZE>();
    end.is_some_and(|end| end.starts_with(b"PK\x05\x06") && end.ends_with(&[0, 0]))
}

pub fn check(input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    let archive = ZipArchive::from_slice(input.bytes)?;
    let records = archive.entries().collect::<Result<Vec<_>, _>>()?;
    if (records.len() as u64) < archive.entries_hint() {
        return Err(ReadError::damaged("the zip archive has fewer members than it says"));
    }
    if records.iter().map(|record| u128::from(record.compressed_size_hint())).sum::<u128>() > input.bytes.len() as u128
    {
        return Err(ReadError::damaged("the members of the zip archive overlap"));
    }

    let is_wanted = |record: &&ZipFileHeaderRecord<'_>| {
        input.file(record.file_path().as_bytes()).is_ok_and(|file| checker.options.wants_file(&file.path))
    };
    let packed = records.iter().filter(|record| record.compression_method() != CompressionMethod::STORE);
    checker
        .unpacker
        .afford(packed.filter(is_wanted).map(|it| it.uncompressed_size_hint()).fold(0, u64::saturating_add))?;

    // The directory lists only its own archive, not what that was joined to.
    let start = records.iter().map(ZipFileHeaderRecord::local_header_offset).fold(archive.directory_offset(), u64::min);
    let before = input.bytes.get(..start as usize).filter(|before| before.len() > 4);
    let mut objects = before.map(|before| checker.check(&input.inner(before))).unwrap_or_default();

    let mut records = &records[..];
    while !records.is_empty() {
        let mut size = 0u64;
        let fitting = records.iter().take_while(|record| {
            size = size.saturating_add(record.uncompressed_size_hint());
            size <= BATCH
        });
        let batch;
        (batch, records) = records.split_at(fitting.count().max(1));
        objects.par_extend(batch.par_iter().flat_map_iter(|record| member(&archive, record, input, checker)));
    }
    objects.extend(super::embedded::check_joined(input, archive.end_offset() as usize, checker));
    Ok(objects)
}

fn member(
    archive: &ZipSliceArchive<&[u8]>,
    record: &ZipFileHeaderRecord<'_>,
    input: &Part<'_>,
    checker: &Checker<'_>,
) -> Vec<Object> {
    match input.file(record.file_path().as_bytes()) {
        Err(failure) => checker.refuse(input, &failure),
        Ok(_) if record.is_dir() && record.uncompressed_size_hint() == 0 => Vec::new(),
        Ok(file) if record.mode().is_symlink() && record.uncompressed_size_hint() < 256 => {
            checker.skip(&file, SkipReason::NotAFile);
            Vec::new()
        }
        Ok(file) => checker.check_unpacked(&file, || contents(archive, record, checker)),
    }
}

fn contents<'a>(
    archive: &'a ZipSliceArchive<&[u8]>,
    record: &ZipFileHeaderRecord<'_>,
    checker: &Checker<'_>,
) -> Result<Cow<'a, [u8]>> {
    let (packed, size) = (archive.get_entry(record.wayfinder())?.data(), record.uncompressed_size_hint());
    let codec = match record.compression_method() {
        _ if record.flags().is_encrypted() => return Err(ReadError::Unsupported("it is encrypted".into())),
        CompressionMethod::STORE => None,
        CompressionMethod::DEFLATE => Some(Codec::Deflate),
        CompressionMethod::BZIP2 => Some(Codec::Bzip2),
        CompressionMethod::XZ => Some(Codec::Xz),
        CompressionMethod::ZSTD => Some(Codec::Zstd),
        other => return Err(ReadError::Unsupported(format!("it is compressed by method {other}, which is not read"))),
    };
    let bytes = match codec {
        None => Cow::from(packed),
        Some(codec) => checker.unpacker.read_all(checker.unpacker.stream(codec, packed)?, Some(size))?.into(),
    };
    if crc32fast::hash(&bytes) != record.crc32() {
        return Err(ReadError::damaged("it does not match the checksum that the zip archive has for it"));
    }
    Ok(bytes)
}

impl From<rawzip::Error> for ReadError {
    fn from(error: rawzip::Error) -> Self {
        Self::Damaged(format!("the zip archive cannot be read: {error}"))
    }
}
