//! Loads one library in a process of its own, to learn what a loader would keep to itself.
#![allow(unsafe_code)]

use std::ffi::{OsStr, c_char, c_void};
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, ptr};

use libloading::os::unix::{Library, RTLD_LAZY};

use super::client::WaitLimit;
use super::role;
use crate::error::refusal::{Refusal, system};
use crate::error::{Error, IoContext, Result};
use crate::job::scratch::Scratch;
use crate::runtime::observation::LoadedLibrary;
use crate::runtime::variables;

/// In its temp folder. A library may print anything to its standard output.
const ANSWER: &str = "answer";

/// The inner error is why the library cannot be loaded.
pub(crate) fn load(library: &OsStr, wait_limit: &WaitLimit) -> Result<Result<LoadedLibrary, String>> {
    let (scratch, executable) = (Scratch::new()?, role::executable()?);
    let mut command = Command::new(&executable);
    command.arg(role::LOAD).arg(library).envs(variables::of_all_runtimes(&scratch, false));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let (mut child, start) = (command.spawn().context("start", &executable)?, Instant::now());
    let status = loop {
        let status = child.try_wait().context("wait for", &executable)?;
        if wait_limit.stopped() || status.is_none() && start.elapsed() > wait_limit.timeout {
            _ = child.kill();
            _ = child.wait();
            let hang = format!("it hung for {} s", wait_limit.timeout.as_secs());
            return if wait_limit.stopped() { Err(Error::Interrupted) } else { Ok(Err(hang)) };
        }
        match status {
            Some(status) => break status,
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    };
    let answer = serde_json::from_slice(&fs::read(scratch.temp().join(ANSWER)).unwrap_or_default());
    Ok(answer.unwrap_or_else(|_| Err(format!("it ended the process with {status}"))))
}

pub(super) fn load_here(library: &OsStr) -> Result<(), Refusal> {
    // SAFETY: the library is one that the user has installed for every OpenCL program to load, and this process is
    // there only to see what that does. It is never unloaded.
    let opened = unsafe { Library::open(Some(library), RTLD_LAZY) }.map(std::mem::ManuallyDrop::new);
    let cause =
        |error: libloading::Error| std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
    let answer = opened.map_err(cause).map(|library| {
        let platforms = count_platforms(&library);
        let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
        LoadedLibrary {
            files: maps.lines().filter_map(|line| Some(line[line.find('/')?..].into())).collect(),
            platforms,
        }
    });
    let json = serde_json::to_vec(&answer).map_err(system)?;
    let written = fs::File::create(std::env::temp_dir().join(ANSWER)).and_then(|mut file| file.write_all(&json));
    written.map_err(system)
}

fn count_platforms(library: &Library) -> Option<u32> {
    type Lookup = unsafe extern "C" fn(*const c_char) -> Option<List>;
    type List = unsafe extern "C" fn(u32, *mut c_void, *mut u32) -> i32;
    let mut count = 0;
    // SAFETY: both functions have the signatures that cl_khr_icd gives them, and `count` outlives the call.
    unsafe {
        let lookup = library.get::<Lookup>(c"clGetExtensionFunctionAddress").ok()?;
        lookup(c"clIcdGetPlatformIDsKHR".as_ptr())?(0, ptr::null_mut(), &mut count);
    }
    Some(count)
}
