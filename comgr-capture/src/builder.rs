//! Builds kernel files for debugging, many at a time, into a capture folder.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use crate::capture::{Build, Capture, Stage, Status, Writer};
use crate::device::Device;
use crate::environment::{self, Wanted};
use crate::error::{Error, IoContext, Result};
use crate::folder::RelPath;
use crate::launch::{Launch, Signature};
use crate::runtime::{Found, Remains};
use crate::source::headers::{self, MAX_SOURCE};
use crate::source::options::{Item, Options};
use crate::source::{Program, ProgramUnit, Recipe, SourceFile, Text, Unit};
use crate::worker::{Built, Failure, Job, Patience, Request, Worker, crew};
use crate::{ahead, store};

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
}

/// The OpenCL runtimes of this machine, hosted in a child process that is set up for debug builds.
pub struct Builder {
    worker: Worker,
    patience: Patience,
    devices: Vec<Device>,
}

/// A program to build, with its copies already in the capture.
struct Input {
    name: String,
    sources: Vec<SourceFile>,
    copies: Vec<RelPath>,
    recipe: Recipe,
}

impl Input {
    fn new(name: &str, program: &Program, writer: &mut Writer) -> Result<Self> {
        let name = writer.reserve(name);
        let root = Build::begin(&name, &Device::default()).source_root();
        let (mut sources, mut copies, mut units) = (Vec::new(), Vec::new(), Vec::new());
        for unit in &program.units {
            if let Some(file) = unit.files.iter().find(|file| writer.would_delete(file)) {
                let problem =
                    "is part of the capture that this run would replace; choose another folder with -o".into();
                return Err(Error::Format { path: file.clone(), problem });
            }
            let files = unit.files.iter().chain(unit.headers.values()).map(|file| SourceFile::read(file));
            let mut files = files.collect::<Result<Vec<_>>>()?;
            let headers = headers::find(&files, &unit.options);
            copies.extend(store::sources(writer.staging(), &root, files.iter().chain(&headers))?);
            sources.extend(files.drain(..unit.files.len()));
            units.push(Unit {
                sources: unit.files.iter().map(|file| root.join(file)).collect(),
                options: unit.options.to_string(),
                headers: unit.headers.iter().map(|(name, file)| (name.clone(), root.join(file))).collect(),
            });
        }
        Ok(Self { name, sources, copies, recipe: Recipe { units, link_options: program.link_options.clone(), root } })
    }
}

impl Launch {
    /// Builds the launch's program for debugging, into a capture in `dir`.
    pub fn prepare(&self, builder: &mut Builder, device: &Device, dir: &Path) -> Result<Capture> {
        let mut writer = Writer::create(dir)?;
        let job = self.job(device, Text::Copies, builder.worker.wanted, &builder.worker.scratch)?;
        let input = Input::new(self.kernel(), &job.program, &mut writer)?;
        builder.build_all(writer, &[input], std::slice::from_ref(device), None, |_| {})
    }
}

impl Builder {
    /// Starts the runtimes. With `keep_opt`, builds get debug information and keep their optimisation.
    pub fn start(keep_opt: bool, patience: &Patience) -> Result<Self> {
        let mut worker = Worker::new(Wanted { debug_options: true, keep_opt, stages: true }, patience)?;
        Ok(Self { devices: worker.devices()?, worker, patience: patience.clone() })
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
        self.build_all(writer, &inputs, &plan.devices, plan.jobs, progress)
    }

