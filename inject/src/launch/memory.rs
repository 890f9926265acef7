//! The memory behind a launch's arguments, and the reading of it.

use std::ops::Range;
use std::sync::Arc;

use opencl_sys::{CL_MEM_HOST_NO_ACCESS, CL_MEM_HOST_WRITE_ONLY};

use crate::abi::chain::{Chain, PIECE};
use crate::abi::dispatch::Error;
use crate::abi::mapped::Mapped;
use crate::abi::memory::Allocation;
use crate::abi::objects::{Id, Memory, Ref};
use crate::protocol::{Image, Part};
use crate::state::commands::{Version, tracker};

pub type Contents = (Version, Range<usize>);

/// An image, or the range of a buffer or an allocation that the arguments cover.
pub struct Reachable<'a> {
    pub source: Source<'a>,
    pub range: Range<usize>,
    pub image: Option<Image>,
    /// Those that all its arguments have.
    pub flags: usize,
}

pub enum Source<'a> {
    /// The image or the whole buffer, and the arguments. It is read through those, as the program may have released a
    /// sub-buffer's parent.
    Objects(Id, Vec<Object<'a>>),
    Shared(Allocation),
}

/// A buffer, a sub-buffer or an image that the program holds.
pub struct Object<'a> {
    pub handle: Ref<'a, Memory>,
    pub range: Range<usize>,
    pub flags: usize,
}

impl Object<'_> {
    fn covers(&self, other: &Self) -> bool {
        self.range.start <= other.range.start && other.range.end <= self.range.end
    }

    fn host_may_read(&self) -> bool {
        self.flags as u64 & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS) == 0
    }

    /// Images, and buffers that the host may not read, go in pieces through a buffer of ours.
    fn read(&self, image: Option<&Image>, chain: &mut Chain<'_>, to: &Arc<Mapped>, at: usize) -> Result<(), Error> {
        let size = self.range.len();
        if image.is_none() && self.host_may_read() {
            return chain.read(self.handle, 0..size, to, at);
        }
        // A buffer is a column of bytes.
        let (row, width, height) =
            image.map_or((1, 1, size), |it| (it.extent[0] * it.pixel, it.extent[0], it.extent[1]));
        let (room, mut done) = (size.min(PIECE.max(row)), 0);
        let relay = chain.context()?.buffer(room)?;
        while done < size {
            let (y, z) = (done / row % height, done / row / height);
            let rows = (height - y).min(room / row);
            let length = rows * row;
            match image {
                None => chain.copy(self.handle, done..done + length, relay.get()),
                Some(_) => chain.copy_image(self.handle, [[0, y, z], [width, rows, 1]], relay.get()),
            }?;
            chain.read(relay.get(), 0..length, to, at + done)?;
            done += length;
        }
        Ok(())
    }
}

impl Reachable<'_> {
    /// An allocation, from `address` to its end.
    pub fn shared(allocation: Allocation, address: usize) -> Self {
        let (all, flags) = (allocation.addresses(), allocation.flags);
        Self { source: Source::Shared(allocation), range: address - all.start..all.len(), image: None, flags }
    }

    pub fn size(&self) -> usize {
        self.range.len()
    }

    /// The program's object, or the address of its allocation.
    pub fn id(&self) -> Id {
        match &self.source {
            Source::Objects(_, objects) => objects[0].handle.id(),
            Source::Shared(allocation) => Id(allocation.addresses().start),
        }
    }

    /// Two that have the same give the same bytes.
    pub fn contents(&self) -> Option<Contents> {
        matches!(&self.source, Source::Objects(_, objects) if objects.len() == 1).then_some(())?;
        Some((tracker().version(self.id())?, self.range.clone()))
    }

    /// The same once the launch that is under way has been counted as one write.
    pub fn contents_after_write(&self) -> Option<Contents> {
        self.contents().map(|([storage, writes], range)| ([storage, writes + 1], range))
    }

    /// The one buffer that it is, if that is all.
    pub fn buffer(&self) -> Option<&Object<'_>> {
        match (&self.source, &self.image) {
            (Source::Objects(_, objects), None) if objects.len() == 1 => objects.first(),
            _ => None,
        }
    }

    /// What tells it from the others.
    fn key(&self) -> Id {
        match &self.source {
            Source::Objects(whole, _) => *whole,
            Source::Shared(allocation) => Id(allocation.addresses().start),
        }
    }

    /// Enters it in `memories`. Parts of one buffer, and one buffer given twice, share an entry.
    pub fn join(self, memories: &mut Vec<Self>) -> Part {
        let place = memories.iter().position(|known| known.key() == self.key());
        let part =
            Part { memory: place.unwrap_or(memories.len()), offset: self.range.start, size: self.size(), image: None };
        let Some(known) = place.map(|place| &mut memories[place]) else {
            memories.push(self);
            return part;
        };
        known.range = known.range.start.min(self.range.start)..known.range.end.max(self.range.end);
        known.flags &= self.flags;
        if let (Source::Objects(_, known), Source::Objects(_, objects)) = (&mut known.source, self.source) {
            for object in objects {
                if !known.iter().any(|known| known.covers(&object)) {
                    known.retain(|known| !object.covers(known));
                    known.push(object);
                }
            }
        }
        part
    }

    /// Enqueues a copy of its contents to the start of `to`. What lies between two sub-buffers is left as it is there.
    pub fn read(&self, chain: &mut Chain<'_>, to: &Arc<Mapped>) -> Result<(), Error> {
        match &self.source {
            Source::Objects(_, objects) => objects.iter().try_for_each(|object| {
                object.read(self.image.as_ref(), chain, to, object.range.start - self.range.start)
            }),
            Source::Shared(allocation) => {
                let start = allocation.addresses().start;
                chain.read_shared(*allocation, start + self.range.start..start + self.range.end, to)
            }
        }
    }

    /// Shows `look` its contents. It blocks.
    pub fn view<T>(&self, chain: &mut Chain<'_>, look: impl FnOnce(&[u8]) -> T) -> Result<T, String> {
        if let Some(only) = self.buffer().filter(|only| only.host_may_read()) {
            return Ok(chain.view(only.handle, self.size(), look)?);
        }
        let copy = Mapped::anonymous(self.size())?;
        self.read(chain, &copy).and(chain.wait())?;
        Ok(look(copy.bytes()))
    }
}
