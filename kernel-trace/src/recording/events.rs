//! What the traced work-item does.
//!
//! Its orders are that work-item's three coordinates, and the words that there is room for. Its part has the words that
//! are used, whether any did not fit, and then the events. An event's first word has its site, and in the upper half the
//! size of what it reads or writes. The words of its name, its target and its value follow. A fault has those of its report.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use super::names::Name;
use super::shapes::Shape;
use super::targets::Target;
use crate::probe::{
    Access, Barrier, Branch, BranchKind, Call, Context, Declaration, Held, Loop, Ordering, Orders, Probe, Results,
    Return, Root, STATE, Source, Step, Transfer, Words, preceded,
};
use crate::trace::{Event, Kind, Trace};

/// The room for one work-item's events. An assignment of a scalar takes 16 bytes of it, and a load through a pointer 48.
pub const MAX_EVENT_BYTES: usize = 16 << 20;

/// The parameter of a function that holds its call's site, or 0 if that call is not recorded.
const CALL: &str = "__ocldbg_call";

const SOURCE: Source = Source {
    functions: "
// Appends up to six words to the events. Only one work-item comes here, so it needs no atomics.
__OCLDBG_COLD void __ocldbg_put(__global ulong *buffer, uint count, ulong a, ulong b, ulong c, ulong d, ulong e, ulong f) {
  __global ulong *part = @part;
  ulong used = part[0];
  if (used + 6 > @orders[3]) {
    part[1] = 1;
    return;
  }
  __global ulong *words = part + 2 + used;
  words[0] = a, words[1] = b, words[2] = c, words[3] = d, words[4] = e, words[5] = f;
  part[0] = used + count;
}

// The same if `count` is not 0. Each argument that a call has costs a compiler time.
__OCLDBG_COLD void __ocldbg_put2(__OCLDBG_STATE state, uint count, ulong a, ulong b) {
  if (count && !state->is_refused) __ocldbg_put(state->buffer, count, a, b, 0, 0, 0, 0);
}
__OCLDBG_COLD void __ocldbg_put6(__OCLDBG_STATE state, uint count, ulong a, ulong b, ulong c, ulong d, ulong e, ulong f) {
  if (count && !state->is_refused) __ocldbg_put(state->buffer, count, a, b, c, d, e, f);
}

__OCLDBG_HOT int __ocldbg_branch(__OCLDBG_STATE state, int records, uint site, int is_taken) {
  if (__OCLDBG_RARELY(records)) __ocldbg_put(state->buffer, 2, site, is_taken, 0, 0, 0, 0);
  return is_taken;
}",
    state: "  // Whether this is the traced work-item, and whether that is in this work-group.\n  int is_traced, is_near;",
    item: "  int is_traced;",
    start: "  ulong dx = @orders[0] - x, dy = @orders[1] - y, dz = @orders[2] - z;
  state->is_traced = item->is_traced = (dx | dy | dz) == 0;
  state->is_near = (dx + get_local_id(0) < get_local_size(0)) & (dy + get_local_id(1) < get_local_size(1)) &
                   (dz + get_local_id(2) < get_local_size(2));",
    argument: "",
    fault: "    if (item->is_traced) __ocldbg_put(buffer, 5, site, a, b, c, d, 0);",
    parameter: "uint __ocldbg_call",
};

/// What the events of one site are.
struct Recording {
    kind: Kind,
    name: Name,
    target: Option<Target>,
    shape: Option<Shape>,
    /// The positions that a loop takes, if this is its condition.
    extent: Option<Range<usize>>,
}

impl Recording {
    fn new(kind: Kind, name: impl Into<String>) -> Self {
        Self { kind, name: Name::fixed(name), target: None, shape: None, extent: None }
    }
}

/// The expressions for an event's words, as far as they are known before its site and its value.
#[derive(Default)]
struct Prefix {
    size: Option<String>,
    words: Vec<String>,
}

#[derive(Default)]
pub(super) struct Events {
    recordings: HashMap<usize, Recording>,
    increments: Vec<Range<usize>>,
}

/// The condition under which an event of this place is recorded.
fn records(cx: &Context<'_>, at: usize) -> String {
    let ((file, line), lines) = (cx.place(at), &cx.options.lines);
    let is_chosen = |(name, number): &(String, usize)| *number == line && Path::new(file).ends_with(name);
    if lines.is_empty() || lines.iter().any(is_chosen) { format!("{STATE}->is_traced") } else { format!("{CALL} != 0") }
}

