//! Captures what an unchanged program builds, and records its launches.
//!
//! The program gets the runtimes' variables and the library of `inject/`, which reports each build to the [`server`].
//! The [`journal`] names the source and writes the build into the capture.

mod caches;
mod journal;
mod matching;
mod merge;
mod naming;
#[path = "../../../inject/protocol.rs"]
mod protocol;
mod recorder;
mod server;
mod step;
mod texts;
mod unattended;
mod unit;
#[path = "../../../inject/wire.rs"]
mod wire;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use caches::Caches;
use journal::Journal;
use recorder::Recorder;
pub use recorder::{RecordSpec, Recorded};
use server::Server;

use crate::data::capture::{Capture, GENERATED};
use crate::data::device::Device;
use crate::data::error::{Error, IoContext, Result};
use crate::data::job::{Environment, Variables};
use crate::data::manifest::{Build, Status};
use crate::data::problem::Problem;
use crate::data::scratch::{Scratch, children};
use crate::data::writer::Writer;
use crate::pipeline::inferior::Inferior;
use crate::pipeline::store::CapturedBuild;
use crate::runtime::facts::RuntimeFacts;
use crate::runtime::{registry, variables};
use crate::worker::client::{Patience, Worker};
use crate::worker::pool;

static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/inject.so"));

/// In the scratch folder: every named source under its full name, for a debugger to search.
const VIEW_ROOT: &str = "view";

/// What to run, and what to capture of it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunPlan {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Where the user's kernel files are looked for. By default, the working directory.
    pub source_dirs: Vec<PathBuf>,
    /// Whether builds keep their optimisation.
    pub keep_opt: bool,
    /// Kernel names, in which `*` stands for anything. If there are any, other programs are built as usual.
    pub only: Vec<String>,
    /// The launches to record.
    pub record: Vec<RecordSpec>,
    /// OpenCL C that goes before every source, and does not move its line numbers.
    pub prelude: String,
}

impl RunPlan {
    /// With a filter, only the library adds options, as the variables would reach every build.
    fn variables(&self, runtime: &RuntimeFacts, scratch: &Scratch) -> Variables {
        match self.only.is_empty() {
            true => runtime.process_wide_variables(Some(scratch), self.keep_opt),
            false => runtime.private_variables(Some(scratch), true),
        }
    }

