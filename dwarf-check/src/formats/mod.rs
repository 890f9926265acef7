//! The formats that can hold kernels. To add one, write a module with a `FORMAT` and list it below.

mod cursor;

use std::borrow::Cow;

use crate::Object;
use crate::checker::{Checker, Part};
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
    archive,
    foreign,
    host,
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
/// If not, [`check`](crate::check) would find nothing in it, so the rest need not be read.
pub fn is_known_format(head: &[u8]) -> bool {
    recognise(head).is_some()
}

/// Says what `bytes` are, which a container listed as device code and which no format recognises.
pub fn not_machine_code(bytes: &[u8]) -> ReadError {
    let what = match bytes {
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => "LLVM bitcode",
        [] => return ReadError::damaged("its container lists it as device code, but it is empty"),
        _ => return ReadError::damaged("its container lists it as device code, but it is in no known format"),
    };
    ReadError::Unsupported(format!("it is {what}, which has no machine code to check yet"))
}

/// The [`FormatReader::program_binary`] of a format that holds no files.
fn no_members(_: &[u8]) -> Vec<Member<'_>> {
    Vec::new()
}
