//! The runs that lead from a changed digest to a variable, a work-item and a line.

use std::ops::Range;
use std::sync::Arc;

use super::facts::{Decision, Use};
use crate::finding::{Code, Finding, Site};
use crate::probe::{Event, Filling, FollowUp, Kind, Orders, Refill, Regions, Trace};

/// How many digests a run hands in.
pub(super) const SLOTS: u64 = 1 << 16;
/// Those from number 1 on. Number 0 is zeros, and leaves a buffer as it is. Integers stay small, as one may count the turns of a
/// loop. The last is only for atomic functions to find.
const FILLINGS: [Filling; 3] = [
    Filling::Numbers { float: 12345.678, signed: 83, unsigned: 83 },
    Filling::Numbers { float: f32::NAN, signed: -6, unsigned: 2 },
    Filling::Word(UNSET_WORD),
];
pub(super) const UNSET_WORD: u32 = 0x5ad0_c3e1;
/// How often a difference must repeat itself in a kernel whose work-items may come to an atomic function in any order.
const REPEATS: usize = 8;
/// The most variables that are reported.
const MAX_FINDINGS: usize = 4;

#[derive(Clone)]
pub(super) struct Variable {
    pub name: String,
    /// That of its declaration, or else the parameter whose buffer it is.
    pub site: Option<usize>,
    pub parameter: Option<usize>,
}

#[derive(Clone)]
pub(super) struct Question {
    pub filling: u64,
    /// The variables that get it. The others get zeros.
    pub varied: Range<usize>,
    /// The first slot has 2 to the power of `shift` work-items, from this one on.
    pub first_item: u64,
    pub shift: u32,
}

impl Question {
    pub fn first(orders: &Orders) -> Self {
        let items = orders.range.work_items().min(u32::MAX.into());
        Self { filling: 0, varied: 0..0, first_item: 0, shift: items.div_ceil(SLOTS).next_power_of_two().ilog2() }
    }
}

#[derive(PartialEq)]
pub(super) struct Digests(pub Vec<u32>);

impl Digests {
    fn first_difference(&self, other: &Self) -> Option<u64> {
        self.0.iter().zip(&other.0).position(|(a, b)| a != b).map(|slot| slot as u64)
    }
}

pub(super) struct Search<'s, 'f> {
    pub follow_up: &'s mut FollowUp<'f>,
    pub variables: &'s [Variable],
    pub code: &'static Code,
    pub has_atomics: bool,
}

impl Search<'_, '_> {
    fn ask(&mut self, question: &Question, work_item: Option<[u64; 3]>) -> Option<Trace> {
        let varied = self.variables[question.varied.clone()].iter().filter(|_| question.filling > 0);
        let (parameters, filling) =
            (varied.filter_map(|it| it.parameter).collect(), FILLINGS[question.filling.max(1) as usize - 1]);
        self.follow_up.ask_all(vec![Arc::new(question.clone()), Arc::new(Refill { parameters, filling })], work_item)
    }

    fn digests(&mut self, question: &Question) -> Option<Digests> {
        self.ask(question, None)?.take_evidence()
    }

    pub fn run(&mut self) -> Option<()> {
        let before = self.follow_up.conclusions.findings.len();
        self.vary()?;
        let first_buffer = self.variables.iter().position(|variable| variable.parameter.is_some());
        if let Some(start) =
            first_buffer.filter(|_| self.has_atomics && self.follow_up.conclusions.findings.len() == before)
        {
            let question =
                Question { filling: 3, varied: start..self.variables.len(), ..Question::first(self.follow_up.orders) };
            let findings = self.ask(&question, None)?.findings.into_iter().filter(|finding| finding.code == self.code);
            self.follow_up.conclusions.findings.extend(findings.take(MAX_FINDINGS));
        }
        Some(())
    }

