//! Making programs, and answering for them: what the program reads back is what it gave.
//!
//! Each hook asks of its arguments what the OpenCL call of the same name does.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::sync::Mutex;
use std::{ptr, slice};

use crate::api::{Api, Handle, SUCCESS, Status};
use crate::client::{ask, cwd, guard, lock, tell};
use crate::protocol::{Log, Named, Request, Source};
use crate::query::{answer, ask_for, c_bytes, list};

pub const CL_PROGRAM_BINARIES: u32 = 0x1166;
pub const CL_PROGRAM_BUILD_LOG: u32 = 0x1183;
const CL_PROGRAM_SOURCE: u32 = 0x1164;
const CL_PROGRAM_BUILD_OPTIONS: u32 = 0x1182;

/// What we know of a program. The numbers are ocldbg's.
#[derive(Default)]
pub struct Program {
    pub source: Option<usize>,
    pub spirv: Option<usize>,
    /// The last step that built, compiled or linked it.
    pub step: Option<usize>,
    /// The program's own text and options, each with a NUL after it.
    text: Option<Vec<u8>>,
    pub options: Option<Vec<u8>>,
}

/// By handle. An entry stays until the handle is used again, as a kernel keeps its program alive after a release.
static PROGRAMS: Mutex<BTreeMap<usize, Program>> = Mutex::new(BTreeMap::new());

pub fn with<T>(program: Handle, look: impl FnOnce(&mut Program) -> T) -> T {
    look(lock(&PROGRAMS).entry(program as usize).or_default())
}

/// Notes a program that has just been made.
pub fn remember(handle: Handle, program: Program) -> Handle {
    with(handle, |entry| *entry = program);
    handle
}

pub unsafe fn with_source(
    api: &Api,
    context: Handle,
    count: u32,
    strings: *const *const c_char,
    lengths: *const usize,
    status: *mut Status,
) -> Handle {
    let named = guard(|| {
        let mut text = Vec::new();
        // SAFETY: there are `count` strings, and no or `count` lengths. A length of 0 means that a NUL ends the string.
        unsafe {
            for (index, &string) in list(strings, count).iter().enumerate() {
                text.extend(match list(lengths, count).get(index) {
                    _ if string.is_null() => return None,
                    Some(&length @ 1..) => slice::from_raw_parts(string.cast(), length),
                    _ => c_bytes(string),
                });
            }
        }
        (!text.is_empty()).then_some(())?;
        let named: Named = ask(Request::Source(Source { cwd: cwd(), text: text.as_slice().into() }))?;
        text.push(0);
        Some((named, text))
    });
    // SAFETY: the program's call, as it came or with one string of ours and its length.
    unsafe {
        let Some((named, text)) = named else {
            return remember(
                api.clCreateProgramWithSource(context, count, strings, lengths, status),
                Program::default(),
            );
        };
        let handle = api.clCreateProgramWithSource(context, 1, &named.text.as_ptr().cast(), &named.text.len(), status);
        remember(handle, Program { source: Some(named.source), text: Some(text), ..Program::default() })
    }
}

pub unsafe fn with_binary(
    api: &Api,
    context: Handle,
    count: u32,
    devices: *const Handle,
    lengths: *const usize,
    binaries: *const *const u8,
    statuses: *mut Status,
    status: *mut Status,
) -> Handle {
    // SAFETY: the program's call, as it came.
    let handle = unsafe { api.clCreateProgramWithBinary(context, count, devices, lengths, binaries, statuses, status) };
    remember(handle, Program::default())
}

pub unsafe fn with_il(api: &Api, context: Handle, il: *const u8, length: usize, status: *mut Status) -> Handle {
    // SAFETY: the program's call, as it came.
    let handle = unsafe { api.clCreateProgramWithIL(context, il, length, status) };
    let spirv = guard(|| {
        // SAFETY: the runtime has just read these very bytes.
        let bytes = (!handle.is_null()).then(|| unsafe { slice::from_raw_parts(il, length) })?;
        ask(Request::Spirv(bytes.into()))
    });
    remember(handle, Program { spirv, ..Program::default() })
}

pub unsafe fn info(
    api: &Api,
    program: Handle,
    name: u32,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> Status {
    if name == CL_PROGRAM_SOURCE
        && let Some(text) = with(program, |program| program.text.clone())
    {
        // SAFETY: the last three arguments are the program's.
        return unsafe { answer(&text, size, value, needed) };
    }
    if name == CL_PROGRAM_BINARIES && !value.is_null() {
        guard(|| tell(Request::ReadBack(with(program, |program| program.step)?)));
    }
    // SAFETY: the program's call, as it came.
    unsafe { api.clGetProgramInfo(program, name, size, value, needed) }
}

pub unsafe fn build_info(
    api: &Api,
    program: Handle,
    device: Handle,
    name: u32,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> Status {
    // SAFETY: the program's query, with its own room or with ours.
    unsafe {
        let ours = guard(|| match name {
            CL_PROGRAM_BUILD_OPTIONS => {
                // The runtime still judges whether the query is valid.
                (api.clGetProgramBuildInfo(program, device, name, 0, ptr::null_mut(), &mut 0) == SUCCESS)
                    .then_some(())?;
                with(program, |program| program.options.clone())
            }
            CL_PROGRAM_BUILD_LOG => {
                let source = with(program, |program| program.source)?;
                let log = ask_for!(api.clGetProgramBuildInfo(program, device, name))?.text();
                Some((ask::<String>(Request::Log(Log { source, log }))? + "\0").into())
            }
            _ => None,
        });
        match ours {
            Some(bytes) => answer(&bytes, size, value, needed),
            None => api.clGetProgramBuildInfo(program, device, name, size, value, needed),
        }
    }
}
