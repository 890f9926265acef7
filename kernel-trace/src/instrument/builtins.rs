//! Calls of OpenCL's own functions: barriers, and those that touch memory through a pointer or write an image.

use super::expressions::is_copyable;
use super::floats::Operands;
use super::places::{Access, Place};
use super::pointers::Pointer;
use super::recording::{Event, Held};
use super::rewriter::{Rewriter, STATE};
use crate::front::ast::Node;
use crate::front::types::{Form, Number};
use crate::sites::{Kind, Name};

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
/// The starts of the names of those whose result is not made from their arguments alone.
const NOT_ARITHMETIC: [&str; 7] =
    ["read_image", "nan", "work_group_", "sub_group_", "intel_sub_group_", "__builtin", "get_"];

/// A call whose arguments have been evaluated.
struct Call<'a> {
    node: &'a Node,
    name: &'a str,
    code: String,
    arguments: Vec<String>,
    /// For each argument that is a pointer.
    pointers: Vec<Option<Pointer>>,
    operands: Operands,
}

impl Call<'_> {
    fn text(&self) -> String {
        format!("{}({})", self.name, self.arguments.join(", "))
    }
}

/// How many of its pointer's elements a `vload` or `vstore` takes, and how many lie between one offset and the next.
fn vector_lengths(name: &str) -> Option<(usize, usize)> {
    let rest = name.strip_prefix("vload").or_else(|| name.strip_prefix("vstore"))?;
    let digits = rest.trim_start_matches("a_half").trim_start_matches("_half").split('_').next()?;
    let count = if digits.is_empty() { 1 } else { digits.parse().ok()? };
    Some((count, if count == 3 && rest.starts_with('a') { 4 } else { count }))
}

impl Rewriter<'_, '_> {
    pub fn builtin(&mut self, node: &Node, name: &str) -> String {
        let (at, arguments) = (node.range.start, &node.children[1..]);
        let pointers: Vec<_> =
            (0..arguments.len()).filter(|&i| self.type_of(&arguments[i]).pointee().is_some()).collect();
        let is_atomic = name.starts_with("atomic_") || name.starts_with("atom_");
        match (&pointers[..], vector_lengths(name)) {
            _ if matches!(name, "barrier" | "work_group_barrier" | "sub_group_barrier") => {
                let event = self.record(Event::new(at, Kind::Barrier, name), None);
                format!("({{ {event}{}; }})", self.rewritten(node))
            }
            (&[pointer], Some(lengths)) if pointer > 0 => self.vector_access(node, name, pointer, lengths),
            ([0, ..], _) if is_atomic => self.atomic(node, name),
            (&[pointer], _) if TWO_RESULTS.contains(&name) => self.two_results(node, name, pointer),
            ([0, 1], _) if name.starts_with("async_work_group_") && arguments.len() <= 5 => self.copy(node, name),
            ([], _) if name.starts_with("write_image") => self.image_write(node, name),
            _ => {
                if !pointers.is_empty() && !HARMLESS.contains(&name) {
                    self.gap(at, format!("what {name} does through its pointers is not checked"));
                }
                self.plain_call(node, name)
            }
        }
    }

    fn plain_call(&mut self, node: &Node, name: &str) -> String {
        let is_arithmetic = !NOT_ARITHMETIC.iter().any(|start| name.starts_with(start));
        match self.number_of(node) {
            Some(number) if number.is_float() && is_arithmetic && self.program.options.finds_not_finite => {
                let call = self.evaluate(node, name);
                self.checked_float(node, call.code.clone(), &call.text(), number, &call.operands)
            }
            // A compiler's own function may need a constant.
            _ => self.with_children(node, |this, _, argument| {
                match name.starts_with("__") && this.is_constant(argument) {
                    true => this.verbatim(argument),
                    false => this.value(argument),
                }
            }),
        }
    }

