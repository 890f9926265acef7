//! Finds the NaNs and infinities that a launch has written. The orders are one [`Floats`] for each parameter.
//!
//! A large buffer of floats is first scanned where it is. One that is all finite needs no comparison, and if the next kernel
//! to write it never reads it, no copy before that launch.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;

use opencl_sys::{CL_FLOAT, CL_HALF_FLOAT};
use serde::{Deserialize, Serialize};

use super::search::{Begin, Contents, Inputs, Search, Watch};
use crate::abi::objects::Id;
use crate::abi::system::lock;
use crate::client::ask;
use crate::launch::{memory, scanner};
use crate::protocol::{Gap, Image, Part, Request, Value};
use crate::wire::{Bytes, encode};

pub(crate) const SEARCH: &dyn Search = &Nan;

/// The bytes of a buffer for which a copy costs more than the means to avoid it.
const LARGE: usize = 1 << 20;
const MAX_FINITE: usize = 256;

/// The latest contents that were seen to be all finite, each with the size of its floats.
static FINITE: Mutex<VecDeque<(memory::Contents, usize)>> = Mutex::new(VecDeque::new());

/// The floats that a kernel may write through a parameter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Floats {
    None,
    /// Those of the image's format.
    OfImage,
    /// The size of an element, and the offset and the size of each float in it.
    InElements(usize, Vec<(usize, usize)>),
}

/// The evidence: the first of `count` such floats in an argument, `offset` bytes into it.
#[derive(Debug, Serialize, Deserialize)]
pub struct NotFinite {
    pub argument: usize,
    pub offset: usize,
    pub value: Vec<u8>,
    pub count: usize,
    /// Whether the launch has written a NaN to any argument, and not only infinities. The value is then one.
    pub is_nan: bool,
}

struct Nan;

impl Search for Nan {
    fn begin(&self, begin: Begin<'_, '_>) -> Result<Box<dyn Watch>, String> {
        let (recording, mut targets) = (&begin.arguments.recording, Vec::new());
        for (argument, (value, floats)) in recording.arguments.iter().zip(begin.orders::<Vec<Floats>>()?).enumerate() {
            let (part, layout) = match (value, floats) {
                (Value::Memory(Some(part)), Floats::OfImage) => (part, recording.image(part).and_then(of_image)),
                (Value::Memory(Some(part)), Floats::InElements(stride, floats)) => (part, Some((stride, floats))),
                (Value::Unrecorded(why), Floats::OfImage | Floats::InElements(..)) => {
                    let reason = format!("argument {argument} cannot be read, as {why}");
                    begin.gaps.push(Gap::new(reason, "pass a buffer or an allocation of OpenCL's"));
                    continue;
                }
                _ => continue,
            };
            targets.extend(layout.map(|(stride, floats)| Target {
                argument,
                part: part.clone(),
                stride,
                floats,
                scanned: None,
                was_finite: false,
            }));
        }
        let memory = |value: &Value| if let Value::Memory(Some(part)) = value { Some(part.memory) } else { None };
        let memories: Vec<_> = recording.arguments.iter().map(memory).collect();
        for target in &mut targets {
            let memory = &begin.arguments.memories[target.part.memory];
            let is_alone = memories.iter().filter(|&&other| other == Some(target.part.memory)).count() == 1;
            target.scanned = dense(target.stride, &target.floats).filter(|_| is_alone && memory.size() >= LARGE);
            target.was_finite = memory.contents().zip(target.scanned).is_some_and(|it| lock(&FINITE).contains(&it));
        }
        Ok(Box::new(Targets { kernel: begin.launch.kernel.id(), description: recording.kernel, targets }))
    }
}

/// An argument that the kernel may write floats to.
struct Target {
    argument: usize,
    part: Part,
    stride: usize,
    floats: Vec<(usize, usize)>,
    /// The size of its floats, if it is to be scanned before it is compared.
    scanned: Option<usize>,
    was_finite: bool,
}

