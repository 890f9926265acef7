//! Subprograms and their variables (DWARF 5, sections 3.3 and 4.1).

use gimli::{Abbreviation, AttributeValue, EntriesRaw, Section as _};

use super::{Dwarf, Fuel, Reader, Unit};
use crate::Share;
use crate::evidence::{BODY_PREFIX, Evidence, FileId, FileLine, Functions, HELPER_PREFIX};
use crate::read_error::{ReadError, Result};

/// An offset in `.debug_info`.
type Offset = usize;

/// How many look-ups of an abstract instance are kept.
const RECENT_ORIGINS: usize = 1 << 10;

/// A subprogram entry, or one place where a subprogram was inlined.
#[derive(Default)]
struct Scope {
    /// The function whose code it describes. Declarations and abstract instances have none.
    function: Option<usize>,
    inlined: bool,
    /// The abstract instance, which lists every variable. A concrete one leaves out those that were optimised away.
    origin: Option<Offset>,
    specification: Option<Offset>,
    file: Option<FileId>,
    line: Option<u64>,
    role: Option<Role>,
    fully_described: bool,
    expects_optimiser: bool,
    variables: Share,
}

/// What a name says about a function.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    KernelBody,
    Helper,
}

/// The scopes of all units of one file. They refer to each other across units, so they are summed up at the end.
#[derive(Default)]
pub struct Subprograms {
    scopes: Vec<Scope>,
    /// The index of each scope that is a subprogram entry, in offset order.
    by_offset: Vec<(Offset, usize)>,
    /// The variables that the compiler made up, in offset order. They are not counted.
    artificial: Vec<Offset>,
    /// For each variable with a location whose details are in an abstract instance: its scope and that entry.
    located: Vec<(usize, Offset)>,
}

impl Subprograms {
    pub fn read<'a>(
        &mut self,
        dwarf: &Dwarf<'a>,
        unit: &Unit<'a>,
        files: &[Option<FileId>],
        functions: &Functions<'_>,
        fuel: &mut Fuel,
    ) -> Result<()> {
        let base = unit.header.offset().0;
        let mut walk = Walk { dwarf, unit, base, files, functions, entries: unit.entries_raw(None)? };
        let first_scope = self.scopes.len();
        let mut has_types = false;
        // The scope that owns the variables at this depth, and those of the depths above.
        let mut owner: Option<usize> = None;
        let mut outer = Vec::new();

        while !walk.entries.is_empty() {
            let offset = base + walk.entries.next_offset().0;
            let Some(entry) = walk.entries.read_abbreviation()? else {
                owner = outer.pop().flatten();
                continue;
            };
            fuel.burn(entry.attributes().len())?;
            let inner = match (entry.tag(), owner) {
                (gimli::DW_TAG_formal_parameter | gimli::DW_TAG_variable, Some(scope)) => {
                    self.add_variable(scope, offset, walk.variable(entry, fuel)?);
                    None
                }
                (gimli::DW_TAG_subprogram, _) => {
                    self.scopes.push(walk.subprogram(entry, fuel)?);
                    self.by_offset.push((offset, self.scopes.len() - 1));
                    Some(self.scopes.len() - 1)
                }
                (gimli::DW_TAG_inlined_subroutine, Some(caller)) => {
                    let (function, origin) = (self.scopes[caller].function, walk.origin(entry)?);
                    self.scopes.push(Scope { function, origin, inlined: true, ..Scope::default() });
                    Some(self.scopes.len() - 1)
                }
                (tag, _) => {
                    has_types |= tag == gimli::DW_TAG_base_type;
                    walk.entries.skip_attributes(entry.attributes())?;
                    owner.filter(|_| {
                        matches!(tag, gimli::DW_TAG_lexical_block | gimli::DW_TAG_GNU_formal_parameter_pack)
                    })
                }
            };
            if entry.has_children() {
                outer.push(owner);
                owner = inner;
            }
        }
        for scope in &mut self.scopes[first_scope..] {
            scope.fully_described |= has_types;
        }
        if outer.len() > 1 { Err(ReadError::damaged("it ends in the middle of an entry's children")) } else { Ok(()) }
    }

    fn add_variable(&mut self, scope: usize, offset: Offset, variable: Variable) {
        match variable {
            Variable { artificial: true, .. } => self.artificial.push(offset),
            Variable { declaration: true, .. } | Variable { origin: Some(_), located: false, .. } => {}
            Variable { origin: Some(origin), .. } => self.located.push((scope, origin)),
            Variable { located, .. } => self.scopes[scope].variables += Share { covered: located.into(), total: 1 },
        }
    }

    /// Credits every scope to its function.
    pub fn describe(mut self, evidence: &mut Evidence<'_>) {
        for &(scope, origin) in &self.located {
            if self.artificial.binary_search(&origin).is_err() {
                self.scopes[scope].variables.covered += 1;
            }
        }
        for scope in &self.scopes {
            if let (Some(Role::Helper), Some(file)) = (scope.role, scope.file) {
                evidence.files.foreign[file] = true;
            }
        }

        // Optimised code inlines the same few functions over and over, so the last look-ups are kept.
        let mut recent = vec![(None, None, None); RECENT_ORIGINS];
        for scope in &self.scopes {
            let Some(function) = scope.function.map(|index| &mut evidence.functions.0[index]) else { continue };
            let slot = &mut recent[scope.origin.unwrap_or(0) % RECENT_ORIGINS];
            if slot.0 != scope.origin {
                let origin = self.find(scope.origin);
                *slot = (scope.origin, origin, self.find(origin.and_then(|origin| origin.specification)));
            }
            let origin = slot.1;
            let specification = if origin.is_some() { slot.2 } else { self.find(scope.specification) };
            let chain = || [Some(scope), origin, specification].into_iter().flatten();
            let file = chain().find_map(|scope| scope.file);
            let role = chain().find_map(|scope| scope.role);

            let mut variables = scope.variables;
            variables += origin.map(|origin| origin.variables).unwrap_or_default();
            variables.covered = variables.covered.min(variables.total);

            if !scope.inlined {
                if !function.described {
                    let line = chain().find_map(|scope| scope.line);
                    function.declared_at = file.zip(line).map(|(file, line)| FileLine { file, line });
                }
                function.described = true;
                function.fully_described |= chain().any(|scope| scope.fully_described);
                function.expects_optimiser |= scope.expects_optimiser;
                function.variables += variables;
                continue;
            }
            let at_home = file == function.declared_at.map(|place| place.file);
            function.inlines_body |= role == Some(Role::KernelBody);
            if role != Some(Role::Helper) && (at_home || file.is_none_or(|file| !evidence.files.foreign[file])) {
                function.inlined_variables += variables;
            }
        }
    }

    fn find(&self, offset: Option<Offset>) -> Option<&Scope> {
        let found = self.by_offset.binary_search_by_key(&offset?, |&(offset, _)| offset).ok()?;
        Some(&self.scopes[self.by_offset[found].1])
    }
}

