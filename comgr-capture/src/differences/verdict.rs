//! Why two runs of a launch differ. The compiler is the suspect only once each other cause has been ruled out.

use kernel_trace::finding::{Finding, Severity};
use regex_lite::Regex;

use super::mismatch::Mismatch;
use super::runner::{Against, Runner};
use crate::error::Result;
use crate::job::recipe::Text;
use crate::launch::failure::LaunchFailure;
use crate::launch::file::Launch;
use crate::replay::compare::{Comparison, Tolerance};
use crate::replay::output::Output;
use crate::trace::Checked;

/// How often each side runs again, to see whether it differs from itself.
const REPEATS: usize = 2;
/// Nudged inputs account for a difference that is up to this many times as large, and as widespread, as their own.
const MARGIN: usize = 16;
/// Integers that are one apart may have been rounded from floats, if at most one in so many is.
const RARE: usize = 50;

pub(crate) enum Verdict {
    Same,
    /// The second run has no outputs.
    Failed(LaunchFailure),
    /// They differ as a right kernel's may. The text says so, and why.
    Harmless(String),
    /// The checks have found these in the kernel.
    Explained(Mismatch, Vec<Finding>),
    /// With what the checks could not look at, if there is any.
    Unexplained(Mismatch, Option<String>),
}

/// The two sides.
pub(crate) struct Pair {
    pub own: Runner,
    pub other: Runner,
    pub against: Against,
}

/// The outputs that differ, by name.
type Differing = Vec<(String, Comparison)>;

/// One launch that is being judged.
struct Case<'a> {
    program: &'a str,
    launch: &'a Launch,
    /// Those of the second side. The first side's are their references.
    outputs: Vec<Output>,
    tolerances: Vec<Tolerance>,
}

impl Case<'_> {
    /// For outputs of any run of this launch.
    fn differing(&self, outputs: &[Output]) -> Result<Differing> {
        let mut all = Vec::new();
        for (output, &tolerance) in outputs.iter().zip(&self.tolerances) {
            let comparison = output.compare_within(tolerance)?.filter(|it| it.differing > 0);
            all.extend(comparison.map(|it| (output.name().to_owned(), it)));
        }
        Ok(all)
    }

    /// How each side's outputs for `launch` differ from its first.
    fn again(&self, pair: &mut Pair, launch: &Launch) -> Result<Differing> {
        let (mut own, mut other) = (pair.own.run(self.program, launch)?, pair.other.run(self.program, launch)?);
        own.outputs.iter_mut().for_each(|output| output.share_reference(&self.outputs));
        other.outputs.iter_mut().for_each(|output| output.expect_same_as(&self.outputs));
        Ok([self.differing(&own.outputs)?, self.differing(&other.outputs)?].into_iter().flatten().collect())
    }
}

/// Whether a launch's program, or its options, has a word that starts in one of these ways.
fn mentions(launch: &Launch, starts: &str) -> Result<bool> {
    let pattern = Regex::new(&format!(r"\b(?:{starts})")).expect("the patterns are ours");
    let files = launch.description.program.program(launch.dir(), Text::Copies)?.files;
    let in_options = launch.description.program.units.iter().any(|unit| pattern.is_match(&unit.options));
    Ok(in_options || files.iter().any(|file| pattern.is_match(&String::from_utf8_lossy(&file.text))))
}

