//! From addresses to source: line-table rows and inline stacks.

use std::convert::Infallible;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gimli::Reader as _;

use crate::dwarf::{DebugSections, path_from};
use crate::elf::Elf;
use crate::failure::{Failure, Result};
use crate::unpack::Unpacker;

type Reader = gimli::EndianArcSlice<gimli::RunTimeEndian>;

/// The longest path that a line table may name, as on Linux. Many entries can share one long string.
const MAX_PATH: usize = 4096;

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
        let mut rows = rows(&dwarf, base)?;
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

fn rows(dwarf: &gimli::Dwarf<Reader>, base: u64) -> Result<Vec<Row>> {
    let mut all: Vec<Row> = Vec::new();
    let mut seen = std::collections::HashSet::new();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let Some(program) = unit.line_program.clone().filter(|program| seen.insert(program.header().offset().0)) else {
            continue;
        };
        let mut files = std::collections::HashMap::<u64, Arc<Path>>::new();
        let mut rows = program.rows();
        let mut open = false;
        while let Some((header, row)) = rows.next_row()? {
            let address = row.address().saturating_sub(base);
            if let Some(last) = all.last_mut().filter(|_| open) {
                last.code.end = address.max(last.code.start);
            }
            open = !row.end_sequence();
            if !open {
                continue;
            }
            let file = match files.get(&row.file_index()) {
                Some(file) => file.clone(),
                None => {
                    let file = path(dwarf, &unit, header, row.file_index())?;
                    files.entry(row.file_index()).or_insert(file.into()).clone()
                }
            };
            all.push(Row {
                code: address..address,
                file,
                line: row.line().map_or(0, |line| line.get() as u32),
                column: match row.column() {
                    gimli::ColumnType::Column(column) => column.get() as u32,
                    gimli::ColumnType::LeftEdge => 0,
                },
                is_statement: row.is_stmt(),
            });
        }
    }
    Ok(all)
}

fn path(
    dwarf: &gimli::Dwarf<Reader>,
    unit: &gimli::Unit<Reader>,
    header: &gimli::LineProgramHeader<Reader>,
    index: u64,
) -> Result<PathBuf> {
    let unlisted = || Failure::Damaged(format!("a row names file {index}, which is not listed"));
    let file = header.file(index).ok_or_else(unlisted)?;
    // Each part replaces those before it if it is absolute. Directory 0 is the compilation directory.
    let directory = file.directory(header).filter(|_| file.directory_index() != 0);
    let mut path = PathBuf::new();
    for part in [header.directory(0), directory, Some(file.path_name())].into_iter().flatten() {
        let part = dwarf.attr_string(unit, part)?;
        if part.len() > MAX_PATH {
            return Err(Failure::Limit(format!("a line table names a path of more than {MAX_PATH} bytes")));
        }
        path.push(path_from(&part.to_slice()?));
    }
    Ok(path)
}
