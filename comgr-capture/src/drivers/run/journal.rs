//! Follows what a running program builds, and writes each build into the capture as it ends.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::protocol::{self, Begin, Begun, DeviceInfo, End, Outcome, Step as Call};
use super::step::Step;
use super::texts::Texts;
use super::unit::{CompiledUnit, store_units};
use super::{Event, Observer, RunPlan, unknown};
use crate::data::capture::SourceCopies;
use crate::data::device::Device;
use crate::data::error::{IoContext, Result};
use crate::data::folder::{self, RelPath};
use crate::data::manifest::{Build, Status};
use crate::data::scratch::Scratch;
use crate::data::source::options::join;
use crate::data::stage::Stage;
use crate::data::writer::Writer;
use crate::data::{document, names};
use crate::pipeline::store;
use crate::runtime::behaviour::{BuildOutput, Harvested};

/// A build's step, and its place among that step's devices.
type Key = (usize, usize);

pub(super) struct Journal {
    plan: RunPlan,
    scratch: Arc<Scratch>,
    observer: Observer,
    known_devices: Vec<Device>,
    pub writer: Writer,
    pub texts: Texts,
    steps: Vec<Step>,
    /// The name of each program by what went into it, so that one that is built again is kept once.
    programs: HashMap<String, String>,
    pub builds: BTreeMap<Key, Build>,
    /// The programs whose binary the application has read.
    pub read_back: BTreeSet<String>,
}

fn path(bytes: &[u8]) -> PathBuf {
    std::ffi::OsStr::from_bytes(bytes).into()
}

/// Holds a build's entry while it is under way: what the staging folder has to show if ocldbg itself is killed.
fn pending_file(build: &Build) -> RelPath {
    RelPath::confine(&build.program).join(format!("{}.pending.json", names::safe(&build.device.id)))
}

impl Journal {
    pub fn new(plan: RunPlan, writer: Writer, scratch: Arc<Scratch>, devices: Vec<Device>, observer: Observer) -> Self {
        Self {
            texts: Texts::new(plan.source_dirs.clone(), writer.destination()),
            plan,
            scratch,
            observer,
            known_devices: devices,
            writer,
            steps: Vec::new(),
            programs: HashMap::new(),
            builds: BTreeMap::new(),
            read_back: BTreeSet::new(),
        }
    }

    pub fn warn(&self, text: String) {
        (self.observer)(Event::Warning(text));
    }

    pub fn device(&self, info: &DeviceInfo) -> Device {
        let device = Device::identify(info.platform.clone(), info.name.trim().into(), info.driver.clone(), info.gpu);
        self.known_devices.iter().find(|known| known.id == device.id).cloned().unwrap_or(device)
    }

