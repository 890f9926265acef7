//! Asks the runtime for the kernels' parameters.

use ocldbg_inject::protocol::{ArgumentInfo, KernelInfo};
use opencl3::kernel::{
    CL_KERNEL_ARG_ACCESS_NONE, CL_KERNEL_ARG_ACCESS_READ_ONLY, CL_KERNEL_ARG_ADDRESS_CONSTANT,
    CL_KERNEL_ARG_ADDRESS_LOCAL, CL_KERNEL_ARG_ADDRESS_PRIVATE, CL_KERNEL_ARG_TYPE_CONST, CL_KERNEL_ARG_TYPE_PIPE,
    Kernel,
};

use super::compile::BuiltProgram;
use super::opencl::failed;
use crate::error::refusal::Refusal;
use crate::types::element::Element;
use crate::types::signature::{Parameter, ParameterKind, Signature, as_written};

/// The signature of a kernel that was built with `-cl-kernel-arg-info`.
pub(super) fn read(program: &BuiltProgram, name: &str) -> Result<Signature, Refusal> {
    let kernel = &program.kernel(name)?;
    let count = kernel.num_args().map_err(failed("clGetKernelInfo"))?;
    let arguments = (0..count).map(|index| argument(kernel, index)).collect::<Result<_, _>>();
    let required_local = kernel.get_compile_work_group_size(program.device.handle.id()).unwrap_or_default();
    Ok(of(KernelInfo {
        name: name.into(),
        arguments: arguments.map_err(failed("clGetKernelArgInfo"))?,
        required_local,
    }))
}

fn argument(kernel: &Kernel, index: u32) -> opencl3::Result<ArgumentInfo> {
    Ok(ArgumentInfo {
        name: kernel.get_arg_name(index)?,
        type_name: kernel.get_arg_type_name(index)?,
        space: kernel.get_arg_address_qualifier(index)?,
        access: kernel.get_arg_access_qualifier(index)?,
        qualifiers: kernel.get_arg_type_qualifier(index)? as u32,
    })
}

pub(super) fn of(KernelInfo { name, arguments, required_local }: KernelInfo) -> Signature {
    Signature {
        kernel: name,
        parameters: arguments.into_iter().map(parameter).collect(),
        required_local: Some(required_local).filter(|sizes| sizes.iter().any(|&size| size > 0)),
    }
}

fn parameter(ArgumentInfo { name, type_name, space, access, qualifiers }: ArgumentInfo) -> Parameter {
    let kind = match space {
        _ if type_name == "sampler_t" => ParameterKind::Sampler,
        _ if qualifiers & CL_KERNEL_ARG_TYPE_PIPE != 0 => ParameterKind::Pipe,
        // A type's name may be a typedef's, but only images and pipes have an access qualifier.
        _ if access != CL_KERNEL_ARG_ACCESS_NONE => ParameterKind::Image,
        CL_KERNEL_ARG_ADDRESS_PRIVATE => ParameterKind::Value,
        CL_KERNEL_ARG_ADDRESS_LOCAL => ParameterKind::Local,
        _ => ParameterKind::Buffer,
    };
    let is_const = qualifiers & CL_KERNEL_ARG_TYPE_CONST != 0
        || space == CL_KERNEL_ARG_ADDRESS_CONSTANT
        || access == CL_KERNEL_ARG_ACCESS_READ_ONLY;
    let (name, element) = (as_written(&name).into(), Element::parse(&type_name));
    Parameter { name, type_name, kind, element, size: element.map(Element::size), layout: None, is_const }
}
