//! Two work-items that touch the same bytes of local or global memory, with nothing to order them, where one writes.
//!
//! The first run finds the words in conflict, whatever the order of the work-items. Further runs log the accesses of those
//! words, and the host judges them.

mod facts;
mod pairs;
mod search;
mod shadow;

use std::collections::BTreeMap;
use std::sync::Arc;

use facts::{RaceFacts, Racing};
use pairs::{Atomic, Race, Role, Roles};
use search::Search;
use shadow::{Evidence, MARKS, Question, Shadow, Task, Variable};

use crate::finding::{Code, Finding};
use crate::probe::{
    Access, Barrier, Check, Context, FollowUp, Held, Mode, Ordering, Orders, Pixel, Probe, Regions, Results, Root,
    STATE, Source, Spelling, Trace, Transfer, When, bits, lanes,
};

pub static CODE: Code = Code::error(
    "data-race",
    "Two work-items touch one address with no barrier between them, and one of them writes",
    "The result depends on which comes first. It can be right on a device that runs those work-items in lockstep, and \
     wrong on the next. A barrier orders only the work-items of one group, and only the memory that its flags name.",
    "put a barrier with the flag for that memory between the two accesses, use an atomic function, or give each \
     work-item its own element",
)
.unsafe_without_probes();

pub static CHECK: Check = Check { code: &CODE, when: When::UnlessIgnored, probe: || Box::new(Races::default()) };

/// How many findings get the last steps of both their work-items. Each takes two runs.
const EXPLAINED: usize = 3;

const SOURCE: Source = Source {
    functions: include_str!("probe.cl"),
    state: "  ulong shadowed;\n  __global const uint *local_shadow;\n  uint read_by_many;",
    item: "  uint first_parameter, parameters, group, local_id, local_epoch, global_epoch, barriers, fences, sub_group_barriers;",
    start: "  __ocldbg_start_races(state, item, buffer);",
    argument: "",
    fault: "",
    parameter: "",
};

#[derive(Default)]
struct Races {
    roles: Roles,
    variables: Vec<Variable>,
    has_unseen_barriers: bool,
    has_local_accesses: bool,
}

/// Bytes in a row that an access touches.
struct Piece {
    offset: String,
    size: String,
    /// Where they start in the value that is stored.
    in_value: usize,
}

/// The tag of the memory that an access may share, and its pieces.
fn pieces(access: &Access) -> Option<(String, Vec<Piece>)> {
    matches!(access.space, "__local" | "__global" | "__generic").then_some(())?;
    let (tag, start) = match &access.root {
        Root::Variable { shared_tag, .. } => (format!("({})", shared_tag.as_ref()?), "0".into()),
        Root::Pointer(dereference) => (format!("{}.tag", dereference.region), dereference.offset()),
        Root::Pixel(pixel @ Pixel { region: Some(region), .. }) => {
            let piece = Piece { offset: format!("4 * ({})", pixel.index()?), size: "4".into(), in_value: 0 };
            return Some((format!("{region}.tag"), vec![piece]));
        }
        _ => return None,
    };
    let offset = access.part.offset.iter().fold(start, |sum, term| format!("{sum} + {term}"));
    let Some((lanes, size)) = &access.part.lanes else {
        return Some((tag, vec![Piece { offset, size: access.part.size.clone(), in_value: 0 }]));
    };
    let mut done = 0;
    let piece = |run: &[usize]| {
        done += run.len();
        Piece {
            offset: format!("{offset} + {}", run[0] * size),
            size: (run.len() * size).to_string(),
            in_value: (done - run.len()) * size,
        }
    };
    Some((tag, lanes.chunk_by(|a, b| a + 1 == *b).map(piece).collect()))
}

impl Races {
    /// The expression for a new site.
    fn site(&mut self, cx: &mut Context<'_>, access: &Access, atomic: Option<Atomic>) -> String {
        self.has_local_accesses |= access.space == "__local";
        let is_pixel = matches!(access.root, Root::Pixel(_));
        let site = cx.fault_site(access.span.start, &CODE, move |words, regions| {
            words.map(|[tag, offset, ..]| Racing(element(regions, tag, offset, is_pixel)))
        });
        self.roles.insert(site, Role { text: cx.quote(&access.span), mode: access.mode, atomic, is_pixel });
        format!("{STATE}->item, __OCLDBG_UNLESS_REFUSED({STATE}, {site})")
    }

