//! PoCL's program binaries: a copy of its cache folder, with one shared library for each kernel.

use std::collections::{HashMap, HashSet};

use super::cursor::Cursor;
use super::{FormatReader, Member};
use crate::checker::{Checker, Part};
use crate::code_object::CodeObject;
use crate::elf::functions;
use crate::elf::{Elf, Symbol};
use crate::evidence::Functions;
use crate::read_error::{ReadError, Result};
use crate::toolchain::Toolchain;
use crate::verdict::KernelEntry;
use crate::{Object, calls};

pub static FORMAT: FormatReader =
    FormatReader { recognises: |head| head.starts_with(MAGIC), check, program_binary: Some(members) };

static TOOLCHAIN: Toolchain = Toolchain {
    for_lines: "set POCL_EXTRA_BUILD_FLAGS=\"-g -cl-opt-disable\", or build with `ocldbg prepare`",
    for_variables: "set POCL_EXTRA_BUILD_FLAGS=\"-g -cl-opt-disable\", or use `ocldbg prepare` without --keep-opt",
    if_unoptimised: None,
};

pub const MAGIC: &[u8] = b"poclbin\0";
const PREFIX: &[u8] = b"_pocl_kernel_";
const TARGET: &str = "pocl";

#[derive(Default)]
struct Contents<'a> {
    program_files: Vec<Member<'a>>,
    kernels: Vec<(String, Vec<Member<'a>>)>,
}

fn members(bytes: &[u8]) -> Vec<Member<'_>> {
    let mut contents = Contents::default();
    if parse(bytes, &mut contents).is_err() {
        return Vec::new();
    }
    contents.program_files.into_iter().chain(contents.kernels.into_iter().flat_map(|(_, files)| files)).collect()
}

fn check(input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    if !checker.options.wants_target(TARGET) {
        return Ok(Vec::new());
    }
    let mut contents = Contents::default();
    let parsed = parse(input.bytes, &mut contents);
    let mut objects = Vec::new();
    for (name, files) in contents.kernels.iter().filter(|(name, _)| checker.options.wants_kernel(name)) {
        // Each launch shape adds a library. They come from the same bitcode, so the generic one speaks for all.
        let libraries = files.iter().filter(|file| file.name.ends_with(".so"));
        match libraries.min_by_key(|file| !file.name.contains("/0-0-0/")) {
            Some(file) => objects.extend(checker.check(&input.member(&file.name, &file.bytes).for_target(TARGET))),
            None => {
                let failure =
                    ReadError::Unsupported(format!("the PoCL binary holds no machine code for kernel {name}"));
                objects.extend(checker.refuse(&input.clone().for_target(TARGET), &failure));
            }
        }
    }
    if let Err(failure) = parsed {
        objects.extend(checker.refuse(&input.clone().for_target(TARGET), &failure));
    }
    Ok(objects)
}

/// Judges an ordinary ELF file as one of PoCL's kernel libraries, unless it has no such kernel.
pub fn check_library(elf: &Elf<'_>, input: &Part<'_>, checker: &Checker<'_>) -> Result<Option<Vec<Object>>> {
    let symbols = elf.symbols()?;
    if !symbols.iter().any(|symbol| symbol.name.starts_with(PREFIX)) {
        return Ok(None);
    }
    let kernels = kernels(&symbols, &called(elf, &symbols)?);
    if kernels.is_empty() {
        return Ok(None);
    }
    CodeObject { elf, target: TARGET.into(), toolchain: &TOOLCHAIN, kernels, functions: functions(&symbols) }
        .judge(input, checker)
        .map(Some)
}

/// The addresses of the functions that the library calls, directly or through the dynamic linker.
fn called(elf: &Elf<'_>, symbols: &[Symbol<'_>]) -> Result<HashSet<u64>> {
    let all = Functions::new(functions(symbols));
    let direct = calls::find(elf, &all)?.into_iter().flatten().map(|callee| all.0[callee].code.start);
    Ok(direct.chain(elf.dynamic_references()?).collect())
}

