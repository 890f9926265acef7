//! Builds a program in the worker.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::ptr;

use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, ClError};
use opencl3::kernel::{Kernel, create_kernel};
use opencl3::program;
use opencl3::types::cl_program;
use serde::{Deserialize, Serialize};

use super::opencl::{Session, failed};
use crate::device::Device;
use crate::environment::{Wanted, join};
use crate::error::with_cause as text;
use crate::runtime::SIGNATURE_OPTION;
use crate::scratch::Scratch;
use crate::source::options::{Item, is_plain};
use crate::source::{Program, ProgramUnit, Recipe, Text, wrapper};

/// A program to build, and the device to build it for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    pub device: Device,
    pub program: Program,
    /// Put after the user's options.
    pub added_options: String,
    /// Put before each unit's text. It does not move the user's line numbers.
    pub prelude: String,
    /// A folder for links to include folders whose own names the runtime cannot take.
    pub scratch: PathBuf,
}

/// A program object, released on drop. The one of `opencl3` cannot take over the result of a link.
struct Handle(cl_program);

impl Handle {
    fn get(&self) -> cl_program {
        self.0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: we hold the one reference that the call which made the program gave us.
        _ = unsafe { program::release_program(self.0) };
    }
}

/// A program that the runtime has built, and its log.
pub(super) struct Compiled {
    program: Handle,
    pub log: String,
}

impl Compiled {
    pub fn kernel_names(&self) -> Vec<String> {
        let names = program::get_program_info(self.program.get(), program::CL_PROGRAM_KERNEL_NAMES);
        crate::names::kernels(&names.map(String::from).unwrap_or_default())
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel, String> {
        create_kernel(self.program.get(), &c_string(name)?).map(Kernel::new).map_err(failed("clCreateKernel"))
    }

    pub fn binary(&self) -> Result<Vec<u8>, String> {
        let binaries = program::get_program_info(self.program.get(), program::CL_PROGRAM_BINARIES);
        let binaries: Vec<Vec<u8>> = binaries.map_err(failed("reading the program binary"))?.into();
        Ok(binaries.into_iter().find(|binary| !binary.is_empty()).unwrap_or_default())
    }
}

fn c_string(text: &str) -> Result<CString, String> {
    CString::new(text).map_err(|_| format!("{text:?} holds a NUL byte"))
}

fn log(session: &Session, program: cl_program) -> String {
    let bytes = program::get_program_build_data(program, session.handle.id(), program::CL_PROGRAM_BUILD_LOG);
    wrapper::hide_in_log(String::from_utf8_lossy(&bytes.unwrap_or_default()).trim_end_matches('\0'))
}

/// The log of a failed step. Only a compile error explains itself.
fn failure(session: &Session, program: cl_program, options: &str, code: i32) -> String {
    let log = log(session, program);
    if code == CL_BUILD_PROGRAM_FAILURE && !log.trim().is_empty() {
        return log;
    }
    format!("{}\nerror: the runtime answered {} ({code}) to the options: {options}", log.trim(), ClError(code))
}

impl Job {
    /// The job of building a recipe in `dir`, in a process whose variables were set for `wanted`.
    pub fn new(
        recipe: &Recipe,
        dir: &Path,
        text: Text,
        device: &Device,
        wanted: Wanted,
        scratch: &Scratch,
    ) -> crate::Result<Self> {
        let runtime = device.runtime_module();
        let by_options = wanted.debug_options && runtime.options_variable(wanted.keep_opt).is_none();
        Ok(Self {
            device: device.clone(),
            program: recipe.program(dir, text)?,
            added_options: if by_options { runtime.debug_options(wanted.keep_opt) } else { String::new() },
            prelude: String::new(),
            scratch: scratch.path().to_owned(),
        })
    }

    /// Builds with `more_options`, and with `epilogue` after each unit. The inner error is the log of a failed build.
    pub(super) fn compile(
        &self,
        session: &Session,
        more_options: &str,
        epilogue: &str,
    ) -> Result<Result<Compiled, String>, String> {
        let create = |source: &str| {
            let created = program::create_program_with_source(session.context.get(), &[source]);
            created.map(Handle).map_err(failed("clCreateProgramWithSource"))
        };
        let devices = [session.handle.id()];
        let mut objects = Vec::new();
        for unit in &self.program.units {
            let (defines, options) = self.options(unit)?;
            let options = join([&options, &self.added_options, more_options]);
            let source = [&defines, &self.prelude, &wrapper::wrap(&unit.files).map_err(text)?, epilogue].concat();
            let object = create(&source)?;

            let outcome = if self.program.link_options.is_none() {
                program::build_program(object.get(), &devices, &c_string(&options)?, None, ptr::null_mut())
            } else {
                let headers = unit.headers.values().map(|file| create(&wrapper::wrap(&[file]).map_err(text)?));
                let headers = headers.collect::<Result<Vec<_>, _>>()?;
                let names = unit.headers.keys().map(|name| c_string(name)).collect::<Result<Vec<_>, _>>()?;
                let handles: Vec<_> = headers.iter().map(Handle::get).collect();
                let names: Vec<_> = names.iter().map(CString::as_c_str).collect();
                let options = c_string(&options)?;
                program::compile_program(object.get(), &devices, &options, &handles, &names, None, ptr::null_mut())
            };
            if let Err(code) = outcome {
                return Ok(Err(failure(session, object.get(), &options, code)));
            }
            objects.push(object);
        }

        let inputs: Vec<_> = objects.iter().map(Handle::get).collect();
        let log = join(inputs.iter().map(|&input| log(session, input)));
        let Some(options) = &self.program.link_options else {
            return match <[_; 1]>::try_from(objects) {
                Ok([program]) => Ok(Ok(Compiled { program, log })),
                Err(_) => Err("a program has one unit, or several and \"link_options\"".into()),
            };
        };
        let ours = if self.device.runtime_module().needs_options_at_link() { more_options } else { "" };
        let options = &join([options, ours]);
        // SAFETY: the devices and the inputs belong to the context, and live through the call.
        let linked = unsafe {
            program::link_program(session.context.get(), &devices, &c_string(options)?, &inputs, None, ptr::null_mut())
        };
        Ok(match linked {
            Ok(handle) => Ok(Compiled { program: Handle(handle), log }),
            Err(code) => Err(format!("{log}\nerror: {}", failed("clLinkProgram")(code))),
        })
    }

    /// Builds so that the kernels can tell their parameters. A failed build is an error.
    pub(super) fn compile_with_signatures(&self, session: &Session) -> Result<Compiled, String> {
        let built = self.compile(session, SIGNATURE_OPTION, "")?;
        built.map_err(|log| format!("the program does not build on {}:\n{}", self.device, log.trim()))
    }

    /// A unit's options in a form that the runtime takes, and the `#define` lines that stand in for the others.
    fn options(&self, unit: &ProgramUnit) -> Result<(String, String), String> {
        let runtime = self.device.runtime_module();
        let mut options = unit.options.clone();
        options.retain_words(|word| !runtime.drops_option(word));
        let defines = options.hoist_defines();
        for item in &mut options.0 {
            let Item::Include(dir) = item else { continue };
            let name = dir.to_string_lossy();
            let quotable = runtime.takes_quoted_paths() && is_plain(&name.replace(' ', ""));
            if !is_plain(&name) && !quotable {
                let link = self.scratch.join(format!("include-{:08x}", crc32fast::hash(name.as_bytes())));
                if !link.is_symlink() {
                    std::os::unix::fs::symlink(&*dir, &link).map_err(text)?;
                }
                *dir = link;
            }
        }
        Ok((defines, options.to_string()))
    }
}