    fn store(
        &mut self,
        cx: &mut Context<'_>,
        access: &Access,
        stored: Held<'_>,
        (tag, pieces): (String, Vec<Piece>),
    ) -> String {
        let (site, mut code) = (self.site(cx, access, None), String::new());
        let value = match (&access.root, stored.of.number()) {
            // Two colours count as one value if this sum of their lanes is the same.
            (Root::Pixel(_), Some(number)) => {
                let lanes = lanes(stored.text, number).into_iter().map(|lane| bits(&lane, number));
                cx.hold(
                    &mut code,
                    "uint",
                    &lanes.fold("0".into(), |sum, lane| format!("({sum}) * 0x9e3779b1u + {lane}")),
                )
            }
            (_, Some(number)) => cx.hold(&mut code, number, stored.text),
            (_, None) => stored.text.into(),
        };
        let is_whole_float = stored.of.number().is_some_and(|number| number.is_float()) && access.part.lanes.is_none();
        for Piece { offset, size, in_value } in pieces {
            let is_wide = if is_whole_float { format!("sizeof({value}) >= 2 * ({size})") } else { "0".into() };
            code += &format!(
                "__ocldbg_shared_store({site}, {tag}, {offset}, {size}, (const __private uchar *)&{value} + {in_value}, {is_wide}); "
            );
        }
        code
    }

    /// The first run follows all that its arguments may write.
    fn shadow(&self, orders: &Orders) -> (Shadow, Option<Question>) {
        let question = if orders.questions.is_none() { Some(Question::default()) } else { orders.question().cloned() };
        (Shadow::new(orders, question.as_ref().map_or(&[], |question| &question.written), &self.variables), question)
    }

    fn finding(&self, search: &Search<'_, '_>, race: &Race, count: usize) -> Finding {
        let (follow_up, [first, _]) = (&search.follow_up, race.pair);
        let [site, other] =
            race.pair.map(|it| follow_up.site(it.site, Some(follow_up.orders.range.work_item(it.linear.into()))));
        let roles = race.pair.map(|record| &self.roles[&record.site]);
        let element = element(follow_up.regions, first.tag, first.offset, roles[0].is_pixel);
        let facts = RaceFacts::new(race, roles, element, search.shadow().is_local(first.word));
        Finding { site, other: Some(other), count, ..Finding::new(&CODE, facts) }
    }
}

fn element(regions: &Regions, tag: u64, offset: u64, is_pixel: bool) -> String {
    regions.spot(tag, if is_pixel { offset / 4 } else { offset }).map_or("memory".into(), |spot| spot.whole())
}

impl Probe for Races {
    fn source(&self) -> Source {
        SOURCE
    }

    fn finish(&mut self, regions: &Regions) {
        self.variables = Variable::all(regions).collect();
    }

    fn calls_often(&self) -> bool {
        self.has_local_accesses
    }

    fn orders(&self, orders: &Orders) -> Vec<u64> {
        let (shadow, question) = self.shadow(orders);
        shadow.orders(orders, question.as_ref())
    }

    fn room(&self, orders: &Orders) -> usize {
        let (shadow, question) = self.shadow(orders);
        shadow.room(orders, question.as_ref())
    }

    fn tail(&self, orders: &Orders) -> Option<[usize; 2]> {
        Shadow::tail(orders, self.shadow(orders).1.as_ref())
    }

    fn entered(&mut self, cx: &mut Context<'_>, _: bool) -> String {
        self.has_unseen_barriers = cx.program.has_unseen_barriers;
        String::new()
    }

    /// An atomic function is logged before it acts, so that whoever has seen its effect is logged after it.
    fn guards(&mut self, cx: &mut Context<'_>, access: &Access) -> Vec<String> {
        let (Spelling::Atomic { function, .. }, Some((tag, pieces))) = (&access.spelling, pieces(access)) else {
            return Vec::new();
        };
        let has = |words: &[&str]| words.iter().any(|word| function.contains(word));
        let (atomic, kind) = match () {
            () if has(&["fetch_", "_load", "_store", "exchange", "_flag"]) => (Atomic::Ordering, "RELEASING"),
            () if has(&["cmpxchg", "_min", "_max"]) => (Atomic::Conditional, "ATOMIC"),
            () => (Atomic::Plain, "ATOMIC"),
        };
        let (site, Piece { offset, size, .. }) = (self.site(cx, access, Some(atomic)), &pieces[0]);
        vec![format!("(__ocldbg_shared({site}, __OCLDBG_{kind}, {tag}, {offset}, {size}), 1)")]
    }

    fn accessed(&mut self, cx: &mut Context<'_>, access: &Access, values: Transfer<'_>) -> String {
        let Some((tag, pieces)) = pieces(access) else { return String::new() };
        let mut kind = if access.mode == Mode::Load { "READ" } else { "EXCLUSIVE" };
        let site = match (&access.spelling, values.stored.filter(|_| access.mode == Mode::Store)) {
            (Spelling::Plain, Some(stored)) => return self.store(cx, access, stored, (tag, pieces)),
            (Spelling::Plain, None) => self.site(cx, access, None),
            (Spelling::Atomic { is_result_used: false, .. }, _) => return String::new(),
            (Spelling::Atomic { .. }, _) => {
                kind = "ACQUIRE";
                self.site(cx, access, Some(Atomic::Acquired))
            }
            (Spelling::Copy { count, size, stride }, _) => {
                let (site, offset) = (self.site(cx, access, None), &pieces[0].offset);
                return format!(
                    "__ocldbg_shared_copy({site}, __OCLDBG_{kind}, {tag}, {offset}, {size}, {count}, {stride}); "
                );
            }
        };
        let call = |Piece { offset, size, .. }: &Piece| {
            format!("__ocldbg_shared({site}, __OCLDBG_{kind}, {tag}, {offset}, {size}); ")
        };
        let calls: String = pieces.iter().map(call).collect();
        match &pieces[..] {
            _ if kind != "READ" || !cx.is_inlined() => calls,
            [Piece { offset, size, .. }] if access.space == "__local" => {
                let start = match access.root {
                    Root::Variable { region, .. } => {
                        format!("{} + {offset}", Variable::local_start(&cx.program.regions, region))
                    }
                    _ => format!("__ocldbg_local_start({STATE}, {tag}, {offset})"),
                };
                format!("if (__OCLDBG_RARELY(!__ocldbg_is_common({STATE}, {start}, {size}))) {{ {calls}}} ")
            }
            _ => format!("if (__OCLDBG_HAS_SHADOW({STATE}, {tag})) {{ {calls}}} "),
        }
    }

