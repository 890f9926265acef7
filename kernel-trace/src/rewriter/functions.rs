//! Functions: their added parameters, and the code with which their bodies start.

use std::collections::HashSet;
use std::ops::Range;

use super::convergence::Convergence;
use super::pointers::has_region;
use super::reach::{self, Reach, body, key};
use super::state::{Edit, Function, Rewriter, copy_name, is_copyable};
use super::unset::unset_variables;
use crate::front::PART;
use crate::front::ast::{Class, Id, Node};
use crate::front::types::Type;
use crate::probe::{Context, FunctionText, Held, Probe, REGION, STATE};

const BUFFER: &str = "__ocldbg_buffer";

/// The text of a unit with probes.
pub(crate) fn rewrite<'a>(
    number: usize,
    root: &Node,
    cx: Context<'a>,
    studies: (&'a Reach, &'a Convergence),
    probes: &'a mut [Box<dyn Probe>],
) -> String {
    let (whole, mut edits) = (0..cx.text.as_str().len(), Vec::new());
    let mut rewriter = Rewriter::new(number, cx, studies, probes);
    for declaration in &root.children {
        match declaration.class {
            Class::FunctionDecl => edits.extend(rewriter.function(declaration)),
            _ => rewriter.declare(declaration),
        }
    }
    let text = rewriter.edited(whole, edits);
    if !rewriter.cx.options.marks_parts {
        return text;
    }
    text.split_inclusive('\n').filter(|line| !line.starts_with("#line ") || line.contains(PART)).collect()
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

/// The variables that stand to the left of a `=`.
fn assigned(body: &Node) -> HashSet<Id> {
    let mut found = HashSet::new();
    body.walk(&mut |node| {
        let target = node.child(0).bare().variable().filter(|_| node.is(Class::BinaryOperator, "="));
        found.extend(target.map(|variable| variable.id));
        true
    });
    found
}

impl Rewriter<'_> {
    /// The edits for one declaration of a function.
    pub fn function(&mut self, node: &Node) -> Vec<Edit> {
        let key = key(node);
        self.functions.insert(node.id, key.into());
        let Some(list) = self.cx.text.next_parentheses(node.name_range.end).filter(|list| list.end <= node.range.end)
        else {
            return Vec::new();
        };
        let (reach, mut edits) = (self.reach, Vec::new());
        let (is_entry, is_traced, is_plain) =
            (reach.entries.contains(key), reach.traced.contains(key), reach.plain.contains(key));
        if is_traced {
            edits.push((node.range.start..node.range.start, self.part(node, |this| this.copy_of(node, &list))));
        } else if let Some(reason) = reach::unfollowed(node).flatten().filter(|_| is_plain) {
            self.cx.function.name = node.name.to_string();
            self.cx.gap(node.name_range.start, reason);
        }
        if is_entry {
            let size = self.cx.options.sub_group_sizes.get(&*node.name).filter(|_| reach.has_sub_groups);
            let attribute = size.map_or("__OCLDBG_KERNEL ".into(), |size| format!("__OCLDBG_SUB_GROUP_SIZE({size}) "));
            edits.push((node.name_range.start..node.name_range.start, attribute));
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
        let is_kernel = self.reach.must_be_kernels.contains(key(node));
        let state = if is_kernel { format!("ulong {STATE}_address") } else { format!("__OCLDBG_STATE {STATE}") };
        let with_regions = parameters(node).enumerate().filter(|(_, parameter)| has_region(&self.type_of(parameter)));
        let regions: String = with_regions.map(|(index, _)| format!("{REGION} __ocldbg_from{index}, ")).collect();
        let of_probes = self.probes.iter().map(|probe| probe.source().parameter).filter(|text| !text.is_empty());
        let of_probes: String = of_probes.map(|parameter| format!(", {parameter}")).collect();
        let more = self.more_parameters(node, list, &format!("{regions}{state}{of_probes}"));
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
            // In a small kernel, one call would also keep the work-item's state out of registers.
            let is_small = self.cx.program.is_small;
            let must_inline = (node.flag && node.word.is_empty() || is_small) && !node.has(Class::NoInlineAttr);
            let may_inline =
                self.cx.is_inlined() || node.has(Class::AlwaysInlineAttr) || self.reach.waiting.contains(key(node));
            let attribute = match () {
                () if must_inline => "__attribute__((always_inline)) ",
                () if !may_inline => "__OCLDBG_CALLED ",
                () => "",
            };
            format!("{attribute}{}", self.edited(node.range.start..header_end, edits))
        };
        let Some(body) = body(node) else { return header + ";\n" };
        let start = if is_kernel {
            format!("__OCLDBG_STATE {STATE} = (__OCLDBG_STATE){STATE}_address; ")
        } else {
            String::new()
        };
        header + &self.body(node, body, true, start, |_, index, _, _| format!("__ocldbg_from{index}")) + "\n"
    }

    fn kernel_body(&mut self, node: &Node, body: &Node) -> String {
        let mut region = |parameter: &Node| {
            let of = self.type_of(parameter);
            self.new_region(&parameter.name, of.pointee().unwrap_or(&of), true)
        };
        let numbers: Vec<_> = parameters(node).map(&mut region).collect();
        let (first, count) = (numbers.first().unwrap_or(&0), numbers.len());
        self.cx.program.parameters = self.cx.program.parameters.max(count);
        let start = format!(
            "__ocldbg_state {STATE}_own; __ocldbg_item {STATE}_self; __OCLDBG_STATE {STATE} = &{STATE}_own; \
             __ocldbg_start({STATE}, &{STATE}_self, {BUFFER}, {first}, {count}); "
        );
        self.body(node, body, false, start, |this, index, name, of| {
            let tag = this.tag(numbers[index], name, of.pointee().unwrap_or(of), true);
            let base = if of.pointee().is_some() { format!("(ulong){name}") } else { "0".into() };
            let is_global = u8::from(of.pointee().is_some_and(|pointee| pointee.space == Some("__global")));
            format!("__ocldbg_argument({STATE}, {index}, {base}, {tag}, {is_global})")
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
        self.cx.function = FunctionText {
            name: node.name.to_string(),
            position: self.cx.positions(&body.range).start,
            ..FunctionText::default()
        };
        self.note_missing_votes(node);
        self.function = Function {
            escaped: escaped(body),
            assigned: assigned(body),
            block: node.range.clone(),
            unset: unset_variables(body),
            is_whole_group: !is_copy,
            ..Function::default()
        };
        start += &self.gather(|probe, cx| probe.entered(cx, is_copy));
        let mut declared = String::new();
        for (index, parameter) in parameters(node).enumerate().filter(|(_, parameter)| !parameter.name.is_empty()) {
            let (name, of) = (&*parameter.name, self.type_of(parameter));
            let region = has_region(&of)
                .then(|| region(self, index, name, &of))
                .map(|region| self.cx.hold(&mut start, REGION, &region));
            self.declare_private(parameter);
            let value = is_copyable(&of).then_some(Held { text: name, of: &of, region: region.as_deref() });
            if !is_copy && of.pointee().is_some_and(|pointee| pointee.space == Some("__local")) {
                self.function.unset.insert(parameter.id);
            }
            declared += &self.declared(parameter, value);
            if !is_copy {
                self.note_on_element(parameter);
            }
            if !self.function.escaped.contains(&parameter.id) {
                self.function.shadows.extend(region.map(|region| (parameter.id, region)));
            }
        }
        let text = self.statement(body);
        let end =
            if is_copy { self.returning(body.range.end - 1, None) } else { self.gather(|probe, cx| probe.ended(cx)) };
        // Some pragmas must open the block.
        let first = body.children.first().map_or(body.range.end - 1, |first| first.range.start);
        let (head, rest) = text[..text.len() - 1].split_at(first.max(body.range.start + 1) - body.range.start);
        format!("{head}{start}{}{declared}\n{rest} {end}}}", self.cx.function.locals)
    }
}
