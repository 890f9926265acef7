//! Runs a launch that the library has saved once more, with the tracer's checks or in a second way, in a worker that has the
//! program's surroundings.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use kernel_trace::finding::{Code, NotChecked};
use kernel_trace::{BufferUse, Elements, checks};
use ocldbg_inject::protocol::{Gap, Touched, data_file};
use tempfile::TempDir;

use super::kernels::Kernel;
use super::plan::RunPlan;
use super::recordings::{self, Saved};
use super::workers::Workers;
use crate::build::cache::Entry;
use crate::capture::manifest::Build;
use crate::capture::paths::GENERATED;
use crate::differences::{Pair, Runner, Verdict};
use crate::error::{IoContext, Result};
use crate::files::folder::RelPath;
use crate::job::Job;
use crate::job::recipe::Recipe;
use crate::launch::copy_program;
use crate::launch::failure::first_error;
use crate::launch::file::{DataFile, Launch};
use crate::trace::{CheckRequest, Checked, Checker};
use crate::worker::client::WaitLimit;

/// More ranges of one buffer than this are taken together.
const MAX_RANGES: usize = 1 << 16;

/// The folder of a program's copies, in which they lie as in the capture.
const COPIES: &str = "ocldbg-copies";

/// It may be used from many threads.
pub(super) struct Checking {
    /// Where the capture will be.
    destination: PathBuf,
    wait_limit: WaitLimit,
    checkers: Workers<Checker>,
    pairs: Workers<Pair>,
    /// By the program's name, the copy of its sources.
    programs: Mutex<HashMap<String, (Recipe, Arc<TempDir>)>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}

/// Where runtimes keep their own caches for this program.
fn cache(plan: &RunPlan) -> Option<Entry> {
    Entry::shared(plan.command.first()?)
}

impl Checking {
    pub fn new(destination: &Path, wait_limit: WaitLimit) -> Self {
        let (checkers, pairs, programs) = Default::default();
        Self {
            destination: destination.into(),
            wait_limit: WaitLimit { on_slow_phase: |_| {}, ..wait_limit },
            checkers,
            pairs,
            programs,
        }
    }

    /// The capture that is being made is in `staging`.
    pub fn check(
        &self,
        plan: &RunPlan,
        staging: &Path,
        saved: &Saved<'_>,
        codes: Vec<&'static Code>,
    ) -> Result<Checked, Gap> {
        let unchecked = |why: String| Gap::new(format!("the checks could not run on them, as {why}"), "");
        let (build, job, launch) = self.whole(staging, saved, false, unchecked)?;
        let start = || Checker::start(&job.environment, &job.device, cache(plan).as_ref(), &self.wait_limit);
        let (kernel, checker) =
            (saved.kernel, self.checkers.of(job, start).map_err(|error| unchecked(error.with_cause()))?);
        let name = format!("{}/{}", build.program, kernel.name);
        let request = CheckRequest { name, codes, lockstep: plan.lockstep, time_limit: plan.time_limit };
        let mut checked = lock(&checker).check(launch, &request).map_err(unchecked)?;
        let sites = checked.findings.iter_mut().flat_map(|it| [&mut it.site].into_iter().chain(&mut it.other));
        let places =
            sites.map(|site| &mut site.location).chain(checked.not_checked.iter_mut().map(|it| &mut it.location));
        // Text that is in no file of the user's is in one of the capture's.
        for at in places.chain([&mut checked.free_order]).flatten() {
            let mut parts = at.file.components();
            if parts.any(|part| part.as_os_str() == COPIES) {
                let home = if parts.as_path().starts_with(GENERATED) { "" } else { &build.program };
                at.file = self.destination.join(home).join(parts);
            }
        }
        Ok(checked)
    }

