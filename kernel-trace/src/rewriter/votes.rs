//! Puts in the votes that `convergence.rs` has placed, and puts off the jumps that they are about.

use super::state::{PutOff, Rewriter};
use crate::front::ast::{Class, Node};
use crate::probe::Vote;

impl Rewriter<'_> {
    fn takes_votes(&self) -> bool {
        self.probes.iter().any(|probe| probe.takes_votes())
    }

    fn vote(&mut self, vote: &Vote, text: String) -> String {
        self.wrap(text, |probe, cx, text| probe.vote(cx, vote, text))
    }

    /// Lists the places in a function at which no vote can be held.
    pub fn note_missing_votes(&mut self, function: &Node) {
        for &at in
            self.convergence.gaps.range(function.range.clone()).filter(|_| self.takes_votes()).collect::<Vec<_>>()
        {
            self.cx
                .gap(at, "whether all work-items reach a barrier is not checked after a goto, a switch or an operator");
        }
    }

    /// `text` is what has become of a condition.
    pub fn with_vote(&mut self, condition: &Node, text: String) -> String {
        match self.convergence.conditions.get(&condition.range) {
            Some(vote) => self.vote(vote, text),
            None => text,
        }
    }

    /// Rewrites a statement with `rewrite`, and puts the votes on its jumps after it.
    pub fn with_jump_votes(&mut self, node: &Node, rewrite: impl FnOnce(&mut Self) -> String) -> String {
        let Some(votes) = self.convergence.jumps.get(&node.range).filter(|_| self.takes_votes()) else {
            return rewrite(self);
        };
        let (chosen, label) = (self.cx.fresh(), self.cx.fresh());
        for (number, vote) in (1..).zip(votes) {
            let detour = format!("{chosen} = {number}; goto {label};");
            self.function.put_off.insert(vote.at, PutOff { detour, text: String::new(), declaration: String::new() });
        }
        let (statement, mut before, mut after) = (rewrite(self), format!("int {chosen} = 0; "), String::new());
        for (number, vote) in (1..).zip(votes) {
            let Some(PutOff { text, declaration, .. }) = self.function.put_off.remove(&vote.at) else { continue };
            before += &declaration;
            after += &format!("if ({}) {text}; ", self.vote(vote, format!("{chosen} == {number}")));
        }
        // A statement's range leaves out its semicolon.
        let end = if self.cx.text.get(node.range.clone()).ends_with(['}', ';']) { ";" } else { "" };
        format!("({{ {before}\n{statement};\n{label}: {after}(void)0; }}){end}")
    }

    /// A `break`, a `continue`, or a `return` with the expression for its value.
    pub fn jump(&mut self, node: &Node, value: Option<String>) -> String {
        let keyword = match node.class {
            Class::BreakStmt => "break",
            Class::ContinueStmt => "continue",
            _ => "return",
        };
        let (held, of) = (self.cx.fresh(), self.type_of(node.child(0)));
        let Some(jump) = self.function.put_off.get_mut(&node.range.start) else {
            return format!("{keyword} {}", value.unwrap_or_default());
        };
        jump.text = keyword.into();
        let evaluation = match value {
            Some(value) if self.cx.types.has_size(&of) => {
                jump.declaration = format!("__typeof__({}) {held}; ", node.child(0).spelling.written);
                jump.text = format!("return {held}");
                format!("{held} = {value}; ")
            }
            value => value.map(|value| value + "; ").unwrap_or_default(),
        };
        format!("({{ {evaluation}{} }})", jump.detour)
    }
}
