//! Searches launches for one that goes wrong. Each has its inputs saved first, and is waited for, so that it is the only
//! one of its thread that can be to blame.

use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::api::{Handle, SUCCESS, Status};
use crate::chain::{Chain, Enqueue, succeeded};
use crate::checks::{Hidden, Loan};
use crate::client::{ask, guard, lock, tell};
use crate::flight::Flight;
use crate::mapped::Mapped;
use crate::memory::Snapshot;
use crate::protocol::{Flags, Float, Found, Known, NotFinite, Part, Request, Symptom, Takes, Value, data_file};
use crate::watch::{Launch, WISHES};
use crate::wire::Bytes;
use crate::{events, floats};

static HAS_FOUND_NAN: AtomicBool = AtomicBool::new(false);
static HAS_FOUND_BOUNDS: AtomicBool = AtomicBool::new(false);

/// Tells ocldbg, once for each reason, that some launches are not searched.
fn skip(why: String) {
    static TOLD: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut told = lock(&TOLD);
    if !told.contains(&why) {
        told.push(why.clone());
        guard(|| tell(Request::Skipped(why)));
    }
}

/// An argument that the kernel may write floats to.
struct Target {
    argument: usize,
    part: Part,
    stride: usize,
    floats: Vec<Float>,
}

/// What a launch may have even if it is not waited for.
#[derive(Default)]
struct Beside {
    loan: Option<Loan>,
    /// What the user is to be told, unless the runtime refuses the launch.
    limits: Vec<&'static str>,
}

struct Search {
    flight: Flight,
    snapshot: Snapshot,
    targets: Vec<Target>,
    /// Whether each memory's contents from before the launch are in the flight.
    is_saved: Vec<bool>,
    checks_bounds: bool,
}

/// Each memory that the kernel may change, with its argument's place and type.
fn writable<'a>(snapshot: &'a Snapshot, known: &'a Known) -> impl Iterator<Item = Target> {
    let pairs = snapshot.recording.arguments.iter().zip(known.parameters.iter().flatten());
    pairs.enumerate().filter_map(|(argument, pair)| {
        let (Value::Memory(Some(part)), Takes::Memory(pointee)) = pair else { return None };
        let (stride, floats) = match part.image.as_ref().or(snapshot.recording.memories[part.memory].image.as_ref()) {
            Some(image) => {
                floats::of_image(image).map_or((1, Vec::new()), |size| (size, vec![Float { offset: 0, size }]))
            }
            None => (pointee.size, pointee.floats.clone()),
        };
        (!pointee.is_const).then(|| Target { argument, part: part.clone(), stride, floats })
    })
}

impl Search {
    /// Saves the inputs, and borrows the buffer for the checks. `None` if nothing can be found in this launch.
    unsafe fn begin(
        launch: &Launch<'_>,
        waits: &[Handle],
        Beside { loan, limits }: &mut Beside,
    ) -> Result<Option<Self>, String> {
        let (wants_nan, may_die) =
            (WISHES.nan && !HAS_FOUND_NAN.load(Ordering::Relaxed), WISHES.crash || WISHES.hang.is_some());
        if !wants_nan && !may_die && !WISHES.bounds {
            return Ok(None);
        }
        let unknown = "the runtime could not describe their arguments";
        // SAFETY: the launch is the program's.
        let known = unsafe { launch.subject() }.ok_or(unknown)?;
        if !known.is_chosen {
            return Ok(None);
        }
        // SAFETY: as above.
        let snapshot = unsafe { Snapshot::take(launch, &known) }.ok_or(unknown)?;
        if wants_nan && snapshot.recording.arguments.iter().any(|value| matches!(value, Value::Unrecorded(_))) {
            limits.push("they have arguments that cannot be read, and only the others were looked at");
        }
        let checks = Hidden::of(launch.kernel).zip(known.layout.as_ref());
        let mut borrowed = checks.map(|(hidden, layout)| hidden.borrow(layout, snapshot.extents())).transpose()?;
        let is_pointer = |value: &Value| !matches!(value, Value::Bytes(_) | Value::Sampler(_));
        let extents = || snapshot.recording.arguments.iter().zip(snapshot.extents());
        if borrowed.is_some() && extents().any(|(value, extent)| is_pointer(value) && extent.is_none()) {
            limits.push("they have pointers whose bounds are not known, and only the others were checked");
        }
        // The user has been told that bad accesses are not made, so later ones need no report.
        if HAS_FOUND_BOUNDS.load(Ordering::Relaxed) {
            *loan = borrowed.take();
        }
        let mut targets: Vec<_> = writable(&snapshot, &known).collect();
        let is_saved =
            (0..snapshot.memories.len()).map(|index| may_die || targets.iter().any(|it| it.part.memory == index));
        let is_saved = is_saved.collect();
        targets.retain(|target| wants_nan && !target.floats.is_empty());
        if targets.is_empty() && !may_die && borrowed.is_none() {
            return Ok(None);
        }
        events::why_not_block().map_or(Ok(()), Err)?;
        let mut search =
            Self { flight: Flight::take()?, snapshot, targets, is_saved, checks_bounds: borrowed.is_some() };
        // SAFETY: as above.
        let saved = unsafe { search.save(Chain::new(launch.api, launch.queue, waits), true) };
        match saved.and_then(|()| search.flight.describe(&search.snapshot.recording)) {
            Ok(()) => {
                *loan = loan.take().or(borrowed);
                Ok(Some(search))
            }
            Err(why) => {
                search.flight.put_back();
                Err(why)
            }
        }
    }

