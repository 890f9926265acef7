//! What all readers of DWARF share.

use std::path::PathBuf;

use crate::read_error::{ReadError, Result};

pub type Reader<'a> = gimli::EndianSlice<'a, gimli::RunTimeEndian>;

pub type Dwarf<'a> = gimli::Dwarf<Reader<'a>>;

pub type Unit<'a> = gimli::Unit<Reader<'a>>;

/// Says where in its section a fault lies.
pub(super) fn at(what: &str, offset: usize, failure: ReadError) -> ReadError {
    match failure {
        ReadError::Damaged(fault) => ReadError::Damaged(format!("{what} at offset {offset:#x}: {fault}")),
        other => other,
    }
}

/// Bounds the work spent on one object by a multiple of its size.
///
/// DWARF lets many small things refer to one large thing, so a crafted file could otherwise take quadratic time.
pub struct Fuel(usize);

impl Fuel {
    pub fn new(size: usize) -> Self {
        let mut fuel = Self(4 << 20);
        fuel.add(size);
        fuel
    }

    pub(super) fn add(&mut self, size: usize) {
        self.0 = self.0.saturating_add(size.saturating_mul(32));
    }

    #[inline]
    pub fn burn(&mut self, amount: usize) -> Result<()> {
        self.0 = self.0.saturating_sub(amount);
        if self.0 == 0 { Err(Self::spent()) } else { Ok(()) }
    }

    #[cold]
    pub(super) fn spent() -> ReadError {
        ReadError::Limit("the DWARF refers to the same data far more often than any compiler would".into())
    }
}

/// A path from the bytes that a binary holds.
pub fn path_from(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).into_owned().into();
}
