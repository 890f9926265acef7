//! Looks inside one ELF code object: its functions, what they cost, and the source behind each address.
//!
//! ```
//! use dwarf_check::inspect::CodeMap;
//!
//! # let bytes = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/binaries/recorded/amd-clang21.bin"))?;
//! let map = CodeMap::parse(&bytes)?;
//! for function in map.functions() {
//!     let frames = map.frames(function.code.start)?;
//!     println!("{} starts at line {:?}", function.name, frames.first().map(|frame| frame.line));
//! }
//! assert!(map.resources().iter().all(|kernel| kernel.vgprs > 0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod figures;
mod function;
mod image;
mod interface;
mod lines;
mod occupancy;
mod resources;
mod types;

use std::ops::Range;

pub use error::Error;
pub use figures::{FIGURES, Figures, figures};
pub use function::{Function, kernel_of};
pub use image::Datum;
pub use interface::Interface;
pub use lines::{Frame, Row};
pub use occupancy::{Limit, Limiter, Occupancy};
pub use resources::Resources;
pub(crate) use resources::{Notes, interfaces};
pub use types::{Member, Parameter, Type, parameters};

use crate::elf::{EM_INTELGT, Elf, functions, place_symbols};
use crate::evidence::Functions;
use crate::read_error::ReadError;
pub use crate::toolchain::{BODY_PREFIX, is_toolchain_file};
use crate::{calls, targets};

/// The instruction set of a code object.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Architecture {
    /// An AMD GPU, such as `gfx942`.
    Amd(String),
    /// x86-64.
    X86_64,
    /// 64-bit Arm.
    AArch64,
    /// Any other, by what it is called.
    Other(String),
}

/// An ELF code object, ready for questions.
///
/// Addresses are those of its symbols. In a relocatable object they count from the start of its code.
pub struct CodeMap {
    functions: Vec<Function>,
    architecture: Architecture,
    image: image::Image,
    notes: Notes,
    interfaces: Vec<Interface>,
    lines: lines::Lines,
}

impl CodeMap {
    /// Reads a linked or relocatable object. One without DWARF has no rows and no frames.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        Self::read(bytes).map_err(Error)
    }

    fn read(bytes: &[u8]) -> Result<Self, ReadError> {
        let mut elf = Elf::parse(bytes)?;
        let architecture = match elf.machine {
            object::elf::EM_AMDGPU => targets::processor(elf.flags & 0xff)
                .map_or_else(|| Architecture::Other(format!("amdgcn-{:#x}", elf.flags & 0xff)), Architecture::Amd),
            object::elf::EM_X86_64 => Architecture::X86_64,
            object::elf::EM_AARCH64 => Architecture::AArch64,
            EM_INTELGT => {
                place_symbols(&mut elf);
                Architecture::Other("Intel's GPUs".into())
            }
            machine => Architecture::Other(format!("ELF machine {}", machine.0)),
        };
        let code = elf.sections.iter().filter(|section| section.executable && elf.relocatable);
        let base = code.map(|section| section.address).min().unwrap_or(0);
        let found = Functions::new(functions(&elf.symbols()?));
        let functions = found.0.iter().zip(calls::find(&elf, &found)?).map(|(function, calls)| Function {
            name: String::from_utf8_lossy(function.name).into(),
            code: function.code.start.saturating_sub(base)..function.code.end.saturating_sub(base),
            calls,
        });
        let functions: Vec<_> = functions.collect();
        Ok(Self {
            architecture,
            image: image::Image::read(&elf, base, &functions)?,
            functions,
            notes: Notes::read(&elf)?,
            interfaces: interfaces(&elf)?,
            lines: lines::Lines::read(&elf, bytes.len(), base)?,
        })
    }

    /// What its instructions are for.
    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    /// The instructions at these addresses, if one section holds them all.
    pub fn bytes(&self, code: Range<u64>) -> Option<&[u8]> {
        self.image.code(code)
    }

    /// Its symbols of data, then its sections of data.
    pub fn data(&self) -> &[Datum] {
        &self.image.data
    }

    /// The function, the data or else the section at `address`, and the offset in it.
    pub fn locate(&self, address: u64) -> Option<(&str, u64)> {
        let function = self.function_at(address).map(|index| &self.functions[index]);
        function.map(|it| (it.name.as_str(), address - it.code.start)).or_else(|| self.image.locate(address))
    }

    /// The symbol whose address a linker has yet to put into the instruction at `code`, and the offset from it.
    pub fn relocation(&self, code: Range<u64>) -> Option<(&str, u64)> {
        let (_, (name, offset)) =
            self.image.relocations.range(code.start..).next().filter(|(at, _)| **at < code.end)?;
        Some((name, *offset))
    }

    /// How each kernel is to be launched. Only AMD code objects say.
    pub fn interfaces(&self) -> &[Interface] {
        &self.interfaces
    }

    /// Every function, in address order.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// The index of the function that holds `address`.
    pub fn function_at(&self, address: u64) -> Option<usize> {
        let index = self.functions.partition_point(|function| function.code.end <= address);
        self.functions.get(index).filter(|function| function.code.contains(&address)).map(|_| index)
    }

    /// What each kernel needs of the GPU. Only AMD code objects say.
    pub fn resources(&self) -> &[Resources] {
        &self.notes.resources
    }

    /// The format strings of its `printf` calls, if it keeps them apart from its code and data, as AMD's do.
    pub fn printf_formats(&self) -> &[String] {
        &self.notes.printf_formats
    }

    /// The line-table rows that begin within `code`, in address order.
    pub fn rows(&self, code: Range<u64>) -> &[Row] {
        let rows = &self.lines.rows;
        let rows = &rows[rows.partition_point(|row| row.code.start < code.start)..];
        &rows[..rows.partition_point(|row| row.code.start < code.end)]
    }

    /// The source behind `address`: the innermost function first, then each one that it was inlined into.
    pub fn frames(&self, address: u64) -> Result<Vec<Frame>, Error> {
        self.lines.frames(address).map_err(Error)
    }
}

