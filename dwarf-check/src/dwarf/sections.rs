//! The DWARF sections of an ELF file, made ready to read: unpacked, joined and relocated.

use std::borrow::Cow;
use std::collections::HashMap;

use gimli::{EndianSlice, RunTimeEndian, SectionId};
use object::read::elf::CompressionHeader;
use object::{Endian, Endianness, elf};

use super::Reader;
use crate::elf::{Elf, Section};
use crate::read_error::{ReadError, Result};
use crate::unpack::{Method, Unpacker};

/// The sections that a verdict needs, after `.debug_`. The rest are not worth unpacking.
const NEEDED: &[&str] = &[
    "abbrev",
    "addr",
    "cu_index",
    "info",
    "line",
    "line_str",
    "loc",
    "loclists",
    "ranges",
    "rnglists",
    "str",
    "str_offsets",
];

pub struct DebugSections<'a> {
    /// By what follows `.debug_` in the name.
    sections: HashMap<Vec<u8>, Cow<'a, [u8]>>,
    endian: RunTimeEndian,
}

impl<'a> DebugSections<'a> {
    /// Sections that need no more work, each by what follows `.debug_` in its name.
    pub fn little_endian(sections: HashMap<Vec<u8>, Cow<'a, [u8]>>) -> Self {
        Self { sections, endian: RunTimeEndian::Little }
    }

    /// Loads the sections of `elf`. Addresses in them agree with those of its symbols.
    pub fn load(elf: &Elf<'a>, unpacker: &Unpacker) -> Result<Self> {
        let mut sections: HashMap<Vec<u8>, Cow<'_, [u8]>> = HashMap::new();
        // Sections of one name are joined, as a linker would. This says where each of them went.
        let mut pieces = HashMap::new();
        for (index, section) in elf.sections.iter().enumerate() {
            let Some(name) = short_name(section).filter(|name| is_needed(name)) else { continue };
            let data = contents(elf, section, unpacker)?;
            let joined = sections.entry(name.to_vec()).or_default();
            pieces.insert(index, (name, joined.len()..joined.len() + data.len()));
            if joined.is_empty() {
                *joined = data;
            } else {
                joined.to_mut().extend_from_slice(&data);
            }
        }

        let symbols = if elf.relocatable { elf.symbols()? } else { Vec::new() };
        for (target, table) in elf.relocation_tables() {
            let Some((name, piece)) = pieces.get(&target) else { continue };
            let data = &mut sections.entry(name.to_vec()).or_default().to_mut()[piece.clone()];
            for relocation in elf.relocations(table)? {
                let symbol =
                    symbols.get(relocation.symbol).ok_or_else(|| ReadError::damaged("a relocation names no symbol"))?;
                let base = symbol.section.and_then(|section| pieces.get(&section)).map_or(0, |(_, piece)| piece.start);
                elf.relocate(data, &relocation, symbol.address.wrapping_add(base as u64))?;
            }
        }
        let endian = if elf.endian.is_big_endian() { RunTimeEndian::Big } else { RunTimeEndian::Little };
        Ok(Self { sections, endian })
    }

    pub fn into_owned(self) -> DebugSections<'static> {
        let sections = self.sections.into_iter().map(|(name, data)| (name, data.into_owned().into())).collect();
        DebugSections { sections, endian: self.endian }
    }

    pub fn dwarf(&self) -> gimli::Dwarf<Reader<'_>> {
        let Ok(dwarf) = gimli::Dwarf::load(|id| Ok::<_, std::convert::Infallible>(self.get(id.name())));
        dwarf
    }

    /// The `.dwo` sections, as the other half of `parent`.
    pub fn split_dwarf<'s>(&'s self, parent: &gimli::Dwarf<Reader<'s>>) -> gimli::Dwarf<Reader<'s>> {
        let Ok(mut dwarf) = gimli::Dwarf::load(|id| Ok::<_, std::convert::Infallible>(self.get_split(id)));
        dwarf.make_dwo(parent);
        dwarf
    }

    /// The `.dwo` sections, as a package of many units.
    pub fn package(&self) -> gimli::Result<gimli::DwarfPackage<Reader<'_>>> {
        gimli::DwarfPackage::load(|id| Ok(self.get_split(id)), self.get(""))
    }

    pub fn has(&self, name: &str) -> bool {
        !self.get(name).is_empty()
    }

    pub fn size(&self) -> usize {
        self.sections.values().map(|data| data.len()).sum()
    }

    fn get_split(&self, id: SectionId) -> Reader<'_> {
        self.get(id.dwo_name().unwrap_or_default())
    }

    pub fn get(&self, name: &str) -> Reader<'_> {
        let data = name.strip_prefix(".debug_").and_then(|name| self.sections.get(name.as_bytes()));
        EndianSlice::new(data.map_or(&[], |data| data), self.endian)
    }
}

/// What follows `.debug_` in the name of a debug section.
pub fn short_name<'a>(section: &Section<'a>) -> Option<&'a [u8]> {
    section.name.strip_prefix(b".debug_").or_else(|| section.name.strip_prefix(b".zdebug_"))
}

fn is_needed(name: &[u8]) -> bool {
    let name = name.strip_suffix(b".dwo").unwrap_or(name);
    NEEDED.iter().any(|needed| needed.as_bytes() == name)
}

fn contents<'a>(elf: &Elf<'a>, section: &Section<'a>, unpacker: &Unpacker) -> Result<Cow<'a, [u8]>> {
    let gnu_style = section.data.strip_prefix(b"ZLIB").filter(|_| section.name.starts_with(b".z"));
    let (method, size, packed) = match gnu_style.and_then(<[u8]>::split_first_chunk) {
        Some((size, packed)) => (Method::Zlib, u64::from_be_bytes(*size), packed),
        None if !section.compressed => return Ok(section.data.into()),
        None if elf.is_64 => compression::<elf::CompressionHeader64<Endianness>>(section.data, elf.endian)?,
        None => compression::<elf::CompressionHeader32<Endianness>>(section.data, elf.endian)?,
    };
    Ok(unpacker.unpack(method, packed, size)?.into())
}

fn compression<H>(data: &[u8], endian: Endianness) -> Result<(Method, u64, &[u8])>
where
    H: CompressionHeader<Endian = Endianness>,
{
    let (header, packed) =
        object::pod::from_bytes::<H>(data).map_err(|()| ReadError::damaged("a compressed section has no header"))?;
    let method = match header.ch_type(endian) {
        elf::ELFCOMPRESS_ZLIB => Method::Zlib,
        elf::ELFCOMPRESS_ZSTD => Method::Zstd,
        other => return Err(ReadError::Damaged(format!("a section is compressed by the unknown method {}", other.0))),
    };
    Ok((method, header.ch_size(endian).into(), packed))
}