    /// For a launch that has its outputs.
    pub fn compare(&self, plan: &RunPlan, staging: &Path, saved: &Saved<'_>) -> Result<Verdict, Gap> {
        let uncompared = |why: String| Gap::new(format!("they could not run a second time, as {why}"), "");
        let (build, job, launch) = self.whole(staging, saved, true, uncompared)?;
        if plan.against.changes_nothing(&launch, &job.device) {
            let reason = format!("the program itself runs them {}", plan.against);
            return Err(Gap::new(reason, "choose another device with -d, or other options with --against"));
        }
        let start = || {
            let (cache, limits) = (cache(plan), (&self.wait_limit, plan.time_limit));
            let own = Runner::new(&job.environment, &job.device, cache.as_ref(), limits);
            Ok(Pair { other: own.against(&plan.against, cache.as_ref()), own, against: plan.against.clone() })
        };
        let codes = checks::by_default(&[]).into_iter().filter(|code| plan.wants(code, Some(&saved.kernel.name)));
        let check = || self.check(plan, staging, saved, codes.collect()).map_err(|gap| gap.reason);
        let judged =
            self.pairs.of(job, start).and_then(|pair| lock(&pair).judge((&build.program, &launch), None, check));
        judged.map(|(verdict, _)| verdict).map_err(|error| uncompared(first_error(&error.with_cause())))
    }

    /// A launch that lacks nothing, with its build and its job. `gap` puts a reason into words.
    fn whole<'a>(
        &self,
        staging: &Path,
        saved: &Saved<'a>,
        with_outputs: bool,
        gap: impl Fn(String) -> Gap,
    ) -> Result<(&'a Build, &'a Job, Launch), Gap> {
        let Saved { kernel, recording, lacks, .. } = *saved;
        kernel.signature()?;
        if let Some(why) = recordings::gaps(kernel, recording, lacks).into_iter().next() {
            return Err(gap(why));
        }
        let (build, job) = kernel.build.as_ref().zip(kernel.job.as_ref()).expect("it has a signature");
        Ok((build, job, self.launch(staging, build, saved, with_outputs).map_err(|error| gap(error.with_cause()))?))
    }

    fn launch(&self, staging: &Path, build: &Build, saved: &Saved<'_>, with_outputs: bool) -> Result<Launch> {
        let mut programs = lock(&self.programs);
        if !programs.contains_key(&build.program) {
            let folder = tempfile::tempdir_in(staging).context("write in", staging)?;
            let (home, files) =
                (RelPath::confine(folder.path().file_name().unwrap_or_default()), RelPath::confine(COPIES));
            programs.insert(build.program.clone(), (copy_program(staging, build, &home, &files)?, folder.into()));
        }
        let (recipe, sources) = programs[&build.program].clone();
        let file = |index, after| DataFile { file: RelPath::confine(data_file(index, after)), crc32: None };
        let data = |index, _: &str| Ok((file(index, false), with_outputs.then(|| file(index, true))));
        Ok(Launch::in_folders(recordings::description(saved, recipe, data)?, saved.folder, sources))
    }

    /// Ends the workers, and removes the copies.
    pub fn stop(&self) {
        self.checkers.stop();
        self.pairs.stop();
        lock(&self.programs).clear();
    }
}

pub(super) fn gap(NotChecked { location, reason, .. }: &NotChecked) -> Gap {
    let at = location.as_ref().map(|at| format!(" at {}:{}", at.file.display(), at.line)).unwrap_or_default();
    Gap::new(format!("the checks left something out{at}: {reason}"), "")
}

/// What a launch does with one of a kernel's buffers, in bytes.
pub(super) fn touched(kernel: &Kernel, buffer: &BufferUse) -> Option<Touched> {
    let size = kernel.parameters().get(buffer.parameter)?.size.unwrap_or(1).max(1);
    let is_many = [&buffer.read, &buffer.written].iter().any(|elements| elements.ranges.len() > MAX_RANGES);
    let bytes = |Elements { ranges, .. }: &Elements| {
        let hull = ranges.first().zip(ranges.last()).filter(|_| is_many).map(|(first, last)| [[first[0], last[1]]]);
        hull.as_ref()
            .map_or(&ranges[..], |hull| hull)
            .iter()
            .map(|range| range.map(|index| index as usize * size))
            .collect()
    };
    let margin = if is_many { usize::MAX } else { (buffer.step as usize - 1) * size };
    Some(Touched {
        parameter: buffer.parameter as u32,
        read: bytes(&buffer.read),
        written: bytes(&buffer.written),
        margin,
    })
}
