//! Loads and stores that are spelled as lvalues. One that a probe's guard refuses is not made: a load then gives zeros.

use std::ops::Range;

use super::pointers::{Pointer, keeps_to_its_length};
use super::state::{Rewriter, is_copyable, type_like};
use crate::front::ast::{Class, Node};
use crate::front::types::{Form, Type};
use crate::probe::{Access, Dereference, Held, Mode, Part, Root, STATE, Spelling, Step, Transfer, bits, from_bits};

/// Whether the access that is under way has been refused.
const REFUSED: &str = "__ocldbg->is_refused";

/// An lvalue whose operands have been evaluated.
pub(super) struct Place {
    /// The statements that evaluate them.
    setup: String,
    pub text: String,
    pub access: Access,
}

impl Place {
    /// The type of a variable that can hold its value.
    pub fn value_type(&self, of: &Type) -> String {
        of.number().map_or_else(|| type_like(&self.text), |number| number.to_string())
    }
}

/// What is done to an lvalue, and where the source says so.
pub(super) type Use<'a> = (Mode, &'a Range<usize>);

pub(super) fn access_to((mode, span): Use<'_>, space: Option<&'static str>, root: Root, size: String) -> Access {
    let (space, part) = (space.unwrap_or("__private"), Part::whole(size));
    Access { span: span.clone(), mode, spelling: Spelling::Plain, space, root, steps: Vec::new(), part }
}

