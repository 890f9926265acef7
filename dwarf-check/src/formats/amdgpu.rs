//! AMD code objects, linked or relocatable, as LLVM's "User Guide for AMDGPU Backend" describes them.

use std::collections::{HashMap, HashSet};

use memchr::memmem;
use object::elf;

use super::FormatReader;
use crate::checker::{Checker, Part};
use crate::code_object::CodeObject;
use crate::elf::functions;
use crate::elf::{Elf, Symbol};
use crate::evidence::Deletion;
use crate::read_error::{ReadError, Result};
use crate::rules::stripped;
use crate::toolchain::{TRITON, Toolchain};
use crate::verdict::KernelEntry;
use crate::{Object, inspect, targets};

pub static FORMAT: FormatReader = FormatReader {
    recognises: |head| crate::elf::kind(head).is_some_and(|(_, machine)| machine == elf::EM_AMDGPU.0),
    check: |input, checker| super::check_elf(input, checker, |elf| judge(elf, input, checker)),
    program_binary: Some(super::no_members),
};

static OPENCL: Toolchain = Toolchain {
    for_lines: "AMD's OpenCL runtime deletes -g from the options given to clBuildProgram. Set \
        AMD_OCL_BUILD_OPTIONS_APPEND=\"-g -O0\" before the program starts, or build with `ocldbg prepare`",
    for_variables: "build without optimisation: set AMD_OCL_BUILD_OPTIONS_APPEND=\"-g -O0\", or use `ocldbg prepare` \
        without --keep-opt or --release",
    if_unoptimised: Some(
        "no option changes that. ROCm 7 gives none to a `__local` array that a kernel declares, and the other \
        variables can still be printed. Make the array a `local` argument, or use --ignore variables-optimized-away",
    ),
};

static HIP: Toolchain = Toolchain {
    for_lines: "compile the device code with -g (or -gline-tables-only), and do not strip it",
    for_variables: "compile the device code with -g -O0",
    if_unoptimised: None,
};

/// Code object version 2 marks kernels with this symbol type. Later ones give each a descriptor, `NAME.kd`.
const STT_AMDGPU_HSA_KERNEL: elf::SymbolType = elf::SymbolType(10);

fn judge(elf: Elf<'_>, input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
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
    let mut kernels = kernels(&mut symbols)?;
    let metadata = elf.section(".note").map_or(&[][..], |section| section.data);
    // The metadata is MessagePack, in which this key opens with its length and occurs once for each kernel.
    let listed = memmem::find_iter(metadata, b"\xa7.symbol").count();
    if listed > kernels.len() {
        let found = kernels.len();
        return Err(ReadError::Damaged(format!("its metadata lists {listed} kernels, but its symbols only {found}")));
    }
    let toolchain = if is_opencl(metadata) {
        note_deletions(&mut kernels, &elf, &symbols, &target);
        &OPENCL
    } else if is_triton(&elf) {
        &TRITON
    } else {
        &HIP
    };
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

/// HIP's libraries are left alone, as they have many kernels that are empty on purpose.
fn note_deletions(kernels: &mut [KernelEntry], elf: &Elf<'_>, symbols: &[Symbol<'_>], target: &str) {
    // The one instruction that every kernel has is `s_endpgm`.
    let lone = symbols.iter().filter(|symbol| symbol.is_function() && symbol.size == 4);
    let lone: HashSet<_> = lone.map(|symbol| symbol.name).collect();
    let interfaces = (!targets::has_images(target)).then(|| inspect::interfaces(elf).ok()).flatten();
    let with_images: HashSet<_> = interfaces.iter().flatten().filter(|it| it.has_images).map(|it| &it.kernel).collect();
    for kernel in kernels {
        let all = lone.contains(kernel.name.as_bytes()).then_some(Deletion::All);
        kernel.deletion = with_images.contains(&kernel.name).then_some(Deletion::Images).or(all);
    }
}

/// HIP kernels also give "OpenCL C" as their language, but only OpenCL names the types of its arguments.
fn is_opencl(metadata: &[u8]) -> bool {
    let has = |text: &[u8]| memmem::find(metadata, text).is_some();
    // The first kernel's entry settles it for HIP, which spares reading the rest.
    let first = &metadata[..memmem::find(metadata, b"\xa7.symbol").unwrap_or(metadata.len())];
    let in_first = |text: &[u8]| memmem::find(first, text).is_some();
    in_first(b".type_name") || (!in_first(b"global_buffer") && !in_first(b"by_value") && has(b"OpenCL C"))
}

/// Triton names itself only in the DWARF. Without that, the sign is that only a linker has signed the object.
fn is_triton(elf: &Elf<'_>) -> bool {
    let has = |name, text: &[u8]| elf.section(name).map(|section| memmem::find(section.data, text).is_some());
    let is_unsigned = has(".comment", b"clang") == Some(false);
    let is_named = elf.section(".debug_str").is_some_and(|strings| strings.data.starts_with(b"triton\0"));
    is_named || is_unsigned && has(".debug_str", b"triton\0") != Some(false)
}

/// The target ID that `e_flags` encode, such as `gfx90a:xnack-`.
fn target(elf: &Elf<'_>) -> Option<String> {
    let mut target = targets::processor(elf.flags & 0xff)?;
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
