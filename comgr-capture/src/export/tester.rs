//! Runs a case, and says what fault it shows.

use std::path::PathBuf;
use std::time::Duration;

use kernel_trace::checks;
use kernel_trace::finding::{Finding, Severity};

use super::case::Case;
use super::fault::{Expected, Fault, Shown};
use crate::build::compile::{Delivery, compile};
use crate::capture::manifest::Status;
use crate::device::Device;
use crate::differences::{Against, Mismatch, Pair, Runner, Verdict};
use crate::error::Result;
use crate::job::Environment;
use crate::launch::failure::LaunchFailure;
use crate::launch::file::Launch;
use crate::replay::compare::Tolerance;
use crate::replay::output::Output;
use crate::trace::{CheckRequest, Checked, Checker};
use crate::worker::client::{WaitLimit, Worker};

/// Where the right values of a launch come from.
#[derive(Clone, Debug)]
pub enum Reference {
    /// A second run.
    Run(Against),
    /// Data files, by their outputs' names. Without any, the launch's recorded outputs.
    Files(Vec<(String, PathBuf)>, Option<Tolerance>),
}

/// The error is why a case shows no fault, as a clause.
pub(super) type Outcome = Result<Shown, String>;

/// Its workers start when they are needed, and keep all that they have built.
pub(super) struct Tester {
    device: Device,
    reference: Reference,
    wait_limit: WaitLimit,
    time_limit: Duration,
    pair: Pair,
    checker: Option<Checker>,
    compiler: Worker,
}

impl Tester {
    /// A kernel may run for `time_limit`.
    pub fn new(device: &Device, reference: &Reference, wait_limit: &WaitLimit, time_limit: Duration) -> Result<Self> {
        let (environment, wait_limit) =
            (Environment::default(), WaitLimit { on_slow_phase: |_| {}, ..wait_limit.clone() });
        let against = if let Reference::Run(against) = reference { against.clone() } else { Against::default() };
        let own = Runner::new(&environment, device, None, (&wait_limit, time_limit));
        let (pair, compiler) =
            (Pair { other: own.against(&against, None), own, against }, Worker::new(&environment, &wait_limit)?);
        Ok(Self {
            device: device.clone(),
            reference: reference.clone(),
            wait_limit,
            time_limit,
            pair,
            checker: None,
            compiler,
        })
    }

    pub fn observe(&mut self, case: Case) -> Result<Outcome> {
        let Some(launch) = case.launch.clone() else { return self.build(case) };
        let name = case.name();
        let mut own = self.pair.own.run(&name, &launch)?;
        let fault = match (own.failure, &self.reference) {
            (Some(LaunchFailure::DoesNotBuild(log)), _) => return Ok(Err(log)),
            (Some(failure), _) => Fault::Stops(failure),
            (None, Reference::Run(_)) => return self.compare(case, &launch, &own.outputs),
            (None, Reference::Files(files, tolerance)) => {
                Output::expect_all(&mut own.outputs, files)?;
                own.outputs.retain(|output| files.is_empty() || files.iter().any(|(name, _)| name == output.name()));
                let source = if files.is_empty() { "in the recording" } else { "in the expected values" };
                match wrong(&own.outputs, *tolerance, source)? {
                    Some(fault) => fault,
                    None => return Ok(Err(format!("it runs, and gives what is {source}"))),
                }
            }
        };
        let (findings, unchecked) =
            conclusions(check(&mut self.checker, &self.device, (&self.wait_limit, self.time_limit), &name, &launch));
        Ok(Ok(Shown { case, fault, findings, unchecked }))
    }

    fn compare(&mut self, case: Case, launch: &Launch, own: &[Output]) -> Result<Outcome> {
        let (name, against) = (case.name(), self.pair.against.to_string());
        let check = || check(&mut self.checker, &self.device, (&self.wait_limit, self.time_limit), &name, launch);
        let (verdict, second) = self.pair.judge((&name, launch), Some(own), check)?;
        let (mismatch, findings, unchecked) = match verdict {
            Verdict::Same => return Ok(Err(format!("it runs, and gives the same {against}"))),
            Verdict::Failed(failure) => {
                return Ok(Err(format!("it runs, but has no outputs {against}: {}", failure.in_one_line())));
            }
            Verdict::Harmless(why) => return Ok(Err(why)),
            Verdict::Explained(mismatch, findings) => (mismatch, findings, None),
            Verdict::Unexplained(mismatch, unchecked) => (mismatch, Vec::new(), unchecked),
        };
        if !findings.is_empty() {
            self.pair.own.restart();
        }
        let differing = second.iter().filter(|(output, _)| mismatch.outputs.iter().any(|name| name == output.name()));
        let expected = differing.map(|(output, tolerance)| Ok(expected(output, output.bytes()?, *tolerance)));
        let expected = expected.collect::<Result<_>>()?;
        Ok(Ok(Shown { case, fault: Fault::Wrong(mismatch, expected), findings, unchecked }))
    }

