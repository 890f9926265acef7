//! Names what a device or a kernel lacks for a launch, where the runtime would give only an error code.

use opencl3::error_codes::{CL_INVALID_WORK_GROUP_SIZE, CL_INVALID_WORK_ITEM_SIZE, CL_OUT_OF_RESOURCES};
use opencl3::kernel::Kernel;

use super::opencl::{OpenDevice, failed};
use crate::error::refusal::Refusal;
use crate::launch::file::{Description, Value};
use crate::types::signature::{ParameterKind, Signature};

pub(super) fn check_device(open: &OpenDevice, launch: &Description) -> Result<(), Refusal> {
    let (device, handle) = (open.device.to_string(), open.handle);
    if open.device.offline {
        return Err(Refusal::Offline { device });
    }
    let most = handle.max_mem_alloc_size().unwrap_or(u64::MAX);
    for (name, memory) in &launch.memory {
        if memory.size as u64 > most {
            return Err(Refusal::MemoryTooLarge { device, memory: name.clone(), size: memory.size, most });
        }
        if memory.image.is_some() && !handle.image_support().unwrap_or(true) {
            return Err(Refusal::NoImages { device, memory: name.clone() });
        }
    }
    let alignment = (handle.mem_base_addr_align().unwrap_or(8) as usize / 8).max(1);
    let mut local = 0u64;
    for argument in &launch.arguments {
        match argument.value {
            Value::Buffer { region: Some(region), .. } | Value::Image { region: Some(region), .. }
                if !region.offset.is_multiple_of(alignment) =>
            {
                return Err(Refusal::Misaligned {
                    device,
                    argument: argument.name.clone(),
                    offset: region.offset,
                    alignment,
                });
            }
            Value::Local { size } => local = local.saturating_add(size as u64),
            _ => {}
        }
    }
    match handle.local_mem_size() {
        Ok(most) if local > most => Err(Refusal::LocalMemoryTooLarge { device, size: local, most }),
        _ => Ok(()),
    }
}

pub(super) fn check_arguments(signature: &Signature, launch: &Description) -> Result<(), Refusal> {
    for (parameter, argument) in launch.paired(signature)? {
        let kind = match argument.value {
            Value::Scalar { .. } | Value::Bytes { .. } => ParameterKind::Value,
            Value::Buffer { .. } | Value::Null => ParameterKind::Buffer,
            Value::Local { .. } => ParameterKind::Local,
            Value::Image { .. } => ParameterKind::Image,
            Value::Sampler { .. } => ParameterKind::Sampler,
            Value::Unrecorded { .. } => parameter.kind,
        };
        let retyped =
            matches!(argument.value, Value::Scalar { element, .. } if parameter.element.is_some_and(|e| e != element));
        if kind != parameter.kind || retyped {
            return Err(Refusal::ArgumentMismatch {
                argument: argument.name.clone(),
                signature: signature.clone().into(),
            });
        }
    }
    Ok(())
}

/// A kernel's limit is asked for only now, as a driver may run larger groups than it admits to.
pub(super) fn explain_enqueue(open: &OpenDevice, kernel: &Kernel, code: i32, launch: &Description) -> Refusal {
    let is_about_size = [CL_INVALID_WORK_GROUP_SIZE, CL_INVALID_WORK_ITEM_SIZE, CL_OUT_OF_RESOURCES].contains(&code);
    let Some(local) = launch.local.as_ref().filter(|_| is_about_size) else {
        return failed("clEnqueueNDRangeKernel")(code);
    };
    let size = local.iter().fold(1usize, |product, &size| product.saturating_mul(size));
    let is_uneven = launch.global.iter().zip(local).any(|(global, local)| global % local != 0);
    match kernel.get_work_group_size(open.handle.id()) {
        Ok(most) if size > most => Refusal::WorkGroupTooLarge { device: open.device.to_string(), size, most },
        _ if is_uneven && code == CL_INVALID_WORK_GROUP_SIZE => {
            Refusal::UnevenGroups { global: launch.global.clone(), local: local.clone() }
        }
        _ => failed("clEnqueueNDRangeKernel")(code),
    }
}
