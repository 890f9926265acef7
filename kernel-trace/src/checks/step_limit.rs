//! A loop that goes round more often than the orders allow. It is left. A backward `goto` is a loop too.

use std::collections::HashMap;

use serde::Serialize;

use crate::finding::{Code, Facts};
use crate::probe::{Branch, BranchKind, Check, Context, Jump, Loop, Orders, Probe, STATE, Source, When, preceded};

pub static CODE: Code = Code::error(
    "step-limit",
    "A loop has not ended within the number of iterations that was allowed",
    "Its condition may never turn false, as with a step of zero, an unsigned counter that is compared with zero, or a \
     wait for a work-item that cannot run meanwhile. The loop may also simply be longer than the limit.",
    "follow the loop's variables in the trace, or raise --max-steps if the loop is meant to be that long",
)
.unsafe_without_probes();

pub static CHECK: Check = Check { code: &CODE, when: When::OnRequest, probe: || Box::new(Steps::default()) };

const FUNCTIONS: &str = "
// A loop that has met the limit is not entered again, lest the loops around it multiply the wait.
__OCLDBG_HOT int __ocldbg_step(__OCLDBG_STATE state, uint site, ulong steps) {
  if (state->last_loop == site) return 0;
  if (steps <= state->max_steps) return 1;
  state->last_loop = site;
  __ocldbg_report(state, site, __OCLDBG_FAULT, state->max_steps, 0, 0, 0);
  return 0;
}";

#[derive(Default)]
struct Steps {
    /// The counter of each loop that is being rewritten, by where that starts.
    counters: HashMap<usize, String>,
}

impl Probe for Steps {
    fn source(&self) -> Source {
        Source {
            functions: FUNCTIONS,
            state: "ulong max_steps; uint last_loop;",
            start: "state->max_steps = @orders[0], state->last_loop = 0;",
            ..Source::default()
        }
    }

    fn orders(&self, orders: &Orders) -> Vec<u64> {
        vec![orders.max_steps.unwrap_or(u64::MAX)]
    }

    fn branch(&mut self, cx: &mut Context<'_>, branch: &Branch<'_>, text: String) -> String {
        let BranchKind::Loop { span, .. } = &branch.kind else { return text };
        let (counter, step) = step(cx, span.start);
        self.counters.insert(span.start, counter);
        format!("({text}) && {step}")
    }

    fn repetition(&mut self, _: &mut Context<'_>, repetition: &Loop, text: String) -> String {
        let Some(counter) = self.counters.remove(&repetition.span.start) else { return text };
        // A `do` has taken one step when it first asks.
        preceded(&format!("{counter} = {}", u8::from(repetition.is_do)), &text)
    }

    fn jump(&mut self, cx: &mut Context<'_>, jump: &Jump, text: String) -> String {
        if jump.is_backward { format!("if (!{}) {{}} else {text}", step(cx, jump.at).1) } else { text }
    }
}

/// A counter of steps, and an expression that takes one more if the limit allows.
fn step(cx: &mut Context<'_>, at: usize) -> (String, String) {
    let site = cx.fault_site(at, &CODE, |words, _| Some(Endless { limit: words?[0] }));
    let counter = cx.local("ulong", "0");
    (counter.clone(), format!("__ocldbg_step({STATE}, {site}, ++{counter})"))
}

#[derive(Debug, Serialize)]
struct Endless {
    limit: u64,
}

impl Facts for Endless {
    fn message(&self) -> String {
        format!("the loop had not ended after {} iterations, so it was left", self.limit)
    }
}
