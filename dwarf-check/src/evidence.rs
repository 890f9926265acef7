//! What the debug information says about each function of one code object.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

use crate::Share;
use crate::read_error::ReadError;

/// Since LLVM 21 an OpenCL kernel is a stub that calls a function with this prefix, which holds the body.
pub const BODY_PREFIX: &[u8] = crate::toolchain::BODY_PREFIX.as_bytes();
/// Marks the helper functions that ocldbg compiles in beside the user's.
pub const HELPER_PREFIX: &[u8] = b"__ocldbg_";

/// An index into [`Files`].
pub type FileId = usize;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ListedFile {
    pub path: PathBuf,
    pub md5: Option<[u8; 16]>,
    pub embedded: bool,
}

/// The distinct source files of all line tables.
#[derive(Default)]
pub struct Files {
    pub list: Vec<ListedFile>,
    /// For each file, whether it belongs to the toolchain or to ocldbg.
    pub foreign: Vec<bool>,
    ids: HashMap<ListedFile, FileId>,
}

impl Files {
    pub fn intern(&mut self, file: ListedFile) -> FileId {
        *self.ids.entry(file).or_insert_with_key(|file| {
            self.foreign.push(crate::toolchain::is_toolchain_file(&file.path));
            self.list.push(file.clone());
            self.list.len() - 1
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileLine {
    pub file: FileId,
    pub line: u64,
}

/// A line-table row that names a line.
#[derive(Clone, Copy)]
pub struct SourceRow {
    pub place: FileLine,
    pub is_statement: bool,
    pub ends_prologue: bool,
}

#[derive(Default)]
pub struct FunctionEvidence<'a> {
    /// Its symbol.
    pub name: &'a [u8],
    pub code: Range<u64>,

    /// Whether a subprogram entry describes it.
    pub described: bool,
    /// Whether that entry was written with variables in mind, so that listing none means having none.
    pub fully_described: bool,
    /// Whether that entry comes from a compiler that was told to optimise.
    pub expects_optimiser: bool,
    pub declared_at: Option<FileLine>,
    /// Its own parameters and locals.
    pub variables: Share,
    /// Those of the user's functions that were inlined into it.
    pub inlined_variables: Share,
    /// Whether a kernel body was inlined into it, which makes it a stub.
    pub inlines_body: bool,

    pub rows: u64,
    pub covered: u64,
    /// The files that its rows name. One may appear more than once.
    pub files: Vec<FileId>,
    pub first_row: Option<SourceRow>,
    /// How many rows name its own file, and the lowest and highest line among them.
    own_rows: u64,
    own_lines: (u64, u64),
    past_prologue: bool,
    /// The first two lines below the opening one at which a statement begins after the prologue.
    statements: [Option<u64>; 2],
}

impl<'a> FunctionEvidence<'a> {
    pub fn new(name: &'a [u8], code: Range<u64>) -> Self {
        Self { name, code, ..Self::default() }
    }

    /// Where the function is written.
    pub fn home(&self) -> Option<FileLine> {
        self.declared_at.or(self.first_row.map(|row| row.place))
    }

    /// Takes in a row that begins inside the function and holds for `addresses`.
    #[inline]
    pub fn add_row(&mut self, row: SourceRow, addresses: Range<u64>) {
        self.rows += 1;
        self.covered = self.covered.saturating_add(addresses.end.min(self.code.end).saturating_sub(addresses.start));
        if !self.files.iter().rev().take(16).any(|&file| file == row.place.file) {
            self.files.push(row.place.file);
        }
        let first = *self.first_row.get_or_insert(row);
        let home = self.declared_at.unwrap_or(first.place);
        self.past_prologue |= row.ends_prologue;
        if row.place.file != home.file {
            return;
        }
        let line = row.place.line;
        let (lowest, highest) = if self.own_rows == 0 { (line, line) } else { self.own_lines };
        self.own_lines = (lowest.min(line), highest.max(line));
        self.own_rows += 1;
        if self.statements[1].is_none() && self.past_prologue && row.is_statement {
            // The first row is the opening brace, unless the function needs no prologue.
            let opening = if first.ends_prologue || first.place.file != home.file { home } else { first.place };
            if line > opening.line && self.statements[0] != Some(line) {
                self.statements[usize::from(self.statements[0].is_some())] = Some(line);
            }
        }
    }

    /// Where a debugger should stop on entering the function.
    pub fn first_statement(&self) -> Option<FileLine> {
        let line = match self.statements {
            // Some compilers put set-up code under the closing brace.
            [Some(first), Some(second)] if first == self.own_lines.1 => second,
            [Some(first), _] => first,
            _ => return self.first_row.map(|row| row.place),
        };
        self.home().map(|home| FileLine { line, ..home })
    }

    /// Whether there are several steps to its code, yet all on one line.
    pub fn is_on_one_line(&self) -> bool {
        // Two rows are all that an empty function has, or one that only hands over to an inlined one.
        self.own_rows > 2 && self.own_lines.0 == self.own_lines.1
    }
}

/// The functions of a code object, in address order and without overlap.
#[derive(Default)]
pub struct Functions<'a>(pub Vec<FunctionEvidence<'a>>);

impl<'a> Functions<'a> {
    /// Of symbols that overlap, the first and largest stays: the others are aliases or labels inside it.
    pub fn new(mut symbols: Vec<(&'a [u8], Range<u64>)>) -> Self {
        symbols.sort_by_key(|(_, code)| (code.start, std::cmp::Reverse(code.end)));
        let mut functions: Vec<FunctionEvidence<'a>> = Vec::with_capacity(symbols.len());
        for (name, code) in symbols {
            if !code.is_empty() && functions.last().is_none_or(|last| last.code.end <= code.start) {
                functions.push(FunctionEvidence::new(name, code));
            }
        }
        Self(functions)
    }

    /// The index of the function that holds `address`.
    pub fn at(&self, address: u64) -> Option<usize> {
        let index = self.0.partition_point(|function| function.code.end <= address);
        self.0.get(index).filter(|function| function.code.start <= address).map(|_| index)
    }
}

/// What a compiler has deleted of a kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Deletion {
    /// Whatever uses an image.
    Images,
    All,
}

/// Whether a code object has debug information at all.
#[derive(Clone, Default, PartialEq, Eq)]
pub enum Presence {
    #[default]
    Absent,
    /// Absent, but for the call-frame information that a compiler writes along with it.
    OnlyFrames,
    /// Absent, with signs that a tool took it out. The text says which.
    Stripped(&'static str),
    /// In this separate file, which is not at hand.
    Elsewhere(PathBuf),
    Present,
}

#[derive(Default)]
pub struct Evidence<'a> {
    pub functions: Functions<'a>,
    pub files: Files,
    pub presence: Presence,
    /// Whether any row names a line, inside a function or not.
    pub any_rows: bool,
    /// The first fault in the line tables.
    pub line_fault: Option<ReadError>,
    /// The first fault in the debugging entries.
    pub entry_fault: Option<ReadError>,
    /// The split-DWARF files that are not at hand.
    pub missing_split_files: Vec<PathBuf>,
}

impl<'a> Evidence<'a> {
    pub fn new(functions: Functions<'a>) -> Self {
        Self { functions, ..Self::default() }
    }
}
