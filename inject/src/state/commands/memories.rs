//! The program's buffers, images and allocations: which of their bytes are set, by what, and which are mapped.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rangemap::RangeSet;

use super::history::{History, Use};
use super::label::Label;
use super::order::End;
use crate::abi::objects::Id;

/// What a buffer shares with its sub-buffers. An image counts its pixels as bytes.
#[derive(Default)]
pub struct Storage {
    objects: usize,
    /// Only a buffer has any.
    pub unset: RangeSet<usize>,
    /// With whether it surely wrote.
    pub last_write: Option<(Arc<Label>, bool)>,
    /// How many commands may have written it.
    pub writes: usize,
    pub history: History,
    pub mappings: Vec<Mapping>,
    /// The host's addresses that are this memory.
    pub host: Range<usize>,
}

pub struct Mapping {
    pub addresses: Range<usize>,
    /// What the host may do, and since when.
    pub allowed: Use,
    pub since: End,
}

#[derive(Clone)]
pub struct Object {
    /// A number that no other has had.
    pub storage: usize,
    pub bytes: Range<usize>,
    /// Whether it is an image whose pixels are not mapped to the bytes that it lies over.
    pub is_view: bool,
    references: usize,
}

#[derive(Default)]
pub struct Memories {
    made: usize,
    /// An allocation is known by its address.
    objects: BTreeMap<Id, Object>,
    pub storages: BTreeMap<usize, Storage>,
}

impl Memories {
    pub fn add(&mut self, id: Id, size: usize, storage: Storage) {
        self.made += 1;
        self.storages.insert(self.made, storage);
        self.insert(id, Object { storage: self.made, bytes: 0..size, is_view: false, references: 1 });
    }

    /// A sub-buffer or, without a range, an image over another memory.
    pub fn add_part(&mut self, id: Id, parent: Id, range: Option<Range<usize>>) {
        let Some(whole) = self.objects.get(&parent).cloned() else { return };
        let is_view = range.is_none();
        let bytes = range.map_or(whole.bytes.clone(), |it| whole.bytes.start + it.start..whole.bytes.start + it.end);
        self.insert(id, Object { bytes, is_view, references: 1, ..whole });
    }

    fn insert(&mut self, id: Id, object: Object) {
        self.storages.entry(object.storage).or_default().objects += 1;
        self.hold(id, isize::MIN);
        self.objects.insert(id, object);
    }

    /// Adds to the program's references.
    pub fn hold(&mut self, id: Id, change: isize) -> Option<()> {
        let object = self.objects.get_mut(&id)?;
        object.references = object.references.saturating_add_signed(change);
        (object.references == 0).then_some(())?;
        let number = self.objects.remove(&id)?.storage;
        let storage = self.storages.get_mut(&number)?;
        storage.objects -= 1;
        (storage.objects == 0).then(|| drop(self.storages.remove(&number)))
    }

    pub fn object(&self, id: Id) -> Option<&Object> {
        self.objects.get(&id)
    }

    pub fn storage(&self, id: Id) -> Option<&Storage> {
        self.storages.get(&self.objects.get(&id)?.storage)
    }
}

/// The same only as long as a memory's contents are: the number of its storage, and of the writes to that.
pub type Version = [usize; 2];

impl Storage {
    /// The bytes of `range` that are not set, counted from its start.
    pub fn unset_in(&self, range: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let own = |it: &Range<usize>| it.start.max(range.start) - range.start..it.end.min(range.end) - range.start;
        self.unset.overlapping(range).map(own)
    }
}
