//! What is known while one unit is rewritten, the making of its text, and the ways to ask the probes.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::convergence::Convergence;
use super::reach::Reach;
use crate::front::PART;
use crate::front::ast::{Class, Id, Node};
use crate::front::types::{Form, Number, Type};
use crate::probe::{Context, Probe, STATE};

/// New text for a range. An empty range is an insertion.
pub(super) type Edit = (Range<usize>, String);

/// Whether a value of this type can be put in a variable of ours.
pub(super) fn is_copyable(of: &Type) -> bool {
    matches!(of.form, Form::Number(_) | Form::Pointer(_) | Form::Record(_))
}

/// The type of an expression's value, with the attributes of its typedefs. The comma drops the address space. NVIDIA's
/// compiler is older than `__auto_type`, and some that have it lose those attributes.
pub(super) fn type_like(expression: &str) -> String {
    format!("__typeof__((0, {expression}))")
}

/// The name of the copy of a function that has probes.
pub(super) fn copy_name(name: &str) -> String {
    format!("__ocldbg_traced_{name}")
}

pub(super) struct Rewriter<'a> {
    pub cx: Context<'a>,
    pub probes: &'a mut [Box<dyn Probe>],
    pub reach: &'a Reach,
    pub convergence: &'a Convergence,
    /// The key of each function that has been declared.
    pub functions: HashMap<Id, String>,
    /// The variables that are constants, with their values where those are known.
    pub constants: HashMap<Id, Option<i128>>,
    /// The number of each variable's region, once it has one.
    pub regions: HashMap<Id, u64>,
    pub function: Function,
    /// The unit's number, and the range of the innermost part that can be left out.
    part: (usize, Range<usize>),
}

/// What is known of the function that is being rewritten.
#[derive(Default)]
pub(super) struct Function {
    /// For each pointer variable, the variable that holds its region.
    pub shadows: HashMap<Id, String>,
    /// The variables that may change unseen, and so can have no shadow.
    pub escaped: HashSet<Id>,
    /// Those that stand to the left of a `=`.
    pub assigned: HashSet<Id>,
    /// The pointers that are always a whole number of their elements from the start of their region.
    pub on_elements: HashSet<Id>,
    /// The innermost block or loop.
    pub block: Range<usize>,
    pub labels: HashSet<Id>,
    /// The latest expression that is a statement.
    pub unused: Range<usize>,
    /// How often [`Rewriter::pace`] has been called.
    pub steps: usize,
    /// The variables that may be read before they are set.
    pub unset: HashSet<Id>,
    /// Whether every work-item of the group comes this far, as it is a kernel that has had no `return` or `goto`.
    pub is_whole_group: bool,
    /// By where each jump stands.
    pub put_off: HashMap<usize, PutOff>,
}

/// A jump that goes to the end of its statement first.
pub(super) struct PutOff {
    /// What stands in its place.
    pub detour: String,
    /// The jump itself, once it has been met, and the declaration of what holds its value.
    pub text: String,
    pub declaration: String,
}

impl<'a> Rewriter<'a> {
    pub fn new(
        unit: usize,
        cx: Context<'a>,
        (reach, convergence): (&'a Reach, &'a Convergence),
        probes: &'a mut [Box<dyn Probe>],
    ) -> Self {
        let (functions, constants, regions, function) = Default::default();
        Self { cx, probes, reach, convergence, functions, constants, regions, function, part: (unit, 0..0) }
    }

    /// Rewrites a node that can be left as it is written, should the device's compiler refuse the result.
    pub fn part(&mut self, node: &Node, rewrite: impl FnOnce(&mut Self) -> String) -> String {
        let outer = std::mem::replace(&mut self.part.1, node.range.clone());
        let text = rewrite(self);
        let own = std::mem::replace(&mut self.part.1, outer);
        let mark = |part: &Range<usize>| format!("\n#line 1 \"{PART}{}-{}-{}\"\n", self.part.0, part.start, part.end);
        if self.cx.options.marks_parts { mark(&own) + &text + &mark(&self.part.1) } else { text }
    }

    /// Statements for after a step that probes have made calls of. Now and then they end the basic block, as the time that
    /// LLVM takes to schedule one grows with the square of its length.
    pub fn pace(&mut self) -> String {
        const STEPS_IN_BLOCK: usize = 16;
        self.function.steps += 1;
        let is_due = !self.cx.is_inlined() && self.function.steps.is_multiple_of(STEPS_IN_BLOCK);
        if is_due { format!("__OCLDBG_END_BLOCK({STATE}); ") } else { String::new() }
    }

    /// The statements of all probes.
    pub fn gather(&mut self, mut hook: impl FnMut(&mut dyn Probe, &mut Context<'a>) -> String) -> String {
        self.probes.iter_mut().map(|probe| hook(&mut **probe, &mut self.cx)).collect()
    }

    /// The expressions of the probes that have one.
    pub fn ask(&mut self, mut hook: impl FnMut(&mut dyn Probe, &mut Context<'a>) -> Option<String>) -> Vec<String> {
        self.probes.iter_mut().filter_map(|probe| hook(&mut **probe, &mut self.cx)).collect()
    }

    /// `text`, with each probe's code around it.
    pub fn wrap(
        &mut self,
        text: String,
        mut hook: impl FnMut(&mut dyn Probe, &mut Context<'a>, String) -> String,
    ) -> String {
        self.probes.iter_mut().fold(text, |text, probe| hook(&mut **probe, &mut self.cx, text))
    }

    pub fn type_of(&self, node: &Node) -> Type {
        self.cx.types.of(node)
    }

    pub fn number_of(&self, node: &Node) -> Option<Number> {
        self.type_of(node).number()
    }

    /// The type of a variable that can hold a node's value.
    pub fn type_name(&self, node: &Node) -> String {
        // An enum is known here only as an `int`. An operator gives none, and its text may be long.
        let is_computed = matches!(node.bare().class, Class::BinaryOperator | Class::StmtExpr);
        match self.number_of(node) {
            Some(number) if number.scalar != "int" || number.lanes > 1 || is_computed => number.to_string(),
            _ => type_like(&self.verbatim(node)),
        }
    }

    /// Of the two operands of a sum or a subscript, the place of the one that is not the index.
    pub fn base_of(&self, node: &Node) -> usize {
        usize::from(self.type_of(node.child(1)).pointee().is_some())
    }

    /// The key of the function that a node calls, if that has probes.
    pub fn callee(&self, node: &Node) -> Option<&str> {
        let named = node.child(0).bare().named().filter(|_| node.class == Class::CallExpr)?;
        self.functions.get(&named.id).map(String::as_str).filter(|key| self.reach.traced.contains(*key))
    }

    pub fn verbatim(&self, node: &Node) -> String {
        self.cx.text.get(node.range.clone()).into()
    }

    /// The text of `range` with some parts replaced. An edit that overlaps an earlier one is left out.
    pub fn edited(&self, range: Range<usize>, mut edits: Vec<Edit>) -> String {
        edits.sort_by_key(|(part, _)| (part.start, part.end));
        let (mut text, mut at) = (String::new(), range.start);
        for (part, new) in edits {
            if at <= part.start && part.end <= range.end {
                text += self.cx.text.get(at..part.start);
                text += &new;
                at = part.end;
            }
        }
        text + self.cx.text.get(at..range.end)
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
}
