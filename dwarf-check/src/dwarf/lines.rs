//! Line tables (DWARF 5, section 6.2).

use std::path::{Component, PathBuf};

use gimli::{AttributeValue, DebugLineOffset, IncompleteLineProgram};

use super::{Dwarf, Fuel, Reader, Unit, path_from};
use crate::evidence::{Evidence, FileId, Files, Place, Row, SourceFile};
use crate::failure::{Failure, Result};

pub struct Table<'a> {
    program: IncompleteLineProgram<Reader<'a>>,
    /// By the number that rows and entries use. Before DWARF 5 there is no file 0.
    pub files: Vec<Option<FileId>>,
}

impl<'a> Table<'a> {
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
            files.push(Some(all_files.intern(SourceFile {
                path: path.components().filter(|part| *part != Component::CurDir).collect(),
                md5: Some(*file.md5()).filter(|md5| header.file_has_md5() && *md5 != [0; 16]),
                // A file without text gets an empty string, or a lone newline from some versions of clang.
                embedded: file.source().map(&mut text).transpose()?.is_some_and(|source| source.len() > 1),
            })));
        }
        Ok(Self { program, files })
    }

    /// Credits each row to the function in which it begins.
    ///
    /// A row that merely runs on into the next function says nothing about that one, so it is cut off there.
    pub fn read(self, evidence: &mut Evidence<'_>) -> Result<()> {
        let mut rows = self.program.rows();
        let mut open: Option<(u64, Row)> = None;
        let mut in_sequence = false;
        let mut current = 0;
        while let Some((_, next)) = rows.next_row()? {
            if let Some((start, row)) = open.take() {
                evidence.any_rows = true;
                let functions = &mut evidence.functions;
                if !functions.0.get(current).is_some_and(|function| function.code.contains(&start)) {
                    current = functions.at(start).unwrap_or(usize::MAX);
                }
                if let Some(function) = functions.0.get_mut(current) {
                    function.add_row(row, start..next.address());
                }
            }
            in_sequence = !next.end_sequence();
            // Line 0 marks code that belongs to no line.
            let Some(line) = next.line().filter(|_| in_sequence) else { continue };
            let Some(&Some(file)) = self.files.get(next.file_index() as usize) else {
                return Err(Failure::Damaged(format!("a row names file {}, which is not listed", next.file_index())));
            };
            let row = Row {
                place: Place { file, line: line.get() },
                is_statement: next.is_stmt(),
                ends_prologue: next.prologue_end(),
            };
            open = Some((next.address(), row));
        }
        if in_sequence { Err(Failure::damaged("its last sequence has no end")) } else { Ok(()) }
    }
}
