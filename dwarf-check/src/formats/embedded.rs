//! Device code that no table points to: in an array of a program, in a cache's own format, or joined to another file.
//!
//! Programs that read such code hold its magic numbers too, so a find counts only if its header is sound.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::{amdgpu, bundle, compressed_bundle, foreign, intel_cpu, pocl, ptx, spirv, zebin};
use crate::Object;
use crate::checker::{Checker, Part};
use crate::elf::{self, Elf};
use crate::read_error::ReadError;

/// The size of the device code at the start of these bytes, if that is what they are.
type Measure = fn(&[u8], &Checker<'_>) -> Option<usize>;

static KINDS: &[(&[u8], Measure)] = &[
    (elf::MAGIC, |bytes, _| device_elf_size(bytes)),
    (bundle::MAGIC, |bytes, _| bundle::embedded_size(bytes)),
    (compressed_bundle::MAGIC, compressed_bundle::embedded_size),
    (pocl::MAGIC, |bytes, _| pocl::embedded_size(bytes)),
    (&spirv::MAGIC.to_le_bytes(), |bytes, _| spirv::embedded_size(bytes)),
    (b".version ", |bytes, _| ptx::embedded_size(bytes)),
    (foreign::NVIDIA_FAT_BINARY, |bytes, _| foreign::embedded_size(bytes)),
    (foreign::OFFLOAD_BINARY, |bytes, _| foreign::embedded_size(bytes)),
];

/// Each false find may cost a look far ahead, so a file may have only so many.
const MAX_FALSE_FINDS: usize = 10_000;

fn device_elf_size(bytes: &[u8]) -> Option<usize> {
    let formats = [&amdgpu::FORMAT, &intel_cpu::FORMAT, &zebin::FORMAT, &foreign::FORMAT];
    formats
        .iter()
        .any(|format| (format.recognises)(bytes))
        .then(|| Elf::parse(bytes).ok())
        .flatten()
        .map(|elf| elf.size)
}

fn at_offset<'a>(input: &Part<'a>, range: Range<usize>) -> Part<'a> {
    input.member(&format!("offset {:#x}", range.start), &input.bytes[range])
}

/// Checks whatever device code lies within these ranges of `input`.
pub fn check(input: &Part<'_>, ranges: impl IntoIterator<Item = Range<usize>>, checker: &Checker<'_>) -> Vec<Object> {
    static MAGICS: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let mut builder = AhoCorasick::builder();
        builder.match_kind(aho_corasick::MatchKind::LeftmostFirst);
        builder.build(KINDS.iter().map(|(magic, _)| magic)).expect("the patterns are few and short")
    });
    // In text, what looks like PTX is an example or a template.
    let is_text = !input.bytes.iter().take(super::HEAD).any(|&byte| byte == 0);
    let (mut parts, mut false_finds) = (Vec::new(), 0);
    for Range { mut start, end } in ranges {
        while let Some(found) = MAGICS.find(&input.bytes[start..end]) {
            let (at, (magic, measure)) = (start + found.start(), KINDS[found.pattern().as_usize()]);
            if is_text && magic.is_ascii() && !input.bytes[at..end].iter().take(64).any(|&byte| byte == 0) {
                start = at + 1;
                continue;
            }
            let size = measure(&input.bytes[at..end], checker).filter(|&size| size > 0);
            parts.extend(size.map(|size| at_offset(input, at..at + size)));
            start = at + size.unwrap_or(1);
            false_finds += usize::from(size.is_none());
            if false_finds > MAX_FALSE_FINDS {
                let failure =
                    ReadError::Limit(format!("it has over {MAX_FALSE_FINDS} places that only look like code"));
                return [checker.check_all(&parts), checker.refuse(input, &failure)].concat();
            }
        }
    }
    checker.check_all(&parts)
}

/// Checks what follows the first `start` bytes of `input`, which are a whole file.
pub fn check_joined(input: &Part<'_>, mut start: usize, checker: &Checker<'_>) -> Vec<Object> {
    let mut parts = Vec::new();
    while let Some(padding) = input.bytes.get(start..).and_then(|rest| rest.iter().position(|&byte| byte != 0)) {
        let rest = &input.bytes[start + padding..];
        let size = device_elf_size(rest).unwrap_or(rest.len());
        parts.push(at_offset(input, start + padding..start + padding + size));
        start += padding + size;
    }
    checker.check_all(&parts)
}
