//! From addresses to source: line-table rows and inline stacks.

use std::collections::HashSet;
use std::convert::Infallible;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gimli::Reader as _;

use crate::dwarf::{DebugSections, Fuel, LineTable, Units};
use crate::elf::Elf;
use crate::evidence::Files;
use crate::read_error::Result;
use crate::unpack::Unpacker;

type Reader = gimli::EndianArcSlice<gimli::RunTimeEndian>;

/// A row of a line table (DWARF 5, section 6.2.2).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Row {
    /// The addresses that it covers. Empty if the next row begins at the same one.
    pub code: Range<u64>,
    /// The file, joined with the compilation directory.
    pub file: Arc<Path>,
    /// Counted from 1. Code that belongs to no line has 0.
    pub line: u32,
    /// Counted from 1, or 0 if unknown.
    pub column: u32,
    /// Whether a debugger puts a breakpoint for the line here.
    pub is_statement: bool,
}

/// One level of an inline stack.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// The function, mangled if the debug information has it so.
    pub function: Option<String>,
    /// The file, joined with the compilation directory.
    pub file: Option<PathBuf>,
    /// The line of the code itself in the innermost frame, and of the call in the others. 0 if there is none.
    pub line: u32,
    /// Counted from 1, or 0 if unknown.
    pub column: u32,
}

pub(super) struct Lines {
    pub rows: Vec<Row>,
    context: addr2line::Context<Reader>,
    /// What the DWARF, as loaded, adds to every address.
    base: u64,
}

impl Lines {
    pub fn read(elf: &Elf<'_>, size: usize, base: u64) -> Result<Self> {
        let sections = DebugSections::load(elf, &Unpacker::new(size, None))?;
        let Ok(dwarf) = gimli::Dwarf::load(|id| {
            let section = sections.get(id.name());
            Ok::<_, Infallible>(Reader::new(section.slice().into(), section.endian()))
        });
        let mut rows = rows(&sections, base)?;
        rows.sort_by_key(|row| row.code.start);
        Ok(Self { rows, context: addr2line::Context::from_dwarf(dwarf)?, base })
    }

    pub fn frames(&self, address: u64) -> Result<Vec<Frame>> {
        // The highest address cannot be the start of a range.
        let address = address.saturating_add(self.base).min(u64::MAX - 1);
        let mut found = self.context.find_frames(address).skip_all_loads()?;
        let mut frames = Vec::new();
        while let Some(frame) = found.next()? {
            let location = frame.location.as_ref();
            frames.push(Frame {
                function: frame.function.as_ref().map(|name| name.raw_name().map(String::from)).transpose()?,
                file: location.and_then(|location| location.file).map(PathBuf::from),
                line: location.and_then(|location| location.line).unwrap_or(0),
                column: location.and_then(|location| location.column).unwrap_or(0),
            });
        }
        Ok(frames)
    }
}

fn rows(sections: &DebugSections<'_>, base: u64) -> Result<Vec<Row>> {
    let dwarf = sections.dwarf();
    let (mut fuel, mut files) = (Fuel::new(sections.size()), Files::default());
    let (mut rows, mut paths, mut seen) = (Vec::new(), Vec::<Arc<Path>>::new(), HashSet::new());
    let mut units = Units::new(&dwarf);
    while let Some(unit) = units.next(&mut fuel) {
        let (unit, offset) = unit?;
        let Some(offset) = offset.filter(|offset| seen.insert(offset.0)) else { continue };
        let table = LineTable::open(&dwarf, &unit, offset, &mut files, &mut fuel)?;
        paths.extend(files.list[paths.len()..].iter().map(|file| file.path.as_path().into()));
        table.rows(|row| {
            rows.push(Row {
                code: row.code.start.saturating_sub(base)..row.code.end.saturating_sub(base),
                file: row.file.map_or_else(|| Path::new("").into(), |file| paths[file].clone()),
                line: row.line as u32,
                column: row.column as u32,
                is_statement: row.is_statement,
            });
        })?;
    }
    Ok(rows)
}
