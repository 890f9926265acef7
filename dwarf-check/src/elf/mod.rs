//! One view of ELF files of either class and byte order, in which every piece of code has an address of its own.

mod relocate;

use std::collections::HashMap;
use std::ops::Range;

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{Endianness, ReadRef, elf};

use crate::read_error::{ReadError, Result};

pub const MAGIC: &[u8] = b"\x7fELF";

/// The `e_type` and `e_machine` of the ELF file that starts with `head`.
pub fn kind(head: &[u8]) -> Option<(u16, u16)> {
    let &[a, b, c, d] = head.strip_prefix(MAGIC)?.get(12..16)? else { return None };
    let decode = if head[5] == 2 { u16::from_be_bytes } else { u16::from_le_bytes };
    Some((decode([a, b]), decode([c, d])))
}

pub struct Elf<'a> {
    pub machine: elf::Machine,
    pub flags: u32,
    pub abi_version: u8,
    pub relocatable: bool,
    pub endian: Endianness,
    pub is_64: bool,
    pub sections: Vec<Section<'a>>,
    /// How many bytes it takes. Any after those are no part of it.
    pub size: usize,
    /// Symbols with these names lie in these sections, whichever section they claim.
    pub symbol_homes: HashMap<&'a [u8], usize>,
}

pub struct Section<'a> {
    pub name: &'a [u8],
    pub kind: elf::SectionType,
    /// In a relocatable file, where all sections claim address 0, one that we chose.
    pub address: u64,
    pub size: u64,
    /// As stored, so perhaps compressed. Empty if the section takes no room in the file.
    pub data: &'a [u8],
    pub executable: bool,
    pub compressed: bool,
    link: usize,
    info: usize,
}

pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub kind: elf::SymbolType,
    /// `None` if it is undefined or absolute.
    pub section: Option<usize>,
    pub address: u64,
    pub size: u64,
}

impl Symbol<'_> {
    pub fn is_function(&self) -> bool {
        self.kind == elf::STT_FUNC && self.section.is_some()
    }

    pub fn code(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        match bytes.strip_prefix(MAGIC).and_then(<[u8]>::first) {
            Some(1) => Self::parse_as::<elf::FileHeader32<Endianness>>(bytes),
            Some(2) => Self::parse_as::<elf::FileHeader64<Endianness>>(bytes),
            _ => Err(ReadError::damaged("the ELF header is not valid")),
        }
    }

    fn parse_as<H: FileHeader<Endian = Endianness>>(bytes: &'a [u8]) -> Result<Self> {
        // Not `H::parse`: Intel's program binaries leave the version field zero.
        let header: &H = bytes.read_at(0).map_err(|()| ReadError::damaged("the file ends inside its ELF header"))?;
        let endian = header.endian()?;
        let headers = header.section_headers(endian, bytes).map_err(|_| {
            ReadError::damaged("the ELF section table is not where the header says; the file may be cut short")
        })?;
        let contents = |section: &H::SectionHeader| match section.sh_type(endian) {
            elf::SHT_NOBITS => Ok(&[][..]),
            _ => bytes
                .read_bytes_at(section.sh_offset(endian).into(), section.sh_size(endian).into())
                .map_err(|()| ReadError::damaged("an ELF section lies past the end of the file")),
        };
        let mut names = match headers {
            [] => Names::new(&[]),
            _ => Names::new(headers.get(header.shstrndx(endian, bytes)? as usize).map_or(Ok(&[][..]), contents)?),
        };

        let relocatable = header.e_type(endian) == elf::ET_REL;
        let mut next_address = 0x1000u64;
        let mut stored = 0;
        let mut sections = Vec::with_capacity(headers.len());
        for (index, section) in headers.iter().enumerate() {
            let flags = section.sh_flags(endian);
            let executable = flags.contains(elf::SHF_EXECINSTR);
            let size = section.sh_size(endian).into();
            let mut address = section.sh_addr(endian).into();
            if relocatable {
                address = if executable { next_address } else { 0 };
                next_address = next_address.saturating_add(if executable { size } else { 0 });
            }
            // The first header is no section: its fields hold counts that overflow the file header.
            let data = if index == 0 { &[] } else { contents(section)? };
            stored += data.len();
            if stored > bytes.len() {
                return Err(ReadError::damaged("ELF sections overlap"));
            }
            sections.push(Section {
                name: names.get(section.sh_name(endian))?,
                kind: section.sh_type(endian),
                address,
                size,
                data,
                executable,
                compressed: flags.contains(elf::SHF_COMPRESSED),
                link: section.sh_link(endian) as usize,
                info: section.sh_info(endian) as usize,
            });
        }
        let within = |part: &[u8]| if part.is_empty() { 0 } else { offset_in(bytes, part) + part.len() };
        let segments = header.program_headers(endian, bytes).unwrap_or_default();
        let tables = [object::pod::bytes_of_slice(headers), object::pod::bytes_of_slice(segments)];
        let loaded = segments.iter().filter_map(|segment| segment.data(endian, bytes).ok());
        let parts = sections.iter().map(|section| section.data).chain(tables).chain(loaded);
        Ok(Self {
            size: parts.map(within).fold(size_of::<H>(), usize::max),
            machine: header.e_machine(endian),
            flags: header.e_flags(endian).0,
            abi_version: header.e_ident().abi_version,
            relocatable,
            endian,
            is_64: header.is_type_64(),
            sections,
            symbol_homes: HashMap::new(),
        })
    }

    pub fn section(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.name == name.as_bytes())
    }

    pub fn has_symbol_table(&self) -> bool {
        self.section_of_kind(elf::SHT_SYMTAB).is_some()
    }

    /// The symbol table, or the dynamic one if that is all that is left.
    pub fn symbols(&self) -> Result<Vec<Symbol<'a>>> {
        let table = self.section_of_kind(elf::SHT_SYMTAB).or_else(|| self.section_of_kind(elf::SHT_DYNSYM));
        table.map_or(Ok(Vec::new()), |table| self.symbols_of(table))
    }

    fn symbols_of(&self, table: &Section<'a>) -> Result<Vec<Symbol<'a>>> {
        match self.is_64 {
            true => self.symbols_as::<elf::Sym64<Endianness>>(table),
            false => self.symbols_as::<elf::Sym32<Endianness>>(table),
        }
    }

    fn symbols_as<S: Sym<Endian = Endianness>>(&self, table: &Section<'a>) -> Result<Vec<Symbol<'a>>> {
        let mut names = Names::new(self.sections.get(table.link).map_or(&[], |strings| strings.data));
        let large_indexes = self.section_of_kind(elf::SHT_SYMTAB_SHNDX).map_or(&[][..], |section| section.data);
        let large_indexes: &[object::U32<Endianness>] = entries(large_indexes)?;
        let symbol = |(index, symbol): (usize, &S)| {
            let section = match symbol.st_shndx(self.endian) {
                elf::SHN_XINDEX => large_indexes.get(index).map(|section| section.get(self.endian) as usize),
                section => Some(usize::from(section.0)).filter(|section| (1..0xff00).contains(section)),
            };
            let name = names.get(symbol.st_name(self.endian))?;
            let section = self.symbol_homes.get(name).copied().or(section);
            let base = section.filter(|_| self.relocatable).and_then(|section| self.sections.get(section));
            Ok(Symbol {
                name,
                kind: symbol.st_type(),
                section,
                address: symbol.st_value(self.endian).into().wrapping_add(base.map_or(0, |section| section.address)),
                size: symbol.st_size(self.endian).into(),
            })
        };
        entries::<S>(table.data)?.iter().enumerate().map(symbol).collect()
    }

    fn section_of_kind(&self, kind: elf::SectionType) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.kind == kind)
    }
}