    fn evaluate<'a>(&mut self, node: &'a Node, name: &'a str) -> Call<'a> {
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

    /// Checks `count` elements of a pointer argument, from element `first` on. Gives them, and the guard of their access.
    fn elements(
        &mut self,
        call: &mut Call<'_>,
        index: usize,
        verb: &'static str,
        first: &str,
        count: &str,
    ) -> (Place, String) {
        let held = call.pointers[index].as_ref().expect("it was found among the pointers");
        let element = format!("sizeof(*{})", held.text);
        let (skipped, size) = (format!("({first}) * {element}"), format!("({count}) * {element}"));
        let (base, at) = (call.node.child(index + 1).before_conversions(), call.node.range.start);
        let span = self.span(base, held, &skipped, &size, Access { verb, node: call.node });
        let address = format!("(ulong){} + {skipped}", held.text);
        let guard = span.guard(self, &mut call.code);
        if verb != "reads" {
            let wrote = self.note_span_writer(at, &span, &address, &size);
            call.code += &format!("{guard}{{ {wrote}}} ");
        }
        (span, guard)
    }

    /// Makes the call under a guard. `then` gives the statements that follow it there, from the name of its result.
    fn guarded(
        &mut self,
        mut call: Call<'_>,
        guard: &str,
        then: impl FnOnce(&mut Self, Option<(&str, Number)>) -> String,
    ) -> String {
        let Some(number) = self.number_of(call.node) else {
            return format!("({{ {}{guard}{{ {}; {}}} }})", call.code, call.text(), then(self, None));
        };
        let result = self.hold(&mut call.code, number, "0");
        let then = then(self, Some((&result, number)));
        format!("({{ {}{guard}{{ {result} = {}; {then}}} {result}; }})", call.code, call.text())
    }

    /// Records an argument as the value of an event.
    fn record_argument(&mut self, call: &mut Call<'_>, index: usize, event: Event) -> String {
        let of = self.type_of(call.node.child(index + 1));
        let Some(number) = of.number() else { return String::new() };
        let value = self.hold(&mut call.code, number, &call.arguments[index]);
        self.record(event, Some(Held { text: &value, of: &of, region: None }))
    }

    fn vector_access(&mut self, node: &Node, name: &str, pointer: usize, (count, stride): (usize, usize)) -> String {
        let (mut call, is_store) = (self.evaluate(node, name), name.starts_with("vstore"));
        let (first, verb) =
            (format!("(ulong){} * {stride}", call.arguments[pointer - 1]), if is_store { "writes" } else { "reads" });
        let (span, guard) = self.elements(&mut call, pointer, verb, &first, &count.to_string());
        let event =
            if is_store { self.record_argument(&mut call, 0, span.event(node.range.start)) } else { String::new() };
        self.guarded(call, &guard, |_, _| event)
    }

    fn atomic(&mut self, node: &Node, name: &str) -> String {
        let (mut call, of) = (self.evaluate(node, name), self.type_of(node));
        let verb = if name.starts_with("atomic_load") { "reads" } else { "updates" };
        let (span, mut guard) = self.elements(&mut call, 0, verb, "0", "1");
        if call.pointers.get(1).is_some_and(Option::is_some) {
            guard += &self.elements(&mut call, 1, verb, "0", "1").1;
        }
        let event = span.event(node.range.start);
        if of.number().is_none() && call.arguments.len() > 1 {
            let event = self.record_argument(&mut call, 1, event);
            return self.guarded(call, &guard, |_, _| event);
        }
        self.guarded(call, &guard, |this, result| {
            this.record(
                Event { kind: Kind::Atomic, ..event },
                result.map(|(text, _)| Held { text, of: &of, region: None }),
            )
        })
    }

    fn two_results(&mut self, node: &Node, name: &str, pointer: usize) -> String {
        let mut call = self.evaluate(node, name);
        let (span, guard) = self.elements(&mut call, pointer, "writes", "0", "1");
        let of = self.type_of(node.child(pointer + 1)).pointee().cloned().unwrap_or_default();
        let second = Held { text: &format!("(*{})", call.arguments[pointer]), of: &of, region: None };
        let (event, operands) = (self.record(span.event(node.range.start), Some(second)), call.operands.clone());
        self.guarded(call, &guard, |this, result| {
            event
                + &result.map(|(result, number)| this.check_finite(node, result, number, &operands)).unwrap_or_default()
        })
    }

    /// The whole group must make the call, so a bad one is made with nothing to copy.
    fn copy(&mut self, node: &Node, name: &str) -> String {
        let mut call = self.evaluate(node, name);
        let count = self.hold(&mut call.code, "ulong", &call.arguments[2]);
        let stride = if call.arguments.len() == 5 { call.arguments[3].clone() } else { "1".into() };
        let mut guard = String::new();
        for (index, verb) in [(0, "writes"), (1, "reads")] {
            let is_global =
                self.type_of(node.child(index + 1)).pointee().is_some_and(|to| to.space == Some("__global"));
            let length = if is_global { format!("{count} ? ({count} - 1) * {stride} + 1 : 0") } else { count.clone() };
            guard += &self.elements(&mut call, index, verb, "0", &length).1;
        }
        self.gap(node.range.start, format!("the values that {name} copies are not recorded"));
        call.arguments[2] = self.hold(&mut call.code, "size_t", "0");
        format!("({{ {}{guard}{} = {count}; {}; }})", call.code, call.arguments[2], call.text())
    }

    fn image_write(&mut self, node: &Node, name: &str) -> String {
        let (at, image) = (node.range.start, node.child(1));
        let kinds = [("image1d_t", 1), ("image2d_t", 2), ("image3d_t", 3)];
        let spelling = image.spelling.resolved.as_ref().unwrap_or(&image.spelling.written);
        let dimensions = kinds.into_iter().find(|(kind, _)| spelling.ends_with(kind)).map(|(_, count)| count);
        let is_simple =
            node.children.len() == 4 && image.bare().variable().is_some() && self.type_of(image).form == Form::Image;
        let (Some(dimensions), Some(coordinates)) = (dimensions.filter(|_| is_simple), self.number_of(node.child(2)))
        else {
            self.gap(at, "a write to this kind of image is not followed");
            return self.rewritten(node);
        };
        let mut call = self.evaluate(node, name);
        let point = self.hold(&mut call.code, coordinates, &call.arguments[1]);
        let mut event = Event { name: Name::of(self.quote(image)), ..Event::new(at, Kind::Store, "") };
        let (mut checks, mut pixel) = (Vec::new(), String::from("0"));
        let axes =
            super::recording::lanes(&point, coordinates).into_iter().zip(["width", "height", "depth"]).take(dimensions);
        let axes: Vec<_> =
            axes.map(|(index, side)| (index, side, format!("get_image_{side}({})", call.arguments[0]))).collect();
        for (number, (index, side, length)) in axes.iter().enumerate() {
            let array = format!("the {side} of {}", self.quote(image));
            checks.push(self.check_index(Access { verb: "writes", node }, array, index, length));
            event
                .name
                .push_index(if number == 0 { "[" } else { ", " }, if number + 1 == dimensions { "]" } else { "" });
            event.words.push(index.clone());
        }
        axes.iter().rev().for_each(|(index, _, length)| pixel = format!("({pixel}) * (ulong){length} + {index}"));
        let mut then = self.record_argument(&mut call, 2, event);
        if let Some(region) = self.shadow(image).filter(|_| self.program.options.finds_writers) {
            then += &format!("if ({region}.tag == {STATE}->watched.tag) {}", self.note_writer(at, &pixel, "1"));
        }
        self.guarded(call, &format!("if ({}) ", checks.join(" && ")), |_, _| then)
    }
}
