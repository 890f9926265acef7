//! What is known while one unit is rewritten, and the making of text and of sites.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::Program;
use crate::front::ast::{Class, Id, Node};
use crate::front::text::Text;
use crate::front::types::{Number, Type, Types};
use crate::sites::{Gap, Role, Site};

/// New text for a range. An empty range is an insertion.
pub(super) type Edit = (Range<usize>, String);

/// The work-item's state, in every function that has probes.
pub(super) const STATE: &str = "__ocldbg";

pub(super) struct Rewriter<'a, 'o> {
    pub program: &'a mut Program<'o>,
    pub text: &'a Text,
    /// The position of the unit's first byte among all units.
    pub origin: usize,
    pub types: Types,
    /// The key of each function that has been declared.
    pub functions: HashMap<Id, String>,
    /// The variables that are constants, with their values where those are known.
    pub constants: HashMap<Id, Option<i128>>,
    /// The number of each variable's region, once it has one.
    pub regions: HashMap<Id, u64>,
    pub function: Function,
}

/// What is known of the function that is being rewritten.
#[derive(Default)]
pub(super) struct Function {
    pub name: String,
    pub position: usize,
    /// Declarations of ours, for the top of its body.
    pub locals: String,
    pub names_made: usize,
    /// For each pointer variable, the variable that holds its region.
    pub shadows: HashMap<Id, String>,
    /// The variables that may change unseen, and so can have no shadow.
    pub escaped: HashSet<Id>,
    /// Where each variable is in scope.
    pub scopes: HashMap<Id, Range<usize>>,
    pub scope_end: usize,
    pub labels: HashSet<Id>,
}

impl<'a, 'o> Rewriter<'a, 'o> {
    pub fn new(program: &'a mut Program<'o>, text: &'a Text, origin: usize) -> Self {
        Self {
            program,
            text,
            origin,
            types: Types::default(),
            functions: HashMap::new(),
            constants: HashMap::new(),
            regions: HashMap::new(),
            function: Function::default(),
        }
    }

    /// Takes in a declaration that is no function.
    pub fn declare(&mut self, node: &Node) {
        self.types.declare(node);
        if node.class == Class::VarDecl {
            let declared = self.type_of(node);
            let is_fixed = declared.is_const || declared.space == Some("__constant");
            if let Some(value) = node.initialiser().filter(|value| is_fixed && self.is_constant(value)) {
                self.constants.insert(node.id, self.integer(value));
            }
        }
    }

    pub fn type_of(&self, node: &Node) -> Type {
        self.types.of(node)
    }

    pub fn number_of(&self, node: &Node) -> Option<Number> {
        self.type_of(node).number()
    }

    pub fn verbatim(&self, node: &Node) -> String {
        self.text.get(node.range.clone()).into()
    }

    pub fn quote(&self, node: &Node) -> String {
        self.text.quote(node.range.clone())
    }

    /// The text of `range` with some parts replaced. An edit that overlaps an earlier one is left out.
    pub fn edited(&self, range: Range<usize>, mut edits: Vec<Edit>) -> String {
        edits.sort_by_key(|(part, _)| (part.start, part.end));
        let (mut text, mut at) = (String::new(), range.start);
        for (part, new) in edits {
            if at <= part.start && part.end <= range.end {
                text += self.text.get(at..part.start);
                text += &new;
                at = part.end;
            }
        }
        text + self.text.get(at..range.end)
    }

    /// A node's text, with one child's replaced.
    pub fn replacing(&self, node: &Node, child: &Node, text: String) -> String {
        self.edited(node.range.clone(), vec![(child.range.clone(), text)])
    }

    /// A node's text, with each child's as `rewrite` gives it.
    pub fn with_children(&mut self, node: &Node, mut rewrite: impl FnMut(&mut Self, usize, &Node) -> String) -> String {
        let in_text = node.children.iter().enumerate().filter(|(_, child)| !child.range.is_empty());
        let edits = in_text.map(|(index, child)| (child.range.clone(), rewrite(self, index, child))).collect();
        self.edited(node.range.clone(), edits)
    }

    /// A name that nothing else in the function has.
    pub fn fresh(&mut self) -> String {
        self.function.names_made += 1;
        format!("__ocldbg{}", self.function.names_made)
    }

    /// A new variable that lives as long as the function does.
    pub fn local(&mut self, type_name: &str, value: &str) -> String {
        let name = self.fresh();
        self.function.locals += &format!("{type_name} {name} = {value}; ");
        name
    }

    /// Appends to `code` a new variable with a value, and gives its name.
    pub fn hold(&mut self, code: &mut String, type_name: impl std::fmt::Display, value: &str) -> String {
        let name = self.fresh();
        *code += &format!("{type_name} {name} = ({value}); ");
        name
    }

    /// Gives the number of a new site.
    pub fn site(&mut self, offset: usize, role: Role) -> usize {
        let (name, line) = self.text.place(offset);
        let Program { table, file_numbers, .. } = &mut *self.program;
        let file = file_numbers.get(name).copied().unwrap_or_else(|| {
            table.files.push(name.into());
            *file_numbers.entry(name.into()).or_insert(table.files.len() - 1)
        });
        table.sites.push(Site { file, line, position: self.origin + offset, function: self.function.position, role });
        table.sites.len()
    }

    /// Says that something is not followed or not checked.
    pub fn gap(&mut self, offset: usize, reason: impl Into<String>) {
        let (file, line) = self.text.place(offset);
        self.program.table.gaps.push(Gap { file: file.into(), line, reason: reason.into() });
    }
}
