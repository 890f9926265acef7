//! Data files of users: NumPy's `.npy` and `.npz`, tables as text, and raw bytes.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rawzip::{CompressionMethod, ZipArchive};

use super::npy::{self, Header};
use crate::files::text::decode_lossy;
use crate::types::datatype::DataType;

/// The largest buffer that is made from a description or a file.
pub(super) const MAX_BUFFER: usize = 4 << 30;

/// Reads two streams of one size side by side, giving `visit` the offset and a run of each. Runs hold whole `unit`s.
pub(crate) fn in_step(
    (mut a, mut b): (impl Read, impl Read),
    unit: usize,
    mut visit: impl FnMut(usize, &[u8], &[u8]),
) -> io::Result<()> {
    let run = (1usize << 18).next_multiple_of(unit);
    let (mut from_a, mut from_b) = (Vec::with_capacity(run), vec![0; run]);
    for offset in (0..).step_by(run) {
        from_a.clear();
        let length = a.by_ref().take(run as u64).read_to_end(&mut from_a)?;
        if length == 0 {
            break;
        }
        b.read_exact(&mut from_b[..length])?;
        visit(offset, &from_a, &from_b[..length]);
    }
    Ok(())
}

/// A file's data as values of a type.
pub(crate) enum Contents {
    /// They lie in the file just as the kernel has them.
    InFile {
        offset: usize,
        size: usize,
    },
    Converted(Vec<u8>),
}

/// `FILE`, or `FILE.npz:ARRAY`.
pub(crate) fn split(path: &Path) -> (PathBuf, Option<&str>) {
    let parts = path.to_str().and_then(|text| text.rsplit_once(':')).filter(|_| !path.exists());
    let parts = parts.filter(|(file, _)| file.to_lowercase().ends_with(".npz"));
    parts.map_or((path.into(), None), |(file, array)| (file.into(), Some(array)))
}

/// The contents of a file that is meant for the argument `name`. An `.npy` file is known by its content.
pub(crate) fn open(path: &Path, name: &str, datatype: &DataType) -> Result<Contents, String> {
    let (path, array) = split(path);
    let text = |error: io::Error| error.to_string();
    let contents = || {
        let size =
            path.metadata().map_err(text).map(|metadata| metadata.is_file().then_some(metadata.len() as usize))?;
        let size = size.filter(|&size| size <= MAX_BUFFER);
        let size = size.ok_or_else(|| format!("is not a file of at most {} GiB", MAX_BUFFER >> 30))?;
        let (mut file, mut start) = (File::open(&path).map_err(text)?, [0; npy::MAGIC.len()]);
        if file.read_exact(&mut start).is_ok() && start == npy::MAGIC {
            let header = Header::read(start.chain(&file))?;
            let offset = file.stream_position().map_err(text)? as usize;
            if header.is_laid_out_as(datatype) && size.checked_sub(offset) >= Some(header.size) {
                return Ok(Contents::InFile { offset, size: header.size });
            }
            return from_npy(&header, file, datatype).map(Contents::Converted);
        }
        match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
            Some("npy") => Err("is not in the .npy format; write it with numpy.save".into()),
            Some("npz") => from_npz(&fs::read(&path).map_err(text)?, array, name, datatype).map(Contents::Converted),
            Some("csv" | "tsv" | "txt") => {
                let table = fs::read(&path).map_err(text)?;
                datatype.encode(super::table::numbers(&decode_lossy(&table))?).map(Contents::Converted)
            }
            _ => Ok(Contents::InFile { offset: 0, size }),
        }
    };
    contents().map_err(|problem: String| format!("{}: {problem}", path.display()))
}

/// As [`open`], in memory.
pub(crate) fn read(path: &Path, name: &str, datatype: &DataType) -> Result<Vec<u8>, String> {
    match open(path, name, datatype)? {
        Contents::Converted(bytes) => Ok(bytes),
        Contents::InFile { offset, size } => {
            let mut bytes = vec![0; size];
            let read = File::open(path).and_then(|file| file.read_exact_at(&mut bytes, offset as u64));
            read.map(|()| bytes).map_err(|error| format!("{}: {error}", path.display()))
        }
    }
}

/// `rest` is what follows the header.
fn from_npy(header: &Header, rest: impl Read, datatype: &DataType) -> Result<Vec<u8>, String> {
    if header.size > MAX_BUFFER {
        return Err(format!("says that it holds more than the limit of {} GiB", MAX_BUFFER >> 30));
    }
    let mut data = Vec::new();
    // A byte more, so that an archive's reader comes to its checksum.
    rest.take(header.size as u64 + 1).read_to_end(&mut data).map_err(|error| format!("is damaged: {error}"))?;
    if data.len() < header.size {
        return Err("is shorter than its header says; copy it again".into());
    }
    data.truncate(header.size);
    if header.is_laid_out_as(datatype) { Ok(data) } else { header.convert(&data, datatype) }
}

/// The array that is `chosen`, else the only one, else the one that has the argument's `name`.
fn from_npz(bytes: &[u8], chosen: Option<&str>, name: &str, datatype: &DataType) -> Result<Vec<u8>, String> {
    let damaged = |error: rawzip::Error| format!("is not in the .npz format ({error}); write it with numpy.savez");
    let archive = ZipArchive::from_slice(bytes).map_err(damaged)?;
    let records = archive.entries().collect::<Result<Vec<_>, _>>().map_err(damaged)?;
    let names = records.iter().map(|record| String::from_utf8_lossy(record.file_path().as_bytes()).into_owned());
    let names: Vec<_> = names.map(|name| name.trim_end_matches(".npy").to_owned()).collect();
    let named = names.iter().position(|own| own == chosen.unwrap_or(name));
    let Some(place) = named.or((chosen.is_none() && names.len() == 1).then_some(0)) else {
        let (wanted, all) = (chosen.unwrap_or(name), names.join(", "));
        return Err(format!("has no array {wanted:?}; name one of these after a colon, as in FILE.npz:ARRAY: {all}"));
    };
    let entry = archive.get_entry(records[place].wayfinder()).map_err(damaged)?;
    let unpacked: Box<dyn Read> = match records[place].compression_method() {
        CompressionMethod::STORE => Box::new(entry.data()),
        CompressionMethod::DEFLATE => Box::new(flate2::bufread::DeflateDecoder::new(entry.data())),
        other => return Err(format!("is compressed by method {other}, which NumPy does not use")),
    };
    let mut member = entry.verifying_reader(unpacked);
    from_npy(&Header::read(&mut member)?, member, datatype)
}
