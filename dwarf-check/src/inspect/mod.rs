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

mod figures;
mod lines;
mod resources;

use std::ops::Range;

pub use figures::{FIGURES, Figures, figures};
pub use lines::{Frame, Row};
pub(crate) use resources::Notes;
pub use resources::Resources;

use crate::calls;
use crate::code_object::functions;
use crate::elf::Elf;
use crate::evidence::Functions;
use crate::read_error::ReadError;

/// Why a code object could not be read.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(ReadError);

/// A function of a code object.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Function {
    /// Its symbol.
    pub name: String,
    /// The addresses of its code.
    pub code: Range<u64>,
    /// The functions that it calls directly, as indexes into [`CodeMap::functions`].
    pub calls: Vec<usize>,
}

/// An ELF code object, ready for questions.
///
/// Addresses are those of its symbols. In a relocatable object they count from the start of its code.
pub struct CodeMap {
    functions: Vec<Function>,
    notes: Notes,
    lines: lines::Lines,
}

impl CodeMap {
    /// Reads a linked or relocatable object. One without DWARF has no rows and no frames.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        Self::read(bytes).map_err(Error)
    }

    fn read(bytes: &[u8]) -> Result<Self, ReadError> {
        let elf = Elf::parse(bytes)?;
        let code = elf.sections.iter().filter(|section| section.executable && elf.relocatable);
        let base = code.map(|section| section.address).min().unwrap_or(0);
        let found = Functions::new(functions(&elf.symbols()?));
        let functions = found.0.iter().zip(calls::find(&elf, &found)?).map(|(function, calls)| Function {
            name: String::from_utf8_lossy(function.name).into(),
            code: function.code.start.saturating_sub(base)..function.code.end.saturating_sub(base),
            calls,
        });
        let lines = lines::Lines::read(&elf, bytes.len(), base)?;
        Ok(Self { functions: functions.collect(), notes: Notes::read(&elf)?, lines })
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
    let sections = [".comment", ".debug_str"].into_iter().filter_map(|name| elf.section(name));
    let mut strings = sections.flat_map(|section| section.data.split(|&byte| byte == 0)).map(String::from_utf8_lossy);
    strings.find(|text| text.contains("clang ") || text.contains(" Compiler ")).map(Into::into)
}

/// The kernel that `symbol` is the code of, among those that `is_kernel` accepts.
///
/// Compilers make several functions of one kernel: its body, an entry point, launchers and vectorised variants.
///
/// ```
/// use dwarf_check::inspect::kernel_of;
///
/// assert_eq!(kernel_of("_pocl_kernel_blur_workgroup", |name| name == "blur"), Some("blur"));
/// assert_eq!(kernel_of("_ZGVeN16uu_blur", |name| name == "blur"), Some("blur"));
/// assert_eq!(kernel_of("blur_workgroup", |name| name == "blur"), None);
/// ```
pub fn kernel_of(symbol: &str, is_kernel: impl Fn(&str) -> bool) -> Option<&str> {
    let scalar = symbol.strip_prefix("_ZGV").and_then(|rest| rest.split_once('_')).map_or(symbol, |(_, name)| name);
    let pocl = symbol.strip_prefix("_pocl_kernel_");
    let launched = |suffix| pocl.and_then(|name| name.strip_suffix(suffix));
    let body = scalar.strip_prefix("__clang_ocl_kern_imp_");
    let names = [Some(scalar), body, pocl, launched("_workgroup"), launched("_workgroup_fast")];
    names.into_iter().flatten().find(|name| is_kernel(name))
}
