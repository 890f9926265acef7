//! A buffer or image after a replay: compared with a reference by element type, shown, or saved for NumPy.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::compare::{Comparison, Difference, Tally, Tolerance};
use crate::capture::outputs::write_whole;
use crate::error::problem::Problem;
use crate::error::{Error, IoContext, Result};
use crate::job::scratch::Scratch;
use crate::launch::data_files::{self, Contents};
use crate::launch::file::{Launch, Region, Value};
use crate::launch::npy;
use crate::types::datatype::DataType;
use crate::types::element::{Class, Element};
use crate::types::signature::Signature;

/// The place of an output's bytes.
#[derive(Clone, Debug)]
struct Data {
    file: PathBuf,
    offset: usize,
    /// It is kept for as long as the file may be read.
    folder: Arc<Scratch>,
}

/// The memory behind one argument, after the launch.
#[derive(Debug)]
pub struct Output {
    name: String,
    /// A number, a vector or a struct.
    datatype: DataType,
    /// How many of those one of the kernel's own elements is. A struct whose fields are not known is many bytes.
    stride: usize,
    /// An image's depth, height and width, as far as it has them.
    shape: Option<Vec<usize>>,
    size: usize,
    actual: Data,
    /// What it is compared with: at first, its recording.
    reference: Option<Data>,
    /// The launch's global size and offset.
    range: Vec<(usize, usize)>,
}

/// The outputs of a launch whose memories are in `folder`'s dumps. A buffer given twice is one output.
pub(super) fn all(launch: &Launch, signature: &Signature, folder: &Arc<Scratch>) -> Result<Vec<Output>> {
    let (description, dir) = (&launch.description, folder.dumps());
    let offsets = launch.offset().unwrap_or_default().iter().copied().chain(std::iter::repeat(0));
    let range: Vec<_> = launch.global().iter().copied().zip(offsets).collect();
    let (mut outputs, mut seen) = (Vec::new(), BTreeSet::new());
    for (parameter, argument) in description.paired(signature)? {
        let Some(key) = argument.value.memory_name() else { continue };
        let memory = &description.memory[key];
        let region = argument.value.region().unwrap_or(Region { offset: 0, size: memory.size });
        let image = if let Value::Image { over: Some(over), .. } = &argument.value {
            Some(over)
        } else {
            memory.image.as_ref()
        };
        if !seen.insert((key, region.offset, region.size)) {
            continue;
        }
        let datatype = image.map_or(parameter.datatype(), |image| DataType::Element(image.pixel()));
        let known = Some(datatype).filter(|datatype| !matches!(datatype, DataType::Opaque(_)));
        let known = known.filter(|datatype| datatype.size() <= region.size);
        let sides = |extent: [usize; 3]| extent.into_iter().rev().skip_while(|&side| side == 1).collect();
        let data = |file| Data { file, offset: region.offset, folder: folder.clone() };
        let recorded = memory.after.as_ref().map(|data| launch.locate_data(data)).transpose()?;
        outputs.push(Output {
            name: argument.name.clone(),
            stride: parameter.size.filter(|_| known.is_none()).unwrap_or(1).max(1),
            datatype: known.unwrap_or(DataType::Element(Element::BYTE)),
            shape: image
                .filter(|image| image.extent.iter().product::<usize>() * image.pixel().size() == region.size)
                .map(|image| sides(image.extent)),
            size: region.size,
            actual: data(dir.join(description.memory.keys().take_while(|other| *other != key).count().to_string())),
            reference: recorded.map(data),
            range: range.clone(),
        });
    }
    Ok(outputs)
}

impl Output {
    /// The argument's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether its values are structs with known fields.
    pub fn has_fields(&self) -> bool {
        matches!(self.datatype, DataType::Struct { .. })
    }

    /// The type by which it is shown and compared: that of its elements, or its struct where the fields are known.
    pub fn type_name(&self) -> String {
        match &self.datatype {
            DataType::Struct { name, .. } => name.clone(),
            DataType::Element(element) => element.to_string(),
            DataType::Opaque(_) => Element::BYTE.to_string(),
        }
    }