/// Whether an expression has nothing but undefined pieces. AMD's compiler writes those for what it has optimised away.
fn is_undefined(mut expression: &[u8]) -> bool {
    fn after_number(bytes: &[u8]) -> &[u8] {
        bytes.iter().position(|byte| byte & 0x80 == 0).map_or(&[], |last| &bytes[last + 1..])
    }
    loop {
        expression = match expression {
            [] => return true,
            // DW_OP_LLVM_undefined and DW_OP_LLVM_piece_end, under DW_OP_LLVM_user or in their earlier encoding.
            [0xe9, 0x08 | 0x0a, rest @ ..] | [0xe7 | 0xea, rest @ ..] => rest,
            // DW_OP_piece and DW_OP_bit_piece.
            [0x93, rest @ ..] => after_number(rest),
            [0x9d, rest @ ..] => after_number(after_number(rest)),
            _ => return false,
        };
    }
}

#[derive(Default)]
struct Variable {
    located: bool,
    artificial: bool,
    declaration: bool,
    origin: Option<Offset>,
}

/// Decodes the attributes of one unit's entries.
struct Walk<'w, 'a> {
    dwarf: &'w Dwarf<'a>,
    unit: &'w Unit<'a>,
    base: Offset,
    files: &'w [Option<FileId>],
    functions: &'w Functions<'w>,
    entries: EntriesRaw<'w, Reader<'a>>,
}