    /// The count goes up after the call, as its arguments may hold accesses.
    fn barrier(&mut self, cx: &mut Context<'_>, barrier: &Barrier<'_>, text: String) -> String {
        let flags = barrier.flags.unwrap_or("CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE");
        let count = match barrier.ordering {
            Ordering::Group => format!("__ocldbg_next_epoch({STATE}, {flags})"),
            Ordering::SubGroup => format!("__ocldbg_sub_group_barrier({STATE}->item, get_max_sub_group_size())"),
            Ordering::WorkItem => format!("{STATE}->item->fences++"),
        };
        let Some(result) = barrier.result else { return format!("({text}, {count})") };
        let mut code = String::new();
        let value = cx.hold(&mut code, result, &text);
        format!("({{ {code}{count}; {value}; }})")
    }

    fn read(&self, results: Results<'_>, trace: &mut Trace) {
        trace.findings.retain(|finding| finding.code != &CODE);
        trace.evidence.extend(Evidence::read(results.orders, results.part).map(|evidence| Box::new(evidence) as _));
    }

    fn follow_up(&self, follow_up: &mut FollowUp<'_>) -> Option<()> {
        if follow_up.passes_over("races") {
            return Some(());
        }
        let (roles, variables) = (&self.roles, &self.variables[..]);
        let mut search = Search { follow_up, roles, variables, written: Vec::new(), races: BTreeMap::new() };
        let (left, is_complete) = search.run()?;

        // One finding for each two lines, with the byte of four at which its pair was seen.
        let mut by_lines = BTreeMap::<_, (u64, Race)>::new();
        for ((byte, sites), race) in std::mem::take(&mut search.races) {
            let mut lines = sites.map(|site| search.follow_up.sites.place(site));
            lines.sort();
            let known = by_lines.entry(lines).or_insert_with(|| (byte, race.clone()));
            let pair = known.1.pair.map(|record| (record.site, record.linear, record.offset));
            known.1.merge(race);
            known.0 = if known.1.pair.map(|record| (record.site, record.linear, record.offset)) == pair {
                known.0
            } else {
                byte
            };
        }
        let mut races: Vec<_> = by_lines.into_values().collect();
        races.sort_by_key(|(_, race)| race.pair.map(|record| (record.linear, record.epoch, record.site)));
        search.follow_up.conclusions.is_doubtful = !races.is_empty();
        let accepted = search.follow_up.orders.lockstep.unwrap_or(0);
        races.retain(|(_, race)| race.lockstep.is_none_or(|size| u64::from(size) > accepted));
        if self.has_unseen_barriers {
            let reason = "this access may race, unless a barrier in code that is not followed orders it";
            races.drain(..).for_each(|(_, race)| search.follow_up.leave_out(race.pair[0].site, reason));
        }
        search.follow_up.conclusions.is_undefined = !races.is_empty();
        for &site in left.iter().filter(|_| races.is_empty()) {
            let reason =
                "work-items share too many elements here to judge them all; those that were judged do not race";
            search.follow_up.leave_out(site, reason);
        }

        let written = search.written.clone();
        let mark = |byte, records| Question { written: written.clone(), byte, task: Task::Mark(records) };
        for (place, (byte, race)) in races.iter_mut().enumerate() {
            race.lockstep = race.lockstep.filter(|_| left.is_empty());
            let finding = self.finding(&search, race, if is_complete { race.words.len() } else { 1 });
            for (site, record) in
                [&finding.site].into_iter().chain(&finding.other).zip(race.pair).filter(|_| place < EXPLAINED)
            {
                search.follow_up.add_history(&CODE, site, mark(*byte, vec![record]));
            }
            search.follow_up.conclusions.findings.push(finding);
        }
        if let Some(&(byte, _)) = races.first() {
            let pairs = races.iter().filter(|race| race.0 == byte).flat_map(|(_, race)| race.pair);
            search.follow_up.conclusions.questions.push(Arc::new(mark(byte, pairs.take(MARKS).collect())));
        }
        Some(())
    }
}
