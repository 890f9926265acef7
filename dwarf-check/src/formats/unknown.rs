//! Files that no format recognises by their start. They may hold kernels all the same.

use super::{embedded, ptx, zip};
use crate::Object;
use crate::checker::{Checker, Part};
use crate::read_error::{ReadError, Result};
use crate::unpack::Codec;

pub fn check(input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    // A licence may fill more than the head of a file.
    if (ptx::FORMAT.recognises)(input.bytes) {
        return (ptx::FORMAT.check)(input, checker);
    }
    if let Some(start) = installer_payload(input.bytes) {
        return Ok(embedded::check_joined(input, start, checker));
    }
    Ok(embedded::check(input, std::iter::once(0..input.bytes.len()), checker))
}

/// Where the archive starts that a shell script unpacks from itself, as makeself's and conda's installers do.
fn installer_payload(bytes: &[u8]) -> Option<usize> {
    let mut starts = memchr::memchr_iter(b'\n', bytes.strip_prefix(b"#!")?).map(|end| end + 3);
    starts.find(|&start| Codec::of(&bytes[start..]).is_some() || (zip::FORMAT.recognises)(&bytes[start..]))
}

/// Why a file in no known format cannot be taken for one without kernels, if its name says that it has some.
pub fn belies_its_name(path: &str, bytes: &[u8]) -> Option<ReadError> {
    /// Files of other kinds go by these too, such as the linker scripts that are called `.so`.
    const LIKELY: &[&str] = &["so", "o", "a", "co", "bc", "ptx", "spv", "zip", "tar", "tgz", "gz", "xz", "zst", "bz2"];
    const CERTAIN: &[&str] = &["hsaco", "hipfb", "cubin", "fatbin", "kpack", "whl", "deb", "rpm", "conda"];
    /// Compression that has no magic number to know it by.
    const UNMARKED: &[&str] = &["zlib", "zz", "br", "lzma"];

    let name = path.trim_end_matches(')').trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let extension = [path.trim_end_matches(')'), name].into_iter().filter_map(|name| Some(name.rsplit_once('.')?.1));
    let extension = extension
        .enumerate()
        .find(|(index, extension)| {
            [LIKELY, CERTAIN, UNMARKED].concat().contains(extension) && (*index == 0 || *extension == "so")
        })?
        .1;
    let what = match bytes {
        [] => "it is empty",
        _ if bytes.starts_with(b"version https://git-lfs") => "it is only a pointer of Git LFS",
        _ if bytes.iter().take(super::HEAD).all(|&byte| byte == 0) && extension != "tar" => "it starts with zeros",
        _ if crate::elf::MAGIC.starts_with(bytes) => "it is cut short",
        _ if UNMARKED.contains(&extension) => {
            return Some(ReadError::Unsupported(format!("it is compressed as .{extension}, which is not read")));
        }
        _ if CERTAIN.contains(&extension) => "it is in no known format",
        _ => return None,
    };
    Some(ReadError::Damaged(format!("a .{extension} file may hold kernels, but {what}")))
}
