//! Builds or loads a program in the worker.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char};
use std::path::Path;
use std::{env, ptr};

use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_INVALID_OPERATION, CL_SUCCESS, ClError};
use opencl3::kernel::{Kernel, create_kernel};
use opencl3::program;
use opencl3::types::{cl_int, cl_program};

use super::opencl::{Machine, OpenDevice, failed};
use super::protocol::{Compile, CompileUnit};
use crate::device::Device;
use crate::error::refusal::{Refusal, system};
use crate::files::names;
use crate::source::options::join;

/// A program object, released on drop. The one of `opencl3` cannot take over the result of a link.
struct Handle(cl_program);

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: we hold the one reference that the call which made the program gave us.
        _ = unsafe { program::release_program(self.0) };
    }
}

/// A program that the runtime has built.
pub(super) struct BuiltProgram {
    program: Handle,
    pub device: OpenDevice,
    pub log: String,
    /// Whether one of its kernels has been launched.
    pub has_run: bool,
}

impl BuiltProgram {
    pub fn kernel_names(&self) -> Vec<String> {
        let names = program::get_program_info(self.program.0, program::CL_PROGRAM_KERNEL_NAMES);
        names::kernels(&names.map(String::from).unwrap_or_default())
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel, Refusal> {
        create_kernel(self.program.0, &c_string(name)?).map(Kernel::new).map_err(failed("clCreateKernel"))
    }

    /// That of a kernel in its largest work-groups, if the device has sub-groups.
    pub fn sub_group_size(&self, name: &str) -> Option<usize> {
        // The query is newer than OpenCL 1.2, and a runtime without it leaves its place in the table empty.
        self.device.handle.max_num_sub_groups().ok().filter(|&most| most > 0)?;
        let (kernel, device) = (self.kernel(name).ok()?, self.device.handle.id());
        let required = kernel.get_compile_work_group_size(device).ok().filter(|sizes| !sizes.contains(&0));
        let local = required.or_else(|| Some(vec![kernel.get_work_group_size(device).ok()?]))?;
        let (name, length) = (cl3::kernel::CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, size_of_val(&local[..]));
        let size = cl3::kernel::get_kernel_sub_group_info(kernel.get(), device, name, length, local.as_ptr().cast());
        size.ok().map(usize::from)
    }

    /// The bytes of its program-scope variables, if the runtime tells. Some count constants too.
    pub fn variables_size(&self) -> Option<usize> {
        let name = program::CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE;
        let bytes = program::get_program_build_data(self.program.0, self.device.handle.id(), name).ok()?;
        Some(usize::from_ne_bytes(bytes.try_into().ok()?))
    }

    /// Whether it may have program-scope variables. A runtime that does not know the query is older than they are.
    pub fn may_have_variables(&self) -> bool {
        self.variables_size().is_some_and(|size| size > 0)
    }

    pub fn binary(&self) -> Result<Vec<u8>, Refusal> {
        let binaries = program::get_program_info(self.program.0, program::CL_PROGRAM_BINARIES);
        let binaries: Vec<Vec<u8>> = binaries.map_err(failed("reading the program binary"))?.into();
        Ok(binaries.into_iter().find(|binary| !binary.is_empty()).unwrap_or_default())
    }
}

fn c_string(text: &str) -> Result<CString, Refusal> {
    CString::new(text).map_err(|_| Refusal::NulByte(text.into()))
}

/// The loader's own functions, for the two calls whose wrappers in `cl3` will not do.
fn loader() -> Result<&'static cl3::OpenClRuntime, Refusal> {
    cl3::load_library().as_ref().map_err(|_| Refusal::NoLoader)
}

/// The wrapper takes only UTF-8.
fn create(device: &OpenDevice, text: &[u8]) -> Result<Handle, Refusal> {
    // A length of 0 would mean that a NUL ends the text.
    let text = if text.is_empty() { b"\n" } else { text };
    let (start, mut status) = (text.as_ptr().cast::<c_char>(), CL_INVALID_OPERATION);
    let created = loader()?.clCreateProgramWithSource(device.context.get(), 1, &start, &text.len(), &mut status);
    created.filter(|_| status == CL_SUCCESS).map(Handle).ok_or_else(|| failed("clCreateProgramWithSource")(status))
}

