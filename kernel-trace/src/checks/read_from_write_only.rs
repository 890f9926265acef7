//! A read of a buffer that the host has promised kernels only write. It is still made.

use super::write_to_read_only::MemoryFlag;
use crate::finding::Code;
use crate::probe::{Check, Mode, When};

pub static CODE: Code = Code::error(
    "read-from-write-only",
    "A kernel reads memory that was made with CL_MEM_WRITE_ONLY",
    "The result is undefined, as a runtime need not bring that memory's contents to the device. An assignment such as \
     += reads too.",
    "make the memory with CL_MEM_READ_WRITE, or keep the value in a variable and write it once",
);

pub static CHECK: Check = Check { code: &CODE, when: When::UnlessIgnored, probe: || Box::new(FLAG) };

const FLAG: MemoryFlag = MemoryFlag {
    code: &CODE,
    name: "CL_MEM_WRITE_ONLY",
    is_set: |argument| argument.is_write_only,
    allowed: Mode::Store,
    source: "
__OCLDBG_HOT void __ocldbg_CL_MEM_WRITE_ONLY(__OCLDBG_STATE state, uint site, ulong tag, ulong offset, ulong size) {
  __global ulong *buffer = state->buffer;
  uint parameter = __OCLDBG_PARAMETER(state, tag);
  if (__OCLDBG_RARELY(parameter < state->parameters && @orders[parameter]))
    __ocldbg_report(state, site, __OCLDBG_FAULT, tag, offset, size, 0);
}",
};
