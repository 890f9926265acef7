//! Line tables (DWARF 5, section 6.2).

use std::ops::Range;
use std::path::{Component, PathBuf};

use gimli::{AttributeValue, DebugLineOffset, IncompleteLineProgram};

use super::{Dwarf, Fuel, Reader, Unit, path_from};
use crate::evidence::{Evidence, FileId, FileLine, Files, ListedFile, SourceRow};
use crate::read_error::{ReadError, Result};

pub struct LineTable<'a> {
    program: IncompleteLineProgram<Reader<'a>>,
    /// By the number that rows and entries use. Before DWARF 5 there is no file 0.
    pub files: Vec<Option<FileId>>,
}

/// A row, with the addresses up to the next one.
pub struct TableRow {
    pub code: Range<u64>,
    /// Only a row without a line may lack it.
    pub file: Option<FileId>,
    /// 0 marks code that belongs to no line.
    pub line: u64,
    pub column: u64,
    pub is_statement: bool,
    pub ends_prologue: bool,
}

impl<'a> LineTable<'a> {
    /// Reads the header of the table at `offset`, and adds its files to `all_files`.
    pub fn open(
        dwarf: &Dwarf<'a>,
        unit: &Unit<'a>,
        offset: DebugLineOffset,
        all_files: &mut Files,
        fuel: &mut Fuel,
    ) -> Result<Self> {
        use gimli::Section as _;
        let room = dwarf.debug_line.reader().len().saturating_sub(offset.0);
        let program = match dwarf.debug_line.program(offset, unit.header.address_size(), unit.comp_dir, None) {
            Ok(program) => program,
            Err(error) => return fuel.burn(room).and(Err(error.into())),
        };
        let header = program.header();
        fuel.burn(header.unit_length())?;

        let mut files = if header.version() < 5 { vec![None] } else { Vec::new() };
        for file in header.file_names() {
            let mut text = |value: AttributeValue<Reader<'a>>| -> Result<&'a [u8]> {
                let text = dwarf.attr_string(unit, value)?.slice();
                fuel.burn(text.len()).map(|()| text)
            };
            // Each part replaces those before it if it is absolute. Directory 0 is the compilation directory.
            let base = header.directory(0);
            let directory = file.directory(header).filter(|_| file.directory_index() != 0);
            let mut path = PathBuf::new();
            for part in [base, directory, Some(file.path_name())].into_iter().flatten() {
                path.push(path_from(text(part)?));
            }
            files.push(Some(all_files.intern(ListedFile {
                path: path.components().filter(|part| *part != Component::CurDir).collect(),
                md5: Some(*file.md5()).filter(|md5| header.file_has_md5() && *md5 != [0; 16]),
                // A file without text gets an empty string, or a lone newline from some versions of clang.
                embedded: file.source().map(&mut text).transpose()?.is_some_and(|source| source.len() > 1),
            })));
        }
        Ok(Self { program, files })
    }

    /// Calls `each` with every row, in the order of the table.
    #[inline]
    pub fn rows(self, mut each: impl FnMut(TableRow)) -> Result<()> {
        let mut rows = self.program.rows();
        let mut open: Option<TableRow> = None;
        while let Some((_, next)) = rows.next_row()? {
            if let Some(row) = open.take() {
                each(TableRow { code: row.code.start..next.address().max(row.code.start), ..row });
            }
            if next.end_sequence() {
                continue;
            }
            let file = self.files.get(next.file_index() as usize).copied().flatten();
            if file.is_none() && next.line().is_some() {
                return Err(ReadError::Damaged(format!("a row names file {}, which is not listed", next.file_index())));
            }
            open = Some(TableRow {
                code: next.address()..next.address(),
                file,
                line: next.line().map_or(0, u64::from),
                column: match next.column() {
                    gimli::ColumnType::Column(column) => column.get(),
                    gimli::ColumnType::LeftEdge => 0,
                },
                is_statement: next.is_stmt(),
                ends_prologue: next.prologue_end(),
            });
        }
        if open.is_some() { Err(ReadError::damaged("its last sequence has no end")) } else { Ok(()) }
    }

    /// Credits each row that names a line to the function in which it begins.
    ///
    /// A row that merely runs on into the next function says nothing about that one, so it is cut off there.
    pub fn read(self, evidence: &mut Evidence<'_>) -> Result<()> {
        let mut current = 0;
        self.rows(|TableRow { code, file, line, is_statement, ends_prologue, .. }| {
            let Some(file) = file.filter(|_| line > 0) else { return };
            evidence.any_rows = true;
            let functions = &mut evidence.functions;
            if !functions.0.get(current).is_some_and(|function| function.code.contains(&code.start)) {
                current = functions.at(code.start).unwrap_or(usize::MAX);
            }
            if let Some(function) = functions.0.get_mut(current) {
                function.add_row(SourceRow { place: FileLine { file, line }, is_statement, ends_prologue }, code);
            }
        })
    }
}
