//! A barrier that only some work-items of a group come to.
//!
//! The group votes wherever it might part before a barrier. If it does, all go toward the barrier, and those that would not
//! have are astray: what they do from then on is no fault of the kernel's. It is a finding once the others reach a barrier.

use std::collections::HashSet;

use serde::Serialize;

use crate::finding::{Code, Facts, Finding, Site};
use crate::probe::{
    Barrier, Check, Context, Details, FollowUp, Ordering, Orders, Probe, Results, Return, STATE, Source, Trace, Vote,
    When,
};

pub static CODE: Code = Code::error(
    "barrier-divergence",
    "Only some work-items of a group reach a barrier",
    "All of a group must reach the same barrier, and equally often. An early return, or a branch or loop that depends \
     on the work-item, breaks that. The kernel may then hang, or go on with data that is not ready.",
    "let every work-item run the barrier, and put only the work around it under the condition",
)
.unsafe_without_probes();

pub static CHECK: Check = Check { code: &CODE, when: When::UnlessIgnored, probe: || Box::new(Votes::default()) };

/// The most work-groups that have counters.
const MAX_GROUPS: u64 = 2 << 20;
const WORDS_OF_GROUP: usize = 3;

const SOURCE: Source = Source {
    functions: include_str!("probe.cl"),
    state: "  ulong group;
  uint local_id, votes, last_tally, tally_before_last, is_apart, has_diverged, vote_function, scope_start, scope_length;",
    item: "  uint is_astray;\n  ulong parting[4];",
    start: "  state->group = __OCLDBG_GROUP, state->local_id = __OCLDBG_LOCAL_ID;
  state->votes = state->last_tally = state->tally_before_last = state->is_apart = state->has_diverged = item->is_astray = 0;
  state->vote_function = state->scope_start = state->scope_length = 0;
  if (state->group == @orders[0]) @part[3 * @orders[0] + 3] = 1;",
    argument: "",
    fault: "    if (item->is_astray) return;",
    parameter: "",
};

#[derive(Default)]
struct Votes {
    /// Whether the program has any.
    is_needed: bool,
    /// The sites of the votes, and of the barriers.
    votes: HashSet<usize>,
    barriers: HashSet<usize>,
    /// The position of the function that is being rewritten, if its end may end the scope of a vote.
    function: Option<usize>,
}

/// What a run has shown.
struct Evidence {
    findings: Vec<Finding>,
    /// The site of a vote at which a group has parted.
    parting: Option<usize>,
    lacked_room: bool,
}

/// The function and a place in it, as the OpenCL C takes them.
fn position(cx: &Context<'_>, at: usize) -> String {
    format!("{}, {}", cx.function.position, cx.positions(&(at..at)).start)
}

impl Probe for Votes {
    fn source(&self) -> Source {
        if self.is_needed { SOURCE } else { Source::default() }
    }

    fn orders(&self, orders: &Orders) -> Vec<u64> {
        vec![if self.is_needed { orders.range.most_groups().min(MAX_GROUPS) } else { 0 }]
    }

    /// The counters of each group, those that the rest share, and whether there is any such rest.
    fn room(&self, orders: &Orders) -> usize {
        (self.orders(orders)[0] as usize + 1) * WORDS_OF_GROUP + 1
    }

    fn takes_votes(&self) -> bool {
        true
    }

    fn vote(&mut self, cx: &mut Context<'_>, vote: &Vote, text: String) -> String {
        let (site, scope) = (cx.fault_site(vote.at, &CODE, |_, _| Some(Step::Leaves)), cx.positions(&vote.scope));
        self.votes.insert(site);
        let (toward, position) = (u8::from(vote.toward), position(cx, vote.held_at));
        format!("__ocldbg_vote({STATE}, {site}, {text}, {toward}, {position}, {}, {})", scope.start, scope.len())
    }

    fn barrier(&mut self, cx: &mut Context<'_>, barrier: &Barrier<'_>, text: String) -> String {
        if !self.is_needed || barrier.ordering != Ordering::Group {
            return text;
        }
        let site = cx.fault_site(barrier.at, &CODE, |_, _| Some(Step::Waits));
        self.barriers.insert(site);
        format!("(__ocldbg_arrive({STATE}, {site}, {}), {text})", position(cx, barrier.at))
    }

