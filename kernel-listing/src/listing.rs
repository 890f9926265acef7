//! A listing, whatever its language: definitions, their lines, and which of them a kernel uses.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use dwarf_check::inspect::BODY_PREFIX;

use crate::{Program, Text, Trace};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Ir,
    Assembly,
    /// A code object.
    Machine,
}

/// What kind of instructions a function has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Ir,
    Amd,
    X86,
    Arm,
    /// None that we can read.
    Other,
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
    /// In the line of that trace's place, from 1. It is 0 if the IR or the assembly does not say.
    pub(crate) column: u32,
    /// The addresses of the line-table row that it is part of, if the code object has exactly this code. Those of
    /// the instruction itself, if it was disassembled.
    pub row: Option<Range<u64>>,
    /// The bytes that it was disassembled from, in hexadecimal.
    pub encoding: Option<Box<str>>,
}

impl Line {
    pub(crate) fn new(kind: Kind, raw: usize, text: impl Into<String>) -> Self {
        Self { kind, raw, text: text.into(), trace: None, column: 0, row: None, encoding: None }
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
    /// Settings of a function that its file keeps elsewhere.
    pub attributes: Vec<Line>,
}

pub(crate) trait Syntax {
    fn parse(&self, part: &Part, definition: &Definition, program: &dyn Program) -> Body;

    fn dialect(&self) -> Dialect {
        Dialect::Other
    }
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
    attributes: Vec<Line>,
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
    pub dialect: Dialect,
    pub lines: &'l [Line],
    /// Settings of a function that its file keeps elsewhere, such as `reqd_work_group_size` in IR.
    pub attributes: &'l [Line],
    text: &'l Text,
}

impl<'l> Item<'l> {
    /// A line of it as the file has it, if that is a text.
    pub fn raw(&self, line: &'l Line) -> &'l str {
        self.text.get(line.raw).unwrap_or(&line.text)
    }

    pub fn instructions(&self) -> impl Iterator<Item = &'l Line> + use<'l> {
        self.lines.iter().filter(|line| line.kind == Kind::Code)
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
            let Body { lines, mentions, attributes } =
                part.syntax.parse(part, &part.definitions[entry.definition], program);
            let mut seen = HashSet::new();
            let named = mentions.iter().filter(|name| seen.insert(*name)).filter_map(|name| self.by_name.get(name));
            // A name means what its own file defines. Failing that, it is another unit's or a header's.
            let uses = named.flat_map(|ids| {
                let is_local = |id: &usize| self.entries[*id].part == entry.part;
                let only_local = part.kernel.is_some() || ids.iter().any(is_local);
                ids.iter().copied().filter(move |id| !only_local || is_local(id))
            });
            Parsed {
                uses: uses.collect(),
                has_source: lines.iter().any(|line| line.trace.is_some()),
                lines,
                attributes,
            }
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
            dialect: part.syntax.dialect(),
            lines: &parsed.lines,
            attributes: &parsed.attributes,
            text: &part.text,
        }
    }

    pub(crate) fn named(&self, name: &str, program: &dyn Program) -> Option<Item<'_>> {
        Some(self.item(*self.by_name.get(name)?.first()?, program))
    }

    /// The function with this very name.
    pub fn function(&self, name: &str, program: &dyn Program) -> Option<Item<'_>> {
        self.by_name.get(name)?.iter().map(|&id| self.item(id, program)).find(|item| item.is_function)
    }

    /// The functions that a kernel was made into. Empty if the stage does not define the kernel.
    pub fn roots(&self, kernel: &str, program: &dyn Program) -> Vec<Item<'_>> {
        let ids = self.by_kernel.get(kernel).into_iter().flatten();
        let mut items: Vec<_> = ids.map(|&id| self.item(id, program)).collect();
        // A body that nothing here calls is a leftover: what runs is the copy that was inlined.
        let called: HashSet<_> = items.iter().flat_map(|item| &self.parsed(item.id, program).uses).collect();
        if items.iter().any(|item| item.name == kernel) {
            items.retain(|item| item.name.strip_prefix(BODY_PREFIX) != Some(kernel) || called.contains(&item.id));
        }
        // The body goes before the entry point that calls it.
        items.sort_by_key(|item| (item.name == kernel, item.id));
        // Without debug information nothing is known to be the user's but the kernel itself.
        let has_source = items.iter().any(|item| item.is_users);
        items.iter_mut().for_each(|item| item.is_users |= !has_source);
        items
    }

    /// The definitions that `user` names itself.
    pub fn uses<'l>(&'l self, user: &Item<'l>, program: &dyn Program) -> impl Iterator<Item = Item<'l>> {
        let (uses, is_users) = (&self.parsed(user.id, program).uses, user.is_users);
        let items = uses.iter().map(move |&id| self.item(id, program));
        items.map(move |item| Item { is_users: item.is_users || !item.is_function && is_users, ..item })
    }

    /// These kernels, each followed by all that it uses, nearest first. What several use comes once.
    pub fn kernels<'k>(&self, kernels: impl IntoIterator<Item = &'k str>, program: &dyn Program) -> Vec<Item<'_>> {
        let (mut items, mut seen, mut next) = (Vec::new(), HashSet::new(), 0);
        for kernel in kernels {
            items.extend(self.roots(kernel, program).into_iter().filter(|item| seen.insert(item.id)));
            while let Some(&user) = items.get(next) {
                items.extend(self.uses(&user, program).filter(|item| seen.insert(item.id)));
                next += 1;
            }
        }
        items
    }

    /// A kernel, then all that it uses. Empty if the stage does not define the kernel.
    pub fn kernel(&self, kernel: &str, program: &dyn Program) -> Vec<Item<'_>> {
        self.kernels([kernel], program)
    }

    /// Every kernel with what it uses, then the user's other functions. Each comes once.
    pub fn program(&self, program: &dyn Program) -> Vec<Item<'_>> {
        let used = self.kernels(self.by_kernel.keys().map(String::as_str), program).into_iter();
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
                        dialect: part.syntax.dialect(),
                        lines,
                        attributes: &[],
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
