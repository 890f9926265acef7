//! Twins with checks. Each of their kernels has one last parameter, a buffer that tells it the sizes of its arguments
//! and takes its report. The program never learns of it, as its own kernel judges and answers every call.

use std::sync::{Arc, Mutex};

use crate::abi::dispatch::Error;
use crate::abi::mapped::Mapped;
use crate::abi::objects::{Context, Kernel, Memory, Owned, Ref};
use crate::abi::system::lock;
use crate::protocol::Layout;

/// The most buffers that a program keeps for later launches.
const SPARES: usize = 16;

/// The buffer of one launch.
pub struct CheckBuffer {
    pub device: Owned<Memory>,
    /// Room for a copy of its report.
    pub report: Arc<Mapped>,
    /// What it was made with. The rest was zeros.
    start: Vec<u8>,
}

fn create(context: Ref<'_, Context>, start: &[u8], size: usize) -> Result<Owned<Memory>, Error> {
    let mut contents = start.to_vec();
    contents.resize(size, 0);
    context.buffer_with(&contents)
}

/// The buffers of one twin.
pub struct Checks {
    /// It tells no sizes, so that a launch which is not searched reaches its buffers as it would without checks.
    without_sizes: Owned<Memory>,
    /// The one that was used last is last.
    spares: Mutex<Vec<CheckBuffer>>,
}

impl Checks {
    /// For a twin that has these layouts on its devices. `None` if it has none.
    pub fn new(context: Ref<'_, Context>, layouts: &[&Layout]) -> Result<Option<Self>, Error> {
        let Some(longest) = layouts.iter().max_by_key(|layout| layout.start.len()) else { return Ok(None) };
        let size = layouts.iter().map(|layout| layout.size).fold(0, usize::max);
        Ok(Some(Self { without_sizes: create(context, &longest.start, size)?, spares: Mutex::default() }))
    }
}

/// The start of a buffer for arguments of these sizes.
fn with_sizes(layout: &Layout, sizes: impl Iterator<Item = Option<usize>>) -> Vec<u8> {
    let mut start = layout.start.to_vec();
    for (word, size) in start.as_chunks_mut().0.iter_mut().zip(sizes) {
        *word = size.map_or(*word, |size| (size as u64).to_le_bytes());
    }
    start
}

/// A buffer for one launch with arguments of these sizes, whose report is not read.
pub fn buffer_with_sizes(
    context: Ref<'_, Context>,
    layout: &Layout,
    sizes: impl Iterator<Item = Option<usize>>,
) -> Result<Owned<Memory>, Error> {
    create(context, &with_sizes(layout, sizes), layout.size)
}

/// A kernel's last parameter.
#[derive(Clone)]
pub struct HiddenParameter {
    checks: Arc<Checks>,
    index: u32,
    /// Threads may launch one kernel at once, as they do not know that a launch sets an argument.
    turn: Arc<Mutex<()>>,
}

impl HiddenParameter {
    /// Sets it for a new kernel, so that this can be launched in ways that we do not see.
    pub fn new(checks: Arc<Checks>, kernel: Ref<'_, Kernel>, index: u32) -> Self {
        _ = kernel.set_buffer(index, checks.without_sizes.get());
        Self { checks, index, turn: Arc::default() }
    }

    /// The same for a clone of its kernel.
    pub fn for_clone(self) -> Self {
        Self { turn: Arc::default(), ..self }
    }

    /// A buffer for arguments of these sizes.
    pub fn buffer(&self, layout: &Layout, sizes: impl Iterator<Item = Option<usize>>) -> Result<CheckBuffer, String> {
        let (start, length) = (with_sizes(layout, sizes), layout.size - layout.start.len());
        let mut spares = lock(&self.checks.spares);
        if let Some(at) = spares.iter().position(|spare| spare.start == start && spare.report.len() == length) {
            return Ok(spares.remove(at));
        }
        drop(spares);
        let any = self.checks.without_sizes.get();
        let device = create(any.context().ok_or("the context is gone")?, &start, layout.size)?;
        Ok(CheckBuffer { device, report: Mapped::anonymous(length)?, start })
    }

    /// Leaves a buffer to a later launch.
    pub fn put_back(&self, buffer: CheckBuffer) {
        let mut spares = lock(&self.checks.spares);
        spares.push(buffer);
        let oldest = (spares.len() > SPARES).then(|| spares.remove(0));
        drop((spares, oldest));
    }

    /// The kernel has the buffer for as long as `enqueue` takes.
    pub fn lend(&self, kernel: Ref<'_, Kernel>, buffer: &CheckBuffer, enqueue: impl FnOnce()) -> Result<(), Error> {
        // A runtime may wait in a launch, for an event that the thread which we hold up is to set.
        let _turn = super::events::may_wait().then(|| lock(&self.turn));
        kernel.set_buffer(self.index, buffer.device.get())?;
        enqueue();
        kernel.set_buffer(self.index, self.checks.without_sizes.get())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_sizes_that_are_known_are_filled_in() {
        let words = |words: [u64; 4]| words.map(u64::to_le_bytes).concat();
        let layout = Layout { start: words([u64::MAX, u64::MAX, u64::MAX, 7]).into(), size: 64 };
        assert_eq!(with_sizes(&layout, [Some(256), None, Some(0)].into_iter()), words([256, u64::MAX, 0, 7]));
    }
}
