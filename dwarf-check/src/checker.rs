//! One call of `check`: the walk down through containers, and what its branches share.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rayon::prelude::*;

use crate::read_error::{ReadError, Result};
use crate::sources::SourceCache;
use crate::unpack::Unpacker;
use crate::{Object, Options, formats};

/// How many containers may lie around a code object. An archive of objects with compressed bundles needs four.
pub const MAX_DEPTH: usize = 8;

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

    /// A part that needs no name of its own, such as this input unpacked.
    pub fn inner<'b>(&self, bytes: &'b [u8]) -> Part<'b> {
        Part { path: self.path.clone(), bytes, target: self.target.clone(), depth: self.depth + 1 }
    }

    pub fn for_target(self, target: &str) -> Self {
        Self { target: Some(target.into()), ..self }
    }
}

pub struct Checker<'a> {
    /// What the caller named the input.
    pub name: &'a str,
    pub options: &'a Options<'a>,
    pub unpacker: Unpacker,
    pub sources: SourceCache<'a>,
}

impl<'a> Checker<'a> {
    pub fn new(name: &'a str, size: usize, options: &'a Options<'a>) -> Self {
        Self {
            name,
            options,
            unpacker: Unpacker::new(size, options.max_unpacked),
            sources: SourceCache::new(options.sources),
        }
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
            return Vec::new();
        }
        vec![Object::unchecked(&input.path, input.target.as_deref().unwrap_or("unknown"), finding)]
    }

    fn open(&self, input: &Part<'_>) -> Result<Vec<Object>> {
        if input.depth > MAX_DEPTH {
            return Err(ReadError::Limit(format!("containers are nested more than {MAX_DEPTH} deep")));
        }
        match formats::recognise(input.bytes) {
            Some(format) => (format.check)(input, self),
            None if input.target.is_some() => Err(formats::not_machine_code(input.bytes)),
            None => Ok(Vec::new()),
        }
    }
}
