//! Statements: declarations, branches, loops and returns.

use super::expressions::is_copyable;
use super::pointers::{REGION, UNKNOWN};
use super::reach;
use super::recording::{Event, Held};
use super::rewriter::{Rewriter, STATE};
use crate::front::ast::{Class, Node};
use crate::front::types::Form;
use crate::sites::{Kind, Role};

/// Puts an expression before a statement. Unlike a block it needs no end, and the statement's semicolon is not in its
/// range. An `else` that follows still belongs where it did.
fn preceded(expression: &str, statement: &str) -> String {
    format!("if (({expression}), 0) {{}} else\n{statement}")
}

/// A loop, and a copy from which the compiler can drop the events. A whole work-group takes the same one, so work-items
/// that run in step still do.
fn doubled(text: &str) -> String {
    format!("if ({STATE}->is_near) {{\n{text}; }} else {}", preceded(&format!("{STATE}->is_traced = 0"), text))
}

impl Rewriter<'_, '_> {
    pub fn statement(&mut self, node: &Node) -> String {
        match node.class {
            Class::CompoundStmt => self.scoped(node, |this| {
                this.with_children(node, |this, _, child| match child.class {
                    Class::DeclStmt => this.declarations(child, true),
                    _ => this.value(child),
                })
            }),
            Class::DeclStmt => self.declarations(node, false),
            Class::IfStmt => self.with_children(node, |this, index, child| match index {
                0 => this.condition(child, None),
                _ => this.value(child),
            }),
            Class::SwitchStmt => self.with_children(node, |this, index, child| match index {
                0 => this.recorded(child, Event::new(child.range.start, Kind::Branch, this.quote(child))),
                _ => this.value(child),
            }),
            Class::ForStmt | Class::WhileStmt | Class::DoStmt | Class::AttributedStmt => self.repetition(node),
            Class::ReturnStmt => self.exit(node),
            Class::LabelStmt => {
                self.function.labels.insert(node.label);
                self.rewritten(node)
            }
            Class::GotoStmt if self.program.options.limits_steps && self.function.labels.contains(&node.label) => {
                format!("if (!{}) {{}} else {}", self.step(node).1, self.verbatim(node))
            }
            _ => self.rewritten(node),
        }
    }

    fn scoped(&mut self, node: &Node, rewrite: impl FnOnce(&mut Self) -> String) -> String {
        let (types, outer_end) = (self.types.enter(), std::mem::replace(&mut self.function.scope_end, node.range.end));
        let text = rewrite(self);
        self.types.leave(types);
        self.function.scope_end = outer_end;
        text
    }

    /// An expression that gives a number, and records it.
    fn recorded(&mut self, node: &Node, event: Event) -> String {
        let (of, mut code) = (self.type_of(node), String::new());
        let Some(number) = of.number() else { return self.value(node) };
        let (value, _) = self.hold_as(&mut code, &number.to_string(), node);
        format!("({{ {code}{}{value}; }})", self.record(event, Some(Held { text: &value, of: &of, region: None })))
    }

    /// What an initialiser cannot record itself is recorded after the statement, where there `is_room` for that.
    fn declarations(&mut self, node: &Node, is_room: bool) -> String {
        let (mut edits, mut after) = (Vec::new(), String::new());
        for variable in &node.children {
            self.declare(variable);
            if variable.class != Class::VarDecl {
                continue;
            }
            let (name, at, of) = (&*variable.name, variable.name_range.start, self.type_of(variable));
            let scope = at..self.function.scope_end;
            self.function.scopes.insert(variable.id, scope.clone());
            if !variable.word.is_empty() || of.space.is_some_and(|space| space != "__private") {
                continue;
            }
            let is_shadowed = of.pointee().is_some() && !self.function.escaped.contains(&variable.id);
            let is_listed = variable.initialiser().is_some_and(|source| source.class == Class::InitListExpr);
            let shadow = (is_shadowed && !is_listed).then(|| self.local(REGION, UNKNOWN));
            self.function.shadows.extend(shadow.clone().map(|shadow| (variable.id, shadow)));
            let Some(source) = variable.initialiser() else { continue };
            let event = Event { extent: Some(scope), ..Event::new(at, Kind::Assign, name) };
            // A constant may be the length of an array, or a case of a switch.
            let is_constant = self.constants.contains_key(&variable.id) && of.pointee().is_none();
            if is_copyable(&of) && !is_constant && !is_listed {
                let mut code = String::new();
                let (value, region) = self.hold_as(&mut code, &format!("__typeof__({name})"), source);
                code.extend(shadow.zip(region.as_ref()).map(|(shadow, region)| format!("{shadow} = {region}; ")));
                code += &self.record(event, Some(Held { text: &value, of: &of, region: region.as_deref() }));
                edits.push((source.range.clone(), format!("({{ {code}{value}; }})")));
                continue;
            }
            edits.extend((!is_constant).then(|| (source.range.clone(), self.value(source))));
            match of.form {
                Form::Image | Form::Opaque => {}
                _ if is_room => after += &self.record(event, Some(Held { text: name, of: &of, region: None })),
                _ => self.gap(at, format!("the first value of {name} is not recorded")),
            }
        }
        self.edited(node.range.clone(), edits) + &after
    }