impl Pair {
    /// Runs a launch on the second side, and compares it with `first`, or else with its recorded outputs. `check` is to run the
    /// tracer's checks on it, or to say why it cannot. The second side's outputs come with the tolerance of each.
    pub fn judge(
        &mut self,
        (program, launch): (&str, &Launch),
        first: Option<&[Output]>,
        check: impl FnOnce() -> Result<Checked, String>,
    ) -> Result<(Verdict, Vec<(Output, Tolerance)>)> {
        let mut second = self.other.run(program, launch)?;
        if let Some(failure) = second.failure {
            return Ok((Verdict::Failed(failure), Vec::new()));
        }
        first.iter().for_each(|first| second.outputs.iter_mut().for_each(|output| output.expect_same_as(first)));
        let given = vec![self.against.tolerance.unwrap_or_default(); second.outputs.len()];
        let mut case = Case { program, launch, outputs: second.outputs, tolerances: given };
        let mut differing = case.differing(&case.outputs)?;
        if !differing.is_empty() && self.against.tolerance.is_none() {
            let inexact = r"native_|half_|fast_|cl-fast-relaxed-math|cl-unsafe-math";
            let is_inexact = mentions(launch, inexact)? || self.against.added_options().contains("-math");
            case.tolerances = case.outputs.iter().map(|it| it.rounding(is_inexact)).collect::<Result<_>>()?;
            differing = case.differing(&case.outputs)?;
        }
        let verdict = if differing.is_empty() { Verdict::Same } else { self.explain(&case, differing, check())? };
        Ok((verdict, case.outputs.into_iter().zip(case.tolerances).collect()))
    }

    fn explain(
        &mut self,
        case: &Case<'_>,
        mut differing: Differing,
        checked: Result<Checked, String>,
    ) -> Result<Verdict> {
        let (against, names) =
            (self.against.to_string(), differing.iter().map(|it| &*it.0).collect::<Vec<_>>().join(", "));
        let harmless = |why: &str| Ok(Verdict::Harmless(format!("the values of {names} differ {against}, but {why}")));
        let unchecked = match checked {
            Ok(Checked { mut findings, not_checked, free_order, .. }) => {
                findings.retain(|finding| finding.severity == Severity::Error);
                if !findings.is_empty() {
                    self.other.restart();
                    return Ok(Verdict::Explained(Mismatch::new(&differing, against), findings));
                } else if let Some(at) = free_order {
                    let at = format!("{}:{}", at.file.display(), at.line);
                    return harmless(&format!("work-items may come to the atomic function at {at} in any order"));
                }
                not_checked.into_iter().next().map(|entry| entry.reason)
            }
            Err(why) => Some(why),
        };

        for _ in 0..REPEATS {
            let varying = case.again(self, case.launch)?;
            differing.retain(|(name, _)| varying.iter().all(|(other, _)| other != name));
            if differing.is_empty() {
                return harmless("they also differ from one run to the next");
            }
        }
        if self.against.tolerance.is_none() {
            self.excuse_rounding(case, &mut differing)?;
            if differing.is_empty() {
                return harmless("no more than rounding in this kernel can account for");
            }
        }
        Ok(Verdict::Unexplained(Mismatch::new(&differing, against), unchecked))
    }

    /// Takes out the outputs in which a small error of rounding may have grown.
    fn excuse_rounding(&mut self, case: &Case<'_>, differing: &mut Differing) -> Result<()> {
        let largest = |it: &Comparison| it.largest_absolute.unwrap_or(f64::INFINITY);
        if mentions(case.launch, "float|double|half")? {
            let is_rounded = |name: &str, it: &Comparison| {
                let output = case.outputs.iter().find(|output| output.name() == name);
                largest(it) == 1.0
                    && output.is_some_and(|own| own.holds_integers() && it.differing * RARE <= own.length())
            };
            differing.retain(|(name, comparison)| !is_rounded(name, comparison));
        }
        let Some(signature) = self.other.signature(case.program, case.launch)? else { return Ok(()) };
        for seed in 0..REPEATS {
            let Some(nudged) = case.launch.nudged(&signature, seed as u64)?.filter(|_| !differing.is_empty()) else {
                break;
            };
            let spread = case.again(self, &nudged)?;
            let covers = |own: &Comparison, it: &Comparison| {
                own.differing * MARGIN >= it.differing && largest(own) * MARGIN as f64 >= largest(it)
            };
            differing.retain(|(name, it)| !spread.iter().any(|(other, own)| other == name && covers(own, it)));
        }
        Ok(())
    }
}