    fn waiting_call(&mut self, cx: &mut Context<'_>, at: usize, text: String) -> String {
        if self.is_needed { format!("(__ocldbg_pass({STATE}, {}), {text})", position(cx, at)) } else { text }
    }

    fn entered(&mut self, cx: &mut Context<'_>, is_called: bool) -> String {
        self.is_needed = cx.program.has_votes;
        self.function = (is_called && self.is_needed).then_some(cx.function.position);
        String::new()
    }

    fn returning(&mut self, _: &mut Context<'_>, _: &Return<'_>) -> String {
        self.function.map(|function| format!("__ocldbg_pass({STATE}, {function}, ~0u); ")).unwrap_or_default()
    }

    fn read(&self, mut results: Results<'_>, trace: &mut Trace) {
        trace.findings.retain(|finding| finding.code != &CODE);
        let mut seen = HashSet::new();
        let arrivals = results.reports.iter().filter(|it| self.barriers.contains(&it.site) && seen.insert(it.site));
        let findings: Vec<_> = arrivals.filter_map(|report| finding(&results, report.site, report.details?)).collect();
        let parting = results.reports.iter().map(|report| report.site).find(|site| self.votes.contains(site));
        if let Some(last) = trace.events.iter().position(|event| event.code == Some(&CODE)) {
            trace.events.truncate(last + 1);
        }
        if parting.is_some() {
            trace.buffers.clear();
        }
        let groups = results.orders.next().unwrap_or_default().min(MAX_GROUPS) as usize;
        let lacked_room = results.part.nth((groups + 1) * WORDS_OF_GROUP).is_some_and(|flag| flag != 0);
        trace.evidence.push(Box::new(Evidence { findings, parting, lacked_room }));
    }

    fn follow_up(&self, follow_up: &mut FollowUp<'_>) -> Option<()> {
        let Evidence { findings, parting, lacked_room } = follow_up.first.take_evidence()?;
        if lacked_room {
            follow_up
                .leave_out(0, format!("only the first {MAX_GROUPS} work-groups are checked for divergent barriers"));
        }
        follow_up.conclusions.is_undefined = parting.is_some();
        if let Some(site) = parting.filter(|_| findings.is_empty()) {
            let reason =
                "work-items part here and reach no barrier meanwhile, so later barriers are not checked for divergence";
            follow_up.leave_out(site, reason);
            follow_up.conclusions.withdrawn = Some(&CODE);
        }
        for site in findings.iter().take(1).flat_map(|finding| [&finding.site].into_iter().chain(&finding.other)) {
            follow_up.add_history(&CODE, site, ());
        }
        follow_up.conclusions.findings.extend(findings);
        Some(())
    }
}

fn finding(results: &Results<'_>, site: usize, Details { work_item, words, .. }: Details) -> Option<Finding> {
    let [[vote, tally], [group_x, group_y], [x, y], [z, group_z]] = words.map(|word| [word & 0xffff_ffff, word >> 32]);
    let group = [group_x, group_y, group_z];
    let at = |site, id| {
        results.sites.place(site).map(|(file, line)| Site {
            work_item: Some(id),
            group: Some(group),
            ..Site::at(file, line)
        })
    };
    let (site, other) = (at(site, work_item)?, at(vote as usize, [x, y, z])?);
    let facts = Divergence { came: tally & 0xffff, left: tally >> 16, group, line: other.location.as_ref()?.line };
    Some(Finding { site, other: Some(other), ..Finding::new(&CODE, facts) })
}

/// One work-item's part in it, for its events.
#[derive(Debug, Serialize)]
enum Step {
    Leaves,
    Waits,
}

impl Facts for Step {
    fn message(&self) -> String {
        match self {
            Self::Leaves => "it leaves, and others of its group go on to a barrier".into(),
            Self::Waits => "it waits here, and others of its group have left".into(),
        }
    }
}

#[derive(Debug, Serialize)]
struct Divergence {
    came: u64,
    left: u64,
    #[serde(skip)]
    group: [u64; 3],
    #[serde(skip)]
    line: u64,
}

impl Facts for Divergence {
    fn message(&self) -> String {
        let Self { came, left, group, line } = self;
        let group = group.map(|id| id.to_string()).join(",");
        let group = group.trim_end_matches(",0");
        format!(
            "{came} of the {} work-items of group {group} come to this barrier, and {left} left at line {line}",
            came + left
        )
    }
}