impl Target {
    /// Whether it is sure to hold only finite floats now.
    fn is_finite(&self, kernel: Id, contents: &dyn Contents) -> Result<bool, String> {
        let Some((size, (memory, mut chain))) = self.scanned.zip(contents.on_device(self.part.memory)) else {
            return Ok(false);
        };
        let is_remote = chain.queue.device().is_some_and(|device| !device.is_cpu());
        let buffer = memory.buffer().filter(|_| is_remote);
        let has_any = match buffer.and_then(|buffer| scanner::scan(kernel, &mut chain, buffer, size)) {
            Some(has_any) => has_any,
            None => memory.view(&mut chain, |bytes| any_not_finite(bytes, size))?,
        };
        let (finite, mut all) = (memory.contents_after_write().filter(|_| !has_any), lock(&FINITE));
        all.truncate(MAX_FINITE - 1);
        finite.into_iter().for_each(|contents| all.push_front((contents, size)));
        Ok(!has_any)
    }

    /// Gives an input that was spared the one thing that is known of it, which is that it was finite.
    fn supply_input(&self, contents: &mut dyn Contents) -> Result<(), String> {
        let scanned = self.scanned.filter(|_| self.was_finite);
        let Some((size, (memory, mut chain))) = scanned.zip(contents.on_device(self.part.memory)) else {
            return Ok(());
        };
        let mut bytes = memory.view(&mut chain, <[u8]>::to_vec)?;
        drop(chain);
        bytes.chunks_exact_mut(size).filter(|float| any_not_finite(float, size)).for_each(|float| float.fill(0));
        contents.supply(self.part.memory, &bytes)
    }
}

/// Whether the kernel with this description is sure not to read through a parameter.
fn never_reads(description: usize, parameter: usize) -> bool {
    static KNOWN: Mutex<BTreeMap<usize, Vec<bool>>> = Mutex::new(BTreeMap::new());
    let known = lock(&KNOWN).get(&description).cloned();
    let all = known.unwrap_or_else(|| {
        let all: Vec<bool> = ask::<Option<_>>(Request::NeverRead(description)).flatten().unwrap_or_default();
        lock(&KNOWN).insert(description, all.clone());
        all
    });
    all.get(parameter) == Some(&true)
}

struct Targets {
    kernel: Id,
    description: usize,
    targets: Vec<Target>,
}

impl Watch for Targets {
    fn inputs(&self) -> Inputs {
        if self.targets.is_empty() { Inputs::None } else { Inputs::Writable }
    }

    fn spares(&self, memory: usize) -> bool {
        let is_spare = |target: &Target| target.was_finite && never_reads(self.description, target.argument);
        self.targets.is_empty() || self.targets.iter().any(|target| target.part.memory == memory && is_spare(target))
    }

    fn examine(self: Box<Self>, contents: &mut dyn Contents) -> Result<Option<Bytes>, String> {
        let mut first = None;
        for target in self.targets {
            if target.is_finite(self.kernel, contents)? {
                continue;
            }
            target.supply_input(contents)?;
            let Target { argument, part, stride, floats, .. } = target;
            let (range, mut found) = (part.offset..part.offset + part.size, None);
            contents.compare(part.memory, &mut |before, after| {
                let (before, after) = (&before[range.clone()], &after[range.clone()]);
                let (places, value) = (|| written(before, after, stride, &floats), |(at, size)| &after[at..at + size]);
                let chosen = places().next().map(|first| places().find(|&place| is_nan(value(place))).unwrap_or(first));
                found = chosen.map(|place| {
                    let (value, count) = (value(place), places().count());
                    NotFinite { argument, offset: place.0, value: value.into(), count, is_nan: is_nan(value) }
                });
            })?;
            match found {
                Some(found) if found.is_nan => return Ok(Some(encode(&found))),
                found => first = first.or(found),
            }
        }
        Ok(first.as_ref().map(encode))
    }
}

/// Of a float that is not finite.
fn is_nan(value: &[u8]) -> bool {
    let bits = value.iter().rev().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
    let fraction = match value.len() {
        2 => 10,
        4 => 23,
        _ => 52,
    };
    bits.trailing_zeros() < fraction
}

