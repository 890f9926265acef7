//! What a project asks of its kernels beyond debug information, and what it excuses: budgets, a baseline, excludes.

use std::path::PathBuf;

use anyhow::{Result, bail};
use dwarf_check::{Finding, Kernel, Severity};

use super::baseline::{Baseline, Earlier};
use super::budgets::{self, Bound, Limit};
use super::exclude::Exclude;
use crate::findings::binaries::{Comparison, Growth, Results};

/// Where a figure has several limits of one kind, the last counts.
#[derive(Clone, clap::Args)]
pub struct Gate {
    /// Fail a kernel whose figure is above N, such as vgprs=128. A figure is a key of `stages --format json`
    #[arg(long, value_name = "FIGURE=N", value_parser = budgets::amount, value_delimiter = ',', help_heading = "Budgets")]
    pub max: Vec<Limit<u64>>,

    /// Fail a kernel whose figure is below N
    #[arg(long, value_name = "FIGURE=N", value_parser = budgets::amount, value_delimiter = ',', help_heading = "Budgets")]
    pub min: Vec<Limit<u64>>,

    /// Fail only on what is new or worse than in this earlier result of --format json, and list what changed
    #[arg(long, value_name = "FILE", help_heading = "Budgets")]
    pub baseline: Option<PathBuf>,

    /// Leave out the baseline and the limits on growth that the settings file has, as when writing a new baseline
    #[arg(long, conflicts_with_all = ["baseline", "max_growth"], help_heading = "Budgets")]
    pub no_baseline: bool,

    /// Fail a kernel whose figure has grown by more than this since the baseline, such as code_size=10
    #[arg(long, value_name = "FIGURE=PERCENT", value_parser = budgets::percentage, value_delimiter = ',')]
    #[arg(help_heading = "Budgets")]
    pub max_growth: Vec<Limit<f64>>,

    /// Leave out the files, folders and members of archives that match, such as '*.bc' or third_party
    #[arg(long, value_name = "GLOB", value_parser = Exclude::new, help_heading = "Selection")]
    pub exclude: Vec<Exclude>,
}

impl Gate {
    pub fn needs_figures(&self) -> bool {
        !self.max.is_empty() || !self.min.is_empty() || self.baseline.is_some()
    }

    pub fn read_baseline(&self) -> Result<Option<Baseline>> {
        if self.baseline.is_none() && !self.max_growth.is_empty() {
            bail!("--max-growth needs something to compare with: give --baseline FILE");
        }
        self.baseline.as_deref().map(Baseline::read).transpose()
    }

    /// Adds the findings about figures, and excuses what the baseline has.
    pub fn apply(&self, results: &mut Results, baseline: Option<&Baseline>) {
        let with = |bound| move |limit| (bound, limit);
        let max = budgets::in_force(&self.max).into_iter().map(with(Bound::Max));
        let bounds: Vec<_> = max.chain(budgets::in_force(&self.min).into_iter().map(with(Bound::Min))).collect();
        let growth = budgets::in_force(&self.max_growth);
        let matches = baseline.map(|baseline| baseline.matches(results));
        if results.troubles.is_empty() {
            results.troubles = idle_limits(results, &bounds, &growth, matches.as_deref().unwrap_or_default());
        }

        let mut comparison = Comparison::default();
        for (index, checked) in results.checked.iter_mut().enumerate() {
            let object = &mut checked.object;
            let matches = matches.as_ref().map_or(&[][..], |matches| &matches[index]);
            if let Some(baseline) = baseline {
                baseline.excuse(object, matches);
            }
            let mut findings = Vec::new();
            for (index, kernel) in object.kernels.iter().enumerate() {
                let earlier = matches.get(index).copied().flatten();
                findings.extend(bounds.iter().filter_map(|&(bound, limit)| outside(kernel, earlier, bound, limit)));
                findings.extend(growth.iter().filter_map(|&limit| grown(kernel, earlier?, limit)));
                comparison.changes.extend(earlier.and_then(|earlier| earlier.change(object, kernel)));
                comparison.new_kernels += usize::from(earlier.is_none());
            }
            object.findings.append(&mut findings);
        }
        comparison.sort();
        results.comparison = baseline.map(|_| comparison);

        let limited = bounds.iter().map(|(_, limit)| limit.figure).chain(growth.iter().map(|limit| limit.figure));
        budgets::warn_of_unoptimised(results, &limited.collect::<Vec<_>>());
    }
}

/// A kernel that was as far outside the budget in the baseline gets only a note.
fn outside(kernel: &Kernel, earlier: Option<Earlier<'_>>, bound: Bound, limit: Limit<u64>) -> Option<Finding> {
    let mut finding = budgets::judge(kernel, bound, limit)?;
    let excess = |value, dynamic_stack| budgets::excess(bound, value, dynamic_stack, limit.figure);
    let before = earlier.and_then(|it| Some(excess(*it.kernel.resources.get(limit.figure)?, it.kernel.dynamic_stack)));
    if before >= Some(excess(kernel.figure(limit.figure)?, kernel.dynamic_stack)) {
        finding.severity = Severity::Note;
    }
    Some(finding)
}

fn grown(kernel: &Kernel, earlier: Earlier<'_>, Limit { figure, value: allowed }: Limit<f64>) -> Option<Finding> {
    let growth = Growth { before: *earlier.kernel.resources.get(figure)?, after: kernel.figure(figure)? };
    let message = || format!("has grown in {figure} {growth}, and the limit is {allowed}%");
    (growth.percent() > allowed).then(|| budgets::about(kernel, "growth-exceeded", &message()))
}

/// Why limits could be applied to nothing. Those must not make a gate pass.
fn idle_limits(
    results: &Results,
    bounds: &[(Bound, Limit<u64>)],
    growth: &[Limit<f64>],
    matches: &[Vec<Option<Earlier<'_>>>],
) -> Vec<String> {
    let kernels = || results.objects().flat_map(|object| &object.kernels);
    let figures = bounds.iter().map(|(_, limit)| limit.figure).chain(growth.iter().map(|limit| limit.figure));
    let unknown =
        figures.filter(|figure| kernels().next().is_some() && kernels().all(|it| it.figure(figure).is_none()));
    let unknown = unknown.map(|figure| {
        format!("no kernel has the figure {figure}, so its limit checks nothing; only AMD code objects state registers and memory")
    });
    let pairs = || kernels().zip(matches.iter().flatten()).filter_map(|(now, earlier)| Some((now, (*earlier)?.kernel)));
    let incomparable = growth.iter().map(|limit| limit.figure).filter(|&figure| {
        kernels().any(|kernel| kernel.figure(figure).is_some())
            && !pairs().any(|(now, earlier)| now.figure(figure).is_some() && earlier.resources.contains_key(figure))
    });
    let incomparable = incomparable.map(|figure| {
        format!("the baseline has {figure} for none of these kernels, so --max-growth checks nothing; write it again")
    });
    unknown.chain(incomparable).collect()
}
