//! Has a device look through a buffer for floats that are not finite, so that the buffer need not come to the host.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use opencl_sys::CL_MEM_WRITE_ONLY;

use super::memory::Object;
use crate::abi::chain::Chain;
use crate::abi::mapped::Mapped;
use crate::abi::objects::{Id, Owned, Program};
use crate::abi::system::lock;
use crate::state::programs::programs;

/// Each work-item takes `BLOCK` bytes, and the last blocks overlap. One more than the largest exponent carries into the sign.
const SOURCE: &str = "
struct orders { ulong words, exponents, ones, found; };
kernel void ocldbg_scan(global const uint *words, global struct orders *orders)
{
    words += min((ulong)get_global_id(0) * 64, orders->words - 64);
    ulong8 all = 0;
    for (int i = 0; i < 4; i++)
        all |= (as_ulong8(vload16(i, words)) & orders->exponents) + orders->ones;
    if (any((all & (orders->exponents + orders->ones)) != 0))
        orders->found = 1;
}";
const BLOCK: usize = 256;
const GROUP: usize = 64;

/// Whether a buffer that holds only floats of `size` bytes has one that is not finite, unless the device cannot tell. The
/// buffer is an argument of `kernel`.
pub fn scan(kernel: Id, chain: &mut Chain<'_>, buffer: &Object<'_>, size: usize) -> Option<bool> {
    let length = buffer.range.len();
    let may_read = buffer.flags as u64 & CL_MEM_WRITE_ONLY == 0;
    (may_read && length >= BLOCK && length.is_multiple_of(size.max(4))).then_some(())?;
    let (exponents, ones): (u64, u64) = match size {
        2 => (0x7c00_7c00_7c00_7c00, 0x0400_0400_0400_0400),
        4 => (0x7f80_0000_7f80_0000, 0x0080_0000_0080_0000),
        _ => (0x7ff0 << 48, 0x0010 << 48),
    };
    let orders = [length as u64 / 4, exponents, ones, 0].map(u64::to_ne_bytes).concat();
    let (orders, found) = (chain.context().ok()?.buffer_with(&orders).ok()?, Mapped::anonymous(8).ok()?);
    let scan = program(kernel, chain)?.get().kernel("ocldbg_scan")?;
    scan.get().set_buffer(0, buffer.handle).and(scan.get().set_buffer(1, orders.get())).ok()?;
    chain.run(scan.get(), length.div_ceil(BLOCK).next_multiple_of(GROUP), GROUP).ok()?;
    chain.read(orders.get(), 24..32, &found, 0).and(chain.wait()).ok()?;
    Some(found.bytes() != [0; 8])
}

/// The kernels of one context share it.
fn program(kernel: Id, chain: &Chain<'_>) -> Option<Arc<Owned<Program>>> {
    type Built = Option<Weak<Owned<Program>>>;
    /// By the context and the device. There is none if it did not build.
    static BUILT: Mutex<BTreeMap<[Id; 2], Built>> = Mutex::new(BTreeMap::new());
    let (context, device) = (chain.context().ok()?, chain.queue.device()?);
    let key = [context.id(), device.id()];
    let known = lock(&BUILT).get(&key).cloned();
    let build = || {
        let built = context.program(SOURCE.as_bytes()).ok().filter(|it| it.get().build(&[device], "").is_ok());
        let (built, mut all) = (built.map(Arc::new), lock(&BUILT));
        all.retain(|_, built| built.as_ref().is_none_or(|it| it.strong_count() > 0));
        all.insert(key, built.as_ref().map(Arc::downgrade));
        built
    };
    let program = match known {
        Some(built) => built?.upgrade().or_else(build),
        None => build(),
    }?;
    let replaced = programs().kernel(kernel).and_then(|kernel| kernel.scanner.replace(program.clone()));
    drop(replaced);
    Some(program)
}
