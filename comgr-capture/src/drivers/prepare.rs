//! Builds kernel files for debugging, many at a time, into a capture folder.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use crate::data::capture::Capture;
use crate::data::device::Device;
use crate::data::error::{Error, IoContext, Result};
use crate::data::job::{Environment, Job, Program, ProgramUnit, Signatures, Source};
use crate::data::launch::file::Launch;
use crate::data::level::DebugLevel;
use crate::data::manifest::{Build, Status};
use crate::data::names;
use crate::data::problem::Problem;
use crate::data::recipe::Text;
use crate::data::scratch::Scratch;
use crate::data::signature::Signature;
use crate::data::source::SourceFile;
use crate::data::source::headers::{self, MAX_SOURCE};
use crate::data::source::options::{Item, Options};
use crate::data::writer::Writer;
use crate::pipeline::compile::{Delivery, compile};
use crate::pipeline::executable::Executable;
use crate::pipeline::inferior::Inferior;
use crate::pipeline::store::StoredProgram;
use crate::worker::client::{Patience, Worker};
use crate::worker::pool;

/// What to build, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Plan {
    /// The OpenCL C files. Each is one program.
    pub files: Vec<PathBuf>,
    /// The devices, from [`Builder::devices`]. Each file is built for each.
    pub devices: Vec<Device>,
    /// Folders to search for headers.
    pub includes: Vec<PathBuf>,
    /// Macros, as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Further options, as an application would pass them to `clBuildProgram`.
    pub options: String,
    /// How many builds run at once. By default, one for each core.
    pub jobs: Option<NonZeroUsize>,
    /// Whether the kernels are to be launched, which takes their signatures. See [`Executable::captured`].
    pub for_launch: bool,
}

/// The OpenCL runtimes of this machine, hosted in a child process, for debug builds.
pub struct Builder {
    pub(super) worker: Worker,
    pub(super) devices: Vec<Device>,
    /// That of each job.
    pub(super) environment: Environment,
    /// The first level that each job tries, and whether that is what the user asked for.
    pub(super) level: DebugLevel,
    pub(super) keep_opt: bool,
}

/// A program to build, with its copies already in the capture.
struct Input {
    stored: StoredProgram,
    program: Program,
}

impl Input {
    fn new(name: &str, program: Program, writer: &mut Writer) -> Result<Self> {
        if let Some(file) = program.files.iter().find(|file| writer.would_delete(&file.name)) {
            return Err(Problem::InputInOutput { path: file.name.clone() }.into());
        }
        let name = writer.reserve(name);
        Ok(Self { stored: StoredProgram::from_files(writer.staging(), &name, &program)?, program })
    }
}

impl Launch {
    /// Builds the launch's program for debugging, into a capture in `dir`.
    pub fn prepare(&self, builder: &mut Builder, device: &Device, dir: &Path) -> Result<Capture> {
        let mut writer = Writer::create(dir)?;
        let input = Input::new(self.kernel(), self.program(device, Text::Copies)?, &mut writer)?;
        builder.build_all(writer, &[input], std::slice::from_ref(device), Signatures::Declared, None, |_| {})
    }

    /// Builds the program for debugging, and gives a process that loads it and runs the launch once.
    ///
    /// `prelude` is OpenCL C that goes before each unit's text, and does not move its line numbers.
    pub fn inferior(&self, device: &Device, text: Text, keep_opt: bool, prelude: &str) -> Result<Inferior> {
        Builder::start(keep_opt, &Patience::default())?.executable(self, device, text, prelude)?.inferior(self)
    }
}

impl Builder {
    /// Starts the runtimes. With `keep_opt`, builds get debug information and keep their optimisation.
    pub fn start(keep_opt: bool, patience: &Patience) -> Result<Self> {
        Self::with(Worker::new(&Environment::for_capture(), patience)?, DebugLevel::asked_for(keep_opt), keep_opt)
    }

    /// Jobs get the environment that `worker` has now.
    pub(super) fn with(mut worker: Worker, level: DebugLevel, keep_opt: bool) -> Result<Self> {
        Ok(Self { devices: worker.devices()?, environment: worker.environment().clone(), worker, level, keep_opt })
    }

    /// The devices: real GPUs, then CPU runtimes from the one that debugs best, then offline targets.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// Builds the plan into a capture in `dir`, and calls `progress` as each build ends.
    ///
    /// The capture replaces an earlier one even if builds failed. After an error, the earlier one is still there.
    pub fn prepare(&mut self, plan: &Plan, dir: &Path, progress: impl Fn(&Build) + Sync) -> Result<Capture> {
        let mut writer = Writer::create(dir)?;
        let inputs = read_inputs(plan, &mut writer)?;
        let signatures = if plan.for_launch { Signatures::Resolved } else { Signatures::None };
        self.build_all(writer, &inputs, &plan.devices, signatures, plan.jobs, progress)
    }

