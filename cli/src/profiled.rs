//! A profile by line, as its text, its JSON and its page see it.

use std::collections::BTreeMap;

use comgr_capture::trace::{Profiled, Side};
use kernel_trace::profile::{Cause, HotSpot, Line, Totals};
use serde::Serialize;

use crate::args::Dimensions;
use crate::listing::facts::size;
use crate::output::count;

/// A profile, with what it takes to show it.
pub struct Shown<'a> {
    pub side: &'a Side,
    /// The processor that is modelled, if one was named.
    pub target: Option<&'a str>,
    pub lanes: u64,
    pub resources: Option<Resources>,
    pub profiled: &'a Profiled,
}

/// What the kernel's release build needs of the target.
#[derive(Serialize)]
pub struct Resources {
    #[serde(flatten)]
    pub figures: BTreeMap<&'static str, u64>,
    pub dynamic_stack: bool,
    pub limited_by: Option<String>,
}

/// The titles of a line's [`cells`].
pub const COLUMNS: [&str; 4] = ["Runs", "Lanes", "Segments", "Bank ways"];

/// To one decimal, unless that is 0.
fn figure(value: f64) -> String {
    format!("{value:.1}").trim_end_matches(".0").into()
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

pub fn cells(line: &Line) -> [String; 4] {
    let runs = line.executions.map(|runs| if runs == 0 { "never".into() } else { runs.to_string() });
    [runs, line.active_lanes.map(percent), line.segments.map(figure), line.bank_ways.map(figure)]
        .map(Option::unwrap_or_default)
}

impl Shown<'_> {
    pub fn title(&self) -> String {
        let (launch, local) = (&self.side.launch, Dimensions(self.profiled.local.clone()));
        let global = Dimensions(launch.global().into());
        format!("{}, {global} work-items in groups of {local}, counted on {}", launch.kernel(), self.side.device.id)
    }

    /// A sentence for each hot spot.
    pub fn hot_spots(&self) -> impl Iterator<Item = (&HotSpot, String)> {
        let has_one_file = self.profiled.profile.lines.windows(2).all(|pair| pair[0].file == pair[1].file);
        self.profiled.profile.hot_spots.iter().map(move |spot| {
            let HotSpot { file, line, last_line, cause, .. } = spot;
            let (lines, ending) = if last_line > line {
                (format!("Lines {line} to {last_line}"), "")
            } else {
                (format!("Line {line}"), "s")
            };
            let file = if has_one_file { String::new() } else { format!(" of {file}") };
            let how = |stride: &Option<i64>| {
                stride.map_or("at scattered places".into(), |stride| {
                    format!("with a stride of {} bytes", stride.unsigned_abs())
                })
            };
            let what = match cause {
                Cause::Segments { memory, access, stride, segments, fewest } => {
                    let (how, segments, fewest) = (how(stride), figure(*segments), figure(*fewest));
                    format!("{access} `{memory}` {how}, so a wave touches {segments} segments where {fewest} would do")
                }
                Cause::BankConflict { memory, access, stride, bank_ways, fewest } => {
                    let (how, ways, fewest) = (how(stride), figure(*bank_ways), figure(*fewest));
                    format!("{access} `{memory}` {how}, so {ways} words fall in one bank where {fewest} would do")
                }
                Cause::IdleLanes { active_lanes } => {
                    format!(
                        "leave{ending} {} of a wave's lanes idle, as its work-items go different ways",
                        percent(1.0 - active_lanes)
                    )
                }
            };
            (spot, format!("{lines}{file} {what}."))
        })
    }

    /// What else costs lanes, or that nothing does.
    pub fn remarks(&self) -> Vec<String> {
        let size = self.profiled.local.iter().product::<usize>() as u64;
        let filled = size as f64 / size.next_multiple_of(self.lanes) as f64;
        let small = format!("A work-group of {size} fills only {} of its waves' lanes.", percent(filled));
        let none = "No line wastes many of a wave's segments, banks or lanes.";
        let remarks =
            [self.profiled.profile.hot_spots.is_empty().then(|| none.into()), (filled < 0.9).then_some(small)];
        remarks.into_iter().flatten().collect()
    }

    /// The bytes, the arithmetic, the coverage and the resources, each with its title.
    pub fn sums(&self) -> Vec<[String; 2]> {
        let (lines, it @ Totals { float_operations, .. }) =
            (&self.profiled.profile.lines, self.profiled.profile.totals);
        let moved = |read, written| format!("{} read, {} written", size(read), size(written));
        let bytes = it.global_bytes_read.saturating_add(it.global_bytes_written);
        let intensity = (bytes > 0 && float_operations > 0)
            .then(|| format!(", {:.2} for each byte of global memory", float_operations as f64 / bytes as f64));
        let runs = || lines.iter().filter_map(|line| line.executions);
        let sums = [
            ("Global memory", Some(moved(it.global_bytes_read, it.global_bytes_written))),
            (
                "Local memory",
                (it.local_bytes_read | it.local_bytes_written != 0)
                    .then(|| moved(it.local_bytes_read, it.local_bytes_written)),
            ),
            (
                "Pixels",
                (it.pixels_read | it.pixels_written != 0)
                    .then(|| format!("{} read, {} written", it.pixels_read, it.pixels_written)),
            ),
            (
                "Arithmetic",
                Some(count(float_operations as usize, "operation") + " on floats" + &intensity.unwrap_or_default()),
            ),
            (
                "Coverage",
                Some(format!("{} of {} ran", runs().filter(|&runs| runs > 0).count(), count(runs().count(), "line"))),
            ),
            (&format!("On {}", self.target.unwrap_or_default()), self.resources.as_ref().map(Resources::describe)),
        ];
        sums.into_iter().filter_map(|(title, text)| Some([title.into(), text?])).collect()
    }

    /// Where the figures come from.
    pub fn method(&self) -> String {
        let (profile, groups) = (&self.profiled.profile, self.profiled.groups);
        let target = self.target.map(|target| format!("{target}, with ")).unwrap_or_default();
        let sample = match profile.sampled_groups {
            sampled if sampled < groups => format!("a sample of {sampled} of the {groups} work-groups"),
            _ => "every work-group".into(),
        };
        let cut = if profile.is_cut { " The longest waves were followed only at their start." } else { "" };
        format!(
            "Runs, bytes and operations are exact counts of the source. The other figures are no measured times:\n\
             they come from a model of {target}waves of {} lanes, over {sample}.{cut}",
            self.lanes
        )
    }
}

impl Resources {
    fn describe(&self) -> String {
        let get = |key| self.figures.get(key).copied().unwrap_or_default();
        let limit = self.limited_by.as_deref().unwrap_or_default();
        let occupancy = self.figures.get("occupancy").map(|waves| format!("occupancy {waves} (limited by {limit}), "));
        let (spills, more) =
            (get("vgpr_spills") + get("sgpr_spills"), if self.dynamic_stack { " or more" } else { "" });
        let [vgprs, spills] =
            [(get("vgprs"), "VGPR"), (spills, "spill")].map(|(number, noun)| count(number as usize, noun));
        format!("{}{vgprs}, {spills}, {}{more} of scratch", occupancy.unwrap_or_default(), size(get("scratch")))
    }
}
