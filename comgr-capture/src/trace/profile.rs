//! Profiles a launch by line: one run counts, and a second also follows a sample of its work-groups.

use std::sync::Arc;

use kernel_trace::finding::{Finding, NotChecked};
use kernel_trace::profile::{Profile, Sample};
use kernel_trace::{Inlining, Options, checks, codes};

use super::probed::ProbedProgram;
use super::request::{Side, TraceRequest};
use super::sources::Sources;
use crate::error::Result;
use crate::launch::failure::LaunchFailure;
use crate::launch::request::LaunchRequest;
use crate::replay::Replayer;

/// The most work-items in a group whose size we choose.
const GROUP_SIZE: usize = 256;

/// A launch, line by line.
#[derive(Debug)]
pub struct Profiled {
    /// The counts and the figures.
    pub profile: Profile,
    /// The size of its work-groups.
    pub local: Vec<usize>,
    /// How many of them it has.
    pub groups: u64,
    /// The accesses and divisions that were not made, as they might have crashed it.
    pub findings: Vec<Finding>,
    /// What was not followed.
    pub not_counted: Vec<NotChecked>,
    /// The text of the files that the lines are in.
    pub sources: Sources,
    /// Where the profile departed from the launch.
    pub notes: Vec<String>,
}

/// Each side is as long as it can be and still divides the launch's, the first side first.
fn choose_local(global: &[usize]) -> Vec<usize> {
    let mut room = GROUP_SIZE;
    let side = |&length: &usize| {
        let side = (1..=room).rfind(|&side| length.is_multiple_of(side)).unwrap_or(1);
        room /= side;
        side
    };
    global.iter().map(side).collect()
}

impl Replayer {
    /// Profiles a launch for waves of so many `lanes`. The inner error is why it did not run to its end.
    pub fn profile(&mut self, side: &Side, lanes: u64) -> Result<Result<Profiled, LaunchFailure>> {
        // Only the checks that cannot be left out.
        let codes = checks::by_default(&Vec::from_iter(codes::of_tracer()));
        let (options, mut notes) =
            (Options { profiles: true, codes, inlining: Inlining::WhereItPays, ..Options::default() }, Vec::new());
        let mut program = match ProbedProgram::new(self, side, options, &mut notes)? {
            Ok(program) => program,
            Err(failure) => return Ok(Err(failure)),
        };
        // Each runtime would choose another size, and so give other figures.
        let required = LaunchRequest { global: Some(side.launch.global().into()), ..LaunchRequest::default() }
            .sizes(program.signature()?)
            .1;
        let given = side.launch.local().map(Vec::from).or(required);
        let local = given.clone().unwrap_or_else(|| choose_local(side.launch.global()));
        let request = LaunchRequest { local: Some(local.clone()), ..LaunchRequest::default() };
        (program.side.launch, program.omits_outputs) = (side.launch.with(&request, program.signature()?)?, true);
        notes.extend(given.is_none().then(|| {
            format!(
                "the launch leaves the size of its work-groups open, so they have {}",
                local.iter().product::<usize>()
            )
        }));

        let mut orders = program.orders(None, None, &TraceRequest::default())?;
        loop {
            let mut trace = match program.launch(&program.executable, self, &orders)? {
                Ok(run) => run.trace,
                Err(failure) => return Ok(Err(failure)),
            };
            let profile: Profile = trace.take_evidence().expect("its probe gives one");
            if orders.question::<Sample>().is_none() {
                orders.questions = Some(vec![Arc::new(Sample::new(&orders.range, profile.most_steps, lanes))]);
                continue;
            }
            let mut gaps: Vec<_> = program.table.gaps().cloned().chain(trace.gaps).collect();
            gaps.sort();
            gaps.dedup();
            let (groups, not_counted) = (orders.range.most_groups(), gaps.into_iter().map(Into::into).collect());
            let (findings, sources) = (trace.findings, program.sources);
            return Ok(Ok(Profiled { profile, local, groups, findings, not_counted, sources, notes }));
        }
    }
}