    /// How many whole values of that type it has. Any bytes after them count as one more in a comparison.
    pub fn length(&self) -> usize {
        self.size / self.datatype.size()
    }

    /// A type of which it holds a whole number, and that number.
    fn as_array(&self) -> (DataType, usize) {
        let scalar = match self.datatype {
            DataType::Element(element) => Some(DataType::Element(Element { lanes: 1, ..element })),
            _ => None,
        };
        let fitting = [self.datatype.clone()].into_iter().chain(scalar).find(|it| self.size.is_multiple_of(it.size()));
        let datatype = fitting.unwrap_or(DataType::Element(Element::BYTE));
        let length = self.size / datatype.size();
        (datatype, length)
    }

    fn open(&self, data: &Data) -> io::Result<impl Read + use<>> {
        let mut file = File::open(&data.file)?;
        file.seek(SeekFrom::Start(data.offset as u64))?;
        Ok(file.take(self.size as u64))
    }

    /// The first `count` values, as text.
    pub fn head(&self, count: usize) -> Result<Vec<String>> {
        let mut bytes = vec![0; count.min(self.length()) * self.datatype.size()];
        self.open(&self.actual).and_then(|mut file| file.read_exact(&mut bytes)).context("read", &self.actual.file)?;
        Ok(bytes.chunks(self.datatype.size()).map(|value| self.datatype.format(value)).collect())
    }

    /// The index of the kernel's own element that holds one of those values.
    pub(crate) fn own_index(&self, index: usize) -> usize {
        index / self.stride
    }

    /// Gives each output that is named its data file as the reference.
    pub fn expect_all(outputs: &mut [Self], files: &[(String, PathBuf)]) -> Result<()> {
        let names: Vec<_> = outputs.iter().map(|output| output.name.clone()).collect();
        for (name, file) in files {
            let output = outputs.iter_mut().find(|output| output.name == *name);
            output.ok_or_else(|| Problem::NoSuchOutput { name: name.clone(), names: names.clone() })?.expect(file)?;
        }
        Ok(())
    }

    /// Makes a data file the reference. Its numbers are converted to the element's type.
    pub fn expect(&mut self, file: &Path) -> Result<()> {
        let datatype = if self.stride == 1 { self.as_array().0 } else { DataType::Opaque(self.stride) };
        let (reference, offset, size) = match data_files::open(file, &self.name, &datatype)
            .map_err(Problem::InvalidLaunch)?
        {
            Contents::InFile { offset, size } => (file.to_owned(), offset, size),
            Contents::Converted(bytes) => {
                let copy = self.actual.file.with_extension(format!("{}-{}.expected", self.actual.offset, self.size));
                std::fs::write(&copy, &bytes).context("write", &copy)?;
                (copy, 0, bytes.len())
            }
        };
        if size != self.size {
            let [theirs, ours] = [size, self.size].map(|size| size as f64 / self.datatype.size() as f64);
            let problem = format!("has {theirs} elements of {}, and {} has {ours}", self.type_name(), self.name);
            return Err(Error::Format { path: file.into(), problem });
        }
        self.reference = Some(Data { file: reference, offset, folder: self.actual.folder.clone() });
        Ok(())
    }

    /// Makes the reference what another replay of the same launch gave for this argument.
    pub fn expect_same_as(&mut self, others: &[Output]) {
        let same = others.iter().find(|output| output.name == self.name && output.size == self.size);
        self.reference = same.map(|output| output.actual.clone());
    }

    /// Takes the reference that another replay of the same launch has for this argument.
    pub(crate) fn share_reference(&mut self, others: &[Output]) {
        let same = others.iter().find(|output| output.name == self.name && output.size == self.size);
        self.reference = same.and_then(|output| output.reference.clone());
    }

    pub(crate) fn datatype(&self) -> &DataType {
        &self.datatype
    }

    pub(crate) fn bytes(&self) -> Result<Vec<u8>> {
        self.read(&self.actual)
    }

    /// Those of its reference, or else its own.
    pub(crate) fn reference_bytes(&self) -> Result<Vec<u8>> {
        self.read(self.reference.as_ref().unwrap_or(&self.actual))
    }

