//! A listing, whatever its language: definitions, their lines, and which of them a kernel uses.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use crate::{Program, Text, Trace};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Ir,
    Assembly,
    /// The ranges of addresses in a code object.
    Machine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An instruction, or a line of C.
    Code,
    /// A label, or the first or last line of an IR function.
    Label,
    /// Constants and settings. They are hidden, but they decide what the code does, so they are compared.
    Data,
    /// Comments, debug information, and directives that are neither.
    Noise,
}

#[derive(Clone, Debug)]
pub struct Line {
    pub kind: Kind,
    /// Its index in the file.
    pub(crate) raw: usize,
    /// Without indentation, comments and metadata.
    pub text: String,
    pub trace: Option<Rc<Trace>>,
    /// The addresses of the line-table row that it is part of, if the code object has exactly this code.
    pub row: Option<Range<u64>>,
}

impl Line {
    pub(crate) fn new(kind: Kind, raw: usize, text: impl Into<String>) -> Self {
        Self { kind, raw, text: text.into(), trace: None, row: None }
    }

    pub fn is_shown(&self) -> bool {
        matches!(self.kind, Kind::Code | Kind::Label)
    }
}

/// A function, a macro or a piece of data, and where it is in its file.
pub(crate) struct Definition {
    pub name: String,
    pub lines: Range<usize>,
    pub is_function: bool,
}

#[derive(Default)]
pub(crate) struct Body {
    pub lines: Vec<Line>,
    /// Words in it that may be the names of other definitions.
    pub mentions: Vec<String>,
}

pub(crate) trait Syntax {
    fn parse(&self, part: &Part, definition: &Definition, program: &dyn Program) -> Body;
}

/// One file of a stage.
pub struct Part {
    pub(crate) text: Rc<Text>,
    /// The kernel that it is for, if it is not for all.
    pub(crate) kernel: Option<String>,
    definitions: Vec<Definition>,
    syntax: Box<dyn Syntax>,
}

impl Part {
    pub(crate) fn new(text: Rc<Text>, definitions: Vec<Definition>, syntax: impl Syntax + 'static) -> Self {
        Self { text, kernel: None, definitions, syntax: Box::new(syntax) }
    }

    /// Says that the file is for one kernel only.
    pub fn for_kernel(self, kernel: Option<String>) -> Self {
        Self { kernel, ..self }
    }
}

pub struct Listing {
    pub language: Language,
    parts: Vec<Part>,
    /// Each definition of each part.
    entries: Vec<Entry>,
    by_name: HashMap<String, Vec<usize>>,
    /// The functions that each kernel was made into.
    by_kernel: BTreeMap<String, Vec<usize>>,
}

struct Entry {
    part: usize,
    definition: usize,
    parsed: OnceCell<Parsed>,
}

struct Parsed {
    lines: Vec<Line>,
    uses: Vec<usize>,
    has_source: bool,
}

/// A definition that has been parsed.
#[derive(Clone, Copy)]
pub struct Item<'l> {
    /// Unique in its listing.
    pub id: usize,
    pub name: &'l str,
    pub is_function: bool,
    /// Whether it is the user's, and not a library's or the runtime's.
    pub is_users: bool,
    pub lines: &'l [Line],
    text: &'l Text,
}

impl<'l> Item<'l> {
    /// A line of it as the file has it.
    pub fn raw(&self, line: &Line) -> &'l str {
        self.text.get(line.raw).unwrap_or_default()
    }

    pub fn is_shown(&self) -> bool {
        self.is_users && self.lines.iter().any(Line::is_shown)
    }
}

impl Listing {
    pub fn new(language: Language, parts: Vec<Part>, program: &dyn Program) -> Self {
        let mut listing = Self {
            language,
            parts: Vec::new(),
            entries: Vec::new(),
            by_name: HashMap::new(),
            by_kernel: BTreeMap::new(),
        };
        for (index, part) in parts.iter().enumerate() {
            for (definition, Definition { name, is_function, .. }) in part.definitions.iter().enumerate() {
                let id = listing.entries.len();
                listing.by_name.entry(name.clone()).or_default().push(id);
                if let Some(kernel) = program.kernel_of(name).filter(|_| *is_function)
                    && part.kernel.as_ref().is_none_or(|own| own == kernel)
                {
                    listing.by_kernel.entry(kernel.into()).or_default().push(id);
                }
                listing.entries.push(Entry { part: index, definition, parsed: OnceCell::new() });
            }
        }
        Self { parts, ..listing }
    }

