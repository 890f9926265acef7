//! Asks the runtime for the kernels' parameters, and the compiler for what a typedef stands for.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ptr;

use opencl3::command_queue::CommandQueue;
use opencl3::kernel::{
    CL_KERNEL_ARG_ADDRESS_LOCAL, CL_KERNEL_ARG_ADDRESS_PRIVATE, CL_KERNEL_ARG_TYPE_PIPE, ExecuteKernel, Kernel,
};
use opencl3::memory::{Buffer, CL_MEM_WRITE_ONLY};
use opencl3::types::CL_BLOCKING;

use super::compile::Job;
use super::opencl::{Session, failed};
use crate::launch::{Element, Parameter, ParameterKind, Signature};

/// The signature of a kernel that was built with `-cl-kernel-arg-info`.
pub(super) fn read(session: &Session, kernel: &Kernel) -> Result<Signature, String> {
    let count = kernel.num_args().map_err(failed("clGetKernelInfo"))?;
    let parameters = (0..count).map(|index| parameter(kernel, index)).collect::<Result<_, _>>();
    let required = kernel.get_compile_work_group_size(session.handle.id()).unwrap_or_default();
    Ok(Signature {
        kernel: kernel.function_name().map_err(failed("clGetKernelInfo"))?,
        parameters: parameters.map_err(failed("clGetKernelArgInfo"))?,
        required_local: Some(required).filter(|sizes| sizes.iter().any(|&size| size > 0)),
    })
}

/// Fills in the sizes of structs and the meanings of typedefs, which the runtime gives only by name.
pub(super) fn resolve_types(job: &Job, session: &Session, signatures: &mut [Signature]) {
    let has_data = |p: &&mut Parameter| matches!(p.kind, ParameterKind::Value | ParameterKind::Buffer);
    let parameters = signatures.iter_mut().flat_map(|signature| &mut signature.parameters);
    let unknown: Vec<_> = parameters.filter(has_data).filter(|parameter| parameter.size.is_none()).collect();
    let pointee = |parameter: &Parameter| parameter.type_name.trim_end_matches('*').to_owned();
    let names = Vec::from_iter(unknown.iter().map(|parameter| pointee(parameter)).collect::<BTreeSet<_>>());
    if names.is_empty() {
        return;
    }
    // An incomplete type fails the probe. The parameters then stay untyped bytes.
    let Ok(answers) = probe(job, session, &names) else { return };
    for parameter in unknown {
        let at = 2 * names.partition_point(|name| *name < pointee(parameter));
        parameter.size = Some(answers[at] as usize);
        parameter.element = Element::all().nth(answers[at + 1] as usize);
    }
}

fn parameter(kernel: &Kernel, index: u32) -> opencl3::Result<Parameter> {
    let type_name = kernel.get_arg_type_name(index)?;
    let kind = match kernel.get_arg_address_qualifier(index)? {
        _ if type_name.starts_with("image") && type_name.ends_with("_t") => ParameterKind::Image,
        _ if type_name == "sampler_t" => ParameterKind::Sampler,
        _ if kernel.get_arg_type_qualifier(index)? & u64::from(CL_KERNEL_ARG_TYPE_PIPE) != 0 => ParameterKind::Pipe,
        CL_KERNEL_ARG_ADDRESS_PRIVATE => ParameterKind::Value,
        CL_KERNEL_ARG_ADDRESS_LOCAL => ParameterKind::Local,
        _ => ParameterKind::Buffer,
    };
    let element = Element::parse(&type_name);
    Ok(Parameter { name: kernel.get_arg_name(index)?, type_name, kind, element, size: element.map(Element::size) })
}

/// Runs a kernel that gives, for each type, its size and its place in [`Element::all`].
fn probe(job: &Job, session: &Session, names: &[String]) -> Result<Vec<u64>, String> {
    let mut source = String::from("\n__kernel void __ocldbg_probe(__global ulong *__ocldbg_out) {\n");
    for name in names {
        _ = writeln!(source, "*__ocldbg_out++ = sizeof({name});\n*__ocldbg_out++ =");
        for (index, element) in Element::all().enumerate() {
            let guard = element.extension().map_or("1".into(), |extension| format!("defined({extension})"));
            _ = writeln!(source, "#if {guard}\n__builtin_types_compatible_p({name}, {element}) ? {index} :\n#endif");
        }
        source.push_str("0xffff;\n");
    }
    let pragma = "\n#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif";
    let mut job = job.clone();
    // The probe needs only the declarations, and can be defined only once.
    job.program.units.truncate(1);
    let compiled = job.compile(session, "", &format!("{pragma}{source}}}\n"))??;

    let kernel = compiled.kernel("__ocldbg_probe")?;
    let run = || {
        let queue = CommandQueue::create_default(&session.context, 0)?;
        let mut answers = vec![0u64; names.len() * 2];
        // SAFETY: the buffer has no host pointer, it is the kernel's one argument, and the blocking read fills a
        // slice of its very size.
        unsafe {
            let buffer = Buffer::<u64>::create(&session.context, CL_MEM_WRITE_ONLY, answers.len(), ptr::null_mut())?;
            ExecuteKernel::new(&kernel).set_arg(&buffer).set_global_work_size(1).enqueue_nd_range(&queue)?;
            queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut answers, &[])?;
        }
        opencl3::Result::Ok(answers)
    };
    run().map_err(failed("the type probe"))
}
