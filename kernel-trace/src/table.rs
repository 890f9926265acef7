//! Makes the buffer for a run of an instrumented program, and reads it afterwards.

use std::collections::{HashMap, HashSet};

use crate::buffer::{Layout, Orders, Report, Words};
use crate::finding::NotChecked;
use crate::probe::{Conclusions, FollowUp, Probe, Results};
use crate::regions::Regions;
use crate::sites::{Gap, Meaning, Sites};
use crate::trace::Trace;

/// What the numbers in a program's probes stand for.
pub struct Table {
    pub(crate) sites: Sites,
    pub(crate) regions: Regions,
    pub(crate) layout: Layout,
    pub(crate) probes: Vec<Box<dyn Probe>>,
    /// The functions that each function names. Overloads count as one.
    pub(crate) callees: HashMap<String, HashSet<String>>,
    pub(crate) free_order: Option<usize>,
    /// Whether its paths and addresses are the same whatever its buffers hold.
    pub(crate) is_oblivious: bool,
    pub(crate) gives_histories: bool,
}

impl Table {
    /// Gives each file another name.
    pub fn rename_files(&mut self, rename: impl Fn(&str) -> String) {
        self.sites.rename_files(rename);
    }

    /// The files that hold probes.
    pub fn files(&self) -> &[String] {
        self.sites.files()
    }

    /// The file and the line of each probe that records something.
    pub fn lines(&self) -> impl Iterator<Item = (&str, usize)> {
        let records = self.sites.all().iter().filter(|site| matches!(site.meaning, Meaning::Record));
        records.map(|site| (self.sites.file(site), site.line))
    }

    /// What is known not to be followed or checked before anything runs.
    pub fn gaps(&self) -> impl Iterator<Item = &Gap> {
        self.sites.gaps.iter().map(|(gap, _)| gap)
    }

    /// The place of an atomic function whose effect depends on the order of the work-items, if the program has one.
    pub fn free_order(&self) -> Option<(&str, usize)> {
        self.sites.place(self.free_order?)
    }

    /// The gaps that one kernel can reach.
    pub fn gaps_of<'a>(&'a self, kernel: &str) -> impl Iterator<Item = &'a Gap> + use<'a> {
        let (mut reached, mut pending) = (HashSet::new(), Vec::from_iter(self.callees.get_key_value(kernel)));
        while let Some((function, callees)) = pending.pop() {
            if reached.insert(function) {
                pending.extend(callees.iter().filter_map(|callee| self.callees.get_key_value(callee)));
            }
        }
        self.sites.gaps.iter().filter(move |(_, function)| reached.contains(function)).map(|(gap, _)| gap)
    }

    /// The first bytes of the buffer for one run, and its whole size. The kernel only reads those bytes, which start with
    /// a 64-bit word for the size of each argument. The rest must be zeros, and still is after a run with nothing to tell.
    pub fn buffer(&self, orders: &Orders) -> (Vec<u8>, usize) {
        let orders = &orders.for_parameters(self.layout.parameters);
        let sizes = orders.arguments.iter().map(|argument| argument.size.unwrap_or(u64::MAX));
        let (mut words, (parts, end)): (Vec<_>, _) = (sizes.collect(), self.parts(orders));
        for (probe, part) in self.probes.iter().zip(parts) {
            words.push(part as u64);
            words.extend(probe.orders(orders));
        }
        (words.iter().flat_map(|word| word.to_le_bytes()).collect(), 8 * end)
    }

    /// The word at which each probe's part starts, and that after the last. One with a [tail](Probe::tail) comes last.
    fn parts(&self, orders: &Orders) -> (Vec<usize>, usize) {
        let (mut parts, mut end) = (vec![0; self.probes.len()], self.layout.parts);
        let mut places = Vec::from_iter(0..self.probes.len());
        places.sort_by_cached_key(|&place| self.probes[place].tail(orders).is_some());
        for place in places {
            parts[place] = end;
            end += self.probes[place].room(orders);
        }
        (parts, end)
    }

    /// Two bytes of that buffer. If the word at the first is 0 after the run, [`Self::read`] needs nothing from the second on.
    pub fn tail(&self, orders: &Orders) -> Option<[usize; 2]> {
        let orders = &orders.for_parameters(self.layout.parameters);
        let tails =
            self.probes.iter().zip(self.parts(orders).0).filter_map(|(probe, part)| Some((probe.tail(orders)?, part)));
        tails.max_by_key(|&(_, part)| part).map(|(tail, part)| tail.map(|word| 8 * (part + word)))
    }

    /// Reads the buffer after a run.
    pub fn read(&self, buffer: &[u8]) -> Trace {
        let (reports, sites, regions) = (self.layout.read_reports(buffer), &self.sites, &self.regions);
        let (mut trace, mut seen) = (Trace::default(), HashSet::new());
        for &Report { site, details } in reports.iter().filter(|report| seen.insert(report.site)) {
            let Some(site) = sites.get(site) else { continue };
            if let Some(mut finding) = sites.finding(site, details.map(|details| details.words), regions) {
                finding.site.work_item = details.map(|details| details.work_item);
                finding.count = details.map_or(1, |details| details.count);
                trace.findings.push(finding);
            } else if let Meaning::Gap(reason) = &site.meaning {
                trace.gaps.push(Gap { file: sites.file(site).into(), line: site.line, reason: reason.clone() });
            }
        }
        for (probe, &at) in self.probes.iter().zip(&self.layout.probes) {
            let part = Words::from(buffer, Words::from(buffer, at).next().unwrap_or(u64::MAX) as usize);
            probe.read(
                Results { reports: &reports, orders: Words::from(buffer, at + 1), part, sites, regions },
                &mut trace,
            );
        }
        trace
    }

    /// Has the checks judge a launch, from the trace of its first run, which had these orders. `run` runs it again from the
    /// same inputs, and gives `None` if that fails.
    pub fn follow_up(
        &self,
        orders: &Orders,
        first: &mut Trace,
        run: &mut dyn FnMut(&Orders) -> Option<Trace>,
    ) -> Conclusions {
        let (orders, sites, regions) = (&orders.for_parameters(self.layout.parameters), &self.sites, &self.regions);
        let conclusions = Conclusions { hold_for_any_data: self.is_oblivious, ..Conclusions::default() };
        let gives_histories = self.gives_histories;
        let mut follow_up = FollowUp { orders, first, sites, regions, conclusions, gives_histories, run };
        for probe in &self.probes {
            if probe.follow_up(&mut follow_up).is_none() {
                let reason =
                    "races and unset values are not ruled out, as the kernel failed when it ran again for them";
                follow_up.conclusions.not_checked.push(NotChecked { is_whole: true, ..NotChecked::part(reason) });
                break;
            }
        }
        follow_up.conclusions
    }
}