    /// A counter of steps, and an expression that takes one more if the limit allows.
    fn step(&mut self, node: &Node) -> (String, String) {
        let (steps, site) = (self.local("ulong", "0"), self.site(node.range.start, Role::Loop));
        (steps.clone(), format!("__ocldbg_step({STATE}, {site}, ++{steps})"))
    }

    /// A loop, with the hints that stand before it.
    fn repetition(&mut self, outer: &Node) -> String {
        let node = if outer.class == Class::AttributedStmt { outer.children.last().unwrap_or(outer) } else { outer };
        let place = match node.class {
            Class::WhileStmt => 0,
            Class::DoStmt => 1,
            Class::ForStmt => 2,
            _ => return self.rewritten(outer),
        };
        let (condition, extent) = (node.child(place), Some(node.range.clone()));
        let is_limited = self.program.options.limits_steps && self.integer(condition) != Some(0);
        let (steps, step) = if is_limited { self.step(node) } else { Default::default() };
        let limited = |text: String| if is_limited { format!("({text}) && {step}") } else { text };
        let text = self.scoped(node, |this| {
            let in_text = node.children.iter().enumerate().filter(|(_, child)| !child.range.is_empty());
            let mut rewrite = |(index, child): (usize, &Node)| match index == place {
                true => (child.range.clone(), limited(this.condition(child, extent.clone()))),
                false => (child.range.clone(), this.value(child)),
            };
            let mut edits: Vec<_> = in_text.map(&mut rewrite).collect();
            if condition.range.is_empty() {
                let event = Event { extent: extent.clone(), ..Event::new(node.range.start, Kind::Branch, "for (;;)") };
                let at = this.after_first_clause(node);
                edits.push((at..at, limited(this.branch(event, "1"))));
            }
            this.edited(outer.range.clone(), edits)
        });
        let text = if self.is_worth_doubling(node) { doubled(&text) } else { text };
        // A `do` has taken one step when it first asks.
        if is_limited { preceded(&format!("{steps} = {}", u8::from(node.class == Class::DoStmt)), &text) } else { text }
    }

    /// Whether a loop is an innermost one that may stand twice: it has nothing that must be unique, and no barrier.
    fn is_worth_doubling(&self, node: &Node) -> bool {
        let forbids = |inner: &Node| match inner.class {
            Class::ForStmt | Class::WhileStmt | Class::DoStmt | Class::LabelStmt | Class::CaseStmt => true,
            Class::GCCAsmStmt => true,
            Class::VarDecl => !inner.word.is_empty(),
            _ => reach::waits(inner) || self.callee(inner).is_some_and(|key| self.program.reach.waiting.contains(key)),
        };
        let runs_once = node.class == Class::DoStmt && self.integer(node.child(1)) == Some(0);
        !self.program.options.checks_only && !runs_once && !node.children.iter().any(|child| child.any(&forbids))
    }

    /// Where the condition of a `for` would stand. A declaration's range holds its semicolon.
    fn after_first_clause(&self, node: &Node) -> usize {
        let first = node.child(0);
        let from =
            if first.class == Class::DeclStmt { first.range.end - 1 } else { first.range.end.max(node.range.start) };
        self.text.get(from..node.range.end).find(';').map_or(from, |length| from + length + 1)
    }

    /// A statement that records the end of a function that gives nothing.
    pub fn record_exit(&mut self, at: usize) -> String {
        self.record(Event::new(at, Kind::Return, self.function.name.clone()), None)
    }

    fn exit(&mut self, node: &Node) -> String {
        let (source, at) = (node.child(0), node.range.start);
        let (of, mut code) = (self.type_of(source), String::new());
        let type_name = match &of.form {
            Form::Number(number) => number.to_string(),
            Form::Pointer(_) => format!("__typeof__({})", source.spelling.written),
            Form::Record(_) => "__auto_type".into(),
            Form::Void => return format!("return ({{ {}; {}}})", self.value(source), self.record_exit(at)),
            _ => return preceded(&format!("{{ {} }}", self.record_exit(at)), &self.rewritten(node)),
        };
        let (value, region) = self.hold_as(&mut code, &type_name, source);
        code.extend(region.iter().map(|region| format!("{STATE}->returned = {region}; ")));
        let event = Event::new(at, Kind::Return, self.function.name.clone());
        format!(
            "return ({{ {code}{}{value}; }})",
            self.record(event, Some(Held { text: &value, of: &of, region: region.as_deref() }))
        )
    }
}
