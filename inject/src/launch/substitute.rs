//! A kernel that leaves bad accesses out, to run in place of the program's for one launch.

use super::arguments::Arguments;
use super::call::Launch;
use crate::abi::objects::{Kernel, Memory, Owned};
use crate::protocol::Twin;
use crate::state::checks::buffer_with_sizes;
use crate::state::programs::{Argument, programs};

/// It has the launch's arguments, and one more that must last until it is enqueued.
#[allow(unsafe_code)]
pub fn of(launch: &Launch<'_>, arguments: &Arguments<'_>, twin: &Twin) -> Option<(Owned<Kernel>, Owned<Memory>)> {
    let (context, given) = (launch.queue.context()?, programs().kernel(launch.kernel.id())?.arguments.clone());
    let program = context.load(&[(launch.queue.device()?, &twin.binary)], &twin.options).ok()?;
    let kernel = program.get().kernel(&launch.counts.kernel)?;
    for (&index, argument) in &given {
        let set = match argument {
            // SAFETY: the runtime has taken these bytes for the same parameter, and an object must live until the launch's call returns.
            Argument::Bytes(bytes) => unsafe { kernel.get().set_bytes(index, 0, Some(bytes)) },
            // SAFETY: there are no bytes.
            &Argument::Size(size) => unsafe { kernel.get().set_bytes(index, size, None) },
            &Argument::Pointer(address) => kernel.get().set_address(index, address),
        };
        set.ok()?;
    }
    let sizes = buffer_with_sizes(context, twin.layout.as_ref()?, arguments.extents()).ok()?;
    kernel.get().set_buffer(arguments.recording.arguments.len() as u32, sizes.get()).ok()?;
    Some((kernel, sizes))
}