    pub fn is_c(&self) -> bool {
        self.language == Language::C
    }

    pub fn is_ir(&self) -> bool {
        self.language == Language::Ir
    }

    fn parsed(&self, id: usize, program: &dyn Program) -> &Parsed {
        let entry = &self.entries[id];
        let part = &self.parts[entry.part];
        entry.parsed.get_or_init(|| {
            let Body { lines, mentions } = part.syntax.parse(part, &part.definitions[entry.definition], program);
            let mut seen = HashSet::new();
            let named = mentions.iter().filter(|name| seen.insert(*name)).filter_map(|name| self.by_name.get(name));
            // A name means what its own file defines. Failing that, it is another unit's or a header's.
            let uses = named.flat_map(|ids| {
                let is_local = |id: &usize| self.entries[*id].part == entry.part;
                let only_local = part.kernel.is_some() || ids.iter().any(is_local);
                ids.iter().copied().filter(move |id| !only_local || is_local(id))
            });
            Parsed { uses: uses.collect(), has_source: lines.iter().any(|line| line.trace.is_some()), lines }
        })
    }

    fn item(&self, id: usize, program: &dyn Program) -> Item<'_> {
        let (entry, parsed) = (&self.entries[id], self.parsed(id, program));
        let part = &self.parts[entry.part];
        let Definition { name, is_function, .. } = &part.definitions[entry.definition];
        Item {
            id,
            name,
            is_function: *is_function,
            is_users: parsed.has_source,
            lines: &parsed.lines,
            text: &part.text,
        }
    }

    /// A kernel, then all that it uses, nearest first. Empty if the stage does not define the kernel.
    pub fn kernel(&self, kernel: &str, program: &dyn Program) -> Vec<Item<'_>> {
        let mut ids = self.by_kernel.get(kernel).cloned().unwrap_or_default();
        let has_source = ids.iter().any(|&id| self.parsed(id, program).has_source);
        // The body goes before the entry point that calls it.
        ids.sort_by_key(|&id| (self.item(id, program).name == kernel, id));
        let mut seen: HashSet<_> = ids.iter().copied().collect();
        let mut items: Vec<_> = ids.iter().map(|&id| self.item(id, program)).collect();
        // Without debug information nothing is known to be the user's but the kernel itself.
        items.iter_mut().for_each(|item| item.is_users |= !has_source);

        let mut next = 0;
        while let Some(&user) = items.get(next) {
            for &id in self.parsed(user.id, program).uses.iter().filter(|&&id| seen.insert(id)) {
                let mut item = self.item(id, program);
                item.is_users |= !item.is_function && user.is_users;
                items.push(item);
            }
            next += 1;
        }
        items
    }

    /// Every kernel with what it uses, then the user's other functions. Each comes once.
    pub fn program(&self, program: &dyn Program) -> Vec<Item<'_>> {
        let used = self.by_kernel.keys().flat_map(|kernel| self.kernel(kernel, program));
        let mut seen = HashSet::new();
        used.chain(self.definitions(program)).filter(|item| seen.insert(item.id)).collect()
    }

    /// Every definition, in the order of the files.
    pub fn definitions(&self, program: &dyn Program) -> impl Iterator<Item = Item<'_>> {
        (0..self.entries.len()).map(|id| self.item(id, program))
    }

    /// Calls `each` with every line of every file, in pieces: the definitions, and what lies between them.
    pub fn whole(&self, program: &dyn Program, mut each: impl FnMut(Item<'_>)) {
        let mut id = 0;
        for part in &self.parts {
            let mut done = 0;
            for definition in part.definitions.iter().map(Some).chain([None]) {
                let lines = done..definition.map_or(part.text.len(), |definition| definition.lines.start);
                if !lines.is_empty() {
                    let gap = Definition { name: String::new(), lines, is_function: false };
                    let lines = &part.syntax.parse(part, &gap, program).lines;
                    each(Item {
                        id: usize::MAX,
                        name: "",
                        is_function: false,
                        is_users: false,
                        lines,
                        text: &part.text,
                    });
                }
                if let Some(definition) = definition {
                    each(self.item(id, program));
                    (id, done) = (id + 1, definition.lines.end);
                }
            }
        }
    }
}
