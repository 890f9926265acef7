//! Keeps track of what a running program builds, and writes each build into the capture as it ends.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::matching::Finder;
use super::naming::Named;
use super::protocol::{self, Begin, Begun, DeviceInfo, End, Outcome, Step as Call};
use super::unit::{CompiledUnit, store_units};
use super::{Event, Observer, RunPlan};
use crate::capture::{Build, GENERATED, SourceCopies, Stage, Status, Writer};
use crate::device::Device;
use crate::environment::{self, join};
use crate::error::{Error, IoContext, Result};
use crate::folder::{self, RelPath};
use crate::runtime::{Found, Remains, SIGNATURE_OPTION};
use crate::scratch::Scratch;
use crate::{names, store};

/// One call of `clBuildProgram`, `clCompileProgram` or `clLinkProgram`.
struct Step {
    call: Call,
    units: Vec<CompiledUnit>,
    devices: Vec<Device>,
    /// The program in the capture, unless the filter has left it out.
    program: Option<String>,
    cwd: PathBuf,
    started: SystemTime,
    ended: bool,
}

pub(super) struct Journal {
    plan: RunPlan,
    scratch: Arc<Scratch>,
    observer: Observer,
    known_devices: Vec<Device>,
    finder: Finder,
    pub writer: Writer,
    sources: Vec<Arc<Named>>,
    source_numbers: HashMap<Vec<u8>, usize>,
    generated_names: BTreeSet<String>,
    spirv: Vec<Box<[u8]>>,
    steps: Vec<Step>,
    /// The name of each program by what went into it, so that one that is built again is kept once.
    programs: HashMap<String, String>,
    /// By step, and by place among the step's devices.
    pub builds: BTreeMap<(usize, usize), Build>,
    /// The programs whose binary the application has read.
    pub read_back: BTreeSet<String>,
}

fn unknown() -> Error {
    Error::Runtime("the injected library named something that it was never given".into())
}

fn path(bytes: &[u8]) -> PathBuf {
    std::ffi::OsStr::from_bytes(bytes).into()
}

