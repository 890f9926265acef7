//! A case that shows its fault, on its way to a folder.

use std::fs;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use kernel_trace::finding::Finding;

use super::case::Case;
use super::fault::{Fault, Shown};
use super::reduce::{Ending, Reduction, Size, shrink_launch, shrink_source};
use super::tester::{Reference, Tester};
use super::{host, readme};
use crate::capture::Capture;
use crate::capture::manifest::{Build, Status};
use crate::device::Device;
use crate::error::problem::Problem;
use crate::error::{Error, IoContext, Result};
use crate::files::folder::{self, RelPath};
use crate::files::staging;
use crate::job::recipe::Text;
use crate::launch::failure::LaunchFailure;
use crate::launch::file::{Launch, TEXT_FILE};
use crate::source::options::Options;
use crate::worker::client::WaitLimit;

/// A kernel that runs for longer is taken to hang.
const HANG: Duration = Duration::from_secs(60);

/// A fault that has been seen here, in a program of one file.
pub struct Report {
    shown: Shown,
    device: Device,
    reference: Reference,
    /// How long it took to see it.
    took: Duration,
    is_reduced: bool,
}

/// What came of a reduction.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reduced {
    /// Before it, and after it.
    pub sizes: [Size; 2],
    /// Why it ended.
    pub ending: Ending,
}

fn cannot<T>(why: impl Into<String>) -> Result<T> {
    Err(Problem::CannotExport(why.into()).into())
}

impl Report {
    /// Runs a launch on `device`, and takes the first of the `references` by which it has a fault.
    pub fn of_launch(
        launch: &Launch,
        device: &Device,
        references: &[Reference],
        wait_limit: &WaitLimit,
    ) -> Result<Self> {
        let program = launch.program(device, Text::Copies)?;
        let (case, mut reasons) = (Case::new(&program, Some(launch), device, wait_limit)?, Vec::new());
        for reference in references {
            if let Reference::Run(against) = reference {
                if against.changes_nothing(launch, device) {
                    reasons.push(format!("it already runs {against}"));
                    continue;
                } else if case.is_preprocessed && Options::parse(against.added_options()).defines().next().is_some() {
                    return cannot(
                        "its headers are expanded into one file, where a macro of the second side has no effect",
                    );
                }
            }
            let (start, mut tester) =
                (Instant::now(), Tester::new(device, reference, wait_limit, HANG.min(wait_limit.timeout))?);
            let outcome = match tester.fit(case.clone())? {
                Some(_) => tester.observe(case.clone())?,
                None => tester.build(case.clone())?.or(tester.observe(case.clone())?),
            };
            match outcome {
                Ok(shown) => return Ok(Self::new(shown, device, reference, start)),
                Err(why) => reasons.push(why),
            }
        }
        cannot(format!("the launch shows no fault on {}, as {}", device.id, reasons.first().map_or("", String::as_str)))
    }

    /// Builds one of a capture's programs on `device`, with its own options or with those of ours that crashed its compiler.
    pub fn of_build(capture: &Capture, build: &Build, device: &Device, wait_limit: &WaitLimit) -> Result<Self> {
        let program = build.buildable()?.program(capture.dir(), Text::Copies)?;
        let (case, reference) = (Case::new(&program, None, device, wait_limit)?, Reference::Files(Vec::new(), None));
        let has_failed = |(level, _): &&(_, _)| build.failed_levels.iter().any(|failed| failed.debug_level == *level);
        let ours = device.facts().options.levels.iter().filter(has_failed).map(|&(_, options)| options);
        let mut tester = Tester::new(device, &reference, wait_limit, HANG)?;
        for options in (build.status == Status::Crashed).then_some("").into_iter().chain(ours) {
            let start = Instant::now();
            if let Ok(shown) = tester.build(case.with_options(options))? {
                return Ok(Self::new(shown, device, &reference, start));
            }
        }
        cannot(format!("{} does not crash the compiler of {} here", build.program, device.id))
    }

    fn new(shown: Shown, device: &Device, reference: &Reference, start: Instant) -> Self {
        Self { shown, device: device.clone(), reference: reference.clone(), took: start.elapsed(), is_reduced: false }
    }