/// The statements that append words to the events if `condition` is 1, and not if it is 0.
fn put(cx: &Context<'_>, condition: &str, words: &[String]) -> String {
    let call = |some: &[String]| {
        let (count, padded) = (some.len(), |length: usize| some.join(", ") + &", 0".repeat(length - some.len()));
        match count {
            _ if cx.is_inlined() => format!("__ocldbg_put({STATE}->buffer, {count}, {}); ", padded(6)),
            ..=2 => format!("__ocldbg_put2({STATE}, {count} * ({condition}), {}); ", padded(2)),
            _ => format!("__ocldbg_put6({STATE}, {count} * ({condition}), {}); ", padded(6)),
        }
    };
    let calls: String = words.chunks(6).map(call).collect();
    if cx.is_inlined() { format!("if (__OCLDBG_RARELY({condition})) {{ {calls}}} ") } else { calls }
}

impl Events {
    fn site(&mut self, cx: &mut Context<'_>, at: usize, recording: Recording) -> usize {
        let site = cx.record_site(at);
        self.recordings.insert(site, recording);
        site
    }

    /// A statement that records an event.
    fn record(
        &mut self,
        cx: &mut Context<'_>,
        at: usize,
        recording: Recording,
        Prefix { size, mut words }: Prefix,
        value: Option<Held<'_>>,
    ) -> String {
        let shape = value.and_then(|value| Shape::of(cx, at, value, &mut words));
        let site = self.site(cx, at, Recording { shape, ..recording });
        words.insert(0, size.map_or(site.to_string(), |size| format!("{site} | (ulong)({size}) << 32")));
        put(cx, &records(cx, at), &words)
    }

    /// The next event. `depth` counts the calls that are under way.
    fn event(&self, results: &Results<'_>, words: &mut Words<'_>, depth: &mut usize) -> Option<Event> {
        let (first, Results { sites, regions, .. }) = (words.next()?, results);
        let number = first as u32 as usize;
        let site = sites.get(number)?;
        let mut event = Event {
            file: sites.file(site).into(),
            line: site.line,
            kind: Kind::Fault,
            name: String::new(),
            value: None,
            element: None,
            code: None,
            depth: *depth,
            position: site.position,
            extent: None,
            bytes: None,
        };
        let Some(Recording { kind, name, target, shape, extent }) = self.recordings.get(&number) else {
            let finding = sites.finding(site, Some(words.array()?), regions)?;
            return Some(Event { code: Some(finding.code), name: finding.message(), ..event });
        };
        match kind {
            Kind::Call => *depth += 1,
            Kind::Return => *depth = depth.saturating_sub(1),
            _ => {}
        }
        let start = words.clone();
        (event.name, event.element) = name.read(words, regions)?;
        if let Some(target) = target {
            event.bytes = Some(target.read(first >> 32, start, words)?);
        }
        if let Some(shape) = shape {
            event.value = Some(shape.read(words, regions)?);
        }
        Some(Event { kind: *kind, extent: extent.clone(), ..event })
    }
}

impl Probe for Events {
    fn source(&self) -> Source {
        SOURCE
    }

    fn orders(&self, orders: &Orders) -> Vec<u64> {
        let [x, y, z] = orders.work_item.unwrap_or([u64::MAX; 3]);
        vec![x, y, z, self.room(orders) as u64 - 2]
    }

    fn room(&self, orders: &Orders) -> usize {
        2 + orders.work_item.map_or(0, |_| MAX_EVENT_BYTES / 8)
    }

    fn read(&self, mut results: Results<'_>, trace: &mut Trace) {
        let [used, did_not_fit] = results.part.array().unwrap_or_default();
        let (mut words, mut depth) = (results.part.first(used as usize), 0);
        (trace.truncated, trace.variables) = (did_not_fit != 0, results.regions.variables());
        trace.increments.clone_from(&self.increments);
        while !words.is_empty() {
            let Some(event) = self.event(&results, &mut words, &mut depth) else {
                trace.truncated = true;
                break;
            };
            trace.events.push(event);
        }
    }

