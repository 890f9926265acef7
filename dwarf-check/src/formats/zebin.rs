//! Zebin, the ELF format of Intel's GPU compiler.

use super::FormatReader;
use crate::Object;
use crate::checker::{Checker, Part};
use crate::code_object::CodeObject;
use crate::elf::Elf;
use crate::elf::functions;
use crate::elf::{EM_INTELGT, place_symbols};
use crate::read_error::{ReadError, Result};
use crate::toolchain::Toolchain;
use crate::verdict::KernelEntry;

pub static FORMAT: FormatReader = FormatReader {
    recognises: |head| crate::elf::kind(head).is_some_and(|(_, machine)| machine == EM_INTELGT.0),
    check: |input, checker| super::check_elf(input, checker, |elf| judge(elf, input, checker)),
    program_binary: Some(super::no_members),
};

static TOOLCHAIN: Toolchain = Toolchain {
    for_lines: "pass -g to clBuildProgram, or -options -g to ocloc. If you did, build one kernel at a time: some \
        builds of Intel's compiler drop the DWARF of a program that has several",
    for_variables: "pass \"-g -cl-opt-disable\" to clBuildProgram, or to ocloc with -options",
    if_unoptimised: None,
};

/// The compiler's own stand-in kernel, which holds the functions that are compiled apart from any kernel.
const FUNCTION_HOLDER: &[u8] = b"Intel_Symbol_Table_Void_Program";

fn judge(mut elf: Elf<'_>, input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    if elf.section(".ze_info").is_none() {
        return Err(ReadError::damaged("this zebin has no .ze_info section"));
    }
    place_symbols(&mut elf);
    let mut symbols = elf.symbols()?;
    symbols.retain(|symbol| symbol.name != FUNCTION_HOLDER && symbol.name != b"_entry");
    // Each kernel has a section to itself, `.text.NAME`.
    let sections = elf.sections.iter().filter_map(|section| Some((section.name.strip_prefix(b".text.")?, section)));
    let kernels = sections.filter(|(name, _)| *name != FUNCTION_HOLDER);
    let kernels = kernels.map(|(name, section)| KernelEntry::new(name, section.address)).collect();
    CodeObject { elf: &elf, target: "intel-gpu".into(), toolchain: &TOOLCHAIN, kernels, functions: functions(&symbols) }
        .judge(input, checker)
}
