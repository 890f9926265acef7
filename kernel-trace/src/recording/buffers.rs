//! Which elements of each buffer any work-item reads, and which it writes.
//!
//! Its part has two maps for each buffer, one of reads and one of writes, with a byte for each element or run of elements.
//! All work-items store the same value there, so they need no atomics. For each argument, its orders give the buffer's
//! length, the byte at which its maps start, the bytes of one map, and the logarithm of the elements in a run.

use crate::probe::{Access, Argument, Context, Mode, Orders, Probe, Results, STATE, Source, Transfer};
use crate::trace::{BufferUse, Elements, Trace};

/// A buffer with more elements than this has a byte for each run of them.
const MAX_RUNS: u64 = 4 << 20;

const FUNCTIONS: &str = "
__OCLDBG_COLD void __ocldbg_mark(__global uchar *map, ulong first, ulong last) {
  while (first++ < last) map[first] = 1;
}

__OCLDBG_HOT void __ocldbg_touched(__OCLDBG_STATE state, ulong tag, ulong offset, ulong size, uint map) {
  __global ulong *buffer = state->buffer;
  uint parameter = __OCLDBG_PARAMETER(state, tag);
  if (parameter >= state->parameters || !size || __OCLDBG_IS_REFUSED(state)) return;
  __global const ulong *orders = @orders + 4 * parameter;
  ulong stride = tag >> __OCLDBG_STRIDE_SHIFT, first = offset / stride >> orders[3];
  if (first >= orders[2]) return;
  __global uchar *marks = (__global uchar *)@part + orders[1] + map * orders[2];
  marks[first] = 1;
  if (offset % stride + size > stride) __ocldbg_mark(marks, first, min((offset + size - 1) / stride >> orders[3], orders[2] - 1));
}";

pub(super) struct Buffers;

/// A buffer's length, the bytes of one of its maps, and the logarithm of the elements in a run.
fn dimensions(argument: &Argument) -> [u64; 3] {
    let length = argument.size.zip(argument.element_size).map_or(0, |(size, element)| size.div_ceil(element.max(1)));
    let shift = length.div_ceil(MAX_RUNS).next_power_of_two().ilog2();
    [length, length.div_ceil(1 << shift).next_multiple_of(8), shift.into()]
}

impl Probe for Buffers {
    fn source(&self) -> Source {
        Source { functions: FUNCTIONS, ..Source::default() }
    }

    fn orders(&self, orders: &Orders) -> Vec<u64> {
        let mut end = 0;
        let words = |[length, bytes, shift]: [u64; 3]| {
            end += 2 * bytes;
            [length, end - 2 * bytes, bytes, shift]
        };
        // No length is as large as the last word, which ends the list.
        orders.arguments.iter().map(dimensions).flat_map(words).chain([u64::MAX]).collect()
    }

    fn room(&self, orders: &Orders) -> usize {
        orders.arguments.iter().map(|argument| 2 * dimensions(argument)[1] as usize / 8).sum()
    }

    fn accessed(&mut self, _: &mut Context<'_>, access: &Access, _: Transfer<'_>) -> String {
        let Some((dereference, offset, size)) = access.extent().filter(|_| access.may_be_in_buffer()) else {
            return String::new();
        };
        let maps = [access.mode != Mode::Store, access.mode != Mode::Load];
        let mark = |map| format!("__ocldbg_touched({STATE}, {}.tag, {offset}, {size}, {map}); ", dereference.region);
        (0..2).filter(|&map| maps[map]).map(mark).collect()
    }

    fn read(&self, mut results: Results<'_>, trace: &mut Trace) {
        let all = std::iter::from_fn(|| results.orders.array::<4>()).take_while(|[length, ..]| *length != u64::MAX);
        for (parameter, [length, start, bytes, shift]) in all.enumerate().filter(|(_, [length, ..])| *length > 0) {
            let maps =
                results.part.bytes().get(start as usize..).and_then(|rest| rest.split_at_checked(bytes as usize));
            let (Some((reads, writes)), Some(step)) = (maps, 1u64.checked_shl(shift as u32)) else { return };
            let marks = [reads, &writes[..writes.len().min(reads.len())]];
            let [read, written] = marks.map(|marks| Elements::of_marks(marks, step, length));
            let untouched = Elements::outside([&read, &written], length);
            trace.buffers.push(BufferUse { parameter, name: String::new(), length, step, read, written, untouched });
        }
    }
}
