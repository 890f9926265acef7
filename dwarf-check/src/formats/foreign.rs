//! Formats that hold kernels and that we do not read. Naming them keeps them from being skipped as mere data.

use super::FormatReader;
use crate::read_error::ReadError;

pub static FORMAT: FormatReader = FormatReader {
    recognises: |head| describe(head).is_some(),
    check: |input, _| {
        let what = describe(input.bytes).unwrap_or("in an unknown format");
        Err(ReadError::Unsupported(format!("it is {what}, whose kernels cannot be checked")))
    },
    program_binary: None,
};

fn describe(head: &[u8]) -> Option<&'static str> {
    let is_windows_hip = || memchr::memmem::find(&head[..head.len().min(4096)], b".hip_fat").is_some();
    Some(match (head, crate::elf::kind(head)) {
        (_, Some((_, 190))) => "an NVIDIA cubin",
        (_, Some((0xff01..=0xff05, 0))) => "an Intel GPU binary from before zebin",
        ([0x50, 0xed, 0x55, 0xba, ..], _) => "an NVIDIA fat binary",
        ([0x10, 0xff, 0x10, 0xad, ..], _) => "an LLVM offload binary",
        ([b'M', b'Z', ..], _) if is_windows_hip() => "a Windows program with HIP code",
        _ => return None,
    })
}
