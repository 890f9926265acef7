//! A value that was never set, and that decides a branch, an address or an output.
//!
//! Each such variable is filled as it comes to be, and the host fills what nothing has written of a buffer. Each work-item sums up its decisions in a digest. If another filling
//! changes a digest, an unset value has mattered. A value that is only copied changes none.

mod facts;
mod search;

use facts::{Decision, Use};
use search::{Digests, Question, SLOTS, Search, UNSET_WORD, Variable};

use crate::finding::Code;
use crate::probe::{
    Access, Branch, BranchKind, Check, Contents, Context, Declaration, FollowUp, Form, Number, Orders, Probe, Results,
    Return, Root, STATE, Source, Spelling, Step, Trace, Transfer, Type, UnsetBytes, When, bits, lanes,
};

pub static CODE: Code = Code::error(
    "uninitialised",
    "A value that was never set decides a branch or an address, or is written to memory",
    "Private variables, local memory and new buffers start with whatever was there before. That is often zero on one \
     device, and not on another.",
    "give the variable a value where it is declared, or fill the memory before it is read",
)
.unsafe_without_probes();

pub static CHECK: Check = Check { code: &CODE, when: When::UnlessIgnored, probe: || Box::new(Unset::default()) };

/// Its fillings are those of `search.rs`.
const SOURCE: Source = Source {
    functions: "
__OCLDBG_INLINE uint __ocldbg_filling(__OCLDBG_STATE state, uint variable) {
  return variable - state->first_varied < state->varied ? state->filling : 0;
}

__OCLDBG_HOT int __ocldbg_unset_integer(__OCLDBG_STATE state, uint variable, int is_signed) {
  uint filling = __ocldbg_filling(state, variable);
  return (filling == 1) * 83 + (filling == 2) * (is_signed ? -6 : 2);
}

// 12345.678, or a NaN.
__OCLDBG_HOT float __ocldbg_unset_float(__OCLDBG_STATE state, uint variable) {
  uint filling = __ocldbg_filling(state, variable);
  return __builtin_astype((filling == 1) * 0x4640e6b6u + (filling == 2) * 0x7fc00000u, float);
}

#define __OCLDBG_DECIDES(state, value) (state->digest = state->digest * 33 + (uint)(value))
// For indices and the turns of loops. A compiler can take much of a plain sum out of a loop.
#define __OCLDBG_COUNTS(state, weight, value) (state->digest += (uint)(value) * weight)

__OCLDBG_INLINE int __ocldbg_decides(__OCLDBG_STATE state, int condition) {
  __OCLDBG_DECIDES(state, condition);
  return condition;
}

__OCLDBG_INLINE int __ocldbg_goes_on(__OCLDBG_STATE state, uint weight, int condition) {
  __OCLDBG_COUNTS(state, weight, condition);
  return condition;
}

// No digest shows what an atomic function makes of the old value. The first to come finds the host's filling there.
__OCLDBG_HOT int __ocldbg_updates(__OCLDBG_STATE state, uint site, volatile __global uint *word, uint filling, ulong tag, ulong offset) {
  if (__OCLDBG_RARELY(state->filling == 3) && word && !__OCLDBG_IS_REFUSED(state) && *word == filling)
    __ocldbg_report(state, site, __OCLDBG_FAULT, tag, offset, 0, 0);
  return 1;
}

// Neighbouring work-items share a slot.
__OCLDBG_COLD void __ocldbg_hand_in(__OCLDBG_ITEM_POINTER item, uint digest) {
  __global ulong *buffer = item->buffer;
  uint slot = (item->linear - (uint)@orders[3]) >> @orders[4];
  digest = (digest + item->linear) * 0x9e3779b1u;
  if (item->linear >= @orders[3] && slot < @orders[5]) atomic_add((volatile __global uint *)@part + slot, digest ^ digest >> 15);
}",
    state: "  uint digest, filling, first_varied, varied;",
    item: "",
    start: "  state->digest = 0, state->filling = @orders[0], state->first_varied = @orders[1], state->varied = @orders[2];",
    argument: "",
    fault: "",
    parameter: "",
};

#[derive(Default)]
struct Unset {
    variables: Vec<Variable>,
    /// Whether the program has any, and whether the function that is being rewritten is a kernel.
    is_needed: bool,
    is_kernel: bool,
    has_atomics: bool,
}

