//! Zebin, the ELF format of Intel's GPU compiler.

use object::elf;

use super::FormatReader;
use crate::Object;
use crate::checker::{Checker, Part};
use crate::code_object::{CodeObject, functions};
use crate::elf::Elf;
use crate::read_error::{ReadError, Result};
use crate::verdict::{KernelEntry, Toolchain};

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

pub const EM_INTELGT: elf::Machine = elf::Machine(205);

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

/// The debug sections refer to code through symbols that are named after its section but placed in their own.
pub fn place_symbols(elf: &mut Elf<'_>) {
    let code = elf.sections.iter().enumerate().filter(|(_, section)| section.name.starts_with(b".text"));
    elf.symbol_homes = code.map(|(index, section)| (section.name, index)).collect();
}
