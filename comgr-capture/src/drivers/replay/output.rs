//! A buffer or image after a replay: compared with its recording by element type, shown, or saved for NumPy.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use crate::data::element::{Class, Element, Scalar};
use crate::data::error::{IoContext, Result};
use crate::data::folder;
use crate::data::launch::data_files;
use crate::data::launch::file::{Launch, Region, Value};
use crate::data::scratch::Scratch;
use crate::data::signature::Signature;
use crate::data::staging::write_whole;

/// How many differences are kept.
const MAX_DIFFERENCES: usize = 5;

/// The memory behind one argument, after the launch.
#[derive(Debug)]
pub struct Output {
    name: String,
    element: Element,
    /// How many of [`Self::element`] one of the kernel's own elements is. A struct is many bytes.
    stride: usize,
    /// An image's depth, height and width, as far as it has them.
    shape: Option<Vec<usize>>,
    region: Region,
    actual: PathBuf,
    /// It holds that file.
    _folder: Arc<Scratch>,
    recorded: Option<PathBuf>,
    /// The launch's global size and offset.
    range: Vec<(usize, usize)>,
}

/// How an output compares with its recording.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// How many elements differ.
    pub differing: usize,
    /// The first few.
    pub first: Vec<Difference>,
}

/// One element that differs.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Its index in the argument.
    pub index: usize,
    /// Its value in the recording.
    pub recorded: String,
    /// Its value now.
    pub replayed: String,
    /// The work-item that wrote it, if work-items write consecutive elements in order, as most do.
    pub work_item: Option<Vec<usize>>,
}

/// The outputs of a launch whose memories are in `folder`'s dumps. A buffer given twice is one output.
pub(super) fn all(launch: &Launch, signature: &Signature, folder: &Arc<Scratch>) -> Result<Vec<Output>> {
    let (description, dir) = (&launch.description, folder.dumps());
    let offsets = launch.offset().unwrap_or_default().iter().copied().chain(std::iter::repeat(0));
    let range: Vec<_> = launch.global().iter().copied().zip(offsets).collect();
    let (mut outputs, mut seen) = (Vec::new(), BTreeSet::new());
    for (argument, parameter) in description.arguments.iter().zip(&signature.parameters) {
        let (key, region) = match &argument.value {
            Value::Buffer { memory, region } => (memory, *region),
            Value::Image { memory } => (memory, None),
            _ => continue,
        };
        let memory = &description.memory[key];
        let region = region.unwrap_or(Region { offset: 0, size: memory.size });
        if !seen.insert((key, region.offset, region.size)) {
            continue;
        }
        let fits = |element: &Element| {
            region.size.is_multiple_of(element.size()) && region.offset.is_multiple_of(element.size())
        };
        let element = memory.image.as_ref().map(|image| image.pixel()).or(parameter.element).filter(fits);
        let sides = |extent: [usize; 3]| extent.into_iter().rev().skip_while(|&side| side == 1).collect();
        outputs.push(Output {
            name: argument.name.clone(),
            element: element.unwrap_or(Element::BYTE),
            stride: parameter.size.filter(|_| element.is_none()).unwrap_or(1).max(1),
            shape: memory.image.as_ref().map(|image| sides(image.extent)),
            region,
            actual: dir.join(description.memory.keys().take_while(|other| *other != key).count().to_string()),
            _folder: folder.clone(),
            recorded: memory.after.as_ref().map(|data| folder::locate(launch.dir(), &data.file)).transpose()?,
            range: range.clone(),
        });
    }
    Ok(outputs)
}

/// Whether two values are within `ulps` of each other. Integers must be equal, and any NaN equals any other.
fn close(scalar: Scalar, a: &[u8], b: &[u8], ulps: u64) -> bool {
    let (x, y) = (scalar.decode(a).as_f64(), scalar.decode(b).as_f64());
    if scalar.class != Class::Float || !x.is_finite() || !y.is_finite() {
        return a == b || x.is_nan() && y.is_nan();
    }
    // Floats of one sign are ordered as their bits are.
    let sign = 1u64 << (8 * scalar.size - 1);
    let ordinal = |bits: u64| if bits & sign == 0 { i128::from(bits) } else { -i128::from(bits ^ sign) };
    ordinal(scalar.bits(a)).abs_diff(ordinal(scalar.bits(b))) <= ulps.into()
}

impl Output {
    /// The argument's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its elements. A buffer of structs is one of `uchar`.
    pub fn element(&self) -> Element {
        self.element
    }

    /// How many elements it has.
    pub fn elements(&self) -> usize {
        self.region.size / self.element.size()
    }

