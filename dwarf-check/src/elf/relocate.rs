//! Relocations. The `object` crate does not classify those of GPUs, so the few that debug sections use are here.

use object::read::elf::{Rel, Rela};
use object::{Endian, Endianness, elf};

use super::{Elf, Section, Symbol, entries};
use crate::read_error::{ReadError, Result};

pub struct Relocation {
    /// From the start of the section that it applies to.
    pub offset: u64,
    pub symbol: usize,
    /// `None` if the addend is what the place already holds.
    pub addend: Option<i64>,
    kind: u32,
}

/// What a relocation stores.
enum Field {
    Whole64,
    Low32,
    High32,
    /// Nothing that bears on a verdict, such as the offset of a thread-local variable.
    Irrelevant,
}

impl<'a> Elf<'a> {
    /// Each relocation section, with the index of the section that it applies to.
    pub fn relocation_tables(&self) -> impl Iterator<Item = (usize, &Section<'_>)> {
        let tables = self.sections.iter().filter(|table| matches!(table.kind, elf::SHT_REL | elf::SHT_RELA));
        tables.filter(|_| self.relocatable).map(|table| (table.info, table))
    }

    /// The addresses of a linked file's own symbols that the dynamic linker is asked to fill in somewhere.
    pub fn dynamic_references(&self) -> Result<Vec<u64>> {
        self.dynamic_relocations(|_, symbol| symbol.section.map(|_| symbol.address))
    }

    /// The places in a linked file that the dynamic linker fills with a symbol's address, each with that symbol.
    pub fn dynamic_slots(&self) -> Result<Vec<(u64, &[u8])>> {
        self.dynamic_relocations(|slot, symbol| (!symbol.name.is_empty()).then_some((slot.offset, symbol.name)))
    }

    fn dynamic_relocations<T>(&self, pick: impl Fn(&Relocation, &Symbol<'a>) -> Option<T>) -> Result<Vec<T>> {
        let Some(table) = self.section_of_kind(elf::SHT_DYNSYM) else { return Ok(Vec::new()) };
        let (symbols, mut picked) = (self.symbols_of(table)?, Vec::new());
        for table in self.sections.iter().filter(|table| matches!(table.kind, elf::SHT_REL | elf::SHT_RELA)) {
            picked.extend(self.relocations(table)?.iter().filter_map(|it| pick(it, symbols.get(it.symbol)?)));
        }
        Ok(picked)
    }

    pub fn relocations(&self, table: &Section<'_>) -> Result<Vec<Relocation>> {
        match (table.kind == elf::SHT_RELA, self.is_64) {
            (true, true) => with_addends::<elf::Rela64<Endianness>>(table.data, self.endian),
            (true, false) => with_addends::<elf::Rela32<Endianness>>(table.data, self.endian),
            (false, true) => without_addends::<elf::Rel64<Endianness>>(table.data, self.endian),
            (false, false) => without_addends::<elf::Rel32<Endianness>>(table.data, self.endian),
        }
    }

    /// Applies `relocation` to `data`, given the address of its symbol.
    pub fn relocate(&self, data: &mut [u8], relocation: &Relocation, symbol: u64) -> Result<()> {
        let outside = || ReadError::damaged("a relocation lies outside its section");
        let place = usize::try_from(relocation.offset).ok().and_then(|at| data.get_mut(at..)).ok_or_else(outside)?;
        let value = |stored: u64| symbol.wrapping_add(relocation.addend.map_or(stored, i64::cast_unsigned));
        match self.field(relocation.kind)? {
            Field::Irrelevant => {}
            Field::Whole64 => {
                let place = place.first_chunk_mut().ok_or_else(outside)?;
                *place = self.endian.write_u64(value(self.endian.read_u64(*place)));
            }
            half => {
                let place = place.first_chunk_mut().ok_or_else(outside)?;
                let shift = if matches!(half, Field::High32) { 32 } else { 0 };
                *place = self.endian.write_u32((value(self.endian.read_u32(*place).into()) >> shift) as u32);
            }
        }
        Ok(())
    }

    /// The numbers are those of each processor's ELF supplement.
    fn field(&self, kind: u32) -> Result<Field> {
        use super::EM_INTELGT;
        use elf::{EM_386, EM_AARCH64, EM_AMDGPU, EM_ARM, EM_PPC64, EM_S390, EM_X86_64};
        Ok(match (self.machine, kind) {
            (EM_AMDGPU, 3) | (EM_INTELGT | EM_X86_64, 1) | (EM_AARCH64, 257) | (EM_PPC64, 38) | (EM_S390, 22) => {
                Field::Whole64
            }
            (EM_AMDGPU, 1 | 6) | (EM_INTELGT | EM_ARM, 2) | (EM_X86_64, 10 | 11) | (EM_AARCH64, 258) => Field::Low32,
            (EM_386 | EM_PPC64, 1) | (EM_S390, 4) => Field::Low32,
            (EM_AMDGPU, 2) | (EM_INTELGT, 3) => Field::High32,
            (_, 0) | (EM_X86_64, 17 | 21) | (EM_386, 32) | (EM_ARM, 106) | (EM_PPC64, 78) => Field::Irrelevant,
            (machine, _) => {
                return Err(ReadError::Unsupported(format!(
                    "its debug sections use relocation type {kind} of ELF machine {}, which is not known",
                    machine.0
                )));
            }
        })
    }
}

fn with_addends<R: Rela<Endian = Endianness>>(table: &[u8], endian: Endianness) -> Result<Vec<Relocation>> {
    let convert = |entry: &R| Relocation {
        offset: entry.r_offset(endian).into(),
        symbol: entry.r_sym(endian, false) as usize,
        addend: Some(entry.r_addend(endian).into()),
        kind: entry.r_type(endian, false).0,
    };
    Ok(entries(table)?.iter().map(convert).collect())
}

fn without_addends<R: Rel<Endian = Endianness>>(table: &[u8], endian: Endianness) -> Result<Vec<Relocation>> {
    let convert = |entry: &R| Relocation {
        offset: entry.r_offset(endian).into(),
        symbol: entry.r_sym(endian) as usize,
        addend: None,
        kind: entry.r_type(endian).0,
    };
    Ok(entries(table)?.iter().map(convert).collect())
}
