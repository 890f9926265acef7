//! A program's times, summed up by kernel, by kind of transfer and by kind of build.

use std::collections::BTreeMap;

use comgr_capture::{Timed, Work};
use serde::Serialize;

use crate::findings::launches::text::launches;
use crate::listing::{facts, render};
use crate::output::{self, FAINT, WARNING, clean, duration};

/// Each list has the longest total first.
#[derive(Serialize)]
pub(super) struct Times {
    format: u32,
    launches: u64,
    /// Those that failed, that had not ended with their process, or whose queue had no clock.
    untimed_launches: u64,
    pub kernels: Vec<Kernel>,
    transfers: Vec<Calls>,
    builds: Vec<Calls>,
}

#[derive(Serialize)]
pub(super) struct Kernel {
    pub kernel: String,
    #[serde(flatten)]
    spread: Spread,
    /// Half of the kernel's time is spent in launches that are no longer than this one.
    pub typical_launch: usize,
}

#[derive(Serialize)]
struct Calls {
    function: String,
    #[serde(flatten)]
    spread: Spread,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<u64>,
}

#[derive(Serialize)]
struct Spread {
    count: usize,
    seconds: f64,
    median_seconds: f64,
    min_seconds: f64,
    max_seconds: f64,
}

impl Spread {
    /// `sorted` has the shortest first, and is not empty.
    fn of(sorted: &[&Timed]) -> Self {
        let (count, at) = (sorted.len(), |place: usize| sorted[place].duration.as_secs_f64());
        let median_seconds = f64::midpoint(at((count - 1) / 2), at(count / 2));
        Self {
            count,
            seconds: (0..count).map(at).sum(),
            median_seconds,
            min_seconds: at(0),
            max_seconds: at(count - 1),
        }
    }

    fn row(&self, name: &str, last: String) -> Vec<String> {
        let [total, median, min, max] =
            [self.seconds, self.median_seconds, self.min_seconds, self.max_seconds].map(duration);
        vec![clean(name).into(), self.count.to_string(), total, median, min, max, last]
    }
}

impl Times {
    pub fn new(all: &[Timed], launches: u64) -> Self {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for timed in all {
            let key = match &timed.work {
                Work::Launch { kernel, .. } => (true, kernel),
                Work::Transfer { function, .. } | Work::Build { function, .. } => (false, function),
            };
            groups.entry(key).or_default().push(timed);
        }
        groups.values_mut().for_each(|group| group.sort_by_key(|timed| timed.duration));
        let mut groups: Vec<_> =
            groups.into_iter().map(|((_, name), group)| (name.clone(), Spread::of(&group), group)).collect();
        groups.sort_by(|a, b| b.1.seconds.total_cmp(&a.1.seconds));

        let (kernels, transfers, builds) = Default::default();
        let mut times = Self { format: 1, launches, untimed_launches: launches, kernels, transfers, builds };
        for (name, spread, group) in groups {
            let mut rest = spread.seconds / 2.0;
            let is_past_half = |timed: &&&Timed| {
                rest -= timed.duration.as_secs_f64();
                rest <= 0.0
            };
            let bytes =
                |timed: &&Timed| if let Work::Transfer { bytes, .. } = timed.work { Some(bytes? as u64) } else { None };
            match group.iter().find(is_past_half).unwrap_or(&group[0]).work {
                Work::Launch { number, .. } => {
                    times.untimed_launches = times.untimed_launches.saturating_sub(spread.count as u64);
                    times.kernels.push(Kernel { kernel: name, spread, typical_launch: number });
                }
                Work::Transfer { .. } => {
                    times.transfers.push(Calls { function: name, spread, bytes: group.iter().map(bytes).sum() })
                }
                Work::Build { .. } => times.builds.push(Calls { function: name, spread, bytes: None }),
            }
        }
        times
    }

    pub fn text(&self) -> String {
        let all: f64 = self.kernels.iter().map(|kernel| kernel.spread.seconds).sum();
        let share = |spread: &Spread| format!("{:.0}%", 100.0 * spread.seconds / all.max(f64::MIN_POSITIVE));
        let calls = |it: &Calls| it.spread.row(&it.function, it.bytes.map(facts::size).unwrap_or_default());
        let sections: [(_, _, Vec<_>); 3] = [
            (
                "Kernel",
                Some("Share"),
                self.kernels.iter().map(|it| it.spread.row(&it.kernel, share(&it.spread))).collect(),
            ),
            ("Transfer", Some("Bytes"), self.transfers.iter().map(calls).collect()),
            ("Build", None, self.builds.iter().map(calls).collect()),
        ];
        let section = |(first, last, rows): (_, Option<_>, Vec<_>)| {
            [
                Vec::new(),
                render::header([first, "Count", "Total", "Median", "Fastest", "Slowest"].into_iter().chain(last)),
            ]
            .into_iter()
            .chain(rows)
        };
        let rows: Vec<_> = sections.into_iter().filter(|(.., rows)| !rows.is_empty()).flat_map(section).collect();
        let untimed = (self.untimed_launches > 0).then(|| {
            let launches = launches(self.untimed_launches);
            format!("{WARNING}not timed:{WARNING:#} {launches} that failed, had not ended with the program, or had a queue without a clock\n")
        });
        format!(
            "{}\n{FAINT}Kernels and transfers are timed by the device, and builds by the host.{FAINT:#}\n{}",
            output::table_with_figures(&rows, 1..7),
            untimed.unwrap_or_default()
        )
    }
}