    fn lanes<'a>(&self, element: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        element.chunks(self.element.scalar.size).take(self.element.lanes)
    }

    fn format(&self, element: &[u8]) -> String {
        let lanes = self.lanes(element).map(|lane| self.element.scalar.format(lane)).collect::<Vec<_>>().join(", ");
        if self.element.lanes == 1 { lanes } else { format!("({lanes})") }
    }

    fn open(&self, path: &Path) -> io::Result<impl Read + use<>> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(self.region.offset as u64))?;
        Ok(file.take(self.region.size as u64))
    }

    /// The first `count` elements, as text.
    pub fn head(&self, count: usize) -> Result<Vec<String>> {
        let mut bytes = vec![0; count.min(self.elements()) * self.element.size()];
        self.open(&self.actual).and_then(|mut file| file.read_exact(&mut bytes)).context("read", &self.actual)?;
        Ok(bytes.chunks(self.element.size()).map(|element| self.format(element)).collect())
    }

    /// Compares with the recording, if there is one. Floats may differ by `ulps` units in the last place.
    pub fn compare(&self, ulps: u64) -> Result<Option<Comparison>> {
        let Some(recorded) = &self.recorded else { return Ok(None) };
        let (size, mut comparison) = (self.element.size(), Comparison::default());
        let visit = |offset: usize, then: &[u8], now: &[u8]| {
            let pairs = then.chunks(size).zip(now.chunks(size)).take(if then == now { 0 } else { usize::MAX });
            for (index, (then, now)) in (offset / size..).zip(pairs) {
                if self.lanes(then).zip(self.lanes(now)).all(|(a, b)| close(self.element.scalar, a, b, ulps)) {
                    continue;
                }
                comparison.differing += 1;
                if comparison.first.len() < MAX_DIFFERENCES {
                    let (recorded, replayed) = (self.format(then), self.format(now));
                    comparison.first.push(Difference { index, recorded, replayed, work_item: self.writer(index) });
                }
            }
        };
        let files = self.open(recorded).and_then(|then| Ok((then, self.open(&self.actual)?)));
        files.and_then(|(then, now)| data_files::in_step(then, now, visit)).context("compare with", recorded)?;
        Ok(Some(comparison))
    }

    fn writer(&self, index: usize) -> Option<Vec<usize>> {
        let items = self.range.iter().try_fold(1usize, |product, (size, _)| product.checked_mul(*size))?;
        let (index, length) = (index / self.stride, self.elements() / self.stride);
        let mut rest = match self.range[..] {
            // With an offset, a kernel still indexes by its global id.
            [(_, offset @ 1..)] if length > items => index.checked_sub(offset)?,
            _ if length.is_multiple_of(items) && length > 0 => index / (length / items),
            _ => index,
        };
        // An image's rows may be shorter than the range's, which is often rounded up.
        let mut sides = self.shape.iter().flatten().rev().copied();
        if self.shape.is_some() {
            rest = index;
        }
        let mut coordinate = |&(size, offset): &(usize, usize)| {
            let side = sides.next().unwrap_or(size);
            let at = rest % side;
            rest /= side;
            (at < size).then_some(at + offset)
        };
        let id = self.range.iter().map(&mut coordinate).collect::<Option<_>>()?;
        (rest == 0).then_some(id)
    }

    /// Writes it as a NumPy array. A vector's lanes are the last axis, and a vector of three keeps its padding.
    pub fn save_npy(&self, path: &Path) -> Result<()> {
        let scalar = self.element.scalar;
        let lanes = Some(self.element.size() / scalar.size).filter(|&lanes| lanes > 1);
        let shape = self.shape.clone().unwrap_or(vec![self.elements()]).into_iter().chain(lanes);
        let shape: String = shape.map(|side| format!("{side},")).collect();
        let kind = match scalar.class {
            Class::Signed => 'i',
            Class::Unsigned => 'u',
            Class::Float => 'f',
        };
        // Format 1.0: the magic, the header's length, and the header, padded so that the data starts at byte 128.
        let header = format!("{{'descr': '<{kind}{}', 'fortran_order': False, 'shape': ({shape})}}", scalar.size);
        write_whole(path, |file| {
            file.write_all(&[b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes()].concat())?;
            io::copy(&mut self.open(&self.actual)?, file).map(drop)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_compared_in_units_of_the_last_place() {
        let float = Element::parse("float").unwrap().scalar;
        let within = |a: f32, b: f32, ulps| close(float, &a.to_le_bytes(), &b.to_le_bytes(), ulps);
        assert!(within(1.0, 1f32.next_up().next_up(), 2) && !within(1.0, 1f32.next_up().next_up(), 1));
        assert!(within(0f32.next_up(), 0f32.next_down(), 2) && within(0.0, -0.0, 0));
        assert!(within(f32::NAN, -f32::NAN, 0) && !within(f32::NAN, 1.0, u64::MAX));
        assert!(!within(f32::MAX, f32::INFINITY, 4));
        assert!(!close(Element::parse("int").unwrap().scalar, &[1, 0, 0, 0], &[2, 0, 0, 0], 4));
    }
}
