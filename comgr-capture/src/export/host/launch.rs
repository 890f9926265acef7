//! The host's lines that make the memories, set the arguments and run the kernel.

use super::text::{Host, literal};
use crate::error::Result;
use crate::error::refusal::Refusal;
use crate::launch::file::{Access, Argument, Launch, Region, Value};
use crate::launch::image::{Image, ImageType};
use crate::types::element::{Class, Element};

fn list(numbers: &[usize]) -> String {
    format!("(size_t[]){{{}}}", numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(", "))
}

/// The host's variable for the memory of this name.
pub fn memory(launch: &Launch, name: &str) -> String {
    format!("memory[{}]", launch.description.memory.keys().position(|key| key == name).unwrap_or_default())
}

/// After `seconds`, the kernel is taken to hang.
pub fn write(host: &mut Host, launch: &Launch, seconds: Option<u64>) -> Result<()> {
    let description = &launch.description;
    if !description.memory.is_empty() {
        host.line(&format!("cl_mem memory[{}];", description.memory.len()));
    }
    for (name, own) in &description.memory {
        let (bytes, size) = (launch.contents(name)?, own.size);
        let data = if bytes.iter().all(|&byte| byte == 0) {
            format!("calloc({size}, 1)")
        } else {
            host.data(name, ".bin", bytes)
        };
        let flags = match own.access {
            Some(Access::ReadOnly) => "CL_MEM_READ_ONLY",
            Some(Access::WriteOnly) => "CL_MEM_WRITE_ONLY",
            None => "CL_MEM_READ_WRITE",
        };
        let made = match &own.image {
            Some(own) => image(host, own, &format!("{flags} | CL_MEM_COPY_HOST_PTR"), &data, "NULL"),
            None => {
                host.uses(include_str!("buffer.c"));
                format!("buffer(context, {flags}, {size}, {data})")
            }
        };
        host.line(&format!("{} = {made};", memory(launch, name)));
    }
    host.line(&format!("cl_kernel kernel = clCreateKernel(program, {}, &status);", literal(launch.kernel())));
    host.line("check(status, \"clCreateKernel\");");
    for (index, argument) in description.arguments.iter().enumerate() {
        let value = value(host, launch, argument)?;
        host.line(&format!(
            "check(clSetKernelArg(kernel, {index}, {value}), {});",
            literal(&format!("setting {}", argument.name))
        ));
    }

    let [offset, local] = [launch.offset(), launch.local()].map(|sizes| sizes.map_or("NULL".into(), list));
    let (dimensions, global) = (launch.global().len(), list(launch.global()));
    host.line("cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);");
    host.line("check(status, \"clCreateCommandQueue\");");
    seconds.iter().for_each(|seconds| host.line(&format!("alarm({seconds});")));
    host.line(&format!(
        "status = clEnqueueNDRangeKernel(queue, kernel, {dimensions}, {offset}, {global}, {local}, 0, NULL, NULL);"
    ));
    host.line("check(status, \"clEnqueueNDRangeKernel\");");
    host.line("if ((status = clFinish(queue)) != CL_SUCCESS) {");
    host.line("    printf(\"The kernel has failed with %d.\\n\", status);\n        return 1;\n    }\n");
    Ok(())
}

/// The last two arguments of `clSetKernelArg`.
fn value(host: &mut Host, launch: &Launch, Argument { name, value }: &Argument) -> Result<String> {
    Ok(match value {
        Value::Scalar { .. } | Value::Bytes { .. } => {
            let bytes = value.bytes().map_err(Refusal::System)?.unwrap_or_default();
            let typed = if let Value::Scalar { element, .. } = value { numbers(*element, &bytes) } else { None };
            let escaped = || format!("\"{}\"", bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>());
            format!("{}, {}", bytes.len(), typed.unwrap_or_else(escaped))
        }
        Value::Local { size } => format!("{size}, NULL"),
        Value::Null => "sizeof(cl_mem), NULL".into(),
        Value::Buffer { memory: name, .. } | Value::Image { memory: name, .. } => {
            let whole = memory(launch, name);
            let mut object = whole.clone();
            if let Some(Region { offset, size }) = value.region() {
                host.uses(include_str!("sub_buffer.c"));
                object = format!("sub_buffer({object}, {offset}, {size})");
            }
            if let Value::Image { over: Some(over), .. } = value {
                object = image(host, over, "0", "NULL", &object);
            }
            if object == whole {
                format!("sizeof(cl_mem), &{whole}")
            } else {
                format!("sizeof(cl_mem), &(cl_mem){{{object}}}")
            }
        }
        Value::Sampler { normalized, addressing, filter } => {
            let settings = format!(
                "{}, {:#x} /* {addressing:?} */, {:#x} /* {filter:?} */",
                u8::from(*normalized),
                *addressing as u32,
                *filter as u32
            );
            format!("sizeof(cl_sampler), &(cl_sampler){{clCreateSampler(context, {settings}, NULL)}}")
        }
        Value::Unrecorded { reason } => {
            return Err(Refusal::Unrecorded { argument: name.clone(), reason: reason.clone() }.into());
        }
    })
}

/// An array of a value's lanes, if C has a literal for each.
fn numbers(Element { scalar, .. }: Element, bytes: &[u8]) -> Option<String> {
    let lane = |lane: &[u8]| {
        let (number, text) = (scalar.decode(lane).as_f64(), scalar.format(lane));
        match (scalar.class, scalar.size) {
            (Class::Float, 4) if number.is_finite() => Some(text + "f"),
            (Class::Float, 8) if number.is_finite() => Some(text),
            (Class::Float, _) => None,
            _ => (number.abs() < i64::MAX as f64).then_some(text),
        }
    };
    let lanes = bytes.chunks(scalar.size).map(lane).collect::<Option<Vec<_>>>()?;
    Some(format!("(cl_{}[]){{{}}}", scalar.name, lanes.join(", ")))
}

/// The expression that makes an image of `data`, or over `buffer`.
fn image(host: &mut Host, image: &Image, flags: &str, data: &str, buffer: &str) -> String {
    host.uses(include_str!("image.c"));
    let Image { kind, channel_order: order, channel_type: channel, extent: [width, height, depth], row_pitch } = image;
    let layers = if *kind == ImageType::Image1dArray { height } else { depth };
    let pitch = row_pitch.filter(|_| *kind != ImageType::Image1dBuffer).unwrap_or(0);
    let format =
        format!("(cl_image_format){{{:#x} /* {order:?} */, {:#x} /* {channel:?} */}}", *order as u32, *channel as u32);
    let shape = format!(
        "{:#x} /* {kind:?} */, {width}, {height}, {depth}, {layers}, {pitch}, .buffer = {buffer}",
        *kind as u32
    );
    format!("image(context, {flags}, {data},\n        {format},\n        (cl_image_desc){{{shape}}})")
}

/// The statement that reads a whole memory to `actual`.
pub fn read(launch: &Launch, name: &str) -> String {
    let (own, object) = (&launch.description.memory[name], memory(launch, name));
    let call = match &own.image {
        Some(image) => {
            format!("clEnqueueReadImage(queue, {object}, CL_TRUE, {}, {}, 0, 0", list(&[0; 3]), list(&image.extent))
        }
        None => format!("clEnqueueReadBuffer(queue, {object}, CL_TRUE, 0, {}", own.size),
    };
    format!("check({call}, actual, 0, NULL, NULL), \"reading an output\");")
}
