//! The formats that can hold kernels. To add one, write a module with a `FORMAT` and list it below.

mod cursor;
mod embedded;
pub mod unknown;

use std::borrow::Cow;

use crate::Object;
use crate::checker::{Checker, Part};
use crate::elf::Elf;
use crate::read_error::{ReadError, Result};

macro_rules! formats {
    ($($name:ident,)*) => {
        $(pub mod $name;)*
        static FORMATS: &[&FormatReader] = &[$(&$name::FORMAT),*];
    };
}

// The first that recognises an input gets it.
formats! {
    amdgpu,
    intel_cpu,
    zebin,
    pocl,
    rusticl,
    spirv,
    bundle,
    compressed_bundle,
    ar,
    zip,
    rpm,
    cpio,
    compressed,
    foreign,
    host,
    tar,
    ptx,
}

/// How much of an input a format may look at to recognise it.
const HEAD: usize = 4096;

pub struct FormatReader {
    /// Whether an input that starts with these bytes is in this format.
    pub recognises: fn(head: &[u8]) -> bool,
    /// Judges a code object, or hands the parts of a container back to the checker.
    pub check: fn(&Part<'_>, &Checker<'_>) -> Result<Vec<Object>>,
    /// Set if OpenCL runtimes return this format as a program's binary: lists the files inside, if any.
    pub program_binary: Option<ListMembers>,
}

type ListMembers = fn(&[u8]) -> Vec<Member<'_>>;

/// A file inside a runtime's program binary.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Member<'a> {
    /// A relative path that stays below the folder it is joined to.
    pub name: String,
    /// The contents.
    pub bytes: Cow<'a, [u8]>,
}

pub fn recognise(bytes: &[u8]) -> Option<&'static FormatReader> {
    let head = &bytes[..bytes.len().min(HEAD)];
    FORMATS.iter().copied().find(|format| (format.recognises)(head))
}

/// What a runtime's program binary directly holds.
///
/// That is the files of a PoCL binary, by their paths, the `.ocl.ir` and `.ocl.obj` sections of an Intel CPU binary,
/// and the module of a rusticl binary, as `program.spv`. Anything else, and anything too damaged to list, holds nothing.
pub fn members(bytes: &[u8]) -> Vec<Member<'_>> {
    recognise(bytes).and_then(|format| format.program_binary).map_or_else(Vec::new, |list| list(bytes))
}

/// Whether a file that starts with `head` is what an OpenCL runtime builds: an AMD code object, a program binary of PoCL,
/// Intel CPU or rusticl, a zebin, or PTX. The first 4 KiB are enough.
pub fn is_kernel_binary(head: &[u8]) -> bool {
    recognise(head).is_some_and(|format| format.program_binary.is_some())
}

/// Whether a file that starts with `head` is in a format that can hold kernels. The first 4 KiB are enough.
///
/// If not, [`check`](crate::check) can still find device code that is embedded further on.
pub fn is_known_format(head: &[u8]) -> bool {
    recognise(head).is_some()
}

/// The fault in `bytes`, which a container listed as device code and which no format recognises.
pub fn not_machine_code(bytes: &[u8]) -> ReadError {
    let what = if bytes.is_empty() { "empty" } else { "in no known format" };
    ReadError::Damaged(format!("its container lists it as device code, but it is {what}"))
}

/// Judges the ELF file at the start of `input` with `judge`, and then whatever has been joined to it.
fn check_elf<'a>(
    input: &Part<'a>,
    checker: &Checker<'_>,
    judge: impl FnOnce(Elf<'a>) -> Result<Vec<Object>>,
) -> Result<Vec<Object>> {
    let elf = Elf::parse(input.bytes)?;
    let size = elf.size;
    let mut objects = judge(elf).unwrap_or_else(|failure| checker.refuse(input, &failure));
    objects.extend(embedded::check_joined(input, size, checker));
    Ok(objects)
}

/// The [`FormatReader::program_binary`] of a format that holds no files.
fn no_members(_: &[u8]) -> Vec<Member<'_>> {
    Vec::new()
}
