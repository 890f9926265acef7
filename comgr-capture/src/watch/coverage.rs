//! Which launches were searched, and which were not, from the counts that the program's processes have left.

use std::collections::BTreeMap;

use kernel_trace::codes::NOT_CHECKED;
use kernel_trace::finding::NotChecked;
use ocldbg_inject::protocol::{Column, Gap};

use super::counters::{Counts, MAX_KERNELS};
use super::plan::RunPlan;

/// What a run's searches have looked at.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Coverage {
    /// The launches that were searched whole, by their kernel's name.
    pub searched: BTreeMap<String, u64>,
    /// How many were not, though the user wanted that.
    pub missed: u64,
    /// How many the user has left out, or has excused.
    pub left_out: u64,
    /// How many a sample has passed over.
    pub unsampled: u64,
}

fn entry(kernel: Option<&str>, launches: u64, Gap { reason, cure }: Gap) -> NotChecked {
    let advice = Some(cure).filter(|cure| !cure.is_empty());
    NotChecked { kernel: kernel.map(Into::into), advice, ..NotChecked::launches("", launches, reason) }
}

/// `buffered` has how often each kernel has gone into a command buffer.
pub(super) fn of(plan: &RunPlan, counts: &Counts, buffered: &BTreeMap<String, u64>) -> (Coverage, Vec<NotChecked>) {
    let (mut coverage, mut gaps) = (Coverage::default(), Vec::new());
    let mut miss = |kernel: Option<&str>, launches: u64, reasons: Vec<(u64, Gap)>| {
        if plan.wants(&NOT_CHECKED, kernel) {
            coverage.missed += launches;
            let reasons = reasons.into_iter().filter(|&(launches, _)| launches > 0);
            gaps.extend(reasons.map(|(launches, gap)| entry(kernel, launches, gap)));
        } else {
            coverage.left_out += launches;
        }
    };
    let (mut searched, mut unchosen, mut unsampled) = (BTreeMap::new(), 0, 0);
    for (kernel, row) in &counts.kernels {
        let [launched, chosen, whole, incomplete] =
            [Column::Launched, Column::Chosen, Column::Searched, Column::Incomplete].map(|column| row.get(column));
        let unfinished = chosen.saturating_sub(whole + incomplete);
        let lost =
            if plan.searches_of(kernel).iter().any(|search| search.method.needs_the_end()) { unfinished } else { 0 };
        let gap = Gap::new(
            "their process ended before they were searched",
            "have the program wait for its launches; if it died, search for crashes",
        );
        let own =
            counts.gaps.iter().filter(|((name, _), _)| name == kernel).map(|((_, gap), &count)| (count, gap.clone()));
        miss(Some(kernel), incomplete + lost, own.chain([(lost, gap)]).collect());
        searched.insert(kernel.clone(), whole + unfinished - lost);
        if plan.searches_of(kernel).is_empty() {
            unchosen += launched;
        } else if plan.samples {
            unsampled += launched.saturating_sub(chosen);
        }
    }
    for (kernel, &count) in buffered {
        let gap = Gap::new(
            "they went into a command buffer, where we do not see how often they run",
            "have the program enqueue its kernels itself",
        );
        match plan.searches_of(kernel).first() {
            Some(_) => miss(Some(kernel), count, vec![(count, gap)]),
            None => unchosen += count,
        }
    }
    let lost = format!("their process could not reach ocldbg, or there were more than {MAX_KERNELS} kernel names");
    miss(None, counts.unknown, vec![(counts.unknown, Gap::new(lost, ""))]);
    searched.retain(|_, launches| *launches > 0);
    (Coverage { searched, left_out: coverage.left_out + unchosen, unsampled, ..coverage }, gaps)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::watch::counters::Row;
    use crate::watch::plan::Ignored;
    use crate::watch::searches::Search;

    /// Of `a`'s ten launches, two have a gap and one was running at the end. `b` has five, and none was chosen.
    fn judged(search: &str, ignored: &[Option<&str>]) -> (u64, u64, u64, Vec<u64>) {
        let counts = Counts {
            kernels: [("a".into(), Row([10, 10, 7, 2])), ("b".into(), Row([5, 0, 0, 0]))].into(),
            gaps: [(("a".into(), Gap::new("why", "")), 2)].into(),
            unknown: 0,
        };
        let ignored = ignored.iter().map(|kernel| Ignored { code: &NOT_CHECKED, kernel: kernel.map(Into::into) });
        let (searches, only) = (Vec::from_iter(Search::named(search)), vec!["a".into()]);
        let plan = RunPlan { searches, only, ignored: ignored.collect(), ..RunPlan::default() };
        let (coverage, gaps) = of(&plan, &counts, &BTreeMap::new());
        (coverage.searched["a"], coverage.missed, coverage.left_out, gaps.iter().map(|gap| gap.launches).collect())
    }

    #[test]
    fn a_launch_that_never_ended_is_missed_only_by_a_search_that_needs_its_end() {
        assert_eq!(judged("nan", &[]), (7, 3, 5, vec![2, 1]));
        assert_eq!(judged("crash", &[]), (8, 2, 5, vec![2]));
    }

    #[test]
    fn what_the_user_excuses_is_left_out_and_not_counted_as_searched() {
        assert_eq!(judged("nan", &[Some("b*")]), (7, 3, 5, vec![2, 1]));
        assert_eq!(judged("nan", &[Some("a*")]), (7, 0, 8, vec![]));
        assert_eq!(judged("nan", &[None]), (7, 0, 8, vec![]));
    }
}
