//! Offload bundles, as clang's "Clang Offload Bundler" describes them: one code object for each target.

use super::cursor::Cursor;
use super::{FormatReader, compressed_bundle};
use crate::Object;
use crate::checker::{Checker, Part};
use crate::read_error::{ReadError, Result};

pub static FORMAT: FormatReader = FormatReader {
    recognises: |head| head.starts_with(MAGIC) || compressed_bundle::recognises(head),
    check,
    program_binary: None,
};

pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// Checks one bundle, or several joined back to back as a linker leaves them. Any of them may be compressed.
pub fn check(input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    let mut bundles = split(input.bytes, checker);
    if let [Ok(only)] = bundles[..] {
        return if only.starts_with(MAGIC) { open(input, checker) } else { compressed_bundle::open(input, checker) };
    }
    if let [Err(_)] = bundles[..] {
        return bundles.remove(0).map(|_| Vec::new());
    }
    let part = |index: usize, bytes| input.member(&format!("bundle {}", index + 1), bytes);
    let sound = bundles.iter().enumerate().filter_map(|(index, bundle)| Some(part(index, bundle.as_ref().ok()?)));
    let mut objects = checker.check_all(&sound.collect::<Vec<_>>());
    for (index, bundle) in bundles.iter().enumerate() {
        if let Err(failure) = bundle {
            objects.extend(checker.refuse(&part(index, &[]), failure));
        }
    }
    Ok(objects)
}

/// The bundles in `bytes`. After a damaged one, the search goes on at the next magic string.
fn split<'a>(mut bytes: &'a [u8], checker: &Checker<'_>) -> Vec<Result<&'a [u8]>> {
    /// After this many damaged bundles the rest is given up, as each attempt may read far ahead.
    const MAX_FAILURES: usize = 16;
    let mut bundles = Vec::new();
    let mut failures = 0;
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        bytes = &bytes[start..];
        let size = if bytes.starts_with(MAGIC) {
            size(bytes)
        } else if compressed_bundle::recognises(bytes) {
            compressed_bundle::size(bytes, checker)
        } else {
            Err(ReadError::damaged("there is no offload bundle where one should start"))
        };
        let next = size.clone().unwrap_or_else(|_| {
            failures += 1;
            let find = |magic| memchr::memmem::find(&bytes[1..], magic).map(|at| at + 1);
            let next = [MAGIC, compressed_bundle::MAGIC].into_iter().filter_map(find).min();
            next.filter(|_| failures < MAX_FAILURES).unwrap_or(bytes.len())
        });
        bundles.push(size.map(|size| &bytes[..size]));
        bytes = &bytes[next..];
    }
    bundles
}

struct BundleEntry<'a> {
    id: &'a [u8],
    start: u64,
    size: u64,
}

/// The entries of the bundle that starts `bytes`, and the size of its header.
fn entries(bytes: &[u8]) -> Result<(Vec<BundleEntry<'_>>, usize)> {
    let mut cursor = Cursor::new(bytes, "the header of the offload bundle");
    cursor.take(MAGIC.len() as u64)?;
    let mut entries = Vec::new();
    for _ in 0..cursor.number(8)? {
        let entry = BundleEntry { start: cursor.number(8)?, size: cursor.number(8)?, id: cursor.counted(8)? };
        if !(1..=256).contains(&entry.id.len()) {
            return Err(ReadError::damaged("an entry of the offload bundle has no valid ID"));
        }
        entries.push(entry);
    }
    Ok((entries, bytes.len() - cursor.rest.len()))
}

/// How much of `bytes` the bundle at their start takes. One that is cut short takes them all.
fn size(bytes: &[u8]) -> Result<usize> {
    let (entries, header) = entries(bytes)?;
    let end = |entry: &BundleEntry<'_>| usize::try_from(entry.start.saturating_add(entry.size)).unwrap_or(usize::MAX);
    let size = entries.iter().map(end).fold(header, usize::max);
    let followed = || memchr::memmem::find(&bytes[header..], MAGIC).is_some();
    if size > bytes.len() && followed() {
        return Err(ReadError::damaged("an entry of the offload bundle lies past the end of the file"));
    }
    Ok(size.min(bytes.len()))
}

/// The size of the bundle that starts `bytes`, if it has entries and they are all there.
pub fn embedded_size(bytes: &[u8]) -> Option<usize> {
    let (entries, header) = entries(bytes).ok().filter(|(entries, _)| !entries.is_empty())?;
    let end = |entry: &BundleEntry<'_>| usize::try_from(entry.start.checked_add(entry.size)?).ok();
    entries.iter().try_fold(header, |size, entry| Some(size.max(end(entry)?))).filter(|&size| size <= bytes.len())
}

fn open(input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    let mut parts = Vec::new();
    let mut refused = Vec::new();
    let mut room = input.bytes.len();
    for entry in entries(input.bytes)?.0 {
        let mut cursor = Cursor::new(input.bytes, "the offload bundle");
        match cursor.take(entry.start).and_then(|_| cursor.take(entry.size)) {
            Ok(bytes) => {
                room =
                    room.checked_sub(bytes.len()).ok_or_else(|| ReadError::damaged("the bundle's entries overlap"))?;
                parts.push(part(input, entry.id, bytes));
            }
            Err(failure) => refused.extend(checker.refuse(&part(input, entry.id, &[]), &failure)),
        }
    }
    parts.retain(|part| part.target.is_some() || !part.bytes.is_empty());
    let mut objects = checker.check_all(&parts);
    objects.append(&mut refused);
    Ok(objects)
}

/// The part of `input` with the bundle entry ID `id`, such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
pub fn part<'a>(input: &Part<'_>, id: &[u8], bytes: &'a [u8]) -> Part<'a> {
    let id = String::from_utf8_lossy(id);
    if id.starts_with("host-") {
        return input.member("host", bytes);
    }
    let processor = ["-gfx", "-sm_"].iter().find_map(|start| id.find(start));
    let target = processor.map_or(&*id, |at| &id[at + 1..]);
    input.member(target, bytes).for_target(target)
}
