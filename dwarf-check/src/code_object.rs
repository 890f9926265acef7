//! Judges an ELF file whose format has told us which of its functions are kernels.

use std::ops::Range;
use std::path::PathBuf;

use object::Endian;

use crate::checker::{Checker, Part};
use crate::dwarf::{self, DebugSections};
use crate::elf::Elf;
use crate::elf::functions;
use crate::evidence::{Evidence, Functions, Presence};
use crate::inspect::{self, Figures, Notes};
use crate::read_error::{ReadError, Result};
use crate::toolchain::Toolchain;
use crate::verdict::{self, KernelEntry};
use crate::{Kernel, Object, calls};

pub struct CodeObject<'e, 'a> {
    pub elf: &'e Elf<'a>,
    pub target: String,
    pub toolchain: &'static Toolchain,
    pub kernels: Vec<KernelEntry>,
    /// The name and extent of every function, kernels included.
    pub functions: Vec<(&'a [u8], Range<u64>)>,
}

impl CodeObject<'_, '_> {
    pub fn judge(mut self, input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
        if !verdict::select(&self.target, &mut self.kernels, checker.options) {
            return Ok(Vec::new());
        }
        let link = debug_link(self.elf)?.filter(|_| !has(self.elf, "info"));
        let linked_bytes = link.as_ref().and_then(|(name, checksum)| {
            checker.options.sources?.debug_file(name, &|bytes| crc32fast::hash(bytes) == *checksum)
        });
        let linked = linked_bytes.as_deref().map(Elf::parse).transpose()?;
        let mut all_functions = self.functions;
        if let Some(linked) = &linked {
            // Stripping takes the symbols of local functions along.
            all_functions.extend(functions(&linked.symbols()?));
        }

        let debug = linked.as_ref().unwrap_or(self.elf);
        let mut evidence = Evidence::new(Functions::new(all_functions));
        evidence.presence = match link {
            Some((name, _)) if linked.is_none() => Presence::Elsewhere(name),
            _ => presence(debug),
        };
        if evidence.presence == Presence::Present {
            match DebugSections::load(debug, &checker.unpacker) {
                Ok(sections) => dwarf::read(&sections, &mut evidence, checker),
                Err(failure) => evidence.entry_fault = Some(failure),
            }
        }

        // Most optimised objects are all kernels. Their code is then not even read.
        let with_rows = evidence.functions.0.iter().filter(|function| function.rows > 0).count();
        let kernels_with_rows = self.kernels.iter().filter_map(|kernel| evidence.functions.at(kernel.address));
        let only_kernels = kernels_with_rows.filter(|&index| evidence.functions.0[index].rows > 0).count() >= with_rows;
        let calls = if only_kernels { Vec::new() } else { calls::find(self.elf, &evidence.functions)? };
        let mut object = verdict::judge(input, self.target, self.toolchain, self.kernels, &evidence, &calls, checker);
        if checker.options.resources {
            add_resources(&mut object.kernels, self.elf, &evidence.functions);
        }
        Ok(vec![object])
    }
}

/// Metadata that cannot be read leaves the kernels without those figures, and their verdict as it is.
fn add_resources(kernels: &mut [Kernel], elf: &Elf<'_>, functions: &Functions<'_>) {
    let notes = Notes::read(elf).unwrap_or_default();
    let names: Vec<_> = functions.0.iter().map(|function| String::from_utf8_lossy(function.name)).collect();
    let code = names.iter().zip(&functions.0).map(|(name, function)| (&**name, function.code.clone()));
    let figures = inspect::figures(kernels.iter().map(|kernel| kernel.name.as_str()), &notes.resources, code);
    for (kernel, Figures { values, dynamic_stack }) in kernels.iter_mut().zip(figures) {
        (kernel.resources, kernel.dynamic_stack) = (values, dynamic_stack);
        // Not every optimising compiler says so in the DWARF, but code that was not optimised always uses the stack.
        kernel.unoptimized &= kernel.figure("scratch") != Some(0);
    }
}

fn has(elf: &Elf<'_>, name: &str) -> bool {
    elf.sections.iter().any(|section| dwarf::short_name(section) == Some(name.as_bytes()))
}

fn presence(elf: &Elf<'_>) -> Presence {
    match (has(elf, "info"), has(elf, "line")) {
        (true, true) => Presence::Present,
        (true, false) => Presence::Stripped("it has .debug_info but no .debug_line"),
        (false, true) => Presence::Stripped("it has .debug_line but no .debug_info, which debuggers find it by"),
        (false, false) if elf.has_symbol_table() && has(elf, "frame") => Presence::OnlyFrames,
        (false, false) if elf.has_symbol_table() => Presence::Absent,
        (false, false) => Presence::Stripped("it has neither DWARF nor a symbol table"),
    }
}

/// The name and CRC-32 of the file that `.gnu_debuglink` points to.
fn debug_link(elf: &Elf<'_>) -> Result<Option<(PathBuf, u32)>> {
    let Some(section) = elf.section(".gnu_debuglink") else { return Ok(None) };
    let parse = || {
        let length = memchr::memchr(0, section.data)?;
        let checksum = section.data.get((length + 1).next_multiple_of(4)..)?.first_chunk()?;
        Some((dwarf::path_from(&section.data[..length]), elf.endian.read_u32(*checksum)))
    };
    parse().map(Some).ok_or_else(|| ReadError::damaged(".gnu_debuglink is cut short"))
}
