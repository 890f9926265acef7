//! Building, compiling and linking: ocldbg hears of each before it starts, and has the result before the program does.
//!
//! Each hook asks of its arguments what the OpenCL call of the same name does.

use std::ffi::{c_char, c_void};
use std::sync::Mutex;
use std::{env, ptr};

use crate::api::{Api, Handle, Notify, SUCCESS, Status};
use crate::client::{ask, cwd, guard, lock, tell};
use crate::programs::{self, CL_PROGRAM_BINARIES, CL_PROGRAM_BUILD_LOG, Program};
use crate::protocol::{Begin, Begun, Compile, End, Header, Outcome, Request, Step};
use crate::query::{Answer, ask_for, c_bytes, device_info, list};
use crate::wire::Bytes;

const CL_CONTEXT_DEVICES: u32 = 0x1081;
const CL_PROGRAM_DEVICES: u32 = 0x1163;
const CL_PROGRAM_BINARY_SIZES: u32 = 0x1165;
const CL_PROGRAM_KERNEL_NAMES: u32 = 0x1168;
const CL_PROGRAM_BUILD_STATUS: u32 = 0x1181;

/// `CL_BUILD_PROGRAM_FAILURE`, `CL_COMPILE_PROGRAM_FAILURE` and `CL_LINK_PROGRAM_FAILURE`: the work was done, badly.
const FAILURES: [Status; 3] = [-11, -15, -17];

/// A step that ocldbg knows of.
struct Watched {
    begun: Begun,
    devices: Vec<Handle>,
    /// The program's options, and those with ours after them. Each ends in a NUL.
    theirs: Vec<u8>,
    ours: Vec<u8>,
}

impl Watched {
    /// Announces a step for the `given` devices or, if there are none, for `all`.
    unsafe fn begin(api: &Api, step: Step, given: &[Handle], all: Answer, options: *const c_char) -> Option<Self> {
        let devices = if given.is_empty() { all.handles() } else { given.to_vec() };
        // SAFETY: the devices and the options are those of the program's call.
        let (infos, options) = unsafe {
            (devices.iter().map(|&device| device_info(api, device)).collect::<Option<_>>()?, c_bytes(options))
        };
        let begun: Begun = ask(Request::Begin(Begin { step, options: options.into(), cwd: cwd(), devices: infos }))?;
        let gap: &[u8] = if options.is_empty() || begun.added_options.is_empty() { b"" } else { b" " };
        let ours = [options, gap, begun.added_options.as_bytes(), b"\0"].concat();
        Some(Self { begun, devices, theirs: [options, b"\0"].concat(), ours })
    }

    /// Makes the runtime's call, with our options. It gets no callback, so it ends before it returns.
    fn call<T>(&self, call: impl FnOnce(*const c_char) -> T) -> T {
        static TEMP: Mutex<()> = Mutex::new(());

        let Some(temp) = &self.begun.temp else { return call(self.ours.as_ptr().cast()) };
        // The only runtime that needs this builds one program at a time anyway.
        let _one_at_a_time = lock(&TEMP);
        let before = env::var_os("TMPDIR");
        // SAFETY: the compiler takes its temp folder from nowhere else. ocldbg starts the program with TMPDIR set, and
        // glibc replaces an existing value by one pointer store and never frees the old string, so a `getenv` on
        // another thread sees one value or the other.
        unsafe { env::set_var("TMPDIR", temp) };
        let result = call(self.ours.as_ptr().cast());
        // SAFETY: as above.
        unsafe { before.map_or_else(|| env::remove_var("TMPDIR"), |value| env::set_var("TMPDIR", value)) };
        result
    }

    /// Reports the result, and then calls the program's callback as the runtime would have.
    unsafe fn end(self, api: &Api, program: Handle, status: Status, notify: Notify, data: *mut c_void) {
        let step = self.begun.step;
        programs::with(program, |program| (program.step, program.options) = (Some(step), Some(self.theirs.clone())));
        let worked = !program.is_null() && (status == SUCCESS || FAILURES.contains(&status));
        // SAFETY: the runtime has just taken this program and these devices. The callback and its data are the caller's.
        unsafe {
            guard(|| tell(Request::End(self.result(api, worked.then_some(program), status))));
            if let Some(notify) = notify.filter(|_| worked) {
                crate::entry::outside(|| notify(program, data));
            }
        }
    }

