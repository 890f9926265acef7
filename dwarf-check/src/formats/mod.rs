//! The formats that can hold kernels. To add one, write a module with a `FORMAT` and list it below.

mod compressed_bundle;
mod cursor;
mod embedded;
mod reader;
mod unknown;

pub use reader::{FormatReader, Member, not_machine_code};
use reader::{HEAD, check_elf, no_members};

use crate::Object;
use crate::checker::{Checker, Formats, Part};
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

/// The formats of the list above.
pub struct AllFormats;

impl Formats for AllFormats {
    fn open(&self, input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
        let format = recognise(input.bytes);
        let may_unpack_itself = input.target.is_none() && format.is_none_or(|it| std::ptr::eq(it, &host::FORMAT));
        match format {
            _ if may_unpack_itself && zip::is_appended(input.bytes) => zip::check(input, checker),
            Some(format) => (format.check)(input, checker),
            None if input.target.is_some() => Err(not_machine_code(input.bytes)),
            None => unknown::check(input, checker),
        }
    }

    fn is_known(&self, bytes: &[u8]) -> bool {
        is_known_format(bytes)
    }

    fn belies_its_name(&self, path: &str, bytes: &[u8]) -> Option<ReadError> {
        unknown::belies_its_name(path, bytes)
    }

    fn check_joined(&self, input: &Part<'_>, start: usize, checker: &Checker<'_>) -> Vec<Object> {
        embedded::check_joined(input, start, checker)
    }
}

fn recognise(bytes: &[u8]) -> Option<&'static FormatReader> {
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
