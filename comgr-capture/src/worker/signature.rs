//! Asks the runtime for the kernels' parameters.

use opencl3::kernel::{
    CL_KERNEL_ARG_ACCESS_NONE, CL_KERNEL_ARG_ACCESS_READ_ONLY, CL_KERNEL_ARG_ADDRESS_CONSTANT,
    CL_KERNEL_ARG_ADDRESS_LOCAL, CL_KERNEL_ARG_ADDRESS_PRIVATE, CL_KERNEL_ARG_TYPE_CONST, CL_KERNEL_ARG_TYPE_PIPE,
    Kernel,
};

use super::compile::BuiltProgram;
use super::opencl::failed;
use crate::data::element::Element;
use crate::data::refusal::Refusal;
use crate::data::signature::{Parameter, ParameterKind, Signature, as_written};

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

fn parameter(kernel: &Kernel, index: u32) -> opencl3::Result<Parameter> {
    let (name, type_name) = (as_written(&kernel.get_arg_name(index)?).into(), kernel.get_arg_type_name(index)?);
    let (space, access) = (kernel.get_arg_address_qualifier(index)?, kernel.get_arg_access_qualifier(index)?);
    let qualifiers = kernel.get_arg_type_qualifier(index)?;
    let kind = match space {
        _ if type_name == "sampler_t" => ParameterKind::Sampler,
        _ if qualifiers & u64::from(CL_KERNEL_ARG_TYPE_PIPE) != 0 => ParameterKind::Pipe,
        // A type's name may be a typedef's, but only images and pipes have an access qualifier.
        _ if access != CL_KERNEL_ARG_ACCESS_NONE => ParameterKind::Image,
        CL_KERNEL_ARG_ADDRESS_PRIVATE => ParameterKind::Value,
        CL_KERNEL_ARG_ADDRESS_LOCAL => ParameterKind::Local,
        _ => ParameterKind::Buffer,
    };
    let is_const = qualifiers & u64::from(CL_KERNEL_ARG_TYPE_CONST) != 0
        || space == CL_KERNEL_ARG_ADDRESS_CONSTANT
        || access == CL_KERNEL_ARG_ACCESS_READ_ONLY;
    let element = Element::parse(&type_name);
    Ok(Parameter { name, type_name, kind, element, size: element.map(Element::size), members: Vec::new(), is_const })
}
