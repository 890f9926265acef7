//! What a format's module declares, and what all of them share.

use std::borrow::Cow;

use crate::Object;
use crate::checker::{Checker, Part};
use crate::elf::Elf;
use crate::read_error::{ReadError, Result};

/// How much of an input a format may look at to recognise it.
pub(super) const HEAD: usize = 4096;

pub struct FormatReader {
    /// Whether an input that starts with these bytes is in this format.
    pub recognises: fn(head: &[u8]) -> bool,
    /// Judges a code object, or hands the parts of a container back to the checker.
    pub check: fn(&Part<'_>, &Checker<'_>) -> Result<Vec<Object>>,
    /// Set if OpenCL runtimes return this format as a program's binary: lists the files inside, if any.
    pub program_binary: Option<ListMembers>,
}

pub(super) type ListMembers = fn(&[u8]) -> Vec<Member<'_>>;

/// A file inside a runtime's program binary.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Member<'a> {
    /// A relative path that stays below the folder it is joined to.
    pub name: String,
    /// The contents.
    pub bytes: Cow<'a, [u8]>,
}

/// The fault in `bytes`, which a container listed as device code and which no format recognises.
pub fn not_machine_code(bytes: &[u8]) -> ReadError {
    let what = if bytes.is_empty() { "empty" } else { "in no known format" };
    ReadError::Damaged(format!("its container lists it as device code, but it is {what}"))
}

/// Judges the ELF file at the start of `input` with `judge`, and then whatever has been joined to it.
pub(super) fn check_elf<'a>(
    input: &Part<'a>,
    checker: &Checker<'_>,
    judge: impl FnOnce(Elf<'a>) -> Result<Vec<Object>>,
) -> Result<Vec<Object>> {
    let elf = Elf::parse(input.bytes)?;
    let size = elf.size;
    let mut objects = judge(elf).unwrap_or_else(|failure| checker.refuse(input, &failure));
    objects.extend(checker.formats.check_joined(input, size, checker));
    Ok(objects)
}

/// The [`FormatReader::program_binary`] of a format that holds no files.
pub(super) fn no_members(_: &[u8]) -> Vec<Member<'_>> {
    Vec::new()
}
