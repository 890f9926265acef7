//! The searches' parts in one launch, and the count that the launch ends in.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use opencl_sys::CL_SUCCESS;

use super::folders::LaunchFolder;
use crate::abi::chain::Chain;
use crate::abi::dispatch::Status;
use crate::abi::system::lock;
use crate::client::ask;
use crate::features::feature::Next;
use crate::features::searches::ALL;
use crate::features::searches::search::{Begin, Contents, Inputs, Watch};
use crate::launch::arguments::Arguments;
use crate::launch::call::Launch;
use crate::protocol::{
    Checked, Column, Description, Evidence, Found, Gap, Late, Phase, Recording, Request, SavedLaunch, Takes, Value,
    Verdict,
};
use crate::state::counters::Counts;

/// The most verdicts that are remembered.
const VERDICTS: usize = 256;

/// After a kernel's failure, a GPU fails all that follows.
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

pub struct Examination {
    counts: &'static Counts,
    description: Arc<Description>,
    pub recording: Recording,
    /// Each with its search's place in [`ALL`].
    watches: Vec<(usize, Box<dyn Watch>)>,
    gaps: Vec<Gap>,
    follows_a_failure: bool,
}

/// What is wrong with a launch.
pub struct Fault {
    pub failure: Option<Status>,
    evidence: Vec<Evidence>,
}

/// Our own trouble with a launch.
pub fn trouble(problem: String) -> Gap {
    Gap::new(problem, "")
}

fn count(counts: &Counts, mut gaps: Vec<Gap>) {
    gaps.sort();
    gaps.dedup();
    let column = if gaps.is_empty() { Column::Searched } else { Column::Incomplete };
    gaps.into_iter().for_each(|gap| counts.add_gap(gap));
    counts.add(column);
}

