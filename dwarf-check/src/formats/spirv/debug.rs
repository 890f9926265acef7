//! Reads a module's lines, functions and variables into [`Evidence`].

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::module::{DebugInstruction, Definition, Event, Id, Module};
use crate::Share;
use crate::dwarf::path_from;
use crate::evidence::{BODY_PREFIX, Evidence, FileId, FileLine, Files, HELPER_PREFIX, ListedFile, SourceRow};
use crate::read_error::ReadError;

// The numbers of instructions, which the sets share. Those past 100 are in the non-semantic sets only.
const INFO_NONE: u32 = 0;
const TYPE_BASIC: u32 = 2;
const FUNCTION: u32 = 20;
const LEXICAL_BLOCK: u32 = 21;
const LEXICAL_BLOCK_DISCRIMINATOR: u32 = 22;
const SCOPE: u32 = 23;
const NO_SCOPE: u32 = 24;
const LOCAL_VARIABLE: u32 = 26;
const DECLARE: u32 = 28;
const VALUE: u32 = 29;
const SOURCE: u32 = 35;
const FUNCTION_DEFINITION: u32 = 101;
const LINE: u32 = 103;
const NO_LINE: u32 = 104;

const FLAG_ARTIFICIAL: u32 = 1 << 5;

/// How far a chain of scopes is followed. In a damaged module it may be a circle.
const MAX_NESTING: usize = 256;
/// How LLVM's translator puts a checksum in the place of a file's text.
const MD5_PREFIX: &[u8] = b"//__CSK_MD5:";

/// What a `DebugFunction` says.
#[derive(Default)]
struct Described {
    declared_at: Option<FileLine>,
    is_body: bool,
    is_helper: bool,
    variables: u64,
}

struct DebugInfo<'m> {
    module: &'m Module<'m>,
    /// By the id of a `DebugSource`, or of the string that names the file.
    files: HashMap<Id, FileId>,
    functions: HashMap<Id, Described>,
    /// The `DebugFunction` of each variable that the compiler did not make up.
    owners: HashMap<Id, Id>,
    /// The `DebugFunction` of each function, where the two are joined outside the function.
    descriptions: HashMap<Id, Id>,
    has_types: bool,
}

pub fn read(module: &Module<'_>, evidence: &mut Evidence<'_>) {
    let mut info = DebugInfo::new(module, &mut evidence.files);
    for (index, function) in module.functions.iter().enumerate() {
        info.describe(function, index, evidence);
        info.add_rows(function, index, evidence);
    }
}

impl<'m> DebugInfo<'m> {
    fn new(module: &'m Module<'m>, files: &mut Files) -> Self {
        let mut info = Self {
            module,
            files: HashMap::new(),
            functions: HashMap::new(),
            owners: HashMap::new(),
            descriptions: HashMap::new(),
            has_types: module.debug.values().any(|instruction| instruction.number == TYPE_BASIC),
        };
        let all = |number| module.debug.iter().filter(move |(_, instruction)| instruction.number == number);
        for (&id, source) in all(SOURCE) {
            let Some((&name, details)) = source.operands.split_first() else { continue };
            let file = info.files.get(&name).copied().or_else(|| info.add_file(name, details, files));
            info.files.extend(file.map(|file| (id, file)));
        }
        for (&id, function) in all(FUNCTION) {
            let &[name, _, source, line, ..] = function.operands else { continue };
            let name = module.strings.get(&name).map_or(&[][..], Vec::as_slice);
            let place = info.files.get(&source).zip(info.number(function, line));
            let declared_at = place.map(|(&file, line)| FileLine { file, line: line.into() });
            let (is_body, is_helper) = (name.starts_with(BODY_PREFIX), name.starts_with(HELPER_PREFIX));
            info.functions.insert(id, Described { declared_at, is_body, is_helper, variables: 0 });
            let code = function.operands.get(9).filter(|_| !function.is_non_semantic);
            info.descriptions.extend(code.map(|&code| (code, id)));
        }
        for (&id, variable) in all(LOCAL_VARIABLE) {
            let &[_, _, _, _, _, scope, flags, ..] = variable.operands else { continue };
            let is_artificial = info.number(variable, flags).is_some_and(|flags| flags & FLAG_ARTIFICIAL != 0);
            if let Some(owner) = info.function_of(scope).filter(|_| !is_artificial) {
                info.functions.entry(owner).or_default().variables += 1;
                info.owners.insert(id, owner);
            }
        }
        info
    }

    fn number(&self, instruction: &DebugInstruction<'_>, operand: u32) -> Option<u32> {
        if instruction.is_non_semantic { self.module.constants.get(&operand).copied() } else { Some(operand) }
    }

