//! The file in which the program's processes count their launches, and what each of its rows is for.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use ocldbg_inject::protocol::{COLUMNS, COUNTERS_FILE, Column, Gap, ROWS, UNKNOWN_ROW};

use crate::error::{IoContext, Result};

/// The most kernel names that have a row. The other rows are for gaps.
pub(super) const MAX_KERNELS: usize = ROWS / 2;

/// It may be used from many threads.
pub(super) struct Counters {
    file: PathBuf,
    rows: Mutex<Rows>,
}

#[derive(Default)]
struct Rows {
    kernels: BTreeMap<String, usize>,
    gaps: BTreeMap<(String, Gap), usize>,
}

/// The counts at one moment.
#[derive(Default)]
pub(super) struct Counts {
    /// Of those that have been launched.
    pub kernels: BTreeMap<String, Row>,
    pub gaps: BTreeMap<(String, Gap), u64>,
    /// The launches that the library could put down to no kernel and no reason.
    pub unknown: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Row(pub [u64; COLUMNS]);

impl Row {
    pub fn get(self, column: Column) -> u64 {
        self.0[column as usize]
    }
}

/// The row of `key`. A new one is the next after `first`, unless that is `end`.
fn row<K: Ord>(rows: &mut BTreeMap<K, usize>, key: K, first: usize, end: usize) -> Option<usize> {
    let next = first + rows.len();
    (next < end || rows.contains_key(&key)).then(|| *rows.entry(key).or_insert(next))
}

impl Counters {
    /// The file is empty unless launches are `counted`. These kernels are sure to have a row.
    pub fn new<'a>(folder: &Path, counted: bool, kernels: impl Iterator<Item = &'a str>) -> Result<Self> {
        let counters = Self { file: folder.join(COUNTERS_FILE), rows: Mutex::default() };
        kernels.for_each(|kernel| _ = counters.row_of_kernel(kernel));
        // Written out, as a process that met a hole on a full disk would die.
        let zeros = vec![0; if counted { ROWS * COLUMNS * 8 } else { 0 }];
        fs::write(&counters.file, zeros).context("write", &counters.file).map(|()| counters)
    }

    pub fn row_of_kernel(&self, kernel: &str) -> Option<usize> {
        let kernels = &mut self.rows.lock().expect("no holder panics").kernels;
        row(kernels, kernel.into(), UNKNOWN_ROW + 1, UNKNOWN_ROW + 1 + MAX_KERNELS)
    }

    pub fn row_of_gap(&self, kernel: String, gap: Gap) -> Option<usize> {
        row(&mut self.rows.lock().expect("no holder panics").gaps, (kernel, gap), UNKNOWN_ROW + 1 + MAX_KERNELS, ROWS)
    }

    pub fn read(&self) -> Result<Counts> {
        let bytes = fs::read(&self.file).context("read", &self.file)?;
        let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect();
        let row = |index: usize| Row(words.as_chunks().0.get(index).copied().unwrap_or_default());
        let rows = self.rows.lock().expect("no holder panics");
        let kernels = rows.kernels.iter().map(|(kernel, &index)| (kernel.clone(), row(index)));
        let gaps = rows.gaps.iter().map(|(key, &index)| (key.clone(), row(index).0[0]));
        Ok(Counts {
            kernels: kernels.filter(|(_, row)| row.get(Column::Launched) > 0).collect(),
            gaps: gaps.filter(|&(_, count)| count > 0).collect(),
            unknown: row(UNKNOWN_ROW).0[0],
        })
    }
}

impl Counts {
    pub fn launches(&self) -> u64 {
        self.kernels.values().map(|row| row.get(Column::Launched)).sum()
    }
}
