//! Builds the twin of each of the program's builds.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::channel;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::thread;

use ocldbg_inject::protocol::{self, Binaries, Call, Declined, Delegated, Delegation, Input, LaunchedKernel, Outcome};

use super::capture::{Order, RunCapture};
use super::checked::Checked;
use super::copies::store_program;
use super::environment::Surroundings;
use super::foreign::{self, Foreign};
use super::kernels::Kernel;
use super::matching::Finder;
use super::plan::RunPlan;
use super::replace::{self, Replacer};
use super::unit::{Context, SeenProgram, SeenUnit};
use crate::build::compile::{Delivery, compile};
use crate::build::store::CapturedBuild;
use crate::capture::manifest::{Build, Status};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::files::folder;
use crate::files::names;
use crate::job::level::DebugLevel;
use crate::job::{Environment, Job, Signatures};
use crate::types::signature::ProgramVariables;
use crate::worker::client::WaitLimit;
use crate::worker::delegate::Delegate;
use crate::worker::pool::{self, Pool, PooledWorker};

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

/// The program while it waits in one of its calls, as the build for one of that call's devices sees it.
struct Caller<'a> {
    own: OwnCall<'a>,
    order: Order,
    delegate: Delegate,
    unfinished: &'a Mutex<Unfinished>,
}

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
    capture: RunCapture,
    finder: Finder,
    pool: Pool,
    /// For compiling, which can be cancelled. What follows it is never cut short.
    compiling: WaitLimit,
    next_call: AtomicUsize,
    calls: Mutex<HashMap<usize, Vec<(Device, Made)>>>,
    /// By the digest of its job, so that a build that is repeated is made once.
    by_digest: Mutex<HashMap<String, Arc<Once>>>,
    /// The digests of the binaries that have been kept.
    kept: Mutex<BTreeSet<(usize, u32)>>,
    warnings: Mutex<Vec<String>>,
    /// By the names of a twin's program and device.
    checked: Mutex<HashMap<[String; 2], WithChecks>>,
    jobs: Mutex<HashMap<[String; 2], Arc<Job>>>,
    /// Why the library does not serve a call's twin, or one kernel of it.
    declined: Mutex<HashMap<(usize, Option<String>), String>>,
    replacer: Replacer,
    /// By its program's name, whether a replacement was made, or why not.
    replaced: Mutex<BTreeMap<String, Result<(), String>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}

impl Twins {
    pub fn new(plan: &RunPlan, capture: RunCapture, replacer: Replacer, wait_limit: &WaitLimit) -> Self {
        Self {
            finder: Finder::new(plan.source_dirs.clone()),
            plan: plan.clone(),
            capture,
            pool: Pool::new(pool::size(None, usize::MAX).max(2)),
            compiling: WaitLimit { timeout: wait_limit.timeout, ..WaitLimit::default() },
            next_call: AtomicUsize::new(0),
            calls: Mutex::default(),
            by_digest: Mutex::default(),
            kept: Mutex::default(),
            warnings: Mutex::default(),
            checked: Mutex::default(),
            jobs: Mutex::default(),
            declined: Mutex::default(),
            replacer,
            replaced: Mutex::default(),
        }
    }

    /// That of its builds.
    pub fn wait_limit(&self) -> &WaitLimit {
        &self.compiling
    }

    pub fn cancel_flag(&self) -> Arc<AtomicBool> {
        self.compiling.stop.clone()
    }

    pub fn staging(&self) -> &Path {
        self.capture.staging()
    }

    pub fn capture(&self) -> &RunCapture {
        &self.capture
    }

    pub fn plan(&self) -> &RunPlan {
        &self.plan
    }

    pub fn has_seen_calls(&self) -> bool {
        self.next_call.load(Ordering::Relaxed) > 0
    }

    /// Deals with one of the program's calls. `receive` waits for the end of the program's own, and `delegate` has the
    /// program build something.
    pub fn call(
        &self,
        call: Call,
        receive: impl FnOnce() -> Option<Option<Outcome>> + Send,
        delegate: impl Fn(Delegation) -> Option<Delegated>,
    ) -> (protocol::Twins, Unfinished) {
        let number = self.next_call.fetch_add(1, Ordering::Relaxed);
        let outcome = LazyLock::new(receive);
        let own = || match &*outcome {
            Some(Some(outcome)) => Ending::Known(outcome),
            Some(None) => Ending::Later,
            None => Ending::CutShort,
        };
        let devices: Vec<_> = call.devices.iter().map(|info| self.capture.device(info)).collect();
        let unfinished = Mutex::new(Vec::new());
        let made: Vec<_> = thread::scope(|scope| {
            let (call, (errands, pending)) = (&call, channel());
            let start = |(place, device)| {
                let delegate = Delegate { errands: errands.clone(), device: place };
                let caller = Caller { own: &own, order: (number, place), delegate, unfinished: &unfinished };
                scope.spawn(move || self.make(call, device, &caller))
            };
            let threads: Vec<_> = devices.iter().enumerate().map(start).collect();
            drop(errands);
            for (build, back) in pending {
                // The program listens only once its own call has ended.
                own();
                _ = delegate(build).map(|built| back.send(built));
            }
            let results = threads.into_iter().map(|thread| thread.join().expect("it does not panic"));
            results.map(|made| made.unwrap_or_else(|error| self.not_captured(&error))).collect()
        });
        own();

        let tracer = call.process.tracer.as_deref().unwrap_or_default();
        let serves = self.plan.debuggable || DEBUGGERS.iter().any(|name| tracer.contains(name));
        let served = made.iter().map(|made| self.to_serve(made, serves));
        let wants_binaries = made.iter().any(|made| matches!(made, Made::Foreign(_))) && self.plan.only.is_empty();
        let answer = protocol::Twins { call: number, served: served.collect(), wants_binaries };
        lock(&self.calls).insert(number, devices.into_iter().zip(made).collect());
        (answer, unfinished.into_inner().expect("no holder panics"))
    }

