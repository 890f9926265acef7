//! Ordinary ELF files: programs, libraries and objects for a CPU, which may carry device code in a section.

use super::{FormatReader, bundle, pocl};
use crate::Object;
use crate::checker::{Checker, Part};
use crate::code_object::CodeObject;
use crate::elf::{self, Elf, Section};
use crate::read_error::{ReadError, Result};
use crate::verdict::{KernelEntry, Toolchain};

pub static FORMAT: FormatReader =
    FormatReader { recognises: |head| head.starts_with(elf::MAGIC), check, program_binary: None };

static TOOLCHAIN: Toolchain =
    Toolchain { for_lines: "compile with -g, and do not strip the result", for_variables: "compile with -g -O0" };

fn check(input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    let elf = Elf::parse(input.bytes)?;
    let mut objects = Vec::new();
    for section in &elf.sections {
        objects.extend(device_code(input, section, checker));
    }
    if elf.sections.is_empty() && memchr::memmem::find(input.bytes, bundle::MAGIC).is_some() {
        let failure = ReadError::Unsupported("it holds an offload bundle, but no section table to find it by".into());
        objects.extend(checker.refuse(input, &failure));
    }
    if objects.is_empty() {
        if let Some(objects) = pocl::check_library(&elf, input, checker)? {
            return Ok(objects);
        }
        if input.target.is_some() {
            return Err(ReadError::damaged("its container lists it as device code, but it has no kernel"));
        }
    }
    if checker.options.host {
        objects.extend(own_code(&elf, input, checker).unwrap_or_else(|failure| checker.refuse(input, &failure)));
    }
    Ok(objects)
}

fn device_code(input: &Part<'_>, section: &Section<'_>, checker: &Checker<'_>) -> Vec<Object> {
    // The split-off debug file of a program keeps the headers of such sections, but not their contents.
    if section.kind == object::elf::SHT_NOBITS {
        return Vec::new();
    }
    let name = String::from_utf8_lossy(section.name);
    match (&*name, section.name.strip_prefix(bundle::MAGIC)) {
        (".hip_fatbin", _) if super::recognise(section.data).is_none() => {
            checker.refuse(input, &ReadError::damaged("its .hip_fatbin section does not start with an offload bundle"))
        }
        (".hip_fatbin", _) => checker.check(&input.inner(section.data)),
        (".nv_fatbin" | "__nv_relfatbin" | ".llvm.offloading" | ".llvmir", _) => checker
            .refuse(input, &ReadError::Unsupported(format!("the device code in its {name} section cannot be checked"))),
        // With `-fgpu-rdc`, an object has one section for each bundle entry.
        (_, Some(id)) if !id.starts_with(b"host-") => checker.check(&bundle::part(input, id, section.data)),
        _ => Vec::new(),
    }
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
