//! Asks the device how large a type is and what a typedef stands for, by a kernel that is added to the program.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

use opencl3::command_queue::CommandQueue;
use opencl3::kernel::ExecuteKernel;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use opencl3::types::CL_BLOCKING;

use super::compile;
use super::opencl::Machine;
use super::protocol::{Compile, MeasureTypes};
use crate::types::element::Element;
use crate::types::signature::{Parameter, ParameterKind, Signature};

/// The kinds of type that are none of [`Element::all`].
const SAMPLER: usize = 0xfffe;
const OTHER: usize = 0xffff;

/// Fills in the size of each type that the runtime gives only by name, and the number or vector that it stands for.
pub(super) fn measure(machine: &Machine, request: MeasureTypes, scratch: &Path) -> Vec<Signature> {
    let MeasureTypes { program, mut signatures } = request;
    let parameters = signatures.iter_mut().flat_map(|signature| &mut signature.parameters);
    let unknown: Vec<_> = parameters.filter(|parameter| parameter.has_unknown_type()).collect();
    let types: BTreeSet<_> = unknown.iter().map(|parameter| spelling(parameter)).collect();
    // A type that is only declared fails the build, and leaves all as they were.
    let answers = ask(machine, program, scratch, &types).unwrap_or_default();
    let answers: BTreeMap<_, _> = types.iter().zip(answers.as_chunks().0).collect();
    for parameter in unknown {
        let Some([size, kind]) = answers.get(&spelling(parameter)).map(|pair| pair.map(|it| it as usize)) else {
            continue;
        };
        (parameter.size, parameter.element) = (Some(size), Element::all().nth(kind));
        if kind == SAMPLER {
            parameter.kind = ParameterKind::Sampler;
        }
    }
    signatures
}

/// The type of a parameter's value, or of what it points to, in OpenCL C.
fn spelling(parameter: &Parameter) -> String {
    match parameter.type_name.strip_suffix('*') {
        Some(pointee) => format!("__typeof__({pointee})"),
        None if parameter.kind == ParameterKind::Buffer => format!("__typeof__(*({})0)", parameter.type_name),
        None => parameter.type_name.clone(),
    }
}

/// Defines `__OCLDBG_KIND`, which gives a type's place in [`Element::all`].
fn kind_macro() -> String {
    let mut text = "\n#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif\n".to_owned();
    let mut chain = format!("__builtin_types_compatible_p(T, sampler_t) ? {SAMPLER} :");
    for (index, element) in Element::all().enumerate() {
        let guard = element.extension().map_or("1".into(), |extension| format!("defined({extension})"));
        let define = format!("#define __OCLDBG_IS_{index}(T)");
        _ = writeln!(
            text,
            "#if {guard}\n{define} __builtin_types_compatible_p(T, {element})\n#else\n{define} 0\n#endif"
        );
        _ = write!(chain, " __OCLDBG_IS_{index}(T) ? {index} :");
    }
    format!("{text}#define __OCLDBG_KIND(T) ({chain} {OTHER})\n")
}

/// The size and the kind of each type.
fn ask(machine: &Machine, mut program: Compile, scratch: &Path, types: &BTreeSet<String>) -> Option<Vec<u64>> {
    let about = |name| format!("*__ocldbg_out++ = sizeof({name});\n*__ocldbg_out++ = __OCLDBG_KIND({name});\n");
    let body: String = types.iter().map(about).collect();
    let probe = format!("{}__kernel void __ocldbg_probe(__global ulong *__ocldbg_out) {{\n{body}}}\n", kind_macro());
    // The probe needs only the declarations, and can be defined only once: in the first unit that has them all.
    let compiled = (0..program.units.len()).find_map(|place| {
        let probed = [program.units[place].text.as_slice(), probe.as_bytes()].concat().into();
        let own = std::mem::replace(&mut program.units[place].text, probed);
        let compiled = compile::build(machine, &program, scratch);
        program.units[place].text = own;
        compiled.ok()?.ok()
    })?;

    let (kernel, context) = (compiled.kernel("__ocldbg_probe").ok()?, &compiled.device.context);
    let run = || {
        let queue = CommandQueue::create_default(context, 0)?;
        let mut answers = vec![0u64; 2 * types.len()];
        // SAFETY: the buffer is a copy of `answers`, it is the kernel's one argument, and the blocking read fills a
        // slice of its very size.
        unsafe {
            let buffer =
                Buffer::<u64>::create(context, CL_MEM_COPY_HOST_PTR, answers.len(), answers.as_mut_ptr().cast())?;
            ExecuteKernel::new(&kernel).set_arg(&buffer).set_global_work_size(1).enqueue_nd_range(&queue)?;
            queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut answers, &[])?;
        }
        opencl3::Result::Ok(answers)
    };
    run().ok()
}
