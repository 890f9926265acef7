//! Building, compiling and linking. ocldbg builds the twin while the program's own call runs, and the call does not
//! return before both have ended, so that no header can change between them.
//!
//! Each hook asks of its arguments what the OpenCL call of the same name does.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::{Arc, Mutex};

use crate::api::{Api, Handle, Notify, SUCCESS, Status};
use crate::books::{Builds, DeviceBuild, Origin, books};
use crate::client::{Line, guard, lock, tell};
use crate::protocol::{Binaries, Call, Input, Named, Outcome, Request, Twins, Unit};
use crate::query::{Answer, ask_for, c_bytes, device_info, list};
use crate::wire::Bytes;
use crate::{process, programs, twin};

const CL_CONTEXT_DEVICES: u32 = 0x1081;
const CL_PROGRAM_DEVICES: u32 = 0x1163;
const CL_PROGRAM_BINARY_SIZES: u32 = 0x1165;
const CL_PROGRAM_BINARIES: u32 = 0x1166;
const CL_PROGRAM_KERNEL_NAMES: u32 = 0x1168;
const CL_PROGRAM_BUILD_STATUS: u32 = 0x1181;
const CL_PROGRAM_BUILD_LOG: u32 = 0x1183;

/// The failures of a build, a compilation and a link, and the same for their options. Any other error means that the
/// runtime turned the call down, and left the program as it was.
const FAILURES: [Status; 6] = [-11, -15, -17, -43, -66, -67];

fn is_refusal(status: Status) -> bool {
    status != SUCCESS && !FAILURES.contains(&status)
}

/// A call that ocldbg has been told of, if it could be reached.
struct Watched {
    line: Option<Line>,
    devices: Vec<Handle>,
    /// Whether it makes a program that has kernels.
    is_whole: bool,
}

impl Watched {
    /// Announces a call for the `given` devices or, if there are none, for `all`.
    unsafe fn begin(
        api: &Api,
        given: &[Handle],
        all: Answer,
        options: *const c_char,
        input: impl FnOnce(&[Handle]) -> Option<Input>,
    ) -> Self {
        let devices = if given.is_empty() { all.handles() } else { given.to_vec() };
        // SAFETY: the options are those of the program's call.
        let options = unsafe { c_bytes(options) };
        let mut is_whole = !options.windows(15).any(|word| word == b"-create-library");
        let line = guard(|| {
            let input = input(&devices)?;
            is_whole &= !matches!(input, Input::Unit(_));
            // SAFETY: so are the devices.
            let devices = devices.iter().map(|&device| unsafe { device_info(api, device) }).collect::<Option<_>>()?;
            Line::open(&Request::Call(Call { input, options: options.into(), devices, process: process::describe() }))
        });
        Self { line, devices, is_whole }
    }

    /// Tells ocldbg how the program's own call ended, if it has, and waits for the twins.
    fn wait(&self, outcome: Option<Outcome>) -> Option<Twins> {
        guard(|| {
            let line = self.line.as_ref()?;
            line.say(&outcome)?;
            line.answer()
        })
    }

    /// Notes a build of `program` for the call's devices, but for those where it `failed`. Gives what was noted before.
    fn note(&self, program: Handle, twins: Option<Twins>, failed: impl Fn(usize) -> bool) -> Option<Builds> {
        let call = twins.as_ref().map(|twins| twins.call);
        let owed = call.filter(|_| twins.as_ref().is_some_and(|twins| twins.wants_binaries));
        let mut served = twins.map(|twins| twins.served).unwrap_or_default().into_iter();
        let mut books = books();
        let builds = &mut books.program(program)?.builds;
        let mut devices = builds.devices.clone();
        for (place, &device) in self.devices.iter().enumerate() {
            devices.insert(device as usize, DeviceBuild { call, twin: served.next().flatten().map(Arc::new) });
            if failed(place) {
                devices.remove(&(device as usize));
            }
        }
        let owed = owed.map(|call| (call, self.devices.iter().map(|&device| device as usize).collect()));
        Some(std::mem::replace(builds, Builds { devices, twin: Arc::default(), owed }))
    }

    /// After a call with no callback, which has ended with `status`.
    unsafe fn end(self, api: &'static Api, program: Handle, status: Status) {
        guard(|| {
            // SAFETY: unless it is null or was refused, the runtime has just taken this program and these devices.
            unsafe {
                let outcome = self.outcome(api, program, status);
                let failures: Vec<_> = outcome.failures.iter().map(Option::is_some).collect();
                let twins = self.wait(Some(outcome));
                if !is_refusal(status) {
                    drop(self.note(program, twins, |place| failures[place])?);
                    if self.is_whole && status == SUCCESS {
                        settle(api, program);
                    }
                }
            }
            Some(())
        });
    }

