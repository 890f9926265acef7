//! The parts of a PTX module that bear on debugging.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

use super::lexer::{Lexer, number, unquote};
use crate::calls::CallGraph;
use crate::dwarf::{DebugSections, path_from};
use crate::read_error::{ReadError, Result};

#[derive(Default)]
pub struct Module<'a> {
    pub target: &'a [u8],
    /// In order, and none of them empty.
    pub functions: Vec<Function<'a>>,
    pub files: Vec<(u64, PathBuf)>,
    /// The address of each label in code, and the offset of each label in a debug section.
    labels: HashMap<&'a [u8], u64>,
    /// By what follows `.debug_` in the name.
    sections: HashMap<&'a [u8], Section<'a>>,
}

pub struct Function<'a> {
    pub name: &'a [u8],
    pub is_kernel: bool,
    pub code: Range<u64>,
    pub marks: Vec<Mark>,
    /// The words in its `call` instructions, among which are the names of its callees.
    call_words: Vec<&'a [u8]>,
}

/// A `.loc` directive.
pub struct Mark {
    pub address: u64,
    pub file: u64,
    pub line: u64,
}

#[derive(Default)]
struct Section<'a> {
    bytes: Vec<u8>,
    /// The fields to which a label's value is still to be added.
    references: Vec<(Range<usize>, &'a [u8])>,
}

fn cut_short(what: &str) -> ReadError {
    ReadError::Damaged(format!("the PTX ends inside {what}"))
}

impl<'a> Module<'a> {
    pub fn parse(text: &'a [u8]) -> Result<Self> {
        let mut module = Self::default();
        let mut tokens = Lexer::new(text);
        while let Some(token) = tokens.next() {
            match token {
                b".target" => module.target = tokens.next().unwrap_or_default(),
                b".entry" | b".func" => module.function(&mut tokens, token == b".entry")?,
                b".file" => module.file(tokens.line())?,
                b".section" => module.section(&mut tokens)?,
                _ => {}
            }
        }
        if module.target.is_empty() { Err(ReadError::damaged("the PTX names no target")) } else { Ok(module) }
    }

    /// `.file NUMBER "PATH"`, or `.file NUMBER "DIRECTORY" "NAME"`.
    fn file(&mut self, mut line: Lexer<'a>) -> Result<()> {
        let number = line.next().and_then(number);
        let path: PathBuf = line.map_while(unquote).map(|part| path_from(&part)).collect();
        let number = number.filter(|_| !path.as_os_str().is_empty());
        self.files.push((number.ok_or_else(|| ReadError::damaged("a .file directive is not valid"))?, path));
        Ok(())
    }

    fn function(&mut self, tokens: &mut Lexer<'a>, is_kernel: bool) -> Result<()> {
        // The name is the first word outside parentheses that is no directive. Return values come before it.
        let mut name = None;
        let mut depth = 0i64;
        loop {
            match tokens.next().ok_or_else(|| cut_short("a function's heading"))? {
                b"(" => depth += 1,
                b")" => depth -= 1,
                b".pragma" => drop(tokens.find(|&token| token == b";")),
                b";" => return Ok(()),
                b"{" => break,
                word if depth == 0 && !word.starts_with(b".") => name = name.or(Some(word)),
                _ => {}
            }
        }
        let name = name.ok_or_else(|| ReadError::damaged("a PTX function has no name"))?;
        // One address is left between functions, for the labels that end them.
        let start = self.functions.last().map_or(1, |last| last.code.end + 1);
        let mut function = Function { name, is_kernel, code: start..start, marks: Vec::new(), call_words: Vec::new() };
        self.body(tokens, &mut function)?;
        function.code.end = function.code.end.max(start + 1);
        self.functions.push(function);
        Ok(())
    }

    fn body(&mut self, tokens: &mut Lexer<'a>, function: &mut Function<'a>) -> Result<()> {
        let mut depth = 1u64;
        while depth > 0 {
            match tokens.next().ok_or_else(|| cut_short("a function"))? {
                b"{" => depth += 1,
                b"}" => depth -= 1,
                b";" => {}
                b".file" => self.file(tokens.line())?,
                b".loc" => {
                    let mut numbers = tokens.line().map_while(number);
                    let place = numbers.next().zip(numbers.next());
                    let (file, line) = place.ok_or_else(|| ReadError::damaged("a .loc directive is not valid"))?;
                    function.marks.push(Mark { address: function.code.end, file, line });
                }
                label if tokens.eat(b":") => drop(self.labels.insert(label, function.code.end)),
                first => {
                    let mut is_call = false;
                    for word in std::iter::once(first).chain(tokens.by_ref()).take_while(|&word| word != b";") {
                        if is_call {
                            function.call_words.push(word);
                        }
                        is_call |= word == b"call" || word.starts_with(b"call.");
                    }
                    function.code.end += u64::from(!first.starts_with(b"."));
                }
            }
        }
        Ok(())
    }

    /// `.section NAME { ... }`, which holds labels and lists of numbers or of `LABEL+OFFSET`.
    fn section(&mut self, tokens: &mut Lexer<'a>) -> Result<()> {
        let name = tokens.next().unwrap_or_default();
        let section = self.sections.entry(name.strip_prefix(b".debug_").unwrap_or(name)).or_default();
        let mut width = 1;
        loop {
            match tokens.next().ok_or_else(|| cut_short("a debug section"))? {
                b"}" => return Ok(()),
                b"{" | b"," => {}
                b".b8" => width = 1,
                b".b16" => width = 2,
                b".b32" => width = 4,
                b".b64" => width = 8,
                label if tokens.eat(b":") => drop(self.labels.insert(label, section.bytes.len() as u64)),
                first => {
                    let field = section.bytes.len()..section.bytes.len() + width;
                    let mut value = if first == b"-" { Some(0) } else { number(first) }.unwrap_or_else(|| {
                        section.references.push((field, first));
                        0
                    });
                    if first == b"-" || tokens.eat(b"-") {
                        value = value.wrapping_sub(tokens.next().and_then(number).unwrap_or(0));
                    } else if tokens.eat(b"+") {
                        value = value.wrapping_add(tokens.next().and_then(number).unwrap_or(0));
                    }
                    section.bytes.extend(&value.to_le_bytes()[..width]);
                }
            }
        }
    }

    /// The DWARF, assembled. The names of sections and of variables stand for 0.
    pub fn debug_sections(&self) -> DebugSections<'static> {
        let assemble = |section: &Section<'_>| {
            let mut bytes = section.bytes.clone();
            for (field, label) in &section.references {
                let mut value = [0; 8];
                value[..field.len()].copy_from_slice(&bytes[field.clone()]);
                let value = u64::from_le_bytes(value).wrapping_add(self.labels.get(label).copied().unwrap_or(0));
                bytes[field.clone()].copy_from_slice(&value.to_le_bytes()[..field.len()]);
            }
            bytes.into()
        };
        DebugSections::little_endian(self.sections.iter().map(|(name, data)| (name.to_vec(), assemble(data))).collect())
    }

    pub fn calls(&self) -> CallGraph {
        let indexes: HashMap<_, _> = self.functions.iter().enumerate().map(|(index, it)| (it.name, index)).collect();
        let callees = |function: &Function<'_>| {
            function.call_words.iter().filter_map(|word| indexes.get(word).copied()).collect()
        };
        self.functions.iter().map(callees).collect()
    }
}