    /// Builds a case without running it.
    pub fn build(&mut self, case: Case) -> Result<Outcome> {
        let built = compile(&mut self.compiler, None, &case.job(&self.device), Delivery::Binary)?;
        if built.status != Status::Crashed {
            return Ok(Err(format!("its compiler does not crash here: {}", built.status)));
        }
        let (case, fault) = (Case { launch: None, ..case }, Fault::CrashesCompiler(built.log));
        Ok(Ok(Shown { case, fault, findings: Vec::new(), unchecked: None }))
    }

    /// A case without the arguments whose parameters have gone, if it builds.
    pub fn fit(&mut self, case: Case) -> Result<Option<Case>> {
        let Some(mut launch) = case.launch.clone() else { return Ok(Some(case)) };
        let Some(signature) = self.pair.own.signature(&case.name(), &launch)? else { return Ok(None) };
        launch
            .description
            .arguments
            .retain(|it| signature.parameters.iter().any(|parameter| parameter.name == it.name));
        Ok(Some(Case { launch: Some(launch.without_unused_data()), ..case }))
    }

    /// Whether a case builds with the warnings as errors that tell of undefined behaviour which the checks do not see.
    pub fn builds_strictly(&mut self, case: &Case) -> Result<bool> {
        const WARNINGS: [&str; 7] = [
            "return-type",
            "unsequenced",
            "uninitialized",
            "implicit-int",
            "implicit-function-declaration",
            "int-conversion",
            "incompatible-pointer-types",
        ];
        let pragmas = WARNINGS.map(|name| format!("#pragma clang diagnostic error \"-W{name}\"\n")).concat();
        let strict = case.with_text([pragmas.as_bytes(), &case.text].concat())?;
        let Some(launch) = &strict.launch else { return Ok(true) };
        Ok(self.pair.own.signature(&strict.name(), launch)?.is_some())
    }
}

fn check(
    checker: &mut Option<Checker>,
    device: &Device,
    (wait_limit, time_limit): (&WaitLimit, Duration),
    name: &str,
    launch: &Launch,
) -> Result<Checked, String> {
    let checker = match checker {
        Some(checker) => checker,
        empty => {
            let started = Checker::start(&Environment::default(), device, None, wait_limit);
            empty.insert(started.map_err(|error| error.with_cause())?.without_cache())
        }
    };
    checker.check(
        launch.clone(),
        &CheckRequest { name: name.into(), codes: checks::by_default(&[]), lockstep: None, time_limit },
    )
}

/// The errors, and what was not looked at.
fn conclusions(checked: Result<Checked, String>) -> (Vec<Finding>, Option<String>) {
    match checked {
        Ok(Checked { mut findings, not_checked, .. }) => {
            findings.retain(|finding| finding.severity == Severity::Error);
            (findings, not_checked.into_iter().next().map(|entry| entry.reason))
        }
        Err(why) => (Vec::new(), Some(why)),
    }
}

fn expected(output: &Output, bytes: Vec<u8>, tolerance: Tolerance) -> Expected {
    Expected { name: output.name().into(), datatype: output.datatype().clone(), bytes, tolerance }
}

/// How outputs differ from their references, which are the right values.
fn wrong(outputs: &[Output], tolerance: Option<Tolerance>, source: &str) -> Result<Option<Fault>> {
    let (mut comparisons, mut all) = (Vec::new(), Vec::new());
    for output in outputs {
        let tolerance = tolerance.map_or_else(|| output.rounding(false), Ok)?;
        let Some(mut comparison) = output.compare_within(tolerance)?.filter(|it| it.differing > 0) else { continue };
        comparison.first.iter_mut().for_each(|it| std::mem::swap(&mut it.recorded, &mut it.replayed));
        comparisons.push((output.name().to_owned(), comparison));
        all.push(expected(output, output.reference_bytes()?, tolerance));
    }
    Ok((!all.is_empty()).then(|| Fault::Wrong(Mismatch::new(&comparisons, source.into()), all)))
}
