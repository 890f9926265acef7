//! Tells a debugger which launch of each kernel is running.
//!
//! Launches are queued, so their count alone does not say. A launch is under way from the program's call until the
//! runtime reports its end. In a debugger's session, each waits for the one before it, so that only one is. Its number is
//! the same as for a recording.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::feature::{Feature, Next};
use crate::abi::chain::Chain;
use crate::abi::debugger::{Entry, Shape, ocldbg_launch_changed, ocldbg_launches};
use crate::abi::system::{admit_debuggers, lock};
use crate::launch::call::Launch;
use crate::protocol::{DEBUG_VARIABLE, IN_TURN};

/// The launch before may itself be waiting for the program, so the wait has an end. It is counted in slices, as a stop
/// in the debugger uses up only one.
const SLICE: Duration = Duration::from_millis(50);
const SLICES: usize = 100;

struct Orders {
    in_turn: bool,
    /// The launch that the debugger is to hear of.
    chosen: Option<(String, u64)>,
}

static ORDERS: LazyLock<Option<Orders>> = LazyLock::new(|| {
    let text = std::env::var(DEBUG_VARIABLE).ok()?;
    let Some(chosen) = text.strip_prefix(IN_TURN) else {
        admit_debuggers();
        return Some(Orders { in_turn: false, chosen: None });
    };
    let chosen = chosen.trim().split_once(':').and_then(|(kernel, number)| Some((kernel.into(), number.parse().ok()?)));
    Some(Orders { in_turn: true, chosen })
});

#[derive(Default)]
struct State {
    under_way: BTreeMap<u64, Shape>,
    /// How many of them have each shape.
    shapes: BTreeMap<Shape, usize>,
    /// A launch that has been waited for in vain.
    stuck: Option<u64>,
}

struct Kernel {
    entry: Entry,
    chosen: Option<u64>,
    state: Mutex<State>,
    ended: Condvar,
}

static KERNELS: Mutex<BTreeMap<&'static str, &'static Kernel>> = Mutex::new(BTreeMap::new());

impl Kernel {
    fn named(name: &'static str, orders: &Orders) -> &'static Self {
        let mut kernels = lock(&KERNELS);
        if let Some(kernel) = kernels.get(name) {
            return kernel;
        }
        let next = ocldbg_launches.load(Ordering::Relaxed);
        let entry = Entry { next, name: name.as_ptr() as u64, name_length: name.len() as u64, ..Entry::default() };
        entry.oldest.store(1, Ordering::Relaxed);
        let chosen = orders.chosen.as_ref().filter(|(kernel, _)| kernel == name).map(|&(_, number)| number);
        let kernel: &Self = Box::leak(Box::new(Self { entry, chosen, state: Mutex::default(), ended: Condvar::new() }));
        ocldbg_launches.store(&raw const kernel.entry as u64, Ordering::Release);
        kernels.insert(name, kernel);
        kernel
    }

    fn publish(&self, state: MutexGuard<'_, State>, changed: u64) {
        let mut numbers = state.under_way.keys().copied();
        let (oldest, newest) = numbers.next().map_or((1, 0), |oldest| (oldest, numbers.next_back().unwrap_or(oldest)));
        let shape = state.shapes.keys().next().filter(|_| state.shapes.len() == 1).copied().unwrap_or_default();
        self.entry.shape.iter().zip(shape).for_each(|(word, value)| word.store(value, Ordering::Relaxed));
        self.entry.oldest.store(oldest, Ordering::Release);
        self.entry.newest.store(newest, Ordering::Release);
        if self.chosen == Some(changed) {
            ocldbg_launch_changed();
        }
    }

    fn begin(&self, number: u64, shape: Shape, in_turn: bool) {
        let mut state = lock(&self.state);
        for slice in (0..=SLICES).take_while(|_| in_turn) {
            match state.under_way.keys().next().copied() {
                oldest if oldest.is_none() || oldest == state.stuck => break,
                oldest if slice == SLICES => state.stuck = oldest,
                _ => state = self.ended.wait_timeout(state, SLICE).unwrap_or_else(PoisonError::into_inner).0,
            }
        }
        state.under_way.insert(number, shape);
        *state.shapes.entry(shape).or_default() += 1;
        self.publish(state, number);
    }

    fn end(&self, number: u64) {
        let mut state = lock(&self.state);
        if let Some(shape) = state.under_way.remove(&number)
            && let Some(count) = state.shapes.remove(&shape).filter(|&count| count > 1)
        {
            state.shapes.insert(shape, count - 1);
        }
        self.publish(state, number);
        self.ended.notify_all();
    }
}

fn shape([global, local, offset]: [&[usize]; 3]) -> Shape {
    let mut shape = [global.len() as u64, 1, 1, 1, 0, 0, 0, 0, 0, 0];
    shape[4..7].fill(u64::from(!local.is_empty()));
    for (words, sizes) in shape[1..].chunks_mut(3).zip([global, local, offset]) {
        words.iter_mut().zip(sizes).for_each(|(word, &size)| *word = size as u64);
    }
    shape
}

pub struct Debugger;

impl Feature for Debugger {
    fn hears_every_launch(&self) -> bool {
        ORDERS.is_some()
    }

    fn launch<'a>(&self, launch: &Launch<'a>, chain: &mut Chain<'a>, next: Next<'_, 'a>) -> Option<()> {
        let orders = ORDERS.as_ref()?;
        let (kernel, number) = (Kernel::named(&launch.counts.kernel, orders), launch.number as u64);
        kernel.begin(number, shape(launch.sizes), orders.in_turn);
        next(chain);
        let Some(event) = launch.event.get() else {
            kernel.end(number);
            return None;
        };
        event.get().on_end(move |_| kernel.end(number));
        orders.in_turn.then(|| launch.queue.flush())
    }
}