    /// Finds the variables that change a digest.
    fn vary(&mut self) -> Option<()> {
        let (zeros, first): (Digests, _) =
            (self.follow_up.first.take_evidence()?, Question::first(self.follow_up.orders));
        let mut found = Vec::new();
        for filling in [1, 2] {
            let mut rest = 0..self.variables.len();
            while found.len() < MAX_FINDINGS && !rest.is_empty() {
                let mut question = Question { filling, varied: rest.clone(), ..first.clone() };
                if self.digests(&question)? == zeros {
                    break;
                }
                while question.varied.len() > 1 {
                    let Range { start, end } = question.varied;
                    let lower = Question { varied: start..start.midpoint(end), ..question.clone() };
                    question.varied = if self.digests(&lower)? == zeros { lower.varied.end..end } else { lower.varied };
                }
                // Both sides must repeat themselves, or else the difference may come from the order of the work-items.
                let (variable, changed) = (question.varied.start, self.digests(&question)?);
                let mut is_steady = true;
                for _ in 0..if self.has_atomics { REPEATS } else { 1 } {
                    is_steady = is_steady && self.digests(&first)? == zeros && self.digests(&question)? == changed;
                }
                let Some(slot) = zeros.first_difference(&changed).filter(|_| is_steady) else {
                    self.follow_up.leave_out(
                        0,
                        "unset values are not looked for, as the kernel's runs differ from each other anyway",
                    );
                    return Some(());
                };
                if self.follow_up.conclusions.is_doubtful {
                    let name = &self.variables[variable].name;
                    self.follow_up.leave_out(
                        0,
                        format!("{name} may be used before it is set, if work-items do not run in lockstep"),
                    );
                } else if !found.contains(&variable) {
                    self.explain(question, slot)?;
                    found.push(variable);
                }
                rest.start = variable + 1;
            }
        }
        Some(())
    }

    /// Adds the finding for a variable that changes the digest in this slot.
    fn explain(&mut self, question: Question, slot: u64) -> Option<()> {
        let (variable, mut linear) = (self.variables[question.varied.start].clone(), slot << question.shift);
        if question.shift > 0 {
            let closer = Question { first_item: linear, shift: 0, ..question.clone() };
            let zeros = self.digests(&Question { filling: 0, ..closer.clone() })?;
            linear += zeros.first_difference(&self.digests(&closer)?).unwrap_or(0);
        }
        let work_item = Some(self.follow_up.orders.range.work_item(linear));
        let mut events = |filling| {
            let mut events = self.ask(&Question { filling, ..question.clone() }, work_item)?.events;
            events.retain(|event| event.kind != Kind::Fault);
            Some(events)
        };
        let (zeros, filled) = (events(0)?, events(question.filling)?);

        let declared = self.follow_up.site(variable.site.unwrap_or(0), work_item);
        let decision = decision(&zeros, &filled, self.follow_up.regions);
        let before = zeros.iter().zip(&filled).take(decision.map_or(0, |(place, _)| place));
        let mut loads =
            before.filter(|(a, b)| a.kind == Kind::Load && a.value != b.value).map(|(load, _)| target(load));
        let is_part =
            |element: &&str| element.strip_prefix(&variable.name).is_some_and(|rest| rest.starts_with(['[', '.']));
        let facts = Use {
            variable: variable.name.clone(),
            element: loads.rfind(is_part).unwrap_or(&variable.name).into(),
            declared: declared.location.as_ref().map(|at| at.line),
            decides: decision.map(|(_, decides)| decides),
            subject: decision.map(|(place, _)| zeros[place].name.clone()).unwrap_or_default(),
        };
        let site = decision
            .map_or(declared, |(place, _)| Site { work_item, ..Site::at(&zeros[place].file, zeros[place].line) });
        self.follow_up.conclusions.findings.push(Finding { site, ..Finding::new(self.code, facts) });
        Some(())
    }
}

fn target(event: &Event) -> &str {
    event.element.as_ref().unwrap_or(&event.name)
}

/// The first event of `zeros` that is decided otherwise in `filled`. There is none if the events end too soon.
fn decision(zeros: &[Event], filled: &[Event], regions: &Regions) -> Option<(usize, Decision)> {
    let is_output = |event: &Event| {
        event
            .bytes
            .as_ref()
            .is_none_or(|it| regions.get(it.region).is_some_and(|region| region.space == Some("__global")))
    };
    let pairs = || zeros.iter().zip(filled).enumerate();
    let direct = pairs().find_map(|(place, (a, b))| match a.kind {
        Kind::Branch if a.value != b.value => Some((place, Decision::Branch)),
        // An access that is out of bounds has no event.
        Kind::Load | Kind::Store | Kind::Atomic if (a.position, target(a)) != (b.position, target(b)) => {
            Some((place, Decision::Address))
        }
        Kind::Store if a.value != b.value && is_output(a) => Some((place, Decision::Output)),
        _ => None,
    });
    // The events do not have what an atomic function is given.
    let first_change = pairs().position(|(_, (a, b))| a.value != b.value).unwrap_or(0);
    let atomic = || (first_change..zeros.len()).find(|&place| zeros[place].kind == Kind::Atomic);
    direct.or_else(|| Some((atomic()?, Decision::Output)))
}