    fn read(&self, data: &Data) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.size];
        self.open(data).and_then(|mut file| file.read_exact(&mut bytes)).context("read", &data.file).map(|()| bytes)
    }

    pub(crate) fn holds_integers(&self) -> bool {
        self.datatype.scalars().iter().all(|(_, scalar)| scalar.class != Class::Float)
    }

    /// What rounding may do to its floats: a share of each value, and the same share of a typical one for those that
    /// cancel. `is_inexact` is whether the kernel may use functions that give up precision for speed.
    pub(crate) fn rounding(&self, is_inexact: bool) -> Result<Tolerance> {
        const SAMPLED: usize = 1024;
        let mut floats = self.datatype.scalars();
        floats.retain(|(_, scalar)| scalar.class == Class::Float);
        let relative = match floats.iter().map(|(_, scalar)| scalar.size).min() {
            None => return Ok(Tolerance::default()),
            Some(2) => 2e-2,
            Some(_) if is_inexact => 4e-3,
            Some(4) => 1e-4,
            Some(_) => 1e-10,
        };
        let (data, mut element) = (self.reference.as_ref().unwrap_or(&self.actual), vec![0; self.datatype.size()]);
        let (file, mut sizes) = (File::open(&data.file).context("read", &data.file)?, Vec::new());
        // An odd step does not keep to one column of a matrix.
        for index in (0..self.length()).step_by((self.length() / SAMPLED) | 1) {
            file.read_exact_at(&mut element, (data.offset + index * self.datatype.size()) as u64)
                .context("read", &data.file)?;
            sizes.extend(floats.iter().map(|&(at, scalar)| scalar.decode(&element[at..]).as_f64().abs()));
        }
        // A marker, such as a huge distance for "not reached", counts once.
        sizes.retain(|size| size.is_normal());
        sizes.sort_by(f64::total_cmp);
        sizes.dedup();
        let typical = sizes.get(sizes.len().saturating_sub(1) / 2).unwrap_or(&0.0);
        // A device may flush to zero what is below the smallest normal number.
        let absolute = (relative * typical).max(if relative > 1e-10 { f32::MIN_POSITIVE.into() } else { 0.0 });
        Ok(Tolerance { ulps: 4, relative, absolute, is_for_floats: true })
    }

    /// Compares with the reference, if there is one.
    pub fn compare_within(&self, tolerance: Tolerance) -> Result<Option<Comparison>> {
        let Some(reference) = &self.reference else { return Ok(None) };
        let mut tally = Tally::new(&self.datatype, tolerance);
        let files = self.open(reference).and_then(|then| Ok((then, self.open(&self.actual)?)));
        let add = |at, then: &[u8], now: &[u8]| tally.add(at, then, now);
        files
            .and_then(|files| data_files::in_step(files, self.datatype.size(), add))
            .context("compare with", &reference.file)?;
        let fields = self.datatype.fields();
        Ok(Some(tally.finish(|index, offset, then, now| {
            if index == self.length() {
                let [recorded, replayed] = [then, now].map(|bytes| format!("bytes {bytes:02x?}"));
                return Difference { index, field: None, recorded, replayed, work_item: None };
            }
            let field = &fields[fields.partition_point(|field| field.offset <= offset) - 1];
            let [recorded, replayed] = [then, now].map(|value| field.element.format(field.bytes(value)));
            let field = Some(field.name.clone()).filter(|name| !name.is_empty());
            Difference { index, field, recorded, replayed, work_item: self.writer(index) }
        })))
    }

    fn writer(&self, index: usize) -> Option<Vec<usize>> {
        let items = self.range.iter().try_fold(1usize, |product, (size, _)| product.checked_mul(*size))?;
        let (index, length) = (index / self.stride, self.length() / self.stride);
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

    /// Writes it as a NumPy array. A vector's lanes are the last axis, and a vector of three keeps its padding. Structs
    /// are records.
    pub fn save_npy(&self, path: &Path) -> Result<()> {
        let (datatype, length) = self.as_array();
        let header = npy::header(&datatype, &self.shape.clone().unwrap_or(vec![length]));
        write_whole(path, |file| {
            file.write_all(&header)?;
            io::copy(&mut self.open(&self.actual)?, file).map(drop)
        })
    }
}
