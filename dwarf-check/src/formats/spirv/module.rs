//! The instructions of a module, sorted into what a verdict needs (SPIR-V, sections 2.3 and 2.4).

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::calls::CallGraph;
use crate::read_error::{ReadError, Result};

/// The number of something that an instruction defines.
pub type Id = u32;

const HEADER_WORDS: usize = 5;

mod op {
    pub const UNDEF: u32 = 1;
    pub const SOURCE: u32 = 3;
    pub const NAME: u32 = 5;
    pub const STRING: u32 = 7;
    pub const LINE: u32 = 8;
    pub const EXTENSION: u32 = 10;
    pub const EXT_INST_IMPORT: u32 = 11;
    pub const EXT_INST: u32 = 12;
    pub const MEMORY_MODEL: u32 = 14;
    pub const ENTRY_POINT: u32 = 15;
    pub const CAPABILITY: u32 = 17;
    pub const CONSTANT: u32 = 43;
    pub const CONSTANT_NULL: u32 = 46;
    pub const FUNCTION: u32 = 54;
    pub const FUNCTION_PARAMETER: u32 = 55;
    pub const FUNCTION_END: u32 = 56;
    pub const FUNCTION_CALL: u32 = 57;
    pub const VARIABLE: u32 = 59;
    pub const LABEL: u32 = 248;
    pub const NO_LINE: u32 = 317;
    pub const EXT_INST_WITH_FORWARD_REFS: u32 = 4433;
}

/// An instruction of a debug-information set.
#[derive(Clone, Copy)]
pub struct DebugInstruction<'w> {
    pub number: u32,
    pub operands: &'w [u32],
    /// Whether its set gives numbers as the ids of constants.
    pub is_non_semantic: bool,
}

/// What a function holds, as far as debugging goes.
pub enum Event<'w> {
    /// `OpLine`: the id of the file's name, and the line.
    Line(Id, u32),
    /// `OpNoLine`, or the start of a block, into which no line carries over.
    NoLine,
    Debug(DebugInstruction<'w>),
    /// An instruction that does something.
    Code,
}

pub struct Definition<'w> {
    pub id: Id,
    /// Its place among the units of code of the whole module.
    pub code: Range<u64>,
    pub events: Vec<Event<'w>>,
    callees: Vec<Id>,
}

#[derive(Default)]
pub struct Module<'w> {
    /// Those that have code, in order.
    pub functions: Vec<Definition<'w>>,
    pub strings: HashMap<Id, Vec<u8>>,
    pub constants: HashMap<Id, u32>,
    pub undefined: HashSet<Id>,
    /// The names of the files whose text `OpSource` holds.
    pub embedded: HashSet<Id>,
    /// The debug instructions outside functions.
    pub debug: HashMap<Id, DebugInstruction<'w>>,
    /// For each debug-information set, whether it is a non-semantic one.
    sets: HashMap<Id, bool>,
    names: HashMap<Id, Vec<u8>>,
    entries: Vec<(Vec<u8>, Id)>,
    /// The index of each function with code. One that is only declared has none.
    indexes: HashMap<Id, Option<usize>>,
}

/// The words after the header, in this machine's byte order.
pub fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    let (words, []) = bytes.as_chunks() else { return Err(cut_short()) };
    let decode = if bytes.starts_with(&MAGIC.to_be_bytes()) { u32::from_be_bytes } else { u32::from_le_bytes };
    Ok(words.get(HEADER_WORDS..).ok_or_else(cut_short)?.iter().map(|&word| decode(word)).collect())
}

/// The size of the module that starts `bytes`, if it has OpenCL kernels. Programs hold graphics shaders the same way.
pub fn embedded_size(bytes: &[u8]) -> Option<usize> {
    const KERNEL_MODEL: u32 = 6;
    let word = |index: usize| Some(u32::from_le_bytes(*bytes.get(index * 4..)?.first_chunk()?));
    let (mut at, mut has_kernel) = (HEADER_WORDS, false);
    word(at).filter(|first| first & 0xffff == op::CAPABILITY)?;
    loop {
        let (length, opcode) =
            word(at).map(|first| (first as usize >> 16, first & 0xffff)).filter(|&(length, _)| length > 0)?;
        has_kernel |= opcode == op::ENTRY_POINT && word(at + 1) == Some(KERNEL_MODEL);
        // The entry points come before all else but these.
        if !has_kernel && ![op::CAPABILITY, op::EXTENSION, op::EXT_INST_IMPORT, op::MEMORY_MODEL].contains(&opcode) {
            return None;
        }
        at += length;
        let goes_on = [5 << 16 | op::FUNCTION, 4 << 16 | op::LINE, 1 << 16 | op::NO_LINE].map(Some).contains(&word(at));
        if opcode == op::FUNCTION_END && !goes_on {
            return Some((at * 4).min(bytes.len()));
        }
    }
}

fn cut_short() -> ReadError {
    ReadError::damaged("the SPIR-V module is cut short")
}

fn string(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect()
}

