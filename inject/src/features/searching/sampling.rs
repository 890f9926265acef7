//! Chooses the launches that a sampled search looks at: the first of each kernel and shape, and then ever fewer.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::abi::system::lock;
use crate::launch::accesses;
use crate::launch::call::Launch;
use crate::state::commands::tracker;

/// So many launches of a shape are all taken. After them, it is those whose number is a power of two.
const FIRST: usize = 4;
/// The further shapes of a kernel count as one.
const MAX_SHAPES: usize = 1024;

/// The sizes of a launch, and those of its memories.
type Shape = Vec<usize>;

pub fn takes(launch: &Launch<'_>) -> bool {
    static SEEN: Mutex<BTreeMap<Option<usize>, BTreeMap<Shape, usize>>> = Mutex::new(BTreeMap::new());
    let description = launch.description();
    let (objects, mut shape) = (accesses::objects(launch, description.as_deref()), launch.sizes[..2].concat());
    shape.extend(objects.into_iter().filter_map(|(_, id, _)| Some(tracker().memories.object(id)?.bytes.len())));
    let mut seen = lock(&SEEN);
    let shapes = seen.entry(description.map(|known| known.id)).or_default();
    if shapes.len() >= MAX_SHAPES && !shapes.contains_key(&shape) {
        shape.clear();
    }
    let number = *shapes.entry(shape).and_modify(|number| *number += 1).or_insert(1);
    number <= FIRST || number.is_power_of_two()
}
