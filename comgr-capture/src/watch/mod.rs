//! Watches what an unchanged program builds, builds a debug twin of each program, and records launches.
//!
//! The program gets the library of `ocldbg-inject`, which tells the [`server`] of each build. The program's own build is left
//! as it is. [`twins`] gives the same text to the pipeline, in a worker with the program's environment, and hands the
//! result back only when someone will debug it.

mod caches;
mod callers;
mod capture;
mod checked;
mod checking;
mod copies;
mod counters;
mod coverage;
mod environment;
mod event;
mod extra_builds;
mod foreign;
mod kernels;
mod leftovers;
mod library;
mod log;
mod matching;
mod naming;
mod places;
mod plan;
mod record_spec;
mod recorder;
mod recordings;
mod replace;
mod replacement;
mod searches;
mod searching;
mod server;
mod services;
mod source_map;
mod times;
mod twins;
mod unit;
mod variables_only;
mod workers;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use capture::RunCapture;
use counters::Counters;
pub use coverage::Coverage;
pub use event::Event;
use kernel_trace::finding::Results;
use ocldbg_inject::protocol::{COUNTERS_FILE, LOG_FILE, TIMES_FILE};
pub use plan::{Ignored, RunPlan};
pub use record_spec::RecordSpec;
pub use recorder::Recorded;
use recorder::Recorder;
use replace::Replacer;
pub use replacement::Replacement;
pub use searches::Search;
use searching::Findings;
use server::Server;
use services::Services;
pub use source_map::SourceMap;
pub use times::{Timed, Work};
use twins::Twins;
use variables_only::VariablesOnly;

use crate::build::clang;
use crate::capture::Capture;
use crate::capture::ownership::Inputs;
use crate::capture::paths::GENERATED;
use crate::capture::writer::Writer;
use crate::device::Device;
use crate::error::problem::Problem;
use crate::error::{IoContext, Result};
use crate::execute::inferior::Inferior;
use crate::job::Environment;
use crate::job::scratch::Scratch;
use crate::runtime::{registry, variables};
use crate::worker::cleanup::CleanupProcess;
use crate::worker::client::{WaitLimit, Worker};

/// What a run has left.
#[derive(Debug)]
#[non_exhaustive]
pub struct Finished {
    /// The capture, or the likely reason why nothing was captured. In that case an earlier capture stays.
    pub capture: Result<Capture>,
    /// What became of each launch that was to be recorded.
    pub recorded: Vec<Recorded>,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// What the searches have found, and what they could not look at. It has the number of launches, if they were counted.
    pub results: Results,
    /// What they have looked at.
    pub coverage: Coverage,
    /// The last searched launch of a process that died with none running.
    pub last_launch: Option<String>,
    /// The programs that ran with a replacement.
    pub replaced: Vec<String>,
    /// Why a replacement was not made.
    pub not_replaced: Vec<String>,
    /// The program's commands and builds, if its launches were listed and it ran its own kernels.
    pub times: Vec<Timed>,
}

/// A capture that is waiting for a program. The caller starts [`Run::inferior`], and calls [`Run::finish`] after it.
pub struct Run {
    way: Way,
    inferior: Inferior,
    source_map: SourceMap,
    launch_counts: PathBuf,
    /// The program's process, if it is known to have ended in order.
    exited: Option<u32>,
    devices: OnceLock<Vec<Device>>,
    plan: RunPlan,
    dir: PathBuf,
    wait_limit: WaitLimit,
    /// Last, so that it stays until all else is cleared away.
    cleanup: CleanupProcess,
}

/// How the program's builds come to us.
enum Way {
    Library(Server),
    Variables(VariablesOnly, Writer),
}

