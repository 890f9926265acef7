//! Runs the checks on launch after launch of a program. Each kernel is built with probes once, and stays in one worker.
//!
//! A launch is not run if it repeats an earlier one, or differs from it only in data on which no check can depend.

use std::collections::HashMap;
use std::time::Duration;

use dwarf_check::Location;
use kernel_trace::finding::{Code, Finding, NotChecked, Site};
use kernel_trace::{BufferUse, Inlining, Options, codes};

use super::probed::ProbedProgram;
use super::request::{Side, TraceRequest};
use super::verdicts::{Given, Validity, Verdicts};
use crate::build::cache::Entry;
use crate::device::Device;
use crate::error::Result;
use crate::job::Environment;
use crate::job::recipe::Text;
use crate::launch::failure::{LaunchFailure, first_error};
use crate::launch::file::{Access, Launch};
use crate::replay::Replayer;
use crate::worker::client::WaitLimit;

pub(crate) struct CheckRequest {
    /// Launches with one name have one kernel.
    pub name: String,
    pub codes: Vec<&'static Code>,
    pub lockstep: Option<u64>,
    /// For one run of the kernel.
    pub time_limit: Duration,
}

#[derive(Clone)]
pub(crate) struct Checked {
    /// Some checks are always made, so there may be more codes than were asked for.
    pub findings: Vec<Finding>,
    pub not_checked: Vec<NotChecked>,
    /// The faults that one of the findings has kept from being looked for, each as a plural.
    pub passed_over: Vec<&'static str>,
    /// There are none unless every access was followed.
    pub buffers: Vec<BufferUse>,
    /// The place of an atomic function whose effect depends on the order of the work-items.
    pub free_order: Option<Location>,
}

/// The probes that cost time, and that a kernel gets only once a launch has needed them.
#[derive(Clone, Default, PartialEq)]
struct Needs {
    read_only: bool,
    write_only: bool,
    unset_buffers: bool,
    /// They lead from an unset value to its line.
    events: bool,
    /// The checks that change what the kernel does.
    withdrawn: Vec<&'static Code>,
}

impl Needs {
    fn with(mut self, launch: &Launch) -> Self {
        let flags = || launch.description.memory.values().filter(|it| it.image.is_none()).filter_map(|it| it.access);
        self.read_only |= flags().any(|access| matches!(access, Access::ReadOnly));
        self.write_only |= flags().any(|access| matches!(access, Access::WriteOnly));
        self.unset_buffers |= launch.has_unset_buffers();
        self
    }

    fn options(&self, codes: &[&'static Code]) -> Options {
        let flags = kernel_trace::Argument {
            is_read_only: self.read_only,
            is_write_only: self.write_only,
            ..Default::default()
        };
        Options {
            codes: codes.iter().copied().filter(|code| !self.withdrawn.contains(code)).collect(),
            inlining: Inlining::WhereItPays,
            sums_up_buffers: true,
            records_events: self.events,
            omits_histories: true,
            has_unset_buffers: self.unset_buffers,
            arguments: Some(vec![flags]),
            ..Options::default()
        }
    }
}

/// A kernel with probes, or why there is none.
type Built = (Needs, Result<ProbedProgram, String>);

pub(crate) struct Checker {
    replayer: Replayer,
    device: Device,
    kernels: HashMap<(String, Vec<&'static str>), Built>,
    verdicts: Verdicts<Checked>,
}

impl Checker {
    /// A runtime that has a cache of its own keeps that in `cache`.
    pub fn start(
        environment: &Environment,
        device: &Device,
        cache: Option<&Entry>,
        wait_limit: &WaitLimit,
    ) -> Result<Self> {
        let variables = cache.map(|entry| entry.variables(device)).unwrap_or_default();
        let mut environment = Environment { keeps_stages: false, ..environment.clone() };
        environment.added.extend(variables.clone());
        let mut replayer = Replayer::start_in(&environment, wait_limit)?;
        // An entry for each kernel would need a worker for each.
        replayer.builder.toolchain.take_if(|_| !variables.is_empty());
        Ok(Self { replayer, device: device.clone(), kernels: HashMap::new(), verdicts: Verdicts::new() })
    }

    /// For programs that will not come again.
    pub fn without_cache(mut self) -> Self {
        self.replayer.builder.toolchain = None;
        self
    }

    /// The error is why the launch is not checked, as a clause.
    pub fn check(&mut self, launch: Launch, request: &CheckRequest) -> Result<Checked, String> {
        let key = (request.name.clone(), request.codes.iter().map(|code| code.name).collect());
        let side = Side { launch, device: self.device.clone(), text: Text::Copies };
        let given = Given::new(&side.launch, serde_json::json!([key, request.lockstep]));
        if let Some(checked) = self.verdicts.get(&given) {
            return Ok(checked.clone());
        }
        let mut needs = self.kernels.get(&key).map(|(needs, _)| needs.clone()).unwrap_or_default().with(&side.launch);
        let mut not_checked = Vec::new();
        loop {
            if self.kernels.get(&key).is_none_or(|(built, _)| *built != needs) {
                let built =
                    ProbedProgram::new(&mut self.replayer, &side, needs.options(&request.codes), &mut Vec::new());
                self.kernels.insert(key.clone(), (needs.clone(), flatten(built)));
            }
            let program =
                self.kernels.get_mut(&key).expect("it has been built").1.as_mut().map_err(|why| why.clone())?;
            (program.side, program.omits_outputs) = (side.clone(), true);

            let limit = &mut self.replayer.builder.worker.wait_limit;
            let for_builds = std::mem::replace(&mut limit.timeout, request.time_limit);
            let asked = TraceRequest { lockstep: request.lockstep, ..TraceRequest::default() };
            let run = program.examine(&mut self.replayer, None, None, &asked);
            self.replayer.builder.worker.wait_limit.timeout = for_builds;
            let mut trace = flatten(run)?.trace;

            not_checked.append(&mut program.conclusions.not_checked);
            if let Some(code) = program.conclusions.withdrawn {
                needs.withdrawn.push(code);
            } else if !needs.events && trace.findings.iter().any(|finding| finding.code == &codes::UNINITIALISED) {
                needs.events = true;
            } else {
                let gaps: Vec<_> = program.table.gaps().chain(&trace.gaps).cloned().map(NotChecked::from).collect();
                trace.buffers.retain(|_| gaps.is_empty());
                let withdrawn = needs
                    .withdrawn
                    .iter()
                    .map(|code| NotChecked::part(format!("the check for {code} would change what the kernel does")));
                let not_checked = if not_checked.is_empty() { withdrawn.collect() } else { not_checked };
                let checked = Checked {
                    findings: trace.findings,
                    not_checked: [not_checked, gaps].concat(),
                    passed_over: program.conclusions.passed_over.clone(),
                    buffers: trace.buffers,
                    free_order: program.table.free_order().and_then(|(file, line)| Site::at(file, line).location),
                };
                // Where the order of the work-items counts, or a check was cut short, another run may show more.
                if checked.not_checked.is_empty() && checked.free_order.is_none() {
                    let validity =
                        if program.conclusions.hold_for_any_data { Validity::AnyData } else { Validity::SameData };
                    self.verdicts.add(given, validity, checked.clone());
                }
                return Ok(checked);
            }
        }
    }
}

fn flatten<T>(result: Result<Result<T, LaunchFailure>>) -> Result<T, String> {
    let text = match result {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(failure)) => failure.to_string(),
        Err(error) => error.with_cause(),
    };
    Err(first_error(&text))
}