    unsafe fn outcome(&self, api: &Api, program: Handle, status: Status) -> Outcome {
        let known = Some(program).filter(|program| !program.is_null() && !is_refusal(status));
        // SAFETY: the caller's promise, as for `end`.
        unsafe {
            let failure = |&device: &Handle| {
                let info = |name| known.and_then(|program| ask_for!(api.clGetProgramBuildInfo(program, device, name)));
                // One device's failure fails the call, and the others may have been built.
                let is_built = status == SUCCESS
                    || self.devices.len() > 1 && info(CL_PROGRAM_BUILD_STATUS).map(Answer::number) == Some(0);
                let log = || info(CL_PROGRAM_BUILD_LOG).map(Answer::text).filter(|log| !log.trim().is_empty());
                (!is_built)
                    .then(|| log().unwrap_or_else(|| format!("error: the runtime answered {status} to the call")))
            };
            let built = known.filter(|_| self.is_whole && status == SUCCESS);
            let kernels = built.map(|program| kernel_names(api, program)).unwrap_or_default();
            Outcome { refused: is_refusal(status), kernels, failures: self.devices.iter().map(failure).collect() }
        }
    }

    /// Makes the program's own call of `clBuildProgram` or `clCompileProgram`.
    unsafe fn pass(
        self,
        api: &'static Api,
        program: Handle,
        (notify, data): (Notify, *mut c_void),
        call: impl FnOnce(Notify, *mut c_void) -> Status,
    ) -> Status {
        let Some(notify) = notify else {
            let status = call(None, data);
            // SAFETY: the caller's promise.
            unsafe { self.end(api, program, status) };
            return status;
        };
        // The callback may make kernels at any moment, so the twins come first.
        let before = guard(|| self.note(program, self.wait(None), |_| false));
        let status = call(Some(Callback::run), Callback::new(notify, data, None).into_raw());
        if let Some(before) = before.filter(|_| is_refusal(status)) {
            let undone = books().program(program).map(|program| std::mem::replace(&mut program.builds, before));
            drop(undone);
        }
        status
    }
}

/// The program's callback, which the runtime calls through ours: when it would have, and with what it would have.
struct Callback {
    notify: unsafe extern "C" fn(Handle, *mut c_void),
    data: *mut c_void,
    /// A link, whose program is first seen either here or as the call returns.
    link: Mutex<Option<(Watched, Option<Twins>)>>,
}

impl Callback {
    fn new(
        notify: unsafe extern "C" fn(Handle, *mut c_void),
        data: *mut c_void,
        link: Option<(Watched, Option<Twins>)>,
    ) -> Box<Self> {
        Box::new(Self { notify, data, link: Mutex::new(link) })
    }

    /// It is never freed: a runtime may call back never, once, or once for each device.
    fn into_raw(self: Box<Self>) -> *mut c_void {
        Box::into_raw(self).cast()
    }

    fn linked(&self, program: Handle) {
        // Held to the end, so that whoever comes second finds the program in the books.
        let mut link = lock(&self.link);
        if let Some((watched, twins)) = link.take() {
            guard(|| watched.note(programs::made(program, || Origin::Other), twins, |_| false));
        }
    }

    unsafe extern "C" fn run(program: Handle, callback: *mut c_void) {
        // SAFETY: the runtime gives back what `into_raw` made. The function and its data are the program's.
        unsafe {
            let callback = &*callback.cast::<Self>();
            callback.linked(program);
            crate::entry::outside(|| (callback.notify)(program, callback.data));
        }
    }
}

pub unsafe fn kernel_names(api: &Api, program: Handle) -> String {
    // SAFETY: `program` is a program.
    unsafe { ask_for!(api.clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES)) }.map(Answer::text).unwrap_or_default()
}

/// Does what has had to wait until a program is built: gives ocldbg the binaries that it asked for, and loads the twin.
pub unsafe fn settle(api: &'static Api, program: Handle) -> Option<Arc<twin::Slot>> {
    let (owed, builds) =
        books().program(program).map(|program| (program.builds.owed.take(), program.builds.clone()))?;
    // SAFETY: `program` is a program that has been built.
    unsafe {
        if let Some((call, devices)) = owed {
            let all = binaries(api, program).unwrap_or_default();
            let of = |device| all.iter().find(|(owner, _)| *owner as usize == device).map(|(_, binary)| binary.clone());
            let binaries = devices.into_iter().map(|device| of(device).unwrap_or_default()).collect();
            tell(Request::Binaries(Binaries { call, kernels: kernel_names(api, program), binaries }));
        }
        builds.twin.load(api, program, &builds.devices);
    }
    Some(builds.twin)
}

/// The binary for each device of a program.
unsafe fn binaries(api: &Api, program: Handle) -> Option<Vec<(Handle, Bytes)>> {
    // SAFETY: `program` is a program, and each pointer has the room that the runtime asked for.
    unsafe {
        let devices = ask_for!(api.clGetProgramInfo(program, CL_PROGRAM_DEVICES))?.handles();
        let sizes = ask_for!(api.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES))?.numbers();
        let mut binaries: Vec<Bytes> = sizes.into_iter().map(|size| vec![0; size].into()).collect();
        let room = |binary: &mut Bytes| if binary.is_empty() { ptr::null_mut() } else { binary.as_mut_ptr() };
        let mut pointers: Vec<_> = binaries.iter_mut().map(room).collect();
        let (size, value) = (size_of_val(&pointers[..]), pointers.as_mut_ptr().cast());
        let status = api.clGetProgramInfo(program, CL_PROGRAM_BINARIES, size, value, ptr::null_mut());
        (status == SUCCESS).then(|| devices.into_iter().zip(binaries).collect())
    }
}

