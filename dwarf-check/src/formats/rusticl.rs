//! The program binaries of Mesa's rusticl: a header, the device's name and one SPIR-V module.

use super::cursor::Cursor;
use super::{FormatReader, Member, spirv};
use crate::Object;
use crate::checker::{Checker, Part};
use crate::read_error::{ReadError, Result};
use crate::toolchain::Toolchain;

pub static FORMAT: FormatReader =
    FormatReader { recognises: |head| head.starts_with(MAGIC), check, program_binary: Some(members) };

static TOOLCHAIN: Toolchain = Toolchain {
    for_lines: "rusticl refuses -g, so what it builds from source has no lines. Debug the kernel on another runtime, \
        such as PoCL or Intel's CPU runtime",
    for_variables: "inspect variables on another runtime, such as PoCL or Intel's CPU runtime",
    if_unoptimised: None,
};

const MAGIC: &[u8] = b"rusticl\0";

fn members(bytes: &[u8]) -> Vec<Member<'_>> {
    module(bytes).into_iter().map(|module| Member { name: "program.spv".into(), bytes: module.into() }).collect()
}

fn check(input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    spirv::judge(&input.inner(module(input.bytes)?), "rusticl", &TOOLCHAIN, checker)
}

/// The layout is that of rusticl's `core/program.rs`.
fn module(bytes: &[u8]) -> Result<&[u8]> {
    let mut cursor = Cursor::new(bytes, "the rusticl binary");
    cursor.take(MAGIC.len() as u64)?;
    let version = cursor.number(4)?;
    if version != 1 {
        return Err(ReadError::Unsupported(format!("this rusticl binary has the unknown format version {version}")));
    }
    let (name_size, size) = (cursor.number(4)?, cursor.number(4)?);
    cursor.take(4 + name_size)?; // the binary's type, and the device's name
    let module = cursor.take(size)?;
    if !(spirv::FORMAT.recognises)(module) || cursor.rest.iter().any(|&byte| byte != 0) {
        return Err(ReadError::damaged("the rusticl binary does not hold just one SPIR-V module"));
    }
    Ok(module)
}