    /// The fault, as a clause.
    pub fn summary(&self) -> String {
        self.shown.summary()
    }

    /// The faults of the kernel's own, which may be the cause.
    pub fn findings(&self) -> &[Finding] {
        &self.shown.findings
    }

    /// Why a smaller case could not be trusted to have the same fault, if that is so.
    pub fn hindrance(&self) -> Option<String> {
        Some(match (&self.shown.fault, &self.reference, &self.shown.unchecked) {
            (Fault::Stops(LaunchFailure::Endless(_)), ..) => "any loop without an end would pass for this hang".into(),
            (Fault::Wrong(..), Reference::Files(..), _) => {
                "values from a file are right only for this very launch; name a second device, or other options".into()
            }
            (Fault::Wrong(..), ..) if !self.findings().is_empty() => {
                "the kernel has faults of its own; mend those first".into()
            }
            (Fault::Wrong(..), _, Some(why)) => format!("undefined behaviour could go unnoticed, as {why}"),
            _ => return None,
        })
    }

    /// Shrinks the launch and then the source, until the time of `wait_limit` is up or its flag is raised. The best so far stays.
    pub fn reduce(self, wait_limit: &WaitLimit, on_progress: &(dyn Fn(Size) + Sync)) -> Result<(Self, Reduced)> {
        let time_limit = self.took.max(Duration::from_secs(2));
        let own_limit = WaitLimit { timeout: 10 * time_limit, ..WaitLimit::default() };
        let is_strict =
            Tester::new(&self.device, &self.reference, &own_limit, time_limit)?.builds_strictly(&self.shown.case)?;
        let (before, identity, best) = (Size::of(&self.shown.case), self.shown.identity(), Mutex::new(self.shown));
        let (device, reference) = (&self.device, &self.reference);
        let reduction =
            Reduction { device, reference, wait_limit: own_limit, time_limit, identity, is_strict, best, on_progress };
        let ending = std::thread::scope(|scope| {
            let ((_running, ended), deadline, stop) =
                (mpsc::channel::<()>(), wait_limit.deadline(), &reduction.wait_limit.stop);
            scope.spawn(move || {
                while ended.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout) {
                    stop.store(deadline.is_due(), Ordering::Relaxed);
                }
            });
            let ending = shrink_launch(&reduction).and_then(|()| shrink_source(&reduction))?;
            // A shorter kernel may do with less.
            shrink_launch(&reduction).map(|()| ending)
        });
        let ending = if matches!(ending, Err(Error::Interrupted)) { Ending::Stopped } else { ending? };
        let shown = reduction.best.into_inner().expect("no holder panics");
        let sizes = [before, Size::of(&shown.case)];
        Ok((Self { shown, is_reduced: true, ..self }, Reduced { sizes, ending }))
    }

    /// Fails unless `dir` can be made, or is an empty folder.
    pub fn check_folder(dir: &Path) -> Result<()> {
        let is_empty = |data: fs::Metadata| data.is_dir() && folder::children(dir).is_empty();
        if !dir.symlink_metadata().map_or(true, is_empty) {
            return Err(Problem::FolderExists { path: dir.into() }.into());
        }
        let home = std::path::absolute(dir).context("resolve", dir)?.with_file_name("");
        staging::folder(&home).map(drop).context("write in", &home)
    }

    /// Makes the folder `dir`, whole or not at all. One that exists and is not empty is left alone.
    pub fn write(&self, dir: &Path) -> Result<()> {
        let home = std::path::absolute(dir).context("resolve", dir)?.with_file_name("");
        let (staged, _lock) = staging::folder(&home).context("write in", &home)?;
        let readme = readme::text(&self.shown, &self.device, &self.reference, self.is_reduced);
        let texts = [(TEXT_FILE.to_owned(), self.shown.case.text.clone()), ("README.md".into(), readme.into())];
        for (name, bytes) in texts.into_iter().chain(host::files(&self.shown, &self.device)?) {
            folder::write(staged.path(), &RelPath::confine(name), &bytes)?;
        }
        fs::rename(staged.path(), dir).context("create", dir)?;
        _ = staged.keep();
        Ok(())
    }
}
