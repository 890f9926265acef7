//! Counts launches by kernel name, in memory that every process of the run shares. Only a launch that is to be recorded
//! costs a word with ocldbg.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex};

use crate::api::{Api, Handle};
use crate::books::books;
use crate::client::{FOLDER, ask, guard, lock};
use crate::kernels::CL_KERNEL_FUNCTION_NAME;
use crate::mapped::Mapped;
use crate::protocol::{COUNTERS, COUNTERS_FILE, Counter, Request, Span};
use crate::query::ask_for;

static SHARED: LazyLock<&[AtomicU64]> = LazyLock::new(|| map().unwrap_or_default());
static BY_NAME: Mutex<BTreeMap<String, &Count>> = Mutex::new(BTreeMap::new());

fn map() -> Option<&'static [AtomicU64]> {
    let file = File::options().read(true).write(true).open(Path::new(FOLDER.as_ref()?).join(COUNTERS_FILE)).ok()?;
    let length = COUNTERS * size_of::<AtomicU64>();
    (file.metadata().ok()?.len() == length as u64).then_some(())?;
    let mapped = std::mem::ManuallyDrop::new(Mapped::of(&file, length).ok()?);
    // SAFETY: the file has this length and keeps it, the mapping is never undone, and other processes only change it
    // atomically.
    Some(unsafe { std::slice::from_raw_parts(mapped.start().cast(), COUNTERS) })
}

/// The launches of all kernels of one name.
pub struct Count {
    counter: Option<&'static AtomicU64>,
    wanted: Vec<Span>,
}

impl Count {
    /// Whether the launch of this number is to be recorded.
    pub fn wants(&self, number: usize) -> bool {
        self.wanted.iter().any(|span| (span.first..=span.last).contains(&number))
    }

    /// Frees the number of a launch that the runtime has refused, unless another thread has taken the next.
    pub fn take_back(&self, number: usize) {
        let (now, before) = (number as u64, number as u64 - 1);
        _ = self.counter.map(|counter| counter.compare_exchange(now, before, Ordering::Relaxed, Ordering::Relaxed));
    }
}

/// # Safety
/// `kernel` is an argument of one of the program's calls.
pub unsafe fn name_of(api: &Api, kernel: Handle) -> Option<String> {
    books().kernel(kernel)?;
    // SAFETY: it is in the books, so it is a kernel.
    Some(unsafe { ask_for!(api.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME)) }?.text())
}

#[inline(always)]
unsafe fn of(api: &Api, kernel: Handle) -> Option<&'static Count> {
    let known = books().kernel(kernel)?.count;
    // SAFETY: the caller's promise.
    known.or_else(|| guard(|| unsafe { by_name(api, kernel) }))
}

#[cold]
unsafe fn by_name(api: &Api, kernel: Handle) -> Option<&'static Count> {
    let first = |name: &String| {
        let Counter { index, wanted } =
            ask(Request::Count(name.clone())).unwrap_or(Counter { index: None, wanted: Vec::new() });
        &*Box::leak(Box::new(Count { counter: index.and_then(|index| SHARED.get(index)), wanted }))
    };
    // SAFETY: the caller's promise.
    let name = unsafe { name_of(api, kernel) }?;
    let count = *lock(&BY_NAME).entry(name).or_insert_with_key(first);
    Some(books().kernel(kernel)?.count.insert(count))
}

/// Counts a launch, and gives its number.
///
/// # Safety
/// As for [`name_of`].
#[inline(always)]
pub unsafe fn count(api: &Api, kernel: Handle) -> Option<(&'static Count, usize)> {
    // SAFETY: the caller's promise.
    let count = unsafe { of(api, kernel) }?;
    Some((count, count.counter?.fetch_add(1, Ordering::Relaxed) as usize + 1))
}

/// The number that the kernel's next launch will have.
///
/// # Safety
/// As for [`name_of`].
pub unsafe fn next_number(api: &Api, kernel: Handle) -> Option<usize> {
    // SAFETY: the caller's promise.
    Some(unsafe { of(api, kernel) }?.counter?.load(Ordering::Relaxed) as usize + 1)
}