/// PoCL calls `_pocl_kernel_NAME_workgroup`. That calls `_pocl_kernel_NAME`, or has it inlined. A copy of it may then be
/// left over, which has the line rows but never runs.
fn kernels(symbols: &[Symbol<'_>], called: &HashSet<u64>) -> Vec<KernelEntry> {
    let functions = symbols.iter().filter(|symbol| symbol.is_function());
    let by_name: HashMap<_, _> =
        functions.filter_map(|symbol| Some((symbol.name.strip_prefix(PREFIX)?, symbol.address))).collect();
    let kernel = |(launcher, address): (&&[u8], &u64)| {
        let name = launcher.strip_suffix(b"_workgroup")?;
        // A kernel may itself be called `NAME_workgroup`, and then has a launcher of its own.
        let is_launcher = !by_name.contains_key(&[launcher, &b"_workgroup"[..]].concat()[..]);
        is_launcher.then(|| match by_name.get(name).filter(|body| called.contains(body)) {
            Some(body) => KernelEntry::new(name, *body),
            None => KernelEntry { optimised_by_runtime: true, ..KernelEntry::new(name, *address) },
        })
    };
    by_name.iter().filter_map(kernel).collect()
}

/// Fills in `contents` for as far as `bytes` are sound.
fn parse<'a>(bytes: &'a [u8], contents: &mut Contents<'a>) -> Result<()> {
    if parse_start(bytes, contents)?.iter().any(|&byte| byte != 0) {
        return Err(ReadError::damaged("the PoCL binary goes on after the last kernel that it lists"));
    }
    Ok(())
}

/// The size of the binary that starts `bytes`, if it is sound.
pub fn embedded_size(bytes: &[u8]) -> Option<usize> {
    let mut contents = Contents::default();
    let rest = parse_start(bytes, &mut contents).ok().filter(|_| !contents.kernels.is_empty())?;
    Some(bytes.len() - rest.len())
}

/// Gives what follows the binary. The layout is that of PoCL's `pocl_binary.c`.
fn parse_start<'a>(bytes: &'a [u8], contents: &mut Contents<'a>) -> Result<&'a [u8]> {
    let mut cursor = Cursor::new(bytes, "the PoCL binary");
    cursor.take(MAGIC.len() as u64 + 8)?; // and the device's ID
    let version = cursor.number(4)?;
    if version < 9 {
        return Err(ReadError::Unsupported(format!("this PoCL binary has format version {version}, from before 9")));
    }
    let kernel_count = cursor.number(4)?;
    cursor.take(8)?; // flags
    let root_count = cursor.number(4)?;
    cursor.take(41)?; // the build's hash
    if version >= 10 {
        cursor.take(8)?; // the size of the program's global variables
    }
    for _ in 0..root_count {
        contents.program_files.extend(files(cursor.counted(8)?)?);
    }
    for _ in 0..kernel_count {
        let size = cursor.number(8)?;
        let mut record = cursor.record(size.wrapping_sub(8))?;
        let files_size = record.number(8)?;
        record.take(4)?; // the size of the argument details
        let name = String::from_utf8_lossy(record.counted(4)?).into_owned();
        // What lies before the files depends on the version.
        record.take((record.rest.len() as u64).wrapping_sub(files_size))?;
        contents.kernels.push((name, files(record.rest)?));
    }
    Ok(cursor.rest)
}

fn files(bytes: &[u8]) -> Result<Vec<Member<'_>>> {
    let mut cursor = Cursor::new(bytes, "a file in the PoCL binary");
    let mut files = Vec::new();
    while !cursor.rest.is_empty() {
        files.push(Member { name: relative_path(cursor.counted(4)?), bytes: cursor.counted(4)?.into() });
    }
    Ok(files)
}

/// The path without anything that could lead out of the folder it is joined to.
fn relative_path(path: &[u8]) -> String {
    let path = String::from_utf8_lossy(path).replace(|c: char| c.is_control() || c == '\\' || c == ':', "_");
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | "." | "..")).collect();
    if parts.is_empty() { "_".into() } else { parts.join("/") }
}

#[cfg(test)]
mod tests {
    use super::relative_path;

    #[test]
    fn paths_cannot_leave_their_folder() {
        assert_eq!(relative_path(b"/k/0-0-0/k.so"), "k/0-0-0/k.so");
        assert_eq!(relative_path(b"/../../etc/./x\n\\y"), "etc/x__y");
        assert_eq!(relative_path(b"/.."), "_");
    }
}
