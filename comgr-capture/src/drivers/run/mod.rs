//! Watches what an unchanged program builds, builds a debug twin of each program, and records launches.
//!
//! The program gets the library of `inject/`, which tells the [`server`] of each build. The program's own build is left
//! as it is. [`twins`] gives the same text to the pipeline, in a worker with the program's environment, and hands the
//! result back only when someone will debug it.

mod album;
mod bounds;
mod caches;
mod catalogue;
mod causes;
mod copies;
mod environment;
mod foreign;
mod library;
mod log;
mod matching;
mod naming;
#[path = "../../../inject/protocol.rs"]
mod protocol;
mod recorder;
mod replace;
mod searches;
mod server;
mod subjects;
mod twins;
mod unit;
mod variables_only;
#[path = "../../../inject/wire.rs"]
mod wire;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use catalogue::Catalogue;
use protocol::{COUNTERS_FILE, LOG_FILE, Wishes};
use recorder::Recorder;
pub use recorder::{RecordSpec, Recorded};
pub use replace::Replacement;
use replace::Replacer;
use searches::Searches;
pub use searches::{Finding, Search};
use server::{Server, Services};
use twins::Twins;
use variables_only::VariablesOnly;

use crate::data::capture::{Capture, GENERATED};
use crate::data::device::Device;
use crate::data::error::{IoContext, Result};
use crate::data::job::Environment;
use crate::data::manifest::Build;
use crate::data::problem::Problem;
use crate::data::scratch::Scratch;
use crate::data::writer::Writer;
use crate::pipeline::inferior::Inferior;
use crate::pipeline::probes;
use crate::runtime::{registry, variables};
use crate::worker::client::{Patience, Worker};
use crate::worker::janitor::Janitor;

/// What to run, and what to capture of it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunPlan {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Where the user's kernel files are looked for. By default, the working directory.
    pub source_dirs: Vec<PathBuf>,
    /// Whether the twins keep their optimisation.
    pub keep_opt: bool,
    /// Whether the twins are the code that ships, as for [`Plan::release`](crate::Plan::release).
    pub release: bool,
    /// Kernel names, in which `*` stands for anything. If there are any, other programs get no twin, and other
    /// kernels are not searched.
    pub only: Vec<String>,
    /// The launches to record.
    pub record: Vec<RecordSpec>,
    /// OpenCL C that goes before every twin's source, and does not move its line numbers.
    pub prelude: String,
    /// Whether the program runs the twins' kernels in place of its own. One that a debugger traces always does.
    pub debuggable: bool,
    /// Whether each launch of a debuggable program waits for that kernel's last, so that a debugger knows its number.
    pub in_turn: bool,
    /// The kernel and the number of the launch that the debugger is then told of.
    pub stop_launch: Option<(String, u64)>,
    /// Whether the program's own builds are changed through the runtimes' variables, with no library and no twins.
    pub variables_only: bool,
    /// What to look for.
    pub searches: Vec<Search>,
    /// Whether the capture is to [list every launch](crate::Launches).
    pub lists_launches: bool,
    /// Text that the program is to run in place of its own.
    pub replacements: Vec<Replacement>,
}

impl RunPlan {
    /// What the library is to do with launches. `None` if it need not see them.
    fn wishes(&self) -> Option<Wishes> {
        let has = |search| self.searches.contains(&search);
        let hang =
            self.searches.iter().find_map(|search| if let Search::Hang(limit) = search { Some(*limit) } else { None });
        let wishes = Wishes {
            log: self.lists_launches,
            nan: has(Search::NotFinite),
            bounds: has(Search::Bounds),
            crash: has(Search::Crash),
            error: has(Search::Error),
            hang,
        };
        (self.lists_launches || !self.searches.is_empty() || !self.record.is_empty()).then_some(wishes)
    }

    /// Matches any of these kernel names as a word.
    fn pattern<'a>(names: impl Iterator<Item = &'a String>) -> Option<regex_lite::Regex> {
        let patterns: Vec<_> = names.map(|name| regex_lite::escape(name).replace(r"\*", r"\w*")).collect();
        regex_lite::Regex::new(&format!(r"\b(?:{})\b", patterns.join("|"))).ok()
    }
}

