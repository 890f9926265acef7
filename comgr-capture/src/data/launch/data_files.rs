//! Data files of users: NumPy's `.npy`, tables as text, and raw bytes.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use crate::data::element::{Class, Element, Scalar};

/// The largest buffer that is made from a description or a file.
pub(super) const MAX_BUFFER: usize = 4 << 30;

/// Reads two streams of one size side by side, giving `visit` the offset and a run of each. Runs hold whole elements.
pub(crate) fn in_step(
    mut a: impl Read,
    mut b: impl Read,
    mut visit: impl FnMut(usize, &[u8], &[u8]),
) -> io::Result<()> {
    const RUN: usize = 1 << 18;
    let (mut from_a, mut from_b) = (Vec::with_capacity(RUN), vec![0; RUN]);
    for offset in (0..).step_by(RUN) {
        from_a.clear();
        let length = a.by_ref().take(RUN as u64).read_to_end(&mut from_a)?;
        if length == 0 {
            break;
        }
        b.read_exact(&mut from_b[..length])?;
        visit(offset, &from_a, &from_b[..length]);
    }
    Ok(())
}

/// A file's contents as elements. An `.npy` file, known by its content, is converted to the element's type.
pub(crate) fn read(path: &Path, element: Option<Element>) -> Result<Vec<u8>, String> {
    let problem = |problem: &dyn std::fmt::Display| format!("{}: {problem}", path.display());
    let metadata = path.metadata().map_err(|error| problem(&error))?;
    if !metadata.is_file() || metadata.len() > MAX_BUFFER as u64 {
        return Err(problem(&format!("is not a file of at most {} GiB", MAX_BUFFER >> 30)));
    }
    let bytes = fs::read(path).map_err(|error| problem(&error))?;
    if bytes.starts_with(b"\x93NUMPY") {
        return from_npy(&bytes, element).map_err(|error| problem(&error));
    }
    match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
        Some("npy" | "npz") => Err(problem(&"is not in the .npy format; write it with numpy.save")),
        Some("csv" | "tsv" | "txt") => {
            let element = element.ok_or_else(|| problem(&"is text, which cannot fill a struct; save it as .npy"))?;
            super::table::numbers(&bytes).and_then(|numbers| element.encode(numbers)).map_err(|error| problem(&error))
        }
        _ => Ok(bytes),
    }
}

fn from_npy(mut bytes: &[u8], element: Option<Element>) -> Result<Vec<u8>, String> {
    let header = NpyHeader::from_reader(&mut bytes).map_err(|error| format!("its header is damaged: {error}"))?;
    if header.order() == Order::Fortran && header.shape().iter().filter(|&&side| side > 1).count() > 1 {
        return Err("is in Fortran order; save numpy.ascontiguousarray(array)".into());
    }
    let dtype = header.dtype();
    let width = dtype.num_bytes().ok_or("holds Python objects, not numbers")?;
    let size = usize::try_from(header.len()).ok().and_then(|length| length.checked_mul(width));
    let data = size.and_then(|size| bytes.get(..size)).ok_or("is shorter than its header says; copy it again")?;

    // Records, and bytes that are meant for a struct, are taken as they lie.
    let DType::Plain(plain) = &dtype else { return Ok(data.to_vec()) };
    let Some(element) = element else {
        let is_raw = width == 1 || plain.type_char() == TypeChar::RawData;
        let cure = "save an array of records with its fields, or array.view(numpy.uint8) if those are its bytes";
        return is_raw
            .then(|| data.to_vec())
            .ok_or(format!("holds numbers of type {plain}, and the kernel takes a struct; {cure}"));
    };
    let class = match plain.type_char() {
        TypeChar::Int => Some((Class::Signed, width)),
        TypeChar::Uint | TypeChar::Bool => Some((Class::Unsigned, width)),
        TypeChar::Float => Some((Class::Float, width)),
        TypeChar::Complex => Some((Class::Float, width / 2)),
        _ => None,
    };
    let scalar = class.and_then(|(class, size)| Scalar::find(class, size));
    let scalar = scalar.ok_or_else(|| format!("has the type {plain}, which OpenCL lacks"))?;
    let numbers = data.chunks_exact(scalar.size).map(|value| match plain.endianness() {
        Endianness::Big => scalar.decode(&value.iter().rev().copied().collect::<Vec<_>>()),
        _ => scalar.decode(value),
    });
    // Vectors of three may come with their padding.
    let padded = element.lanes == 3 && header.shape().last() == Some(&4);
    Element { lanes: if padded { 4 } else { element.lanes }, ..element }.encode(numbers)
}
