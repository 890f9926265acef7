//! An access through a pointer that is not aligned for its type. It is not made.

use serde::Serialize;

use crate::finding::{Code, Facts};
use crate::probe::{Access, Check, Context, Dereference, Probe, Root, STATE, Source, When};

pub static CODE: Code = Code::error(
    "misaligned",
    "A pointer is not aligned for the type that it is read or written as",
    "A value's address must be a multiple of its type's size, so that of a float4 is a multiple of 16. A pointer to \
     smaller elements that is cast after an offset was added often is not. One device makes such an access, another \
     rounds the address down, and a third stops the kernel.",
    "use vload and vstore, which need only the alignment of one element, or keep the offset a multiple of the vector's \
     length",
)
.unsafe_without_probes();

pub static CHECK: Check = Check { code: &CODE, when: When::UnlessIgnored, probe: || Box::new(Alignment) };

const FUNCTIONS: &str = "
// The offset decides, as a variable may lie elsewhere without probes. A kernel may still have aligned the address itself.
__OCLDBG_HOT int __ocldbg_aligned(__OCLDBG_STATE state, uint site, ulong base, ulong offset, ulong tag, ulong alignment) {
  if (!__OCLDBG_RARELY((offset % alignment != 0) & ((base + offset) % alignment != 0))) return 1;
  __ocldbg_report(state, site, __OCLDBG_FAULT, offset, tag, alignment, 0);
  return 0;
}";

struct Alignment;

impl Probe for Alignment {
    fn source(&self) -> Source {
        Source { functions: FUNCTIONS, ..Source::default() }
    }

    fn guards(&mut self, cx: &mut Context<'_>, access: &Access) -> Vec<String> {
        let Root::Pointer(dereference @ Dereference { alignment: Some(alignment), .. }) = &access.root else {
            return Vec::new();
        };
        let (text, verb) = (cx.quote(&access.span), access.mode.verb());
        let site = cx.fault_site(access.span.start, &CODE, move |words, regions| {
            let [offset, tag, alignment, _] = words?;
            let region = regions.spot(tag, offset).map(|spot| spot.region.name.clone());
            Some(Misaligned { text: text.clone(), verb, region, offset, alignment })
        });
        let (region, offset) = (&dereference.region, dereference.offset());
        vec![format!("__ocldbg_aligned({STATE}, {site}, {region}.base, {offset}, {region}.tag, {alignment})")]
    }
}

#[derive(Debug, Serialize)]
struct Misaligned {
    #[serde(skip)]
    text: String,
    #[serde(skip)]
    verb: &'static str,
    /// Without one, the offset is an address.
    #[serde(skip)]
    region: Option<String>,
    offset: u64,
    alignment: u64,
}

impl Facts for Misaligned {
    fn message(&self) -> String {
        let Self { text, verb, region, offset, alignment } = self;
        let place = match region {
            Some(region) => format!("byte {offset} of {region}"),
            None => format!("address {offset:#x}"),
        };
        format!("{text} {verb} at {place}, which is not a multiple of {alignment}")
    }
}
