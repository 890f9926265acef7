//! Counts launches by kernel name, in memory that every process of the run shares. So a count costs no word with ocldbg,
//! and outlives its process.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex};

use crate::abi::mapped::Mapped;
use crate::abi::system::lock;
use crate::client::{FOLDER, ask};
use crate::protocol::{COLUMNS, COUNTERS_FILE, Column, Counter, Gap, Request, UNKNOWN_ROW};

type Row = [AtomicU64; COLUMNS];

fn row(index: usize) -> Option<&'static Row> {
    static ALL: LazyLock<Option<&[AtomicU64]>> =
        LazyLock::new(|| Mapped::counters(&FOLDER.as_ref()?.join(COUNTERS_FILE)));
    (*ALL)?.as_chunks().0.get(index)
}

/// Counts a launch that cannot be put down to a kernel or a reason.
#[cold]
pub fn count_unknown() {
    _ = row(UNKNOWN_ROW).map(|row| row[0].fetch_add(1, Ordering::Relaxed));
}

/// The launches of all kernels of one name.
pub struct Counts {
    pub kernel: String,
    row: &'static Row,
    wanted: Vec<RangeInclusive<usize>>,
    gaps: Mutex<BTreeMap<Gap, Option<&'static Row>>>,
}

impl Counts {
    /// `None` if ocldbg is gone, or has no room for another name.
    pub fn of(kernel: String) -> Option<&'static Self> {
        static ALL: Mutex<BTreeMap<String, Option<&Counts>>> = Mutex::new(BTreeMap::new());
        *lock(&ALL).entry(kernel).or_insert_with_key(|kernel| {
            let counter: Counter = ask(Request::Count(kernel.clone()))?;
            let (kernel, row) = (kernel.clone(), row(counter.row?)?);
            Some(Box::leak(Box::new(Self { kernel, row, wanted: counter.wanted, gaps: Mutex::default() })))
        })
    }

    /// Gives the new count.
    #[inline(always)]
    pub fn add(&self, column: Column) -> usize {
        self.row[column as usize].fetch_add(1, Ordering::Relaxed) as usize + 1
    }

    pub fn subtract(&self, column: Column) {
        self.row[column as usize].fetch_sub(1, Ordering::Relaxed);
    }

    pub fn next_number(&self) -> usize {
        self.row[Column::Launched as usize].load(Ordering::Relaxed) as usize + 1
    }

    /// Frees the number of a launch that the runtime has refused, unless another thread has taken the next.
    pub fn take_back(&self, number: usize) {
        let (launched, now) = (&self.row[Column::Launched as usize], number as u64);
        _ = launched.compare_exchange(now, now - 1, Ordering::Relaxed, Ordering::Relaxed);
    }

    /// Whether the launch of this number is to be recorded.
    #[inline(always)]
    pub fn is_wanted(&self, number: usize) -> bool {
        self.wanted.iter().any(|numbers| numbers.contains(&number))
    }

    pub fn add_gap(&self, gap: Gap) {
        let first = |gap: &Gap| row(ask::<Option<usize>>(Request::CountGap(self.kernel.clone(), gap.clone()))??);
        match *lock(&self.gaps).entry(gap).or_insert_with_key(first) {
            Some(row) => _ = row[0].fetch_add(1, Ordering::Relaxed),
            None => count_unknown(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_launch_frees_its_number_unless_a_later_one_is_out() {
        let row = Box::leak(Box::default());
        let counts = Counts { kernel: "k".into(), row, wanted: vec![2..=3, 9..=9], gaps: Mutex::default() };
        counts.take_back(counts.add(Column::Launched));
        assert_eq!([counts.add(Column::Launched), counts.add(Column::Launched)], [1, 2]);
        counts.take_back(1);
        assert_eq!(counts.next_number(), 3);
        assert_eq!((1..11).filter(|&number| counts.is_wanted(number)).collect::<Vec<_>>(), [2, 3, 9]);
    }
}