fn origin(program: Handle) -> Option<Origin> {
    Some(books().program(program)?.origin.clone())
}

fn source(program: Handle) -> Option<Bytes> {
    if let Origin::Source(text) = origin(program)? { Some((*text).into()) } else { None }
}

/// `all`, unless the call names a null device, which only the runtime may be asked about.
fn valid(given: &[Handle], all: Option<Answer>) -> Option<Answer> {
    all.filter(|_| given.iter().all(|device| !device.is_null()))
}

pub unsafe fn build(
    api: &'static Api,
    program: Handle,
    count: u32,
    devices: *const Handle,
    options: *const c_char,
    notify: Notify,
    data: *mut c_void,
) -> Status {
    // SAFETY: the program's call, with its own arguments. Only a program in our books is asked about.
    unsafe {
        let real = |notify, data| api.clBuildProgram(program, count, devices, options, notify, data);
        let watched = guard(|| {
            let (input, given) = (origin(program)?, list(devices, count));
            let all = valid(given, ask_for!(api.clGetProgramInfo(program, CL_PROGRAM_DEVICES)))?;
            Some(Watched::begin(api, given, all, options, |_| {
                Some(match input {
                    Origin::Source(text) => Input::Source((*text).into()),
                    Origin::Spirv(module) => Input::Foreign(Some((*module).into())),
                    Origin::Other => Input::Foreign(None),
                })
            }))
        });
        watched.map_or_else(|| real(notify, data), |watched| watched.pass(api, program, (notify, data), real))
    }
}

pub unsafe fn compile(
    api: &'static Api,
    program: Handle,
    count: u32,
    devices: *const Handle,
    options: *const c_char,
    header_count: u32,
    headers: *const Handle,
    names: *const *const c_char,
    notify: Notify,
    data: *mut c_void,
) -> Status {
    // SAFETY: as in `build`. There are `header_count` headers, and as many names.
    unsafe {
        let real = |notify, data| {
            api.clCompileProgram(program, count, devices, options, header_count, headers, names, notify, data)
        };
        let watched = guard(|| {
            let (_, given) = (origin(program)?, list(devices, count));
            let all = valid(given, ask_for!(api.clGetProgramInfo(program, CL_PROGRAM_DEVICES)))?;
            Some(Watched::begin(api, given, all, options, |_| {
                let header = |(&header, &name)| Some(Named { name: c_bytes(name).into(), value: source(header)? });
                let headers = list(headers, header_count).iter().zip(list(names, header_count)).map(header);
                Some(Input::Unit(Unit { text: source(program)?, headers: headers.collect::<Option<_>>()? }))
            }))
        });
        watched.map_or_else(|| real(notify, data), |watched| watched.pass(api, program, (notify, data), real))
    }
}

pub unsafe fn link(
    api: &'static Api,
    context: Handle,
    count: u32,
    devices: *const Handle,
    options: *const c_char,
    input_count: u32,
    inputs: *const Handle,
    notify: Notify,
    data: *mut c_void,
    status: *mut Status,
) -> Handle {
    // SAFETY: as in `build`. There are `input_count` inputs, and `status` is null or valid.
    unsafe {
        let real = |notify, data, status| {
            api.clLinkProgram(context, count, devices, options, input_count, inputs, notify, data, status)
        };
        let watched = guard(|| {
            let given = list(devices, count);
            let all = valid(given, ask_for!(api.clGetContextInfo(context, CL_CONTEXT_DEVICES)))?;
            Some(Watched::begin(api, given, all, options, |devices| {
                let call = |input, device| books().program(input)?.builds.devices.get(&(device as usize))?.call;
                let calls = |&device| list(inputs, input_count).iter().map(|&input| call(input, device)).collect();
                Some(Input::Objects(devices.iter().map(calls).collect()))
            }))
        });
        match (watched, notify) {
            (None, _) => programs::made(real(notify, data, status), || Origin::Other),
            (Some(watched), None) => {
                let mut ours = SUCCESS;
                let status = if status.is_null() { &raw mut ours } else { status };
                let program = programs::made(real(None, data, status), || Origin::Other);
                watched.end(api, program, *status);
                program
            }
            (Some(watched), Some(notify)) => {
                let twins = watched.wait(None);
                let callback = Callback::new(notify, data, Some((watched, twins))).into_raw();
                let program = real(Some(Callback::run), callback, status);
                (*callback.cast::<Callback>()).linked(program);
                program
            }
        }
    }
}
