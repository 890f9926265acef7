//! The queues that have a clock only because we asked for one, each with the properties that the program gave it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use opencl_sys::{CL_QUEUE_ON_DEVICE, CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_PROPERTIES};

use crate::abi::objects::Id;
use crate::abi::system::lock;

/// A queue's events outlive the program's hold on it, so its entry stays until another queue has its address.
static CHANGED: Mutex<BTreeMap<Id, Vec<u64>>> = Mutex::new(BTreeMap::new());

/// Enters a new queue. One that is as the program asked has no `given` list.
pub fn made(queue: Id, given: Option<Vec<u64>>) {
    match given {
        Some(given) => lock(&CHANGED).insert(queue, given),
        None => lock(&CHANGED).remove(&queue),
    };
}

/// The program's own list of properties, if the queue was made with another.
pub fn given(queue: Id) -> Option<Vec<u64>> {
    lock(&CHANGED).get(&queue).cloned()
}

/// These flags with profiling, unless they have it or are for a queue on the device.
pub fn with_clock(flags: u64) -> Option<u64> {
    (flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE) == 0).then_some(flags | CL_QUEUE_PROFILING_ENABLE)
}

/// The same for a list of names and values that ends in 0, or that is empty.
pub fn list_with_clock(given: &[u64]) -> Option<Vec<u64>> {
    let mut pairs = given.as_chunks().0.to_vec();
    match pairs.iter_mut().find(|[name, _]| *name == CL_QUEUE_PROPERTIES.into()) {
        Some([_, flags]) => *flags = with_clock(*flags)?,
        None => pairs.push([CL_QUEUE_PROPERTIES.into(), CL_QUEUE_PROFILING_ENABLE]),
    }
    Some([pairs.as_flattened(), &[0]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_keeps_its_other_properties_and_gains_profiling_once() {
        let (name, priority) = (u64::from(CL_QUEUE_PROPERTIES), 0x1096);
        assert_eq!(list_with_clock(&[]), Some(vec![name, 2, 0]));
        assert_eq!(list_with_clock(&[priority, name, 0]), Some(vec![priority, name, name, 2, 0]));
        assert_eq!(list_with_clock(&[name, 1, priority, 4, 0]), Some(vec![name, 3, priority, 4, 0]));
        assert_eq!([2, 5].map(|flags| list_with_clock(&[name, flags, 0])), [None, None]);
    }
}
