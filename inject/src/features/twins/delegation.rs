//! Builds in the program's own context what ocldbg cannot, as on a GPU that admits one process at a time.

use opencl_sys as cl;

use crate::abi::objects::{Answer, Context, DeviceRef, Owned, Program, Ref};
use crate::protocol::{ArgumentInfo, Built, Delegated, Delegation, KernelInfo};

pub fn build(context: Ref<'_, Context>, device: DeviceRef, request: &Delegation) -> Delegated {
    let log = |program: &Owned<Program>| {
        program.get().build_info(device, cl::CL_PROGRAM_BUILD_LOG).map(Answer::text).unwrap_or_default()
    };
    let mut programs = Vec::new();
    for (unit, options) in &request.units {
        let program = context.program(&unit.text)?;
        let headers = unit.headers.iter().map(|header| Ok((&header.name[..], context.program(&header.value)?)));
        let headers = headers.collect::<Result<Vec<_>, String>>()?;
        let outcome = match request.link_options {
            None => program.get().build(&[device], options),
            Some(_) => program.get().compile(device, options, &headers),
        };
        outcome.map_err(|error| format!("{}\nerror: {error}", log(&program)))?;
        programs.push(program);
    }
    let log = programs.iter().map(log).collect();
    let program = match &request.link_options {
        Some(options) => context.link(device, options, &programs).map_err(|error| format!("error: {error}"))?,
        None => programs.pop().ok_or("error: there is nothing to build")?,
    };

    let (program, kernel_names) = (program.get(), program.get().kernel_names());
    let described = kernel_names.split(';').filter(|_| request.wants_kernels);
    let kernels = described.filter_map(|name| describe(program, device, name)).collect();
    let binaries = request.wants_binary.then(|| program.binaries()).flatten().unwrap_or_default();
    let binary = binaries.into_iter().find(|(owner, _)| *owner == device.id()).map(|(_, binary)| binary);
    let variables_size =
        program.build_info(device, cl::CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE).map(Answer::number);
    Ok(Built { log, kernel_names, kernels, binary: binary.unwrap_or_default().into(), variables_size })
}

fn describe(program: Ref<'_, Program>, device: DeviceRef, name: &str) -> Option<KernelInfo> {
    let kernel = program.kernel(name)?;
    let argument = |index| {
        let info = |name| kernel.get().argument_info(index, name);
        Some(ArgumentInfo {
            name: info(cl::CL_KERNEL_ARG_NAME)?.text(),
            type_name: info(cl::CL_KERNEL_ARG_TYPE_NAME)?.text(),
            space: info(cl::CL_KERNEL_ARG_ADDRESS_QUALIFIER)?.number() as u32,
            access: info(cl::CL_KERNEL_ARG_ACCESS_QUALIFIER)?.number() as u32,
            qualifiers: info(cl::CL_KERNEL_ARG_TYPE_QUALIFIER)?.number() as u32,
        })
    };
    let arguments = (0..kernel.get().number(cl::CL_KERNEL_NUM_ARGS)? as u32).map(argument).collect::<Option<_>>()?;
    let required = kernel.get().group_info(device, cl::CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
    Some(KernelInfo { name: name.into(), arguments, required_local: required.map(Answer::numbers).unwrap_or_default() })
}
