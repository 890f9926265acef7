//! Calls of OpenCL's own functions: barriers, and those that touch memory through a pointer.

use super::accesses::access_to;
use super::pointers::Pointer;
use super::state::{Rewriter, is_copyable};
use crate::front::ast::Node;
use crate::front::types::Number;
use crate::probe::{
    Access, Barrier, Dereference, Held, Mode, Operand, Operation, Operator, Ordering, Root, Spelling, Transfer,
};

/// They give a second result through their last argument.
const TWO_RESULTS: [&str; 6] = ["fract", "frexp", "lgamma_r", "modf", "remquo", "sincos"];
/// They take a pointer, and make no access through it that could be out of bounds.
const HARMLESS: [&str; 9] = [
    "printf",
    "prefetch",
    "wait_group_events",
    "to_global",
    "to_local",
    "to_private",
    "get_fence",
    "__builtin_nanf",
    "__builtin_nan",
];

/// A call whose arguments have been evaluated.
pub(super) struct Call<'a> {
    node: &'a Node,
    name: &'a str,
    pub code: String,
    pub arguments: Vec<String>,
    /// For each argument that is a pointer.
    pointers: Vec<Option<Pointer>>,
    operands: Vec<Operand>,
}

impl Call<'_> {
    fn text(&self) -> String {
        format!("{}({})", self.name, self.arguments.join(", "))
    }
}

/// Which of a pointer's elements a function takes.
struct Elements<'a> {
    first: &'a str,
    count: &'a str,
    /// The first must be aligned for so many.
    aligned_for: usize,
}

const ONE: Elements<'_> = Elements { first: "0", count: "1", aligned_for: 1 };

/// How many of its pointer's elements a `vload` or `vstore` takes, and how many lie between one offset and the next.
fn vector_lengths(name: &str) -> Option<(usize, usize)> {
    let rest = name.strip_prefix("vload").or_else(|| name.strip_prefix("vstore"))?;
    let digits = rest.trim_start_matches("a_half").trim_start_matches("_half").split('_').next()?;
    let count = if digits.is_empty() { 1 } else { digits.parse().ok()? };
    Some((count, if count == 3 && rest.starts_with('a') { 4 } else { count }))
}

