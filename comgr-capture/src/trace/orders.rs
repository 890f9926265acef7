//! What probes are told of a launch.

use kernel_trace::{Argument, Filling, NdRange, Orders, Refill, Sharing, UnsetBytes, Watch};

use super::outputs::Element;
use crate::error::Result;
use crate::error::problem::Problem;
use crate::launch::file::{self, Access, Launch, Value};
use crate::types::element::{Class, Number};
use crate::types::signature::{Parameter, Signature};
use crate::worker::protocol::Patch;

/// Its sizes and its arguments.
pub(super) fn of(launch: &Launch, signature: &Signature) -> Result<Orders> {
    let pairs = launch.description.paired(signature)?;
    let sides = |given: &[usize], rest| [0, 1, 2].map(|axis| given.get(axis).map_or(rest, |&side| side as u64));
    let (global, local) = (sides(launch.global(), 1), launch.local().map(|local| sides(local, 1)));
    let unset = pairs.iter().enumerate().map(|(parameter, (Parameter { name, .. }, argument))| {
        let ranges = argument.value.unset(&launch.description.memory).into_iter();
        UnsetBytes {
            parameter,
            name: name.clone(),
            ranges: ranges.map(|range| range.map(|byte| byte as u64)).collect(),
        }
    });
    Ok(Orders {
        arguments: pairs.iter().map(|(parameter, argument)| memory(launch, &argument.value, Some(parameter))).collect(),
        unset: unset.filter(|unset| !unset.ranges.is_empty()).collect(),
        range: NdRange { global, local, offset: sides(launch.offset().unwrap_or_default(), 0) },
        ..Orders::default()
    })
}

/// The changes to a launch's memories that a check asks for.
pub(super) fn patches(launch: &Launch, pairs: &[(&Parameter, &file::Argument)], refill: &Refill) -> Vec<Patch> {
    let patch = |&place: &usize| {
        let (parameter, file::Argument { value, .. }) = pairs.get(place)?;
        Some(Patch {
            memory: value.memory_name()?.clone(),
            origin: value.region().map_or(0, |region| region.offset),
            ranges: value.unset(&launch.description.memory),
            pattern: pattern(parameter, refill.filling),
        })
    };
    refill.parameters.iter().filter_map(patch).collect()
}

/// The bytes of one element.
fn pattern(parameter: &Parameter, filling: Filling) -> Vec<u8> {
    let (float, signed, unsigned) = match filling {
        Filling::Word(word) => return word.to_le_bytes().into(),
        Filling::Numbers { float, signed, unsigned } => (float, signed, unsigned),
    };
    let datatype = parameter.datatype();
    let numbers = datatype.scalars().into_iter().map(|(_, scalar)| match scalar.class {
        Class::Float => Number::Float(float.into()),
        Class::Signed => Number::Integer(signed.into()),
        _ => Number::Integer(unsigned.into()),
    });
    datatype.encode(numbers).ok().filter(|bytes| !bytes.is_empty()).unwrap_or(vec![unsigned])
}

/// What probes are told of the memory behind an argument.
pub(super) fn memory(launch: &Launch, value: &Value, parameter: Option<&Parameter>) -> Argument {
    let memory = value.memory(&launch.description.memory);
    let size = match value {
        Value::Local { size } => Some(*size),
        Value::Null => Some(0),
        _ => memory.as_ref().map(|memory| memory.size),
    };
    let is_buffer = matches!(value, Value::Buffer { .. });
    let element_size = parameter.and_then(|it| it.size.or((it.pointee() == "void").then_some(1))).filter(|_| is_buffer);
    let over = if let Value::Image { over, .. } = value { over.as_ref() } else { None };
    let channel_type = over.or(memory.as_ref().and_then(|it| it.image.as_ref())).map(|image| image.channel_type as u32);
    let sharing = value.memory_name().zip(memory.as_ref()).map(|(name, own)| {
        let image = over.or(own.image.as_ref());
        let number = launch.description.memory.keys().position(|other| other == name).unwrap_or_default();
        match image.map(|image| image.extent.iter().product::<usize>()) {
            // Its pixels are not counted as the bytes of a buffer that it may lie over.
            Some(pixels) => Sharing::Global { memory: !number, offset: 0, size: 4 * pixels as u64 },
            None => Sharing::Global {
                memory: number,
                offset: value.region().map_or(0, |it| it.offset as u64),
                size: own.size as u64,
            },
        }
    });
    let access = memory.and_then(|memory| memory.access).filter(|_| is_buffer);
    Argument {
        size: size.map(|size| size as u64),
        element_size: element_size.map(|size| size as u64),
        channel_type,
        is_read_only: matches!(access, Some(Access::ReadOnly)),
        is_write_only: matches!(access, Some(Access::WriteOnly)),
        is_const: parameter.is_some_and(|parameter| parameter.is_const),
        sharing: sharing.or(matches!(value, Value::Local { .. }).then_some(Sharing::Local)),
    }
}

pub(super) fn watch(launch: &Launch, signature: &Signature, element: &Element) -> Result<Watch> {
    let (pairs, name) = (launch.description.paired(signature)?, &element.name);
    let memory = |value: &Value| value.memory(&launch.description.memory);
    let is_named = |place: &usize| pairs[*place].0.name == *name || pairs[*place].1.name == *name;
    let found = (0..pairs.len()).filter(is_named).find_map(|place| Some((place, memory(&pairs[place].1.value)?)));
    let Some((parameter, found)) = found else {
        let names = pairs
            .iter()
            .filter(|(_, argument)| memory(&argument.value).is_some())
            .map(|(parameter, _)| &*parameter.name);
        let names = names.collect::<Vec<_>>().join(", ");
        return Err(Problem::InvalidLaunch(format!("the launch has no buffer or image {name}; it has: {names}")).into());
    };
    let stride = found.image.as_ref().map_or(pairs[parameter].0.size.unwrap_or(1).max(1), |image| image.pixel().size());
    let length = found.size / stride;
    if element.index >= length {
        return Err(Problem::InvalidLaunch(format!("there is no {element}: {name} has {length} elements")).into());
    }
    let size = if found.image.is_some() { 1 } else { stride as u64 };
    Ok(Watch { parameter, offset: element.index as u64 * size, size })
}
