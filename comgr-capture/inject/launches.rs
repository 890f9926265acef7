//! Counts launches by kernel name, in memory that every process of the run shares. Only a launch that is to be recorded
//! costs a word with ocldbg.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use crate::api::{Api, Handle};
use crate::books::books;
use crate::client::{FOLDER, ask, lock};
use crate::kernels::CL_KERNEL_FUNCTION_NAME;
use crate::protocol::{COUNTERS, COUNTERS_FILE, Counter, Request};
use crate::query::ask_for;

unsafe extern "C" {
    fn mmap(
        address: *mut c_void,
        length: usize,
        protection: c_int,
        flags: c_int,
        file: c_int,
        offset: i64,
    ) -> *mut c_void;
}

const PROT_READ_WRITE: c_int = 0x1 | 0x2;
const MAP_SHARED: c_int = 0x1;

static SHARED: LazyLock<&[AtomicU64]> = LazyLock::new(|| map().unwrap_or_default());
static BY_NAME: Mutex<BTreeMap<String, Arc<Count>>> = Mutex::new(BTreeMap::new());

fn map() -> Option<&'static [AtomicU64]> {
    let file = File::options().read(true).write(true).open(Path::new(FOLDER.as_ref()?).join(COUNTERS_FILE)).ok()?;
    let length = COUNTERS * size_of::<AtomicU64>();
    (file.metadata().ok()?.len() == length as u64).then_some(())?;
    // SAFETY: the file has this length and keeps it, the mapping is never undone, and other processes only add to it
    // atomically.
    unsafe {
        let start = mmap(std::ptr::null_mut(), length, PROT_READ_WRITE, MAP_SHARED, file.as_raw_fd(), 0);
        (start as isize != -1).then(|| std::slice::from_raw_parts(start.cast(), COUNTERS))
    }
}

/// The launches of all kernels of one name.
pub struct Count {
    kernel: String,
    counter: Option<&'static AtomicU64>,
    wanted: Vec<usize>,
}

impl Count {
    /// Counts a launch. Gives the kernel's name and the launch's number, if it is wanted.
    fn add(&self) -> Option<(String, usize)> {
        let number = self.counter?.fetch_add(1, Ordering::Relaxed) as usize + 1;
        self.wanted.contains(&number).then(|| (self.kernel.clone(), number))
    }
}

/// See [`Count::add`].
///
/// # Safety
/// `kernel` is an argument of the program's launch.
pub unsafe fn count(api: &Api, kernel: Handle) -> Option<(String, usize)> {
    if let Some(count) = &books().kernel(kernel)?.count {
        return count.add();
    }
    // SAFETY: it is in the books, so it is a kernel.
    let name = unsafe { ask_for!(api.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME)) }?.text();
    let first = |name: &String| {
        let Counter { index, wanted } =
            ask(Request::Count(name.clone())).unwrap_or(Counter { index: None, wanted: Vec::new() });
        Arc::new(Count { kernel: name.clone(), counter: index.and_then(|index| SHARED.get(index)), wanted })
    };
    let count = lock(&BY_NAME).entry(name).or_insert_with_key(first).clone();
    books().kernel(kernel)?.count.insert(count).add()
}