/// Something that happened in the program. It waits until the observer returns.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A build has ended, well or not. None of its kernels has run.
    Built {
        /// The build, without its derived stages.
        build: &'a Build,
        /// The verdict on its binary, if it has one.
        report: Option<dwarf_check::Report>,
    },
    /// Something could not be captured.
    Warning(String),
    /// A search has found something. Its launch is still to be recorded.
    Found(&'a Finding),
}

/// How a debugger finds sources while the program runs, and the capture is not yet in its place.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SourceMap {
    /// Folders as DWARF names them, each with the folder that holds its files for now.
    pub substitutions: Vec<(PathBuf, PathBuf)>,
    /// A folder that holds every other source under its full name.
    pub directory: PathBuf,
}

/// Links in a run's scratch folder, to the two sides of its substitution and to its directory.
const SOURCE_LINKS: [&str; 3] = ["sources-as-named", "sources-for-now", "sources-by-name"];

impl SourceMap {
    /// That of the run which a process is under, if it is debuggable.
    pub fn of_process(id: u32) -> Option<Self> {
        let variables = std::fs::read(format!("/proc/{id}/environ")).ok()?;
        let start = format!("{}=", protocol::FOLDER_VARIABLE);
        let folder = variables.split(|&byte| byte == 0).find_map(|variable| variable.strip_prefix(start.as_bytes()))?;
        let [named, now, directory] =
            SOURCE_LINKS.map(|link| Path::new(str::from_utf8(folder).ok()?).join(link).read_link().ok());
        Some(Self { substitutions: vec![(named?, now?)], directory: directory? })
    }

    fn publish(&self, folder: &Path) -> Result<()> {
        let targets = self.substitutions.iter().flat_map(|(named, now)| [named, now]).chain([&self.directory]);
        targets.zip(SOURCE_LINKS).try_for_each(|(target, link)| {
            std::os::unix::fs::symlink(target, folder.join(link)).context("link to", target)
        })
    }
}

/// What a run has left.
#[derive(Debug)]
#[non_exhaustive]
pub struct Finished {
    /// The capture, or the likely reason why nothing was captured. In that case an earlier capture stays.
    pub capture: Result<Capture, String>,
    /// What became of each launch that was to be recorded.
    pub recorded: Vec<Recorded>,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// What the searches have found.
    pub findings: Vec<Finding>,
    /// What they could not look at, and why. Each was reported as a warning too.
    pub unsearched: Vec<String>,
    /// How many launches there were, if they were counted.
    pub launches: u64,
    /// The last searched launch of a process that died with none running.
    pub last_launch: Option<String>,
    /// The programs that ran with a replacement.
    pub replaced: Vec<String>,
    /// Why a replacement was not made.
    pub not_replaced: Vec<String>,
}

/// A capture that is waiting for a program. The caller starts [`Run::inferior`], and calls [`Run::finish`] after it.
pub struct Run {
    way: Way,
    inferior: Inferior,
    source_map: SourceMap,
    launch_counts: PathBuf,
    devices: OnceLock<Vec<Device>>,
    plan: RunPlan,
    dir: PathBuf,
    patience: Patience,
    /// Last, so that it stays until all else is cleared away.
    janitor: Janitor,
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
        patience: &Patience,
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
        if plan.searches.contains(&Search::Bounds) {
            probes::find_clang()?;
        }
        let (writer, scratch) = (Writer::create(dir)?, Arc::new(Scratch::new()?));
        let janitor = Janitor::start(&[writer.staging(), scratch.path()])?;
        let generated = (writer.destination().join(GENERATED), writer.staging().join(GENERATED));
        let source_map = SourceMap { substitutions: vec![generated], directory: scratch.dumps() };

