//! Reads the little-endian fields of container headers.

use crate::read_error::{ReadError, Result};

pub struct Cursor<'a> {
    pub rest: &'a [u8],
    /// What is being read, for when it ends early.
    what: &'static str,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], what: &'static str) -> Self {
        Self { rest: bytes, what }
    }

    pub fn take(&mut self, length: u64) -> Result<&'a [u8]> {
        let taken = usize::try_from(length).ok().and_then(|length| self.rest.split_off(..length));
        taken.ok_or_else(|| ReadError::Damaged(format!("{} is cut short", self.what)))
    }

    /// The next `length` bytes, to be read field by field.
    pub fn record(&mut self, length: u64) -> Result<Self> {
        Ok(Self::new(self.take(length)?, self.what))
    }

    /// An unsigned number of `size` bytes, 8 at most.
    pub fn number(&mut self, size: u64) -> Result<u64> {
        Ok(self.take(size)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// Bytes that follow their own length, which takes `size` bytes.
    pub fn counted(&mut self, size: u64) -> Result<&'a [u8]> {
        let length = self.number(size)?;
        self.take(length)
    }
}