impl Journal {
    pub fn new(plan: RunPlan, writer: Writer, scratch: Arc<Scratch>, devices: Vec<Device>, observer: Observer) -> Self {
        Self {
            finder: Finder::new(plan.source_dirs.clone()),
            plan,
            scratch,
            observer,
            known_devices: devices,
            writer,
            sources: Vec::new(),
            source_numbers: HashMap::new(),
            generated_names: BTreeSet::new(),
            spirv: Vec::new(),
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
        self.steps.iter().flat_map(|step| &step.devices).any(|device| device.runtime == runtime)
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    /// The name in the capture of the program that a step made.
    pub fn program_of(&self, step: usize) -> Option<&String> {
        self.steps.get(step)?.program.as_ref()
    }

    pub fn source(&mut self, source: protocol::Source) -> protocol::Named {
        let number = *self.source_numbers.entry(source.text.to_vec()).or_insert_with(|| {
            let reserve = |name: &str| {
                let name = names::unique(&names::safe(name), &mut self.generated_names);
                let copy = RelPath::confine(GENERATED).join(format!("{name}.cl"));
                (copy.clone(), self.writer.destination().join(copy.as_path()))
            };
            self.sources.push(Arc::new(Named::new(&source.text, &path(&source.cwd), &mut self.finder, reserve)));
            self.sources.len() - 1
        });
        protocol::Named {
            source: number,
            text: [self.plan.prelude.as_bytes(), &self.sources[number].replacement].concat().into(),
        }
    }

    pub fn spirv(&mut self, bytes: Box<[u8]>) -> usize {
        self.spirv.push(bytes);
        self.spirv.len() - 1
    }

    pub fn log(&self, log: &protocol::Log) -> Result<String> {
        Ok(self.named(log.source)?.log_for_program(&log.log))
    }

    pub fn note_read_back(&mut self, step: usize) {
        let rebuilt = self.steps.get(step).filter(|step| !matches!(step.call, Call::Load(_)));
        self.read_back.extend(rebuilt.and_then(|step| step.program.clone()));
    }

    fn named(&self, source: usize) -> Result<Arc<Named>> {
        self.sources.get(source).cloned().ok_or_else(unknown)
    }

    fn units(&self, call: &Call, options: &str, cwd: &Path) -> Result<Vec<CompiledUnit>> {
        let unit =
            |source, headers| Ok(vec![CompiledUnit::new(self.named(source)?, headers, options, cwd, &self.plan)]);
        match call {
            Call::Build(source) => unit(*source, Vec::new()),
            Call::Compile(compile) => {
                let headers =
                    compile.headers.iter().map(|header| Ok((header.name.clone(), self.named(header.source)?)));
                unit(compile.source, headers.collect::<Result<_>>()?)
            }
            Call::Link(inputs) => Ok(inputs
                .iter()
                .flatten()
                .filter_map(|&step| self.steps.get(step))
                .flat_map(|step| step.units.clone())
                .collect()),
            Call::Load(_) => Ok(Vec::new()),
        }
    }

    /// The folder that a step's compiler has for `TMPDIR`.
    fn temp(&self, step: usize) -> PathBuf {
        self.scratch.path().join(format!("temp-{step}"))
    }

    /// Puts a step's source and options on disk, and says what the step is to be given.
    pub fn begin(&mut self, begin: Begin) -> Result<Begun> {
        let (number, cwd, options) = (self.steps.len(), path(&begin.cwd), String::from_utf8_lossy(&begin.options));
        let devices: Vec<_> = begin.devices.iter().map(|info| self.device(info)).collect();
        let runtime = devices.first().ok_or_else(unknown)?.runtime_module();
        let units = self.units(&begin.step, &options, &cwd)?;
        let chosen = units.iter().any(|unit| unit.chosen);
        let variables = environment::variables(runtime, Some(&self.scratch), self.plan.wanted());

        let recording = if self.plan.record.is_empty() { "" } else { SIGNATURE_OPTION };
        let for_units = join([
            &runtime.debug_options(self.plan.keep_opt),
            &runtime.stage_options(&self.scratch).unwrap_or_default(),
            recording,
        ]);
        let added_options = match begin.step {
            Call::Build(_) | Call::Compile(_) if chosen => for_units.clone(),
            Call::Link(_) if chosen && !recording.is_empty() => runtime.signature_link_options().into(),
            _ => String::new(),
        };
        let temp = variables.contains_key("TMPDIR").then(|| self.temp(number));
        temp.iter().try_for_each(|temp| fs::create_dir(temp).context("create", temp))?;

        let link_options = matches!(begin.step, Call::Link(_)).then(|| options.to_string());
        let program = chosen.then(|| {
            let identity = format!(
                "{:?} {link_options:?} {}",
                units.iter().map(CompiledUnit::identity).collect::<Vec<_>>(),
                matches!(begin.step, Call::Compile(_))
            );
            let with_kernels = units.iter().find(|unit| unit.has_kernels()).unwrap_or(&units[0]);
            self.programs.entry(identity).or_insert_with(|| self.writer.reserve(&with_kernels.source.name)).clone()
        });
        for (place, device) in devices.iter().enumerate() {
            let Some(program) = &program else { break };
            if self.builds.values().any(|build| build.program == *program && build.device.id == device.id) {
                continue;
            }
            let mut build = Build {
                options: join(units.iter().map(|unit| &unit.options).collect::<BTreeSet<_>>()),
                added_options: self.scratch.redact(&for_units),
                variables: self.scratch.redact_all(variables.clone()),
                keep_opt: self.plan.keep_opt,
                log: "the program ended during this build".into(),
                ..Build::begin(program, device)
            };
            store_units(self.writer.staging(), self.scratch.path(), &mut build, &units, link_options.clone())?;
            if matches!(&begin.step, Call::Link(inputs) if inputs.contains(&None)) {
                build.recipe = None;
            }
            // Should ocldbg itself be killed, this is what its staging folder has to show.
            folder::write_document(self.writer.staging(), &pending_file(&build), &build)?;
            self.builds.insert((number, place), build);
        }

        let loaded = units.is_empty() && self.plan.only.is_empty();
        let harvest =
            loaded || !matches!(begin.step, Call::Compile(_)) && self.builds.range((number, 0)..).next().is_some();
        self.steps.push(Step {
            call: begin.step,
            units,
            devices,
            program,
            cwd,
            started: SystemTime::now(),
            ended: false,
        });
        Ok(Begun { step: number, added_options, temp: temp.map(|temp| temp.display().to_string()), harvest })
    }

    pub fn end(&mut self, end: End) -> Result<()> {
        let kernels = end.kernels.split(';').filter(|name| !name.is_empty() && !name.starts_with("__ocldbg_"));
        let kernels: Vec<_> = kernels.map(String::from).collect();
        self.close(end.step, &kernels, end.outcomes.into_iter().map(Some).collect())
    }

    /// Harvests the steps that the program died in.
    pub fn close_all(&mut self) -> Result<()> {
        let open: Vec<_> =
            self.steps.iter().enumerate().filter(|(_, step)| !step.ended).map(|(number, _)| number).collect();
        open.into_iter().try_for_each(|number| self.close(number, &[], vec![None; self.steps[number].devices.len()]))
    }

    fn close(&mut self, number: usize, kernels: &[String], outcomes: Vec<Option<Outcome>>) -> Result<()> {
        let step =
            self.steps.get_mut(number).filter(|step| step.devices.len() == outcomes.len()).ok_or_else(unknown)?;
        step.ended = true;
        let (temp, dumps, runtime) =
            (self.temp(number), self.scratch.dumps(), self.steps[number].devices[0].runtime_module());
        for (place, outcome) in outcomes.into_iter().enumerate() {
            let binary = outcome.as_ref().map_or(&[][..], |outcome| &outcome.binary);
            let found = runtime.harvest(&Remains { temp: &temp, dumps: &dumps, binary, kernels });
            runtime.remove_strays(&self.steps[number].cwd, self.steps[number].started, &found);
            let step = &mut self.steps[number];
            match (&step.call, &outcome) {
                (Call::Compile(_), Some(Outcome { success: true, log, .. })) => {
                    step.units[0].compiled(&step.devices, place, found, log);
                    self.forget(number, place);
                }
                (_, Some(Outcome { success: true, .. })) if step.units.is_empty() && !binary.is_empty() => {
                    self.keep_loaded(number, place, kernels, found, binary)?;
                }
                _ => self.keep_built(number, place, kernels, found, outcome)?,
            }
        }
        runtime.remove_temps(&temp);
        Ok(())
    }

    /// Drops a compiled unit from the capture. It comes back as part of what it is linked into.
    fn forget(&mut self, number: usize, place: usize) {
        let Some(build) = self.builds.remove(&(number, place)) else { return };
        _ = fs::remove_file(self.writer.staging().join(pending_file(&build).as_path()));
        if self.builds.values().all(|other| other.program != build.program) {
            self.programs.retain(|_, name| *name != build.program);
            self.writer.release(&build.program);
        }
    }

    fn keep_built(
        &mut self,
        number: usize,
        place: usize,
        kernels: &[String],
        found: Vec<Found>,
        outcome: Option<Outcome>,
    ) -> Result<()> {
        let (step, dir) = (&self.steps[number], self.writer.staging());
        let Some(build) = self.builds.get_mut(&(number, place)) else { return Ok(()) };
        _ = fs::remove_file(dir.join(pending_file(build).as_path()));
        let mut all: Vec<_> = step.units.iter().flat_map(|unit| unit.stages(&build.device)).collect();
        let fresh: Vec<_> =
            found.into_iter().filter(|found| all.iter().all(|earlier| earlier.bytes != found.bytes)).collect();
        all.extend(fresh);

        let mut binary = Box::default();
        if let Some(outcome) = outcome {
            let own = match &step.call {
                Call::Link(_) => {
                    step.units.iter().map(|unit| unit.log(&build.device)).collect::<String>() + &outcome.log
                }
                _ => step.units[0].source.log_for_user(&outcome.log),
            };
            build.log = self.scratch.redact(&own);
            build.status = if outcome.success { Status::Built } else { Status::Failed };
            (build.kernels, binary) = (kernels.to_vec(), outcome.binary);
        }
        store::captured(dir, build, all, &binary)?;
        // A library is kept only as part of what it is linked into.
        if build.status == Status::Built
            && build
                .recipe
                .as_ref()
                .and_then(|r| r.link_options.as_ref())
                .is_some_and(|o| o.contains("-create-library"))
        {
            self.forget(number, place);
            return Ok(());
        }
        store::missed_sources(dir, build, &self.scratch)?;
        self.announce(number, place)
    }

    /// Keeps a program that came as a binary or as SPIR-V.
    fn keep_loaded(
        &mut self,
        number: usize,
        place: usize,
        kernels: &[String],
        mut found: Vec<Found>,
        binary: &[u8],
    ) -> Result<()> {
        let identity = format!("{} {:08x}", binary.len(), crc32fast::hash(binary));
        if let Some(program) = self.programs.get(&identity) {
            self.steps[number].program = Some(program.clone());
            return Ok(());
        }
        let program = self.writer.reserve(kernels.first().map_or("binary", String::as_str));
        self.programs.insert(identity, program.clone());
        let step = &mut self.steps[number];
        let mut build = Build {
            status: Status::NotRebuilt,
            kernels: kernels.to_vec(),
            ..Build::begin(&program, &step.devices[place])
        };
        if let Call::Load(Some(spirv)) = step.call {
            let path = RelPath::confine(&program).join(format!("{program}.spv"));
            folder::write(self.writer.staging(), &path, self.spirv.get(spirv).ok_or_else(unknown)?)?;
            build.spirv = Some(path);
        }
        step.program = Some(program);
        // A dump that fits by its kernels' names would be that of another build.
        found.retain(|found| found.stage != Stage::Asm);
        store::captured(self.writer.staging(), &mut build, found, binary)?;
        store::missed_sources(self.writer.staging(), &mut build, &self.scratch)?;
        self.builds.insert((number, place), build);
        self.announce(number, place)
    }

    fn announce(&self, number: usize, place: usize) -> Result<()> {
        let build = &self.builds[&(number, place)];
        let report = SourceCopies { dir: self.writer.staging(), build }.check()?;
        (self.observer)(Event::Built { build, report });
        Ok(())
    }
}

fn pending_file(build: &Build) -> RelPath {
    RelPath::confine(&build.program).join(format!("{}.pending.json", names::safe(&build.device.id)))
}