/// The wrapper passes the headers' names as Rust's wide references, and the runtime crashes on the second.
fn compile(device: &OpenDevice, object: &Handle, unit: &CompileUnit) -> Result<Result<(), cl_int>, Refusal> {
    let headers =
        unit.headers.iter().map(|(_, text)| create(device, text.as_slice())).collect::<Result<Vec<_>, _>>()?;
    let names = unit.headers.iter().map(|(name, _)| c_string(name)).collect::<Result<Vec<_>, _>>()?;
    let handles: Vec<_> = headers.iter().map(|header| header.0).collect();
    let pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    let (handles, pointers) =
        if headers.is_empty() { (ptr::null(), ptr::null()) } else { (handles.as_ptr(), pointers.as_ptr()) };
    let (options, count) = (c_string(&unit.options)?, headers.len() as u32);
    let status = loader()?.clCompileProgram(
        object.0,
        1,
        &device.handle.id(),
        options.as_ptr(),
        count,
        handles,
        pointers,
        None,
        ptr::null_mut(),
    );
    Ok(match status.unwrap_or(CL_INVALID_OPERATION) {
        CL_SUCCESS => Ok(()),
        code => Err(code),
    })
}

fn log(device: &OpenDevice, program: &Handle) -> String {
    let bytes = program::get_program_build_data(program.0, device.handle.id(), program::CL_PROGRAM_BUILD_LOG);
    String::from_utf8_lossy(&bytes.unwrap_or_default()).trim_end_matches('\0').into()
}

/// The log of a failed step. Only a compile error explains itself.
fn failure(device: &OpenDevice, program: &Handle, options: &str, code: cl_int) -> String {
    let log = log(device, program);
    if code == CL_BUILD_PROGRAM_FAILURE && !log.trim().is_empty() {
        return log;
    }
    format!("{}\nerror: the runtime answered {} ({code}) to the options: {options}", log.trim(), ClError(code))
}

/// Builds in the request's directory, and then returns to `scratch`. The inner error is the log of a failed build.
pub(super) fn build(
    machine: &Machine,
    request: &Compile,
    scratch: &Path,
) -> Result<Result<BuiltProgram, String>, Refusal> {
    let device = machine.open_device(&request.device)?;
    // A folder that has been deleted holds no header either.
    _ = env::set_current_dir(request.directory.as_path());
    let built = build_units(&device, request);
    env::set_current_dir(scratch).map_err(system)?;
    Ok(built?.map(|(program, log)| BuiltProgram { program, device, log, has_run: false }))
}

fn build_units(device: &OpenDevice, request: &Compile) -> Result<Result<(Handle, String), String>, Refusal> {
    let devices = [device.handle.id()];
    let mut objects = Vec::new();
    for unit in &request.units {
        let object = create(device, unit.text.as_slice())?;
        let outcome = match request.link_options {
            None => program::build_program(object.0, &devices, &c_string(&unit.options)?, None, ptr::null_mut()),
            Some(_) => compile(device, &object, unit)?,
        };
        if let Err(code) = outcome {
            return Ok(Err(failure(device, &object, &unit.options, code)));
        }
        objects.push(object);
    }

    let log = join(objects.iter().map(|object| log(device, object)));
    let Some(options) = &request.link_options else {
        let [program] = <[_; 1]>::try_from(objects).map_err(|_| Refusal::UnlinkedUnits)?;
        return Ok(Ok((program, log)));
    };
    let inputs: Vec<_> = objects.iter().map(|object| object.0).collect();
    // SAFETY: the devices and the inputs belong to the context, and live through the call.
    let linked = unsafe {
        program::link_program(device.context.get(), &devices, &c_string(options)?, &inputs, None, ptr::null_mut())
    };
    Ok(match linked {
        Ok(handle) => Ok((Handle(handle), log)),
        Err(code) => Err(format!("{log}\nerror: {}", failed("clLinkProgram")(code))),
    })
}

/// Loads a program binary that a worker has made for this device.
pub(super) fn load(machine: &Machine, device: &Device, binary: &[u8], options: &str) -> Result<BuiltProgram, Refusal> {
    let device = machine.open_device(device)?;
    let devices = [device.handle.id()];
    // SAFETY: the device belongs to the context, and there is one binary for it.
    let created = unsafe { program::create_program_with_binary(device.context.get(), &devices, &[binary]) };
    let program = created.map(Handle).map_err(failed("clCreateProgramWithBinary"))?;
    let built = program::build_program(program.0, &devices, &c_string(options)?, None, ptr::null_mut());
    built.map_err(failed("clBuildProgram on the program binary"))?;
    Ok(BuiltProgram { program, device, log: String::new(), has_run: false })
}