/// The statements that fill an lvalue of the variable with this number.
fn fill(cx: &mut Context<'_>, place: &str, of: &Type, variable: usize) -> String {
    match &of.form {
        _ if of.is_const => String::new(),
        Form::Number(number @ Number { scalar, .. }) => {
            let value = match number.is_float() {
                true => format!("__ocldbg_unset_float({STATE}, {variable})"),
                false => format!("__ocldbg_unset_integer({STATE}, {variable}, {})", u8::from(number.is_signed())),
            };
            format!("{place} = ({number})(({scalar}){value}); ")
        }
        Form::Array(element, Some(length)) => {
            let index = cx.fresh();
            let body = fill(cx, &format!("{place}[{index}]"), element, variable);
            format!("for (uint {index} = 0; {index} < {length}; {index}++) {{ {body}}} ")
        }
        Form::Record(record) => {
            let member = |name: &str| if name.is_empty() { place.into() } else { format!("{place}.{name}") };
            let fields = cx.types.fields(*record).unwrap_or_default();
            fields.iter().map(|(name, of)| fill(cx, &member(name), of, variable)).collect()
        }
        _ => String::new(),
    }
}

/// The same for `count` elements of local memory, which the group fills together.
fn fill_together(cx: &mut Context<'_>, start: &str, count: &str, of: &Type, variable: usize) -> String {
    let (index, step) = (cx.fresh(), "get_local_size(0) * get_local_size(1) * get_local_size(2)");
    let body = fill(cx, &format!("{start}[{index}]"), of, variable);
    format!(
        "for (uint {index} = __OCLDBG_LOCAL_ID; {index} < {count}; {index} += {step}) {{ {body}}} \
         barrier(CLK_LOCAL_MEM_FENCE); __OCLDBG_AFTER_BARRIER; "
    )
}

fn decides(value: &str) -> String {
    format!("__OCLDBG_DECIDES({STATE}, {value}); ")
}

/// An odd number that differs from place to place.
fn weight(at: usize) -> String {
    format!("{}u", (at as u32).wrapping_mul(0x9e37_79b1) | 1)
}

fn counts(at: usize, value: &str) -> String {
    format!("__OCLDBG_COUNTS({STATE}, {}, {value}); ", weight(at))
}

fn outputs(text: &str, number: Number) -> String {
    let lane = |lane: String| match bits(&lane, number) {
        bits if number.bits == 64 => decides(&format!("{bits} ^ {bits} >> 32")),
        bits => decides(&bits),
    };
    lanes(text, number).into_iter().map(lane).collect()
}

impl Unset {
    fn question(orders: &Orders) -> Option<Question> {
        if orders.questions.is_none() { Some(Question::first(orders)) } else { orders.question().cloned() }
    }
}

impl Probe for Unset {
    fn source(&self) -> Source {
        if self.is_needed { SOURCE } else { Source::default() }
    }

    fn orders(&self, orders: &Orders) -> Vec<u64> {
        let Some(Question { filling, varied, first_item, shift }) = Self::question(orders) else { return vec![0; 6] };
        vec![filling, varied.start as u64, varied.len() as u64, first_item, shift.into(), SLOTS]
    }

    fn room(&self, _: &Orders) -> usize {
        if self.is_needed { SLOTS as usize / 2 } else { 0 }
    }

    fn entered(&mut self, cx: &mut Context<'_>, is_called: bool) -> String {
        (self.is_needed, self.is_kernel) = (cx.program.has_unset, !is_called);
        String::new()
    }

    fn declared(&mut self, cx: &mut Context<'_>, declaration: &Declaration<'_>) -> String {
        let &Declaration { at, name, of, value, contents, is_parameter, .. } = declaration;
        match contents {
            Contents::Set => return String::new(),
            Contents::UnsetAfterReturn => {
                cx.gap(
                    at,
                    format!("whether {name} is set is not checked, as a work-item may leave before its declaration"),
                );
                return String::new();
            }
            Contents::Unset => {
                self.variables.push(Variable { name: name.into(), site: Some(cx.record_site(at)), parameter: None })
            }
        }
        let (variable, region) = (self.variables.len() - 1, value.and_then(|value| value.region));
        match (&of.form, region) {
            // A device may store halves that it cannot compute with.
            (Form::Pointer(to), Some(region))
                if is_parameter && cx.types.has_size(to) && to.number().is_none_or(|it| it.scalar != "half") =>
            {
                fill_together(cx, name, &format!("{region}.size / sizeof(*{name})"), to, variable)
            }
            _ if of.space != Some("__local") => fill(cx, name, of, variable),
            (Form::Array(element, Some(length)), _) => fill_together(cx, name, &length.to_string(), element, variable),
            _ => fill_together(cx, &format!("(&{name})"), "1", of, variable),
        }
    }