impl Run {
    /// Gets ready to capture into `dir`. `observer` is called on other threads, one at a time.
    pub fn start(
        plan: &RunPlan,
        dir: &Path,
        wait_limit: &WaitLimit,
        observer: impl Fn(Event<'_>) + Send + 'static,
    ) -> Result<Self> {
        let mut plan = plan.clone();
        let [program, arguments @ ..] = &plan.command.clone()[..] else { return Err(Problem::NoCommand.into()) };
        if plan.source_dirs.is_empty() {
            plan.source_dirs.push(".".into());
        }
        for dir in &mut plan.source_dirs {
            *dir = dir.canonicalize().context("search", dir)?;
        }
        if plan.searches.iter().any(|search| search.method.needs_clang()) {
            clang::find_clang()?;
        }
        let (mut writer, scratch) = (Writer::create(dir)?, Arc::new(Scratch::new()?));
        writer.spare(&plan.inputs);
        writer.spare(&Inputs::of_command(&plan.command));
        writer.spare(&plan.replacements.iter().flat_map(Replacement::files).collect());
        let cleanup = CleanupProcess::start(&[writer.staging(), scratch.path()])?;
        let generated = (writer.destination().join(GENERATED), writer.staging().join(GENERATED));
        let source_map = SourceMap { substitutions: vec![generated], directory: scratch.dumps() };

        let mut inferior = Inferior::new(program.into(), arguments.to_vec(), [].into(), scratch.clone());
        let way = if plan.variables_only {
            let way = VariablesOnly::new(&plan, devices(wait_limit))?;
            (inferior.variables, inferior.unset) = (way.variables(), variables::harmful().collect());
            Way::Variables(way, writer)
        } else {
            inferior.variables = library::variables(&plan, scratch.path())?;
            let is_counted = plan.launch_words().is_some() || plan.debuggable;
            let counters = Counters::new(scratch.path(), is_counted, plan.record.iter().map(|spec| &*spec.kernel))?;
            let (recorder, log) = (Recorder::new(&plan.record, writer.staging()), scratch.path().join(LOG_FILE));
            for file in [&log, &log.with_file_name(TIMES_FILE)] {
                std::fs::write(file, "").context("write", file)?;
            }
            let replacer = Replacer::new(&plan.replacements, writer.earlier())?;
            let capture = RunCapture::new(writer, &source_map.directory, Box::new(observer));
            let twins = Twins::new(&plan, capture, replacer, wait_limit);
            let services = Services::new(twins, recorder, counters, Findings::new(scratch.path(), dir), log);
            Way::Library(Server::start(scratch.path(), services)?)
        };
        if plan.debuggable {
            source_map.publish(scratch.path())?;
            let needed = registry::ALL.iter().flat_map(|runtime| &runtime.debugging).flat_map(|facts| facts.variables);
            inferior.variables.extend(needed.map(|&(name, value)| (name.into(), value.into())));
        }
        let (devices, dir, wait_limit) = (OnceLock::new(), dir.into(), wait_limit.clone());
        let launch_counts = scratch.path().join(COUNTERS_FILE);
        Ok(Self { way, inferior, source_map, launch_counts, exited: None, devices, plan, dir, wait_limit, cleanup })
    }

    /// The process to start.
    pub fn inferior(&self) -> &Inferior {
        &self.inferior
    }

    /// The devices of this machine, best first.
    pub fn devices(&self) -> &[Device] {
        self.devices.get_or_init(|| devices(&self.wait_limit))
    }

    /// How a debugger finds the sources until [`Self::finish`].
    pub fn source_map(&self) -> &SourceMap {
        &self.source_map
    }

    /// The file that counts launches. To start the program afresh, write zeros over it, and keep its length.
    pub fn launch_counts(&self) -> &Path {
        &self.launch_counts
    }

    /// Notes that the program, whose process had this id, has exited and was not killed. So it has not crashed.
    pub fn note_exit(&mut self, process: u32) {
        self.exited = Some(process);
    }

    /// Completes the builds, however the program ended, and puts the capture in its place.
    pub fn finish(self) -> Result<Finished> {
        let Self { way, inferior, plan, dir, wait_limit, cleanup, exited, .. } = self;
        // The signal that ends the program must not end the work on what it has built.
        let unhurried = WaitLimit { timeout: wait_limit.timeout, ..WaitLimit::default() };
        let mut has_seen_builds = false;
        let mut finished = Finished {
            capture: Err(Problem::NoBuildSeen.into()),
            recorded: Vec::new(),
            warnings: Vec::new(),
            results: Results::default(),
            coverage: Coverage::default(),
            last_launch: None,
            replaced: Vec::new(),
            not_replaced: Vec::new(),
            times: Vec::new(),
        };
        let (writer, builds) = match way {
            Way::Variables(way, mut writer) => {
                let builds = way.harvest(&mut writer, &unhurried, &mut finished.warnings)?;
                (writer, builds)
            }
            Way::Library(server) => {
                let services = server.stop(|| plan.debuggable || wait_limit.stopped());
                has_seen_builds = services.twins.has_seen_calls();
                let (mut counts, buffered) = (services.counters.read()?, services.buffered());
                finished.recorded = services.recorder.finish(&dir, &counts, &buffered);
                let doubts;
                ((finished.results.findings, doubts), finished.last_launch) =
                    services.searching().finish(exited, &mut counts);
                finished.results.launches = counts.launches();
                if !plan.searches.is_empty() {
                    (finished.coverage, finished.results.not_checked) = coverage::of(&plan, &counts, &buffered);
                    finished.results.kernels = finished.coverage.searched.keys().cloned().collect();
                    finished.results.not_checked.extend(doubts);
                }
                if plan.lists_launches {
                    if !plan.debuggable && !plan.needs_checks() {
                        finished.times = times::read(&services.log.with_file_name(TIMES_FILE), &services.kernels)?;
                    }
                    log::write_list(&services.log, &services.kernels, &finished.times, services.twins.staging())?;
                }
                finished.warnings.extend(services.twins.warnings());
                (finished.replaced, finished.not_replaced) = services.twins.replacements();
                services.twins.into_catalogue().into_builds()
            }
        };
        finished.capture = if builds.is_empty() {
            drop(writer);
            let problem = match has_seen_builds {
                true if !plan.only.is_empty() => Problem::NothingChosen,
                true => Problem::NothingCompleted,
                false if devices(&unhurried).is_empty() => Problem::NoDevice,
                false => Problem::NoBuildSeen,
            };
            Err(problem.into())
        } else {
            let recorded = finished.recorded.iter_mut().filter_map(|it| Some((it.file.as_mut()?, Some(it.number))));
            let found = finished.results.findings.iter_mut().filter_map(|it| Some((it.recording.as_mut()?, None)));
            Ok(writer.complete(builds)?.commit_recordings(recorded.chain(found).collect())?)
        };
        for finding in &mut finished.results.findings {
            finding.recording.take_if(|_| finished.capture.is_err());
            let doubt = Search::of(finding).and_then(|search| search.method.complete(finding, &wait_limit));
            if let Some(doubt) = doubt {
                let searched = doubt.kernel.as_ref().and_then(|kernel| finished.coverage.searched.get_mut(kernel));
                searched.into_iter().for_each(|launches| *launches = launches.saturating_sub(doubt.launches));
                finished.coverage.missed += doubt.launches;
                finished.results.not_checked.push(doubt);
            }
        }
        drop((inferior, cleanup));
        Ok(finished)
    }
}

/// The program may bring a loader and runtimes of its own, so finding none here is no error.
fn devices(wait_limit: &WaitLimit) -> Vec<Device> {
    Worker::new(&Environment::default(), wait_limit).and_then(|mut worker| worker.devices()).unwrap_or_default()
}
