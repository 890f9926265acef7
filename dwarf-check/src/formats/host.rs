//! Ordinary ELF files: programs, libraries and objects for a CPU, which may carry device code in a section.

use object::elf::{SHT_DYNSYM, SHT_NOBITS, SHT_RELA, SHT_STRTAB, SHT_SYMTAB};

use super::{FormatReader, bundle, embedded, pocl};
use crate::checker::{Checker, Part};
use crate::code_object::CodeObject;
use crate::elf::{self, Elf, Section};
use crate::read_error::{ReadError, Result};
use crate::toolchain::Toolchain;
use crate::verdict::KernelEntry;
use crate::{Object, dwarf};

pub static FORMAT: FormatReader = FormatReader {
    recognises: |head| head.starts_with(elf::MAGIC),
    check: |input, checker| super::check_elf(input, checker, |elf| judge(elf, input, checker)),
    program_binary: None,
};

static TOOLCHAIN: Toolchain = Toolchain {
    for_lines: "compile with -g, and do not strip the result",
    for_variables: "compile with -g -O0",
    if_unoptimised: None,
};

const KPACK_REFERENCE: &str = ".rocm_kpack_ref";

fn judge(elf: Elf<'_>, input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    // All is searched for embedded code but the sections that are read otherwise, or that hold only names and tables.
    let mut spared = Vec::new();
    for section in &elf.sections {
        let found = device_code(&elf, input, section, checker);
        let is_table = matches!(section.kind, SHT_SYMTAB | SHT_DYNSYM | SHT_STRTAB | SHT_RELA);
        if (found.is_some() || is_table || dwarf::short_name(section).is_some()) && !section.data.is_empty() {
            let start = elf::offset_in(input.bytes, section.data);
            spared.push(start..start + section.data.len());
        }
        objects.extend(found.into_iter().flatten());
    }
    spared.sort_by_key(|range| range.start);
    let mut done = 0;
    let searched = spared.into_iter().chain(std::iter::once(elf.size..elf.size)).map(|range| {
        let gap = done..range.start.max(done);
        done = done.max(range.end);
        gap
    });
    objects.extend(embedded::check(input, searched, checker));
    if let Some(own) = pocl::check_library(&elf, input, checker)? {
        return Ok([own, objects].concat());
    }
    if objects.is_empty() && input.target.is_some() {
        return Err(ReadError::damaged("its container lists it as device code, but it has no kernel"));
    }
    if checker.options.host {
        objects.extend(own_code(&elf, input, checker).unwrap_or_else(|failure| checker.refuse(input, &failure)));
    }
    Ok(objects)
}

/// `None` if the section is not one that is set aside for device code.
fn device_code(elf: &Elf<'_>, input: &Part<'_>, section: &Section<'_>, checker: &Checker<'_>) -> Option<Vec<Object>> {
    let unsupported = |what: String| checker.refuse(input, &ReadError::Unsupported(what));
    let has_contents = |section: &Section<'_>| section.kind != SHT_NOBITS;
    let name = String::from_utf8_lossy(section.name);
    Some(match (&*name, section.name.strip_prefix(bundle::MAGIC)) {
        // The split-off debug file of a program keeps the headers of its sections, but not even the code.
        (".hip_fatbin", _) if !has_contents(section) && elf.section(".text").is_some_and(has_contents) => {
            match elf.section(KPACK_REFERENCE) {
                Some(_) => Vec::new(),
                None => unsupported("its device code has been moved out of its .hip_fatbin section".into()),
            }
        }
        _ if !has_contents(section) => return None,
        (KPACK_REFERENCE, _) => unsupported("its kernels are in a kpack archive, which cannot be checked".into()),
        (".hip_fatbin", _) if !checker.formats.is_known(section.data) => {
            checker.refuse(input, &ReadError::damaged("its .hip_fatbin section does not start with an offload bundle"))
        }
        (".hip_fatbin", _) => checker.check(&input.inner(section.data)),
        (".nv_fatbin" | "__nv_relfatbin" | ".llvm.offloading" | ".llvmir", _) => {
            unsupported(format!("the device code in its {name} section cannot be checked"))
        }
        // With `-fgpu-rdc`, an object has one section for each bundle entry.
        (_, Some(id)) if !id.starts_with(b"host-") => checker.check(&bundle::part(input, id, section.data)),
        _ => return None,
    })
}

/// Judges all the file's own code as if it were one kernel. Start-up code has no DWARF in the best of builds.
fn own_code(elf: &Elf<'_>, input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    let code = || elf.sections.iter().filter(|section| section.executable && section.size > 0);
    let start = code().map(|section| section.address).min();
    let end = code().map(|section| section.address.saturating_add(section.size)).max();
    let Some((start, end)) = start.zip(end) else { return Ok(Vec::new()) };
    let kernels = vec![KernelEntry::new(b"(host code)", start)];
    CodeObject { elf, target: "host".into(), toolchain: &TOOLCHAIN, kernels, functions: vec![(&[], start..end)] }
        .judge(input, checker)
}