    fn build_all(
        &mut self,
        writer: Writer,
        inputs: &[Input],
        devices: &[Device],
        signatures: Signatures,
        jobs: Option<NonZeroUsize>,
        progress: impl Fn(&Build) + Sync,
    ) -> Result<Capture> {
        let mut seen = BTreeSet::new();
        let devices: Vec<_> = devices.iter().filter(|device| seen.insert(&device.id)).collect();
        let pairs = inputs.iter().flat_map(|input| devices.iter().map(move |device| (input, *device)));
        let mut queue: Vec<_> = pairs.enumerate().collect();
        // Largest first, so that no core is left alone with a long build.
        queue.sort_by_key(|(_, (input, _))| {
            Reverse(input.stored.texts.iter().map(|text| text.bytes.len()).sum::<usize>())
        });

        let Self { worker, environment, level, keep_opt, .. } = self;
        let (patience, dir) = (worker.patience.clone(), writer.staging());
        let has_spare_cores = pool::size(jobs, usize::MAX) >= 2 * queue.len();
        let more = (1..pool::size(jobs, queue.len())).map(|_| Worker::new(environment, &patience));
        let mut more = more.collect::<Result<Vec<_>>>()?;
        let build = |worker: &mut Worker, (order, (input, device)): (usize, (&Input, &Device))| {
            let job = Job { signatures, ..Job::new(input.program.clone(), device, *level, environment) };
            let mut helper = has_spare_cores.then(|| Worker::new(&Environment::default(), &patience)).transpose()?;
            let build = input.stored.build(dir, &job, worker, helper.as_mut())?.complete(dir, worker)?;
            let build = Build { keep_opt: *keep_opt, ..build };
            progress(&build);
            Ok((order, build))
        };
        let mut done = pool::share([worker].into_iter().chain(&mut more), queue.into_iter(), build)?;
        if patience.stopped() {
            return Err(Error::Interrupted);
        }
        done.sort_by_key(|(order, _)| *order);
        writer.finish(done.into_iter().map(|(_, build)| build).collect())
    }

    /// The kernels of a captured program and their parameters, as `device` sees them.
    pub fn signatures(
        &mut self,
        capture: &Capture,
        build: &Build,
        device: &Device,
        text: Text,
    ) -> Result<Vec<Signature>> {
        if build.device.is_like(device)
            && !build.signatures.is_empty()
            && !build.signatures.iter().any(Signature::has_unknown_types)
        {
            return Ok(build.signatures.clone());
        }
        let program = build.buildable()?.program(capture.dir(), text)?;
        let job = Job { signatures: Signatures::Resolved, ..Job::new(program, device, self.level, &self.environment) };
        let built = compile(&mut self.worker, None, &job, Delivery::InWorker)?;
        match built.status {
            Status::Built => Ok(built.signatures),
            _ => Err(Problem::DoesNotBuild { device: device.to_string(), log: device.tidy_log(&built.log) }.into()),
        }
    }

    /// Builds a launch's program so that it can run, with no capture. A build that fails is no error.
    ///
    /// `prelude` is OpenCL C that goes before each unit's text, and does not move its line numbers.
    pub fn executable(&mut self, launch: &Launch, device: &Device, text: Text, prelude: &str) -> Result<Executable> {
        let job = Job {
            prelude: prelude.into(),
            signatures: Signatures::Declared,
            ..Job::new(launch.program(device, text)?, device, self.level, &self.environment)
        };
        let scratch = Scratch::new()?;
        let dir = scratch.dumps();
        let stored = StoredProgram::from_files(&dir, &names::safe(launch.kernel()), &job.program)?;
        Executable::new(&dir, stored.build(&dir, &job, &mut self.worker, None)?.build, scratch)
    }
}

fn read_inputs(plan: &Plan, writer: &mut Writer) -> Result<Vec<Input>> {
    let includes = plan.includes.iter().cloned().map(Item::Include);
    let mut options = Options(includes.chain(plan.defines.iter().cloned().map(Item::Define)).collect());
    options.0.extend(Options::parse(&plan.options).0);
    options.anchor(&std::env::current_dir().context("find", "the working directory".as_ref())?);
    if let Some(dir) = plan.includes.iter().find(|dir| !dir.is_dir()) {
        return Err(Problem::NoIncludeFolder { path: dir.clone() }.into());
    }

    let (mut inputs, mut seen) = (Vec::new(), BTreeSet::new());
    for file in &plan.files {
        let source = read_source(file)?;
        if seen.insert(source.name.clone()) {
            let unit = ProgramUnit {
                source: Source::Files(vec![source.name.clone()]),
                options: options.clone(),
                headers: Vec::new(),
            };
            let mut files = vec![source];
            files.extend(headers::find(&files, &options));
            let name = file.file_stem().unwrap_or_default().to_string_lossy();
            inputs.push(Input::new(&name, Program { units: vec![unit], link_options: None, files }, writer)?);
        }
    }
    Ok(inputs)
}

/// A file under its absolute path, unless it cannot be OpenCL C.
fn read_source(file: &Path) -> Result<SourceFile> {
    let refuse = |problem: &str| Err(Error::Format { path: file.to_owned(), problem: problem.into() });
    let metadata = file.metadata().context("read", file)?;
    if !metadata.is_file() {
        return refuse("is not a file; name the .cl files themselves");
    }
    if metadata.len() > MAX_SOURCE {
        return refuse(&format!("is larger than the limit of {} MiB for a source", MAX_SOURCE >> 20));
    }
    // The folder is resolved, but not the name: a link's headers are those beside the link.
    let absolute = std::path::absolute(file).context("resolve", file)?;
    let dir = absolute.parent().unwrap_or(&absolute).canonicalize().context("resolve", file)?;
    let source = SourceFile::read(&dir.join(absolute.file_name().unwrap_or_default()))?;
    if source.name.to_str().is_none() {
        return refuse("has a path that is not UTF-8, which no runtime can name; rename it");
    }
    if source.text.starts_with(b"\xff\xfe") || source.text.starts_with(b"\xfe\xff") {
        return refuse("is saved as UTF-16, which OpenCL compilers cannot read; save it as UTF-8");
    }
    if source.text.iter().take(4096).filter(|&&byte| byte == 0).nth(1).is_some() {
        return Err(Problem::SourceIsBinary { path: file.to_owned() }.into());
    }
    Ok(source)
}