impl Rewriter<'_> {
    pub fn builtin(&mut self, node: &Node, name: &str) -> String {
        let (at, arguments) = (node.range.start, &node.children[1..]);
        let pointers: Vec<_> =
            (0..arguments.len()).filter(|&i| self.type_of(&arguments[i]).pointee().is_some()).collect();
        let is_atomic = name.starts_with("atomic_") || name.starts_with("atom_");
        let is_fence = name.ends_with("mem_fence") || name == "atomic_work_item_fence";
        let is_collective =
            ["work_group_", "sub_group_", "intel_sub_group_"].iter().any(|start| name.starts_with(start));
        let ordering = match () {
            () if is_fence => Ordering::WorkItem,
            () if name.contains("sub_group") => Ordering::SubGroup,
            () => Ordering::Group,
        };
        match (&pointers[..], vector_lengths(name)) {
            _ if matches!(name, "barrier" | "work_group_barrier" | "sub_group_barrier") || is_fence => {
                let call = self.evaluate(node, name);
                let barrier = Barrier {
                    at,
                    name,
                    ordering,
                    result: None,
                    flags: Some(call.arguments.first().map_or("0", String::as_str)),
                };
                format!("({{ {}{}; __OCLDBG_AFTER_BARRIER; }})", call.code, self.barrier(&barrier, call.text()))
            }
            _ if is_collective && pointers.is_empty() || name == "wait_group_events" => {
                let text = self.plain_call(node, name);
                self.barrier(&Barrier { at, name, ordering, flags: None, result: self.number_of(node) }, text)
            }
            (&[pointer], Some(lengths)) if pointer > 0 => self.vector_access(node, name, pointer, lengths),
            ([0, ..], _) if is_atomic => self.atomic(node, name),
            (&[pointer], _) if TWO_RESULTS.contains(&name) => self.two_results(node, name, pointer),
            ([0, 1], _) if name.starts_with("async_work_group_") && arguments.len() <= 5 => self.copy(node, name),
            ([], _) if name.starts_with("read_image") || name.starts_with("write_image") => self.pixel(node, name),
            _ => {
                if !pointers.is_empty() && !HARMLESS.contains(&name) {
                    self.cx.gap(at, format!("what {name} does through its pointers is not checked"));
                    pointers.iter().for_each(|&pointer| self.note_unseen_writes(&arguments[pointer]));
                }
                self.plain_call(node, name)
            }
        }
    }

    fn barrier(&mut self, barrier: &Barrier<'_>, text: String) -> String {
        self.wrap(text, |probe, cx, text| probe.barrier(cx, barrier, text))
    }

    /// A call as arithmetic, if it gives a number.
    fn operation<'n>(&self, node: &Node, name: &'n str) -> Option<Operation<'n>> {
        Some(Operation { span: node.range.clone(), operator: Operator::Function(name), result: self.number_of(node)? })
    }

    pub fn plain_call(&mut self, node: &Node, name: &str) -> String {
        if let Some(operation) = self.operation(node, name).filter(|operation| self.is_watched(operation)) {
            let call = self.evaluate(node, name);
            return self.watched(&operation, call.code.clone(), &call.text(), &call.operands);
        }
        // A compiler's own function may need a constant.
        self.with_children(node, |this, _, argument| match name.starts_with("__") && this.is_constant(argument) {
            true => this.verbatim(argument),
            false => this.value(argument),
        })
    }

    pub fn evaluate<'n>(&mut self, node: &'n Node, name: &'n str) -> Call<'n> {
        let (mut code, mut arguments, mut pointers, mut operands) = (String::new(), Vec::new(), Vec::new(), Vec::new());
        for argument in &node.children[1..] {
            let of = self.type_of(argument);
            let pointer = of.pointee().map(|_| self.hold_pointer(&mut code, argument.before_conversions()));
            arguments.push(match &pointer {
                Some(pointer) => pointer.text.clone(),
                None if is_copyable(&of) => self.operand(&mut code, argument, false, &mut operands),
                None => self.value(argument),
            });
            pointers.push(pointer);
        }
        Call { node, name, code, arguments, pointers, operands }
    }

    /// What a call does through one of its arguments.
    fn access(&self, call: &Call<'_>, index: usize, mode: Mode, elements: Elements<'_>) -> Access {
        let Pointer { text, region } = call.pointers[index].as_ref().expect("it was found among the pointers");
        let (base, element) = (call.node.child(index + 1).before_conversions(), format!("sizeof(*{text})"));
        let (size, is_aligned) =
            (format!("({}) * {element}", elements.count), elements.aligned_for == 1 && self.is_on_element(base));
        let space = self.type_of(base).pointee().and_then(|pointee| pointee.space);
        let dereference = Dereference {
            space,
            span: base.range.clone(),
            pointer: text.clone(),
            region: region.clone(),
            subscript: None,
            skipped: format!("({}) * {element}", elements.first),
            size: size.clone(),
            alignment: (!is_aligned).then(|| format!("{} * {element}", elements.aligned_for)),
        };
        access_to((mode, &call.node.range), space, Root::Pointer(dereference), size)
    }

    /// Makes the call under a guard. `then` gives the statements that follow it there, from its result.
    pub fn guarded(
        &mut self,
        mut call: Call<'_>,
        guard: &str,
        then: impl FnOnce(&mut Self, Option<Held<'_>>) -> String,
    ) -> String {
        let of = self.type_of(call.node);
        let Some(number) = of.number() else {
            return format!("({{ {}{guard}{{ {}; {}}} }})", call.code, call.text(), then(self, None));
        };
        let result = self.cx.hold(&mut call.code, number, "0");
        let then = then(self, Some(Held::new(&result, &of)));
        format!("({{ {}{guard}{{ {result} = {}; {then}}} {result}; }})", call.code, call.text())
    }

    /// The probes' statements for an access that stores an argument, as the function receives it.
    pub fn stores_argument(&mut self, call: &mut Call<'_>, index: usize, access: &Access) -> String {
        let of = self.type_of(call.node.child(index + 1));
        let value = of.number().map(|number| self.cx.hold(&mut call.code, number, &call.arguments[index]));
        self.accessed(access, Transfer { loaded: None, stored: value.as_ref().map(|text| Held::new(text, &of)) })
    }

    /// The probes' statements for an access after which the stored value can be read through a pointer argument.
    fn stores_through(&mut self, call: &Call<'_>, index: usize, access: &Access) -> String {
        let of = self.type_of(call.node.child(index + 1)).pointee().cloned().unwrap_or_default();
        let value = format!("(*{})", call.arguments[index]);
        self.accessed(access, Transfer { loaded: None, stored: Some(Held::new(&value, &of)) })
    }

    fn vector_access(&mut self, node: &Node, name: &str, pointer: usize, (count, stride): (usize, usize)) -> String {
        let mut call = self.evaluate(node, name);
        let mode = if name.starts_with("vstore") { Mode::Store } else { Mode::Load };
        let (first, count) = (&format!("(ulong){} * {stride}", call.arguments[pointer - 1]), &count.to_string());
        let aligned_for = if name.contains("a_half") { stride } else { 1 };
        let access = self.access(&call, pointer, mode, Elements { first, count, aligned_for });
        let guard = self.guard(&mut call.code, &access);
        if mode == Mode::Load {
            return self
                .guarded(call, &guard, |this, loaded| this.accessed(&access, Transfer { loaded, stored: None }));
        }
        let mut then = self.stores_argument(&mut call, 0, &access);
        // What a float has become as a half shows only when it is read again.
        if let Some(from) = self.number_of(node.child(1)).filter(|_| name.contains("_half")) {
            let result = Number { scalar: "float", bits: 32, ..from };
            let operation = Operation { span: node.range.clone(), operator: Operator::Function(name), result };
            if self.is_watched(&operation) {
                let load = name.split("_rt").next().unwrap_or(name).replace("vstore", "vload");
                let value = self.cx.hold(&mut then, from, &call.arguments[0]);
                let stored = self.cx.hold(&mut then, result, &format!("{load}({})", call.arguments[1..].join(", ")));
                then += &self.computed(&operation, &[(value, from)], &stored);
            }
        }
        self.guarded(call, &guard, |_, _| then)
    }

    fn atomic(&mut self, node: &Node, name: &str) -> String {
        let is_result_used = node.range != self.function.unused;
        if is_result_used || ["xchg", "exchange", "store"].iter().any(|word| name.contains(word)) {
            self.cx.note_free_order(node.range.start);
        }
        let mut call = self.evaluate(node, name);
        let mode = match self.number_of(node) {
            None => Mode::Store,
            Some(_) if name.starts_with("atomic_load") => Mode::Load,
            Some(_) => Mode::Update,
        };
        let spelling = match name {
            "atomic_init" => Spelling::Plain,
            _ => Spelling::Atomic { function: name.into(), operands: call.operands.clone(), is_result_used },
        };
        let access = Access { spelling, ..self.access(&call, 0, mode, ONE) };
        let mut guard = self.guard(&mut call.code, &access);
        if mode == Mode::Store && !name.starts_with("atomic_flag") {
            let then = self.stores_argument(&mut call, 1, &access);
            return self.guarded(call, &guard, |_, _| then);
        }
        if call.pointers.get(1).is_none_or(Option::is_none) {
            return self
                .guarded(call, &guard, |this, loaded| this.accessed(&access, Transfer { loaded, stored: None }));
        }
        // A comparison gives only whether it held. Either way, what it found is then in the place of what was expected.
        let expected = self.access(&call, 1, mode, ONE);
        guard += &self.guard(&mut call.code, &expected);
        let (on_failure, found) = (self.stores_through(&call, 1, &expected), format!("(*{})", call.arguments[1]));
        let of = self.type_of(node.child(2)).pointee().cloned().unwrap_or_default();
        let then = self.accessed(&access, Transfer { loaded: Some(Held::new(&found, &of)), stored: None });
        self.guarded(call, &guard, |_, held| {
            format!("{then}if (!{}) {{ {on_failure}}} ", held.map_or("1", |it| it.text))
        })
    }

    fn two_results(&mut self, node: &Node, name: &str, pointer: usize) -> String {
        let mut call = self.evaluate(node, name);
        let access = self.access(&call, pointer, Mode::Store, ONE);
        let (guard, second) = (self.guard(&mut call.code, &access), self.stores_through(&call, pointer, &access));
        let (operation, operands) = (self.operation(node, name), call.operands.clone());
        self.guarded(call, &guard, |this, result| {
            let first =
                operation.zip(result).map(|(operation, result)| this.computed(&operation, &operands, result.text));
            second + &first.unwrap_or_default()
        })
    }

    /// The whole group must make the call, so a bad one is made with nothing to copy. The probes hear of it as it starts.
    fn copy(&mut self, node: &Node, name: &str) -> String {
        let mut call = self.evaluate(node, name);
        let count = self.cx.hold(&mut call.code, "ulong", &call.arguments[2]);
        let stride = if call.arguments.len() == 5 { call.arguments[3].clone() } else { "1".into() };
        let (mut guard, mut then) = (String::new(), String::new());
        for (index, mode) in [(0, Mode::Store), (1, Mode::Load)] {
            let is_global = self.type_of(node.child(index + 1)).pointee().and_then(|to| to.space) == Some("__global");
            let length = if is_global { format!("{count} ? ({count} - 1) * {stride} + 1 : 0") } else { count.clone() };
            let (size, stride) = (format!("sizeof(*{})", call.arguments[index]), if is_global { &stride } else { "1" });
            let spelling = Spelling::Copy { count: count.clone(), size, stride: stride.into() };
            let access = Access { spelling, ..self.access(&call, index, mode, Elements { count: &length, ..ONE }) };
            guard += &self.guard(&mut call.code, &access);
            then += &self.accessed(&access, Transfer::default());
        }
        if self.cx.options.records_events || self.cx.options.sums_up_buffers {
            self.cx.gap(node.range.start, format!("the values that {name} copies are not recorded"));
        }
        call.arguments[2] = self.cx.hold(&mut call.code, "size_t", "0");
        format!("({{ {}{guard}{{ {} = {count}; {then}}} {}; }})", call.code, call.arguments[2], call.text())
    }
}