    /// Whether `text` names one of the chosen kernels.
    fn chooses(&self, text: &[u8]) -> bool {
        let names = self.only.iter().chain(self.record.iter().map(|spec| &spec.kernel));
        let patterns: Vec<_> = names.map(|name| regex_lite::escape(name).replace(r"\*", r"\w*")).collect();
        let pattern = || regex_lite::Regex::new(&format!(r"\b(?:{})\b", patterns.join("|")));
        self.only.is_empty() || pattern().is_ok_and(|pattern| pattern.is_match(&String::from_utf8_lossy(text)))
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
}

type Observer = Box<dyn Fn(Event<'_>) + Send>;

/// How a debugger finds sources while the program runs, and the capture is not yet in its place.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SourceMap {
    /// Folders as DWARF names them, each with the folder that holds its files for now.
    pub substitutions: Vec<(PathBuf, PathBuf)>,
    /// A folder that holds every other source under its full name.
    pub directory: PathBuf,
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
}

/// A capture that is waiting for a program. The caller starts [`Run::inferior`], and calls [`Run::finish`] after it.
pub struct Run {
    server: Server,
    caches: Caches,
    inferior: Inferior,
    devices: Vec<Device>,
    source_map: SourceMap,
    scratch: Arc<Scratch>,
    plan: RunPlan,
    dir: PathBuf,
    patience: Patience,
}

impl Run {
    /// Gets ready to capture into `dir`. `observer` is called on other threads.
    pub fn start(
        plan: &RunPlan,
        dir: &Path,
        patience: &Patience,
        observer: impl Fn(Event<'_>) + Send + 'static,
    ) -> Result<Self> {
        let mut plan = plan.clone();
        let [program, arguments @ ..] = &plan.command[..] else {
            return Err(Problem::NoCommand.into());
        };
        if plan.source_dirs.is_empty() {
            plan.source_dirs.push(".".into());
        }
        for dir in &mut plan.source_dirs {
            *dir = dir.canonicalize().context("search", dir)?;
        }
        let writer = Writer::create(dir)?;
        // The program may bring a loader and runtimes of its own, so finding none here is no error.
        let devices = match Worker::new(&Environment::default(), patience)?.devices() {
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            devices => devices.unwrap_or_default(),
        };
        let scratch = Arc::new(Scratch::new()?);
        let caches = Caches::shadow(&scratch)?;
        let mut variables = variables(&plan, &scratch, &devices)?;
        variables.extend(caches.variables());

        let generated = (writer.destination().join(GENERATED), writer.staging().join(GENERATED));
        let source_map = SourceMap { substitutions: vec![generated], directory: scratch.path().join(VIEW_ROOT) };
        fs::create_dir(&source_map.directory).context("create", &source_map.directory)?;
        let mut inferior = Inferior::new(program.into(), arguments.to_vec(), variables, scratch.clone());
        inferior.unset = variables::harmful().collect();
        let journal = Journal::new(plan.clone(), writer, scratch.clone(), devices.clone(), Box::new(observer));
        let server = Server::start(scratch.path(), journal, Recorder::new(&plan.record))?;
        // The signal that ends the program must not end its harvest.
        let patience = Patience { timeout: patience.timeout, ..Patience::default() };
        Ok(Self { server, caches, inferior, devices, source_map, scratch, plan, dir: dir.into(), patience })
    }

    /// The process to start.
    pub fn inferior(&self) -> &Inferior {
        &self.inferior
    }

    /// The devices of this machine, best first.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// How a debugger finds the sources until [`Self::finish`].
    pub fn source_map(&self) -> &SourceMap {
        &self.source_map
    }

    /// Harvests what the program built, however it ended, and puts the capture in its place.
    pub fn finish(self) -> Result<Finished> {
        let Self { server, caches, devices, scratch, plan, dir, patience, .. } = self;
        let (mut journal, recorder) = server.take().expect("only `finish` and `drop` take it");
        let mut warnings = Vec::new();
        let cached = caches.restore(!journal.read_back.is_empty()).unwrap_or_else(|error| {
            warnings.push(error.with_cause());
            false
        });
        journal.close_all()?;
        let recorded = recorder.finish(&journal, &dir)?;
        let unattended = unattended::harvest(&mut journal, &devices, &scratch, &plan)?;
        warnings.extend(return_temp_files(&scratch));

        if !unattended.is_empty() {
            warnings.push(UNATTENDED.into());
        }
        if !cached && !journal.read_back.is_empty() {
            let programs = Vec::from_iter(journal.read_back.iter().map(String::as_str)).join(", ");
            warnings.push(format!(
                "the program read back the debug binary of {programs}; if it keeps binaries outside the user's cache \
                 folder, delete them, or its normal runs will use this one"
            ));
        }
        let mut builds: Vec<_> = std::mem::take(&mut journal.builds).into_values().chain(unattended).collect();
        for build in builds.iter().filter(|build| build.status == Status::NotRebuilt && build.spirv.is_none()) {
            warnings.push(format!(
                "{} was loaded as a binary, so it is not rebuilt; if the program has a cache of its own, clear it or turn it off",
                build.program
            ));
        }
        if builds.is_empty() {
            let reason = if journal.has_steps() && !plan.only.is_empty() {
                NOT_CHOSEN
            } else if devices.is_empty() {
                NO_RUNTIME
            } else {
                NO_BUILD
            };
            return Ok(Finished { capture: Err(reason.into()), recorded, warnings });
        }

        let staging = journal.writer.staging();
        let workers = (0..pool::size(None, builds.len())).map(|_| Worker::new(&Environment::default(), &patience));
        let mut workers = workers.collect::<Result<Vec<_>>>()?;
        pool::share(workers.iter_mut(), builds.iter_mut(), |worker, build| {
            CapturedBuild::from(build.clone()).complete(staging, worker).map(|complete| *build = complete)
        })?;
        Ok(Finished { capture: Ok(journal.writer.finish(builds)?), recorded, warnings })
    }
}

fn unknown() -> Error {
    Error::Runtime("the injected library named something that it was never given".into())
}

const UNATTENDED: &str = "ocldbg's library could not be loaded into the program, so the capture comes from the \
    variables alone: sources have temp names, options are unknown, and nothing is recorded. The program may open a \
    loader without layers through dlopen, or clear LD_PRELOAD and OPENCL_LAYERS";
const NOT_CHOSEN: &str = "no program that was built names a kernel that --only chooses";
const NO_RUNTIME: &str = "no OpenCL device was found here; `ocldbg doctor` says why";
const NO_BUILD: &str = "the program built no OpenCL program. Or it does so where ocldbg cannot see: in a container, \
    a server, a set-user-id program, or a child whose environment it clears";

/// The program's variables, but for those of [`Caches`].
fn variables(plan: &RunPlan, scratch: &Scratch, devices: &[Device]) -> Result<Variables> {
    let mut variables = Variables::new();
    for runtime in registry::ALL {
        let own = plan.variables(runtime, scratch);
        // Moving the program's temp folder is a cost worth paying only for a runtime that is there.
        if !own.contains_key("TMPDIR") || devices.iter().any(|device| device.runtime == runtime.id) {
            variables.extend(own);
        }
    }
    let library = scratch.path().join("libocldbg_inject.so");
    fs::write(&library, LIBRARY).context("write", &library)?;
    let library = library.display().to_string();
    // AddressSanitizer refuses to start after a preloaded library unless it is told not to mind.
    for (name, ours) in
        [("LD_PRELOAD", &*library), ("OPENCL_LAYERS", &library), ("ASAN_OPTIONS", "verify_asan_link_order=0")]
    {
        let theirs = std::env::var(name).ok().filter(|theirs| !theirs.is_empty());
        variables.insert(name.into(), theirs.map_or(ours.into(), |theirs| format!("{theirs}:{ours}")));
    }
    variables.insert(protocol::FOLDER_VARIABLE.into(), scratch.path().display().to_string());
    if !plan.record.is_empty() {
        variables.insert(protocol::RECORD_VARIABLE.into(), "1".into());
    }
    Ok(variables)
}

fn remove_temps(runtime: &RuntimeFacts, temp: &Path) {
    let is_its = |dir: &&PathBuf| {
        runtime
            .stages
            .temp_prefix
            .is_some_and(|start| dir.file_name().is_some_and(|name| name.to_string_lossy().starts_with(start)))
    };
    children(temp).iter().filter(is_its).for_each(|dir| _ = fs::remove_dir_all(dir));
}

/// Moves what the program itself left in our temp folders to the user's.
fn return_temp_files(scratch: &Scratch) -> Option<String> {
    let temps = children(scratch.path())
        .into_iter()
        .filter(|dir| dir.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"temp")));
    let real = std::env::temp_dir();
    let mut failures = temps.filter_map(|temp| {
        registry::ALL.iter().for_each(|runtime| remove_temps(runtime, &temp));
        merge::move_into(&temp, &real, &|_| false).err()
    });
    failures.next().map(|error| format!("the program's temp files could not be moved to {}: {error}", real.display()))
}
