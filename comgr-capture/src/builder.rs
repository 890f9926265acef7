//! Builds kernel files for debugging, many at a time, into a capture folder.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, thread};

use crate::capture::{Build, Capture, Stage, Status, Writer};
use crate::device::Device;
use crate::environment::{self, Wanted};
use crate::error::{Error, IoContext, Result};
use crate::folder::RelPath;
use crate::launch::Signature;
use crate::runtime::{Found, Remains};
use crate::source::headers::{self, MAX_SOURCE};
use crate::source::options::{Item, Options};
use crate::source::{Recipe, SourceFile, Text, Unit};
use crate::store;
use crate::worker::{Built, Failure, Job, Patience, Request, Worker};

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

/// A file of the plan, with its copies already in the capture.
struct Input {
    program: String,
    source: SourceFile,
    copies: Vec<RelPath>,
    recipe: Recipe,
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
        let mut devices: Vec<&Device> = Vec::new();
        for device in &plan.devices {
            if devices.iter().all(|earlier| earlier.id != device.id) {
                devices.push(device);
            }
        }

        let pairs = inputs.iter().flat_map(|input| devices.iter().map(move |device| (input, *device)));
        let mut queue: Vec<_> = pairs.enumerate().collect();
        // Taken from the end, largest first, so that no core is left alone with a long build.
        queue.sort_by_key(|(order, (input, _))| (input.source.text.len(), std::cmp::Reverse(*order)));
        let jobs = plan.jobs.or(thread::available_parallelism().ok()).map_or(1, usize::from).min(queue.len());
        let more = (1..jobs).map(|_| Worker::new(self.worker.wanted, &self.patience));
        let mut more = more.collect::<Result<Vec<_>>>()?;

        let (queue, done) = (Mutex::new(queue), Mutex::new(Vec::new()));
        let next = || queue.lock().expect("no holder panics").pop();
        let work = |worker: &mut Worker| {
            while let Some((order, (input, device))) = next() {
                let outcome = build(worker, writer.staging(), input, device);
                match &outcome {
                    Ok(build) => progress(build),
                    Err(_) => queue.lock().expect("no holder panics").clear(),
                }
                done.lock().expect("no holder panics").push((order, outcome));
            }
        };
        thread::scope(|scope| {
            for worker in &mut more {
                scope.spawn(|| work(worker));
            }
            work(&mut self.worker);
        });

        let mut done = done.into_inner().expect("no holder panics");
        done.sort_by_key(|(order, _)| *order);
        let builds = done.into_iter().map(|(_, outcome)| outcome).collect::<Result<_>>()?;
        if self.patience.stopped() {
            return Err(Error::Interrupted);
        }
        writer.finish(builds)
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

    let mut inputs: Vec<Input> = Vec::new();
    for file in &plan.files {
        let source = read_source(file)?;
        if writer.would_delete(&source.name) {
            let problem = "is part of the capture that this run would replace; choose another folder with -o".into();
            return Err(Error::Format { path: file.clone(), problem });
        }
        if inputs.iter().any(|input| input.source.name == source.name) {
            continue;
        }
        let program = writer.reserve(&file.file_stem().unwrap_or_default().to_string_lossy());
        let root = Build::begin(&program, &Device::default()).source_root();
        let headers = headers::find(std::slice::from_ref(&source), &options);
        let copies = store::sources(writer.staging(), &root, std::iter::once(&source).chain(&headers))?;
        let unit = Unit { sources: copies[..1].to_vec(), options: options.to_string(), headers: Default::default() };
        inputs.push(Input { program, source, copies, recipe: Recipe { units: vec![unit], link_options: None, root } });
    }
    Ok(inputs)
}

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
        return refuse("is not OpenCL C in UTF-8: it holds NUL bytes. If it is a binary, give it to `ocldbg check`");
    }
    Ok(source)
}

fn build(worker: &mut Worker, dir: &Path, input: &Input, device: &Device) -> Result<Build> {
    let runtime = device.runtime_module();
    worker.scratch.clear();
    let job = Job::new(&input.recipe, dir, Text::Originals, device, worker.wanted, &worker.scratch)?;
    let variables = environment::variables(runtime, Some(&worker.scratch), worker.wanted);
    let mut build = Build {
        options: input.recipe.units[0].options.clone(),
        added_options: job.added_options.clone(),
        variables: variables.into_iter().map(|(name, value)| (name, worker.scratch.redact(&value))).collect(),
        keep_opt: worker.wanted.keep_opt,
        sources: input.copies.clone(),
        recipe: Some(input.recipe.clone()),
        ..Build::begin(&input.program, device)
    };

    let (temp, dumps) = (worker.scratch.temp(), worker.scratch.dumps());
    let binary_file = temp.join("program-binary");
    let (status, log) = match worker.call(&Request::Build(job, binary_file.clone())) {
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
    let mut found = vec![Found::new(Stage::Source, "the user's file", input.source.text.clone())];
    found.extend(runtime.harvest(&Remains { temp: &temp, dumps: &dumps, binary: &binary, kernels: &build.kernels }));
    store::captured(dir, &mut build, found, &binary)?;
    store::missed_sources(dir, &mut build, &worker.scratch)?;
    store::complete(dir, &mut build, worker)?;
    Ok(build)
}
