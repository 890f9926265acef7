//! A read or a write of an image as a type that its channels do not have. It is not made.
//!
//! The host tells each image's channel type, as rusticl gives a kernel that of another image. The orders have a word for each
//! argument: 0 if that is not known, and else its kind, with the type above the lowest byte.

use serde::Serialize;

use crate::finding::{Code, Facts};
use crate::probe::{Access, Check, Context, Orders, Probe, Root, STATE, Source, UNKNOWN, When};

pub static CODE: Code = Code::error(
    "image-format",
    "An image is read or written as a type that its channel type does not allow",
    "The functions that end in f or h are for floats and normalised integers, those that end in i for signed integers, and \
     those that end in ui for unsigned ones. With any other channel type the result is undefined, so one device converts, \
     another gives the raw bits, and a third crashes.",
    "use the function that the message names, or make the image with a channel type that suits the kernel",
)
.unsafe_without_probes();

pub static CHECK: Check = Check { code: &CODE, when: When::UnlessIgnored, probe: || Box::new(Formats) };

const FUNCTIONS: &str = "
__OCLDBG_HOT int __ocldbg_suits(__OCLDBG_STATE state, uint site, uint gap, ulong tag, uint wanted) {
  __global ulong *buffer = state->buffer;
  uint parameter = __OCLDBG_PARAMETER(state, tag), word = parameter < state->parameters ? @orders[parameter] : 0;
  if (!__OCLDBG_RARELY(word % 256 != wanted)) return 1;
  __ocldbg_report(state, word ? site : gap, word ? __OCLDBG_FAULT : __OCLDBG_GAP, word / 256, 0, 0, 0);
  return !word;
}";

/// What the names of the functions end in, for each kind of channel. A kind is its place here plus one.
const ENDINGS: [&str; 3] = ["f", "i", "ui"];
const FIRST_CHANNEL_TYPE: u64 = 0x10D0;
/// In the order of OpenCL's constants.
const CHANNEL_TYPES: &str = "SNORM_INT8 SNORM_INT16 UNORM_INT8 UNORM_INT16 UNORM_SHORT_565 UNORM_SHORT_555 \
    UNORM_INT_101010 SIGNED_INT8 SIGNED_INT16 SIGNED_INT32 UNSIGNED_INT8 UNSIGNED_INT16 UNSIGNED_INT32 HALF_FLOAT FLOAT \
    UNORM_INT24 UNORM_INT_101010_2";

fn name_of(channel_type: u64) -> Option<&'static str> {
    CHANNEL_TYPES.split(' ').nth(channel_type.checked_sub(FIRST_CHANNEL_TYPE)? as usize)
}

/// The place in [`ENDINGS`] of the functions that take a channel type.
fn ending_for(name: &str) -> usize {
    ["SIGNED", "UNSIGNED"].iter().position(|start| name.starts_with(start)).map_or(0, |place| place + 1)
}

struct Formats;

impl Probe for Formats {
    fn source(&self) -> Source {
        Source { functions: FUNCTIONS, ..Source::default() }
    }

    fn orders(&self, orders: &Orders) -> Vec<u64> {
        let word = |channel_type: u64| Some(channel_type << 8 | (ending_for(name_of(channel_type)?) as u64 + 1));
        orders.arguments.iter().map(|it| it.channel_type.and_then(|number| word(number.into())).unwrap_or(0)).collect()
    }

    fn guards(&mut self, cx: &mut Context<'_>, access: &Access) -> Vec<String> {
        let Root::Pixel(pixel) = &access.root else { return Vec::new() };
        let (start, ending) = pixel.function.split_once("image").unwrap_or_default();
        let wanted = ENDINGS.iter().position(|known| *known == ending).unwrap_or(0) + 1;
        let gap = cx.gap_site(access.span.start, format!("the channel type of {} is not known", cx.quote(&pixel.span)));
        let (function, start, image) = (pixel.function.clone(), start.to_owned(), cx.quote(&pixel.span));
        let site = cx.fault_site(access.span.start, &CODE, move |words, _| {
            let name = name_of(words?[0])?;
            let (channel_type, right) = (format!("CL_{name}"), format!("{start}image{}", ENDINGS[ending_for(name)]));
            Some(Mismatch { function: function.clone(), image: image.clone(), right, channel_type })
        });
        let region = pixel.region.as_deref().unwrap_or(UNKNOWN);
        vec![format!("__ocldbg_suits({STATE}, {site}, {gap}, {region}.tag, {wanted})")]
    }
}

#[derive(Debug, Serialize)]
struct Mismatch {
    #[serde(skip)]
    function: String,
    #[serde(skip)]
    image: String,
    #[serde(skip)]
    right: String,
    channel_type: String,
}

impl Facts for Mismatch {
    fn message(&self) -> String {
        let Self { function, image, right, channel_type } = self;
        format!("{function} is used on {image}, whose channel type, {channel_type}, needs {right}")
    }
}
