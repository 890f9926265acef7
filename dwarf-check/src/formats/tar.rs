//! tar archives.

use std::io::{self, Read};

use super::FormatReader;
use crate::checker::{Checker, Part};
use crate::read_error::{ReadError, Result};
use crate::{Object, SkipReason};

pub static FORMAT: FormatReader = FormatReader {
    recognises,
    check: |input, checker| Ok(read(&mut { input.bytes }, input, checker)),
    program_binary: None,
};

/// The oldest kind has no magic string, but every kind has a checksum of the header.
fn recognises(head: &[u8]) -> bool {
    let Some(block) = head.get(..512) else { return false };
    let sum = block[..148].iter().chain(&[b' '; 8]).chain(&block[156..]).map(|&byte| u32::from(byte)).sum();
    matches!(&block[257..263], b"ustar\0" | b"ustar ") && block[..100].contains(&0)
        || tar::Header::from_byte_slice(block).cksum().is_ok_and(|stated| stated == sum)
}

/// Checks the archive that `stream` gives. `input` only names it.
pub fn read(stream: &mut dyn Read, input: &Part<'_>, checker: &Checker<'_>) -> Vec<Object> {
    checker.gather(input, |objects| read_members(stream, input, checker, objects))
}

fn read_members(
    stream: &mut dyn Read,
    input: &Part<'_>,
    checker: &Checker<'_>,
    objects: &mut Vec<Object>,
) -> Result<()> {
    let mut archive = tar::Archive::new(Counted { stream, position: 0 });
    // Another archive may follow the blocks of zeros that end the first.
    archive.set_ignore_zeros(true);
    let mut end = 0;
    for entry in archive.entries()? {
        let mut entry = entry?;
        let (kind, size) = (entry.header().entry_type(), entry.size());
        end = entry.raw_file_position() + if kind.is_gnu_sparse() { entry.header().entry_size()? } else { size };
        if kind.is_dir() || kind.is_pax_global_extensions() {
            continue;
        }
        let file = input.file(&entry.path_bytes())?;
        let mut extensions = entry.pax_extensions()?.into_iter().flatten().flatten();
        if extensions.any(|extension| extension.key_bytes().starts_with(b"GNU.sparse.")) {
            let failure = ReadError::Unsupported("it is stored as a sparse file of the pax format".into());
            objects.extend(checker.check_unpacked(&file, || Err(failure)));
        } else if size == 0 && !kind.is_file() {
            checker.skip(&file, SkipReason::NotAFile);
        } else {
            if kind.is_gnu_sparse() {
                checker.unpacker.charge(size)?;
            }
            objects.extend(checker.check_streamed(&file, &mut entry, size)?);
        }
    }
    // Only the blocks of zeros show that an archive was not cut off between two members.
    if archive.into_inner().position < end.next_multiple_of(512) + 512 {
        return Err(ReadError::damaged("the tar archive is cut short"));
    }
    Ok(())
}

struct Counted<'r> {
    stream: &'r mut dyn Read,
    position: u64,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer).inspect(|&length| self.position += length as u64)
    }
}