/// The name and the instructions of each function of an ELF file.
pub fn instructions(bytes: &[u8]) -> Result<Vec<(String, &[u8])>, Error> {
    let elf = Elf::parse(bytes).map_err(Error)?;
    let symbols = elf.symbols().map_err(Error)?;
    let code = symbols.iter().filter(|symbol| symbol.is_function()).map(|symbol| {
        let section = elf.sections.get(symbol.section?)?;
        let start = usize::try_from(symbol.address.checked_sub(section.address)?).ok()?;
        let code = section.data.get(start..)?.get(..usize::try_from(symbol.size).ok()?)?;
        Some((String::from_utf8_lossy(symbol.name).into(), code))
    });
    code.collect::<Option<_>>().ok_or_else(|| Error(ReadError::damaged("a function lies outside its section")))
}

/// How far an ELF file has come on its way to being loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElfKind {
    /// An object, which is yet to be linked.
    Relocatable,
    /// A shared object, which is what runtimes load.
    Linked,
}

/// The kind of ELF file that starts with `head`. Anything else, such as the ELF wrapper of a program binary, has none.
///
/// ```
/// use dwarf_check::inspect::{ElfKind, elf_kind};
///
/// # let bytes = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/binaries/recorded/amd-clang21.bin"))?;
/// assert_eq!(elf_kind(&bytes), Some(ElfKind::Linked));
/// assert_eq!(elf_kind(b"kernel void k() {}"), None);
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn elf_kind(head: &[u8]) -> Option<ElfKind> {
    match crate::elf::kind(head)?.0 {
        kind if kind == object::elf::ET_REL.0 => Some(ElfKind::Relocatable),
        kind if kind == object::elf::ET_DYN.0 => Some(ElfKind::Linked),
        _ => None,
    }
}

/// The name of the compiler that made an ELF file, from the string that it leaves in `.comment` or in the DWARF.
///
/// ```
/// # let bytes = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/binaries/recorded/amd-clang21.bin"))?;
/// assert!(dwarf_check::inspect::producer(&bytes).is_some_and(|name| name.contains("clang version 21")));
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn producer(bytes: &[u8]) -> Option<String> {
    let elf = Elf::parse(bytes).ok()?;
    // A linked file's `.comment` also names the compilers of its libraries.
    let sections = [".debug_str", ".comment"].into_iter().filter_map(|name| elf.section(name));
    let mut strings = sections.flat_map(|section| section.data.split(|&byte| byte == 0)).map(String::from_utf8_lossy);
    strings.find(|text| text.contains("clang ") || text.contains(" Compiler ")).map(Into::into)
}
