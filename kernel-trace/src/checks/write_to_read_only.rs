//! A write to a buffer that the host has promised kernels only read. It is still made.

use serde::Serialize;

use crate::finding::{Code, Facts};
use crate::probe::{Access, Argument, Check, Context, Mode, Orders, Probe, STATE, Source, Transfer, When};

pub static CODE: Code = Code::error(
    "write-to-read-only",
    "A kernel writes to memory that was made with CL_MEM_READ_ONLY",
    "The result is undefined. A runtime may keep the write, drop it, or fault.",
    "make the memory with CL_MEM_READ_WRITE, or check the order of the kernel's arguments",
);

pub static CHECK: Check = Check { code: &CODE, when: When::UnlessIgnored, probe: || Box::new(FLAG) };

const FLAG: MemoryFlag = MemoryFlag {
    code: &CODE,
    name: "CL_MEM_READ_ONLY",
    is_set: |argument| argument.is_read_only,
    allowed: Mode::Load,
    source: "
__OCLDBG_HOT void __ocldbg_CL_MEM_READ_ONLY(__OCLDBG_STATE state, uint site, ulong tag, ulong offset, ulong size) {
  __global ulong *buffer = state->buffer;
  uint parameter = __OCLDBG_PARAMETER(state, tag);
  if (__OCLDBG_RARELY(parameter < state->parameters && @orders[parameter]))
    __ocldbg_report(state, site, __OCLDBG_FAULT, tag, offset, size, 0);
}",
};

/// The check of one of a buffer's flags. Its orders say of each argument whether that has it.
pub(super) struct MemoryFlag {
    pub code: &'static Code,
    pub name: &'static str,
    pub is_set: fn(&Argument) -> bool,
    /// The one kind of access that the flag allows.
    pub allowed: Mode,
    /// A function that is named for the flag.
    pub source: &'static str,
}

impl Probe for MemoryFlag {
    fn source(&self) -> Source {
        Source { functions: self.source, ..Source::default() }
    }

    fn orders(&self, orders: &Orders) -> Vec<u64> {
        orders.arguments.iter().map(|argument| (self.is_set)(argument).into()).collect()
    }

    fn accessed(&mut self, cx: &mut Context<'_>, access: &Access, _: Transfer<'_>) -> String {
        let can_fail = cx.options.arguments.as_ref().is_none_or(|arguments| arguments.iter().any(self.is_set));
        let extent = access.extent().filter(|_| can_fail && access.may_be_in_buffer() && access.mode != self.allowed);
        let Some((dereference, offset, size)) = extent else { return String::new() };
        let (text, verb, flag) = (cx.quote(&access.span), access.mode.verb(), self.name);
        let site = cx.fault_site(access.span.start, self.code, move |words, regions| {
            let [tag, offset, size, _] = words?;
            let spot = regions.spot(tag, offset)?;
            let (element, argument) = (spot.element(size), spot.region.name.clone());
            Some(Forbidden { text: text.clone(), verb, element, flag, argument, index: spot.index })
        });
        format!("__ocldbg_{flag}({STATE}, {site}, {}.tag, {offset}, {size}); ", dereference.region)
    }
}

#[derive(Debug, Serialize)]
struct Forbidden {
    #[serde(skip)]
    text: String,
    #[serde(skip)]
    verb: &'static str,
    #[serde(skip)]
    element: String,
    #[serde(skip)]
    flag: &'static str,
    argument: String,
    index: i64,
}

impl Facts for Forbidden {
    fn message(&self) -> String {
        let Self { text, verb, element, flag, argument, .. } = self;
        format!("{text} {verb} {element}, and {argument} was made with {flag}")
    }
}