    /// Reads into the flight the memories that are to be saved beforehand, or else the others.
    unsafe fn save(&mut self, mut chain: Chain<'_>, beforehand: bool) -> Result<(), String> {
        let mut chosen =
            self.snapshot.memories.iter().enumerate().filter(|(index, _)| self.is_saved[*index] == beforehand);
        let read = chosen.try_for_each(|(index, saved)| {
            // SAFETY: the memory is the launch's, and the file has room for it until the wait below.
            unsafe { saved.read(&mut chain, self.snapshot.context, self.flight.input(index, saved.size())?) }
        });
        succeeded(chain.wait(), "a command that they waited for").and(read)
    }

    unsafe fn not_finite(&mut self, chain: &mut Chain<'_>) -> Result<Option<NotFinite>, String> {
        for Target { argument, part, stride, floats } in &self.targets {
            let (saved, range) = (&self.snapshot.memories[part.memory], part.offset..part.offset + part.size);
            // SAFETY: the memory is the launch's, and the file has held its contents since `begin`.
            let found = unsafe {
                let before = std::slice::from_raw_parts(self.flight.input(part.memory, saved.size())?, saved.size());
                saved.view(chain, self.snapshot.context, |after| {
                    let after = &after[range.clone()];
                    let mut places = floats::written(&before[range], after, *stride, floats);
                    let (offset, size) = places.next()?;
                    let value = after[offset..offset + size].into();
                    Some(NotFinite { argument: *argument, offset, value, count: 1 + places.count() })
                })?
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// Completes the recording of a launch that has ended.
    unsafe fn save_the_rest(&mut self, launch: &Launch<'_>) -> Result<(), String> {
        let chain = || Chain::new(launch.api, launch.queue, &[]);
        // SAFETY: the memories are the launch's, and each file outlives its commands.
        unsafe {
            self.save(chain(), false)?;
            self.snapshot.memories.iter().enumerate().try_for_each(|(index, saved)| {
                let (file, mut chain) =
                    (Mapped::create(&self.flight.folder.join(data_file(index, true)), saved.size())?, chain());
                let read = saved.read(&mut chain, self.snapshot.context, file.start());
                succeeded(chain.wait(), "reading a memory").and(read)
            })
        }
    }

    /// What is wrong with a launch that has run to its end.
    unsafe fn symptoms(&mut self, launch: &Launch<'_>, loan: Option<&mut Loan>) -> Result<Vec<Symptom>, String> {
        let (mut chain, subject) = (Chain::new(launch.api, launch.queue, &[]), self.snapshot.recording.subject);
        // SAFETY: the launch is the program's, and has ended.
        let (flags, not_finite) = unsafe {
            let loan = loan.filter(|_| self.checks_bounds);
            (loan.map_or(Ok(None), |loan| loan.news(&mut chain))?, self.not_finite(&mut chain)?)
        };
        let is_outside =
            |flags: &Bytes| ask(Request::Flagged(Flags { subject, flags: flags.clone() })).unwrap_or(false);
        let outside = flags.filter(is_outside);
        HAS_FOUND_BOUNDS.fetch_or(outside.is_some(), Ordering::Relaxed);
        HAS_FOUND_NAN.fetch_or(not_finite.is_some(), Ordering::Relaxed);
        Ok(outside.map(Symptom::OutOfBounds).into_iter().chain(not_finite.map(Symptom::NotFinite)).collect())
    }

    /// Looks at a launch that has ended with `status`.
    unsafe fn end(mut self, launch: &Launch<'_>, status: Status, loan: Option<&mut Loan>) -> Result<(), String> {
        let symptoms = match status {
            // SAFETY: the launch is the program's.
            SUCCESS => unsafe { self.symptoms(launch, loan) },
            _ => Ok(Vec::from_iter(WISHES.crash.then_some(Symptom::Failed(())))),
        };
        let symptoms = match symptoms {
            Ok(symptoms) if !symptoms.is_empty() => symptoms,
            nothing => {
                self.flight.put_back();
                return nothing.map(drop);
            }
        };
        // SAFETY: as above.
        let problem = if status == SUCCESS { unsafe { self.save_the_rest(launch) }.err() } else { None };
        let folder = self.flight.folder.as_os_str().as_bytes().into();
        drop(self.flight);
        tell(Request::Found(Found { folder, recording: self.snapshot.recording, symptoms, problem }));
        Ok(())
    }
}

/// Makes a launch through `enqueue`, and searches it.
///
/// # Safety
/// The launch, `waits` and `event` are those of the program's call.
pub unsafe fn launch(launch: &Launch<'_>, waits: &[Handle], event: *mut Handle, enqueue: impl Enqueue) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        let mut beside = Beside::default();
        let search = guard(|| Search::begin(launch, waits, &mut beside).map_err(skip).ok()?);
        let Beside { mut loan, limits } = beside;
        let enqueue = |count, waits, event| {
            let status = match &loan {
                Some(loan) => loan.during(launch.kernel, || enqueue(count, waits, event)),
                None => enqueue(count, waits, event),
            };
            limits.iter().filter(|_| status == SUCCESS).for_each(|&limit| skip(limit.into()));
            status
        };
        let Some(search) = search else {
            return enqueue(
                waits.len() as u32,
                if waits.is_empty() { std::ptr::null() } else { waits.as_ptr() },
                event,
            );
        };
        let mut chain = Chain::new(launch.api, launch.queue, waits);
        let (status, ending) = search.flight.during(|| (chain.then(enqueue), chain.wait()));
        if status != SUCCESS {
            search.flight.put_back();
            return status;
        }
        guard(|| search.end(launch, ending, loan.as_mut()).map_err(skip).ok());
        if let Some(event) = event.as_mut() {
            *event = chain.event();
        }
        SUCCESS
    }
}
