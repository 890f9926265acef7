//! `ar` archives: static libraries, and the multi-device binaries of Intel's `ocloc`.

use object::read::archive::ArchiveFile;

use super::FormatReader;
use crate::Object;
use crate::checker::{Checker, Part};
use crate::read_error::{ReadError, Result};

pub static FORMAT: FormatReader = FormatReader {
    recognises: |head| head.starts_with(b"!<arch>\n") || head.starts_with(b"!<thin>\n"),
    check,
    program_binary: None,
};

/// Members can share one long name, which would then be copied for each.
const MAX_NAME: usize = 4096;

fn check(input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    let archive = ArchiveFile::parse(input.bytes)?;
    if archive.is_thin() {
        return Err(ReadError::Unsupported("a thin archive holds only the names of its members".into()));
    }
    let mut parts = Vec::new();
    let listed = archive.members().try_for_each(|member| {
        let member = member?;
        if member.name().len() > MAX_NAME {
            return Err(ReadError::Damaged(format!("a member's name is longer than {MAX_NAME} bytes")));
        }
        parts.push(input.member(&String::from_utf8_lossy(member.name()), member.data(input.bytes)?));
        Ok(())
    });
    let mut objects = checker.check_all(&parts);
    if let Err(failure) = listed.and_then(|()| check_index(&archive, input.bytes.len())) {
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
