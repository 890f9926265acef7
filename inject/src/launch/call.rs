//! One of the program's calls of `clEnqueueNDRangeKernel` or `clEnqueueTask`.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use super::description;
use crate::abi::chain::Chain;
use crate::abi::objects::{Event, Kernel, Memory, Owned, Queue, Ref};
use crate::protocol::{Description, Sizes, Touched};
use crate::state::counters::Counts;

pub struct Launch<'a> {
    pub queue: Ref<'a, Queue>,
    pub kernel: Ref<'a, Kernel>,
    pub waits: &'a [Ref<'a, Event>],
    /// The global size, the local size and the offset. One that is not given is empty.
    pub sizes: [&'a [usize]; 3],
    pub counts: &'static Counts,
    pub number: usize,
    /// The kernel's own event, once the runtime has taken the launch.
    pub event: OnceCell<Arc<Owned<Event>>>,
    /// What it touches, as far as that is known. It is set only for a launch that is searched.
    pub touched: RefCell<Option<Vec<Touched>>>,
    /// What is to run in place of the program's kernel, with its last argument.
    pub substitute: OnceCell<(Owned<Kernel>, Owned<Memory>)>,
}

impl<'a> Launch<'a> {
    pub fn new(
        queue: Ref<'a, Queue>,
        kernel: Ref<'a, Kernel>,
        sizes: [&'a [usize]; 3],
        counts: &'static Counts,
        number: usize,
    ) -> Self {
        let (event, touched, substitute) = Default::default();
        Self { queue, kernel, waits: &[], sizes, counts, number, event, touched, substitute }
    }

    pub fn description(&self) -> Option<Arc<Description>> {
        description::of(self.kernel, Some(self.queue.device()?))
    }

    pub fn sizes(&self) -> Sizes {
        let [global, local, offset] = self.sizes.map(|sizes| Some(sizes.to_vec()).filter(|sizes| !sizes.is_empty()));
        Sizes { global: global.unwrap_or_default(), local, offset }
    }

    /// Commands that start when the kernel could.
    pub fn chain(&self) -> Chain<'a> {
        Chain::new(self.queue, self.waits)
    }
}
