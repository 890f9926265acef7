//! AMD code objects, linked or relocatable, as LLVM's "User Guide for AMDGPU Backend" describes them.

use std::collections::HashMap;

use memchr::memmem;
use object::elf;

use super::FormatReader;
use crate::Object;
use crate::checker::{Checker, Part};
use crate::code_object::{CodeObject, functions};
use crate::elf::{Elf, Symbol};
use crate::read_error::{ReadError, Result};
use crate::rules::stripped;
use crate::verdict::{KernelEntry, Toolchain};

pub static FORMAT: FormatReader = FormatReader {
    recognises: |head| crate::elf::kind(head).is_some_and(|(_, machine)| machine == elf::EM_AMDGPU.0),
    check,
    program_binary: Some(super::no_members),
};

static OPENCL: Toolchain = Toolchain {
    for_lines: "AMD's OpenCL runtime deletes -g from the options given to clBuildProgram. Set \
        AMD_OCL_BUILD_OPTIONS_APPEND=\"-g -O0\" before the program starts, or build with `ocldbg prepare`",
    for_variables: "build without optimisation: set AMD_OCL_BUILD_OPTIONS_APPEND=\"-g -O0\", or use `ocldbg prepare` \
        without --keep-opt",
};

static HIP: Toolchain = Toolchain {
    for_lines: "compile the device code with -g (or -gline-tables-only), and do not strip it",
    for_variables: "compile the device code with -g -O0",
};

/// Code object version 2 marks kernels with this symbol type. Later ones give each a descriptor, `NAME.kd`.
const STT_AMDGPU_HSA_KERNEL: elf::SymbolType = elf::SymbolType(10);

fn check(input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    let elf = Elf::parse(input.bytes)?;
    let target = target(&elf).or_else(|| input.target.clone());
    let target = target.unwrap_or_else(|| format!("amdgcn-{:#x}", elf.flags & 0xff));
    if !checker.options.wants_target(&target) {
        return Ok(Vec::new());
    }
    if elf.sections.is_empty() {
        let finding = stripped::RULE.error("the object has been stripped of its whole section table");
        return Ok(vec![Object::unchecked(&input.path, target, finding)]);
    }

    let mut symbols = elf.symbols()?;
    let kernels = kernels(&mut symbols)?;
    let metadata = elf.section(".note").map_or(&[][..], |section| section.data);
    // The metadata is MessagePack, in which this key opens with its length and occurs once for each kernel.
    let listed = memmem::find_iter(metadata, b"\xa7.symbol").count();
    if listed > kernels.len() {
        let found = kernels.len();
        return Err(ReadError::Damaged(format!("its metadata lists {listed} kernels, but its symbols only {found}")));
    }
    let toolchain = if is_opencl(metadata) { &OPENCL } else { &HIP };
    CodeObject { elf: &elf, target, toolchain, kernels, functions: functions(&symbols) }.judge(input, checker)
}

fn kernels(symbols: &mut [Symbol<'_>]) -> Result<Vec<KernelEntry>> {
    let mut kernels = Vec::new();
    for symbol in symbols.iter_mut().filter(|symbol| symbol.kind == STT_AMDGPU_HSA_KERNEL) {
        symbol.kind = elf::STT_FUNC;
        kernels.push(KernelEntry::new(symbol.name, symbol.address));
    }
    let code: HashMap<_, _> =
        symbols.iter().filter(|symbol| symbol.is_function()).map(|symbol| (symbol.name, symbol.address)).collect();
    for descriptor in symbols.iter().filter(|symbol| symbol.kind == elf::STT_OBJECT && symbol.section.is_some()) {
        let Some(name) = descriptor.name.strip_suffix(b".kd") else { continue };
        match code.get(name) {
            Some(&address) => kernels.push(KernelEntry::new(name, address)),
            // A `__local` variable called `kd` is also named `KERNEL.kd`.
            None if descriptor.size != 64 => {}
            None => {
                let name = String::from_utf8_lossy(name);
                return Err(ReadError::Damaged(format!("kernel {name} has a descriptor but no code")));
            }
        }
    }
    Ok(kernels)
}

/// HIP kernels also give "OpenCL C" as their language, but only OpenCL names the types of its arguments.
fn is_opencl(metadata: &[u8]) -> bool {
    let has = |text: &[u8]| memmem::find(metadata, text).is_some();
    // The first kernel's entry settles it for HIP, which spares reading the rest.
    let first = &metadata[..memmem::find(metadata, b"\xa7.symbol").unwrap_or(metadata.len())];
    let in_first = |text: &[u8]| memmem::find(first, text).is_some();
    in_first(b".type_name") || (!in_first(b"global_buffer") && !in_first(b"by_value") && has(b"OpenCL C"))
}

/// The target ID that `e_flags` encode, such as `gfx90a:xnack-`.
fn target(elf: &Elf<'_>) -> Option<String> {
    #[rustfmt::skip]
    const PROCESSORS: &[&str] = &[
        /* 0x20 */ "600", "601", "700", "701", "702", "703", "704", "",
        /* 0x28 */ "801", "802", "803", "810", "900", "902", "904", "906",
        /* 0x30 */ "908", "909", "90c", "1010", "1011", "1012", "1030", "1031",
        /* 0x38 */ "1032", "1033", "602", "705", "805", "1035", "1034", "90a",
        /* 0x40 */ "940", "1100", "1013", "1150", "1103", "1036", "1101", "1102",
        /* 0x48 */ "1200", "1250", "1151", "941", "942", "", "1201", "950",
        /* 0x50 */ "", "9-generic", "10-1-generic", "10-3-generic", "11-generic", "1152", "", "",
        /* 0x58 */ "1153", "12-generic", "1251", "", "", "", "", "9-4-generic",
    ];
    let index = (elf.flags as usize & 0xff).checked_sub(0x20)?;
    let mut target = format!("gfx{}", PROCESSORS.get(index).filter(|name| !name.is_empty())?);
    // From code object version 4 on, each feature is unsupported, either way, off or on.
    if elf.abi_version >= 2 {
        for (feature, shift) in [("sramecc", 10), ("xnack", 8)] {
            match elf.flags >> shift & 3 {
                2 => target += &format!(":{feature}-"),
                3 => target += &format!(":{feature}+"),
                _ => {}
            }
        }
    }
    Some(target)
}