impl<'a> Walk<'_, 'a> {
    fn variable(&mut self, entry: &Abbreviation, fuel: &mut Fuel) -> Result<Variable> {
        let mut variable = Variable::default();
        for &specification in entry.attributes() {
            let attribute = self.entries.read_attribute_inline(specification)?;
            match attribute.name() {
                gimli::DW_AT_location => variable.located |= self.is_location(attribute.value(), fuel)?,
                gimli::DW_AT_const_value => variable.located = true,
                gimli::DW_AT_artificial => variable.artificial = attribute.raw_value() == AttributeValue::Flag(true),
                gimli::DW_AT_declaration => variable.declaration = attribute.raw_value() == AttributeValue::Flag(true),
                gimli::DW_AT_abstract_origin => variable.origin = self.reference(attribute.raw_value()),
                _ => {}
            }
        }
        Ok(variable)
    }

    /// Whether the value says where a variable is, anywhere in its life.
    fn is_location(&self, value: AttributeValue<Reader<'a>>, fuel: &mut Fuel) -> Result<bool> {
        use gimli::RawLocListEntry as Entry;
        if let Some(expression) = value.exprloc_value() {
            return Ok(!is_undefined(&expression.0));
        }
        let Some(offset) = self.dwarf.attr_locations_offset(self.unit, value)? else { return Ok(false) };
        let mut list = self.dwarf.raw_locations(self.unit, offset)?;
        while let Some(entry) = list.next()? {
            fuel.burn(1)?;
            match entry {
                Entry::AddressOrOffsetPair { data, .. }
                | Entry::StartxEndx { data, .. }
                | Entry::StartxLength { data, .. }
                | Entry::OffsetPair { data, .. }
                | Entry::DefaultLocation { data }
                | Entry::StartEnd { data, .. }
                | Entry::StartLength { data, .. }
                    if !is_undefined(&data.0) =>
                {
                    return Ok(true);
                }
                _ => {}
            }
        }
        Ok(false)
    }

    /// Reads only `DW_AT_abstract_origin`. Optimised code has more inlined calls than anything else.
    fn origin(&mut self, entry: &Abbreviation) -> Result<Option<Offset>> {
        let attributes = entry.attributes();
        let Some(index) = attributes.iter().position(|it| it.name() == gimli::DW_AT_abstract_origin) else {
            self.entries.skip_attributes(attributes)?;
            return Ok(None);
        };
        self.entries.skip_attributes(&attributes[..index])?;
        let origin = self.entries.read_attribute_inline(attributes[index])?;
        self.entries.skip_attributes(&attributes[index + 1..])?;
        Ok(self.reference(origin.raw_value()))
    }

    fn subprogram(&mut self, entry: &Abbreviation, fuel: &mut Fuel) -> Result<Scope> {
        let mut scope = Scope::default();
        for &specification in entry.attributes() {
            let attribute = self.entries.read_attribute_inline(specification)?;
            match attribute.name() {
                gimli::DW_AT_abstract_origin => scope.origin = self.reference(attribute.raw_value()),
                gimli::DW_AT_specification => scope.specification = self.reference(attribute.raw_value()),
                gimli::DW_AT_low_pc | gimli::DW_AT_ranges => {
                    scope.function = self.start(attribute.value(), fuel)?.and_then(|start| self.functions.at(start));
                }
                gimli::DW_AT_decl_file => {
                    scope.file = attribute.udata_value().and_then(|index| *self.files.get(index as usize)?);
                }
                gimli::DW_AT_decl_line => scope.line = attribute.udata_value(),
                gimli::DW_AT_name | gimli::DW_AT_linkage_name | gimli::DW_AT_MIPS_linkage_name => {
                    let name = self.text_from(attribute.raw_value())?;
                    if name.starts_with(BODY_PREFIX) {
                        scope.role = Some(Role::KernelBody);
                    } else if name.starts_with(HELPER_PREFIX) {
                        scope.role = Some(Role::Helper);
                    }
                }
                // clang writes this for a kernel, but not with `-gline-tables-only`.
                gimli::DW_AT_calling_convention => scope.fully_described = true,
                // And these only when it optimises.
                gimli::DW_AT_call_all_calls | gimli::DW_AT_GNU_all_call_sites => scope.expects_optimiser = true,
                _ => {}
            }
        }
        Ok(scope)
    }

    /// Where the code starts that `DW_AT_low_pc` or `DW_AT_ranges` describes.
    fn start(&self, value: AttributeValue<Reader<'a>>, fuel: &mut Fuel) -> Result<Option<u64>> {
        let Some(offset) = self.dwarf.attr_ranges_offset(self.unit, value)? else {
            return Ok(self.dwarf.attr_address(self.unit, value)?);
        };
        let mut ranges = self.dwarf.ranges(self.unit, offset)?;
        while let Some(raw) = ranges.next_raw()? {
            fuel.burn(1)?;
            if let Some(range) = ranges.convert_raw(raw)? {
                return Ok(Some(range.begin));
            }
        }
        Ok(None)
    }

    /// The bytes from the start of a string on. Only prefixes matter here, and C++ names are long.
    fn text_from(&self, value: AttributeValue<Reader<'a>>) -> Result<&'a [u8]> {
        let offset = match value {
            AttributeValue::String(text) => return Ok(text.slice()),
            AttributeValue::DebugStrRef(offset) => offset,
            AttributeValue::DebugStrOffsetsIndex(index) => self.dwarf.string_offset(self.unit, index)?,
            _ => return Ok(&[]),
        };
        let rest = self.dwarf.debug_str.reader().slice().get(offset.0..).filter(|rest| !rest.is_empty());
        rest.ok_or_else(|| ReadError::damaged("a name lies outside .debug_str"))
    }

    fn reference(&self, value: AttributeValue<Reader<'a>>) -> Option<Offset> {
        match value {
            AttributeValue::UnitRef(offset) => self.base.checked_add(offset.0),
            AttributeValue::DebugInfoRef(offset) => Some(offset.0),
            _ => None,
        }
    }
}