    /// `details` are the operands of a `DebugSource` after its name: perhaps a checksum, and perhaps the text.
    fn add_file(&mut self, name: Id, details: &[Id], files: &mut Files) -> Option<FileId> {
        let string = |index: usize| Some(self.module.strings.get(details.get(index)?)?.as_slice());
        let (checksum, text) = match details.first().and_then(|kind| self.module.constants.get(kind)) {
            Some(kind) => (string(1).filter(|_| *kind == 0), string(2)),
            None => (string(0).and_then(|text| text.strip_prefix(MD5_PREFIX)), string(0)),
        };
        let digits = checksum.and_then(|digits| std::str::from_utf8(digits.get(..32)?).ok());
        let is_checksum = |text: &[u8]| text.starts_with(b"//__CSK_") && text.len() < 100;
        let file = files.intern(ListedFile {
            path: path_from(self.module.strings.get(&name)?),
            md5: digits.and_then(|digits| u128::from_str_radix(digits, 16).ok()).map(u128::to_be_bytes),
            embedded: text.is_some_and(|text| text.len() > 1 && !is_checksum(text))
                || self.module.embedded.contains(&name),
        });
        self.files.insert(name, file);
        Some(file)
    }

    /// The `DebugFunction` that a scope lies in.
    fn function_of(&self, mut scope: Id) -> Option<Id> {
        for _ in 0..MAX_NESTING {
            let instruction = self.module.debug.get(&scope)?;
            scope = match (instruction.number, instruction.operands) {
                (FUNCTION, _) => return Some(scope),
                (LEXICAL_BLOCK, &[_, _, _, parent, ..]) | (LEXICAL_BLOCK_DISCRIMINATOR, &[_, _, parent]) => parent,
                _ => return None,
            };
        }
        None
    }

    fn is_location(&self, value: Id) -> bool {
        let is_none = self.module.debug.get(&value).is_some_and(|instruction| instruction.number == INFO_NONE);
        !is_none && !self.module.undefined.contains(&value)
    }

    fn describe(&self, function: &Definition<'_>, index: usize, evidence: &mut Evidence<'_>) {
        let mut description = self.descriptions.get(&function.id).copied();
        // The variables with a location, for the function itself and for each call that was inlined into it.
        let mut instances = BTreeMap::<(Id, Option<Id>), BTreeSet<Id>>::new();
        let mut inlined_at = None;
        for event in &function.events {
            let Event::Debug(instruction) = event else { continue };
            match (instruction.number, instruction.operands) {
                (FUNCTION_DEFINITION, &[described, ..]) => description = Some(described),
                (SCOPE, &[scope, ref call @ ..]) => {
                    inlined_at = call.first().copied();
                    self.function_of(scope)
                        .into_iter()
                        .for_each(|owner| _ = instances.entry((owner, inlined_at)).or_default());
                }
                (NO_SCOPE, _) => inlined_at = None,
                (DECLARE | VALUE, &[variable, value, ..]) if self.is_location(value) => {
                    if let Some(&owner) = self.owners.get(&variable) {
                        instances.entry((owner, inlined_at)).or_default().insert(variable);
                    }
                }
                _ => {}
            }
        }

        let Some((id, own)) = description.and_then(|id| Some((id, self.functions.get(&id)?))) else { return };
        let found = &mut evidence.functions.0[index];
        (found.described, found.fully_described, found.declared_at) = (true, self.has_types, own.declared_at);
        let located = instances.get(&(id, None)).map_or(0, BTreeSet::len);
        found.variables = Share { covered: located as u64, total: own.variables };
        for ((id, _), located) in instances.iter().filter(|((_, call), _)| call.is_some()) {
            let Some(inlined) = self.functions.get(id) else { continue };
            found.inlines_body |= inlined.is_body;
            if !inlined.is_helper && inlined.declared_at.is_none_or(|place| !evidence.files.foreign[place.file]) {
                found.inlined_variables += Share { covered: located.len() as u64, total: inlined.variables };
            }
        }
    }

    /// A line that no code follows makes no row.
    fn add_rows(&mut self, function: &Definition<'_>, index: usize, evidence: &mut Evidence<'_>) {
        let (mut start, mut address) = (function.code.start, function.code.start);
        let mut current = None;
        for event in function.events.iter().chain([&Event::NoLine]) {
            let next = match *event {
                Event::Code => {
                    address += 1;
                    continue;
                }
                Event::Line(file, line) => Some((file, line)),
                Event::NoLine | Event::Debug(DebugInstruction { number: NO_LINE, .. }) => None,
                Event::Debug(ref found @ DebugInstruction { number: LINE, operands: &[file, line, ..], .. }) => {
                    self.number(found, line).map(|line| (file, line))
                }
                Event::Debug(_) => continue,
            };
            let (ended, code) =
                (std::mem::replace(&mut current, next), std::mem::replace(&mut start, address)..address);
            let Some((name, line)) = ended.filter(|&(_, line)| line > 0 && !code.is_empty()) else { continue };
            let Some(file) = self.files.get(&name).copied().or_else(|| self.add_file(name, &[], &mut evidence.files))
            else {
                evidence
                    .line_fault
                    .get_or_insert(ReadError::Damaged(format!("a line names %{name}, which is no file")));
                continue;
            };
            let found = &mut evidence.functions.0[index];
            // Without the line of its declaration, nothing tells a function's opening from its first statement.
            let is_statement = found.declared_at.is_some();
            found.add_row(
                SourceRow { place: FileLine { file, line: line.into() }, is_statement, ends_prologue: true },
                code,
            );
            evidence.any_rows = true;
        }
    }
}
