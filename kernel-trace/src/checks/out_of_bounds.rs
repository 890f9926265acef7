//! An access outside the memory that its pointer came from, or outside an array, a vector or an image. It is not made.

use serde::Serialize;

use crate::finding::{Code, Facts};
use crate::probe::{
    Access, Check, Context, Dereference, Mode, NULL_REGION, Probe, Regions, Root, STATE, Source, Step, When,
};

pub static CODE: Code = Code::error(
    "out-of-bounds",
    "A kernel reads or writes outside a buffer, an array, a vector or an image",
    "The index is negative or too large, or the pointer is null. Often the global size was rounded up to a multiple of \
     the local size, or a neighbour is read at the edge. A GPU may let the access land in other data, so the kernel \
     can seem to work for years.",
    "test the index against the length before the access, or make the buffer as long as the launch needs",
)
.unsafe_without_probes();

pub static CHECK: Check = Check { code: &CODE, when: When::Always, probe: || Box::new(Bounds) };

const FUNCTIONS: &str = "
// An access to memory of unknown size is made, and reported as not checked.
__OCLDBG_HOT int __ocldbg_within(__OCLDBG_STATE state, uint site, uint gap, ulong offset, ulong size, ulong room, ulong tag) {
  if (!__OCLDBG_RARELY((size > room) | (offset > room - size))) return 1;
  int is_unknown = !tag;
  __ocldbg_report(state, is_unknown ? gap : site, is_unknown ? __OCLDBG_GAP : __OCLDBG_FAULT, offset, room, tag, size);
  return is_unknown;
}

__OCLDBG_HOT int __ocldbg_below(__OCLDBG_STATE state, uint site, long index, ulong length) {
  if (!__OCLDBG_RARELY((ulong)index >= length)) return 1;
  __ocldbg_report(state, site, __OCLDBG_FAULT, index, length, 0, 0);
  return 0;
}";

struct Bounds;

impl Probe for Bounds {
    fn source(&self) -> Source {
        Source { functions: FUNCTIONS, ..Source::default() }
    }

    fn guards(&mut self, cx: &mut Context<'_>, access: &Access) -> Vec<String> {
        let mut tests = Vec::new();
        if let (Root::Pixel(pixel), Mode::Store) = (&access.root, access.mode) {
            tests.extend(pixel.coordinates.iter().map(|it| {
                let limit = Limit::Side { image: cx.quote(&pixel.span), side: it.side };
                below(cx, access, limit, &it.index, &it.length)
            }));
        }
        for step in &access.steps {
            if let Step::Subscript { whole, index, length: Some(length), .. } = step {
                tests.push(below(cx, access, Limit::Elements(cx.quote(whole)), index, &length.to_string()));
            }
        }
        tests.extend(within(cx, access));
        tests
    }
}

fn within(cx: &mut Context<'_>, access: &Access) -> Option<String> {
    let (Dereference { region, .. }, offset, size) = access.extent()?;
    let site = site(cx, access, |[offset, bytes, tag, size], regions| {
        if tag == NULL_REGION {
            return Some(Target::Null {});
        }
        if let Some(array) = regions.array(tag) {
            // An access that starts inside it is named by the first element that it has too much.
            let index = (offset as i64).div_euclid((bytes / array.length).max(1) as i64);
            let index = if index < 0 { index } else { index.max(array.length as i64) };
            let (element, region) = (format!("{}[{index}]", array.text), array.text.clone());
            return Some(Target::Element { index, length: array.length, element, region });
        }
        let spot = regions.spot(tag, offset)?;
        let is_outside = spot.holds(size) && !(0..bytes.div_ceil(spot.stride as u64)).contains(&(spot.index as u64));
        let (element, region) = (if is_outside { spot.whole() } else { spot.element(size) }, spot.region.name.clone());
        Some(Target::Element { index: spot.index, length: bytes / spot.stride as u64, element, region })
    });
    let gap = cx.gap_site(access.span.start, format!("it is not known what memory {} is in", cx.quote(&access.span)));
    Some(format!(
        "__ocldbg_within({STATE}, {site}, {gap}, {offset} - {region}.start, {size}, {region}.size, {region}.tag)"
    ))
}

fn below(cx: &mut Context<'_>, access: &Access, limit: Limit, index: &str, length: &str) -> String {
    let target = move |[index, length, ..]: [u64; 4], _: &Regions| {
        Some(Target::Index { index: index as i64, length, limit: limit.clone() })
    };
    format!("__ocldbg_below({STATE}, {}, {index}, {length})", site(cx, access, target))
}

fn site(
    cx: &mut Context<'_>,
    access: &Access,
    target: impl Fn([u64; 4], &Regions) -> Option<Target> + Send + Sync + 'static,
) -> usize {
    let (text, verb) = (cx.quote(&access.span), access.mode.verb());
    cx.fault_site(access.span.start, &CODE, move |words, regions| {
        let target = match words {
            Some(words) => Some(target(words, regions)?),
            None => None,
        };
        Some(BadAccess { text: text.clone(), verb, target })
    })
}

#[derive(Debug, Serialize)]
struct BadAccess {
    /// As the source has it.
    #[serde(skip)]
    text: String,
    #[serde(skip)]
    verb: &'static str,
    #[serde(flatten)]
    target: Option<Target>,
}

/// Where it would have gone.
#[derive(Debug, Serialize)]
#[serde(untagged)]
enum Target {
    Null {},
    /// Through a pointer, to this `element` of a `region`.
    Element {
        index: i64,
        length: u64,
        #[serde(skip)]
        element: String,
        #[serde(skip)]
        region: String,
    },
    /// By a subscript or a coordinate.
    Index {
        index: i64,
        length: u64,
        #[serde(skip)]
        limit: Limit,
    },
}

/// What an index has to stay below.
#[derive(Clone, Debug)]
enum Limit {
    /// The length of this array or vector.
    Elements(String),
    Side {
        image: String,
        side: &'static str,
    },
}

impl Facts for BadAccess {
    fn message(&self) -> String {
        let elements = |count: u64| format!("{count} element{}", if count == 1 { "" } else { "s" });
        let target = match &self.target {
            None => "out of bounds".into(),
            Some(Target::Null {}) => "through a null pointer".into(),
            Some(Target::Element { length, element, region, .. }) => {
                format!("{element}, and {region} has {}", elements(*length))
            }
            Some(Target::Index { index, length, limit: Limit::Side { image, side } }) => {
                format!("at index {index}, and the {} of {image} is {length}", side.replace('_', " "))
            }
            Some(Target::Index { index, length, limit: Limit::Elements(array) }) => {
                format!("at index {index}, and {array} has {}", elements(*length))
            }
        };
        format!("{} {} {target}", self.text, self.verb)
    }
}
