//! What the host tells one run of a kernel.

use std::any::Any;
use std::sync::Arc;

/// What one run is to record. Each is heeded if the program has the probe that it is for.
#[derive(Clone, Debug, Default)]
pub struct Orders {
    /// The work-item whose events are recorded. Without one, the kernel is only checked.
    pub work_item: Option<[u64; 3]>,
    /// One for each parameter. Of those that are missing, nothing is known.
    pub arguments: Vec<Argument>,
    /// The iterations after which a loop is left.
    pub max_steps: Option<u64>,
    pub watch: Option<Watch>,
    pub range: NdRange,
    /// A race is accepted if it lies within so many neighbouring work-items.
    pub lockstep: Option<u64>,
    pub unset: Vec<UnsetBytes>,
    /// There are none for a launch's first run. For a later one they are what its checks ask, each in a type of its own.
    pub questions: Option<Vec<Arc<dyn Any + Send + Sync>>>,
}

/// What nothing has written of the buffer that is one of a kernel's arguments.
#[derive(Clone, Debug)]
pub struct UnsetBytes {
    pub parameter: usize,
    pub name: String,
    /// Each with its start and its end, counted from the argument's first byte.
    pub ranges: Vec<[u64; 2]>,
}

/// A [question](Orders::questions) that is for the host: to put other values in the [`UnsetBytes`] of these parameters.
#[derive(Clone, Debug)]
pub struct Refill {
    pub parameters: Vec<usize>,
    pub filling: Filling,
}

#[derive(Clone, Copy, Debug)]
pub enum Filling {
    /// One of these in each number, by its type.
    Numbers { float: f32, signed: i8, unsigned: u8 },
    /// This in each four bytes.
    Word(u32),
}

/// The work-items of a launch.
#[derive(Clone, Copy, Debug, Default)]
pub struct NdRange {
    pub global: [u64; 3],
    /// Unless the runtime chooses it.
    pub local: Option<[u64; 3]>,
    pub offset: [u64; 3],
}

impl NdRange {
    pub fn work_items(&self) -> u64 {
        self.global.into_iter().fold(1, u64::saturating_mul)
    }

    /// No fewer than it has.
    pub fn most_groups(&self) -> u64 {
        let sides = self.global.into_iter().zip(self.local.unwrap_or([1; 3]));
        sides.map(|(global, local)| global.div_ceil(local.max(1))).fold(1, u64::saturating_mul)
    }

    /// The global id of the work-item with this place in the order of all.
    pub fn work_item(&self, linear: u64) -> [u64; 3] {
        let [width, height, _] = self.global.map(|side| side.max(1));
        let id = [linear % width, linear / width % height, linear / width / height];
        [0, 1, 2].map(|axis| id[axis].wrapping_add(self.offset[axis]))
    }
}

impl Orders {
    pub fn question<T: Any>(&self) -> Option<&T> {
        self.questions.iter().flatten().find_map(|question| question.downcast_ref())
    }

    /// The same, with just so many arguments.
    pub(crate) fn for_parameters(&self, count: usize) -> Self {
        let mut orders = self.clone();
        orders.arguments.resize(count, Argument::default());
        orders
    }
}

/// The memory that one of a kernel's parameters points to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Argument {
    /// In bytes. Where it is not known, it is not checked.
    pub size: Option<u64>,
    /// If it is a buffer, the bytes of the type that the parameter points to.
    pub element_size: Option<u64>,
    /// If it is an image, its `cl_channel_type`.
    pub channel_type: Option<u32>,
    /// Whether it was made with `CL_MEM_READ_ONLY`.
    pub is_read_only: bool,
    /// Whether it was made with `CL_MEM_WRITE_ONLY`.
    pub is_write_only: bool,
    /// Whether the parameter's type says that it is only read.
    pub is_const: bool,
    pub sharing: Option<Sharing>,
}

/// Which work-items, and which other arguments, have the same memory as an argument.
#[derive(Clone, Copy, Debug)]
pub enum Sharing {
    Local,
    /// These bytes of the memory object with this number. An image counts 4 for each pixel.
    Global {
        memory: usize,
        offset: u64,
        size: u64,
    },
}

/// The bytes of a buffer whose writers are wanted. An image counts in pixels.
#[derive(Clone, Copy, Debug)]
pub struct Watch {
    /// Counted from 0.
    pub parameter: usize,
    pub offset: u64,
    pub size: u64,
}