fn of_image(image: &Image) -> Option<(usize, Vec<(usize, usize)>)> {
    let (_, size) = [(CL_HALF_FLOAT, 2), (CL_FLOAT, 4)].into_iter().find(|it| it.0 as usize == image.channel_type)?;
    Some((size, vec![(0, size)]))
}

/// Whether any float of a run that holds only floats of this size is not finite. It has no branch, and is vectorised.
fn any_not_finite(bytes: &[u8], size: usize) -> bool {
    macro_rules! any {
        ($type:ty, $exponent:literal) => {{
            // One more than the largest exponent carries into the sign.
            let next = |float| (<$type>::from_le_bytes(float) & $exponent) + (1 << <$type>::trailing_zeros($exponent));
            bytes.as_chunks().0.iter().fold(0, |all: $type, &float| all | next(float)).leading_zeros() == 0
        }};
    }
    match size {
        2 => any!(u16, 0x7c00),
        4 => any!(u32, 0x7f80_0000),
        _ => any!(u64, 0x7ff0_0000_0000_0000),
    }
}

/// The size of an element's floats, if they have one size and fill it.
fn dense(stride: usize, floats: &[(usize, usize)]) -> Option<usize> {
    let &(_, size) = floats.first()?;
    let is_dense = floats.iter().zip(0..).all(|(&it, index)| it == (index * size, size));
    (is_dense && floats.len() * size == stride).then_some(size)
}

/// The place of each float that is not finite, and that was something else before. Elements are `stride` bytes apart,
/// and the last may be cut short.
fn written<'a>(
    before: &'a [u8],
    after: &'a [u8],
    stride: usize,
    floats: &'a [(usize, usize)],
) -> impl Iterator<Item = (usize, usize)> {
    let (size, block) = (dense(stride, floats), 4096usize.next_multiple_of(stride));
    let suspect =
        after.chunks(block).enumerate().filter(move |(_, bytes)| size.is_none_or(|size| any_not_finite(bytes, size)));
    let elements = suspect.flat_map(move |(index, bytes)| (index * block..index * block + bytes.len()).step_by(stride));
    let places = elements.flat_map(move |start| floats.iter().map(move |&(offset, size)| (start + offset, size)));
    places.filter(|&(at, size)| {
        after.get(at..at + size).is_some_and(|now| any_not_finite(now, size) && now != &before[at..at + size])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(floats: &[f32]) -> Vec<u8> {
        floats.iter().flat_map(|float| float.to_le_bytes()).collect()
    }

    #[test]
    fn a_float_counts_only_if_the_launch_made_it_so() {
        let before = bytes(&[f32::NAN, 1.0, f32::INFINITY, 1.0, 1.0]);
        let after = bytes(&[f32::NAN, f32::MAX, f32::NAN, 2.0, f32::NEG_INFINITY]);
        assert_eq!(written(&before, &after, 4, &[(0, 4)]).collect::<Vec<_>>(), [(8, 4), (16, 4)]);
    }

    #[test]
    fn other_members_are_passed_over_and_a_last_element_that_is_cut_short_is_not() {
        let (before, after) = (bytes(&[0.0; 5]), bytes(&[0.0, f32::NAN, 0.0, f32::NAN, f32::NAN]));
        assert_eq!(written(&before, &after, 8, &[(0, 4)]).collect::<Vec<_>>(), [(16, 4)]);
    }

    #[test]
    fn every_half_and_many_wider_floats_are_judged_as_their_exponent_says() {
        for bits in 0..=u16::MAX {
            assert_eq!(any_not_finite(&bits.to_le_bytes(), 2), bits >> 10 & 31 == 31);
            let (single, double) = (f32::from_bits(u32::from(bits) << 16 | 1), f64::from_bits(u64::from(bits) << 48));
            assert_eq!(any_not_finite(&single.to_le_bytes(), 4), !single.is_finite());
            assert!(double.is_finite() || is_nan(&double.to_le_bytes()) == double.is_nan());
            assert_eq!(any_not_finite(&double.to_le_bytes(), 8), !double.is_finite());
        }
    }
}
