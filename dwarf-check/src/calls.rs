//! Which functions call which.
//!
//! Unoptimised DWARF does not record calls, so they come from relocations and from the few instruction patterns
//! that compilers use for a direct call. A match counts only if it lands exactly on the start of a function.

use object::elf;

use crate::elf::Elf;
use crate::evidence::Functions;
use crate::read_error::Result;

/// For each function, the indexes of those that it calls.
pub type CallGraph = Vec<Vec<usize>>;

pub fn find(elf: &Elf<'_>, functions: &Functions<'_>) -> Result<CallGraph> {
    let mut graph = vec![Vec::new(); functions.0.len()];
    let mut add = |from: u64, to: u64| {
        if let Some(callee) = functions.at(to).filter(|&callee| functions.0[callee].code.start == to)
            && let Some(caller) = functions.at(from)
        {
            graph[caller].push(callee);
        }
    };

    for section in elf.sections.iter().filter(|section| section.executable) {
        let mut relative = |from: usize, distance: i64| {
            let from = section.address.wrapping_add(from as u64);
            add(from.wrapping_sub(1), from.wrapping_add_signed(distance));
        };
        match elf.machine {
            elf::EM_AMDGPU => amdgpu(section.data, &mut relative),
            elf::EM_X86_64 | elf::EM_386 => x86(section.data, &mut relative),
            elf::EM_AARCH64 => aarch64(section.data, &mut relative),
            _ => {}
        }
    }

    let symbols = if elf.relocatable { elf.symbols()? } else { Vec::new() };
    for (target, table) in elf.relocation_tables() {
        let Some(section) = elf.sections.get(target).filter(|section| section.executable) else { continue };
        for relocation in elf.relocations(table)? {
            let Some(symbol) = symbols.get(relocation.symbol) else { continue };
            let from = section.address.wrapping_add(relocation.offset);
            if symbol.is_function() {
                add(from, symbol.address);
            } else if symbol.section.and_then(|index| elf.sections.get(index)).is_some_and(|to| to.executable) {
                // The addend of a relative relocation is off by the distance to where the processor counts from.
                let to = symbol.address.wrapping_add_signed(relocation.addend.unwrap_or(0));
                if elf.machine != elf::EM_AMDGPU {
                    [0, 4, -4].into_iter().for_each(|bias| add(from, to.wrapping_add_signed(bias)));
                } else if let Some(origin) = amdgpu_origin(section.data.as_chunks().0, relocation.offset as usize / 4) {
                    add(from, to.wrapping_sub(relocation.offset).wrapping_add(origin as u64));
                }
            }
        }
    }

    for callees in &mut graph {
        callees.sort_unstable();
        callees.dedup();
    }
    Ok(graph)
}

/// `s_getpc_b64 s[n:n+1]` and, within a few words, an addition of the distance to it.
fn amdgpu(code: &[u8], call: &mut impl FnMut(usize, i64)) {
    let words = code.as_chunks::<4>().0;
    for (index, distance) in words.iter().enumerate() {
        if let Some(origin) = amdgpu_origin(words, index) {
            call(origin, i32::from_le_bytes(*distance).into());
        }
    }
}

/// If word `index` is a distance that is added to the program counter, the offset that it counts from.
///
/// The opcode of `s_getpc_b64` differs between generations, so any one-operand scalar instruction on `sn` will do.
#[inline]
fn amdgpu_origin(words: &[[u8; 4]], index: usize) -> Option<usize> {
    let addition = u32::from_le_bytes(*words.get(index.checked_sub(1)?)?);
    let register = addition & 0x7f;
    // `s_add_u32 sn, sn, LITERAL`, and from gfx1250 on `s_add_nc_u64` with a literal of either width.
    if !matches!(addition ^ (register << 16 | register), 0x8000_ff00 | 0xa980_fe00 | 0xa980_ff00) {
        return None;
    }
    let is_get_pc = |&at: &usize| u32::from_le_bytes(words[at]) & 0xffff_00ff == 0xbe80_0000 | register << 16;
    (index.saturating_sub(8)..index - 1).rfind(is_get_pc).map(|at| (at + 1) * 4)
}

/// `call` and `jmp` with a 32-bit distance.
fn x86(code: &[u8], call: &mut impl FnMut(usize, i64)) {
    for at in memchr::memchr2_iter(0xe8, 0xe9, code) {
        // A distance of zero is the placeholder under a relocation.
        if let Some(distance) = code[at + 1..].first_chunk().filter(|distance| **distance != [0; 4]) {
            call(at + 5, i32::from_le_bytes(*distance).into());
        }
    }
}

/// `bl` and `b`.
fn aarch64(code: &[u8], call: &mut impl FnMut(usize, i64)) {
    for (index, word) in code.as_chunks::<4>().0.iter().enumerate() {
        let word = i32::from_le_bytes(*word);
        if word & 0x7c00_0000 == 0x1400_0000 {
            call((index + 1) * 4, i64::from(word << 6 >> 4) - 4);
        }
    }
}
