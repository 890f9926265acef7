//! The program's allocations of shared virtual memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use crate::abi::memory::Allocation;
use crate::abi::system::lock;

/// Things that take up addresses, by their start.
pub struct Allocations<T>(BTreeMap<usize, (usize, T)>);

pub fn allocations() -> MutexGuard<'static, Allocations<Allocation>> {
    static ALL: Mutex<Allocations<Allocation>> = Mutex::new(Allocations(BTreeMap::new()));
    lock(&ALL)
}

impl<T: Copy> Allocations<T> {
    pub fn add(&mut self, addresses: Range<usize>, allocation: T) {
        self.0.insert(addresses.start, (addresses.end, allocation));
    }

    pub fn remove(&mut self, start: usize) {
        self.0.remove(&start);
    }

    /// The one that `address` lies in.
    pub fn at(&self, address: usize) -> Option<T> {
        let (_, &(end, allocation)) = self.0.range(..=address).next_back()?;
        (address < end).then_some(allocation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_belongs_to_the_allocation_that_holds_it_until_that_is_freed() {
        let mut all = Allocations(BTreeMap::new());
        all.add(100..110, 'a');
        all.add(110..120, 'b');
        assert_eq!(
            [99, 100, 109, 110, 119, 120].map(|at| all.at(at)),
            [None, Some('a'), Some('a'), Some('b'), Some('b'), None]
        );
        all.remove(110);
        assert_eq!([109, 110].map(|at| all.at(at)), [Some('a'), None]);
    }
}
