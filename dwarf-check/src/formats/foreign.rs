//! Formats that can hold kernels and that we do not read. Naming them keeps them from being skipped as mere data.

use super::FormatReader;
use crate::read_error::ReadError;

pub static FORMAT: FormatReader = FormatReader {
    recognises: |head| describe(head).is_some(),
    check: |input, _| {
        let what = describe(input.bytes).unwrap_or("in an unknown format");
        Err(ReadError::Unsupported(format!("it is {what}, in which kernels cannot be checked")))
    },
    program_binary: None,
};

pub const NVIDIA_FAT_BINARY: &[u8] = b"\x50\xed\x55\xba";
pub const OFFLOAD_BINARY: &[u8] = b"\x10\xff\x10\xad";

fn describe(head: &[u8]) -> Option<&'static str> {
    let has = |text: &[u8]| memchr::memmem::find(&head[..head.len().min(super::HEAD)], text).is_some();
    let is_number = |digits: &[u8]| digits.iter().take(38).all(u8::is_ascii_hexdigit) && digits.len() >= 38;
    Some(match (head, crate::elf::kind(head)) {
        (_, Some((_, 190))) => "an NVIDIA cubin",
        (_, Some((0xff01..=0xff05, 0))) | ([b'C', b'T', b'N', b'I', _, _, 0, 0, ..], _) => {
            "an Intel GPU binary from before zebin"
        }
        _ if head.starts_with(NVIDIA_FAT_BINARY) => "an NVIDIA fat binary",
        _ if head.starts_with(OFFLOAD_BINARY) => "an LLVM offload binary",
        ([b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..], _) => "LLVM bitcode",
        ([b'K', b'P', b'A', b'K', _, 0, 0, 0, ..], _) => "a kpack archive",
        ([b'M', b'Z', ..] | [0x64, 0x86, ..], _) if has(b".nv_fatb") => "a Windows file with CUDA code",
        ([b'M', b'Z', ..] | [0x64, 0x86, ..], _) if has(b".hip_fat") => "a Windows program with HIP code",
        ([b'7', b'z', 0xbc, 0xaf, 0x27, 0x1c, ..], _) => "a 7-Zip archive",
        ([b'R', b'a', b'r', b'!', 0x1a, 7, ..], _) => "a RAR archive",
        ([b'M', b'S', b'C', b'F', 0, 0, 0, 0, ..], _) => "a cabinet archive",
        ([b'x', b'a', b'r', b'!', 0, ..], _) => "a xar archive",
        ([b'h', b's', b'q', b's', ..], _) if head.get(28..30) == Some(&[4, 0]) => "a SquashFS image",
        ([b'0', b'7', b'0', b'7', b'0', b'7', digits @ ..], _) if is_number(digits) => "an old cpio archive",
        ([4, 0x22, 0x4d, 0x18, ..] | [2, 0x21, 0x4c, 0x18, ..], _) => "a file compressed with LZ4",
        ([b'L', b'Z', b'I', b'P', 1, ..], _) => "a file compressed with lzip",
        ([0x89, b'L', b'Z', b'O', 0, ..], _) => "a file compressed with lzop",
        ([0x1f, 0x9d, 0x89..=0x90, ..], _) => "a file compressed with compress",
        _ => return None,
    })
}

/// The size of the NVIDIA fat binary or the offload binary that starts `bytes`, if its header is sound.
pub fn embedded_size(bytes: &[u8]) -> Option<usize> {
    let size = usize::try_from(u64::from_le_bytes(*bytes.get(8..)?.first_chunk()?)).ok().filter(|&size| size >= 32)?;
    let size = match bytes[4..8] {
        [1, 0, 16, 0] if bytes.starts_with(NVIDIA_FAT_BINARY) => size.checked_add(16)?,
        [1 | 2, 0, 0, 0] if bytes.starts_with(OFFLOAD_BINARY) => size,
        _ => return None,
    };
    (size <= bytes.len()).then_some(size)
}