    fn build_all(
        &mut self,
        writer: Writer,
        inputs: &[Input],
        devices: &[Device],
        jobs: Option<NonZeroUsize>,
        progress: impl Fn(&Build) + Sync,
    ) -> Result<Capture> {
        let mut seen = BTreeSet::new();
        let devices: Vec<_> = devices.iter().filter(|device| seen.insert(&device.id)).collect();
        let pairs = inputs.iter().flat_map(|input| devices.iter().map(move |device| (input, *device)));
        let mut queue: Vec<_> = pairs.enumerate().collect();
        // Largest first, so that no core is left alone with a long build.
        queue.sort_by_key(|(_, (input, _))| Reverse(input.sources.iter().map(|file| file.text.len()).sum::<usize>()));

        let has_spare_cores = crew::size(jobs, usize::MAX) >= 2 * queue.len();
        let more = (1..crew::size(jobs, queue.len())).map(|_| Worker::new(self.worker.wanted, &self.patience));
        let mut more = more.collect::<Result<Vec<_>>>()?;
        let mut done = crew::share(
            [&mut self.worker].into_iter().chain(&mut more),
            queue.into_iter(),
            |worker, (order, (input, device))| {
                let mut helper = has_spare_cores.then(|| Worker::new(Wanted::NOTHING, &self.patience)).transpose()?;
                build(worker, helper.as_mut(), writer.staging(), input, device)
                    .inspect(&progress)
                    .map(|build| (order, build))
            },
        )?;
        if self.patience.stopped() {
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
        let job = Job::new(build.buildable()?, capture.dir(), text, device, self.worker.wanted, &self.worker.scratch)?;
        Ok(self.worker.call(&Request::Describe(job))?)
    }
}

fn read_inputs(plan: &Plan, writer: &mut Writer) -> Result<Vec<Input>> {
    let includes = plan.includes.iter().cloned().map(Item::Include);
    let mut options = Options(includes.chain(plan.defines.iter().cloned().map(Item::Define)).collect());
    options.0.extend(Options::parse(&plan.options).0);
    options.anchor(&std::env::current_dir().context("find", "the working directory".as_ref())?);
    if let Some(dir) = plan.includes.iter().find(|dir| !dir.is_dir()) {
        return Err(Error::Usage(format!("-I {}: there is no such folder", dir.display())));
    }

    let (mut inputs, mut seen) = (Vec::new(), BTreeSet::new());
    for file in &plan.files {
        let path = vet(file)?;
        if seen.insert(path.clone()) {
            let unit = ProgramUnit { files: vec![path], options: options.clone(), headers: Default::default() };
            let name = file.file_stem().unwrap_or_default().to_string_lossy();
            inputs.push(Input::new(&name, &Program { units: vec![unit], link_options: None }, writer)?);
        }
    }
    Ok(inputs)
}

/// The absolute path of a file that can be OpenCL C.
fn vet(file: &Path) -> Result<PathBuf> {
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
        return refuse("is not OpenCL C in UTF-8: it holds NUL bytes. If it is a binary, give it to `ocldbg check`");
    }
    Ok(source.name)
}

fn build(
    worker: &mut Worker,
    helper: Option<&mut Worker>,
    dir: &Path,
    input: &Input,
    device: &Device,
) -> Result<Build> {
    let runtime = device.runtime_module();
    worker.scratch.clear();
    let job = Job::new(&input.recipe, dir, Text::Originals, device, worker.wanted, &worker.scratch)?;
    let variables = environment::variables(runtime, Some(&worker.scratch), worker.wanted);
    let mut build = Build {
        options: input.recipe.units[0].options.clone(),
        added_options: job.added_options.clone(),
        variables: worker.scratch.redact_all(variables),
        keep_opt: worker.wanted.keep_opt,
        sources: input.copies.clone(),
        recipe: Some(input.recipe.clone()),
        ..Build::begin(&input.name, device)
    };

    let (temp, dumps) = (worker.scratch.temp(), worker.scratch.dumps());
    let binary_file = temp.join("program-binary");
    let so_far = Remains { temp: &temp, dumps: &dumps, binary: &[], kernels: &[] };
    let (answer, printed) =
        ahead::during(helper, device, &so_far, || worker.call(&Request::Build(job, binary_file.clone())));
    let (status, log) = match answer {
        Ok(Built { success, log, kernels }) => {
            build.kernels = kernels;
            (if success { Status::Built } else { Status::Failed }, log)
        }
        Err(Failure::Refused(why)) => (Status::Failed, format!("error: {why}")),
        Err(Failure::Died(how)) => (Status::Crashed, format!("the compiler ended with {how}")),
        Err(failure @ Failure::TimedOut(_)) => (Status::TimedOut, Error::from(failure).to_string()),
        Err(Failure::Interrupted) => return Err(Error::Interrupted),
    };
    (build.status, build.log) = (status, worker.scratch.redact(&log));

    let binary = fs::read(binary_file).unwrap_or_default();
    let mut found: Vec<_> =
        input.sources.iter().map(|file| Found::new(Stage::Source, "the user's file", file.text.clone())).collect();
    found.extend(runtime.harvest(&Remains { binary: &binary, kernels: &build.kernels, ..so_far }));
    store::captured(dir, &mut build, found, &binary)?;
    store::missed_sources(dir, &mut build, &worker.scratch)?;
    store::complete(dir, &mut build, worker, &printed)?;
    Ok(build)
}