    fn accessed(&mut self, cx: &mut Context<'_>, access: &Access, values: Transfer<'_>) -> String {
        let is_element = |step: &Step| matches!(step, Step::Subscript { is_array: true, .. });
        let is_own = matches!(access.root, Root::Variable { .. } | Root::Value(_)) && access.space == "__private";
        let is_memory = !is_own || access.steps.iter().any(is_element);
        let mut event = |kind, value| {
            let mut words = Vec::new();
            let name = Name::of(cx, access, &mut words);
            let target = Target::of(access, &mut words);
            let prefix = Prefix { size: target.as_ref().map(|_| access.part.size.clone()), words };
            self.record(cx, access.span.start, Recording { name, target, ..Recording::new(kind, "") }, prefix, value)
        };
        let read = match values.loaded {
            loaded if access.is_atomic() && values.stored.is_none() => event(Kind::Atomic, loaded),
            loaded @ Some(_) if is_memory => event(Kind::Load, loaded),
            _ => String::new(),
        };
        let kind = if is_memory { Kind::Store } else { Kind::Assign };
        read + &values.stored.map(|value| event(kind, Some(value))).unwrap_or_default()
    }

    fn declared(&mut self, cx: &mut Context<'_>, declaration: &Declaration<'_>) -> String {
        let &Declaration { at, name, region, is_parameter, value: Some(value), .. } = declaration else {
            return String::new();
        };
        let kind = if is_parameter { Kind::Parameter } else { Kind::Assign };
        let recording = Recording { target: Some(Target::variable(region)), ..Recording::new(kind, name) };
        self.record(cx, at, recording, Prefix { size: Some(format!("sizeof({name})")), words: Vec::new() }, Some(value))
    }

    fn barrier(&mut self, cx: &mut Context<'_>, barrier: &Barrier<'_>, text: String) -> String {
        if barrier.flags.is_none() || barrier.ordering == Ordering::WorkItem {
            return text;
        }
        let event = self.record(cx, barrier.at, Recording::new(Kind::Barrier, barrier.name), Prefix::default(), None);
        format!("({{ {event}{text}; }})")
    }

    fn branch(&mut self, cx: &mut Context<'_>, branch: &Branch<'_>, text: String) -> String {
        let name = branch.condition.as_ref().map_or("for (;;)".into(), |condition| cx.quote(condition));
        let recording = Recording::new(Kind::Branch, name);
        let extent = match &branch.kind {
            BranchKind::If | BranchKind::Selection => None,
            BranchKind::Loop { span, increment } => {
                self.increments.extend(increment.iter().map(|increment| cx.positions(increment)));
                Some(cx.positions(span))
            }
            BranchKind::Switch(of) => {
                let event = self.record(cx, branch.at, recording, Prefix::default(), Some(Held::new(&text, of)));
                return format!("({{ {event}{text}; }})");
            }
        };
        let site = self.site(cx, branch.at, Recording { shape: Some(Shape::Truth), extent, ..recording });
        format!("__ocldbg_branch({STATE}, {}, {site}, {text})", records(cx, branch.at))
    }

    /// Adds a copy from which the compiler can drop the events. A whole work-group takes the same one, so work-items that
    /// run in step still do.
    fn repetition(&mut self, _: &mut Context<'_>, repetition: &Loop, text: String) -> String {
        if !repetition.may_be_copied {
            return text;
        }
        format!("if ({STATE}->is_near) {{\n{text}; }} else {}", preceded(&format!("{STATE}->is_traced = 0"), &text))
    }

    /// The function records the call, as only then have all its arguments been evaluated.
    fn call(&mut self, cx: &mut Context<'_>, call: &Call<'_>) -> Option<String> {
        let site = self.site(cx, call.at, Recording::new(Kind::Call, call.name));
        Some(format!("{site} * ({})", records(cx, call.at)))
    }

    fn entered(&mut self, cx: &mut Context<'_>, is_called: bool) -> String {
        match is_called {
            true => put(cx, &format!("{CALL} != 0"), &[CALL.into()]),
            false => format!("const uint {CALL} = 0; "),
        }
    }

    fn returning(&mut self, cx: &mut Context<'_>, exit: &Return<'_>) -> String {
        let recording = Recording::new(Kind::Return, cx.function_name());
        self.record(cx, exit.at, recording, Prefix::default(), exit.value)
    }
}
