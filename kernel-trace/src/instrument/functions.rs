//! Functions: their added parameters, and the code with which their bodies start.

use std::collections::HashSet;
use std::ops::Range;

use super::expressions::is_copyable;
use super::pointers::{REGION, has_region};
use super::reach::{self, body, key};
use super::recording::{CALL, Event, Held, put};
use super::rewriter::{Edit, Function, Rewriter, STATE};
use crate::front::ast::{Class, Id, Node};
use crate::front::types::Type;
use crate::sites::Kind;

const BUFFER: &str = "__ocldbg_buffer";

pub(super) fn copy_name(name: &str) -> String {
    format!("__ocldbg_traced_{name}")
}

fn parameters(function: &Node) -> impl Iterator<Item = &Node> {
    function.children.iter().filter(|child| child.class == Class::ParmVarDecl)
}

/// The variables whose address is taken, or that code without probes names.
fn escaped(body: &Node) -> HashSet<Id> {
    let mut found = HashSet::new();
    body.walk(&mut |node| {
        if reach::unfollowed(node).flatten().is_some() {
            node.walk(&mut |inner| {
                found.extend(inner.variable().map(|variable| variable.id));
                true
            });
        } else if node.is(Class::UnaryOperator, "&") {
            found.extend(node.child(0).bare().variable().map(|variable| variable.id));
        }
        true
    });
    found
}

impl Rewriter<'_, '_> {
    /// The edits for one declaration of a function.
    pub fn function(&mut self, node: &Node) -> Vec<Edit> {
        let key = key(node);
        self.functions.insert(node.id, key.into());
        let Some(list) = self.text.next_parentheses(node.name_range.end).filter(|list| list.end <= node.range.end)
        else {
            return Vec::new();
        };
        let (reach, mut edits) = (&self.program.reach, Vec::new());
        let (is_entry, is_traced, is_plain) =
            (reach.entries.contains(key), reach.traced.contains(key), reach.plain.contains(key));
        if is_traced {
            edits.push((node.range.start..node.range.start, self.copy_of(node, &list)));
        }
        if is_entry {
            edits.push(self.more_parameters(node, &list, &format!("__global ulong *{BUFFER}")));
            edits.extend(body(node).map(|body| (body.range.clone(), self.kernel_body(node, body))));
        } else if !is_plain {
            edits.extend(body(node).map(|body| (body.range.clone(), ";".into())));
        }
        edits
    }

    fn more_parameters(&self, node: &Node, list: &Range<usize>, more: &str) -> Edit {
        match parameters(node).next() {
            None => (list.clone(), format!("({more})")),
            Some(_) => (list.end - 1..list.end - 1, format!(", {more}")),
        }
    }

    /// The declaration of a function's copy, with its body if the original has one.
    fn copy_of(&mut self, node: &Node, list: &Range<usize>) -> String {
        // A kernel can take no private pointer.
        let is_kernel = self.program.reach.must_be_kernels.contains(key(node));
        let state = if is_kernel { format!("ulong {STATE}_address") } else { format!("__OCLDBG_STATE {STATE}") };
        let with_regions = parameters(node).enumerate().filter(|(_, parameter)| has_region(&self.type_of(parameter)));
        let regions: String = with_regions.map(|(index, _)| format!("{REGION} __ocldbg_from{index}, ")).collect();
        let more = self.more_parameters(node, list, &format!("{regions}{state}, uint {CALL}"));
        let header_end = body(node).map_or(node.range.end, |body| body.range.start);
        let header = if node.has(Class::OpenCLKernelAttr) {
            let list = self.edited(list.clone(), vec![more]);
            format!("{}void {}{list}", if is_kernel { "__kernel " } else { "" }, copy_name(&node.name))
        } else {
            // The copy has effects, which a function that is called `const` or `pure` may lose.
            let promises = node.children.iter().filter(|child| child.class == Class::ConstAttr);
            let mut edits: Vec<_> = promises.map(|promise| (promise.range.clone(), String::new())).collect();
            edits.extend([more, (node.name_range.clone(), copy_name(&node.name))]);
            // An `inline` function links only where it is inlined, and its copy may be too large for that to be chosen.
            let must_inline = node.flag && node.word.is_empty() && !node.has(Class::NoInlineAttr);
            let attribute = if must_inline { "__attribute__((always_inline)) " } else { "" };
            format!("{attribute}{}", self.edited(node.range.start..header_end, edits))
        };
        let Some(body) = body(node) else { return header + ";\n" };
        let mut start = if is_kernel {
            format!("__OCLDBG_STATE {STATE} = (__OCLDBG_STATE){STATE}_address; ")
        } else {
            String::new()
        };
        start += &format!("if (__OCLDBG_RARELY({CALL} != 0)) {}", put(&[CALL.into()]));
        header + &self.body(node, body, true, start, |_, index, _, _| format!("__ocldbg_from{index}")) + "\n"
    }

    fn kernel_body(&mut self, node: &Node, body: &Node) -> String {
        let table = &mut self.program.table;
        table.parameters = table.parameters.max(parameters(node).count());
        let start = format!(
            "__ocldbg_state {STATE}_own; __ocldbg_item {STATE}_self; __OCLDBG_STATE {STATE} = &{STATE}_own; \
             __ocldbg_start({STATE}, &{STATE}_self, {BUFFER}); const uint {CALL} = 0; "
        );
        self.body(node, body, false, start, |this, index, name, of| {
            let (number, size) = this.tag(name, of.pointee().unwrap_or(of), true);
            let base = if of.pointee().is_some() { format!("(ulong){name}") } else { "0".into() };
            let is_global = u8::from(of.pointee().is_some_and(|pointee| pointee.space == Some("__global")));
            format!("__ocldbg_argument({STATE}, {index}, {base}, {number} | (ulong){size} << 32, {is_global})")
        })
    }

    /// `region` gives the region of a parameter, from its place, its name and its type.
    fn body(
        &mut self,
        node: &Node,
        body: &Node,
        is_copy: bool,
        mut start: String,
        region: impl Fn(&mut Self, usize, &str, &Type) -> String,
    ) -> String {
        let (name, position) = (node.name.to_string(), self.origin + node.range.start);
        self.function = Function { name, position, escaped: escaped(body), ..Function::default() };
        let mut events = String::new();
        for (index, parameter) in parameters(node).enumerate().filter(|(_, parameter)| !parameter.name.is_empty()) {
            let (name, of, scope) = (&*parameter.name, self.type_of(parameter), node.range.clone());
            let region = has_region(&of)
                .then(|| region(self, index, name, &of))
                .map(|region| self.hold(&mut start, REGION, &region));
            if is_copyable(&of) {
                let event = Event {
                    extent: Some(scope.clone()),
                    ..Event::new(parameter.name_range.start, Kind::Parameter, name)
                };
                events += &self.record(event, Some(Held { text: name, of: &of, region: region.as_deref() }));
            }
            self.function.scopes.insert(parameter.id, scope);
            if !self.function.escaped.contains(&parameter.id) {
                self.function.shadows.extend(region.map(|region| (parameter.id, region)));
            }
        }
        let text = self.statement(body);
        let end = if is_copy { self.record_exit(body.range.end - 1) } else { String::new() };
        let inside = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(&text);
        format!("{{ {start}{}{events}{inside} {end}}}", self.function.locals)
    }
}
