//! Variables: their declarations, and the regions that they are.

use super::arithmetic::converts_to_integer;
use super::state::{Rewriter, is_copyable};
use crate::front::ast::{Class, Node};
use crate::front::chains::SO_FAR;
use crate::front::types::{Form, Type};
use crate::probe::{Contents, Declaration, Held, REGION, UNKNOWN};
use crate::regions::{Region, STRIDE_SHIFT, Variable};

impl Rewriter<'_> {
    /// Takes in a declaration that is no function.
    pub fn declare(&mut self, node: &Node) {
        self.cx.types.declare(node);
        if node.class == Class::VarDecl {
            let declared = self.type_of(node);
            let is_fixed = declared.is_const || declared.space == Some("__constant");
            if let Some(value) = node.initialiser().filter(|value| is_fixed && self.is_constant(value)) {
                self.constants.insert(node.id, self.integer(value));
            }
        }
    }

    /// Gives the number of a new region: a variable of this type, or the elements of it that a kernel's parameter points to.
    pub fn new_region(&mut self, name: &str, of: &Type, is_argument: bool) -> u64 {
        let (lengths, _) = of.dimensions();
        let rows = lengths.iter().skip(usize::from(!is_argument)).map(|length| length.unwrap_or(1)).collect();
        let rows = (is_argument || !lengths.is_empty()).then_some(rows);
        let is_shared = !is_argument && matches!(of.space, Some("__local" | "__global"));
        let shared_bytes = is_shared.then(|| self.cx.types.most_bytes(of));
        self.cx.program.regions.add(Region { name: name.into(), rows, variable: None, space: of.space, shared_bytes })
    }

    /// The tag of such a region.
    pub fn tag(&self, number: u64, name: &str, of: &Type, is_argument: bool) -> String {
        let (lengths, element) = of.dimensions();
        let element_text = format!("{name}{}", "[0]".repeat(lengths.len() + usize::from(is_argument)));
        let size = if self.cx.types.has_size(element) { format!("sizeof({element_text})") } else { "1".into() };
        format!("{number} | (ulong){size} << {STRIDE_SHIFT}")
    }

    /// The number of the region that a variable is.
    pub fn region_number(&mut self, variable: &Node) -> u64 {
        self.regions.get(&variable.id).copied().unwrap_or_else(|| {
            let number = self.new_region(&variable.name, &self.type_of(variable), false);
            *self.regions.entry(variable.id).or_insert(number)
        })
    }

    /// Takes in a private variable or a parameter of the current block.
    pub fn declare_private(&mut self, variable: &Node) {
        let number = self.region_number(variable);
        *self.cx.program.regions.variable(number) = Some(Variable {
            name: variable.name.to_string(),
            line: self.cx.place(variable.name_range.start).1,
            position: self.cx.positions(&variable.name_range).start,
            block: self.cx.positions(&self.function.block),
            is_addressed: false,
            may_change_unseen: false,
        });
    }

    fn declaration_of(&mut self, variable: &Node) -> Option<&mut Variable> {
        self.cx.program.regions.variable(*self.regions.get(&variable.id)?).as_mut()
    }

    /// Notes that the variables under a node may be written with no probe's knowledge.
    pub fn note_unseen_writes(&mut self, node: &Node) {
        node.walk(&mut |inner| {
            let declaration = inner.variable().and_then(|variable| self.declaration_of(variable));
            declaration.into_iter().for_each(|declaration| declaration.may_change_unseen = true);
            !inner.is(Class::ImplicitCastExpr, "LValueToRValue")
        });
    }

    /// The region for a pointer into a variable.
    pub fn region_of_variable(&mut self, variable: &Node) -> String {
        self.declaration_of(variable).into_iter().for_each(|declaration| declaration.is_addressed = true);
        let (name, of, number) = (&variable.name, self.type_of(variable), self.region_number(variable));
        if !self.cx.types.has_size(&of) {
            return UNKNOWN.into();
        }
        format!("__ocldbg_at((ulong)&{name}, sizeof({name}), {})", self.tag(number, name, &of, false))
    }

    /// The probes' statements for a variable or a parameter that has just come to be.
    pub fn declared(&mut self, variable: &Node, value: Option<Held<'_>>) -> String {
        let (at, name, region) = (variable.name_range.start, &*variable.name, self.region_number(variable));
        let (of, is_parameter) = (&self.type_of(variable), variable.class == Class::ParmVarDecl);
        let contents = match self.function.unset.contains(&variable.id) {
            true if of.space == Some("__local") && !self.function.is_whole_group => Contents::UnsetAfterReturn,
            true => Contents::Unset,
            false => Contents::Set,
        };
        let declaration = Declaration { at, name, region, is_parameter, value, of, contents };
        self.gather(|probe, cx| probe.declared(cx, &declaration)) + &self.pace()
    }

    /// What an initialiser cannot hold goes after the statement, where there `is_room` for that.
    pub fn declarations(&mut self, node: &Node, is_room: bool) -> String {
        let (mut edits, mut after) = (Vec::new(), String::new());
        if node.is_left_out {
            node.children.iter().for_each(|declaration| self.declare(declaration));
            return self.value(node);
        }
        for variable in &node.children {
            self.declare(variable);
            if variable.class == Class::FunctionDecl {
                edits.extend(self.function(variable));
            }
            if variable.class != Class::VarDecl || !variable.word.is_empty() {
                continue;
            } else if variable.name.starts_with(SO_FAR) {
                let value = variable.child(0);
                edits.push((variable.range.start..variable.name_range.start, self.type_name(value) + " "));
                edits.push((value.range.clone(), self.value(value)));
                continue;
            }
            let (name, of) = (&*variable.name, self.type_of(variable));
            if of.space.is_some_and(|space| space != "__private") {
                after.extend((of.space == Some("__local")).then(|| self.declared(variable, None)));
                continue;
            }
            self.declare_private(variable);
            let is_shadowed = of.pointee().is_some() && !self.function.escaped.contains(&variable.id);
            let is_listed = variable.initialiser().is_some_and(|source| source.class == Class::InitListExpr);
            let shadow = (is_shadowed && !is_listed).then(|| self.cx.local(REGION, UNKNOWN));
            self.function.shadows.extend(shadow.clone().map(|shadow| (variable.id, shadow)));
            let Some(source) = variable.initialiser() else {
                after.extend(is_room.then(|| self.declared(variable, None)));
                continue;
            };
            if is_shadowed && self.is_on_element(source) {
                self.note_on_element(variable);
            }
            // A constant may be the length of an array, or a case of a switch.
            let is_constant = self.constants.contains_key(&variable.id) && of.pointee().is_none();
            if is_copyable(&of) && !is_constant && !is_listed {
                let mut code = String::new();
                let (value, region) = self.hold_as(&mut code, &format!("__typeof__({name})"), source);
                code.extend(shadow.zip(region.as_ref()).map(|(shadow, region)| format!("{shadow} = {region}; ")));
                code += &self.declared(variable, Some(Held { text: &value, of: &of, region: region.as_deref() }));
                edits.push((source.range.clone(), format!("({{ {code}{value}; }})")));
                continue;
            }
            edits.extend((!is_constant).then(|| (source.range.clone(), self.value(source))));
            if is_constant && is_room && converts_to_integer(source) {
                after += &format!("(void)({}); ", self.value(source));
            }
            match of.form {
                Form::Image | Form::Opaque => {}
                _ if is_room => after += &self.declared(variable, Some(Held::new(name, &of))),
                _ => self.cx.gap(variable.name_range.start, format!("the first value of {name} is not recorded")),
            }
        }
        self.edited(node.range.clone(), edits) + &after
    }
}
