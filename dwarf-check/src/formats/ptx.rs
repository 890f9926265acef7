//! PTX, the text that NVIDIA's runtime returns as a program's binary, as its "PTX ISA" manual describes it.
//!
//! Lines come from `.loc` and `.file` directives. Variables come from DWARF sections spelled out as data
//! directives. PTX has no addresses, so each instruction counts as one unit of code.

mod lexer;
mod module;

use lexer::Lexer;
use module::Module;

use super::FormatReader;
use crate::Object;
use crate::checker::{Checker, Part};
use crate::dwarf::{DebugSections, Fuel, Subprograms, Units};
use crate::evidence::{Evidence, FileId, FileLine, Functions, ListedFile, Presence, SourceRow};
use crate::read_error::{ReadError, Result};
use crate::toolchain::{TRITON, Toolchain};
use crate::verdict::{self, KernelEntry};

pub static FORMAT: FormatReader = FormatReader { recognises, check, program_binary: Some(super::no_members) };

static TOOLCHAIN: Toolchain = Toolchain {
    for_lines: "pass -nv-line-info to clBuildProgram, -lineinfo to nvcc, or -g to clang",
    for_variables: "compile with nvcc -G, or with clang -g -O0",
    if_unoptimised: None,
};

/// File numbers index a table, and compilers count them up from 1.
const MAX_FILES: u64 = 1 << 16;

/// A module opens with `.version MAJOR.MINOR`, after any comments.
fn recognises(head: &[u8]) -> bool {
    let mut tokens = Lexer::new(head);
    tokens.next() == Some(b".version") && tokens.next().is_some_and(|version| version[0].is_ascii_digit())
}

/// The size of the module that starts `bytes` and ends at a NUL, if it has a target and kernels.
pub fn embedded_size(bytes: &[u8]) -> Option<usize> {
    let head = &bytes[..bytes.len().min(256)];
    if !recognises(head) || Lexer::new(head).nth(2) != Some(b".target") {
        return None;
    }
    let text = &bytes[..memchr::memmem::find(&bytes[1..], b"\n.version ").map_or(bytes.len(), |next| next + 1)];
    let text = &text[..memchr::memchr(0, text).unwrap_or(text.len())];
    // Anything else is a template or a fragment, which a program completes as it runs.
    Module::parse(text)
        .is_ok_and(|module| module.functions.iter().any(|function| function.is_kernel))
        .then_some(text.len())
}

/// Triton fixes the size of a work-group, and promises no alignment for the pointers that it is given.
fn is_triton(text: &[u8]) -> bool {
    [&b"\n.reqntid "[..], b".ptr .global .align 1 "].iter().all(|sign| memchr::memmem::find(text, sign).is_some())
}

fn check(input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    let module = Module::parse(input.bytes)?;
    let target = String::from_utf8_lossy(module.target).into_owned();
    let entries = module.functions.iter().filter(|function| function.is_kernel);
    let mut kernels = entries.map(|kernel| KernelEntry::new(kernel.name, kernel.code.start)).collect();
    if !verdict::select(&target, &mut kernels, checker.options) {
        return Ok(Vec::new());
    }

    let functions = module.functions.iter().map(|function| (function.name, function.code.clone())).collect();
    let mut evidence = Evidence::new(Functions::new(functions));
    if !module.files.is_empty() || module.functions.iter().any(|function| !function.marks.is_empty()) {
        evidence.presence = Presence::Present;
    }
    let sections = module.debug_sections();
    let files = files(&module, &sections, &mut evidence)?;
    evidence.entry_fault = read_entries(&sections, &files, &mut evidence).err();
    evidence.line_fault = read_rows(&module, &files, &mut evidence).err();
    let toolchain = if is_triton(input.bytes) { &TRITON } else { &TOOLCHAIN };
    Ok(vec![verdict::judge(input, target, toolchain, kernels, &evidence, &module.calls(), checker)])
}

/// The files by their numbers. Relative names are joined with the compilation directory, if DWARF gives one.
fn files(
    module: &Module<'_>,
    sections: &DebugSections<'_>,
    evidence: &mut Evidence<'_>,
) -> Result<Vec<Option<FileId>>> {
    let dwarf = sections.dwarf();
    let unit = Units::new(&dwarf).next(&mut Fuel::new(sections.size())).and_then(Result::ok);
    let directory = unit.and_then(|(unit, _)| unit.comp_dir).filter(|directory| directory.len() <= 4096);
    let directory = crate::dwarf::path_from(directory.map_or(&[], |directory| directory.slice()));
    let mut files = Vec::new();
    for (number, path) in &module.files {
        if *number >= MAX_FILES {
            return Err(ReadError::Limit(format!("the PTX numbers its source files past {MAX_FILES}")));
        }
        let number = *number as usize;
        files.resize(files.len().max(number + 1), None);
        files[number] =
            Some(evidence.files.intern(ListedFile { path: directory.join(path), md5: None, embedded: false }));
    }
    Ok(files)
}

fn read_entries(sections: &DebugSections<'_>, files: &[Option<FileId>], evidence: &mut Evidence<'_>) -> Result<()> {
    let dwarf = sections.dwarf();
    let mut fuel = Fuel::new(sections.size());
    let mut subprograms = Subprograms::default();
    let mut units = Units::new(&dwarf);
    while let Some(unit) = units.next(&mut fuel) {
        subprograms.read(&dwarf, &unit?.0, files, &evidence.functions, &mut fuel)?;
    }
    subprograms.describe(evidence);
    Ok(())
}

fn read_rows(module: &Module<'_>, files: &[Option<FileId>], evidence: &mut Evidence<'_>) -> Result<()> {
    for (written, function) in module.functions.iter().zip(&mut evidence.functions.0) {
        for (index, mark) in written.marks.iter().enumerate().filter(|(_, mark)| mark.line != 0) {
            let Some(&Some(file)) = files.get(mark.file as usize) else {
                return Err(ReadError::Damaged(format!("a .loc names file {}, which has no .file", mark.file)));
            };
            let end = written.marks.get(index + 1).map_or(written.code.end, |next| next.address);
            // The first mark is the function's opening line.
            let row =
                SourceRow { place: FileLine { file, line: mark.line }, is_statement: true, ends_prologue: index > 0 };
            function.add_row(row, mark.address..end);
            evidence.any_rows = true;
        }
    }
    Ok(())
}
