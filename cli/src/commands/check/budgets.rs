//! Limits on what a kernel may cost.

use dwarf_check::inspect::FIGURES;
use dwarf_check::{Finding, Kernel, Severity};

use super::rules::rule;
use crate::findings::binaries::Results;
use crate::findings::names;

/// A figure, and a number that goes with it.
#[derive(Clone, Copy)]
pub struct Limit<T> {
    pub figure: &'static str,
    pub value: T,
}

/// The key of a figure, or a message that lists them.
pub fn figure(name: &str) -> Result<&'static str, String> {
    let key = name.to_lowercase().replace('-', "_");
    let known = FIGURES.into_iter().find(|figure| *figure == key);
    known.ok_or_else(|| format!("`{name}` is no figure; the figures are {}", FIGURES.join(", ")))
}

/// Parses `vgprs=128`.
pub fn amount(text: &str) -> Result<Limit<u64>, String> {
    let (name, value) = text.split_once('=').ok_or("give a figure and a number, as in vgprs=128")?;
    Ok(Limit { figure: figure(name)?, value: value.parse().map_err(|_| format!("`{value}` is no whole number"))? })
}

/// Parses `code_size=10%`.
pub fn percentage(text: &str) -> Result<Limit<f64>, String> {
    let (name, value) = text.split_once('=').ok_or("give a figure and a percentage, as in code_size=10")?;
    let percent =
        value.trim_end_matches('%').parse().ok().filter(|percent: &f64| percent.is_finite() && *percent >= 0.0);
    Ok(Limit { figure: figure(name)?, value: percent.ok_or_else(|| format!("`{value}` is no percentage"))? })
}

/// The last limit that is given for each figure.
pub fn in_force<T: Copy>(limits: &[Limit<T>]) -> Vec<Limit<T>> {
    FIGURES.iter().filter_map(|&figure| limits.iter().rfind(|limit| limit.figure == figure).copied()).collect()
}

/// An error about one kernel.
pub fn about(kernel: &Kernel, code: &str, message: &str) -> Finding {
    let mut finding = rule(code).error(format!("`{}` {message}", names::short(&kernel.name)));
    (finding.kernels, finding.location) = (vec![kernel.name.clone()], kernel.first_line.clone());
    finding
}

#[derive(Clone, Copy, PartialEq)]
pub enum Bound {
    Max,
    Min,
}

/// How far a kernel's figure is from another value on the wrong side: greater is worse.
pub fn excess(bound: Bound, value: u64, dynamic_stack: bool, figure: &str) -> i128 {
    match bound {
        Bound::Max if dynamic_stack && figure == "scratch" => i128::from(u64::MAX) + 1 + i128::from(value),
        Bound::Max => value.into(),
        Bound::Min => -i128::from(value),
    }
}

/// The finding, if `kernel` is outside the limit.
pub fn judge(kernel: &Kernel, bound: Bound, Limit { figure, value: limit }: Limit<u64>) -> Option<Finding> {
    let value = kernel.figure(figure)?;
    if excess(bound, value, kernel.dynamic_stack, figure) <= excess(bound, limit, false, figure) {
        return None;
    }
    let more = if kernel.dynamic_stack && figure == "scratch" { " and a stack that can grow" } else { "" };
    let side = if bound == Bound::Max { "most" } else { "least" };
    Some(about(kernel, "budget-exceeded", &format!("has {figure} {value}{more}, and the budget is at {side} {limit}")))
}

/// Warns of each object whose figures a limit was applied to, though it was not optimised.
pub fn warn_of_unoptimised(results: &mut Results, figures: &[&str]) {
    for checked in &mut results.checked {
        let is_limited = |kernel: &&Kernel| figures.iter().any(|figure| kernel.figure(figure).is_some());
        let mut limited = checked.object.kernels.iter().filter(is_limited);
        if limited.any(|kernel| kernel.unoptimized || checked.is_unoptimised) {
            let mut finding = rule("unoptimized-figures").error("the figures are those of an unoptimised build");
            finding.severity = Severity::Warning;
            checked.object.findings.push(finding);
        }
    }
}
