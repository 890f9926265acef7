//! The arguments of a launch.

use opencl_sys as cl;

use super::call::Launch;
use super::memory::{Object, Reachable, Source};
use crate::abi::memory::Allocation;
use crate::abi::objects::{self, Answer, Kind, Ref, Sampler};
use crate::protocol::{Description, Memory, Part, Recording, Takes, Value};
use crate::state::allocations::allocations;
use crate::state::commands::tracker;
use crate::state::process;
use crate::state::programs::{Argument, programs};

pub struct Arguments<'a> {
    pub recording: Recording,
    /// One for each of the recording's.
    pub memories: Vec<Reachable<'a>>,
}

/// The object whose handle an argument holds, for a parameter that takes one of this kind.
#[allow(unsafe_code)]
fn object<'a, K: Kind>(_: &Launch<'a>, bytes: &[u8]) -> Option<Ref<'a, K>> {
    let address = Answer(bytes.into()).number();
    // SAFETY: the runtime has taken these bytes for such an object, which must live until the launch's call returns.
    (address != 0).then(|| unsafe { Ref::new(address as _) })
}

fn unrecorded(reason: &str) -> Value {
    Value::Unrecorded(reason.into())
}

impl<'a> Arguments<'a> {
    pub fn of(launch: &Launch<'a>, description: &Description) -> Option<Self> {
        let (given, is_indirect) =
            programs().kernel(launch.kernel.id()).map(|it| (it.arguments.clone(), it.is_indirect))?;
        let mut memories = Vec::new();
        let value = |(index, takes)| value(launch, given.get(&index), takes, &mut memories);
        let mut arguments: Vec<_> = (0..).zip(&description.parameters).map(value).collect();
        for argument in &mut arguments {
            if let Value::Memory(Some(part)) = argument {
                part.offset -= memories[part.memory].range.start;
            }
        }
        let recording = Recording {
            kernel: description.id,
            number: launch.number,
            sizes: launch.sizes(),
            arguments,
            memories: memories.iter().map(describe).collect(),
            is_indirect,
            test: process::test(),
        };
        Some(Self { recording, memories })
    }

    /// For each argument, the bytes that a kernel may reach through it. That is not known of a pointer into the middle
    /// of an allocation, which may be stepped back from.
    pub fn extents(&self) -> impl Iterator<Item = Option<usize>> {
        self.recording.arguments.iter().map(|value| match value {
            Value::Memory(Some(part)) => {
                let memory = &self.memories[part.memory];
                (matches!(memory.source, Source::Objects(..)) || memory.range.start + part.offset == 0)
                    .then_some(part.size)
            }
            Value::Memory(None) => Some(0),
            &Value::Local(size) => Some(size),
            _ => None,
        })
    }
}

fn describe(memory: &Reachable<'_>) -> Memory {
    let tracker = tracker();
    let storage = tracker.memories.storage(memory.id());
    let unset = storage.iter().filter(|_| !tracker.has_unseen_writes).flat_map(|it| it.unset_in(&memory.range));
    let (unset, last_write) =
        (unset.map(|it| [it.start, it.end]).collect(), storage.and_then(|it| it.last_write.clone()));
    drop(tracker);
    let last_write = last_write.map(|(command, is_sure)| (command.name(), is_sure));
    Memory { size: memory.size(), image: memory.image.clone(), flags: memory.flags, unset, last_write }
}

fn value<'a>(launch: &Launch<'a>, given: Option<&Argument>, takes: &Takes, memories: &mut Vec<Reachable<'a>>) -> Value {
    const UNKNOWN: &str = "the runtime does not describe it";
    match (given, takes) {
        (None, _) => unrecorded("it was never set, or set through an extension"),
        (_, Takes::Other(why)) => unrecorded(why),
        (Some(&Argument::Size(size)), Takes::Local) => Value::Local(size),
        (Some(Argument::Size(_) | Argument::Pointer(0)), _) => Value::Memory(None),
        (Some(&Argument::Pointer(address)), _) => {
            let known = allocations().at(address);
            match known.or_else(|| Allocation::unified(launch.queue, address)) {
                Some(allocation) => Value::Memory(Some(Reachable::shared(allocation, address).join(memories))),
                None => unrecorded("it points to the host's own memory, whose extent is not known"),
            }
        }
        (Some(Argument::Bytes(bytes)), Takes::Value | Takes::Local) => Value::Bytes(bytes.to_vec().into()),
        (Some(Argument::Bytes(bytes)), Takes::Sampler) => {
            object(launch, bytes).and_then(sampler).unwrap_or(unrecorded(UNKNOWN))
        }
        (Some(Argument::Bytes(bytes)), Takes::Memory { .. }) => match object(launch, bytes) {
            Some(object) => memory(object, memories).unwrap_or(unrecorded(UNKNOWN)),
            None => Value::Memory(None),
        },
    }
}

fn sampler(sampler: Ref<'_, Sampler>) -> Option<Value> {
    let names = [cl::CL_SAMPLER_NORMALIZED_COORDS, cl::CL_SAMPLER_ADDRESSING_MODE, cl::CL_SAMPLER_FILTER_MODE];
    let [normalized, addressing, filter] = names.map(|name| sampler.number(name));
    Some(Value::Sampler([normalized?, addressing?, filter?]))
}

/// Enters a memory object in `memories`.
fn memory<'a>(handle: Ref<'a, objects::Memory>, memories: &mut Vec<Reachable<'a>>) -> Option<Value> {
    let kind = |memory: Ref<'_, objects::Memory>| Some(memory.number(cl::CL_MEM_TYPE)? as u32);
    let (whole, start, size, image) = match (kind(handle)?, handle.parent()) {
        (cl::CL_MEM_OBJECT_PIPE, _) => return Some(unrecorded("it is a pipe")),
        (cl::CL_MEM_OBJECT_BUFFER, None) => (handle, 0, handle.number(cl::CL_MEM_SIZE)?, None),
        (cl::CL_MEM_OBJECT_BUFFER, Some(parent)) => {
            (parent, handle.number(cl::CL_MEM_OFFSET)?, handle.number(cl::CL_MEM_SIZE)?, None)
        }
        (_, None) => {
            let image = handle.image()?;
            (handle, 0, image.extent.iter().product::<usize>() * image.pixel, Some(image))
        }
        (_, Some(parent)) if kind(parent)? == cl::CL_MEM_OBJECT_BUFFER => {
            let image = Some(handle.image()?);
            let Value::Memory(Some(part)) = memory(parent, memories)? else { return None };
            return Some(Value::Memory(Some(Part { image, ..part })));
        }
        (_, Some(_)) => return Some(unrecorded("it is an image over another image")),
    };
    let (range, flags) = (start..start + size, handle.number(cl::CL_MEM_FLAGS)?);
    let source = Source::Objects(whole.id(), vec![Object { handle, range: range.clone(), flags }]);
    Some(Value::Memory(Some(Reachable { source, range, image, flags }.join(memories))))
}