impl Rewriter<'_> {
    /// Appends to `code` whether an access may be made, and gives the prefix of a statement that makes it.
    pub fn guard(&mut self, code: &mut String, access: &Access) -> String {
        let conditions: Vec<_> = self.probes.iter_mut().flat_map(|probe| probe.guards(&mut self.cx, access)).collect();
        let all = match &conditions[..] {
            [] => return String::new(),
            [earlier @ .., last] if !earlier.is_empty() && !self.cx.is_inlined() => {
                code.extend(earlier.iter().map(|condition| format!("{REFUSED} |= !({condition}); ")));
                format!(
                    "({{ int __ocldbg_last = {last}; __ocldbg_last &= !{REFUSED}; {REFUSED} = 0; __ocldbg_last; }})"
                )
            }
            _ => conditions.iter().map(|condition| format!("({condition})")).collect::<Vec<_>>().join(" && "),
        };
        format!("if ({}) ", self.cx.hold(code, "int", &all))
    }

    /// The statements that move a value between a place and a variable, and run `then`, if the place's `guard` allows.
    ///
    /// A CPU runtime takes time that grows far faster than the branches among a kernel's barriers. So where probes are calls,
    /// a scalar is moved by a call too.
    pub fn transfer(
        &mut self,
        guard: &str,
        place: &Place,
        (mode, variable): (Mode, &str),
        of: &Type,
        then: &str,
    ) -> String {
        let Place { text, access, .. } = place;
        let is_lane = |step: &Step| matches!(step, Step::Subscript { is_array: false, .. });
        let has_address = access.part.lanes.is_none()
            && !access.steps.iter().any(is_lane)
            && matches!(access.root, Root::Variable { .. } | Root::Pointer(_));
        let scalar =
            of.number().filter(|number| number.lanes == 1 && number.bits > 1 && has_address && !self.cx.is_inlined());
        let Some((number, condition)) = scalar.zip(guard.strip_prefix("if ")) else {
            let (to, from) = if mode == Mode::Load { (variable, &**text) } else { (&**text, variable) };
            return format!("{guard}{{ {to} = {from}; {then}}} {}", self.pace());
        };
        let (space, size) = (access.space, number.bits / 8);
        let moved = match mode {
            Mode::Load => format!(
                "{variable} = {}",
                from_bits(&format!("__ocldbg_load{space}({STATE}, &{text}, {size})"), number)
            ),
            _ => format!("__ocldbg_store{space}({STATE}, &{text}, {size}, {})", bits(variable, number)),
        };
        format!("{REFUSED} = !{condition}; {moved}; {then}{REFUSED} = 0; {}", self.pace())
    }

    /// The same, after the evaluation of a place's operands.
    pub fn reach_place(&mut self, code: &mut String, place: &Place) -> String {
        *code += &place.setup;
        self.guard(code, &place.access)
    }

    /// The probes' statements for an access that has been made.
    pub fn accessed(&mut self, access: &Access, values: Transfer<'_>) -> String {
        self.gather(|probe, cx| probe.accessed(cx, access, values))
    }

    pub fn load(&mut self, node: &Node) -> String {
        let (place, of, mut code) = (self.place(node, (Mode::Load, &node.range)), self.type_of(node), String::new());
        let (guard, value) = (self.reach_place(&mut code, &place), self.cx.fresh());
        let can_be_held = is_copyable(&of) && self.cx.types.has_size(&of);
        let region = self.shadow(node);
        let loaded = can_be_held.then_some(Held { text: &value, of: &of, region: region.as_deref() });
        let then = self.accessed(&place.access, Transfer { loaded, stored: None });
        if code.is_empty() && then.is_empty() {
            return place.text;
        } else if !can_be_held {
            if !guard.is_empty() {
                self.cx
                    .gap(node.range.start, "a bad read of an event, an atomic or the like is reported, and still made");
            }
            return format!("({{ {code}{guard}{{ {then}}} {}; }})", place.text);
        }
        let (type_name, zero) = (place.value_type(&of), if of.number().is_some() { "0" } else { "{0}" });
        let load = self.transfer(&guard, &place, (Mode::Load, &value), &of, &then);
        format!("({{ {code}{type_name} {value} = {zero}; {load}{value}; }})")
    }

    pub fn assignment(&mut self, node: &Node) -> String {
        let (target, source, of) = (node.child(0), node.child(1), self.type_of(node));
        let (place, mut code) = (self.place(target, (Mode::Store, &target.range)), String::new());
        if !is_copyable(&of) {
            let (guard, then) =
                (self.reach_place(&mut code, &place), self.accessed(&place.access, Transfer::default()));
            let (text, result) =
                (&place.text, if guard.is_empty() { format!("{}; ", place.text) } else { String::new() });
            return format!("({{ {code}{guard}{{ {text} = ({}); {then}}} {result}}})", self.value(source));
        }
        // clang evaluates a number before the place that it goes to. Other types are known only from that place.
        let early_guard = of.number().is_none().then(|| self.reach_place(&mut code, &place));
        let (value, region) = self.hold_as(&mut code, &place.value_type(&of), source);
        let guard = early_guard.unwrap_or_else(|| self.reach_place(&mut code, &place));
        code.extend(self.shadow(target).zip(region.as_ref()).map(|(shadow, region)| format!("{shadow} = {region}; ")));
        let stored = Some(Held { text: &value, of: &of, region: region.as_deref() });
        let then = self.accessed(&place.access, Transfer { loaded: None, stored });
        format!("({{ {code}{}{value}; }})", self.transfer(&guard, &place, (Mode::Store, &value), &of, &then))
    }

    pub fn place(&mut self, node: &Node, used: Use<'_>) -> Place {
        let base = node.child(if node.class == Class::ArraySubscriptExpr { self.base_of(node) } else { 0 });
        match node.class {
            Class::ParenExpr => {
                let place = self.place(base, used);
                Place { text: format!("({})", place.text), ..place }
            }
            Class::UnaryOperator if *node.word == *"*" => self.pointed_to(base, None, used),
            Class::MemberExpr | Class::ExtVectorElementExpr => self.member(node, used),
            Class::ArraySubscriptExpr => {
                let index = node.child(1 - self.base_of(node));
                let whole = if *base.word == *"ArrayToPointerDecay" { base.child(0) } else { base };
                match self.type_of(whole).form {
                    Form::Array(_, Some(length)) if keeps_to_its_length(whole, length) => {
                        self.element(whole, index, length, true, used)
                    }
                    Form::Number(vector) => self.element(whole, index, vector.lanes, false, used),
                    _ => self.pointed_to(base, Some(index), used),
                }
            }
            _ => {
                let (text, root) = (self.value(node), self.root(node));
                let size = format!("sizeof({})", self.verbatim(node));
                Place { setup: String::new(), text, access: access_to(used, self.type_of(node).space, root, size) }
            }
        }
    }

    fn root(&mut self, node: &Node) -> Root {
        match node.variable() {
            Some(variable) => {
                let (name, region, of) = (variable.name.to_string(), self.region_number(variable), self.type_of(node));
                let is_shared = matches!(of.space, Some("__local" | "__global"));
                Root::Variable { shared_tag: is_shared.then(|| self.tag(region, &name, &of, false)), name, region }
            }
            None => Root::Value(node.range.clone()),
        }
    }

    fn member(&mut self, node: &Node, used: Use<'_>) -> Place {
        let (base, of) = (node.child(0), self.type_of(node.child(0)));
        let mut place = if of.pointee().is_some() { self.pointed_to(base, None, used) } else { self.place(base, used) };
        let vector = of.pointee().unwrap_or(&of).number();
        let lanes = self.cx.text.get(node.range.clone()).rsplit(['.', '>']).next().unwrap_or_default().trim();
        let name = if node.class == Class::MemberExpr { &node.name } else { lanes };
        // A member with no name is not spelled.
        if !name.is_empty() {
            match vector {
                Some(vector) => place.access.part.select(vector, name),
                None => place.access.part.field(&place.text, name),
            }
            place.text += &format!(".{name}");
            place.access.steps.push(Step::Member(name.into()));
        }
        place
    }

    fn element(&mut self, whole: &Node, index: &Node, length: usize, is_array: bool, used: Use<'_>) -> Place {
        let mut place = self.place(whole, used);
        let (index, length) = match self.integer(index).filter(|index| (0..length as i128).contains(index)) {
            Some(index) => (index.to_string(), None),
            None => {
                let index = self.value(index);
                (self.cx.hold(&mut place.setup, "long", &index), Some(length))
            }
        };
        place.access.part.element(&place.text, &index);
        place.text += &format!("[{index}]");
        place.access.steps.push(Step::Subscript { whole: whole.range.clone(), is_array, index, length });
        place
    }

    fn pointed_to(&mut self, base: &Node, index: Option<&Node>, used: Use<'_>) -> Place {
        let mut setup = String::new();
        let Pointer { text: pointer, region } = self.hold_pointer(&mut setup, base);
        let is_subscript = index.is_some() && base.bare().variable().is_some();
        let index =
            index.map(|index| self.value(index)).map_or("0".into(), |index| self.cx.hold(&mut setup, "long", &index));
        let (text, size) = (format!("{pointer}[{index}]"), format!("sizeof(*{pointer})"));
        let space = self.type_of(base).pointee().and_then(|pointee| pointee.space);
        let dereference = Dereference {
            space,
            span: base.range.clone(),
            alignment: self.assumed_alignment(base, &pointer),
            skipped: format!("{index} * {size}"),
            size: size.clone(),
            subscript: is_subscript.then_some(index),
            pointer,
            region,
        };
        Place { setup, text, access: access_to(used, space, Root::Pointer(dereference), size) }
    }
}
