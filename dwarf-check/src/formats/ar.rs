//! `ar` archives: static libraries, Debian packages, and the multi-device binaries of Intel's `ocloc`.

use object::read::archive::ArchiveFile;
use rayon::prelude::*;

use super::FormatReader;
use crate::Object;
use crate::checker::{Checker, Part};
use crate::read_error::{ReadError, Result};

pub static FORMAT: FormatReader = FormatReader {
    recognises: |head| head.starts_with(b"!<arch>\n") || head.starts_with(b"!<thin>\n"),
    check,
    program_binary: None,
};

fn check(input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    let archive = ArchiveFile::parse(input.bytes)?;
    if archive.is_thin() {
        return Err(ReadError::Unsupported("a thin archive holds only the names of its members".into()));
    }
    let mut parts = Vec::new();
    let listed = archive.members().try_for_each(|member| {
        let member = member?;
        parts.push(input.file(member.name())?.with_bytes(member.data(input.bytes)?));
        Ok(())
    });
    let mut objects: Vec<_> = parts.par_iter().with_max_len(1).flat_map_iter(|part| checker.check_file(part)).collect();
    if let Err(failure) =
        listed.and_then(|()| check_index(&archive, input.bytes.len())).and_then(|()| check_package(&parts))
    {
        objects.extend(checker.refuse(input, &failure));
    }
    Ok(objects)
}

/// Only the symbol index shows that an archive was cut off between two members.
fn check_index(archive: &ArchiveFile<'_>, size: usize) -> Result<()> {
    for symbol in archive.symbols()?.into_iter().flatten() {
        if symbol?.offset().0 >= size as u64 {
            return Err(ReadError::damaged("the archive ends before a member that its index lists"));
        }
    }
    Ok(())
}

/// A Debian package has no index, but always ends with its files.
fn check_package(members: &[Part<'_>]) -> Result<()> {
    let is_package = members.first().is_some_and(|first| first.path.ends_with("(debian-binary)"));
    if is_package && members.len() < 3 { Err(ReadError::damaged("the Debian package is cut short")) } else { Ok(()) }
}