    fn not_captured(&self, error: &Error) -> Made {
        self.capture.warn(format!("a build is not captured: {}", error.with_cause()));
        Made::Nothing
    }

    fn make(&self, call: &Call, device: &Device, caller: &Caller<'_>) -> Result<Made> {
        let &Caller { own, order, .. } = caller;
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
            capture: &self.capture,
        };
        let failed =
            || matches!(own(), Ending::Known(outcome) if !outcome.refused && outcome.failures[order.1].is_some());

        let seen = match &call.input {
            Input::Foreign(spirv) => {
                return Ok(Made::Foreign(Foreign {
                    why: foreign::LOADED.into(),
                    spirv: spirv.as_ref().map(|module| module[..].into()),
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
        let twin = |seen: &SeenProgram, is_mended| self.twin(seen, &context, (device, is_mended), caller);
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
            outcome.unwrap_or_else(|refusal| self.capture.warn(refusal));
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
        caller: &Caller<'_>,
    ) -> Result<Option<Arc<Build>>> {
        let &Caller { own, order, unfinished, .. } = caller;
        // Mended text is tried as the program would build it, unless someone will step through it.
        let keeps_opt = self.plan.keep_opt || is_mended && !self.plan.debuggable;
        let level = if self.plan.release { DebugLevel::LineTables } else { DebugLevel::asked_for(keeps_opt) };
        let needs_signatures = self.plan.launch_words().is_some() || !self.replacer.is_empty();
        let mut job = Job {
            prelude: self.plan.prelude.clone(),
            directory: seen.directory.clone(),
            signatures: if needs_signatures { Signatures::Resolved } else { Signatures::None },
            finds_variables: needs_signatures,
            ..Job::new(seen.program(context.runtime), device, level, &context.surroundings.environment)
        };
        let cell = lock(&self.by_digest).entry(job.digest()).or_default().clone();
        let mut known = lock(&cell);
        if let Some(build) = &*known {
            return Ok(Some(build.clone()));
        }

        let mut worker = self.worker(&job, caller)?;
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
                (None, status) if status != Status::Built => self.capture.warn(format!(
                    "{name} builds in the program, but not in our worker, so the program runs its own kernels"
                )),
                _ => {}
            }
        }

        let name = if is_mended { format!("{name}-new") } else { name };
        let store = |name: &str| store_program(self.staging(), self.capture.view(), name, seen);
        let program = self.capture.program(job.program.digest(), device, &name, store)?;
        let captured = program.capture(self.staging(), &job, compiled)?;
        self.capture.announce(&captured.build)?;
        if !self.plan.searches.is_empty() {
            lock(&self.jobs).insert([captured.build.program.clone(), device.id.clone()], job.clone().into());
        }
        if self.plan.needs_checks() && captured.build.status == Status::Built {
            let checked = self.worker(&job, caller).and_then(|mut worker| Checked::build(&mut worker, &job));
            let checked = checked.unwrap_or_else(|error| Err(error.with_cause()));
            lock(&self.checked).insert([captured.build.program.clone(), device.id.clone()], checked.map(Arc::new));
        }
        let build = known.insert(Arc::new(captured.build.clone())).clone();
        lock(unfinished).push((if is_mended { (order.0, !order.1) } else { order }, captured, job.environment));
        Ok(Some(build))
    }

    fn worker(&self, job: &Job, caller: &Caller<'_>) -> Result<PooledWorker<'_>> {
        let mut worker = self.pool.take(&job.environment, &self.compiling)?;
        worker.delegate = Some(caller.delegate.clone());
        Ok(worker)
    }

    /// The same build with bounds checks, if those are wanted.
    fn checked(&self, build: &Build) -> Option<WithChecks> {
        lock(&self.checked).get(&[build.program.clone(), build.device.id.clone()]).cloned()
    }

    /// What the program is to run in place of its own build. It gets a debug build only if it `is_debugged`.
    fn to_serve(&self, made: &Made, is_debugged: bool) -> Option<protocol::Twin> {
        let (Made::Twin(build) | Made::Mended(build)) = made else { return None };
        // Program-scope variables must exist once, and a replacement is made whole or not at all.
        let is_mended = matches!(made, Made::Mended(_));
        let may_be_mixed = !is_mended && build.program_variables == ProgramVariables::Absent;
        let mentions_them = |text: Vec<u8>| memchr::memmem::find(&text, b"sub_group").is_some();
        let has_sub_groups =
            build.sources.iter().any(|file| folder::read(self.staging(), file).is_ok_and(mentions_them));
        if let Some(Ok(checked)) = self.checked(build) {
            let (binary, layout) = (checked.binary.clone().into(), Some(checked.layout()));
            return Some(protocol::Twin {
                binary,
                options: build.load_options(DebugLevel::Plain),
                layout,
                may_be_mixed,
                has_sub_groups,
            });
        }
        // A build with no debug options would serve nobody.
        (build.status == Status::Built && (is_mended || is_debugged && build.debug_level != Some(DebugLevel::Plain)))
            .then_some(())?;
        let binary = folder::read(self.staging(), build.program_binary.as_ref()?).ok()?.into();
        let options = build.load_options(build.debug_level.unwrap_or(DebugLevel::Plain));
        Some(protocol::Twin { binary, options, layout: None, may_be_mixed, has_sub_groups })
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
            match foreign.keep(&self.capture, &device, names::kernels(&kernels), &binary) {
                Ok(build) => {
                    lock(&self.warnings).extend(foreign.warning(&build.program));
                    unfinished.push(((call, place), build.into(), Environment::default()));
                }
                Err(error) => _ = self.not_captured(&error),
            }
        }
        unfinished
    }

    pub fn declined(&self, Declined { call, kernel, why }: Declined) {
        lock(&self.declined).insert((call, kernel.clone()), why.clone());
        let made = lock(&self.calls).get(&call).cloned().unwrap_or_default();
        if let Some((_, Made::Mended(build))) = made.first() {
            return self.note_replacement(build.program.trim_end_matches("-new"), Err(why));
        }
        let name =
            made.iter().find_map(|(_, made)| if let Made::Twin(build) = made { Some(&*build.program) } else { None });
        let what = kernel.unwrap_or_else(|| format!("kernels of {}", name.unwrap_or("a program")));
        // The searches tell of the kernels that are launched without checks.
        if !self.plan.needs_checks() {
            self.capture.warn(format!("the program runs its own {what}, as the debug build will not do: {why}"));
        }
    }

    /// A kernel that the program launches, with the twin of its program.
    pub fn kernel(&self, LaunchedKernel { name, call, device, has_checks }: LaunchedKernel) -> Kernel {
        let device = self.capture.device(&device);
        let made = call.and_then(|call| self.made(call, &device));
        let build = if let Some(Made::Twin(build) | Made::Mended(build)) = made { Some(build) } else { None };
        let why = [Some(name.clone()), None]
            .into_iter()
            .find_map(|kernel| lock(&self.declined).get(&(call?, kernel)).cloned());
        let checked = match (build.as_ref().and_then(|build| self.checked(build)), why) {
            (Some(Ok(checked)), _) if has_checks => Ok(checked),
            (Some(Err(why)), _) => Err(why),
            (_, Some(why)) => Err(format!("the build with checks will not do: {why}")),
            _ => Err("the program runs its own kernels".into()),
        };
        let job =
            build.as_ref().and_then(|it| lock(&self.jobs).get(&[it.program.clone(), it.device.id.clone()]).cloned());
        Kernel { name, device, build, job, checked }
    }

    /// Derives the stages that are left, and enters each build in the capture.
    pub fn complete(&self, unfinished: Unfinished) {
        for (order, captured, environment) in unfinished {
            let wait_limit = WaitLimit { timeout: self.compiling.timeout, ..WaitLimit::default() };
            let worker = self.pool.take(&environment, &wait_limit);
            match worker.and_then(|mut worker| captured.complete(self.staging(), &mut worker)) {
                Ok(build) => self.capture.add(order, build),
                Err(error) => _ = self.not_captured(&error),
            }
        }
    }

    /// Gives what is left for when the program has gone on. That is nothing if it is timed, as a CPU's kernels would be slowed.
    pub fn complete_if_timing(&self, mut unfinished: Unfinished) -> Unfinished {
        if self.plan.lists_launches {
            self.complete(std::mem::take(&mut unfinished));
        }
        unfinished
    }

    pub fn warnings(&self) -> Vec<String> {
        self.finder.warning().into_iter().chain(lock(&self.warnings).clone()).collect()
    }

    /// The programs that ran with a replacement, and why each other replacement was not made.
    pub fn replacements(&self) -> (Vec<String>, Vec<String>) {
        let (mut replaced, mut refusals) = (Vec::new(), Vec::new());
        for (program, outcome) in lock(&self.replaced).clone() {
            match outcome {
                Ok(()) => replaced.push(program),
                Err(why) => refusals.push(why),
            }
        }
        refusals.extend(self.replacer.unused());
        (replaced, refusals)
    }

    pub fn into_catalogue(self) -> RunCapture {
        self.capture
    }
}