    /// A `?:` only chooses a value, which may well be thrown away.
    fn branch(&mut self, _: &mut Context<'_>, branch: &Branch<'_>, text: String) -> String {
        match branch.kind {
            _ if !self.is_needed => text,
            BranchKind::Selection => text,
            BranchKind::Switch(_) => format!("({{ {}{text}; }})", decides(&text)),
            BranchKind::Loop { .. } => format!("__ocldbg_goes_on({STATE}, {}, {text})", weight(branch.at)),
            BranchKind::If => format!("__ocldbg_decides({STATE}, {text})"),
        }
    }

    fn guards(&mut self, cx: &mut Context<'_>, access: &Access) -> Vec<String> {
        let (Spelling::Atomic { function, .. }, Some((pointer, offset, _))) = (&access.spelling, access.extent())
        else {
            return Vec::new();
        };
        let only_stores =
            ["_xchg", "_store", "_init", "_clear", "atomic_exchange"].iter().any(|word| function.contains(word));
        if only_stores || !cx.options.has_unset_buffers || !access.may_be_in_buffer() {
            return Vec::new();
        }
        let subject = cx.quote(&access.span);
        let site = cx.fault_site(access.span.start, &CODE, move |words, regions| {
            let [tag, offset, ..] = words?;
            let spot = regions.spot(tag, offset)?;
            let (variable, decides) = (spot.region.name.clone(), Some(Decision::Output));
            Some(Use { variable, element: spot.whole(), declared: None, decides, subject: format!("of {subject}") })
        });
        let word = if access.space == "__generic" {
            format!("to_global((void *){})", pointer.pointer)
        } else {
            pointer.pointer.clone()
        };
        vec![format!(
            "__ocldbg_updates({STATE}, {site}, (volatile __global uint *){word}, {UNSET_WORD}u, {}.tag, {offset})",
            pointer.region
        )]
    }

    fn accessed(&mut self, _: &mut Context<'_>, access: &Access, values: Transfer<'_>) -> String {
        if !self.is_needed {
            return String::new();
        }
        let mut code: String = match &access.root {
            // An address outside the known memory differs from run to run.
            Root::Pointer(it) => counts(access.span.start, &format!("({}) * ({}.tag != 0)", it.offset(), it.region)),
            Root::Pixel(pixel) => pixel.coordinates.iter().map(|coordinate| decides(&coordinate.index)).collect(),
            _ => String::new(),
        };
        for step in &access.steps {
            if let Step::Subscript { index, length: Some(_), whole, .. } = step {
                code += &counts(whole.end, index);
            }
        }
        let mut stored: String =
            values.stored.and_then(|it| Some(outputs(it.text, it.of.number()?))).unwrap_or_default();
        if let Spelling::Atomic { operands, .. } = &access.spelling {
            self.has_atomics = true;
            stored = operands.iter().map(|(text, number)| outputs(text, *number)).collect();
        }
        match (access.space, &access.root) {
            ("__global", _) => code + &stored,
            ("__generic", Root::Pointer(it)) if !stored.is_empty() => {
                format!("{code}if (to_global({})) {{ {stored}}} ", it.pointer)
            }
            _ => code,
        }
    }

    fn returning(&mut self, cx: &mut Context<'_>, _: &Return<'_>) -> String {
        if self.is_kernel { self.ended(cx) } else { String::new() }
    }

    fn ended(&mut self, _: &mut Context<'_>) -> String {
        if self.is_needed { format!("__ocldbg_hand_in({STATE}->item, {STATE}->digest); ") } else { String::new() }
    }

    fn read(&self, results: Results<'_>, trace: &mut Trace) {
        let slots = results.part.first(self.room(&Orders::default())).bytes().as_chunks().0;
        trace.evidence.push(Box::new(Digests(slots.iter().map(|bytes| u32::from_le_bytes(*bytes)).collect())));
    }

    fn follow_up(&self, follow_up: &mut FollowUp<'_>) -> Option<()> {
        let is_read = |unset: &&UnsetBytes| {
            let size = follow_up.orders.arguments[unset.parameter].element_size.unwrap_or(1).max(1);
            let used = follow_up.first.buffers.iter().find(|buffer| buffer.parameter == unset.parameter);
            used.is_none_or(|it| {
                unset.ranges.iter().any(|[start, end]| it.read.overlap([start / size, end.div_ceil(size)]))
            })
        };
        let buffers = follow_up.orders.unset.iter().filter(is_read);
        let buffers = buffers.map(|it| Variable { name: it.name.clone(), site: None, parameter: Some(it.parameter) });
        let variables: &Vec<_> = &self.variables.iter().cloned().chain(buffers).collect();
        if variables.is_empty() || follow_up.passes_over("unset values") {
            Some(())
        } else {
            Search { follow_up, variables, code: &CODE, has_atomics: self.has_atomics }.run()
        }
    }
}
