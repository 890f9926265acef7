//! One call of `check`: the walk down through containers, and what its branches share.

use std::borrow::Cow;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use crate::read_error::{ReadError, Result};
use crate::sources::SourceCache;
use crate::unpack::Unpacker;
use crate::{Object, Options, SkipReason, Skipped};

/// How many containers may lie around a code object. An archive of objects with compressed bundles needs four.
pub const MAX_DEPTH: usize = 8;
/// The longest name of a member. Members can share one long name, which would then be copied for each.
pub const MAX_NAME: usize = 4096;

/// The input, or a part found inside it.
#[derive(Clone)]
pub struct Part<'a> {
    pub path: String,
    pub bytes: &'a [u8],
    /// The target that the container says this part is for. Such a part must hold device code.
    pub target: Option<String>,
    depth: usize,
}

impl<'a> Part<'a> {
    pub fn new(name: &str, bytes: &'a [u8]) -> Self {
        Self { path: name.into(), bytes, target: None, depth: 0 }
    }

    /// A named part of this input.
    pub fn member<'b>(&self, name: &str, bytes: &'b [u8]) -> Part<'b> {
        Part { path: format!("{}({name})", self.path), bytes, target: None, depth: self.depth + 1 }
    }

    /// A file in this archive, whose bytes are yet to be given. Its name is only ever shown.
    pub fn file(&self, name: &[u8]) -> Result<Part<'static>> {
        if name.len() > MAX_NAME {
            return Err(ReadError::Damaged(format!("a member's name is longer than {MAX_NAME} bytes")));
        }
        Ok(self.member(&String::from_utf8_lossy(name.strip_prefix(b"./").unwrap_or(name)), &[]))
    }

    pub fn with_bytes<'b>(&self, bytes: &'b [u8]) -> Part<'b> {
        Part { path: self.path.clone(), bytes, target: self.target.clone(), depth: self.depth }
    }

    /// A part that needs no name of its own, such as this input unpacked.
    pub fn inner<'b>(&self, bytes: &'b [u8]) -> Part<'b> {
        Part { depth: self.depth + 1, ..self.with_bytes(bytes) }
    }

    pub fn for_target(self, target: &str) -> Self {
        Self { target: Some(target.into()), ..self }
    }
}

/// What the walk asks of the formats. Each of them hands the parts that it finds back to the walk.
pub trait Formats: Sync {
    /// Checks an input as the format that it is in.
    fn open(&self, input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>>;

    fn is_known(&self, bytes: &[u8]) -> bool;

    /// The fault in a file of no known format whose name promises one.
    fn belies_its_name(&self, path: &str, bytes: &[u8]) -> Option<ReadError>;

    /// Checks what follows the first `start` bytes of `input`, which are a whole file.
    fn check_joined(&self, input: &Part<'_>, start: usize, checker: &Checker<'_>) -> Vec<Object>;
}

pub struct Checker<'a> {
    pub formats: &'a dyn Formats,
    /// What the caller named the input.
    pub name: &'a str,
    pub options: &'a Options<'a>,
    pub unpacker: Unpacker,
    pub sources: SourceCache<'a>,
    skipped: Mutex<Vec<Skipped>>,
}

impl<'a> Checker<'a> {
    pub fn new(formats: &'a dyn Formats, name: &'a str, size: usize, options: &'a Options<'a>) -> Self {
        Self {
            formats,
            name,
            options,
            unpacker: Unpacker::new(size, options.max_unpacked),
            sources: SourceCache::new(options.sources),
            skipped: Mutex::default(),
        }
    }

    /// Checks the input or a member of an archive, unless it is excluded, and notes if it has nothing to check.
    pub fn check_file(&self, file: &Part<'_>) -> Vec<Object> {
        self.check_unpacked(file, || Ok(file.bytes.into()))
    }