/// Where `part`, which is a slice of `bytes` and not empty, starts in them.
pub fn offset_in(bytes: &[u8], part: &[u8]) -> usize {
    part.as_ptr().addr() - bytes.as_ptr().addr()
}

fn entries<T: object::Pod>(table: &[u8]) -> Result<&[T]> {
    object::pod::slice_from_all_bytes(table).map_err(|()| ReadError::damaged("an ELF table ends inside an entry"))
}

/// A string table that notices when its names overlap so much that reading them all would take quadratic time.
struct Names<'a> {
    table: &'a [u8],
    allowance: usize,
}

impl<'a> Names<'a> {
    fn new(table: &'a [u8]) -> Self {
        Self { table, allowance: table.len().saturating_mul(16).saturating_add(16 << 20) }
    }

    fn get(&mut self, offset: u32) -> Result<&'a [u8]> {
        if offset == 0 {
            return Ok(&[]);
        }
        let rest = self.table.get(offset as usize..).unwrap_or_default();
        let length = memchr::memchr(0, rest).ok_or_else(|| ReadError::damaged("an ELF name lies outside its table"))?;
        self.allowance = (self.allowance.checked_sub(length))
            .ok_or_else(|| ReadError::Limit("the ELF names add up to far more than the file's size".into()))?;
        Ok(&rest[..length])
    }
}

pub const EM_INTELGT: elf::Machine = elf::Machine(205);

/// The debug sections refer to code through symbols that are named after its section but placed in their own.
pub fn place_symbols(elf: &mut Elf<'_>) {
    let code = elf.sections.iter().enumerate().filter(|(_, section)| section.name.starts_with(b".text"));
    elf.symbol_homes = code.map(|(index, section)| (section.name, index)).collect();
}

/// The name and the extent of each function.
pub fn functions<'a>(symbols: &[Symbol<'a>]) -> Vec<(&'a [u8], Range<u64>)> {
    symbols.iter().filter(|symbol| symbol.is_function()).map(|symbol| (symbol.name, symbol.code())).collect()
}
