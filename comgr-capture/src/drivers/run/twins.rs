//! Builds the twin of each of the program's builds.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::thread;

use super::bounds::Checked;
use super::catalogue::{Catalogue, Order};
use super::environment::Surroundings;
use super::foreign::{self, Foreign};
use super::matching::Finder;
use super::protocol::{self, Binaries, Call, Declined, Input, Outcome};
use super::replace::{self, Replacer};
use super::unit::{Context, SeenProgram, SeenUnit};
use super::{Finished, RunPlan, Search};
use crate::data::device::Device;
use crate::data::error::{Error, Result};
use crate::data::folder;
use crate::data::job::{Environment, Job, Signatures};
use crate::data::level::DebugLevel;
use crate::data::manifest::{Build, Status};
use crate::data::names;
use crate::pipeline::compile::{Delivery, compile};
use crate::pipeline::store::CapturedBuild;
use crate::worker::client::Patience;
use crate::worker::pool::{self, Pool};

/// Parts of the names of the programs whose tracing means that someone is debugging.
const DEBUGGERS: [&str; 2] = ["gdb", "lldb"];

/// What a call has made for one device.
#[derive(Clone)]
enum Made {
    /// An object or a library, which is captured only as part of what it is linked into.
    Part(Vec<Arc<SeenUnit>>),
    Twin(Arc<Build>),
    /// A build of the user's mended text, which the program is to run.
    Mended(Arc<Build>),
    /// A program that cannot be built again, and why.
    Foreign(Foreign),
    /// It failed, was refused, or was not chosen.
    Nothing,
}

/// A build whose derived stages are still to be made, and the environment to make them in.
pub(super) type Unfinished = Vec<(Order, CapturedBuild, Environment)>;

/// A build, locked for as long as it is being made.
type Once = Mutex<Option<Arc<Build>>>;

/// A build with bounds checks, or why there is none.
type WithChecks = Result<Arc<Checked>, String>;

