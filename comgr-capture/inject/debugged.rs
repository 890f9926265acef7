//! Tells a debugger which launch of each kernel is running.
//!
//! Launches are queued, so their count alone does not say. A launch is under way from the program's call until the
//! runtime reports its end. In a debugger's session, each waits for the one before it, so that only one is.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{c_int, c_ulong, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::api::{Api, Handle, SUCCESS, Status};
use crate::client::{guard, lock};
use crate::kernels::CL_KERNEL_FUNCTION_NAME;
use crate::protocol::{DEBUG_VARIABLE, IN_TURN};
use crate::query::ask_for;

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
    made: u64,
    under_way: BTreeSet<u64>,
    shape: Shape,
    /// The first of the launches that have had this shape.
    shape_since: u64,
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
        let oldest = state.under_way.first().copied().unwrap_or(state.made + 1);
        for (word, value) in self.entry.shape.iter().zip(state.shape) {
            word.store(if oldest >= state.shape_since { value } else { 0 }, Ordering::Relaxed);
        }
        self.entry.oldest.store(oldest, Ordering::Release);
        self.entry.newest.store(state.made, Ordering::Release);
        if self.chosen == Some(changed) {
            ocldbg_launch_changed();
        }
    }

    fn begin(&self, shape: Shape, in_turn: bool) -> u64 {
        let mut state = lock(&self.state);
        for slice in (0..=SLICES).take_while(|_| in_turn) {
            match state.under_way.first().copied() {
                oldest if oldest.is_none() || oldest == state.stuck => break,
                oldest if slice == SLICES => state.stuck = oldest,
                _ => state = self.ended.wait_timeout(state, SLICE).unwrap_or_else(PoisonError::into_inner).0,
            }
        }
        state.made += 1;
        let number = state.made;
        if state.shape != shape {
            (state.shape, state.shape_since) = (shape, number);
        }
        state.under_way.insert(number);
        self.publish(state, number);
        number
    }

    fn end(&self, number: u64) {
        let mut state = lock(&self.state);
        state.under_way.remove(&number);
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

/// Makes a launch through `enqueue`, which takes a place for the event. `sizes` are the global size, the local size
/// and the offset.
///
/// # Safety
/// `queue`, `kernel` and `event` are the arguments of the program's launch.
pub unsafe fn launch(
    api: &Api,
    (queue, kernel): (Handle, Handle),
    sizes: [&[usize]; 3],
    event: *mut Handle,
    enqueue: impl FnOnce(*mut Handle) -> Status,
) -> Status {
    let Some(orders) = &*ORDERS else { return enqueue(event) };
    // SAFETY: the objects are the program's, and the event that the launch has just made of them.
    unsafe {
        let name = guard(|| Some(ask_for!(api.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME))?.text()));
        let Some(kernel) = name.map(|name| Kernel::named(name, orders)) else { return enqueue(event) };
        let (number, mut ours) = (kernel.begin(shape(sizes), orders.in_turn), null_mut());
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
