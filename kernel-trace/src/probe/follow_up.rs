//! The further runs that a check may need before it can judge a launch, and what it concludes from them.

use std::any::Any;
use std::sync::Arc;

use crate::buffer::Orders;
use crate::finding::{Code, Finding, NotChecked, Site};
use crate::regions::Regions;
use crate::sites::Sites;
use crate::trace::{Event, Kind, Trace};

/// The most events that are kept of one side of a finding, and those of them that are its last steps.
const HISTORY: usize = 50_000;
const LAST_STEPS: usize = 24;

/// What the checks have found out by further runs.
#[derive(Default)]
pub struct Conclusions {
    pub findings: Vec<Finding>,
    pub histories: Vec<History>,
    pub not_checked: Vec<NotChecked>,
    /// For [`Orders::questions`] in each later run, so that its events show the findings.
    pub questions: Vec<Arc<dyn Any + Send + Sync>>,
    /// Whether the kernel's values depend on the device, so that no later check can trust them.
    pub is_undefined: bool,
    /// The faults that were not looked for because of that, each as a plural.
    pub passed_over: Vec<&'static str>,
    /// Whether they may, through a race that is no finding. What a later check sees may then come from that.
    pub is_doubtful: bool,
    /// A check that has changed what a right kernel does. The program is to be built and run again without it.
    pub withdrawn: Option<&'static Code>,
    /// Whether the checks would say the same whatever the launch's buffers held. One that looks at values takes that back.
    pub hold_for_any_data: bool,
}

/// What one work-item did before its side of a finding. The last event is that fault.
#[derive(Clone, Debug)]
pub struct History {
    pub code: &'static Code,
    pub site: Site,
    pub events: Vec<Event>,
    /// How many earlier events are left out.
    pub skipped: usize,
}

impl History {
    /// Without the kernel's own parameters.
    pub fn last_steps(&self) -> &[Event] {
        let parameters = self.events.iter().take_while(|event| event.kind == Kind::Parameter && event.depth == 0);
        &self.events[parameters.count().max(self.events.len().saturating_sub(LAST_STEPS))..]
    }
}

pub struct FollowUp<'a> {
    /// Those of the first run.
    pub orders: &'a Orders,
    pub first: &'a mut Trace,
    pub sites: &'a Sites,
    pub regions: &'a Regions,
    pub conclusions: Conclusions,
    pub(crate) gives_histories: bool,
    pub(crate) run: &'a mut dyn FnMut(&Orders) -> Option<Trace>,
}

impl FollowUp<'_> {
    /// Runs the launch again from the same inputs, and traces a work-item if one is given. `None` if it does not end well.
    pub fn ask(&mut self, question: impl Any + Send + Sync, work_item: Option<[u64; 3]>) -> Option<Trace> {
        self.ask_all(vec![Arc::new(question)], work_item)
    }

    pub fn ask_all(
        &mut self,
        questions: Vec<Arc<dyn Any + Send + Sync>>,
        work_item: Option<[u64; 3]>,
    ) -> Option<Trace> {
        self.conclusions.hold_for_any_data = false;
        (self.run)(&Orders { work_item, watch: None, questions: Some(questions), ..self.orders.clone() })
    }

    /// Traces the work-item of `site` as far as its first fault with this code.
    pub fn add_history(&mut self, code: &'static Code, site: &Site, question: impl Any + Send + Sync) -> Option<()> {
        self.gives_histories.then_some(())?;
        let mut events = self.ask(question, site.work_item)?.events;
        let end = events.iter().position(|event| event.code == Some(code))? + 1;
        events.truncate(end);
        let skipped = events.len().saturating_sub(HISTORY);
        let events = events.split_off(skipped);
        self.conclusions.histories.push(History { code, site: site.clone(), events, skipped });
        Some(())
    }

    /// Whether the kernel's values [cannot be trusted](Conclusions::is_undefined), which is then noted for these faults.
    pub fn passes_over(&mut self, faults: &'static str) -> bool {
        let Conclusions { is_undefined, passed_over, .. } = &mut self.conclusions;
        passed_over.extend(is_undefined.then_some(faults));
        *is_undefined
    }

    /// The place of a site, for this work-item.
    pub fn site(&self, number: usize, work_item: Option<[u64; 3]>) -> Site {
        Site { work_item, ..self.sites.place(number).map(|(file, line)| Site::at(file, line)).unwrap_or_default() }
    }

    /// Lists something as not checked, at a site unless that is 0.
    pub fn leave_out(&mut self, site: usize, reason: impl Into<String>) {
        let entry = NotChecked { location: self.site(site, None).location, ..NotChecked::part(reason) };
        if !self.conclusions.not_checked.contains(&entry) {
            self.conclusions.not_checked.push(entry);
        }
    }
}
