//! Makes the builds of one capture: those that have changed on every core, and the others from the earlier capture.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::panic::resume_unwind;
use std::path::Path;
use std::thread;

use super::inputs::Input;
use crate::build::compile::{Delivery, compile};
use crate::build::passes;
use crate::build::reuse::{self, Toolchain};
use crate::build::store;
use crate::capture::Capture;
use crate::capture::manifest::{Build, Status};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::job::level::DebugLevel;
use crate::job::{Environment, Job, Signatures};
use crate::worker::client::Worker;
use crate::worker::pool;

pub(super) struct Batch<'a> {
    pub dir: &'a Path,
    pub environment: &'a Environment,
    pub level: DebugLevel,
    pub keep_opt: bool,
    pub signatures: Signatures,
    /// The kernels whose passes are to be kept. An empty list stands for all.
    pub passes: Option<&'a [String]>,
    pub jobs: Option<NonZeroUsize>,
    /// Without it, nothing is reused or fit to be.
    pub toolchain: Option<&'a Toolchain>,
    pub earlier: Option<&'a Capture>,
    pub progress: &'a (dyn Fn(&Build) + Sync),
}

/// One program for one device.
struct Task<'a> {
    /// Its place in the manifest.
    order: usize,
    input: &'a Input,
    device: &'a Device,
    /// The digest of all that goes into it, if that is known.
    inputs: Option<String>,
}

impl Batch<'_> {
    /// Gives the builds in the order of `inputs`.
    pub fn run(&self, inputs: &[Input], worker: &mut Worker) -> Result<Vec<Build>> {
        let builds = self.earlier.iter().flat_map(|capture| capture.builds());
        let sealed: HashMap<_, _> =
            builds.filter_map(|build| Some(((&build.program, &build.seal.as_ref()?.inputs), build))).collect();
        let (mut changed, mut unchanged) = (Vec::new(), Vec::new());
        let pairs = inputs.iter().flat_map(|input| input.devices.iter().map(move |device| (input, device)));
        for (order, (input, device)) in pairs.enumerate() {
            let toolchain = self.toolchain.filter(|_| !input.is_uncertain);
            let inputs = toolchain.and_then(|toolchain| toolchain.inputs(&self.job(input, device)));
            let inputs = inputs.map(|inputs| match self.passes {
                Some(kernels) => format!("{inputs}+passes{kernels:?}"),
                None => inputs,
            });
            let earlier = inputs.as_ref().and_then(|inputs| sealed.get(&(&input.stored.name, inputs)).copied());
            let task = Task { order, input, device, inputs };
            match earlier.filter(|build| build.device == *device).zip(self.earlier) {
                Some((build, capture)) => unchanged.push((task, capture, build)),
                None => changed.push(task),
            }
        }

        let (mut done, mut damaged) = (Vec::new(), Vec::new());
        let built = thread::scope(|scope| {
            scope.spawn(|| {
                for (task, capture, build) in unchanged {
                    match reuse::take(capture, build, self.dir).inspect(self.progress) {
                        Some(build) => done.push((task.order, build)),
                        None => damaged.push(task),
                    }
                }
            });
            self.build_all(changed, worker)
        });
        done.extend(built?);
        done.extend(self.build_all(damaged, worker)?);
        if worker.wait_limit.stopped() {
            return Err(Error::Interrupted);
        }
        done.sort_by_key(|(order, _)| *order);
        Ok(done.into_iter().map(|(_, build)| build).collect())
    }

    fn job(&self, input: &Input, device: &Device) -> Job {
        Job { signatures: self.signatures, ..Job::new(input.program_for(device), device, self.level, self.environment) }
    }

    fn build_all(&self, mut tasks: Vec<Task<'_>>, worker: &mut Worker) -> Result<Vec<(usize, Build)>> {
        // Largest first, so that no core is left alone with a long build.
        tasks.sort_by_key(|task| Reverse(task.input.stored.texts.iter().map(|text| text.bytes.len()).sum::<usize>()));
        let has_spare_cores = pool::size(self.jobs, usize::MAX) >= 2 * tasks.len();
        let more = (1..pool::size(self.jobs, tasks.len())).map(|_| Worker::new(self.environment, &worker.wait_limit));
        let mut more = more.collect::<Result<Vec<_>>>()?;
        let build = |worker: &mut Worker, task: Task<'_>| Ok((task.order, self.build(task, worker, has_spare_cores)?));
        pool::share([worker].into_iter().chain(&mut more), tasks.into_iter(), build)
    }

    fn build(&self, task: Task<'_>, worker: &mut Worker, has_spare_core: bool) -> Result<Build> {
        let job = self.job(task.input, task.device);
        let mut helper =
            has_spare_core.then(|| Worker::new(&Environment::default(), &worker.wait_limit)).transpose()?;
        let wait_limit = worker.wait_limit.clone();
        let record = || passes::of_all(&job, &wait_limit);
        let (mut build, is_reusable) = thread::scope(|scope| {
            let beside = (self.passes == Some(&[]) && has_spare_core).then(|| scope.spawn(record));
            let delivery = if job.environment.keeps_stages { Delivery::Binary } else { Delivery::Nowhere };
            let compiled = compile(worker, helper.as_mut(), &job, delivery)?;
            let captured = task.input.stored.capture(self.dir, &job, compiled)?;
            let mut is_reusable = !captured.had_surprises;
            let mut build = Build { keep_opt: self.keep_opt, ..captured.complete(self.dir, worker)? };
            let passes = match self.passes {
                Some([]) => {
                    Some(beside.map_or_else(record, |it| it.join().unwrap_or_else(|panic| resume_unwind(panic)))?)
                }
                Some(kernels) => passes::of_kernels(&job, kernels, self.dir, &build, &wait_limit)?,
                None => None,
            };
            if let Some(passes) = passes {
                is_reusable &= passes.is_ok() || job.device.facts().stages.passes.is_err();
                store::write_passes(self.dir, &mut build, passes)?;
            }
            Ok::<_, Error>((build, is_reusable))
        })?;
        let inputs = task.inputs.filter(|_| is_reusable);

        // The compiler reads the originals, and the copies were taken before.
        let edited = job.program.files.iter().find(|file| !std::fs::read(&file.name).is_ok_and(|now| now == file.text));
        if let Some(file) = edited {
            build.status = Status::Failed;
            build.log += &format!(
                "\nerror: {} changed during the build, so its copy may be wrong; build again",
                file.name.display()
            );
        }
        if let Some(inputs) = inputs {
            reuse::seal(self.dir, &mut build, inputs)?;
        }
        (self.progress)(&build);
        Ok(build)
    }
}
