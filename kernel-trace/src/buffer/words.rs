//! Reads a buffer word by word. The kernel may have written anywhere in it, so nothing there is trusted.

/// The 64-bit words of a buffer that are still to be read.
#[derive(Clone)]
pub struct Words<'a>(&'a [u8]);

impl<'a> Words<'a> {
    /// Those from the word with this index on.
    pub fn from(buffer: &'a [u8], index: usize) -> Self {
        Self(buffer.get(index.saturating_mul(8)..).unwrap_or_default())
    }

    /// The first `count` of them, or all if there are fewer.
    pub fn first(&self, count: usize) -> Self {
        Self(self.0.get(..count.saturating_mul(8)).unwrap_or(self.0))
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.len() < 8
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u64; N]> {
        self.by_ref().take(N).collect::<Vec<_>>().try_into().ok()
    }
}

impl Iterator for Words<'_> {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        let (word, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u64::from_le_bytes(*word))
    }
}
