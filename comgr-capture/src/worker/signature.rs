//! Asks the runtime for the kernels' parameters, and the compiler for what a typedef stands for.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;
use std::ptr;

use opencl3::command_queue::CommandQueue;
use opencl3::kernel::{
    CL_KERNEL_ARG_ACCESS_NONE, CL_KERNEL_ARG_ADDRESS_LOCAL, CL_KERNEL_ARG_ADDRESS_PRIVATE, CL_KERNEL_ARG_TYPE_PIPE,
    ExecuteKernel, Kernel,
};
use opencl3::memory::{Buffer, CL_MEM_WRITE_ONLY};
use opencl3::types::CL_BLOCKING;

use super::compile::{self, BuiltProgram};
use super::opencl::{Machine, failed};
use crate::data::element::Element;
use crate::data::protocol::Compile;
use crate::data::refusal::Refusal;
use crate::data::signature::{Parameter, ParameterKind, Signature};

/// The signature of a kernel that was built with `-cl-kernel-arg-info`.
pub(super) fn read(program: &BuiltProgram, name: &str) -> Result<Signature, Refusal> {
    let kernel = &program.kernel(name)?;
    let count = kernel.num_args().map_err(failed("clGetKernelInfo"))?;
    let parameters = (0..count).map(|index| parameter(kernel, index)).collect::<Result<_, _>>();
    let required = kernel.get_compile_work_group_size(program.device.handle.id()).unwrap_or_default();
    Ok(Signature {
        kernel: name.into(),
        parameters: parameters.map_err(failed("clGetKernelArgInfo"))?,
        required_local: Some(required).filter(|sizes| sizes.iter().any(|&size| size > 0)),
    })
}

/// Fills in the sizes of structs and the meanings of typedefs, which the runtime gives only by name.
pub(super) fn resolve_types(machine: &Machine, program: Compile, scratch: &Path, signatures: &mut [Signature]) {
    let parameters = signatures.iter_mut().flat_map(|signature| &mut signature.parameters);
    let unknown: Vec<_> = parameters.filter(|parameter| parameter.has_unknown_type()).collect();
    let pointee = |parameter: &Parameter| parameter.type_name.trim_end_matches('*').to_owned();
    let names = Vec::from_iter(unknown.iter().map(|parameter| pointee(parameter)).collect::<BTreeSet<_>>());
    // An incomplete type fails the probe. The parameters then stay untyped bytes.
    let Some(answers) = probe(machine, program, scratch, &names) else { return };
    for parameter in unknown {
        let at = 2 * names.partition_point(|name| *name < pointee(parameter));
        parameter.size = Some(answers[at] as usize);
        parameter.element = Element::all().nth(answers[at + 1] as usize);
    }
}

fn parameter(kernel: &Kernel, index: u32) -> opencl3::Result<Parameter> {
    let type_name = kernel.get_arg_type_name(index)?;
    let kind = match kernel.get_arg_address_qualifier(index)? {
        _ if type_name == "sampler_t" => ParameterKind::Sampler,
        _ if kernel.get_arg_type_qualifier(index)? & u64::from(CL_KERNEL_ARG_TYPE_PIPE) != 0 => ParameterKind::Pipe,
        // A type's name may be a typedef's, but only images and pipes have an access qualifier.
        _ if kernel.get_arg_access_qualifier(index)? != CL_KERNEL_ARG_ACCESS_NONE => ParameterKind::Image,
        CL_KERNEL_ARG_ADDRESS_PRIVATE => ParameterKind::Value,
        CL_KERNEL_ARG_ADDRESS_LOCAL => ParameterKind::Local,
        _ => ParameterKind::Buffer,
    };
    let element = Element::parse(&type_name);
    Ok(Parameter { name: kernel.get_arg_name(index)?, type_name, kind, element, size: element.map(Element::size) })
}

/// Runs a kernel that gives, for each type, its size and its place in [`Element::all`].
fn probe(machine: &Machine, mut program: Compile, scratch: &Path, names: &[String]) -> Option<Vec<u64>> {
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
    // The probe needs only the declarations, and can be defined only once.
    program.units.truncate(1);
    let unit = program.units.first_mut()?;
    unit.text = [unit.text.as_slice(), format!("{pragma}{source}}}\n").as_bytes()].concat().into();
    let compiled = compile::build(machine, &program, scratch).ok()?.ok()?;

    let (kernel, context) = (compiled.kernel("__ocldbg_probe").ok()?, &compiled.device.context);
    let run = || {
        let queue = CommandQueue::create_default(context, 0)?;
        let mut answers = vec![0u64; names.len() * 2];
        // SAFETY: the buffer has no host pointer, it is the kernel's one argument, and the blocking read fills a
        // slice of its very size.
        unsafe {
            let buffer = Buffer::<u64>::create(context, CL_MEM_WRITE_ONLY, answers.len(), ptr::null_mut())?;
            ExecuteKernel::new(&kernel).set_arg(&buffer).set_global_work_size(1).enqueue_nd_range(&queue)?;
            queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut answers, &[])?;
        }
        opencl3::Result::Ok(answers)
    };
    run().ok()
}