    unsafe fn result(&self, api: &Api, program: Option<Handle>, status: Status) -> End {
        let mut end = End { step: self.begun.step, kernels: String::new(), outcomes: Vec::new() };
        let Some(program) = program else {
            let options = String::from_utf8_lossy(&self.ours[..self.ours.len() - 1]);
            let log = format!("error: the runtime answered {status} to the call, whose options were: {options}");
            end.outcomes.resize(self.devices.len(), Outcome { success: false, log, binary: Bytes::default() });
            return end;
        };
        // SAFETY: the caller's promise.
        unsafe {
            let mut binaries = Vec::new();
            if status == SUCCESS && self.begun.harvest {
                binaries = self::binaries(api, program).unwrap_or_default();
                end.kernels = ask_for!(api.clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES))
                    .map(Answer::text)
                    .unwrap_or_default();
            }
            for &device in &self.devices {
                let info = |name| ask_for!(api.clGetProgramBuildInfo(program, device, name));
                let binary = binaries.iter_mut().find(|(owner, _)| *owner == device);
                end.outcomes.push(Outcome {
                    success: status == SUCCESS || info(CL_PROGRAM_BUILD_STATUS).map(Answer::number) == Some(0),
                    log: info(CL_PROGRAM_BUILD_LOG).map(Answer::text).unwrap_or_default(),
                    binary: binary.map(|(_, binary)| std::mem::take(binary)).unwrap_or_default(),
                });
            }
        }
        end
    }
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

/// Data without a callback is an error that only the runtime's own call reports.
fn is_misuse(notify: Notify, data: *mut c_void) -> bool {
    notify.is_none() && !data.is_null()
}

pub unsafe fn build(
    api: &Api,
    program: Handle,
    count: u32,
    devices: *const Handle,
    options: *const c_char,
    notify: Notify,
    data: *mut c_void,
) -> Status {
    // SAFETY: every call has the program's arguments, but for options of ours and no callback.
    unsafe {
        let watched = guard(|| {
            let all =
                ask_for!(api.clGetProgramInfo(program, CL_PROGRAM_DEVICES)).filter(|_| !is_misuse(notify, data))?;
            let step = programs::with(program, |program| program.source.map_or(Step::Load(program.spirv), Step::Build));
            Watched::begin(api, step, list(devices, count), all, options)
        });
        let Some(watched) = watched else { return api.clBuildProgram(program, count, devices, options, notify, data) };
        let status =
            watched.call(|options| api.clBuildProgram(program, count, devices, options, None, ptr::null_mut()));
        watched.end(api, program, status, notify, data);
        status
    }
}

pub unsafe fn compile(
    api: &Api,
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
    let source = |program| programs::with(program, |program| program.source);
    // SAFETY: as in `build`. There are `header_count` headers, and as many names.
    unsafe {
        let real = |options, notify, data| {
            api.clCompileProgram(program, count, devices, options, header_count, headers, names, notify, data)
        };
        let watched = guard(|| {
            let all =
                ask_for!(api.clGetProgramInfo(program, CL_PROGRAM_DEVICES)).filter(|_| !is_misuse(notify, data))?;
            let header = |(&header, &name)| {
                Some(Header { name: String::from_utf8_lossy(c_bytes(name)).into(), source: source(header)? })
            };
            let headers =
                list(headers, header_count).iter().zip(list(names, header_count)).filter_map(header).collect();
            Watched::begin(
                api,
                Step::Compile(Compile { source: source(program)?, headers }),
                list(devices, count),
                all,
                options,
            )
        });
        let Some(watched) = watched else { return real(options, notify, data) };
        let status = watched.call(|options| real(options, None, ptr::null_mut()));
        watched.end(api, program, status, notify, data);
        status
    }
}

pub unsafe fn link(
    api: &Api,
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
        let real = |options, notify, data, status| {
            let program =
                api.clLinkProgram(context, count, devices, options, input_count, inputs, notify, data, status);
            programs::remember(program, Program::default())
        };
        let watched = guard(|| {
            let all =
                ask_for!(api.clGetContextInfo(context, CL_CONTEXT_DEVICES)).filter(|_| !is_misuse(notify, data))?;
            let steps = list(inputs, input_count).iter().map(|&input| programs::with(input, |program| program.step));
            Watched::begin(api, Step::Link(steps.collect()), list(devices, count), all, options)
        });
        let Some(watched) = watched else { return real(options, notify, data, status) };
        let mut ours = SUCCESS;
        let program = watched.call(|options| real(options, None, ptr::null_mut(), &raw mut ours));
        if let Some(status) = status.as_mut() {
            *status = ours;
        }
        watched.end(api, program, ours, notify, data);
        program
    }
}