impl<'w> Module<'w> {
    pub fn parse(mut words: &'w [u32]) -> Result<Self> {
        let mut module = Self::default();
        let mut open: Option<Definition<'w>> = None;
        let mut last = 0;
        // Some containers pad a module with zeros.
        while words.iter().any(|&word| word != 0) {
            if words[0] == MAGIC {
                return Err(ReadError::Unsupported("it is several SPIR-V modules, joined back to back".into()));
            }
            let (length, opcode) = (words[0] as usize >> 16, words[0] & 0xffff);
            let instruction = words.split_off(..length).ok_or_else(cut_short)?;
            let operands = instruction.get(1..).ok_or_else(|| ReadError::damaged("a SPIR-V instruction is empty"))?;
            match (opcode, operands, &mut open) {
                (op::FUNCTION, &[_, id, ..], None) => {
                    let start = module.functions.last().map_or(0, |last| last.code.end);
                    open = Some(Definition { id, code: start..start, events: Vec::new(), callees: Vec::new() });
                }
                (op::FUNCTION_END, _, Some(_)) => module.add(open.take()),
                (op::FUNCTION | op::FUNCTION_END, ..) => {
                    return Err(ReadError::damaged("the SPIR-V module's functions do not begin and end in turn"));
                }
                (_, _, Some(function)) => module.read_in_function(function, opcode, operands),
                (_, _, None) => module.read_declaration(opcode, operands),
            }
            last = opcode;
        }
        // Functions come last, and only these two may follow them.
        let has_ended = matches!(last, op::FUNCTION_END | op::EXT_INST | op::NO_LINE) || module.indexes.is_empty();
        let lacks_callee = module.functions.iter().flat_map(|f| &f.callees).any(|id| !module.indexes.contains_key(id));
        if open.is_some() || !has_ended || lacks_callee { Err(cut_short()) } else { Ok(module) }
    }

    fn add(&mut self, function: Option<Definition<'w>>) {
        let Some(function) = function else { return };
        let has_code = !function.code.is_empty();
        self.indexes.insert(function.id, has_code.then_some(self.functions.len()));
        self.functions.extend(has_code.then_some(function));
    }

    fn debug_instruction(&self, opcode: u32, operands: &'w [u32]) -> Option<(Id, DebugInstruction<'w>)> {
        let (op::EXT_INST | op::EXT_INST_WITH_FORWARD_REFS, &[_, id, set, number, ref operands @ ..]) =
            (opcode, operands)
        else {
            return None;
        };
        Some((id, DebugInstruction { number, operands, is_non_semantic: *self.sets.get(&set)? }))
    }

    fn read_declaration(&mut self, opcode: u32, operands: &'w [u32]) {
        match (opcode, operands) {
            (op::EXT_INST_IMPORT, &[id, ref name @ ..]) => match &string(name)[..] {
                // The second is the name that older translators give the first.
                b"OpenCL.DebugInfo.100" | b"SPIRV.debug" => _ = self.sets.insert(id, false),
                name if name.starts_with(b"NonSemantic.Shader.DebugInfo.") => _ = self.sets.insert(id, true),
                _ => {}
            },
            (op::ENTRY_POINT, &[_, id, ref name @ ..]) => self.entries.push((string(name), id)),
            (op::STRING, &[id, ref text @ ..]) => _ = self.strings.insert(id, string(text)),
            (op::NAME, &[id, ref name @ ..]) => _ = self.names.insert(id, string(name)),
            (op::SOURCE, &[_, _, file, text, ..]) if text != 0 => _ = self.embedded.insert(file),
            (op::CONSTANT, &[_, id, value, ..]) => _ = self.constants.insert(id, value),
            (op::CONSTANT_NULL, &[_, id]) => _ = self.constants.insert(id, 0),
            (op::UNDEF, &[_, id]) => _ = self.undefined.insert(id),
            _ => self.debug.extend(self.debug_instruction(opcode, operands)),
        }
    }

    fn read_in_function(&mut self, function: &mut Definition<'w>, opcode: u32, operands: &'w [u32]) {
        match (opcode, operands, self.debug_instruction(opcode, operands)) {
            (.., Some((_, instruction))) => function.events.push(Event::Debug(instruction)),
            (op::LINE, &[file, line, ..], _) => function.events.push(Event::Line(file, line)),
            (op::NO_LINE | op::LABEL, ..) => function.events.push(Event::NoLine),
            (op::UNDEF, &[_, id], _) => _ = self.undefined.insert(id),
            (op::FUNCTION_PARAMETER | op::VARIABLE, ..) => {}
            _ => {
                function.callees.extend(operands.get(2).filter(|_| opcode == op::FUNCTION_CALL));
                function.events.push(Event::Code);
                function.code.end += 1;
            }
        }
    }

    pub fn index(&self, function: Id) -> Option<usize> {
        *self.indexes.get(&function)?
    }

    /// Empty if it has none.
    pub fn name(&self, id: Id) -> &[u8] {
        self.names.get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn has_debug_information(&self) -> bool {
        let mut events = self.functions.iter().flat_map(|function| &function.events);
        !self.debug.is_empty() || events.any(|event| matches!(event, Event::Line(..) | Event::Debug(_)))
    }

    /// The name of each entry point, and the function that holds its code.
    pub fn entry_points(&self) -> Result<Vec<(&[u8], &Definition<'w>)>> {
        let mut found = Vec::new();
        for (name, id) in &self.entries {
            let entry = &self.functions[self.index(*id).ok_or_else(cut_short)?];
            // LLVM's translator makes an entry point that only calls the kernel and returns.
            let wrapped = match entry.callees[..] {
                [callee] if entry.code.end - entry.code.start == 2 && self.name(*id).is_empty() => {
                    self.index(callee).filter(|_| self.names.get(&callee).is_none_or(|own| own == name))
                }
                _ => None,
            };
            found.push((&name[..], wrapped.map_or(entry, |index| &self.functions[index])));
        }
        Ok(found)
    }

    pub fn calls(&self) -> CallGraph {
        let callees = |function: &Definition<'_>| function.callees.iter().filter_map(|&id| self.index(id)).collect();
        self.functions.iter().map(callees).collect()
    }
}

pub const MAGIC: u32 = 0x0723_0203;