        let mut inferior = Inferior::new(program.into(), arguments.to_vec(), [].into(), scratch.clone());
        let way = if plan.variables_only {
            let way = VariablesOnly::new(&plan, devices(patience))?;
            (inferior.variables, inferior.unset) = (way.variables(), variables::harmful().collect());
            Way::Variables(way, writer)
        } else {
            inferior.variables = library::variables(&plan, scratch.path())?;
            let is_counted = plan.wishes().is_some() || plan.debuggable;
            let recorder = Recorder::new(&plan.record, is_counted, writer.staging(), scratch.path())?;
            let (searches, log) = (Searches::new(&plan.searches, scratch.path(), dir), scratch.path().join(LOG_FILE));
            std::fs::write(&log, "").context("write", &log)?;
            let replacer = Replacer::new(&plan.replacements, writer.earlier())?;
            let catalogue = Catalogue::new(writer, &source_map.directory, Box::new(observer));
            let twins = Twins::new(&plan, catalogue, replacer, patience);
            let (caches, subjects) = (caches::Caches::new(), subjects::Subjects::default());
            Way::Library(Server::start(scratch.path(), Services { twins, recorder, searches, subjects, caches, log })?)
        };
        if plan.debuggable {
            source_map.publish(scratch.path())?;
            let needed = registry::ALL.iter().flat_map(|runtime| &runtime.debugging).flat_map(|facts| facts.variables);
            inferior.variables.extend(needed.map(|&(name, value)| (name.into(), value.into())));
        }
        let (devices, dir, patience) = (OnceLock::new(), dir.into(), patience.clone());
        let launch_counts = scratch.path().join(COUNTERS_FILE);
        Ok(Self { way, inferior, source_map, launch_counts, devices, plan, dir, patience, janitor })
    }

    /// The process to start.
    pub fn inferior(&self) -> &Inferior {
        &self.inferior
    }

    /// The devices of this machine, best first.
    pub fn devices(&self) -> &[Device] {
        self.devices.get_or_init(|| devices(&self.patience))
    }

    /// How a debugger finds the sources until [`Self::finish`].
    pub fn source_map(&self) -> &SourceMap {
        &self.source_map
    }

    /// The file that counts launches. To start the program afresh, write zeros over it, and keep its length.
    pub fn launch_counts(&self) -> &Path {
        &self.launch_counts
    }

    /// Completes the builds, however the program ended, and puts the capture in its place.
    pub fn finish(self) -> Result<Finished> {
        let Self { way, inferior, plan, dir, patience, janitor, .. } = self;
        // The signal that ends the program must not end the work on what it has built.
        let unhurried = Patience { timeout: patience.timeout, ..Patience::default() };
        let mut has_seen_builds = false;
        let mut finished = Finished {
            capture: Err(String::new()),
            recorded: Vec::new(),
            warnings: Vec::new(),
            findings: Vec::new(),
            unsearched: Vec::new(),
            launches: 0,
            last_launch: None,
            replaced: Vec::new(),
            not_replaced: Vec::new(),
        };
        let (writer, builds) = match way {
            Way::Variables(way, mut writer) => {
                let builds = way.harvest(&mut writer, &unhurried, &mut finished.warnings)?;
                (writer, builds)
            }
            Way::Library(server) => {
                let services = server.stop(|| plan.debuggable || patience.stopped());
                has_seen_builds = services.twins.has_seen_calls();
                finished.recorded = services.recorder.finish(&dir);
                finished.launches = services.recorder.counts().iter().map(|(_, count)| count).sum();
                (finished.findings, finished.unsearched, finished.last_launch) = services.conclude();
                if plan.lists_launches {
                    log::write_list(&services.log, &services.subjects, services.twins.staging())?;
                }
                services.twins.finish(&mut finished).into_builds()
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
            Err(problem.worded())
        } else {
            Ok(writer.finish(builds)?)
        };
        for finding in finished.findings.iter_mut().filter(|it| it.search == Search::Bounds && finished.capture.is_ok())
        {
            bounds::pin_down(finding, &patience);
        }
        drop((inferior, janitor));
        Ok(finished)
    }
}

/// The program may bring a loader and runtimes of its own, so finding none here is no error.
fn devices(patience: &Patience) -> Vec<Device> {
    Worker::new(&Environment::default(), patience).and_then(|mut worker| worker.devices()).unwrap_or_default()
}
