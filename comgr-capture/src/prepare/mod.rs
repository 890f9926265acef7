//! Builds kernel files for debugging, many at a time, into a capture folder.

mod batch;
mod inputs;
mod plan;
mod vary;

use std::mem::replace;
use std::path::Path;

use batch::Batch;
use inputs::Input;
pub use plan::{Plan, PlannedProgram};

use crate::build::compile::{Delivery, compile};
use crate::build::reuse::Toolchain;
use crate::build::store::{StoredProgram, copy_sources};
use crate::capture::Capture;
use crate::capture::manifest::{Build, Status};
use crate::capture::writer::{StagedCapture, Writer};
use crate::device::Device;
use crate::error::Result;
use crate::error::problem::Problem;
use crate::execute::debug_build::DebugBuild;
use crate::files::names;
use crate::job::level::DebugLevel;
use crate::job::recipe::Text;
use crate::job::scratch::Scratch;
use crate::job::{Environment, Job, Signatures};
use crate::launch::file::Launch;
use crate::types::signature::Signature;
use crate::worker::client::{WaitLimit, Worker};

/// The OpenCL runtimes of this machine, hosted in a child process, for debug builds.
pub struct Builder {
    pub(super) worker: Worker,
    pub(super) devices: Vec<Device>,
    /// That of each job.
    pub(super) environment: Environment,
    /// The first level that each job tries, and whether that is what the user asked for.
    pub(super) level: DebugLevel,
    pub(super) keep_opt: bool,
    /// Whether [`Self::vary`] finds a version of OpenCL C that the device takes, which may cost a build.
    pub(super) settles_standard: bool,
    pub(super) toolchain: Option<Toolchain>,
}

impl Launch {
    /// Builds the launch's program for debugging, into a capture that is to replace the one in `dir`.
    pub fn stage(&self, builder: &mut Builder, device: &Device, dir: &Path) -> Result<StagedCapture> {
        let mut writer = Writer::create(dir)?;
        writer.spare(&self.files().into_iter().collect());
        let program = self.program(device, Text::Copies)?;
        let marked = self.files_of_line_marks(&program.files);
        let mut input = Input::new(self.kernel(), program, std::slice::from_ref(device), &mut writer)?;
        input.stored.copies.extend(copy_sources(writer.staging(), &input.stored.recipe.root, &marked)?);
        builder.build_all(writer, &[input], &Plan::default(), Signatures::Declared, |_| {})
    }
}

impl Builder {
    /// Starts the runtimes. With `keep_opt`, builds get debug information and keep their optimisation.
    pub fn start(keep_opt: bool, wait_limit: &WaitLimit) -> Result<Self> {
        Self::with(Worker::new(&Environment::for_capture(), wait_limit)?, DebugLevel::asked_for(keep_opt), keep_opt)
    }

    /// Jobs get the environment that `worker` has now.
    pub(super) fn with(mut worker: Worker, level: DebugLevel, keep_opt: bool) -> Result<Self> {
        let (devices, toolchain) = (worker.devices()?, Toolchain::of(&worker));
        Ok(Self {
            devices,
            environment: worker.environment().clone(),
            worker,
            level,
            keep_opt,
            settles_standard: true,
            toolchain,
        })
    }

    /// The devices: real GPUs, then CPU runtimes from the one that debugs best, then offline targets.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// Builds the plan into a capture in `dir`, and calls `progress` as each build ends.
    ///
    /// The capture replaces an earlier one even if builds failed. After an error, the earlier one is still there.
    pub fn prepare(&mut self, plan: &Plan, dir: &Path, progress: impl Fn(&Build) + Sync) -> Result<Capture> {
        self.stage(plan, dir, progress)?.commit()
    }

    /// As [`Self::prepare`], but the earlier capture stays until the result is committed.
    pub fn stage(&mut self, plan: &Plan, dir: &Path, progress: impl Fn(&Build) + Sync) -> Result<StagedCapture> {
        let mut writer = Writer::create(dir)?;
        let inputs = inputs::read(plan, &mut writer)?;
        let signatures = if plan.for_launch { Signatures::Resolved } else { Signatures::None };
        self.build_all(writer, &inputs, plan, signatures, progress)
    }

    /// As [`Self::stage`], for a plan whose kernels are to be launched. Without `stages` it is sooner done: the capture
    /// then has only the sources, which is enough to make a launch.
    pub fn stage_for_launch(&mut self, plan: &Plan, dir: &Path, stages: bool) -> Result<StagedCapture> {
        let level = if stages { self.level } else { DebugLevel::Plain };
        let own = (replace(&mut self.level, level), replace(&mut self.environment.keeps_stages, stages));
        let for_launch = plan.devices.iter().any(|device| !device.offline);
        let staged = self.stage(&Plan { for_launch, ..plan.clone() }, dir, |_| {});
        (self.level, self.environment.keeps_stages) = own;
        staged
    }

    fn build_all(
        &mut self,
        writer: Writer,
        inputs: &[Input],
        plan: &Plan,
        signatures: Signatures,
        progress: impl Fn(&Build) + Sync,
    ) -> Result<StagedCapture> {
        let batch = Batch {
            dir: writer.staging(),
            environment: &self.environment,
            level: if plan.release { DebugLevel::LineTables } else { self.level },
            keep_opt: self.keep_opt || plan.release,
            signatures,
            passes: plan.passes.as_deref(),
            jobs: plan.jobs,
            // A manifest holds no signatures.
            toolchain: self.toolchain.as_ref().filter(|_| signatures == Signatures::None),
            earlier: writer.earlier().filter(|_| !plan.force),
            progress: &progress,
        };
        let builds = batch.run(inputs, &mut self.worker)?;
        writer.complete(builds)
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
        let built = compile(&mut self.worker, None, &job, Delivery::Nowhere)?;
        match built.status {
            Status::Built => Ok(built.signatures),
            _ => Err(Problem::DoesNotBuild { device: device.to_string(), log: device.tidy_log(&built.log) }.into()),
        }
    }

    /// Builds a launch's program so that it can run, with no capture. A build that fails is no error.
    ///
    /// `prelude` is OpenCL C that goes before each unit's text, and does not move its line numbers.
    pub fn debug_build(&mut self, launch: &Launch, device: &Device, text: Text, prelude: &str) -> Result<DebugBuild> {
        let job = Job {
            prelude: prelude.into(),
            signatures: Signatures::Declared,
            ..Job::new(launch.program(device, text)?, device, self.level, &self.environment)
        };
        let scratch = Scratch::new()?;
        let dir = scratch.dumps();
        let stored = StoredProgram::from_files(&dir, &names::safe(launch.kernel()), &job.program)?;
        let compiled = compile(&mut self.worker, None, &job, Delivery::Binary)?;
        DebugBuild::new(&dir, stored.capture(&dir, &job, compiled)?.build, scratch)
    }
}
