//! The program binaries of Intel's CPU runtime: an ELF wrapper around bitcode, metadata and an x86 object.

use std::collections::HashSet;

use super::{FormatReader, Member};
use crate::Object;
use crate::checker::{Checker, Part};
use crate::code_object::CodeObject;
use crate::elf::Elf;
use crate::elf::functions;
use crate::evidence::BODY_PREFIX;
use crate::read_error::{ReadError, Result};
use crate::toolchain::Toolchain;
use crate::verdict::KernelEntry;

pub static FORMAT: FormatReader = FormatReader {
    recognises,
    check: |input, checker| super::check_elf(input, checker, |elf| judge(elf, input, checker)),
    program_binary: Some(members),
};

static TOOLCHAIN: Toolchain = Toolchain {
    for_lines: "pass \"-g -cl-opt-disable\" to clBuildProgram, or build with `ocldbg prepare`",
    for_variables: "pass \"-g -cl-opt-disable\" to clBuildProgram, or use `ocldbg prepare` without --keep-opt",
    if_unoptimised: None,
};

const TARGET: &str = "intel-cpu";
const MAX_NAME: usize = 0xffff;

/// Intel's wrappers take their file types from the processor-specific range. Those for GPUs name no machine.
fn recognises(head: &[u8]) -> bool {
    crate::elf::kind(head).is_some_and(|(kind, machine)| (0xff01..=0xff05).contains(&kind) && machine != 0)
}

fn members(bytes: &[u8]) -> Vec<Member<'_>> {
    let Ok(wrapper) = Elf::parse(bytes) else { return Vec::new() };
    let member = |name: &str| Some(Member { name: name.into(), bytes: wrapper.section(name)?.data.into() });
    [".ocl.ir", ".ocl.obj"].into_iter().filter_map(member).collect()
}

fn judge(wrapper: Elf<'_>, input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    if !checker.options.wants_target(TARGET) {
        return Ok(Vec::new());
    }
    let (code, metadata) = match (wrapper.section(".ocl.obj"), wrapper.section(".ocl.meta")) {
        (Some(code), Some(metadata)) => (code, metadata),
        (None, None) => return Err(ReadError::Unsupported("this Intel program binary has not been linked".into())),
        _ => return Err(ReadError::damaged("this Intel program binary lacks its code or its metadata")),
    };
    let elf = Elf::parse(code.data)?;
    let symbols = elf.symbols()?;

    // Helper functions are global symbols too. Only kernels, and their vectorised variants, are in the metadata.
    let listed = strings(metadata.data);
    let kernels = symbols
        .iter()
        .filter(|symbol| symbol.is_function() && listed.contains(symbol.name))
        .filter(|symbol| !symbol.name.starts_with(b"_ZGV") && !symbol.name.starts_with(BODY_PREFIX))
        .map(|symbol| KernelEntry::new(symbol.name, symbol.address))
        .collect();
    CodeObject { elf: &elf, target: TARGET.into(), toolchain: &TOOLCHAIN, kernels, functions: functions(&symbols) }
        .judge(input, checker)
}

/// The strings in the metadata: each is a 32-bit length, then that many bytes, of which the last is NUL.
///
/// The fields between them change from release to release, so they are found by that shape alone.
fn strings(metadata: &[u8]) -> HashSet<&[u8]> {
    let string_after = |(at, length): (usize, &[u8])| {
        let length = u32::from_le_bytes(*length.first_chunk()?) as usize;
        let (0, text) = metadata.get(at + 4..)?.get(..length).filter(|_| length <= MAX_NAME)?.split_last()? else {
            return None;
        };
        memchr::memchr(0, text).is_none().then_some(text)
    };
    metadata.windows(4).enumerate().filter_map(string_after).collect()
}
