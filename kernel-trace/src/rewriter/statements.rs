//! Statements: blocks, branches, loops, jumps and returns.

use super::reach;
use super::state::Rewriter;
use crate::front::ast::{Class, Node};
use crate::front::types::Form;
use crate::probe::{Branch, BranchKind, Held, Jump, Loop, Return, STATE, Style, UNKNOWN, preceded};

/// A runtime that runs a group's work-items in loops puts a barrier of its own at the start of a loop or a branch that holds one.
const AFTER_ADDED_BARRIER: &str = "({ __OCLDBG_AFTER_BARRIER; (void)0; })";

impl Rewriter<'_> {
    pub fn statement(&mut self, node: &Node) -> String {
        match node.class {
            Class::CompoundStmt => {
                self.scoped(node, |this| this.with_children(node, |this, _, child| this.inner_statement(child, true)))
            }
            Class::IfStmt => self.with_children(node, |this, index, child| match index {
                0 => this.condition(child, BranchKind::If),
                _ => this.governed(child),
            }),
            Class::SwitchStmt => self.with_children(node, |this, index, child| match index {
                0 => this.selector(child),
                _ => this.inner_statement(child, false),
            }),
            Class::ForStmt | Class::WhileStmt | Class::DoStmt | Class::AttributedStmt => self.repetition(node),
            Class::LabelStmt | Class::CaseStmt => {
                self.function.labels.insert(node.label);
                self.with_children(node, |this, index, child| match index + 1 == node.children.len() {
                    true => this.inner_statement(child, false),
                    false => this.value(child),
                })
            }
            Class::BreakStmt | Class::ContinueStmt => self.jump(node, None),
            Class::GotoStmt => {
                self.function.is_whole_group = false;
                let jump = Jump { at: node.range.start, is_backward: self.function.labels.contains(&node.label) };
                self.wrap(self.verbatim(node), |probe, cx, text| probe.jump(cx, &jump, text))
            }
            _ => self.rewritten(node),
        }
    }

    /// A statement of a block, or else the one that another governs.
    fn inner_statement(&mut self, node: &Node, is_in_block: bool) -> String {
        let before = match node.class {
            Class::CompoundStmt | Class::LabelStmt | Class::CaseStmt => Vec::new(),
            // A loop's hints may stand on a line of their own.
            Class::AttributedStmt => self.ask(|probe, cx| probe.statement(cx, node.children.last()?.range.start)),
            _ => self.ask(|probe, cx| probe.statement(cx, node.range.start)),
        };
        self.function.unused = node.written_for_effect().range.clone();
        let text = match node.class {
            _ if self.cx.options.stop.is_due() => String::new(),
            Class::DeclStmt => self.part(node, |this| this.declarations(node, is_in_block)),
            Class::ReturnStmt => self.part(node, |this| this.exit(node)),
            _ => self.with_jump_votes(node, |this| this.full_expression(node)),
        };
        match before.join(", ") {
            before if before.is_empty() => text,
            before if is_in_block => format!("{before};\n{text}"),
            before => preceded(&before, &text),
        }
    }

    /// A side of an `if`, or the body of a loop.
    fn governed(&mut self, node: &Node) -> String {
        let text = self.inner_statement(node, false);
        if self.holds_barrier(node) { preceded(AFTER_ADDED_BARRIER, &text) } else { text }
    }

    fn waits(&self, node: &Node) -> bool {
        reach::waits(node) || self.callee(node).is_some_and(|key| self.reach.waiting.contains(key))
    }

    fn holds_barrier(&self, node: &Node) -> bool {
        !self.reach.waiting.is_empty() && node.any(&|inner| self.waits(inner))
    }

    /// An expression that is no part of another, or else a statement.
    fn full_expression(&mut self, node: &Node) -> String {
        match node.class {
            Class::DeclStmt => self.part(node, |this| this.declarations(node, false)),
            _ if !node.spelling.written.is_empty() => self.part(node, |this| this.value(node)),
            _ => self.value(node),
        }
    }

    fn scoped(&mut self, node: &Node, rewrite: impl FnOnce(&mut Self) -> String) -> String {
        let (types, outer) = (self.cx.types.enter(), std::mem::replace(&mut self.function.block, node.range.clone()));
        let text = rewrite(self);
        self.cx.types.leave(types);
        self.function.block = outer;
        text
    }

    /// The condition of a `switch`.
    fn selector(&mut self, node: &Node) -> String {
        let (of, mut code) = (self.type_of(node), String::new());
        let Some(number) = of.number() else { return self.value(node) };
        let text = self.full_expression(node);
        let value = self.cx.hold(&mut code, number, &text);
        let branch =
            Branch { condition: Some(node.range.clone()), at: node.range.start, kind: BranchKind::Switch(&of) };
        format!("({{ {code}{}; }})", self.branch(&branch, value))
    }

    /// A loop, with the hints that stand before it.
    fn repetition(&mut self, outer: &Node) -> String {
        let node = if outer.class == Class::AttributedStmt { outer.children.last().unwrap_or(outer) } else { outer };
        let (condition, body) = match node.class {
            Class::WhileStmt => (0, 1),
            Class::DoStmt => (1, 0),
            Class::ForStmt => (2, 4),
            _ => return self.rewritten(outer),
        };
        let may_multiply = self.cx.program.style == Style::Optimised;
        let increment = (node.class == Class::ForStmt).then(|| node.child(3).range.clone());
        let kind = || BranchKind::Loop { span: node.range.clone(), increment: increment.clone() };
        let text = self.scoped(node, |this| {
            let in_text = node.children.iter().enumerate().filter(|(_, child)| !child.range.is_empty());
            let mut rewrite = |index: usize, child: &Node| match index {
                _ if index == condition && this.holds_barrier(node) => {
                    format!("({AFTER_ADDED_BARRIER}, {})", this.condition(child, kind()))
                }
                _ if index == condition => this.condition(child, kind()),
                _ if index == body => this.governed(child),
                _ => this.full_expression(child),
            };
            let mut edits: Vec<_> =
                in_text.map(|(index, child)| (child.range.clone(), rewrite(index, child))).collect();
            if node.child(condition).range.is_empty() {
                let (branch, at) =
                    (Branch { condition: None, at: node.range.start, kind: kind() }, this.after_first_clause(node));
                edits.push((at..at, this.branch(&branch, "1".into())));
            }
            // The hints stand before the loop itself.
            this.edited(if may_multiply { &outer.range } else { &node.range }.clone(), edits)
        });
        let (span, is_do) = (node.range.clone(), node.class == Class::DoStmt);
        let repetition = Loop { span, is_do, may_be_copied: may_multiply && self.may_be_copied(node) };
        self.wrap(text, |probe, cx, text| probe.repetition(cx, &repetition, text))
    }

    fn may_be_copied(&self, node: &Node) -> bool {
        let forbids = |inner: &Node| match inner.class {
            Class::ForStmt | Class::WhileStmt | Class::DoStmt | Class::LabelStmt | Class::CaseStmt => true,
            Class::GCCAsmStmt => true,
            Class::VarDecl => !inner.word.is_empty(),
            _ => self.waits(inner),
        };
        let runs_once = node.class == Class::DoStmt && self.integer(node.child(1)) == Some(0);
        !runs_once && !node.children.iter().any(|child| child.any(&forbids))
    }

    /// Where the condition of a `for` would stand. A declaration's range holds its semicolon.
    fn after_first_clause(&self, node: &Node) -> usize {
        let first = node.child(0);
        let from =
            if first.class == Class::DeclStmt { first.range.end - 1 } else { first.range.end.max(node.range.start) };
        self.cx.text.get(from..node.range.end).find(';').map_or(from, |length| from + length + 1)
    }

    /// The probes' statements for the end of a function.
    pub fn returning(&mut self, at: usize, value: Option<Held<'_>>) -> String {
        self.gather(|probe, cx| probe.returning(cx, &Return { at, value }))
    }

    fn exit(&mut self, node: &Node) -> String {
        let (source, at) = (node.child(0), node.range.start);
        let (of, mut code) = (self.type_of(source), String::new());
        self.function.is_whole_group = false;
        let type_name = match &of.form {
            _ if node.is_left_out => {
                let before = format!("{{ {STATE}->returned = {UNKNOWN}; {} }}", self.returning(at, None));
                return preceded(&before, &self.value(node));
            }
            Form::Number(number) => number.to_string(),
            Form::Pointer(_) => format!("__typeof__({})", source.spelling.written),
            Form::Record(_) => self.type_name(source),
            Form::Void => {
                let value = format!("({{ {}; {}}})", self.value(source), self.returning(at, None));
                return self.jump(node, Some(value));
            }
            _ => {
                let value = node.children.first().map(|value| self.value(value));
                return preceded(&format!("{{ {} }}", self.returning(at, None)), &self.jump(node, value));
            }
        };
        let (value, region) = self.hold_as(&mut code, &type_name, source);
        code.extend(region.iter().map(|region| format!("{STATE}->returned = {region}; ")));
        code += &self.returning(at, Some(Held { text: &value, of: &of, region: region.as_deref() }));
        self.jump(node, Some(format!("({{ {code}{value}; }})")))
    }
}