    /// Whether the library has reported any step on this runtime.
    pub fn has_seen(&self, runtime: &str) -> bool {
        self.steps.iter().any(|step| step.runtime().id == runtime)
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    /// The name in the capture of the program that a step made.
    pub fn program_of(&self, step: usize) -> Option<&String> {
        self.steps.get(step)?.program.as_ref()
    }

    pub fn source(&mut self, source: protocol::Source) -> Result<protocol::Named> {
        let source = self.texts.add(source.text, &path(&source.cwd));
        let text = [self.plan.prelude.as_bytes(), &self.texts.get(source)?.replacement].concat().into();
        Ok(protocol::Named { source, text })
    }

    pub fn note_read_back(&mut self, step: usize) {
        let rebuilt = self.steps.get(step).filter(|step| step.is_chosen());
        self.read_back.extend(rebuilt.and_then(|step| step.program.clone()));
    }

    fn units(&self, call: &Call, options: &str, cwd: &Path) -> Result<Vec<CompiledUnit>> {
        let unit =
            |source, headers| Ok(vec![CompiledUnit::new(self.texts.get(source)?, headers, options, cwd, &self.plan)]);
        match call {
            Call::Build(source) => unit(*source, Vec::new()),
            Call::Compile(compile) => {
                let header = |header: &protocol::Header| Ok((header.name.clone(), self.texts.get(header.source)?));
                unit(compile.source, compile.headers.iter().map(header).collect::<Result<_>>()?)
            }
            Call::Link(inputs) => {
                let steps = inputs.iter().flatten().filter_map(|&step| self.steps.get(step));
                Ok(steps.flat_map(|step| step.units.clone()).collect())
            }
            Call::Load(_) => Ok(Vec::new()),
        }
    }

    /// Puts a step's source and options on disk, and says what the step is to be given.
    pub fn begin(&mut self, begin: Begin) -> Result<Begun> {
        let (number, cwd, options) = (self.steps.len(), path(&begin.cwd), String::from_utf8_lossy(&begin.options));
        if begin.devices.is_empty() {
            return Err(unknown());
        }
        let mut step = Step {
            units: self.units(&begin.step, &options, &cwd)?,
            call: begin.step,
            options: options.into(),
            devices: begin.devices.iter().map(|info| self.device(info)).collect(),
            program: None,
            temp: self.scratch.temp().with_extension(number.to_string()),
            ended: false,
        };
        let variables = self.plan.variables(step.runtime(), &self.scratch);
        let temp = variables.contains_key("TMPDIR").then(|| step.temp.display().to_string());
        if temp.is_some() {
            fs::create_dir_all(&step.temp).context("create", &step.temp)?;
        }

        let mut harvest = step.units.is_empty() && self.plan.only.is_empty();
        if step.is_chosen() {
            let program =
                self.programs.entry(step.identity()).or_insert_with(|| self.writer.reserve(step.name())).clone();
            for (place, device) in step.devices.iter().enumerate() {
                if self.builds.values().all(|build| build.program != program || build.device.id != device.id) {
                    let build = Build {
                        variables: self.scratch.redact_all(variables.clone()),
                        ..Build::begin(&program, device)
                    };
                    self.open((number, place), &step, build)?;
                    harvest = !step.is_partial();
                }
            }
            step.program = Some(program);
        }
        let added_options = step.added_options(&self.plan, &self.scratch);
        self.steps.push(step);
        Ok(Begun { step: number, added_options, temp, harvest })
    }

    fn open(&mut self, key: Key, step: &Step, mut build: Build) -> Result<()> {
        build.options = join(step.units.iter().map(|unit| &unit.options).collect::<BTreeSet<_>>());
        build.added_options = self.scratch.redact(&step.unit_options(&self.plan, &self.scratch));
        build.keep_opt = self.plan.keep_opt;
        build.log = "the program ended during this build".into();
        store_units(self.writer.staging(), self.scratch.path(), &mut build, &step.units, step.link_options())?;
        build.recipe.take_if(|_| !step.has_all_source());
        document::write(self.writer.staging(), &pending_file(&build), &build)?;
        self.builds.insert(key, build);
        Ok(())
    }

    pub fn end(&mut self, end: End) -> Result<()> {
        self.close(end.step, &names::kernels(&end.kernels), end.outcomes.into_iter().map(Some).collect())
    }

    /// Harvests the steps that the program died in.
    pub fn close_all(&mut self) -> Result<()> {
        for number in 0..self.steps.len() {
            if !self.steps[number].ended {
                self.close(number, &[], vec![None; self.steps[number].devices.len()])?;
            }
        }
        Ok(())
    }

    fn close(&mut self, number: usize, kernels: &[String], outcomes: Vec<Option<Outcome>>) -> Result<()> {
        let step =
            self.steps.get_mut(number).filter(|step| step.devices.len() == outcomes.len()).ok_or_else(unknown)?;
        step.ended = true;
        let (runtime, temp, dumps) = (step.runtime(), step.temp.clone(), self.scratch.dumps());
        for (place, outcome) in outcomes.into_iter().enumerate() {
            let (key, step) = ((number, place), &mut self.steps[number]);
            if let Some(build) = self.builds.get(&key) {
                _ = fs::remove_file(self.writer.staging().join(pending_file(build).as_path()));
            }
            let binary = outcome.as_ref().map_or(&[][..], |outcome| &outcome.binary);
            let found = runtime.behaviour.harvest(&BuildOutput { temp: &temp, dumps: &dumps, binary, kernels });
            match outcome.as_ref().filter(|outcome| outcome.success) {
                Some(outcome) if step.is_partial() => {
                    if let Call::Compile(_) = step.call {
                        step.units[0].compiled(&step.devices, place, found, &outcome.log);
                    }
                    self.forget(key);
                }
                Some(_) if step.units.is_empty() && !binary.is_empty() => {
                    self.keep_loaded(key, kernels, found, binary)?
                }
                _ => self.keep_built(key, kernels, found, outcome)?,
            }
        }
        super::remove_temps(runtime, &temp);
        Ok(())
    }

    fn forget(&mut self, key: Key) {
        let Some(build) = self.builds.remove(&key) else { return };
        if self.builds.values().all(|other| other.program != build.program) {
            self.programs.retain(|_, name| *name != build.program);
            self.writer.release(&build.program);
        }
    }

    /// Keeps a build from source. It has no outcome if the program died in it.
    fn keep_built(
        &mut self,
        key: Key,
        kernels: &[String],
        found: Vec<Harvested>,
        outcome: Option<Outcome>,
    ) -> Result<()> {
        let (step, Some(build)) = (&self.steps[key.0], self.builds.get_mut(&key)) else { return Ok(()) };
        if let Some(outcome) = &outcome {
            build.log = self.scratch.redact(&step.log(&build.device, &outcome.log));
            build.status = if outcome.success { Status::Built } else { Status::Failed };
            build.kernels = kernels.to_vec();
        }
        let found = step.stages(&build.device, found);
        self.store(key, found, &outcome.map(|outcome| outcome.binary).unwrap_or_default())
    }

    /// Keeps a program that came as a binary or as SPIR-V.
    fn keep_loaded(&mut self, key: Key, kernels: &[String], mut found: Vec<Harvested>, binary: &[u8]) -> Result<()> {
        let identity = format!("{} {:08x}", binary.len(), crc32fast::hash(binary));
        let (step, is_new) = (&mut self.steps[key.0], !self.programs.contains_key(&identity));
        let name = kernels.first().map_or("binary", String::as_str);
        let program = self.programs.entry(identity).or_insert_with(|| self.writer.reserve(name)).clone();
        step.program = Some(program.clone());
        if !is_new {
            return Ok(());
        }
        let mut build = Build::begin(&program, &step.devices[key.1]);
        (build.status, build.kernels) = (Status::NotRebuilt, kernels.to_vec());
        if let Call::Load(Some(spirv)) = step.call {
            let path = RelPath::confine(&program).join(format!("{program}.spv"));
            folder::write(self.writer.staging(), &path, self.texts.spirv(spirv)?)?;
            build.spirv = Some(path);
        }
        self.builds.insert(key, build);
        // A dump that fits by its kernels' names could be that of another build.
        found.retain(|found| found.stage != Stage::Asm);
        self.store(key, found, binary)
    }

    /// Writes a build's stages, checks it, and tells the observer.
    fn store(&mut self, key: Key, found: Vec<Harvested>, binary: &[u8]) -> Result<()> {
        let (dir, build) = (self.writer.staging(), self.builds.get_mut(&key).ok_or_else(unknown)?);
        store::write_stages(dir, build, found, binary)?;
        store::copy_missed_sources(dir, build, &self.scratch)?;
        let report = SourceCopies { dir, build }.check()?;
        (self.observer)(Event::Built { build, report });
        Ok(())
    }
}