    /// As [`Self::check_file`], for a file that has to be unpacked first.
    pub fn check_unpacked<'b>(&self, file: &Part<'_>, unpack: impl FnOnce() -> Result<Cow<'b, [u8]>>) -> Vec<Object> {
        if !self.options.wants_file(&file.path) {
            self.skip(file, SkipReason::Excluded);
            return Vec::new();
        }
        let bytes = match unpack() {
            Ok(bytes) => bytes,
            Err(failure) => return self.refuse(file, &failure),
        };
        let objects = self.check(&file.with_bytes(&bytes));
        if objects.iter().all(|object| object.kernels.is_empty() && !object.failed()) {
            let is_known = self.formats.is_known(&bytes);
            match self.formats.belies_its_name(&file.path, &bytes).filter(|_| !is_known) {
                Some(failure) => return self.refuse(file, &failure),
                None => self.skip(file, if is_known { SkipReason::NoKernels } else { SkipReason::UnknownFormat }),
            }
        }
        objects
    }

    /// As [`Self::check_file`], for the next `size` bytes of an archive. After an error, the rest of that is lost.
    pub fn check_streamed(&self, file: &Part<'_>, stream: &mut dyn Read, size: u64) -> Result<Vec<Object>> {
        let is_wanted = self.options.wants_file(&file.path);
        let bytes = if is_wanted { self.unpacker.read_all(stream, Some(size))? } else { Vec::new() };
        Ok(self.check_file(&file.with_bytes(&bytes)))
    }

    pub fn skip(&self, file: &Part<'_>, reason: SkipReason) {
        self.skipped.lock().unwrap_or_else(PoisonError::into_inner).push(Skipped { path: file.path.clone(), reason });
    }

    /// Each file once. An archive is left out if its members are listed.
    pub fn into_skipped(self) -> Vec<Skipped> {
        let mut skipped = self.skipped.into_inner().unwrap_or_else(PoisonError::into_inner);
        skipped.sort_by(|a, b| (&a.path, a.reason).cmp(&(&b.path, b.reason)));
        skipped.dedup_by(|later, earlier| later.path == earlier.path);
        let has_members = |file: &Skipped| {
            let inside = format!("{}(", file.path);
            let first = skipped.get(skipped.partition_point(|other| other.path < inside));
            first.is_some_and(|other| other.path.starts_with(&inside))
        };
        skipped.iter().filter(|file| !has_members(file)).cloned().collect()
    }

    /// Checks an input of any format. Whatever goes wrong with it stays with it.
    pub fn check(&self, input: &Part<'_>) -> Vec<Object> {
        if input.target.as_ref().is_some_and(|target| !self.options.wants_target(target)) {
            return Vec::new();
        }
        catch_unwind(AssertUnwindSafe(|| self.open(input)))
            .unwrap_or_else(|_| Err(ReadError::damaged("internal error: the reader gave up on these bytes")))
            .unwrap_or_else(|failure| self.refuse(input, &failure))
    }

    /// Checks the parts of a container, in parallel, and keeps their order.
    pub fn check_all(&self, parts: &[Part<'_>]) -> Vec<Object> {
        match parts {
            // Starting the thread pool takes longer than checking one small object.
            [] => Vec::new(),
            [only] => self.check(only),
            _ => parts.par_iter().with_max_len(1).flat_map_iter(|part| self.check(part)).collect(),
        }
    }

    /// Reports that `input`, or the rest of it, could not be examined.
    pub fn refuse(&self, input: &Part<'_>, failure: &ReadError) -> Vec<Object> {
        let finding = failure.finding();
        if self.options.ignores(finding.code) {
            self.skip(input, SkipReason::Ignored);
            return Vec::new();
        }
        vec![Object::unchecked(&input.path, input.target.as_deref().unwrap_or("unknown"), finding)]
    }

    /// Keeps the objects that `read` has added before it fails, and reports the rest of `input` as not examined.
    pub fn gather(&self, input: &Part<'_>, read: impl FnOnce(&mut Vec<Object>) -> Result<()>) -> Vec<Object> {
        let mut objects = Vec::new();
        if let Err(failure) = read(&mut objects) {
            objects.extend(self.refuse(input, &failure));
        }
        objects
    }

    fn open(&self, input: &Part<'_>) -> Result<Vec<Object>> {
        if input.depth > MAX_DEPTH {
            return Err(ReadError::Limit(format!("containers are nested more than {MAX_DEPTH} deep")));
        }
        self.formats.open(input, self)
    }
}