impl Examination {
    /// `None` if no search is to look at the launch, or none can.
    pub fn begin<'a>(launch: &Launch<'a>, chain: &mut Chain<'a>, next: Next<'_, 'a>) -> Option<(Self, Arguments<'a>)> {
        let (counts, description) = (launch.counts, launch.description());
        description.as_ref().is_none_or(|known| !known.searches.is_empty()).then_some(())?;
        launch.touched.replace(Some(Vec::new()));
        let Some((arguments, description)) = description.and_then(|it| Some((Arguments::of(launch, &it)?, it))) else {
            (next(chain) == CL_SUCCESS).then_some(())?;
            counts.add(Column::Chosen);
            count(counts, vec![trouble("the runtime could not describe them".into())]);
            return None;
        };
        counts.add(Column::Chosen);
        let (mut watches, mut gaps) = (Vec::new(), description.gaps.clone());
        for (name, orders) in &description.searches {
            let place = ALL.iter().position(|(known, _)| known == name)?;
            match ALL[place].1.begin(Begin { launch, arguments: &arguments, orders, gaps: &mut gaps }) {
                Ok(watch) => watches.push((place, watch)),
                Err(problem) => gaps.push(trouble(problem)),
            }
        }
        let (recording, follows_a_failure) = (arguments.recording.clone(), HAS_FAILED.load(Ordering::Relaxed));
        Some((Self { counts, description, recording, watches, gaps, follows_a_failure }, arguments))
    }

    fn active(&self) -> impl Iterator<Item = &dyn Watch> {
        self.watches.iter().map(|(_, watch)| &**watch)
    }

    pub fn inputs(&self) -> Inputs {
        self.active().map(Watch::inputs).max().unwrap_or(Inputs::None)
    }

    /// Whether every search can do without what a memory holds before the launch.
    pub fn spares(&self, memory: usize) -> bool {
        self.active().all(|watch| watch.spares(memory))
    }

    fn saved(&self, folder: &LaunchFolder, has_run: bool) -> SavedLaunch {
        SavedLaunch { recording: self.recording.clone(), folder: folder.path().into(), has_run }
    }

    /// Has ocldbg run the kernel with probes on the inputs in `folder`, if a search wants that.
    pub fn check(&mut self, folder: &LaunchFolder, has_run: bool) -> Option<Checked> {
        (self.inputs() == Inputs::Checked).then_some(())?;
        let checked = ask::<Option<Checked>>(Request::Check(self.saved(folder, has_run))).flatten();
        self.gaps.extend(checked.as_ref().map_or(vec![unreachable()], |checked| checked.gaps.clone()));
        checked
    }

    pub fn time_limit(&self) -> Option<Duration> {
        self.active().filter_map(Watch::time_limit).min()
    }

    /// Whether the kernel's parameters let it write one of the recording's memories.
    pub fn may_write(&self, memory: usize) -> bool {
        self.recording.arguments.iter().zip(&self.description.parameters).any(|pair| {
            matches!(pair, (Value::Memory(Some(part)), Takes::Memory { is_const: false }) if part.memory == memory)
        })
    }

    /// Makes the launch. Gives whether the runtime has taken it. If not, it is not counted.
    pub fn enqueue<'a>(&mut self, launch: &Launch<'a>, chain: &mut Chain<'a>, next: Next<'_, 'a>) -> bool {
        fn nest(
            watches: &[(usize, Box<dyn Watch>)],
            launch: &Launch<'_>,
            enqueue: &mut dyn FnMut(),
        ) -> Result<(), String> {
            let Some(((_, watch), rest)) = watches.split_first() else {
                enqueue();
                return Ok(());
            };
            let mut inner = Ok(());
            watch.around(launch, &mut || inner = nest(rest, launch, enqueue)).and(inner)
        }
        self.gaps.extend(nest(&self.watches, launch, &mut || _ = next(chain)).err().map(trouble));
        let is_taken = next(chain) == CL_SUCCESS;
        if !is_taken {
            self.counts.subtract(Column::Chosen);
        }
        is_taken
    }

    /// Makes a launch that will not be examined, for this reason if that is a loss.
    pub fn pass<'a>(mut self, gap: Option<Gap>, launch: &Launch<'a>, chain: &mut Chain<'a>, next: Next<'_, 'a>) {
        if self.enqueue(launch, chain, next) {
            self.end(gap);
        }
    }

    pub fn read_back(&self, chain: &mut Chain<'_>) -> Result<(), String> {
        self.active().try_for_each(|watch| watch.read_back(chain))
    }

    /// Looks at a launch that has run to its end.
    pub fn examine(&mut self, contents: &mut dyn Contents) -> Option<Fault> {
        let mut found = Vec::new();
        for (place, watch) in std::mem::take(&mut self.watches) {
            let bytes = watch.examine(contents).map_err(|problem| self.gaps.push(trouble(problem)));
            let Ok(Some(bytes)) = bytes else { continue };
            let evidence = Evidence { search: ALL[place].0.into(), kernel: Some(self.description.id), bytes };
            let Verdict { is_finding, gaps } = judge(&evidence);
            self.gaps.extend(gaps);
            found.extend(is_finding.then_some(evidence));
        }
        (!found.is_empty()).then_some(Fault { failure: None, evidence: found })
    }

    /// The runtime says that the kernel has failed.
    pub fn failed(&mut self, status: Status) -> Option<Fault> {
        HAS_FAILED.store(true, Ordering::Relaxed);
        self.gaps.extend(self.follows_a_failure.then(after_a_failure));
        (!self.follows_a_failure).then_some(Fault { failure: Some(status), evidence: Vec::new() })
    }

    /// `saved` is what was read late, or why the data in `folder` is not whole.
    pub fn report(
        mut self,
        Fault { failure, evidence }: Fault,
        folder: LaunchFolder,
        saved: Result<Option<Late>, String>,
    ) {
        let may_be_written = failure.is_some() || saved.is_err();
        let (late, problem) = (saved.clone().ok().flatten(), saved.err());
        folder.status.set(Phase::Ended);
        let gaps: Option<Vec<Gap>> =
            ask(Request::Found(Found { saved: self.saved(&folder, true), failure, evidence, late, problem }));
        if may_be_written {
            folder.remove()
        } else {
            folder.put_back()
        }
        self.gaps.extend(gaps.unwrap_or_else(|| vec![unreachable()]));
        self.end(None);
    }

    /// Counts the launch, with one more gap if there is one.
    pub fn end(mut self, gap: Option<Gap>) {
        self.gaps.extend(gap.map(|gap| if self.follows_a_failure { after_a_failure() } else { gap }));
        count(self.counts, self.gaps);
    }
}

fn after_a_failure() -> Gap {
    Gap::new("an earlier launch had failed on the device", "mend that one first")
}

fn unreachable() -> Gap {
    trouble("their process could not reach ocldbg".into())
}

/// A kernel may give the same evidence in each of a million launches.
fn judge(evidence: &Evidence) -> Verdict {
    static KNOWN: Mutex<BTreeMap<Evidence, Verdict>> = Mutex::new(BTreeMap::new());
    if let Some(verdict) = lock(&KNOWN).get(evidence) {
        return verdict.clone();
    }
    let verdict =
        ask(Request::Judge(evidence.clone())).unwrap_or(Verdict { is_finding: false, gaps: vec![unreachable()] });
    let mut known = lock(&KNOWN);
    if known.len() < VERDICTS {
        known.insert(evidence.clone(), verdict.clone());
    }
    verdict
}
