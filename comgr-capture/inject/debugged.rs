//! Tells a debugger which launch of each kernel is running.
//!
//! Launches are queued, so their count alone does not say. A launch is under way from the program's call until the
//! runtime reports its end. In a debugger's session, each waits for the one before it, so that only one is. Its number is
//! the one that [`crate::launches`] gave it, as for a recording.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_ulong, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::api::{Handle, SUCCESS, Status};
use crate::client::{guard, lock};
use crate::launches::name_of;
use crate::protocol::{DEBUG_VARIABLE, IN_TURN};
use crate::watch::Launch;

unsafe extern "C" {
    fn prctl(option: c_int, ...) -> c_int;
}

const PR_SET_PTRACER: c_int = 0x5961_6d61;
const PR_SET_PTRACER_ANY: c_ulong = c_ulong::MAX;
const CL_COMPLETE: Status = 0;
/// The launch before may itself be waiting for the program, so the wait has an end. It is counted in slices, as a stop
/// in the debugger uses up only one.
const SLICE: Duration = Duration::from_millis(50);
const SLICES: usize = 100;

pub struct Orders {
    in_turn: bool,
    /// The launch that the debugger is to hear of.
    chosen: Option<(String, u64)>,
}

pub static ORDERS: LazyLock<Option<Orders>> = LazyLock::new(|| {
    let text = std::env::var(DEBUG_VARIABLE).ok()?;
    let Some(chosen) = text.strip_prefix(IN_TURN) else {
        // SAFETY: it takes only numbers. Under Yama's rule, no debugger but an ancestor could attach otherwise.
        unsafe { prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0 as c_ulong, 0 as c_ulong, 0 as c_ulong) };
        return Some(Orders { in_turn: false, chosen: None });
    };
    let chosen = chosen.trim().split_once(':').and_then(|(kernel, number)| Some((kernel.into(), number.parse().ok()?)));
    Some(Orders { in_turn: true, chosen })
});

/// The number of dimensions, and for three the global size, the local size or 0, and the offset.
type Shape = [u64; 10];

/// What a debugger reads of one kernel.
#[derive(Default)]
#[repr(C)]
struct Entry {
    next: u64,
    name: u64,
    name_length: u64,
    /// The launches from the one to the other may be under way.
    oldest: AtomicU64,
    newest: AtomicU64,
    /// Zeros, if theirs differ.
    shape: [AtomicU64; 10],
}

/// The address of the first [`Entry`].
#[unsafe(no_mangle)]
static ocldbg_launches: AtomicU64 = AtomicU64::new(0);

/// A debugger breaks here, to hear of the start and the end of the chosen launch.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn ocldbg_launch_changed() {
    std::hint::black_box(&ocldbg_launches);
}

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
    fn named(name: String, orders: &Orders) -> &'static Self {
        let mut kernels = lock(&KERNELS);
        if let Some(kernel) = kernels.get(&*name) {
            return kernel;
        }
        let (name, next): (&str, _) = (name.leak(), ocldbg_launches.load(Ordering::Relaxed));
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

unsafe extern "C" fn on_end(_: Handle, _: Status, launch: *mut c_void) {
    // SAFETY: `launch` made the box for this one call.
    let (kernel, number) = *unsafe { Box::from_raw(launch.cast::<(&Kernel, u64)>()) };
    kernel.end(number);
}

fn shape([global, local, offset]: [&[usize]; 3]) -> Shape {
    let mut shape = [global.len() as u64, 1, 1, 1, 0, 0, 0, 0, 0, 0];
    shape[4..7].fill(u64::from(!local.is_empty()));
    for (words, sizes) in shape[1..].chunks_mut(3).zip([global, local, offset]) {
        words.iter_mut().zip(sizes).for_each(|(word, &size)| *word = size as u64);
    }
    shape
}

/// Makes a launch through `enqueue`, which takes a place for the event.
///
/// # Safety
/// `launch` and `event` are those of the program's call.
pub unsafe fn launch(launch: &Launch<'_>, event: *mut Handle, enqueue: impl FnOnce(*mut Handle) -> Status) -> Status {
    let Some(orders) = &*ORDERS else { return enqueue(event) };
    let Launch { api, queue, kernel, sizes, number } = *launch;
    // SAFETY: the objects are the program's, and the event that the launch has just made of them.
    unsafe {
        let Some(name) = guard(|| name_of(api, kernel)) else { return enqueue(event) };
        let (kernel, number, mut ours) = (Kernel::named(name, orders), number as u64, null_mut());
        kernel.begin(number, shape(sizes), orders.in_turn);
        let place = if event.is_null() { &raw mut ours } else { event };
        let status = enqueue(place);
        let launch = Box::into_raw(Box::new((kernel, number))).cast();
        if status != SUCCESS || api.clSetEventCallback(*place, CL_COMPLETE, Some(on_end), launch) != SUCCESS {
            on_end(null_mut(), status, launch);
        }
        if status == SUCCESS && event.is_null() {
            api.clReleaseEvent(ours);
        }
        if status == SUCCESS && orders.in_turn {
            api.clFlush(queue);
        }
        status
    }
}
