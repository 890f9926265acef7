//! The bytes of a code object's code and data, and the symbols that its instructions refer to.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use object::elf;

use super::Function;
use crate::elf::{Elf, Section};
use crate::read_error::Result;

/// A constant, a variable, a kernel's descriptor, or a whole section of those.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Datum {
    /// Its symbol, or the section's name.
    pub name: String,
    /// Its contents. The distance from a descriptor to its code, which says nothing about either, is zeroed.
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Image {
    /// The sections of code, each with its address.
    code: Vec<(u64, Vec<u8>)>,
    pub data: Vec<Datum>,
    /// In a linked object: the symbols of data and the slots that the loader fills, by their starts, with their ends.
    symbols: BTreeMap<u64, (u64, Arc<str>)>,
    sections: BTreeMap<u64, (u64, Arc<str>)>,
    /// In a relocatable one: the places in its code that a linker fills, each with a symbol and an offset from it.
    pub relocations: BTreeMap<u64, (Arc<str>, u64)>,
}

/// Where an AMD kernel's descriptor says how far away the code is.
const ENTRY_OFFSET: Range<usize> = 16..24;

fn text(name: &[u8]) -> Arc<str> {
    String::from_utf8_lossy(name).into()
}

fn is_data(section: &Section<'_>) -> bool {
    [&b".rodata"[..], b".lrodata", b".data", b".ldata", b".bss", b".lbss"].iter().any(|it| section.name.starts_with(it))
}

impl Image {
    /// `base` is the address that the functions' own count from.
    pub fn read(elf: &Elf<'_>, base: u64, functions: &[Function]) -> Result<Self> {
        let (mut image, symbols) = (Self::default(), elf.symbols()?);
        let mut contents = BTreeMap::new();
        for (index, section) in elf.sections.iter().enumerate() {
            if section.executable {
                image.code.push((section.address.saturating_sub(base), section.data.to_vec()));
            } else if is_data(section) {
                contents.insert(index, section.data.to_vec());
            }
            if !elf.relocatable && section.address > 0 {
                image
                    .sections
                    .insert(section.address, (section.address.saturating_add(section.size), text(section.name)));
            }
        }

        // Symbols may overlap, and each must not cost the size of its section.
        let mut allowance = 2 * elf.size;
        for symbol in symbols.iter().filter(|symbol| symbol.kind == elf::STT_OBJECT) {
            let Some((index, bytes)) = symbol.section.and_then(|it| Some((it, contents.get_mut(&it)?))) else {
                continue;
            };
            let start = symbol.address.wrapping_sub(elf.sections[index].address) as usize;
            let bytes =
                bytes.get_mut(start..).and_then(|rest| rest.get_mut(..symbol.size as usize)).unwrap_or_default();
            let Some(left) = allowance.checked_sub(bytes.len()) else { break };
            allowance = left;
            if symbol.name.ends_with(b".kd") && bytes.len() == 64 {
                bytes[ENTRY_OFFSET].fill(0);
            }
            image.data.push(Datum { name: text(symbol.name).to_string(), bytes: bytes.to_vec() });
            if !elf.relocatable {
                image.symbols.insert(symbol.address, (symbol.code().end, text(symbol.name)));
            }
        }
        let section = |(index, bytes): (usize, _)| Datum { name: text(elf.sections[index].name).to_string(), bytes };
        image.data.extend(contents.into_iter().map(section));
        for (slot, name) in elf.dynamic_slots()? {
            image.symbols.entry(slot).or_insert_with(|| (slot.saturating_add(8), text(name)));
        }

        let names: Vec<_> = symbols.iter().map(|symbol| text(symbol.name)).collect();
        for (target, table) in elf.relocation_tables() {
            let Some(section) = elf.sections.get(target).filter(|section| section.executable) else { continue };
            for relocation in elf.relocations(table)? {
                let Some(symbol) = symbols.get(relocation.symbol) else { continue };
                let addend = relocation.addend.unwrap_or(0);
                let named = match symbol.section.and_then(|index| elf.sections.get(index)) {
                    // The addend of a relative relocation is off by the distance to where the processor counts from.
                    Some(home) if symbol.name.is_empty() && home.executable => {
                        let inside = symbol.address.wrapping_sub(base).wrapping_add_signed(addend).wrapping_add(4);
                        let function = functions.get(functions.partition_point(|it| it.code.end <= inside));
                        (function.map_or_else(|| text(home.name), |function| function.name.as_str().into()), 0)
                    }
                    Some(home) if symbol.name.is_empty() => (text(home.name), addend.max(0).cast_unsigned()),
                    _ => (names[relocation.symbol].clone(), 0),
                };
                image.relocations.insert(section.address.wrapping_sub(base).wrapping_add(relocation.offset), named);
            }
        }
        Ok(image)
    }

    pub fn code(&self, range: Range<u64>) -> Option<&[u8]> {
        self.code.iter().find_map(|(start, bytes)| {
            let [from, to] = [range.start, range.end].map(|address| usize::try_from(address.checked_sub(*start)?).ok());
            bytes.get(from?..to?)
        })
    }

    /// The symbol of data at `address` or, failing that, the section, and the offset in it.
    pub fn locate(&self, address: u64) -> Option<(&str, u64)> {
        [&self.symbols, &self.sections].into_iter().find_map(|named| {
            let (start, (end, name)) = named.range(..=address).next_back()?;
            (address < *end).then_some((&**name, address - start))
        })
    }
}