/// How the program's own call ended. Asking waits for it.
type OwnCall<'a> = &'a (dyn Fn() -> Ending<'a> + Sync);

#[derive(Clone, Copy)]
enum Ending<'a> {
    Known(&'a Outcome),
    /// It has a callback, and is made after our answer.
    Later,
    /// The process died in it.
    CutShort,
}

pub(super) struct Twins {
    plan: RunPlan,
    catalogue: Catalogue,
    finder: Finder,
    pool: Pool,
    /// For compiling, which can be cancelled. What follows it is never cut short.
    compiling: Patience,
    next_call: AtomicUsize,
    calls: Mutex<HashMap<usize, Vec<(Device, Made)>>>,
    /// By the digest of its job, so that a build that is repeated is made once.
    by_digest: Mutex<HashMap<String, Arc<Once>>>,
    /// The digests of the binaries that have been kept.
    kept: Mutex<BTreeSet<(usize, u32)>>,
    warnings: Mutex<Vec<String>>,
    /// By the names of a twin's program and device.
    checked: Mutex<HashMap<[String; 2], WithChecks>>,
    replacer: Replacer,
    /// By its program's name, whether a replacement was made, or why not.
    replaced: Mutex<BTreeMap<String, Result<(), String>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}

impl Twins {
    pub fn new(plan: &RunPlan, catalogue: Catalogue, replacer: Replacer, patience: &Patience) -> Self {
        Self {
            finder: Finder::new(plan.source_dirs.clone()),
            plan: plan.clone(),
            catalogue,
            pool: Pool::new(pool::size(None, usize::MAX).max(2)),
            compiling: Patience { timeout: patience.timeout, ..Patience::default() },
            next_call: AtomicUsize::new(0),
            calls: Mutex::default(),
            by_digest: Mutex::default(),
            kept: Mutex::default(),
            warnings: Mutex::default(),
            checked: Mutex::default(),
            replacer,
            replaced: Mutex::default(),
        }
    }

    pub fn cancel_flag(&self) -> Arc<AtomicBool> {
        self.compiling.stop.clone()
    }

    pub fn staging(&self) -> &Path {
        self.catalogue.staging()
    }

    pub fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    /// Whether the plan's filter lets a kernel through.
    pub fn chooses(&self, kernel: &str) -> bool {
        self.plan.only.is_empty()
            || RunPlan::pattern(self.plan.only.iter()).is_some_and(|pattern| pattern.is_match(kernel))
    }

    pub fn lists_launches(&self) -> bool {
        self.plan.lists_launches
    }

    pub fn has_seen_calls(&self) -> bool {
        self.next_call.load(Ordering::Relaxed) > 0
    }

    /// Deals with one of the program's calls. `receive` waits for the end of the program's own.
    pub fn call(
        &self,
        call: Call,
        receive: impl FnOnce() -> Option<Option<Outcome>> + Send,
    ) -> (protocol::Twins, Unfinished) {
        let number = self.next_call.fetch_add(1, Ordering::Relaxed);
        let outcome = LazyLock::new(receive);
        let own = || match &*outcome {
            Some(Some(outcome)) => Ending::Known(outcome),
            Some(None) => Ending::Later,
            None => Ending::CutShort,
        };
        let devices: Vec<_> = call.devices.iter().map(|info| self.catalogue.device(info)).collect();
        let unfinished = Mutex::new(Vec::new());
        let made: Vec<_> = thread::scope(|scope| {
            let (call, own, unfinished) = (&call, &own, &unfinished);
            let start =
                |(place, device)| scope.spawn(move || self.make(call, (number, place), device, own, unfinished));
            let threads: Vec<_> = devices.iter().enumerate().map(start).collect();
            let results = threads.into_iter().map(|thread| thread.join().expect("it does not panic"));
            results.map(|made| made.unwrap_or_else(|error| self.not_captured(&error))).collect()
        });
        own();

        let tracer = call.process.tracer.as_deref().unwrap_or_default();
        let serves = self.plan.debuggable || DEBUGGERS.iter().any(|name| tracer.contains(name));
        let with_checks = |made: &Made| match made {
            Made::Twin(build) | Made::Mended(build) => Some(self.checked(build)?.ok()?.twin()),
            _ => None,
        };
        let without = |made: &Made| match made {
            // A build with no debug options would serve nobody.
            Made::Twin(build) if serves && build.debug_level != Some(DebugLevel::Plain) => self.to_serve(build),
            Made::Mended(build) => self.to_serve(build),
            _ => None,
        };
        let served = made.iter().map(|made| with_checks(made).or_else(|| without(made)));
        let wants_binaries = made.iter().any(|made| matches!(made, Made::Foreign(_))) && self.plan.only.is_empty();
        let answer = protocol::Twins { call: number, served: served.collect(), wants_binaries };
        lock(&self.calls).insert(number, devices.into_iter().zip(made).collect());
        (answer, unfinished.into_inner().expect("no holder panics"))
    }

    fn not_captured(&self, error: &Error) -> Made {
        self.catalogue.warn(format!("a build is not captured: {}", error.with_cause()));
        Made::Nothing
    }

    fn make(
        &self,
        call: &Call,
        order: Order,
        device: &Device,
        own: OwnCall<'_>,
        unfinished: &Mutex<Unfinished>,
    ) -> Result<Made> {
        let runtime = device.facts();
        let surroundings = Surroundings::of(&call.process, runtime);
        let options = String::from_utf8_lossy(&call.options);
        let foreign = |why: &str| Ok(Made::Foreign(Foreign { why: why.into(), spirv: None }));
        if let Some(name) =
            runtime.twins.source_swapper.filter(|name| surroundings.environment.inherits(name).is_some())
        {
            return foreign(&format!("may have had its source replaced through {name}"));
        }
        if [&*options, &surroundings.options(runtime)].iter().any(|text| text.contains(char::REPLACEMENT_CHARACTER)) {
            return foreign("has options that are not UTF-8");
        }
        let kernels = || if let Ending::Known(outcome) = own() { names::kernels(&outcome.kernels) } else { Vec::new() };
        let context = Context {
            runtime,
            surroundings: &surroundings,
            options: &options,
            finder: &self.finder,
            catalogue: &self.catalogue,
        };
        let failed =
            || matches!(own(), Ending::Known(outcome) if !outcome.refused && outcome.failures[order.1].is_some());

        let seen = match &call.input {
            Input::Foreign(spirv) => {
                return Ok(Made::Foreign(Foreign {
                    why: foreign::LOADED.into(),
                    spirv: spirv.as_deref().map(Arc::from),
                }));
            }
            Input::Source(text) => SeenProgram::new(vec![context.unit(text, &[], kernels)], None, &context),
            Input::Unit(unit) => {
                let units = vec![context.unit(&unit.text, &unit.headers, Vec::new)];
                // A unit that does not compile is never linked, and is captured alone.
                if !failed() && !matches!(own(), Ending::CutShort) {
                    return Ok(Made::Part(units));
                }
                SeenProgram::new(units, Some(String::new()), &context)
            }
            Input::Objects(inputs) => {
                let Some(units) = self.units_of(&inputs[order.1], device) else {
                    return foreign("is linked from a binary, or from a library that has options of its own");
                };
                match options.split_whitespace().collect::<Vec<_>>()[..] {
                    ["-create-library"] => return Ok(Made::Part(units)),
                    ref words if words.contains(&"-create-library") => return Ok(Made::Nothing),
                    _ => {}
                }
                let Some(linked) = SeenProgram::linked(units, &context)? else {
                    return foreign("includes a header by its full path that has changed since it was compiled");
                };
                linked
            }
        };
        if !seen.units.iter().any(|unit| unit.names_any(&self.plan)) {
            return Ok(Made::Nothing);
        }
        let twin =
            |seen: &SeenProgram, is_mended| self.twin(seen, &context, (device, is_mended), order, own, unfinished);
        let Some(build) = twin(&seen, false)? else { return Ok(Made::Nothing) };
        let Some(mended) = self.replacer.apply(&seen, &context)?.filter(|_| build.status == Status::Built) else {
            return Ok(Made::Twin(build));
        };
        let mended = match mended {
            Ok(seen) => twin(&seen, true)?.ok_or("its build was cut short".to_owned()),
            Err(why) => Err(why),
        };
        let mended = mended.and_then(|mended| replace::compare(&build, &mended).map(|()| mended));
        self.note_replacement(&build.program, mended.as_ref().map(drop).map_err(String::clone));
        Ok(mended.map_or(Made::Twin(build), Made::Mended))
    }

    fn note_replacement(&self, program: &str, outcome: Result<(), String>) {
        let outcome = outcome.map_err(|why| format!("{program} is not replaced, and runs as it is: {why}"));
        if lock(&self.replaced).insert(program.into(), outcome.clone()).as_ref() != Some(&outcome) {
            outcome.unwrap_or_else(|refusal| self.catalogue.warn(refusal));
        }
    }

    /// The units that these calls have compiled for `device`, if all of them were compiled from source.
    fn units_of(&self, inputs: &[Option<usize>], device: &Device) -> Option<Vec<Arc<SeenUnit>>> {
        let part = |call: &Option<usize>| {
            if let Made::Part(units) = self.made((*call)?, device)? { Some(units) } else { None }
        };
        Some(inputs.iter().map(part).collect::<Option<Vec<_>>>()?.concat())
    }

    fn made(&self, call: usize, device: &Device) -> Option<Made> {
        let calls = lock(&self.calls);
        calls.get(&call)?.iter().min_by_key(|(other, _)| !other.is_like(device)).map(|(_, made)| made.clone())
    }

    fn twin(
        &self,
        seen: &SeenProgram,
        context: &Context<'_>,
        (device, is_mended): (&Device, bool),
        order: Order,
        own: OwnCall<'_>,
        unfinished: &Mutex<Unfinished>,
    ) -> Result<Option<Arc<Build>>> {
        // Mended text is tried as the program would build it, unless someone will step through it.
        let keeps_opt = self.plan.keep_opt || is_mended && !self.plan.debuggable;
        let level = if self.plan.release { DebugLevel::LineTables } else { DebugLevel::asked_for(keeps_opt) };
        let needs_signatures = self.plan.wishes().is_some() || !self.replacer.is_empty();
        let mut job = Job {
            prelude: self.plan.prelude.clone(),
            directory: seen.directory.clone(),
            signatures: if needs_signatures { Signatures::Resolved } else { Signatures::None },
            ..Job::new(seen.program(context.runtime), device, level, &context.surroundings.environment)
        };
        let cell = lock(&self.by_digest).entry(job.digest()).or_default().clone();
        let mut known = lock(&cell);
        if let Some(build) = &*known {
            return Ok(Some(build.clone()));
        }

        let mut worker = self.pool.take(&job.environment, &self.compiling)?;
        let compiled = compile(&mut worker, None, &job, Delivery::Binary);
        job.device.index = worker.index_of(device).unwrap_or_default();
        drop(worker);
        let name = seen.name(compiled.as_ref().map_or(&[], |compiled| &compiled.kernels));
        if matches!(own(), Ending::CutShort)
            && !compiled.as_ref().is_ok_and(|compiled| compiled.status == Status::Crashed)
        {
            let end = if self.plan.debuggable { "session" } else { "program" };
            lock(&self.warnings)
                .push(format!("the program's own build of {name} was cut short by the end of the {end}"));
        }
        let mut compiled = match (compiled, own()) {
            (Err(Error::Interrupted), _) | (_, Ending::Known(Outcome { refused: true, .. })) => {
                return Ok(None);
            }
            (compiled, _) => compiled?,
        };
        if let (Ending::Known(outcome), false) = (own(), is_mended) {
            match (&outcome.failures[order.1], compiled.status) {
                (Some(log), Status::Built) => (compiled.status, compiled.log) = (Status::Failed, log.clone()),
                (None, status) if status != Status::Built => self.catalogue.warn(format!(
                    "{name} builds in the program, but not in our worker, so the program runs its own kernels"
                )),
                _ => {}
            }
        }

        let name = if is_mended { format!("{name}-new") } else { name };
        let program = self.catalogue.program(job.program.digest(), device, &name, seen)?;
        let captured = program.capture(self.staging(), &job, compiled)?;
        self.catalogue.announce(&captured.build)?;
        if self.plan.searches.contains(&Search::Bounds) && captured.build.status == Status::Built {
            let checked =
                Checked::build(&self.pool, &job, &self.compiling).unwrap_or_else(|error| Err(error.with_cause()));
            lock(&self.checked).insert([captured.build.program.clone(), device.id.clone()], checked.map(Arc::new));
        }
        let build = known.insert(Arc::new(captured.build.clone())).clone();
        lock(unfinished).push((if is_mended { (order.0, !order.1) } else { order }, captured, job.environment));
        Ok(Some(build))
    }

    /// The same build with bounds checks, if those are wanted.
    pub fn checked(&self, build: &Build) -> Option<WithChecks> {
        lock(&self.checked).get(&[build.program.clone(), build.device.id.clone()]).cloned()
    }

    fn to_serve(&self, build: &Build) -> Option<protocol::Twin> {
        let binary =
            folder::read(self.staging(), build.program_binary.as_ref().filter(|_| build.status == Status::Built)?)
                .ok()?;
        Some(protocol::Twin { binary: binary.into(), options: build.load_options().into(), layout: None })
    }

    /// Keeps the program's own binaries, where it has no twin.
    pub fn keep(&self, Binaries { call, kernels, binaries }: Binaries) -> Unfinished {
        let made = lock(&self.calls).get(&call).cloned().unwrap_or_default();
        let mut unfinished = Vec::new();
        for (place, ((device, made), binary)) in made.into_iter().zip(binaries).enumerate() {
            let Made::Foreign(foreign) = made else { continue };
            if binary.is_empty() || !lock(&self.kept).insert((binary.len(), crc32fast::hash(&binary))) {
                continue;
            }
            match foreign.keep(&self.catalogue, &device, names::kernels(&kernels), &binary) {
                Ok(build) => {
                    lock(&self.warnings).extend(foreign.warning(&build.program));
                    unfinished.push(((call, place), build.into(), Environment::default()));
                }
                Err(error) => _ = self.not_captured(&error),
            }
        }
        unfinished
    }

    pub fn declined(&self, Declined { call, why }: Declined) {
        let made = lock(&self.calls).get(&call).cloned().unwrap_or_default();
        if let Some((_, Made::Mended(build))) = made.first() {
            return self.note_replacement(build.program.trim_end_matches("-new"), Err(why));
        }
        let name =
            made.iter().find_map(|(_, made)| if let Made::Twin(build) = made { Some(&*build.program) } else { None });
        let name = name.unwrap_or("a program");
        let kind = if self.plan.searches.contains(&Search::Bounds) { "build with checks" } else { "debug build" };
        self.catalogue.warn(format!("the program runs its own kernels of {name}, as the {kind} will not do: {why}"));
    }

    /// The device of a kernel, and the twin of its program.
    pub fn subject(&self, subject: &protocol::Subject) -> (Device, Option<Arc<Build>>) {
        let device = self.catalogue.device(&subject.device);
        let made = subject.call.and_then(|call| self.made(call, &device));
        (device, if let Some(Made::Twin(build) | Made::Mended(build)) = made { Some(build) } else { None })
    }

    /// Derives the stages that are left, and enters each build in the catalogue.
    pub fn complete(&self, unfinished: Unfinished) {
        for (order, captured, environment) in unfinished {
            let patience = Patience { timeout: self.compiling.timeout, ..Patience::default() };
            let worker = self.pool.take(&environment, &patience);
            match worker.and_then(|mut worker| captured.complete(self.staging(), &mut worker)) {
                Ok(build) => self.catalogue.add(order, build),
                Err(error) => _ = self.not_captured(&error),
            }
        }
    }

    pub fn finish(self, finished: &mut Finished) -> Catalogue {
        finished.warnings.extend(self.finder.warning());
        finished.warnings.append(&mut lock(&self.warnings));
        for (program, outcome) in std::mem::take(&mut *lock(&self.replaced)) {
            match outcome {
                Ok(()) => finished.replaced.push(program),
                Err(why) => finished.not_replaced.push(why),
            }
        }
        finished.not_replaced.extend(self.replacer.unused());
        self.catalogue
    }
}
